"""Conjugate gradients, preconditioned by a geometric multigrid W-cycle (McAdams, Sifakis and Teran 2010).

Each coarse cell is eight fine ones, and its face weights are the means of theirs, so cut cells, thin walls and the free
surface reach every level (Shao, Huang and Michels 2022).
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ...core.checks import Array
from . import multigrid_kernels as kernels
from .levels import DIRECTION, GUESS, INVERSE_DIAGONAL, RHS, SCRATCH, Level, Planes, slot_range
from .multigrid_kernels import FROM_ZERO, JACOBI_WEIGHTS, PRODUCT, RESIDUAL
from .sealed_regions import SealedRegions

MAX_ITERATIONS = 200
_MAX_DIRECT_UNKNOWNS = 500
_NEGLIGIBLE = 1e-20


class Multigrid:
    """A Poisson solver, on the runs of its `finest` level. `cg_vectors` has the same slots as that.

    Call `begin`, write the matrix into `finest.field`, call `prepare`, write `cg_vectors[RESIDUAL]`, and `solve`.
    """

    cg_vectors: Array

    def __init__(self, counts: tuple[int, ...]) -> None:
        self.finest = Level(counts)
        self._levels = [self.finest]
        self._depth = 0
        self._memory = Planes(3, np.float64)
        self.iterations = 0
        self.residual = 0.0

    def begin(self, starts: Array) -> None:
        """Make room for the runs that hold unknowns."""
        self.finest.store(starts)
        self.cg_vectors = self._memory.for_runs(len(starts))

    def prepare(self) -> None:
        """Build the coarse levels."""
        level, self._depth = self.finest, 0
        level.find_unknowns()
        self._sealed = SealedRegions(level)
        while level.unknowns > _MAX_DIRECT_UNKNOWNS:
            self._depth += 1
            if self._depth == len(self._levels):
                self._levels.append(Level(tuple((count + 1) // 2 for count in level.counts)))
            level.coarsen_into(self._levels[self._depth])
            level = self._levels[self._depth]
        used = slot_range(len(level.runs))
        cells = np.flatnonzero(level.field[INVERSE_DIAGONAL, used]) + used.start
        count = len(cells)
        self._factor = kernels.Factor(cells, np.empty_like(cells), np.zeros((count, count)), np.empty(count))
        kernels.cholesky_factor(level.links, level.field, self._factor)

    def solve(self, tolerance: float, add_term: Callable[[Array, Array], float] | None = None) -> Iterator[None]:
        """Leave the result in `cg_vectors[SOLUTION]`.

        The mean of a sealed region's right-hand side is removed. `add_term(direction, product)` adds a further
        symmetric term to the product, and gives direction · term.
        """
        edges, links, field, cg_vectors = self.finest.runs.edges, self.finest.links, self.finest.field, self.cg_vectors
        self._sealed.remove_means(cg_vectors[RESIDUAL])
        start = error = sum(kernels.update_solution(edges, field, cg_vectors, 0.0))
        self.iterations, previous = 0, math.inf
        while error > max(tolerance**2 * start, _NEGLIGIBLE) and self.iterations < MAX_ITERATIONS:
            rz = self._w_cycles(0, SCRATCH, 1)
            kernels.update_direction(edges, field, rz / previous)
            curvature = sum(kernels.apply_matrix(edges, links, field, cg_vectors))
            if add_term:
                curvature += add_term(field[DIRECTION], cg_vectors[PRODUCT])
            if not (curvature > 0 and rz > 0):
                break
            error = sum(kernels.update_solution(edges, field, cg_vectors, rz / curvature))
            previous = rz
            self.iterations += 1
            yield
        self.residual = math.sqrt(error / start) if start else 0.0

    def _w_cycles(self, depth: int, source: int, cycles: int) -> float:
        """Make the level's guess, from zero or from a first sweep that is in `SCRATCH`. Returns rhs · guess."""
        level, (gentle, bold) = self._levels[depth], JACOBI_WEIGHTS
        edges, links, field = level.runs.edges, level.links, level.field
        if depth == self._depth:
            return float(kernels.cholesky_solve(field, self._factor))
        coarse = self._levels[depth + 1].field
        if depth + 1 == self._depth:
            return float(kernels.two_grid_cycles(links, field, coarse, self._factor, source, cycles))
        for _ in range(cycles):
            if source != SCRATCH:
                kernels.jacobi_sweep(edges, links, field, source, SCRATCH, gentle)
            kernels.jacobi_sweep(edges, links, field, SCRATCH, GUESS, bold)
            coarse[RHS].fill(0)
            kernels.restrict(edges, links, field, coarse)
            self._w_cycles(depth + 1, FROM_ZERO, 2)
            kernels.prolong(edges, links, field, coarse)
            kernels.jacobi_sweep(edges, links, field, GUESS, SCRATCH, bold)
            energy, source = sum(kernels.jacobi_sweep(edges, links, field, SCRATCH, GUESS, gentle)), GUESS
        return energy
