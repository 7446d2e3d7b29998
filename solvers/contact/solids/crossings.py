"""Where two meshes cut through each other, and the way out when that is too deep for their corners and edges to tell.

The curves along which they cross enclose an area vector. It is the gradient of the volume that they share, so a move
along it draws them apart fastest. The sums are kept in rows of a (rows, 3 or more) table.
"""

import math

from ...core.checks import Array
from ...geometry.queries.bvh_kernels import vector_at
from ...kernels.jit import lean, lean_inlined
from ...kernels.vector import Vector, cross, dot, length, minus, plus_times, row, times, unit
from .arrays import CONTACT_WIDTH, GAP, MOST_CONTACTS, NORMAL, Scratch
from .meshes import Corners, normal_of
from .query import FAR, ZERO, Contact, Query, plus, put_contact, put_vector

# The area vector, the curves' moment and mean normals by length, their length and depth, and their six extreme points.
_AREA, _MOMENT, _NORMAL_A, _NORMAL_B, _MEASURES, _EXTREMES = range(6)
_LENGTH, _DEPTH = 0, 1
_DEPTH_ALLOWED = 2.5  # Times the most that any two triangles must move to part.
_DEEP = 4.0  # In tolerances.
_WIDE = 0.3  # Of the smaller mesh's size: curves so far across are trusted over corners and edges.
_TIE = 0.1  # Of the size: a centre so little behind the curves counts as in front.
_TAPER = 0.5  # The mean cosine from which a solid's normals show which side of the curves is only its tip.


@lean_inlined
def clear_crossings(sums: Array) -> None:
    for index in range(_EXTREMES + 6):
        value = 0.0 if index < _EXTREMES else FAR if index < _EXTREMES + 3 else -FAR
        sums[index, 0] = sums[index, 1] = sums[index, 2] = value


@lean_inlined
def least_gap(contacts: Array, count: int) -> float:
    least = FAR
    for index in range(count):
        least = min(least, contacts[index, GAP])
    return least


@lean_inlined
def likely_depth(sums: Array, least: float, tried: float, query: Query) -> float:
    """How deep the overlap may be, in m, when the `least` gap was found by a search to the depth `tried`."""
    depth = _DEPTH_ALLOWED * sums[_MEASURES, _DEPTH]
    if sums[_MEASURES, _LENGTH] > 0 and least > query.tolerance and depth <= tried:
        # Small triangles, and those of two meshes that are lined up, cross by less than the meshes do.
        depth = max(depth, min(0.25 * query.thickness, 0.05 * query.size))
    return depth


@lean_inlined
def _overlap(a: Corners, b: Corners, direction: Vector) -> float:
    size = length(direction)
    p, q, r = dot(a[0], direction), dot(a[1], direction), dot(a[2], direction)
    s, t, u = dot(b[0], direction), dot(b[1], direction), dot(b[2], direction)
    overlap = min(max(max(p, q), r) - min(min(s, t), u), max(max(s, t), u) - min(min(p, q), r))
    return overlap / size if size > 1e-6 else FAR


@lean
def add_crossing(sums: Array, a: Corners, b: Corners, origin: Vector) -> None:
    """Adds the segment that two triangles share, if any."""
    normal_a, normal_b = normal_of(a), normal_of(b)
    along = cross(normal_a, normal_b)
    start, end, cuts = ZERO, ZERO, 0
    for _ in range(3):
        here, there = dot(minus(a[0], b[0]), normal_b), dot(minus(a[1], b[0]), normal_b)
        if (here > 0) != (there > 0):
            start, end, cuts = end, plus_times(a[0], here / (here - there), minus(a[1], a[0])), cuts + 1
        a = a[1], a[2], a[0]
    if cuts < 2 or dot(along, along) < 1e-6:
        return
    if dot(minus(end, start), along) < 0:
        start, end = end, start
    for _ in range(3):
        inward = cross(normal_b, minus(b[1], b[0]))
        here, there = dot(minus(start, b[0]), inward), dot(minus(end, b[0]), inward)
        if here < 0 and there < 0:
            return
        if here < 0 or there < 0:
            cut = plus_times(start, here / (here - there), minus(end, start))
            start, end = (cut, end) if here < 0 else (start, cut)
        b = b[1], b[2], b[0]

    depth = FAR
    for index in range(11):
        edges = cross(unit(minus(a[1], a[0])), unit(minus(b[1], b[0])))
        depth = min(depth, _overlap(a, b, edges if index < 9 else normal_a if index == 9 else normal_b))
        a, b = (a[1], a[2], a[0]), (b[1], b[2], b[0]) if index % 3 == 2 else b
    size, middle = length(minus(end, start)), times(0.5, plus(start, end))
    area = times(0.5, cross(minus(start, origin), minus(end, origin)))
    terms = area, times(size, middle), times(size, normal_a), times(size, normal_b), (size, 0.0, 0.0)
    for index in range(_EXTREMES):
        put_vector(sums, index, 0, plus(row(sums, index), terms[index]))
    sums[_MEASURES, _DEPTH] = max(sums[_MEASURES, _DEPTH], depth)
    for index in range(6):
        if (middle[index % 3] < sums[_EXTREMES + index, index % 3]) == (index < 3):
            put_vector(sums, _EXTREMES + index, 0, middle)


@lean
def resolve_crossings(sums: Array, a_closed: bool, b_closed: bool, query: Query, scratch: Scratch, count: int) -> int:
    """If the `count` contacts do not account for the crossings, drops those in the way and adds some that lead out."""
    contacts, tolerance = scratch.contacts, query.tolerance
    total, depth, area = sums[_MEASURES, _LENGTH], sums[_MEASURES, _DEPTH], length(row(sums, _AREA))
    least, width = least_gap(contacts, count), 0.0
    for d in range(3):
        width = max(width, sums[_EXTREMES + 3 + d, d] - sums[_EXTREMES + d, d])
    explained = least <= tolerance and (
        depth < _DEEP * tolerance or (least < -0.5 * depth and width < _WIDE * query.size)
    )
    if explained or area <= max(_DEEP * tolerance, 1e-3 * total) ** 2:
        return count

    out = times(-1.0 / area, row(sums, _AREA))
    if not (a_closed and b_closed):
        taper = dot(plus_times(times(-1.0 * a_closed, row(sums, _NORMAL_A)), 1.0 * b_closed, row(sums, _NORMAL_B)), out)
        height = dot(plus_times(query.a.centre, -1.0 / total, row(sums, _MOMENT)), out)
        if abs(taper) > _TAPER * total:
            out = times(math.copysign(1.0, taper), out)
        elif height < -_TIE * query.size:
            out = times(-1.0, out)
    kept, least = 0, FAR
    for index in range(count):
        if dot(vector_at(contacts, index, NORMAL), out) > 0 and kept < MOST_CONTACTS - 6:
            for column in range(CONTACT_WIDTH):
                contacts[kept, column] = contacts[index, column]
            scratch.keys[kept] = scratch.keys[index]
            kept, least = kept + 1, min(least, contacts[index, GAP])
    if least < -0.5 * depth:
        return kept
    gap = -max(depth, 0.01 * math.sqrt(area))
    for index in range(6):
        point = row(sums, _EXTREMES + index)
        put_contact(contacts, kept + index, query, Contact(point, plus_times(point, -gap, out), out, gap, ZERO))
        scratch.keys[kept + index] = -1 - index
    return kept + 6
