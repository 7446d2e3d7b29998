"""The connected pieces of a `density_grid`, and the particles in each.

Union-find works on runs of inside nodes along z: a row mostly has one, and a deep block has one for all its rows.
"""

from typing import Any, NamedTuple

import numpy as np

from ...core.checks import Array
from ...kernels import simd
from ...kernels.jit import lean, lean_inlined, lean_kernel
from ...kernels.threads import even_edges, threaded
from ..block_table import find_block
from ..union_find import label_sets, union
from .bins import Bins, Cloud, block_corner, in_cells, unpack_block, whole_lanes, within_block
from .density_grid import BLOCKS_PER_CHUNK, DEEP, EMPTY, Grid, above, inside_bits, row_of, split_place

PARTS = 16
"""Sums by piece are taken in this many parts, which threads share."""
_FARTHEST_FROM_PIECE = 2.0  # In cells.
_MOST_NODES_IN_DROPLET = 150  # For each node in a cell.


class Pieces(NamedTuple):
    first_runs: Array
    """(b + 1,) where each block's runs start."""
    row_runs: Array
    """(slots, side²) uint16: the runs before each row in its block."""
    labels: Array
    """The int32 piece of each run."""


class Census(NamedTuple):
    counts: Array
    """(pieces,) of particles."""
    volumes: Array
    """(pieces,) in particles, with the ghosts'."""
    origins: Array
    """(pieces, 3) int64: the block in the middle of each. Measured from there, float32 is precise enough."""
    is_droplet: Array
    """(pieces,) which are too small for the grid to shape."""
    loose: Array
    """The particles that are in such a piece, or in none."""
    owners: Array
    """The piece of each of those, or -1."""


@lean_inlined
def count_bits(bits: int) -> int:
    count = 0
    while bits:
        bits &= bits - 1
        count += 1
    return count


@lean_inlined
def _run_at(grid: Grid, pieces: Pieces, block: int, row: int, k: int) -> int:
    """The run of a node that is inside."""
    bits = inside_bits(grid, block, row)
    before = pieces.row_runs[np.uint32(grid.slots[np.uint64(block)]), np.uint64(row)]
    return pieces.first_runs[np.uint64(block)] + before + count_bits(bits & ~(bits >> 1) & (1 << k) - 1)


@lean_inlined
def piece_at(grid: Grid, pieces: Pieces, block: int, i: int, j: int, k: Any) -> int:
    """The piece of node (i, j, k), which may lie in the blocks above, or -1."""
    z = np.int64(k >= grid.side)
    holder, row = row_of(grid, block, i, j, z)
    k -= z * grid.side
    if not inside_bits(grid, holder, row) >> k & 1:
        return -1
    return pieces.labels[np.uint64(_run_at(grid, pieces, holder, row, k))]


@lean_kernel
def _count_runs(inside: Array, row_runs: Array, runs: Array, nodes: Array) -> None:
    for slot in range(DEEP + 1, len(inside)):
        run_count = node_count = 0
        for row in range(inside.shape[1]):
            bits = np.int64(inside[slot, row])
            row_runs[slot, row] = run_count
            run_count += count_bits(bits & ~(bits >> 1))
            node_count += count_bits(bits)
        runs[slot], nodes[slot] = run_count, node_count


@lean
def _join_rows(grid: Grid, pieces: Pieces, block: int, row: int, other: int, other_row: int) -> None:
    both = inside_bits(grid, block, row) & inside_bits(grid, other, other_row)
    ends = both & ~(both >> 1)
    while ends:
        k = simd.lowest_bit(ends)
        first, second = _run_at(grid, pieces, block, row, k), _run_at(grid, pieces, other, other_row, k)
        if pieces.labels[first] != pieces.labels[second]:
            union(pieces.labels, first, second)
        ends &= ends - 1


@threaded(least_chunks=1)
def _join_within_blocks(first: int, last: int, grid: Grid, pieces: Pieces, nodes: Array) -> float:
    side = grid.side
    for block in range(first, last):
        slot, start, end = grid.slots[block], pieces.first_runs[block], pieces.first_runs[block + 1]
        is_solid = nodes[slot] == side**3
        for run in range(start, end):
            pieces.labels[run] = start if is_solid else run
        for i in range(0 if is_solid or start == end else side):
            for j in range(side):
                row = i * side + j
                if grid.inside[slot, row] and j:
                    _join_rows(grid, pieces, block, row, block, row - 1)
                if grid.inside[slot, row] and i:
                    _join_rows(grid, pieces, block, row, block, row - side)
    return 0.0


@lean_kernel
def _join_blocks(grid: Grid, pieces: Pieces, nodes: Array) -> None:
    side = grid.side
    for block in range(len(grid.slots) - 1):
        for axis in range(3 if nodes[grid.slots[block]] else 0):
            other = above(grid, block, np.int64(axis == 0), np.int64(axis == 1), np.int64(axis == 2))
            if nodes[grid.slots[block]] + nodes[grid.slots[other]] == 2 * side**3:
                union(pieces.labels, pieces.first_runs[block], pieces.first_runs[other])
            elif nodes[grid.slots[other]] and axis < 2:
                along, across = (side, 1) if axis else (1, side)
                for row in range(0, along * side, along):
                    _join_rows(grid, pieces, block, row + (side - 1) * across, other, row)
            elif nodes[grid.slots[other]]:
                for row in range(side * side):
                    if inside_bits(grid, block, row) >> side - 1 & inside_bits(grid, other, row):
                        low, high = _run_at(grid, pieces, block, row, side - 1), _run_at(grid, pieces, other, row, 0)
                        if pieces.labels[low] != pieces.labels[high]:
                            union(pieces.labels, low, high)


@lean_kernel
def _measure_pieces(grid: Grid, pieces: Pieces, nodes: Array, sizes: Array, boxes: Array) -> None:
    """Counts each piece's nodes, and finds the (pieces, 2, 3) first and last of its blocks."""
    for block in range(len(grid.slots) - 1):
        start, end = pieces.first_runs[block], pieces.first_runs[block + 1]
        last, changes = -1, 0
        for run in range(start, end):
            if pieces.labels[run] != last:
                last, changes = pieces.labels[run], changes + 1
                for axis in range(3):
                    boxes[last, 0, axis] = min(boxes[last, 0, axis], grid.table.blocks[block, axis])
                    boxes[last, 1, axis] = max(boxes[last, 1, axis], grid.table.blocks[block, axis])
        if changes == 1:
            sizes[last] += nodes[grid.slots[block]]
        for row in range(grid.side**2 if changes > 1 else 0):
            bits = inside_bits(grid, block, row)
            while bits:
                rest = bits & bits + (bits & -bits)
                sizes[pieces.labels[start]] += count_bits(bits ^ rest)
                bits, start = rest, start + 1


def label_pieces(grid: Grid) -> tuple[Pieces, Array, Array]:
    """The pieces, the count of nodes in each, and their origins."""
    row_runs, (runs, nodes) = np.zeros(grid.inside.shape, np.uint16), np.zeros((2, len(grid.inside)), np.int64)
    _count_runs(grid.inside, row_runs, runs, nodes)
    runs[DEEP], nodes[DEEP] = 1, grid.side**3
    first_runs = np.cumsum(runs[grid.slots], dtype=np.int64) - runs[grid.slots]
    pieces = Pieces(first_runs, row_runs, np.empty(first_runs[-1], np.int32))
    _join_within_blocks(even_edges(len(grid.slots) - 1, 8 * BLOCKS_PER_CHUNK), grid, pieces, nodes)
    _join_blocks(grid, pieces, nodes)
    count = label_sets(pieces.labels)
    sizes, boxes = np.zeros(count, np.int64), np.empty((count, 2, 3), np.int64)
    boxes[:, 0], boxes[:, 1] = 2**60, -(2**60)
    _measure_pieces(grid, pieces, nodes, sizes, boxes)
    return pieces, sizes, (boxes[:, 0] + boxes[:, 1] + 1) // 2


@lean
def _nearest_piece(grid: Grid, pieces: Pieces, block: int, node: Any) -> int:
    """That of the nearest inside node within the filter's reach, or -1."""
    i, j, k, share = split_place(node)
    reach, owner, least = grid.shift - 1, -1, (_FARTHEST_FROM_PIECE * grid.side / 8) ** 2
    for a in range(-reach, reach + 2):
        for b in range(-reach, reach + 2):
            low, row = row_of(grid, block, i + a, j + b, 0)
            high = above(grid, low, 0, 0, 1)
            bits = (inside_bits(grid, low, row) | inside_bits(grid, high, row) << grid.side) >> k - reach
            bits &= (4 << 2 * reach) - 1
            while bits:
                c = simd.lowest_bit(bits) - reach
                u, v, w = a - simd.lane(share, 0), b - simd.lane(share, 1), c - simd.lane(share, 2)
                if u * u + v * v + w * w < least:
                    least, owner = u * u + v * v + w * w, piece_at(grid, pieces, block, i + a, j + b, k + c)
                bits &= bits - 1
    return owner


@lean_inlined
def _owner(grid: Grid, pieces: Pieces, block: int, place: Any) -> int:
    node = place * np.float32(grid.side // 8) + np.float32(grid.shift)
    i, j, k, _ = split_place(node + 0.5)
    owner = piece_at(grid, pieces, block, i, j, k)
    return owner if owner >= 0 else _nearest_piece(grid, pieces, block, node)


@lean
def _tally_block(
    cloud: Cloud, bins: Bins, grid: Grid, pieces: Pieces, block: int, buffers: Any, tally: Array, marks: Any
) -> None:
    (places, members), (is_slight, is_loose) = buffers, marks
    middle = grid.side // 2 + grid.shift
    if grid.is_full[block] and not bins.ghost_counts[block]:
        owner = piece_at(grid, pieces, block, middle, middle, middle)
        if owner >= 0 and not is_slight[owner]:
            tally[owner, 0] += bins.counts[block]
            return
    has_nodes = grid.slots[block] != EMPTY
    for index in range(unpack_block(cloud, bins, block, places, members)):
        member = members[np.uint64(index)]
        owner = _owner(grid, pieces, block, simd.load(places, 4 * index, 4)) if has_nodes else -1
        if member >= 0 and (owner < 0 or is_slight[np.uint64(owner)]):
            is_loose[member] = True
        if owner >= 0 and member >= 0:
            tally[np.uint64(owner), 0] += 1
        elif owner >= 0:
            tally[owner, 1] += cloud.ghosts.volumes[~member]


@threaded(least_chunks=1, allocates=True)
def _tally_parts(
    first: int, last: int, cloud: Cloud, bins: Bins, grid: Grid, pieces: Pieces, tallies: Array, marks: Any
) -> float:
    """Sums each piece's particles and its ghosts' volume. Marks the particles that may be loose."""
    buffers = np.empty((bins.fullest, 4), np.float32), np.empty(bins.fullest, np.int32)
    for part in range(first, last):
        tally = tallies[part]
        for block in range(part * len(bins.blocks) // PARTS, (part + 1) * len(bins.blocks) // PARTS):
            _tally_block(cloud, bins, grid, pieces, block, buffers, tally, marks)
    return 0.0


@lean_kernel
def _find_owners(cloud: Cloud, grid: Grid, pieces: Pieces, chosen: Array, owners: Array) -> None:
    for index in range(len(chosen)):
        place = in_cells(cloud.points, chosen[index], cloud.frame)
        x, y, z = whole_lanes(place)
        block = find_block(grid.table, x >> 3, y >> 3, z >> 3)
        local = simd.convert(place - block_corner(grid.table.blocks, block), grid.field)
        owners[index] = -1 if grid.slots[block] == EMPTY else _owner(grid, pieces, block, within_block(local))


def take_census(cloud: Cloud, bins: Bins, grid: Grid, largest_droplet: int) -> tuple[Pieces, Census]:
    pieces, sizes, origins = label_pieces(grid)
    is_slight, is_loose = sizes <= _MOST_NODES_IN_DROPLET * (grid.side // 8) ** 3, np.zeros(len(cloud.points), bool)
    tallies = np.zeros((PARTS, len(sizes), 2))
    _tally_parts(even_edges(PARTS, 1), cloud, bins, grid, pieces, tallies, (is_slight, is_loose))
    counts, ghost_volumes = tallies.sum(axis=0).T
    is_droplet, loose = is_slight & (counts <= largest_droplet), np.flatnonzero(is_loose)
    owners = np.empty(len(loose), np.int64)
    _find_owners(cloud, grid, pieces, loose, owners)
    kept = np.append(is_droplet, True)[owners]
    return pieces, Census(counts, counts + ghost_volumes, origins, is_droplet, loose[kept], owners[kept])
