"""Two-way coupling of a liquid and the bodies in it, within one pressure solve (Batty, Bertails and Bridson 2007)."""

import math
from typing import TYPE_CHECKING

import numpy as np

from ...core.checks import Array
from ...core.contact_log import LIQUID, tallies_of
from ...core.protocol import Body, State, Substep, Thing, nest, unnest
from ...geometry.triangles import vertex_normals
from ...scene.collider import Collider
from ...scene.trajectory import turning_surface
from ..boundaries.narrow_band import NarrowBand
from ..boundaries.walls import Walls
from ..grid.layout import FRACTION
from ..grid.mac_grid import MacGrid
from .coupled_body import CoupledBody
from .flotsam import Flotsam, is_flotsam
from .one_way import OneWayCoupling, SweptMesh
from .patches import find_patches

if TYPE_CHECKING:
    from ...core.world import World

_LONGEST_INTERVAL = 1 / 60  # s


class TwoWayCoupling(OneWayCoupling):
    """`wet` lists the coupled bodies that the liquid touches in its present substep."""

    def __init__(self, grid: MacGrid, fluid: Body, walls: Walls) -> None:
        super().__init__(grid, fluid)
        self._walls = walls
        self._coupled_bodies: dict[Body, CoupledBody] = {}
        self._body_numbers: list[int] = []
        self._saved: State = {}
        self._predicted_time = 0.0
        self.wet: list[CoupledBody] = []

    def _nearby_bodies(self, world: "World") -> list[Body]:
        """The bodies that may reach the domain within a step."""
        near = []
        for body in self._bodies(world):
            if body.has_coupling_surface:
                speed = np.abs(body.sample_velocities()).max(initial=0)
                if self.reaches(body.sample_points(), 2 * world.dt * (speed + world.dt * math.hypot(*world.gravity))):
                    near.append(body)
        return near

    def longest_substep(self, world: "World") -> float:
        """That the coupled bodies may take, in s."""
        intervals = [body.longest_coupling_interval(world) for body in self._coupled_bodies if body.active]
        shortest = min(intervals, default=math.inf)
        return min(shortest, _LONGEST_INTERVAL) if shortest < math.inf else math.inf

    def _longest_interval(self, world: "World") -> float:
        return min(super()._longest_interval(world), _LONGEST_INTERVAL if self._coupled_bodies else math.inf)

    def begin_substep(self, world: "World", substep: Substep) -> None:
        if self._interval is None and substep.start:
            for coupled in self._coupled_bodies.values():
                coupled.start = coupled.solid.surface()[0]
        # When a substep is retaken in halves, this takes back what the whole one was given.
        for coupled in self._coupled_bodies.values():
            coupled.apply_predicted_forces(substep.dt - self._predicted_time)
        self._predicted_time = substep.dt

    def begin_step(self, world: "World") -> None:
        """Couple to the bodies that are near."""
        known, bodies, near = self._coupled_bodies, world.things(Body), self._nearby_bodies(world)
        self._coupled_bodies, self._body_numbers = {}, [bodies.index(body) for body in near]
        for number, body in zip(self._body_numbers, near, strict=True):
            old, saved = known.get(body), unnest(str(number), self._saved)
            previous = old.state() if old else saved
            solid = old.solid if old else body.coupling_surface(unnest("wrapping", saved))
            if not solid.fits_body():
                solid, previous = body.coupling_surface({}), {}
            kind = Flotsam if body.active and is_flotsam(self._grid, solid) else CoupledBody
            coupled = self._coupled_bodies[body] = kind(self._grid, solid)
            if previous and previous["forces"].shape == coupled.forces.shape:
                coupled.restore(previous)
        self._saved = {}

    def accumulate(self, world: "World", substep: Substep) -> Substep | None:
        self._predicted_time = 0.0
        return super().accumulate(world, substep)

    def _sweep_meshes(self, world: "World", interval: Substep) -> list[SweptMesh]:
        ways = [(coupled.start, *coupled.solid.surface()) for coupled in self._resolved()]
        return [SweptMesh(*way, turning_surface(*way)) for way in ways]

    def _resolved(self) -> list[CoupledBody]:
        return [coupled for coupled in self._coupled_bodies.values() if not isinstance(coupled, Flotsam)]

    def _flotsam(self) -> list[Flotsam]:
        return [coupled for coupled in self._coupled_bodies.values() if isinstance(coupled, Flotsam)]

    def _by_obstacle_index(self) -> list[tuple[int, CoupledBody]]:
        """Bodies come last among the walls' obstacles."""
        resolved = self._resolved()
        return list(enumerate(resolved, self._walls.obstacle_count - len(resolved)))

    def narrow_bands(self) -> list[NarrowBand]:
        return [self._walls.narrow_band(index) for index, _ in self._by_obstacle_index()]

    def begin_fluid_substep(
        self, flow: Array, dt: float, density: float, gravity: Array, by_cell: Array | None = None
    ) -> None:
        """Find where each body is wet, from the fractions in `flow`, and flood the cracks under it there.

        `by_cell` has each cell's relative viscosity and density, if those vary.
        """
        for index, coupled in self._by_obstacle_index():
            patches = find_patches(self._grid, self._walls, index, flow, gravity)
            if patches is not None:
                flow[FRACTION].ravel()[patches.flooded_cells] = 1
            coupled.begin_fluid_substep(patches, flow, dt, density, gravity, by_cell)
        for small in self._flotsam():
            small.begin_fluid_substep(None, flow, dt, density, gravity)
        self.wet = [coupled for coupled in self._coupled_bodies.values() if coupled.patches is not None]
        self.set_wall_velocities()

    def set_wall_velocities(self, *, scale: float = 1.0) -> None:
        """Give the walls of the wet bodies their velocities, times `scale`."""
        if self.wet:
            rotation = self._grid.rotation
            self._walls.set_velocities(
                {k: scale * each.velocities @ rotation for k, each in self._by_obstacle_index() if each in self.wet}
            )

    def nearby_surfaces(self, world: "World") -> dict[Thing, tuple[Array, Array]]:
        """The vertices, in m, and the triangles of each body that it is or will be coupled to."""
        surfaces: dict[Thing, tuple[Array, Array]] = {}
        for body in self._nearby_bodies(world):
            if coupled := self._coupled_bodies.get(body):
                solid = coupled.solid
            else:
                saved = unnest(str(world.things(Body).index(body)), self._saved)
                solid = body.coupling_surface(unnest("wrapping", saved))
            surfaces[body] = solid.surface() if solid.fits_body() else body.surface()
        return surfaces

    def carry_flotsam(
        self, flow: Array, dt: float, liquid: tuple[float, float], gravity: Array, by_cell: Array | None
    ) -> None:
        """Call once the flow is projected. `liquid` is the viscosity and the density that `by_cell` is relative to."""
        for small in self._flotsam():
            small.drift(flow, dt, liquid, gravity, by_cell)

    def end_fluid_substep(self) -> None:
        for coupled in self._coupled_bodies.values():
            coupled.end_fluid_substep()

    def pushes(self, thing: Thing) -> bool:
        bodies = [each for each in thing.members() if isinstance(each, Body)]
        return not isinstance(thing, Collider) and all(body.has_coupling_surface for body in bodies)

    def end_interval(self, world: "World", interval: Substep) -> None:
        for body, coupled in self._coupled_bodies.items():
            impulses = coupled.end_interval(interval.dt)
            if len(wet := np.flatnonzero(impulses.any(axis=1))):
                vertices, numbers = coupled.solid.surface()[0], (world.number_of(body), world.number_of(self._fluid))
                inward = -vertex_normals(vertices, coupled.triangles)[wet]
                world.contact_log.pending.append(tallies_of(LIQUID, numbers, wet, vertices[wet], inward, impulses[wet]))

    def state(self) -> State:
        state = {name: array.copy() for name, array in self._saved.items()}
        for number, coupled in zip(self._body_numbers, self._coupled_bodies.values(), strict=True):
            state |= nest(str(number), coupled.state() | nest("wrapping", coupled.solid.surface_state()))
        return state

    def restore(self, state: State) -> None:
        super().restore(state)
        self._coupled_bodies, self._body_numbers, self._predicted_time, self.wet = {}, [], 0.0, []
        self._saved = {name: array.copy() for name, array in state.items()}
