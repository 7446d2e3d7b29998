import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, sphere, torus
from pliant.solvers.geometry.round_shapes import cylinder

FRAME = {"dt": 1 / 24}


def tilted(angle):
    return {"gravity": 9.81 * np.array([np.sin(angle), 0, -np.cos(angle)])}


def lowest(body):
    return body.surface()[0][:, 2].min()


def test_a_dropped_box_comes_to_rest_on_a_face(run, floor):
    body = ps.RigidBody(*box((0, 0, 0.5), (0.4, 0.3, 0.7)))
    body.angular_velocity = 1, 2, 0.5
    run(body, floor(), seconds=1.5, **FRAME)
    assert np.sort(body.surface()[0][:, 2])[:4] == pytest.approx(np.zeros(4), abs=2e-3)
    assert np.abs(body.surface_velocities()).max() < 1e-3
    assert body.contact_force == pytest.approx([0, 0, 9.81 * body.mass], abs=0.02 * 9.81 * body.mass)


@pytest.mark.parametrize("angle", [0.4, 0.6])
def test_a_block_holds_below_its_friction_angle_and_slides_above_it(run, angle, floor):
    body = ps.RigidBody(*box((0, 0, 0), (0.4, 0.4, 0.2)))
    run(body, floor(0.5), seconds=1, **FRAME, **tilted(angle))
    assert body.velocity[0] == pytest.approx(max(0, 9.81 * (np.sin(angle) - 0.5 * np.cos(angle))), rel=0.03, abs=1e-3)


def test_a_cylinder_rolls_without_slipping(run, floor):
    vertices, triangles = cylinder(0.2, 0.3, segments=96)
    body = ps.RigidBody(vertices[:, [1, 2, 0]] + (0, 0, 0.2), triangles)
    run(body, floor(1.0), seconds=1, **FRAME, **tilted(0.3))
    assert body.velocity[0] == pytest.approx(2 / 3 * 9.81 * np.sin(0.3), rel=0.05)
    assert body.velocity[0] == pytest.approx(0.2 * body.angular_velocity[1], rel=0.02)


def test_a_ring_falls_over_a_post_and_a_ball_into_a_bowl(run, floor):
    ring, post = ps.RigidBody(*torus(0.3, 0.08, centre=(0, 0, 1), segments=16)), box((-0.1, -0.1, 0), (0.1, 0.1, 0.8))
    vertices, triangles = sphere(0.5, centre=(2, 0, 0.6), segments=16)
    bowl = ps.Collider(vertices, triangles[vertices[triangles, 2].max(axis=1) < 0.61])
    ball = ps.RigidBody(*sphere(0.1, centre=(2.05, 0, 0.9), segments=12))
    run(ring, ps.Collider(*post), ball, bowl, floor(), seconds=1, **FRAME)
    assert lowest(ring) == pytest.approx(0, abs=3e-3)
    assert 0.385 < np.linalg.norm(ball.centre_of_mass - (2, 0, 0.6)) < 0.4  # It rolls on, on the bowl's facets.
    assert ball.centre_of_mass[2] < 0.3


def test_a_stack_stands(run, floor):
    stack = [ps.RigidBody(*box((0.02 * k, 0.01 * k, 0.2 * k), (0.4 + 0.02 * k, 0.4, 0.2 * k + 0.2))) for k in range(4)]
    run(*stack, floor(), seconds=1, **FRAME)
    assert np.abs(stack[-1].pose - np.eye(4)).max() < 5e-3
    assert np.abs(stack[-1].velocity).max() < 2e-3


def test_a_tower_of_cubes_neither_sways_nor_walks(run, floor):
    tower = [ps.RigidBody(*box((0, 0, 0.2 * k), (0.2, 0.2, 0.2 * k + 0.2))) for k in range(6)]
    run(*tower, floor(), seconds=1, **FRAME)
    assert np.abs(tower[-1].centre_of_mass - (0.1, 0.1, 1.1)).max() < 3e-4
    assert np.abs(tower[-1].velocity).max() < 5e-3


def test_a_collision_keeps_momentum_and_makes_no_energy(run):
    first, second = (
        ps.RigidBody(*box((0, 0, 0), (0.3, 0.3, 0.3))),
        ps.RigidBody(*box((0.5, 0.1, 0.1), (0.7, 0.6, 0.25))),
    )
    first.velocity = 3, 0, 0
    momentum, energy = first.momentum, first.kinetic_energy
    run(first, second, seconds=0.3, gravity=(0, 0, 0), **FRAME)
    assert second.velocity[0] > 0.5
    assert first.momentum + second.momentum == pytest.approx(momentum, abs=1e-3 * momentum[0])
    assert first.kinetic_energy + second.kinetic_energy < energy


def test_a_fast_ball_stops_at_a_plane(run, floor):
    ball = ps.RigidBody(*sphere(0.05, centre=(0, 0, 1), segments=12))
    ball.velocity = 0, 0, -50
    run(ball, floor(), seconds=0.125, **FRAME)
    assert lowest(ball) > -1e-3


def test_a_driven_arm_pushes_a_box_along_the_floor(chain, run, floor):
    arm = chain({"axis": (0, 0, 1)}, position=(0, 0, 0.05))
    crate = ps.RigidBody(*box((0.3, 0.05, 0), (0.45, 0.2, 0.1)))
    arm.control_dofs_velocity([1])
    run(arm, crate, floor(), seconds=0.5, **FRAME)
    assert arm.joint_positions[0] == pytest.approx(0.5, abs=0.01)
    ahead = (crate.surface()[0] @ arm.link_pose("link1")[:3, 1]).min()
    assert ahead == pytest.approx(0.025, abs=1e-3)


@pytest.mark.parametrize("self_collision", [False, True])
def test_a_folding_chain_meets_itself_only_if_asked(chain, run, self_collision):
    robot = chain({"kind": "fixed"}, {}, {"effort": 2, "damping": 0.3}, self_collision=self_collision)
    robot.joint_positions = 2.4, 1.0
    robot.control_dofs_position([2.4, 2.6])
    run(robot, seconds=0.75, gravity=(0, 0, 0), **FRAME)
    assert (robot.joint_positions[1] < 1.9) == self_collision


def test_a_floating_chain_lands_and_lies_still(chain, run, floor):
    joint = {"kind": "ball", "axis": (1, 0, 0), "swing": 0.8, "lower": -0.3, "upper": 0.3, "damping": 0.1}
    robot = chain({"kind": "fixed"}, joint, joint, fixed=False, position=(0, 0, 1.4), rotation=(0.2, 1, 0))
    run(robot, floor(), seconds=2, **FRAME)
    assert lowest(robot) == pytest.approx(0, abs=3e-3)
    assert robot.kinetic_energy < 1e-3


def test_limits_efforts_and_dry_friction_hold_up_under_an_impact(chain, run, floor):
    joints = [
        {"lower": -0.2, "upper": 0.2, "friction": 0.3, "effort": 1, "axis": (0, k % 2, 1 - k % 2)} for k in range(8)
    ]
    robot = chain({"kind": "fixed"}, *joints, fixed=False, position=(0, 0, 4.6), rotation=(0.3, 1.3, 0))
    robot.control_dofs_position(0)
    world = run(robot, floor(1.0), seconds=0, **FRAME)
    for _ in range(30):
        world.step()
        assert np.abs(robot.joint_positions).max() < 0.21
        assert lowest(robot) > -5e-3
    assert not world.notices
