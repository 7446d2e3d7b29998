"""The dynamics of a kinematic tree, after Featherstone, Rigid Body Dynamics Algorithms (2008).

`inertia` explains the inertials, and `kinematics` the other arrays.
"""

import math

import numpy as np

from ..core.checks import Array
from ..kernels.jit import kernel
from ..kernels.linked import linked_allocating
from ..kernels.vector import cross, dot, row
from ..linalg.dense import cholesky, cholesky_solve, matvec
from .inertia import CENTRE, INERTIA, MASS
from .kinematics import (
    ROOT,
    KinematicTree,
    forward_kinematics,
    generalised_forces,
    integrate_positions,
    offset_from_root,
    position_rates,
    twists,
    vector_at,
)

ANGLE_PER_STAGE = 0.2  # rad; Runge-Kutta's error in a stage goes as its fifth power
MOST_STAGES = 256
SLOW_ANGLE = 2e-3  # rad; for less, one evaluation of the accelerations is as good as four


@linked_allocating
def spatial_inertias(poses: Array, root: Array, inertials: Array) -> Array:
    """(L, 6, 6), in world axes about the root's location."""
    out = np.zeros((len(poses), 6, 6))
    for link in range(len(poses)):
        mass, pose, inertia = inertials[link, MASS], poses[link], out[link]
        arm = offset_from_root(pose, vector_at(inertials[link], CENTRE), root)
        for i in range(3):
            for j in range(3):
                for k in range(3):
                    inertia[i, j] += pose[i, k] * dot(vector_at(inertials[link], INERTIA + 3 * k), row(pose, j))
                inertia[i, j] -= mass * arm[i] * arm[j]
            inertia[i, i] += mass * dot(arm, arm)
            inertia[3 + i, 3 + i] = mass
            j, k = (i + 1) % 3, (i + 2) % 3
            inertia[k, 3 + j] = inertia[3 + j, k] = mass * arm[i]
            inertia[j, 3 + k] = inertia[3 + k, j] = -mass * arm[i]
    return out


@linked_allocating
def mass_matrix(tree: KinematicTree, subspace: Array, inertias: Array) -> Array:
    """(n, n), by the composite rigid body algorithm. It overwrites each inertia with the total of its subtree."""
    out = np.zeros((tree.velocity_count, tree.velocity_count))
    for rank in range(len(tree.order) - 1, -1, -1):
        link = tree.order[rank]
        for k in range(tree.column_ranges[link, 0], tree.column_ranges[link, 1]):
            wrench = matvec(inertias[link], subspace[k])
            ancestor = link
            while ancestor >= 0:
                for other in range(tree.column_ranges[ancestor, 0], tree.column_ranges[ancestor, 1]):
                    entry = 0.0
                    for d in range(6):
                        entry += subspace[other, d] * wrench[d] * tree.ratios[k] * tree.ratios[other]
                    out[tree.velocity_indices[k], tree.velocity_indices[other]] += entry
                    if ancestor != link:
                        out[tree.velocity_indices[other], tree.velocity_indices[k]] += entry
                ancestor = tree.parents[ancestor]
        if tree.parents[link] >= 0:
            for i in range(6):
                for j in range(6):
                    inertias[tree.parents[link], i, j] += inertias[link, i, j]
    return out


@linked_allocating
def _free_accelerations(tree: KinematicTree, inertials: Array, positions: Array, velocities: Array) -> Array:
    """The (n,) accelerations under no forces, with the bias forces by the recursive Newton-Euler algorithm."""
    poses, subspace = forward_kinematics(tree, positions)
    inertias = spatial_inertias(poses, positions[len(poses)], inertials)
    link_velocities = twists(tree, subspace, velocities)
    biases, wrenches = np.zeros((len(poses), 6)), np.zeros((len(poses), 6))
    for link in tree.order:
        omega, v, parent = row(link_velocities, link), vector_at(link_velocities[link], 3), tree.parents[link]
        if tree.kinds[link] == ROOT:
            biases[link, 3], biases[link, 4], biases[link, 5] = cross(v, omega)
        else:
            parent_omega, parent_v = row(link_velocities, parent), vector_at(link_velocities[parent], 3)
            angular, first, second = cross(parent_omega, omega), cross(parent_omega, v), cross(parent_v, omega)
            for d in range(3):
                biases[link, d] = biases[parent, d] + angular[d]
                biases[link, 3 + d] = biases[parent, 3 + d] + first[d] + second[d]
        momentum, inertial = matvec(inertias[link], link_velocities[link]), matvec(inertias[link], biases[link])
        first, second = cross(omega, vector_at(momentum, 0)), cross(v, vector_at(momentum, 3))
        linear = cross(omega, vector_at(momentum, 3))
        for d in range(3):
            wrenches[link, d] = -(inertial[d] + first[d] + second[d])
            wrenches[link, 3 + d] = -(inertial[3 + d] + linear[d])
    forces = generalised_forces(tree, subspace, wrenches)
    cholesky_solve(cholesky(mass_matrix(tree, subspace, inertias), tree.fixed_dofs), tree.fixed_dofs, forces, forces)
    return forces


@kernel
def max_angular_speed(tree: KinematicTree, subspace: Array, velocities: Array) -> float:
    """The greatest angular speed of any link, in rad/s."""
    link_velocities, square = twists(tree, subspace, velocities), 0.0
    for link in range(len(link_velocities)):
        square = max(square, dot(row(link_velocities, link), row(link_velocities, link)))
    return math.sqrt(square)


@linked_allocating
def drift(tree: KinematicTree, inertials: Array, positions: Array, velocities: Array, dt: float) -> tuple[Array, Array]:
    """The positions and velocities after `dt` under no forces, by the classical Runge-Kutta method."""
    velocities, remaining = velocities.copy(), dt
    while remaining > 0:
        speed = max_angular_speed(tree, forward_kinematics(tree, positions)[1], velocities)
        if speed * dt < SLOW_ANGLE:
            acceleration, mean = _free_accelerations(tree, inertials, positions, velocities), velocities.copy()
            for i in range(tree.velocity_count):
                mean[i] += remaining / 2 * acceleration[i]
                velocities[i] += remaining * acceleration[i]
            return integrate_positions(tree, positions, position_rates(tree, positions, mean), remaining), velocities
        h = remaining
        if speed * remaining > ANGLE_PER_STAGE:
            h = min(remaining, max(ANGLE_PER_STAGE / speed, dt / MOST_STAGES))
        trial_positions, trial_velocities, start = positions, velocities.copy(), velocities.copy()
        change = np.zeros((len(positions), 4))
        for stage in range(4):
            rate = position_rates(tree, trial_positions, trial_velocities)
            acceleration = _free_accelerations(tree, inertials, trial_positions, trial_velocities)
            weight, reach = (1 / 3 if 0 < stage < 3 else 1 / 6), (h / 2 if stage < 2 else h)
            for i in range(len(positions)):
                for d in range(4):
                    change[i, d] += weight * rate[i, d]
            for i in range(tree.velocity_count):
                velocities[i] += h * weight * acceleration[i]
                trial_velocities[i] = start[i] + reach * acceleration[i]
            trial_positions = integrate_positions(tree, positions, rate, reach)
        positions = integrate_positions(tree, positions, change, h)
        remaining -= h
    return positions, velocities


@kernel
def configure(tree: KinematicTree, inertials: Array, positions: Array) -> tuple[Array, Array, Array]:
    """The poses, the subspace and the mass matrix."""
    poses, subspace = forward_kinematics(tree, positions)
    return poses, subspace, mass_matrix(tree, subspace, spatial_inertias(poses, positions[len(poses)], inertials))


@linked_allocating
def _centre_of_mass(matrix: Array) -> tuple[float, float, float]:
    """From the root's location to the centre of mass, which the root's block of the mass matrix holds."""
    return matrix[1, 5] / matrix[0, 0], matrix[2, 3] / matrix[0, 0], matrix[0, 4] / matrix[0, 0]


@linked_allocating
def conserve_momentum(old_matrix: Array, old_velocities: Array, matrix: Array, velocities: Array) -> None:
    """Change the root's velocities so that momentum, and angular momentum about the centre of mass, are as before."""
    old, new = matvec(old_matrix, old_velocities), matvec(matrix, velocities)
    linear = vector_at(old, 0)
    old_orbit, orbit = cross(_centre_of_mass(old_matrix), linear), cross(_centre_of_mass(matrix), linear)
    deficit, block = np.zeros(6), np.zeros((6, 6))
    for i in range(6):
        deficit[i] = old[i] - new[i] + (orbit[i - 3] - old_orbit[i - 3] if i >= 3 else 0.0)
        for j in range(6):
            block[i, j] = matrix[i, j]
    cholesky_solve(cholesky(block, np.int64(0)), np.int64(0), deficit, deficit)
    for i in range(6):
        velocities[i] += deficit[i]


@kernel
def point_forces(
    tree: KinematicTree, poses: Array, subspace: Array, links: Array, local: Array, forces: Array
) -> Array:
    """The (n,) generalised force of (p, 3) forces on points that are each given in the frame of their link."""
    wrenches, root = np.zeros((len(poses), 6)), poses[tree.order[0], :, 3]
    for p in range(len(links)):
        torque = cross(offset_from_root(poses[links[p]], row(local, p), root), row(forces, p))
        for d in range(3):
            wrenches[links[p], d] += torque[d]
            wrenches[links[p], 3 + d] += forces[p, d]
    return generalised_forces(tree, subspace, wrenches)


@kernel
def point_velocities(
    tree: KinematicTree, poses: Array, subspace: Array, links: Array, local: Array, velocities: Array
) -> Array:
    """The transpose of `point_forces`."""
    link_velocities, root = twists(tree, subspace, velocities), poses[tree.order[0], :, 3]
    out = np.zeros((len(links), 3))
    for p in range(len(links)):
        tangential = cross(row(link_velocities, links[p]), offset_from_root(poses[links[p]], row(local, p), root))
        for d in range(3):
            out[p, d] = link_velocities[links[p], 3 + d] + tangential[d]
    return out
