"""Eases overlapping and pinched bodies apart, by a move that leaves their velocities alone."""

import math
from typing import NamedTuple

import numpy as np

from ....core.checks import Array
from ....kernels.jit import lean
from ....kernels.vector import Vector, dot, length
from ..records import PINCHED, SLOP, Pairs, Pool, Record, dot6, plus_times6, put, put_row6, row6, vector
from .newton import Goal, solve_by_newton
from .system import System, velocity_of

RECOVERY_SPEED = 1.0  # sizes/s
_FIRMNESS = 30.0  # times the cluster's mass; the push is one round of a penalty, so it needs no room to succeed
_MOST_LEVERAGE = 3.0  # how much faster a body may be eased than its overlap shrinks
_UPRIGHT = 0.3  # the sine of the slope up to which a surface is a wall, and neither a floor nor a ceiling


class Pinch(NamedTuple):
    is_on: bool
    gravity: Vector


@lean
def _may_enter(pair: Record, contacts: Array, gravity: Vector) -> bool:
    """Whether a collider closes in or is a ceiling, and holds the shape up nowhere, so that it can do without it."""
    presses, level = False, _UPRIGHT * length(gravity)
    for at in range(pair.start, pair.start + pair.count):
        downward = dot(vector(contacts[at].normal), gravity)
        if downward < -level:
            return False
        presses = presses or downward > level or contacts[at].surface_speed > 0
    return presses


@lean
def let_colliders_in(system: System, pool: Pool, found: Pairs, gravity: Vector) -> None:
    """Have pinched shapes ignore colliders that are too deep for the way out to be clear. `pinches` ends that."""
    for index in range(len(system.constraints)):
        if system.constraints[index].stiffness == 0:
            pair = found.pairs[system.constraints[index].pair]
            is_deep = pool.shapes[pair.second].size == math.inf and pair.depth > pool.shapes[pair.first].pinch_depth
            if is_deep and _may_enter(pair, found.contacts, gravity):
                pair.fault = pair.fault if pair.is_reported else PINCHED
                pair.is_ignored = pair.is_reported = True


@lean
def ease_apart(
    system: System, pool: Pool, found: Pairs, mean: Array, dt: float, tolerance: float, mass: float, pinch: Pinch
) -> None:
    """Add to the `mean` velocities the least that shrinks overlaps, or that shares them out where there is no room."""
    constraints, entries, free, u, mobilities = system
    fastest, push = 0.0, 1e-300
    for index in range(len(constraints)):
        constraint = constraints[index]
        constraint.is_off, constraint.friction = constraint.stiffness > 0, 0.0
        put(constraint.impulse, (0.0, 0.0, 0.0))
        if constraint.stiffness == 0:
            pair, contact = found.pairs[constraint.pair], found.contacts[constraint.contact]
            size = min(pool.shapes[pair.first].size, pool.shapes[pair.second].size)
            speed = min(max(contact.allowance - SLOP / 2 * size, 0.0) / dt, RECOVERY_SPEED * size)
            for d in range(3):
                speed += contact.target[d] * contact.normal[d]
            constraint.target[0] = speed - velocity_of(constraint, entries, mean)[0]
            fastest = max(fastest, constraint.target[0])
    for block in range(len(u)):
        put_row6(free, block, (0.0, 0.0, 0.0, 0.0, 0.0, 0.0))
        put_row6(u, block, (0.0, 0.0, 0.0, 0.0, 0.0, 0.0))
    solve_by_newton(system, Goal(tolerance, tolerance, 0, _FIRMNESS * mass, 1), np.bool_(True))
    for block in range(len(u)):
        push = max(push, mobilities[block] * math.sqrt(dot6(row6(u, block), row6(u, block))))
    scale = min(_MOST_LEVERAGE * max(fastest, 0.0) / push, 1.0)
    for index in range(len(constraints) if pinch.is_on else 0):  # A press must not drive a shape through the floor.
        constraint = constraints[index]
        if constraint.stiffness == 0:
            pair, sinking = found.pairs[constraint.pair], -dt * velocity_of(constraint, entries, u)[0]
            room = max(pool.shapes[pair.first].pinch_depth - found.contacts[constraint.contact].allowance, 0.0)
            is_collider = pool.shapes[pair.second].size == math.inf
            if is_collider and scale * sinking > room and not _may_enter(pair, found.contacts, pinch.gravity):
                scale = room / sinking
    for block in range(len(u)):
        put_row6(mean, block, plus_times6(row6(mean, block), scale, row6(u, block)))
