"""What liquid and smoke share: the box and its sides, the sources, the colliders, and the choice of substeps."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ..core import checks
from ..core.checks import Array, Checked
from ..core.errors import PliantError
from ..core.limits import MAX_SUBSTEPS, refuse_past
from ..core.protocol import Body, Solver, State, Substep, Thing, nest, unnest
from ..geometry.primitives import box
from ..scene.collider import Collider
from .boundaries.containers import Placement, is_vessel, losses
from .boundaries.narrow_band import closed_interior
from .boundaries.sides import Side
from .boundaries.sources import Outflow, Source
from .boundaries.walls import Obstacle, Walls
from .coupling.one_way import OneWayCoupling, cells_along
from .coupling.tank import Tank
from .external_forces import ExternalForces
from .grid.layout import PAD
from .grid.mac_grid import SIDES, MacGrid
from .pressure.projection import BlowUp, Projection
from .stirrer import Stirrer
from .substep import FluidSubstep

if TYPE_CHECKING:
    from ..core.world import World

SIDE_KINDS = ("closed", "open", "slip")
_COLLIDER_TRAVEL = 1.0  # Cells in a substep.
_COLLIDER_TURN = 0.25  # rad in a substep, for a mesh whose vertices are all outside the domain.
_BLOW_UP_SPEED = 1e8  # m/s

Kind = TypeVar("Kind", bound=Source)


class Domain(Body):
    """A box of fluid."""

    cfl = Checked(partial(checks.number, least=0.05, most=4))
    """The CFL number: how many cells the fluid may cross in a substep, from 0.05 to 4. The default is 3."""
    tolerance = Checked(partial(checks.number, least=1e-10, most=0.1))
    """The pressure solve's relative residual, from 1e-10 to 0.1. The default is 1e-6 for liquid and 1e-4 for smoke."""
    viscosity = Checked(checks.non_negative)
    """Dynamic, in Pa·s, for a liquid (honey has about 50); kinematic, in m²/s, for smoke. The default is 0."""
    stats: dict[str, float]
    """The `substeps` of the last step, and the `pressure_iterations` and `pressure_residual` of its last solve."""

    def __init__(self, grid: MacGrid, name: str) -> None:
        super().__init__()
        self.name, self.cfl, self.tolerance = name, 3.0, 1e-6
        self.stats = {"substeps": 0, "pressure_iterations": 0, "pressure_residual": 0.0}
        self._grid = grid
        self._sides = [Side()] * len(SIDES)
        self._sources: list[Source] = []
        self._stirrer = Stirrer(grid)
        self._walls = Walls(grid)
        self._projection = Projection(grid, self._walls)
        self._coupling = OneWayCoupling(grid, self)
        self._fills: list[Placement] = []
        self._unjudged: list[Placement] = []
        self._is_container = np.zeros(0, bool)
        self._has_new_fluid = False
        self._substeps = 0

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of cells along the box's x, y and z."""
        return self._grid.counts

    @property
    def cell_size(self) -> float:
        """The width of a cell along the box's longest side, in m."""
        return self._grid.cell

    @property
    def cell_transform(self) -> Array:
        """The (4, 4) matrix from the indices of a cell to its centre in world space, in m."""
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = (
            self._grid.rotation * self._grid.spacing,
            self._grid.to_world(np.full(3, PAD + 0.5)),
        )
        return matrix

    def set_side(self, side: str, kind: str, *, velocity: ArrayLike = (0, 0, 0)) -> None:
        """Make a side, "-x" to "+z" along the box's axes, "closed", "open", or closed but free of drag: "slip".

        All start closed. Fluid that passes an open side is gone. A closed side may slide in its own plane, like a belt,
        at the (3,) `velocity`, in m/s along the box's axes. An upright side of a flooded liquid may also be "water".
        """
        index = SIDES.index(checks.choice(side, f"{self.name}'s side", SIDES))
        kind = checks.choice(kind, f"The kind of {self.name}'s side", self._side_kinds(index))
        sliding = checks.vector(velocity, f"The velocity of {self.name}'s side")
        if sliding[index // 2] or (sliding.any() and kind != "closed"):
            raise PliantError(f"{self.name}'s side {side} can only slide along itself, when closed. Use a collider.")
        self._sides[index] = Side(kind, tuple(sliding))

    def _side_kinds(self, index: int) -> tuple[str, ...]:
        return SIDE_KINDS

    def drain(
        self, vertices: ArrayLike, triangles: ArrayLike, *, name: str = "The outflow", scattered: bool = False
    ) -> Outflow:
        """Remove the fluid that meets a mesh of (v, 3) `vertices` in m and (t, 3) `triangles`, at every step.

        The mesh may be flat, and may be moved in or grown later. It returns the outflow, which you may switch off with
        `enabled` or move with `move_to`. `name` is what errors call it. In a `scattered` mesh, such as particles make,
        a part that is smaller than a cell acts as one cell.
        """
        return self._add_source(Outflow, vertices, triangles, name, scattered)

    def _add_source(
        self, kind: Callable[..., Kind], vertices: ArrayLike, triangles: ArrayLike, name: str, scattered: bool
    ) -> Kind:
        source = kind(self._grid, vertices, triangles, name, self.name, scattered=scattered)
        source.seed = len(self._sources)
        self._sources.append(source)
        self._has_new_fluid |= source.feeds
        self._unjudged += _placements([source])
        return source

    def _register_fluid(self, placed: Placement) -> None:
        """Note where fluid appears, so that a collider round it is known to be a container."""
        self._fills.append(placed)
        self._unjudged.append(placed)
        self._has_new_fluid = True

    def _enabled(self, kind: type[Kind]) -> list[Kind]:
        return [source for source in self._sources if isinstance(source, kind) and source.enabled]

    def drag_to(self, point: ArrayLike) -> None:
        """Move the sphere that `grab` put in the fluid to the (3,) `point`, in m, during the next step."""
        if not self._stirrer.is_held:
            super().drag_to(point)
        self._stirrer.move_to(self._grid.to_cells(checks.vector(point, "The point")))

    def release(self) -> None:
        """Take away the sphere that `grab` put in the fluid, if any."""
        self._stirrer.release()

    def check_sensed(self, other: Thing) -> None:
        if not self._coupling.pushes(other):
            raise PliantError(
                f"The force between {self.name} and {other.name} is not known, since that is only a wall to it. "
                "A liquid's force is known on soft bodies, rigid bodies, robots and particles that hold together. "
                "In place of a collider, use a rigid body that is not active."
            )

    def begin_substep(self, world: "World", substep: Substep) -> None:
        if self.active:
            self._coupling.begin_substep(world, substep)

    def advance(self, world: "World", substep: Substep) -> Iterator[None]:
        """Catch up with the bodies, if this substep of the world ends a coupling interval."""
        if (interval := self._coupling.accumulate(world, substep)) is not None:
            try:
                yield from self._subcycle(world, interval)
            except BlowUp:
                way_out = "Look for extreme forces or speeds, or colliders that crush it."
                raise PliantError(f"{self.name} blew up. {way_out}") from None
            self._coupling.end_interval(world, interval)

    def _subcycle(self, world: "World", interval: Substep) -> Iterator[None]:
        """Cross the interval in as many substeps as the flow needs. Their length is chosen afresh after each one."""
        colliders = self._colliders(world)
        self._watch_sources(world, interval)
        if self._unjudged or len(colliders) != len(self._is_container):
            self._find_containers(world, colliders)
        gravity = self.gravity_scale * world.gravity @ self._grid.rotation
        body_limit = interval.dt * self._max_body_travel() / max(self._coupling.travel(), 1e-9)
        boundary_limit = min(self._boundary_limit(colliders, world.dt), body_limit)
        rest, done = interval, 0.0
        while True:
            max_speed = self._max_speed()
            count = self._substep_count(rest.dt, min(self._stable_time_step(max_speed, gravity), boundary_limit))
            dt, end = rest.dt / count, rest.end - (rest.end - rest.start) * (count - 1) / count
            substep, reached = Substep(rest.time, dt, rest.start, end), done + dt / interval.dt
            self._update_walls(colliders, substep, done, reached)
            yield from self._substep(self._fluid_substep(world, substep, gravity, max_speed))
            self._end_substep()
            if count == 1:
                return
            rest, done = Substep(rest.time + dt, rest.dt - dt, end, rest.end), reached

    def _colliders(self, world: "World") -> list[Collider]:
        return [each for each in world.things(Collider) if not isinstance(each, Tank) and world.touching(self, each)]

    def _substep_count(self, duration: float, longest: float) -> int:
        count = max(1, math.ceil(duration / longest - 1e-6))
        way_out = "Lower its resolution, its speeds or its surface tension, or shorten the step."
        refuse_past(MAX_SUBSTEPS, self._substeps + count, f"substeps of {self.name} in one step", way_out)
        return count

    def _update_walls(self, colliders: list[Collider], substep: Substep, first: float, last: float) -> None:
        """`first` and `last` are the fractions of the coupling interval that the substep spans."""
        obstacles, start, end = [], substep.start, substep.end
        for each, is_container in zip(colliders, self._is_container, strict=True):
            poses = each.vertices_at(start), each.vertices_at(end)
            tangents = None if each.moves_straight else (end - start) * each.velocities_at(start)
            obstacles.append(Obstacle(*poses, each.triangles, is_container, tangents=tangents))
        obstacles += [mesh.between(first, last) for mesh in self._coupling.swept_meshes]
        self._walls.update(self._sides, obstacles, substep.dt)

    def _fluid_substep(self, world: "World", substep: Substep, gravity: Array, max_speed: float) -> FluidSubstep:
        return FluidSubstep(
            dt=substep.dt,
            start=substep.start,
            end=substep.end,
            gravity=gravity,
            max_speed=max_speed,
            forces=ExternalForces(self._grid, self._stirrer, world, substep),
            enabled_sources=self._enabled(Source),
            has_new_fluid=self._has_new_fluid,
            notify=lambda event, sequel: world.notify(event, substep.time + substep.dt, sequel),
            pressure_tolerance=min(max(self.tolerance * world.tolerance, 1e-10), 0.1),
            colliders=self._colliders(world),
        )

    def _end_substep(self) -> None:
        self.stats.update(pressure_iterations=self._projection.iterations, pressure_residual=self._projection.residual)
        self._has_new_fluid = False
        self._substeps += 1

    def _watch_sources(self, world: "World", interval: Substep) -> None:
        """Note those that arrive, and name those that start where they can do nothing."""
        for source in self._sources:
            source.step_seconds = world.dt
            if source.arrives(interval.start) or source.arrives(interval.end):
                self._unjudged += _placements([source])
            if not (source.may_wait or source.is_moving or world.time) and (fault := source.why_idle()):
                world.notify(f"{source.name} {fault[0][:-1]}", 0.0, f", and does nothing there. {fault[1]}")

    def _find_containers(self, world: "World", colliders: list[Collider]) -> None:
        """A closed collider with a source inside it is a container, and not a solid. It stays one when it moves."""
        fresh = judged = self._unjudged
        if len(colliders) != len(self._is_container):
            self._is_container, judged = np.zeros(len(colliders), bool), [*self._fills, *_placements(self._sources)]
        up, closed = (-world.gravity if world.gravity.any() else np.eye(3)[2]) @ self._grid.rotation, []
        for index, collider in enumerate(colliders):
            if interior := closed_interior(self._grid.mesh_to_cells(collider.vertices), collider.triangles):
                self._is_container[index] |= any(is_vessel(interior, placed.probes, up) for placed in judged)
                closed.append((collider.name, interior, bool(self._is_container[index])))
        found = [notice for placed in fresh for notice in losses(placed, self.name, closed)]
        world.notices += [notice for notice in dict.fromkeys(found) if notice not in world.notices]
        self._unjudged = []

    def _boundary_limit(self, colliders: list[Collider], step: float) -> float:
        """The longest substep, in s, in which colliders, sources, sides and the stirrer do not outrun the cells."""
        grid, travel = self._grid, 1e-9
        for collider in (each for each in colliders if each.moving):
            travel = max(travel, cells_along(grid, collider.vertices_at, collider.chord_count) / _COLLIDER_TRAVEL)
            if collider.turn and self._coupling.reaches(box(*collider.swept_box())[0]):
                travel = max(travel, collider.turn / _COLLIDER_TURN)
        speeds = [np.abs(self._stirrer.velocity(step)).max(), *(np.abs(side.velocity).max() for side in self._sides)]
        for source in self._enabled(Source):
            distance = source.travel()
            speeds.append(distance / step * source.feeds)  # A trail is laid in short lengths, each falling in its turn.
            if distance and source.region(0).has_slight_parts:  # With longer strides they would leave dotted trails.
                travel = max(travel, distance / grid.cell)
        return step / max(travel, max(speeds) * step / (self.cfl * grid.cell))

    def _max_body_travel(self) -> float:
        """How many cells a body may cross in a substep."""
        return _COLLIDER_TRAVEL

    def _cfl_limit(self, speed: float, acceleration: float) -> float:
        """The CFL time step, allowing for the speed that `acceleration` adds during it."""
        if not speed < _BLOW_UP_SPEED:
            raise BlowUp
        reach = self.cfl * float(self._grid.spacing.min())
        return 2 * reach / max(speed + math.sqrt(speed**2 + 4 * acceleration * reach), 1e-30)

    @abstractmethod
    def _max_speed(self) -> float:
        """The fluid's greatest speed along any of the box's axes, in m/s."""

    @abstractmethod
    def _stable_time_step(self, max_speed: float, gravity: Array) -> float:
        """The longest substep that the fluid itself allows, in s. `gravity` is along the box's axes."""

    @abstractmethod
    def _substep(self, step: FluidSubstep) -> Iterator[None]:
        """Take one substep, with the walls in place."""

    def end_step(self) -> None:
        self.stats["substeps"], self._substeps = self._substeps, 0
        self._stirrer.end_step()
        for source in self._sources:
            source.end_step()

    def state(self) -> State:
        state = {
            "hollow": self._is_container.copy(),
            "new": np.array(self._has_new_fluid),
            "shape": np.array(self.shape, np.int64),
        }
        for index, source in enumerate(self._sources):
            state |= nest(f"source {index}", source.state())
        # Saved states use these keys, so they stay.
        return state | nest("hand", self._stirrer.state()) | nest("guests", self._coupling.state())

    def restore(self, state: State) -> None:
        if tuple(state["shape"]) != self.shape:
            raise ValueError("The state is of another grid.")
        self._is_container, self._has_new_fluid, self._substeps = state["hollow"].copy(), bool(state["new"]), 0
        self._stirrer.restore(unnest("hand", state))
        self._coupling.restore(unnest("guests", state))
        self._projection.clear_pressure()
        for index, source in enumerate(self._sources):
            if saved := unnest(f"source {index}", state):
                source.restore(saved)
        self._unjudged = [*self._fills, *_placements(self._sources)] if self._has_new_fluid else []


def _placements(sources: list[Source]) -> list[Placement]:
    return [Placement(each.name, each.probes, is_once=False) for each in sources if each.feeds and len(each.probes)]


class DomainSolver(Solver):
    """Domains of a kind do not touch each other, so each takes its own substeps."""

    def domains(self) -> list[Any]:
        return [domain for domain in self.world.things(Domain) if domain.solver_type is type(self)]

    def begin_substep(self, substep: Substep) -> None:
        for domain in self.domains():
            domain.begin_substep(self.world, substep)

    def advance(self, substep: Substep) -> Iterator[None]:
        for domain in self.domains():
            if domain.active:
                yield from domain.advance(self.world, substep)
