"""Closest points of a point and a triangle, and of two edges."""

from ...geometry.queries.bvh_kernels import closest_on_triangle
from ...kernels.jit import inlined
from ...kernels.vector import Vector, cross, dot, minus, plus_times, times

Corners = tuple[Vector, Vector, Vector, Vector]
"""A point and then a triangle, or two edges."""
Coefficients = tuple[float, float, float, float]
"""Barycentric weights of the corners: positive on the point or the first edge, and negative on the other side."""


@inlined
def _clamped(value: float) -> float:
    return min(max(value, 0.0), 1.0)


@inlined
def closest_on_edges(a: Vector, b: Vector, c: Vector, d: Vector) -> tuple[float, float]:
    """The fractions of the way along ab and along cd at which they are nearest. Either may have no length."""
    first, second, offset = minus(b, a), minus(d, c), minus(c, a)
    first_squared, second_squared = max(dot(first, first), 1e-300), max(dot(second, second), 1e-300)
    # Cross products keep the digits that the normal equations lose for edges that are nearly parallel.
    normal = cross(first, second)
    squared = dot(normal, normal)
    is_skew = squared > 1e-24 * first_squared * second_squared and squared > 0
    s = _clamped(dot(cross(offset, second), normal) / squared) if is_skew else 0.5
    along = dot(minus(times(s, first), offset), second) / second_squared
    t = _clamped(along)
    if t != along or not is_skew:
        s = _clamped(dot(plus_times(offset, t, second), first) / first_squared)
    return s, t


@inlined
def closest_coefficients(corners: Corners, are_edges: bool) -> Coefficients:
    """The weights that give the shortest vector from the second side to the first."""
    a, b, c, d = corners
    if are_edges:
        s, t = closest_on_edges(a, b, c, d)
        return 1.0 - s, s, t - 1.0, -t
    _, v, w = closest_on_triangle(b, c, d, a, 1e300)
    return 1.0, min(v + w - 1.0, 0.0), -v, -w


@inlined
def combination(corners: Corners, coefficients: Coefficients) -> Vector:
    """Σ coefficient · corner, which loses no digits far from the origin."""
    a, b, c, d = corners
    return plus_times(
        plus_times(times(coefficients[1], minus(b, a)), coefficients[2], minus(c, a)), coefficients[3], minus(d, a)
    )
