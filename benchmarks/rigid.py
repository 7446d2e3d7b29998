"""A quadruped that stands under PD control, against MuJoCo, and the cost of making many rigid bodies."""

import tempfile
from pathlib import Path

import mujoco
import numpy as np
from harness import figure, run_and_exit, seconds
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box

SECONDS, RUNS = 3.0, 5
KP, KV, EFFORT, HEIGHT = 60.0, 2.0, 30.0, 0.32
STANCE = np.tile([0.0, 0.8, -1.6], 4)


def link(name, mass, inertia, *shapes):
    moments = 'ixx="{}" iyy="{}" izz="{}" ixy="0" ixz="0" iyz="0"'.format(*inertia)
    inertial = f'<inertial><origin xyz="{shapes[0][1]}"/><mass value="{mass}"/><inertia {moments}/></inertial>'
    solids = (f'<collision><origin xyz="{at}"/><geometry><{shape}/></geometry></collision>' for shape, at in shapes)
    return f'<link name="{name}">{inertial}{"".join(solids)}</link>'


def hinge(parent, child, at, axis):
    return (
        f'<joint name="{child}" type="revolute"><parent link="{parent}"/><child link="{child}"/><origin xyz="{at}"/>'
        f'<axis xyz="{axis}"/><limit lower="-2.7" upper="2.7" effort="{EFFORT}" velocity="30"/></joint>'
    )


def description():
    """The links and joints of a URDF file: a trunk of 7 kg, and four legs of three joints that end in balls."""
    parts = [link("trunk", 7, (0.025, 0.1, 0.11), ('box size="0.38 0.1 0.11"', "0 0 0"))]
    for leg, (x, y) in enumerate([(1, 1), (1, -1), (-1, 1), (-1, -1)]):
        hip, thigh, calf = (f"{name}{leg}" for name in ("hip", "thigh", "calf"))
        foot = 'sphere radius="0.022"', "0 0 -0.21"
        parts += [
            link(hip, 0.7, (5e-4, 9e-4, 6e-4), ('cylinder radius="0.04" length="0.04"', "0 0 0")),
            link(thigh, 1.1, (6e-3, 6e-3, 1e-3), ('box size="0.03 0.025 0.21"', "0 0 -0.105")),
            link(calf, 0.2, (1e-3, 1e-3, 5e-5), ('cylinder radius="0.012" length="0.18"', "0 0 -0.09"), foot),
            hinge("trunk", hip, f"{0.19 * x} {0.05 * y} 0", "1 0 0"),
            hinge(hip, thigh, f"0 {0.095 * y} 0", "0 1 0"),
            hinge(thigh, calf, "0 0 -0.21", "0 1 0"),
        ]
    return "".join(parts)


def targets(time, sway):
    return STANCE * (1 + sway * np.sin(4 * time))


def in_pliant(file, sway):
    """The seconds that it takes, and the trunk's height at the end."""
    world = ps.World(dt=0.01)
    world.add(ps.Collider(*box((-5, -5, -1), (5, 5, 0)), friction=1.0))
    robot = world.add(ps.Robot.from_urdf(file, position=(0, 0, HEIGHT), fixed=False))
    robot.joint_positions = STANCE
    robot.set_gains(KP, KV)
    commands = [targets(step * world.dt, sway) for step in range(round(SECONDS / world.dt))]

    def stand():
        for command in commands:
            robot.control_dofs_position(command)
            world.step()

    return seconds(stand), robot.base_pose[2, 3]


def in_mujoco(file, sway, *, hard=False):
    """Its contacts are soft, so the feet sink and creep outward. `hard` ones take a tenth of the step."""
    spec = mujoco.MjSpec.from_file(str(file))
    spec.option.timestep, spec.option.integrator = 0.002, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    for geom in spec.geoms:
        geom.conaffinity = 0  # Like Pliant's, it does not collide with itself.
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(5, 5, 1))
    for joint in spec.joints:
        spec.add_actuator(target=joint.name, trntype=mujoco.mjtTrn.mjTRN_JOINT).set_to_position(kp=KP, kv=KV)
    spec.body("trunk").add_freejoint()
    model = spec.compile()
    if hard:
        model.opt.timestep, model.opt.cone = 2e-4, mujoco.mjtCone.mjCONE_ELLIPTIC
        model.geom_solref[:, 0], model.geom_solimp[:, :2] = 4e-4, 0.9999
    data, steps = mujoco.MjData(model), round(0.01 / model.opt.timestep)
    data.qpos[2], data.qpos[7:] = HEIGHT, STANCE
    commands = [targets(step * 0.01, sway) for step in range(round(SECONDS / 0.01))]

    def stand():
        for command in commands:
            data.ctrl[:] = command
            mujoco.mj_step(model, data, steps)

    return seconds(stand), data.qpos[2]


def start_cubes(count):
    world = ps.World(dt=1 / 24)
    world.add(ps.Collider(*box((-1, -1, -1), (99, 99, 0))))
    vertices, triangles = box((0, 0, 0), (1, 1, 1))
    for index in range(count):
        world.add(ps.RigidBody(vertices + np.array([index % 32 * 2, index // 32 * 2, 0]), triangles))
    world.step()


def main():
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "quadruped.urdf")
        file.write_text(
            f'<robot name="quadruped"><mujoco><compiler fusestatic="false"/></mujoco>{description()}</robot>'
        )
        in_pliant(file, 0.0)
        for label, sway in (("standing", 0.0), ("bobbing, so that it never sleeps", 0.1)):
            ours, theirs = np.mean([(in_pliant(file, sway), in_mujoco(file, sway)) for _ in range(RUNS)], axis=0)
            figure(f"Quadruped {label}, 3 s, Pliant", ours[0], "s")
            figure(f"Quadruped {label}, 3 s, MuJoCo {mujoco.__version__}", theirs[0], "s")
            figure(f"Quadruped {label}, time against MuJoCo's", ours[0] / theirs[0], "times", at_most=4)
            figure(f"Quadruped {label}, trunk's height less MuJoCo's", 1000 * (ours[1] - theirs[1]), "mm")
            apart = 1000 * abs(ours[1] - in_mujoco(file, sway, hard=True)[1])
            figure(f"Quadruped {label}, trunk's height from MuJoCo's with hard contact", apart, "mm", at_most=1)
    start_cubes(1000)  # Loads the kernels, those for threads too.
    few, many = (np.mean([seconds(lambda n=count: start_cubes(n)) for _ in range(RUNS)]) for count in (100, 1000))
    figure("Making 1,000 cubes and taking a first frame, engine", many, "s")
    figure("The same against 100 cubes", many / few, "times", at_most=12)


if __name__ == "__main__":
    run_and_exit(main)
