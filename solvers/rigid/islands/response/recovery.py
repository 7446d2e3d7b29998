"""Eases overlapping and pinched bodies apart, by a move that leaves their velocities alone."""

import math

import numpy as np

from ....core.checks import Array
from ....kernels.linked import linked
from ..records import SLOP, Pairs, Pool, dot6, plus_times6, put, put_row6, row6
from .newton import Goal, solve_by_newton
from .system import System, velocity_of

RECOVERY_SPEED = 1.0  # sizes/s
_FIRMNESS = 30.0  # times the cluster's mass; the push is one round of a penalty, so it needs no room to succeed
_MOST_LEVERAGE = 3.0  # how much faster a body may be eased than its overlap shrinks


@linked
def ease_apart(system: System, pool: Pool, found: Pairs, mean: Array, dt: float, tolerance: float, mass: float) -> None:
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
    for block in range(len(u)):
        put_row6(mean, block, plus_times6(row6(mean, block), scale, row6(u, block)))
