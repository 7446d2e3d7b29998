"""One body's exchange of momentum with a liquid. Impulses, forces and velocities are (v, 3), in world space."""

import numpy as np
from scipy import sparse

from ...core.checks import Array
from ...core.protocol import CouplingSurface, State
from ..grid.mac_grid import MacGrid
from .patches import Patches
from .volume_compliance import VolumeCompliance
from .wetted_surface import WettedSurface

PRESSURE, DRAG = range(2)
_SKIN_FRICTION = 0.005  # Shear stress / (density · slip²), under a turbulent boundary layer.
# Buoyancy is evaluated this many substeps ahead. If it lagged, a floating body would rock harder and harder.
_LOOK_AHEAD = 1.0
_DRAG_TOLERANCE, _DRAG_ITERATIONS = 1e-3, 50


class CoupledBody:
    """A predictor and a corrector, after the Robin-Neumann scheme of Fernández, Mullaert and Vidrascu 2015.

    The body steps first, under the `forces` of the last interval, so that its own solver finds it in balance. The
    liquid then takes that prediction back, and solves for the true impulses along with the body's response to them. In
    that solve this is a `CompliantBoundary`, and `velocities` are the body's under the impulses found so far.
    """

    def __init__(self, grid: MacGrid, solid: CouplingSurface) -> None:
        self._grid, self.solid = grid, solid
        self.start, self.triangles = solid.surface()
        continuum, links = solid.continuum(), solid.surface_links()
        self._volume_compliance = None if continuum is None else VolumeCompliance(solid, continuum)
        self._rigid_parts = np.zeros(len(self.start), np.int32) if links is None else links.rigid_parts
        self.forces = np.zeros((2, *self.start.shape))
        self._corrections = np.zeros_like(self.forces)
        self.patches: Patches | None = None
        # The hydrostatic pressure that fits the last solve best is density · (head + gravity · position).
        self.head = 0.0

    @property
    def is_wet(self) -> bool:
        return self.patches is not None

    def apply_predicted_forces(self, dt: float) -> None:
        if dt and self.forces.any():
            self.solid.apply_impulses(self.forces.sum(axis=0) * dt)

    def begin_fluid_substep(
        self,
        patches: Patches | None,
        flow: Array,
        dt: float,
        density: float,
        gravity: Array,
        by_cell: Array | None = None,
    ) -> None:
        """Start a substep of the liquid. `gravity` is along the box's axes, and `by_cell` as for the coupling."""
        grid, self.patches, self._cell_mass = self._grid, patches, density * self._grid.cell_volume
        self.velocities = self.solid.surface_velocities()
        self._applied, self._pending = np.zeros_like(self.forces), -dt * self.forces
        self._compliance: CouplingSurface | VolumeCompliance = self.solid
        if patches is None:
            return
        count = len(patches.cells)
        relative = np.ones((2, count)) if by_cell is None else by_cell.reshape(2, -1)[:, patches.pressure_cells]
        self._viscosities, self._densities = relative.astype(np.float64)
        self._mean_density = float(self._densities.mean())
        areas: Array = patches.areas * grid.aspect
        offsets = (grid.centres(patches.cells) - grid.centres(patches.pressure_cells)) * grid.spacing
        travel = _LOOK_AHEAD * dt * (patches.interpolation @ self.velocities) @ grid.rotation
        heads = (offsets + travel) @ gravity / grid.cell
        buoyancy = -self._cell_mass * dt * (patches.volume_residuals * gravity + heads[:, None] * areas)
        self._buoyancy = self._densities[:, None] * buoyancy @ grid.rotation.T
        # The flux matrix takes the vertices' velocities to the flux into each of `cells`.
        self.cells, rows = np.unique(patches.pressure_cells, return_inverse=True)
        interpolation, areas = patches.interpolation.tocoo(), areas @ grid.rotation.T
        columns = 3 * interpolation.col[:, None] + np.arange(3, dtype=np.int64)
        places = np.repeat(rows[interpolation.row], 3), columns.ravel()
        entries = (interpolation.data[:, None] * areas[interpolation.row]).ravel()
        self._flux_matrix = sparse.csr_matrix((entries, places), shape=(len(self.cells), self.start.size))
        self._impulse_matrix = -self._cell_mass * self._flux_matrix.T.tocsr()
        self._potentials, self._conditions = np.zeros(len(self.cells)), (dt, density * self._mean_density, gravity)
        self._areas = areas * (grid.cell_volume / grid.cell)
        self._wetted = WettedSurface(
            grid, self.solid.surface(), self._rigid_parts, flow, patches.interpolation.T @ self._areas
        )
        self._predicted_correction = self._hydrostatic_correction()
        self._pending[PRESSURE] += patches.interpolation.T @ self._buoyancy + self._predicted_correction
        if self._volume_compliance:
            self._volume_compliance.factorize(dt, self._wetted.areas)
            self._compliance = self._volume_compliance

    def _accumulate(self, kind: int, impulses: Array | float = 0.0) -> None:
        """Add to `velocities` the response to these impulses, and to any of their kind that are pending."""
        total = self._pending[kind] + impulses
        self._applied[kind] += total
        self._pending[kind] = 0
        self.velocities = self.velocities + self._compliance.respond(total)

    def begin_solve(self) -> Array:
        """Apply the pending pressure, and give the body's flux into each of `cells`."""
        self._accumulate(PRESSURE)
        return self._flux_matrix @ self.velocities.ravel()

    def apply_compliance(self, potentials: Array) -> Array:
        """By how much these potentials in `cells` would lessen that flux."""
        impulses = (self._impulse_matrix @ potentials).reshape(-1, 3)
        return -(self._flux_matrix @ self._compliance.respond(impulses).ravel())

    def diagonal_compliance(self) -> Array:
        """A diagonal approximation of `apply_compliance`, for the preconditioner.

        A rigid body's few modes are left to conjugate gradients. It gets just enough to unseal what it is a lid on.
        """
        ones = np.ones(len(self.cells))
        if self._volume_compliance:
            return np.maximum(self.apply_compliance(ones), 0)
        is_lid = np.abs((self._impulse_matrix @ ones).reshape(-1, 3).sum(axis=0)).max() > self._cell_mass / 2
        return np.maximum(self.apply_compliance(ones), 0) * is_lid / len(ones)

    def apply_pressure(self, potentials: Array) -> None:
        self._potentials += potentials
        self._accumulate(PRESSURE, (self._impulse_matrix @ potentials).reshape(-1, 3))

    def apply_drag(self, flow: Array, open_fractions: Array, gravity_delta_v: Array, number: float, dt: float) -> None:
        """Take the laminar and turbulent drag of a flow that has been diffused at the viscosity `number`.

        The diffusion has slowed the liquid already, so only the turbulent part is taken from it here. `gravity_delta_v`
        is the part of the flow that the pressure has yet to cancel.
        """
        assert self.patches is not None
        grid, patches = self._grid, self.patches
        rows = np.flatnonzero((patches.cells == patches.pressure_cells) & patches.areas.any(axis=1))
        interpolation, areas = patches.interpolation[rows], patches.areas[rows]
        lower = patches.cells[rows, None] + np.arange(3, dtype=np.int64) * flow[0].size
        faces = np.stack([lower, lower + grid.strides])
        is_open = open_fractions.ravel()[faces] > 0
        shares = is_open / np.maximum(is_open.sum(axis=0), 1)
        body_velocities = interpolation @ self.velocities @ grid.rotation
        slip = (shares * (flow.ravel()[faces] - gravity_delta_v - body_velocities)).sum(axis=0)
        laminar = 2 * number * self._viscosities[rows] * np.abs(areas).sum(axis=1)
        turbulent = _SKIN_FRICTION * np.linalg.norm(areas, axis=1) * np.linalg.norm(slip, axis=1) * dt / grid.cell
        turbulent *= self._densities[rows]
        slip = slip @ grid.rotation.T - interpolation @ self._compliance.respond(self._pending[DRAG])
        impulses = self._solve_drag(interpolation, self._cell_mass * (laminar + turbulent), slip)
        self._accumulate(DRAG, interpolation.T @ impulses)
        slowing = impulses @ grid.rotation * (turbulent / np.maximum(laminar + turbulent, 1e-30))[:, None]
        for side in range(2):
            flow.ravel()[faces[side]] -= shares[side] * slowing / (self._cell_mass * self._densities[rows, None])

    def _solve_drag(self, interpolation: sparse.csr_matrix, coefficients: Array, slip: Array) -> Array:
        """Impulses that are `coefficients` (kg) times the slip that they leave, by conjugate gradients."""
        roots: Array = np.sqrt(coefficients)[:, None]
        transpose = interpolation.T
        solution: Array = np.zeros(slip.shape)
        residual: Array = roots * slip
        direction: Array = residual
        error = float((residual**2).sum())
        target = _DRAG_TOLERANCE**2 * error
        for _ in range(_DRAG_ITERATIONS):
            if error <= max(target, 1e-40):
                break
            product = direction + roots * (interpolation @ self._compliance.respond(transpose @ (roots * direction)))
            alpha = error / float((direction * product).sum())
            solution, residual = solution + alpha * direction, residual - alpha * product
            previous, error = error, float((residual**2).sum())
            direction = residual + error / previous * direction
        return roots * solution

    def _hydrostatic_correction(self) -> Array:
        """Impulses that remove the grid's staircase from the hydrostatic part of the pressure."""
        assert self.patches is not None
        grid, patches, wetted, (dt, density, gravity) = self._grid, self.patches, self._wetted, self._conditions
        pressures = density * np.maximum(self.head + grid.centres(patches.pressure_cells) * grid.spacing @ gravity, 0)
        forces = self._buoyancy / dt - pressures[:, None] * self._areas
        correction = wetted.torque_correction(patches.interpolation, grid.to_world(grid.centres(patches.cells)), forces)
        if self._volume_compliance:
            on_vertices = patches.interpolation.T @ forces
            correction += wetted.force_correction(on_vertices, density * self.head, density * gravity)
        return dt * correction

    def end_fluid_substep(self) -> None:
        """End the liquid's substep, and correct the body."""
        if self.patches is not None:
            grid, (dt, _, gravity) = self._grid, self._conditions
            depths = grid.centres(self.cells) * grid.spacing @ gravity
            self.head = float((self._potentials * grid.cell / dt / self._mean_density - depths).mean())
            self._pending[PRESSURE] += self._hydrostatic_correction() - self._predicted_correction
        corrections = self._applied + self._pending
        if corrections.any():
            self._compliance.apply_impulses(corrections.sum(axis=0))
        self._corrections += corrections

    def end_interval(self, dt: float) -> Array:
        """Predict the next interval's forces from the impulses of this one, and give those."""
        impulses = (dt * self.forces + self._corrections).sum(axis=0)
        self.forces = self.forces + self._corrections / dt if self.is_wet else np.zeros_like(self.forces)
        self._corrections.fill(0)
        return impulses

    def state(self) -> State:
        return {"forces": self.forces.copy(), "head": np.array(self.head)}

    def restore(self, state: State) -> None:
        self.forces, self.head = state["forces"], float(state["head"])
