"""A body's particles: in the user's order while they are edited, and packed into tiles by block while solved."""

from typing import NamedTuple

import numpy as np

from ...core import checks
from ...core.checks import Array
from ...core.errors import PliantError
from ...core.lane_counts import TILE
from ...core.protocol import State, nest, unnest
from ...geometry.block_table import number_blocks
from ...kernels.threads import even_edges
from . import binning
from .dimensions import HOME
from .layout import BlockLayout, aligned
from .rest import RestRecord
from .scattering import refuse_scattered

MAX_REACH = 1e9  # In cells from the origin; they are counted in int32.
VOLUME_ERRORS = "volume_errors"  # By what share a particle's room exceeds its volume; and how far it has flowed.
_NO_TILES = np.zeros((0, 1, TILE), np.float32)
_SLOTS_IN_CHUNK = 8192
_DEFAULTS = {
    "velocities": np.zeros(3),
    "gradients": np.zeros(9),  # APIC's velocity gradient, in 1/s
    "deformation": np.eye(3).ravel(),
    "swelling": np.zeros(1),  # the volume gain: the logarithm of the plastic volume ratio
}


class TileChannels(NamedTuple):
    """The packed channels that the transfers work on, each (tiles, components, 16) float32."""

    positions: Array
    velocities: Array
    velocity_gradients: Array
    deformation: Array
    volume_gain: Array
    volume_errors: Array  # no tiles unless they are measured
    fibres: Array  # the direction at rest and the muscle group; no tiles without muscles


class MpmParticles:
    """Named channels of floats. Unpacked, one is (n, k); packed, it is (tiles, k, 16), and `slots` finds a particle.

    Packed positions are in cells from their block's corner, so float32 is as good a kilometre from the origin as at it.
    `speed` (m/s) and `stiffening` (over the stiffness at rest) are the largest that the last substep saw.
    `substeps` counts those that it has taken, and `rest` tells which blocks sleep, if any may.
    """

    def __init__(self, positions: Array) -> None:
        self.channels = {"positions": positions}
        self.count = len(positions)
        self.layout: BlockLayout | None = None
        self.slots = np.zeros(0, np.int32)
        self.cell, self.speed, self.stiffening, self.needs_sorting = 0.0, 0.0, 1.0, False
        self.substeps = 0
        self.rest: RestRecord | None = None
        self._in_slots: Array | None = None

    def read(self, name: str) -> Array:
        """A fresh (n, k) array."""
        if name not in self.channels:
            return np.tile(_DEFAULTS[name], (self.count, 1))
        if name == "positions" and self.layout is not None:
            return self.positions_at(self.slots)
        return np.array(self._unpacked(name), np.float64)

    def write(self, name: str, values: Array) -> None:
        if self.rest is not None:
            self.rest.quiet[:] = 0
        self._write(name, values)

    def _stir_round(self, positions: Array) -> None:
        if self.rest is not None:
            self.rest.stir_round(((positions / self.cell - HOME) // 4).clip(-MAX_REACH, MAX_REACH))

    def _write(self, name: str, values: Array) -> None:
        if name == "positions":
            self.unpack()
        if name == "velocities":
            self.speed = float(np.sqrt(np.einsum("nd,nd->n", values, values).max(initial=0)))
        if self.layout is None:
            self.channels[name] = values if name == "positions" else values.astype(np.float32)
        else:
            self.channels[name] = _permuted(values, self.in_slots(), TILE)

    def tiles(self, name: str, components: int = 3) -> Array:
        """A packed channel, which begins as zeros."""
        if name not in self.channels:
            self.channels[name] = aligned(len(self.channels["positions"]), components, TILE)
        return self.channels[name]

    def tile_channels(self) -> TileChannels:
        tiles = self.channels
        motion = tiles["positions"], tiles["velocities"], tiles["gradients"]
        optional = tiles.get(VOLUME_ERRORS, _NO_TILES), tiles.get("fibres", _NO_TILES)
        return TileChannels(*motion, tiles["deformation"], tiles["swelling"], *optional)

    def in_slots(self) -> Array:
        """(slots,) int32, the particle in each. It is the same array until they are sorted again."""
        if self._in_slots is None:
            self._in_slots = np.zeros(TILE * len(self.channels["positions"]), np.int32)
            self._in_slots[self.slots] = np.arange(self.count, dtype=np.int32)
        return self._in_slots

    def positions_at(self, slots: Array) -> Array:
        assert self.layout is not None
        return binning.world_positions(self.channels["positions"], self.layout.tiling, slots, self.cell)

    def append(self, positions: Array, velocities: Array) -> None:
        self.unpack()
        every = np.concatenate([self.read("velocities"), velocities])
        for name, values in self.channels.items():
            extra = positions if name == "positions" else _DEFAULTS.get(name, 0)
            extra = np.broadcast_to(extra, (len(positions), values.shape[1]))
            self.channels[name] = np.concatenate([values, extra], dtype=values.dtype)
        self.count += len(positions)
        self._write("velocities", every)
        self._stir_round(positions)

    def keep(self, kept: Array) -> None:
        self.unpack()
        self._stir_round(self.channels["positions"][~kept])
        for name, values in self.channels.items():
            self.channels[name] = values[kept]
        self.count = len(self.channels["positions"])

    def unpack(self) -> None:
        if self.layout is not None:
            for name in self.channels:
                self.channels[name] = self.read(name) if name == "positions" else self._unpacked(name)
            self.layout, self.slots = None, np.zeros(0, np.int32)

    def _unpacked(self, name: str) -> Array:
        values = self.channels[name]
        return values if self.layout is None else _permuted(values, self.slots, 1)[:, :, 0]

    def pack(self, cell: float, owner: str) -> BlockLayout:
        """Sort into blocks of cells `cell` wide, unless that is how they are."""
        if cell != self.cell:
            self.unpack()
        if self.layout is not None and not self.needs_sorting:
            return self.layout
        self._in_slots = None
        layout, origins = self._sort_positions(*self._split_positions(cell, owner))
        self.layout, self.cell, self.needs_sorting = layout, cell, False
        for name in self.channels:  # One at a time, so that only one is ever held twice.
            if name != "positions":
                self.channels[name] = _permuted(self.channels[name], origins, TILE)
        for name, default in _DEFAULTS.items():
            if name not in self.channels:
                self.tiles(name, len(default))[:] = default[:, None]
        return layout

    def _split_positions(self, cell: float, owner: str) -> tuple[Array, Array]:
        """Leaves the fractions of a cell in the positions. Gives the whole cells, and the slots that they belong to."""
        if (old := self.layout) is not None:
            _refuse_far(4.0 * np.abs(old.keys).max(), cell, owner)
            cells, slots = np.empty((self.count, 3), np.int32), np.empty(self.count, np.int32)
            binning.split_positions(self.channels["positions"], old.tiling, cells, slots)
            return cells, slots
        positions = self.channels["positions"]
        _refuse_far(max(positions.max(), -positions.min()) / cell, cell, owner)
        cells, fractions = np.empty(positions.shape, np.int32), aligned(*positions.shape)
        for axis in range(3):
            cells[:, axis], fractions[:, axis] = np.divmod(positions[:, axis] / cell - HOME, 1)
        refuse_scattered(cells, owner)
        self.channels["positions"], self.slots = fractions, np.arange(self.count, dtype=np.int32)
        return cells, self.slots

    def _sort_positions(self, cells: Array, old_slots: Array) -> tuple[BlockLayout, Array]:
        """Gives the new layout, and for each of its slots the old one."""
        blocks, keys = number_blocks(cells, 2)
        order = np.lexsort(keys.T[::-1])
        blocks = np.argsort(order).astype(np.int32)[blocks]
        layout = BlockLayout(keys[order], np.bincount(blocks))
        new_slots = np.empty(self.count, np.int32)
        binning.assign_slots(cells, blocks, layout.counts, new_slots)

        origins = np.full(TILE * layout.tile_count, -1, np.int32)
        origins[new_slots] = old_slots
        spare = np.flatnonzero(origins < 0)
        origins[spare] = origins[spare & -TILE]  # Spare lanes copy a real particle, so they compute nothing wild.
        positions = self.channels["positions"] = _permuted(self.channels["positions"], origins, TILE)
        binning.join_positions(positions, cells, new_slots)
        positions[spare >> 4, :, spare & 15] = HOME + 2
        moved_to = np.empty(old_slots[-1] + 1, np.int32)
        moved_to[old_slots] = new_slots
        self.slots = moved_to[self.slots]
        return layout, origins

    def state(self) -> State:
        """Without the fibres, which the body lays again."""
        state = nest("channels", {name: values.copy() for name, values in self.channels.items() if name != "fibres"})
        state["numbers"] = np.array([self.count, self.cell, self.speed, self.stiffening, self.needs_sorting])
        state["substeps"] = np.array(self.substeps, np.int64)
        if self.rest is not None:
            state |= nest("rest", self.rest.state())
        if self.layout is not None:
            state |= {"keys": self.layout.keys.copy(), "counts": self.layout.counts.copy(), "slots": self.slots.copy()}
        return state

    def restore(self, state: State) -> None:
        count, self.cell, self.speed, self.stiffening, needs_sorting = state["numbers"].tolist()
        self.count, self.needs_sorting = int(count), bool(needs_sorting)
        self.substeps = int(state.get("substeps", 0))
        self.rest = RestRecord.restored(rest) if (rest := unnest("rest", state)) else None
        self.channels = {name: np.array(values, order="C") for name, values in unnest("channels", state).items()}
        self.layout, self.slots, self._in_slots = None, np.zeros(0, np.int32), None
        if "keys" in state:
            self.layout = BlockLayout(
                state["keys"].astype(np.int32), checks.indices(state["counts"], "counts", self.count + 1)
            )
            self.slots = checks.indices(state["slots"], "slots", TILE * self.layout.tile_count)
            if not self.layout.counts.all() or not self.count == len(self.slots) == self.layout.counts.sum():
                raise ValueError("The blocks do not fit the particles.")
            for name, values in self.channels.items():
                self.channels[name] = aligned(*values.shape)
                self.channels[name][:] = values
        for name, values in self.channels.items():
            size = len(_DEFAULTS[name]) if name in _DEFAULTS else 2 if name == VOLUME_ERRORS else 3
            if values.shape != ((self.count, size) if self.layout is None else (self.layout.tile_count, size, TILE)):
                raise ValueError("The channels do not fit the particles.")


def _permuted(source: Array, origins: Array, width: int) -> Array:
    out = aligned(len(origins) // width, source.shape[1], width)
    source = np.ascontiguousarray(np.atleast_3d(source), np.float32)
    binning.permute_channel(even_edges(len(origins), _SLOTS_IN_CHUNK), source, origins, out)
    return out


def _refuse_far(cells: float, cell: float, owner: str) -> None:
    if cells > MAX_REACH:
        raise PliantError(
            f"{owner} has particles {cells * cell:.3g} m from the origin, too far for cells of {cell:.3g} m. "
            "Move it nearer, or use larger cells."
        )
