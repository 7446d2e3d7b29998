import numpy as np
import pytest
from pliant.solvers.fem.tets import models
from pliant.solvers.fem.tets.elements import Elements
from pliant.solvers.fem.tets.hessians import TetHessian
from pliant.solvers.geometry.primitives import tet_box
from pliant.solvers.geometry.tetmesh import TetMesh
from pliant.solvers.implicit.term import padded
from pliant.solvers.linalg.point_matrix import SparsityPattern
from pliant.solvers.scene.muscle import MAX_FIBRE_STRETCH, Fibres
from scipy.spatial.transform import Rotation

YOUNG = 1e5
MODELS = ("stable_neohookean", "corotated", "neohookean")
LAWS = {name: models.Law(models.MODELS[name], 4e4, 6e4, 0.0, MAX_FIBRE_STRETCH, 0.0) for name in MODELS}
LAWS["plastic"] = LAWS["corotated"]._replace(yield_strain=0.02)
TURN = Rotation.from_rotvec([1, 2, -0.5])
ONE_TET = TetMesh([[0, 0, 0], [1, 0.1, 0], [0.2, 1, 0], [0.1, 0.3, 1]], [[2, 0, 1, 3]])


class Tets:
    def __init__(self, mesh, actuation=0.0):
        self.rest, count = mesh.points, len(mesh.points)
        self.elements = Elements(mesh, SparsityPattern(mesh.tets, count), np.arange(count))
        fibres = Fibres(len(mesh.tets), 1)
        fibres.lay(0, np.random.default_rng(0).normal(size=(len(mesh.tets), 3)), "The test")
        fibres.actuate([actuation], "The test")
        self.elements.set_fibres(fibres, YOUNG)

    def projected(self, law, positions, start=None):
        arrays, count = self.elements.arrays, len(positions)
        hessian = TetHessian(arrays.corners)
        diagonal, blocks = np.ones((count, 3, 3)), np.ones((len(hessian.pairs), 3, 3))
        hessian.fill(padded(positions), arrays, law, self._start(start), diagonal, blocks)
        dense, (rows, columns), nodes = np.zeros((count, 3, count, 3)), hessian.pairs.T, np.arange(count)
        dense[nodes, :, nodes], dense[rows, :, columns], dense[columns, :, rows] = (
            diagonal,
            blocks,
            blocks.swapaxes(1, 2),
        )
        return dense.reshape(3 * count, -1)

    def exact(self, law, positions, start=None):
        directions = np.eye(positions.size).reshape(-1, *positions.shape)
        products = np.zeros_like(directions)
        for direction, out in zip(directions, products, strict=True):
            self.elements.add_hessian_product(padded(positions), law, self._start(start), direction, out)
        return products.reshape(positions.size, -1)

    def _start(self, start):
        return self.elements.deformation(padded(self.rest if start is None else start))


def box(actuation=0.0):
    mesh = tet_box((0, 0, 0), (0.3, 0.2, 0.25), (3, 2, 1))
    shuffle = np.random.default_rng(1).permutation(len(mesh.points))
    return Tets(TetMesh(mesh.points[shuffle], np.argsort(shuffle)[mesh.tets]), actuation)


def assert_close(got, expected, tolerance=1e-5):
    assert np.abs(got - expected).max() < tolerance * np.abs(expected).max()


@pytest.mark.parametrize("damping", [0.0, 3.0])
@pytest.mark.parametrize("name", LAWS)
def test_it_is_exact_at_rest_and_a_rotation_costs_nothing(name, damping):
    tets, law = box(), LAWS[name]._replace(damping=damping)
    positions = TURN.apply(tets.rest)
    hessian = tets.projected(law, positions)
    assert_close(hessian, tets.exact(law, positions))
    values = np.linalg.eigvalsh(hessian)
    assert np.abs(values[:6]).max() < 1e-13 * values[-1] < 1e-9 * values[6]


@pytest.mark.parametrize(("damping", "actuation"), [(0.0, 0.0), (3.0, 0.0), (0.0, 0.3), (0.5, 0.3)])
@pytest.mark.parametrize("strain", [1e-4, 0.05])
@pytest.mark.parametrize("name", LAWS)
def test_it_is_exact_in_tension(name, strain, damping, actuation):
    tets, law = box(actuation), LAWS[name]._replace(damping=damping)
    noise = np.random.default_rng(2).normal(size=(2, *tets.rest.shape)) * 0.005 * strain
    positions = TURN.apply(tets.rest * (1 + strain * np.array([1.0, 0.5, 0.7])) + noise[0])
    assert_close(tets.projected(law, positions, tets.rest + noise[1]), tets.exact(law, positions, tets.rest + noise[1]))


@pytest.mark.parametrize("name", LAWS)
def test_it_is_the_true_hessian_of_the_deformation_without_its_negative_eigenvalues(name):
    rng, tets = np.random.default_rng(3), Tets(ONE_TET)
    gradients = np.linalg.inv(np.column_stack([np.ones(4), tets.rest]))[1:]
    to_f = np.kron(gradients, np.eye(3))
    from_f = np.linalg.pinv(to_f)
    for _ in range(40):
        stretches = rng.uniform(0.3, 1.8, 3) * [1, 1, rng.choice([1, 1, -0.15])]
        positions = TURN.apply(Rotation.from_rotvec(rng.normal(size=3)).apply(tets.rest) * stretches)
        values, vectors = np.linalg.eigh(from_f.T @ tets.exact(LAWS[name], positions) @ from_f)
        expected = to_f.T @ (vectors * values.clip(0)) @ vectors.T @ to_f
        assert_close(tets.projected(LAWS[name], positions), expected, 1e-4)


@pytest.mark.parametrize("actuation", [0.0, 0.4, -0.4])
@pytest.mark.parametrize("damping", [0.0, 3.0])
@pytest.mark.parametrize("name", LAWS)
def test_projection_only_adds_stiffness(name, damping, actuation):
    rng, tets, law = np.random.default_rng(4), Tets(ONE_TET, actuation), LAWS[name]._replace(damping=damping)
    for _ in range(10):
        start = tets.rest + 0.1 * rng.normal(size=(4, 3))
        positions = TURN.apply(tets.rest * rng.uniform(0.4, 1.5, 3) * rng.choice([0.7, 3]))
        hessian = tets.projected(law, positions, start)
        for lower in (0.0, tets.exact(law, positions, start)):
            assert np.linalg.eigvalsh(hessian - lower)[0] > -1e-5 * np.abs(hessian).max()


@pytest.mark.parametrize("squeeze", [(1, 1, 0), (1, 0, 0), (0, 0, 0), (1, 1, -1), (-1, -1, -1), (3, 2, -2), (40, 1, 1)])
@pytest.mark.parametrize("name", LAWS)
def test_flat_and_inverted_tets_stay_finite_and_semidefinite(name, squeeze):
    tets = box(0.3)
    positions = TURN.apply(tets.rest * squeeze)
    for damping, start in ((0.0, None), (2.0, None), (2.0, positions)):
        values = np.linalg.eigvalsh(tets.projected(LAWS[name]._replace(damping=damping), positions, start))
        assert values[0] >= -1e-12 * values[-1]


def test_a_model_without_an_eigensystem_gets_the_corotated_one():
    tets = box()
    positions = tets.rest + 0.01 * np.random.default_rng(5).normal(size=tets.rest.shape)
    unknown = LAWS["corotated"]._replace(model=len(models.MODELS))
    assert np.array_equal(tets.projected(unknown, positions), tets.projected(LAWS["corotated"], positions))
