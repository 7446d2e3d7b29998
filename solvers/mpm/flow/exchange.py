"""Adds a body's poured particles, and removes its caught ones, several times in a step."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...core.checks import Array
from ...core.field import Field
from ...core.protocol import Body, Solid
from ...geometry.queries.sweeps import CHORD_TURN
from ...geometry.sampling.nozzle import crossing, crowded
from ...scene.collider import Collider
from ...scene.materials import Sand, Snow
from .nozzle_hold import NozzleHold
from .sink import Sink

if TYPE_CHECKING:
    from ...core.world import World
    from ..body import MpmBody

# Each exchange sorts the body's particles afresh, so there are as few as these lengths, in spacings, allow.
_SHORTEST_BATCH, _LONGEST_BATCH = 1.0, 4.0
_SINK_STRIDE = 6.0
_SUBSTEPS_PER_EXCHANGE = 16
_HELD_BATCHES = 2
_BLOCKED_SHARE, _FEW = 0.25, 8  # Of a step's births, and how many: to hold back more is worth a notice.
_MIN_GAP = 0.65  # In spacings. Packed material has few gaps as wide.


class Births(NamedTuple):
    """The n particles that a nozzle gives in one step."""

    fractions: Array  # (n,) of the step, at which each leaves
    places: Array  # (n, 3) in m, where
    velocities: Array  # (n, 3) in m/s
    upstream: Array  # (n, 3) unit vectors back into the nozzle
    speed: float  # m/s, of the stream past the nozzle
    attributes: Callable[[Array], dict[str, Array]] | None = None  # those of some rows


class Exchange:
    """`stream` is asked for its births as each step begins. `due` is the fraction of the step of the next exchange."""

    def __init__(self, body: "MpmBody") -> None:
        self.stream: Callable[[], Births | None] | None = None
        self.sinks: list[Sink] = []
        self.hold = NozzleHold()
        self.due = math.inf
        self._body = body
        self._world: World | None = None

    def begin_step(self, world: "World", cell: float) -> None:
        body = self._body
        self._world, self.due = None, math.inf
        if self.hold:
            self.hold.find(body.ids, world.time)
        self._births = self.stream() if self.stream and body.active else None
        if not body.active or not (self._births or self.sinks):
            return
        self._world, self._reached, self._start_time = world, 0.0, world.time
        self._earlier, self._held_back = body.positions.copy() if self.sinks else None, 0
        self._least = _SUBSTEPS_PER_EXCHANGE / body.estimate(world.dt, cell_size=cell).substeps
        self._is_held = not isinstance(body.material, Sand | Snow)
        # A fluid is solved after the particles, and goes by those that a cohesive body had as the step began.
        has_fluid = any(other.solver_type.order > body.solver_type.order for other in world.things(Body))
        is_coupled = has_fluid and body.has_coupling_surface
        self._batch = 1.0 if is_coupled else self._batch_fraction(world)
        if not is_coupled:
            self._schedule(world)

    def _batch_fraction(self, world: "World") -> float:
        if self._births is None or (not self._is_held and self._flies_free(world, self._births)):
            return 1.0
        per_spacing = self._body.spacing / (self._births.speed * world.dt)
        shortest = _SHORTEST_BATCH if self._is_held else _LONGEST_BATCH
        return min(max(shortest * per_spacing, self._least), _LONGEST_BATCH * per_spacing)

    def _flies_free(self, world: "World", births: Births) -> bool:
        """Whether nothing comes near the stream in this step. Loose grains then follow their parabolas exactly."""
        if world.things(Field | Solid) or self.sinks or not len(births.places):
            return False
        ages, body = (1 - births.fractions[:, None]) * world.dt, self._body
        ends = births.places + ages * (births.velocities + ages * world.gravity * body.gravity_scale / 2)
        path = np.vstack([births.places, ends])
        lower, upper = path.min(axis=0) - 2 * body.spacing, path.max(axis=0) + 2 * body.spacing
        for collider in world.things(Collider):
            least, most = collider.swept_box()
            if world.touching(body, collider) and (least < upper).all() and (most > lower).all():
                return False
        for other in self._neighbours(world):
            later = other.positions + world.dt * (other.velocities + world.dt * world.gravity * other.gravity_scale / 2)
            is_near = ((later > lower) & (later < upper)).all(axis=1)
            if is_near.any() and (other is not body or crowded(ends, later, _MIN_GAP * body.spacing).any()):
                return False
        return True

    def _neighbours(self, world: "World") -> list["MpmBody"]:
        """The particle bodies that it touches, itself among them."""
        bodies = (each for each in world.things(Body) if each.solver_type is self._body.solver_type)
        return [each for each in bodies if world.touching(self._body, each)]

    def _schedule(self, world: "World") -> None:
        """Split what is left of the step evenly."""
        longest, rest = self._batch, 1 - self._reached
        if self.sinks:
            travel = (self._body._particles.speed + math.hypot(*world.gravity) * world.dt) * world.dt
            longest = min(longest, max(_SINK_STRIDE * self._body.spacing / max(travel, 1e-30), self._least))
            longest = min(longest, *(CHORD_TURN / max(sink.mesh.turn, 1e-30) for sink in self.sinks))
        count = math.ceil(rest / longest - 1e-6)
        self.due = self._reached + rest / count if count > 1 else math.inf

    def run(self, fraction: float) -> None:
        """Catch up to this fraction of the step, which the body's particles have reached."""
        world, body = self._world, self._body
        assert world is not None
        if self._earlier is not None and body.particle_count:
            body.remove_particles(self._caught(self._earlier, body.positions, fraction))
        time = self._start_time + fraction * world.dt
        if self._births is not None:
            self.hold.find(body.ids, time)
            self._pour(world, self._births, fraction)
        if self.hold:
            self.hold.find(body.ids, time)
        self._reached = fraction
        if fraction < 1:
            self._earlier = body.positions.copy() if self.sinks else None
            self._schedule(world)

    def end_step(self) -> None:
        if self._world is not None:
            self.run(1.0)
            if self._births and self._held_back > max(_BLOCKED_SHARE * len(self._births.places), _FEW):
                sequel = ", since a surface or a pile is in its way. Leave more room under it, or pour more slowly."
                event = f"{self._body.name} pours less than its speed gives"
                self._world.notify(event, self._start_time + self._world.dt, sequel)
            self._world, self._births, self._earlier, self.due = None, None, None, math.inf

    def _caught(self, starts: Array, ends: Array, fraction: float) -> Array:
        caught = np.zeros(len(ends), bool)
        for sink in self.sinks:
            # A sink that turns takes chords of its own where the exchanges are too far apart.
            count = max(math.ceil(sink.mesh.turn * (fraction - self._reached) / (2 * CHORD_TURN)), 1)
            times, places = np.linspace(self._reached, fraction, count + 1).tolist(), starts
            for chord in range(count):
                last, places = places, starts + (ends - starts) * ((chord + 1) / count)
                caught |= sink.catches(last, places, times[chord], times[chord + 1], self._body.spacing)
        return caught

    def _pour(self, world: "World", births: Births, fraction: float) -> None:
        """Add those born since the last exchange, each as far along its way as it has come by now."""
        body = self._body
        rows = np.flatnonzero((births.fractions >= self._reached) & ((births.fractions < fraction) | (fraction == 1)))
        starts, velocities = births.places[rows], births.velocities[rows]
        ages = (fraction - births.fractions[rows, None]) * world.dt
        held = _HELD_BATCHES * max(self._batch * world.dt, body.spacing / births.speed)
        is_held = self._is_held and births.speed * self._batch * world.dt < 2 * _LONGEST_BATCH * body.spacing
        falls = world.gravity * body.gravity_scale * ages * (not is_held)
        ends = starts + ages * (velocities + falls / 2)
        self.hold.steer(body.positions, ends, velocities, births.upstream[rows])
        blocked = self._blocked(world, starts, ends, fraction)
        free, self._held_back = ~(blocked | self._caught(starts, ends, fraction)), self._held_back + int(blocked.sum())
        rows, attributes = rows[free], births.attributes(rows[free]) if births.attributes else None
        ids = body.add_particles(ends[free], (velocities + falls)[free], attributes=attributes)
        if is_held:
            releases = self._start_time + births.fractions[rows] * world.dt + held
            self.hold.add(ids, velocities[free], births.upstream[rows], releases)

    def _blocked(self, world: "World", starts: Array, ends: Array, fraction: float) -> Array:
        """(n,) which would pass through a surface, or end in a space that is full."""
        blocked, body = np.zeros(len(ends), bool), self._body
        for other in self._neighbours(world):
            blocked |= crowded(ends, other.positions, _MIN_GAP * other.spacing)
        for obstacle in world.things(Collider | Solid):
            if world.touching(body, obstacle):
                vertices, triangles = obstacle.surface()
                vertices = obstacle.vertices_at(fraction) if isinstance(obstacle, Collider) else vertices
                blocked |= crossing(vertices, triangles, starts, ends)
        return blocked
