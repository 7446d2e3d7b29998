"""Solves rows for the impulses that particles get, and hands those to their nodes.

Constraints act on particles and not on nodes, so a surface is where it is, whatever the grid. Impulses are per unit
particle mass, in m/s. They are found by projected Jacobi sweeps, scaled so that one stops a uniform motion exactly.
"""

from typing import Any

import numpy as np

from ...core.checks import Array
from ...kernels.fixed_types import FixedTypes
from ...kernels.jit import inlined, lean_kernel
from ...kernels.simd import lane, load, maximum, pack, peek, store, total
from ...kernels.simd_tiles import zeros
from ..grid.dimensions import FARTHEST, NEAREST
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
def build_stencils(rows: Array, ids: Array, positions: Array, grid: GridArrays, crowding: Array, out: Stencils) -> None:
    """Fills each row's stencil and its DIAGONAL. `crowding` gets the sum of the rows' weights at each node."""
    (addresses, weights, weights_over_mass), tile_blocks = out, grid.tiling.tile_blocks
    _, twins, masks, arena_nodes, _, _, nodes = grid
    for at in range(0, len(crowding), 16):
        store(crowding, at, zeros())
    for row in range(len(rows)):
        tile, p = np.int64(ids[row, SLOT] >> 4), np.int64(ids[row, SLOT] & 15)
        block = tile_blocks[tile]
        twin = twins[block]
        mask = masks[tile, p] if twin != block else 0
        corner, offset = corner_of(positions, tile, p)
        for first in range(0, STENCIL, 16):
            store(weights, STENCIL * row + first, stencil_weights(offset, first))
        for node in range(27):
            at = node_index(arena_nodes, twin if mask >> node & 1 else block, corner, node)
            addresses[row, node], weights_over_mass[row, node] = at, peek(nodes, at + 3)
            crowding[np.uint64(at >> 2)] += weights[row, node]
    for row in range(len(rows)):
        for at in range(STENCIL * row, STENCIL * row + STENCIL, 16):
            weight = load(weights, at, 16)
            store(weights_over_mass, at, weight / maximum(load(weights_over_mass, at, 16), maximum(weight, 1e-20)))
        a, b, c = rows[row, COMPLIANCE], np.float32(0), np.float32(0)
        for node in range(0, 27, 3):
            a += weights_over_mass[row, node] * crowding[addresses[row, node] >> np.uint32(2)]
            b += weights_over_mass[row, node + 1] * crowding[addresses[row, node + 1] >> np.uint32(2)]
            c += weights_over_mass[row, node + 2] * crowding[addresses[row, node + 2] >> np.uint32(2)]
        rows[row, DIAGONAL] = a + b + c


@lean_kernel
def apply_impulses(impulses: Array, addresses: Array, weights_over_mass: Array, nodes: Array) -> None:
    for row in range(len(impulses)):
        impulse = load(impulses, 4 * row, 4)
        if total(impulse * impulse) != 0:
            for node in range(27):
                store(
                    nodes,
                    addresses[row, node],
                    load(nodes, addresses[row, node], 4) + impulse * weights_over_mass[row, node],
                )


@lean_kernel
def interpolate(nodes: Array, addresses: Array, weights: Array, velocities: Array) -> None:
    for row in range(len(velocities)):
        a = load(nodes, addresses[row, 0], 4) * weights[row, 0]
        b = load(nodes, addresses[row, 1], 4) * weights[row, 1]
        c = load(nodes, addresses[row, 2], 4) * weights[row, 2]
        for node in range(3, 27, 3):
            a += load(nodes, addresses[row, node], 4) * weights[row, node]
            b += load(nodes, addresses[row, node + 1], 4) * weights[row, node + 1]
            c += load(nodes, addresses[row, node + 2], 4) * weights[row, node + 2]
        store(velocities, 4 * row, (a + b + c) * pack((np.float32(1), np.float32(1), np.float32(1), np.float32(0))))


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
