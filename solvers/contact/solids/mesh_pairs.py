"""The contacts of a concave shape with a mesh, in the mesh's frame, by descending their two BVHs together.

A gap may be negative only by about as much as triangles really cross, or the far side of a thin wall would count.
"""

import numpy as np

from ...core.checks import Array
from ...geometry.queries.bvh_kernels import CHILD, END_ITEM, FIRST_ITEM, vector_at
from ...kernels.linked import linked, linked_inlined
from ...kernels.matrix import Matrix
from ...kernels.vector import Vector, dot, length, minus, plus_times, row, times
from .arrays import MOST_CANDIDATES, OWNS, OWNS_EDGE, OWNS_VERTEX, STACK, Meshes, Scratch
from .crossings import add_crossing, clear_crossings, least_gap, likely_depth, resolve_crossings
from .features import CARRIED, END, START, Features, MeshPair, add_features
from .meshes import box_misses, corner_at, normal_of, triangle_at
from .query import FAR, Query, displacement, plus, put_vector, rotated, rotated_extents, unrotated
from .reduction import reduce_contacts

_ALIKE = 0.999  # The cosine within which normals count as one.


@linked_inlined
def _are_apart(table: Array, first: int, second: int, reach: float) -> bool:
    """Whether one triangle of the table stays beyond `reach`, on one side of the other's plane."""
    lowest, highest = FAR, -FAR
    for stage in range(START, END + 1, END - START):
        origin = row(table, stage + second)
        normal = normal_of((origin, row(table, stage + second + 1), row(table, stage + second + 2)))
        for corner in range(stage + first, stage + first + 3):
            height = dot(minus(row(table, corner), origin), normal)
            lowest, highest = min(lowest, height), max(highest, height)
        if lowest <= reach and highest >= -reach:
            return False
    return True


@linked_inlined
def _boxes_are_apart(table: Array, reach: float) -> bool:
    for d in range(3):
        lowest, highest = FAR, -FAR
        for stage in range(START, END + 1, END - START):
            p, q, r = table[stage, d], table[stage + 1, d], table[stage + 2, d]
            s, t, u = table[stage + 3, d], table[stage + 4, d], table[stage + 5, d]
            lowest = min(lowest, min(min(p, q), r) - max(max(s, t), u))
            highest = max(highest, max(max(p, q), r) - min(min(s, t), u))
        if lowest > reach or highest < -reach:
            return True
    return False


@linked_inlined
def _add_leaves(
    pair: MeshPair, leaves: tuple[int, int], deepest: float, query: Query, scratch: Scratch, count: int
) -> int:
    table, reach = scratch.polygons[1], query.margin + deepest
    for item_a in range(pair.a.nodes[leaves[0], FIRST_ITEM], pair.a.nodes[leaves[0], END_ITEM]):
        for k in range(3):
            point = plus(query.a.centre, rotated(pair.axes, corner_at(pair.a, 3 * item_a + k, 0.0)))
            put_vector(table, START + k, 0, point)
            put_vector(table, CARRIED + k, 0, point)
            put_vector(table, END + k, 0, plus(point, displacement(query.a, point)))
        for item_b in range(pair.b.nodes[leaves[1], FIRST_ITEM], pair.b.nodes[leaves[1], END_ITEM]):
            for k in range(3):
                point = corner_at(pair.b, 3 * item_b + k, query.span[1])
                put_vector(table, START + 3 + k, 0, corner_at(pair.b, 3 * item_b + k, query.span[0]))
                put_vector(table, CARRIED + 3 + k, 0, point)
                put_vector(table, END + 3 + k, 0, plus(point, displacement(query.b, point)))
            first, second = np.int64(0), np.int64(3)
            if _boxes_are_apart(table, reach) or _are_apart(table, first, second, reach):
                continue
            if _are_apart(table, second, first, reach):
                continue
            a, b = (row(table, 0), row(table, 1), row(table, 2)), (row(table, 3), row(table, 4), row(table, 5))
            add_crossing(scratch.polygons[0], a, b, query.a.centre)
            for feature in range(15):
                i, j = (feature % 3, 0) if feature < 3 else (0, feature % 3) if feature < 6 else divmod(feature - 6, 3)
                corners = 3 * item_a + i, 3 * item_b + j
                owns_a, owns_b = pair.a.corners[corners[0], OWNS], pair.b.corners[corners[1], OWNS]
                if feature < 3:
                    owned, rows = owns_a & OWNS_VERTEX, (i, 3, 4, 5)
                elif feature < 6:
                    owned, rows = owns_b & OWNS_VERTEX, (3 + j, 0, 1, 2)
                else:
                    owned, rows = owns_a & owns_b & OWNS_EDGE, (i, (i + 1) % 3, 3 + j, 3 + (j + 1) % 3)
                if owned:
                    count = add_features(pair, Features(rows, corners, deepest), query, scratch, count)
    return count


@linked_inlined
def _leaf_misses(
    meshes: Meshes, leaf: int, axes: Matrix, box: tuple[Vector, Vector], sweep: Vector, query: Query, reach: float
) -> bool:
    """Whether a turned box, as its centre and half extents, stays clear of the planes of a leaf's triangles."""
    for item in range(meshes.nodes[leaf, FIRST_ITEM], meshes.nodes[leaf, END_ITEM]):
        lowest, highest = FAR, -FAR
        for end in range(2):
            corners = triangle_at(meshes, np.int64(item), query.span[end])
            normal = normal_of(corners)
            x, y, z = unrotated(axes, normal)
            height = dot(minus(plus_times(box[0], 1.0 * end, sweep), corners[0]), normal)
            radius = dot(box[1], (abs(x), abs(y), abs(z)))
            lowest, highest = min(lowest, height - radius), max(highest, height + radius)
        if lowest <= reach and highest >= -reach:
            return False
    return True


@linked_inlined
def _traverse(pair: MeshPair, deepest: float, query: Query, scratch: Scratch) -> int:
    a, b, stack = pair.a, pair.b, scratch.indices[STACK]
    spin = length(minus(query.a.turn, query.b.turn))
    stack[0], stack[1] = a.roots[pair.index_a], b.roots[pair.index_b]
    count, top = np.int64(0), 2
    while top:
        top -= 2
        node_a, node_b = np.int64(stack[top]), np.int64(stack[top + 1])
        lower, upper = vector_at(a.boxes, node_a, 0), vector_at(a.boxes, node_a, 3)
        half = times(0.5, minus(upper, lower))
        centre = plus(query.a.centre, rotated(pair.axes, plus(lower, half)))
        sweep = minus(displacement(query.a, centre), displacement(query.b, centre))
        reach = query.margin + deepest + spin * length(half) + length(query.b.turn) * length(sweep)
        extents = plus(rotated_extents(pair.axes, half), (reach, reach, reach))
        extents = plus_times(extents, 0.5, (abs(sweep[0]), abs(sweep[1]), abs(sweep[2])))
        if not box_misses(b.boxes, node_b, plus_times(centre, 0.5, sweep), extents):
            child_a, child_b = a.nodes[node_a, CHILD], b.nodes[node_b, CHILD]
            diagonal = minus(vector_at(b.boxes, node_b, 3), vector_at(b.boxes, node_b, 0))
            is_larger = dot(diagonal, diagonal) > 4 * dot(half, half)
            if child_b and (is_larger or not child_a):
                stack[top + 1], stack[top + 2], stack[top + 3] = child_b + 1, node_a, child_b
                top += 4
            elif not (is_larger and _leaf_misses(b, node_b, pair.axes, (centre, half), sweep, query, reach)):
                if child_a:
                    stack[top], stack[top + 2], stack[top + 3] = child_a + 1, child_a, node_b
                    top += 4
                else:
                    count = _add_leaves(pair, (node_a, node_b), deepest, query, scratch, count)
        # The features of two leaves must always find room.
        if count > MOST_CANDIDATES - 16 * 15 or (count > 1 and top == 0):
            count = reduce_contacts(scratch, count, _ALIKE, query.tolerance, np.bool_(False))
    return count


@linked
def collide_meshes(pair: MeshPair, query: Query, scratch: Scratch) -> int:
    """Fills `scratch` with contacts, and gives their count."""
    sums, deepest, count = scratch.polygons[0], query.tolerance, np.int64(0)
    for _ in range(3):
        clear_crossings(sums)
        count = _traverse(pair, deepest, query, scratch)
        depth = likely_depth(sums, least_gap(scratch.contacts, count), deepest, query)
        if depth <= deepest:
            break
        deepest = depth
    return resolve_crossings(sums, pair.a.closed[pair.index_a], pair.b.closed[pair.index_b], query, scratch, count)
