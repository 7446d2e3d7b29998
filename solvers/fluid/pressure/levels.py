"""The levels of the multigrid. Each stores only the runs that hold fluid, so it costs nothing for the air round them.

A level's `field` is (`PLANES`, slots). Run i of its `runs` starts at slot `LANES` · (i + 1), and the runs before the
first and after the last are zero. Runs that are neighbours along x are neighbours there too. Row i of `links` has the
slots of the other four neighbours, or zero where there is none, and that of the run's parent on the next level.

The matrix is A·x = dirichlet·x + Σ coupling·(x − neighbour's x). Planes 0 to 2 couple a cell to its lower neighbours,
and `DIRICHLET` ties it to the zero pressure of the air.
"""

import math
from typing import Any

import numpy as np

from ...core.checks import Array
from ...core.lane_counts import LANES
from ...kernels.jit import inlined, lean_kernel
from ...kernels.simd import any_lane, even_lanes, load, odd_lanes, peek, select, store, total
from ...kernels.simd_grids import run_at, zeros
from ...kernels.threads import threaded
from ..grid.layout import PAD, padded_shape
from ..grid.paging import sparse_zeros
from ..grid.runs import Runs

DIRICHLET, INVERSE_DIAGONAL, RHS, GUESS, SCRATCH, DIRECTION = range(3, 9)
PLANES = 9
LOWER_Y, UPPER_Y, LOWER_Z, UPPER_Z, PARENT = range(5)
_LINKS = 5
_COARSE_SCALE = 0.5
_PAGE, _PAGE_SHIFT = 1024, 80  # Planes a whole number of pages apart would fight over the same sets of the cache.


class Planes:
    """Memory for (planes, slots) arrays, which is kept from one to the next, since new pages are slow to get."""

    def __init__(self, planes: int, dtype: type) -> None:
        self._planes = planes
        self._block: Array = np.zeros(0, dtype)

    def for_runs(self, count: int) -> Array:
        """Zero in the runs before and after these, and otherwise of any value."""
        slots = -(-LANES * (count + 2) // _PAGE) * _PAGE + _PAGE_SHIFT
        if self._planes * slots > len(self._block):
            self._block = sparse_zeros((self._planes * slots * 5 // 4,), self._block.dtype.type, 0)
        planes = self._block[: self._planes * slots].reshape(self._planes, slots)
        planes[:, :LANES] = planes[:, LANES * (count + 1) : LANES * (count + 2)] = 0
        return planes


class Level:
    """`slots` has the first slot of every run of the grid, or zero for one that is not stored."""

    field: Array
    links: Array

    def __init__(self, counts: tuple[int, ...]) -> None:
        self.counts, self._shape = counts, padded_shape(counts)
        self.slots = sparse_zeros((math.prod(self._shape) // LANES,), np.int32, math.prod(counts))
        self.runs = Runs(np.zeros(0, np.int64), self._shape)
        self.unknowns = 0
        self._memory = Planes(PLANES, np.float32)

    def store(self, starts: Array) -> None:
        """Make room for these runs. Their matrix is yet to be written."""
        self.links = np.empty((len(starts), _LINKS), np.int32)
        _number_runs(self.runs.starts, starts, self.slots)
        self.runs, self.field = Runs(starts, self._shape), self._memory.for_runs(len(starts))
        self.runs.apply(_link_runs, self.slots, self._shape[2], self._shape[1], self.links)

    def slots_of(self, cells: Array) -> Array:
        """Of flat indices, which must lie in its runs."""
        return self.slots[cells // LANES] + cells % LANES

    def find_unknowns(self) -> None:
        self.unknowns = int(sum(_invert_diagonal(self.runs.edges, self.links, self.field)))

    def coarsen_into(self, coarse: "Level") -> None:
        """Each coarse cell is eight of these, and its couplings are the means of theirs."""
        coordinates, (_, rows, width) = self.runs.coordinates, padded_shape(coarse.counts)
        parents, found = np.empty(len(self.runs), np.int64), np.empty(2 * len(self.runs), np.int64)
        count = _find_parents(coordinates, self.field, (rows, width), coarse.slots, parents, found)
        coarse.store(np.sort(found[:count]))
        coarse.field[: DIRICHLET + 1] = 0
        _coarsen(self.runs.edges, self.links, self.field, coordinates, parents, coarse.slots, coarse.field)
        coarse.find_unknowns()


def slot_range(runs: int) -> slice:
    """The slots of a level with this many runs."""
    return slice(LANES, LANES * (runs + 1))


@inlined
def slot_of(index: int) -> int:
    return LANES * (index + 1)


@inlined
def link(links: Array, index: int, which: int) -> int:
    return peek(links, _LINKS * index + which)


@inlined
def neighbours(links: Array, index: int) -> Any:
    """The slots of the cells below a run along each axis, and of those above it."""
    at = slot_of(index)
    below = at - 1, np.int64(link(links, index, LOWER_Y)), np.int64(link(links, index, LOWER_Z))
    return below, (at + 1, np.int64(link(links, index, UPPER_Y)), np.int64(link(links, index, UPPER_Z)))


@lean_kernel
def _number_runs(old_runs: Array, runs: Array, slots: Array) -> None:
    for at in old_runs:
        slots[at // LANES] = 0
    for index in range(len(runs)):
        slots[runs[index] // LANES] = slot_of(index)


@threaded()
def _link_runs(first: int, last: int, runs: Array, slots: Array, width: int, rows: int, links: Array) -> float:
    row, slab = width // LANES, width // LANES * rows
    for index in range(first, last):
        run = runs[index] // LANES
        links[index, LOWER_Y], links[index, UPPER_Y] = peek(slots, run - row), peek(slots, run + row)
        links[index, LOWER_Z], links[index, UPPER_Z] = peek(slots, run - slab), peek(slots, run + slab)
        links[index, PARENT] = 0
    return 0.0


@threaded()
def _invert_diagonal(first: int, last: int, links: Array, level: Array) -> float:
    """Returns the count of unknowns."""
    size, unknowns = level.shape[1], zeros(level)
    for index in range(first, last):
        at, above = slot_of(index), neighbours(links, index)[1]
        diagonal = run_at(level, DIRICHLET * size + at)
        for axis in range(3):
            diagonal = diagonal + run_at(level, axis * size + at) + run_at(level, axis * size + above[axis])
        store(level, INVERSE_DIAGONAL * size + at, select(diagonal > 0.0, 1.0 / diagonal, 0.0))
        store(level, GUESS * size + at, zeros(level))
        unknowns = select(diagonal > 0.0, unknowns + 1.0, unknowns)
    return total(unknowns)


@lean_kernel
def _find_parents(
    coordinates: Array, level: Array, coarse_shape: tuple[int, int], marks: Array, parents: Array, found: Array
) -> int:
    """The flat index of each run's first parent, or zero if it has no unknown. Lists their runs, and counts them.

    It leaves -1 in `marks` for those runs. A run's four parents may lie in two of them.
    """
    (rows, width), count = coarse_shape, 0
    for index in range(len(parents)):
        parents[index] = 0
        if any_lane(run_at(level, INVERSE_DIAGONAL * level.shape[1] + slot_of(index)) > 0.0):
            x, y, z = coordinates[0, index] + PAD, coordinates[1, index] + PAD, coordinates[2, index] + PAD
            parent = parents[index] = ((z >> 1) * rows + (y >> 1)) * width + (x >> 1)
            for run in range(parent // LANES, (parent + LANES // 2 - 1) // LANES + 1):
                if marks[run] >= 0:
                    marks[run], found[count] = -1, LANES * run
                    count += 1
    return count


@threaded()
def _coarsen(
    first: int, last: int, links: Array, level: Array, coordinates: Array, parents: Array, slots: Array, coarse: Array
) -> float:
    """Link each run to its parents, and sum into them the Dirichlet terms and the couplings across their faces."""
    size, coarse_size = level.shape[1], coarse.shape[1]
    for index in range(first, last):
        if parents[index]:
            parent = links[index, PARENT] = slots[parents[index] // LANES] + parents[index] % LANES
            for plane in range(DIRICHLET + 1):
                if not (0 < plane < DIRICHLET and coordinates[plane, index] & 1):
                    fine = run_at(level, plane * size + slot_of(index)) * _COARSE_SCALE
                    part = even_lanes(fine) + odd_lanes(fine) if plane else even_lanes(fine)
                    store(coarse, plane * coarse_size + parent, load(coarse, plane * coarse_size + parent, 4) + part)
    return 0.0
