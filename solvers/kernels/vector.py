"""3-vectors for kernels, as tuples."""

from typing import Any

import numpy as np

from .jit import inlined

Vector = tuple[float, float, float]


@inlined
def row(array: Any, index: int) -> Vector:
    return array[index, 0], array[index, 1], array[index, 2]


@inlined
def vector_at(flat: Any, start: int) -> Vector:
    """Three entries of a flat array. `start` is not negative."""
    return flat[np.uint64(start)], flat[np.uint64(start + 1)], flat[np.uint64(start + 2)]


@inlined
def minus(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def times(s: float, a: Vector) -> Vector:
    return s * a[0], s * a[1], s * a[2]


@inlined
def plus_times(a: Vector, s: float, b: Vector) -> Vector:
    """a + s b."""
    return a[0] + s * b[0], a[1] + s * b[1], a[2] + s * b[2]


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def length(a: Vector) -> float:
    return np.sqrt(dot(a, a))


@inlined
def unit(a: Vector) -> Vector:
    """Zero stays zero."""
    return times(1.0 / max(length(a), 1e-150), a)
