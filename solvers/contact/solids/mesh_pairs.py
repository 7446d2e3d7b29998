"""The contacts of a concave shape with a mesh, in the mesh's frame: corners against triangles, and edges against edges.

The way that a surface slopes from a corner or an edge tells which side it touches with, so neither mesh need be
closed. A gap may be negative only by about as much as triangles really cross.
"""

import math
from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...geometry.queries.bvh_kernels import CHILD, END_ITEM, FIRST_ITEM, vector_at
from ...kernels.linked import linked, linked_inlined
from ...kernels.matrix import Matrix
from ...kernels.vector import Vector, cross, dot, length, minus, plus_times, row, times, unit
from ..proximity.distances import closest_coefficients
from .arrays import MOST_CANDIDATES, NEXT_AT_EDGE, OWNS, OWNS_EDGE, OWNS_VERTEX, STACK, Meshes, Scratch
from .crossings import add_crossing, clear_crossings, crossing_depth, resolve_crossings
from .meshes import box_misses, corner_at, normal_of, slopes, triangle_at
from .query import (
    FAR,
    ZERO,
    Contact,
    Query,
    displacement,
    joined_key,
    plus,
    put_contact,
    put_vector,
    rotated,
    rotated_extents,
    unrotated,
)
from .reduction import reduce_contacts

# A table holds the six corners of two triangles, a's first: at the start, as a collider's move leaves them, and as
# all the foreseen motion does.
_START, _CARRIED, _END = 0, 6, 12
_ALIKE = 0.999  # The cosine within which normals count as one.
_FLAT = 1e-4  # In rad: a corner or an edge that is blunter touches nothing.
_LEVEL_RIM = 0.05  # In rad: a sheet that lies flatter than this touches with either side of its rim.
_DEPTH_ALLOWED = 2.5  # Times the depth by which triangles cross.

Rows = tuple[int, int, int, int]


class MeshPair(NamedTuple):
    a: Meshes
    b: Meshes
    index_a: int
    index_b: int
    axes: Matrix
    """Of a's frame, whose origin is `Query.a.centre`."""


@linked
def _gap_and_normal(table: Array, rows: Rows, stage: int, are_edges: bool) -> tuple[float, Vector]:
    """Of a corner over a triangle, or of an edge over another. The normal is zero for parallel edges."""
    p, q = row(table, stage + rows[0]), row(table, stage + rows[1])
    r, s = row(table, stage + rows[2]), row(table, stage + rows[3])
    first, second = minus(q, p if are_edges else r), minus(s, r)
    normal = cross(first, second)
    normal = unit(normal) if dot(normal, normal) > 1e-10 * dot(first, first) * dot(second, second) else ZERO
    return dot(minus(p, r), normal), normal


@linked_inlined
def _between(table: Array, index: int, time: float) -> Vector:
    start = row(table, _START + index)
    return plus_times(start, time, minus(row(table, _END + index), start))


@linked
def _facing(meshes: Meshes, corner: int, is_edge: bool, direction: Vector, query: Query) -> float:
    """1 if the surface rises from a feature along `direction`, -1 if it falls, 0 if either, and FAR if neither."""
    lowest, highest, mean = slopes(meshes, query.span[1], corner, is_edge, direction, query.tolerance)
    if is_edge and meshes.corners[corner, NEXT_AT_EDGE] == corner and abs(mean) < _LEVEL_RIM:
        return 0.0
    if mean < 0:
        lowest, highest = -highest, -lowest
    # A feature that is nearly the lowest may become so as the two rock or turn.
    slack = min(0.3, 0.6 * highest) + min(length(minus(query.a.turn, query.b.turn)), 20.0 * abs(mean))
    return math.copysign(1.0, mean) if abs(mean) > _FLAT and lowest >= -slack else FAR


@linked_inlined
def _add_features(
    pair: MeshPair, rows: Rows, corners: tuple[int, int], deepest: float, query: Query, scratch: Scratch, count: int
) -> int:
    """`rows` are a corner and a triangle of the table, or two edges; `corners` name them in a's and in b's mesh."""
    table, tolerance = scratch.polygons[1], query.tolerance
    a_first, are_edges = rows[0] < 3, rows[0] < 3 and rows[1] < 3
    gap, normal = _gap_and_normal(table, rows, np.int64(_START), are_edges)
    end_gap, end_normal = _gap_and_normal(table, rows, np.int64(_END), are_edges)
    end_gap = end_gap if dot(normal, end_normal) >= 0 else -end_gap
    reach, meets = query.margin + deepest, gap * end_gap < 0
    if dot(normal, normal) < 0.5 or not (meets or min(abs(gap), abs(end_gap)) <= reach):
        return count

    # They must lie over each other when they meet, or at the start, or at the end.
    weights, time = (0.0, 0.0, 0.0, 0.0), FAR
    for attempt in range(0 if meets else 1, 3 if gap != end_gap else 2):
        when = gap / (gap - end_gap) if attempt == 0 else attempt - 1.0
        height = abs(gap + when * (end_gap - gap))
        if height <= reach:
            p, q = _between(table, rows[0], when), _between(table, rows[1], when)
            r, s = _between(table, rows[2], when), _between(table, rows[3], when)
            weights = closest_coefficients((p, q, r, s), are_edges)
            apart = plus_times(times(weights[1], minus(q, p)), weights[2], minus(r, p))
            apart = plus_times(apart, weights[3], minus(s, p))
            across = unit(cross(minus(q, p if are_edges else r), minus(s, r)))
            if length(cross(apart, across)) <= tolerance + min(query.margin, 0.25 * height):
                time = when
                break
    if time == FAR:
        return count

    carried_gap, carried = _gap_and_normal(table, rows, np.int64(_CARRIED), are_edges)
    turned = math.copysign(1.0, dot(carried, normal)) * (1.0 if a_first else -1.0)
    carried_gap, normal = math.copysign(1.0, dot(carried, normal)) * carried_gap, times(turned, carried)
    side_a = _facing(pair.a, corners[0], are_edges, unrotated(pair.axes, normal), query) if a_first else 0.0
    side_b = -_facing(pair.b, corners[1], are_edges, normal, query) if are_edges or not a_first else 0.0
    if side_a == FAR or side_b == -FAR or side_a * side_b < 0 or dot(normal, normal) < 0.5:
        return count
    side = math.copysign(1.0, side_a + side_b if side_a + side_b else gap)
    gap, end_gap, carried_gap, normal = side * gap, side * end_gap, side * carried_gap, times(side, normal)
    if time == 1.0 and gap < 0 <= end_gap:
        # It comes over a ridge, from below this face's plane.
        gap, carried_gap = 0.0, carried_gap - gap
    if gap < -deepest:
        return count

    on_a, on_b, move = ZERO, ZERO, ZERO
    for k in range(4):
        weight, point = abs(weights[k]), row(table, _START + rows[k])
        if rows[k] < 3:
            on_a = plus_times(on_a, weight, point)
        else:
            on_b = plus_times(on_b, weight, point)
            move = plus_times(move, weight, minus(row(table, _CARRIED + rows[k]), point))
    # The chord of a turning collider's arc must not count as a blow.
    move = plus_times(move, gap - carried_gap - dot(move, normal), normal)
    if query.span[0] == query.span[1]:
        for k in range(4):
            if rows[k] >= 3:
                corner = corners[1] - corners[1] % 3 + rows[k] - 3
                move = plus_times(
                    move, abs(weights[k]), minus(corner_at(pair.b, corner, 1.0), corner_at(pair.b, corner, 0.0))
                )
    put_contact(scratch.contacts, count, query, Contact(on_a, on_b, normal, gap, move))
    scratch.keys[count] = joined_key(joined_key(corners[0], corners[1]), np.int64(a_first + are_edges))
    return count + 1


@linked_inlined
def _are_apart(table: Array, first: int, second: int, reach: float) -> bool:
    """Whether one triangle of the table stays beyond `reach`, on one side of the other's plane."""
    lowest, highest = FAR, -FAR
    for stage in range(_START, _END + 1, _END - _START):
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
        for stage in range(_START, _END + 1, _END - _START):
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
            put_vector(table, _START + k, 0, point)
            put_vector(table, _CARRIED + k, 0, point)
            put_vector(table, _END + k, 0, plus(point, displacement(query.a, point)))
        for item_b in range(pair.b.nodes[leaves[1], FIRST_ITEM], pair.b.nodes[leaves[1], END_ITEM]):
            for k in range(3):
                point = corner_at(pair.b, 3 * item_b + k, query.span[1])
                put_vector(table, _START + 3 + k, 0, corner_at(pair.b, 3 * item_b + k, query.span[0]))
                put_vector(table, _CARRIED + 3 + k, 0, point)
                put_vector(table, _END + 3 + k, 0, plus(point, displacement(query.b, point)))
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
                    count = _add_features(pair, rows, corners, deepest, query, scratch, count)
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
    for _ in range(2):
        clear_crossings(sums)
        count = _traverse(pair, deepest, query, scratch)
        if _DEPTH_ALLOWED * crossing_depth(sums) <= deepest:
            break
        deepest = _DEPTH_ALLOWED * crossing_depth(sums)
    return resolve_crossings(sums, pair.a.closed[pair.index_a], pair.b.closed[pair.index_b], query, scratch, count)
