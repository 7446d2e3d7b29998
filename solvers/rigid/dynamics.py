"""The dynamics of a kinematic tree, after Featherstone, Rigid Body Dynamics Algorithms (2008).

`inertia` explains the inertials, and `kinematics` the other arrays.
"""

import math

import numpy as np

from ..core.checks import Array
from ..kernels.jit import allocating, inlined, kernel, lean
from ..kernels.matrix import cofactor, determinant, plus_diagonal, plus_scaled, product, times_vector, trace, transposed
from ..kernels.vector import Vector, cross, dot, minus, plus_times, row, times, vector_at
from ..linalg.dense import cholesky, cholesky_solve
from .inertia import CENTRE, INERTIA, MASS
from .kinematics import (
    KinematicTree,
    forward_kinematics,
    generalised_forces,
    integrate_positions,
    offset_from_root,
    position_rates,
    rotation_in,
    twists,
)

ANGLE_PER_STAGE = 0.2  # rad; Runge-Kutta's error in a stage goes as its fifth power
MOST_STAGES = 256
SLOW_ANGLE = 4e-3  # rad; a drift that turns no link further may hold the mass matrix still


@inlined
def _halves(spatial: Array, index: int) -> tuple[Vector, Vector]:
    return row(spatial, index), (spatial[index, 3], spatial[index, 4], spatial[index, 5])


@inlined
def _momentum(inertias: Array, link: int, angular: Vector, linear: Vector) -> tuple[Vector, Vector]:
    """A spatial inertia times a twist."""
    own = inertias[link]
    moment, tensor = (
        vector_at(own, CENTRE),
        vector_at(own, INERTIA) + vector_at(own, INERTIA + 3) + vector_at(own, INERTIA + 6),
    )
    spin = times_vector(tensor, angular[0], angular[1], angular[2])
    return plus_times(spin, 1.0, cross(moment, linear)), plus_times(cross(angular, moment), own[MASS], linear)


@allocating
def spatial_inertias(poses: Array, root: Array, inertials: Array) -> Array:
    """(L, 13) like inertials, but in world axes about the root's location, with mass times centre for the centre."""
    out = np.empty((len(poses), 13))
    for link in range(len(poses)):
        own, rotation = inertials[link], rotation_in(poses[link])
        mass, arm = own[MASS], offset_from_root(poses[link], vector_at(own, CENTRE), root)
        tensor = vector_at(own, INERTIA) + vector_at(own, INERTIA + 3) + vector_at(own, INERTIA + 6)
        tensor = plus_diagonal(product(product(rotation, tensor), transposed(rotation)), mass * dot(arm, arm))
        out[link, MASS] = mass
        for i in range(3):
            out[link, CENTRE + i] = mass * arm[i]
            for j in range(3):
                out[link, INERTIA + 3 * i + j] = tensor[3 * i + j] - mass * arm[i] * arm[j]
    return out


@allocating
def mass_matrix(tree: KinematicTree, subspace: Array, inertias: Array) -> Array:
    """(n, n), by the composite rigid body algorithm. It overwrites each inertia with the total of its subtree."""
    out = np.zeros((tree.velocity_count, tree.velocity_count))
    for rank in range(len(tree.order) - 1, -1, -1):
        link = tree.order[rank]
        for k in range(tree.column_ranges[link, 0], tree.column_ranges[link, 1]):
            angular, linear = _halves(subspace, k)
            torque, force = _momentum(inertias, link, angular, linear)
            ancestor = link
            while ancestor >= 0:
                for other in range(tree.column_ranges[ancestor, 0], tree.column_ranges[ancestor, 1]):
                    angular, linear = _halves(subspace, other)
                    entry = (dot(angular, torque) + dot(linear, force)) * tree.ratios[k] * tree.ratios[other]
                    out[tree.velocity_indices[k], tree.velocity_indices[other]] += entry
                    if ancestor != link:
                        out[tree.velocity_indices[other], tree.velocity_indices[k]] += entry
                ancestor = tree.parents[ancestor]
        for i in range(13 if tree.parents[link] >= 0 else 0):
            inertias[tree.parents[link], i] += inertias[link, i]
    return out


@allocating
def _bias_forces(tree: KinematicTree, subspace: Array, inertias: Array, velocities: Array) -> Array:
    """The (n,) Coriolis and centrifugal forces, by the recursive Newton-Euler algorithm."""
    link_velocities = twists(tree, subspace, velocities)
    biases, wrenches = np.empty((len(inertias), 6)), np.empty((len(inertias), 6))
    for link in tree.order:
        (omega, v), parent = _halves(link_velocities, link), tree.parents[link]
        angular, linear = (0.0, 0.0, 0.0), cross(v, omega)
        if parent >= 0:
            (parent_omega, parent_v), (angular, linear) = _halves(link_velocities, parent), _halves(biases, parent)
            angular = plus_times(angular, 1.0, cross(parent_omega, omega))
            linear = plus_times(plus_times(linear, 1.0, cross(parent_omega, v)), 1.0, cross(parent_v, omega))
        (spin, momentum), (torque, force) = (
            _momentum(inertias, link, omega, v),
            _momentum(inertias, link, angular, linear),
        )
        first, second, turning = cross(omega, spin), cross(v, momentum), cross(omega, momentum)
        for d in range(3):
            biases[link, d], biases[link, 3 + d] = angular[d], linear[d]
            wrenches[link, d], wrenches[link, 3 + d] = -(torque[d] + first[d] + second[d]), -(force[d] + turning[d])
    return generalised_forces(tree, subspace, wrenches)


@allocating
def _free_accelerations(tree: KinematicTree, inertials: Array, positions: Array, velocities: Array) -> Array:
    """The (n,) accelerations under no forces."""
    poses, subspace = forward_kinematics(tree, positions)
    inertias = spatial_inertias(poses, positions[len(poses)], inertials)
    forces = _bias_forces(tree, subspace, inertias, velocities)
    cholesky_solve(cholesky(mass_matrix(tree, subspace, inertias), tree.fixed_dofs), tree.fixed_dofs, forces, forces)
    return forces


@kernel
def max_angular_speed(tree: KinematicTree, subspace: Array, velocities: Array) -> float:
    """The greatest angular speed of any link, in rad/s."""
    link_velocities, square = twists(tree, subspace, velocities), 0.0
    for link in range(len(link_velocities)):
        square = max(square, dot(row(link_velocities, link), row(link_velocities, link)))
    return math.sqrt(square)


@allocating
def drift(tree: KinematicTree, inertials: Array, positions: Array, velocities: Array, dt: float) -> tuple[Array, Array]:
    """The positions and velocities after `dt` under no forces, by the classical Runge-Kutta method."""
    velocities, remaining = velocities.copy(), dt
    while remaining > 0:
        speed = max_angular_speed(tree, forward_kinematics(tree, positions)[1], velocities)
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


@allocating
def slow_drift(
    tree: KinematicTree, inertials: Array, factor: Array, positions: Array, velocities: Array, dt: float
) -> tuple[Array, Array]:
    """As `drift`, by one evaluation of the forces halfway, with the `factor` of the mass matrix at the start."""
    halfway = integrate_positions(tree, positions, position_rates(tree, positions, velocities), dt / 2)
    poses, subspace = forward_kinematics(tree, halfway)
    change = _bias_forces(tree, subspace, spatial_inertias(poses, halfway[len(poses)], inertials), velocities)
    cholesky_solve(factor, tree.fixed_dofs, change, change)
    mean, arriving = np.empty_like(velocities), change
    for i in range(tree.velocity_count):
        mean[i], arriving[i] = velocities[i] + dt / 2 * change[i], velocities[i] + dt * change[i]
    return integrate_positions(tree, positions, position_rates(tree, halfway, mean), dt), arriving


@kernel
def configure(tree: KinematicTree, inertials: Array, positions: Array) -> tuple[Array, Array, Array]:
    """The poses, the subspace and the mass matrix."""
    poses, subspace = forward_kinematics(tree, positions)
    return poses, subspace, mass_matrix(tree, subspace, spatial_inertias(poses, positions[len(poses)], inertials))


@lean
def _centre_of_mass(matrix: Array) -> Vector:
    """From the root's location to the centre of mass, which the root's block of the mass matrix holds."""
    return matrix[1, 5] / matrix[0, 0], matrix[2, 3] / matrix[0, 0], matrix[0, 4] / matrix[0, 0]


@lean
def _momenta(matrix: Array, velocities: Array) -> tuple[Vector, Vector]:
    """Linear, and angular about the centre of mass."""
    linear = angular = (0.0, 0.0, 0.0)
    for i in range(len(velocities)):
        first, second = _halves(matrix, i)
        linear, angular = plus_times(linear, velocities[i], first), plus_times(angular, velocities[i], second)
    return linear, minus(angular, cross(_centre_of_mass(matrix), linear))


@lean
def conserve_momentum(old_matrix: Array, old_velocities: Array, matrix: Array, velocities: Array) -> None:
    """Change the root's velocities so that momentum, and angular momentum about the centre of mass, are as before."""
    old, new = _momenta(old_matrix, old_velocities), _momenta(matrix, velocities)
    mass, centre = matrix[0, 0], _centre_of_mass(matrix)
    about_root = vector_at(matrix[3], 3) + vector_at(matrix[4], 3) + vector_at(matrix[5], 3)
    outer = times(centre[0], centre) + times(centre[1], centre) + times(centre[2], centre)
    # The last term carries a thin rod through rounding.
    inertia = plus_diagonal(plus_scaled(about_root, mass, outer), 1e-13 * trace(about_root) - mass * trace(outer))
    cofactors, (x, y, z) = cofactor(inertia), minus(old[1], new[1])
    spin = times(1 / determinant(inertia, cofactors), times_vector(cofactors, x, y, z))
    drift = plus_times(cross(centre, spin), 1 / mass, minus(old[0], new[0]))
    for d in range(3):
        velocities[d] += drift[d]
        velocities[3 + d] += spin[d]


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
