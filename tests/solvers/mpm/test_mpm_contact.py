import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry import primitives


@pytest.mark.parametrize("level", [0.0, 0.007, 0.013])
def test_jelly_rests_on_a_floor_wherever_the_nodes_are(block, sheet, run, level):
    world = ps.World()
    body = world.add(block(ps.Elastic(1e5, 0.3, 1000, damping=60), (0, 0, 0.03), (0.08, 0.08, 0.07)))
    world.add(sheet(at=level))
    run(world, 0.6)
    assert body.positions[:, 2].min() - level == pytest.approx(0.005, abs=5e-4)
    assert np.abs(body.velocities).max() < 5e-3


@pytest.mark.parametrize("friction", [0.0, 0.2, 0.4, 0.7])
def test_a_block_on_a_slope_obeys_coulomb(block, sheet, run, friction):
    world = ps.World(gravity=(4, 0, -8))
    body = world.add(block(ps.Elastic(2e5, 0.3, 1000, damping=60), (0, 0, 0), (0.12, 0.08, 0.04)))
    world.add(sheet(friction=friction))
    run(world, 0.4)
    assert body.momentum[0] / body.mass == pytest.approx(max(4 - 8 * friction, 0) * 0.4, rel=0.03, abs=1e-3)


def test_a_moving_floor_lifts_and_carries(block, sheet):
    world = ps.World()
    body = world.add(block(ps.Elastic(1e5, 0.3, 1000, damping=60), (0, 0, 0), (0.08, 0.08, 0.04)))
    floor = world.add(sheet(friction=1))
    for _ in range(40):
        floor.move_to(floor.vertices + np.array([0.3, 0, 0.5]) * world.dt)
        world.step()
    assert body.momentum / body.mass == pytest.approx((0.3, 0, 0.5), abs=0.01)
    assert body.positions[:, 2].min() == pytest.approx(0.205, abs=1e-3)


@pytest.mark.parametrize("segments", [4, 48])
def test_sand_stays_in_a_single_sided_cup_that_is_shaken(block, segments):
    angles = np.arange(segments) * 2 * np.pi / segments
    rim = np.column_stack([0.2 * np.cos(angles), 0.2 * np.sin(angles), np.full(segments, 0.4)])
    triangles = [[segments, k, (k + 1) % segments] for k in range(segments)]
    world = ps.World(dt=0.02)
    cup = world.add(ps.Collider(np.vstack([rim, [0, 0, 0]]), triangles, friction=0.2))
    sand = world.add(block(ps.Sand(young=1e5), (-0.03, -0.03, 0.2), (0.03, 0.03, 0.36), jitter=0.3))
    for step in range(40):
        cup.move_to(cup.vertices + np.array([0.01 * np.sin(step) * (step > 20), 0, 0]))
        world.step()
    grains = sand.positions - cup.vertices[-1]
    assert (np.hypot(grains[:, 0], grains[:, 1]) < grains[:, 2] / 2).all()
    assert grains[:, 2].mean() < 0.14


@pytest.mark.parametrize("thickness", [0, 0.004])
def test_a_blade_cuts_jelly_in_two(block, sheet, run, thickness):
    world = ps.World()
    world.add(sheet(friction=0))
    body = world.add(block(ps.Elastic(2e4, 0.3, 1000), (-0.06, -0.03, 0), (0.06, 0.03, 0.06), jitter=0.1))
    left = body.positions[:, 0] < 0
    outline = [[0, -1, 0.08], [0, 1, 0.08], [0, 1, 2], [0, -1, 2]], [[0, 1, 2], [0, 2, 3]]
    slab = primitives.box((-thickness / 2, -1, 0.08), (thickness / 2, 1, 2))
    blade = world.add(ps.Collider(*(slab if thickness else outline), friction=0))
    for _ in range(25):
        blade.move_to(blade.vertices - (0, 0, 0.01))
        world.step()
    body.velocities = np.where(left[:, None], (-0.5, 0, 0), (0.5, 0, 0))
    run(world, 0.2)
    x = body.positions[:, 0]
    assert x[left].max() < -0.08 and x[~left].min() > 0.08


@pytest.mark.parametrize("one_body", [True, False])
def test_a_sheet_shields_what_is_behind_it(block, sheet, run, jelly, one_body):
    world = ps.World(gravity=(0, 0, 0))
    world.add(sheet(axis=0, at=0.003))
    behind = world.add(block(jelly, (0.003, 0, 0), (0.063, 0.06, 0.06)))
    before, count = behind.positions.copy(), behind.particle_count
    shot = block(jelly, (-0.09, 0, 0), (-0.03, 0.06, 0.06))
    if one_body:
        behind.add_particles(shot.positions, (1, 0, 0))
    else:
        world.add(shot).velocities = (1, 0, 0)
    run(world, 0.1)
    assert np.abs(behind.positions[:count] - before).max() < 1e-4


def head_on(block, run, first, second):
    world = ps.World(gravity=(0, 0, 0))
    left = world.add(block(first, (-0.1, 0, 0), (-0.02, 0.08, 0.08)))
    right = world.add(block(second, (0.02, 0, 0), (0.1, 0.08, 0.08)))
    left.velocities = (0.6, 0, 0)
    momentum = left.momentum
    run(world, 0.3)
    assert left.momentum + right.momentum == pytest.approx(momentum, abs=1e-4 * momentum[0])
    return left, right


def test_elastic_bodies_bounce_apart(block, run, jelly):
    left, right = head_on(block, run, jelly, jelly)
    assert right.momentum[0] > 1.5 * left.momentum[0]
    assert right.positions[:, 0].min() - left.positions[:, 0].max() > 0.05


def test_flowing_bodies_mix_as_one_body_would(block, run):
    goo = ps.Goo(viscosity=50)
    left, right = head_on(block, run, goo, goo)
    assert right.momentum[0] == pytest.approx(left.momentum[0], rel=0.1)


@pytest.mark.parametrize(("friction", "slides"), [(0.05, True), (0.9, False)])
def test_stacked_bodies_touch_and_rub(block, sheet, run, friction, slides):
    world, material = ps.World(gravity=(2, 0, -9)), ps.Elastic(1e5, 0.3, 1000, damping=60)
    world.add(sheet(friction=2))
    base = world.add(block(material, (-0.06, -0.06, 0), (0.24, 0.06, 0.044), friction=friction))
    top = world.add(block(material, (-0.04, -0.04, 0.05), (0.04, 0.04, 0.09), friction=friction))
    run(world, 0.3)
    assert top.positions[:, 2].min() - base.positions[:, 2].max() == pytest.approx(0.01, abs=0.005)
    assert top.momentum[0] / top.mass == pytest.approx(0.3 * (2 - 9 * friction) * slides, abs=0.02)


def test_sand_lies_on_jelly(block, sheet, run, jelly):
    world = ps.World()
    world.add(sheet())
    world.add(block(jelly, (-0.1, -0.1, 0), (0.1, 0.1, 0.04)))
    sand = world.add(block(ps.Sand(young=1e5), (-0.03, -0.03, 0.06), (0.03, 0.03, 0.12), jitter=0.3))
    run(world, 0.5)
    over = np.abs(sand.positions[:, :2]).max(axis=1) < 0.08
    assert over.mean() > 0.8
    assert sand.positions[over, 2].min() == pytest.approx(0.04, abs=0.012)


def test_particles_that_start_on_a_floor_stay_above_it(block, sheet, run, jelly):
    world = ps.World()
    floor = sheet()
    world.add(ps.Collider(floor.vertices, np.vstack([floor.triangles[:, ::-1], [0, 0, 1]])))
    body = world.add(block(jelly, (0, 0, -0.005), (0.06, 0.06, 0.055)))
    run(world, 0.2)
    assert body.positions[:, 2].min() > 0
