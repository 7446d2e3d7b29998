"""One body's share of a substep."""

import math
from typing import TYPE_CHECKING

import numpy as np

from ..core.checks import Array
from ..core.contact_log import PARTICLES, TIES
from ..core.errors import PliantError
from ..core.field import Field
from ..core.protocol import Solid, Substep, Thing
from ..scene.collider import Collider
from ..scene.materials import Goo, Sand, Snow
from . import particle_targets
from .constitutive.parameters import parameters_of
from .contact import projected_jacobi
from .contact.adhesion import LAYER_RADII, AdhesiveContacts
from .contact.collider_bins import ColliderBins
from .contact.constraints import ParticleConstraints
from .contact.obstacles import Obstacles
from .contact.rows import ANCHORS
from .contact.tallies import ObstacleTallies
from .estimate import WAVE_COURANT, rest_stiffness, stable_substep
from .grid import damping
from .grid.nodes import NodeGrid
from .grid.particles import VOLUME_ERRORS
from .packing.measurement import measure_volume_errors
from .sleep import Sleep

if TYPE_CHECKING:
    from ..core.world import World
    from .body import MpmBody

MOTION_COURANT = 0.4
PACKING_SUBSTEPS = 32  # The packing of sand and goo is measured once in this many.
FIELD_BATCH = 1 << 16
_FIELD_CHANNEL = "pulls"  # The accelerations from force fields, under the name that saved states have.


class BodyStepper:
    """Holds what is derived from a body's particles and can be built again: its grid and its collider bins."""

    def __init__(self, body: "MpmBody", world: "World", obstacles: Obstacles) -> None:
        self.body, self._world, self._obstacles = body, world, obstacles
        self._particles, self._attachments = body._particles, body._attachments
        self._grid: NodeGrid | None = None
        self._collider_bins: ColliderBins | None = None
        self._seen: tuple[object, ...] = ()
        self._touches, self._ties = ObstacleTallies(body, PARTICLES), ObstacleTallies(body, TIES)
        self._sleep = Sleep(self._particles, obstacles)

    @property
    def grid(self) -> NodeGrid:
        assert self._grid is not None
        return self._grid

    def begin(self) -> None:
        """Read the settings that hold for a substep of the world."""
        body = self.body
        body._absorb_edits()
        self._acceleration = body.gravity_scale * self._world.gravity + body.force / body.mass
        is_powder = isinstance(body.material, Sand) and body.material.packing_pressure > 0
        self._keeps_volume = isinstance(body.material, Sand | Goo) and not is_powder
        if not self._keeps_volume:
            self._particles.channels.pop(VOLUME_ERRORS, None)
        self._pin_speed = particle_targets.pin_speed(body.targets, self._world.dt)

    def begin_tallies(self) -> None:
        """Call as a step begins."""
        self.number = self._world.number_of(self.body)
        self._touches.begin(self.number)
        self._ties.begin(self.number)
        self._sleep.begin_tallies(self.number, self.body.particle_mass, self.body.spacing)

    def tallies(self) -> list[Array]:
        """Of what obstacles have given its particles in this step."""
        return [self._touches.tallies, self._ties.tallies, *self._sleep.tallies()]

    def holds(self, solid: Solid) -> bool:
        return self._attachments.holds(solid)

    def touches(self, thing: Thing) -> bool:
        return self._world.touching(self.body, thing) and not self._attachments.suspends_contact(thing)

    def update_ignored(self) -> None:
        """Note which obstacles it passes through, once they have begun a substep of the world."""
        self._ignored = [owner for owner in self._obstacles.owners if not self.touches(owner)]
        if self._could_lie_still():
            colliders = self._world.things(Collider)
            settings = self.body.material, [each in self._ignored for each in colliders]
            self._sleep.allow(self._acceleration, settings, colliders)
        else:
            self._sleep.forbid()

    def _could_lie_still(self) -> bool:
        """Whether it is a bed that only weight and contact act on. Goo creeps, however slowly."""
        body, targets = self.body, self.body.targets
        if not isinstance(body.material, Sand | Snow) or body.material.damping or not self._acceleration.any():
            return False
        is_held = len(targets.pinned) or targets.goal.any() or targets.grab is not None or self._attachments
        return not (is_held or self._world.things(Field))

    @property
    def may_sleep(self) -> bool:
        return self._sleep.is_allowed

    def speed(self, cell: float) -> float:
        """The most that a particle is likely to reach before it has crossed a cell, in m/s."""
        return max(self._particles.speed, self._pin_speed) + math.sqrt(math.hypot(*self._acceleration) * cell)

    def longest_substep(self, cell: float, other_speed: float) -> float:
        wave = stable_substep(self.body.material, cell, self._particles.stiffening)
        return 1 / math.hypot(1 / wave, (self.speed(cell) + other_speed) / (MOTION_COURANT * cell))

    def sort(self, cell: float) -> None:
        self.body._absorb_edits()
        if self._particles.layout is None or self._particles.needs_sorting:
            self._grid = self._collider_bins = None  # Sorting needs their memory.
            self._seen = ()
        layout = self._particles.pack(cell, self.body.name)
        if self._grid is None or self._grid.layout is not layout:
            self._grid = NodeGrid(self._particles, layout, self.body.name)

    def clear_fields(self) -> None:
        self._particles.channels.pop(_FIELD_CHANNEL, None)

    def sample_fields(self, time: float, dt: float) -> None:
        """Note each particle's acceleration in the force fields, which then holds for `dt`."""
        particles = self._particles
        accelerations, velocities = particles.tiles(_FIELD_CHANNEL), particles.channels["velocities"]
        for first in range(0, particles.count, FIELD_BATCH):
            slots = particles.slots[first : first + FIELD_BATCH]
            place = slots >> 4, slice(None), slots & 15
            motion = particles.positions_at(slots), velocities[place].astype(float)
            accelerations[place] = self._world.field_acceleration(*motion, time, dt=dt)

    def find_contacts(self, dt: float, in_touch: list[Array]) -> None:
        """First wakes what is disturbed. `in_touch` has the blocks that meet other bodies of particles."""
        body, obstacles, cell = self.body, self._obstacles, self._particles.cell
        self._contacts: list[ParticleConstraints] = []
        self._max_travel = 1e30
        seen = (self.grid, obstacles.revision, body.friction, self._ignored)
        if seen != self._seen:
            self._collider_bins = ColliderBins(self.grid, obstacles, body.friction, self._ignored, body.name)
            self._seen = seen
        assert self._collider_bins is not None
        is_stirred = self.may_sleep and obstacles.in_motion
        self._sleep.wake(self.grid, [*in_touch, self._collider_bins.near_motion] if is_stirred else in_touch)
        if self._collider_bins.empty:
            return
        # A particle that finds no surface in reach is kept to a move that cannot take it through one.
        radius = min(body.spacing / (2 * cell), 0.5)
        self._max_travel = radius + 1.5 * dt * self.speed(cell) / cell
        reach = self._max_travel + dt * obstacles.speed / cell + 0.02
        if obstacles.adhesions is not None:
            reach = max(reach, LAYER_RADII * radius)
        rows = self._contact_rows = self._collider_bins.contacts(dt, radius, reach)
        if obstacles.solids and (coupled := rows.ids[:, ANCHORS] >= obstacles.first_solid_vertex).any():
            self._contacts.append(ParticleConstraints(rows.select(coupled), "solid_forces"))
            rows = rows.select(~coupled)
        if len(rows.ids) and obstacles.adhesions is not None:
            layer = radius * cell, body.material.density * body.spacing
            self._contacts.append(AdhesiveContacts(rows, "collider_forces", obstacles.adhesions, *layer))
        elif len(rows.ids):
            self._contacts.append(ParticleConstraints(rows, "collider_forces"))

    def particles_to_grid(self, dt: float, two_sided: Array | None) -> None:
        body, particles, material = self.body, self._particles, self.body.material
        if self._collider_bins is not None:
            self._collider_bins.cut_grid(two_sided)
        self._carried = self._attachments.carried_momenta(particles, self._obstacles, body.particle_mass)
        if _FIELD_CHANNEL in particles.channels:
            particles.channels["velocities"] += np.float32(dt) * particles.channels[_FIELD_CHANNEL]
        if material.damping:
            loss = -math.expm1(-material.damping * dt)
            damping.damp(self.grid.layout.tiling, particles.tile_channels(), particles.cell, loss)
        actuation = None if body._fibres is None else body._fibres.actuation
        stiffest = self.grid.particles_to_grid(parameters_of(material), actuation, dt * self._acceleration, dt)
        least = particles.stiffening if self._sleep.has_sleepers else 1.0  # The stiffest may be among them.
        particles.stiffening = max(stiffest / rest_stiffness(material), least)
        self._sleep.bear(self.grid, dt)

    @property
    def is_packing_due(self) -> bool:
        return self._keeps_volume and self._particles.substeps % PACKING_SUBSTEPS == PACKING_SUBSTEPS - 1

    def measure_packing(self, mixed_in: list[tuple[Array, Array]]) -> None:
        measure_volume_errors(self.grid, self._obstacles, self._collider_bins, self.body.particle_volume, mixed_in)

    def apply_constraints(self, substep: Substep) -> None:
        """Change the nodes' velocities, the hardest constraints last."""
        body, particles, obstacles, grid, dt = self.body, self._particles, self._obstacles, self.grid, substep.dt
        particle_targets.apply_springs(body.targets, grid, substep, body.pin_strength, body.goal_strength)
        if body.exchange.hold:
            body.exchange.hold.apply(grid, substep)
        tolerance, converged = self._world.tolerance, True
        if self._attachments:
            crossing = WAVE_COURANT * particles.cell / math.sqrt(rest_stiffness(body.material))
            converged = self._attachments.apply(
                grid, dt, obstacles, body.particle_mass, crossing, tolerance, self._ties
            )
        for rows in self._contacts:
            if rows.channel == "solid_forces":
                converged &= rows.solve_coupled(grid, dt, obstacles, body.particle_mass, tolerance)
            else:
                rows.solve(grid, dt, obstacles.velocities if obstacles.in_motion else None)
            self._touches.add(rows, grid, obstacles)
        if len(body.targets.pinned) and body.pin_strength == 1:
            particle_targets.apply_rigid_pins(body.targets, grid, substep)
        if not converged:
            self._world.notify(
                f"The forces between {body.name} and the solids that it meets did not converge",
                substep.time + dt,
                ", so particles may slip or sink into them. Look for what crushes it, or raise the substeps.",
            )

    def grid_to_particles(self, substep: Substep) -> None:
        body, particles, obstacles, dt = self.body, self._particles, self._obstacles, substep.dt
        self.grid.grid_to_particles(dt, self._max_travel)
        if not math.isfinite(particles.speed + particles.stiffening):
            raise PliantError(
                f"{body.name} blew up {self._world.name_time(substep.time + dt)}: its motion is NaN or infinite. "
                "Look for forces, pins or colliders that crush it, or raise the substeps."
            )
        if self._contacts:
            positions, scale = particles.channels["positions"], dt / particles.cell
            particles.needs_sorting |= projected_jacobi.project_positions(
                *self._contact_rows, obstacles.velocities, scale, positions
            )
        self._sleep.end_substep(self.grid, dt, self._contacts)
        if self._carried is not None:
            # The solid has paid for this gain once through its own inertia, and again through the ties.
            gain = self._attachments.carried_momenta(particles, obstacles, body.particle_mass) - self._carried
            obstacles.apply_impulses(gain, obstacles.respond(gain))
