"""One small scene for each solver, against a closed form. `tools/run.py arm64` runs these, so they need no Blender."""

import numpy as np
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, sphere, tet_box

GRAVITY = 9.81
FLOOR = [(-2, -2, 0), (2, -2, 0), (2, 2, 0), (-2, 2, 0)], [(0, 1, 2), (0, 2, 3)]


def run(world, steps):
    for _ in range(steps):
        world.step()
    assert not world.notices


def test_a_soft_column_on_a_floor_shortens_under_its_weight(measured):
    world = ps.World(dt=0.02, integrator="backward_euler")
    world.add(ps.Collider(*FLOOR))
    column = world.add(ps.FemBody(tet_box((0, 0, 0), (0.2, 0.2, 0.2), (2, 2, 4)), ps.Elastic(1e5, 0, 1000)))
    top = column.positions[:, 2] > 0.199
    bottom = column.positions[:, 2] < 0.001
    run(world, 25)
    shortening = 0.2 - column.positions[top, 2].mean() + column.positions[bottom, 2].mean()
    measured("Shortening over ρgL²/2E", shortening / (1000 * GRAVITY * 0.2**2 / 2e5), at_least=0.95, at_most=1.05)
    measured("Contact force over weight", column.contact_force[2] / (8 * GRAVITY), at_least=0.99, at_most=1.01)


def test_a_rigid_block_slides_as_far_as_friction_lets_it(measured):
    world = ps.World(dt=0.02)
    world.add(ps.Collider(*FLOOR, friction=0.5))
    block = world.add(ps.RigidBody(*box((-0.1, -0.1, 0), (0.1, 0.1, 0.05)), friction=0.5))
    block.velocity = (2, 0, 0)
    run(world, 30)
    measured("Slide over v²/2μg", block.centre_of_mass[0] / (2**2 / GRAVITY), at_least=0.97, at_most=1.03)


def test_a_robots_arm_swings_at_the_period_of_a_pendulum(measured):
    links = [ps.Link("base"), ps.Link("arm", shapes=[ps.Shape(*box((-0.025, -0.025, -0.5), (0.025, 0.025, 0)))])]
    robot = ps.Robot(links, [ps.Joint("hinge", "revolute", "base", "arm", axis=(0, 1, 0))])
    robot.joint_positions = [0.05]
    period = 2 * np.pi * np.sqrt((0.5**2 / 3 + 0.05**2 / 12) / (GRAVITY * 0.25))
    world = ps.World(dt=period / 800)
    world.add(robot)
    run(world, 300)
    measured("Angle over that expected", robot.joint_positions[0] / (-0.05 * 0.5**0.5), at_least=0.99, at_most=1.01)


def test_a_column_of_particles_on_a_floor_shortens_under_its_weight(measured):
    start = (np.indices((8, 8, 20)).reshape(3, -1).T + 0.5) * 0.01
    world = ps.World(dt=0.02)
    world.add(ps.Collider(*FLOOR))
    column = world.add(ps.MpmBody(start, 1e-6, ps.Elastic(1e5, 0, 1000, damping=100)))
    run(world, 20)
    sunk = (start - column.positions)[:, 2]
    low, high = (np.abs(start[:, 2] - height) < 0.001 for height in (0.045, 0.155))
    expected = 1000 * GRAVITY * (0.155**2 - 0.045**2) / 2e5
    measured(
        "Shortening over that expected", (sunk[high].mean() - sunk[low].mean()) / expected, at_least=0.95, at_most=1.05
    )


def test_still_water_has_the_pressure_of_its_depth(measured):
    world = ps.World(dt=1 / 24)
    water = world.add(ps.Liquid((0, 0, 0), (1, 1, 1), resolution=12))
    water.fill(*box((0, 0, 0), (1, 1, 0.5)))
    run(world, 4)
    rise = water.pressure[6, 6, 0] - water.pressure[6, 6, 3]
    measured("Rise of pressure over ρgh", rise / (1000 * GRAVITY * 3 / 12), at_least=0.99, at_most=1.01)
    measured("Greatest speed", np.abs(water.velocities).max(), "m/s", at_most=0.01)


def test_a_warm_ball_of_smoke_starts_at_two_thirds_of_its_buoyancy(measured):
    world = ps.World(dt=1 / 24)
    gas = world.add(ps.Smoke((0, 0, 0), (1, 1, 1), resolution=24, vorticity=0))
    gas.emit(*sphere(0.15, centre=(0.5, 0.5, 0.3)), temperature=100)
    run(world, 1)
    expected = 2 / 3 * GRAVITY * 100 / 293 / 24
    measured("Speed over that expected", gas.velocities[12, 12, 7, 2] / expected, at_least=0.93, at_most=1.07)
