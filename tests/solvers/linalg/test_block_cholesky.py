import itertools

import numba
import numpy as np
import pytest
from pliant.solvers.geometry.primitives import tet_box
from pliant.solvers.linalg.block_cholesky import BlockCholesky
from pliant.solvers.linalg.blocks import numeric, substitution, symbolic
from scipy import sparse


def lattice(cells):
    mesh = tet_box((0, 0, 0), cells, cells)
    return mesh.points, mesh.tets[:, list(itertools.combinations(range(4), 2))].reshape(-1, 2).astype(np.int64)


def random_values(rng, count, pairs):
    """A sum of squares, each of a pair's two nodes."""
    a, b = rng.normal(size=(2, len(pairs), 3, 1))
    diagonal = np.tile(0.1 * np.eye(3), (count, 1, 1))
    np.add.at(diagonal, pairs[:, 0], a * a.swapaxes(1, 2))
    np.add.at(diagonal, pairs[:, 1], b * b.swapaxes(1, 2))
    return diagonal, a * b.swapaxes(1, 2)


def assembled(pairs, diagonal, blocks):
    nodes = np.arange(len(diagonal))
    places = np.concatenate([pairs, np.column_stack([nodes, nodes])])
    rows, columns = np.broadcast_arrays(
        3 * places[:, :1, None] + np.arange(3)[:, None], 3 * places[:, 1:, None] + np.arange(3)
    )
    values = np.concatenate([blocks, diagonal / 2]).ravel()
    half = sparse.csr_array((values, (rows.ravel(), columns.ravel())), shape=(3 * len(nodes),) * 2)
    return half + half.T


def solved(cholesky, diagonal, blocks, right):
    for _ in cholesky.factor(diagonal, blocks):
        pass
    out = np.full_like(right, np.nan)
    cholesky.solve(right, out)
    return out


def assert_solves(points, pairs, rng):
    cholesky = BlockCholesky(points, pairs)
    for _ in range(2):
        diagonal, blocks = random_values(rng, len(points), pairs)
        solution = rng.normal(size=points.shape)
        right = (assembled(pairs, diagonal, blocks) @ solution.ravel()).reshape(-1, 3)
        assert np.allclose(solved(cholesky, diagonal, blocks, right), solution, rtol=0, atol=2e-4)
    return cholesky


@pytest.mark.parametrize("seed", range(40))
def test_it_solves_random_patterns(seed):
    """With repeats, both orientations, pairs of a node with itself, lone nodes, and points that tell nothing."""
    rng = np.random.default_rng(seed)
    count = int(2 ** rng.uniform(0, 9))
    pairs = rng.integers(count, size=(int(count * rng.choice([0, 0.4, 1, 3, 12])), 2))
    assert_solves(rng.normal(size=(count, 3)) * rng.choice([0, 1, 1e30, np.nan]), pairs, rng)


def test_it_solves_nothing():
    assert assert_solves(np.zeros((0, 3)), np.zeros((0, 2), np.int64), np.random.default_rng(0)).flops == 0


@pytest.mark.parametrize("cells", [(1, 1, 1), (9, 4, 3), (60, 3, 3), (13, 12, 11)])
def test_it_solves_lattices(cells):
    assert_solves(*lattice(cells), np.random.default_rng(0))


def test_separate_bodies_cost_no_more_for_lying_in_one_place():
    points, pairs = lattice((7, 6, 5))
    many = np.tile(points, (12, 1)), np.concatenate([pairs + k * len(points) for k in range(12)])
    assert assert_solves(*many, np.random.default_rng(0)).flops < 1.1 * 12 * BlockCholesky(points, pairs).flops


def test_a_rigid_body_that_touches_a_whole_face_costs_little():
    points, pairs = lattice((20, 20, 2))
    face, hubs = np.flatnonzero(points[:, 2] == 0), len(points) + np.arange(2)
    touching = np.concatenate([pairs, [hubs], np.stack(np.meshgrid(face, hubs), axis=-1).reshape(-1, 2)])
    cholesky = assert_solves(np.vstack([points, [[30, 30, -1]] * 2]), touching, np.random.default_rng(0))
    assert cholesky.flops < 1.4 * BlockCholesky(points, pairs).flops


def test_the_work_on_a_cube_is_that_of_nested_dissection():
    """The root's separator is one layer, and the rest costs a fixed multiple of it; a band would cost 48 times it."""
    assert BlockCholesky(*lattice((15, 15, 15))).flops < 8 * (3 * 16**2) ** 3 / 3


def test_it_preconditions_a_slender_truss_of_very_unequal_scales():
    rng, (points, pairs) = np.random.default_rng(0), lattice((300, 1, 1))
    along = (points[pairs[:, 1]] - points[pairs[:, 0]])[:, :, None]
    springs, diagonal = along * along.swapaxes(1, 2), (points[:, :1, None] == 0) * np.eye(3)
    np.add.at(diagonal, pairs.ravel(), np.repeat(springs, 2, axis=0))
    scales = 10 ** rng.uniform(-20, 20, len(points))[:, None, None]
    diagonal, blocks = diagonal * scales**2, -springs * scales[pairs[:, 0]] * scales[pairs[:, 1]]
    matrix, cholesky = assembled(pairs, diagonal, blocks), BlockCholesky(points, pairs)
    bend = (solved(cholesky, diagonal, blocks, scales[:, 0] * [0, 0, 1.0])).ravel()
    assert bend @ (matrix.diagonal() * bend) > 1e10 * (bend @ (matrix @ bend))
    # Iterative refinement shrinks the error in energy, whether it starts as the softest shape or as noise.
    for error in (bend, (rng.normal(size=points.shape) / scales[:, 0]).ravel()):
        for _ in range(2):
            step = (matrix @ error).reshape(-1, 3)
            cholesky.solve(step, step)
            before, error = error @ (matrix @ error), error - step.ravel()
            assert error @ (matrix @ error) < 0.03**2 * before


@pytest.mark.parametrize("shift", [0.0, -1e-13])
def test_a_singular_matrix_gives_a_finite_step_downhill(shift):
    points, pairs = lattice((6, 5, 4))
    degrees = np.bincount(pairs.ravel(), minlength=len(points) + 1)[:, None, None]
    points, blocks = np.vstack([points, [[0, 0, 0]]]), np.tile(-np.eye(3), (len(pairs), 1, 1))
    right = np.random.default_rng(0).normal(size=points.shape)
    step = solved(BlockCholesky(points, pairs), degrees * (1 + shift) * np.eye(3), blocks, right)
    assert np.isfinite(step).all()
    assert np.sum(step * right) > 0


def test_threads_and_the_serial_kernels_give_the_same_solution():
    rng, (points, pairs) = np.random.default_rng(0), lattice((13, 12, 11))
    values, right = random_values(rng, len(points), pairs), rng.normal(size=points.shape)
    cholesky, threads = BlockCholesky(points, pairs), numba.get_num_threads()
    assert sum(1 for _ in cholesky.factor(*values)) > 4
    threaded = solved(cholesky, *values, right)
    numba.set_num_threads(1)
    try:
        assert np.array_equal(solved(cholesky, *values, right), threaded)
    finally:
        numba.set_num_threads(threads)
    structure = symbolic.analyse(points, pairs)
    factor = numeric.allocate(structure)
    numeric.factorise(structure, factor, *values)
    substitution.solve(structure, factor, right, right)
    assert np.allclose(right, threaded, rtol=0, atol=1e-6)


def test_arrays_that_do_not_fit_are_refused():
    points = np.zeros((3, 3))
    for pair in ([0, 3], [-1, 0]):
        with pytest.raises(ValueError, match="no point"):
            BlockCholesky(points, np.array([pair]))
    cholesky = BlockCholesky(points, np.array([[0, 1]]))
    with pytest.raises(ValueError, match="needs a factor"):
        cholesky.solve(points, points)
    with pytest.raises(ValueError, match="do not match"):
        list(cholesky.factor(np.zeros((3, 3, 3)), np.zeros((2, 3, 3))))
