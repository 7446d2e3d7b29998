"""The density of particles on a sparse block grid, as a field whose level set is their surface.

Coordinates are in cells. Nodes come in blocks of 8³, and a node's address is its block times 512 plus its place in the
block. Block 0 stands for every block that does not exist, and holds zeros.
"""

import math

import numpy as np

from ...core.checks import Array
from ...kernels import simd
from ...kernels.jit import inlined, kernel
from ...kernels.threads import even_edges, threaded
from ..block_table import BlockTable, find_block, insert_block, new_table
from ..union_find import union

BLOCK_NODES = 512
# The field reads 2 on the flat face of a body and grows by 1 a cell inward. A lower isovalue than that keeps
# sheets one particle thick, and leaves no holes where particles are a little sparse.
ISOVALUE = 1.55
TRUE_ISOVALUE = 2.0
# Blocks with fewer particles than this get no nodes for their own sake, so spray costs no grid.
_LEAST_PARTICLES = 4
_BLOCKS_PER_CHUNK = 16


def _support_masks() -> Array:
    """For each of a block's 512 cells, a bit for each of the 27 blocks that a particle there can affect."""
    place = np.arange(8, dtype=np.int64)
    along = np.stack([place < 2, place >= 0, place > 5], axis=1).astype(np.int64)
    touched = np.einsum("ia,jb,kc->ijkabc", along, along, along).reshape(BLOCK_NODES, 27)
    return (touched @ (1 << np.arange(27, dtype=np.int64))).astype(np.int32)


_SUPPORT_MASKS = _support_masks()


@inlined
def node_address(neighbours: Array, block: int, i: int, j: int, k: int) -> int:
    """The address of node (i, j, k) of a block, each from -8 to 15."""
    holder = neighbours[block, 13 + (i >> 3) * 9 + (j >> 3) * 3 + (k >> 3)]
    return holder * BLOCK_NODES + ((i & 7) << 6 | (j & 7) << 3 | k & 7)


@kernel
def to_cells(points: Array, origin: Array, cell: Array, walls: Array) -> Array:
    """Points in the grid's coordinates, brought within `walls` (2, 3), the first and last nodes allowed."""
    places = np.empty((len(points), 3))
    for axis in range(3):
        start, scale, first, last = origin[axis], 1 / cell[axis], float(walls[0, axis]), float(walls[1, axis])
        for index in range(len(points)):
            places[index, axis] = min(max((points[index, axis] - start) * scale, first), last)
    return places


@inlined
def _cell(points: Array, index: int) -> tuple[int, int, int]:
    return math.floor(points[index, 0]), math.floor(points[index, 1]), math.floor(points[index, 2])


def build_grid(points: Array) -> tuple[Array, Array, Array]:
    """The grid round (n, 3) points: its (b, 3) blocks, their (b, 27) neighbours, and the (n,) block of each point."""
    occupied, particle_blocks = new_table(len(points)), np.empty(len(points), np.int32)
    support_masks = _bin_particles(points, occupied, particle_blocks)
    most_blocks = int(np.count_nonzero(np.unpackbits(support_masks.view(np.uint8))))
    blocks, neighbours = _allocate_blocks(occupied.blocks, support_masks, new_table(most_blocks), particle_blocks)
    return blocks, neighbours, particle_blocks


@kernel
def _bin_particles(points: Array, occupied: BlockTable, particle_blocks: Array) -> Array:
    """Fills the table and `particle_blocks`. Gives the union of the support masks in each occupied block."""
    counts, support_masks = np.empty(len(points), np.int32), np.empty(len(points), np.int32)
    total = 0
    for index in range(len(points)):
        x, y, z = _cell(points, index)
        block = particle_blocks[index] = insert_block(occupied, x >> 3, y >> 3, z >> 3)
        if block == total:
            counts[block] = support_masks[block] = 0
            total += 1
        counts[block] += 1
        support_masks[block] |= _SUPPORT_MASKS[(x & 7) << 6 | (y & 7) << 3 | z & 7]
    for block in range(total):
        if counts[block] < _LEAST_PARTICLES:
            support_masks[block] = 0
    return support_masks[:total]


@inlined
def _neighbour(blocks: Array, block: int, side: int) -> tuple[int, int, int]:
    """The coordinates of one of the 27 blocks round a block. Side 13 is the block itself."""
    return blocks[block, 0] + side // 9 - 1, blocks[block, 1] + side // 3 % 3 - 1, blocks[block, 2] + side % 3 - 1


@kernel
def _allocate_blocks(
    occupied: Array, support_masks: Array, table: BlockTable, particle_blocks: Array
) -> tuple[Array, Array]:
    """The blocks that get nodes, from row 1, and their neighbours. Renumbers `particle_blocks` to match."""
    for block in range(len(support_masks)):
        for side in range(27 if support_masks[block] else 0):
            if support_masks[block] >> side & 1:
                x, y, z = _neighbour(occupied, block, side)
                insert_block(table, x, y, z)
    total = table.size[0] + 1
    blocks, neighbours = np.zeros((total, 3), np.int64), np.zeros((total, 27), np.int32)
    for block in range(1, total):
        for axis in range(3):
            blocks[block, axis] = table.blocks[block - 1, axis]
        for side in range(27):
            x, y, z = _neighbour(blocks, block, side)
            neighbours[block, side] = find_block(table, x, y, z) + 1
    renumbered = np.empty(len(support_masks), np.int32)
    for block in range(len(support_masks)):
        renumbered[block] = find_block(table, occupied[block, 0], occupied[block, 1], occupied[block, 2]) + 1
    for index in range(len(particle_blocks)):
        particle_blocks[index] = renumbered[particle_blocks[index]]
    return blocks, neighbours


@kernel
def splat(points: Array, velocities: Array, particle_blocks: Array, neighbours: Array, sums: Array) -> None:
    """Add (velocity, 1) to the (nodes, 4) `sums` with trilinear weights. `velocities` may have no rows."""
    missing = np.zeros(len(neighbours), np.int32)
    for block in range(len(neighbours)):
        for side in range(27):
            missing[block] |= (neighbours[block, side] == 0) << side
    zero, one = np.float32(0), np.float32(1)
    for index in range(len(points)):
        x, y, z = _cell(points, index)
        block, i, j, k = particle_blocks[index], x & 7, y & 7, z & 7
        # Spray at the grid's edge is left out, so that the surface always closes within the grid.
        if _SUPPORT_MASKS[i << 6 | j << 3 | k] & missing[block]:
            continue
        value = simd.pack((zero, zero, zero, one))
        if len(velocities):
            value = simd.pack((velocities[index, 0], velocities[index, 1], velocities[index, 2], one))
        u, v, w = np.float32(points[index, 0] - x), np.float32(points[index, 1] - y), np.float32(points[index, 2] - z)
        within, first = max(i, j, k) < 7, block * BLOCK_NODES + (i << 6 | j << 3 | k)
        for a in range(2):
            for b in range(2):
                share = value * ((u if a else one - u) * (v if b else one - v))
                low = first + 64 * a + 8 * b if within else node_address(neighbours, block, i + a, j + b, k)
                high = low + 1 if within else node_address(neighbours, block, i + a, j + b, k + 1)
                simd.store(sums, 4 * low, simd.load(sums, 4 * low, 4) + share * (one - w))
                simd.store(sums, 4 * high, simd.load(sums, 4 * high, 4) + share * w)


@inlined
def _wall_gain(place: int, first: int, last: int) -> float:
    """Makes up for the part of a node's filter that lies beyond the walls. Nodes beyond them get nothing."""
    if place < first or place > last:
        return 0.0
    lost = 0.5 * ((place == first) + (place == last)) + 0.125 * ((place == first + 1) + (place == last - 1))
    return 1 / (1 - lost)


# Always threaded, so that a small surface compiles all that a large one needs.
@threaded(least_chunks=1, allocates=True)
def _filter_blocks(
    first: int, last: int, sums: Array, blocks: Array, neighbours: Array, walls: Array, volume: float, field: Array
) -> float:
    """A 3³ binomial filter, on a 10³ tile of each block and its halo."""
    tile, gains = np.empty(1000, np.float32), np.empty((3, 8), np.float32)
    for block in range(first, last):
        for i in range(10):
            for j in range(10):
                row, start = 100 * i + 10 * j, node_address(neighbours, block, i - 1, j - 1, 0)
                tile[row] = sums[node_address(neighbours, block, i - 1, j - 1, -1), 3]
                tile[row + 9] = sums[node_address(neighbours, block, i - 1, j - 1, 8), 3]
                for k in range(8):
                    tile[row + 1 + k] = sums[start + k, 3]
        for axis in range(3):
            for i in range(8):
                gains[axis, i] = _wall_gain(8 * blocks[block, axis] + i, walls[0, axis], walls[1, axis])
        for row in range(0, 1000, 10):
            simd.store(
                tile, row, simd.load(tile, row, 8) + simd.load(tile, row + 1, 8) * 2 + simd.load(tile, row + 2, 8)
            )
        for i in range(8):
            for j in range(8):
                total = simd.splat(0, simd.load(tile, 0, 8))
                for a in range(3):
                    for b in range(3):
                        total += simd.load(tile, 100 * (i + a) + 10 * (j + b), 8) * ((1 + (a & 1)) * (1 + (b & 1)))
                density = total * simd.load(gains, 16, 8) * (gains[0, i] * gains[1, j] * volume / 64)
                # Across a flat face the filtered density is two parabolas. Undoing them leaves no terraces in the mesh.
                outer = simd.sqrt(density * 8)
                inner = 4 - simd.sqrt((1 - simd.minimum(density, 0.95)) * 8)
                simd.store(field, block * BLOCK_NODES + 64 * i + 8 * j, simd.select(density < 0.5, outer, inner))
    return 0.0


def filter_density(sums: Array, blocks: Array, neighbours: Array, walls: Array, volume: float) -> Array:
    """The (nodes,) float32 field whose level set is the surface, for particles of `volume` cells each."""
    field = np.empty(len(sums), np.float32)
    _filter_blocks(even_edges(len(blocks), _BLOCKS_PER_CHUNK), sums, blocks, neighbours, walls, volume, field)
    return field


@kernel
def connect_inside_nodes(field: Array, neighbours: Array) -> Array:
    """The union-find parents of the inside nodes that grid edges connect; -1 outside."""
    parents = np.empty(len(field), np.int32)
    for address in range(len(field)):
        inside = field[address] > ISOVALUE
        follows = inside and address & 7 and parents[address - 1] >= 0
        parents[address] = parents[address - 1] if follows else address if inside else -1
    for row in range(BLOCK_NODES, len(field), 8):
        if not simd.any_lane(simd.load(field, row, 8) > ISOVALUE):
            continue
        block, i, j = row >> 9, row >> 6 & 7, row >> 3 & 7
        above = node_address(neighbours, block, i, j, 8)
        if parents[row + 7] >= 0 and parents[above] >= 0:
            union(parents, row + 7, above)
        for beside in (node_address(neighbours, block, i + 1, j, 0), node_address(neighbours, block, i, j + 1, 0)):
            joined = False
            for k in range(8):
                both = parents[row + k] >= 0 and parents[beside + k] >= 0
                if both and not joined:
                    union(parents, row + k, beside + k)
                joined = both
    return parents


@kernel
def assign_particles(points: Array, particle_blocks: Array, neighbours: Array, pieces: Array) -> Array:
    """The connected component of the nearest inside node within two cells of each particle, or -1."""
    owners = np.empty(len(points), np.int32)
    for index in range(len(points)):
        x, y, z = _cell(points, index)
        block, i, j, k = particle_blocks[index], x & 7, y & 7, z & 7
        owner = pieces[block * BLOCK_NODES + (i << 6 | j << 3 | k)]
        if owner < 0 and block:
            nearest = 4.0
            for near in range(64):
                a, b, c = (near >> 4) - 1, (near >> 2 & 3) - 1, (near & 3) - 1
                piece = pieces[node_address(neighbours, block, i + a, j + b, k + c)]
                if piece >= 0:
                    u, v, w = points[index, 0] - (x + a), points[index, 1] - (y + b), points[index, 2] - (z + c)
                    if u * u + v * v + w * w < nearest:
                        nearest, owner = u * u + v * v + w * w, piece
        owners[index] = owner
    return owners
