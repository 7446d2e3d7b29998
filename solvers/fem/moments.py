"""The rigid motion that fits a set of weighted points."""

from typing import NamedTuple

import numpy as np

from ..core.checks import Array
from ..kernels import matrix
from ..kernels.jit import inlined, kernel
from ..kernels.matrix import Matrix
from ..kernels.vector import Vector, cross, dot, minus, plus_times, row, times


class Moments(NamedTuple):
    """The inertia and the angular velocity are about the centre. Points on a line are taken not to spin."""

    centre: Array
    velocity: Array
    angular_velocity: Array
    inertia: Array  # (3, 3)


@inlined
def inverse(a: Matrix) -> Matrix:
    """Of a symmetric, positive matrix; zero if it is singular."""
    cofactors = matrix.cofactor(a)
    determinant = matrix.determinant(a, cofactors)
    return matrix.scaled(1.0 / determinant if determinant > 1e-24 * matrix.trace(a) ** 3 else 0.0, cofactors)


@inlined
def plus_inertia(inertia: Matrix, a: Vector, b: Vector) -> Matrix:
    """Adds (a · b) I - a bᵀ, which is a point's inertia if `a` is its arm times its mass, and `b` its arm."""
    outer = (
        a[0] * b[0],
        a[0] * b[1],
        a[0] * b[2],
        a[1] * b[0],
        a[1] * b[1],
        a[1] * b[2],
        a[2] * b[0],
        a[2] * b[1],
        a[2] * b[2],
    )
    return matrix.plus_diagonal(matrix.plus_scaled(inertia, -1.0, outer), dot(a, b))


def moments(weights: Array, points: Array, velocities: Array) -> Moments:
    rows = _moment_rows(weights, points, velocities)
    return Moments(rows[0], rows[1], rows[2], rows[3:])


@kernel
def _moment_rows(weights: Array, points: Array, velocities: Array) -> Array:
    centre = velocity = spin = (0.0, 0.0, 0.0)
    total, inertia = 0.0, (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    for node in range(len(points)):
        total += weights[node]
        centre = plus_times(centre, weights[node], row(points, node))
        velocity = plus_times(velocity, weights[node], row(velocities, node))
    centre, velocity = times(1.0 / total, centre), times(1.0 / total, velocity)
    for node in range(len(points)):
        arm = minus(row(points, node), centre)
        spin = plus_times(spin, weights[node], cross(arm, row(velocities, node)))
        inertia = plus_inertia(inertia, times(weights[node], arm), arm)
    angular_velocity = matrix.times_vector(inverse(inertia), spin[0], spin[1], spin[2])
    result = np.empty((6, 3))
    for axis in range(3):
        result[0, axis], result[1, axis], result[2, axis] = centre[axis], velocity[axis], angular_velocity[axis]
        for other in range(3):
            result[3 + axis, other] = inertia[3 * axis + other]
    return result
