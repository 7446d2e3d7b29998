"""Forward kinematics and Jacobians of a kinematic tree of L links, in reduced coordinates.

*Positions* are (L + 1, 4): row i holds the joint that carries link i (a number, or a quaternion w, x, y, z; the root's
is its orientation), and the last row the root's location. *Velocities* are (n,): the root's linear and angular velocity
in world axes, then the independent joints' rates, a ball's being its angular velocity in its own frame.

Spatial vectors are (angular, linear) in world axes, about the root's location, so a robot far from the origin loses no
precision. The (K, 6) *subspace* holds the columns of the joints' motion subspaces, Featherstone's S: each is the twist
that one degree of freedom makes at unit rate.
"""

import math
from typing import NamedTuple

import numpy as np

from ..core.checks import Array
from ..kernels.jit import inlined, kernel
from ..kernels.matrix import Matrix, product, times_vector
from ..kernels.vector import Vector, cross, dot, length, minus, plus_times, row, times, vector_at

FIXED, REVOLUTE, PRISMATIC, BALL, ROOT = range(5)
"""The kinds of joint. Those from BALL on hold a quaternion."""
ROOT_DOFS = 6

Quaternion = tuple[float, float, float, float]


class KinematicTree(NamedTuple):
    order: Array  # (L,) links, parents first
    parents: Array  # (L,), -1 for the root
    kinds: Array  # (L,)
    column_ranges: Array  # (L, 2) first and past-last column of the joint that carries each link
    origins: Array  # (L, 4, 4) each joint's frame in its parent link's
    axes: Array  # (L, 3) in the frame of the link
    velocity_indices: Array  # (K,) the velocity behind each column; a mimic joint shares its leader's
    ratios: Array  # (K,) the column's rate for a unit of that velocity
    velocity_count: int  # n
    fixed_dofs: int  # ROOT_DOFS if the root's motion is prescribed, else 0


@inlined
def rotate(matrix: Array, v: Vector) -> Vector:
    """By the upper left 3 x 3 block of `matrix`."""
    return dot(row(matrix, 0), v), dot(row(matrix, 1), v), dot(row(matrix, 2), v)


@inlined
def offset_from_root(pose: Array, local: Vector, root: Array) -> Vector:
    """From the root's location to a point that is given in a link's frame."""
    x, y, z = rotate(pose, local)
    return x + (pose[0, 3] - root[0]), y + (pose[1, 3] - root[1]), z + (pose[2, 3] - root[2])


@inlined
def quaternion_at(values: Array, start: int) -> Quaternion:
    return values[start], values[start + 1], values[start + 2], values[start + 3]


@inlined
def rotation_of(q: Quaternion) -> Matrix:
    w, x, y, z = q
    s = 2 / (w * w + x * x + y * y + z * z)
    return (
        1 - s * (y * y + z * z), s * (x * y - w * z), s * (x * z + w * y),
        s * (x * y + w * z), 1 - s * (x * x + z * z), s * (y * z - w * x),
        s * (x * z - w * y), s * (y * z + w * x), 1 - s * (x * x + y * y),
    )  # fmt: skip


@inlined
def normalised(q: Quaternion) -> Quaternion:
    scale = 1 / math.sqrt(q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3])
    return scale * q[0], scale * q[1], scale * q[2], scale * q[3]


@kernel
def quaternion_of(m: Array) -> Quaternion:
    """Of the upper left 3 x 3 block, by Shepperd's method."""
    trace = m[0, 0] + m[1, 1] + m[2, 2]
    if trace >= max(m[0, 0], m[1, 1], m[2, 2]):
        q = 1 + trace, m[2, 1] - m[1, 2], m[0, 2] - m[2, 0], m[1, 0] - m[0, 1]
    elif m[0, 0] >= max(m[1, 1], m[2, 2]):
        q = m[2, 1] - m[1, 2], 1 - trace + 2 * m[0, 0], m[0, 1] + m[1, 0], m[0, 2] + m[2, 0]
    elif m[1, 1] >= m[2, 2]:
        q = m[0, 2] - m[2, 0], m[0, 1] + m[1, 0], 1 - trace + 2 * m[1, 1], m[1, 2] + m[2, 1]
    else:
        q = m[1, 0] - m[0, 1], m[0, 2] + m[2, 0], m[1, 2] + m[2, 1], 1 - trace + 2 * m[2, 2]
    return normalised(q)


@inlined
def quaternion_product(a: Quaternion, b: Quaternion) -> Quaternion:
    return (
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
        a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
    )


@kernel
def turned(q: Quaternion, turn: Vector) -> Quaternion:
    """After a rotation vector in world axes."""
    angle = length(turn)
    if angle == 0:
        return q
    x, y, z = times(math.sin(angle / 2) / angle, turn)
    return normalised(quaternion_product((math.cos(angle / 2), x, y, z), q))


@kernel
def turn_between(start: Quaternion, end: Quaternion) -> Vector:
    """The shortest rotation vector, in world axes, from one orientation to another."""
    w, x, y, z = quaternion_product(end, (start[0], -start[1], -start[2], -start[3]))
    sine = length((x, y, z))
    return times(math.copysign(2 * math.atan2(sine, abs(w)), w) / sine if sine > 1e-15 else 0.0, (x, y, z))


@inlined
def rotation_in(pose: Array) -> Matrix:
    """The upper left 3 x 3 block."""
    return row(pose, 0) + row(pose, 1) + row(pose, 2)


@kernel
def forward_kinematics(tree: KinematicTree, positions: Array) -> tuple[Array, Array]:
    """The links' (L, 4, 4) poses, and the (K, 6) subspace."""
    count = len(tree.order)
    poses, subspace = np.zeros((count, 4, 4)), np.zeros((len(tree.velocity_indices), 6))
    root = row(positions, count)
    for link in tree.order:
        kind, axis, q = tree.kinds[link], row(tree.axes, link), (1.0, 0.0, 0.0, 0.0)
        if kind == REVOLUTE:
            sine = math.sin(positions[link, 0] / 2)
            q = math.cos(positions[link, 0] / 2), sine * axis[0], sine * axis[1], sine * axis[2]
        elif kind >= BALL:
            q = positions[link, 0], positions[link, 1], positions[link, 2], positions[link, 3]
        rotation, place = rotation_of(q), root
        if kind != ROOT:
            parent, origin = poses[tree.parents[link]], tree.origins[link]
            rotation = product(product(rotation_in(parent), rotation_in(origin)), rotation)
            offset = rotate(parent, (origin[0, 3], origin[1, 3], origin[2, 3]))
            place = parent[0, 3] + offset[0], parent[1, 3] + offset[1], parent[2, 3] + offset[2]
        along = times_vector(rotation, axis[0], axis[1], axis[2])
        if kind == PRISMATIC:
            place = plus_times(place, positions[link, 0], along)
        for i in range(3):
            poses[link, i, 0], poses[link, i, 1] = rotation[3 * i], rotation[3 * i + 1]
            poses[link, i, 2], poses[link, i, 3] = rotation[3 * i + 2], place[i]
        poses[link, 3, 3] = 1.0
        if kind == ROOT:
            for d in range(3):
                subspace[d, 3 + d] = subspace[3 + d, d] = 1.0
            continue
        for k in range(tree.column_ranges[link, 0], tree.column_ranges[link, 1]):
            if kind == BALL:
                d = k - tree.column_ranges[link, 0]
                along = rotation[d], rotation[3 + d], rotation[6 + d]
            linear = along if kind == PRISMATIC else cross(minus(place, root), along)
            for d in range(3):
                subspace[k, d], subspace[k, 3 + d] = 0.0 if kind == PRISMATIC else along[d], linear[d]
    return poses, subspace


@kernel
def twists(tree: KinematicTree, subspace: Array, velocities: Array) -> Array:
    """The links' (L, 6) spatial velocities."""
    out = np.zeros((len(tree.order), 6))
    for link in tree.order:
        for d in range(6):
            if tree.parents[link] >= 0:
                out[link, d] = out[tree.parents[link], d]
            for k in range(tree.column_ranges[link, 0], tree.column_ranges[link, 1]):
                out[link, d] += subspace[k, d] * tree.ratios[k] * velocities[tree.velocity_indices[k]]
    return out


@kernel
def link_twists(tree: KinematicTree, poses: Array, subspace: Array, velocities: Array) -> Array:
    """As `twists`, but each about its link's own origin."""
    out, root = twists(tree, subspace, velocities), poses[tree.order[0]]
    for link in range(len(out)):
        arm = poses[link, 0, 3] - root[0, 3], poses[link, 1, 3] - root[1, 3], poses[link, 2, 3] - root[2, 3]
        around = cross(row(out, link), arm)
        for d in range(3):
            out[link, 3 + d] += around[d]
    return out


@kernel
def generalised_forces(tree: KinematicTree, subspace: Array, wrenches: Array) -> Array:
    """The transpose of `twists`: (L, 6) → (n,). It overwrites each wrench with the total of its subtree."""
    out = np.zeros(tree.velocity_count)
    for rank in range(len(tree.order) - 1, -1, -1):
        link = tree.order[rank]
        for d in range(6):
            for k in range(tree.column_ranges[link, 0], tree.column_ranges[link, 1]):
                out[tree.velocity_indices[k]] += tree.ratios[k] * subspace[k, d] * wrenches[link, d]
            if tree.parents[link] >= 0:
                wrenches[tree.parents[link], d] += wrenches[link, d]
    return out


@kernel
def position_rates(tree: KinematicTree, positions: Array, velocities: Array) -> Array:
    """The time derivative of the positions."""
    count = len(tree.order)
    out = np.zeros((count + 1, 4))
    for link in range(count):
        kind, first = tree.kinds[link], tree.column_ranges[link, 0]
        if kind >= BALL:
            omega = vector_at(velocities, 3 if kind == ROOT else tree.velocity_indices[first])
            w, vector = positions[link, 0], vector_at(positions[link], 1)
            product = cross(omega, vector) if kind == ROOT else cross(vector, omega)
            out[link, 0] = -0.5 * dot(vector, omega)
            for d in range(3):
                out[link, 1 + d] = 0.5 * (w * omega[d] + product[d])
        elif kind != FIXED:
            out[link, 0] = tree.ratios[first] * velocities[tree.velocity_indices[first]]
    for d in range(3):
        out[count, d] = velocities[d]
    return out


@kernel
def integrate_positions(tree: KinematicTree, positions: Array, change: Array, factor: float) -> Array:
    """`positions + factor * change`, with the quaternions brought back to unit length."""
    out = np.zeros((len(positions), 4))
    for i in range(len(positions)):
        square = 0.0
        for d in range(4):
            out[i, d] = positions[i, d] + factor * change[i, d]
            square += out[i, d] ** 2
        if i < len(tree.kinds) and tree.kinds[i] >= BALL:
            for d in range(4):
                out[i, d] /= math.sqrt(square)
    return out


@kernel
def point_positions(poses: Array, links: Array, local: Array) -> Array:
    """Where (p, 3) points are, each given in the frame of its link."""
    out = np.zeros((len(links), 3))
    for p in range(len(links)):
        offset = rotate(poses[links[p]], row(local, p))
        for d in range(3):
            out[p, d] = poses[links[p], d, 3] + offset[d]
    return out


@kernel
def jacobian(tree: KinematicTree, poses: Array, subspace: Array, links: Array, local: Array) -> Array:
    """(3p, n), from velocities to those of points that are each given in the frame of their link."""
    out = np.zeros((3 * len(links), tree.velocity_count))
    root = poses[tree.order[0], :, 3]
    for p in range(len(links)):
        link = links[p]
        arm = offset_from_root(poses[link], row(local, p), root)
        while link >= 0:
            for k in range(tree.column_ranges[link, 0], tree.column_ranges[link, 1]):
                tangential = cross(row(subspace, k), arm)
                for d in range(3):
                    out[3 * p + d, tree.velocity_indices[k]] += tree.ratios[k] * (subspace[k, 3 + d] + tangential[d])
            link = tree.parents[link]
    return out
