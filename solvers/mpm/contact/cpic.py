"""Which nodes a thin obstacle hides from which particles: compatible particle-in-cell, CPIC (Hu et al. 2018).

A node by a face keeps that face's plane, as (normal towards the node, distance). A particle beyond the plane uses the
node's twin. So particles need no memory of their side, and material joins up again past an open edge.
"""

import numpy as np

from ...core.checks import Array
from ...kernels.jit import lean_kernel
from ...kernels.simd import absolute, any_lane, bits, constant, lane, load, lowest_bit, pack, select, total
from ...kernels.simd_tiles import store_quads, zeros
from ...kernels.threads import threaded
from ...kernels.vector import dot, times
from ..grid.dimensions import NODE_BLOCK
from ..grid.stencils import corner_of, node_index
from ..grid.transfer import GridArrays
from .facets import FACET, Facets, bound_distances, direction_at, offsets_from

REACH = 2.0
FACING = 0.45  # The least squared cosine between a face's normal and the way to a node, for the face to hide it.

_STEPS = np.array([(*step, 0) for step in np.ndindex(3, 3, 3)], np.float32)
_slab_y, _slab_z = constant(k // 4 for k in range(16)), constant(k % 4 for k in range(16))


@lean_kernel
def find_planes(chosen: Array, node_arenas: Array, facets: Facets, cutting: Array, planes: Array, used: Array) -> None:
    """Fills `planes` in the `chosen` node blocks from the `cutting` triangles; `used` flags those that got any."""
    groups, listed, table = facets
    zero = zeros()
    half = np.float32(0), np.float32(1.5), np.float32(1.5)
    for node_block in chosen:
        octant = 0
        while node_arenas[node_block, octant] < 0:
            octant += 1
        block = node_arenas[node_block, octant]
        x, y, z = 4 * (octant >> 2), 4 * (octant >> 1 & 1), 4 * (octant & 1)
        for slab in range(4):
            points = zero + (x + slab), _slab_y() + y, _slab_z() + z
            centre = np.float32(x + slab), np.float32(y + 1.5), np.float32(z + 1.5)
            best, nx, ny, nz, gap = zero + REACH * REACH, zero, zero, zero, zero + 1.0
            for group in range(groups[block], groups[block + 1]):
                near = bits(bound_distances(table, group, centre, half)[2] < REACH)
                while near:
                    facet, near = lowest_bit(near), near & near - 1
                    if not cutting[listed[16 * group + facet]]:
                        continue
                    at = group * 16 * FACET + facet
                    offsets, height = offsets_from(table, at, points)
                    square = dot(offsets, offsets)
                    score = square - 1e-3 * absolute(height)  # At an edge, the face that looks at the node wins.
                    better, faced = score < best, height * height >= FACING * square - 1e-6
                    a, b, c = times(select(faced, select(height < 0.0, zero - 1.0, 1.0), 0.0), direction_at(table, at))
                    nx, ny, nz = select(better, a, nx), select(better, b, ny), select(better, c, nz)
                    best, gap = select(better, score, best), select(better, absolute(height), gap)
            store_quads(planes, node_block * NODE_BLOCK + 64 * slab, nx, ny, nz, gap)
            if any_lane(nx * nx + ny * ny + nz * nz > 0.0):
                used[node_block] = True


@threaded(fixed_types=True)
def find_masks(first: int, last: int, blocks: Array, grid: GridArrays, positions: Array, planes: Array) -> float:
    """Sets bit 9 i + 3 j + k of a particle's mask if node (i, j, k) of its stencil is hidden from it."""
    (_, starts, occupancy, _), arena_nodes, masks = grid.tiling, grid.arena_nodes, grid.masks
    for block in blocks[first:last]:
        for tile in range(starts[block], starts[block + 1]):
            for p in range(occupancy[tile]):
                corner, (x, y, z) = corner_of(positions, tile, p)
                place, mask = pack((x, y, z, np.float32(1))), 0
                middle = load(planes, node_index(arena_nodes, block, corner, np.int64(13)), 4)
                if total(absolute(middle)) > lane(middle, 3):
                    for node in range(27):
                        plane = load(planes, node_index(arena_nodes, block, corner, node), 4)
                        mask |= (total(plane * (place - load(_STEPS, 4 * node, 4))) < 0) << node
                masks[tile, p] = mask
    return 0.0
