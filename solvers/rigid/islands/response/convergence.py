"""Solves a system by the cheaper of two methods: sweeps while they cost less than Newton's method would, then that."""

from typing import NamedTuple

from ....kernels.jit import lean
from .newton import Goal, solve_by_newton
from .sweeps import start_warm, sweep
from .system import System

MOST_ROUNDS = 100
_LAST_WORK = 100_000  # sweeps times constraints


class Accuracy(NamedTuple):
    goal: Goal
    sweeps: int  # the most; none suit a cluster that is mostly joints


@lean
def converge(system: System, accuracy: Accuracy) -> float:
    """Start from the impulses. Gives the error, in m/s."""
    if accuracy.sweeps:
        start_warm(system)
        error = sweep(system, accuracy.goal.tolerance, accuracy.sweeps)
        if error <= accuracy.goal.tolerance:
            return error
    error = solve_by_newton(system, accuracy.goal, accuracy.sweeps > 0)[0]
    if error <= accuracy.goal.required or not accuracy.sweeps:
        return error
    # Newton's rounds can cycle where contacts wedge and slide, as a chain's links do. Sweeps finish those.
    start_warm(system)
    return sweep(system, accuracy.goal.required, max(_LAST_WORK // max(len(system.constraints), 1), accuracy.sweeps))
