"""The coat of liquid that a collider's adhesion holds.

A layer of thickness h loads the surface with ρ·h·|g − a|, where a is the surface's acceleration. The particles within
the thickness at which that equals the adhesion ride with the surface, and those that slide there are braked by it.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ....core.checks import Array
from ....kernels.jit import lean_inlined, lean_kernel
from ....kernels.simd import clamp, convert, floor, lane, load, pack, store
from ....kernels.simd_grids import quad_cross, quad_dot, strides
from ....kernels.threads import even_edges, threaded
from ...boundaries.collision_kernels import END, NEVER, TriangleBins, first_impact
from ...boundaries.wall_kernels import is_near_wall
from ...boundaries.walls import Walls
from ...boundaries.wetted_colliders import ACCELERATION, MOVE, SPIN, VELOCITY, WettedColliders, quantity
from ...grid.layout import PAD
from ...grid.mac_grid import MacGrid
from ..occlusion import containing_cell
from ..particles import PARTICLES_PER_CHUNK, LiquidParticles

THICKEST = 1.5
"""In cells. Adhesion acts at the surface; a deeper layer stays only by its viscosity or its yield stress."""

CROWDED = 1.4
"""In a greater fluid fraction a particle is free to make room."""

_THINNEST = 0.25  # In cells: the distance of a layer of particles that lies on the surface.


class _Conditions(NamedTuple):
    gravity: Array  # (4,) m/s²
    lower: Array  # (4,) the box, in cells
    upper: Array
    dt: float
    cell: float
    density: float


class Coat:
    """Made before a substep moves the particles, and applied after."""

    def __init__(
        self, grid: MacGrid, walls: Walls, wetted: WettedColliders, gravity: Array, dt: float, density: float
    ) -> None:
        self._walls, self._wetted = walls, wetted
        lower, upper = np.array([PAD, PAD, PAD, 0.0]) + 1e-3, np.append(np.add(grid.counts, PAD - 1e-3), 0)
        self._conditions = _Conditions(np.append(gravity, 0.0), lower * (1, 1, 1, 0), upper, dt, grid.cell, density)

    def find(self, particles: LiquidParticles) -> None:
        """Note the particles that are in it, and where they are."""
        rows, edges = np.empty(len(particles), np.int32), even_edges(len(particles), PARTICLES_PER_CHUNK)
        walls = self._walls
        _find_rows(edges, particles.data, walls.faces, walls.tangent_planes, self._wetted, self._conditions, rows)
        self._members = np.flatnonzero(rows >= 0).astype(np.int64)
        self._rows = rows[self._members]
        self._starts = np.stack([particles.positions[self._members], particles.velocities[self._members]], axis=1)
        self._starts = np.pad(self._starts.astype(np.float64), ((0, 0), (0, 0), (0, 1)))

    def hold(self, particles: LiquidParticles) -> None:
        walls, members = self._walls, (self._members, self._rows, self._starts)
        _hold(particles.data, members, walls.faces, walls.bins, self._wetted, self._conditions)


@lean_inlined
def _arm(wetted: WettedColliders, row: int, position: Any, steps: Any) -> Any:
    """To a position, from the collider's nearest point to a row's cell."""
    cell, plane = wetted.cells[row], load(wetted.planes, 4 * row, 4)
    centre = pack((cell % steps[1] + 0.5, cell % steps[2] // steps[1] + 0.5, cell // steps[2] + 0.5, 0.0))
    return (position - centre + plane * lane(plane, 3)) * pack((1.0, 1.0, 1.0, 0.0))


@lean_inlined
def _strength(wetted: WettedColliders, row: int, arm: Any, conditions: _Conditions) -> float:
    """The greatest acceleration, in m/s², that the adhesion can give the coat out to the end of `arm`."""
    height = max(abs(quad_dot(arm, load(wetted.planes, 4 * row, 4))), _THINNEST)
    adhesion = lane(quantity(wetted, row, MOVE), 3) if height <= THICKEST else 0.0
    return adhesion / (conditions.density * height * conditions.cell)


@threaded()
def _find_rows(
    first: int,
    last: int,
    particles: Array,
    field: Array,
    tangent_planes: Array,
    wetted: WettedColliders,
    conditions: _Conditions,
    rows: Array,
) -> float:
    """For each particle in the coat, the row of `wetted` that holds it; else -1."""
    steps, gravity = strides(field), load(conditions.gravity, 0, 4)
    for index in range(first, last):
        rows[index] = -1
        if particles[1, index, 3] > CROWDED:
            continue
        position = convert(load(particles, 4 * index, 4), wetted.planes)
        home, offset = containing_cell(position, steps), position - floor(position)
        for corner in range(8):
            cell = home
            for axis in range(3):
                cell += (corner >> axis & 1) * (steps[axis] if lane(offset, axis) > 0.5 else -steps[axis])
            if is_near_wall(tangent_planes, cell):
                row = np.searchsorted(wetted.cells, cell)
                if row < len(wetted.cells) and wetted.cells[row] == cell:
                    arm, spin = _arm(wetted, row, position, steps), quantity(wetted, row, SPIN)
                    inward = quad_cross(spin, quad_cross(spin, arm)) * (1 / conditions.cell)
                    pull = gravity - quantity(wetted, row, ACCELERATION) - inward
                    if math.sqrt(quad_dot(pull, pull)) < _strength(wetted, row, arm, conditions):
                        rows[index] = row
                    break
    return 0.0


@lean_kernel
def _hold(
    particles: Array,
    members: tuple[Array, Array, Array],
    field: Array,
    bins: TriangleBins,
    wetted: WettedColliders,
    conditions: _Conditions,
) -> None:
    """`members` are the particles' indices, rows, and (n, 2, 4) positions and velocities before they moved."""
    indices, rows, starts = members
    steps, dt, vector = strides(field), conditions.dt, pack((1.0, 1.0, 1.0, 0.0))
    for member in range(len(indices)):
        row, at = rows[member], 4 * indices[member]
        start, velocity_at = load(starts, 8 * member, 4), at + 4 * particles.shape[1]
        arm, spin = _arm(wetted, row, start, steps), quantity(wetted, row, SPIN)
        turn = quad_cross(spin, arm) * (dt / conditions.cell)
        move = quantity(wetted, row, MOVE) * vector + turn + quad_cross(spin, turn) * (dt / conditions.cell / 2)
        wall = quantity(wetted, row, VELOCITY) * vector + quad_cross(spin, arm)
        grip, slip = _strength(wetted, row, arm, conditions) * dt, load(starts, 8 * member + 4, 4) - wall
        wall = wall + quantity(wetted, row, ACCELERATION) * dt + quad_cross(spin, turn)
        velocity = convert(load(particles, velocity_at, 4), starts)
        sliding, share = (velocity - wall) * vector, 1.0
        if quad_dot(slip, slip) > grip * grip:
            share = min(grip / math.sqrt(quad_dot(sliding, sliding) + 1e-30), 1.0)
        end = convert(load(particles, at, 4), starts)
        end = clamp(end + (start + move - end) * share, load(conditions.lower, 0, 4), load(conditions.upper, 0, 4))
        store(particles, velocity_at, convert(velocity - sliding * share, particles))
        if first_impact(bins, END, start, end, 0.02)[0] >= NEVER:
            store(particles, at, convert(end, particles))
