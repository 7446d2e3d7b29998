"""The Poisson problem of the pressure, and what its solution does to the flow.

The unknown is a potential, pressure · dt / (density · cell), in m/s. Walls are cut cells (Batty, Bertails and Bridson
2007), and the free surface uses the ghost fluid method (Gibou, Fedkiw, Cheng and Kang 2002). `level` and
`cg_vectors` have the slots of the multigrid's finest level, and the other fields are the grid's.

`densities` is None, or a field of each cell's density over the one in the potential. A face has the mean of its cells'.
"""

from typing import Any

import numpy as np

from ...core.checks import Array
from ...core.lane_counts import LANES
from ...kernels.jit import inlined, lean_kernel
from ...kernels.simd import any_lane, clamp, convert, maximum, minimum, pair_permutation, peek, select, store
from ...kernels.simd_grids import run_at, strides, zeros
from ...kernels.threads import threaded
from ..grid.layout import FRACTION, KNOWN, SURFACE, WALL_VELOCITY
from .levels import DIRICHLET, INVERSE_DIAGONAL, slot_of
from .multigrid_kernels import RESIDUAL, SOLUTION

_one_lane_back = pair_permutation(range(LANES - 1, 2 * LANES - 1))
_MAX_GHOST_WEIGHT = 1e4
_KNEE = 0.25


@inlined
def depth_of(fraction: Any) -> Any:
    """How far a cell's centre lies under the surface, in cells.

    A fraction flattens out toward 0 and 1. Taken as a distance itself, it would give a wave under a cell high from two
    thirds to twice its true weight. For a lattice of particles the slope is half, past a quarter either way.
    """
    excess = fraction - SURFACE
    return excess * 2.0 - clamp(excess, -_KNEE, _KNEE)


@inlined
def ghost_fluid_weight(first: Any, second: Any) -> Any:
    """For the face between two fractions: 1 in fluid, 0 in air, and else 1 / θ, with the surface θ cells away."""
    larger, smaller = maximum(first, second), minimum(first, second)
    across = minimum((depth_of(larger) - depth_of(smaller)) / maximum(depth_of(larger), 1e-9), _MAX_GHOST_WEIGHT)
    return select(larger > SURFACE, select(smaller > SURFACE, 1.0, across), 0.0)


def ghost_fluid_weights(wet: Array, dry: Array) -> Array:
    """`ghost_fluid_weight` outside a kernel, for faces between fractions over `SURFACE` and fractions under it."""
    inner, outer = (2 * (each - SURFACE) - np.clip(each - SURFACE, -_KNEE, _KNEE) for each in (wet, dry))
    return np.minimum((inner - outer) / np.maximum(inner, 1e-9), _MAX_GHOST_WEIGHT)


@inlined
def over_density(value: Any, densities: Array | None, flow: Array, at: int, other: int) -> Any:
    """A value on the faces between two runs, over their density. At the free surface that is the liquid's."""
    if densities is None:
        return value
    fractions, own, others = FRACTION * strides(flow)[3], run_at(densities, at), run_at(densities, other)
    is_wet, is_other_wet = run_at(flow, fractions + at) > SURFACE, run_at(flow, fractions + other) > SURFACE
    density = select(is_wet, select(is_other_wet, (own + others) * 0.5, own), select(is_other_wet, others, 1.0))
    return value / density


@lean_kernel
def find_wet_runs(runs: Array, flow: Array, wet: Array) -> int:
    """List those that have a cell with a pressure. Returns how many they are."""
    fractions, count = FRACTION * strides(flow)[3], 0
    for at in runs:
        wet[count] = at
        count += any_lane(run_at(flow, fractions + at) > SURFACE)
    return count


@threaded()
def assemble(
    first: int, last: int, runs: Array, flow: Array, walls: Array, aspect: Array, densities: Array | None, level: Array
) -> float:
    """Write the couplings and the Dirichlet terms of the finest level."""
    steps = strides(flow)
    size, slots = steps[3], level.shape[1]
    for index in range(first, last):
        at, slot = runs[index], slot_of(index)
        here = run_at(flow, FRACTION * size + at)
        dirichlet = zeros(flow)
        for axis in range(3):
            step, face, scale = steps[axis], axis * size + at, aspect[axis] * aspect[axis]
            below, above = run_at(flow, FRACTION * size + at - step), run_at(flow, FRACTION * size + at + step)
            lower = over_density(run_at(walls, face) * scale, densities, flow, at, at - step)
            upper = over_density(run_at(walls, face + step) * scale, densities, flow, at, at + step)
            store(level, axis * slots + slot, select(minimum(here, below) > SURFACE, lower, 0.0))
            dirichlet = dirichlet + select(below > SURFACE, 0.0, lower * ghost_fluid_weight(here, below))
            dirichlet = dirichlet + select(above > SURFACE, 0.0, upper * ghost_fluid_weight(here, above))
        store(level, DIRICHLET * slots + slot, select(here > SURFACE, dirichlet, 0.0))
    return 0.0


@inlined
def _flux(flow: Array, walls: Array, face: int, size: int, walls_move: bool) -> Any:
    wall = run_at(walls, WALL_VELOCITY * size + face) if walls_move else zeros(walls)
    return wall + run_at(walls, face) * (run_at(flow, face) - wall)


@threaded()
def divergence_rhs(
    first: int, last: int, runs: Array, flow: Array, walls: Any, level: Array, cg_vectors: Array
) -> float:
    """The negative divergence, the walls' flux included, as the right-hand side.

    `walls` has their faces, whether any has a velocity, and the grid's aspect.
    """
    (faces, walls_move, aspect), steps = walls, strides(flow)
    size, slots = steps[3], level.shape[1]
    for index in range(first, last):
        at, slot, net = runs[index], slot_of(index), zeros(cg_vectors)
        for axis in range(3):
            face = axis * size + at
            change = _flux(flow, faces, face, size, walls_move) - _flux(
                flow, faces, face + steps[axis], size, walls_move
            )
            net = net + convert(change * aspect[axis], cg_vectors)
        is_unknown = run_at(level, INVERSE_DIAGONAL * slots + slot) > 0.0
        store(cg_vectors, RESIDUAL * slots + slot, select(is_unknown, net, 0.0))
    return 0.0


@threaded()
def density_error_rhs(
    first: int, last: int, runs: Array, excess: Array, rate: float, level: Array, cg_vectors: Array
) -> float:
    """A right-hand side that expands cells with an excess of particles, and contracts sparse ones under the surface."""
    slots = level.shape[1]
    for index in range(first, last):
        slot = slot_of(index)
        least = select(run_at(level, DIRICHLET * slots + slot) > 0.0, 0.0, zeros(level) - 0.5)
        source = clamp(run_at(excess, runs[index]), least, zeros(level) + 1.0) * rate
        source = select(run_at(level, INVERSE_DIAGONAL * slots + slot) > 0.0, source, 0.0)
        store(cg_vectors, RESIDUAL * slots + slot, convert(source, cg_vectors))
    return 0.0


@inlined
def _solution_at(solution: Any, at: int) -> Any:
    """In the run of the grid that starts at `at`."""
    slots, cg_vectors = solution
    return run_at(cg_vectors, SOLUTION * cg_vectors.shape[1] + peek(slots, at // LANES))


@threaded()
def subtract_gradient(
    first: int, last: int, runs: Array, flow: Array, walls: Any, densities: Array | None, solution: Any, targets: Any
) -> float:
    """Write the flow less the solution's gradient, and mark the faces that it reached as `KNOWN`.

    `walls` is as for `divergence_rhs`. `solution` is the level's `slots` and the `cg_vectors`. `targets` are the fields
    of the result and of the markers.
    """
    (faces, _, aspect), (result, markers), steps = walls, targets, strides(flow)
    size = steps[3]
    for index in range(first, last):
        at = runs[index]
        here, potential = run_at(flow, FRACTION * size + at), _solution_at(solution, at)
        for axis in range(3):
            step, face = steps[axis], axis * size + at
            weight = ghost_fluid_weight(here, run_at(flow, FRACTION * size + at - step))
            weight = select(run_at(faces, face) > 0.0, over_density(weight, densities, flow, at, at - step), 0.0)
            if axis:
                below = _solution_at(solution, at - step)
            else:
                below = _one_lane_back(_solution_at(solution, at - LANES), potential)
            store(result, face, run_at(flow, face) - weight * convert(potential - below, flow) * aspect[axis])
            store(markers, face, select(weight > 0.0, KNOWN, zeros(flow)))
    return 0.0


@threaded()
def add_pressure(first: int, last: int, cg_vectors: Array, scale: float, pressures: Array) -> float:
    """`pressures` has a row for each run."""
    for index in range(first, last):
        gain = convert(run_at(cg_vectors, SOLUTION * cg_vectors.shape[1] + slot_of(index)) * scale, pressures)
        store(pressures, LANES * index, run_at(pressures, LANES * index) + gain)
    return 0.0
