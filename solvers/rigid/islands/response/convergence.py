"""Solves a system by the cheaper of two methods: sweeps while they cost less than Newton's method would, then that."""

from typing import NamedTuple

from ....kernels.linked import linked
from .newton import Goal, solve_by_newton
from .sweeps import start_warm, sweep
from .system import System

_MOST_ROUNDS = 60


class Accuracy(NamedTuple):
    tolerance: float  # m/s
    mass: float  # kg, of the cluster
    sweeps: int  # the most; none suit a cluster that is mostly joints


@linked
def converge(system: System, accuracy: Accuracy) -> float:
    """Start from the impulses. Gives a bound on the error, in m/s."""
    if accuracy.sweeps:
        start_warm(system)
        if sweep(system, accuracy.tolerance, accuracy.sweeps) < accuracy.sweeps:
            return accuracy.tolerance
    return solve_by_newton(system, Goal(accuracy.tolerance, accuracy.mass, _MOST_ROUNDS), accuracy.sweeps > 0)[0]
