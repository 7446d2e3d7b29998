"""Surfaces that start apart never cross, by the independent checker; those that must are named, and recover."""

import re

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, revolve
from scene_trials import shapes
from scipy.spatial.transform import Rotation
from soft_scenes import ball, brick, checker_of, grid, horseshoe, named, run, run_checked, world_of

STILL = (0, 0, 0)


def floor(**options):
    return named("Floor", ps.Collider(*grid(6), **options))


def times_of_notices(world, *names):
    """In s, of the notices that have all these names."""
    return [float(re.search(r" at (\S+) s", each)[1]) for each in world.notices if all(name in each for name in names)]


def test_a_ball_squeezes_down_a_funnel_and_never_through_its_wall():
    radii, heights = np.array([0.11, 0.11, 0.26]), np.array([-0.1, 0, 0.35])
    body = ball((0.01, 0, 0.3), 0.16, young=4e3)
    world = world_of(body, ps.Collider(*revolve(radii, heights, 14, STILL), friction=0))
    run_checked(world, 20)
    assert body.centre_of_mass[2] < 0.05 and not world.notices


def test_rollers_draw_a_ball_through_and_let_it_go():
    vertices, triangles = shapes.cylinder(0.3, -0.3, 0.3, 20)
    body, vertices = ball((0, 0, 0.3), 0.14, young=3e4), Rotation.from_rotvec([np.pi / 2, 0, 0]).apply(vertices)
    rollers = {side: ps.Collider(vertices + np.array([0.36 * side, 0, 0]), triangles, friction=0.8) for side in (-1, 1)}
    world = world_of(body, *rollers.values())

    def turn():
        for side, roller in rollers.items():
            turned = Rotation.from_rotvec([0, -3 * side * (world.time + world.dt), 0]).apply(vertices)
            roller.move_to(turned + np.array([0.36 * side, 0, 0]))

    run_checked(world, 32, turn, squeezes=True)
    assert body.centre_of_mass[2] < -0.5 and not world.notices


@pytest.mark.parametrize(("young", "speed"), [(1e5, 30), (1e7, 150), (1e9, 600)])
def test_a_fast_brick_does_not_get_through_a_sheet(young, speed):
    body = brick((0, 0, 0.5), young=young)
    body.positions = Rotation.from_rotvec([0.4, 0.3, 0]).apply(body.positions)
    body.velocities = (0.1 * speed, 0, -speed)
    world = world_of(body, ps.Collider(*grid(400, 3)))
    run_checked(world, 4)
    assert body.surface()[0][:, 2].min() > 0


@pytest.mark.parametrize("speed", [3, 40])
def test_two_bricks_that_meet_askew_do_not_cross(speed):
    left, right = brick((-0.4, 0, 0), young=1e6), brick((0.4, 0.05, 0.03), (0.2, 0.3, 0.25), young=3e6)
    right.positions = Rotation.from_rotvec([0.7, 0, 0.1]).apply(right.positions)
    left.velocities, right.velocities = (speed, 0, 0), (-speed, 0, 0)
    world = world_of(left, right)
    run_checked(world, 6)
    assert left.momentum[0] < 0.5 * speed * left.mass
    assert all(speed > 10 and "that step was split" in notice for notice in world.notices)


@pytest.mark.parametrize("speed", [0, 5])
def test_a_limp_horseshoe_folds_onto_itself_without_crossing(speed):
    mesh = horseshoe((0.6, 0.1, 0.2), (8, 1, 4))
    body = ps.FemBody(mesh, ps.Elastic(4e4, 0.35, 1000))
    body.velocities = (0, 0, -speed)
    world = world_of(body, ps.Collider(*grid(6, height=-0.01)))
    upper_jaw, lows = (mesh.points[:, 0] > 0.5) & (mesh.points[:, 2] > 0.14), []
    run_checked(world, 15, lambda: lows.append(body.positions[upper_jaw, 2].min()))
    assert min(lows) < 0.07 and not world.notices


@pytest.mark.parametrize("other", ["Floor", "Base"])
def test_a_tangled_start_is_named_and_comes_apart_calmly(other):
    body = named("Wedge", brick((0.02, 0.01, 0.07), stiffness_damping=0.02))
    base = named("Base", brick((0, 0, -0.1), (0.7, 0.6, 0.2), stiffness_damping=0.02))
    world = world_of(body, *([floor()] if other == "Floor" else [base, ps.Collider(*grid(6, height=-0.201))]))
    assert "crossing" in checker_of(world).faults
    for _ in range(60):
        world.step()
        assert np.abs(body.velocities).max() < 0.5
    assert times_of_notices(world, "Wedge", other) == [0] and len(world.notices) == 1
    run_checked(world, 3)
    assert body.centre_of_mass[2] == pytest.approx(0.09, abs=0.015)


@pytest.mark.parametrize("gap", [0.0, 1e-9, -1e-6])
def test_bodies_that_merely_touch_at_the_start_get_no_notice(gap):
    lower, upper = brick((0, 0, 0.09 + gap), young=3e6), brick((0, 0, 0.27 + 2 * gap), young=3e6)
    world = world_of(lower, upper, floor())
    run(world, 15)
    run_checked(world, 3)
    assert upper.centre_of_mass == pytest.approx([0, 0, 0.27], abs=2e-3) and not world.notices


def test_pins_that_drag_a_body_into_a_collider_are_not_silent():
    body, wall = named("Tool", brick(STILL)), named("Wall", ps.Collider(*box((0.2, -1, -1), (1, 1, 1))))
    body.pin(np.arange(len(body.positions)))
    world = world_of(body, wall, gravity=STILL)
    for step in range(6):
        body.set_targets(body.mesh.points + np.array([0.03 * (step + 1), 0, 0]))
        world.step()
    assert "crossing" in checker_of(world).faults
    assert times_of_notices(world, "Tool", "Wall")


def test_rigid_bodies_wedged_into_each_other_beside_a_soft_one_throw_nothing():
    rigids = [ps.RigidBody(*box((x, -0.1, -0.02), (x + 0.2, 0.1, 0.18))) for x in (-0.25, -0.1, 0.05)]
    walls = [ps.Collider(*box((x, -1, -1), (x + 1, 1, 1))) for x in (-1.24, 0.24)]
    body = brick((0, 0, 0.26))
    world = world_of(body, *rigids, *walls, floor())
    for _ in range(3):
        world.step()
        assert max(np.linalg.norm(each.momentum) / each.mass for each in (body, *rigids)) < 1
    assert any("overlapped" in notice for notice in world.notices)


def test_a_rigid_body_that_tumbles_past_a_soft_one_does_not_sink_into_the_floor():
    """It is in the soft body's island for a step, and alone in some of that step's substeps."""
    bar = ps.RigidBody(*box((-0.1, -0.03, 0.001), (0.1, 0.03, 0.06)))
    bar.velocity, bar.angular_velocity = (0.5, 0, 0), (8, 14, 0)
    body = brick((0.1, 0.3, 0.2), (0.1, 0.1, 0.1))
    world = world_of(floor(), bar, dt=1 / 24)
    world.step()
    world.add(body)
    for _ in range(10):
        body.positions, body.velocities = body.mesh.points + bar.centre_of_mass * [1, 1, 0], (0, -4, 0.2)
        world.step()
        assert bar.surface()[0][:, 2].min() > -1e-3 * 0.2
