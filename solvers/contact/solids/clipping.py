"""The contacts of two convex shapes across a plane, by clipping their faces (Sutherland and Hodgman 1974)."""

import math
from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...kernels.jit import lean, lean_inlined
from ...kernels.vector import Vector, cross, dot, length, minus, plus_times, row, times, unit
from .arrays import SPHERE, TRIANGLE, Hulls, Scratch
from .convex import EDGE_IN, EDGE_OUT, Convex, put_corner, shifted, touching_face
from .query import FAR, Contact, Query, Whole, joined_key, put_contact
from .separation import closest_points

SAME_DIRECTION = 2e-3
"""The angle, in rad, within which a normal counts as a face's."""
_SLACK = 0.1  # In tolerances: how far a point may lie beside a face, or be from the deepest, and still count.
_EDGE_ON = 0.1  # A face that is steeper than this cosine clips nothing.
_PARALLEL = 0.1  # The sine of the angle up to which two round sides touch along a line.
_LINE_WIDTH = 0.02  # In radii: half the width of that line.


class Plane(NamedTuple):
    """Where and when contacts are sought."""

    normal: Vector
    gap: float
    """The least along `normal`, at the start."""
    advance: Vector
    """Where a has moved by when they are near."""
    lowest: float
    highest: float
    """Contacts are kept if their gaps at the start lie between these."""
    move: Vector
    """The collider's."""
    name: Whole
    """Goes into the keys."""


@lean_inlined
def _cut(source: Array, count: int, target: Array, origin: Vector, inward: Vector, name: float) -> int:
    """Keeps what lies on the inward side of a plane. Two points are a line, and not a loop."""
    kept, last = 0, count - 1
    last_height = dot(minus(row(source, last), origin), inward)
    for corner in range(count):
        point = row(source, corner)
        height = dot(minus(point, origin), inward)
        if (height >= 0) != (last_height >= 0) and (count > 2 or corner == 1) and kept < len(target) - 1:
            crossing = plus_times(point, height / (height - last_height), minus(row(source, last), point))
            edge = source[corner, EDGE_IN]
            put_corner(target, kept, crossing, name if height >= 0 else edge, edge if height >= 0 else name)
            kept += 1
        if height >= 0 and kept < len(target):
            put_corner(target, kept, point, source[corner, EDGE_IN], source[corner, EDGE_OUT])
            kept += 1
        last, last_height = corner, height
    return kept


@lean_inlined
def _widen(line: Array, across: Vector) -> None:
    """Makes a narrow rectangle of a line."""
    start, end = row(line, 0), row(line, 1)
    for corner in range(4):
        point = plus_times(end if corner & 2 else start, 1.0 - ((corner + 1) & 2), across)
        put_corner(line, corner, point, 0.0, float(corner))


@lean
def clip_faces(
    hulls: Hulls, a: Convex, b: Convex, plane: Plane, query: Query, scratch: Scratch, count: int
) -> tuple[int, float]:
    """Adds the corners of the faces' overlap to the `count` contacts. Gives the new count, and their least gap."""
    normal, polygons = plane.normal, scratch.polygons
    of_a, normal_a = touching_face(hulls, shifted(a, plane.advance), times(-1.0, normal), polygons[0])
    of_b, normal_b = touching_face(hulls, b, normal, polygons[1])
    facing_a = abs(dot(normal_a, normal)) if of_a > 2 else _EDGE_ON * (of_a - 1)
    facing_b = abs(dot(normal_b, normal)) if of_b > 2 else _EDGE_ON * (of_b - 1)
    a_clips = facing_a > facing_b + 1e-3
    clipper, subject, spare = polygons[1 - a_clips], polygons[0 + a_clips], polygons[2]
    sides, corners, face_normal = (of_a, of_b, normal_a) if a_clips else (of_b, of_a, normal_b)
    if sides == 2:
        along = unit(minus(row(clipper, 1), row(clipper, 0)))
        if corners == 2 and length(cross(along, unit(minus(row(subject, 1), row(subject, 0))))) > _PARALLEL:
            return count, FAR
        radius = a.radius + a.half[0] if a_clips else b.radius + b.half[0]
        _widen(clipper, times(_LINE_WIDTH * radius, cross(along, face_normal)))
        sides = 4
    facing = dot(face_normal, normal)
    if sides < 3 or abs(facing) < 0.5 * _EDGE_ON:
        return count, FAR

    first = row(clipper, 0)
    winding = dot(cross(minus(row(clipper, sides // 3), first), minus(row(clipper, 2 * sides // 3), first)), normal)
    up = times(math.copysign(1.0, winding), normal)
    slack = _SLACK * query.tolerance + (1.25 * SAME_DIRECTION * a.radius if b.kind == TRIANGLE else 0.0)
    start = row(clipper, sides - 1)
    for side in range(sides):
        end = row(clipper, side)
        inward = unit(cross(up, minus(end, start)))
        corners = _cut(subject, corners, spare, plus_times(start, -slack, inward), inward, -1 - clipper[side, EDGE_OUT])
        subject, spare, start = spare, subject, end
        if corners == 0:
            return count, FAR

    least, advanced = FAR, dot(plane.advance, normal)
    for corner in range(corners):
        point = row(subject, corner)
        height = dot(minus(point, first), face_normal) / facing
        other = plus_times(point, -height, normal)
        on_a, on_b, gap = (other, point, -height - advanced) if a_clips else (point, other, height - advanced)
        gap = max(gap, plane.gap)
        if plane.lowest <= gap <= plane.highest:
            put_contact(
                scratch.contacts, count, query, Contact(minus(on_a, plane.advance), on_b, normal, gap, plane.move)
            )
            edges = joined_key(np.int64(subject[corner, EDGE_IN]), np.int64(subject[corner, EDGE_OUT]))
            scratch.keys[count] = joined_key(edges, 2 * plane.name + a_clips)
            count, least = count + 1, min(least, gap)
    return count, least


@lean
def add_manifold(hulls: Hulls, a: Convex, b: Convex, plane: Plane, query: Query, scratch: Scratch, count: int) -> int:
    """As `clip_faces`, with the nearest points too where the faces miss them. Gives the new count."""
    normal, gap = plane.normal, plane.gap
    advanced = dot(plane.advance, normal)
    if a.kind == SPHERE:
        on_a = plus_times(a.centre, -a.radius, normal)
        on_b = plus_times(plus_times(on_a, 1.0, plane.advance), -gap - advanced, normal)
    elif b.kind == SPHERE:
        on_b = plus_times(b.centre, b.radius, normal)
        on_a = plus_times(minus(on_b, plane.advance), gap + advanced, normal)
    else:
        count, least = clip_faces(hulls, a, b, plane, query, scratch, count)
        if least <= gap + _SLACK * query.tolerance:
            return count
        _, _, on_a, on_b = closest_points(hulls, shifted(a, plane.advance), b, normal, query.tolerance)
        on_a = minus(on_a, plane.advance)
        gap = max(dot(minus(on_a, on_b), normal), gap)
        if gap > min(least - _SLACK * query.tolerance, plane.highest):
            return count
    put_contact(scratch.contacts, count, query, Contact(on_a, on_b, normal, gap, plane.move))
    scratch.keys[count] = -1 - plane.name
    return count + 1
