"""Newton's method on an augmented Lagrangian for a system's contacts, which no mass ratio or height of stack slows.

Impulses lie in Coulomb's cone. Alone, that would make sliding bodies glide apart (Anitescu 2006), so each contact's
normal velocity is shifted by its friction times its sliding speed (De Saxcé and Feng 1998). Each round holds the
multipliers and shifts, minimises what is then convex with an exact line search, and updates both. Where contacts wedge,
the shifts can swing between two values for ever, so they go only half way once a round has done no good.
"""

import math
from typing import NamedTuple

import numpy as np

from ....core.checks import Array
from ....kernels.jit import allocating, lean, lean_inlined
from ....kernels.vector import Vector, dot, length, minus, plus_times, times
from ..records import Record, dot6, plus_times6, put, put_row6, row6, times6, vector
from .block_factor import Factor, analyse, factorise, set_identity, substitute
from .system import System, add_impulse, velocity_of

_FIRST_PENALTY, _LAST_PENALTY = 30.0, 1e8  # times the mass that a contact moves
_GROWTH, _FEW_STEPS, _MANY_STEPS = 5.0, 3, 8  # a greater penalty needs fewer rounds, and more steps in each
_MOST_STEPS = 40  # in a round
_MOST_STALLS = 4


class Goal(NamedTuple):
    tolerance: float  # m/s
    required: float  # m/s; this will do once `steps` Newton steps are spent
    steps: int
    mass: float  # kg, the least that a contact counts as moving
    rounds: int


@lean_inlined
def _slip(constraint: Record, velocity: Vector) -> float:
    return math.sqrt((velocity[1] - constraint.target[1]) ** 2 + (velocity[2] - constraint.target[2]) ** 2)


@lean_inlined
def _onto_cone(y: Vector, friction: float) -> Vector:
    across = math.sqrt(y[1] * y[1] + y[2] * y[2])
    if y[0] > 0 and across <= friction * y[0]:
        return y
    pressure = max(y[0] + friction * across, 0.0) / (1 + friction * friction)
    scale = friction * pressure / (across + 1e-300)
    return pressure, scale * y[1], scale * y[2]


@lean_inlined
def _unprojected(constraint: Record, velocity: Vector) -> Vector:
    x, y, z = minus(velocity, vector(constraint.target))
    return plus_times(vector(constraint.impulse), -constraint.penalty, (x + constraint.shift, y, z))


@lean_inlined
def _impulse_at(constraint: Record, velocity: Vector) -> Vector:
    if constraint.is_off:
        return 0.0, 0.0, 0.0
    if constraint.stiffness > 0:
        impulse = constraint.target[0] - constraint.stiffness * velocity[0]
        return min(max(impulse, constraint.lowest), constraint.highest), 0.0, 0.0
    return _onto_cone(_unprojected(constraint, velocity), constraint.friction)


@lean
def _evaluate(system: System, downhill: Array) -> tuple[float, float]:
    """Set the trial impulses at u, and minus the gradient. Gives the errors in balance and in Coulomb's law, in m/s."""
    constraints, entries, free, u, mobilities = system
    for block in range(len(u)):
        put_row6(downhill, block, plus_times6(row6(free, block), -1.0, row6(u, block)))
    imbalance = error = 0.0
    for index in range(len(constraints)):
        constraint = constraints[index]
        velocity = velocity_of(constraint, entries, u)
        impulse = _impulse_at(constraint, velocity)
        put(constraint.velocity, velocity)
        put(constraint.trial, impulse)
        if impulse[0] != 0:
            add_impulse(constraint, entries, impulse, downhill)
        if constraint.stiffness == 0 and not constraint.is_off:
            x, y, z = minus(velocity, vector(constraint.target))
            scaled = times(max(constraint.normal_mobility, constraint.tangent_mobility), impulse)
            lawful = minus(scaled, (x + constraint.friction * _slip(constraint, velocity), y, z))
            error = max(error, length(minus(_onto_cone(lawful, constraint.friction), scaled)))
    for block in range(len(u)):
        imbalance = max(imbalance, mobilities[block] * math.sqrt(dot6(row6(downhill, block), row6(downhill, block))))
    return imbalance, error


@lean
def _curvature(constraint: Record) -> tuple[Vector, Vector, Vector]:
    """Minus the derivative of the trial impulse by the velocity."""
    zero, penalty, friction = (0.0, 0.0, 0.0), constraint.penalty, constraint.friction
    if constraint.stiffness > 0:
        return (constraint.stiffness, 0.0, 0.0), zero, zero
    if constraint.firmness > 0:
        return (penalty, 0.0, 0.0), (0.0, penalty, 0.0), (0.0, 0.0, penalty)
    y = _unprojected(constraint, vector(constraint.velocity))
    across = math.sqrt(y[1] * y[1] + y[2] * y[2])
    c, s = y[1] / (across + 1e-300), y[2] / (across + 1e-300)
    edge, around = (1.0, friction * c, friction * s), (0.0, -s, c)
    along, bend = penalty / (1 + friction * friction), penalty * friction * constraint.trial[0] / max(across, 1e-100)
    return (
        times(along, edge),
        plus_times(times(along * edge[1], edge), bend * around[1], around),
        plus_times(times(along * edge[2], edge), bend * around[2], around),
    )


@lean
def _note_firmness(constraints: Array) -> bool:
    """True if the Hessian may differ from the last, as it does not while the same contacts stick."""
    differs = False
    for index in range(len(constraints)):
        constraint, firmness = constraints[index], 0.0
        if constraint.stiffness > 0:
            firmness = constraint.stiffness if constraint.lowest < constraint.trial[0] < constraint.highest else 0.0
        elif constraint.trial[0] > 0:
            x, y, z = _unprojected(constraint, vector(constraint.velocity))
            firmness = constraint.penalty if math.sqrt(y * y + z * z) < constraint.friction * x else math.nan
        firmness = 0.0 if constraint.is_off else firmness
        differs, constraint.firmness = differs or firmness != constraint.firmness, firmness
    return differs


@lean
def _fill_hessian(system: System, factor: Factor) -> None:
    constraints, entries = system.constraints, system.entries
    set_identity(factor)
    for index in range(len(constraints)):
        constraint = constraints[index]
        if constraint.firmness == 0:
            continue
        curvature = _curvature(constraint)
        for right in range(constraint.first, constraint.last):
            jacobian, column = entries[right].jacobian, factor.ranks[entries[right].block]
            a, b, c = row6(jacobian, 0), row6(jacobian, 1), row6(jacobian, 2)
            x = plus_times6(plus_times6(times6(curvature[0][0], a), curvature[0][1], b), curvature[0][2], c)
            y = plus_times6(plus_times6(times6(curvature[1][0], a), curvature[1][1], b), curvature[1][2], c)
            z = plus_times6(plus_times6(times6(curvature[2][0], a), curvature[2][1], b), curvature[2][2], c)
            for left in range(constraint.first, constraint.last):
                rank, other = factor.ranks[entries[left].block], entries[left].jacobian
                if rank > column:
                    continue
                at = factor.starts[rank]
                while factor.columns[at] != column:
                    at += 1
                out = factor.values[at].matrix
                for i in range(6):
                    total = plus_times6(plus_times6(row6(out, i), other[0, i], x), other[1, i], y)
                    put_row6(out, i, plus_times6(total, other[2, i], z))


@lean
def _line_search(system: System, step: Array, downhill: Array) -> float:
    """The fraction of the step that minimises the energy, up to all of it, by regula falsi (the Illinois variant)."""
    constraints, entries, free, u, _ = system
    offset = square = low_slope = 0.0
    for block in range(len(u)):
        own = row6(step, block)
        offset += dot6(own, plus_times6(row6(u, block), -1.0, row6(free, block)))
        square, low_slope = square + dot6(own, own), low_slope - dot6(own, row6(downhill, block))
    for index in range(len(constraints)):
        put(constraints[index].rate, velocity_of(constraints[index], entries, step))
    low, high, high_slope, fraction, flat, last_side = 0.0, 1.0, 0.0, 1.0, -0.01 * low_slope, 0
    for number in range(40):
        slope = offset + fraction * square
        for index in range(len(constraints)):
            constraint = constraints[index]
            rate = vector(constraint.rate)
            slope -= dot(rate, _impulse_at(constraint, plus_times(vector(constraint.velocity), fraction, rate)))
        if abs(slope) <= flat or not flat > 0 or (number == 0 and slope < 0):
            break
        if slope > 0:
            high, high_slope, low_slope, last_side = fraction, slope, low_slope / (2 if last_side > 0 else 1), 1
        else:
            low, low_slope, high_slope, last_side = fraction, slope, high_slope / (2 if last_side < 0 else 1), -1
        share = low_slope / (low_slope - high_slope)
        fraction = low + (high - low) * min(max(share, 0.1), 0.9)
    return fraction


@allocating
def _pattern(system: System) -> Factor:
    constraints, entries, n = system.constraints, system.entries, len(system.u)
    joined = np.zeros((n, n), np.uint8)
    for index in range(len(constraints)):
        constraint = constraints[index]
        for a in range(constraint.first, constraint.last):
            for b in range(constraint.first, constraint.last):
                joined[entries[a].block, entries[b].block] = a != b
    return analyse(joined)


@lean
def _start_round(constraints: Array, penalty: float, mass: float, is_damped: bool) -> None:
    for index in range(len(constraints)):
        constraint = constraints[index]
        x, y, z = vector(constraint.impulse)
        sticks = y * y + z * z < (0.999 * constraint.friction * x) ** 2
        shift = 0.0 if sticks else constraint.friction * _slip(constraint, vector(constraint.velocity))
        constraint.shift = (shift + constraint.shift) / 2 if is_damped else shift
        constraint.penalty = penalty * max(
            mass, 1 / max(constraint.normal_mobility, constraint.tangent_mobility, 1e-30)
        )


@allocating
def solve_by_newton(system: System, goal: Goal, is_balanced: bool) -> tuple[float, int]:
    """Start from u and the impulses. Gives the error that is left, in m/s, and the count of Newton steps.

    Unless u `is_balanced` with the impulses, the first step is taken whole, which makes its momentum exact.
    """
    constraints, entries, _, u, mobilities = system
    factor, downhill, step = _pattern(system), np.empty_like(u), np.empty_like(u)
    for index in range(len(constraints)):
        put(constraints[index].velocity, velocity_of(constraints[index], entries, u))
    penalty, error, least, stalls, steps = _FIRST_PENALTY, math.inf, math.inf, 0, 0
    is_damped = np.bool_(False)
    for _ in range(goal.rounds):
        _start_round(constraints, penalty, goal.mass, is_damped)
        before, earlier_steps, reach, imbalance = error, steps, math.inf, 0.0
        for number in range(_MOST_STEPS + 1):
            imbalance, error = _evaluate(system, downhill)
            # Under a great load the balance is lost in rounding, while the step still tells how far off u is.
            imbalance = min(imbalance, 100 * reach)
            enough = max(0.3 * goal.tolerance, error if number and goal.rounds > 1 else 0.0)
            if number == _MOST_STEPS or (imbalance <= enough and (is_balanced or steps)):
                break
            if _note_firmness(constraints) or not steps:
                _fill_hessian(system, factor)
                factorise(factor)
            for block in range(len(u)):
                put_row6(step, block, row6(downhill, block))
            substitute(factor, step)
            fraction = _line_search(system, step, downhill) if is_balanced or steps else 1.0
            steps, reach = steps + 1, 0.0
            for block in range(len(u)):
                own = row6(step, block)
                put_row6(u, block, plus_times6(row6(u, block), fraction, own))
                reach = max(reach, penalty * mobilities[block] * math.sqrt(dot6(own, own)))
        for index in range(len(constraints)):
            put(constraints[index].impulse, vector(constraints[index].trial))
        error = max(error, imbalance)
        stalls = stalls + 1 if error > 0.9 * least and penalty >= _LAST_PENALTY else 0
        if not error > (goal.tolerance if steps < goal.steps else goal.required) or stalls == _MOST_STALLS:
            break
        least, is_damped = min(least, error), is_damped | (error > 0.99 * least)
        if error > 0.4 * before and steps - earlier_steps <= _FEW_STEPS:
            penalty = min(_GROWTH * penalty, _LAST_PENALTY)
        elif steps - earlier_steps > _MANY_STEPS:
            penalty = max(penalty / _GROWTH, _FIRST_PENALTY)
    return error, steps
