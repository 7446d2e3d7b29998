"""Evaluates quadratic tets."""

from ..checks import Array
from ..jit import inlined, kernel
from .kernels import add_row

LEAST_WEIGHT, MOST_WEIGHT = -0.5, 1.5  # Farther outside its tet than this, a point's share of the curve stops growing.


@inlined
def _bounded(weight: float) -> float:
    return min(max(weight, LEAST_WEIGHT), MOST_WEIGHT)


@kernel
def gather_curved(hosts: Array, weights: Array, terms: Array, result: Array) -> None:
    """`terms` has ten rows for each host: its corners, then the bulges of its edges in the order of EDGES."""
    for index in range(len(hosts)):
        first = 10 * hosts[index]
        a, b, c, d = weights[index, 0], weights[index, 1], weights[index, 2], weights[index, 3]
        flat = add_row(add_row((0.0, 0.0, 0.0), a, terms, first), b, terms, first + 1)
        flat = add_row(add_row(flat, c, terms, first + 2), d, terms, first + 3)
        a, b, c, d = _bounded(a), _bounded(b), _bounded(c), _bounded(d)
        total = add_row(add_row(flat, a * b, terms, first + 4), a * c, terms, first + 5)
        total = add_row(add_row(total, a * d, terms, first + 6), b * c, terms, first + 7)
        total = add_row(add_row(total, b * d, terms, first + 8), c * d, terms, first + 9)
        result[index, 0], result[index, 1], result[index, 2] = total
