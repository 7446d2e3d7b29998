"""Writes the frames of a run to a cache, and makes them the scene's bake."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

from bpy.types import Object

from ...solvers.core.errors import PliantError
from ..cache import cache_folder, paths
from ..core import modifier_stack, registry
from ..core.properties import FORMAT_VERSION
from ..core.rna import props
from ..outputs.base import Output, Slot
from ..run.run import Run
from ..scene import fingerprint
from . import freezing, ownership, playback

_MANY_OUTPUTS = 24
_FLUSH_TIME_FRACTION = 0.05


class Recording:
    """Starts at the run's present frame, which plays at the scene's first. The scene is untouched until `attach`.

    Given the `folder` of an earlier recording of the same scene, it goes on in that one.
    """

    def __init__(self, run: Run, *, folder: cache_folder.Folder | None = None) -> None:
        self.run = run
        self._origin = run.frame if folder is None else run.first_frame
        self._is_new = folder is None
        outputs = run.outputs
        if folder is None:
            stems = {
                cache_folder.stem(index, output.target.name): output.target.name for index, output in enumerate(outputs)
            }
            manifest = cache_folder.Manifest(
                first_frame=run.first_frame, fingerprint=fingerprint.of_scene(run.scene), stems=stems
            )
            folder = cache_folder.Folder.create(paths.bakes_folder(), manifest)
        elif len(outputs) != len(folder.manifest.stems):
            raise PliantError(f'The bake in "{folder.path}" is of other objects, so it cannot resume. Bake afresh.')
        self.folder = folder
        self.attached = False
        self._stems = list(zip(outputs, sorted(folder.manifest.stems, key=cache_folder.number_of), strict=True))
        self._targets = [output.target for output in outputs]
        self._written_slots = self._slots()
        self._unflushed = 0
        self._next_flush, self._flush_seconds = 0.0, math.inf
        self._saved_notices = folder.notices()
        if self._saved_notices:
            run.world.notices[:] = dict.fromkeys([*self._saved_notices, *run.world.notices])

    def write(self, *, may_wait: bool = False) -> None:
        """Store the run's present frame. With `may_wait`, a scene of many bodies gathers frames for one `flush`."""
        index = self.run.frame - self._origin
        for target in self._targets:
            target.get()  # It may have been deleted.
        with cache_folder.writing(self.folder.path):
            for output, slot in self._written_slots:
                output.write(slot, index)
        self._unflushed = index + 1
        if not (may_wait and len(self._stems) > _MANY_OUTPUTS and time.perf_counter() < self._next_flush):
            self.flush()

    def flush(self) -> None:
        """Have the files and the manifest hold every frame that was written, and the run's notices."""
        start, frames, self._unflushed = time.perf_counter(), self._unflushed, 0
        with cache_folder.writing(self.folder.path):
            if self._saved_notices != self.run.world.notices:
                self.folder.save_notices(self.run.world.notices)
                self._saved_notices = list(self.run.world.notices)
            if frames:
                for output, slot in self._written_slots:
                    output.flush(slot)
                self.folder.manifest.frames = max(frames, self.folder.manifest.frames)
                self.folder.save_manifest()
                # Waiting saves only the cost that does not grow with the frames, and the least so far is nearest that.
                self._flush_seconds = min(self._flush_seconds, time.perf_counter() - start)
                self._next_flush = start + self._flush_seconds / _FLUSH_TIME_FRACTION

    def checkpoint(self) -> None:
        """Store the run's state, for resuming. Between frames only."""
        self.flush()
        with cache_folder.writing(self.folder.path):
            self.folder.save_checkpoint(self.run.state())

    def attach(self, *, frames: int | None = None, save: Callable[[], None] | None = None) -> None:
        """Replace the scene's bake, once a frame is written. `frames` is how many to expect, if more will follow.

        The bake before is deleted only once `save` has returned.
        """
        scene = self.run.scene
        earlier = playback.folder_of(scene)
        if earlier and earlier.path.name != self.folder.path.name:
            if frozen := freezing.frozen_in(scene, earlier.path.name):
                ownership.transfer(frozen, earlier, self.folder)
        elif earlier:
            playback.relink(scene, self.folder.path)  # Frozen bodies may still play the file that this is a copy of.
        places = [modifier_stack.boundary(output.target.get()) for output, _ in self._stems]
        playback.detach(scene)
        for (output, slot), place in zip(self._slots(frames), places, strict=True):
            output.attach(slot)
            modifier_stack.move_results(output.target.get(), place)
        self._record_stems()
        props(scene).cache_folder = paths.blender_path(self.folder.path)
        props(scene).version = FORMAT_VERSION
        self.attached = True
        if save is not None:
            save()
        playback.discard(earlier)

    def finish(self) -> None:
        """Let playback reach the last frame written. A new recording that was never attached is deleted."""
        if not self.attached:
            if self._is_new:
                playback.discard(self.folder)
            return
        try:
            self.flush()
        finally:
            for output, slot in self._slots():
                if output.target.find() is not None:
                    output.finish(slot)

    def _record_stems(self) -> None:
        stems: dict[Object, list[str]] = {}
        for output, stem in self._stems:
            stems.setdefault(output.target.get(), []).append(stem)
        for obj, own in stems.items():
            ownership.record_stems(obj, self.folder, own)
        for obj, _ in registry.participants(self.run.scene):
            if obj.library is None and not props(obj).cache_name:
                props(obj).cache_name = obj.name_full

    def _slots(self, frames: int | None = None) -> list[tuple[Output, Slot]]:
        path, manifest, scale = self.folder.path, self.folder.manifest, self.run.stage.scale
        count = manifest.frames if frames is None else frames
        shared = Slot(path, "", manifest.first_frame, count, scale)
        return [(output, replace(shared, stem=stem)) for output, stem in self._stems]
