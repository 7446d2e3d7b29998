"""Solves a system by the cheaper of two methods: sweeps while they cost less than Newton's method would, then that."""

from typing import NamedTuple

from ....kernels.linked import linked
from .newton import Goal, solve_by_newton
from .sweeps import start_warm, sweep
from .system import System

MOST_ROUNDS = 100


class Accuracy(NamedTuple):
    goal: Goal
    sweeps: int  # the most; none suit a cluster that is mostly joints


@linked
def converge(system: System, accuracy: Accuracy) -> float:
    """Start from the impulses. Gives the error, in m/s."""
    if accuracy.sweeps:
        start_warm(system)
        error = sweep(system, accuracy.goal.tolerance, accuracy.sweeps)
        if error <= accuracy.goal.tolerance:
            return error
    return solve_by_newton(system, accuracy.goal, accuracy.sweeps > 0)[0]
