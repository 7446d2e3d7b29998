"""The substep of `prediction` for any multibody, in whitened velocities.

A body's work space holds its prediction, the inverse of the factor L, and a *joint table*. That has a row for each
joint law with bounds: its impulse is clip(IMPULSE - STIFFNESS · direction · u, LOWEST, HIGHEST). Laws without bounds
are part of the matrix that L factors. A limit IS_LISTED only once it is found to push.
"""

import math

import numpy as np

from ...core.checks import Array
from ...kernels.jit import allocating, lean
from ...kernels.vector import Vector, minus, row, times, vector_at
from ...linalg.dense import cholesky, cholesky_solve
from .. import joint_laws as laws
from ..kinematics import (
    KinematicTree,
    forward_kinematics,
    quaternion_at,
    quaternion_of,
    rotation_in,
    turn_between,
    turned,
)
from ..memory import KINEMATIC_VELOCITY, Memory, copy_into
from ..prediction import (
    Forcing,
    Mechanism,
    Prediction,
    commit,
    corrected_positions,
    predict,
    prediction_views,
    prescribed_velocity,
)
from .ensemble import memory_of
from .records import Pool, Record, Tick, dot6, plus_times6, put, put_row6, row6, six, times6, vector

IMPULSE, STIFFNESS, LOWEST, HIGHEST, IS_LISTED, DIRECTION = range(6)


@allocating
def _work_of(work: Array, body: Record) -> tuple[Prediction, Array]:
    """The prediction, and the (blocks, n, 6) matrices from blocks of whitened velocities to generalised ones."""
    n = body.velocities
    inverse = work[body.joint_table - 6 * n * body.blocks : body.joint_table].reshape((body.blocks, n, 6))
    return prediction_views(work[body.work :], body.links, n, body.dofs), inverse


@lean
def _set_starts(body: Record, links: Array, poses: Array, positions: Array) -> None:
    put(body.origin, row(positions, body.links))
    for index in range(body.links):
        link, pose = links[body.link + index], poses[index]
        put(link.orientation, quaternion_of(pose))
        put(link.position, (pose[0, 3], pose[1, 3], pose[2, 3]))
        put(link.rotation, rotation_in(pose))


@allocating
def _set_ends(body: Record, links: Array, tree: KinematicTree, positions: Array) -> None:
    put(body.move, minus(row(positions, body.links), vector(body.origin)))
    poses = forward_kinematics(tree, positions)[0]
    for index in range(body.links):
        link, pose = links[body.link + index], poses[index]
        put(link.turn, turn_between(quaternion_at(link.orientation, 0), quaternion_of(pose)))
        put(link.move, minus((pose[0, 3], pose[1, 3], pose[2, 3]), vector(link.position)))
        put(link.end_rotation, rotation_in(pose))


@allocating
def carry_tree(body: Record, links: Array, tree: KinematicTree, memory: Memory, tick: Tick, commits: bool) -> None:
    """Set the path of a body whose links go as one toward its root's target, if it has one; or else take that path."""
    root, positions = tree.order[0], memory.positions.copy()
    linear, angular = prescribed_velocity(memory.head, positions, root, tick.step * (1 - tick.start))
    put(positions[root], turned(quaternion_at(positions[root], 0), times(tick.dt, angular)))
    for d in range(3):
        positions[body.links, d] += tick.dt * linear[d]
    if commits:
        copy_into(memory.positions.ravel(), positions.ravel())
        put(memory.head[KINEMATIC_VELOCITY:], linear + angular)
        return
    put(body.carried, angular + linear)
    _set_starts(body, links, forward_kinematics(tree, memory.positions)[0], memory.positions)
    _set_ends(body, links, tree, positions)


@allocating
def _factor(mechanism: Mechanism, ahead: Prediction, dt: float) -> tuple[Array, Array]:
    """The factor L, and the velocities under the laws without bounds."""
    n, fixed = mechanism.tree.velocity_count, mechanism.tree.fixed_dofs
    matrix, velocities = np.empty((n, n)), np.empty(n)
    for i in range(n):
        velocities[i] = dt * ahead.loads[i]
        for j in range(n):
            matrix[i, j] = dt * dt * ahead.matrix[i, j]
    for r in range(ahead.row_count[0]):
        law = ahead.rows[r]
        for a in range(3 if law[laws.MIN_FORCE] == -math.inf else 0):
            i = fixed + ahead.row_unknowns[r, a]
            velocities[i] += dt * law[laws.FORCE] * law[a] * mechanism.scales[i]
            for b in range(3):
                j = fixed + ahead.row_unknowns[r, b]
                matrix[i, j] += dt * dt * law[laws.STIFFNESS] * law[a] * law[b] * mechanism.scales[i] ** 2
    lower = cholesky(matrix, fixed)
    cholesky_solve(lower, fixed, velocities, velocities)
    for i in range(n):
        velocities[i] += ahead.velocities[i]
    return lower, velocities


@lean
def _whiten(body: Record, blocks: Array, lower: Array, free: Array, ahead: Prediction, inverse: Array) -> None:
    n, fixed = body.velocities, body.fixed_dofs
    for i in range(fixed, n):
        block, place = blocks[body.block + (i - fixed) // 6], (i - fixed) % 6
        whitened, start = 0.0, 0.0
        for k in range(i, n):
            whitened, start = (
                whitened + lower[k, i] * free[k],
                start + lower[k, i] * (ahead.velocities[k] - ahead.kick[k]),
            )
        block.free[place], block.start[place] = whitened, start
    for block in range(body.blocks):
        out, first = inverse[block], fixed + 6 * block
        end = min(first + 6, n)
        for i in range(end - 1, fixed - 1, -1):
            d = i - first
            total = 1.0 * (d == 0), 1.0 * (d == 1), 1.0 * (d == 2), 1.0 * (d == 3), 1.0 * (d == 4), 1.0 * (d == 5)
            for k in range(end - 1, i, -1):
                total = plus_times6(total, -lower[k, i], row6(out, k))
            put_row6(out, i, times6(1 / lower[i, i], total))


@lean
def _set_jacobians(body: Record, pool: Pool, tree: KinematicTree, subspace: Array, inverse: Array) -> None:
    for link in tree.order:
        own, parent = pool.links[body.link + link].jacobian, tree.parents[link]
        for block in range(body.blocks):
            out = pool.jacobians[own + block].matrix
            inherited = pool.jacobians[pool.links[body.link + max(parent, 0)].jacobian + block].matrix
            for d in range(6):
                put_row6(out, d, row6(inherited, d) if parent >= 0 else (0.0, 0.0, 0.0, 0.0, 0.0, 0.0))
            for k in range(tree.column_ranges[link, 0], tree.column_ranges[link, 1]):
                column = times6(tree.ratios[k], row6(inverse[block], tree.velocity_indices[k]))
                for d in range(6):
                    put_row6(out, d, plus_times6(row6(out, d), subspace[k, d], column))


@lean
def _set_joint_table(body: Record, work: Array, scales: Array, ahead: Prediction, inverse: Array, dt: float) -> None:
    width, body.joint_rows = DIRECTION + 6 * body.blocks, 0
    for r in range(ahead.row_count[0]):
        law = ahead.rows[r]
        if law[laws.MIN_FORCE] == -math.inf:
            continue
        out = work[body.joint_table + width * body.joint_rows :]
        body.joint_rows += 1
        out[IMPULSE], out[STIFFNESS] = dt * law[laws.FORCE], dt * dt * law[laws.STIFFNESS]
        out[LOWEST], out[HIGHEST] = dt * law[laws.MIN_FORCE], dt * law[laws.MAX_FORCE]
        out[IS_LISTED] = law[laws.MIN_FORCE] != 0
        i, j, k = ahead.row_unknowns[r, 0], ahead.row_unknowns[r, 1], ahead.row_unknowns[r, 2]
        i, j, k = body.fixed_dofs + i, body.fixed_dofs + j, body.fixed_dofs + k
        x, y, z = law[0] * scales[i], law[1] * scales[j], law[2] * scales[k]
        out[IMPULSE] += out[STIFFNESS] * (x * ahead.velocities[i] + y * ahead.velocities[j] + z * ahead.velocities[k])
        for block in range(body.blocks):
            own = inverse[block]
            direction = plus_times6(plus_times6(times6(x, row6(own, i)), y, row6(own, j)), z, row6(own, k))
            for d in range(6):
                out[DIRECTION + 6 * block + d] = direction[d]


@allocating
def predict_tree(
    body: Record, pool: Pool, mechanism: Mechanism, memory: Memory, forcing: Forcing, fields: Array
) -> None:
    ahead, inverse = _work_of(pool.work, body)
    poses, _, subspace = predict(mechanism, memory, forcing, fields, ahead)
    _set_starts(body, pool.links, poses, memory.positions)
    put(body.lag, vector(ahead.lag))
    if body.fixed_dofs:
        put(body.carried, vector_at(ahead.velocities, 3) + vector(ahead.velocities))
    lower, free = _factor(mechanism, ahead, forcing.dt)
    _whiten(body, pool.blocks, lower, free, ahead, inverse)
    _set_jacobians(body, pool, mechanism.tree, subspace, inverse)
    _set_joint_table(body, pool.work, mechanism.scales, ahead, inverse, forcing.dt)


@allocating
def _correction(body: Record, blocks: Array, ahead: Prediction, inverse: Array, dt: float, is_final: bool) -> Array:
    """The generalised displacement from the prediction that its mean or its final velocities stand for."""
    correction = np.zeros(body.velocities)
    for i in range(body.fixed_dofs, body.velocities):
        velocity = 0.0
        for k in range(body.blocks):
            block = blocks[body.block + k]
            velocity += dot6(row6(inverse[k], i), six(block.final) if is_final else six(block.mean))
        correction[i] = dt * (velocity - ahead.velocities[i])
    return correction


@allocating
def place_tree(body: Record, pool: Pool, mechanism: Mechanism, dt: float, commits: bool) -> None:
    """Set its path from its mean velocities; or else take that path."""
    ahead, inverse = _work_of(pool.work, body)
    correction, lag = (
        _correction(body, pool.blocks, ahead, inverse, dt, np.bool_(False)),
        1.0 if body.is_flying else 0.0,
    )
    positions = corrected_positions(mechanism.tree, ahead, correction, lag)
    if commits:
        final = _correction(body, pool.blocks, ahead, inverse, dt, commits)
        commit(mechanism, memory_of(pool.memory, body), ahead, positions, final, dt)
        return
    _set_ends(body, pool.links, mechanism.tree, positions)
    behind: Vector = times(lag / dt, vector(body.lag))
    for index in range(body.link, body.link + body.links):
        link = pool.links[index]
        for d in range(6):
            link.twist[d] = behind[d - 3] if d >= 3 else 0.0
            for k in range(body.blocks):
                mean = six(pool.blocks[body.block + k].mean)
                link.twist[d] += dot6(row6(pool.jacobians[link.jacobian + k].matrix, d), mean)
