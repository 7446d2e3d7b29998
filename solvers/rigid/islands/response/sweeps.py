"""Projected Gauss-Seidel sweeps with Nesterov's momentum, which suit heaps of bodies of like mass."""

import math

import numpy as np

from ....kernels.jit import allocating, lean, lean_inlined
from ....kernels.vector import Vector, dot, minus, plus_times, times
from ..records import Record, dot6, plus_times6, put, put_row6, row6, times6, vector
from .system import System, add_impulse, velocity_of

_MOST_MOMENTUM = 0.97
_RESTART = 1.5  # momentum is dropped when a sweep changes this much more than the last


@lean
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


@lean_inlined
def _relaxed(constraint: Record, velocity: Vector) -> Vector:
    """A better impulse for one constraint, with all the others as they are."""
    old, mobility = vector(constraint.impulse), constraint.normal_mobility
    if constraint.stiffness > 0:
        impulse = constraint.target[0] - constraint.stiffness * (velocity[0] - mobility * old[0])
        return (
            min(max(impulse / (1 + constraint.stiffness * mobility), constraint.lowest), constraint.highest),
            0.0,
            0.0,
        )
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


@allocating
def sweep(system: System, tolerance: float, most: int) -> float:
    """Until no constraint changes a speed by `tolerance`. Gives the greatest such change in the last sweep, in m/s."""
    constraints, entries, _, u, _ = system
    before, heading = u.copy(), np.zeros_like(u)
    worst, last, run = 0.0, math.inf, 0
    for index in range(len(constraints)):
        put(constraints[index].rate, (0.0, 0.0, 0.0))
    for number in range(most):
        worst = total = 0.0
        for index in range(len(constraints)):
            constraint = constraints[index]
            if constraint.is_off:
                continue
            impulse = _relaxed(constraint, velocity_of(constraint, entries, u))
            x, y, z = step = minus(impulse, vector(constraint.impulse))
            normal, tangent = constraint.normal_mobility * x * x, constraint.tangent_mobility * (y * y + z * z)
            if normal + tangent > 0:
                worst = max(worst, constraint.normal_mobility * normal + constraint.tangent_mobility * tangent)
                total += normal + tangent
                put(constraint.impulse, impulse)
                put(constraint.rate, plus_times(vector(constraint.rate), 1.0, step))
                add_impulse(constraint, entries, step, u)
        if worst <= tolerance * tolerance or number == most - 1:
            break
        run, last = 0 if total > _RESTART * last else run + 1, total
        momentum = min(run / (run + 3), _MOST_MOMENTUM)
        for index in range(len(constraints)):
            constraint = constraints[index]
            put(constraint.rate, times(momentum, vector(constraint.rate)))
            put(constraint.impulse, plus_times(vector(constraint.impulse), 1.0, vector(constraint.rate)))
        for block in range(len(u)):
            change = plus_times6(row6(u, block), -1.0, row6(before, block))
            put_row6(heading, block, times6(momentum, plus_times6(row6(heading, block), 1.0, change)))
            put_row6(u, block, plus_times6(row6(u, block), 1.0, row6(heading, block)))
            put_row6(before, block, row6(u, block))
    return math.sqrt(worst)
