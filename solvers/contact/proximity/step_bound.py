"""Continuous collision detection: how far two features can go along straight paths and keep apart.

This is conservative advancement (Mirtich 1996), with the stopping rule of additive CCD (Li, Kaufman and Jiang 2021).
Each advance is bounded by a separating plane in place of a speed, so sliding, however fast and near, takes one.
"""

from ...core.checks import Array
from ...kernels.jit import inlined, lean
from ...kernels.vector import Vector, cross, dot, length, minus, plus_times, row, times, unit
from .distances import Corners, closest_coefficients, combination

_MOST_ADVANCES = 40
_CORE = 0.2  # of the thickness, or of the distance at the start if that is less


@inlined
def corners_of(positions: Array, pairs: Array, pair: int) -> Corners:
    a, b, c, d = pairs[pair, 0], pairs[pair, 1], pairs[pair, 2], pairs[pair, 3]
    return row(positions, a), row(positions, b), row(positions, c), row(positions, d)


@inlined
def between(start: Vector, end: Vector, time: float) -> Vector:
    return plus_times(start, time, minus(end, start))


@inlined
def corners_between(starts: Corners, ends: Corners, time: float) -> Corners:
    return (
        between(starts[0], ends[0], time),
        between(starts[1], ends[1], time),
        between(starts[2], ends[2], time),
        between(starts[3], ends[3], time),
    )


@inlined
def _gaps(corners: Corners, are_edges: bool, direction: Vector) -> tuple[float, float, float, float]:
    """Along `direction`, from each corner of the second side to each of the first."""
    b = dot(direction, minus(corners[0], corners[1]))
    c, d = dot(direction, minus(corners[0], corners[2])), dot(direction, minus(corners[0], corners[3]))
    return (c, d, c - b, d - b) if are_edges else (b, c, d, d)


@inlined
def plane_gap(corners: Corners, are_edges: bool, direction: Vector) -> float:
    """A lower bound on the distance, for any unit `direction`. Along a path it is least at one of the two ends."""
    a, b, c, d = _gaps(corners, are_edges, direction)
    return min(min(a, b), min(c, d))


@lean
def separation(corners: Corners, are_edges: bool) -> tuple[float, Vector]:
    """The distance, and the unit direction from the second side to the first."""
    coefficients = closest_coefficients(corners, are_edges)
    offset = combination(corners, coefficients)
    distance = length(offset)
    if coefficients[0] * coefficients[1] * coefficients[2] * coefficients[3] != 0:
        # Over a large feature, the rounding of a short offset would tilt the plane into it.
        a, b, c, d = corners
        normal = unit(cross(minus(b, a), minus(d, c)) if are_edges else cross(minus(c, b), minus(d, b)))
        rounding = 1e-14 * (length(minus(b, a)) + length(minus(d, c)) + length(minus(c, b)))
        if length(cross(normal, offset)) < rounding and abs(dot(normal, offset)) > 0.99 * distance:
            return distance, normal if dot(normal, offset) > 0 else times(-1.0, normal)
    return distance, times(1.0 / max(distance, 1e-150), offset)


@lean
def time_of_impact(starts: Corners, ends: Corners, are_edges: bool, thickness: float) -> float:
    """A fraction of the path up to which they surely keep a part of their distance. It is 1 only if all is clear."""
    time = core = 0.0
    for advance in range(_MOST_ADVANCES):
        corners = corners_between(starts, ends, time)
        distance, direction = separation(corners, are_edges)
        if advance == 0:
            core = _CORE * min(distance, thickness)
        now, last = _gaps(corners, are_edges, direction), _gaps(ends, are_edges, direction)
        if min(min(now[0], now[1]), min(now[2], now[3])) <= 2.0 * core:
            break
        share = 1.0
        for k in range(4):
            if last[k] < core:
                share = min(share, (now[k] - core) / (now[k] - last[k]))
        if share == 1.0:
            return 1.0
        time += share * (1.0 - time)
    return min(time, 1.0 - 1e-9)
