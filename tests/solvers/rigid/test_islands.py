"""Islands are independent of each other and of the threads, and sleep until something could move them."""

import copy
import os
import subprocess
import sys

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, sphere
from pliant.solvers.rigid.islands.ensemble import Ensemble
from scipy.spatial.transform import Rotation


def heap(count, x=0.0, seed=0):
    rng, (vertices, triangles) = np.random.default_rng(seed), box((-0.1,) * 3, (0.1,) * 3)
    centres = [(x + 0.36 * (k % 4), 0.36 * (k // 4 % 2), 0.2 + 0.36 * (k // 8)) for k in range(count)]
    turns = Rotation.from_rotvec(rng.normal(size=(count, 3))).as_matrix()
    return [
        ps.RigidBody(vertices @ turn.T + each, triangles, restitution=0.3)
        for turn, each in zip(turns, centres, strict=True)
    ]


def stirred(world, steps):
    """A paddle turns through the heap."""
    paddle, (vertices, _) = world.things(ps.Collider)[1], box((-1, -0.05, 0), (1, 0.05, 0.3))
    for _ in range(steps):
        paddle.move_to(Rotation.from_rotvec((0, 0, 2 * (world.time + world.dt) - 0.8)).apply(vertices))
        world.step()
    return {name: value.tobytes() for name, value in world.state().items()}


def busy_world():
    world, (vertices, triangles) = ps.World(dt=1 / 24), box((-1, -0.05, 0), (1, 0.05, 0.3))
    world.add(ps.Collider(*box((-20, -20, -1), (20, 20, 0))))
    world.add(ps.Collider(Rotation.from_rotvec((0, 0, -0.8)).apply(vertices), triangles))
    for body in [*heap(48, 0.3), *heap(88, 8, seed=1), ps.RigidBody(*box((-5, 0, 0), (-4, 1, 1)))]:
        world.add(body)
    return world


def test_a_restored_world_goes_on_bit_for_bit_on_other_threads(tmp_path):
    world, file = busy_world(), tmp_path / "state.npz"
    stirred(world, 14)
    np.savez(file, **(saved := world.state()))
    expected = stirred(world, 4)
    world.restore(saved)
    assert stirred(world, 4) == expected
    threads = "1" if os.environ.get("NUMBA_NUM_THREADS") == "2" else "2"
    subprocess.run([sys.executable, __file__, file], check=True, env=os.environ | {"NUMBA_NUM_THREADS": threads})
    with np.load(file) as theirs:
        assert {name: theirs[name].tobytes() for name in theirs} == expected


def test_distant_bodies_change_no_bit(run, floor, chain):
    def near_poses(*others):
        near = [*heap(16), chain({}, {}, fixed=False, position=(-0.2, 0.1, 1.2))]
        world = run(*others[:1], floor(), *near, *others[1:-1], seconds=0.25, dt=1 / 24)
        for thing in others[-1:]:
            world.add(thing)
            world.remove(others[0])
        for _ in range(12):
            world.step()
        return np.concatenate([body.link_poses() for body in near])

    top = ps.RigidBody(*box((-9, 0, 0.01), (-8.999, 0.002, 0.013)))
    top.angular_velocity = 500, 0, 100
    assert np.array_equal(
        near_poses(), near_poses(*heap(130, 10, seed=2), top, ps.RigidBody(*sphere(1, centre=(0, 9, 2))))
    )


def test_a_copy_of_a_world_goes_on_alone(run, floor, chain):
    world = run(floor(), *heap(3), chain({}, position=(0, 3, 1)), seconds=0.1)
    twin = copy.deepcopy(world)
    for each in (world, twin):
        each.things(ps.RigidBody)[0].velocity = 0, 0, 3
        each.things(ps.Robot)[0].control_dofs_force([1])
        each.step()
    assert all(
        np.array_equal(value, twin.state()[name], equal_nan=value.dtype.kind == "f")
        for name, value in world.state().items()
    )


def lowered(collider):
    return collider.vertices - (0, 0, 0.05)


def kinematic_drop(world, ground, lower, upper):
    lower.active, pose = False, np.eye(4)
    pose[2, 3] = -0.05
    lower.move_to(pose)


def thrown_ball(world, ground, lower, upper):
    world.add(ps.RigidBody(*sphere(0.05, centre=(-0.3, 0.1, 0.3)), density=8000)).velocity = 20, 0, 0


def dragged(world, ground, lower, upper):
    upper.grab((0.1, 0.1, 0.4))
    upper.drag_to((0.1, 0.1, 1))


def jumping_floor(world, ground, lower, upper):
    world.dt = 0
    ground.move_to(lowered(ground))
    world.step()
    world.dt = 1 / 24


DISTURBANCES = {
    "velocity": lambda world, ground, lower, upper: setattr(lower, "velocity", (0, 0, 2)),
    "pose": lambda world, ground, lower, upper: setattr(lower, "pose", np.eye(4) + 5 * np.eye(4, k=3)),
    "force": lambda world, ground, lower, upper: upper.add_force((100, 0, 0)),
    "force in place": lambda world, ground, lower, upper: upper.force.fill(200),
    "impulse": lambda world, ground, lower, upper: lower.apply_impulses(np.full((8, 3), 2.0)),
    "gravity": lambda world, ground, lower, upper: setattr(world, "gravity", (0, 0, 5)),
    "gravity scale": lambda world, ground, lower, upper: setattr(lower, "gravity_scale", -5),
    "field": lambda world, ground, lower, upper: world.add(ps.ForceField("wind", strength=30)),
    "friction": lambda world, ground, lower, upper: setattr(ground, "friction", 0),
    "filter": lambda world, ground, lower, upper: world.set_touching(lower, ground, False),
    "no surface": lambda world, ground, lower, upper: setattr(lower, "touches", False),
    "removed body": lambda world, ground, lower, upper: world.remove(lower),
    "removed floor": lambda world, ground, lower, upper: world.remove(ground),
    "moved floor": lambda world, ground, lower, upper: ground.move_to(lowered(ground)),
    "replaced floor": lambda world, ground, lower, upper: ground.replace(lowered(ground), ground.triangles),
    "jumping floor": jumping_floor,
    "kinematic support": kinematic_drop,
    "thrown ball": thrown_ball,
    "mouse": dragged,
}


@pytest.mark.parametrize("name", DISTURBANCES)
def test_a_sleeping_stack_wakes(run, floor, name):
    ground, (lower, upper) = floor(), (ps.RigidBody(*box((0, 0, z), (0.2, 0.2, z + 0.2))) for z in (0, 0.2))
    world = run(ground, lower, upper, seconds=0.625, dt=1 / 24, gravity=(1, 0, -9.81))
    assert world.stats["iterations"] == 0
    DISTURBANCES[name](world, ground, lower, upper)
    world.step()
    world.step()
    assert np.abs(upper.pose - np.eye(4)).max() > 1e-3


def test_a_sleeping_arm_wakes_for_a_new_command_and_not_for_the_same(run, chain):
    arm = chain({})
    world = run(arm, seconds=0)
    for _ in range(100):
        arm.control_dofs_position([0.0])
        world.step()
    assert world.stats["iterations"] == 0
    arm.control_dofs_velocity([1e-5])
    start = arm.joint_positions[0]
    arm.gravity_compensation = 1
    for _ in range(100):
        world.step()
    assert arm.joint_positions[0] - start == pytest.approx(1e-5, rel=0.01)


def test_what_is_slow_but_not_at_rest_does_not_sleep(run, chain):
    adrift, upright = ps.RigidBody(*box((5, 5, 5), (6, 6, 6))), chain({})
    adrift.velocity, adrift.gravity_scale, upright.joint_positions = (1e-6, 0, 0), 0, [1e-6 - np.pi / 2]
    run(adrift, upright, seconds=2.5, dt=1 / 24)
    assert adrift.pose[0, 3] == pytest.approx(2.5e-6)
    assert upright.joint_positions[0] > 0.1 - np.pi / 2


def test_an_ensemble_answers_as_its_bodies_do(run, floor, chain):
    bodies = [*heap(2), chain({}, {"kind": "ball"}, fixed=False, position=(0, 2, 0.3), rotation=(0.1, 0.2, 0.3))]
    run(floor(), *bodies, seconds=0.2)
    ensemble = Ensemble(bodies)
    assert np.allclose(ensemble.link_poses(), np.concatenate([body.link_poses() for body in bodies]))
    for body, row in zip(bodies, ensemble.totals(), strict=True):
        expected = [body.mass, body.kinetic_energy, *body.centre_of_mass, *body.momentum, *body.contact_force]
        assert row[[0, 2, *range(6, 15)]] == pytest.approx(expected)


if __name__ == "__main__":
    resumed = busy_world()
    resumed.restore(dict(np.load(sys.argv[1])))
    stirred(resumed, 4)
    np.savez(sys.argv[1], **resumed.state())
