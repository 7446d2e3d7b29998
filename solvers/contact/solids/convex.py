"""Convex shapes at a pose: their support points, and the faces that they touch with."""

import math
from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...kernels.jit import lean, lean_inlined
from ...kernels.matrix import Matrix
from ...kernels.vector import Vector, cross, dot, minus, plus_times, row, unit
from .arrays import BOX, CYLINDER, HULL, MOST_CORNERS, SPHERE, TRIANGLE, Hulls
from .query import ZERO, Whole, plus, rotated, unrotated

EDGE_IN, EDGE_OUT = 3, 4
"""The columns of a polygon, after each point."""

_SCANNED_VERTICES = 12  # Beyond these, a hull's support point is found by climbing along its edges.
_RIM_CORNERS = 16
_LEVEL = 1e-3  # The tilt, in rad, below which no point of a cylinder's rim counts as the lowest.


class Convex(NamedTuple):
    """A convex core, rounded by `radius`. A triangle has its corners in `axes`, and any of its points as `centre`."""

    kind: Whole
    axes: Matrix
    centre: Vector
    half: Vector
    radius: float
    rows: tuple[Whole, Whole, Whole, Whole]
    """The first four of a hull's `Solids.ranges`."""


@lean_inlined
def triangle(a: Vector, b: Vector, c: Vector, centre: Vector) -> Convex:
    none = np.int64(0)
    return Convex(np.int64(TRIANGLE), a + b + c, centre, ZERO, 0.0, (none, none, none, none))


@lean_inlined
def triangle_corners(shape: Convex) -> tuple[Vector, Vector, Vector]:
    m = shape.axes
    return (m[0], m[1], m[2]), (m[3], m[4], m[5]), (m[6], m[7], m[8])


@lean_inlined
def long_axis(shape: Convex) -> Vector:
    """Of a capsule or a cylinder."""
    return shape.axes[2], shape.axes[5], shape.axes[8]


@lean_inlined
def shifted(shape: Convex, offset: Vector) -> Convex:
    """Not for a triangle."""
    return Convex(shape.kind, shape.axes, plus(shape.centre, offset), shape.half, shape.radius, shape.rows)


@lean
def _highest_vertex(hulls: Hulls, first: int, end: int, direction: Vector) -> int:
    best, height = first, -1e300
    for vertex in range(first, min(end, first + _SCANNED_VERTICES)):
        here = dot(row(hulls.vertices, vertex), direction)
        if here > height:
            best, height = vertex, here
    for _ in range(end - first - _SCANNED_VERTICES):
        start = best
        for entry in range(hulls.ring_starts[start], hulls.ring_starts[start + 1]):
            vertex = hulls.rings[entry, 0]
            here = dot(row(hulls.vertices, vertex), direction)
            if here > height:
                best, height = vertex, here
        if best == start:
            break
    return best


@lean
def support(hulls: Hulls, shape: Convex, direction: Vector) -> Vector:
    """The point of the core that lies farthest along `direction`."""
    if shape.kind == TRIANGLE:
        a, b, c = triangle_corners(shape)
        best = a if dot(minus(a, b), direction) >= 0 else b
        return best if dot(minus(best, c), direction) >= 0 else c
    x, y, z = local = unrotated(shape.axes, direction)
    half = shape.half
    if shape.kind == HULL:
        point = row(hulls.vertices, _highest_vertex(hulls, shape.rows[0], shape.rows[1], local))
    elif shape.kind == CYLINDER:
        scale = half[0] / max(math.sqrt(x * x + y * y), 1e-150)
        point = scale * x, scale * y, math.copysign(half[2], z)
    else:
        point = math.copysign(half[0], x), math.copysign(half[1], y), math.copysign(half[2], z)
    return plus(shape.centre, rotated(shape.axes, point))


@lean_inlined
def put_corner(polygon: Array, index: int, point: Vector, arriving: float, leaving: float) -> None:
    polygon[index, 0], polygon[index, 1], polygon[index, 2] = point
    polygon[index, EDGE_IN], polygon[index, EDGE_OUT] = arriving, leaving


@lean_inlined
def _hull_face(hulls: Hulls, shape: Convex, direction: Vector, polygon: Array) -> tuple[int, Vector]:
    top = _highest_vertex(hulls, shape.rows[0], shape.rows[1], direction)
    face, alignment = shape.rows[2], -2.0
    for entry in range(hulls.ring_starts[top], hulls.ring_starts[top + 1]):
        here = dot(row(hulls.normals, hulls.rings[entry, 1]), direction)
        if here > alignment:
            face, alignment = hulls.rings[entry, 1], here
    first = hulls.loop_starts[face]
    corners = hulls.loop_starts[face + 1] - first
    count, filled = min(corners, MOST_CORNERS), -1
    for corner in range(corners):
        slot, vertex = corner * count // corners, hulls.loops[first + corner]
        if slot > filled or vertex == top:
            put_corner(polygon, slot, row(hulls.vertices, vertex), 0.0, float(vertex - shape.rows[0]))
            filled = slot
    return count, row(hulls.normals, face)


@lean_inlined
def _box_face(half: Vector, direction: Vector, polygon: Array) -> Vector:
    x, y, z = direction
    if abs(x) >= max(abs(y), abs(z)):
        normal, u, v = (math.copysign(1.0, x), 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
    elif abs(y) >= abs(z):
        normal, u, v = (0.0, math.copysign(1.0, y), 0.0), (0.0, 0.0, 1.0), (1.0, 0.0, 0.0)
    else:
        normal, u, v = (0.0, 0.0, math.copysign(1.0, z)), (1.0, 0.0, 0.0), (0.0, 1.0, 0.0)
    for corner in range(4):
        x, y, z = plus_times(plus_times(normal, 1.0 - ((corner + 1) & 2), u), 1.0 - (corner & 2), v)
        put_corner(polygon, corner, (x * half[0], y * half[1], z * half[2]), 0.0, 3.5 + 0.5 * x + y + 2.0 * z)
    return normal


@lean_inlined
def _cylinder_cap(half: Vector, direction: Vector, polygon: Array) -> None:
    """A polygon in the rim, with one corner moved to the rim's farthest point."""
    x, y, z = direction
    step = 2 * math.pi / _RIM_CORNERS
    u, v, height = half[0], 0.0, math.copysign(half[2], z)
    for corner in range(_RIM_CORNERS):
        put_corner(polygon, corner, (u, v, height), 0.0, 2.0 + corner + _RIM_CORNERS * (z > 0))
        u, v = math.cos(step) * u - math.sin(step) * v, math.sin(step) * u + math.cos(step) * v
    tilt = math.sqrt(x * x + y * y)
    if tilt > _LEVEL:
        corner = int(math.atan2(y, x) / step + _RIM_CORNERS + 0.5) % _RIM_CORNERS
        polygon[corner, 0], polygon[corner, 1] = half[0] * x / tilt, half[0] * y / tilt


@lean
def touching_face(hulls: Hulls, shape: Convex, direction: Vector, polygon: Array) -> tuple[int, Vector]:
    """Fills `polygon` with the face, line or point that best faces the unit `direction`.

    Gives its count of corners and, for a face, its normal. Each edge is named after the corner that it leaves.
    """
    if shape.kind == TRIANGLE:
        a, b, c = triangle_corners(shape)
        put_corner(polygon, 0, a, 2.0, 0.0)
        put_corner(polygon, 1, b, 0.0, 1.0)
        put_corner(polygon, 2, c, 1.0, 2.0)
        return 3, unit(cross(minus(b, a), minus(c, a)))
    local, half = unrotated(shape.axes, direction), shape.half
    if shape.kind == BOX:
        count, normal = 4, _box_face(half, local, polygon)
    elif shape.kind == HULL:
        count, normal = _hull_face(hulls, shape, local, polygon)
    elif shape.kind == CYLINDER and local[2] ** 2 > 0.5:
        count, normal = _RIM_CORNERS, (0.0, 0.0, 1.0)
        _cylinder_cap(half, local, polygon)
    else:
        count, normal = 1 if shape.kind == SPHERE else 2, unit((local[0], local[1], 0.0))
        for end in range(count):
            point = half[0] * normal[0], half[0] * normal[1], half[2] * (2 * end - 1)
            put_corner(polygon, end, point, 0.0, float(end))
    origin, arriving = plus_times(shape.centre, shape.radius, direction), polygon[count - 1, EDGE_OUT]
    for corner in range(count):
        leaving = polygon[corner, EDGE_OUT]
        put_corner(polygon, corner, plus(origin, rotated(shape.axes, row(polygon, corner))), arriving, leaving)
        arriving = leaving
    return count, rotated(shape.axes, normal)
