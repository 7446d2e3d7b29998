"""A liquid's inflows and outflows, through one substep."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

import numpy as np

from ....core.checks import Array
from ....core.lane_counts import LANES
from ...boundaries.sources import Inflow, Outflow
from ...boundaries.walls import Walls
from ...grid.layout import FRACTION, SURFACE
from ...grid.mac_grid import MacGrid
from ...substep import FluidSubstep
from .. import advection, seeding
from ..fields import LiquidFields
from ..particles import POSITION, LiquidParticles
from . import conveyor
from .draining import drained
from .mouths import Mouths
from .plug import LEAST_ROOM, ClosedFaces, Plug, plug_of, reaches_air

_MOST_IN_CELL = 24  # Particles that an inflow may press against a wall, before the rest are held back.
_HELD_BACK_SHARE = 0.2  # Of a substep's births, past which that is said.
_SEALED = (
    "has no room to pour",
    ": the space that it pours into is full and sealed, or its velocity points into a wall. It waits for room. "
    "Open a side, add an outflow, or turn it.",
)
_AGAINST_WALL = (
    "pours less than its speed gives",
    ", since part of it is pressed against a wall. Move it clear, or turn its velocity.",
)


class Pouring:
    """Call its steps in the order in which they stand.

    `top_ups` counts the times that an inflow without a velocity was refilled, and seeds their jitter.
    """

    def __init__(self, grid: MacGrid, particles: LiquidParticles, walls: Walls, fields: LiquidFields) -> None:
        self._grid, self._particles, self._walls, self._fields = grid, particles, walls, fields
        self.top_ups, self.mouths = 0, Mouths(grid, walls, fields)
        self._closed: ClosedFaces | None = None
        self._still_plugs: dict[Inflow, tuple[object, bytes, Plug]] = {}

    def fill(self, step: FluidSubstep, name: str) -> None:
        """Fill what is empty of each inflow. One without a velocity fills all that it is about to pass, too."""
        particles, grid, walls = self._particles, self._grid, self._walls
        self._unplugged = [inflow for inflow in step.sources(Inflow) if inflow.is_near_domain(step.start, step.end)]
        self._running = [inflow for inflow in self._unplugged if inflow.is_metered(step.start, step.end)]
        for inflow in self._unplugged:
            if inflow in self._running:
                added = conveyor.missing(inflow, step.start, particles, grid, walls)
            elif (region := inflow.swept_region(step.start, step.end, anchor=step.start)).inside.size:
                added = seeding.top_up(particles, region, grid, walls, self.top_ups)
                self.top_ups += 1
            else:
                continue
            if inflow.sets_velocity and (inflow not in self._running or not inflow.has_acted):
                inside = self._inside(inflow, step.start, particles.data[POSITION])
                particles.set_velocities(inside, inflow.velocities_at(particles.positions[inside], step.start))
            self._add(inflow, step, conveyor.Births(added, added, added, inflow.velocities_at(added, step.start)), name)
        for outflow in step.sources(Outflow):
            if not outflow.has_acted and outflow.is_near_domain(step.start, step.end):
                outflow.has_acted = bool(outflow.swept_region(step.start, step.end, anchor=step.start).inside.any())

    def _inside(self, inflow: Inflow, fraction: float, positions: Array) -> Array:
        """The particles whose (n, 4) `positions` are in its region, or if it is metered, in its mesh."""
        pose = inflow.pose(fraction)
        region, rows = pose.region, positions[: len(self._particles)]
        inside = seeding.found_in(rows, region.lower, region.inside)
        if inflow not in self._running or not region.inside.size or pose.hull[1].all():
            return inside
        doubtful = seeding.found_in(rows, region.lower, conveyor.grown(region.inside) & ~region.inside)
        return np.concatenate([inside, doubtful[pose.interior.contains(rows[doubtful, :3])]])

    @contextmanager
    def plugged(self, step: FluidSubstep) -> Iterator[None]:
        """Within it, outflows and metered inflows are boundaries of the flow. The fluid fractions must be known."""
        try:
            self.mouths.open(step)
            self._close_plugs(step)
            yield
        finally:
            if self._closed:
                self._closed.reopen()
            self._closed = None

    def _close_plugs(self, step: FluidSubstep) -> None:
        plugs = {inflow: plug for inflow in self._running if len((plug := self._plug(inflow, step)).faces)}
        self._unplugged = [inflow for inflow in self._unplugged if inflow not in plugs]
        if not plugs:
            return
        closed = self._closed = ClosedFaces(self._walls, np.concatenate([plug.faces for plug in plugs.values()]))
        fractions, first = self._fields.flow[FRACTION].ravel(), 0
        for inflow, plug in plugs.items():
            rows, first = slice(first, first + len(plug.faces)), first + len(plug.faces)
            closed.velocities[rows] = np.where(
                fractions[plug.neighbours] > SURFACE, plug.velocities, plug.free_velocities
            )
            outlets = plug.outlets[closed.openings[rows][plug.outlets] > 0]
            if len(plug.outlets) and not self._reaches_air(plug.neighbours[outlets]):
                closed.velocities[rows] = plug.idle_velocities
                self._running.remove(inflow)
                step.notify(f"{inflow.name} {_SEALED[0]}", _SEALED[1])
        self.constrain_plugs()

    def _plug(self, inflow: Inflow, step: FluidSubstep) -> Plug:
        pose, key = inflow.pose(step.start), np.append(inflow.own_velocity, inflow.is_moving).tobytes()
        if inflow.is_moving or (known := self._still_plugs.get(inflow)) is None or known[:2] != (pose, key):
            known = self._still_plugs[inflow] = pose, key, plug_of(inflow, step.start, self._grid)
        return known[2]

    @cached_property
    def _seen(self) -> Array:
        return self._grid.field(1, np.uint8).ravel()

    def _reaches_air(self, cells: Array) -> bool:
        stack, visited = np.empty((2, LANES * len(self._fields.runs) + LEAST_ROOM), np.int32)
        return bool(reaches_air(cells, self._fields.flow, self._walls.faces, self._seen, stack, visited))

    def impose_velocities(self, step: FluidSubstep) -> None:
        """Those of the inflows that have no plug, before the pressure acts."""
        for inflow in self._unplugged:
            inflow.impose_velocity(self._fields.flow, step.start, self._fields.runs)

    def constrain_plugs(self) -> None:
        """Give the plugs' velocities to the walls and the flow, again whenever either has been written over."""
        if self._closed:
            self._closed.drive()
            self._closed.constrain(self._fields.runs, self._fields.flow)

    def exchange(self, step: FluidSubstep, name: str) -> None:
        """Once the particles have moved: carry those within inflows, drain, and add those that were born."""
        particles, grid = self._particles, self._grid
        crowds = {inflow: self._carry(inflow, step) for inflow in self._running}
        dropped = list(crowds.values())
        for outflow in step.sources(Outflow):
            dropped.append(drained(outflow, particles.scratch[: len(particles)], particles.data[POSITION], step))
            dropped.append(self.mouths.swallowed(outflow, particles.data[POSITION, : len(particles)], step))
        particles.drop(np.concatenate([np.zeros(0, np.int32), *dropped]))
        for inflow, crowd in crowds.items():
            born = conveyor.births(inflow, step, grid, self._walls)
            if len(crowd) > max(_HELD_BACK_SHARE * len(born.ends), _MOST_IN_CELL):
                step.notify(f"{inflow.name} {_AGAINST_WALL[0]}", _AGAINST_WALL[1])
            inflow.has_acted |= bool(len(born.ends))
            ends, velocities = self._collided(born.origins, born.ends, born.velocities, step)
            kept = np.ones(len(ends), bool)
            for outflow in step.sources(Outflow):
                kept &= ~outflow.catches(born.origins, ends, step.start, step.end)
            self._add(inflow, step, conveyor.Births(born.places[kept], ends[kept], ends[kept], velocities[kept]), name)

    def _carry(self, inflow: Inflow, step: FluidSubstep) -> Array:
        """Move the particles that were inside it at its velocity. Returns those that a wall leaves no room for."""
        particles = self._particles
        inside = self._inside(inflow, step.start, particles.scratch)
        origins = particles.scratch[inside, :3]
        velocities = np.broadcast_to(inflow.velocities_at(origins, step.start, step.end), origins.shape)
        ends, velocities = self._collided(
            origins, origins + velocities * step.dt / self._grid.spacing, velocities, step
        )
        particles.positions[inside] = ends
        particles.set_velocities(inside, velocities)
        cells = ends.astype(np.int64) @ self._grid.strides
        order = np.argsort(cells, kind="stable")
        return inside[order[_MOST_IN_CELL:][cells[order[_MOST_IN_CELL:]] == cells[order[:-_MOST_IN_CELL]]]]

    def _collided(self, origins: Array, ends: Array, velocities: Array, step: FluidSubstep) -> tuple[Array, Array]:
        """The (n, 3) ends and velocities that the sides and colliders leave to these paths."""
        motion = self._fields.motion(step.dt, step.gravity)
        rows = np.zeros((3, len(ends), 4), np.float32)
        rows[0, :, :3], rows[1, :, :3], rows[2, :, :3] = ends, velocities, origins
        rows[::2] = np.clip(rows[::2], motion.lower, motion.upper)
        if len(self._walls.band) and len(ends):
            advection.resolve_collisions(np.array([0, len(ends)], np.int64), rows, rows[2], self._walls.bins, motion)
        return rows[0, :, :3], rows[1, :, :3]

    def _add(self, inflow: Inflow, step: FluidSubstep, born: conveyor.Births, name: str) -> None:
        if len(born.ends):
            inflow.has_acted = True
            self._particles.add(born.ends, born.velocities, name, inflow.attributes_at(born.places, step.start))
