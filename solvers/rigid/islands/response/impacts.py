"""Restitution: the velocities at the end of a part in which bodies meet.

The part's moves are those of an impact with no bounce, which ends with the bodies touching. Each contact that closed
then parts at its restitution times the speed at which it closed, by Newton's law. Bouncy contacts that bore no load
join in only once they are struck in turn, so a blow runs along a row of balls (after Smith et al. 2012).
"""

import math

import numpy as np

from ....core.checks import Array
from ....kernels.jit import allocating, lean
from ....kernels.vector import dot, plus_times, times
from ..records import (
    OVERLAP_TOLERANCE,
    SHORTEST_FLIGHT,
    Pairs,
    Pool,
    Tick,
    dot6,
    plus_times6,
    put,
    put_row6,
    row6,
    vector,
)
from .convergence import Accuracy, converge
from .system import System, add_impulse, velocity_of

_APART, _WAITING, _BOUNCING, _HOLDING = range(4)
_MOST_PASSES = 24


@allocating
def _first_impacts(
    system: System, pool: Pool, found: Pairs, before: tuple[Array, Array], tick: Tick, dt: float
) -> Array:
    """Set each contact's stage. Gives each one's restitution, the least speed it may part at, and its first target."""
    constraints, entries = system.constraints, system.entries
    laws = np.zeros((len(constraints), 3))
    for index in range(len(constraints)):
        constraint = constraints[index]
        constraint.stage = _HOLDING
        if constraint.stiffness > 0:
            continue
        pair, contact = found.pairs[constraint.pair], found.contacts[constraint.contact]
        first, second = pool.shapes[pair.first], pool.shapes[pair.second]
        restitution = max(pool.settings[first.body].restitution, pool.settings[second.body].restitution)
        closing = contact.surface_speed - velocity_of(constraint, entries, before[0])[0]
        acceleration = (contact.surface_speed - velocity_of(constraint, entries, before[1])[0] - closing) / dt
        distance = max(contact.surface_speed - constraint.target[0], 0.0) * dt
        speed = math.sqrt(max(closing * closing + 2 * acceleration * distance, 0.0)) if closing > 0 else 0.0
        reach = OVERLAP_TOLERANCE * min(first.size, second.size) / dt
        least = (
            SHORTEST_FLIGHT / 2 * dt * max(acceleration, abs(dot(tick.gravity, vector(contact.normal)))) + reach / 20
        )
        laws[index, 0], laws[index, 1] = restitution, least
        laws[index, 2] = max(constraint.target[0], contact.surface_speed)
        if velocity_of(constraint, entries, system.u)[0] - constraint.target[0] > reach:
            constraint.stage = _APART
        elif restitution * speed > least:
            constraint.stage, laws[index, 2] = _BOUNCING, contact.surface_speed + restitution * speed
        elif restitution > 0 and not contact.was_loaded:
            constraint.stage = _WAITING
    return laws


@lean
def _next_impacts(
    system: System, contacts: Array, laws: Array, spent: Array, tolerance: float, may_bounce: bool
) -> bool:
    """Take the last bounces as given, and say whether they have set other contacts closing."""
    constraints, entries, free, u, _ = system
    is_closing = False
    for index in range(len(constraints)):
        constraint = constraints[index]
        if constraint.stage == _BOUNCING:
            add_impulse(constraint, entries, vector(constraint.impulse), free)
            put(spent[index], plus_times(vector(spent[index]), 1.0, vector(constraint.impulse)))
            put(constraint.impulse, (0.0, 0.0, 0.0))
            constraint.stage = _WAITING
        elif constraint.stage == _WAITING:
            surface_speed = contacts[constraint.contact].surface_speed
            closing = surface_speed - velocity_of(constraint, entries, u)[0]
            if closing > 10 * tolerance:
                bounces = may_bounce and laws[index, 0] * closing > laws[index, 1]
                constraint.stage, is_closing = _BOUNCING if bounces else _HOLDING, True
                laws[index, 2] = surface_speed + (laws[index, 0] * closing if bounces else 0.0)
    return is_closing


@lean
def _surplus(system: System, contacts: Array, start: Array, free: Array, mean: Array) -> float:
    """The kinetic energy at u, less that at the start and the work of gravity, fields and prescribed motion."""
    total = 0.0
    for block in range(len(mean)):
        own, before = row6(system.u, block), row6(start, block)
        kick = plus_times6(row6(free, block), -1.0, before)
        total += (dot6(own, own) - dot6(before, before)) / 2 - dot6(kick, row6(mean, block))
    for index in range(len(system.constraints)):
        constraint = system.constraints[index]
        if constraint.stiffness == 0:
            surface = contacts[constraint.contact].surface_speed, constraint.target[1], constraint.target[2]
            total -= dot(vector(constraint.impulse), surface)
    return total


@allocating
def bounce(
    system: System, pool: Pool, found: Pairs, before: tuple[Array, Array], tick: Tick, dt: float, accuracy: Accuracy
) -> None:
    """Take a solved system to its final velocities and total impulses. `before` has the start's and the guess."""
    constraints, _, free, u, _ = system
    laws, count = _first_impacts(system, pool, found, before, tick, dt), 0
    for index in range(len(constraints)):
        if constraints[index].stage == _BOUNCING:
            put(found.contacts[constraints[index].contact].force, (0.0, 0.0, 0.0))
            count += 1
    if not count:
        return
    mean, kicked, inelastic, spent = u.copy(), free.copy(), np.zeros((len(laws), 3)), np.zeros((len(laws), 3))
    low = min(_surplus(system, found.contacts, before[0], kicked, mean), 0.0)
    for index in range(len(constraints)):
        put(inelastic[index], vector(constraints[index].impulse))
    for number in range(_MOST_PASSES):
        for index in range(len(constraints)):
            constraint = constraints[index]
            if constraint.stiffness == 0:
                constraint.is_off, constraint.target[0] = constraint.stage <= _WAITING, laws[index, 2]
        converge(system, accuracy)
        if not _next_impacts(system, found.contacts, laws, spent, accuracy.goal.tolerance, number < _MOST_PASSES - 3):
            break
    for index in range(len(constraints)):
        put(constraints[index].impulse, plus_times(vector(constraints[index].impulse), 1.0, vector(spent[index])))

    # With friction or mixed restitutions Newton's law can make energy. The bounce is then cut to where it makes none.
    high, curve = _surplus(system, found.contacts, before[0], kicked, mean), 1e-300
    for block in range(len(u)):
        change = plus_times6(row6(u, block), -1.0, row6(mean, block))
        curve += dot6(change, change) / 2
    if high > 0:
        slope = high - low - curve
        share = min((math.sqrt(slope * slope - 4 * curve * low) - slope) / (2 * curve), 1.0)
        for block in range(len(u)):
            put_row6(
                u, block, plus_times6(row6(mean, block), share, plus_times6(row6(u, block), -1.0, row6(mean, block)))
            )
        for index in range(len(constraints)):
            impulse = times(share, vector(constraints[index].impulse))
            put(constraints[index].impulse, plus_times(impulse, 1 - share, vector(inelastic[index])))
