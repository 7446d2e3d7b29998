"""How much material each node has room for: the share of its weights that obstacles leave open. Lengths are in cells.

Obstacles are seen from the centroid of the node's particles, so a node that lies behind a surface knows that it does.
"""

from typing import Any, NamedTuple

import numpy as np

from ...core.checks import Array
from ...kernels.jit import lean, lean_inlined
from ...kernels.simd import any_lane, constant, load, store
from ...kernels.simd_tiles import load_quads, store_triple
from ...kernels.threads import threaded
from ...kernels.vector import cross, dot, minus, plus_times, row, times, unit
from ..contact.detection import MOST_CONTACTS, Candidates, new_candidates, search_tile
from ..contact.facets import Facets, corners_of
from ..grid.dimensions import NODE_BLOCK

REACH = 1.5  # Of a node's weights.
# A surface is felt at four points that lie a cell along it and _LIFT above it. If it drops away from one of them by
# more than _MOST_DROP it is an edge or a rod, and no wall.
_LIFT, _MOST_DROP = 0.3, 0.15
_SAME_WALL = 0.8  # The cosine between two normals.
UNKNOWN = -1.0

_slab_y, _slab_z = constant(k // 4 for k in range(16)), constant(k % 4 for k in range(16))


class NodeProbes(NamedTuple):
    """For N node blocks, twins included."""

    arenas: Array  # (N, 8) int64, the blocks over each
    offsets: Array  # (N, NODE_BLOCK), as `NodeGrid.centroid_offsets` gives
    vertices: Array  # (v, 3), of the obstacles
    triangles: Array  # (t, 3)
    sides: Array  # (2, t) bool, for `search_tile` to write to


@lean_inlined
def _beyond(height: float) -> float:
    """The share of a quadratic B-spline that lies past a plane, at this height over it."""
    gap = min(abs(height), REACH)
    tail = (REACH - gap) ** 3 / 6 if gap > 0.5 else 0.5 - gap * (0.75 - gap * gap / 3)
    return tail if height > 0 else 1 - tail


@lean
def _open_share(planes: Array, first: int, count: int, offset: Any, drop: float) -> float:
    """Under these planes, with their distances from a point at `offset` from the node, less the surface's `drop`.

    What two planes both hide is taken from the orthant probability of a normal distribution (Sheppard 1899).
    """
    left = 1.0
    for at in range(first, first + count):
        hidden = own = _beyond(planes[at, 3] - dot(row(planes, at), offset) + drop)
        for earlier in range(first, at):
            other = _beyond(planes[earlier, 3] - dot(row(planes, earlier), offset) + drop)
            alike = np.arcsin(min(max(dot(row(planes, at), row(planes, earlier)), -1.0), 1.0)) * (2 / np.pi)
            limit = min(own, other) if alike > 0 else max(own + other - 1, 0.0)
            hidden *= 1 - (own * other + abs(alike) * (limit - own * other)) / max(own, 1e-9)
        left -= hidden
    return max(left, 0.0)


@lean_inlined
def _nearest(found: Candidates, p: int) -> int:
    nearest = MOST_CONTACTS * p
    for at in range(nearest + 1, nearest + found.counts[p]):
        nearest = at if found.planes[at, 3] < found.planes[nearest, 3] else nearest
    return nearest


@lean
def _keep_distinct(walls: Candidates, p: int, probes: NodeProbes) -> None:
    """Puts the nearest plane first, and drops the triangles that are only more of the same curved wall."""
    planes, first, nearest, count = walls.planes, MOST_CONTACTS * p, _nearest(walls, p), 1
    closest = load(planes, 4 * nearest, 4)
    store(planes, 4 * nearest, load(planes, 4 * first, 4))
    store(planes, 4 * first, closest)
    walls.triangles[nearest] = walls.triangles[first]
    for at in range(first + 1, first + walls.counts[p]):
        a, b, c = corners_of(probes.vertices, probes.triangles, walls.triangles[at], (0.0, 0.0, 0.0), 1.0)
        face = unit(cross(minus(b, a), minus(c, a)))
        face = times(np.sign(dot(face, row(planes, at))), face)
        if max(dot(face, row(planes, first)), dot(face, row(planes, first + count - 1))) < _SAME_WALL:
            store(planes, 4 * (first + count), load(planes, 4 * at, 4))
            count += 1
    walls.counts[p] = count


@lean
def _place_feelers(centroids: Array, walls: Candidates, side: int, feelers: Array) -> None:
    """One of the four points round each centroid's nearest point of a surface."""
    for p in range(16):
        point = np.float64(centroids[0, 0, p]), np.float64(centroids[0, 1, p]), np.float64(centroids[0, 2, p])
        if walls.counts[p]:
            at = MOST_CONTACTS * p
            normal = times(1.0, row(walls.planes, at))
            along = unit(cross(normal, (1.0, 0.0, 0.0) if abs(normal[0]) < 0.7 else (0.0, 1.0, 0.0)))
            along = cross(normal, along) if side & 1 else along
            point = plus_times(plus_times(point, _LIFT - walls.planes[at, 3], normal), 1.0 - (side & 2), along)
        feelers[0, 0, p], feelers[0, 1, p], feelers[0, 2, p] = point


@threaded(allocates=True, fixed_types=True)
def find_capacities(
    first: int, last: int, node_blocks: Array, probes: NodeProbes, facets: Facets, capacities: Array
) -> float:
    """Lowers the (N, 64) `capacities` from one where a surface is in reach, or makes them UNKNOWN."""
    (arenas, offsets, _, _, sides), walls, felt = probes, new_candidates(), new_candidates()
    centroids, feelers = np.empty((1, 3, 16), np.float32), np.empty((1, 3, 16), np.float32)
    drops, zero, whole = np.empty((16, 4)), np.int64(0), np.int64(16)
    for node_block in node_blocks[first:last]:
        octant = 0
        while arenas[node_block, octant] < 0:
            octant += 1
        groups = facets.groups[arenas[node_block, octant]], facets.groups[arenas[node_block, octant] + 1]
        for slab in range(4 if groups[0] < groups[1] else 0):
            start = node_block * NODE_BLOCK + 64 * slab
            x, y, z = load_quads(offsets, start)
            if not any_lane(x * x + y * y + z * z > 0.0):
                continue
            x, y, z = x + (4 * (octant >> 2) + slab), y + 4 * (octant >> 1 & 1), z + 4 * (octant & 1)
            store_triple(centroids, 0, (x, y + _slab_y(), z + _slab_z()))
            walls.counts[:] = 0
            if not search_tile(centroids, zero, whole, groups, facets, REACH, sides, walls):
                continue
            for p in range(16):
                if walls.counts[p]:
                    _keep_distinct(walls, p, probes)
            for side in range(4):
                _place_feelers(centroids, walls, side, feelers)
                felt.counts[:] = 0
                search_tile(feelers, zero, whole, groups, facets, _LIFT + _MOST_DROP, sides, felt)
                for p in range(16):
                    drops[p, side] = felt.planes[_nearest(felt, p), 3] - _LIFT if felt.counts[p] else np.inf
            for p in range(16):
                if walls.counts[p]:
                    at = 64 * slab + 4 * p
                    offset = offsets[node_block, at], offsets[node_block, at + 1], offsets[node_block, at + 2]
                    # The weights spread by √½ of a cell along a surface, where it has dropped half as far as at one.
                    drop = (drops[p, 0] + drops[p, 1] + drops[p, 2] + drops[p, 3]) / 8
                    drop = drop if walls.counts[p] == 1 else 0.0  # In a corner, the feelers go through the other wall.
                    share = _open_share(walls.planes, MOST_CONTACTS * p, walls.counts[p], offset, min(drop, 1.0))
                    capacities[node_block, at >> 2] = share if drop < np.inf else UNKNOWN
    return 0.0
