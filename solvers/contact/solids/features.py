"""The contact of a corner of one mesh with a triangle of another, or of an edge with an edge.

The way that a surface slopes from a corner or an edge tells which side it touches with, so neither mesh need be closed.
"""

import math
from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...kernels.jit import lean, lean_inlined
from ...kernels.matrix import Matrix
from ...kernels.vector import Vector, cross, dot, length, minus, plus_times, row, times, unit
from ..proximity.distances import closest_coefficients
from .arrays import NEXT_AT_EDGE, Meshes, Scratch
from .meshes import corner_at, following, slopes
from .query import FAR, ZERO, Contact, Query, Whole, joined_key, put_contact, unrotated

START, CARRIED, END = 0, 6, 12
"""The first rows of a table with the six corners of two triangles, a's first: at the start, as a collider's move
leaves them, and as all the foreseen motion does."""
MOST_ASLANT = 0.25
"""How far beside each other two features may lie, as a share of their gap."""

# These are sines of slopes.
_FLAT = 1e-4  # A corner or an edge that is blunter touches nothing.
_LEVEL = 0.02  # A feature that touches is the lowest around it to within this.
_ROCKING = 0.3  # One that does not touch yet may be this far from the lowest.
_EDGEWISE = 0.05  # A surface that leans less lies along a plane.

Rows = tuple[int, int, int, int]


class MeshPair(NamedTuple):
    a: Meshes
    b: Meshes
    index_a: Whole
    index_b: Whole
    axes: Matrix
    """Of a's frame, whose origin is `Query.a.centre`."""


class Features(NamedTuple):
    rows: Rows
    """Of the table: a corner and then a triangle, or two edges."""
    corners: tuple[int, int]
    """What a's and b's `Meshes.corners` call them."""
    deepest: float
    """The most that they may overlap by, in m."""


@lean
def _gap_and_normal(table: Array, rows: Rows, stage: int, are_edges: bool) -> tuple[float, Vector]:
    """Of a corner over a triangle, or of an edge over another. The normal is zero for parallel edges."""
    p, q = row(table, stage + rows[0]), row(table, stage + rows[1])
    r, s = row(table, stage + rows[2]), row(table, stage + rows[3])
    first, second = minus(s, r), minus(q, p if are_edges else r)
    normal = cross(first, second)
    normal = unit(normal) if dot(normal, normal) > 1e-10 * dot(first, first) * dot(second, second) else ZERO
    return dot(minus(p, r), normal), normal


@lean_inlined
def _between(table: Array, index: int, time: float) -> Vector:
    start = row(table, START + index)
    return plus_times(start, time, minus(row(table, END + index), start))


@lean
def _weights_when_near(table: Array, rows: Rows, time: float, are_edges: bool, beside: float) -> tuple[float, ...]:
    """The barycentric weights of the nearest points, or zeros if those lie more than `beside` beside each other."""
    p, q = _between(table, rows[0], time), _between(table, rows[1], time)
    r, s = _between(table, rows[2], time), _between(table, rows[3], time)
    a, b, c, d = closest_coefficients((p, q, r, s), are_edges)
    apart = plus_times(plus_times(times(b, minus(q, p)), c, minus(r, p)), d, minus(s, p))
    across = unit(cross(minus(q, p if are_edges else r), minus(s, r)))
    return (abs(a), abs(b), abs(c), abs(d)) if length(cross(apart, across)) <= beside else (0.0, 0.0, 0.0, 0.0)


@lean
def _slopes(pair: MeshPair, of_a: bool, corner: int, is_edge: bool, direction: Vector, query: Query) -> Vector:
    meshes, direction = (pair.a, unrotated(pair.axes, direction)) if of_a else (pair.b, direction)
    return slopes(meshes, query.span[1], corner, is_edge, direction, query.tolerance)


@lean_inlined
def _facing(rises: Vector, is_rim: bool, is_touching: bool, spin: float) -> float:
    """1 if the surface rises from a feature, -1 if it falls, 0 if it may count as either, and FAR if as neither."""
    lowest, highest, mean = rises
    if is_rim and abs(mean) < _EDGEWISE:
        return 0.0
    if mean < 0:
        lowest, highest = -highest, -lowest
    slack = min(_LEVEL if is_touching else _ROCKING, 0.6 * highest) + min(spin, 20.0 * abs(mean))
    return math.copysign(1.0, mean) if abs(mean) > _FLAT and lowest >= -slack else FAR


@lean
def _side(pair: MeshPair, features: Features, normal: Vector, gap: float, query: Query) -> float:
    """1 if a touches b from where `normal` points to, -1 if from the other side, and 0 if these features cannot."""
    rows, corners, deepest = features
    a_first, are_edges = rows[0] < 3, rows[0] < 3 and rows[1] < 3
    spin, is_touching = length(minus(query.a.turn, query.b.turn)), abs(gap) <= deepest
    side_a = side_b = 0.0
    if a_first:
        is_rim = are_edges and pair.a.corners[corners[0], NEXT_AT_EDGE] == corners[0]
        side_a = _facing(_slopes(pair, a_first, corners[0], are_edges, normal, query), is_rim, is_touching, spin)
    if side_a != FAR and (are_edges or not a_first):
        is_rim = are_edges and pair.b.corners[corners[1], NEXT_AT_EDGE] == corners[1]
        rises = _slopes(pair, np.bool_(False), corners[1], are_edges, times(-1.0, normal), query)
        side_b = _facing(rises, is_rim, is_touching, spin)
    if max(side_a, side_b) == FAR or side_a * side_b < 0:
        return 0.0
    return math.copysign(1.0, side_a + side_b if side_a + side_b else gap)


@lean
def _corner_grazes(pair: MeshPair, table: Array, features: Features, point: Vector, query: Query) -> bool:
    """Whether a corner is at a sharp edge of the triangle, with all its own surface beyond that edge.

    So it is when a body slides to the rim of a table: the table's side does not stop it.
    """
    rows, corners, deepest = features
    a_first = rows[0] < 3
    corner, face = corners if a_first else (corners[1], corners[0])
    a, b, c = row(table, rows[1]), row(table, rows[2]), row(table, rows[3])
    normal = unit(cross(minus(b, a), minus(c, a)))
    for edge in range(face, face + 3):
        inward = unit(cross(normal, minus(b, a)))
        if dot(minus(point, a), inward) < deepest:
            lowest, highest, _ = _slopes(pair, not a_first, edge, np.bool_(True), normal, query)
            is_sharp = max(-lowest, highest) > _ROCKING
            if is_sharp and _slopes(pair, a_first, corner, np.bool_(False), inward, query)[1] < _EDGEWISE:
                return True
        a, b, c = b, c, a
    return False


@lean
def _edges_graze(pair: MeshPair, table: Array, features: Features, weights: tuple[float, ...], query: Query) -> bool:
    """Whether one edge only ends at the other, with the two surfaces on opposite sides of that end."""
    rows, corners, deepest = features
    for end in range(4):
        of_a, along = end < 2, minus(row(table, rows[end ^ 1]), row(table, rows[end]))
        if weights[end ^ 1] * length(along) < deepest:
            own, other, along = corners[end >> 1], corners[1 - (end >> 1)], unit(along)
            if _slopes(pair, not of_a, other, np.bool_(True), along, query)[1] < _EDGEWISE:
                corner = following(own) if end & 1 else own
                if _slopes(pair, of_a, corner, np.bool_(False), along, query)[0] > -_EDGEWISE:
                    return True
    return False


@lean
def _meeting(
    table: Array, features: Features, gap: float, end_gap: float, query: Query
) -> tuple[float, tuple[float, ...]]:
    """When they lie over each other, or FAR, and their weights then: as they meet, at the start or at the end."""
    rows, _, deepest = features
    meets, weights = gap * end_gap < 0, (0.0, 0.0, 0.0, 0.0)
    for attempt in range(0 if meets else 1, 3 if gap != end_gap else 2):
        time = gap / (gap - end_gap) if attempt == 0 else attempt - 1.0
        height = abs(gap + time * (end_gap - gap))
        will_miss = attempt == 1 and meets and height > deepest
        if height <= query.margin + deepest and not will_miss:
            beside = query.tolerance + min(query.margin, MOST_ASLANT * height)
            weights = _weights_when_near(table, rows, time, rows[0] < 3 and rows[1] < 3, beside)
            if weights[0] + weights[1] > 0:
                return time, weights
    return FAR, weights


@lean
def add_features(pair: MeshPair, features: Features, query: Query, scratch: Scratch, count: int) -> int:
    """Adds their contact, if any, to the `count` so far. The table is `scratch.polygons[1]`."""
    rows, corners, deepest = features
    table, a_first, are_edges = scratch.polygons[1], rows[0] < 3, rows[0] < 3 and rows[1] < 3
    gap, normal = _gap_and_normal(table, rows, np.int64(START), are_edges)
    end_gap, end_normal = _gap_and_normal(table, rows, np.int64(END), are_edges)
    time, weights = _meeting(table, features, gap, end_gap, query)
    if time == FAR:
        return count
    carried_gap, carried = _gap_and_normal(table, rows, np.int64(CARRIED), are_edges)
    if min(dot(normal, carried), dot(normal, end_normal)) <= 0:
        return count
    normal = carried if a_first else times(-1.0, carried)
    side = _side(pair, features, normal, gap, query)
    gap, end_gap, carried_gap, normal = side * gap, side * end_gap, side * carried_gap, times(side, normal)
    if time == 1.0 and gap < 0 <= end_gap:
        # It comes over a ridge, from below this face's plane.
        gap, carried_gap = 0.0, carried_gap - gap
    is_closed = pair.b.closed[pair.index_b] if a_first else pair.a.closed[pair.index_a]
    if side == 0 or gap < -deepest or (is_closed and side < 0 and not are_edges):
        return count

    on_a, on_b, move, chord = ZERO, ZERO, ZERO, ZERO
    for k in range(4):
        weight, point = weights[k], row(table, START + rows[k])
        if rows[k] < 3:
            on_a = plus_times(on_a, weight, point)
        else:
            corner = corners[1] - corners[1] % 3 + rows[k] - 3
            on_b = plus_times(on_b, weight, point)
            move = plus_times(move, weight, minus(row(table, CARRIED + rows[k]), point))
            chord = plus_times(chord, weight, minus(corner_at(pair.b, corner, 1.0), corner_at(pair.b, corner, 0.0)))
    if are_edges and _edges_graze(pair, table, features, weights, query):
        return count
    if not are_edges and _corner_grazes(pair, table, features, on_b if a_first else on_a, query):
        return count
    # The chord of a turning collider's arc must not count as a blow.
    move = plus_times(move, gap - carried_gap - dot(move, normal), normal) if query.span[0] < query.span[1] else chord
    put_contact(scratch.contacts, count, query, Contact(on_a, on_b, normal, gap, move))
    scratch.keys[count] = joined_key(joined_key(corners[0], corners[1]), np.int64(a_first + are_edges))
    return count + 1
