"""Sand and goo end up taking the room that their volume needs, less their elastic compression."""

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry import primitives
from pliant.solvers.mpm.packing import density
from scipy.spatial.transform import Rotation

SPACING = 0.01
RUNNY = ps.Goo(viscosity=2)


def vessel(width, depth, turn=(0, 0, 0)):
    """A world whose box and gravity are turned against the grid, and that rotation."""
    rotation = Rotation.from_rotvec(turn).as_matrix()
    world = ps.World(dt=0.02, gravity=rotation @ (0, 0, -9.81))
    vertices, triangles = primitives.box((0, 0, 0), (width, depth, 2))
    world.add(ps.Collider(vertices @ rotation.T, triangles, friction=0.3))
    return world, rotation


def filling(lower, upper):
    return ps.sample_volume(*primitives.box(lower, upper), SPACING)


def volumes(body):
    return body.particle_volume * np.linalg.det(body.deformation_gradients)


def level_error(bodies, area, up=(0, 0, 1)):
    """Of a flat bed, which is twice as high as its centre."""
    heights = np.concatenate([body.positions @ up for body in bodies])
    return 2 * heights.mean() * area / sum(volumes(body).sum() for body in bodies) - 1


@pytest.mark.parametrize(("depth", "turn"), [(0.08, (0, 0, 0)), (0.1, (0.3, 0.5, 0.2))])
def test_a_collapsed_column_of_goo_settles_at_its_level_and_stays(run, measured, depth, turn):
    world, rotation = vessel(0.16, 0.08, turn)
    goo = world.add(ps.MpmBody(filling((0, 0, 0), (0.08, 0.08, 2 * depth)) @ rotation.T, SPACING**3, RUNNY))
    for _ in range(2):
        run(world, 1.2)
        error = level_error([goo], 0.16 * 0.08, rotation[:, 2])
        measured("Settled goo: error of its level", 100 * abs(error), "%", at_most=1)


@pytest.mark.parametrize("material", [RUNNY, ps.Sand(young=1e5)])
def test_what_is_poured_packs_to_its_own_density(run, measured, material):
    world, _ = vessel(0.14, 0.14)
    body = world.add(ps.MpmBody(np.zeros((0, 3)), SPACING**3, material))
    stream = filling((0.035, 0.045, 0), (0.085, 0.095, 0.8))
    for step in range(40):
        born = stream[(stream[:, 2] / 0.02).astype(np.int64) == step]
        body.add_particles(born + np.array([0, 0, 0.15 - 0.02 * step]), (0, 0, -1))
        world.step()
    run(world, 0.8)
    buried = volumes(body) @ np.clip((0.07 - body.positions[:, 2]) / 0.04, 0, 1)
    measured("Poured sand and goo: error of their density", 100 * abs(buried / (0.05 * 0.14**2) - 1), "%", at_most=1)


def test_two_goos_that_merge_share_their_room(run):
    world, _ = vessel(0.16, 0.08)
    points = filling((0, 0, 0), (0.08, 0.08, 0.16))
    few = np.arange(len(points)) % 5 == 0
    bodies = [world.add(ps.MpmBody(points[chosen], SPACING**3, RUNNY)) for chosen in (few, ~few)]
    run(world, 1.2)
    assert abs(level_error(bodies, 0.16 * 0.08)) < 0.01


def test_a_thin_rod_that_stirs_goo_is_not_taken_for_a_wall(run):
    world, _ = vessel(0.14, 0.14)
    goo = world.add(ps.MpmBody(filling((0, 0, 0), (0.14, 0.14, 0.08)), SPACING**3, RUNNY))
    vertices, triangles = primitives.box((0.098, 0.068, 0.1), (0.102, 0.072, 0.4))
    rod = world.add(ps.Collider(vertices, triangles, friction=0))
    for time in np.arange(1, 51) * world.dt:
        circle = 0.03 * np.cos(4 * np.pi * time) - 0.03, 0.03 * np.sin(4 * np.pi * time)
        rod.move_to(vertices + np.array([*circle, -min(0.4 * time, 0.08, 0.4 * (1 - time))]))
        world.step()
    run(world, 0.8)
    assert abs(level_error([goo], 0.14**2)) < 0.01


def test_a_castle_of_wet_sand_is_left_as_it_was_built(sheet, run):
    world, points = ps.World(), filling((0, 0, 0), (0.08, 0.08, 0.1))
    world.add(sheet())
    castle = world.add(ps.MpmBody(points, SPACING**3, ps.Sand(cohesion=3e3)))
    run(world, 0.5)
    assert np.abs(castle.positions - points).max() < 0.05 * SPACING


@pytest.mark.parametrize("shape", ["turned box", "bowl", "slot"])
def test_the_room_at_a_node_is_the_share_of_its_weights_inside_the_vessel(shape, monkeypatch):
    turn = Rotation.from_rotvec((0.3, 0.5, 0.2)).as_matrix()
    half = np.array([0.07, 0.013 if shape == "slot" else 0.07, 0.07])
    vertices, triangles = primitives.sphere(0.1, segments=64) if shape == "bowl" else primitives.box(-half, half)
    world = ps.World(dt=1e-5, gravity=(0, 0, 0), cell_size=0.02)
    world.add(ps.Collider(vertices @ turn.T, triangles))
    goo = world.add(ps.MpmBody(ps.sample_volume(vertices @ turn.T, triangles, SPACING), SPACING**3, RUNNY))
    rooms, compare = [], density.compare_with_capacities

    def note_room(edges, blocks, capacities, share, nodes):
        rooms.append(capacities[nodes[:, 3::4] > 0].sum() * 0.02**3)
        compare(edges, blocks, capacities, share, nodes)

    monkeypatch.setattr(density, "compare_with_capacities", note_room)
    while not rooms:
        world.step()
    assert rooms[0] == pytest.approx(goo.particle_count * SPACING**3, rel=0.01)
