"""A thick liquid's part in the viscosity solve: its films, and no slip at colliders."""

from functools import cached_property

import numpy as np

from ....core.checks import Array
from ....kernels.simd import clamp, maximum, select, store
from ....kernels.simd_grids import run_at, strides
from ....kernels.threads import threaded
from ...boundaries.walls import Walls
from ...boundaries.wetted_colliders import WettedColliders, find_wetted
from ...grid.mac_grid import MacGrid
from ...substep import FluidSubstep
from ...viscosity import no_slip
from ...viscosity.planes import CELL_MASS, FLUIDITY, WETNESS
from ...viscosity.solver import ThickLiquid, Viscosity
from ..fields import LiquidFields
from ..particles import LiquidParticles
from ..volume_fractions import GATHERED, TOTAL_CAPACITY
from .coat import Coat
from .first_layer import FirstLayer

_LEAST_LOAD = 0.3  # Of gravity. A liquid at rest has none that the pressure leaves, and would be solved to rounding.


class ThickFlow:
    """It keeps nothing from one substep to the next."""

    def __init__(self, grid: MacGrid, walls: Walls, fields: LiquidFields, viscosity: Viscosity) -> None:
        self._grid, self._walls, self._fields, self._viscosity = grid, walls, fields, viscosity
        self._wetted: WettedColliders | None = None
        self._anchored: WettedColliders | None = None

    @cached_property
    def _ghosts(self) -> Array:
        return self._grid.field(no_slip.GHOST_PLANES)

    def free_memory(self) -> None:
        vars(self).pop("_ghosts", None)
        self._wetted = self._anchored = None

    def begin_substep(self, step: FluidSubstep, *, is_thick: bool) -> None:
        """Once the particles have given the grid their velocities, and before any force acts."""
        fields, span = self._fields, (step.dt, step.start, step.end)
        if self._anchored:
            no_slip.forget_anchors(self._anchored, self._ghosts)
        self._wetted = self._anchored = None
        if is_thick or any(collider.adhesion for collider in step.colliders):
            self._wetted = find_wetted(self._grid, self._walls, fields.flow, step.colliders, span)
        if is_thick:
            self._viscosity.guess(fields.runs, fields.flow)

    def terms(self, step: FluidSubstep, yield_stress: float) -> ThickLiquid:
        """For this substep's solve. `yield_stress` is over the density, in m²/s²."""
        least_change = _LEAST_LOAD * float(np.linalg.norm(step.gravity)) * step.dt
        stress = yield_stress * step.dt / self._grid.cell
        return ThickLiquid(stress, least_change, self._amend_cells, self._amend_weights)

    def _amend_cells(self, work: Array) -> None:
        self._fields.runs.apply(_measure_films, self._fields.volumes, work)
        if self._wetted:
            no_slip.measure_wall_rates(self._wetted, work)

    def _amend_weights(self, work: Array) -> None:
        self._anchored = self._wetted
        if self._anchored:
            no_slip.fade_toward_walls(self._anchored, self._grid.aspect, work, self._ghosts)

    def extrapolate_to_walls(self, share: float, *, is_projected: bool) -> None:
        """After the solve, and again after the projection, when it leaves alone the open faces in the liquid."""
        if self._anchored:
            flow, below = self._fields.flow, 0.0 if is_projected else no_slip.ANCHOR_DISTANCE
            no_slip.extrapolate_to_walls(self._anchored, flow, self._walls.faces, below, share, self._ghosts)

    def find_first_layer(self, particles: LiquidParticles, dt: float, no_slip: float) -> FirstLayer | None:
        """Of a thick liquid, before the particles move."""
        if not self._anchored:
            return None
        return FirstLayer(self._grid, self._walls, self._anchored, particles, self._fields.advection_flow, dt, no_slip)

    def find_coat(self, particles: LiquidParticles, step: FluidSubstep, density: float) -> Coat | None:
        """The particles that adhesion holds, thick or not, before they move."""
        if not self._wetted or not any(collider.adhesion for collider in step.colliders):
            return None
        coat = Coat(self._grid, self._walls, self._wetted, step.gravity, step.dt, density)
        coat.find(particles)
        return coat


@threaded()
def _measure_films(first: int, last: int, runs: Array, volumes: Array, work: Array) -> float:
    """The fluid fraction counts a wall under the liquid as liquid, which would give the thinnest film half a cell."""
    size = strides(work)[3]
    for index in range(first, last):
        at = runs[index]
        capacity, wetness = run_at(volumes, TOTAL_CAPACITY * size + at), run_at(work, WETNESS * size + at)
        filled = 1.0 + run_at(volumes, GATHERED * size + at) / maximum(capacity, 0.01)
        kept = select(capacity < 0.99, clamp(filled / maximum(wetness, 1e-6), 0.0, 1.0), 1.0)
        for plane in (WETNESS, FLUIDITY, CELL_MASS):
            store(work, plane * size + at, run_at(work, plane * size + at) * kept)
    return 0.0
