"""The contacts that rigid bodies are given while the implicit solver has them. A load of nothing sends them there."""

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.core.protocol import Substep
from pliant.solvers.geometry.primitives import box, sphere, tet_box
from pliant.solvers.rigid.islands.solver import IslandSolver
from scipy.spatial.transform import Rotation

DT = 0.005


def contacts_along(world, bodies, shifts, turns):
    """The contacts, and each one's relative move, as the bodies shift and turn about their centres."""
    moves = []
    for body, shift, turn in zip(bodies, shifts, turns, strict=True):
        arms = body.control_points() - body.centre_of_mass
        moves.append(shift + Rotation.from_rotvec(turn).apply(arms) - arms)
    moves = np.concatenate(moves)
    found = IslandSolver(world).contacts(bodies, moves, Substep(0, DT, 0, 1))
    assert len(np.unique(found.keys)) == len(found.keys) > 0
    return found, np.einsum("kc,kcd->kd", found.weights, moves[found.control_points]) + found.biases


def gaps(found, relative):
    return np.einsum("kd,kd->k", found.normals, relative) + found.clearances


@pytest.mark.parametrize("sinking", [1e-4, 0.3])
def test_the_gaps_are_those_that_the_moves_leave(run, floor, sinking):
    lower, upper = (ps.RigidBody(*box((5, 0, z), (5.2, 0.2, z + 0.2)), friction=0.2 + z) for z in (0, 0.201))
    world = run(floor(0.7), lower, upper, seconds=0)
    found, relative = contacts_along(world, [upper, lower], [(0, 0, -sinking), (0, 0, 0)], np.zeros((2, 3)))
    on_floor = found.friction == 0.7
    between = found.weights[:, 4:].any(axis=1)
    assert gaps(found, relative)[between] == pytest.approx([0.001 - sinking] * 4)
    assert found.friction[between] == pytest.approx(np.sqrt(0.2 * 0.401))
    assert gaps(found, relative)[on_floor & (found.control_points[:, 0] == 4)] == pytest.approx([0] * 4, abs=1e-12)


def test_a_rolling_ball_neither_slips_nor_sinks(run, floor):
    ball = ps.RigidBody(*sphere(0.1, centre=(3, 0, 0.1), segments=24))
    found, relative = contacts_along(run(floor(), ball, seconds=0), [ball], [(0.02, 0, 0)], [(0, 0.2, 0)])
    assert np.abs(relative).max() < 1e-6
    assert np.abs(gaps(found, relative)).max() < 1e-6


def loaded(body):
    return ps.Load(body, [body.centre_of_mass], [(0, 0, 0)])


def test_a_fall_is_exact(run):
    body = ps.RigidBody(*box((0, 0, 0), (0.2, 0.2, 0.2)))
    run(loaded(body), seconds=0.5)
    assert body.centre_of_mass[2] == pytest.approx(0.1 - 9.81 * 0.5**2 / 2, abs=1e-6)


@pytest.mark.parametrize("restitution", [0.4, 0.8])
def test_a_bounce_reaches_its_height(run, floor, restitution):
    ball = ps.RigidBody(*sphere(0.1, centre=(3, 0, 1.1), segments=24), restitution=restitution)
    run(floor(), loaded(ball), seconds=0.5)
    height = ball.centre_of_mass[2] - 0.1 + ball.velocity[2] ** 2 / 19.62
    assert height == pytest.approx(restitution**2, rel=0.03)


def test_a_ball_rolls_down_a_slope(run, floor):
    ball = ps.RigidBody(*sphere(0.1, centre=(3, 0, 0.1), segments=24))
    run(floor(), loaded(ball), seconds=0.8, gravity=(3, 0, -9))
    assert ball.velocity == pytest.approx([0.8 * 3 * 5 / 7, 0, 0], abs=0.015)
    assert ball.centre_of_mass[2] == pytest.approx(0.1, abs=2e-4)


def test_a_jelly_rests_on_steel_on_wood(run, floor):
    wood, steel = (ps.RigidBody(*box((0, 0, z), (0.3, 0.3, z + 0.3)), density=d) for z, d in ((0, 600), (0.3, 7800)))
    jelly = ps.FemBody(tet_box((0.1, 0.1, 0.605), (0.2, 0.2, 0.705), (2, 2, 2)), ps.Elastic(1e5, 0.3, 1000))
    world = run(floor(), wood, steel, jelly, seconds=1, dt=1 / 24)
    assert np.abs(steel.pose - np.eye(4)).max() < 1e-3 * 0.3
    assert jelly.centre_of_mass[2] == pytest.approx(0.65, abs=2e-3)
    assert not world.notices


def test_a_body_that_starts_in_the_floor_is_eased_out_and_named(run, floor):
    body = ps.RigidBody(*box((0, 0, -0.02), (0.2, 0.2, 0.18)))
    world = run(floor(), loaded(body), seconds=0.8)
    assert body.centre_of_mass[2] == pytest.approx(0.1, abs=2e-4)
    assert world.notices[0].startswith("RigidBody and Collider overlapped at 0 s")
