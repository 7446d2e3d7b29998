"""The particles of a liquid."""

import weakref

import numpy as np

from ...core import memory
from ...core.checks import Array
from ...core.limits import MAX_PARTICLES, refuse_past
from ...core.protocol import State, nest, unnest
from ...kernels.quads.lanes import QUADS
from ...kernels.quads.packing import packed_rows
from ...kernels.threads import even_edges
from ...scene.attributes.table import AttributeTable
from ...scene.attributes.values import Newborn
from ..grid.estimate import BYTES_PER_PARTICLE
from ..grid.layout import PAD
from ..grid.mac_grid import MacGrid, as_floats
from ..grid.paging import sparse_zeros
from . import particle_kernels as kernels
from .tiling import PARTICLES_PER_CHUNK, Tiling, sort_into_tiles

POSITION, VELOCITY, DERIVATIVES = range(3)
_LEAST_LENT = 4_000_000  # Particles. A state of fewer is a copy.
_SAVED_DERIVATIVES = ("plane 2", "plane 3", "plane 4")  # By x, y and z, in a state that does not have them packed.
_SORTS_PER_REORDER = 6
_FEWER = "Lower its resolution, or add an outflow."


class LiquidParticles:
    """`data` is laid out as `transfers` describes, and is kept roughly in the grid's order.

    `birth_order` is each particle's place in the order of creation, which is the one that users see. `scratch` has a
    (4,) row for each.
    """

    def __init__(self, grid: MacGrid, planes: int) -> None:
        self._grid = grid
        self._lent: list[weakref.ref[Array]] = []
        self._data = np.zeros((planes, 0, 4), np.float32)
        self.scratch = np.zeros((0, 4), np.float32)
        self.birth_order = np.zeros(0, np.int32)
        self.attributes = AttributeTable()
        self._sorts = 0

    def __len__(self) -> int:
        return len(self.birth_order)

    @property
    def data(self) -> Array:
        if self._lent:
            if any(each() is not None for each in self._lent):
                self._data = self._data.copy()
            self._lent.clear()
        return self._data

    @property
    def edges(self) -> Array:
        """Of the chunks that threads take."""
        return even_edges(len(self), PARTICLES_PER_CHUNK)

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
        if needed + QUADS > self.data.shape[1]:
            # Spare rows take no memory. Planes a whole number of pages apart would fight over sets of the cache.
            capacity = needed * 5 // 4 // 256 * 256 + 276
            memory.require(BYTES_PER_PARTICLE * needed, f"For {needed:,} particles, {name}", _FEWER)
            data = sparse_zeros((len(self.data), capacity, 4), np.float32, 0)
            data[:, : len(self)] = self.data[:, : len(self)]
            self._data, self.scratch = data, np.zeros((capacity, 4), np.float32)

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
            self._reorder(kept)
            survives = np.zeros(len(self), bool)
            survives[self.birth_order[kept]] = True
            survivors = np.cumsum(survives, dtype=np.int32)
            self.birth_order = survivors[self.birth_order[kept]] - np.int32(1)
            self.attributes.take(kept)
            self.attributes.renumber(survivors)

    def _reorder(self, order: Array) -> None:
        edges = even_edges(len(order), PARTICLES_PER_CHUNK)
        for plane in self.data:
            kernels.gather_rows(edges, plane, order, self.scratch)
            kernels.copy_rows(edges, self.scratch, plane)

    def drop(self, dropped: Array) -> None:
        if len(dropped):
            self.keep(np.delete(np.arange(len(self), dtype=np.int32), dropped))

    def within(self, lower: Array, upper: Array) -> Array:
        """The indices of those in a box, which is in cells."""
        found = np.empty(len(self), np.int32)
        return found[: kernels.find_within(self.data, as_floats([*lower, -1, *upper, 1]), found)]

    def max_speed(self, min_fraction: float) -> float:
        return float(np.max(kernels.max_speed(self.edges, self.data, min_fraction)))

    def export_plane(
        self, plane: int, matrix: Array, dtype: type, *, origin: Array, in_birth_order: bool = True
    ) -> Array:
        """(n, 3), in order of birth or as they are stored: a plane's rows times `matrix`, plus `origin`."""
        result: Array = np.empty((len(self), 3), dtype)
        affine = np.zeros((4, 4))
        affine[:3, :3], affine[3, :3] = matrix, origin
        birth_order = self.birth_order if in_birth_order else np.arange(len(self), dtype=np.int32)
        kernels.export_plane(self.edges, self.data, plane, birth_order, affine, result)
        return result

    def sort(self) -> Tiling:
        tiling = sort_into_tiles(self.data, len(self), self._grid.shape)
        if self._sorts % _SORTS_PER_REORDER == 0:
            self._reorder(tiling.order)
            self.attributes.take(tiling.order)
            self.birth_order = self.birth_order[tiling.order]
            tiling = tiling._replace(order=np.arange(len(self), dtype=np.int32))
            if len(self) >= _LEAST_LENT:
                self.free_memory()
        self._sorts += 1
        return tiling

    def _lent_planes(self) -> Array:
        """The planes as they are now. They are copied only if this is still in use when they next are."""
        lent = np.frombuffer(self._data.data.toreadonly(), np.float32)  # Every view of it keeps this one alive.
        self._lent.append(weakref.ref(lent))
        return lent.reshape(self._data.shape)[:, : len(self)]

    def state(self) -> State:
        """Planes of zeros, as at the start, are left out: at 256³ each is 400 MB."""
        is_lent = len(self) >= _LEAST_LENT
        planes = self._lent_planes() if is_lent else self._data[:, : len(self)]
        state = {"plane 0": planes[POSITION, :, :3], "fractions": planes[VELOCITY, :, 3]}
        for k in (k for k in range(VELOCITY, len(planes)) if planes[k, :, :3].any()):
            state[_saved_name(k)] = planes[k].view(np.int32) if k == DERIVATIVES else planes[k, :, :3]
        state = state if is_lent else {name: values.copy() for name, values in state.items()}
        state |= nest("attributes", self.attributes.state())
        return state | {"ranks": self.birth_order.copy(), "sorts": np.array(self._sorts, np.int64)}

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
            if k != DERIVATIVES:
                plane[: len(birth_order), :3] = state.get(_saved_name(k), 0)
            elif _saved_name(k) in state:
                plane[: len(birth_order)].view(np.int32)[:] = state[_saved_name(k)]
            else:
                columns = [state.get(name, np.zeros_like(positions)) for name in _SAVED_DERIVATIVES]
                plane[: len(birth_order)] = packed_rows(np.stack(columns))
        self.data[VELOCITY, : len(birth_order), 3] = state["fractions"]
        self.birth_order, self._sorts = birth_order.astype(np.int32), int(state["sorts"])


def _saved_name(plane: int) -> str:
    return "derivatives" if plane == DERIVATIVES else f"plane {plane + 2 * (plane > DERIVATIVES)}"
