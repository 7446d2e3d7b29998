"""The constraints' energy against finite differences, and the forces that are carried from solve to solve."""

import numpy as np
import pytest
from pliant.solvers.contact.response.constraints import Constraints
from pliant.solvers.contact.response.hessian_blocks import BlockJacobian, add_hessian
from pliant.solvers.contact.response.rows import Rows
from pliant.solvers.contact.response.warm_start import NO_WARM_START, WarmStart

POINTS, ROWS = 10, 24
KINDS = {"frictionless": 0.0, "sticking": 1e3, "sliding": 0.02, "yielding": 0.0, "attached": np.inf}


def random_constraints(kind):
    """Between two bodies of five control points, with a collider as the second side of every fourth row."""
    rng = np.random.default_rng(0)
    points = np.array([np.r_[rng.permutation(5)[:4], 5 + rng.permutation(5)[:4]] for _ in range(ROWS)])
    weights = np.hstack([rng.dirichlet([1] * 4, ROWS), -rng.dirichlet([1] * 4, ROWS)])
    weights[::4, 4:] = 0
    rows = Rows.of_tets(np.arange(ROWS, dtype=np.int64), points, weights, np.ones(ROWS))
    normals = rng.normal(size=(ROWS, 3))
    rows.normals[:] = normals / np.linalg.norm(normals, axis=1)[:, None] * (kind != "attached")
    rows.biases[:], rows.friction[:] = 0.1 * rng.normal(size=(ROWS, 3)), KINDS[kind]
    rows.clearances[:] = 0.5 * rng.normal(size=ROWS) * (kind != "attached")
    forces = 3 * rows.normals + 0.3 * rng.normal(size=(ROWS, 3))
    start = WarmStart(rows.keys, forces, rng.uniform(10, 50, ROWS), np.zeros(ROWS, np.int64))
    constraints = Constraints(rows, start, np.arange(POINTS, dtype=np.int64) // 5)
    if kind == "yielding":
        constraints.duals.force_limits[:] = 8
    return constraints, 0.3 * rng.normal(size=(POINTS, 3))


def evaluate(constraints, moves):
    gradient = np.ones_like(moves)
    return constraints.add_gradient(moves, gradient), gradient.ravel() - 1


def differences(constraints, moves, which):
    steps = 1e-6 * np.eye(moves.size).reshape(-1, *moves.shape)
    ahead, behind = ([evaluate(constraints, moves + sign * step)[which] for step in steps] for sign in (1, -1))
    return np.subtract(ahead, behind) / 2e-6


@pytest.mark.parametrize("kind", KINDS)
def test_the_gradient_is_the_derivative_of_the_energy(kind):
    constraints, moves = random_constraints(kind)
    gradient = evaluate(constraints, moves)[1]
    assert gradient.all()
    assert gradient == pytest.approx(differences(constraints, moves, 0), abs=1e-6)


@pytest.mark.parametrize("kind", KINDS)
def test_the_hessian_blocks_are_the_derivative_of_the_gradient_or_bound_it_while_sliding(kind):
    """Each control point follows two of four blocks of unknowns, as those of a rigid link do."""
    (constraints, moves), rng = random_constraints(kind), np.random.default_rng(1)
    blocks = np.array([rng.permutation(4)[:2] for _ in range(POINTS)], np.int64).ravel()
    jacobian = BlockJacobian(2 * np.arange(POINTS + 1, dtype=np.int64), blocks, rng.normal(size=(2 * POINTS, 9)))
    dense = np.zeros((POINTS, 3, 4, 3))
    dense[np.arange(2 * POINTS) // 2, :, blocks] = jacobian.matrices.reshape(-1, 3, 3)
    expected = dense.reshape(-1, 12).T @ differences(constraints, moves, 1) @ dense.reshape(-1, 12)

    evaluate(constraints, moves)
    diagonal, found = np.ones((4, 3, 3)), np.zeros((4, 3, 4, 3))
    for (row, column), block in zip(*add_hessian(constraints.rows, constraints.duals, jacobian, diagonal), strict=True):
        found[row, :, column] += block
        found[column, :, row] += block.T
    found[range(4), :, range(4)] += diagonal - 1
    excess = np.linalg.eigvalsh(found.reshape(12, 12) - expected) / np.abs(expected).max()
    assert excess[0] > -1e-6 and excess[-1] < (0.2 if kind == "sliding" else 1e-6)


def test_contacts_only_push_and_friction_keeps_within_coulomb_s_cone():
    constraints, moves = random_constraints("sliding")
    evaluate(constraints, moves)
    constraints.update_multipliers(1.0, may_boost=False)
    pressing = constraints.normal_forces
    evaluate(constraints, moves)
    across = constraints.duals.forces - constraints.normal_forces[:, None] * constraints.rows.normals
    assert constraints.normal_forces.min() == pytest.approx(0, abs=1e-12) and pressing.max() > 1
    assert np.linalg.norm(across, axis=1) == pytest.approx(KINDS["sliding"] * pressing, abs=1e-9)


def warm_start(keys, lifts, bodies=0):
    count = len(keys)
    forces = np.outer(lifts, [0.0, 0, 1])
    return WarmStart(np.array(keys, np.int64), forces, 10.0 * np.array(lifts), np.zeros(count, np.int64) + bodies)


def test_warm_starts_join_in_order_without_idle_rows_and_part_by_body():
    joined = WarmStart.joined([warm_start([9, 2], [1, 2], 0), NO_WARM_START, warm_start([5, 1], [3, 0], 7)])
    assert joined.keys.tolist() == [2, 5, 9] and joined.penalties.tolist() == [20, 30, 10]
    assert joined.of_bodies([0]).forces[:, 2].tolist() == [2, 1]


def test_a_row_starts_from_its_own_force_and_a_new_one_from_none():
    found = warm_start([2, 5, 9 << 32], [1, 2, 3]).look_up(np.array([9 << 32, 3, 2, 10 << 32], np.int64))
    assert found.forces[:, 2].tolist() == [3, 0, 1, 0] and found.penalties.tolist() == [30, 0, 10, 0]
    assert not NO_WARM_START.look_up(found.keys).forces.any()


def test_a_vertex_that_slides_onto_another_face_takes_its_force_along_once_and_not_to_a_wall():
    old = warm_start([4 << 32 | 70, 6 << 32 | 71], [1, 2])
    keys = np.array([4 << 32 | 60, 4 << 32 | 80, 4 << 32 | 81, 5 << 32 | 70, 6 << 32 | 50, 6 << 32 | 71], np.int64)
    normals = np.array([[1.0, 0, 0], *[[0, 0, 1]] * 5])
    assert old.look_up(keys, normals).forces[:, 2].tolist() == [0, 1, 0, 0, 0, 2]
