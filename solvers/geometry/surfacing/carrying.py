"""Carries values from particles to the vertices of their surface: a mean of those near, or the nearest one's.

Each block of particles adds its share to the vertices within reach, so no values are kept on a grid.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.checks import Array
from ...core.steps import Steps
from ...kernels import simd
from ...kernels.jit import lean, lean_inlined, lean_kernel
from ...kernels.simd_grids import quad_dot
from ...kernels.threads import even_edges, threaded
from ..block_table import BlockTable, find_block
from ..counting_sort import claim_slot, prefix_sum, reserve_slots
from .bins import Bins, Cloud, block_corner, in_cells, unpack_block, whole_lanes
from .density_grid import BLOCKS_PER_CHUNK, by_colour, flat_place, spline_weights, split_place
from .fairing import VERTICES_PER_CHUNK

_SHIFT = 2  # In cells. With it, a block's particles reach only the vertices of that block and the seven above it.
_PITCH = 13  # Of a tile, whose nodes run from -2 to 10.
_REACH = 2.5  # In cells along an axis.
_NONE = 1e9


class Receivers(NamedTuple):
    """Vertices sorted by block."""

    starts: Array
    """(b + 3,) by block. Those in no block come last."""
    ranks: Array
    """(v,) each vertex's row in `places`."""
    places: Array
    """(v, 4) float32 in cells, from `_SHIFT` below the corner of their block."""
    uppers: Array
    """(b, 8) for each block of the bins, itself and the seven above it."""


@lean_kernel
def _sort_vertices(vertices: Array, frame: Array, table: BlockTable, receivers: Receivers) -> None:
    starts, ranks, missing = receivers.starts, receivers.ranks, table.size[0]
    for vertex in range(len(vertices)):
        x, y, z = whole_lanes(in_cells(vertices, vertex, frame) + _SHIFT)
        block = find_block(table, x >> 3, y >> 3, z >> 3)
        ranks[vertex] = missing if block < 0 else block
        reserve_slots(starts, ranks[vertex], 1)
    prefix_sum(starts)
    for vertex in range(len(vertices)):
        block = ranks[vertex]
        place = in_cells(vertices, vertex, frame) + _SHIFT - block_corner(table.blocks, min(block, missing - 1))
        ranks[vertex] = claim_slot(starts, block)
        simd.store(receivers.places, 4 * ranks[vertex], simd.convert(place, receivers.places))


def sort_vertices(vertices: Array, frame: Array, table: BlockTable, uppers: Array) -> Receivers:
    starts, ranks = np.zeros(table.size[0] + 3, np.uint32), np.empty(len(vertices), np.uint32)
    receivers = Receivers(starts, ranks, np.empty((len(vertices), 4), np.float32), uppers)
    _sort_vertices(vertices, frame, table, receivers)
    return receivers


_XYZ = simd.constant((1, 1, 1, 0))


@lean
def _list_in_reach(receivers: Receivers, block: int, found: Array, places: Array) -> int:
    """The rows of the vertices that a block's particles may reach, and their places in its tile."""
    count = 0
    for corner in range(8):
        upper = receivers.uppers[block, corner]
        step = simd.pack((np.float32(corner >> 2), np.float32(corner >> 1 & 1), np.float32(corner & 1), np.float32(0)))
        for row in range(receivers.starts[upper], receivers.starts[upper + 1]):
            place = (simd.load(receivers.places, 4 * np.int64(row), 4) + step * 8) * _XYZ()
            found[np.uint64(count)] = row
            simd.store(places, 4 * count, place)
            count += simd.bits((place > 0.501) & (place < _PITCH - 1.501)) == 7
    return count


@lean
def _keep_near(cloud: Cloud, particles: Any, count: int, targets: Array, target_count: int) -> int:
    """Keeps the unpacked particles in the box round the targets, as places in the tile and as sources of values."""
    places, members = particles
    least = most = simd.load(targets, 0, 4)
    for index in range(target_count):
        target = simd.load(targets, 4 * index, 4)
        least, most = simd.minimum(least, target), simd.maximum(most, target)
    least, most, kept = least - _REACH, most + _REACH, 0
    for index in range(count):
        place, member = simd.load(places, 4 * index, 4) + _XYZ() * _SHIFT, members[np.uint64(index)]
        simd.store(places, 4 * kept, place)
        members[np.uint64(kept)] = member if member >= 0 else cloud.ghosts.sources[~member]
        kept += not simd.any_lane((place < least) | (place > most))
    return kept


_twice = simd.permutation(lambda _: (0, 1, 2, 3) * 2)
_LOW_HIGH, _SLOPES = simd.constant([1] * 4 + [0] * 4), simd.constant([-1] * 4 + [1] * 4)


@lean
def _spread_values(particles: Any, count: int, arrays: Any, columns: Any, tile: Array) -> None:
    """Adds three values and 1 to the nodes, with trilinear weights."""
    places, members = particles
    for index in range(count):
        node, share = flat_place(simd.load(places, 4 * index, 4), _PITCH)
        source, at = np.int64(members[np.uint64(index)]), 4 * node
        a = simd.peek(arrays[0], source * arrays[0].shape[1] + columns[0])
        b = simd.peek(arrays[1], source * arrays[1].shape[1] + columns[1])
        c = simd.peek(arrays[2], source * arrays[2].shape[1] + columns[2])
        pair = _twice(simd.pack((a, b, c, np.float32(1)))) * (_LOW_HIGH() + _SLOPES() * simd.lane(share, 2))
        upper = pair * simd.lane(share, 0)
        for layer in (pair - upper, upper):
            far = layer * simd.lane(share, 1)
            simd.store(tile, at, simd.load(tile, at, 8) + layer - far)
            simd.store(tile, at + 4 * _PITCH, simd.load(tile, at + 4 * _PITCH, 8) + far)
            at += 4 * _PITCH * _PITCH


_low_half, _high_half = simd.permutation(lambda _: range(4)), simd.permutation(lambda _: range(4, 8))


@lean
def _gather_values(tile: Array, found: Array, places: Array, count: int, sums: Array) -> None:
    """Adds the nodes round each place to its sums, with the weights of a quadratic B-spline."""
    for index in range(count):
        node, share = flat_place(simd.load(places, 4 * index, 4) - 0.5, _PITCH)
        weights = spline_weights(share)
        pair, last = _twice(share * 0), share * 0
        for a in range(3):
            for b in range(3):
                at = 4 * (node + (a * _PITCH + b) * _PITCH)
                weight = simd.lane(weights[a], 0) * simd.lane(weights[b], 1)
                pair += simd.load(tile, at, 8) * weight
                last += simd.load(tile, at + 8, 4) * weight
        total = _low_half(pair) * simd.lane(weights[0], 2) + _high_half(pair) * simd.lane(weights[1], 2)
        row = 4 * found[np.uint64(index)]
        simd.store(sums, row, simd.load(sums, row, 4) + total + last * simd.lane(weights[2], 2))


@lean
def _find_nearest(particles: Any, count: int, targets: Any, target_count: int, lists: Any, results: Any) -> None:
    """Takes for each target any particle within 1.5 cells along each axis, or more, that is nearer than its own."""
    (places, members), (found, target_places), (starts, order), (distances, nearest) = (
        particles,
        targets,
        lists,
        results,
    )
    for cell in range(len(starts)):
        starts[cell] = 0
    for filling in range(2):
        for index in range(count):
            cell, _ = flat_place(simd.load(places, 4 * index, 4), _PITCH)
            if filling:
                order[claim_slot(starts, cell)] = index
            else:
                reserve_slots(starts, cell, 1)
        if not filling:
            prefix_sum(starts)
    for index in range(target_count):
        target, row = simd.load(target_places, 4 * index, 4), found[np.uint64(index)]
        i, j, k, _ = split_place(target - 1.5)
        least, best = distances[row], -1
        for a in range(max(i, _SHIFT), min(i + 4, _SHIFT + 8)):
            for b in range(max(j, _SHIFT), min(j + 4, _SHIFT + 8)):
                cell = (a * _PITCH + b) * _PITCH + k
                for entry in range(starts[np.uint64(cell)], starts[np.uint64(cell + 4)]):
                    offset = simd.load(places, 4 * order[entry], 4) - target
                    squared = quad_dot(offset, offset)
                    best, least = int(order[entry]) if squared < least else best, min(squared, least)
        if best >= 0:
            distances[row], nearest[row] = least, members[best]


@lean_inlined
def _unpack_near(cloud: Cloud, bins: Bins, receivers: Receivers, block: int, particles: Any, targets: Any) -> Any:
    """The counts of the particles and of the vertices that may reach each other."""
    reached = _list_in_reach(receivers, block, targets[0], targets[1])
    if not reached:
        return 0, 0
    count = unpack_block(cloud, bins, block, particles[0], particles[1])
    return _keep_near(cloud, particles, count, targets[1], reached), reached


@threaded(least_chunks=1, allocates=True)
def _carry_blocks(
    first: int, last: int, particle_set: Any, receivers: Receivers, work: Any, columns: Any, sums: Array, results: Any
) -> float:
    """Adds to `sums` if it has rows, and otherwise finds the nearest particles."""
    (cloud, bins), (chosen, most) = particle_set, work
    particles = np.empty((bins.fullest, 4), np.float32), np.empty(bins.fullest, np.int32)
    targets = np.empty(most + 1, np.uint32), np.empty((most + 1, 4), np.float32)
    lists = np.empty(_PITCH**3 + 2, np.uint32), np.empty(bins.fullest, np.uint32)
    tile = np.empty(4 * _PITCH**3, np.float32)
    for index in range(first, last):
        count, reached = _unpack_near(cloud, bins, receivers, chosen[index], particles, targets)
        if count and len(sums):
            for at in range(len(tile)):
                tile[at] = 0
            _spread_values(particles, count, columns[0], columns[1], tile)
            _gather_values(tile, targets[0], targets[1], reached, sums)
        elif count:
            _find_nearest(particles, count, targets, reached, lists, results)
    return 0.0


@threaded(least_chunks=1)
def _take_means(first: int, last: int, sums: Array, ranks: Array, arrays: Any, columns: Any, is_known: Array) -> float:
    for vertex in range(first, last):
        total = simd.load(sums, 4 * ranks[np.uint64(vertex)], 4)
        is_known[np.uint64(vertex)] = simd.lane(total, 3) > 1e-5
        mean = total / max(simd.lane(total, 3), np.float32(1e-5))
        simd.poke(arrays[0], vertex * arrays[0].shape[1] + columns[0], simd.lane(mean, 0))
        simd.poke(arrays[1], vertex * arrays[1].shape[1] + columns[1], simd.lane(mean, 1))
        simd.poke(arrays[2], vertex * arrays[2].shape[1] + columns[2], simd.lane(mean, 2))
    return 0.0


@lean_kernel
def _spread_donors(triangles: Array, donors: Array, waiting: Array) -> None:
    """Gives each vertex whose donor is -1 that of a vertex near it along the mesh. `waiting` is room for triangles."""
    for row in range(len(triangles)):
        waiting[row] = row
    count, is_done = len(triangles), False
    while not is_done:
        left, is_done = 0, True
        for index in range(count):
            row = waiting[index]
            a, b, c = donors[triangles[row, 0]], donors[triangles[row, 1]], donors[triangles[row, 2]]
            if max(a, b, c) < 0:
                waiting[left], left = row, left + 1
            elif min(a, b, c) < 0:
                is_done = False
                for corner in range(3):
                    if donors[triangles[row, corner]] < 0:
                        donors[triangles[row, corner]] = max(a, b, c)
        count = left


class Carrier:
    """Carries values to the vertices of `triangles`. One that no particle reaches takes a neighbour's."""

    def __init__(self, cloud: Cloud, bins: Bins, receivers: Receivers, triangles: Array) -> None:
        self._particles, self._receivers, self._triangles = (cloud, bins), receivers, triangles
        in_reach = np.diff(receivers.starts.astype(np.int64))[receivers.uppers].sum(axis=1, dtype=np.int64)
        self._colours, self._most = by_colour(bins.blocks, np.flatnonzero(in_reach)), int(in_reach.max())
        self._count = len(receivers.ranks)

    def blending(self, arrays: Sequence[Array], results: Sequence[Array]) -> Steps[None]:
        """Fills the first rows of each result with means of an (n, k) array. All are float32 and in C order."""
        columns = [(index, column) for index, result in enumerate(results) for column in range(result.shape[1])]
        is_known = np.ones(self._count, bool)
        for first in range(0, len(columns), 3):
            indices, numbers = zip(*(columns[min(first + k, len(columns) - 1)] for k in range(3)), strict=True)
            sums = np.zeros((self._count, 4), np.float32)
            yield from self._carrying((tuple(arrays[index] for index in indices), numbers), sums, self._no_results(0))
            filled = tuple(results[index] for index in indices)
            chunks = even_edges(self._count, 2 * VERTICES_PER_CHUNK)
            _take_means(chunks, sums, self._receivers.ranks, filled, numbers, is_known)
        unknown, donors = self._donors(is_known)
        for result in results:
            result[unknown] = result[donors]

    def finding_nearest(self) -> Steps[Array]:
        """(v,) the nearest particle to each vertex."""
        nothing, results = np.zeros((0, 4), np.float32), self._no_results(self._count)
        yield from self._carrying(((nothing,) * 3, (0, 0, 0)), nothing, results)
        distances, nearest = (each[self._receivers.ranks] for each in results)
        unknown, donors = self._donors(distances < _NONE)
        nearest[unknown] = nearest[donors]
        return nearest

    @staticmethod
    def _no_results(count: int) -> tuple[Array, Array]:
        return np.full(count, _NONE, np.float32), np.zeros(count, np.int32)

    def _carrying(self, columns: Any, sums: Array, results: tuple[Array, Array]) -> Steps[None]:
        for chosen in self._colours:
            chunks, work = even_edges(len(chosen), BLOCKS_PER_CHUNK), (chosen, self._most)
            _carry_blocks(chunks, self._particles, self._receivers, work, columns, sums, results)
            yield

    def _donors(self, is_known: Array) -> tuple[Array, Array]:
        unknown, donors = np.flatnonzero(~is_known), np.arange(self._count, dtype=np.int32)
        donors[unknown] = -1
        triangles = self._triangles if len(unknown) else self._triangles[:0]
        _spread_donors(triangles, donors, np.empty(len(triangles), np.int32))
        return unknown, np.maximum(donors[unknown], 0)
