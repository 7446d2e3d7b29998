"""Contacts with colliders that particles stick to.

The particles within a spacing of a surface are the layer that coats it, and each stands for a spacing squared of its
area. Each may be pulled by the adhesion times that area, and bears as much shear on top of Coulomb's friction. A row's
*grip* is that force as an impulse for each kg of its particle, in m/s.
"""

from typing import Any

import numpy as np

from ...core.checks import Array
from ...kernels.jit import inlined, lean_kernel
from ...kernels.simd import load, peek, store, total
from ..grid.nodes import NodeGrid
from . import projected_jacobi
from .constraints import SWEEPS, ParticleConstraints
from .projected_jacobi import WARM_START, quad_at
from .rows import ANCHORS, DIAGONAL, FRICTION, NORMAL, ROW, SLOT, TARGET_VELOCITY, ParticleRows

LAYER_RADII = 2  # How far the coating layer reaches from the surface, in particle radii.
_MOST_GRIP = 1e12  # Its square fits in float32.


class AdhesiveContacts(ParticleConstraints):
    """`adhesions` has each obstacle vertex's, in Pa. Particles have this `radius` in m, and the layer of them that
    coats a surface has this `areal_density` in kg/m²."""

    def __init__(self, rows: ParticleRows, channel: str, adhesions: Array, radius: float, areal_density: float) -> None:
        super().__init__(rows, channel)
        self._channel, self._adhesions, self._radius, self._areal_density = channel, adhesions, radius, areal_density

    def solve(self, grid: NodeGrid, dt: float, vertex_velocities: Array | None = None) -> None:
        rows, ids, changes = self.rows, self.ids, self._begin(grid, dt)
        grips, widest_gap = np.empty(len(rows), np.float32), (LAYER_RADII - 1) * self._radius
        _find_grips(rows, ids, self._adhesions, dt / self._areal_density, widest_gap / dt, grips)
        _warm_start(rows, ids, grips, grid.particles.tiles(self._channel), dt, changes)
        impulses, velocities = changes.copy(), np.empty_like(changes)
        for _ in range(SWEEPS):
            self._apply(grid, changes)
            self._interpolate(grid, velocities)
            if vertex_velocities is not None:
                projected_jacobi.subtract_surface(rows, ids, vertex_velocities, velocities)
            _sweep(rows, grips, impulses, velocities, changes)
            impulses += changes
        self._apply(grid, changes)
        self._end(grid, impulses, dt)


@inlined
def _closing_speed(rows: Array, row: int) -> Any:
    """That which would close the row's gap within the substep. It is negative in an overlap."""
    return -total(load(rows, ROW * row + TARGET_VELOCITY, 4) * load(rows, ROW * row + NORMAL, 4))


@lean_kernel
def _find_grips(
    rows: Array, ids: Array, adhesions: Array, grip_per_pascal: float, most_closing: float, grips: Array
) -> None:
    for row in range(len(rows)):
        grip = min(adhesions[ids[row, ANCHORS]] * grip_per_pascal, _MOST_GRIP)
        grips[row] = grip if _closing_speed(rows, row) < most_closing else 0.0


@inlined
def _bounded(normal: Any, normal_part: Any, tangential: Any, friction: Any, grip: Any) -> Any:
    """The impulse that a sticky contact may take: Coulomb's cone, widened by the grip, and a pull up to the grip."""
    size = np.sqrt(max(total(tangential * tangential), np.float32(1e-30)))
    most = friction * max(normal_part, np.float32(0)) + grip
    return normal * max(normal_part, -grip) + tangential * (most / size if size > most else np.float32(1))


@lean_kernel
def _warm_start(rows: Array, ids: Array, grips: Array, forces: Array, dt: float, impulses: Array) -> None:
    """What the grip held in the last substep it holds in full: it cannot wind up, and a shortfall would be a creep."""
    for row in range(len(rows)):
        slot = ids[row, SLOT]
        if grips[row] > 0 and (row == 0 or slot != ids[row - 1, SLOT]):
            normal, last = load(rows, ROW * row + NORMAL, 4), quad_at(forces, slot) * dt
            part = total(last * normal)
            tangential, friction = last - normal * part, peek(rows, ROW * row + FRICTION)
            whole = _bounded(normal, part, tangential, friction, grips[row])
            held = _bounded(normal, min(part, np.float32(0)), tangential, np.float32(0), grips[row])
            store(impulses, 4 * row, whole * WARM_START + held * (1 - WARM_START))


@lean_kernel
def _sweep(rows: Array, grips: Array, impulses: Array, velocities: Array, changes: Array) -> None:
    """As `projected_jacobi.sweep`. A particle is pushed so as not to overlap, and pulled so as not to draw away."""
    for row in range(len(rows)):
        impulse, normal = load(impulses, 4 * row, 4), load(rows, ROW * row + NORMAL, 4)
        closing, diagonal = _closing_speed(rows, row), rows[row, DIAGONAL]
        to_stop = impulse - load(velocities, 4 * row, 4) / diagonal
        stopping = total(to_stop * normal)
        pushing = stopping - closing / diagonal
        part = pushing if pushing > 0 else min(max(stopping, pushing), np.float32(0))
        friction = peek(rows, ROW * row + FRICTION)
        store(changes, 4 * row, _bounded(normal, part, to_stop - normal * stopping, friction, grips[row]) - impulse)
