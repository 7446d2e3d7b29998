"""The interface of an output, which writes one result to the cache and has one object play it."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from bpy.types import Object

from ...solvers.core.checks import Array
from ..cache import pc2
from ..core.references import Ref


@dataclass(frozen=True)
class Slot:
    """Where an output's files are in a bake. Sample 0 plays at `first_frame`; `scale` is metres per Blender unit."""

    folder: Path
    stem: str
    first_frame: int
    frames: int
    scale: float
    templates: dict[Hashable, Any] = field(default_factory=dict, compare=False)
    """Shared by outputs that are attached together: what one has made, for the next to copy, which is quicker."""

    def path(self, ending: str) -> Path:
        """`ending` is an extension, perhaps after one lower-case word: ".pc2" or "_nodes.pc2"."""
        return self.folder / f"{self.stem}{ending}"

    def frame_path(self, index: int, extension: str) -> Path:
        return self.path(f"_{index:06d}{extension}")


class Output(ABC):
    """Carries one result to one object. It reads the engine through functions that it was given, in SI."""

    def __init__(self, obj: Object) -> None:
        self.target = Ref(obj)
        self._kept: dict[str, tuple[int, list[Array]]] = {}

    def reading(self) -> Iterator[None]:
        """Do the slow part of the next `write` ahead, with yields. The engine must not change between the two."""
        return iter(())

    @abstractmethod
    def write(self, slot: Slot, index: int) -> None:
        """Store the present state as sample `index`. A resumed bake may write a sample again.

        Save As shares files by hard links, so write them with `cache_folder.replacing`.
        """

    def keep(self, ending: str, index: int, rows: Array) -> None:
        """For `write`: keep a copy of (n, 3) rows until `flush`, as a sample of the PC2 file with that ending.

        With many bodies, opening every file at every frame would take longer than simulating it.
        """
        self._kept.setdefault(ending, (index, []))[1].append(rows.astype(np.float32))

    def flush(self, slot: Slot) -> None:
        """Put the kept samples on disk. It comes before they are counted or played."""
        kept, self._kept = self._kept, {}
        for ending, (index, samples) in kept.items():
            stack = samples[0][None] if len(samples) == 1 else np.array(samples)
            pc2.write(slot.path(ending), index, stack)
            self.flushed(slot, index, stack)

    def flushed(self, slot: Slot, index: int, samples: Array) -> None:  # noqa: B027
        """(k, n, 3) kept samples are on disk, from `index` on."""

    @abstractmethod
    def attach(self, slot: Slot) -> None:
        """Make the target play the files with Blender's own modifiers alone. `slot.frames` is how many are expected.

        Store paths as `paths.blender_path` gives them. `Role.free` undoes this.
        """

    def finish(self, slot: Slot) -> None:  # noqa: B027
        """Have playback hold the last of the `slot.frames` written. It may be called again with more."""

    def preview(self, scale: float) -> None:  # noqa: B027
        """Show the present state with no cache. The run removes preview modifiers when it closes."""
