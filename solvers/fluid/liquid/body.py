"""`Liquid`, as its users see it. The algorithm is in `stepper`."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ...core import checks, memory
from ...core.checks import Array, Checked
from ...core.errors import PliantError
from ...core.limits import MAX_PARTICLES, refuse_past
from ...core.protocol import Body, State, Substep, nest, unnest
from ...core.steps import Steps, finished
from ...geometry.surfacing.particle_surface import ParticleSurface
from ...scene.attributes.carrier import AttributeCarrier
from ...scene.attributes.values import (
    DENSITY,
    PHYSICAL,
    VISCOSITY,
    Attributes,
    Newborn,
    checked_attributes,
    values_on_mesh,
)
from ..boundaries.containers import Placement
from ..boundaries.region import SampledRegion, checking_region, least_samples, part_outside
from ..boundaries.scattered import Parts, ScatteredRegion
from ..boundaries.sources import Inflow, optional_vector
from ..coupling.tank import Tank
from ..coupling.touching import SolidMeshes
from ..coupling.two_way import TwoWayCoupling
from ..domain import Domain, DomainSolver
from ..grid import estimate
from ..grid.layout import PAD
from ..grid.mac_grid import SIDES, MacGrid
from ..mixture.properties import Reference, extremes, resolved
from ..open_water.open_water import UPRIGHT_SIDES, OpenWater
from ..substep import FluidSubstep
from ..viscosity.solver import no_slip_weight
from . import seeding
from .particles import POSITION, VELOCITY, LiquidParticles
from .pouring import impacts
from .stepper import SPRAY_FRACTION, LiquidParameters, LiquidStepper
from .surface import meshing_liquid
from .transfers import AFFINE_PLANES, PARTICLES_PER_CELL, POLYNOMIAL_PLANES
from .whitewater.points import Whitewater, onset_speed

if TYPE_CHECKING:
    from ...core.world import World

# The planes that each transfer's particles need.
TRANSFERS = {"pic": 2, "flip": 2, "apic": AFFINE_PLANES, "polypic": POLYNOMIAL_PLANES}
KERNELS = ("linear", "quadratic")
_SPRAYLESS_VISCOSITY = 1e-4  # m²/s. Past it, spray counts toward the CFL limit like any other particle.


class LiquidSolver(DomainSolver):
    order = 20

    def preparing(self) -> Iterator[None]:
        for liquid in self.domains():
            yield from liquid.fitting_sea_to_ground(self.world)

    def begin_step(self) -> None:
        for liquid in self.domains():
            liquid.begin_step(self.world)

    def longest_substep(self) -> float:
        return min(liquid.longest_substep(self.world) for liquid in self.domains())


class Liquid(Domain, AttributeCarrier):
    """A tank of liquid, simulated by particles on a grid. It starts empty: add liquid with `fill` or `emit`.

    `lower` and `upper` are the (3,) corners of its box, in m, along the columns of the (3, 3) `rotation`; None means
    the world's axes. `resolution` is the number of cells along the longest side, and a full cell has eight particles.
    `name` is what errors call it. With `whitewater` it makes foam, spray and bubbles.
    The other arguments set the attributes of the same names.
    """

    solver_type = LiquidSolver
    density = Checked(checks.positive)
    """In kg/m³. The default is 1000."""
    surface_tension = Checked(checks.non_negative)
    """In N/m; water has 0.072. It shows where cells are a few millimetres across. The default is 0."""
    yield_stress = Checked(checks.non_negative)
    """In Pa, the shear that it bears before it flows; melted chocolate has about 20. The default is 0."""
    flip_blend = Checked(partial(checks.number, least=0, most=1))
    """Under the "flip" transfer, FLIP's share against PIC's, from 0 to 1. More is splashier. The default is 0.95."""
    volume_control = Checked(partial(checks.number, least=0, most=1))
    """The share of any error in the particles' density that a substep undoes, from 0 to 1. The default is 0.5."""
    kernel = Checked(partial(checks.choice, options=KERNELS))
    """The weights of the transfers: "linear", the default, or "quadratic" B-splines, which are smoother and slower."""
    holds_bodies: bool
    """Whether the closed sides and the bottom stop the bodies that start within them. The default is true."""

    def __init__(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        *,
        resolution: int = 64,
        transfer: str = "apic",
        density: float = 1000,
        viscosity: float = 0.0,
        surface_tension: float = 0.0,
        yield_stress: float = 0.0,
        flip_blend: float = 0.95,
        kernel: str = "linear",
        volume_control: float = 0.5,
        whitewater: bool = False,
        rotation: ArrayLike | None = None,
        name: str = "Liquid",
    ) -> None:
        grid = MacGrid(lower, upper, resolution, rotation, name)
        self._grid_bytes = estimate.grid_bytes(grid.counts, estimate.LIQUID_BYTES_PER_CELL)
        memory.require(self._grid_bytes, name, estimate.COARSER)
        super().__init__(grid, name)
        self._transfer = checks.choice(transfer, f"{name}'s transfer", tuple(TRANSFERS))
        self.density, self.viscosity, self.surface_tension = density, viscosity, surface_tension
        self.yield_stress = yield_stress
        self.flip_blend, self.kernel, self.volume_control = flip_blend, kernel, volume_control
        self._particles = LiquidParticles(grid, TRANSFERS[transfer])
        self._coupling = self._two_way = TwoWayCoupling(grid, self, self._walls)
        self._whitewater = Whitewater(grid, self._walls, name, enabled=whitewater)
        self._stepper = LiquidStepper(
            grid, self._particles, self._walls, self._projection, self._two_way, self._whitewater
        )
        self._tank, self.holds_bodies = Tank(grid, name), True
        self._first_sea = slice(0)  # The particles that `flood` gave, until the first step sorts them.
        self._cell_means, self._unmixed_seconds = self._stepper.properties.means, 0.0
        self._begin_attributes(self._particles.attributes, mixing=2.0)
        self._world: World | None = None
        self._body_meshes, self._collider_meshes = (SolidMeshes(grid, are_bodies=each) for each in (True, False))

    def enter(self, world: "World | None") -> None:
        self._world = world

    def memory_needed(self) -> float:
        return self._grid_bytes + estimate.BYTES_PER_PARTICLE * self.particle_count + 2 * self._attribute_table.nbytes

    def companions(self) -> list[Tank]:
        return [self._tank]

    def begin_step(self, world: "World") -> None:
        if bodies := [body for body in world.things(Body) if not isinstance(body, Domain)]:
            self._tank.update_held_bodies(world, self, bodies, self._sides, bool(self.holds_bodies))
        finished(self.fitting_sea_to_ground(world))
        if self.active:
            self._two_way.begin_step(world)
            if self.open_water:
                self.open_water.notify_faults(world, self._sides)

    def advance(self, world: "World", substep: Substep) -> Iterator[None]:
        yield from super().advance(world, substep)
        self._whitewater.report_cap(world, substep.time)

    def longest_substep(self, world: "World") -> float:
        """That the bodies in it may take, in s."""
        return self._two_way.longest_substep(world) if self.active else math.inf

    def sample_points(self) -> Array:
        return self.positions

    def sample_velocities(self) -> Array:
        return self.velocities

    @property
    def transfer(self) -> str:
        """How velocity passes between particles and grid. It is fixed when the liquid is made.

        "pic" is calm, "flip" is splashy and noisy, "apic" is lively and smooth, and "polypic" keeps the most swirl.
        """
        return self._transfer

    @property
    def whitewater(self) -> Whitewater:
        """Its foam, spray and bubbles, and their settings. There are none unless that is `enabled`."""
        return self._whitewater

    @property
    def particle_count(self) -> int:
        """How many particles it has now."""
        return len(self._particles)

    @property
    def particle_volume(self) -> float:
        return self._grid.cell_volume / PARTICLES_PER_CELL

    @property
    def positions(self) -> Array:
        """The (n, 3) particles in m, oldest first. This is a copy; assign to it to move them within the box."""
        return self.particles(np.float64)[0]

    @positions.setter
    def positions(self, value: ArrayLike) -> None:
        cells = self._grid.to_cells(checks.shaped(value, f"{self.name}'s positions", (self.particle_count, 3))) - PAD
        counts = np.array(self.shape, np.int64)
        if (cells < -1e-3).any() or (cells > counts + 1e-3).any():
            raise PliantError(f"{self.name}'s positions are not all inside its box. Move them in.")
        self._particles.positions[:] = np.clip(cells, 1e-3, counts - 1e-3)[self._particles.birth_order] + PAD

    @property
    def velocities(self) -> Array:
        """(n, 3) in m/s, in the order of `positions`. This is a copy; assign to it to change them."""
        return self.particles(np.float64)[1]

    @velocities.setter
    def velocities(self, value: ArrayLike) -> None:
        local = checks.shaped(value, f"{self.name}'s velocities", (self.particle_count, 3)) @ self._grid.rotation
        self._particles.set_velocities(slice(self.particle_count), local[self._particles.birth_order])

    def particles(self, dtype: type = np.float32) -> tuple[Array, Array]:
        """The (n, 3) positions in m and velocities in m/s, in single precision unless `dtype` says otherwise."""
        grid, export = self._grid, self._particles.export_plane
        positions = export(POSITION, (grid.rotation * grid.spacing).T, dtype, origin=grid.to_world(np.zeros(3)))
        return positions, export(VELOCITY, grid.rotation.T, dtype, origin=np.zeros(3))

    @property
    def pressure(self) -> Array:
        """An array of `shape`, in Pa above the air's, at the centres of the cells, from the last substep."""
        return self._grid.unpadded(self._projection.pressure[0]) * np.float64(self.density)

    @property
    def mass(self) -> float:
        """Of all its particles, in kg."""
        masses = self._masses()
        return self.particle_count * self.particle_volume * self.density if masses is None else float(masses.sum())

    @property
    def momentum(self) -> Array:
        """(3,), in kg·m/s."""
        if (masses := self._masses()) is not None:
            return self._grid.rotation @ (masses @ self._particles.velocities)
        local = self._particles.velocities.sum(axis=0, dtype=np.float64)
        return self._grid.rotation @ local * self.particle_volume * self.density

    @property
    def centre_of_mass(self) -> Array:
        """(3,), in m. While there is no liquid, it is the centre of the box."""
        if not self.particle_count:
            return self._grid.to_world(PAD + np.array(self.shape, np.int64) / 2)
        if (masses := self._masses()) is not None:
            return self._grid.to_world(masses @ self._particles.positions / masses.sum())
        return self._grid.to_world(self._particles.positions.mean(axis=0, dtype=np.float64))

    def surface(self) -> tuple[Array, Array]:
        """The (v, 3) vertices in m and (t, 3) triangles of a closed mesh round the liquid, made afresh."""
        return self.moving_surface()[:2]

    def moving_surface(
        self,
        *,
        smoothing: float = 1.0,
        overlap: bool = False,
        radius: float = 1.0,
        fineness: int = 1,
        smallest_piece: int = 0,
    ) -> tuple[Array, Array, Array]:
        """The (v, 3) vertices in m, (t, 3) triangles and (v, 3) velocities in m/s of a closed mesh round the liquid.

        With `overlap` the mesh reaches a little into the bodies that it wets, as a render needs, and a thick liquid's
        just into colliders too, with its thinnest films evened out. The other arguments are as for `surface_particles`;
        a thick liquid is always cohesive. The mesh is moved slightly to hold the volume that the particles stand for.
        """
        controls = {"smoothing": smoothing, "radius": radius, "fineness": fineness, "smallest_piece": smallest_piece}
        return finished(self.meshing(overlap=overlap, **controls))[:3]

    def meshing(self, *, overlap: bool, **options: Any) -> Steps[ParticleSurface]:
        """`moving_surface`, in steps. The options are those of `meshing_liquid`."""
        bodies, colliders, options = [], [], {"cohesive": self._is_thick} | options
        if overlap and (world := self._world) and self.particle_count:
            bodies = self._body_meshes.of(self._two_way.nearby_surfaces(world))
            near = (each for each in self._colliders(world) if self._two_way.reaches(each.vertices))
            colliders = self._collider_meshes.of({each: each.surface() for each in near})
        return meshing_liquid(self._grid, self._particles, bodies, colliders, coats=self._is_thick, **options)

    def cell_means(self, name: str) -> tuple[Array, Array, Array]:
        """In a box of cells round the liquid: its first cell, an attribute's (x, y, z, 3) means, and the fullness."""
        positions, count = self._particles.data[POSITION, : self.particle_count], self.particle_count
        values = self.stored_attribute(name).reshape(count, -1) if count else np.zeros((0, 3))
        first, means, weights = self._cell_means.in_box(positions, values.astype(np.float32, copy=False))
        return first, means, weights / PARTICLES_PER_CELL

    @property
    def _is_thick(self) -> bool:
        """Whether it draws threads and films, where a thin liquid breaks into spray."""
        return self._thickest() / self.density > _SPRAYLESS_VISCOSITY or self.yield_stress > 0

    def _surface_with(self, carried: dict[str, dict[str, Array]]) -> ParticleSurface:
        return finished(self.meshing(overlap=False, **carried))

    def stored_attribute(self, name: str) -> Array:
        if name not in PHYSICAL:
            return super().stored_attribute(name)
        column, own = self._attribute_table.columns.get(name), getattr(self, name)
        return np.full(self.particle_count, own) if column is None else resolved(column, own)

    def _masses(self) -> Array | None:
        """(n,) in kg, in the order of storage. None if no source has a density of its own."""
        if DENSITY not in self._attribute_table.columns:
            return None
        return self.stored_attribute(DENSITY).astype(np.float64) * self.particle_volume

    def _thickest(self) -> float:
        """The greatest viscosity of any particle, in Pa·s."""
        return extremes(self._attribute_table, VISCOSITY, self.viscosity)[1]

    def _birth_ranks(self) -> Array:
        return self._particles.birth_order

    def _vorticity(self) -> Array:
        positions, velocities = self._particles.data[: VELOCITY + 1, : self.particle_count]
        return self._cell_means.curl(positions, velocities) @ self._grid.rotation.T.astype(np.float32)

    def _checked_attributes(self, attributes: Attributes | None, mesh: tuple[Array, Array], name: str) -> Newborn:
        given = checked_attributes(attributes, name, len(mesh[0]), triangle_count=len(mesh[1]))
        self._attribute_table.check(given.values, name)
        return given

    def _numbered(self, given: Newborn, name: str) -> Newborn:
        """For a source that has been accepted."""
        self._declare_attributes(given.values, name)
        return given._replace(source=given.source or self._attribute_table.next_source())

    def fill(
        self,
        vertices: ArrayLike,
        triangles: ArrayLike,
        *,
        velocity: ArrayLike = (0, 0, 0),
        attributes: Attributes | None = None,
        name: str = "The liquid",
    ) -> None:
        """Put liquid inside a mesh of (v, 3) `vertices` in m and (t, 3) `triangles`, once. It returns nothing.

        The liquid starts at the (3,) `velocity`, in m/s. Space that is already full gets no more, and what lands inside
        a collider is dropped at the next step. `name` is what errors call the mesh.

        Its particles carry `attributes` for life, as in `{"color": (1, 0, 0)}`. Each is one value, one for each vertex,
        or (t, 3, k) for the triangles' corners. "density" and "viscosity" replace the tank's own. "source" is a whole
        number; by default the sources are counted from 1.
        """
        finished(self.filling(vertices, triangles, velocity=velocity, attributes=attributes, name=name))

    def filling(
        self,
        vertices: ArrayLike,
        triangles: ArrayLike,
        *,
        velocity: ArrayLike,
        name: str,
        attributes: Attributes | None = None,
        scattered: bool = False,
    ) -> Steps[None]:
        """`fill`, in steps. `scattered` is as for `drain`, but some of the mesh must be in the box."""
        mesh = checks.triangle_mesh(vertices, triangles, name)
        given = self._checked_attributes(attributes, mesh, name)
        self._refuse_too_much(*mesh)
        region: SampledRegion | None = ScatteredRegion(self._grid, mesh[0], Parts(*mesh)) if scattered else None
        if region is None or not region.inside.any():
            region = yield from checking_region(self._grid, *mesh, name, self.name)
        local_velocity = checks.vector(velocity, f"{name}'s velocity") @ self._grid.rotation
        attributes_at = partial(values_on_mesh, self._numbered(given, name), self._grid.to_cells(mesh[0]), mesh[1])
        yield from seeding.filling(self._particles, region, local_velocity, self.name, attributes_at)
        outside, sides = part_outside(self._grid, *mesh)
        self._register_fluid(Placement(name, region.probes(), is_once=True, outside=outside, sides_passed=sides))

    @property
    def open_water(self) -> OpenWater | None:
        """What `flood` returned, if it was called."""
        return self._stepper.open_water

    def flood(self, level: float, **settings: ArrayLike) -> OpenWater:
        """Fill the box up to the world's z = `level`, in m, and make its four upright sides open water.

        Those keep the level, let waves and bodies out, and bring in the waves and the current of the open water that it
        returns. Keywords set its attributes, and the box starts full of those waves. `set_side` closes a side again, or
        makes it "water". Liquid that was under the level is replaced.
        """
        return finished(self.flooding(level, **settings))

    def flooding(self, level: float, **settings: ArrayLike) -> Steps[OpenWater]:
        """`flood`, in steps."""
        water, particles = OpenWater(self._grid, self._walls, level, self.name), self._particles
        for name, value in settings.items():
            setattr(water, name, value)
        count = water.particle_count()
        refuse_past(MAX_PARTICLES, count, f"particles in {self.name}", estimate.COARSER)
        needed = self._grid_bytes + count * estimate.BYTES_PER_PARTICLE
        memory.require(needed, self.name, estimate.COARSER, emptied=True)
        particles.drop(np.flatnonzero(particles.positions[:, 2] < self._grid.to_cells(np.array([0, 0, level]))[2]))
        particles.reserve(count, self.name)
        first = len(particles)
        yield from self._adding_sea(water)
        self._first_sea = slice(first, len(particles))
        self._stepper.open_water, self._has_new_fluid = water, True
        for side in SIDES[:UPRIGHT_SIDES]:
            self.set_side(side, "water")
        return water

    def _adding_sea(self, water: OpenWater) -> Steps[None]:
        for positions, velocity in water.first_particles():
            yield
            self._particles.add(positions, velocity, self.name)

    def fitting_sea_to_ground(self, world: "World") -> Steps[None]:
        """Lay open water's first particles again, once the colliders are known, if their waves must die away."""
        if (water := self.open_water) and water.find_ground(self._colliders(world)):
            self._particles.drop(np.arange(self.particle_count, dtype=np.int32)[self._first_sea])
            yield from self._adding_sea(water)

    def _side_kinds(self, index: int) -> tuple[str, ...]:
        return super()._side_kinds(index) + ("water",) * bool(self.open_water and index < UPRIGHT_SIDES)

    def _refuse_too_much(self, vertices: Array, triangles: Array) -> None:
        """Raise if the liquid in a mesh would be past the limit or the memory, before all of it is sampled."""
        if count := least_samples(self._grid, vertices, triangles):
            cells = self._grid.mesh_to_cells(vertices)
            if self.particle_count:  # Those that are near it may be in it.
                count += self.particle_count - len(self._particles.within(cells.min(axis=0), cells.max(axis=0)))
            refuse_past(MAX_PARTICLES, count, f"particles or more in {self.name}", estimate.COARSER)
            needed = self._grid_bytes + count * estimate.BYTES_PER_PARTICLE
            memory.require(needed, self.name, estimate.COARSER, emptied=True)

    def emit(
        self,
        vertices: ArrayLike,
        triangles: ArrayLike,
        *,
        velocity: ArrayLike | None = None,
        attributes: Attributes | None = None,
        name: str = "The inflow",
        scattered: bool = False,
    ) -> Inflow:
        """Keep a mesh of (v, 3) `vertices` in m and (t, 3) `triangles` full of liquid, at every step.

        It pours at the (3,) `velocity`, in m/s, and so gives that speed times its area as seen along it, under water
        too. With None, the liquid falls out by itself. The mesh may be flat, and may be moved in or grown later. It
        returns the inflow, whose `enabled` and `velocity` you may change, and which `move_to` moves. `name` is what
        errors call it.
        `attributes` are as for `fill`, and `scattered` is as for `drain`.
        """
        velocity = optional_vector(velocity, f"{name}'s velocity")
        mesh = checks.triangle_mesh(vertices, triangles, name)
        given = self._checked_attributes(attributes, mesh, name)
        self._refuse_too_much(*mesh)
        inflow = self._add_source(Inflow, vertices, triangles, name, scattered)
        inflow.velocity = velocity
        inflow.give(self._numbered(given, name))
        return inflow

    def grab(self, point: ArrayLike) -> None:
        """Put a sphere at the liquid nearest to the (3,) `point`, in m. It stirs as `drag_to` moves it."""
        position = self._grid.to_cells(checks.vector(point, "The point"))
        if self.particle_count:
            offsets: Array = self._particles.positions - position.astype(np.float32)
            position = self._particles.positions[np.einsum("nd,nd->n", offsets, offsets).argmin()].astype(np.float64)
        self._stirrer.grab(position)

    def _max_speed(self) -> float:
        return self._particles.max_speed(0.0 if self._is_thick else SPRAY_FRACTION)

    def _stable_time_step(self, max_speed: float, gravity: Array) -> float:
        """The least of the limits from advection, gravity waves, capillary waves and inflows."""
        cell, g = float(self._grid.spacing.min()), float(np.linalg.norm(gravity))
        max_speed = max(max_speed, self.open_water.speed(g)) if self.open_water else max_speed
        limits = [self._cfl_limit(max_speed, g), 0.8 * math.sqrt(cell / max(g, 1e-30))]
        if max_speed and (self._stepper.impacts.remaining or self._has_new_fluid):
            limits.append(impacts.STRIDE * cell / max_speed)
        if self.surface_tension:
            lightest = extremes(self._attribute_table, DENSITY, self.density)[0]
            limits.append(math.sqrt(lightest * cell**3 / (math.pi * self.surface_tension)))
        for inflow in self._enabled(Inflow):
            if (speed := float((np.abs(inflow.own_velocity) / self._grid.spacing).max())) and inflow.is_near_domain():
                # One that is only kept full gives a broken stream if that leaves it within a substep.
                limits.append((self.cfl if inflow.is_metered(0, 1) else min(self.cfl, 0.5)) / speed)
        return min(limits)

    def _substep(self, step: FluidSubstep) -> Iterator[None]:
        reference = Reference(self.density, self.viscosity, self._thickest())
        kinematic_viscosity, cell = reference.thickest / self.density, self._grid.cell
        settings = LiquidParameters(
            name=self.name,
            density=self.density,
            reference=reference,
            surface_tension=self.surface_tension,
            viscosity_number=kinematic_viscosity * step.dt / cell**2,
            no_slip=no_slip_weight(kinematic_viscosity, step.max_speed, cell, self.yield_stress / self.density),
            flip_blend=self.flip_blend if self._transfer == "flip" else 0.0,
            is_quadratic=self.kernel == "quadratic",
            volume_control=self.volume_control,
            yield_stress=self.yield_stress,
            onset_speed=onset_speed(self.density, self.surface_tension, self.viscosity),
        )
        yield from self._stepper.advance(step, settings)
        self._attribute_table.clock += step.dt
        self._unmixed_seconds += step.dt

    def end_step(self) -> None:
        super().end_step()
        share, self._unmixed_seconds = self.mixed_share(self._unmixed_seconds), 0.0
        for values in self.mixing_columns().values() if share else ():
            self._cell_means.mix(self._particles.data[POSITION, : self.particle_count], values, share)

    def state(self) -> State:
        pours = np.array(self._stepper.pouring.top_ups, np.int64)
        water = nest("open water", self.open_water.state()) if self.open_water else {}
        return (
            super().state()
            | nest("particles", self._particles.state())
            | {"pours": pours, "impact": np.array(self._stepper.impacts.remaining)}
            | water
            | nest("whitewater", self._whitewater.state())
        )

    def restore(self, state: State) -> None:
        super().restore(state)
        self._particles.restore(unnest("particles", state), self.name)
        if self.open_water:
            self.open_water.restore(unnest("open water", state))
        self._whitewater.restore(unnest("whitewater", state))
        self._stepper.impacts.remaining = float(state.get("impact", 0))
        self._stepper.pouring.top_ups, self._unmixed_seconds = int(state["pours"]), 0.0
