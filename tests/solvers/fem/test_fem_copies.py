"""Copies of a soft body share its tets and its factors, and move as bodies built afresh would."""

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry import primitives
from pliant.solvers.linalg.cholesky import SparseCholesky
from scipy.spatial.transform import Rotation

JELLY = ps.Elastic(2e4, 0.4, 1000, stiffness_damping=0.004)


def placed(seed, scale=(1, 1, 1)):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.random(random_state=seed).as_matrix() * scale
    matrix[:3, 3] = seed, 0, 0.4
    return matrix


def dropped(bodies, steps=10):
    world = ps.World(dt=1 / 24, tolerance=0.01)
    world.add(ps.Collider(*primitives.box((-9, -9, -1), (9, 9, 0))))
    for body in bodies:
        world.add(body)
    for _ in range(steps):
        world.step()
    return np.array([body.positions for body in bodies])


@pytest.fixture
def model():
    return ps.FemBody(primitives.tet_box((-0.15, -0.1, -0.1), (0.15, 0.1, 0.1), (3, 2, 2)), JELLY)


@pytest.mark.parametrize("scale", [(1, 1, 1), (1.5, 1.5, 1.5), (0.7, 1.2, 1)])
def test_a_copy_moves_as_a_body_built_in_its_place(model, scale):
    copy = model.copy(placed(1, scale))
    fresh = ps.FemBody(ps.TetMesh(copy.positions, model.mesh.tets), JELLY)
    assert copy.mesh.tets is model.mesh.tets
    assert copy.mass == pytest.approx(np.prod(scale) * model.mass) == pytest.approx(fresh.mass)
    copy.velocities = fresh.velocities = 4 * (copy.positions - copy.centre_of_mass) * (1, -1, 0)
    end = dropped([copy], steps=3)[0]
    assert copy.strain.max() > 0.005
    assert np.abs(end - dropped([fresh], steps=3)[0]).max() < 1e-5
    assert copy.surface()[0] == pytest.approx(fresh.surface()[0], abs=1e-5)
    assert np.array_equal(model.positions, model.mesh.points)


def test_turned_copies_are_factored_once_and_that_changes_no_bit(model, monkeypatch):
    calls, factor = [], SparseCholesky.factor
    monkeypatch.setattr(SparseCholesky, "factor", lambda *arguments: calls.append(1) or factor(*arguments))
    shared = dropped([model.copy(placed(seed)) for seed in range(5)], steps=2)
    together = len(calls)
    apart = dropped([ps.FemBody(model.mesh, JELLY).copy(placed(seed)) for seed in range(5)], steps=2)
    assert len(calls) - together == 5 * together
    assert np.array_equal(shared, apart)


def test_copies_have_working_space_of_their_own(model):
    """Threads solve the bodies of an island side by side."""
    first, second = (model.copy(placed(seed)).nodes.preconditioner.analysis.cholesky for seed in range(2))
    assert first.order is second.order
    assert not any(map(np.shares_memory, first.serial_arrays[2:], second.serial_arrays[2:]))


def test_scaling_one_copy_leaves_the_others(model):
    heavy, plain = model.copy(placed(0)), model.copy(placed(1))
    heavy.set_scales(stiffness=10, density=3)
    assert (heavy.mass, heavy.copy(placed(2)).mass) == pytest.approx((3 * plain.mass, plain.mass))
    assert np.array_equal(dropped([heavy, plain])[1], dropped([model.copy(placed(1))])[0])


@pytest.mark.parametrize("scale", [(1, 1, -1), (1, 0, 1)])
def test_a_mirror_or_a_flat_copy_is_refused(model, scale):
    with pytest.raises(ps.PliantError, match="flattens or mirrors"):
        model.copy(np.diag([*scale, 1]))
