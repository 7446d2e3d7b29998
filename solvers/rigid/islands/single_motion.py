"""The substep of `prediction` for one free link with its centre of mass at its origin, which needs no arrays."""

import math

from ...core.checks import Array
from ...kernels import matrix
from ...kernels.jit import lean, lean_inlined
from ...kernels.matrix import Matrix
from ...kernels.vector import Vector, dot, length, minus, plus_times, times, vector_at
from ..dynamics import ANGLE_PER_STAGE, MOST_STAGES
from ..inertia import INERTIA
from ..kinematics import (
    ROOT_DOFS,
    Quaternion,
    normalised,
    quaternion_at,
    quaternion_product,
    rotation_of,
    turn_between,
    turned,
)
from ..memory import HEAD, IS_PUSHED, KINEMATIC_VELOCITY
from .records import Record, nine, put, vector

ORIENTATION = HEAD + 4 * ROOT_DOFS
LOCATION = ORIENTATION + 4
_INERTIA = LOCATION + 4 + 3 + 13 + INERTIA
_MOST_ENERGY_GAIN = 1e-3


@lean_inlined
def _apply(m: Matrix, v: Vector) -> Vector:
    return matrix.times_vector(m, v[0], v[1], v[2])


@lean_inlined
def _undo(m: Matrix, v: Vector) -> Vector:
    return matrix.times_vector(matrix.transposed(m), v[0], v[1], v[2])


@lean_inlined
def _along(q: Quaternion, s: float, rate: Quaternion) -> Quaternion:
    return q[0] + s * rate[0], q[1] + s * rate[1], q[2] + s * rate[2], q[3] + s * rate[3]


@lean
def _tumble(q: Quaternion, momentum: Vector, whitening: Matrix, dt: float) -> Quaternion:
    """The orientation after `dt` at a constant angular momentum, by the classical Runge-Kutta method."""
    inverse_inertia = matrix.product(whitening, matrix.transposed(whitening))
    angle = dt * length(_apply(inverse_inertia, _undo(rotation_of(q), momentum)))
    stages = math.ceil(min(angle / ANGLE_PER_STAGE, MOST_STAGES))
    for _ in range(stages):
        h, trial, total = dt / stages, q, q
        for stage in range(4):
            x, y, z = _apply(inverse_inertia, _undo(rotation_of(trial), momentum))
            rate = quaternion_product(trial, (0.0, x / 2, y / 2, z / 2))
            total = _along(total, h / 3 if 0 < stage < 3 else h / 6, rate)
            trial = _along(q, h / 2 if stage < 2 else h, rate)
        q = normalised(total)
    return q


@lean
def pose_single(body: Record, link: Record, memory: Array) -> None:
    """Put its link where the part starts."""
    q = quaternion_at(memory, body.memory + ORIENTATION)
    put(link.orientation, q)
    put(link.rotation, rotation_of(q))
    put(link.position, vector_at(memory, body.memory + LOCATION))
    put(body.origin, vector(link.position))


@lean
def predict_single(
    body: Record,
    link: Record,
    block: Record,
    jacobian: Array,
    own: Array,
    acceleration: Vector,
    torque: Vector,
    dt: float,
) -> None:
    """`own` is its memory."""
    rotation, whitening, root_mass = nine(link.rotation), nine(body.whitening), math.sqrt(body.mass)
    velocity = plus_times(vector_at(own, HEAD), 1.0, vector_at(own, KINEMATIC_VELOCITY))
    spin = plus_times(vector_at(own, HEAD + 3), 1.0, vector_at(own, KINEMATIC_VELOCITY + 3))
    momentum = _apply(rotation, _apply(nine(own[_INERTIA:]), _undo(rotation, spin)))
    kicked = plus_times(momentum, dt, torque)
    q = _tumble(quaternion_at(link.orientation, 0), kicked, whitening, dt)
    put(body.free_orientation, q)
    put(body.lag, times(0.0 if own[IS_PUSHED] else -0.5 * dt * dt, acceleration))
    to_spin = matrix.product(rotation_of(q), whitening)
    put(block.start, times(root_mass, velocity) + _undo(to_spin, momentum))
    put(block.free, times(root_mass, plus_times(velocity, dt, acceleration)) + _undo(to_spin, kicked))
    for i in range(3):
        for j in range(3):
            jacobian[i, j], jacobian[i, 3 + j] = 0.0, to_spin[3 * i + j]
            jacobian[3 + i, j], jacobian[3 + i, 3 + j] = 1 / root_mass if i == j else 0.0, 0.0


@lean
def place_single(body: Record, link: Record, block: Record, dt: float) -> None:
    """Set its path from its mean velocities."""
    free = quaternion_at(body.free_orientation, 0)
    to_spin = matrix.product(rotation_of(free), nine(body.whitening))
    q = turned(free, times(dt, _apply(to_spin, minus(vector_at(block.mean, 3), vector_at(block.free, 3)))))
    velocity = times(1 / math.sqrt(body.mass), vector(block.mean))
    velocity = plus_times(velocity, 1 / dt if body.is_flying else 0.0, vector(body.lag))
    put(body.orientation, q)
    put(body.move, times(dt, velocity))
    put(link.move, times(dt, velocity))
    put(link.turn, turn_between(quaternion_at(link.orientation, 0), q))
    put(link.end_rotation, rotation_of(q))
    put(link.twist, _apply(to_spin, vector_at(block.mean, 3)) + velocity)


@lean
def commit_single(body: Record, link: Record, block: Record, own: Array) -> None:
    whitening, rotation, given = nine(body.whitening), nine(link.end_rotation), vector_at(block.final, 3)
    momentum = _apply(nine(own[_INERTIA:]), _apply(whitening, given))
    momentum = _apply(rotation_of(quaternion_at(body.free_orientation, 0)), momentum)
    kept = _undo(whitening, _undo(rotation, momentum))
    # A blow that swings a thin rod's axis toward its angular momentum must not set it whirling about that axis.
    if dot(kept, kept) > (1 + _MOST_ENERGY_GAIN) * dot(given, given):
        kept = given
    put(own[HEAD:], times(1 / math.sqrt(body.mass), vector(block.final)) + _apply(rotation, _apply(whitening, kept)))
    put(own[ORIENTATION:], quaternion_at(body.orientation, 0) + plus_times(vector(body.origin), 1.0, vector(body.move)))
    own[IS_PUSHED] = 0.0
    for i in range(ROOT_DOFS):
        own[KINEMATIC_VELOCITY + i] = 0.0
