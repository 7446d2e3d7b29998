"""Constraints on single particles: contacts, pins, springs and attachments. `rows` has their layout."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from ...core.checks import Array
from ...kernels.threads import even_edges
from ..grid.nodes import Chunked, NodeGrid
from . import projected_jacobi
from .rows import (
    ANCHOR_WEIGHTS,
    ANCHORS,
    COMPLIANCE,
    DIAGONAL,
    FRICTION,
    ROW,
    ROW_IDS,
    SLOT,
    TARGET_VELOCITY,
    ParticleRows,
)

if TYPE_CHECKING:
    from .obstacles import Obstacles

SWEEPS = 2
COUPLED_TOLERANCE = 0.03  # Of the impulses.
# The next substep starts from this one's forces. So past this many sweeps it is enough that the error which is left
# moves no particle by more than a small share of a cell.
COUPLED_SWEEPS, COUPLED_SLIP = 12, 0.01
MAX_COUPLED_SWEEPS = 100
_LEAST_THREADED_ROWS, _ROWS_IN_CHUNK = 1024, 256
_ONE_CHUNK = np.arange(2, dtype=np.int64)


class ParticleConstraints:
    """Rows that are solved together. Their forces are kept in the particles' `channel`, to start the next solve."""

    impulses: Array
    """(r, 4) float32, once they are solved: what each row gave its particle, in m/s."""

    def __init__(self, rows: ParticleRows, channel: str | None) -> None:
        (self.rows, self.ids), self.channel = rows, channel

    @classmethod
    def bilateral(
        cls, slots: Array, velocities: Array, channel: str | None, *, compliance: ArrayLike = 0.0
    ) -> "ParticleConstraints":
        """Rows for velocity + compliance · impulse = these (r, 3) `velocities`."""
        rows, ids = np.zeros((len(slots), ROW), np.float32), np.zeros((len(slots), ROW_IDS), np.int32)
        rows[:, TARGET_VELOCITY : TARGET_VELOCITY + 3], ids[:, SLOT] = velocities, slots
        rows[:, FRICTION], rows[:, COMPLIANCE] = -1, compliance
        return cls(ParticleRows(rows, ids), channel)

    def anchor(self, vertices: Array, weights: Array) -> None:
        self.ids[:, ANCHORS:], self.rows[:, ANCHOR_WEIGHTS : ANCHOR_WEIGHTS + 4] = vertices, weights

    def solve(self, grid: NodeGrid, dt: float, vertex_velocities: Array | None = None) -> None:
        """Against surfaces that do not give way: a fixed number of sweeps, from the last substep's forces."""
        changes = self._begin(grid, dt)
        impulses, velocities = changes.copy(), np.empty_like(changes)
        for _ in range(SWEEPS):
            self._apply(grid, changes)
            self._interpolate(grid, velocities)
            if vertex_velocities is not None:
                projected_jacobi.subtract_surface(self.rows, self.ids, vertex_velocities, velocities)
            projected_jacobi.sweep(self.rows, impulses, velocities, changes)
            impulses += changes
        self._apply(grid, changes)
        self._end(grid, impulses, dt)

    def solve_coupled(
        self, grid: NodeGrid, dt: float, obstacles: "Obstacles", particle_mass: float, tolerance: float
    ) -> bool:
        """Against solids, which answer each impulse. Conjugate gradients, projected onto the friction cones.

        Each step is as long as is best for both sides' true response, so no ratio of masses makes it overshoot.
        `tolerance` is the world's factor. Returns whether it converged.
        """
        rows, ids = self.rows, self.ids
        step = self._begin(grid, dt)
        impulses, sweep, own, trial = (np.zeros_like(step) for _ in range(4))
        self._interpolate(grid, own)
        relative = own.copy()
        projected_jacobi.subtract_surface(rows, ids, obstacles.velocities, relative)
        diagonal, compliance = rows[:, DIAGONAL, None], rows[:, COMPLIANCE, None]
        excess = np.zeros_like(step)  # Pushed to the nodes on trial, and still to be taken back.
        answer, curvature = excess, 0.0
        allowed_speed, is_balanced = COUPLED_SLIP * tolerance * grid.particles.cell / dt, False
        for count in range(MAX_COUPLED_SWEEPS + 1):
            projected_jacobi.sweep(rows, impulses, relative, sweep)
            error = sweep * diagonal
            allowed = (COUPLED_TOLERANCE * tolerance) ** 2 * _inner(impulses, impulses * diagonal)
            if is_balanced := _inner(sweep, error) <= allowed:
                break
            if count == MAX_COUPLED_SWEEPS or (count >= COUPLED_SWEEPS and np.abs(error).max() <= allowed_speed):
                break
            residual = rows[:, TARGET_VELOCITY : TARGET_VELOCITY + 4] - relative - compliance * impulses
            if count or not step.any():
                step = sweep - step * np.float32(_inner(sweep, answer) / curvature if curvature else 0)
                projected_jacobi.project(rows, impulses, step)
            if _inner(step, error) <= 0 or _inner(step, residual) <= 0:
                step = sweep.copy()
            slope = min(_inner(step, error), _inner(step, residual))
            if slope <= 0:
                break
            self._apply(grid, step - excess)
            self._interpolate(grid, trial)
            own_change = trial - own
            vertex_impulses = np.zeros_like(obstacles.velocities)
            projected_jacobi.scatter_to_anchors(rows, ids, step, -particle_mass, vertex_impulses)
            response = obstacles.respond(vertex_impulses)
            change = own_change.copy()
            projected_jacobi.subtract_surface(rows, ids, response, change)
            answer = change + compliance * step
            curvature = max(_inner(step, answer), 0.0)
            length = min(slope / curvature, 1.0) if curvature else 0.0
            impulses += length * step
            own += length * own_change
            relative += length * change
            excess = (1 - length) * step
            obstacles.apply_impulses(length * vertex_impulses, length * response)
        self._apply(grid, -excess)
        self._end(grid, impulses, dt)
        return is_balanced or bool(np.abs(error).max() <= allowed_speed)

    def _begin(self, grid: NodeGrid, dt: float) -> Array:
        """Finds the stencils, and gives the impulses to start from."""
        count, particles = len(self.rows), grid.particles
        self._stencils = stencils = grid.stencils(count)
        positions = particles.channels["positions"]
        self._share_out(grid)
        crowding = grid.node_scratch
        crowding.fill(0)
        for runs in self._passes:
            projected_jacobi.build_stencils(*runs, self.ids, positions, grid.arrays, crowding, stencils)
        projected_jacobi.find_diagonals(self._edges, self.rows, crowding, stencils)
        impulses = np.zeros((count, 4), np.float32)
        if self.channel:
            projected_jacobi.warm_start(self.rows, self.ids, particles.tiles(self.channel), dt, impulses)
        return impulses

    def _share_out(self, grid: NodeGrid) -> None:
        """Cuts the rows into chunks for threads that read the nodes, and into passes for those that write to them."""
        count = len(self.rows)
        if count < _LEAST_THREADED_ROWS:
            self._edges = np.array([0, count], np.int64)
            self._passes = [Chunked(_ONE_CHUNK, self._edges.reshape(1, 2))]
        else:
            self._edges, slabs = even_edges(count, _ROWS_IN_CHUNK), np.empty((2, count, 2), np.int64)
            sizes = projected_jacobi.find_slabs.call(self.ids, grid.layout.tiling, slabs)
            self._passes = [Chunked(np.arange(k + 1, dtype=np.int64), slabs[odd]) for odd, k in enumerate(sizes) if k]

    def _apply(self, grid: NodeGrid, impulses: Array) -> None:
        for runs in self._passes:
            projected_jacobi.apply_impulses(*runs, impulses, self._stencils, grid.nodes)

    def _interpolate(self, grid: NodeGrid, velocities: Array) -> None:
        projected_jacobi.interpolate(self._edges, grid.nodes, self._stencils, velocities)

    def _end(self, grid: NodeGrid, impulses: Array, dt: float) -> None:
        self.impulses = impulses
        if self.channel:
            projected_jacobi.store_forces(self.ids, impulses, dt, grid.particles.tiles(self.channel))


def _inner(first: Array, second: Array) -> float:
    return float(np.einsum("nd,nd->", first, second, dtype=np.float64))
