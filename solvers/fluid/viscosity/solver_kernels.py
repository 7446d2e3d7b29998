"""The matrix of the viscosity solve, and the steps of its conjugate gradients."""

from ...core.checks import Array
from ...core.lane_counts import LANES
from ...kernels.jit import lean_kernel
from ...kernels.simd import absolute, any_lane, lane, maximum, minimum, select, store, total
from ...kernels.simd_grids import run_at, strides, zeros
from ...kernels.threads import threaded
from ..grid.layout import FRACTION, KNOWN, SURFACE, WALL_VELOCITY
from .planes import (
    BULK_STRESS,
    CELL_WEIGHT,
    DIRECTION,
    GUESS,
    INVERSE_DIAGONAL,
    IS_SAMPLED,
    MASS,
    MESH_DRAG,
    MESH_VELOCITY,
    NORMAL_STRESS,
    PRODUCT,
    RESIDUAL,
    SHEAR_STRESS,
    SHEAR_WEIGHT,
    WALL_DRAG,
    WALL_PULL,
)

_LEAST_MASS = 0.05  # About that of a face beside one particle.


@threaded()
def save_guess(first: int, last: int, runs: Array, flow: Array, markers: Array, work: Array) -> float:
    """Copy the flow, and note which faces are marked `KNOWN`."""
    size = strides(flow)[3]
    for axis in range(3):
        for index in range(first, last):
            face = axis * size + runs[index]
            store(work, GUESS * size + face, run_at(flow, face))
            store(work, IS_SAMPLED * size + face, select(run_at(markers, face) >= KNOWN, 1.0, zeros(work)))
    return 0.0


@lean_kernel
def assemble(
    runs: Array, walls: Array, aspect: Array, bulk_ratio: float, work: Array, markers: Array, active_runs: Array
) -> int:
    """Sum each face's drags, and find its inverse diagonal. The direction starts as the guess.

    It marks the unknown faces `KNOWN`, as they will be after the solve, lists in `active_runs` the runs that take part,
    and returns their count.
    """
    steps = strides(work)
    size, count = steps[3], 0
    for at in runs:
        activity = run_at(work, CELL_WEIGHT * size + at)
        for a in range(3):
            face = a * size + at
            cells = run_at(work, CELL_WEIGHT * size + at) + run_at(work, CELL_WEIGHT * size + at - steps[a])
            diagonal = cells * ((2 + bulk_ratio) * aspect[a] * aspect[a])
            for b in ((a + 1) % 3, (a + 2) % 3):
                for edge in (at, at + steps[b]):
                    diagonal = diagonal + run_at(work, (SHEAR_WEIGHT + 3 - a - b) * size + edge) * aspect[b] ** 2
            mesh_drag, mesh_velocity = run_at(work, MESH_DRAG * size + face), run_at(work, MESH_VELOCITY * size + face)
            drag = run_at(work, WALL_DRAG * size + face) + mesh_drag
            diagonal = diagonal + drag + run_at(work, MASS * size + face)
            is_open = run_at(walls, face) > 0.0
            unknown = is_open & (diagonal > 1e-6)
            store(markers, face, select(unknown, KNOWN, zeros(work)))
            store(work, WALL_DRAG * size + face, drag)
            store(work, WALL_PULL * size + face, run_at(work, WALL_PULL * size + face) + mesh_drag * mesh_velocity)
            store(work, INVERSE_DIAGONAL * size + face, select(unknown, 1.0 / diagonal, 0.0))
            store(work, DIRECTION * size + face, select(is_open, run_at(work, GUESS * size + face), mesh_velocity))
            activity = activity + select(unknown, 1.0, run_at(work, SHEAR_WEIGHT * size + face))
        if any_lane(activity > 0.0):
            active_runs[count] = at
            count += 1
    return count


@threaded()
def compute_stresses(
    first: int, last: int, runs: Array, walls: Array, aspect: Array, bulk_ratio: float, work: Array
) -> float:
    """The normal, shear and bulk stresses of the direction."""
    steps = strides(work)
    size = steps[3]
    for index in range(first, last):
        at = runs[index]
        weight, divergence = run_at(work, CELL_WEIGHT * size + at), zeros(work)
        for axis in range(3):
            face, step = axis * size + at, steps[axis]
            lower, upper = run_at(work, DIRECTION * size + face), run_at(work, DIRECTION * size + face + step)
            store(work, NORMAL_STRESS * size + face, weight * (upper - lower) * (2 * aspect[axis]))
            divergence = divergence + (upper * run_at(walls, face + step) - lower * run_at(walls, face)) * aspect[axis]
            a, b = (axis + 1) % 3, (axis + 2) % 3
            along_a, along_b = (DIRECTION + a) * size + at, (DIRECTION + b) * size + at
            rate = (run_at(work, along_a) - run_at(work, along_a - steps[b])) * aspect[b]
            rate = rate + (run_at(work, along_b) - run_at(work, along_b - steps[a])) * aspect[a]
            store(work, SHEAR_STRESS * size + face, run_at(work, SHEAR_WEIGHT * size + face) * rate)
        store(work, BULK_STRESS * size + at, weight * divergence * bulk_ratio)
    return 0.0


@threaded()
def start_bulk_stresses(
    first: int, last: int, runs: Array, flow: Array, walls: Array, aspect: Array, bulk_ratio: float, work: Array
) -> float:
    """The bulk stress of the guess, with the walls' own flux.

    A cell that has no pressure resists all expansion, so a thread narrows as it stretches. It resists only a change of
    its compression, so the gap between two parts can close.
    """
    steps = strides(work)
    size = steps[3]
    for index in range(first, last):
        at = runs[index]
        divergence = zeros(work)
        for axis in range(3):
            for end in range(2):
                face = axis * size + at + end * steps[axis]
                wall = run_at(walls, WALL_VELOCITY * size + face)
                flux = wall + run_at(walls, face) * (run_at(work, DIRECTION * size + face) - wall)
                divergence = divergence + flux * (aspect[axis] * (2 * end - 1))
        divergence = select(run_at(flow, FRACTION * size + at) > SURFACE, divergence, maximum(divergence, 0.0))
        store(work, BULK_STRESS * size + at, run_at(work, CELL_WEIGHT * size + at) * divergence * bulk_ratio)
    return 0.0


@threaded()
def apply_matrix(first: int, last: int, runs: Array, walls: Array, aspect: Array, work: Array) -> float:
    """The matrix times the direction, from its stresses. Returns direction · product."""
    steps = strides(work)
    size = steps[3]
    sums = zeros(work)
    for index in range(first, last):
        at = runs[index]
        for a in range(3):
            face, step = a * size + at, steps[a]
            bulk_force = (
                run_at(work, BULK_STRESS * size + at) - run_at(work, BULK_STRESS * size + at - step)
            ) * run_at(walls, face)
            force = (
                run_at(work, NORMAL_STRESS * size + face)
                - run_at(work, NORMAL_STRESS * size + face - step)
                + bulk_force
            ) * aspect[a]
            for b in ((a + 1) % 3, (a + 2) % 3):
                edge = (SHEAR_STRESS + 3 - a - b) * size + at
                force = force + (run_at(work, edge + steps[b]) - run_at(work, edge)) * aspect[b]
            direction = run_at(work, DIRECTION * size + face)
            product = (run_at(work, MASS * size + face) + run_at(work, WALL_DRAG * size + face)) * direction - force
            product = select(run_at(work, INVERSE_DIAGONAL * size + face) > 0.0, product, 0.0)
            store(work, PRODUCT * size + face, product)
            sums = sums + product * direction
    return total(sums)


@lean_kernel
def start_from_guess(runs: Array, flow: Array, least_change: float, work: Array) -> tuple[float, float, float]:
    """With the matrix times the guess in the product, make the guess the solution, and find its residual.

    The direction is left pointing from the guess to the flow that was given. Returns residual · direction, and two
    squared norms, weighted by the inverse diagonal: of the masses times that direction's speed, which counts as no less
    than `least_change`, and of the masses alone.
    """
    size = strides(work)[3]
    slope = load = mass_norm = zeros(work)
    for axis in range(3):
        for at in runs:
            face = axis * size + at
            inverse, mass = run_at(work, INVERSE_DIAGONAL * size + face), run_at(work, MASS * size + face)
            given, guess = run_at(flow, face), run_at(work, GUESS * size + face)
            residual = mass * given + run_at(work, WALL_PULL * size + face) - run_at(work, PRODUCT * size + face)
            residual, change = select(inverse > 0.0, residual, 0.0), select(inverse > 0.0, given - guess, 0.0)
            store(work, RESIDUAL * size + face, residual)
            store(work, DIRECTION * size + face, change)
            store(flow, face, select(inverse > 0.0, guess, given))
            weight = mass * mass * inverse
            slope, mass_norm = slope + residual * change, mass_norm + weight
            load = load + weight * maximum(change * change, least_change * least_change)
    return total(slope), total(load), total(mass_norm)


@threaded()
def update_solution(first: int, last: int, runs: Array, flow: Array, work: Array, alpha: float) -> float:
    """Step the flow along the direction. Returns the residual's squared norm, weighted by the inverse diagonal."""
    size = strides(work)[3]
    sums = zeros(work)
    for axis in range(3):
        for index in range(first, last):
            face = axis * size + runs[index]
            store(flow, face, run_at(flow, face) + run_at(work, DIRECTION * size + face) * alpha)
            residual = run_at(work, RESIDUAL * size + face) - run_at(work, PRODUCT * size + face) * alpha
            store(work, RESIDUAL * size + face, residual)
            sums = sums + residual * residual * run_at(work, INVERSE_DIAGONAL * size + face)
    return total(sums)


@threaded()
def update_direction(first: int, last: int, runs: Array, work: Array, beta: float) -> float:
    """direction = preconditioned residual + beta · direction."""
    size = strides(work)[3]
    for axis in range(3):
        for index in range(first, last):
            face = axis * size + runs[index]
            preconditioned = run_at(work, RESIDUAL * size + face) * run_at(work, INVERSE_DIAGONAL * size + face)
            store(work, DIRECTION * size + face, preconditioned + run_at(work, DIRECTION * size + face) * beta)
    return 0.0


@threaded()
def worst_imbalance(first: int, last: int, runs: Array, work: Array) -> float:
    """The greatest residual over its face's mass, in m/s."""
    size = strides(work)[3]
    worst = zeros(work)
    for axis in range(3):
        for index in range(first, last):
            face = axis * size + runs[index]
            mass = minimum(run_at(work, MASS * size + face) + _LEAST_MASS, 1.0)
            worst = maximum(worst, absolute(run_at(work, RESIDUAL * size + face)) / mass)
    result = 0.0
    for k in range(LANES):
        result = max(result, lane(worst, k))
    return result
