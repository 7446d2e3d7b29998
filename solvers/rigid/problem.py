"""A multibody's substep, as the implicit solver sees it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..core.checks import Array
from ..implicit.problem import Problem
from ..linalg import dense
from . import joint_energy


@dataclass(eq=False)
class MultibodyProblem(Problem):
    """The unknowns correct a drift under gravity: they are the substep times the change of generalised velocity.

    Control points follow the chords of that drift, so a fast wheel stays round, and the correction acts at its end.
    """

    matrix: Array  # (m, m)
    loads: Array  # (m,)
    rows: Array  # of `joint_laws`
    row_unknowns: Array
    chords: Array  # (c, 3)
    jacobian: Array  # (3c, m)
    tolerance: float
    on_commit: Callable[[Array, Array], None]  # takes the unknowns, and the (m,) contact force that held them there
    exact_moves: Callable[[Array], Array]  # from the unknowns to the (c, 3) moves that `commit` would really make

    def start(self, expected_contact: Array) -> "MultibodyProblem":
        """Start from the exact minimum under these (m,) generalised contact forces."""
        self._rows = self.rows, self.row_unknowns
        self.guess = joint_energy.minimise(self.matrix, self.loads + expected_contact, *self._rows, self.tolerance)
        self._evaluated, self._active_set = self.guess, np.zeros(len(self.rows), bool)
        self._factor: Array | None = None
        return self

    def evaluate(self, unknowns: Array, gradient: Array) -> float:
        self._evaluated = unknowns
        return joint_energy.energy(self.matrix, self.loads, *self._rows, unknowns, gradient)

    def precondition(self, gradient: Array, out: Array) -> None:
        """The exact inverse Hessian at the last evaluation, which changes as limits and efforts are reached."""
        changed = len(self.rows) and joint_energy.update_active_set(*self._rows, self._evaluated, self._active_set)
        if changed or self._factor is None:
            self._factor = joint_energy.factor_hessian(self.matrix, *self._rows, self._evaluated)
        dense.cholesky_solve(self._factor, 0, gradient, out)

    def displace(self, unknowns: Array, out: Array) -> None:
        dense.affine(self.chords, self.jacobian, unknowns, out)

    def pull_back(self, control_point_gradient: Array, gradient: Array) -> None:
        dense.add_transposed(self.jacobian, control_point_gradient, gradient)

    def respond(self, forces: Array, out: Array) -> None:
        change = np.zeros(len(self.loads))
        self.pull_back(forces, change)
        self.precondition(change, change)
        dense.affine(np.zeros(out.shape), self.jacobian, change, out)

    def held(self, control_point_count: int) -> Array:
        return ~self.jacobian.reshape(control_point_count, 3 * len(self.loads)).any(axis=1)

    def commit(self, unknowns: Array) -> None:
        gradient = unknowns.copy()
        self.evaluate(unknowns, gradient)
        self.on_commit(unknowns, gradient)
