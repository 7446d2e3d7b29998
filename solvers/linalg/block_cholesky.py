"""A sparse Cholesky factor of 3 × 3 blocks, for the Hessian of bodies with their contacts.

It is multifrontal, ordered by nested dissection, eliminated in float64 and stored in float32. Rounding the factor errs
by about 1e-7 times the root of the condition number, so it preconditions well past a condition of 1e10. The kernels are
in `blocks/`; this shares them out among threads, and yields between them.
"""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from ..core.checks import Array
from ..kernels.threads import ThreadedByAddress, threaded
from .blocks import numeric, ordering, substitution, symbolic
from .blocks.elimination import eliminate
from .blocks.layout import (
    BORDER,
    FIRST,
    FLOPS,
    PANEL_START,
    PARENT,
    PIVOTS,
    STACK_START,
    START,
    TILE_NODES,
    Factor,
    Structure,
)

_FLOPS_BETWEEN_YIELDS = 4e8
_FEWEST_FLOPS_FOR_THREADS = 1e8
_LARGE_FRONT_FLOPS = 1e7  # Threads share such a front, unless it is in a branch.
_BRANCHES_AT_ONCE = 8
_TILE_CHUNKS = 8
_BAND_TILES = 4
_FEWEST_ENTRIES_FOR_THREADS = 300_000  # of the factor, for a solve
_SOLVE_GROUPS = 8


class _Step(NamedTuple):
    """A range of fronts. A branch is factored ahead with others, and its step only sends it to its parent."""

    first: int
    last: int
    is_branch: bool = False
    is_large: bool = False  # one front, which threads share
    batch: Array | None = None  # (b, 2), the ranges of the branches to factor before this step


@threaded(least_chunks=2)
def _factor_branches(
    first: int, last: int, ranges: Array, structure: Structure, factor: Factor, diagonal: Array, blocks: Array
) -> float:
    for branch in range(first, last):
        numeric.factor_fronts(ranges[branch, 0], ranges[branch, 1], structure, factor, diagonal, blocks)
    return 0.0


@threaded()
def _eliminate_tiles(first: int, last: int, stack: Array, front: int, pivots: int, start: int, stop: int) -> float:
    eliminate(first, last, stack, front, pivots, start, stop)
    return 0.0


_sweep_groups = ThreadedByAddress(substitution.sweep_groups)


def _subtrees(fronts: Array, costs: Array, most: float, least: float) -> Array:
    """(r, 2) the ranges of the largest subtrees that cost no more than `most`, if they cost more than `least`."""
    before = np.concatenate([[0], np.cumsum(costs, dtype=np.int64)])
    totals = np.append(before[1:] - before[fronts[:, FIRST]], np.inf)
    roots = np.flatnonzero((totals[:-1] <= most) & (totals[fronts[:, PARENT]] > most) & (totals[:-1] > least))
    return np.column_stack([fronts[roots, FIRST], roots + 1])


def _share_solve(structure: Structure) -> substitution.Shares | None:
    fronts, rows = structure.fronts, 3 * len(structure.order)
    panel_ends = np.append(fronts[:, PANEL_START], structure.panel_size)
    if not len(ranges := _subtrees(fronts, np.diff(panel_ends), structure.panel_size / _SOLVE_GROUPS, 0)):
        return None
    costs = np.diff(panel_ends[ranges])[:, 0]
    groups = (np.cumsum(costs, dtype=np.int64) - costs // 2) * _SOLVE_GROUPS // (costs.sum() + 1)
    trunk = np.concatenate([[0], ranges.ravel(), [len(fronts)]]).reshape(-1, 2)
    trunk = trunk[trunk[:, 0] < trunk[:, 1]]
    is_trunk, first_rows = np.zeros(rows, bool), np.append(3 * fronts[:, START], rows)
    for start, stop in first_rows[trunk].tolist():
        is_trunk[start:stop] = True
    starts = np.append(np.searchsorted(groups, np.arange(_SOLVE_GROUPS + 1, dtype=np.int64)), len(ranges) + len(trunk))
    return substitution.Shares(
        ranges=np.concatenate([ranges, trunk]).astype(np.int64),
        starts=starts.astype(np.int64),
        trunk_rows=np.flatnonzero(is_trunk).astype(np.int64),
        vectors=np.empty((_SOLVE_GROUPS + 1, rows)),
        locals=np.empty((_SOLVE_GROUPS + 1, 3 * structure.tallest + 16)),
    )


class BlockCholesky:
    """For symmetric positive definite matrices with blocks on the diagonal and at the (p, 2) `pairs`.

    Pairs may repeat, in any order and orientation. The (n, 3) `points` only guide the ordering. `flops` and `bytes` are
    those of a factorisation; the memory is not taken before the first.
    """

    def __init__(self, points: Array, pairs: Array) -> None:
        points, pairs = np.ascontiguousarray(points, np.float64), np.ascontiguousarray(pairs, np.int64).reshape(-1, 2)
        if len(pairs) and pairs.view(np.uint64).max() >= len(points):
            raise ValueError("A pair names a node that has no point.")
        structure = self._structure = symbolic.find_structure(*ordering.dissect(points, pairs), pairs)
        self.flops: int = structure.flops
        self._steps = [_Step(0, len(structure.fronts))]
        if self.flops > _FEWEST_FLOPS_FOR_THREADS:
            self._plan_steps()
        self.bytes: int = 4 * structure.panel_size + 8 * (self._structure.stack_size + 6 * len(points))
        self._factor: Factor | None = None
        self._shares = _share_solve(structure) if structure.panel_size > _FEWEST_ENTRIES_FOR_THREADS else None

    def _plan_steps(self) -> None:
        """Finds the large fronts and the branches, which are subtrees, and gives each of a batch its own stack."""
        structure, fronts = self._structure, self._structure.fronts
        most = min(self.flops, _FLOPS_BETWEEN_YIELDS) / _BRANCHES_AT_ONCE
        before = np.concatenate([[0], np.cumsum(fronts[:, FLOPS], dtype=np.int64)])
        ranges = _subtrees(fronts, fronts[:, FLOPS], most, most / 32)
        batches, size, floors = {}, structure.stack_size, np.empty(len(fronts), np.int64)
        for start in range(0, len(ranges), _BRANCHES_AT_ONCE):
            batch = batches[ranges[start, 0]] = ranges[start : start + _BRANCHES_AT_ONCE]
            top = structure.stack_size
            for first, last in batch.tolist():
                top = symbolic.stack_fronts(fronts, first, last, top, floors)
            size = max(size, top)
        self._structure = structure._replace(stack_size=size)

        branch_ends, self._steps, first = dict(ranges.tolist()), [], 0
        large = np.flatnonzero(fronts[:, FLOPS] > _LARGE_FRONT_FLOPS)
        pauses = np.flatnonzero(np.diff(before // _FLOPS_BETWEEN_YIELDS))
        for last in np.unique(np.concatenate([ranges.ravel(), large, large + 1, pauses, [len(fronts)]])).tolist():
            if last >= branch_ends.get(first, first + 1):
                is_branch = first in branch_ends
                is_large = not is_branch and fronts[first, FLOPS] > _LARGE_FRONT_FLOPS
                self._steps.append(_Step(first, last, is_branch, is_large, batches.get(first)))
                first = last

    def factor(self, diagonal: Array, blocks: Array) -> Generator[None, None, None]:
        """Factors the matrix with this (n, 3, 3) diagonal, and yields as it works.

        Each of the (p, 3, 3) `blocks` is added at its pair's row and column, and its transpose at the mirrored place.
        Pivots that rounding left tiny or negative are floored.
        """
        structure, fronts = self._structure, self._structure.fronts
        if diagonal.shape != (len(structure.order), 3, 3) or blocks.shape != (len(structure.entries), 3, 3):
            raise ValueError("The blocks do not match the pattern.")
        diagonal, blocks = np.ascontiguousarray(diagonal, np.float64), np.ascontiguousarray(blocks, np.float64)
        factor = self._factor = self._factor or numeric.allocate(structure)
        numeric.set_scales(structure, factor.scales, diagonal, blocks)
        for first, last, is_branch, is_large, batch in self._steps:
            if batch is not None:
                _factor_branches(np.arange(len(batch) + 1, dtype=np.int64), batch, structure, factor, diagonal, blocks)
            if is_large:
                numeric.assemble(structure, factor, first, diagonal, blocks)
                yield from self._eliminate_in_threads(factor.stack, fronts[first].tolist())
                numeric.store_panel(fronts, factor, first)
                yield
            elif not is_branch:
                numeric.factor_fronts(first, last, structure, factor, diagonal, blocks)
            if last < len(fronts):
                numeric.send_to_parent(structure, factor.stack, last - 1)
                yield

    @staticmethod
    def _eliminate_in_threads(stack: Array, front: list[int]) -> Generator[None, None, None]:
        """By bands of columns: the tiles on a band's diagonal, and then those below, side by side."""
        base, pivots, nodes = front[STACK_START], front[PIVOTS], front[PIVOTS] + front[BORDER]
        tiles = -(-nodes // TILE_NODES)
        tiles_between_yields = int(_FLOPS_BETWEEN_YIELDS / (54 * TILE_NODES**2 * _BAND_TILES * pivots)) + 1
        shares = np.arange(_TILE_CHUNKS + 1, dtype=np.int64)
        for band in range(0, tiles, _BAND_TILES):
            below = min(band + _BAND_TILES, tiles)
            columns = TILE_NODES * band, min(TILE_NODES * below, nodes)
            eliminate(band, below, stack, base, pivots, *columns)
            for first in range(below, tiles, tiles_between_yields):
                count = min(tiles - first, tiles_between_yields)
                _eliminate_tiles(first + shares * count // _TILE_CHUNKS, stack, base, pivots, *columns)
                yield

    def solve(self, right: Array, out: Array) -> None:
        """Solves with the last factor. Both are (n, 3) float64, and `out` may be `right`."""
        if self._factor is None or not right.shape == out.shape == (len(self._structure.order), 3):
            raise ValueError("A solve needs a factor, and a row for each node.")
        right = np.ascontiguousarray(right, np.float64)
        if (shares := self._shares) is None or not out.flags.c_contiguous:
            substitution.solve(self._structure, self._factor, right, out)
            return
        edges, arrays = np.arange(len(shares.starts), dtype=np.int64), (self._structure, self._factor, shares)
        _sweep_groups(edges[:-1], *arrays, True, right)
        _sweep_groups(edges[-2:], *arrays, True, right)
        _sweep_groups(edges[-2:], *arrays, False, out)
        _sweep_groups(edges[:-1], *arrays, False, out)
