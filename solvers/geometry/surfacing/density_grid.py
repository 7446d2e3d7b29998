"""The density of particles on a sparse grid of nodes, as a field whose level set is their surface.

A block of `bins` has `side`³ nodes: 8 a side, or more for a finer surface. Its nodes lie `shift` nodes lower than its
cells, so that its particles reach only its own nodes and those of the seven blocks above it. Blocks deep in the
material share one slot of nodes, as do the empty ones, so the cost follows the surface.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ...core import memory
from ...core.checks import Array
from ...core.steps import Steps
from ...kernels import simd
from ...kernels.jit import lean, lean_inlined, lean_kernel
from ...kernels.threads import even_edges, threaded
from ..block_table import BlockTable, find_block, insert_block, new_table
from .bins import FRAME_FIRST, FRAME_LAST, Bins, Cloud, unpack_block
from .controls import BYTES_PER_NODE

# The field reads 2 on the flat face of a body and grows by 1 a cell inward. A lower isovalue than that keeps
# sheets one particle thick, and leaves no holes where particles are a little sparse.
ISOVALUE = 1.55
TRUE_ISOVALUE = 2.0
EMPTY, DEEP = range(2)
"""The two shared slots."""
BLOCKS_PER_CHUNK = 16
_FILTER_PASSES = {1: 1, 2: 3, 3: 7}  # By fineness. The finer filters are a fifth narrower.
_LEAST_PARTICLES = 4  # A block with fewer, and no fuller one beside them, gets no nodes: spray costs no grid.
_LEAST_FULLNESS = 0.6
_HIGHEST_DENSITY = 0.95
_DEEP_VALUE = 4 - math.sqrt(8 * (1 - _HIGHEST_DENSITY))


class Grid(NamedTuple):
    """The first blocks are those of the bins. Arrays by block have a last row that stands for any that is missing."""

    table: BlockTable
    neighbours: Array
    """(b + 1, 27) int32, as 9x + 3y + z with the block itself at 13."""
    slots: Array
    """(b + 1,) int32: which row of `field` holds each block's nodes."""
    field: Array
    """(slots, side³) float32."""
    inside: Array
    """(slots, side²) int32: for each row of nodes along z, a bit for each that is over the isovalue."""
    is_full: Array
    """For each block of the bins, whether particles fill it."""
    walls: Array
    """(2, 3) int64: the first and last nodes that may be inside."""
    side: int
    shift: int
    isovalue: float


class _Filter(NamedTuple):
    passes: int
    volume: float
    """Of a particle, in nodes."""
    losses: Array
    """The share of the filter that lies beyond a wall, by the nodes from it. The last is 0."""


def steepness(fineness: int) -> float:
    """How much the field grows in a cell's width, across a flat face."""
    return fineness * math.sqrt(4 / (3 * _FILTER_PASSES[fineness] + 1))


def _cubes_where(along: Any) -> Array:
    """Masks like `Bins.occupancy`, for each choice of one (4,) row of `along` on each of the three axes."""
    rows = np.array(along, np.uint64)
    cubes = np.einsum("ai,bj,ck->abcijk", rows, rows, rows).reshape(-1, 64)
    return (cubes << np.arange(64, dtype=np.uint64)).sum(axis=1, dtype=np.uint64).view(np.int64)


_BESIDE = _cubes_where([[1, 0, 0, 0], [1, 1, 1, 1], [0, 0, 0, 1]])


@cache
def _reaching_up(fineness: int) -> Array:
    """(8,) the cubes whose particles reach each of the blocks from their own up."""
    first = (8 * fineness - 2 * _FILTER_PASSES[fineness] - 2) // (2 * fineness)
    return _cubes_where([[1, 1, 1, 1], [cube >= first for cube in range(4)]])


@cache
def _wall_losses(passes: int) -> Array:
    weights = np.array([math.comb(2 * passes, k) for k in range(2 * passes + 1)], np.float64) / 4**passes
    return np.append((np.cumsum(weights, dtype=np.float64) - weights / 2)[passes::-1], 0.0)


@cache
def upper_sides() -> Array:
    """The columns of `Grid.neighbours` for a block and the seven above it, as 4x + 2y + z."""
    return np.array([13 + 9 * (k >> 2) + 3 * (k >> 1 & 1) + (k & 1) for k in range(8)], np.int64)


@lean_inlined
def above(grid: Grid, block: int, x: Any, y: Any, z: Any) -> int:
    """The block that is x, y and z blocks on, each from -1 to 1."""
    return grid.neighbours[np.uint64(block), np.uint64(13 + 9 * x + 3 * y + z)]


@lean_inlined
def row_of(grid: Grid, block: int, i: int, j: int, z: Any) -> tuple[int, Any]:
    """The block and the row within it for row (i, j), which may lie in the blocks above, and `z` blocks on along z."""
    x, y = np.int64(i >= grid.side), np.int64(j >= grid.side)
    return above(grid, block, x, y, z), (i - x * grid.side) * grid.side + j - y * grid.side


@lean_inlined
def inside_bits(grid: Grid, block: int, row: int) -> Any:
    return np.int64(grid.inside[np.uint32(grid.slots[np.uint64(block)]), np.uint64(row)])


@lean_kernel
def _add_blocks(bins: Bins, least: int, reaching: Array, table: BlockTable, is_active: Array) -> None:
    """Numbers the blocks of the bins, and then those that only have nodes. Marks the ones whose particles count."""
    blocks = bins.blocks
    for block in range(len(blocks)):
        insert_block(table, blocks[block, 0], blocks[block, 1], blocks[block, 2])
    for block in range(len(blocks)):
        x, y, z = blocks[block, 0], blocks[block, 1], blocks[block, 2]
        is_active[block] = bins.counts[block] >= least
        for side in range(0 if is_active[block] else 27):
            if bins.occupancy[block] & _BESIDE[side]:
                other = find_block(table, x + side // 9 - 1, y + side // 3 % 3 - 1, z + side % 3 - 1)
                is_active[block] |= 0 <= other < len(blocks) and bins.counts[other] >= least
        for corner in range(8 if is_active[block] else 0):
            if bins.occupancy[block] & reaching[corner]:
                insert_block(table, x + (corner >> 2), y + (corner >> 1 & 1), z + (corner & 1))


@threaded(least_chunks=1)
def _find_neighbours(first: int, last: int, table: BlockTable, neighbours: Array) -> float:
    for block in range(first, last):
        x, y, z = table.blocks[block, 0], table.blocks[block, 1], table.blocks[block, 2]
        for side in range(27):
            other = find_block(table, x + side // 9 - 1, y + side // 3 % 3 - 1, z + side % 3 - 1)
            neighbours[block, side] = table.size[0] if other < 0 else other
    return 0.0


def _full_blocks(bins: Bins, walls: Array, volume: float) -> Array:
    """Which have a particle in every cube within the walls, and most of the particles that would fill them."""
    cells = np.clip(walls[1] - 8 * bins.blocks, 0, 8)
    needed = _cubes_up_to()[(cells + 1) // 2 @ np.array([25, 5, 1], np.int64)]
    is_dense = (bins.counts - bins.ghost_counts) * volume >= _LEAST_FULLNESS * cells.prod(axis=1, dtype=np.int64)
    return (bins.occupancy & needed == needed) & is_dense & (needed != 0)


@cache
def _cubes_up_to() -> Array:
    return _cubes_where(np.tri(5, 4, -1))


def _deep_blocks(blocks: Array, neighbours: Array, is_full: Array, walls: Array) -> Array:
    """Those whose nodes only full blocks reach."""
    full = np.zeros(len(neighbours), bool)
    full[: len(is_full)] = is_full
    is_deep, is_first = full.copy(), 8 * blocks <= walls[0]
    for corner, side in enumerate(upper_sides()):
        is_past_wall = is_first[:, [axis for axis in range(3) if corner >> 2 - axis & 1]].any(axis=1)
        is_deep[:-1] &= full[neighbours[:-1, 26 - side]] | is_past_wall
    return is_deep


def by_colour(blocks: Array, chosen: Array) -> list[Array]:
    """The chosen blocks in eight sets, in each of which no two have a block above them in common."""
    colours = (blocks[chosen] & 1) @ np.array([4, 2, 1], np.int64)
    return [members for colour in range(8) if len(members := chosen[colours == colour])]


@lean_inlined
def split_place(place: Any) -> tuple[int, int, int, Any]:
    """The cell of a place that is not negative, and where in that cell it is."""
    cell = simd.floor(place)
    return int(simd.lane(cell, 0)), int(simd.lane(cell, 1)), int(simd.lane(cell, 2)), place - cell


@lean_inlined
def flat_place(place: Any, pitch: int) -> tuple[int, Any]:
    """`split_place`, with the cell as its index in a cube of `pitch` a side."""
    cell, row = simd.floor(place), np.float32(pitch)
    return int(simd.total(cell * simd.pack((row * row, row, np.float32(1), np.float32(0))))), place - cell


@lean_inlined
def spline_weights(share: Any) -> tuple[Any, Any, Any]:
    """Those of a quadratic B-spline on three nodes, for a place that is `share` and a half beyond the first."""
    under, over = (1 - share) * (1 - share) * 0.5, share * share * 0.5
    return under, 1 - under - over, over


_LOW_HIGH, _SLOPES = simd.constant((1, 0, 1, 0)), simd.constant((-1, 1, -1, 1))
_LOW_LOW, _STEPS = simd.constant((1, 1, 0, 0)), simd.constant((-1, -1, 1, 1))
_first_pair, _second_pair = simd.permutation(lambda _: (0, 1)), simd.permutation(lambda _: (2, 3))


@lean
def _spread(grid: Grid, weights: Array, places: Array, members: Array, count: int, tile: Array) -> None:
    """Adds particles with trilinear weights to a tile, after its two empty layers and its first node on each axis."""
    pitch, fineness = grid.side + 2 * grid.shift, np.float32(grid.side // 8)
    start = 3 * pitch * pitch + pitch + 1
    for index in range(count):
        at, share = flat_place(simd.load(places, 4 * index, 4) * fineness, pitch)
        at += start
        square = (_LOW_LOW() + _STEPS() * simd.lane(share, 1)) * (_LOW_HIGH() + _SLOPES() * simd.lane(share, 2))
        if members[np.uint64(index)] < 0:
            square *= weights[~members[index]]
        upper = square * simd.lane(share, 0)
        for layer in (square - upper, upper):
            simd.store(tile, at, simd.load(tile, at, 2) + _first_pair(layer))
            simd.store(tile, at + pitch, simd.load(tile, at + pitch, 2) + _second_pair(layer))
            at += pitch * pitch


@lean
def _filter_into_grid(grid: Grid, block: int, is_deep: Array, tile: Array) -> None:
    """A binomial filter, which moves the tile up by a node in each pass, and then its sum into the blocks it covers."""
    side, pitch = grid.side, grid.side + 2 * grid.shift
    start = 2 * pitch * pitch
    for stride in (1, pitch, pitch * pitch):
        for _ in range(grid.shift - 1):
            for at in range(len(tile) - 16, start - 1, -16):
                outer = simd.load(tile, at, 16) + simd.load(tile, at - 2 * stride, 16)
                simd.store(tile, at, outer * 0.25 + simd.load(tile, at - stride, 16) * 0.5)
    for corner in range(8):
        x, y, z = corner >> 2, corner >> 1 & 1, corner & 1
        target = above(grid, block, x, y, z)
        if grid.slots[target] == EMPTY or is_deep[target]:
            continue
        for i in range(pitch - side if x else side):
            source = start + ((i + x * side) * pitch + y * side) * pitch + z * side
            at = (grid.slots[target] * side + i) * side * side
            for _ in range(pitch - side if y else side):
                for k in range(0, pitch - side if z else side, 4):
                    simd.store(grid.field, at + k, simd.load(grid.field, at + k, 4) + simd.load(tile, source + k, 4))
                source, at = source + pitch, at + side


@threaded(least_chunks=1, allocates=True)
def _splat_blocks(first: int, last: int, cloud: Cloud, bins: Bins, grid: Grid, chosen: Array, is_deep: Array) -> float:
    places, members = np.empty((bins.fullest, 4), np.float32), np.empty(bins.fullest, np.int32)
    pitch = grid.side + 2 * grid.shift
    tile = np.empty((pitch + 2) * pitch * pitch, np.float32)
    for index in range(first, last):
        for at in range(len(tile)):
            tile[at] = 0
        count = unpack_block(cloud, bins, chosen[index], places, members)
        _spread(grid, cloud.ghosts.weights, places, members, count, tile)
        _filter_into_grid(grid, chosen[index], is_deep, tile)
    return 0.0


@lean
def _finish_block(grid: Grid, kernel: _Filter, block: int, is_deep: bool, gains: Array) -> None:
    side, slot, farthest = grid.side, grid.slots[block], len(kernel.losses) - 1
    for axis in range(3):
        for i in range(side):
            node = side * grid.table.blocks[block, axis] + i
            under, over = node - grid.walls[0, axis], grid.walls[1, axis] - node
            # A gain makes up for the part of the filter that lies beyond the walls. Nodes beyond them get nothing.
            gains[axis, i] = 0
            if min(under, over) >= 0:
                gains[axis, i] = 1 / (1 - kernel.losses[min(under, farthest)] - kernel.losses[min(over, farthest)])
    for i in range(side):
        for j in range(side):
            row, bits = (slot * side + i) * side + j, 0
            gain = gains[0, i] * gains[1, j] * np.float32(kernel.volume)
            for k in range(0, side, 8):
                sums = simd.load(grid.field, row * side + k, 8) + np.float32(is_deep)
                density = simd.minimum(sums * gain * simd.load(gains, 2 * side + k, 8), _HIGHEST_DENSITY)
                # Across a flat face the filtered density is two parabolas. Undoing them leaves no terraces in the mesh.
                root = simd.sqrt(simd.minimum(density, 1 - density) * 8)
                value = simd.select(density < 0.5, root, 4 - root)
                simd.store(grid.field, row * side + k, value)
                bits |= simd.bits(value > grid.isovalue) << k
            grid.inside[slot, i * side + j] = bits


@threaded(least_chunks=1, allocates=True)
def _finish_blocks(first: int, last: int, grid: Grid, kernel: _Filter, chosen: Array, is_deep: Array) -> float:
    """Turns the sums into the field, and marks the nodes that are inside."""
    gains = np.empty((3, grid.side), np.float32)
    for index in range(first, last):
        _finish_block(grid, kernel, chosen[index], is_deep[chosen[index]], gains)
    return 0.0


def gridding(
    cloud: Cloud, bins: Bins, volume: float, way_out: str, *, fineness: int = 1, isovalue: float = ISOVALUE
) -> Steps[Grid]:
    """The field of particles that have `volume` cells each, with `fineness` nodes to the width of a cell."""
    side, passes = 8 * fineness, _FILTER_PASSES[fineness]
    walls = cloud.frame[[FRAME_FIRST, FRAME_LAST], :3].astype(np.int64)
    table, is_active = new_table(8 * len(bins.blocks)), np.empty(len(bins.blocks), bool)
    _add_blocks(bins, _LEAST_PARTICLES, _reaching_up(fineness), table, is_active)
    total = int(table.size[0])
    blocks, neighbours = table.blocks[:total], np.full((total + 1, 27), total, np.int32)
    _find_neighbours(even_edges(total, 256), table, neighbours)

    is_full = _full_blocks(bins, walls, volume) & is_active
    is_deep, node_walls = _deep_blocks(blocks, neighbours, is_full, walls), fineness * walls + passes + 1
    active = np.flatnonzero(is_active)
    targets = neighbours[active][:, upper_sides()]
    is_reached = bins.occupancy[active, None] & _reaching_up(fineness) != 0
    slots = np.zeros(total + 1, np.int32)
    slots[targets[is_reached]] = DEEP
    is_walled = ((side * blocks < node_walls[0]) | (side * blocks + side > node_walls[1] + 1)).any(axis=1)
    stored = np.flatnonzero((slots[:-1] == DEEP) & (is_walled | ~is_deep[:-1]))
    slots[stored] = np.arange(DEEP + 1, DEEP + 1 + len(stored), dtype=np.int32)

    memory.require(BYTES_PER_NODE * side**3 * len(stored), "The particles' surface", way_out)
    field, inside = np.zeros((len(stored) + 2, side**3), np.float32), np.zeros((len(stored) + 2, side**2), np.int32)
    field[DEEP], inside[DEEP] = _DEEP_VALUE, 2**side - 1
    grid = Grid(table, neighbours, slots, field, inside, is_full, node_walls, side, passes + 1, float(isovalue))
    for chosen in by_colour(blocks, active[(is_reached & ~is_deep[targets]).any(axis=1)]):
        _splat_blocks(even_edges(len(chosen), BLOCKS_PER_CHUNK), cloud, bins, grid, chosen, is_deep)
        yield
    kernel = _Filter(passes, volume * fineness**3, _wall_losses(passes))
    _finish_blocks(even_edges(len(stored), 4 * BLOCKS_PER_CHUNK), grid, kernel, stored, is_deep)
    return grid
