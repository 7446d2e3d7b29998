"""Sums what particles get from obstacles and from each other over a step, for `World.contacts`."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...contact.tally import NO_TALLY, add_to_tally, begin_tally, find_tally
from ...core.checks import Array
from ...core.contact_log import PARTICLES, TALLY, tallies_of
from ...kernels.fixed_types import FixedTypes
from ...kernels.jit import lean_kernel
from ...kernels.records import lower_bound
from ...kernels.vector import dot, plus_times, times
from ..grid.layout import Tiling
from ..grid.nodes import NodeGrid
from .constraints import ParticleConstraints
from .obstacles import Obstacles
from .rows import ANCHORS, NORMAL, SLOT

if TYPE_CHECKING:
    from ..body import MpmBody

NODE_SUMS = 6
"""For each node that two bodies share: the impulse on the first for each kg of its particles, then its part along the
normal."""
_NO_TALLIES = np.zeros(0, TALLY)
_KEY_STEPS = 1 << np.array([42, 21, 0], np.int64)


class _Book(NamedTuple):
    tallies: Array
    latest: Array  # (n,) int32, the end of each particle's chain of tallies
    particles: Array  # (slots,) int32, the particle in each
    source: int
    number: int  # the body's
    mass: float  # kg, of a particle
    radius: float  # m, likewise
    cell: float  # m


class ObstacleTallies:
    """One for each particle of a body and each obstacle that it touches, or is tied to, in one step."""

    def __init__(self, body: "MpmBody", source: int) -> None:
        self._body, self._source = body, source
        self._tallies, self._count, self._latest = _NO_TALLIES, 0, np.zeros(0, np.int32)

    def begin(self, number: int) -> None:
        """Start afresh, for the body of this number. The last tallies are left to whoever has them."""
        if self._count:
            self._latest[self.tallies["key"]] = NO_TALLY
        self._number, self._tallies, self._count = number, _NO_TALLIES, 0

    def add(self, solved: ParticleConstraints, grid: NodeGrid, obstacles: Obstacles) -> None:
        particles, body = grid.particles, self._body
        if len(self._latest) != particles.count:
            self._latest = np.full(particles.count, NO_TALLY, np.int32)
        if (needed := self._count + len(solved.ids)) > len(self._tallies):
            old, self._tallies = self._tallies, np.empty(2 * needed, TALLY)
            self._tallies[: self._count] = old[: self._count]
        sizes = float(body.particle_mass), min(body.spacing, particles.cell) / 2, float(particles.cell)
        book = _Book(self._tallies, self._latest, particles.in_slots(), self._source, self._number, *sizes)
        rows, owners = (solved.rows, solved.ids, solved.impulses), (obstacles.vertex_ends, obstacles.numbers)
        self._count = _add_rows.call(
            book, self._count, rows, owners, particles.channels["positions"], grid.layout.tiling
        )

    @property
    def tallies(self) -> Array:
        return self._tallies[: self._count]


@FixedTypes
@lean_kernel
def _add_rows(
    book: _Book,
    count: int,
    solved: tuple[Array, Array, Array],
    owners: tuple[Array, Array],
    positions: Array,
    tiling: Tiling,
) -> int:
    """Gives the new count of tallies."""
    (rows, ids, impulses), (vertex_ends, numbers) = solved, owners
    for row in range(len(ids)):
        impulse = np.float64(impulses[row, 0]), np.float64(impulses[row, 1]), np.float64(impulses[row, 2])
        if dot(impulse, impulse) == 0:
            continue
        slot, other = ids[row, SLOT], numbers[lower_bound(vertex_ends, np.int64(ids[row, ANCHORS] + 1), np.int64(0))]
        particle = np.int64(book.particles[slot])
        latest = np.int64(book.latest[particle])
        at = find_tally(book.tallies, latest, book.source, other, particle)
        if at == NO_TALLY:
            begin_tally(book.tallies[count], book.source, book.number, other, particle, latest)
            at = book.latest[particle] = count
            count += 1
        tile, lane, keys = slot >> 4, slot & 15, tiling.keys
        block = tiling.tile_blocks[tile]
        centre = (
            4.0 * keys[block, 0] + positions[tile, 0, lane],
            4.0 * keys[block, 1] + positions[tile, 1, lane],
            4.0 * keys[block, 2] + positions[tile, 2, lane],
        )
        normal = np.float64(rows[row, NORMAL]), np.float64(rows[row, NORMAL + 1]), np.float64(rows[row, NORMAL + 2])
        point = plus_times(times(book.cell, centre), -book.radius, normal)
        add_to_tally(book.tallies[at], point, normal, times(book.mass, impulse))
    return count


class NodeTallies:
    """For the B node blocks, at these (B, 3) `keys`, that the bodies of these `numbers` share until either is sorted.

    `sums` is (B, 64, NODE_SUMS), and `mass` that of a particle of the first, in kg.
    """

    def __init__(self, numbers: tuple[int, int], keys: Array, cell: float, mass: float) -> None:
        self._numbers, self._keys, self._cell, self._mass = numbers, keys, cell, mass
        self.sums = np.zeros((len(keys), 64, NODE_SUMS), np.float32)

    @property
    def tallies(self) -> Array:
        blocks, nodes = np.nonzero(np.einsum("bnd,bnd->bn", self.sums, self.sums))
        cells = 4 * self._keys[blocks].astype(np.int64) + np.column_stack([nodes >> 4, nodes >> 2 & 3, nodes & 3])
        sums = self.sums[blocks, nodes].astype(np.float64)
        normals = sums[:, 3:] / np.maximum(np.linalg.norm(sums[:, 3:], axis=1, keepdims=True), 1e-300)
        impulses = self._mass * sums[:, :3]
        return tallies_of(PARTICLES, self._numbers, cells @ _KEY_STEPS, self._cell * cells, normals, impulses)
