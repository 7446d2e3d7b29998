"""The energy that a multibody minimises in a substep: its inertia's, and that of the rows of `joint_laws`."""

import numpy as np

from ..core.checks import Array
from ..kernels.jit import kernel, lean
from ..linalg import dense
from .joint_laws import FORCE, MAX_FORCE, MIN_FORCE, STIFFNESS


@lean
def _unclamped_force(row: Array, unknowns: Array, x: Array) -> float:
    return row[FORCE] - row[STIFFNESS] * (row[0] * x[unknowns[0]] + row[1] * x[unknowns[1]] + row[2] * x[unknowns[2]])


@kernel
def energy(matrix: Array, loads: Array, rows: Array, unknowns: Array, x: Array, gradient: Array) -> float:
    """½ xᵀ matrix x - loads·x and the rows' energies. The gradient is overwritten."""
    total, inertial = 0.0, dense.matvec(matrix, x)
    for i in range(len(x)):
        gradient[i] = inertial[i] - loads[i]
        total += x[i] * (inertial[i] / 2 - loads[i])
    for r in range(len(rows)):
        free = _unclamped_force(rows[r], unknowns[r], x)
        force = min(max(free, rows[r, MIN_FORCE]), rows[r, MAX_FORCE])
        total += force * (free - force / 2) / rows[r, STIFFNESS]
        for d in range(3):
            gradient[unknowns[r, d]] -= force * rows[r, d]
    return total


@lean
def row_force(row: Array, unknowns: Array, x: Array) -> float:
    return min(max(_unclamped_force(row, unknowns, x), row[MIN_FORCE]), row[MAX_FORCE])


@kernel
def update_active_set(rows: Array, unknowns: Array, x: Array, active_set: Array) -> bool:
    """Mark the rows whose force is not clamped, and say whether any mark has changed."""
    changed = False
    for r in range(len(rows)):
        within = rows[r, MIN_FORCE] < _unclamped_force(rows[r], unknowns[r], x) < rows[r, MAX_FORCE]
        changed, active_set[r] = changed or within != active_set[r], within
    return changed


@kernel
def factor_hessian(matrix: Array, rows: Array, unknowns: Array, x: Array) -> Array:
    """The Cholesky factor of the Hessian of `energy` at x."""
    hessian = matrix.copy()
    for r in range(len(rows)):
        if rows[r, MIN_FORCE] < _unclamped_force(rows[r], unknowns[r], x) < rows[r, MAX_FORCE]:
            for i in range(3):
                for j in range(3):
                    hessian[unknowns[r, i], unknowns[r, j]] += rows[r, STIFFNESS] * rows[r, i] * rows[r, j]
    return dense.cholesky(hessian, np.int64(0))


@kernel
def _slope(matrix: Array, loads: Array, rows: Array, unknowns: Array, x: Array, step: Array, fraction: float) -> float:
    """The derivative of the energy along the line search, at x - `fraction` · `step`."""
    trial, gradient, slope = np.zeros(len(x)), np.zeros(len(x)), 0.0
    for i in range(len(x)):
        trial[i] = x[i] - fraction * step[i]
    energy(matrix, loads, rows, unknowns, trial, gradient)
    for i in range(len(x)):
        slope -= gradient[i] * step[i]
    return slope


@kernel
def minimise(matrix: Array, loads: Array, rows: Array, unknowns: Array, tolerance: float) -> Array:
    """The x of least `energy`.

    The energy is piecewise quadratic, so Newton's method with an exact line search ends once it has the right piece.
    """
    x, step = np.zeros(len(loads)), np.zeros(len(loads))
    for _ in range(20 + 2 * len(rows)):
        energy(matrix, loads, rows, unknowns, x, step)
        dense.cholesky_solve(factor_hessian(matrix, rows, unknowns, x), np.int64(0), step, step)
        longest = 0.0
        for i in range(len(x)):
            longest = max(longest, abs(step[i]))
        short, long = 0.0, 1.0
        at_start = _slope(matrix, loads, rows, unknowns, x, step, 0.0)
        if longest > tolerance and _slope(matrix, loads, rows, unknowns, x, step, 1.0) > -1e-9 * at_start:
            for _ in range(40):
                middle = (short + long) / 2
                if _slope(matrix, loads, rows, unknowns, x, step, middle) > 0:
                    long = middle
                else:
                    short = middle
        for i in range(len(x)):
            x[i] -= long * step[i]
        if not longest > tolerance or len(rows) == 0:
            break
    return x
