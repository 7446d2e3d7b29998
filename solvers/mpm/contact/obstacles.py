"""All the surfaces that particles meet, as one mesh: the colliders, then the solids that other solvers move."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core.checks import Array
from ...core.protocol import Solid, Substep, Thing
from ...scene.collider import Collider
from ...scene.trajectory import Trajectory, turning_surface
from .detection import ObstacleMesh
from .predictor import ForcePredictor

if TYPE_CHECKING:
    from ...core.world import World

LIST_MARGIN = 0.5  # Surfaces may travel this many cells before each block's triangles are listed again.


class Obstacles:
    """Follows the surfaces through one substep of the world, in the shorter ones of MPM.

    A solid has taken its substep already, so a copy of its surface retraces that path, answering the particles'
    impulses as the solid says it would; `end` hands the solid their sum. The solid went that way under the forces of
    the `predictor`, which the copy gives back as it gets the true ones, so the two end at the same velocity.

    A solid that is not active is moved from outside, so it is followed as a collider is, from where it was last seen.
    Whatever turns goes along its arcs, a chord in each substep of MPM.

    `revision` rises when blocks must list their triangles again. `adhesions` has each vertex's in Pa, if any has one.
    """

    def __init__(self, world: "World") -> None:
        self._world = world
        self._signature: list[Any] | None = None
        self.predictor = ForcePredictor(world)
        self._sources: list[Array] = []
        self._travel = 0.0
        self.solids: dict[Solid, slice] = {}
        self.revision = 0
        self._last_positions: dict[Solid, Array] = {}

    def note_inactive_solids(self) -> None:
        """Call before each step."""
        self._last_positions = {solid: solid.surface()[0] for solid in self._world.things(Solid) if not solid.active}

    def begin(self, substep: Substep) -> None:
        colliders, solids = self._world.things(Collider), self._world.things(Solid)
        signature = [(c, c.revision, c.friction, c.adhesion, self._world.number_of(c)) for c in colliders]
        self.in_motion = bool(solids) or any(collider.moving for collider in colliders)
        unmoved = signature == self._signature and all(
            c.vertices is v for c, v in zip(colliders, self._sources, strict=True)
        )
        if unmoved and not self.in_motion:
            return
        self._signature, self._sources = None if self.in_motion else signature, [c.vertices for c in colliders]
        self._travel, self.revision = 0.0, self.revision + 1
        self._arcs: dict[Thing, Callable[[float], Array]] = {}  # The vertices at a fraction of the world's step.
        self._arc_speed = 0.0

        parts = [self._follow_collider(collider, substep) for collider in colliders]
        parts += [self._follow_solid(solid, substep) for solid in solids]
        firsts = np.cumsum([0, *(len(part[0]) for part in parts)], dtype=np.int64)
        self.vertices = np.concatenate([np.zeros((0, 3)), *(part[0] for part in parts)])
        self.velocities = np.concatenate([np.zeros((0, 3)), *(part[1] for part in parts)])
        shifted = (part[2] + first for part, first in zip(parts, firsts, strict=False))
        self.triangles = np.concatenate([np.zeros((0, 3), np.int32), *shifted]).astype(np.int32)
        self.first_solid_vertex = int(firsts[len(colliders)])
        self.owners = [*colliders, *solids]
        self.vertex_ends = firsts[1:]
        adhesions = np.array([each.adhesion for each in colliders] + [0.0] * len(solids))
        self.adhesions = np.repeat(adhesions, np.diff(firsts)) if adhesions.any() else None
        self.numbers = np.array(list(map(self._world.number_of, self.owners)), np.int64)
        self._rows = {owner: slice(firsts[k], firsts[k + 1]) for k, owner in enumerate(self.owners)}
        self.solids = {solid: self._rows[solid] for solid in solids}
        self._sizes = [len(part[2]) for part in parts]
        self._triangle_owners = self._by_triangle(list(range(len(parts))), np.int64)
        self.first_solid_triangle = sum(self._sizes[: len(colliders)])
        self.moving = self._by_triangle([owner in self.solids or owner.moving for owner in self.owners], bool)
        self.occupied_sides = np.zeros((2, len(self.triangles)), bool)
        self._impulses, self._accelerations = np.zeros_like(self.vertices), np.zeros_like(self.vertices)
        for solid, span in self.solids.items():
            if (predicted := self.predictor.accelerations(solid)) is not None:
                self._accelerations[span] = -predicted
        self.speed = max(top_speed(self.velocities), self._arc_speed)

    def _follow_collider(self, collider: Collider, substep: Substep) -> tuple[Array, Array, Array]:
        if not collider.moves_straight:
            self._arcs[collider] = collider.vertices_at
            self._arc_speed = max(self._arc_speed, collider.travel / self._world.dt)
        start = collider.vertices_at(substep.start)
        return start, (collider.vertices_at(substep.end) - start) / substep.dt, collider.triangles

    def _follow_solid(self, solid: Solid, substep: Substep) -> tuple[Array, Array, Array]:
        end, triangles = solid.surface()
        if solid.active:
            velocities = solid.surface_velocities()
        else:
            start, self._last_positions[solid] = self._last_positions.get(solid, end), end
            velocities = (end - start) / substep.dt
            if trajectory := turning_surface(start, end, triangles):
                self._follow_turn(solid, trajectory, substep)
        return end - substep.dt * velocities, velocities, triangles

    def _follow_turn(self, solid: Solid, trajectory: Trajectory, substep: Substep) -> None:
        self._arcs[solid] = lambda fraction: trajectory.at((fraction - substep.start) / (substep.end - substep.start))
        self._arc_speed = max(self._arc_speed, trajectory.travel / substep.dt)

    def _by_triangle(self, values: list[Any], kind: type) -> Array:
        return np.repeat(np.array(values, kind), np.array(self._sizes, np.int64))

    def mesh(self, frictions: Array) -> ObstacleMesh:
        first_solid, sides = self.first_solid_triangle, self.occupied_sides
        return ObstacleMesh(self.vertices, self.triangles, self.moving, frictions, first_solid, sides)

    def frictions(self, friction: float) -> Array:
        """For each triangle, against a body with this friction."""
        values = [np.sqrt(o.friction * friction) if o in self.solids else o.friction for o in self.owners]
        return self._by_triangle(values, float)

    def belonging_to(self, things: list[Thing]) -> Array:
        return self._by_triangle([owner in things for owner in self.owners], bool)

    def spread_to_meshes(self, flags: Array) -> Array:
        """Spreads each triangle's flag to the rest of its mesh."""
        meshes = np.zeros(len(self.owners), bool)
        meshes[self._triangle_owners[flags]] = True
        return meshes[self._triangle_owners]

    def set_velocities(self, substep: Substep) -> None:
        """Call before each substep of MPM."""
        if self.solids:
            self.velocities += substep.dt * self._accelerations
        for owner, vertices_at in self._arcs.items():
            rows = self._rows[owner]
            self.velocities[rows] = (vertices_at(substep.end) - self.vertices[rows]) / substep.dt

    def move(self, dt: float, cell: float) -> None:
        if self.in_motion:
            self.vertices += dt * self.velocities
            if self.solids:
                self.speed = max(top_speed(self.velocities), self._arc_speed)
            self._travel += dt * self.speed / cell
            if self._travel > LIST_MARGIN:
                self._travel, self.revision = 0.0, self.revision + 1

    def respond(self, impulses: Array) -> Array:
        response = np.zeros_like(impulses)
        for solid, span in self.solids.items():
            if solid.active and impulses[span].any():
                response[span] = solid.respond(impulses[span])
        return response

    def apply_impulses(self, impulses: Array, response: Array) -> None:
        """`response` is what `respond` gave for them."""
        self._impulses += impulses
        self.velocities += response

    def end(self) -> None:
        impulses = {solid: self._impulses[span] for solid, span in self.solids.items() if solid.active}
        self.predictor.correct({solid: each for solid, each in impulses.items() if each.any()})


def top_speed(velocities: Array) -> float:
    return float(np.sqrt(np.einsum("nd,nd->n", velocities, velocities).max(initial=0)))
