"""The three passes of an MLS-MPM substep (Hu et al. 2018): particles to arenas, arenas to nodes, nodes to particles.

Each block scatters into an arena of its own and each node sums the arenas over it, so no two threads ever write the
same memory, and the result does not depend on how many there are. A node is (x, y, z, mass), with mass counted in
particles. A block by a thin obstacle has a *twin* arena, which takes the nodes flagged in a particle's 27-bit mask.
"""

from typing import Any, NamedTuple

import numpy as np

from ...core.checks import Array
from ...kernels.jit import inlined, lean_inlined
from ...kernels.simd import (
    any_lane,
    clamp,
    constant,
    floor,
    load,
    maximum,
    minimum,
    pack,
    peek,
    permutation,
    select,
    sqrt,
    store,
)
from ...kernels.simd_tiles import (
    broadcast_w,
    flagged_nodes,
    lane_max,
    load_quads,
    load_triple,
    per_node,
    repeat_quad,
    store_quads,
    store_triple,
    three_quads,
    zero_tail,
    zeros,
)
from ...kernels.threads import threaded
from ...kernels.tile_matrices import as_rows, deformed, load_matrix, store_matrix
from ...kernels.vector import dot, minus, plus_times, times
from ..constitutive.parameters import OFFSETS
from ..constitutive.stress import kirchhoff_stress, with_muscle, with_viscosity
from .dimensions import ARENA, FARTHEST, NEAREST, NODE_BLOCK
from .layout import Tiling
from .particles import TileChannels

# A tile's working values: where each stencil starts, its fraction along z, its weights, and four quads.
START, DEPTH, WEIGHTS, QUADS, SCRATCH = 0, 16, 32, 176, 432
X_STEP, Y_STEP = 256, 32
# The share of its volume error that a particle works off for each unit of plastic strain, and the most in a substep.
_REPACKING_RATE, _MOST_REPACKING = 100.0, 1 / 32
_REMOULDING_STRAIN = 0.125  # Material that has flowed less than this is left packed as it was given.

_peaks, _bases, _bends = per_node(1.5, 1, 0.5, 0), per_node(0, 0.75, 0, 0), per_node(0.5, -1, 0.5, 0)
_first_two_nodes, _quad_twice = permutation(lambda _: range(8)), permutation(lambda _: (k % 4 for k in range(8)))
_second_node = constant([0] * 4 + [1] * 4)
_is_mass = constant([0, 0, 0, 1] * 4)


class GridArrays(NamedTuple):
    """Twins are numbered after the B blocks and the N node blocks, and have rows of their own in all but `twins`."""

    tiling: Tiling
    twins: Array  # (B,) int64, each block's twin or else itself
    masks: Array  # (tiles, 16) int32, the nodes of each particle that it finds in the twin; no rows without twins
    arena_nodes: Array  # (B, 8) int64
    node_arenas: Array  # (N, 8) int64
    arenas: Array  # (B · ARENA,) float32
    nodes: Array  # (N, NODE_BLOCK) float32


@inlined
def _spline(offset: Any) -> Any:
    a, b, c = 1.5 - offset, offset - 1.0, offset - 0.5
    return 0.5 * a * a, 0.75 - b * b, 0.5 * c * c


@inlined
def _locate(position: Any, scratch: Array) -> Any:
    """Notes where the stencils start, and gives the offsets from there. Even NaN stays inside the arena."""
    x = clamp(floor(position[0] - 0.5), 0.0, 5.0)
    y = clamp(floor(position[1] - 0.5), 0.0, 5.0)
    z = clamp(floor(position[2] - 0.5), 0.0, 5.0)
    store(scratch, START, x * X_STEP + y * Y_STEP + z * 4)
    store(scratch, DEPTH, position[2] - z)
    return position[0] - x, position[1] - y, position[2] - z


@inlined
def _row_weights(fraction: Any) -> Any:
    offset = _peaks() - fraction
    return _bases() + _bends() * (offset * offset)


@inlined
def _scatter_particle(scratch: Array, p: int, arenas: Array, arena: int) -> None:
    """Each row is written as two nodes and one. A wider store would often straddle two cache lines, and stall."""
    start, depth, quad = arena + np.int64(peek(scratch, START + p)), peek(scratch, DEPTH + p), QUADS + 4 * p
    near, far = _first_two_nodes(_row_weights(depth)), np.float32(0.5) * (depth - np.float32(0.5)) ** 2
    first, per_z = load(scratch, quad, 4), load(scratch, quad + 192, 4)
    per_x, per_y = load(scratch, quad + 64, 4), load(scratch, quad + 128, 4)
    near_slab = (_quad_twice(first) + _quad_twice(per_z) * _second_node()) * near
    far_slab = (first + per_z + per_z) * far
    near_x, near_y, far_x, far_y = _quad_twice(per_x) * near, _quad_twice(per_y) * near, per_x * far, per_y * far
    for i in range(3):
        near_row, far_row = near_slab, far_slab
        for j in range(3):
            at, weight = start + i * X_STEP + j * Y_STEP, peek(scratch, WEIGHTS + 48 * i + 16 * j + p)
            store(arenas, at, load(arenas, at, 8) + near_row * weight)
            store(arenas, at + 8, load(arenas, at + 8, 4) + far_row * weight)
            near_row, far_row = near_row + near_y, far_row + far_y
        near_slab, far_slab = near_slab + near_x, far_slab + far_x


@inlined
def _scatter_to_twins(scratch: Array, p: int, arenas: Array, arena: int, twin: int, mask: int) -> None:
    start, quad = np.int64(peek(scratch, START + p)), QUADS + 4 * p
    along = three_quads(_row_weights(peek(scratch, DEPTH + p)))
    slab = load(scratch, quad, 4)
    for i in range(3):
        row = slab
        for j in range(3):
            node, weight = row, peek(scratch, WEIGHTS + 48 * i + 16 * j + p)
            for k in range(3):
                at = (twin if mask >> 9 * i + 3 * j + k & 1 else arena) + start + i * X_STEP + j * Y_STEP + 4 * k
                store(arenas, at, load(arenas, at, 4) + node * (along[k] * weight))
                node = node + load(scratch, quad + 192, 4)
            row = row + load(scratch, quad + 128, 4)
        slab = slab + load(scratch, quad + 64, 4)


@inlined
def _repack(deformation: Array, volume_errors: Array, tile: int, before: Any) -> None:
    """Works off a share of the tile's volume errors, by how far it has flowed from the deformation `before`."""
    x, y, z = load_matrix(deformation, tile)
    a, b, c = minus(x, before[0]), minus(y, before[1]), minus(z, before[2])
    error, flow = load(volume_errors, 32 * tile, 16), sqrt(dot(a, a) + dot(b, b) + dot(c, c))
    strain = minimum(load(volume_errors, 32 * tile + 16, 16) + flow, _REMOULDING_STRAIN)
    part = select(strain < _REMOULDING_STRAIN, 0.0, error * minimum(_REPACKING_RATE * flow, _MOST_REPACKING))
    growth = 1.0 + part * (1 / 3)
    store_matrix(deformation, tile, (times(growth, x), times(growth, y), times(growth, z)))
    store(volume_errors, 32 * tile, error - part)
    store(volume_errors, 32 * tile + 16, strain)


@inlined
def _stage_tile(scratch: Array, offset: Any, velocity: Any, affine: Any) -> None:
    """Lays out what `_scatter_particle` reads: a node `d` cells from the particle gets velocity + affine · d."""
    x, y, z = affine
    zero = zeros()
    first = velocity[0] - dot(x, offset), velocity[1] - dot(y, offset), velocity[2] - dot(z, offset)
    store_quads(scratch, QUADS, first[0], first[1], first[2], zero + 1.0)
    store_quads(scratch, QUADS + 64, x[0], y[0], z[0], zero)
    store_quads(scratch, QUADS + 128, x[1], y[1], z[1], zero)
    store_quads(scratch, QUADS + 192, x[2], y[2], z[2], zero)
    across, along = _spline(offset[0]), _spline(offset[1])
    store_triple(scratch, WEIGHTS, times(across[0], along))
    store_triple(scratch, WEIGHTS + 48, times(across[1], along))
    store_triple(scratch, WEIGHTS + 96, times(across[2], along))


@threaded(allocates=True, fixed_types=True)
def particles_to_arenas(
    first: int, last: int, blocks: Array, grid: GridArrays, tiles: TileChannels, parameters: Array,
    actuation: Array, step: tuple[float, float],
) -> float:  # fmt: skip
    """Fills the arenas of `blocks`; `step` is (dt, cell size). Gives a bound on the square of the wave speed."""
    positions, velocities, gradients, deformation, volume_gain, volume_errors, fibres = tiles
    (_, starts, occupancy, _), twins, masks, arenas = grid.tiling, grid.twins, grid.masks, grid.arenas
    scratch, material, (dt, cell) = np.empty(SCRATCH, np.float32), parameters[0], step
    zero = zeros()
    stiffest, width, per_stress = zero, zero + cell, zero - 4 * dt / cell
    for index in range(first, last):
        block = blocks[index]
        arena, twin = block * ARENA, twins[block] * ARENA
        for at in range(0, ARENA, 16):
            store(arenas, arena + at, zero)
            store(arenas, twin + at, zero)
        for tile in range(starts[block], starts[block + 1]):
            offset = _locate(load_triple(positions, tile * 48), scratch)
            if material.model == OFFSETS:
                back = zero - 1.0
                velocity, affine = (zero, zero, zero), ((back, zero, zero), (zero, back, zero), (zero, zero, back))
            else:
                before = load_matrix(deformation, tile)
                stress, stiffness = kirchhoff_stress(deformation, volume_gain, tile, material, np.float32(dt))
                if len(volume_errors):
                    _repack(deformation, volume_errors, tile, before)
                if len(actuation):
                    for p in range(16):
                        scratch[WEIGHTS + p] = actuation[np.int64(fibres[tile, 3, p])]
                    tension = load(scratch, WEIGHTS, 16) * material.young
                    rows = load_matrix(deformation, tile)
                    stress, stiffness = with_muscle(stress, stiffness, rows, fibres, tile, tension)
                stiffest = maximum(zero_tail(occupancy[tile], stiffness), stiffest)
                gradient = load_matrix(gradients, tile)
                if material.stiffness_damping > 0:
                    stress = with_viscosity(stress, gradient, material)
                x, y, z = as_rows(stress)
                velocity = load_triple(velocities, tile * 48)
                affine = (
                    plus_times(times(width, gradient[0]), per_stress, x),
                    plus_times(times(width, gradient[1]), per_stress, y),
                    plus_times(times(width, gradient[2]), per_stress, z),
                )
            _stage_tile(scratch, offset, velocity, affine)
            for p in range(occupancy[tile]):
                if twin != arena and masks[tile, p]:
                    _scatter_to_twins(scratch, p, arenas, arena, twin, np.int64(masks[tile, p]))
                else:
                    _scatter_particle(scratch, p, arenas, arena)
    return lane_max(stiffest)


@inlined
def _octant_start(octant: int) -> int:
    return 4 * X_STEP * (octant >> 2) + 4 * Y_STEP * (octant >> 1 & 1) + 16 * (octant & 1)


@threaded(fixed_types=True)
def arenas_to_nodes(
    first: int, last: int, node_blocks: Array, node_arenas: Array, arenas: Array, nodes: Array, kick: Array
) -> float:
    """Each node of `node_blocks` becomes its mean velocity plus the (3,) `kick`, and its mass."""
    gain = repeat_quad(pack((np.float32(kick[0]), np.float32(kick[1]), np.float32(kick[2]), np.float32(0))))
    for index in range(first, last):
        block = node_blocks[index]
        for slab in range(4):
            a = b = c = d = zeros()
            for octant in range(8):
                if node_arenas[block, octant] >= 0:
                    at = node_arenas[block, octant] * ARENA + _octant_start(octant) + slab * X_STEP
                    a, b = a + load(arenas, at, 16), b + load(arenas, at + Y_STEP, 16)
                    c, d = c + load(arenas, at + 2 * Y_STEP, 16), d + load(arenas, at + 3 * Y_STEP, 16)
            for row, total in enumerate((a, b, c, d)):
                mass = broadcast_w(total)
                mean = select(_is_mass() > 0.0, mass, total / mass + gain)
                store(nodes, block * NODE_BLOCK + 64 * slab + 16 * row, select(mass < 1e-20, 0.0, mean))
    return 0.0


@inlined
def _fill_arena(arena: Array, start: int, nodes: Array, arena_nodes: Array, block: int) -> None:
    for octant in range(8):
        source, corner = arena_nodes[block, octant] * NODE_BLOCK, start + _octant_start(octant)
        for row in range(16):
            store(arena, corner + (row >> 2) * X_STEP + (row & 3) * Y_STEP, load(nodes, source + 16 * row, 16))


@lean_inlined
def fill_arenas(arena: Array, grid: GridArrays, block: int) -> bool:
    """Copies a block's nodes into (2 · ARENA,) `arena`, and then its twin's. Says whether it has one."""
    _fill_arena(arena, np.int64(0), grid.nodes, grid.arena_nodes, block)
    if grid.twins[block] != block:
        _fill_arena(arena, np.int64(ARENA), grid.nodes, grid.arena_nodes, np.int64(grid.twins[block]))
    return grid.twins[block] != block


@inlined
def _visible_row(arena: Array, at: int, mask: int, shift: int) -> Any:
    row = load(arena, at, 16)
    return select(flagged_nodes(mask >> shift), load(arena, ARENA + at, 16), row) if mask else row


@inlined
def _slab(arena: Array, at: int, mask: int, shift: int, scratch: Array, p: int) -> Any:
    """The weighted sum of three rows, and its first moment along y."""
    last = _visible_row(arena, at + 2 * Y_STEP, mask, shift + 6) * peek(scratch, WEIGHTS + 80 + p)
    later = _visible_row(arena, at + Y_STEP, mask, shift + 3) * peek(scratch, WEIGHTS + 64 + p) + last
    return _visible_row(arena, at, mask, shift) * peek(scratch, WEIGHTS + 48 + p) + later, later + last


@inlined
def _gather_particle(scratch: Array, p: int, arena: Array, mask: int) -> None:
    """Leaves the particle's velocity, and its first moments about the stencil's first node, in the four quads."""
    start = np.int64(peek(scratch, START + p))
    w0, w1, w2 = peek(scratch, WEIGHTS + p), peek(scratch, WEIGHTS + 16 + p), peek(scratch, WEIGHTS + 32 + p)
    sum0, moment0 = _slab(arena, start, mask, np.int64(0), scratch, p)
    sum1, moment1 = _slab(arena, start + X_STEP, mask, np.int64(9), scratch, p)
    sum2, moment2 = _slab(arena, start + 2 * X_STEP, mask, np.int64(18), scratch, p)
    along = _row_weights(peek(scratch, DEPTH + p))
    last = sum2 * w2
    later = sum1 * w1 + last
    quad = QUADS + 4 * p
    a, b, c = three_quads((sum0 * w0 + later) * along)
    store(scratch, quad, a + (b + c))
    store(scratch, quad + 192, c + (b + c))
    a, b, c = three_quads((later + last) * along)
    store(scratch, quad + 64, a + b + c)
    a, b, c = three_quads((moment0 * w0 + moment1 * w1 + moment2 * w2) * along)
    store(scratch, quad + 128, a + b + c)


@lean_inlined
def interpolate_tile(
    scratch: Array, arena: Array, grid: GridArrays, positions: Array, tile: int, has_twin: bool
) -> Any:
    """The particles' offsets from their stencils' first nodes, and the nodes' first three values there.

    The first moments of those values are left in the other three quads of `scratch`.
    """
    offset, occupancy = _locate(load_triple(positions, tile * 48), scratch), grid.tiling.occupancy[tile]
    store_triple(scratch, WEIGHTS, _spline(offset[0]))
    store_triple(scratch, WEIGHTS + 48, _spline(offset[1]))
    if occupancy < 16:
        for at in range(QUADS, SCRATCH, 16):
            store(scratch, at, zeros())
    if has_twin:
        for p in range(occupancy):
            _gather_particle(scratch, p, arena, np.int64(grid.masks[tile, p]))
    else:
        for p in range(occupancy):
            _gather_particle(scratch, p, arena, np.int64(0))
    return offset, load_quads(scratch, QUADS)


@threaded(allocates=True, fixed_types=True)
def grid_to_particles(
    first: int, last: int, blocks: Array, grid: GridArrays, tiles: TileChannels, step: tuple[float, float, float],
    speeds: Array, escaped: Array,
) -> float:  # fmt: skip
    """Moves the particles of `blocks`; `step` is (dt, cell size, the most cells that one may move).

    Gives their top speed, which is infinite after a NaN, and leaves each block's in (B,) `speeds`. `escaped[0]` is set
    if one has left the part of its arena where its stencil fits.
    """
    (positions, velocities, gradients, deformation, _, _, _), (dt, cell, max_travel) = tiles, step
    scratch, arena = np.empty(SCRATCH, np.float32), np.empty(2 * ARENA, np.float32)
    zero, starts, top_speed = zeros(), grid.tiling.starts, 0.0
    store(arena, ARENA - 16, zero)
    store(arena, 2 * ARENA - 16, zero)
    lowest, highest, duration, per_cell = zero + 4.0, zero + 4.0, zero + dt, zero + 4 / cell
    for index in range(first, last):
        block, fastest, fault = blocks[index], zero, zero
        has_twin = fill_arenas(arena, grid, block)
        for tile in range(starts[block], starts[block + 1]):
            offset, velocity = interpolate_tile(scratch, arena, grid, positions, tile, has_twin)
            x = times(per_cell, plus_times(load_quads(scratch, QUADS + 64), -offset[0], velocity))
            y = times(per_cell, plus_times(load_quads(scratch, QUADS + 128), -offset[1], velocity))
            z = times(per_cell, plus_times(load_quads(scratch, QUADS + 192), -offset[2], velocity))
            gradient = (x[0], y[0], z[0]), (x[1], y[1], z[1]), (x[2], y[2], z[2])
            change = times(duration, gradient[0]), times(duration, gradient[1]), times(duration, gradient[2])
            store_matrix(deformation, tile, deformed(change, load_matrix(deformation, tile)))
            store_matrix(gradients, tile, gradient)
            store_triple(velocities, tile * 48, velocity)
            square = dot(velocity, velocity)
            scale = minimum(max_travel / sqrt(square + 1e-30), dt / cell)
            position = plus_times(load_triple(positions, tile * 48), scale, velocity)
            store_triple(positions, tile * 48, position)
            square = maximum((dot(x, x) + dot(y, y) + dot(z, z)) * (0.5 * cell * cell), square)
            fastest, fault = maximum(square, fastest), fault + square * 0.0
            lowest = minimum(minimum(position[0], position[1]), minimum(position[2], lowest))
            highest = maximum(maximum(position[0], position[1]), maximum(position[2], highest))
        speeds[block] = np.sqrt(lane_max(select(fault < 1.0, fastest, np.inf)))
        top_speed = max(top_speed, speeds[block])
    if any_lane((lowest < NEAREST) | (highest > FARTHEST)):
        escaped[0] = True
    return top_speed
