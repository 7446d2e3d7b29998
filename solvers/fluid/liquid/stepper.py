"""One substep of a particle-in-cell liquid: PIC, FLIP (Zhu and Bridson 2005), APIC or PolyPIC."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ..boundaries.separation import separate
from ..boundaries.walls import Walls
from ..coupling.two_way import TwoWayCoupling
from ..grid.face_kernels import add_centred, add_uniform
from ..grid.layout import PAD
from ..grid.mac_grid import PASSABLE, MacGrid, as_floats
from ..mixture.properties import Reference, VaryingProperties
from ..open_water.open_water import OpenWater
from ..pressure.projection import Projection
from ..substep import FluidSubstep
from ..viscosity.solver import Viscosity
from . import seeding
from .fields import LiquidFields
from .particles import POSITION, LiquidParticles
from .pouring.crushing import Crushing
from .pouring.impacts import Impacts
from .pouring.pouring import Pouring
from .thick.cohesion import close_gaps
from .thick.flow import ThickFlow
from .volume_fractions import ESTIMATE, GATHERED, TOTAL_CAPACITY
from .whitewater.points import Whitewater

SPRAY_FRACTION = 0.13
"""A particle in a fluid fraction under this is ballistic spray; from twice as much it follows the grid."""

# Past this viscosity number, liquid holds together in threads and its pressure must be known before it is diffused.
_THICK = 0.02
# Under this one, a substep's transfers blur far more than viscosity would.
_INVISCID = 1e-3


class LiquidParameters(NamedTuple):
    """A liquid's settings, as they apply to one substep."""

    name: str
    density: float  # kg/m³
    reference: Reference  # for the sources that have their own density or viscosity
    surface_tension: float  # N/m
    viscosity_number: float  # ν·dt / cell², of the thickest
    no_slip: float  # from 0 for free slip to 1
    flip_blend: float  # zero unless the transfer is FLIP
    is_quadratic: bool
    volume_control: float
    yield_stress: float  # Pa
    onset_speed: float  # m/s, from which it makes whitewater

    @property
    def is_thick(self) -> bool:
        return self.viscosity_number > _THICK or self.yield_stress > 0


class LiquidStepper:
    """Advances `particles`."""

    def __init__(
        self,
        grid: MacGrid,
        particles: LiquidParticles,
        walls: Walls,
        projection: Projection,
        coupling: TwoWayCoupling,
        whitewater: Whitewater,
    ) -> None:
        self._grid, self._particles, self._walls = grid, particles, walls
        self._projection, self._coupling, self._whitewater = projection, coupling, whitewater
        self._fields = LiquidFields(grid, walls, projection.markers)
        self._viscosity = Viscosity(grid, walls, projection.markers)
        self.properties = VaryingProperties(grid, walls)
        self._thick = ThickFlow(grid, walls, self._fields, self._viscosity)
        self.pouring, self._crushing = Pouring(grid, particles, walls, self._fields), Crushing()
        self.impacts = Impacts(grid)
        self.open_water: OpenWater | None = None

    @property
    def _current(self) -> Array:
        return self.open_water.current_in_box if self.open_water else np.zeros(2)

    def advance(self, step: FluidSubstep, settings: LiquidParameters) -> Iterator[None]:
        self._walls.set_no_slip(settings.no_slip)
        if self.open_water:
            self.open_water.begin_substep(step, self._walls.sides)
        self._remove_particles_from_solids(step)
        self.pouring.fill(step, settings.name)
        if not len(self._particles):
            self._advance_empty(step, settings)
            self.pouring.exchange(step, settings.name)
            if self.open_water:
                self.open_water.boundaries(self._fields.flow, ())
            self._admit_open_water(settings)
            self._whitewater.advance(step, self._fields, settings.onset_speed, self._current)
            return
        if settings.is_thick:
            close_gaps(self._particles, self._walls)
        yield from self._particles_to_grid(step, settings)
        self._crushing.watch(step, self._fields, len(self._particles), settings.name)
        self.impacts.watch(step, self._fields)
        with self.pouring.plugged(step):
            yield from self._solve_flow(step, settings)
        coat = self._thick.find_coat(self._particles, step, settings.density)
        first_layer = self._thick.find_first_layer(self._particles, step.dt, settings.no_slip)
        yield from self._advect_particles(step, settings)
        if first_layer:
            first_layer.slide(self._particles)
        if coat:
            coat.hold(self._particles)
        self._exchange_particles(step, settings)
        self._admit_open_water(settings)
        self._whitewater.advance(step, self._fields, settings.onset_speed, self._current)
        self._free_large_fields()

    def _solve_flow(self, step: FluidSubstep, settings: LiquidParameters) -> Iterator[None]:
        self._separate_from_walls(step, settings)
        self._thick.begin_substep(step, is_thick=settings.is_thick)
        self._apply_external_forces(step)
        by_cell = self.properties.by_cell
        self._coupling.begin_fluid_substep(self._fields.flow, step.dt, settings.density, step.gravity, by_cell)
        yield from self._apply_viscosity(step, settings)
        self._apply_drag(step, settings)
        self.pouring.impose_velocities(step)
        yield from self._apply_pressure(step, settings)
        liquid = settings.reference.thickest, settings.density
        self._coupling.carry_flotsam(self._fields.flow, step.dt, liquid, step.gravity, by_cell)
        self._coupling.end_fluid_substep()
        self.pouring.constrain_plugs()
        self._walls.constrain_velocity(self._fields.runs, self._fields.flow, settings.no_slip)
        if self.open_water:
            self.open_water.end_solve(self._fields.flow)
        self._thick.extrapolate_to_walls(settings.no_slip, is_projected=True)
        self.pouring.constrain_plugs()
        yield from self._correct_density(step, settings)

    def _remove_particles_from_solids(self, step: FluidSubstep) -> None:
        particles, grid, walls = self._particles, self._grid, self._walls
        if step.has_new_fluid and walls.obstacle_count:
            particles.drop(np.flatnonzero(seeding.is_in_solid(particles.positions, grid, walls)))
        for narrow_band in self._coupling.narrow_bands():
            seeding.push_out_of_body(particles, narrow_band, grid, walls)

    def _advance_empty(self, step: FluidSubstep, settings: LiquidParameters) -> None:
        """The bodies must still give back the forces that were predicted for them."""
        self._projection.clear_pressure()
        self._fields.begin_substep(uses_old_flow=False, uses_delta_v=False)
        self._fields.move_to(None)
        self._coupling.begin_fluid_substep(self._fields.flow, step.dt, settings.density, step.gravity)
        self._coupling.end_fluid_substep()

    def _particles_to_grid(self, step: FluidSubstep, settings: LiquidParameters) -> Iterator[None]:
        fields, is_flip = self._fields, settings.flip_blend > 0
        fields.begin_substep(uses_old_flow=is_flip, uses_delta_v=step.forces.are_present)
        yield from fields.particles_to_grid(self._particles, settings.density, is_quadratic=settings.is_quadratic)
        self.properties.spread(fields.runs, self._particles.data, self._particles.attributes, settings.reference, step)
        if self.open_water:
            self.open_water.gather_volumes(
                self._particles.data[POSITION, : len(self._particles)], fields.volumes[GATHERED]
            )
        fields.compute_fractions()
        fields.extrapolate(3)
        if is_flip:
            fields.copy_flow(fields.old_flow)

    def _separate_from_walls(self, step: FluidSubstep, settings: LiquidParameters) -> None:
        """A thick liquid clings."""
        if self._walls.in_motion and not settings.is_thick:
            volumes, cell = self._fields.volumes, self._grid.cell
            hold = float(np.linalg.norm(step.gravity)) + settings.surface_tension / (settings.density * cell**2)
            planes = volumes[ESTIMATE], volumes[TOTAL_CAPACITY]
            separate(self._walls, self._fields.flow, *planes, head=hold * cell, holding_delta_v=hold * step.dt)

    def _apply_external_forces(self, step: FluidSubstep) -> None:
        fields, change = self._fields, step.gravity * step.dt
        if self.open_water:
            self.open_water.relax(fields.flow, self._projection.markers)
            change = change + self.open_water.take_current_change()
        fields.runs.apply(add_uniform, fields.flow, as_floats(change))
        if step.forces.are_present:
            step.forces.add_to(fields.delta_v, fields.flow, fields.volumes[ESTIMATE])
            fields.runs.apply(add_centred, fields.flow, fields.delta_v)

    def _apply_viscosity(self, step: FluidSubstep, settings: LiquidParameters) -> Iterator[None]:
        """A thick liquid is projected before it is diffused, as well as after."""
        fields, number = self._fields, settings.viscosity_number
        if settings.is_thick:
            yield from self._project(step, settings, is_first=True)
        if number > _INVISCID or settings.is_thick:
            fields.begin_change()
            thick = self._thick.terms(step, settings.yield_stress / settings.density) if settings.is_thick else None
            number, by_cell = max(number, _INVISCID), self.properties.by_cell
            yield from self._viscosity.diffuse(fields.runs, fields.flow, number, by_cell=by_cell, thick=thick)
            fields.extrapolate_change(resets_first_layer=False)
            self._thick.extrapolate_to_walls(settings.no_slip, is_projected=False)
            if fields.is_large:
                self._viscosity.free_memory()

    def _apply_drag(self, step: FluidSubstep, settings: LiquidParameters) -> None:
        # Gravity that no pressure has balanced yet is not slip.
        unbalanced = step.gravity * step.dt * (not settings.is_thick)
        for body in self._coupling.wet:
            body.apply_drag(self._fields.flow, self._walls.faces, unbalanced, settings.viscosity_number, step.dt)

    def _apply_pressure(self, step: FluidSubstep, settings: LiquidParameters) -> Iterator[None]:
        yield from self._project(step, settings, is_first=not settings.is_thick)

    def _project(self, step: FluidSubstep, settings: LiquidParameters, *, is_first: bool) -> Iterator[None]:
        """A substep's first projection assembles the matrix, and carries the surface tension."""
        grid, fields, densities = self._grid, self._fields, self.properties.densities
        fields.begin_change()
        if is_first and settings.surface_tension:
            scale = settings.surface_tension * step.dt / (settings.density * grid.cell**2)
            fields.apply_surface_tension(scale, densities, spares_threads=settings.is_thick)
        sides = self.open_water.boundaries(fields.flow, self._coupling.wet) if is_first and self.open_water else []
        # The flux of wet bodies enters the solve through their patches, so their walls must not add it again.
        self._coupling.set_wall_velocities(scale=0)
        self.pouring.constrain_plugs()
        with self.pouring.mouths.throttled(is_first=is_first):
            if is_first:
                self._projection.prepare(fields.runs, fields.flow, [*self._coupling.wet, *sides], densities)
            yield from self._projection.project(fields.runs, fields.flow, step.dt, step.pressure_tolerance)
        self._coupling.set_wall_velocities()
        fields.extrapolate_change(resets_first_layer=not settings.is_thick)

    def _correct_density(self, step: FluidSubstep, settings: LiquidParameters) -> Iterator[None]:
        """Find the velocities that the particles move along: the flow, plus a drift that evens out their density."""
        fields, result = self._fields, self._fields.advection_flow
        if settings.volume_control:
            rate = settings.volume_control / step.dt
            yield from self._projection.correct_density(fields.runs, fields.flow, fields.volumes, rate, result)
        else:
            fields.copy_flow(result)

    def _advect_particles(self, step: FluidSubstep, settings: LiquidParameters) -> Iterator[None]:
        spray = 0.0 if settings.is_thick else SPRAY_FRACTION
        yield from self._fields.advect_particles(
            self._particles,
            step,
            spray,
            flip_blend=settings.flip_blend,
            is_quadratic=settings.is_quadratic,
            current=self._current,
        )

    def _exchange_particles(self, step: FluidSubstep, settings: LiquidParameters) -> None:
        """Pour and drain, and remove those that have passed an open side."""
        self.pouring.exchange(step, settings.name)
        particles = self._particles
        if any(side.kind in PASSABLE for side in self._walls.sides):
            particles.keep(particles.within(np.full(3, PAD, np.int64), PAD + np.array(self._grid.counts, np.int64)))

    def _admit_open_water(self, settings: LiquidParameters) -> None:
        if self.open_water:
            positions, velocities = self.open_water.end_substep()
            if (is_free := ~seeding.is_in_solid(positions, self._grid, self._walls)).any():
                self._particles.add(positions[is_free], velocities[is_free], settings.name)

    def _free_large_fields(self) -> None:
        if self._fields.is_large:
            for holder in (self._fields, self._particles, self._projection, self.properties, self._thick):
                holder.free_memory()
