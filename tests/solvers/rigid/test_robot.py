import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.core.protocol import Substep
from scipy.spatial.transform import Rotation

WEIGHTLESS = {"gravity": (0, 0, 0)}
BAR_INERTIA = 0.5**2 / 3 + 0.05**2 / 12  # About its end.
BAR_TORQUE = 9.81 * 0.25  # Of its weight, when level.
BALL, SLIDER = {"kind": "ball", "axis": (1, 0, 0)}, {"kind": "prismatic", "axis": (0, 0, 1)}


def energy(robot):
    return robot.kinetic_energy + 9.81 * robot.mass * robot.centre_of_mass[2]


@pytest.fixture
def lively(chain):
    """Floating, with every kind of joint, and all of it in motion."""

    def lively(**joint):
        robot = chain(
            BALL | joint, joint, SLIDER | joint, {"kind": "fixed"}, {"mimic": "joint1", "multiplier": -0.5}, fixed=False
        )
        robot.joint_positions, robot.joint_velocities = (0.2, 0.1, -0.3, 0.3, 0.05, 0), (3, -2, 4, 5, 0.2, 0)
        robot.base_velocity, robot.base_angular_velocity = (1, 2, 3), (2, -1, 1)
        return robot

    return lively


def test_a_floating_tree_keeps_its_momenta_and_energy(lively, run):
    robot = lively()
    momentum, spin, start, centre = robot.momentum, robot.angular_momentum, robot.kinetic_energy, robot.centre_of_mass
    run(robot, seconds=1, dt=1 / 24, **WEIGHTLESS)
    assert robot.momentum == pytest.approx(momentum, rel=1e-9)
    assert robot.angular_momentum == pytest.approx(spin, rel=1e-9)
    assert robot.kinetic_energy == pytest.approx(start, rel=1e-3)
    assert robot.centre_of_mass == pytest.approx(centre + momentum / robot.mass, abs=1e-3)


def test_drives_limits_and_damping_are_internal_forces(lively, run):
    robot = lively(damping=0.3, friction=0.1, lower=-0.4, upper=0.4)
    robot.control_dofs_position(1.0, joints="joint1")
    momentum, spin = robot.momentum, robot.angular_momentum
    run(robot, seconds=0.3, **WEIGHTLESS)
    assert robot.momentum == pytest.approx(momentum, rel=1e-9)
    assert robot.angular_momentum == pytest.approx(spin, rel=1e-9)


def test_a_chain_swings_at_24_frames_a_second_without_gaining_or_losing_energy(chain):
    robot, world = chain(BALL, {}, BALL), ps.World(dt=1 / 24)
    world.add(robot).joint_positions = 0, 0, 0, 0.2, 0, 0, 0.4
    start, drop = energy(robot), 9.81 * 3 * 0.75
    for _ in range(72):
        world.step()
        assert abs(energy(robot) - start) < 0.03 * drop


def test_the_gradient_is_the_slope_of_the_energy(lively):
    robot, rng = (
        lively(damping=0.3, friction=0.1, lower=-0.01, upper=0.01, swing=0.2, effort=2),
        np.random.default_rng(1),
    )
    robot.control_dofs_position(0.1)
    robot.grab((1, 0, 0))
    problem = robot.begin(Substep(0, 0.01, 0, 1), ps.World())
    x, way = problem.guess + 1e-3 * rng.normal(size=len(problem.guess)), rng.normal(size=len(problem.guess))
    gradient, spare = np.empty((2, len(x)))
    problem.evaluate(x, gradient)
    slope = (problem.evaluate(x + 1e-8 * way, spare) - problem.evaluate(x - 1e-8 * way, spare)) / 2e-8
    assert slope == pytest.approx(gradient @ way, rel=1e-5)
    change = (problem.exact_moves(1e-7 * way) - problem.exact_moves(-1e-7 * way)) / 2e-7
    assert change.ravel() == pytest.approx(problem.jacobian @ way, abs=1e-6)
    moves, before = problem.exact_moves(x), robot.control_points()
    problem.commit(x)
    assert robot.control_points() - before == pytest.approx(moves, abs=1e-12)


def test_damping_decays_at_its_rate(chain, run):
    robot = chain({"damping": 0.1})
    robot.joint_velocities = [2]
    run(robot, seconds=0.5, **WEIGHTLESS)
    assert robot.joint_velocities[0] == pytest.approx(2 * np.exp(-0.05 / BAR_INERTIA), rel=5e-3)


def test_dry_friction_holds_a_light_load_and_brakes_a_heavy_one(chain, run):
    held, slipping = chain({"friction": 1.1 * BAR_TORQUE}), chain(SLIDER | {"friction": 4.0})
    run(held, slipping, seconds=0.3)
    assert abs(held.joint_positions[0]) < 1e-4
    assert slipping.joint_velocities[0] == pytest.approx(-5.81 * 0.3)


def test_limits_stop_a_fall_a_push_and_a_drive(chain, run):
    robots = [chain({"lower": -0.3, "upper": 0.5}, position=(0, k, 0)) for k in range(3)]
    robots += [chain(SLIDER | {"lower": -0.1, "upper": 0}, position=(0, -1, 0))]
    robots[1].control_dofs_force([-500])
    robots[2].control_dofs_position([-2])
    run(*robots, seconds=0.6)
    assert [robot.joint_positions[0] for robot in robots] == pytest.approx([0.5, -0.3, -0.3, -0.1], abs=1e-3)
    assert max(abs(robot.joint_velocities[0]) for robot in robots) < 1e-3


def test_a_joint_put_past_its_limit_comes_back_gently(chain):
    robot, world = chain({"lower": 0.5, "upper": 1.0, "damping": 0.5}), ps.World(**WEIGHTLESS)
    world.add(robot)
    for _ in range(40):
        world.step()
        assert robot.joint_velocities[0] < 2.1
    assert 0.5 <= robot.joint_positions[0] <= 1


def test_a_ball_joint_keeps_within_its_cone_and_its_twist(chain):
    robot, world = chain(BALL | {"swing": 0.6, "lower": -0.2, "upper": 0.3}), ps.World()
    world.add(robot).joint_velocities = 5, 0, 3
    robot.control_dofs_force((0.2, 0, 0))
    for _ in range(60):
        world.step()
        x, _, _, w = Rotation.from_rotvec(robot.joint_positions).as_quat()
        swing, twist = np.arccos(robot.link_pose("link1")[0, 0]), 2 * np.arctan2(x, w)
        assert swing < 0.602
        assert twist < 0.302
    assert (swing, twist) == pytest.approx((0.6, 0.3), abs=2e-3)


def test_a_mimic_joint_follows_and_loads_its_leader(chain, run):
    robot = chain(SLIDER, SLIDER | {"mimic": "joint0", "multiplier": 2, "offset": 0.1})
    assert robot.joint_positions == pytest.approx([0, 0.1])
    run(robot, seconds=0.2)
    leader, follower = robot.joint_positions
    assert follower == pytest.approx(2 * leader + 0.1)
    assert robot.joint_velocities[0] == pytest.approx(-9.81 * 0.2 * (1 + 3) / (1 + 3**2))


def test_gravity_compensation_carries_its_share(chain, run):
    whole, half = chain({}, {}, gravity_compensation=1), chain(SLIDER, gravity_compensation=0.5, position=(0, 1, 0))
    run(whole, half, seconds=0.1)
    assert not whole.joint_positions.any()
    assert half.joint_velocities[0] == pytest.approx(-0.981 / 2)


def test_default_gains_hold_a_pose_against_gravity(chain, run):
    robot, pose = chain(BALL, {}, SLIDER), (0.3, -0.8, 0.5, 1.0, 0.2)
    robot.control_dofs_position(pose)
    run(robot, seconds=0.4)
    assert robot.joint_positions == pytest.approx(pose, abs=1e-3)


def test_given_gains_make_the_spring_that_they_say(chain, run):
    robot = chain(SLIDER)
    robot.set_gains(kp=100, kv=20)
    robot.control_dofs_position([0.5])
    run(robot, seconds=0.2, dt=1e-3)
    assert robot.joint_positions[0] == pytest.approx((0.5 - 0.0981) * (1 - 3 * np.exp(-2)), rel=5e-3)


def test_a_ramped_target_is_followed_without_lag(chain):
    robot, world = chain({}), ps.World(dt=1 / 24)
    world.add(robot)
    for frame in range(1, 13):
        robot.control_dofs_position([frame / 12], ramp=True)
        world.step()
    assert (robot.joint_positions[0], robot.joint_velocities[0]) == pytest.approx((1, 2), abs=2e-3)


def test_velocity_and_force_control_keep_to_the_effort_limit(chain, run):
    free, limited, pushed = (chain({"effort": effort}, position=(0, k, 0)) for k, effort in enumerate((np.inf, 0.5, 9)))
    free.control_dofs_velocity([3])
    limited.control_dofs_velocity([3])
    pushed.set_effort_limits(0.25)
    pushed.control_dofs_force([-7])
    run(free, limited, pushed, seconds=0.2, **WEIGHTLESS)
    speeds = [robot.joint_velocities[0] for robot in (free, limited, pushed)]
    assert speeds == pytest.approx([3, 0.1 / BAR_INERTIA, -0.05 / BAR_INERTIA], rel=1e-6)


def test_held_joints_do_not_creep_on_a_whirling_arm(chain, run):
    robot = chain({}, {"friction": 100}, BALL)
    robot.joint_positions = 0, 1, 0, 0.5, 0.5
    robot.joint_velocities = 5, 0, 0, 0, 0
    robot.control_dofs_velocity([5, 0, 0, 0], joints=["joint0", "joint2"])
    run(robot, seconds=1, **WEIGHTLESS)
    assert robot.joint_positions == pytest.approx([5, 1, 0, 0.5, 0.5], abs=1e-3)


def test_a_moving_base_leaves_a_free_link_behind(chain):
    robot, world, pose = chain(SLIDER), ps.World(substeps=3, **WEIGHTLESS), np.eye(4)
    world.add(robot)
    for step in range(1, 6):
        pose[:3, 3] = 0.02 * step, 0, 0.01 * step**2
        robot.move_base_to(pose)
        world.step()
    world.step()
    assert np.allclose(robot.base_pose, pose)
    assert robot.link_pose("link1")[:3, 3] == pytest.approx([0.1, 0, 0], abs=1e-9)


def test_its_response_is_symmetric_and_is_what_impulses_do(lively, run):
    robot, rng = lively(damping=0.5), np.random.default_rng(2)
    robot.control_dofs_velocity(0, joints="joint1")
    run(robot, seconds=0.02)
    a, b = rng.normal(size=(2, *robot.surface()[0].shape))
    assert (robot.respond(a) * b).sum() == pytest.approx((robot.respond(b) * a).sum())
    before, answer, momentum = robot.surface_velocities(), robot.respond(a), robot.momentum
    robot.apply_impulses(a)
    assert np.allclose(robot.surface_velocities() - before, answer)
    assert robot.momentum - momentum == pytest.approx(a.sum(axis=0))

    wrenches, momentum, spin = rng.normal(size=(6, 6)), robot.momentum, robot.angular_momentum
    torques = wrenches[:, :3] + np.cross(robot.link_poses()[:, :3, 3] - robot.centre_of_mass, wrenches[:, 3:])
    robot.apply_wrenches(wrenches)
    assert robot.momentum - momentum == pytest.approx(wrenches[:, 3:].sum(axis=0))
    assert robot.angular_momentum - spin == pytest.approx(torques.sum(axis=0))


def test_a_drive_feels_the_whole_of_a_load_that_arrives_as_impulses(chain):
    robot, world = chain(SLIDER), ps.World(dt=5e-3, **WEIGHTLESS)
    world.add(robot).set_gains(kp=1e4, kv=500)
    robot.control_dofs_position([0])
    for _ in range(150):
        world.step()
        robot.apply_wrenches([[0] * 6, [0, 0, 0, 0, 0, 100 * world.dt]])
    assert robot.joint_positions[0] == pytest.approx(0.01, rel=1e-3)


def test_a_carried_load_adds_inertia_but_no_mass(chain, run):
    robot = chain({})
    robot.set_payload([0, 2], [(0, 0, 0), (0.5, 0, 0)], [np.zeros((3, 3)), 0.1 * np.eye(3)])
    run(robot, seconds=0.01)
    assert robot.mass == pytest.approx(2)
    assert robot.joint_velocities[0] == pytest.approx(0.01 * BAR_TORQUE / (BAR_INERTIA + 0.6), rel=1e-4)


def test_it_goes_on_from_a_state_and_replays_bit_for_bit(lively, run):
    def make():
        return lively(damping=0.1, lower=-0.3, upper=0.3)

    robot = make()
    robot.control_dofs_position(0.2, joints="joint1", ramp=True)
    robot.grab((1, 0, 0))
    world, twin = run(robot, seconds=0.05), ps.World()
    early = robot.link_poses()
    robot.apply_impulses(np.ones_like(robot.surface()[0]))
    other = twin.add(make())
    twin.restore(world.state())
    for _ in range(5):
        world.step()
        twin.step()
    assert np.array_equal(robot.link_poses(), other.link_poses())
    world.reset()
    for _ in range(5):
        world.step()
    assert np.array_equal(robot.link_poses(), early)


@pytest.mark.parametrize("rotation", [(0, 0, np.pi / 2), (1, 0, 0, 1), [[0, -1, 0], [1, 0, 0], [0, 0, 1]]])
def test_the_base_is_placed_by_angles_a_quaternion_or_a_matrix(chain, rotation):
    robot = chain({}, {}, position=(1, 2, 3), rotation=rotation)
    assert robot.link_pose("link2")[:3, 3] == pytest.approx([1, 2.5, 3])


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda chain: chain({}, {}).control_dofs_position([1, 2, 3]), "Give 2 values, one for each of joint0, joint1"),
        (lambda chain: chain({}).control_dofs_force([np.nan]), "NaN"),
        (lambda chain: chain({}).control_dofs_velocity(1, joints="elbow"), "no movable joint 'elbow'"),
        (lambda chain: chain({}).link_pose("hand"), "no link named 'hand'"),
        (lambda chain: chain({}).set_gains(kp=-1), "kp gains"),
        (lambda chain: chain({"axis": (0, 0, 0)}), "zero axis"),
        (lambda chain: chain({"kind": "screw"}), "screw"),
        (lambda chain: chain({"lower": 1, "upper": 0}), "above its upper"),
        (lambda chain: chain({"mimic": "joint1"}, {"mimic": "joint0"}), "loop of mimics"),
        (lambda chain: chain(BALL, {"mimic": "joint0"}), "cannot mimic"),
        (lambda chain: chain({}, rotation=(1, 2)), "no rotation"),
        (lambda chain: chain({}, fixed=False).move_base_to(np.eye(4)), "floats"),
    ],
)
def test_bad_input_is_named(chain, act, message):
    with pytest.raises(ps.PliantError, match=message):
        act(chain)
