"""The contacts of a concave shape with a mesh, in the mesh's frame, by descending their two BVHs together.

A gap may be negative only by about as much as triangles really cross, or the far side of a thin wall would count.
"""

import numpy as np

from ...core.checks import Array
from ...geometry.queries.bvh_kernels import CHILD, END_ITEM, FIRST_ITEM, vector_at
from ...kernels.jit import lean, lean_inlined
from ...kernels.matrix import Matrix
from ...kernels.vector import Vector, cross, dot, length, minus, plus_times, row, times, unit
from .arrays import MOST_CANDIDATES, OWNS, OWNS_EDGE, OWNS_VERTEX, STACK, VERTEX, Meshes, Scratch
from .crossings import add_crossing, clear_crossings, least_gap, likely_depth, resolve_crossings
from .features import CARRIED, END, MOST_ASLANT, START, Features, MeshPair, add_features
from .meshes import Corners, box_misses, corner_at, normal_of, triangle_at
from .query import FAR, Query, Whole, displacement, plus, put_vector, rotated, rotated_extents, unrotated
from .reduction import reduce_contacts

_ALIKE = 0.999  # The cosine within which normals count as one.

# The bits of a corner's outcode, about the other triangle's three edges and the two sides of its plane.
_OUT_OF_REACH, _BESIDE, _WELL_INSIDE, _SIDES = 0x1F, 0xE0, 0x100, 0x1800

Outcodes = tuple[int, int, int]


@lean
def _outcodes(table: Array, first: int, second: int, last_stage: int, reach: float, beside: float) -> Outcodes:
    """What holds throughout the substep for each corner of the table's first triangle, about the second."""
    one = two = three = -1
    for stage in range(START, last_stage + 1, END - START):
        a, b, c = row(table, stage + second), row(table, stage + second + 1), row(table, stage + second + 2)
        normal = normal_of((a, b, c))
        u, v, w = unit(cross(minus(b, a), normal)), unit(cross(minus(c, b), normal)), unit(cross(minus(a, c), normal))
        for corner in range(stage + first, stage + first + 3):
            point = row(table, corner)
            height = dot(minus(point, a), normal)
            x, y, z = dot(minus(point, a), u), dot(minus(point, b), v), dot(minus(point, c), w)
            code = (x > reach) + 2 * (y > reach) + 4 * (z > reach) + 8 * (height > reach) + 16 * (height < -reach)
            code += 32 * ((x > beside) + 2 * (y > beside) + 4 * (z > beside))
            code += _WELL_INSIDE * ((x < -reach) + 2 * (y < -reach) + 4 * (z < -reach))
            code += _SIDES if stage != START else 0x800 if height > 0 else 0x1000
            one, two, three = two, three, one & code
    return one, two, three


@lean_inlined
def _boxes_are_apart(a: Corners, b: Corners, reach: float) -> bool:
    apart = -FAR
    for d in range(3):
        p, q, r, s, t, u = a[0][d], a[1][d], a[2][d], b[0][d], b[1][d], b[2][d]
        apart = max(apart, max(min(min(p, q), r) - max(max(s, t), u), min(min(s, t), u) - max(max(p, q), r)))
    return apart > reach


@lean_inlined
def _edges_pass(table: Array, i: int, j: int, beside: float) -> bool:
    """Whether two still edges miss each other by more than `beside`, seen along their common normal."""
    first = minus(row(table, (i + 1) % 3), row(table, i))
    second = minus(row(table, 3 + (j + 1) % 3), row(table, 3 + j))
    offset, normal = minus(row(table, 3 + j), row(table, i)), cross(first, second)
    squared, s, t = dot(normal, normal), dot(cross(offset, second), normal), dot(cross(offset, first), normal)
    s, t, limit = max(max(-s, s - squared), 0.0), max(max(-t, t - squared), 0.0), beside * beside * squared
    return s * s >= limit * dot(second, second) or t * t >= limit * dot(first, first)


@lean_inlined
def _add_triangles(
    pair: MeshPair, items: tuple[int, int], deepest: float, is_still: bool, query: Query, scratch: Scratch, count: int
) -> int:
    """For the two triangles in the table."""
    table, reach, last_stage = scratch.polygons[1], query.margin + deepest, START if is_still else END
    beside, first, second = query.tolerance + MOST_ASLANT * reach, np.int64(0), np.int64(3)
    of_a = _outcodes(table, first, second, last_stage, reach + beside, beside)
    if of_a[0] & of_a[1] & of_a[2] & _OUT_OF_REACH:
        return count
    of_b = _outcodes(table, second, first, last_stage, reach + beside, beside)
    if of_b[0] & of_b[1] & of_b[2] & _OUT_OF_REACH:
        return count
    if not of_a[0] & of_a[1] & of_a[2] & _SIDES:
        a, b = (row(table, 0), row(table, 1), row(table, 2)), (row(table, 3), row(table, 4), row(table, 5))
        add_crossing(scratch.polygons[0], a, b, query.a.centre)
    for feature in range(15):
        i, j = (feature, 0) if feature < 3 else (0, feature - 3) if feature < 6 else (feature // 3 - 2, feature % 3)
        corners = 3 * items[0] + i, 3 * items[1] + j
        owns_a, owns_b = pair.a.corners[corners[0], OWNS], pair.b.corners[corners[1], OWNS]
        if feature < 3:
            rows, skipped = (i, 3, 4, 5), ~owns_a & OWNS_VERTEX | of_a[i] & (_OUT_OF_REACH | _BESIDE)
        elif feature < 6:
            rows, skipped = (3 + j, 0, 1, 2), ~owns_b & OWNS_VERTEX | of_b[j] & (_OUT_OF_REACH | _BESIDE)
        else:
            rows, skipped = (i, (i + 1) % 3, 3 + j, 3 + (j + 1) % 3), ~(owns_a & owns_b) & OWNS_EDGE
            skipped |= of_a[i] & of_a[(i + 1) % 3] & (_OUT_OF_REACH | _WELL_INSIDE << j)
            skipped |= of_b[j] & of_b[(j + 1) % 3] & (_OUT_OF_REACH | _WELL_INSIDE << i)
        if not (skipped or (is_still and feature >= 6 and _edges_pass(table, i, j, beside))):
            count = add_features(pair, Features(rows, corners, deepest), query, scratch, count)
    return count


@lean_inlined
def _add_leaves(
    pair: MeshPair, leaves: tuple[int, int], deepest: float, query: Query, scratch: Scratch, count: int
) -> int:
    table, a, b = scratch.polygons[1], query.a, query.b
    starts, corners = pair.a.starts, pair.a.corners
    bodies_are_still = dot(a.move, a.move) + dot(b.move, b.move) + a.swing + b.swing == 0
    for item_b in range(pair.b.nodes[leaves[1], FIRST_ITEM], pair.b.nodes[leaves[1], END_ITEM]):
        is_still = bodies_are_still
        for k in range(3):
            start, end = (
                corner_at(pair.b, 3 * item_b + k, query.span[0]),
                corner_at(pair.b, 3 * item_b + k, query.span[1]),
            )
            put_vector(table, START + 3 + k, 0, start)
            put_vector(table, CARRIED + 3 + k, 0, end)
            put_vector(table, END + 3 + k, 0, plus(end, displacement(b, end)))
            is_still &= dot(minus(end, start), minus(end, start)) == 0
        other = (
            unrotated(pair.axes, minus(row(table, 3), a.centre)),
            unrotated(pair.axes, minus(row(table, 4), a.centre)),
            unrotated(pair.axes, minus(row(table, 5), a.centre)),
        )
        for item_a in range(pair.a.nodes[leaves[0], FIRST_ITEM], pair.a.nodes[leaves[0], END_ITEM]):
            own = (
                row(starts, corners[3 * item_a, VERTEX]),
                row(starts, corners[3 * item_a + 1, VERTEX]),
                row(starts, corners[3 * item_a + 2, VERTEX]),
            )
            if is_still and _boxes_are_apart(
                own, other, (1 + MOST_ASLANT) * (query.margin + deepest) + query.tolerance
            ):
                continue
            for k in range(3):
                point = plus(a.centre, rotated(pair.axes, own[k]))
                put_vector(table, START + k, 0, point)
                put_vector(table, CARRIED + k, 0, point)
                put_vector(table, END + k, 0, plus(point, displacement(a, point)))
            items = np.int64(item_a), np.int64(item_b)
            count = _add_triangles(pair, items, deepest, is_still, query, scratch, count)
    return count


@lean_inlined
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


@lean_inlined
def _traverse(pair: MeshPair, deepest: float, query: Query, scratch: Scratch) -> Whole:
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
            count = reduce_contacts(scratch, count, _ALIKE, query.tolerance)
    return count


@lean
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
