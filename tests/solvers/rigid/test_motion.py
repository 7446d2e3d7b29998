"""Falls, bounces and rolling, against closed forms."""

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, sphere
from pliant.solvers.geometry.round_shapes import cylinder
from scipy.spatial.transform import Rotation


def ball(centre, radius=0.1, **settings):
    return ps.RigidBody(*sphere(radius, centre=centre, segments=24), **settings)


def energy(body):
    return body.kinetic_energy + 9.81 * body.mass * body.centre_of_mass[2]


@pytest.mark.parametrize("dt", [1 / 24, 1e-3])
def test_a_fall_is_exact(run, chain, dt):
    body, robot = ball((0, 5, 0), 0.005), chain({}, {}, fixed=False)
    body.velocity, height = (1, 0, 2), robot.centre_of_mass[2]
    run(body, robot, seconds=0.5, dt=dt)
    assert body.centre_of_mass == pytest.approx([0.5, 5, 1 - 9.81 / 8], abs=1e-9)
    assert robot.centre_of_mass[2] == pytest.approx(height - 9.81 / 8, abs=1e-9)


@pytest.mark.parametrize(("own", "floors"), [(0.3, 0), (0.2, 0.6), (0.9, 0.5), (1, 0)])
@pytest.mark.parametrize("shape", ["ball", "cube"])
def test_bounces_reach_the_heights_that_restitution_gives(run, floor, shape, own, floors):
    mesh = sphere(0.1, centre=(0, 0, 1.1), segments=24) if shape == "ball" else box((0, 0, 1), (0.2, 0.2, 1.2))
    body = ps.RigidBody(*mesh, restitution=own)
    world, heights, rising = run(floor(restitution=floors), body, seconds=0), [1.0], False
    while len(heights) < 3 and world.time < 3:
        world.step()
        if body.velocity[2] > 0 and not rising:
            heights.append(body.centre_of_mass[2] - 0.1 + body.velocity[2] ** 2 / 19.62)
        rising = body.velocity[2] > 0
    assert heights == pytest.approx(max(own, floors) ** np.array([0, 2, 4]), rel=5e-3)


def test_bouncing_ends(run, floor):
    body = ball((0, 0, 0.6), restitution=0.8)
    run(floor(), body, seconds=3.5, dt=1 / 24)
    assert body.centre_of_mass[2] == pytest.approx(0.1, abs=2e-4)
    assert np.abs(body.velocity).max() < 1e-6


@pytest.mark.parametrize("seed", range(3))
def test_a_tumbling_brick_gains_no_energy_as_it_bounces(run, floor, seed):
    rng, body = np.random.default_rng(seed), ps.RigidBody(*box((0, 0, 1), (0.5, 0.2, 1.1)), restitution=1)
    body.velocity, body.angular_velocity = rng.normal(size=3), 5 * rng.normal(size=3)
    world, start = run(floor(0.8), body, seconds=0, dt=1 / 24), energy(body)
    for _ in range(96):
        before = energy(body)
        world.step()
        assert energy(body) < before + 2e-3 * start


@pytest.mark.parametrize("restitution", [0, 0.5, 1])
def test_two_balls_part_as_newton_says(run, restitution):
    light, heavy = ball((0, 0, 0), restitution=restitution), ball((0.513, 0, 0), density=3000)
    light.velocity = 2, 0, 0
    run(light, heavy, seconds=0.3, gravity=(0, 0, 0))
    assert heavy.velocity[0] - light.velocity[0] == pytest.approx(2 * restitution, abs=1e-3)
    assert light.momentum + heavy.momentum == pytest.approx([2 * light.mass, 0, 0], abs=1e-9)


def test_a_blow_runs_along_a_row_of_balls(run):
    row = [ball((x, 0, 0), restitution=1) for x in (-0.3, 0, 0.2, 0.4, 0.6)]
    row[0].velocity = 1, 0, 0
    run(*row, seconds=0.2, gravity=(0, 0, 0))
    assert [body.velocity[0] for body in row] == pytest.approx([0, 0, 0, 0, 1], abs=0.01)


@pytest.mark.parametrize("radius", [0.0286, 1.0])
def test_a_rack_of_balls_that_touch_breaks_as_one_with_gaps_does(run, floor, radius):
    def speeds(gap):
        places = [(3**0.5 * row, 2 * k - row) for row in range(4) for k in range(row + 1)] + [(-12, 0)]
        meshes = [sphere(radius, centre=radius * np.array([*np.multiply(1 + gap, at), 1])) for at in places]
        balls = [ps.RigidBody(*mesh, restitution=0.95, friction=0.06) for mesh in meshes]
        balls[-1].velocity = 200 * radius, 0, 0
        run(floor(0.2), *balls, seconds=0.07)
        return np.array([body.velocity[0] for body in balls]) / (200 * radius)

    touching = speeds(0)
    assert touching == pytest.approx(speeds(2e-4), abs=0.02)
    assert -0.2 < touching[-1] < 0


@pytest.mark.parametrize(("radius", "friction"), [(0.03, 0.5), (0.5, 1.0)])
def test_a_ball_that_spins_on_the_spot_slows_evenly_and_stops(run, floor, radius, friction):
    body = ps.RigidBody(*sphere(radius, centre=(0, 0, radius)))
    slowing = friction * 9.81 * body.mass * 2e-3 * radius / body.inertia[2, 2]
    body.angular_velocity = 0, 0, 2 * slowing
    world = run(floor(friction), body, seconds=1)
    assert body.angular_velocity == pytest.approx([0, 0, slowing], abs=0.01 * slowing)
    for _ in range(110):
        world.step()
    assert np.abs(body.angular_velocity).max() < 1e-5 * slowing


def test_pivoting_friction_keeps_angular_momentum(run):
    lower, upper = ball((0, 0, 0)), ball((0, 0, 0.2))
    lower.force, upper.force, upper.angular_velocity = (0, 0, 2000), (0, 0, -2000), (0, 0, 1)
    run(lower, upper, seconds=0.2, gravity=(0, 0, 0))
    assert [lower.angular_velocity[2], upper.angular_velocity[2]] == pytest.approx([0.5, 0.5], abs=1e-4)


def test_a_ball_bounces_off_a_rising_bat_and_a_resting_block(run):
    vertices, triangles = box((-1, -1, -0.1), (1, 1, 0))
    bat, body = ps.Collider(vertices, triangles, restitution=0.5), ball((0, 0, 0.2))
    world = run(bat, body, seconds=0, gravity=(0, 0, 0))
    for step in range(1, 11):
        bat.move_to(vertices + np.array([0, 0, 0.02 * step]))
        world.step()
    assert body.velocity[2] == pytest.approx(3, rel=1e-3)

    body, block = ball((0, 0, 0.8), restitution=0.7), ps.RigidBody(*box((-0.1, -0.1, 0), (0.1, 0.1, 0.2)))
    run(ps.Collider(vertices, triangles), block, body, seconds=0.4)
    assert energy(body) / (9.81 * body.mass) - 0.3 == pytest.approx(0.5 * 0.7**2, rel=0.01)


@pytest.mark.parametrize("radius", [0.02, 0.5])
@pytest.mark.parametrize("shape", ["sphere", "cylinder"])
def test_round_things_roll_down_a_slope(run, floor, shape, radius):
    vertices, triangles = sphere(radius, segments=24) if shape == "sphere" else cylinder(radius, radius, segments=24)
    body = ps.RigidBody(vertices[:, [1, 2, 0]] + (0, 0, radius), triangles)
    acceleration = 3 / (1 + body.inertia[1, 1] / (body.mass * radius**2))
    assert acceleration == pytest.approx(3 * (5 / 7 if shape == "sphere" else 2 / 3), rel=0.01)
    run(floor(), body, seconds=1.5, dt=1 / 24, gravity=(3, 0, -9))
    assert body.velocity == pytest.approx([1.5 * acceleration, 0, 0], abs=5e-3)
    assert body.angular_velocity[1] * radius == pytest.approx(body.velocity[0], rel=1e-3)
    assert body.centre_of_mass[0] == pytest.approx(acceleration * 1.5**2 / 2, rel=5e-3)
    assert body.centre_of_mass[2] == pytest.approx(radius, rel=1e-3)


@pytest.mark.parametrize("friction", [0.2, 1.5])
def test_a_sliding_block_stops_where_coulomb_says_and_does_not_glide(run, floor, friction):
    body = ps.RigidBody(*box((0, 0, 0), (0.5, 0.5, 0.1)))
    body.velocity = 1.8, 2.4, 0
    world = run(floor(friction), body, seconds=0, dt=1 / 24)
    for _ in range(40):
        world.step()
        assert body.centre_of_mass[2] == pytest.approx(0.05, abs=1e-5)
    assert body.pose[:2, 3] == pytest.approx(np.array([0.6, 0.8]) * 9 / (19.62 * friction), abs=8e-3)


def test_a_box_rides_a_turntable_without_creeping(run):
    vertices, triangles = box((-1, -1, -0.1), (1, 1, 0))
    table, body = ps.Collider(vertices, triangles), ps.RigidBody(*box((0.3, -0.1, 0), (0.5, 0.1, 0.1)))
    body.velocity, body.angular_velocity = (0, 0.8, 0), (0, 0, 2)
    world = run(table, body, seconds=0, dt=1 / 24)
    for frame in range(1, 73):
        table.move_to(Rotation.from_rotvec((0, 0, frame / 12)).apply(vertices))
        world.step()
    assert body.centre_of_mass == pytest.approx([0.4 * np.cos(6), 0.4 * np.sin(6), 0.05], abs=5e-4)


@pytest.mark.parametrize("turns", [1, 3])
def test_a_ball_lies_still_in_a_smooth_spinning_drum(run, turns):
    vertices, triangles = cylinder(0.5, 0.6, segments=96)
    vertices = vertices[:, [1, 2, 0]]
    drum, body = ps.Collider(vertices, triangles, friction=0), ball((0, 0, -0.4495), 0.05)
    world = run(drum, body, seconds=0, dt=1 / 24)
    for frame in range(1, 25):
        drum.move_to(Rotation.from_rotvec((0, 2 * np.pi * turns * frame / 24, 0)).apply(vertices))
        world.step()
        assert body.centre_of_mass[2] == pytest.approx(-0.45, abs=1e-3)


@pytest.mark.parametrize(("radius", "tilt", "turns"), [(0.012, 10, 12), (0.012, 4, 25), (0.05, 10, 6)])
def test_a_spun_coin_keeps_its_energy_and_stays_up(run, floor, radius, tilt, turns):
    """It rolls, so friction does next to no work: MuJoCo, at a step of 0.02 ms, loses under 1% of the small coin's."""
    vertices, triangles = cylinder(radius, radius / 6, segments=64)
    vertices = Rotation.from_euler("x", 90 - tilt, degrees=True).apply(vertices)
    coin = ps.RigidBody(vertices - (0, 0, vertices[:, 2].min()), triangles, density=7800)
    coin.angular_velocity, weight = (0, 0, 2 * np.pi * turns), 9.81 * coin.mass
    start = coin.kinetic_energy + weight * coin.centre_of_mass[2]
    run(floor(), coin, seconds=1, dt=1 / 24)
    assert coin.centre_of_mass[2] > 0.8 * radius
    assert 0.85 * start < coin.kinetic_energy + weight * coin.centre_of_mass[2] < start
