"""The runs of cells that a grid kernel works on, and their split among threads."""

from typing import Any

import numpy as np

from ...core.checks import Array
from ...core.lane_counts import LANES
from ...kernels.threads import Threaded
from .layout import PAD, padded_shape

RUNS_PER_CHUNK = 1500
"""About 20 µs of the lightest kernels, which is what waking a thread costs."""


class Runs:
    """The flat indices at which runs of `LANES` cells start, in rising order, and the `edges` of their chunks.

    Chunks hold whole pairs of z layers, so no two of them add into the same cell of a coarser grid.
    """

    def __init__(self, starts: Array, shape: tuple[int, ...]) -> None:
        self.starts = starts
        pair = 2 * shape[-1] * shape[-2]
        cuts = np.searchsorted(starts, starts[RUNS_PER_CHUNK::RUNS_PER_CHUNK] // pair * pair)
        self.edges = np.unique(np.r_[0, cuts, len(starts)]) if len(cuts) else np.array([0, len(starts)], np.int64)

    def __len__(self) -> int:
        return len(self.starts)

    def apply(self, function: Threaded, *arguments: Any) -> list[float]:
        return function(self.edges, self.starts, *arguments)


def covering_runs(counts: tuple[int, ...], margin: int = 0) -> Array:
    """The runs that cover a grid's cells, and `margin` more beyond its upper sides."""
    _, rows, width = padded_shape(counts)
    z, y = (np.arange(PAD, PAD + count + margin, dtype=np.int64) for count in (counts[2], counts[1]))
    x = np.arange(0, PAD + counts[0] + margin, LANES, dtype=np.int64)
    return ((z[:, None, None] * rows + y[:, None]) * width + x).ravel()
