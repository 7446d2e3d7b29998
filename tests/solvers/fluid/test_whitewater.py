import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, sphere
from pliant.solvers.geometry.queries.bvh import TriangleBvh
from scipy.spatial.transform import Rotation
from wave_tank import tank as flume

FOAM, SPRAY, BUBBLE = range(3)


@pytest.fixture
def splash(tank):
    """A ball of water that hits a pool 0.6 m deep at 6 m/s."""

    def splash(*, whitewater=True, resolution=20, **options):
        world, liquid = tank((2, 2, 2), (2, 2, 0.6), resolution=resolution, whitewater=whitewater, **options)
        liquid.fill(*sphere(0.3, centre=(1.03, 0.96, 0.95)), velocity=(0, 0, -6))
        return world, liquid

    return splash


def cover(liquid):
    return np.pi * float((liquid.whitewater.radii**2).sum())


@pytest.mark.parametrize("size", [0.1, 2, 50])
def test_still_water_makes_none_at_any_size(tank, run, size):
    world, liquid = tank((size,) * 3, (size, size, 0.53 * size), resolution=12, whitewater=True, dt=size**0.5 / 24)
    world.add(ps.Collider(*sphere(0.2 * size, centre=(size / 2,) * 3)))
    run(world, 8)
    assert liquid.whitewater.positions.shape == (0, 3) and liquid.whitewater.kinds.shape == (0,)


def test_fast_water_that_meets_nothing_makes_none(tank, run):
    world, liquid = tank((1, 1, 4), resolution=40, whitewater=True)
    liquid.fill(*sphere(0.35, centre=(0.5, 0.5, 3.5)), velocity=(0, 0, -4))
    run(world, 6)
    assert not len(liquid.whitewater)


@pytest.mark.parametrize(
    ("depth", "length", "height", "current", "breaks"),
    [(9, 54, 3.2, 0, False), (16, 32, 3, 0, False), (8, 32, 1.2, 9, False), (7, 42, 4.5, 0, True)],
)
def test_only_a_wave_that_breaks_turns_white(run, depth, length, height, current, breaks):
    world, liquid, _ = flume((72, 1), depth, wave_height=height, wave_length=length, current=(current, 0))
    liquid.whitewater.enabled = True
    run(world, 32)
    assert cover(liquid) > 1 if breaks else not len(liquid.whitewater)


@pytest.mark.parametrize("heading", [1, -1])
def test_backed_up_water_makes_none_where_a_river_comes_in(heading):
    world, liquid, _ = flume((64, 3), 6, dt=1 / 6, current=(5 * heading, 0))
    world.add(ps.Collider(*box((28, -1, -1), (36, 4, 2.8))))
    liquid.whitewater.enabled = True
    for _ in range(60):
        world.step()
        assert (heading * (liquid.whitewater.positions[:, 0] - 32) > -28).all()
    assert cover(liquid) > 1  # Behind the weir.


def test_a_slow_pour_makes_next_to_none_and_honey_none(tank, splash, run):
    world, liquid = tank((0.1, 0.1, 0.16), (0.1, 0.1, 0.05), resolution=20, whitewater=True)
    liquid.emit(*sphere(0.012, centre=(0.05, 0.05, 0.13)), velocity=(0, 0, -0.2))
    run(world, 8)
    assert cover(liquid) < 0.01 * 0.1**2
    world, liquid = splash(viscosity=50, resolution=12)
    run(world, 3)
    assert not len(liquid.whitewater)


def test_each_kind_is_where_it_belongs_and_foam_lies_on_the_mesh(splash, run, measured):
    world, liquid = splash()
    run(world, 20)
    whitewater, (vertices, triangles) = liquid.whitewater, liquid.surface()
    frame, kinds = whitewater.frame((vertices, triangles)), whitewater.kinds
    assert (np.bincount(kinds) > 300).all() and 0 <= whitewater.ages.min() < whitewater.ages.max() <= 20 / 24
    assert ((whitewater.positions >= 0) & (whitewater.positions <= 2)).all()

    def heights(points):
        nearest, _, distances = TriangleBvh(vertices, triangles).closest(points.astype(np.float64))
        a, b, c = vertices[triangles[nearest]].transpose(1, 0, 2)
        return distances * np.sign(np.einsum("nd,nd->n", np.cross(b - a, c - a), points - a)) / liquid.cell_size

    assert (heights(frame.positions[kinds == BUBBLE]) < 0).mean() > 0.9
    assert (heights(frame.positions[kinds == SPRAY]) > 0).mean() > 0.8
    laid, loose = heights(frame.positions[kinds == FOAM]), heights(whitewater.positions[kinds == FOAM])
    measured("Foam's median distance from the mesh", np.median(np.abs(laid)), "cells", at_most=0.08)
    assert (
        np.median(np.abs(laid)) < np.median(np.abs(loose)) and (laid > -frame.radii[kinds == FOAM] / 0.1).mean() > 0.95
    )


def test_bubbles_rise_spray_lands_and_foam_fades(splash, run):
    world, liquid = splash(resolution=14)
    whitewater = liquid.whitewater
    run(world, 20)
    whitewater.amount, count = 0, len(whitewater)
    run(world, 60)
    assert (whitewater.kinds == FOAM).mean() > 0.9 and 0.05 * count < len(whitewater) < 0.6 * count
    whitewater.lifetime = 0.02
    run(world, 16)
    assert not len(whitewater)


def test_the_amount_hangs_neither_on_the_cells_nor_on_the_substep(splash, run, measured):
    covers = []
    for resolution, cfl in ((18, 3), (18, 1), (36, 3)):
        world, liquid = splash(resolution=resolution)
        liquid.cfl = cfl
        run(world, 12)
        covers.append(cover(liquid))
    measured("Whitewater of a splash, at a third of the substep", covers[1] / covers[0], at_least=0.7, at_most=1.4)
    measured("Whitewater of a splash, at twice the resolution", covers[2] / covers[0], at_least=0.6, at_most=1.7)


def test_amount_scales_the_count_and_size_keeps_the_cover(splash, run):
    results = []
    for amount, size in ((1, 1), (3, 1), (1, 0.5)):
        world, liquid = splash(resolution=14)
        liquid.whitewater.amount, liquid.whitewater.size = amount, size
        run(world, 6)
        results.append((len(liquid.whitewater), cover(liquid)))
    assert np.divide(results[1:], results[0]) == pytest.approx(np.array([(3, 3), (4, 1)]), rel=0.15)


def test_the_cap_thins_evenly_and_says_so(splash, run):
    (free_world, free), (world, capped) = splash(resolution=14), splash(resolution=14)
    run(free_world, 14)
    capped.whitewater.cap = cap = len(free.whitewater) // 3
    for _ in range(14):
        world.step()
        assert len(capped.whitewater) <= cap
    assert len(capped.whitewater) > 0.7 * cap and cover(capped) == pytest.approx(cover(free), rel=0.25)
    for name in ("ages", "kinds", "positions"):
        ours, theirs = (getattr(each.whitewater, name) for each in (capped, free))
        assert ours.mean(axis=0) == pytest.approx(theirs.mean(axis=0), rel=0.15, abs=0.05)
    assert not free_world.notices and len(world.notices) == 1 and f"{cap:,} points" in world.notices[0]


def test_it_leaves_the_liquid_alone_is_seeded_and_resumes(splash, run):
    (plain_world, plain), (world, liquid), (other_world, other) = (
        splash(whitewater=each, resolution=14) for each in (False, True, True)
    )
    liquid.whitewater.cap = other.whitewater.cap = 3000
    run(plain_world, 8)
    run(world, 4)
    state = world.state()
    run(world, 4)
    assert np.array_equal(liquid.positions, plain.positions) and not len(plain.whitewater)
    other_world.restore(state)
    run(other_world, 4)
    assert all(map(np.array_equal, liquid.whitewater.frame(), other.whitewater.frame())) and len(other.whitewater)
    other_world.restore(state)
    other.whitewater.seed = 1
    run(other_world, 4)
    assert not np.array_equal(liquid.whitewater.positions, other.whitewater.positions)
    other_world.restore(plain_world.state())
    assert not len(other.whitewater)


def test_it_keeps_out_of_solids_and_to_its_side_of_a_thin_wall(tank, run):
    world, liquid = tank((2, 1, 1.5), (0.5, 1, 1.3), resolution=24, whitewater=True)
    wall = [(1.52, -1, -1), (1.52, 2, -1), (1.62, 2, 3), (1.62, -1, 3)]
    world.add(ps.Collider(wall, [(0, 1, 2), (0, 2, 3)]))
    world.add(ps.Collider(*box((0.9, 0.3, -0.1), (1.2, 0.7, 0.4))))
    ball = world.add(ps.RigidBody(*sphere(0.16, centre=(0.7, 0.5, 1.0), segments=16), density=600))
    for _ in range(18):
        world.step()
        points = liquid.whitewater.positions
        assert (points[:, 0] < 1.545 + 0.025 * points[:, 2]).all()
        assert not ((points > (0.901, 0.301, -1)) & (points < (1.199, 0.699, 0.399))).all(axis=1).any()
        assert (np.linalg.norm(points - ball.centre_of_mass, axis=1) < 0.12).sum() <= 1e-3 * len(points)
    assert len(points) > 5000


def test_drains_and_open_sides_take_it_and_it_outlives_the_liquid(splash, run):
    world, liquid = splash(resolution=14)
    run(world, 6)
    assert (liquid.whitewater.positions[:, 0] > 1.2).sum() > 100
    outflow = liquid.drain(*box((1.1, -1, -1), (3, 3, 3)))
    world.step()
    assert 0.9 < liquid.whitewater.positions[:, 0].max() < 1.2
    outflow.enabled = False
    liquid.set_side("-z", "open")
    run(world, 48)
    assert not liquid.particle_count and not len(liquid.whitewater)


def test_a_hull_leaves_a_wake_behind_it(tank):
    world, liquid = tank((12, 5, 2.5), (12, 5, 1.2), resolution=32, whitewater=True)
    vertices, triangles = sphere(1, segments=12)
    vertices = vertices * (1.5, 0.7, 0.7) + (2, 2.5, 1.4)
    hull = world.add(ps.Collider(vertices, triangles))
    for frame in range(1, 25):
        hull.move_to(np.add(vertices, (frame / 4, 0, 0)))
        world.step()
    foam = liquid.whitewater.positions[liquid.whitewater.kinds == FOAM]
    assert (foam[:, 0] < 6.5).mean() > 0.4 and foam[:, 0].max() < 11 and cover(liquid) > 5


def test_a_turned_box_makes_as_much_and_wind_blows_the_spray(run):
    results = []
    for turn, wind in (
        (np.eye(3), 0),
        (Rotation.from_euler("xz", (90, 30), degrees=True).as_matrix(), 0),
        (np.eye(3), 20),
    ):
        world = ps.World(dt=1 / 24)
        liquid = world.add(ps.Liquid((-1, -1, -1), (1, 1, 1), resolution=14, rotation=turn, whitewater=True))
        liquid.fill(*box((-2, -2, -2), (2, 2, -0.4)))
        liquid.fill(*sphere(0.3, centre=(0, 0, -0.05)), velocity=(0, 0, -6))
        run(world, 4)
        if wind:
            world.add(ps.ForceField("wind", strength=wind))
        world.step()
        spray = liquid.whitewater.kinds == SPRAY
        results.append((len(liquid.whitewater), liquid.whitewater.velocities[spray, 2].mean()))
    assert results[1] == pytest.approx(results[0], rel=0.25) and results[2][1] > results[0][1] + 0.3


@pytest.mark.parametrize(("name", "value"), [("amount", -1), ("lifetime", 0), ("size", 0), ("cap", 0.5), ("seed", "a")])
def test_a_bad_setting_is_named(tank, name, value):
    whitewater = tank((1, 1, 1), resolution=4, name="Pool")[1].whitewater
    with pytest.raises(ps.PliantError, match=f"Pool's whitewater's {name}"):
        setattr(whitewater, name, value)
