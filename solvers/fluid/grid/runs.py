"""The runs of cells that a grid kernel works on, and their split among threads."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from ...core.checks import Array
from ...core.lane_counts import LANES
from ...kernels.jit import lean_kernel
from ...kernels.threads import Threaded
from .layout import PAD, padded_shape

RUNS_PER_CHUNK = 400
"""Four of them are about 20 µs of the lightest kernels, which is what waking a thread costs."""


class Runs:
    """The flat indices at which runs of `LANES` cells start, in rising order, and the `edges` of their chunks.

    Chunks hold whole pairs of z layers, so no two of them add into the same cell of a coarser grid.
    """

    def __init__(self, starts: Array, shape: tuple[int, ...]) -> None:
        self.starts, self._shape = starts, shape[-3:]
        edges = np.empty(len(starts) // RUNS_PER_CHUNK + 2, np.int64)
        self.edges = edges[: _find_edges(starts, 2 * shape[-1] * shape[-2], edges)]
        self._layers: dict[tuple[int, int], Array] = {}

    def __len__(self) -> int:
        return len(self.starts)

    def apply(self, function: Threaded, *arguments: Any) -> list[float]:
        return function(self.edges, self.starts, *arguments)

    @cached_property
    def coordinates(self) -> Array:
        """(3, n) int32: the x, y and z of the first cell of each."""
        coordinates = np.empty((3, len(self)), np.int32)
        _find_coordinates(self.starts, self._shape[2], self._shape[1], coordinates)
        return coordinates

    def layer(self, axis: int, coordinate: int) -> Array:
        """The flat indices of its cells that have this coordinate along an axis."""
        if (axis, coordinate) not in self._layers:
            cells = np.empty(LANES * len(self), np.int64)
            count = _list_layer(self.starts, self.coordinates[axis], coordinate, axis > 0, cells)
            self._layers[axis, coordinate] = cells[:count].copy()
        return self._layers[axis, coordinate]

    def contains(self, cells: Array) -> Array:
        """Which of these flat indices lie in them."""
        return self._is_member[cells // LANES] if len(cells) else np.zeros(0, bool)

    @cached_property
    def _is_member(self) -> Array:
        is_member = np.zeros(math.prod(self._shape) // LANES, bool)
        is_member[self.starts // LANES] = True
        return is_member

    def without(self, others: "Runs") -> "Runs":
        kept = np.empty_like(self.starts)
        return Runs(kept[: _difference(self.starts, others.starts, kept)], self._shape)


def covering_runs(counts: tuple[int, ...], margin: int = 0, lower_margin: int = 0) -> Array:
    """The runs that cover a grid's cells, `margin` more beyond its upper sides, and `lower_margin` beyond the rest."""
    _, rows, width = padded_shape(counts)
    z, y = (np.arange(PAD - lower_margin, PAD + count + margin, dtype=np.int64) for count in (counts[2], counts[1]))
    x = np.arange(0, PAD + counts[0] + margin, LANES, dtype=np.int64)
    return ((z[:, None, None] * rows + y[:, None]) * width + x).ravel()


@lean_kernel
def _find_edges(starts: Array, pair: int, edges: Array) -> int:
    """Returns how many edges there are. `pair` is the cells in two layers."""
    edges[0], count, index = 0, 1, RUNS_PER_CHUNK
    while index < len(starts):
        limit = (starts[index - 1] // pair + 1) * pair
        while index < len(starts) and starts[index] < limit:
            index += 1
        if index < len(starts):
            edges[count] = index
            count += 1
        index += RUNS_PER_CHUNK
    edges[count] = len(starts)
    return count + 1


@lean_kernel
def _find_coordinates(starts: Array, width: int, rows: int, coordinates: Array) -> None:
    row_start, y, z = -width, 0, 0
    for index in range(len(starts)):
        if starts[index] >= row_start + width:
            row = starts[index] // width
            row_start, y, z = row * width, row % rows, row // rows
        coordinates[0, index], coordinates[1, index], coordinates[2, index] = starts[index] - row_start, y, z


@lean_kernel
def _list_layer(starts: Array, coordinates: Array, wanted: int, is_along_runs: bool, cells: Array) -> int:
    lane, count = 0 if is_along_runs else wanted % LANES, 0
    for index in range(len(starts)):
        if coordinates[index] == wanted - lane:
            for step in range(LANES if is_along_runs else 1):
                cells[count] = starts[index] + lane + step
                count += 1
    return count


@lean_kernel
def _difference(starts: Array, others: Array, kept: Array) -> int:
    count = other = 0
    for at in starts:
        while other < len(others) and others[other] < at:
            other += 1
        if other == len(others) or others[other] != at:
            kept[count] = at
            count += 1
    return count
