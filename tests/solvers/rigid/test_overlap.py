"""Shapes that start apart stay apart at any speed, and those that do not are eased apart and named."""

import itertools

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, sphere, torus
from pliant.solvers.geometry.round_shapes import cylinder
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

MESHES = {
    "ball": lambda: sphere(0.05, segments=16),
    "cube": lambda: box((-0.05,) * 3, (0.05,) * 3),
    "plate": lambda: box((-0.05, -0.05, -0.001), (0.05, 0.05, 0.001)),
    "rod": lambda: cylinder(0.004, 0.1, segments=16),
    "ring": lambda: torus(0.04, 0.01, segments=12),
}


def named(name, thing):
    thing.name = name
    return thing


def box_overlap(first, second):
    """In m, by the separating axis theorem."""
    a, b = (
        np.unique(np.abs(ConvexHull(each).equations[:, :3]).round(9), axis=0, return_index=True)[1]
        for each in (first, second)
    )
    a, b = ConvexHull(first).equations[a, :3], ConvexHull(second).equations[b, :3]
    axes = np.vstack([a, b, np.cross(a[:, None], b).reshape(-1, 3)])
    axes = axes[np.linalg.norm(axes, axis=1) > 1e-6]
    p, q = (each @ axes.T / np.linalg.norm(axes, axis=1) for each in (first, second))
    return np.minimum(p.max(axis=0) - q.min(axis=0), q.max(axis=0) - p.min(axis=0)).min()


@pytest.mark.parametrize("speed", [5, 100, 3000])
@pytest.mark.parametrize("shape", MESHES)
def test_nothing_passes_through_a_sheet(run, shape, speed):
    vertices, triangles = MESHES[shape]()
    body = ps.RigidBody(Rotation.from_rotvec((0.3, 0.9, 0.2)).apply(vertices) + np.array([0, 0, 0.3]), triangles)
    body.velocity, body.angular_velocity = (0, 0, -speed), (3, 0, 1)
    sheet = ps.Collider(1000 * np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]), [(0, 1, 2), (0, 2, 3)])
    world, start = run(sheet, body, seconds=0, dt=1 / 24), body.kinetic_energy + 3 * body.mass
    for _ in range(6):
        world.step()
        assert body.surface()[0][:, 2].min() > -1e-4
        assert body.kinetic_energy < start
    assert not world.notices


@pytest.mark.parametrize("speed", [30, 500])
def test_a_body_that_is_struck_is_not_driven_through_a_wall(run, speed):
    bullet, plate = (
        ps.RigidBody(*sphere(0.02, segments=16), density=11_000),
        ps.RigidBody(*box((0.5, -0.1, -0.1), (0.503, 0.1, 0.1))),
    )
    bullet.velocity = speed, 0, 0
    wall = ps.Collider([(0.7, -9, -9), (0.7, 9, -9), (0.7, 0, 9)], [(0, 1, 2)])
    run(bullet, plate, wall, seconds=0.1, gravity=(0, 0, 0))
    assert bullet.centre_of_mass[0] < plate.centre_of_mass[0] < 0.7


def test_a_bullet_that_only_passes_close_flies_on(run):
    bullet, cube = (
        ps.RigidBody(*sphere(0.02, centre=(0, 0.121, 0), segments=16)),
        ps.RigidBody(*box((0.4, -0.1, -0.1), (0.6, 0.1, 0.1))),
    )
    bullet.velocity = 200, 0, 0
    run(bullet, cube, seconds=0.02, gravity=(0, 0, 0))
    assert bullet.velocity == pytest.approx([200, 0, 0])
    assert not cube.velocity.any()


def test_falling_cubes_overlap_by_a_thousandth_at_most(run, floor):
    rng, (vertices, triangles) = np.random.default_rng(1), box((-0.1,) * 3, (0.1,) * 3)
    centres = 0.36 * np.indices((2, 2, 8)).reshape(3, -1).T + (0, 0, 1)
    cubes = [
        ps.RigidBody(Rotation.from_rotvec(rng.normal(size=3)).apply(vertices) + each, triangles) for each in centres
    ]
    world = run(floor(), *cubes, seconds=0, dt=1 / 24)
    for _ in range(36):
        world.step()
        corners = [cube.surface()[0] for cube in cubes]
        assert min(each[:, 2].min() for each in corners) > -2e-4
        for a, b in itertools.combinations(corners, 2):
            assert np.linalg.norm(a.mean(axis=0) - b.mean(axis=0)) > 0.35 or box_overlap(a, b) < 2e-4
    assert not world.notices


@pytest.mark.parametrize("size", [0.02, 3])
def test_bodies_that_start_in_each_other_are_eased_apart_and_named(run, size):
    first = named("Crate", ps.RigidBody(*box((0, 0, 0), (size,) * 3)))
    second = named("Chest", ps.RigidBody(*box((0.6 * size, 0, 0), (1.6 * size, size, size))))
    world = run(first, second, seconds=1, gravity=(0, 0, 0))
    assert abs(box_overlap(first.surface()[0], second.surface()[0])) < 1e-3 * size
    assert max(np.abs(body.surface_velocities()).max() for body in (first, second)) < 1e-3 * size
    assert [notice.split(",")[0] for notice in world.notices] == ["Crate and Chest overlapped at 0 s"]


def test_a_body_that_starts_in_the_floor_rises_without_a_hop(run, floor):
    body = ps.RigidBody(*box((0, 0, -0.06), (0.2, 0.2, 0.14)))
    world = run(named("Floor", floor()), body, seconds=0)
    for _ in range(60):
        world.step()
        assert body.centre_of_mass[2] < 0.1
    assert body.centre_of_mass[2] == pytest.approx(0.1, abs=2e-4)
    assert "RigidBody and Floor overlapped" in world.notices[0]


@pytest.mark.parametrize(("friction", "tilt"), [(0.5, 0), (0.5, 0.1), (0, 0.02)])
def test_a_pinched_body_is_not_thrown_and_recovers(run, floor, friction, tilt):
    vertices, triangles = box((-1, -1, 0.25), (1, 1, 0.5))
    vertices = Rotation.from_rotvec((0, tilt, 0)).apply(vertices)
    press, body = (
        named("Press", ps.Collider(vertices, triangles, friction=friction)),
        ps.RigidBody(*box((-0.1, -0.1, 0), (0.1, 0.1, 0.2))),
    )
    world = run(floor(friction), press, body, seconds=0, dt=1 / 24)
    for frame in range(1, 37):
        press.move_to(vertices - (0, 0, 0.01 * max(10 - abs(frame - 10), 0)))
        world.step()
        assert np.linalg.norm(body.velocity) < 2.5
    assert body.centre_of_mass[2] == pytest.approx(0.1, abs=2e-4)
    assert any("RigidBody and Press were pinched" in notice for notice in world.notices)


def folded(chain):
    robot = chain({"kind": "fixed"}, {}, {}, self_collision=True)
    robot.joint_positions = 2.4, 2.2
    robot.control_dofs_position([2.4, 2.2])
    return robot


def test_links_that_start_in_each_other_are_named_and_collide_once_they_have_parted(chain, run):
    robot = folded(chain)
    robot.set_effort_limits(2, joints="joint2")
    world = run(robot, seconds=0.2, gravity=(0, 0, 0))
    assert robot.joint_positions == pytest.approx([2.4, 2.2], abs=1e-6)
    assert len(world.notices) == 1
    assert world.notices[0].startswith("Robot's links 'link1' and 'link3' overlapped at 0 s")
    for target in (1.0, 2.2):
        robot.control_dofs_position([2.4, target])
        for _ in range(200):
            world.step()
    assert 1.5 < robot.joint_positions[1] < 1.9


def test_links_that_are_excluded_neither_collide_nor_are_named(chain, run):
    robot = folded(chain)
    robot.set_links_touching("link3", "link1", False)
    assert robot.excluded_links == [("link1", "link3")]
    robot.joint_positions = 2.4, 1.0
    assert not run(robot, seconds=0.3, gravity=(0, 0, 0)).notices
    assert robot.joint_positions == pytest.approx([2.4, 2.2], abs=1e-3)
    robot.set_links_touching("link1", "link3", True)
    assert not robot.excluded_links
    for first, message in (("hand", "no link named 'hand'"), ("link1", "named twice")):
        with pytest.raises(ps.PliantError, match=message):
            robot.set_links_touching(first, "link1", False)


PINCHED = {
    "coin": lambda: cylinder(0.012, 0.002, segments=32),
    "bead": lambda: sphere(0.003, segments=16),
    "ring": MESHES["ring"],
    "crate": lambda: box((-0.2, -0.2, 0), (0.2, 0.2, 0.3)),
}


@pytest.mark.parametrize("frames", [1, 20])
@pytest.mark.parametrize("past", [-0.3, 0.2, 1.5])
@pytest.mark.parametrize("shape", PINCHED)
def test_a_press_that_goes_through_the_floor_leaves_a_body_on_it(run, floor, shape, past, frames):
    vertices, triangles = PINCHED[shape]()
    height, body = np.ptp(vertices[:, 2]), ps.RigidBody(vertices - (0, 0, vertices[:, 2].min()), triangles)
    vertices, triangles = box((-1, -1, 6 * height), (1, 1, 12 * height))
    press = named("Press", ps.Collider(vertices, triangles))
    world = run(floor(), press, body, seconds=0, dt=1 / 24)
    for share in np.interp(np.arange(1, 2 * frames + 16), [0, frames, frames + 4, 2 * frames + 4], [0, 1, 1, 0]):
        press.move_to(vertices - (0, 0, share * (6 + past) * height))
        world.step()
        assert 0 < body.centre_of_mass[2] < 0.6 * height
    assert body.centre_of_mass[2] == pytest.approx(height / 2, rel=0.01)
    assert any("RigidBody and Press were pinched" in notice for notice in world.notices)


def test_a_lift_keeps_a_body_that_it_takes_into_the_ceiling_and_the_ceiling_stops_it_afterwards(run):
    vertices, triangles = box((-1, -1, -1), (1, 1, 0))
    lift, body = ps.Collider(vertices, triangles), ps.RigidBody(*box((0, 0, 0), (0.1, 0.1, 0.1)))
    world = run(lift, ps.Collider(*box((-2, -2, 0.2), (2, 2, 1))), body, seconds=0, dt=1 / 24)
    for frame in range(1, 49):
        lift.move_to(vertices + np.array([0, 0, 0.015 * max(20 - abs(frame - 20), 0)]))
        world.step()
    assert body.centre_of_mass[2] == pytest.approx(0.05, abs=2e-4)
    body.velocity = 0, 0, 3
    for _ in range(6):
        world.step()
        assert body.centre_of_mass[2] < 0.151


def test_a_body_that_is_restored_inside_a_press_is_still_left_behind(run, floor):
    vertices, triangles = box((-1, -1, 0.2), (1, 1, 1))
    press, body = ps.Collider(vertices, triangles), ps.RigidBody(*box((0, 0, 0), (0.1, 0.1, 0.1)))
    world, ends = run(floor(), press, body, seconds=0, dt=1 / 24), []
    press.move_to(vertices - (0, 0, 0.3))
    world.step()
    state = world.state()
    for _ in range(2):
        press.move_to(vertices)
        for _ in range(12):
            world.step()
        ends.append(body.centre_of_mass.copy())
        world.restore(state)
    assert np.array_equal(*ends)
    assert ends[0][2] == pytest.approx(0.05, abs=2e-4)
