"""What the steps of one query share: how the two sides move, its tolerances, and its list of contacts."""

from typing import Any, NamedTuple

from ...core.checks import Array
from ...kernels.jit import lean_inlined
from ...kernels.matrix import Matrix
from ...kernels.vector import Vector, cross, dot, minus
from .arrays import END_GAP, GAP, MOVE, NORMAL, POINT_A, POINT_B

Whole = Any
"""An int64. Kernels write a constant one as `np.int64(0)`, or Numba compiles a second helper for the literal."""

ZERO = (0.0, 0.0, 0.0)
FAR = 1e100
"""Stands for a distance that is out of reach."""


class Motion(NamedTuple):
    """A rigid motion over the substep, to first order."""

    centre: Vector
    move: Vector
    turn: Vector
    swing: float
    """The farthest that turning takes any point of the surface, in m."""


class Query(NamedTuple):
    a: Motion
    b: Motion
    margin: float
    """For motion that is not foreseen, in m."""
    tolerance: float
    """The depth of an overlap that is only a graze, in m."""
    size: float
    thickness: float
    """The lesser of the two shapes', in m, as is `size`."""
    span: tuple[float, float]
    """The part of a collider's move that is covered, as fractions of it."""


class Contact(NamedTuple):
    """As a row of `Scratch.contacts`."""

    on_a: Vector
    on_b: Vector
    normal: Vector
    gap: float
    move: Vector


@lean_inlined
def plus(a: Vector, b: Vector) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


@lean_inlined
def rotated(m: Matrix, v: Vector) -> Vector:
    x, y, z = v
    return m[0] * x + m[1] * y + m[2] * z, m[3] * x + m[4] * y + m[5] * z, m[6] * x + m[7] * y + m[8] * z


@lean_inlined
def unrotated(m: Matrix, v: Vector) -> Vector:
    x, y, z = v
    return m[0] * x + m[3] * y + m[6] * z, m[1] * x + m[4] * y + m[7] * z, m[2] * x + m[5] * y + m[8] * z


@lean_inlined
def rotated_extents(m: Matrix, half: Vector) -> Vector:
    """Half the extents of the axis-aligned box round a rotated one."""
    sizes = abs(m[0]), abs(m[1]), abs(m[2]), abs(m[3]), abs(m[4]), abs(m[5]), abs(m[6]), abs(m[7]), abs(m[8])
    return rotated(sizes, half)


@lean_inlined
def displacement(motion: Motion, point: Vector) -> Vector:
    return plus(motion.move, cross(motion.turn, minus(point, motion.centre)))


@lean_inlined
def put_vector(table: Array, index: int, start: int, value: Vector) -> None:
    table[index, start], table[index, start + 1], table[index, start + 2] = value


@lean_inlined
def joined_key(first: int, second: int) -> int:
    """A hash of two names, which wraps round."""
    return (first * 6364136223846793005 + second + 1) & 0x3FFFFFFFFFFFFFFF


@lean_inlined
def put_contact(contacts: Array, index: int, query: Query, contact: Contact) -> None:
    on_a, on_b, normal, gap, move = contact
    put_vector(contacts, index, POINT_A, on_a)
    put_vector(contacts, index, POINT_B, on_b)
    put_vector(contacts, index, NORMAL, normal)
    put_vector(contacts, index, MOVE, move)
    contacts[index, GAP] = gap
    closing = minus(displacement(query.b, on_b), displacement(query.a, on_a))
    closing = plus(closing, move) if query.span[0] < query.span[1] else closing
    contacts[index, END_GAP] = gap - dot(normal, closing)
