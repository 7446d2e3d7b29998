"""Reads the density round each particle off the nodes, and compares it with the particle's own volume."""

import numpy as np

from ...core.checks import Array
from ...kernels.jit import lean_inlined
from ...kernels.simd import absolute, clamp, lane, load, maximum, peek, poke, store
from ...kernels.simd_tiles import exp, zero_tail, zeros
from ...kernels.threads import threaded
from ...kernels.tile_matrices import determinant, load_matrix
from ..grid.dimensions import ARENA
from ..grid.particles import TileChannels
from ..grid.transfer import SCRATCH, X_STEP, Y_STEP, GridArrays, fill_arenas, interpolate_tile

# A node lies outside the free surface if its fill is under this share of its capacity, less this slack. A fuller one,
# or one in a corner, is in a gap that the grid cannot see, and that would bear weight for ever unless it were closed.
_SURFACE_FILL, _SURFACE_SLACK = 0.5, 0.17
_OVERFULL = 1.1  # Past this share, a node counts even at the surface.
_MOST_ERROR = 0.5


@threaded(fixed_types=True)
def compare_with_capacities(
    first: int, last: int, node_blocks: Array, capacities: Array, cell_shares: float, nodes: Array
) -> float:
    """Turns each node of (-, -, -, particles) into (their volume ratio, 1, -, > 0 outside the free surface).

    The ratio is the node's capacity over its fill, so the particles' volumes add up to the room that there is, however
    they are clumped. A particle fills `cell_shares` of a cell. A node of unknown capacity counts as outside.
    """
    for block in node_blocks[first:last]:
        for node in range(64 * block, 64 * block + 64):
            fill, capacity = peek(nodes, 4 * node + 3) * cell_shares, peek(capacities, node)
            lack = _SURFACE_FILL * capacity - _SURFACE_SLACK - fill if capacity >= 0 else 1.0
            poke(nodes, 4 * node, abs(capacity) / fill if fill > 0 else 0.0)
            poke(nodes, 4 * node + 1, 1.0)
            poke(nodes, 4 * node + 3, lack if fill > 0 else 0.0)
    return 0.0


@lean_inlined
def _drop_surface_nodes(arena: Array, start: int) -> None:
    """Zeroes the first two values of the nodes by the free surface, unless they are overfull even so."""
    for x in range(8):
        for y in range(8):
            for z in range(8):
                at = start + x * X_STEP + y * Y_STEP + 4 * z
                if peek(arena, at) < 1 / _OVERFULL:
                    continue
                lack = np.float32(1)
                if min(x, y, z) > 0 and max(x, y, z) < 7:
                    most = zeros()
                    for near in range(at - X_STEP - 4, at + X_STEP, X_STEP):
                        most = maximum(most, load(arena, near, 16))
                        most = maximum(most, maximum(load(arena, near - Y_STEP, 16), load(arena, near + Y_STEP, 16)))
                    lack = max(lane(most, 3), lane(most, 7), lane(most, 11))
                if lack > 0:
                    poke(arena, at, 0.0)
                    poke(arena, at + 1, 0.0)


@threaded(allocates=True, fixed_types=True)
def find_volume_errors(first: int, last: int, blocks: Array, grid: GridArrays, tiles: TileChannels) -> float:
    """From nodes as `compare_with_capacities` leaves them. Near the free surface, less of an error is believed."""
    scratch, arena = np.empty(SCRATCH, np.float32), np.zeros(2 * ARENA, np.float32)
    for block in blocks[first:last]:
        has_twin = fill_arenas(arena, grid, block)
        for start in range(0, ARENA + has_twin, ARENA):
            _drop_surface_nodes(arena, start)
        for tile in range(grid.tiling.starts[block], grid.tiling.starts[block + 1]):
            measured, share, _ = interpolate_tile(scratch, arena, grid, tiles.positions, tile, has_twin)[1]
            own = absolute(determinant(load_matrix(tiles.deformation, tile))) * exp(
                load(tiles.volume_gain, 16 * tile, 16)
            )
            error = clamp((measured - share * own) / maximum(own, 1.0), -_MOST_ERROR, _MOST_ERROR)
            store(tiles.volume_errors, 32 * tile, zero_tail(grid.tiling.occupancy[tile], error))
    return 0.0
