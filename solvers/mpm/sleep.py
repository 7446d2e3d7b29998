"""Lets the blocks of a bed of sand or snow sleep where nothing happens, so that it costs only where it is disturbed.

A block sleeps once neither it nor any neighbour has been stirred for a while. So a rim of blocks that are still, but
awake, always lies between what moves and what sleeps. The rim feels the sleepers' mass, stress and contact forces as
they were, and so stays in balance. Whatever reaches it stirs it, which wakes the next blocks ahead of the motion.
"""

import math
import zlib
from collections.abc import Sequence

import numpy as np

from ..core.checks import Array
from ..core.contact_log import PARTICLES, tallies_of
from ..kernels.jit import lean_kernel
from ..kernels.simd import lane, load, pack, peek, store
from ..scene.collider import Collider
from .contact import rows
from .contact.constraints import ParticleConstraints
from .contact.obstacles import Obstacles
from .grid.nodes import NodeGrid
from .grid.particles import MpmParticles
from .grid.rest import COLLIDER, FORCE, NORMAL, PLACE, RestRecord
from .grid.stencils import corner_at, node_index, stencil_weights

STIRRING_TRAVEL = 0.01  # In cells.
QUIET_FALL = 2.0  # A block must be quiet for as long as it would take to fall this many cells.
_SUBSTEPS_BETWEEN_SLEEPS = 8
_MOVING = -1  # In place of a collider's checksum.
_FIRST_KEY = 1 << 40  # Of the sleepers' tallies; those below are particles'.


class Sleep:
    """For one body. All that lasts from step to step is in its particles' `rest`."""

    def __init__(self, particles: MpmParticles, obstacles: Obstacles) -> None:
        self._particles, self._obstacles = particles, obstacles
        self._grid: NodeGrid | None = None
        self._checksums: dict[Collider, tuple[Array, Array, int]] = {}
        self._settings: int | None = None
        self._is_changed = True
        self._since: Array = np.zeros(0)  # s into the tallies, from which each of the sleepers' contacts has lasted

    @property
    def has_sleepers(self) -> bool:
        return self._particles.rest is not None and bool(self._particles.rest.is_asleep.any())

    def forbid(self) -> None:
        self._settings, self._is_changed = None, True

    def allow(self, acceleration: Array, settings: object, colliders: Sequence[Collider]) -> None:
        """All wake if the `settings` have another `repr` than before, or a collider changed other than by moving."""
        self._acceleration, self._colliders, self._is_changed = math.hypot(*acceleration), colliders, True
        surfaces = [(float(each.friction), float(each.adhesion)) for each in colliders]
        self._settings = zlib.crc32(repr((acceleration.tolist(), settings, surfaces)).encode())

    def _checksum(self, collider: Collider) -> int:
        known = self._checksums.get(collider)
        if known is None or known[0] is not collider.vertices or known[1] is not collider.triangles:
            checksum = zlib.crc32(collider.vertices.tobytes(), zlib.crc32(collider.triangles.tobytes()))
            known = self._checksums[collider] = collider.vertices, collider.triangles, checksum
        return known[2]

    def _compare_conditions(self, record: RestRecord, settings: int) -> None:
        """What keeps moving is left out, as it stirs the blocks near it."""
        before, now = record.conditions.tolist(), [zlib.crc32(np.float64(self._particles.cell).tobytes(), settings)]
        for index, collider in enumerate(self._colliders, 1):
            now.append(
                _MOVING if collider.moving and before[index : index + 1] == [_MOVING] else self._checksum(collider)
            )
        if now != before:
            record.quiet[:] = 0
        record.conditions = np.array(now, np.int64)
        record.conditions[1:][np.array([each.moving for each in self._colliders], bool)] = _MOVING
        self._checksums = {each: self._checksums[each] for each in self._colliders if each in self._checksums}

    @property
    def is_allowed(self) -> bool:
        return self._settings is not None

    def wake(self, grid: NodeGrid, disturbed: Sequence[Array]) -> None:
        """Call as a substep begins. `disturbed` has indices or masks of the blocks that other things are near."""
        particles, keys = self._particles, grid.layout.keys
        if self._settings is None:
            if particles.rest is not None:
                self._drop_contacts(particles.rest, particles.rest.is_asleep)
                grid.set_asleep(np.zeros(len(keys), bool))
            particles.rest = self._grid = None
            return
        record = particles.rest = particles.rest or RestRecord(keys)
        if grid is not self._grid:
            self._adopt(record, grid)
        if self._is_changed:
            self._compare_conditions(record, self._settings)
            self._is_changed = False
        for blocks in disturbed:
            record.quiet[blocks] = 0
        if record.is_asleep.any() and (woken := record.is_asleep & ~self._drowsy(record, grid)).any():
            self._drop_contacts(record, woken)
            self._tell(record, grid)

    def _adopt(self, record: RestRecord, grid: NodeGrid) -> None:
        if not np.array_equal(record.keys, grid.layout.keys):
            places = record.places_in(grid.layout.keys)
            if (is_gone := places < 0).any():
                record.stir_round(record.keys[is_gone])
                self._drop_contacts(record, is_gone)
            record.carry_over(grid.layout.keys, places)
        self._grid, self._restless, self._borne = grid, b"", record.contacts[:0]
        if record.is_asleep.any():
            self._tell(record, grid)

    def _drowsy(self, record: RestRecord, grid: NodeGrid) -> Array:
        """(B,) true for the blocks that share no node with one that was lately stirred."""
        restless = record.quiet < math.sqrt(2 * QUIET_FALL * self._particles.cell / self._acceleration)
        if (seen := restless.tobytes()) != self._restless:
            arena_nodes, reached = grid.layout.arena_nodes, np.zeros(len(grid.layout.node_keys), bool)
            reached[arena_nodes[restless]] = True
            self._restless, self._last_drowsy = seen, ~reached[arena_nodes].any(axis=1)
        return self._last_drowsy

    def _tell(self, record: RestRecord, grid: NodeGrid) -> None:
        grid.set_asleep(record.is_asleep)
        is_felt = np.zeros(len(record.keys), bool)
        is_felt[grid.feeding.items] = True
        chosen = is_felt[record.contact_blocks]
        self._borne, self._borne_blocks = record.contacts[chosen], record.contact_blocks[chosen]

    def bear(self, grid: NodeGrid, dt: float) -> None:
        """Give the rim's nodes the forces with which colliders bear the sleepers next to it."""
        if self._grid is not None and len(self._borne):
            apply_forces(self._borne, self._borne_blocks, dt, grid.layout.arena_nodes, grid.nodes)

    def end_substep(self, grid: NodeGrid, dt: float, contacts: Sequence[ParticleConstraints]) -> None:
        particles, record = self._particles, self._particles.rest
        self._elapsed += dt
        if record is None:
            return
        record.travel += (dt / particles.cell) * grid.speeds
        record.quiet += dt
        is_stirred = record.travel > STIRRING_TRAVEL
        is_stirred[grid.twinned] = True  # Only the blocks that are awake show which walls have material on both sides.
        record.travel[is_stirred] = record.quiet[is_stirred] = 0
        if (
            particles.substeps % _SUBSTEPS_BETWEEN_SLEEPS
            or not (tired := self._drowsy(record, grid) & ~record.is_asleep).any()
        ):
            return
        for solved in contacts:
            self._keep_contacts(record, grid, solved, tired, dt)
        tiles = tired[grid.layout.tiling.tile_blocks]
        particles.channels["velocities"][tiles] = particles.channels["gradients"][tiles] = grid.speeds[tired] = 0
        record.is_asleep |= tired
        self._tell(record, grid)

    def _keep_contacts(
        self, record: RestRecord, grid: NodeGrid, solved: ParticleConstraints, tired: Array, dt: float
    ) -> None:
        blocks = grid.layout.tiling.tile_blocks[solved.ids[:, rows.SLOT] >> 4]
        chosen = tired[blocks] & solved.impulses.any(axis=1)
        slots, anchors = solved.ids[chosen, rows.SLOT], solved.ids[chosen, rows.ANCHORS]
        columns = [
            self._particles.channels["positions"][slots >> 4, :, slots & 15],
            solved.rows[chosen, rows.NORMAL : rows.NORMAL + 3],
            solved.impulses[chosen, :3] / dt,
            np.searchsorted(self._obstacles.vertex_ends, anchors, side="right"),
        ]
        record.contacts = np.concatenate([record.contacts, np.column_stack(columns).astype(np.float32)])
        record.contact_blocks = np.concatenate([record.contact_blocks, blocks[chosen]])
        self._since = np.concatenate([self._since, np.full(len(slots), self._elapsed)])

    def _drop_contacts(self, record: RestRecord, woken: Array) -> None:
        dropped = woken[record.contact_blocks]
        self._tally(record, dropped)
        record.contacts, record.contact_blocks = record.contacts[~dropped], record.contact_blocks[~dropped]
        record.is_asleep, self._since = record.is_asleep & ~woken, self._since[~dropped]

    def begin_tallies(self, number: int, mass: float, spacing: float) -> None:
        """For the body of this number, with particles of this mass and spacing."""
        record = self._particles.rest
        self._number, self._mass, self._spacing, self._elapsed = number, mass, spacing, 0.0
        self._since = np.zeros(0 if record is None else len(record.contacts))
        self._tallies: list[Array] = []

    def tallies(self) -> list[Array]:
        """Of what colliders have given the sleepers. Call it once, as the tallies end."""
        if (record := self._particles.rest) is not None:
            self._tally(record, np.ones(len(record.contacts), bool))
        return self._tallies

    def _tally(self, record: RestRecord, chosen: Array) -> None:
        if not (chosen := chosen & (self._since < self._elapsed)).any():
            return
        contacts, cell = record.contacts[chosen].astype(np.float64), self._particles.cell
        normals = contacts[:, NORMAL : NORMAL + 3]
        centres = cell * (4.0 * record.keys[record.contact_blocks[chosen]] + contacts[:, PLACE : PLACE + 3])
        impulses = self._mass * (self._elapsed - self._since[chosen, None]) * contacts[:, FORCE : FORCE + 3]
        keys = _FIRST_KEY + sum(map(len, self._tallies)) + np.arange(len(contacts), dtype=np.int64)
        points = centres - min(self._spacing, cell) / 2 * normals
        self._tallies.append(tallies := tallies_of(PARTICLES, (self._number, 0), keys, points, normals, impulses))
        tallies["second"] = self._obstacles.numbers[contacts[:, COLLIDER].astype(np.int64)]


@lean_kernel
def apply_forces(contacts: Array, blocks: Array, dt: float, arena_nodes: Array, nodes: Array) -> None:
    for row in range(len(contacts)):
        corner, offset = corner_at(contacts[row, PLACE], contacts[row, PLACE + 1], contacts[row, PLACE + 2])
        force = pack((contacts[row, FORCE], contacts[row, FORCE + 1], contacts[row, FORCE + 2], np.float32(0)))
        weights = stencil_weights(offset, 0), stencil_weights(offset, 16)
        for node in range(27):
            at, weight = node_index(arena_nodes, blocks[row], corner, node), lane(weights[node >> 4], node & 15)
            store(nodes, at, load(nodes, at, 4) + force * (dt * weight / max(peek(nodes, at + 3), weight, 1e-20)))
