import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry import primitives
from pliant.solvers.hybrid.flesh import Bones

COARSE = 0.0125


def world_of(*things, gravity=(0, 0, 0), dt=5e-3):
    world = ps.World(dt=dt, gravity=gravity)
    for thing in things:
        world.add(thing)
    return world


def run(world, seconds):
    for _ in range(round(seconds / world.dt)):
        world.step()


def on_links(skin):
    """Each particle's place in its link's frame."""
    poses = skin.robot.link_poses()[skin.links]
    return np.einsum("nd,nde->ne", skin.positions - poses[:, :3, 3], poses[:, :3, :3])


def test_a_skin_has_the_volume_of_its_thickness(arm, flesh):
    robot = arm()
    skin = robot.grow_skin(flesh, 0.05)
    steiner = (4 * 0.4 * 0.02 + 2 * 0.02**2) * 0.05 + np.pi * 0.44 * 0.05**2 + 4 / 3 * np.pi * 0.05**3
    assert isinstance(skin, ps.MpmBody)
    assert skin.mass == pytest.approx(1000 * steiner, rel=0.03)
    assert 0.04 < Bones.of(robot).nearest(skin.positions)[1].max() < 0.05
    assert (skin.links == (skin.positions[:, 0] > 0.2)).all()
    assert robot.mass == pytest.approx(0.016)
    assert world_of(robot).things() == [robot, skin]


def test_flesh_by_the_bone_follows_it_and_the_rest_sags(arm, flesh):
    robot = arm()
    skin = robot.grow_skin(ps.Elastic(3e3, 0.3, 1000, damping=40), 0.05, spacing=COARSE)
    rest = on_links(skin)
    robot.control_dofs_position([0.5])
    run(world_of(robot, gravity=(0, 0, -9.81)), 0.4)
    moved = np.linalg.norm(on_links(skin) - rest, axis=1)
    assert robot.joint_positions == pytest.approx([0.5], abs=0.02)
    assert moved[skin.tied].mean() < 0.001
    assert np.delete(moved, skin.tied).mean() > 3 * moved[skin.tied].mean()


def test_the_skin_loads_the_joint_with_its_weight(arm):
    robot = arm(gravity_compensation=1)
    skin = robot.grow_skin(ps.Elastic(1e4, 0.3, 1000, damping=40), 0.05, spacing=COARSE)
    robot.set_gains(kp=20, kv=1)
    robot.control_dofs_position([0])
    run(world_of(robot, gravity=(0, 5, 0)), 0.5)
    torque = 5 * skin.particle_mass * (skin.positions[skin.links == 1, 0] - 0.2).sum()
    assert 0.7 * torque < 20 * robot.joint_positions[0] < 1.05 * torque  # The flesh round the elbow bears the rest.


def test_a_weightless_skin_does_not_load_it(arm, flesh):
    robot = arm(gravity_compensation=1)
    robot.grow_skin(flesh, 0.05, spacing=COARSE).gravity_scale = 0
    run(world_of(robot, gravity=(0, 9.81, 0)), 0.1)
    assert robot.joint_positions == pytest.approx([0], abs=1e-4)


def test_a_floating_robot_falls_freely(arm, flesh):
    robot = arm(fixed=False)
    skin = robot.grow_skin(flesh, 0.05, spacing=COARSE)
    run(world_of(robot, gravity=(0, 0, -10)), 0.2)
    for body in (robot, skin):
        assert body.momentum / body.mass == pytest.approx((0, 0, -2), abs=0.02)


def test_flailing_in_space_goes_nowhere(arm, flesh):
    robot = arm(fixed=False)
    skin = robot.grow_skin(flesh, 0.05, spacing=COARSE)
    centre, world = skin.centre_of_mass, world_of(robot)
    robot.control_dofs_velocity([3])
    run(world, 0.3)
    stirred = skin.particle_mass * np.linalg.norm(skin.velocities, axis=1).sum()
    assert robot.joint_positions == pytest.approx([0.9], abs=0.1)
    assert np.linalg.norm(robot.momentum + skin.momentum) < 0.01 * stirred
    assert np.linalg.norm(skin.angular_momentum) < 0.03 * 0.1 * stirred
    assert skin.centre_of_mass == pytest.approx(centre, abs=1e-3)


def test_a_ball_and_a_floating_robot_trade_momentum(arm, flesh):
    robot = arm(fixed=False)
    skin = robot.grow_skin(flesh, 0.05, spacing=COARSE)
    ball = ps.RigidBody(*primitives.sphere(0.06, centre=(0.3, -0.13, 0.3), segments=12))
    ball.velocity = (0, 1, 0)
    before = ball.momentum
    run(world_of(robot, ball), 0.25)
    assert ball.momentum + robot.momentum + skin.momentum == pytest.approx(before, abs=0.01 * before[1])
    assert ball.velocity[1] < 0.3
    assert robot.momentum[1] > 0


@pytest.mark.parametrize("thrown", ["robot", "skin"])
def test_throwing_either_throws_both(arm, flesh, thrown):
    robot = arm(fixed=False)
    skin = robot.grow_skin(flesh, 0.05, spacing=COARSE)
    setattr(*((robot, "base_velocity") if thrown == "robot" else (skin, "velocities")), (0, 1, 0))
    before = robot.momentum + skin.momentum
    run(world_of(robot), 0.1)
    assert robot.momentum + skin.momentum == pytest.approx(before, abs=1e-3 * skin.mass)
    assert robot.base_velocity == pytest.approx((0, 1, 0), abs=0.02)


def test_a_kick_is_shared_with_the_links_and_keeps_the_local_spin(arm, flesh):
    robot = arm(fixed=False)
    skin = robot.grow_skin(flesh, 0.05, spacing=COARSE)
    robot.control_dofs_velocity([3])
    run(world_of(robot), 0.03)
    before, spin = robot.momentum + skin.momentum, skin._particles.read("gradients")
    skin.kick(np.tile((0, 0, 1 / skin.particle_count), (skin.particle_count, 1)))
    assert robot.momentum + skin.momentum - before == pytest.approx((0, 0, 1), abs=1e-4)
    assert robot.momentum[2] > 0.1 * robot.mass
    assert spin.any() and (skin._particles.read("gradients") == spin).all()


def test_a_joint_that_folds_right_up_does_not_blow_up_its_flesh(arm):
    robot = arm()
    skin = robot.grow_skin(ps.Elastic(2e4, 0.45, 1000, damping=10, stiffness_damping=0.003), 0.05, spacing=COARSE)
    world, rest = world_of(robot, dt=0.04), skin.positions.copy()
    for angle in [0.6, 1.2, 1.8, 2.4, 2.4, 2.4, 1.8, 1.2, 0.6, 0, 0, 0, 0, 0]:
        robot.control_dofs_position([angle], ramp=True)
        world.step()
    assert np.linalg.norm(skin.positions - rest, axis=1).max() < COARSE


def test_posing_the_robot_takes_the_flesh_along(arm, flesh):
    robot = arm()
    skin = robot.grow_skin(flesh, 0.05, spacing=COARSE)
    rest = on_links(skin)
    robot.joint_positions = [0.4]
    robot.base_pose = [[0, -1, 0, 5], [1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]
    assert on_links(skin) == pytest.approx(rest, abs=1e-9)


def test_muscles_in_the_skin_bend_a_free_joint(arm):
    robot = arm()
    skin = robot.grow_skin(ps.Muscle(2e4, 0.4, 1000, groups=2, damping=30), 0.05, spacing=COARSE)
    skin.set_muscle((skin.positions[:, 1] > 0).astype(int), (1, 0, 0))
    skin.set_actuation([0, 0.6])
    run(world_of(robot), 0.3)
    assert robot.joint_positions[0] > 0.1


def test_the_load_follows_the_density_and_the_particles(arm, flesh):
    robot = arm()
    bare = robot.joint_inertias
    skin = robot.grow_skin(flesh, 0.05, spacing=COARSE)
    load = robot.joint_inertias - bare
    skin.material = ps.Elastic(1e4, 0.45, 2000)
    assert robot.joint_inertias - bare == pytest.approx(2 * load)
    skin.remove_particles(skin.links == 1)
    assert robot.joint_inertias == pytest.approx(bare)


def test_a_run_is_restored_bit_for_bit(arm, flesh):
    def build():
        robot = arm(fixed=False)
        robot.grow_skin(flesh, 0.05, spacing=COARSE)
        robot.control_dofs_velocity([2])
        return world_of(robot), robot

    world, robot = build()
    run(world, 0.03)
    state = world.state()
    run(world, 0.03)
    other, twin = build()
    other.restore(state)
    run(other, 0.03)
    world.reset()
    run(world, 0.06)
    assert (twin.skin.positions == robot.skin.positions).all()
    assert (twin.link_poses() == robot.link_poses()).all()


def test_scripts_replace_growing_and_associating(arm, flesh):
    def slab(robot, thickness, spacing):
        return (0, -thickness, 0.28) + spacing * np.indices((40, 10, 4)).reshape(3, -1).T

    def lower_only(robot, points):
        return np.where(points[:, 0] > 0.25, robot.link_names.index("lower"), -1)

    skin = arm().grow_skin(flesh, 0.05, grow=slab, associate=lower_only, grip=1)
    assert skin.particle_count == 1600
    assert np.array_equal(skin.tied, np.flatnonzero(skin.positions[:, 0] > 0.25))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"thickness": 0}, "above zero"),
        ({"spacing": 1e-6}, "past the limit"),
        ({"material": "jelly"}, "cannot be made of"),
        ({"grow": lambda *_: [[1, 2]]}, "shape"),
        ({"grow": lambda *_: [[9, 9, 9]]}, "no particle within"),
        ({"associate": lambda _, points: [0, 1]}, "shape"),
        ({"associate": lambda _, points: np.full(len(points), 2)}, "no link"),
    ],
)
def test_a_bad_skin_is_named_and_leaves_the_robot_bare(arm, flesh, options, message):
    robot = arm()
    with pytest.raises(ps.PliantError, match=message):
        robot.grow_skin(**{"material": flesh, "thickness": 0.05} | options)
    assert robot.skin is None


def test_a_robot_has_one_skin_and_needs_shapes(arm, flesh):
    robot = arm()
    robot.grow_skin(flesh, 0.05, spacing=0.02)
    with pytest.raises(ps.PliantError, match="a skin already"):
        robot.grow_skin(flesh, 0.05, spacing=0.02)
    with pytest.raises(ps.PliantError, match="no shapes"):
        ps.Robot([ps.Link("ghost", mass=1)], []).grow_skin(flesh, 0.05)


def hybrid_arm(shared_data, steps, *others):
    urdf = shared_data / "robots" / "two_link_arm.urdf"
    robot = ps.Robot.from_urdf(urdf, position=(0.5, 0.5, 0.3), scale=0.2, gravity_compensation=1)
    robot.grow_skin(ps.Muscle(1e4, 0.45, 1000), 0.05).gravity_scale = 0
    floor = ps.Collider(*primitives.box((-5, -5, -1), (5, 5, 0)))
    angles = [robot.joint_positions]
    world, farthest = world_of(robot, floor, *others, gravity=(0, 0, -9.8), dt=3e-3), 0.0
    for step in range(steps):
        robot.control_dofs_velocity([np.sin(0.002 * np.pi * step)] * 2)
        world.step()
        angles.append(robot.joint_positions)
        if step % 50 == 49:
            farthest = max(farthest, Bones.of(robot).nearest(robot.skin.positions)[1].max())
    return np.array(angles), farthest


def test_the_arm_follows_its_speeds_with_default_gains(shared_data, measured, plotted):
    angles, _ = hybrid_arm(shared_data, 250)
    steps = np.arange(251)
    asked = 3e-3 * (1 - np.cos(0.002 * np.pi * steps)) / (0.002 * np.pi)
    curves = {"Pliant, shoulder": angles[:, 0], "Pliant, elbow": angles[:, 1]}
    curves = {name: (3e-3 * steps, values) for name, values in curves.items()}
    plotted(
        "The skinned arm", "Time (s)", "Joint angle (rad)", curves | {"Asked for": (3e-3 * steps[::25], asked[::25])}
    )
    for angle in angles[-1]:
        measured(
            "Skinned arm: joint angles at step 250, where 0.477 is asked", angle, "rad", at_least=0.427, at_most=0.527
        )


def test_the_arm_pushes_the_ball_and_keeps_its_skin(shared_data, measured):
    ball = ps.RigidBody(*primitives.sphere(0.1, centre=(0.8, 0.6, 0.1)), density=1000, friction=0.5)
    _, farthest = hybrid_arm(shared_data, 1000, ball)
    travel = np.linalg.norm(ball.centre_of_mass[:2] - (0.8, 0.6))
    measured("Skinned arm: how far it pushes the ball", travel, "m", at_least=0.1)
    measured("Skinned arm: the farthest that its 50 mm skin gets from a link", 1000 * farthest, "mm", at_most=70)
