"""Particles sorted into blocks of 8³ cells, where a cell is about one spacing wide.

The particles are never copied. Each chunk of them is sorted by itself, in two bytes a particle, and a block lists the
runs that it has in the chunks. A kernel unpacks one block at a time, into a buffer that stays in the processor's cache.
"""

from typing import Any, NamedTuple

import numpy as np

from ...core.checks import Array
from ...core.steps import Steps
from ...kernels import simd
from ...kernels.jit import lean, lean_inlined
from ...kernels.threads import even_edges, threaded
from ..block_table import BlockTable, insert_block, number_blocks

CHUNK = 16_384
FRAME_ORIGIN, FRAME_SCALE, FRAME_FIRST, FRAME_LAST = range(4)
_USUAL_BLOCKS_IN_CHUNK, _RUNS_IN_BATCH = 1024, 2**16
_START, _COUNT, _OCCUPANCY = range(3)
_LAST_CUBE, _WITHIN_BLOCK, _REMEMBERED = 1023, 0x300C03, 1024
_JUST_UNDER_EIGHT = 7.99999


class Ghosts(NamedTuple):
    """Points that shape the surface along with the particles, but are no material of their own."""

    points: Array
    """(g, 3), or as wide as the particles' rows."""
    sources: Array
    """(g,) int32: the particle whose velocity and values each has."""
    weights: Array
    """(g,) float32: the density that each adds, where a particle adds 1."""
    volumes: Array
    """(g,) float32: the volume that it adds to its piece, likewise."""


class Cloud(NamedTuple):
    points: Array
    """(n, 3) or (n, 4), of which three columns are read."""
    ghosts: Ghosts
    frame: Array
    """(4, 4) rows of x, y, z and 0: the grid's origin, its cells to a unit of length, and its first and last nodes."""


class Bins(NamedTuple):
    """The ghosts are numbered from the first whole chunk after the particles."""

    order: Array
    """uint16: in each chunk, its members by block."""
    runs: Array
    """(r, 2) int32: where each run starts in `order` and where it ends, by block."""
    first_runs: Array
    """(b + 1,) where each block's runs start."""
    counts: Array
    """(b,) of members."""
    ghost_counts: Array
    blocks: Array
    """(b, 3) int64 coordinates."""
    occupancy: Array
    """(b,) int64: a bit for each cube of 2³ cells that holds a member, as 16x + 4y + z."""
    fullest: int


def make_cloud(points: Array, frame: Array, *ghosts: Ghosts) -> Cloud:
    """With all the ghosts as one, in the types that the kernels take."""
    rows = np.zeros((sum(len(each.points) for each in ghosts), points.shape[1]), points.dtype)
    rows[:, :3] = np.concatenate([rows[:0, :3], *(each.points[:, :3] for each in ghosts)])
    kinds = np.int32, np.float32, np.float32
    columns = (
        np.concatenate([np.zeros(0, kind), *(each[column] for each in ghosts)], dtype=kind)
        for column, kind in enumerate(kinds, 1)
    )
    return Cloud(points, Ghosts(rows, *columns), frame)


@lean_inlined
def _point(points: Array, row: int) -> Any:
    """The last lane may hold anything."""
    if points.shape[1] == 4:
        return simd.load(points, 4 * row, 4)
    z = simd.peek(points, 3 * row + 2)
    return simd.pack((simd.peek(points, 3 * row), simd.peek(points, 3 * row + 1), z, z))


@lean_inlined
def in_cells(points: Array, row: int, frame: Array) -> Any:
    """A point in the grid's coordinates, brought within its walls, as four float64 lanes."""
    point = simd.convert(_point(points, row), frame)
    place = (point - simd.load(frame, 4 * FRAME_ORIGIN, 4)) * simd.load(frame, 4 * FRAME_SCALE, 4)
    return simd.clamp(place, simd.load(frame, 4 * FRAME_FIRST, 4), simd.load(frame, 4 * FRAME_LAST, 4))


@lean_inlined
def whole_lanes(place: Any) -> tuple[int, int, int]:
    floors = simd.floor(place)
    return int(simd.lane(floors, 0)), int(simd.lane(floors, 1)), int(simd.lane(floors, 2))


@lean_inlined
def block_corner(blocks: Array, block: int) -> Any:
    return simd.pack((float(blocks[block, 0]), float(blocks[block, 1]), float(blocks[block, 2]), 0.0)) * 8


@lean_inlined
def within_block(place: Any) -> Any:
    """Rounding to float32 may have put a place on the block's far side."""
    return simd.clamp(place, 0, _JUST_UNDER_EIGHT)


@lean_inlined
def first_ghost(cloud: Cloud) -> int:
    return (len(cloud.points) + CHUNK - 1) & -CHUNK


def _column_of_eight(axis: int) -> Any:
    return simd.permutation(lambda lanes: range(axis, lanes, lanes // 8))


_eight_x, _eight_y, _eight_z = map(_column_of_eight, range(3))


@lean_inlined
def _cubes_along(coordinates: Any, frame: Array, base: Any, axis: int) -> Any:
    place = (simd.convert(coordinates, frame) - frame[FRAME_ORIGIN, axis]) * frame[FRAME_SCALE, axis]
    place = simd.clamp(place, frame[FRAME_FIRST, axis], frame[FRAME_LAST, axis])
    return simd.clamp(simd.floor(place * 0.5) - simd.lane(base, axis), 0, _LAST_CUBE)


@lean_inlined
def _eight_keys(rows: Any, frame: Array, base: Any) -> Any:
    x, y = _cubes_along(_eight_x(rows), frame, base, 0), _cubes_along(_eight_y(rows), frame, base, 1)
    return (x * 1024 + y) * 1024 + _cubes_along(_eight_z(rows), frame, base, 2)


@lean
def _key_points(points: Array, frame: Array, base: Any, keys: Array) -> None:
    """Each point's cube of 2³ cells from the cube `base`, in ten bits for each axis, as a float64.

    A key at the end of that range, such as those of the last few points, tells nothing.
    """
    whole = len(points) & -8
    for member in range(0, whole, 8):
        if points.shape[1] == 4:
            simd.store(keys, member, _eight_keys(simd.load(points, 4 * member, 32), frame, base))
        else:
            simd.store(keys, member, _eight_keys(simd.load(points, 3 * member, 24), frame, base))
    for member in range(whole, len(points)):
        keys[member] = 0


@lean_inlined
def _lower_bits(key: int) -> int:
    """Which of its block's cubes a key names. The product brings the two lowest bits of each axis together."""
    return (key & _WITHIN_BLOCK) * 0x10101 >> 16 & 63


@lean
def _tally_chunk(points: Array, frame: Array, table: BlockTable, tallies: Array, scratch: Any) -> None:
    """Finds each point's home among the blocks of the table, and counts it there. It stops if the table gets full.

    `known` remembers recent blocks by their keys, which spares most points the table.
    """
    keys, homes, known = scratch
    base = (simd.floor(in_cells(points, 0, frame) / 8) - (_LAST_CUBE + 1) // 8) * 4
    _key_points(points, frame, base, keys)
    for member in range(len(points)):
        key = int(simd.peek(keys, member))
        entry, cube = (key | _WITHIN_BLOCK) * 0x9E3779B1 >> 32 & _REMEMBERED - 1, _lower_bits(key)
        block = np.uint32(known[entry, 1])
        if known[entry, 0] != key | _WITHIN_BLOCK:
            x, y, z = key >> 20, key >> 10 & _LAST_CUBE, key & _LAST_CUBE
            is_near = min(x, y, z) > 3 and max(x, y, z) < _LAST_CUBE - 3
            cubes = base + simd.pack((float(x), float(y), float(z), 0.0))
            x, y, z = whole_lanes(cubes if is_near else in_cells(points, member, frame) / 2)
            cube, count = (x & 3) << 4 | (y & 3) << 2 | z & 3, table.size[0]
            block = np.uint32(insert_block(table, x >> 2, y >> 2, z >> 2))
            if table.size[0] == len(tallies):
                return
            if block == count:
                tallies[block, _COUNT] = tallies[block, _OCCUPANCY] = 0
            if is_near:
                known[entry, 0], known[entry, 1] = key | _WITHIN_BLOCK, block
        homes[member] = block
        tallies[block, _COUNT] += 1
        tallies[block, _OCCUPANCY] |= 1 << cube


@lean
def _order_chunk(homes: Array, tallies: Array, order: Array) -> None:
    """Leaves each block's start at its end."""
    start = 0
    for run in range(len(tallies)):
        tallies[run, _START] = start
        start += tallies[run, _COUNT]
    for member in range(len(homes)):
        place = np.uint64(tallies[homes[member], _START])
        order[place], tallies[homes[member], _START] = member, place + np.uint64(1)


# These kernels are always threaded, so that a small surface compiles all that a large one needs.
@threaded(least_chunks=1, allocates=True)
def _sort_chunks(
    first: int, last: int, cloud: Cloud, chunks: Array, order: Array, blocks: Array, tallies: Array, sizes: Array
) -> float:
    ghost_start = first_ghost(cloud)
    for index in range(first, last):
        start = chunks[index] * CHUNK
        points = (cloud.points[start:] if start < ghost_start else cloud.ghosts.points[start - ghost_start :])[:CHUNK]
        homes, known = np.empty(len(points), np.uint32), np.zeros((_REMEMBERED, 2), np.int32)
        table = BlockTable(np.zeros(4 * (blocks.shape[1] - 1), np.int32), blocks[index], sizes[index : index + 1])
        _tally_chunk(points, cloud.frame, table, tallies[index], (np.empty(len(points)), homes, known))
        if sizes[index] < blocks.shape[1]:
            _order_chunk(homes, tallies[index, : sizes[index]], order[start:])
    return 0.0


def binning(cloud: Cloud) -> Steps[Bins]:
    """For a cloud that is not empty."""
    size = -(-len(cloud.points) // CHUNK) * CHUNK + len(cloud.ghosts.points)
    order, waiting = np.empty(size, np.uint16), np.arange(-(-size // CHUNK), dtype=np.int64)
    found_blocks, found_tallies = [], []
    for room in (_USUAL_BLOCKS_IN_CHUNK, CHUNK):
        overflowed = [waiting[:0]]
        for first in range(0, len(waiting), _RUNS_IN_BATCH // room):
            chunks = waiting[first : first + _RUNS_IN_BATCH // room]
            blocks, tallies = np.empty((2, len(chunks), room + 1, 3), np.int64)
            sizes = np.zeros(len(chunks), np.int64)
            _sort_chunks(even_edges(len(chunks), 1), cloud, chunks, order, blocks, tallies, sizes)
            overflowed.append(chunks[sizes > room])
            rows, columns = np.nonzero(np.arange(room, dtype=np.int64) < np.where(sizes > room, 0, sizes)[:, None])
            found_blocks.append(blocks[rows, columns])
            found_tallies.append(tallies[rows, columns])
            found_tallies[-1][:, _START] += CHUNK * chunks[rows] - found_tallies[-1][:, _COUNT]
            yield
        waiting = np.concatenate(overflowed)
    return _gather_runs(order, len(cloud.points), np.concatenate(found_blocks), np.concatenate(found_tallies))


def _gather_runs(order: Array, particle_count: int, run_blocks: Array, tallies: Array) -> Bins:
    numbers, blocks = number_blocks(run_blocks, 0)
    tallies = tallies[np.argsort(numbers, kind="stable")]
    first_runs = np.append(np.int64(0), np.cumsum(np.bincount(numbers), dtype=np.int64))
    runs = np.cumsum(tallies[:, :_OCCUPANCY], axis=1, dtype=np.int32)
    counts = np.add.reduceat(tallies[:, _COUNT], first_runs[:-1])
    ghost_counts = np.add.reduceat(tallies[:, _COUNT] * (tallies[:, _START] >= particle_count), first_runs[:-1])
    occupancy = np.bitwise_or.reduceat(tallies[:, _OCCUPANCY], first_runs[:-1])
    return Bins(order, runs, first_runs, counts, ghost_counts, blocks, occupancy, int(counts.max()))


@lean
def unpack_block(cloud: Cloud, bins: Bins, block: int, places: Array, members: Array) -> int:
    """Lists a block's members, and gives their count. Both buffers need `bins.fullest` rows.

    `places` gets float32 x, y and z from the block's corner. `members` gets a particle's index, or a ghost's negated
    as ~index.
    """
    corner, frame, ghost_start, count = block_corner(bins.blocks, block), cloud.frame, first_ghost(cloud), 0
    scale = simd.load(frame, 4 * FRAME_SCALE, 4)
    offset = simd.convert(simd.load(frame, 4 * FRAME_ORIGIN, 4) * scale + corner, cloud.points)
    least = within_block(simd.convert(simd.load(frame, 4 * FRAME_FIRST, 4) - corner, places))
    most = within_block(simd.convert(simd.load(frame, 4 * FRAME_LAST, 4) - corner, places))
    for run in range(bins.first_runs[block], bins.first_runs[block + 1]):
        start = np.int64(bins.runs[run, 0])
        is_ghost = start >= ghost_start
        points, chunk = cloud.ghosts.points if is_ghost else cloud.points, (start & -CHUNK) - is_ghost * ghost_start
        for entry in range(start, bins.runs[run, 1]):
            row = chunk + bins.order[np.uint64(entry)]
            place = simd.convert(_point(points, row) * simd.convert(scale, points) - offset, places)
            simd.store(places, 4 * count, simd.clamp(place, least, most))
            members[np.uint64(count)] = row ^ -np.int64(is_ghost)
            count += 1
    return count
