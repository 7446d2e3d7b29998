"""MuJoCo reads the same URDF files, and is the oracle."""

import numpy as np
import pytest
from pliant import solvers as ps

mujoco = pytest.importorskip("mujoco")


def words(values):
    return " ".join(repr(float(value)) for value in values)


def random_tree(rng, count=9):
    """A branching robot with every kind of URDF joint, skewed frames, and its parts in any order."""
    parts = []
    for link in range(count):
        moments = rng.uniform(0.02, 0.035, 3)
        parts.append(
            f'<link name="l{link}"><inertial><mass value="{rng.uniform(0.5, 2)}"/>'
            f'<origin xyz="{words(rng.uniform(-0.2, 0.2, 3))}" rpy="{words(rng.uniform(-3, 3, 3))}"/>'
            f'<inertia ixx="{moments[0]}" iyy="{moments[1]}" izz="{moments[2]}" ixy="0.001" ixz="-0.002" iyz="0.0005"/>'
            "</inertial></link>"
        )
        if link:
            parts.append(
                f'<joint name="j{link}" type="{("revolute", "prismatic", "continuous", "fixed")[link % 4]}">'
                f'<parent link="l{rng.integers(max(0, link - 3), link)}"/><child link="l{link}"/>'
                f'<origin xyz="{words(rng.uniform(-0.3, 0.3, 3))}" rpy="{words(rng.uniform(-3, 3, 3))}"/>'
                f'<axis xyz="{words(rng.normal(size=3))}"/><limit lower="-99" upper="99" effort="0" velocity="0"/>'
                f'<dynamics damping="{rng.uniform(0, 0.2)}"/></joint>'
            )
    return (
        f'<robot name="tree"><mujoco><compiler fusestatic="false"/></mujoco>{"".join(rng.permutation(parts))}</robot>'
    )


def both(text, tmp_path, positions):
    (tmp_path / "robot.urdf").write_text(text)
    robot, model = ps.Robot.from_urdf(tmp_path / "robot.urdf"), mujoco.MjModel.from_xml_string(text)
    data = mujoco.MjData(model)
    order = [model.joint(name).qposadr[0] for name in robot.joint_names]
    robot.joint_positions = data.qpos[order] = positions[: len(order)]
    mujoco.mj_forward(model, data)
    return robot, model, data, order


def oracle_after(model, data, seconds):
    model.opt.timestep, model.opt.integrator = 1e-3, mujoco.mjtIntegrator.mjINT_RK4
    mujoco.mj_step(model, data, round(seconds / model.opt.timestep))
    return data.qpos


@pytest.mark.parametrize("seed", range(5))
def test_link_poses_match(seed, tmp_path, measured):
    rng = np.random.default_rng(seed)
    robot, _, data, _ = both(random_tree(rng), tmp_path, rng.uniform(-3, 3, 9))
    errors = []
    for name in robot.link_names:
        pose = robot.link_pose(name)
        errors += [*(pose[:3, 3] - data.body(name).xpos), *(pose[:3, :3].ravel() - data.body(name).xmat)]
    measured("Link poses of random trees: greatest difference from MuJoCo's", np.abs(errors).max(), at_most=1e-6)


def test_a_driven_and_damped_tree_moves_alike(tmp_path, run):
    rng = np.random.default_rng(7)
    robot, model, data, order = both(random_tree(rng), tmp_path, rng.uniform(-1, 1, 9))
    robot.joint_velocities = data.qvel[order] = rng.uniform(-2, 2, len(order))
    data.qfrc_applied[order] = rng.uniform(-1, 1, len(order))
    robot.control_dofs_force(data.qfrc_applied[order])
    run(robot, seconds=0.2, dt=2e-4)
    assert np.abs(robot.joint_positions - oracle_after(model, data, 0.2)[order]).max() < 2e-3


def test_a_passive_double_pendulum_moves_alike(tmp_path, measured, plotted):
    bar = (
        '<link name="{}"><inertial><origin xyz="0.25 0 0"/><mass value="1"/>'
        '<inertia ixx="0.001" iyy="0.021" izz="0.021" ixy="0" ixz="0" iyz="0"/></inertial></link>'
    )
    hinge = (
        '<joint name="{1}" type="continuous"><parent link="{0}"/><child link="{1}"/>'
        '<origin xyz="{2} 0 0"/><axis xyz="0 1 0"/></joint>'
    )
    parts = bar.format("a") + bar.format("b") + hinge.format("base", "a", 0) + hinge.format("a", "b", 0.5)
    robot, model, data, order = both(f'<robot name="p"><link name="base"/>{parts}</robot>', tmp_path, [0.0, 0.5])
    world = ps.World(dt=1e-4)
    world.add(robot)
    times, ours, theirs = np.linspace(0.02, 1, 50), np.zeros((50, 2)), np.zeros((50, 2))
    for sample in range(50):
        for _ in range(200):
            world.step()
        ours[sample], theirs[sample] = robot.joint_positions, oracle_after(model, data, 0.02)[order]
    curves = {f"Pliant, joint {k + 1}": (times, ours[:, k]) for k in range(2)}
    curves |= {f"MuJoCo, joint {k + 1}": (times[::2], theirs[::2, k]) for k in range(2)}
    plotted("A passive double pendulum", "Time (s)", "Joint angle (rad)", curves)
    error = np.abs(ours - theirs).max()
    measured("Double pendulum over 1 s: greatest difference from MuJoCo's", error, "rad", at_most=1e-2)
