"""Kernels of multigrid-preconditioned conjugate gradients, on the fields that `levels` describes."""

import math
from typing import Any, NamedTuple

import numpy as np

from ...core.checks import Array
from ...core.lane_counts import LANES
from ...kernels.jit import inlined, lean, lean_kernel
from ...kernels.simd import convert, even_lanes, load, odd_lanes, peek, poke, select, store, total
from ...kernels.simd_grids import doubled, run_at, zeros
from ...kernels.threads import threaded
from .levels import DIRECTION, DIRICHLET, GUESS, INVERSE_DIAGONAL, PARENT, RHS, SCRATCH, link, neighbours, slot_of

# Conjugate gradients sum in double precision: in single, rounding alone leaves a residual of 1e-5.
SOLUTION, RESIDUAL, PRODUCT = range(3)
FROM_ZERO = -1
JACOBI_WEIGHTS = (0.5695, 1.7319)
"""The inverse roots of a Chebyshev polynomial on the upper five sixths of Jacobi's spectrum."""

# Keeps the coarsest matrix definite where a region is sealed.
_SHIFT = 1 + 1e-6


class Factor(NamedTuple):
    """The Cholesky factor of a level's matrix."""

    cells: Array  # the slots of its unknowns
    first_columns: Array  # where each row of `lower` starts
    lower: Array  # with its diagonal inverted
    work: Array


@inlined
def _laplacian(links: Array, level: Array, plane: int, index: int, precision: Array) -> Any:
    size, at, (below, above) = level.shape[1], slot_of(index), neighbours(links, index)
    here = convert(run_at(level, plane * size + at), precision)
    result = convert(run_at(level, DIRICHLET * size + at), precision) * here
    for axis in range(3):
        lower = convert(run_at(level, plane * size + below[axis]), precision)
        upper = convert(run_at(level, plane * size + above[axis]), precision)
        result = result + convert(run_at(level, axis * size + at), precision) * (here - lower)
        result = result + convert(run_at(level, axis * size + above[axis]), precision) * (here - upper)
    return result


@threaded()
def jacobi_sweep(first: int, last: int, links: Array, level: Array, source: int, target: int, damping: float) -> float:
    """One damped Jacobi sweep from plane `source` to plane `target`. Returns rhs · result."""
    size, sums = level.shape[1], zeros(level)
    for index in range(first, last):
        at = slot_of(index)
        rhs, gain = run_at(level, RHS * size + at), run_at(level, INVERSE_DIAGONAL * size + at) * damping
        if source == FROM_ZERO:
            result = gain * rhs
        else:
            (below, above), pull = neighbours(links, index), rhs
            for axis in range(3):
                pull = pull + run_at(level, axis * size + at) * run_at(level, source * size + below[axis])
                pull = pull + run_at(level, axis * size + above[axis]) * run_at(level, source * size + above[axis])
            result = run_at(level, source * size + at) * (1 - damping) + gain * pull
        store(level, target * size + at, result)
        sums = sums + rhs * result
    return total(sums)


@threaded()
def restrict(first: int, last: int, links: Array, level: Array, coarse: Array) -> float:
    """Add the residual of the guess into the coarse right-hand side."""
    size, coarse_size = level.shape[1], coarse.shape[1]
    for index in range(first, last):
        parent = link(links, index, PARENT)
        if parent:
            residual = run_at(level, RHS * size + slot_of(index)) - _laplacian(links, level, GUESS, index, level)
            at = RHS * coarse_size + parent
            store(coarse, at, load(coarse, at, 4) + even_lanes(residual) + odd_lanes(residual))
    return 0.0


@threaded()
def prolong(first: int, last: int, links: Array, level: Array, coarse: Array) -> float:
    """Add the coarse level's guess to this one's."""
    size, coarse_size = level.shape[1], coarse.shape[1]
    for index in range(first, last):
        at, correction = slot_of(index), load(coarse, GUESS * coarse_size + link(links, index, PARENT), 4)
        corrected = run_at(level, GUESS * size + at) + doubled(correction)
        store(level, GUESS * size + at, select(run_at(level, INVERSE_DIAGONAL * size + at) > 0.0, corrected, 0.0))
    return 0.0


@lean_kernel
def cholesky_factor(links: Array, level: Array, factor: Factor) -> None:
    """Fill in the rest of a `factor` whose `cells` are listed, and whose `lower` is zero."""
    cells, first_columns, lower, _ = factor
    size = level.shape[1]
    for i in range(len(cells)):
        (below, above), lane = neighbours(links, cells[i] // LANES - 1), cells[i] % LANES
        diagonal = np.float64(peek(level, DIRICHLET * size + cells[i]))
        first_columns[i] = i
        for axis in range(3):
            coupling = peek(level, axis * size + cells[i])
            diagonal = diagonal + coupling + peek(level, axis * size + above[axis] + lane)
            if coupling > 0:
                while cells[first_columns[i]] > below[axis] + lane:
                    first_columns[i] -= 1
                lower[i, first_columns[i]] = -coupling
        lower[i, i] = diagonal * _SHIFT
        for j in range(first_columns[i], i + 1):
            value = lower[i, j]
            for k in range(max(first_columns[i], first_columns[j]), j):
                value -= peek(lower, i * len(cells) + k) * peek(lower, j * len(cells) + k)
            lower[i, j] = value * lower[j, j] if j < i else 1 / math.sqrt(max(value, 1e-7 * diagonal))


@lean
def _substitute(level: Array, factor: Factor) -> float:
    cells, first_columns, lower, work = factor
    size, count, energy = level.shape[1], len(cells), 0.0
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
def cholesky_solve(level: Array, factor: Factor) -> float:
    """From the right-hand side to the guess. Returns rhs · result."""
    return _substitute(level, factor)


_sweep, _restrict, _prolong = jacobi_sweep.serial, restrict.serial, prolong.serial


@lean_kernel
def two_grid_cycles(links: Array, level: Array, coarse: Array, factor: Factor, source: int, cycles: int) -> float:
    """The cycles of the last two levels, which are too small to be worth a call for each step. Returns rhs · guess."""
    count, energy, (gentle, bold) = len(links), 0.0, JACOBI_WEIGHTS
    start, guess, scratch = np.int64(0), np.int64(GUESS), np.int64(SCRATCH)  # Literals would each compile a copy.
    for _ in range(cycles):
        if source != SCRATCH:
            _sweep(start, count, links, level, source, scratch, gentle)
        _sweep(start, count, links, level, scratch, guess, bold)
        for slot in range(coarse.shape[1]):
            coarse[RHS, slot] = 0
        _restrict(start, count, links, level, coarse)
        _substitute(coarse, factor)
        _prolong(start, count, links, level, coarse)
        _sweep(start, count, links, level, guess, scratch, bold)
        energy, source = _sweep(start, count, links, level, scratch, guess, gentle), GUESS
    return energy


@threaded()
def update_direction(first: int, last: int, level: Array, beta: float) -> float:
    """direction = preconditioned residual + beta · direction."""
    size = level.shape[1]
    for index in range(first, last):
        at = slot_of(index)
        direction = run_at(level, GUESS * size + at) + run_at(level, DIRECTION * size + at) * beta
        store(level, DIRECTION * size + at, direction)
    return 0.0


@threaded()
def apply_matrix(first: int, last: int, links: Array, level: Array, cg_vectors: Array) -> float:
    """Returns direction · A · direction."""
    size, sums = level.shape[1], zeros(cg_vectors)
    for index in range(first, last):
        at, product = slot_of(index), _laplacian(links, level, DIRECTION, index, cg_vectors)
        store(cg_vectors, PRODUCT * size + at, product)
        sums = sums + product * convert(run_at(level, DIRECTION * size + at), cg_vectors)
    return total(sums)


@threaded()
def update_solution(first: int, last: int, level: Array, cg_vectors: Array, alpha: float) -> float:
    """Step by `alpha` along the direction; an `alpha` of zero starts from zero. Returns the residual's squared norm.

    It hands the residual to the preconditioner, and takes that one's first sweep.
    """
    size, sums = level.shape[1], zeros(cg_vectors)
    for index in range(first, last):
        at = slot_of(index)
        solution, residual = zeros(cg_vectors), run_at(cg_vectors, RESIDUAL * size + at)
        if alpha:
            step = convert(run_at(level, DIRECTION * size + at), cg_vectors) * alpha
            solution = run_at(cg_vectors, SOLUTION * size + at) + step
            residual = residual - run_at(cg_vectors, PRODUCT * size + at) * alpha
        else:
            store(level, DIRECTION * size + at, zeros(level))
        store(cg_vectors, SOLUTION * size + at, solution)
        store(cg_vectors, RESIDUAL * size + at, residual)
        rhs = convert(residual, level)
        store(level, RHS * size + at, rhs)
        store(level, SCRATCH * size + at, rhs * run_at(level, INVERSE_DIAGONAL * size + at) * JACOBI_WEIGHTS[0])
        sums = sums + residual * residual
    return total(sums)
