"""Kernels of multigrid-preconditioned conjugate gradients. A level is one field with the planes named below.

The matrix is A·x = dirichlet·x + Σ coupling·(x − neighbour's x). Planes 0 to 2 couple a cell to its lower neighbours,
and `DIRICHLET` ties it to the zero pressure of the air.
"""

import math
from typing import Any

import numpy as np

from ...core.checks import Array
from ...core.lane_counts import LANES
from ...kernels.jit import inlined, lean_kernel
from ...kernels.simd import any_lane, convert, even_lanes, load, odd_lanes, peek, poke, select, store, total
from ...kernels.simd_grids import doubled, run_at, strides, zeros
from ...kernels.threads import threaded

DIRICHLET, INVERSE_DIAGONAL, RHS, GUESS, SCRATCH, DIRECTION = range(3, 9)
PLANES = 9
# Conjugate gradients sum in double precision: in single, rounding alone leaves a residual of 1e-5.
SOLUTION, RESIDUAL, PRODUCT = range(3)
FROM_ZERO = -1
# Keeps the coarsest matrix definite where a region is sealed.
_SHIFT = 1 + 1e-6


@inlined
def _laplacian(level: Array, plane: int, at: int, precision: Array) -> Any:
    steps = strides(level)
    size = steps[3]
    here = convert(run_at(level, plane * size + at), precision)
    result = convert(run_at(level, DIRICHLET * size + at), precision) * here
    for axis in range(3):
        value, coupling, step = plane * size + at, axis * size + at, steps[axis]
        below, above = convert(run_at(level, value - step), precision), convert(run_at(level, value + step), precision)
        result = result + convert(run_at(level, coupling), precision) * (here - below)
        result = result + convert(run_at(level, coupling + step), precision) * (here - above)
    return result


@threaded()
def jacobi_sweep(first: int, last: int, runs: Array, level: Array, source: int, target: int, damping: float) -> float:
    """One damped Jacobi sweep from plane `source` to plane `target`. Returns rhs · result."""
    size = strides(level)[3]
    sums = zeros(level)
    for index in range(first, last):
        at = runs[index]
        rhs, gain = run_at(level, RHS * size + at), run_at(level, INVERSE_DIAGONAL * size + at) * damping
        if source == FROM_ZERO:
            result = gain * rhs
        else:
            result = run_at(level, source * size + at) + gain * (rhs - _laplacian(level, source, at, level))
        store(level, target * size + at, result)
        sums = sums + rhs * result
    return total(sums)


@threaded()
def restrict(first: int, last: int, runs: Array, parents: Array, level: Array, plane: int, coarse: Array) -> float:
    """Add the residual of `plane` into the coarse right-hand side."""
    size, coarse_size = strides(level)[3], strides(coarse)[3]
    for index in range(first, last):
        at, parent = runs[index], RHS * coarse_size + parents[index]
        residual = run_at(level, RHS * size + at) - _laplacian(level, plane, at, level)
        store(coarse, parent, load(coarse, parent, 4) + even_lanes(residual) + odd_lanes(residual))
    return 0.0


@lean_kernel
def prolong(runs: Array, parents: Array, level: Array, plane: int, coarse: Array) -> None:
    """Add the coarse level's guess to `plane`."""
    size, coarse_size = strides(level)[3], strides(coarse)[3]
    for index in range(len(runs)):
        at = runs[index]
        corrected = run_at(level, plane * size + at) + doubled(load(coarse, GUESS * coarse_size + parents[index], 4))
        store(level, plane * size + at, select(run_at(level, INVERSE_DIAGONAL * size + at) > 0.0, corrected, 0.0))


@lean_kernel
def coarsen(runs: Array, parents: Array, level: Array, coarse: Array, scale: float, pad: int) -> None:
    """Find each run's parent, and sum into it the couplings that cross coarse faces, and the Dirichlet terms."""
    _, row, slab, size = strides(level)
    _, coarse_row, coarse_slab, coarse_size = strides(coarse)
    for index in range(len(runs)):
        at = runs[index]
        x, y, z = at % row, at % slab // row, at // slab
        parent = (x + pad) // 2 + (y + pad) // 2 * coarse_row + (z + pad) // 2 * coarse_slab
        parents[index] = parent
        for plane in range(DIRICHLET + 1):
            if not ((plane == 1 and y & 1) or (plane == 2 and z & 1)):
                fine = run_at(level, plane * size + at) * scale
                part = even_lanes(fine) + odd_lanes(fine) if plane else even_lanes(fine)
                store(coarse, plane * coarse_size + parent, load(coarse, plane * coarse_size + parent, 4) + part)


@lean_kernel
def invert_diagonal(runs: Array, level: Array, kept: Array) -> tuple[int, int]:
    """Lists in `kept` the runs that hold unknowns; returns how many they are, and how many unknowns."""
    steps = strides(level)
    size, count, unknowns = steps[3], 0, 0
    for at in runs:
        diagonal = run_at(level, DIRICHLET * size + at)
        for axis in range(3):
            diagonal = diagonal + run_at(level, axis * size + at) + run_at(level, axis * size + at + steps[axis])
        if any_lane(diagonal > 0.0):
            store(level, INVERSE_DIAGONAL * size + at, select(diagonal > 0.0, 1.0 / diagonal, 0.0))
            kept[count] = at
            count += 1
            unknowns += int(total(select(diagonal > 0.0, 1.0, zeros(level))))
    return count, unknowns


@lean_kernel
def cholesky_factor(level: Array, cells: Array, first_columns: Array, lower: Array) -> None:
    """Cholesky factor of the matrix on `cells`, into the zeroed `lower`; row i starts at column firsts[i]."""
    steps = strides(level)
    size = steps[3]
    for i in range(len(cells)):
        diagonal = np.float64(peek(level, DIRICHLET * size + cells[i]))
        first_columns[i] = i
        for axis in range(3):
            coupling = peek(level, axis * size + cells[i])
            diagonal = diagonal + coupling + peek(level, axis * size + cells[i] + steps[axis])
            if coupling > 0:
                while cells[first_columns[i]] > cells[i] - steps[axis]:
                    first_columns[i] -= 1
                lower[i, first_columns[i]] = -coupling
        lower[i, i] = diagonal * _SHIFT
        for j in range(first_columns[i], i + 1):
            value = lower[i, j]
            for k in range(max(first_columns[i], first_columns[j]), j):
                value -= peek(lower, i * len(cells) + k) * peek(lower, j * len(cells) + k)
            lower[i, j] = value * lower[j, j] if j < i else 1 / math.sqrt(max(value, 1e-7 * diagonal))


@lean_kernel
def cholesky_solve(level: Array, cells: Array, first_columns: Array, lower: Array, work: Array) -> float:
    """Solve with `cholesky_factor`'s result, whose diagonal is stored inverted. Returns rhs · result."""
    size, count, energy = strides(level)[3], len(cells), 0.0
    for i in range(count):
        value = np.float64(peek(level, RHS * size + cells[i]))
        for k in range(first_columns[i], i):
            value -= peek(lower, i * count + k) * peek(work, k)
        work[i] = value * lower[i, i]
        energy += work[i] * work[i]
    for i in range(count - 1, -1, -1):
        value = work[i] * lower[i, i]
        poke(level, GUESS * size + cells[i], value)
        for k in range(first_columns[i], i):
            poke(work, k, peek(work, k) - peek(lower, i * count + k) * value)
    return energy


@lean_kernel
def update_direction(runs: Array, level: Array, beta: float) -> None:
    """direction = preconditioned residual + beta · direction."""
    size = strides(level)[3]
    for at in runs:
        direction = run_at(level, GUESS * size + at) + run_at(level, DIRECTION * size + at) * beta
        store(level, DIRECTION * size + at, direction)


@threaded()
def apply_matrix(first: int, last: int, runs: Array, level: Array, cg_vectors: Array) -> float:
    """Returns direction · A · direction."""
    size = strides(level)[3]
    sums = zeros(cg_vectors)
    for index in range(first, last):
        at = runs[index]
        product = _laplacian(level, DIRECTION, at, cg_vectors)
        store(cg_vectors, PRODUCT * size + at, product)
        sums = sums + product * convert(run_at(level, DIRECTION * size + at), cg_vectors)
    return total(sums)


@threaded()
def update_solution(first: int, last: int, runs: Array, level: Array, cg_vectors: Array, alpha: float) -> float:
    """Step by `alpha` along the direction, and hand the residual to the preconditioner. Returns its squared norm."""
    size = strides(level)[3]
    sums = zeros(cg_vectors)
    for index in range(first, last):
        at = runs[index]
        step = convert(run_at(level, DIRECTION * size + at), cg_vectors) * alpha
        store(cg_vectors, SOLUTION * size + at, run_at(cg_vectors, SOLUTION * size + at) + step)
        residual = run_at(cg_vectors, RESIDUAL * size + at) - run_at(cg_vectors, PRODUCT * size + at) * alpha
        store(cg_vectors, RESIDUAL * size + at, residual)
        store(level, RHS * size + at, convert(residual, level))
        sums = sums + residual * residual
    return total(sums)


@lean_kernel
def find_sealed_regions(runs: Array, level: Array, cells: Array, ends: Array) -> int:
    """List the regions that touch no air: region r is cells[ends[r]:ends[r + 1]]. Returns how many there are."""
    steps = strides(level)
    size, regions = steps[3], 0
    for at in runs:
        store(level, SCRATCH * size + at, run_at(level, INVERSE_DIAGONAL * size + at))
    ends[0] = 0
    for at in runs:
        for seed in range(at, at + LANES):
            if peek(level, SCRATCH * size + seed) > 0:
                done = top = ends[regions]
                cells[top], touches_air = seed, False
                top += 1
                poke(level, SCRATCH * size + seed, 0.0)
                while done < top:
                    cell = cells[done]
                    done += 1
                    touches_air |= peek(level, DIRICHLET * size + cell) > 0
                    for neighbour in range(6):
                        other = cell + steps[neighbour >> 1] * (2 * (neighbour & 1) - 1)
                        if peek(level, SCRATCH * size + other) > 0 and peek(
                            level, (neighbour >> 1) * size + max(cell, other)
                        ):
                            poke(level, SCRATCH * size + other, 0.0)
                            cells[top] = other
                            top += 1
                if not touches_air:
                    regions += 1
                    ends[regions] = top
    return regions


@lean_kernel
def remove_means(cg_vectors: Array, plane: int, cells: Array, ends: Array) -> None:
    """Make each sealed region's sum zero, which is the compatibility condition of a pure Neumann problem."""
    start = plane * strides(cg_vectors)[3]
    for region in range(len(ends) - 1):
        mean = 0.0
        for index in range(ends[region], ends[region + 1]):
            mean += peek(cg_vectors, start + cells[index])
        mean /= ends[region + 1] - ends[region]
        for index in range(ends[region], ends[region + 1]):
            poke(cg_vectors, start + cells[index], peek(cg_vectors, start + cells[index]) - mean)
