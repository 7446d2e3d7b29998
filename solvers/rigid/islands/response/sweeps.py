"""Projected Gauss-Seidel sweeps over a system's constraints, which suit bodies of like mass in shallow heaps."""

import math

import numpy as np

from ....kernels.linked import linked, linked_allocating, linked_inlined
from ....kernels.vector import Vector, dot, minus, times
from ..records import Record, dot6, plus_times6, put, put_row6, row6, vector
from .system import System, add_impulse, velocity_of


@linked
def start_warm(system: System) -> None:
    """Set u from the impulses, scaled down where they overshoot, as the last substep's do after a blow."""
    constraints, entries, free, u, _ = system
    for block in range(len(u)):
        put_row6(u, block, (0.0, 0.0, 0.0, 0.0, 0.0, 0.0))
    wanted, square = 0.0, 1e-300
    for index in range(len(constraints)):
        constraint = constraints[index]
        if constraint.stiffness > 0 or constraint.is_off:
            put(constraint.impulse, (0.0, 0.0, 0.0))
        elif constraint.impulse[0] > 0:
            impulse = vector(constraint.impulse)
            wanted += dot(impulse, minus(vector(constraint.target), velocity_of(constraint, entries, free)))
            add_impulse(constraint, entries, impulse, u)
    for block in range(len(u)):
        square += dot6(row6(u, block), row6(u, block))
    scale = 1.0 if wanted > 0.9 * square else max(wanted / square, 0.0)
    for block in range(len(u)):
        put_row6(u, block, plus_times6(row6(free, block), scale, row6(u, block)))
    for index in range(len(constraints)):
        put(constraints[index].impulse, times(scale, vector(constraints[index].impulse)))


@linked_inlined
def _relaxed(constraint: Record, velocity: Vector) -> Vector:
    """A better impulse for one constraint, with all the others as they are."""
    old, mobility = vector(constraint.impulse), constraint.normal_mobility
    if constraint.stiffness > 0:
        impulse = constraint.target[0] - constraint.stiffness * (velocity[0] - mobility * old[0])
        return min(max(impulse / (1 + constraint.stiffness * mobility), constraint.lowest), constraint.highest), 0.0, 0.0
    x, y, z = minus(vector(constraint.target), velocity)
    pressure = old[0] + x / mobility
    if pressure <= 0:
        return 0.0, 0.0, 0.0
    m = constraint.inverse
    stuck = old[0] + m[0] * x + m[1] * y + m[2] * z
    along, across = old[1] + m[1] * x + m[3] * y + m[4] * z, old[2] + m[2] * x + m[4] * y + m[5] * z
    if m[0] > 0 and stuck > 0 and along * along + across * across < (constraint.friction * stuck) ** 2:
        return stuck, along, across
    along, across = old[1] + y / constraint.tangent_mobility, old[2] + z / constraint.tangent_mobility
    scale = min(constraint.friction * pressure / (math.sqrt(along * along + across * across) + 1e-300), 1.0)
    return pressure, scale * along, scale * across


@linked_allocating
def sweep(system: System, tolerance: float, most: int) -> int:
    """The sweeps that it took until no constraint would change a speed by `tolerance`; `most` if that never came.

    After the first, a sweep visits only the constraints whose bodies have changed since their last visit.
    """
    constraints, entries, _, u, _ = system
    changed, clock = np.zeros(len(u), np.int64), 0
    for number in range(most):
        is_settled = True
        for index in range(len(constraints)):
            constraint, latest = constraints[index], -1
            for e in range(constraint.first, constraint.last):
                latest = max(latest, changed[entries[e].block])
            if constraint.is_off or (number and latest < constraint.visited):
                continue
            constraint.visited = clock = clock + 1
            impulse = _relaxed(constraint, velocity_of(constraint, entries, u))
            x, y, z = change = minus(impulse, vector(constraint.impulse))
            error = (constraint.normal_mobility * x) ** 2 + constraint.tangent_mobility**2 * (y * y + z * z)
            if error > (tolerance**2 if number else 0.0):
                is_settled = is_settled and error <= tolerance**2
                put(constraint.impulse, impulse)
                add_impulse(constraint, entries, change, u)
                for e in range(constraint.first, constraint.last):
                    changed[entries[e].block] = clock
        if is_settled:
            return number
    return most
