"""The particles of a liquid."""

import math

import numpy as np
from scipy import ndimage

from ...core import memory
from ...core.checks import Array
from ...core.lane_counts import LANES
from ...core.limits import MAX_PARTICLES, refuse_past
from ...core.protocol import State, nest, unnest
from ...scene.attributes.table import AttributeTable
from ...scene.attributes.values import Newborn
from ..grid.estimate import BYTES_PER_PARTICLE
from ..grid.layout import PAD
from ..grid.mac_grid import MacGrid, as_floats
from ..grid.runs import Runs
from . import particle_kernels as kernels
from .particle_kernels import TILE

POSITION, VELOCITY = range(2)
PARTICLES_PER_CHUNK = 8192
_SORTS_PER_REORDER = 6
_FEWER = "Lower its resolution, or add an outflow."


class LiquidParticles:
    """`data` is laid out as `transfers` describes, and is kept roughly in the grid's order.

    `birth_order` is each particle's place in the order of creation, which is the one that users see. `scratch` has a
    (4,) row for each.
    """

    def __init__(self, grid: MacGrid, planes: int) -> None:
        self._grid = grid
        self.data = np.zeros((planes, 0, 4), np.float32)
        self.scratch = np.zeros((0, 4), np.float32)
        self.birth_order = np.zeros(0, np.int32)
        self.attributes = AttributeTable()
        self._sorts = 0

    def __len__(self) -> int:
        return len(self.birth_order)

    @property
    def positions(self) -> Array:
        """A view, in cells."""
        return self.data[POSITION, : len(self), :3]

    @property
    def velocities(self) -> Array:
        """A view, in m/s along the box's axes."""
        return self.data[VELOCITY, : len(self), :3]

    def set_velocities(self, which: Array | slice, velocities: Array) -> None:
        """Their derivatives become zero, and their fluid fraction one."""
        self.data[VELOCITY:, which] = 0
        self.data[VELOCITY, which, :3] = velocities
        self.data[VELOCITY, which, 3] = 1

    def reserve(self, count: int, name: str) -> None:
        """Make room for `count` more."""
        needed = len(self) + count
        refuse_past(MAX_PARTICLES, needed, f"particles in {name}", _FEWER)
        if needed > self.data.shape[1]:
            # Planes a whole number of pages apart would fight over the same sets of the cache.
            capacity = max(needed, len(self) * 5 // 4) // 256 * 256 + 276
            memory.require(BYTES_PER_PARTICLE * capacity, f"For {needed:,} particles, {name}", _FEWER)
            data = np.zeros((len(self.data), capacity, 4), np.float32)
            data[:, : len(self)] = self.data[:, : len(self)]
            self.data, self.scratch = data, np.zeros((capacity, 4), np.float32)

    def free_memory(self) -> None:
        self.scratch = np.zeros(self.scratch.shape, np.float32)

    def add(self, positions: Array, velocities: Array, name: str, newborn: Newborn | None = None) -> None:
        self.reserve(len(positions), name)
        self.attributes.append(len(positions), newborn, name)
        new = slice(len(self), len(self) + len(positions))
        self.birth_order = np.append(self.birth_order, np.arange(new.start, new.stop, dtype=np.int32))
        self.data[POSITION, new, :3] = positions
        self.set_velocities(new, velocities)

    def keep(self, kept: Array) -> None:
        """Drop all but the particles that the rising int32 indices name."""
        if len(kept) < len(self):
            kernels.reorder(self.data, kept, self.scratch)
            survives = np.zeros(len(self), bool)
            survives[self.birth_order[kept]] = True
            survivors = np.cumsum(survives, dtype=np.int32)
            self.birth_order = survivors[self.birth_order[kept]] - np.int32(1)
            self.attributes.take(kept)
            self.attributes.renumber(survivors)

    def drop(self, dropped: Array) -> None:
        if len(dropped):
            self.keep(np.delete(np.arange(len(self), dtype=np.int32), dropped))

    def within(self, lower: Array, upper: Array) -> Array:
        """The indices of those in a box, which is in cells."""
        found = np.empty(len(self), np.int32)
        return found[: kernels.find_within(self.data, as_floats([*lower, -1, *upper, 1]), found)]

    def max_speed(self, min_fraction: float) -> float:
        return float(kernels.max_speed(self.data, len(self), min_fraction))

    def export_plane(
        self, plane: int, matrix: Array, dtype: type, *, origin: Array, in_birth_order: bool = True
    ) -> Array:
        """(n, 3), in order of birth or as they are stored: a plane's rows times `matrix`, plus `origin`."""
        result: Array = np.empty((len(self), 3), dtype)
        affine = np.zeros((4, 4))
        affine[:3, :3], affine[3, :3] = matrix, origin
        birth_order = self.birth_order if in_birth_order else np.arange(len(self), dtype=np.int32)
        kernels.export_plane(self.data, plane, birth_order, affine, result)
        return result

    def sort(self) -> tuple[Array, list[Array], Runs]:
        """An order by tile, the edges of each colour's chunks in that order, and the runs around the particles."""
        depth, rows, width = self._grid.shape
        tiles = (4, -(-depth // (2 * TILE[2])), -(-rows // (2 * TILE[1])), width // TILE[0])
        offsets, order = np.zeros(math.prod(tiles) + 2, np.int32), np.empty(len(self), np.int32)
        kernels.sort_into_tiles(self.data, tiles, self.scratch.ravel().view(np.int32), offsets, order)
        if self._sorts % _SORTS_PER_REORDER == 0:
            kernels.reorder(self.data, order, self.scratch)
            self.attributes.take(order)
            self.birth_order, order = self.birth_order[order], np.arange(len(self), dtype=np.int32)
        self._sorts += 1
        row_starts, row_count = offsets[: -1 : tiles[3]].astype(np.int64), tiles[1] * tiles[2]
        colours = []
        for colour in range(4):
            starts = row_starts[colour * row_count : (colour + 1) * row_count + 1]
            is_first = np.diff(starts[:-1] // PARTICLES_PER_CHUNK, prepend=-1) > 0
            colours.append(np.append(starts[:-1][is_first], starts[-1]))
        occupied = np.diff(offsets[:-1]).reshape(2, 2, *tiles[1:]).transpose(2, 0, 3, 1, 4) > 0
        return order, colours, self._runs_around(occupied.reshape(2 * tiles[1], 2 * tiles[2], tiles[3]))

    def _runs_around(self, occupied: Array) -> Runs:
        depth, rows, _ = self._grid.shape
        active = ndimage.maximum_filter(occupied, 3).repeat(TILE[2], 0)[:depth].repeat(TILE[1], 1)[:, :rows]
        active[:2] = active[-2:] = active[:, :2] = active[:, -2:] = False
        return Runs(np.flatnonzero(active) * LANES, self._grid.shape)

    def state(self) -> State:
        """Planes of zeros, as at the start, are left out: at 256³ each is 400 MB."""
        used = self.data[:, : len(self)]
        state = {f"plane {k}": plane[:, :3].copy() for k, plane in enumerate(used) if not k or plane[:, :3].any()}
        state |= nest("attributes", self.attributes.state())
        return state | {
            "fractions": used[VELOCITY, :, 3].copy(),
            "ranks": self.birth_order.copy(),
            "sorts": np.array(self._sorts, np.int64),
        }

    def restore(self, state: State, name: str) -> None:
        positions, birth_order = state["plane 0"], state["ranks"]
        is_permutation = np.array_equal(np.bincount(birth_order, minlength=len(birth_order)), np.ones(len(birth_order)))
        if not (
            is_permutation and (positions >= PAD - 1).all() and (positions <= np.add(self._grid.counts, PAD + 1)).all()
        ):
            raise ValueError("The particles do not fit the grid.")
        self.attributes.restore(unnest("attributes", state), len(birth_order))
        self.birth_order = self.birth_order[:0]
        self.reserve(len(birth_order), name)
        self.data.fill(0)
        for k, plane in enumerate(self.data):
            plane[: len(birth_order), :3] = state.get(f"plane {k}", 0)
        self.data[VELOCITY, : len(birth_order), 3] = state["fractions"]
        self.birth_order, self._sorts = birth_order.astype(np.int32), int(state["sorts"])
