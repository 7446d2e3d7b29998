"""Sparse Cholesky factorisation in blocks of 6 x 6, in minimum degree order (Tinney and Walker 1967).

It keeps double precision, which stiff contact among very different masses needs.
"""

import math
from typing import NamedTuple

import numpy as np

from ....core.checks import Array
from ....kernels.jit import allocating, lean, lean_inlined
from ..records import JACOBIAN, dot6, plus_times6, put_row6, row6, times6


class Factor(NamedTuple):
    """The upper triangle by rows of blocks, in the order of elimination. Each row starts with its diagonal block."""

    order: Array  # (n,) the block that is eliminated at each rank
    ranks: Array  # (n,) its inverse
    starts: Array  # (n + 1,)
    columns: Array  # ranks, rising in each row
    values: Array  # records with a `matrix`


@allocating
def analyse(joined: Array) -> Factor:
    """From the symmetric (n, n) flags of the blocks off the diagonal, which it overwrites."""
    n = len(joined)
    order, ranks, degrees = np.zeros(n, np.int64), np.zeros(n, np.int64), np.zeros(n, np.int64)
    starts, neighbours = np.zeros(n + 1, np.int64), np.zeros(n, np.int64)
    for i in range(n):
        for j in range(n):
            degrees[i] += joined[i, j]
    for rank in range(n):
        least, count = 0, 0
        for i in range(n):
            if degrees[i] < degrees[least]:
                least = i
        order[rank], ranks[least], degrees[least] = least, rank, 2 * n
        for j in range(n):
            if joined[least, j]:
                neighbours[count], count = j, count + 1
        starts[rank + 1] = starts[rank] + 1 + count
        for a in range(count):
            i = neighbours[a]
            joined[i, least], degrees[i] = 0, degrees[i] - 1
            for b in range(count):
                if a != b and not joined[i, neighbours[b]]:
                    joined[i, neighbours[b]], degrees[i] = 1, degrees[i] + 1
    columns, count = np.zeros(starts[n], np.int64), 0
    for rank in range(n):
        for later in range(rank, n):
            if later == rank or joined[order[rank], order[later]]:
                columns[count], count = later, count + 1
    return Factor(order, ranks, starts, columns, np.empty(starts[n], JACOBIAN))


@lean
def set_identity(factor: Factor) -> None:
    for entry in range(len(factor.values)):
        for i in range(6):
            put_row6(factor.values[entry].matrix, i, (0.0, 0.0, 0.0, 0.0, 0.0, 0.0))
    for rank in range(len(factor.order)):
        for i in range(6):
            factor.values[factor.starts[rank]].matrix[i, i] = 1.0


@lean_inlined
def _subtract_product(out: Array, left: Array, right: Array) -> None:
    """out -= leftᵀ right."""
    a, b, c, d, e, f = row6(right, 0), row6(right, 1), row6(right, 2), row6(right, 3), row6(right, 4), row6(right, 5)
    for i in range(6):
        total = plus_times6(plus_times6(row6(out, i), -left[0, i], a), -left[1, i], b)
        total = plus_times6(plus_times6(total, -left[2, i], c), -left[3, i], d)
        put_row6(out, i, plus_times6(plus_times6(total, -left[4, i], e), -left[5, i], f))


@lean
def factorise(factor: Factor) -> None:
    """In place, of a matrix that is no less than the identity. The diagonal is left inverted."""
    starts, columns, values = factor.starts, factor.columns, factor.values
    for rank in range(len(factor.order)):
        first, last = starts[rank], starts[rank + 1]
        diagonal = values[first].matrix
        for i in range(6):
            scale = 1 / math.sqrt(max(diagonal[i, i], 1.0))
            for entry in range(first, last):
                block = values[entry].matrix
                pivot = times6(scale, row6(block, i))
                put_row6(block, i, pivot)
                for k in range(i + 1, 6):
                    put_row6(block, k, plus_times6(row6(block, k), -diagonal[i, k], pivot))
            diagonal[i, i] = scale
        for left in range(first + 1, last):
            target = starts[columns[left]]
            for right in range(left, last):
                while columns[target] != columns[right]:
                    target += 1
                _subtract_product(values[target].matrix, values[left].matrix, values[right].matrix)


@lean
def substitute(factor: Factor, x: Array) -> None:
    """Overwrite the (n, 6) right-hand side with the solution."""
    order, _, starts, columns, values = factor
    for rank in range(len(order)):
        own, diagonal = order[rank], values[starts[rank]].matrix
        for i in range(6):
            x[own, i] *= diagonal[i, i]
            for k in range(i + 1, 6):
                x[own, k] -= diagonal[i, k] * x[own, i]
        for entry in range(starts[rank] + 1, starts[rank + 1]):
            other = order[columns[entry]]
            for i in range(6):
                put_row6(x, other, plus_times6(row6(x, other), -x[own, i], row6(values[entry].matrix, i)))
    for rank in range(len(order) - 1, -1, -1):
        own, diagonal = order[rank], values[starts[rank]].matrix
        for entry in range(starts[rank] + 1, starts[rank + 1]):
            for i in range(6):
                x[own, i] -= dot6(row6(values[entry].matrix, i), row6(x, order[columns[entry]]))
        for i in range(5, -1, -1):
            for k in range(i + 1, 6):
                x[own, i] -= diagonal[i, k] * x[own, k]
            x[own, i] *= diagonal[i, i]
