"""Sorts liquid particles by tile, with a stable counting sort that is split among threads."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...core.lane_counts import LANES
from ...kernels.jit import lean_kernel
from ...kernels.simd import lane, load, peek
from ...kernels.threads import even_edges, threaded
from ..grid.runs import Runs

PARTICLES_PER_CHUNK = 4096
_SIDE = 4  # A tile is a run along x, and this many cells along y and z.
_COLOURS = 4
_LEAST_SHARE, _MOST_SHARES = 30_000, 8  # Each share of the particles counts into a table of its own.


class Tiling(NamedTuple):
    """Rows of tiles along x come in four colours, and no two of a colour touch the same node."""

    order: Array  # int32: the particles, by colour and then by tile
    colours: list[Array]  # for each colour, the edges of its chunks in that order
    runs: Runs  # those of the tiles that hold particles, and of the tiles round them


def sort_into_tiles(particles: Array, count: int, shape: tuple[int, ...]) -> Tiling:
    """The first `count` of the particles, in a grid of this padded (z, y, x) `shape`."""
    tiles = (_COLOURS, -(-shape[0] // (2 * _SIDE)), -(-shape[1] // (2 * _SIDE)), shape[2] // LANES)
    shares = min(max(count // max(_LEAST_SHARE, math.prod(tiles)), 1), _MOST_SHARES)
    size = max(-(-count // shares), 1)
    edges, cursors = even_edges(count, size), np.zeros((shares, math.prod(tiles)), np.int32)
    keys, order = np.empty(count, np.int32), np.empty(count, np.int32)
    each = np.arange(len(edges), dtype=np.int64)
    _count(each, edges, particles, tiles, keys, cursors)
    row_starts = np.empty(math.prod(tiles[:3]) + 1, np.int64)
    is_near = np.zeros((2 * tiles[1] + 2, 2 * tiles[2] + 2, tiles[3] + 2), bool)
    near_count = _accumulate(cursors, tiles, row_starts, is_near)
    _place(each, edges, keys, cursors, order)
    colours = []
    for first, last in pairwise(range(0, len(row_starts), tiles[1] * tiles[2])):
        is_first = np.diff(row_starts[first:last] // PARTICLES_PER_CHUNK, prepend=-1) > 0
        colours.append(np.append(row_starts[first:last][is_first], row_starts[last]))
    starts = np.empty(near_count * _SIDE**2, np.int64)
    return Tiling(order, colours, Runs(starts[: _list_runs(is_near, shape, starts)], shape))


@threaded(least_chunks=2)
def _count(
    first: int, last: int, edges: Array, particles: Array, tiles: tuple[int, ...], keys: Array, counts: Array
) -> float:
    for share in range(first, last):
        for index in range(edges[share], edges[share + 1]):
            position = load(particles, 4 * index, 4)
            x, y, z = int(lane(position, 0)) >> 3, int(lane(position, 1)) >> 2, int(lane(position, 2)) >> 2
            key = np.uint32(((((z & 1) * 2 + (y & 1)) * tiles[1] + (z >> 1)) * tiles[2] + (y >> 1)) * tiles[3] + x)
            keys[np.uint64(index)] = key
            counts[share, key] += 1
    return 0.0


@lean_kernel
def _accumulate(cursors: Array, tiles: tuple[int, ...], row_starts: Array, is_near: Array) -> int:
    """Turn counts into first slots. Mark the tiles round those with particles, and return how many they are.

    `is_near` is (z, y, x), with a margin of one tile.
    """
    slot = marked = 0
    for row in range(len(row_starts) - 1):
        row_starts[row] = slot
        for x in range(tiles[3]):
            tile, before = row * tiles[3] + x, slot
            for share in range(len(cursors)):
                slot, cursors[share, tile] = slot + cursors[share, tile], slot
            if slot > before:
                colour, pair = divmod(row, tiles[1] * tiles[2])
                z, y = 2 * (pair // tiles[2]) + (colour >> 1), 2 * (pair % tiles[2]) + (colour & 1)
                for k in range(z, z + 3):
                    for j in range(y, y + 3):
                        for i in range(x, x + 3):
                            marked += not is_near[k, j, i]
                            is_near[k, j, i] = True
    row_starts[-1] = slot
    return marked


@threaded(least_chunks=2)
def _place(first: int, last: int, edges: Array, keys: Array, cursors: Array, order: Array) -> float:
    for share in range(first, last):
        for index in range(edges[share], edges[share + 1]):
            key = np.uint32(peek(keys, index))
            order[np.uint32(cursors[share, key])] = index
            cursors[share, key] += 1
    return 0.0


@lean_kernel
def _list_runs(is_near: Array, shape: tuple[int, ...], starts: Array) -> int:
    """Those of the marked tiles, but for the outermost two layers. Returns how many they are."""
    (depth, rows, width), count = shape, 0
    for k in range(-(-depth // _SIDE)):
        first, bottom = count, max(_SIDE * k, 2)
        for j in range(-(-rows // _SIDE) if bottom < depth - 2 else 0):
            for y in range(max(_SIDE * j, 2), min(_SIDE * (j + 1), rows - 2)):
                before = count
                for i in range(width // LANES):
                    if is_near[k + 1, j + 1, i + 1]:
                        starts[count] = (bottom * rows + y) * width + LANES * i
                        count += 1
                if count == before:
                    break
        layer = count - first
        for _ in range(bottom + 1, min(_SIDE * (k + 1), depth - 2)):
            for _ in range(layer):
                starts[count] = starts[count - layer] + rows * width
                count += 1
    return count
