"""Solves rows for the impulses that particles get, and hands those to their nodes.

Constraints act on particles and not on nodes, so a surface is where it is, whatever the grid. Impulses are per unit
particle mass, in m/s. They are found by projected Jacobi sweeps, scaled so that one stops a uniform motion exactly.
"""

from typing import Any

import numpy as np

from ...core.checks import Array
from ...kernels.fixed_types import FixedTypes
from ...kernels.jit import inlined, lean_kernel
from ...kernels.simd import lane, load, maximum, pack, peek, poke, store, total
from ...kernels.threads import threaded
from ..grid.dimensions import FARTHEST, NEAREST
from ..grid.layout import Tiling
from ..grid.stencils import STENCIL, Stencils, corner_of, node_index, stencil_weights
from ..grid.transfer import GridArrays
from .rows import (
    ANCHOR_WEIGHTS,
    ANCHORS,
    COMPLIANCE,
    DIAGONAL,
    FRICTION,
    NORMAL,
    PLANE_OFFSET,
    ROW,
    SLOT,
    TARGET_VELOCITY,
)

WARM_START = 0.97  # Below one, so that rows at odds with each other cannot wind up for ever.


@FixedTypes
@lean_kernel
def find_slabs(ids: Array, tiling: Tiling, slabs: Array) -> tuple[int, int]:
    """Lists in (2, r, 2) `slabs` the runs of rows whose blocks share an even x, and an odd; gives their counts.

    Those of one kind share no node, so threads may write to theirs at once. Rows that are out of order are one run.
    """
    even, odd, start = 0, 0, 0
    for row in range(1, len(ids) + 1):
        if row < len(ids) and ids[row, SLOT] >> 4 == ids[row - 1, SLOT] >> 4:
            continue
        x = tiling.keys[tiling.tile_blocks[ids[start, SLOT] >> 4], 0]
        following = tiling.keys[tiling.tile_blocks[ids[row, SLOT] >> 4], 0] if row < len(ids) else x + 1
        if following < x:
            slabs[0, 0, 0], slabs[0, 0, 1] = 0, len(ids)
            return 1, 0
        if following > x:
            at = odd if x & 1 else even
            slabs[x & 1, at, 0], slabs[x & 1, at, 1] = start, row
            even, odd, start = even + 1 - (x & 1), odd + (x & 1), row
    return even, odd


@threaded(least_chunks=2, fixed_types=True)
def build_stencils(
    first: int, last: int, runs: Array, ids: Array, positions: Array, grid: GridArrays, crowding: Array, out: Stencils
) -> float:
    """For (k, 2) runs of rows. Leaves the masses in `weights_over_mass`, and adds the weights to `crowding`."""
    (addresses, weights, masses), tile_blocks = out, grid.tiling.tile_blocks
    _, twins, masks, arena_nodes, _, _, nodes = grid
    for run in range(first, last):
        for row in range(runs[run, 0], runs[run, 1]):
            tile, p = np.int64(ids[row, SLOT] >> 4), np.int64(ids[row, SLOT] & 15)
            block = tile_blocks[tile]
            twin = twins[block]
            mask = masks[tile, p] if twin != block else 0
            corner, offset = corner_of(positions, tile, p)
            for lanes in range(0, STENCIL, 16):
                store(weights, STENCIL * row + lanes, stencil_weights(offset, lanes))
            for node in range(27):
                at = node_index(arena_nodes, twin if mask >> node & 1 else block, corner, node)
                addresses[np.uint64(row), node] = at
                poke(masses, STENCIL * row + node, peek(nodes, at + 3))
                poke(crowding, at >> 2, peek(crowding, at >> 2) + peek(weights, STENCIL * row + node))
    return 0.0


@threaded(least_chunks=2, fixed_types=True)
def find_diagonals(first: int, last: int, rows: Array, crowding: Array, stencils: Stencils) -> float:
    """Finishes the stencils that `build_stencils` began, and fills each row's DIAGONAL."""
    addresses, weights, weights_over_mass = stencils
    for row in range(np.uint64(first), np.uint64(last)):
        for at in range(STENCIL * np.int64(row), STENCIL * np.int64(row) + STENCIL, 16):
            weight = load(weights, at, 16)
            store(weights_over_mass, at, weight / maximum(load(weights_over_mass, at, 16), maximum(weight, 1e-20)))
        a, b, c = rows[row, COMPLIANCE], np.float32(0), np.float32(0)
        for node in range(0, 27, 3):
            a += weights_over_mass[row, node] * crowding[addresses[row, node] >> np.uint32(2)]
            b += weights_over_mass[row, node + 1] * crowding[addresses[row, node + 1] >> np.uint32(2)]
            c += weights_over_mass[row, node + 2] * crowding[addresses[row, node + 2] >> np.uint32(2)]
        rows[row, DIAGONAL] = a + b + c
    return 0.0


@threaded(least_chunks=2, fixed_types=True)
def apply_impulses(first: int, last: int, runs: Array, impulses: Array, stencils: Stencils, nodes: Array) -> float:
    addresses, _, weights_over_mass = stencils
    for run in range(first, last):
        for row in range(runs[run, 0], runs[run, 1]):
            impulse = load(impulses, 4 * row, 4)
            if total(impulse * impulse) != 0:
                for node in range(27):
                    at, share = peek(addresses, STENCIL * row + node), peek(weights_over_mass, STENCIL * row + node)
                    store(nodes, at, load(nodes, at, 4) + impulse * share)
    return 0.0


@threaded(least_chunks=2, fixed_types=True)
def interpolate(first: int, last: int, nodes: Array, stencils: Stencils, velocities: Array) -> float:
    addresses, weights, _ = stencils
    for row in range(first, last):
        a = b = c = pack((np.float32(0), np.float32(0), np.float32(0), np.float32(0)))
        for node in range(0, 27, 3):
            at = STENCIL * row + node
            a += load(nodes, peek(addresses, at), 4) * peek(weights, at)
            b += load(nodes, peek(addresses, at + 1), 4) * peek(weights, at + 1)
            c += load(nodes, peek(addresses, at + 2), 4) * peek(weights, at + 2)
        store(velocities, 4 * row, (a + b + c) * pack((np.float32(1), np.float32(1), np.float32(1), np.float32(0))))
    return 0.0


@inlined
def _at_anchors(rows: Array, ids: Array, row: int, values: Array) -> Any:
    x, y, z = 0.0, 0.0, 0.0
    for corner in range(4):
        share, vertex = rows[row, ANCHOR_WEIGHTS + corner], ids[row, ANCHORS + corner]
        if share != 0:
            x, y, z = x + share * values[vertex, 0], y + share * values[vertex, 1], z + share * values[vertex, 2]
    return pack((np.float32(x), np.float32(y), np.float32(z), np.float32(0)))


@lean_kernel
def subtract_surface(rows: Array, ids: Array, vertex_velocities: Array, velocities: Array) -> None:
    for row in range(len(rows)):
        store(velocities, 4 * row, load(velocities, 4 * row, 4) - _at_anchors(rows, ids, row, vertex_velocities))


@lean_kernel
def scatter_to_anchors(rows: Array, ids: Array, impulses: Array, scale: float, vertex_impulses: Array) -> None:
    for row in range(len(rows)):
        for corner in range(4):
            share = scale * rows[row, ANCHOR_WEIGHTS + corner]
            for axis in range(3):
                vertex_impulses[ids[row, ANCHORS + corner], axis] += share * impulses[row, axis]


@inlined
def _in_friction_cone(rows: Array, row: int, impulse: Any) -> Any:
    """The impulse that a row may take: a contact only pushes, with friction within Coulomb's cone."""
    friction, normal = peek(rows, ROW * row + FRICTION), load(rows, ROW * row + NORMAL, 4)
    if friction < 0:
        return impulse
    normal_part = total(impulse * normal)
    tangential = impulse - normal * normal_part
    normal_part = max(normal_part, np.float32(0))
    size, most = np.sqrt(max(total(tangential * tangential), np.float32(1e-30))), friction * normal_part
    return normal * normal_part + tangential * (most / size if size > most else np.float32(1))


@lean_kernel
def project(rows: Array, impulses: Array, changes: Array) -> None:
    """Trims `changes` so that `impulses` stay in their friction cones."""
    for row in range(len(rows)):
        impulse = load(impulses, 4 * row, 4)
        store(changes, 4 * row, _in_friction_cone(rows, row, impulse + load(changes, 4 * row, 4)) - impulse)


@lean_kernel
def sweep(rows: Array, impulses: Array, velocities: Array, changes: Array) -> None:
    """One Jacobi sweep's changes to the impulses, given the rows' relative velocities."""
    for row in range(len(rows)):
        impulse = load(impulses, 4 * row, 4)
        error = (
            load(rows, ROW * row + TARGET_VELOCITY, 4) - load(velocities, 4 * row, 4) - impulse * rows[row, COMPLIANCE]
        )
        store(changes, 4 * row, _in_friction_cone(rows, row, impulse + error / rows[row, DIAGONAL]) - impulse)


@inlined
def quad_at(tiles: Array, slot: int) -> Any:
    at = 48 * (slot >> 4) + (slot & 15)
    return pack((peek(tiles, at), peek(tiles, at + 16), peek(tiles, at + 32), np.float32(0)))


@lean_kernel
def warm_start(rows: Array, ids: Array, forces: Array, dt: float, impulses: Array) -> None:
    """Starts each particle's first row from the force that it had in the last substep."""
    for row in range(len(rows)):
        slot = ids[row, SLOT]
        scale = WARM_START * dt if row == 0 or slot != ids[row - 1, SLOT] else 0.0
        store(impulses, 4 * row, _in_friction_cone(rows, row, quad_at(forces, slot) * scale))


@lean_kernel
def store_forces(ids: Array, impulses: Array, dt: float, forces: Array) -> None:
    for row in range(len(ids) - 1, -1, -1):
        for axis in range(3):
            forces[ids[row, SLOT] >> 4, axis, ids[row, SLOT] & 15] = impulses[row, axis] / dt


@lean_kernel
def project_positions(
    rows: Array, ids: Array, vertex_velocities: Array, cells_per_speed: float, positions: Array
) -> bool:
    """Puts back particles that are about to cross a surface, and says whether that took one out of its arena."""
    first, needs_sorting = 0, False
    while first < len(rows):
        slot, last = ids[first, SLOT], first + 1
        while last < len(rows) and ids[last, SLOT] == slot:
            last += 1
        tile, p = slot >> 4, slot & 15
        point = quad_at(positions, slot)
        for _ in range(1 if last == first + 1 else 16):
            moved = False
            for row in range(first, last):
                normal = load(rows, ROW * row + NORMAL, 4)
                travel = _at_anchors(rows, ids, row, vertex_velocities) * cells_per_speed
                depth = rows[row, PLANE_OFFSET] - total(normal * (point - travel))
                if depth > 1e-5:
                    point, moved = point + normal * depth, True
            if not moved:
                break
            for axis in range(3):
                positions[tile, axis, p] = lane(point, axis)
                needs_sorting |= not NEAREST <= lane(point, axis) <= FARTHEST
        first = last
    return needs_sorting
