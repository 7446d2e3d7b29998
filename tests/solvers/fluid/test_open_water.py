"""Open water. `benchmarks/open_water.py` has more lengths and angles."""

import math
import re

import numpy as np
import pytest
import wave_tank
from pliant import solvers as ps
from pliant.solvers.fluid.open_water import waves
from pliant.solvers.geometry.primitives import box
from wave_tank import G, heights, tank


def run(world, steps):
    for _ in range(steps):
        world.step()


def depth_of(liquid):
    return liquid.particle_count / 8 / math.prod(liquid.shape[:2])


def turned(angle):
    return np.array([[math.cos(angle), -math.sin(angle), 0], [math.sin(angle), math.cos(angle), 0], [0, 0, 1]])


@pytest.mark.parametrize(("level", "kernel"), [(0.2, "linear"), (0.2137, "linear"), (0.2437, "quadratic")])
def test_still_open_water_stays_still(level, kernel):
    world = ps.World(dt=1 / 24)
    liquid = world.add(ps.Liquid((0, 0, -0.1), (0.7, 0.53, 0.4), resolution=14, rotation=turned(0.5), kernel=kernel))
    liquid.flood(level)
    count = liquid.particle_count
    assert liquid.mass / (1000 * 0.7 * 0.53) - 0.1 == pytest.approx(level, abs=liquid.cell_size / 4)
    run(world, 40)
    assert np.abs(liquid.velocities).max() < 1e-3 and liquid.particle_count == count and not world.notices


def test_a_current_passes_through_undisturbed_and_can_change():
    world, liquid, water = tank((12, 10), 4, current=(2.3, -1.1))
    run(world, 30)
    assert np.abs(liquid.velocities - (2.3, -1.1, 0)).max() < 0.05 and liquid.attribute("age").max() < 6
    water.current = (-1, 0)
    depths = []
    for _ in range(10):  # One row of particles that comes or goes counts for 0.17.
        world.step()
        depths.append(depth_of(liquid))
    assert np.abs(liquid.velocities - (-1, 0, 0)).max() < 0.05 and np.mean(depths) == pytest.approx(4, abs=0.15)


def test_a_current_that_outruns_its_waves_stays_smooth():
    world, liquid, _ = tank((48, 1), 7, dt=0.1, current=(9.5, 0))
    run(world, 100)
    assert np.abs(liquid.velocities - (9.5, 0, 0)).max() < 0.1


@pytest.mark.parametrize(("first", "last"), [(4, 5.7), (5, 2.2), (-1, 3)])
def test_a_new_level_flows_in_by_the_sides(first, last):
    world = ps.World(dt=1 / 4)
    liquid = world.add(ps.Liquid((0, 0, 0), (12, 6, 9), resolution=12))
    liquid.flood(first).level = last
    run(world, 60)
    assert depth_of(liquid) == pytest.approx(last, abs=0.15) and np.abs(liquid.velocities[:, 2]).mean() < 0.05


def test_the_level_holds_under_a_tap():
    world, liquid, _ = tank((12, 8), 4)
    tap = liquid.emit(*box((4, 3, 5), (7, 6, 6)), velocity=(0, 0, -2))
    run(world, 20)
    tap.enabled = False
    run(world, 24)
    assert depth_of(liquid) == pytest.approx(4, abs=0.1)


@pytest.mark.parametrize(("length", "depth", "height"), [(24, 8, 0.4), (40, 6, 1.2)])
def test_a_made_wave_has_its_height_and_the_speed_of_the_dispersion_relation(length, depth, height):
    world, liquid, _ = tank((48, 1), depth, wave_height=height, wave_length=length)
    amplitudes, mean = wave_tank.harmonic(world, liquid, waves.period(length, depth, G, height), after=3)
    made = wave_tank.separated(amplitudes[3:-3, 0], np.arange(3, 45) + 0.5, math.tau / length, 24)
    assert made.height == pytest.approx(height, rel=0.1) and mean.mean() == pytest.approx(depth, abs=0.05)
    assert made.wavenumber == pytest.approx(math.tau / length, rel=0.04) and not world.notices


@pytest.mark.parametrize(("length", "depth", "degrees", "reach"), [(18, 7, 0, 44), (60, 4, 0, 52), (16, 4, 45, 44)])
def test_a_side_reflects_under_a_tenth(length, depth, degrees, reach):
    trains = wave_tank.paddled(length, depth, math.radians(degrees), reach=reach, height=0.6)
    assert trains.height > 0.4 and trains.reflection < 0.1


def test_the_gauges_see_a_wall():
    assert wave_tank.paddled(18, 7, 0, reach=44, height=0.4, far_side="slip").reflection > 0.9


def test_waves_go_their_way_in_the_world_whichever_way_the_box_is_turned():
    world = ps.World(dt=1 / 8)
    liquid = world.add(ps.Liquid((-10, -10, 0), (10, 10, 8), resolution=20, rotation=turned(1.0), transfer="flip"))
    liquid.flood(5, wave_height=1, wave_length=20, wave_direction=2.0)
    run(world, 12)
    points, heading = liquid.positions, turned(2.0)[:, 0]
    number, frequency = math.tau / 20, math.tau / waves.period(20, 5, G, 1)
    orbit = 0.5 * frequency * np.cosh(number * points[:, 2]) / math.sinh(5 * number)
    airy = np.outer(orbit * np.cos(number * points @ heading - frequency * world.time), heading[:2])
    assert np.linalg.norm(liquid.velocities[:, :2] - airy) < 0.25 * np.linalg.norm(airy)


@pytest.mark.parametrize("seed", range(6))
def test_the_sea_is_a_potential_flow_with_no_pressure_on_its_surface(seed):
    random = np.random.default_rng(seed)
    depth, length, irregularity = random.uniform(2, 9), random.uniform(5, 30), seed % 3 / 2
    state = waves.SeaState(depth, 0.01 * length, length, random.uniform(0, 6), irregularity, random.normal(size=2))
    sea, places = state.sea(random.uniform(0, 6, waves.COMPONENTS), G), random.uniform(-900, 900, (4000, 2))
    surface = sea.surface(places)
    assert math.sqrt(8) * surface.std() == pytest.approx(state.height, rel=0.06)
    pressures = np.diag(sea.pressure(places[:50], surface[:50]))
    assert np.abs(pressures).max() < (0.1 if irregularity else 0.01) * G * state.height
    points, step = np.column_stack([places[:50], random.uniform(0, depth, 50)]), 1e-4
    slopes = np.stack(
        [sea.velocities_at(points + move) - sea.velocities_at(points - move) for move in step * np.eye(3)]
    )
    assert np.abs(np.trace(slopes, axis1=0, axis2=2)).max() < 1e-5 * np.abs(slopes).max()
    assert np.allclose(slopes, slopes.transpose(2, 1, 0), atol=1e-5 * np.abs(slopes).max())


def test_a_hull_sails_in_and_out_and_leaves_the_level():
    world, liquid, _ = tank((20, 10), 4)
    vertices, triangles = box((-6, 3.3, 2.8), (-1, 6.7, 6))
    hull = world.add(ps.Collider(vertices, triangles))
    for step in range(1, 70):
        hull.move_to(vertices + np.array([0.5 * step, 0, 0]))
        world.step()
        assert np.abs(liquid.velocities).max() < 6
    assert np.abs(heights(liquid)[2:-2, 2:-2].mean() - 4) < 0.1


def test_a_bed_and_a_moored_hull_that_cross_a_side_leave_it_still():
    world, liquid, _ = tank((12, 10), 5)
    world.add(ps.Collider(*box((-3, -3, -1), (6.5, 13, 1.5))))
    world.add(ps.Collider(*box((9, 3.5, 3.5), (15, 6.5, 7))))
    run(world, 20)
    assert np.abs(liquid.velocities).max() < 0.02


def beach(kind, turn=0.0):
    """A sea 6 deep, with a crest where a slope of 1 in 6 comes out of it, in the middle of its box."""
    world = ps.World(dt=1 / 4)
    liquid = world.add(ps.Liquid((-40, -2, -6), (40, 2, 4), resolution=80, rotation=turned(turn)))
    liquid.flood(0, wave_height=2, wave_length=32, wave_direction=turn)
    vertices, triangles = box((-42, -9, -30), (42, 9, 0))
    triangles = triangles if kind == "solid" else triangles[(vertices[triangles, 2] == 0).all(axis=1)]
    world.add(ps.Collider((vertices + np.outer(vertices[:, 0] / 6, (0, 0, 1))) @ turned(turn).T, triangles))
    return world, liquid


@pytest.mark.parametrize(("kind", "turn"), [("solid", 0), ("sheet", 2)])
def test_no_wave_starts_on_dry_sand_or_comes_in_over_it(kind, turn):
    world, liquid = beach(kind, turn)
    list(world.preparing())
    for _ in range(4):
        x, _, z = (liquid.positions @ turned(turn)).T
        assert x[z > x / 6 + 0.1].max() < 1 and z[x < -25].max() > 0.6
        world.step()


def test_a_sea_on_a_beach_is_the_same_prepared_restored_or_reset():
    (world, liquid), (other, twin) = beach("solid"), beach("solid")
    list(other.preparing())
    run(world, 2)
    run(other, 2)
    assert np.array_equal(liquid.positions, twin.positions)
    other, twin = beach("solid")
    other.restore(world.state())
    run(other, 2)
    world.reset()
    run(world, 4)
    assert np.array_equal(liquid.positions, twin.positions)


def test_neither_a_hull_nor_a_bridge_calms_the_first_waves():
    world, liquid, _ = tank((24, 8), 6, wave_height=1, wave_length=24)
    world.add(ps.Collider(*box((3, 2, 5), (9, 6, 6.2))))
    world.add(ps.Collider(*box((14, -1, 7.5), (18, 9, 8.5))))
    before = liquid.positions
    list(world.preparing())
    assert np.allclose(liquid.positions, before, atol=1e-5)


def test_a_float_drifts_out_with_the_current():
    world, _, _ = tank((16, 10), 4, dt=1 / 15, current=(4, 0))
    raft = world.add(ps.RigidBody(*box((10, 3, 3), (14, 7, 5)), density=500))
    raft.velocity = (4, 0, 0)
    run(world, 15)
    assert raft.centre_of_mass[0] == pytest.approx(16, abs=0.4)


def test_a_restored_sea_goes_on_bit_for_bit():
    def build():
        return tank((10, 8), 4, wave_height=0.8, wave_length=16, wave_direction=0.4, irregularity=0.5, current=(1, 0))

    (world, liquid, _), (other, twin, _) = build(), build()
    run(world, 5)
    other.restore(world.state())
    run(world, 5)
    run(other, 5)
    assert np.array_equal(liquid.positions, twin.positions)
    world.reset()
    run(world, 10)
    assert np.array_equal(liquid.positions, twin.positions)


@pytest.mark.parametrize(
    ("settings", "side", "words"),
    [
        ({"wave_height": 0.3, "wave_length": 8}, "water", "too short for its cells.*20 m long.*resolution to 25"),
        ({"wave_height": 3, "wave_length": 20}, "water", "too steep.*2.41 m"),
        ({"wave_height": 1.2, "wave_length": 40}, "water", "too high for their length and depth.* 0.81 m"),
        ({"wave_height": 0.3, "wave_length": 20}, "closed", "come from a closed side"),
        ({"current": (-1, 0)}, "slip", "current .* meets a closed side"),
        ({}, "open", "pours out"),
        ({"level": 6.5}, "water", "reaches its top"),
        ({"level": 2, "wave_height": 0.3, "wave_length": 20}, "water", "too shallow"),
    ],
)
def test_a_sea_that_cannot_be_is_named(settings, side, words):
    world, liquid, water = tank((10, 6), 4)
    liquid.set_side("-x", side)
    for name, value in settings.items():
        setattr(water, name, value)
    run(world, 2)
    assert len(world.notices) == 1 and re.search(words, world.notices[0])


def test_bad_input_is_refused():
    liquid = ps.Liquid((0, 0, 0), (1, 1, 1), resolution=8)
    for words, call in {
        "side": lambda: liquid.set_side("-x", "water"),
        "wave_length": lambda: liquid.flood(0.5, wave_length=0),
        "wave_height": lambda: liquid.flood(0.5, wave_hight=1),
        "level": lambda: liquid.flood(math.nan),
        "tilted": lambda: ps.Liquid((0, 0, 0), (1, 1, 1), rotation=np.roll(np.eye(3), 1, axis=0)).flood(0.5),
    }.items():
        with pytest.raises(ps.PliantError, match=words):
            call()
    assert liquid.open_water is None and not liquid.particle_count
