"""Lets a light liquid rise through a heavy one within a cell, where the grid gives both one velocity.

Without it, oil that was stirred into water would stay there. This is the slip of a drift-flux model, done by
exchange: a heavy particle changes places with a lighter one below it. So the places that are taken stay the same, and
layers that are in order stay at rest.
"""

import math
from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...kernels.jit import lean_inlined, lean_kernel
from ...kernels.simd import floor, lane, load, peek, store
from ...kernels.simd_grids import quad_dot
from ..boundaries.wall_kernels import is_near_wall, is_visible
from ..grid.mac_grid import MacGrid, as_floats
from .cell_means import Stencils

_DROP_SIZE, _DRAG_COEFFICIENT = 0.5, 1.0  # A particle as a drop: its width in cells, and its drag when it is fast.
_RISE_PER_ROUND = 1 / 3  # In cells, if every pair that is out of order changes places.
_GOLDEN = (math.sqrt(5) - 1) / 2


class Drift(NamedTuple):
    """The chance of an exchange is the lesser of stokes · Δρ / μ and newton · √(Δρ / ρ), in relative units."""

    stokes: float
    newton: float
    down: Array  # (4,) float32: its product with a step in cells is the way along gravity
    shift: Array  # (4,) float32, in cells, of the boxes within which particles pair up
    seed: float  # from 0 to 1


def drift(grid: MacGrid, gravity: Array, dt: float, kinematic_viscosity: float, clock: float) -> Drift:
    """From the terminal speeds of a drop, by Stokes's law and by Newton's. The `clock` seeds it."""
    g, size = float(np.linalg.norm(gravity)), _DROP_SIZE * grid.cell
    chance_per_speed = dt / (_RISE_PER_ROUND * grid.cell)
    *shift, seed = np.random.default_rng(round(clock * 1e9)).random(4)
    return Drift(
        stokes=chance_per_speed * g * size**2 / (18 * max(kinematic_viscosity, 1e-12)),
        newton=chance_per_speed * math.sqrt(4 * g * size / (3 * _DRAG_COEFFICIENT)),
        down=as_floats([*(gravity * grid.spacing), 0]),
        shift=as_floats([*shift, 0]),
        seed=float(seed),
    )


@lean_inlined
def _cell_of(stencils: Stencils, position: Array) -> int:
    corner, steps = floor(position), stencils.steps
    return int(lane(corner, 0)) + int(lane(corner, 1)) * steps[1] + int(lane(corner, 2)) * steps[2]


@lean_inlined
def _sees(stencils: Stencils, position: Array, other: Array) -> bool:
    """Whether no wall parts a position from the cell of another."""
    home = _cell_of(stencils, position)
    if not (stencils.has_walls and is_near_wall(stencils.tangent_planes, home)):
        return True
    point, step = position - floor(position) - 0.5, floor(other) - floor(position)
    offset = int(lane(step, 0)), int(lane(step, 1)), int(lane(step, 2))
    place = float(lane(point, 0)), float(lane(point, 1)), float(lane(point, 2))
    return is_visible(stencils.tangent_planes, stencils.steps, home, place, offset)


@lean_kernel
def exchange(stencils: Stencils, particles: Array, masses: Array, by_cell: Array, drift: Drift, latest: Array) -> None:
    """Compare each particle with the one before it in its box. `latest` has an int32 zero for each cell, and keeps it.

    `masses` is (n,). The two swap all their planes of `particles`, and keep their attributes.
    """
    down, shift, positions = load(drift.down, 0, 4), load(drift.shift, 0, 4), stencils.positions
    for index in range(len(masses)):
        position = load(positions, 4 * index, 4)
        box = _cell_of(stencils, position + shift)
        other = latest[box] - 1
        latest[box] = index + 1
        if other < 0 or masses[other] == masses[index]:
            continue
        beside, gain, cell = load(positions, 4 * other, 4), masses[index] - masses[other], _cell_of(stencils, position)
        viscosity, density = peek(by_cell, cell), peek(by_cell, by_cell.size // 2 + cell)
        chance = min(drift.stokes * abs(gain) / viscosity, drift.newton * math.sqrt(abs(gain) / density))
        is_due = gain * quad_dot(beside - position, down) > 0 and (drift.seed + _GOLDEN * index) % 1 < chance
        if is_due and _sees(stencils, position, beside) and _sees(stencils, beside, position):
            for plane in range(len(particles)):
                first, second = 4 * (plane * particles.shape[1] + index), 4 * (plane * particles.shape[1] + other)
                own = load(particles, first, 4)
                store(particles, first, load(particles, second, 4))
                store(particles, second, own)
    for index in range(len(masses)):
        latest[_cell_of(stencils, load(positions, 4 * index, 4) + shift)] = 0
