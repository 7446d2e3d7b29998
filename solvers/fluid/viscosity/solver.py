"""Implicit viscosity with the full stress tensor, so a free surface may turn and buckle (Batty and Bridson 2008)."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ..boundaries.walls import Walls
from ..grid.face_kernels import clear
from ..grid.layout import PAD
from ..grid.mac_grid import MacGrid
from ..grid.runs import Runs
from . import solver_kernels as kernels
from . import weights
from .planes import DIRECTION, NORMAL_STRESS, PLANES, SHEAR_STRESS

NEGLIGIBLE = 1e-4
"""The viscosity number, ν·dt / cell², under which the solve would change nothing that shows."""

_TOLERANCE = 1e-4  # Of the first residual.
_LOAD_TOLERANCE, _WORST_IMBALANCE = 0.01, 0.25  # Of the load: over all faces, and at any one.
_MAX_ITERATIONS = 1000
_BULK_RATIO = 4.0
_CREEP = 0.01  # 1/s: how fast a liquid shears just under its yield stress.


def no_slip_weight(viscosity: float, speed: float, cell: float, yield_stress: float = 0.0) -> float:
    """1 (no slip) where cells resolve the boundary layer, falling to 0 (free slip) where it is far thinner.

    The viscosity and the yield stress are over the density.
    """
    speed = max(speed, 1e-3)
    return min(1.0, 20 * (viscosity / cell + yield_stress / speed) / speed)


class ThickLiquid(NamedTuple):
    """What a thick liquid adds to a solve. Both functions are given the solve's field of `planes`."""

    yield_stress: float  # τ·dt / (ρ·cell), in m/s
    least_change: float  # m/s: a load that changes the velocity by less need be solved for no more finely
    amend_cells: Callable[[Array], None]
    amend_weights: Callable[[Array], None]


class Viscosity:
    """Jacobi-preconditioned conjugate gradients. A solve leaves `markers` at `KNOWN` on the faces that it reached."""

    def __init__(self, grid: MacGrid, walls: Walls, markers: Array) -> None:
        self._grid, self._walls, self._markers = grid, walls, markers
        self.iterations = 0

    @cached_property
    def _work(self) -> Array:
        """Made on first use, since most fluids are inviscid. It is zero between solves."""
        return self._grid.field(PLANES)

    def free_memory(self) -> None:
        """Until the next solve."""
        vars(self).pop("_work", None)

    def guess(self, candidates: Runs, flow: Array) -> None:
        """Note a thick liquid's flow before any force acts on it. The solve starts there, since it changes little."""
        candidates.apply(kernels.save_guess, flow, self._markers, self._work)

    def diffuse(
        self,
        candidates: Runs,
        flow: Array,
        number: float,
        *,
        by_cell: Array | None = None,
        thick: ThickLiquid | None = None,
    ) -> Iterator[None]:
        """Take a backward Euler step of the viscosity `number`, ν·dt / cell², within the runs `candidates`.

        `by_cell` has two planes: each wet cell's dynamic viscosity and its density, over those that make `number`.
        A `thick` liquid must have made a `guess`. It gets a bulk viscosity too, which approximates the pressure that
        its surface needs in the same solve, and is all the pressure that a thread thinner than a cell has.
        """
        no_slip = self._walls.set_no_slip(1.0)
        try:
            if thick is None:
                self.guess(candidates, flow)
            bulk_ratio = _BULK_RATIO if thick else 0.0
            self._weigh(candidates, flow, number, by_cell, thick)
            runs = self._assemble(candidates, bulk_ratio)
            yield from self._solve(candidates, runs, flow, number, bulk_ratio, thick.least_change if thick else 0.0)
        finally:
            clear(candidates.starts, self._work, 0, PLANES)
            self._walls.set_no_slip(no_slip)

    def _weigh(self, runs: Runs, flow: Array, number: float, by_cell: Array | None, thick: ThickLiquid | None) -> None:
        grid, work, sides = self._grid, self._work, self._walls.sides
        runs.apply(weights.fill_cells, flow, number, work)
        if thick:
            thick.amend_cells(work)
        if by_cell is not None:
            runs.apply(weights.vary_cells, by_cell, work)
        if thick and thick.yield_stress:
            runs.apply(weights.add_yield_stress, grid.aspect, thick.yield_stress, _CREEP * grid.cell, work)
        box = weights.BoxSides(
            np.array([(PAD, PAD + count) for count in grid.counts], np.float32),
            np.array([side.kind == "closed" for side in sides], np.float32).reshape(3, 2),
            np.array([side.velocity for side in sides], np.float32).reshape(3, 2, 3),
        )
        runs.apply(weights.weigh_stresses, self._walls.faces, work)
        runs.apply(weights.weigh_faces, self._walls.faces, box, grid.aspect, thick is not None, work)
        if thick:
            thick.amend_weights(work)

    def _assemble(self, candidates: Runs, bulk_ratio: float) -> Runs:
        """Gives the runs that take part."""
        work, active = self._work, np.empty_like(candidates.starts)
        walls, aspect = self._walls.faces, self._grid.aspect
        count = kernels.assemble(candidates.starts, walls, aspect, bulk_ratio, work, self._markers, active)
        clear(candidates.starts, work, NORMAL_STRESS, SHEAR_STRESS + 3)
        return Runs(active[:count], work.shape)

    def _solve(
        self, candidates: Runs, runs: Runs, flow: Array, number: float, bulk_ratio: float, least_change: float
    ) -> Iterator[None]:
        work, walls, aspect = self._work, self._walls.faces, self._grid.aspect

        def curvature() -> float:
            runs.apply(kernels.compute_stresses, walls, aspect, bulk_ratio, work)
            return sum(runs.apply(kernels.apply_matrix, walls, aspect, work))

        runs.apply(kernels.compute_stresses, walls, aspect, 0.0, work)
        runs.apply(kernels.start_bulk_stresses, flow, walls, aspect, bulk_ratio, work)
        runs.apply(kernels.apply_matrix, walls, aspect, work)
        clear(candidates.starts, work, DIRECTION, DIRECTION + 3)
        slope, load, masses = kernels.start_from_guess(runs.starts, flow, least_change, work)
        # The first step is toward the flow that was given, which is the solution for whatever falls freely.
        error = sum(runs.apply(kernels.update_solution, flow, work, slope and slope / max(curvature(), 1e-30)))
        # The residual of a smooth error shrinks as the number grows, so thick liquids need a smaller one.
        exact, previous = max(error * _TOLERANCE**2 / max(1.0, number / 10), 1e-24), math.inf
        enough, imbalance = load * _LOAD_TOLERANCE**2, _WORST_IMBALANCE * math.sqrt(load / max(masses, 1e-30))
        if load:
            exact = min(exact, enough * 1e-2)
        self.iterations = 0
        while error > exact and self.iterations < _MAX_ITERATIONS:
            # A small drop counts for little in a sum, and would be left hanging.
            if error < enough and max(runs.apply(kernels.worst_imbalance, work)) < imbalance:
                break
            runs.apply(kernels.update_direction, work, error / previous)
            if not (along := curvature()) > 0:
                break
            previous, error = error, sum(runs.apply(kernels.update_solution, flow, work, error / along))
            self.iterations += 1
            yield
