"""All the surfaces that particles meet, as one mesh: the colliders, then the solids that other solvers move."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..checks import Array
from ..collider import Collider
from ..protocol import Solid, State, Substep

if TYPE_CHECKING:
    from ..world import World

LIST_MARGIN = 0.5  # Surfaces may travel this many cells before each block's triangles are listed again.
COLLIDER_RECOVERY = 20.0  # The rate (1/s) at which particles back out of a collider.
SOLID_RECOVERY = 0.25  # The share of an overlap with a solid that is undone in one substep of the world.


class Obstacles:
    """Follows the surfaces through one substep of the world, in the shorter ones of MPM.

    A solid has taken its substep already, so a stand-in goes over the same ground again, answering the particles'
    impulses as the solid says it would; `end` hands the solid their sum. The stand-in also gains, little by little, the
    velocity that the solid's own solver last added, so that a solid at rest on particles is at rest for both solvers.

    `edition` rises when blocks must list their triangles again.
    """

    def __init__(self, world: "World") -> None:
        self._world = world
        self._signature: list[Any] | None = None
        self._last_velocities: dict[int, Array] = {}
        self._travel = 0.0
        self.solids: dict[Solid, slice] = {}
        self.edition = 0

    def begin(self, substep: Substep) -> None:
        colliders, solids = self._world.things(Collider), self._world.things(Solid)
        signature = [(collider, collider.revision, collider.friction) for collider in colliders]
        self.in_motion = bool(solids) or any(collider.moving for collider in colliders)
        unmoved = signature == self._signature and all(
            c.vertices is v for c, v in zip(colliders, self._sources, strict=True)
        )
        if unmoved and not self.in_motion:
            return
        self._signature, self._sources = None if self.in_motion else signature, [c.vertices for c in colliders]
        self._travel, self.edition = 0.0, self.edition + 1
        self.solid_recovery = SOLID_RECOVERY / substep.dt

        parts = [self._follow_collider(collider, substep) for collider in colliders]
        parts += [self._follow_solid(solid, substep) for solid in solids]
        firsts = np.cumsum([0, *(len(part[0]) for part in parts)])
        self.vertices = np.concatenate([np.zeros((0, 3)), *(part[0] for part in parts)])
        self.velocities = np.concatenate([np.zeros((0, 3)), *(part[1] for part in parts)])
        shifted = (part[2] + first for part, first in zip(parts, firsts, strict=False))
        self.triangles = np.concatenate([np.zeros((0, 3), np.int32), *shifted]).astype(np.int32)
        self.first_solid_vertex = int(firsts[len(colliders)])
        self.solids = {solid: slice(firsts[k], firsts[k + 1]) for k, solid in enumerate(solids, len(colliders))}
        self._owners = [*colliders, *solids]
        self._sizes = [len(part[2]) for part in parts]
        self.moving = self._by_triangle([owner in self.solids or owner.moving for owner in self._owners], bool)
        rates = [self.solid_recovery if owner in self.solids else COLLIDER_RECOVERY for owner in self._owners]
        self.recoveries = self._by_triangle(rates, float)
        self.sides = np.zeros(len(self.triangles), np.uint8)
        self._impulses, self._gains = np.zeros_like(self.vertices), np.zeros_like(self.vertices)
        for index, (solid, span) in enumerate(self.solids.items()):
            last = self._last_velocities.get(index)
            if solid.active and last is not None and last.shape == self.velocities[span].shape:
                self._gains[span] = (self.velocities[span] - last) / substep.dt
        self.speed = top_speed(self.velocities)

    @staticmethod
    def _follow_collider(collider: Collider, substep: Substep) -> tuple[Array, Array, Array]:
        start = collider.vertices_at(substep.start)
        return start, (collider.vertices_at(substep.end) - start) / substep.dt, collider.triangles

    @staticmethod
    def _follow_solid(solid: Solid, substep: Substep) -> tuple[Array, Array, Array]:
        end, triangles = solid.surface()
        velocities = solid.surface_velocities() if solid.active else np.zeros_like(end)
        return end - substep.dt * velocities, velocities, triangles

    def _by_triangle(self, values: list[Any], kind: type) -> Array:
        return np.repeat(np.array(values, kind), np.array(self._sizes, int))

    def frictions(self, friction: float) -> Array:
        """For each triangle, against a body with this friction."""
        values = [np.sqrt(o.friction * friction) if o in self.solids else o.friction for o in self._owners]
        return self._by_triangle(values, float)

    def belonging_to(self, solids: list[Solid]) -> Array:
        return self._by_triangle([owner in solids for owner in self._owners], bool)

    def accelerate(self, dt: float) -> None:
        if self.solids:
            self.velocities += dt * self._gains

    def move(self, dt: float, cell: float) -> None:
        if self.in_motion:
            self.vertices += dt * self.velocities
            if self.solids:
                self.speed = top_speed(self.velocities)
            self._travel += dt * self.speed / cell
            if self._travel > LIST_MARGIN:
                self._travel, self.edition = 0.0, self.edition + 1

    def respond(self, impulses: Array) -> Array:
        response = np.zeros_like(impulses)
        for solid, span in self.solids.items():
            if solid.active and impulses[span].any():
                response[span] = solid.respond(impulses[span])
        return response

    def take(self, impulses: Array, response: Array) -> None:
        self._impulses += impulses
        self.velocities += response

    def end(self) -> None:
        self._last_velocities = {}
        for index, (solid, span) in enumerate(self.solids.items()):
            if solid.active and self._impulses[span].any():
                solid.apply_impulses(self._impulses[span])
                self._last_velocities[index] = solid.surface_velocities().copy()

    def state(self) -> State:
        return {str(index): velocities.copy() for index, velocities in self._last_velocities.items()}

    def restore(self, state: State) -> None:
        self._last_velocities = {int(index): velocities.copy() for index, velocities in state.items()}


def top_speed(velocities: Array) -> float:
    return float(np.sqrt(np.einsum("nd,nd->n", velocities, velocities).max(initial=0)))
