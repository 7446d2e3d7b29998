"""The distance and the penetration depth of two convex shapes, by the method of Gilbert, Johnson and Keerthi (1988).

Shapes that touch or overlap are first drawn apart along a guess at the normal. Their closest points then give a better
guess, and a few rounds of that reach a local minimum of the depth. The search never sees an overlap.
"""

from ...geometry.queries.bvh_kernels import closest_on_triangle
from ...kernels.linked import linked
from ...kernels.vector import Vector, cross, dot, length, minus, plus_times, times, unit
from .arrays import Hulls
from .convex import Convex, support
from .query import FAR

_CLEARANCE = 10.0  # In tolerances: how far apart the cores are drawn.
_PRECISION = 1e-6  # In tolerances.
_MOST_ROUNDS = 10
_MOST_STEPS = 40


@linked
def closest_points(
    hulls: Hulls, a: Convex, b: Convex, normal: Vector, tolerance: float
) -> tuple[Vector, float, Vector, Vector]:
    """Improves a unit `normal` from b to a. Gives it, the signed gap along it, and the nearest point of each shape."""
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
