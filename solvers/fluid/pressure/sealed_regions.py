"""Regions of fluid that touch no air. Each is a pure Neumann problem, which has a solution only if its sum is zero."""

import numpy as np

from ...core.checks import Array
from ...core.lane_counts import LANES
from ...kernels.jit import lean_kernel
from ...kernels.simd import any_lane, peek, poke, select, store
from ...kernels.simd_grids import run_at, zeros
from .levels import DIRICHLET, INVERSE_DIAGONAL, SCRATCH, Level, neighbours, slot_of

_VENTED, _UNSEEN = -1.0, 1.0


class SealedRegions:
    def __init__(self, level: Level) -> None:
        cells, ends = np.empty(level.unknowns, np.int32), np.empty(level.unknowns // 2 + 2, np.int64)
        self._ends = ends[: _find_regions(level.links, level.field, cells, ends) + 1]
        self._cells = cells[: self._ends[-1]].copy()

    def remove_means(self, values: Array) -> None:
        """From a plane of the level's slots."""
        _remove_means(values, self._cells, self._ends)


@lean_kernel
def _find_regions(links: Array, level: Array, cells: Array, ends: Array) -> int:
    """Region r is cells[ends[r]:ends[r + 1]]. Returns how many there are."""
    size, regions = level.shape[1], 0
    marks = SCRATCH * size
    # Most liquid has air straight above it, so one sweep downward leaves little to search.
    for index in range(len(links) - 1, -1, -1):
        at, above = slot_of(index), neighbours(links, index)[1][2]
        is_vented = (run_at(level, 2 * size + above) > 0.0) & (run_at(level, marks + above) < 0.0)
        is_vented = is_vented | (run_at(level, DIRICHLET * size + at) > 0.0)
        unseen = select(run_at(level, INVERSE_DIAGONAL * size + at) > 0.0, _UNSEEN, zeros(level))
        store(level, marks + at, select(is_vented, _VENTED, unseen))
    ends[0] = 0
    for at in range(slot_of(0), slot_of(len(links)), LANES):
        for seed in range(at, at + LANES * any_lane(run_at(level, marks + at) > 0.0)):
            if peek(level, marks + seed) > 0:
                done = top = ends[regions]
                cells[top], touches_air = seed, False
                top += 1
                poke(level, marks + seed, 0.0)
                while done < top:
                    cell = cells[done]
                    done += 1
                    below, upper = neighbours(links, cell // LANES - 1)
                    for side in range(6):
                        axis = side >> 1
                        other = (upper[axis] if side & 1 else below[axis]) + cell % LANES
                        if peek(level, axis * size + (other if side & 1 else cell)):
                            touches_air |= peek(level, marks + other) < 0
                            if peek(level, marks + other) > 0:
                                poke(level, marks + other, 0.0)
                                cells[top] = other
                                top += 1
                if not touches_air:
                    regions += 1
                    ends[regions] = top
    return regions


@lean_kernel
def _remove_means(values: Array, cells: Array, ends: Array) -> None:
    for region in range(len(ends) - 1):
        mean = 0.0
        for index in range(ends[region], ends[region + 1]):
            mean += values[cells[index]]
        mean /= ends[region + 1] - ends[region]
        for index in range(ends[region], ends[region + 1]):
            values[cells[index]] -= mean
