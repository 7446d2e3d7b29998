"""One substep of smoke: advect, add forces, diffuse and project (Stam 1999; Fedkiw, Stam and Jensen 2001)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ...core.checks import Array
from ..boundaries.walls import Walls
from ..grid.face_kernels import add_centred
from ..grid.layout import FRACTION, PAD
from ..grid.mac_grid import MacGrid, as_floats
from ..grid.runs import Runs, covering_runs
from ..pressure.projection import Projection
from ..substep import FluidSubstep
from ..viscosity.solver import NEGLIGIBLE, Viscosity
from . import advection, forces, swept_cells
from .advection import CENTRED, MAX_TRACE, Advection
from .sources import apply_sources

DENSITY, TEMPERATURE = range(2)
AIR_TEMPERATURE = 293.0  # K


class SmokeParameters(NamedTuple):
    """Those of `Smoke`, as they apply to one substep."""

    is_maccormack: bool
    buoyancy: float
    weight: float
    vorticity: float  # 1/s
    dissipation: float  # 1/s
    cooling: float  # 1/s
    viscosity_number: float  # ν·dt / cell²
    no_slip: float  # from 0 for free slip to 1


class SmokeStepper:
    """Holds and advances the air's `flow`, and `scalars`, whose planes are `DENSITY` and `TEMPERATURE`."""

    def __init__(self, grid: MacGrid, walls: Walls, projection: Projection) -> None:
        self._grid, self._walls, self._projection = grid, walls, projection
        self._viscosity = Viscosity(grid, walls, projection.markers)
        self.flow, self._next_flow, self._work = grid.field(4), grid.field(4), grid.field(4)
        self.scalars, self._next_scalars, self._delta_v = grid.field(2), grid.field(2), grid.field(3)
        self.flow[FRACTION][grid.interior] = self._next_flow[FRACTION][grid.interior] = 1
        self._runs = Runs(covering_runs(grid.counts, margin=1), grid.shape)
        self._runs_with_ghosts = Runs(covering_runs(grid.counts, margin=2, lower_margin=2), grid.shape)
        self._cells_near_walls, self._revision = np.zeros(0, np.int64), -1

    def advance(self, step: FluidSubstep, settings: SmokeParameters) -> Iterator[None]:
        self._walls.set_no_slip(settings.no_slip)
        self._update_boundaries()
        yield from self._advect(step, settings)
        apply_sources(step, self._grid, self._walls, self.flow, self.scalars)
        yield from self._apply_forces(step, settings)
        yield from self._apply_viscosity(settings)
        yield from self._projection.project(self._runs, self.flow, step.dt, step.pressure_tolerance)
        self._apply_boundary_conditions(settings)

    def _update_boundaries(self) -> None:
        """If the walls have changed, assemble the pressure matrix, and find the cells whose paths may meet them."""
        walls = self._walls
        if self._revision == walls.revision:
            return
        self._revision = walls.revision
        walls.cover(self._runs_with_ghosts.starts)
        self._projection.prepare(self._runs, self.flow)
        near = np.zeros(self._grid.shape, bool)
        if len(walls.band):
            near.ravel()[walls.band] = True
            near = ndimage.maximum_filter(near, 2 * MAX_TRACE - 1) & (self.flow[FRACTION] > 0)
        self._cells_near_walls = np.flatnonzero(near)

    def _advect(self, step: FluidSubstep, settings: SmokeParameters) -> Iterator[None]:
        flow, scalars, next_flow, next_scalars = self.flow, self.scalars, self._next_flow, self._next_scalars
        scales, is_maccormack = as_floats(step.dt / self._grid.spacing), settings.is_maccormack
        decay = as_floats(np.exp([-step.dt * settings.dissipation, -step.dt * settings.cooling]))
        for plane in (DENSITY, TEMPERATURE):
            scheme = Advection(plane, CENTRED, scales, *self._node_bounds(CENTRED), is_maccormack, float(decay[plane]))
            yield from self._advect_plane(scalars, next_scalars, scheme)
        # What the padding held two substeps ago is not part of the state.
        next_flow[:FRACTION] = 0
        for axis in range(3):
            scheme = Advection(axis, axis, scales, *self._node_bounds(axis), is_maccormack, 1.0)
            yield from self._advect_plane(flow, next_flow, scheme)
        if len(cells := self._cells_near_walls):
            advection.advect_near_walls(cells, flow, self._walls.faces, scalars, scales, decay, next_scalars)
        if self._walls.in_motion:
            swept_cells.refill(self._grid, self._walls, scalars, decay, next_scalars)
        self.flow, self._next_flow, self.scalars, self._next_scalars = next_flow, flow, next_scalars, scalars

    def _node_bounds(self, stagger: int) -> tuple[Array, Array, Array]:
        """The `lower`, `upper` and `last_inside` of an `Advection`. Past an open side is clear, still air."""
        is_open = np.array([side.kind == "open" for side in self._walls.sides]).reshape(3, 2).T
        is_face = np.arange(3, dtype=np.int64) == stagger
        last = PAD + np.array(self._grid.counts, np.int64) - 1 + is_face
        return as_floats(PAD - (is_open[0] & ~is_face)), as_floats(last + (is_open[1] & ~is_face)), as_floats(last)

    def _advect_plane(self, source: Array, result: Array, scheme: Advection) -> Iterator[None]:
        self._runs.apply(advection.semi_lagrangian, self.flow, source, scheme, self._work)
        if scheme.is_maccormack:
            self._runs.apply(advection.maccormack_error, self.flow, source, scheme, self._work)
        self._runs.apply(advection.maccormack_correct, self.flow, result, scheme, self._work)
        yield

    def _apply_forces(self, step: FluidSubstep, settings: SmokeParameters) -> Iterator[None]:
        """Buoyancy, vorticity confinement and the external forces."""
        runs, flow, curl, delta_v, dt = self._runs.starts, self.flow, self._work, self._delta_v, step.dt
        if settings.vorticity:
            self._walls.constrain_velocity(self._runs_with_ghosts, flow, settings.no_slip)
            forces.compute_curl(runs, flow, self._grid.aspect, curl)
        per_kelvin = as_floats(step.gravity * (-dt * settings.buoyancy / AIR_TEMPERATURE))
        per_density = as_floats(step.gravity * dt * settings.weight)
        forces.compute_forces(runs, self.scalars, curl, per_kelvin, per_density, settings.vorticity * dt, delta_v)
        step.forces.add_to(delta_v, flow, flow[FRACTION])
        self._runs.apply(add_centred, flow, delta_v)
        yield

    def _apply_viscosity(self, settings: SmokeParameters) -> Iterator[None]:
        if settings.viscosity_number > NEGLIGIBLE:
            yield from self._viscosity.diffuse(self._runs, self.flow, settings.viscosity_number)

    def _apply_boundary_conditions(self, settings: SmokeParameters) -> None:
        forces.fill_closed_faces(self._runs.starts, self.flow, self._walls.faces, self.scalars)
        self._walls.constrain_velocity(self._runs_with_ghosts, self.flow, settings.no_slip)
