"""Implicit viscosity with the full stress tensor, so a free surface may turn and buckle (Batty and Bridson 2008)."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ...core.checks import Array
from ..boundaries.walls import Walls
from ..grid.face_kernels import clear
from ..grid.layout import WALL_VELOCITY
from ..grid.mac_grid import MacGrid
from ..grid.runs import Runs
from . import viscosity_kernels as kernels

NEGLIGIBLE = 1e-4
"""The viscosity number, ν·dt / cell², under which the solve would change nothing that shows."""

_TOLERANCE = 1e-4
_MAX_ITERATIONS = 1000


def no_slip_weight(viscosity: float, speed: float, cell: float) -> float:
    """1 (no slip) where cells resolve the boundary layer, falling to 0 (free slip) where it is far thinner."""
    return min(1.0, 20 * viscosity / max(speed * cell, 1e-3 * cell))


class Viscosity:
    """Jacobi-preconditioned conjugate gradients. A solve leaves `markers` at `KNOWN` on the faces that it reached."""

    def __init__(self, grid: MacGrid, walls: Walls, markers: Array) -> None:
        self._grid, self._walls, self._markers = grid, walls, markers
        self._no_slip_faces, self._revision = np.zeros(0, np.float32), -1
        self.iterations = 0

    @cached_property
    def _work(self) -> Array:
        """Made on first use, since most fluids are inviscid. It is zero between solves."""
        return self._grid.field(kernels.PLANES)

    def free_memory(self) -> None:
        """Until the next solve."""
        vars(self).pop("_work", None)
        self._no_slip_faces, self._revision = np.zeros(0, np.float32), -1

    def _find_no_slip_faces(self) -> None:
        self._revision = self._walls.revision * 2**32 + self._walls.covered_runs
        self._no_slip_faces = (self._walls.faces[:WALL_VELOCITY] == 0).astype(np.float32)
        for index, side in enumerate(self._walls.sides):
            if side.kind == "slip":
                self._no_slip_faces[index // 2][self._grid.layer(index, index % 2)] = 0

    def diffuse(self, candidates: Runs, flow: Array, number: float, bulk_ratio: float) -> Iterator[None]:
        """Take a backward Euler step of the viscosity `number`, ν·dt / cell², within the runs `candidates`.

        `bulk_ratio` is a bulk viscosity over the shear one, which resists changes that compress. It approximates the
        pressure that a thick liquid's surface needs in the same solve.
        """
        if self._revision != self._walls.revision * 2**32 + self._walls.covered_runs:
            self._find_no_slip_faces()
        no_slip = self._walls.set_no_slip(1.0)
        work, walls, aspect = self._work, self._walls.faces, self._grid.aspect
        active_runs = np.empty_like(candidates.starts)
        kernels.compute_weights(candidates.starts, flow, walls, number, work)
        coefficients = kernels.Coefficients(self._no_slip_faces, aspect, number, bulk_ratio)
        count = kernels.assemble(candidates.starts, flow, walls, coefficients, work, self._markers, active_runs)
        runs = Runs(active_runs[:count], work.shape)
        try:
            runs.apply(kernels.compute_stresses, walls, aspect, 0.0, work)
            runs.apply(kernels.apply_matrix, walls, aspect, work)
            kernels.initial_residual(runs.starts, flow, walls, work)
            clear(candidates.starts, work, kernels.DIRECTION, kernels.DIRECTION + 3)
            error = sum(runs.apply(kernels.update_solution, flow, work, 0.0))
            # The residual of a smooth error shrinks as the number grows, so thick liquids need a smaller one.
            target, previous = max(error * _TOLERANCE**2 / max(1.0, number / 10), 1e-24), math.inf
            self.iterations = 0
            while error > target and self.iterations < _MAX_ITERATIONS:
                kernels.update_direction(runs.starts, work, error / previous)
                runs.apply(kernels.compute_stresses, walls, aspect, bulk_ratio, work)
                curvature = sum(runs.apply(kernels.apply_matrix, walls, aspect, work))
                if not curvature > 0:
                    break
                previous, error = error, sum(runs.apply(kernels.update_solution, flow, work, error / curvature))
                self.iterations += 1
                yield
        finally:
            clear(candidates.starts, work, 0, kernels.PLANES)
            self._walls.set_no_slip(no_slip)
