"""The pressure projection, which makes a flow divergence-free (Bridson, Fluid Simulation for Computer Graphics)."""

import math
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from ...core.checks import Array
from ...core.lane_counts import LANES
from ..boundaries.walls import Walls
from ..grid.mac_grid import MacGrid
from ..grid.runs import Runs
from . import projection_kernels as kernels
from .levels import DIRICHLET
from .multigrid import Multigrid
from .multigrid_kernels import RESIDUAL, SOLUTION

# The density is corrected afresh in every substep, so this error never adds up.
_DENSITY_TOLERANCE = 0.1


class BlowUp(Exception):
    """The flow is not finite, or is absurdly fast. Its domain turns this into an error that names it."""


class CompliantBoundary(Protocol):
    """A solid that the pressure moves within the solve.

    Potentials (the unknowns of `projection_kernels`) and fluxes are in m/s, with one for each of `cells`.
    """

    cells: Array
    """The flat indices of the cells whose pressure it feels."""

    def begin_solve(self) -> Array:
        """Apply the loads that are already known, and give its flux into the cells under no further pressure."""

    def apply_compliance(self, potentials: Array) -> Array:
        """By how much these potentials would lessen that flux. Linear, symmetric, and without side effects."""

    def diagonal_compliance(self) -> Array:
        """A diagonal approximation of `apply_compliance`, for the preconditioner."""

    def apply_pressure(self, potentials: Array) -> None:
        """Take the impulse of the solution."""


class Projection:
    """Call `prepare` whenever the walls or the fluid fractions have changed, and then `project`.

    `markers` is `KNOWN` on the faces that the last solve reached. `iterations` and the relative `residual` are those of
    the last `project`.
    """

    def __init__(self, grid: MacGrid, walls: Walls) -> None:
        self._grid, self._walls = grid, walls
        self._solver = Multigrid(grid.counts)
        self.markers = grid.field(3)
        self.iterations, self.residual = 0, 0.0
        self._densities: Array | None = None
        self._solids: list[tuple[CompliantBoundary, Array, Array]] = []
        self.clear_pressure()

    @property
    def pressure(self) -> Array:
        """The sum of the solves since `prepare`, over the density (m²/s²), as a new field of one plane."""
        field = self._grid.field(1)
        field.reshape(-1, LANES)[self._wet_runs // LANES] = self._pressures
        return field

    def prepare(
        self, runs: Runs, flow: Array, solids: Sequence[CompliantBoundary] = (), densities: Array | None = None
    ) -> None:
        """Assemble the matrix for the present walls and fluid fractions, and for the solids that the pressure moves.

        `densities` is as in `projection_kernels`.
        """
        self._densities = densities
        wet = np.empty_like(runs.starts)
        self._wet_runs = wet[: kernels.find_wet_runs(runs.starts, flow, wet)]
        self._pressures = np.zeros((len(self._wet_runs), LANES), np.float32)
        self._solver.begin(self._wet_runs)
        self._assemble(flow, solids)

    def _assemble(self, flow: Array, solids: Sequence[CompliantBoundary]) -> None:
        level = self._solver.finest
        level.runs.apply(kernels.assemble, flow, self._walls.faces, self._grid.aspect, self._densities, level.field)
        self._solids = [
            (solid, level.slots_of(solid.cells), solid.diagonal_compliance().astype(np.float32)) for solid in solids
        ]
        for _, slots, diagonal in self._solids:
            level.field[DIRICHLET, slots] += diagonal
        self._solver.prepare()

    def free_memory(self) -> None:
        """Until the next `prepare`."""
        self._solver, self._densities = Multigrid(self._grid.counts), None

    def clear_pressure(self) -> None:
        self._wet_runs, self._pressures = np.zeros(0, np.int64), np.zeros((0, LANES), np.float32)

    def project(self, runs: Runs, flow: Array, dt: float, tolerance: float) -> Iterator[None]:
        """Solve for the pressure, subtract its gradient from the flow, and apply it to the solids."""
        solver, level, vectors = self._solver, self._solver.finest, self._solver.cg_vectors
        level.runs.apply(kernels.divergence_rhs, flow, self._wall_arrays(), level.field, vectors)
        for solid, slots, _ in self._solids:
            vectors[RESIDUAL, slots] += solid.begin_solve()
        yield from solver.solve(tolerance, self._add_compliance if self._solids else None)
        for solid, slots, _ in self._solids:
            solid.apply_pressure(vectors[SOLUTION, slots])
        self._subtract_gradient(runs, flow, flow)
        kernels.add_pressure(level.runs.edges, vectors, self._grid.cell / dt, self._pressures)
        self.iterations, self.residual = solver.iterations, solver.residual
        if not math.isfinite(self.residual):
            raise BlowUp

    def _wall_arrays(self) -> tuple[Array, bool, Array]:
        return self._walls.faces, self._walls.have_velocities, self._grid.aspect

    def _subtract_gradient(self, runs: Runs, flow: Array, result: Array) -> None:
        solution = self._solver.finest.slots, self._solver.cg_vectors
        runs.apply(
            kernels.subtract_gradient, flow, self._wall_arrays(), self._densities, solution, (result, self.markers)
        )

    def _add_compliance(self, direction: Array, product: Array) -> float:
        """Add to a matrix product the solids' true compliance, in place of the diagonal that the matrix holds."""
        curvature = 0.0
        for solid, slots, diagonal in self._solids:
            potentials = direction[slots].astype(np.float64)
            term = solid.apply_compliance(potentials) - diagonal * potentials
            product[slots] += term
            curvature += float((potentials * term).sum())
        return curvature

    def correct_density(self, runs: Runs, flow: Array, excess: Array, rate: float, result: Array) -> Iterator[None]:
        """Write to `result` the flow plus a gradient whose divergence is `rate` (1/s) times each cell's excess volume.

        Particles move along the result but do not take its velocity, so the correction adds no momentum.
        """
        solver, level = self._solver, self._solver.finest
        if any(diagonal.any() for _, _, diagonal in self._solids):
            self._assemble(flow, ())
        level.runs.apply(kernels.density_error_rhs, excess, rate * self._grid.cell, level.field, solver.cg_vectors)
        yield from solver.solve(_DENSITY_TOLERANCE)
        self._subtract_gradient(runs, flow, result)
