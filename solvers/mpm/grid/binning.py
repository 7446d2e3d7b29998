"""Kernels that sort particles into blocks. A channel is (tiles, components, width): 16 wide, or 1 when unpacked."""

import numpy as np

from ...core.checks import Array
from ...geometry.counting_sort import claim_slot, prefix_sum, reserve_slots
from ...kernels.jit import kernel
from ...kernels.simd import peek, poke
from ...kernels.threads import threaded
from .dimensions import HOME
from .layout import Tiling


@kernel
def split_positions(positions: Array, tiling: Tiling, cells: Array, slots: Array) -> None:
    """Lists the cell and slot of each particle, and leaves only the fraction of a cell in `positions`."""
    particle, (keys, _, occupancy, tile_blocks) = 0, tiling
    for tile in range(len(occupancy)):
        for p in range(occupancy[tile]):
            for axis in range(3):
                place = positions[tile, axis, p] - np.float32(HOME)
                whole = np.floor(place)
                positions[tile, axis, p] = place - whole
                cells[particle, axis] = 4 * keys[tile_blocks[tile], axis] + np.int64(whole)
            slots[particle] = 16 * tile + p
            particle += 1


@kernel
def assign_slots(cells: Array, blocks: Array, counts: Array, slots: Array) -> None:
    """Orders each block's `counts` particles along a Morton curve through its cells, so that a tile is compact."""
    offsets = np.zeros(64 * len(counts) + 2, np.int32)
    for particle in range(len(cells)):
        x, y, z = cells[particle, 0], cells[particle, 1], cells[particle, 2]
        curve = (x & 2) << 4 | (y & 2) << 3 | (z & 2) << 2 | (z & 1) << 2 | (y & 1) << 1 | x & 1
        slots[particle] = 64 * blocks[particle] + curve
        reserve_slots(offsets, slots[particle], 1)
    for block in range(len(counts)):
        reserve_slots(offsets, 64 * block + 63, -counts[block] & 15)  # Each block ends with a whole tile.
    prefix_sum(offsets)
    for particle in range(len(cells)):
        slots[particle] = claim_slot(offsets, slots[particle])


@threaded()
def permute_channel(first: int, last: int, source: Array, origins: Array, out: Array) -> float:
    """Slot k of `out` becomes slot `origins[k]` of `source`."""
    components, width, out_width = source.shape[1], source.shape[2], out.shape[2]
    for slot in range(first, last):
        origin = np.int64(peek(origins, slot))
        start = (origin & -width) * components + (origin & width - 1)
        out_start = (slot & -out_width) * components + (slot & out_width - 1)
        for component in range(components):
            poke(out, out_start + component * out_width, peek(source, start + component * width))
    return 0.0


@kernel
def join_positions(positions: Array, cells: Array, slots: Array) -> None:
    """Undoes `split_positions`, once the fractions have moved to their new slots."""
    for particle in range(len(cells)):
        for axis in range(3):
            positions[slots[particle] >> 4, axis, slots[particle] & 15] += np.float32(
                HOME + (cells[particle, axis] & 3)
            )


@kernel
def world_positions(positions: Array, tiling: Tiling, slots: Array, cell: float) -> Array:
    out, keys, tile_blocks = np.empty((len(slots), 3)), tiling.keys, tiling.tile_blocks
    for row in range(len(slots)):
        tile, p = slots[row] >> 4, slots[row] & 15
        for axis in range(3):
            out[row, axis] = (4.0 * keys[tile_blocks[tile], axis] + positions[tile, axis, p]) * cell
    return out
