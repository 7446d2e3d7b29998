"""The plane that keeps two convex shapes apart through a substep.

It is found where they meet, by conservative advancement, or else where they pass closest. So it stops what would hit,
at any speed, and lets by what would miss. Two boxes use the separating axis test (Gottschalk, Lin and Manocha 1996),
and other pairs the distance algorithm of Gilbert, Johnson and Keerthi (1988).
"""

import math
from typing import NamedTuple

from ...geometry.queries.bvh_kernels import closest_on_triangle
from ...kernels import matrix
from ...kernels.jit import lean, lean_inlined
from ...kernels.vector import Vector, cross, dot, length, minus, plus_times, row, times, unit
from .arrays import BOX, CAPSULE, CYLINDER, HULL, TRIANGLE, Hulls
from .convex import Convex, long_axis, shifted, support, triangle_corners
from .query import FAR, ZERO, rotated, unrotated

_HULL_AXES = 6  # The largest faces of a hull, which are tried before any search.
_PREFERENCE = 0.02  # In tolerances: by how much an axis must beat an earlier one, so that ties do not flicker.
_SHORT_ADVANCE = 20.0  # In tolerances: a move after which the same plane still serves.
_LEDGE = 4.0  # In tolerances: faces that overlap by a narrower strip do not hold each other.
_SQUARE = 0.02  # A cosine.
_GLANCE = 0.3  # A sine.
_MOST_ADVANCES = 12
_CLEARANCE = 10.0  # In tolerances: how far apart the cores are drawn.
_PRECISION = 3e-5  # In tolerances.
_MOST_ROUNDS = 10
_MOST_STEPS = 40


class Axes(NamedTuple):
    """The best of some directions from b to a: by the gap at present, and by the least gap over the whole substep."""

    nearest: Vector
    gap: float
    passing: Vector
    clearance: float
    aside: Vector
    """The best direction that is square to `nearest`."""
    aside_gap: float


class Trial(NamedTuple):
    sweep: Vector
    time: float
    preference: float


@lean_inlined
def _with_axis(axes: Axes, normal: Vector, gap: float, trial: Trial) -> Axes:
    rate = dot(normal, trial.sweep)
    clearance = gap - trial.time * rate + min(rate, 0.0)
    nearer, clearer = gap > axes.gap + trial.preference, clearance > axes.clearance + trial.preference
    other, other_gap = (axes.nearest, axes.gap) if nearer else (normal, gap)
    is_aside = other_gap > axes.aside_gap and abs(dot(normal, axes.nearest)) < _SQUARE
    return Axes(
        normal if nearer else axes.nearest,
        gap if nearer else axes.gap,
        normal if clearer else axes.passing,
        clearance if clearer else axes.clearance,
        other if is_aside else axes.aside,
        other_gap if is_aside else axes.aside_gap,
    )


@lean_inlined
def _box_radius(half: Vector, direction: Vector) -> float:
    return half[0] * abs(direction[0]) + half[1] * abs(direction[1]) + half[2] * abs(direction[2])


@lean_inlined
def _cycled(v: Vector) -> Vector:
    return v[1], v[2], v[0]


@lean_inlined
def _box_axes(a: Convex, b: Convex, trial: Trial, reach: float) -> Axes:
    """Works in b's frame, where `relative` holds a's axes."""
    relative = matrix.product(matrix.transposed(b.axes), a.axes)
    offset = unrotated(b.axes, minus(a.centre, b.centre))
    trial = Trial(unrotated(b.axes, trial.sweep), trial.time, trial.preference)
    axes = Axes(ZERO, -FAR, ZERO, -FAR, ZERO, -FAR)
    first = second = (1.0, 0.0, 0.0)
    for index in range(15):
        if index < 3:
            normal = first
        elif index < 6:
            normal = rotated(relative, first)
        else:
            normal = cross(rotated(relative, first), second)
            second = _cycled(second) if index % 3 == 2 else second
        first = _cycled(first)
        squared, along = dot(normal, normal), dot(normal, offset)
        gap = abs(along) - _box_radius(b.half, normal) - _box_radius(a.half, unrotated(relative, normal))
        # Most axes overlap by more than a graze and more than the best, which shows without a square root.
        least = min(axes.gap, -_LEDGE * trial.preference / _PREFERENCE)
        if squared > 1e-8 and (gap >= 0 or gap * gap < least * least * squared):
            scale = 1.0 / math.sqrt(squared)
            axes = _with_axis(axes, times(math.copysign(scale, along), normal), gap * scale, trial)
            if axes.clearance > reach:
                break
    nearest, passing, aside = rotated(b.axes, axes.nearest), rotated(b.axes, axes.passing), rotated(b.axes, axes.aside)
    return Axes(nearest, axes.gap, passing, axes.clearance, aside, axes.aside_gap)


@lean_inlined
def _axis_count(shape: Convex) -> int:
    if shape.kind == HULL:
        return min(shape.rows[3] - shape.rows[2], _HULL_AXES)
    return 3 * (shape.kind == BOX) + 2 * (shape.kind == CYLINDER) + (shape.kind == CAPSULE) + (shape.kind == TRIANGLE)


@lean
def _face_axis(hulls: Hulls, shape: Convex, index: int, towards: Vector) -> Vector:
    """An outward direction in which the shape is likely to be touched by something that lies `towards`."""
    if shape.kind == HULL:
        return rotated(shape.axes, row(hulls.normals, shape.rows[2] + index))
    if shape.kind == TRIANGLE:
        a, b, c = triangle_corners(shape)
        return cross(minus(b, a), minus(c, a))
    normal = rotated(shape.axes, (1.0 * (index == 2), 1.0 * (index == 1), 1.0 * (index == 0)))
    if shape.kind == CAPSULE or (shape.kind == CYLINDER and index == 1):
        return cross(long_axis(shape), cross(towards, long_axis(shape)))
    return times(math.copysign(1.0, dot(normal, towards)), normal)


@lean_inlined
def _face_axes(hulls: Hulls, a: Convex, b: Convex, trial: Trial, reach: float) -> Axes:
    axes = Axes(ZERO, -FAR, ZERO, -FAR, ZERO, -FAR)
    offset, of_b = minus(a.centre, b.centre), _axis_count(b)
    faces = of_b + _axis_count(a)
    for index in range(faces + 2):
        if index < of_b:
            normal = _face_axis(hulls, b, index, offset)
        elif index < faces:
            normal = times(-1.0, _face_axis(hulls, a, index - of_b, times(-1.0, offset)))
        elif index == faces:
            normal = offset if dot(offset, offset) > 0 else (0.0, 0.0, 1.0)
        elif CAPSULE <= a.kind <= CYLINDER and CAPSULE <= b.kind <= CYLINDER:
            normal = cross(long_axis(a), long_axis(b))
            normal = times(math.copysign(1.0, dot(normal, offset)), normal)
        else:
            break
        if dot(normal, normal) > 1e-60:
            normal = unit(normal)
            apart = minus(support(hulls, a, times(-1.0, normal)), support(hulls, b, normal))
            axes = _with_axis(axes, normal, dot(apart, normal) - a.radius - b.radius, trial)
            if axes.clearance > reach:
                break
    return axes


@lean
def closest_points(
    hulls: Hulls, a: Convex, b: Convex, normal: Vector, tolerance: float
) -> tuple[Vector, float, Vector, Vector]:
    """Improves a unit `normal` from b to a. Gives it, the signed gap along it, and the nearest point of each shape.

    Shapes that touch or overlap are first drawn apart along the normal, so that the search never sees an overlap.
    Their closest points give a better normal, and a few rounds of that reach a local minimum of the depth.
    """
    precision, gap = _PRECISION * tolerance, -FAR
    on_a, on_b = a.centre, b.centre
    for _ in range(_MOST_ROUNDS):
        direction, shift, before, distance = normal, (0.0, 0.0, 0.0), gap, FAR
        # The simplex is always three points of a - b, which may repeat, and the points of a that they came from.
        p = q = r = from_p = from_q = from_r = nearest = shift
        for step in range(_MOST_STEPS):
            from_new = support(hulls, a, times(-1.0, direction))
            new = minus(from_new, support(hulls, b, direction))
            along = dot(new, direction)
            if along > gap:
                normal, gap = direction, along
            if step == 0:
                before, shift = gap, times(max(_CLEARANCE * tolerance - along, 0.0), direction)
                p = q = r = plus_times(new, 1.0, shift)
                from_p = from_q = from_r = from_new
            new = plus_times(new, 1.0, shift)
            if distance - dot(new, direction) <= precision:
                break
            best, v, w, kept = FAR, 0.0, 0.0, (p, q, from_p, from_q)
            for _ in range(min(max(2 * step - 1, 1), 3)):
                squared, here_v, here_w = closest_on_triangle(new, p, q, (0.0, 0.0, 0.0), best)
                if squared < best:
                    best, v, w, kept = squared, here_v, here_w, (p, q, from_p, from_q)
                p, q, r, from_p, from_q, from_r = q, r, p, from_q, from_r, from_p
            q, r, from_q, from_r = kept
            p, from_p = new, from_new
            closest = plus_times(plus_times(p, v, minus(q, p)), w, minus(r, p))
            if not 0 < length(closest) < distance:
                break
            nearest, distance = closest, length(closest)
            on_a = plus_times(plus_times(from_p, v, minus(from_q, from_p)), w, minus(from_r, from_p))
            if v > 0 and w > 0 and v + w < 1 - 1e-12:
                # A face's own normal keeps its digits, however large the face is beside the distance.
                closest = cross(minus(q, p), minus(r, p))
                closest = times(dot(closest, nearest), closest)
            direction = unit(closest)
        on_b = minus(on_a, minus(nearest, shift))
        if dot(shift, shift) == 0 or gap <= before + precision:
            break
    return normal, gap - a.radius - b.radius, plus_times(on_a, -a.radius, normal), plus_times(on_b, b.radius, normal)


@lean
def separating_plane(
    hulls: Hulls, a: Convex, b: Convex, sweep: Vector, reach: float, tolerance: float
) -> tuple[Vector, float, float, Vector]:
    """For a that moves by `sweep`: the normal from b, the gap along it at the start, and the time when they are near.

    The gap is FAR if they stay farther apart than `reach`. Last comes the direction of a ledge, or zero: shapes at rest
    that face each other only along a hair's breadth should pass, as a box must from one level tile to the next.
    """
    time, normal, start, rate, ledge = 0.0, ZERO, FAR, 0.0, ZERO
    for _ in range(_MOST_ADVANCES):
        earlier, earlier_start, earlier_rate = normal, start, rate
        moved, trial = shifted(a, times(time, sweep)), Trial(sweep, time, _PREFERENCE * tolerance)
        are_boxes = a.kind == BOX and b.kind == BOX
        axes = _box_axes(moved, b, trial, reach) if are_boxes else _face_axes(hulls, moved, b, trial, reach)
        if axes.clearance > reach:
            return axes.passing, FAR, time, ledge
        normal, gap = axes.nearest, axes.gap
        if not are_boxes:
            found, distance, _, _ = closest_points(hulls, moved, b, normal, tolerance)
            # Round things need the exact normal to roll straight; flat ones need a steady one to stand.
            if distance > gap + (1e-6 if a.kind < CYLINDER or b.kind < CYLINDER else 0.1) * trial.preference:
                normal, gap = found, distance
        is_still = dot(sweep, sweep) == 0
        if (
            is_still
            and gap > -tolerance
            and axes.aside_gap > -_LEDGE * tolerance
            and abs(dot(axes.aside, normal)) < _SQUARE
        ):
            ledge = axes.aside
        rate = dot(normal, sweep)
        start = gap - time * rate
        if start + rate < 0 and axes.clearance > max(-tolerance, start + rate + trial.preference):
            # It only grazes, as a box does that slides from one tile to the next.
            return axes.passing, axes.clearance - min(dot(axes.passing, sweep), 0.0), 1.0, ledge
        if rate > 0 and earlier_rate < 0:
            # It has gone by. Between the last two planes is one that it moves along.
            blend = plus_times(times(rate, earlier), -earlier_rate, normal)
            normal, start, rate = unit(blend), (rate * earlier_start - earlier_rate * start) / length(blend), 0.0
        if start + rate >= 0 or gap <= 0:
            break
        time -= gap / rate
        # A curved shape that comes in at a glance must go all the way, since its normal turns as it does.
        travel, short = length(sweep), _SHORT_ADVANCE * tolerance
        if gap * travel < -rate * short and (are_boxes or travel < short or -rate > _GLANCE * travel):
            break
    return normal, FAR if start + min(rate, 0.0) > reach else start, time, ledge
