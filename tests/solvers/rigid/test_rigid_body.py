import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, join, sphere, torus
from scipy.spatial.transform import Rotation


def brick(**settings):
    return ps.RigidBody(*box((1, 2, 3), (1.6, 2.4, 3.2)), **settings)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 2**31), st.floats(-3, 3), st.booleans())
def test_a_box_has_its_closed_form_inertia_wherever_it_is(seed, exponent, inside_out):
    rng = np.random.default_rng(seed)
    sides, turn = rng.uniform(0.2, 1, 3) * 10**exponent, Rotation.from_rotvec(rng.normal(size=3)).as_matrix()
    vertices, triangles = box(-sides / 2, sides / 2)
    centre = rng.normal(size=3) * 100 * 10**exponent
    body = ps.RigidBody(vertices @ turn.T + centre, triangles[:, ::-1] if inside_out else triangles, density=7)
    mass = 7 * sides.prod()
    expected = turn * (mass / 12 * (sides @ sides - sides**2)) @ turn.T
    assert body.mass == pytest.approx(mass, rel=1e-9)
    assert np.abs(body.centre_of_mass - centre).max() < 1e-9 * 10**exponent
    assert np.abs(body.inertia - expected).max() < 1e-8 * expected.max()


def test_a_torus_has_the_inertia_of_its_shape_and_not_of_its_hull():
    body = ps.RigidBody(*torus(1, 0.25, segments=96))
    assert np.diag(body.inertia) / body.mass == pytest.approx([0.539, 0.539, 1.047], rel=3e-3)


@pytest.mark.parametrize(
    ("mesh", "volume", "height"),
    [
        (join(box((0, 0, 0), (1, 1, 2)), box((0.25, 0.25, 1), (0.75, 0.75, 3))), 2.25, 7 / 6),
        (join(box((0, 0, 0), (2, 2, 2)), (box((0.1,) * 3, (1.9,) * 3)[0], box()[1][:, ::-1])), 8 - 1.8**3, 1),
        ((box((0, 0, 0), (1, 1, 1))[0], box()[1][2:]), 1, 0.5),
    ],
    ids=["overlapping", "hollow", "open"],
)
def test_untidy_meshes_weigh_what_they_enclose(mesh, volume, height):
    body = ps.RigidBody(*mesh, density=1)
    assert body.mass == pytest.approx(volume, rel=5e-3)
    assert body.centre_of_mass[2] == pytest.approx(height, rel=5e-3)


def test_it_falls_and_its_pose_carries_its_vertices(run):
    body, start = brick(), brick().surface()[0]
    assert np.allclose(body.pose, np.eye(4))
    body.velocity, body.angular_velocity = (1, 0, 0), (0, 0, 2)
    run(body, seconds=1)
    assert body.velocity == pytest.approx([1, 0, -9.81])
    assert body.centre_of_mass - (1.3, 2.2, 3.1) == pytest.approx([1, 0, -9.81 / 2], rel=6e-3, abs=1e-9)
    assert Rotation.from_matrix(body.pose[:3, :3]).as_rotvec() == pytest.approx([0, 0, 2], abs=1e-6)
    assert np.allclose(start @ body.pose[:3, :3].T + body.pose[:3, 3], body.surface()[0])


def test_tumbling_about_the_middle_axis_flips_and_keeps_momentum_and_energy():
    body, world = brick(), ps.World(dt=1 / 24, gravity=(0, 0, 0))
    world.add(body).angular_velocity = 0.05, 15, 0
    spin, energy, lowest = body.angular_momentum, body.kinetic_energy, 1
    for _ in range(48):
        world.step()
        lowest = min(lowest, body.pose[1, 1])
    assert lowest < -0.99
    assert body.angular_momentum == pytest.approx(spin, abs=1e-10 * spin[1])
    assert body.kinetic_energy == pytest.approx(energy, rel=1e-6)


def test_an_impulse_moves_it_as_newton_and_euler_say():
    body = brick()
    vertices = body.surface()[0]
    impulses = np.random.default_rng(0).normal(size=vertices.shape)
    answer = body.respond(impulses)
    assert not body.velocity.any()
    body.apply_impulses(impulses)
    assert body.momentum == pytest.approx(impulses.sum(axis=0))
    assert body.inertia @ body.angular_velocity == pytest.approx(
        np.cross(vertices - body.centre_of_mass, impulses).sum(0)
    )
    assert np.allclose(body.surface_velocities(), answer)


def test_a_drag_field_slows_both_flight_and_spin(run):
    body = brick()
    body.velocity, body.angular_velocity = (1, 0, 0), (0, 0, 3)
    run(body, ps.ForceField(kind="drag", linear_drag=1.0, quadratic_drag=0.0), seconds=0.5, gravity=(0, 0, 0))
    assert body.velocity[0] == pytest.approx(np.exp(-0.5), rel=0.01)
    assert body.angular_velocity[2] == pytest.approx(3 * np.exp(-0.5), rel=0.01)


def test_it_is_dragged_by_the_grabbed_point_and_let_go(run):
    body = brick()
    body.grab((1.3, 2.2, 3.5))
    body.drag_to((2, 2.2, 4))
    world = run(body, seconds=0.6)
    assert (body.pose @ (1.3, 2.2, 3.2, 1))[:3] == pytest.approx([2, 2.2, 4], abs=0.03)
    body.release()
    before = body.velocity[2]
    world.step()
    assert body.velocity[2] - before == pytest.approx(-0.0981)
    with pytest.raises(ps.PliantError, match="not being held"):
        body.drag_to((0, 0, 0))


def test_while_it_is_not_active_it_goes_where_it_is_sent_and_then_keeps_that_speed(run):
    body, pose = brick(), np.eye(4)
    body.active, body.velocity = False, (1, 0, 0)
    world = run(body, seconds=0.05, substeps=3)
    assert np.allclose(body.pose, pose)
    assert not body.respond(np.ones_like(body.surface()[0])).any()
    pose[:3, :3], pose[:3, 3] = Rotation.from_rotvec((0.1, 0.2, 0)).as_matrix(), (0, 0, 0.3)
    body.move_to(pose)
    world.step()
    assert np.allclose(body.pose, pose)
    pose[1, 3] = 0.02
    body.move_to(pose)
    world.step()
    body.active = True
    world.step()
    assert body.velocity == pytest.approx([1, 2, -0.0981])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ps.RigidBody(box()[0], box()[1][:2]), "encloses no volume"),
        (lambda: ps.RigidBody(box()[0], box()[1][:1]), "encloses no volume"),
        (lambda: ps.RigidBody(*sphere(), density=0), "density"),
        (lambda: setattr(brick(), "pose", 2 * np.eye(4)), "scales"),
        (lambda: setattr(brick(), "velocity", (1, 2)), "three numbers"),
        (lambda: setattr(brick(), "velocty", (1, 2, 3)), "spelling"),
        (lambda: brick().move_to(np.eye(4)), "moves by itself"),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(ps.PliantError, match=message):
        make()
