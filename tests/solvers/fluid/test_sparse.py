"""A liquid's work and memory follow its water, and how it is stored changes nothing that shows."""

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.fluid.boundaries.sides import Side
from pliant.solvers.fluid.boundaries.walls import Obstacle, Walls
from pliant.solvers.fluid.grid.layout import PAD, padded_shape
from pliant.solvers.fluid.grid.mac_grid import MacGrid
from pliant.solvers.fluid.grid.runs import Runs, covering_runs
from pliant.solvers.fluid.liquid.tiling import sort_into_tiles
from pliant.solvers.fluid.liquid.volume_fractions import VolumeFractions
from pliant.solvers.geometry.primitives import box, sphere
from scipy import ndimage


def puddle(cells):
    world = ps.World(dt=1 / 48)
    liquid = world.add(ps.Liquid((0, 0, 0), (cells / 40,) * 3, resolution=cells, surface_tension=0.072))
    liquid.fill(*box((0, 0, 0), (0.2, 0.2, 0.2)))
    return world, liquid


def test_a_puddle_moves_alike_in_a_small_box_and_in_a_large_one(run):
    (small_world, small), (large_world, large) = puddle(24), puddle(160)
    run(small_world, 6)
    run(large_world, 6)
    assert small.positions[:, 0].max() > 0.25
    assert np.abs(small.positions - large.positions).max() < 1e-4
    assert np.abs(small.pressure - large.pressure[:24, :24, :24]).max() < 1e-3 * small.pressure.max()


@pytest.mark.parametrize("count", [1, 300, 100_000])
def test_tiles_sort_stably_and_their_runs_reach_four_cells_past_every_particle(count):
    counts, random = np.array([37, 22, 29]), np.random.default_rng(count)
    shape, particles = padded_shape(tuple(counts)), np.zeros((2, count, 4), np.float32)
    particles[0, :, :3] = PAD + counts * random.uniform(0, 0.999, (count, 3)) ** 4
    order, colours, runs = sort_into_tiles(particles, count, shape)

    x, y, z = particles[0, :, :3].astype(np.int64).T
    assert np.array_equal(order, np.lexsort((x // 8, y // 4, z // 4, y // 4 % 2, z // 4 % 2)))
    for colour, edges in enumerate(colours):
        members = order[edges[0] : edges[-1]]
        assert (z[members] // 4 % 2 * 2 + y[members] // 4 % 2 == colour).all()
    occupied = np.zeros(shape, bool)
    occupied[z, y, x] = True
    needed = ndimage.maximum_filter(occupied, 9)
    needed[:2] = needed[-2:] = needed[:, :2] = needed[:, -2:] = False
    assert runs.contains(np.flatnonzero(needed)).all() and (np.diff(runs.starts) > 0).all()
    assert count > 1 or len(runs) <= 27 * 16


def test_a_state_that_borrows_the_particles_or_waits_on_disk_stays_as_it_was(monkeypatch, run):
    def play():
        world, liquid = puddle(16)
        run(world, 2)
        middle = world.state()
        run(world, 2)
        end = liquid.positions
        world.restore(middle)
        run(world, 2)
        assert np.array_equal(liquid.positions, end)
        world.reset()
        run(world, 4)
        assert np.array_equal(liquid.positions, end)
        return end

    copied = play()
    monkeypatch.setattr("pliant.solvers.fluid.liquid.particles._LEAST_LENT", 0)
    assert np.array_equal(play(), copied)
    monkeypatch.setattr("pliant.solvers.core.kept_state._MOST_BYTES_IN_MEMORY", 0)
    assert np.array_equal(play(), copied)


def test_a_state_of_format_1_keeps_its_derivatives_to_a_thousandth():
    _, liquid = puddle(16)
    derivatives = np.random.default_rng(0).normal(size=(3, liquid.particle_count, 3)).astype(np.float32)
    liquid.restore(liquid.state() | {f"particles/plane {2 + k}": plane for k, plane in enumerate(derivatives)})
    packed = liquid.state()["particles/derivatives"]
    steps = packed[:, 3:].view(np.float32)
    loaded = np.stack([(packed[:, :3] << 22 - 10 * k >> 22) * steps for k in range(3)])
    assert (np.abs(loaded - derivatives).max(axis=(0, 2)) <= 1e-3 * np.abs(derivatives).max(axis=(0, 2))).all()


@pytest.mark.parametrize("seed", range(3))
def test_walls_that_are_mended_where_meshes_move_equal_walls_made_afresh(seed):
    random, grid = np.random.default_rng(seed), MacGrid((0, 0, 0), (1, 0.8, 0.7), 36, None, "Tank")
    sides = [Side(), Side("open"), Side("slip"), Side(), Side("closed", (0.3, 0, 0)), Side()]
    sheet = box((0.1, 0.1, 0.3), (0.9, 0.7, 0.4))
    meshes = [box((-1, -1, -1), (0.6, 2, 0.2)), (sheet[0], sheet[1][:2]), sphere(0.15, centre=(0.4, 0.4, 0.3))]
    meshes.append(sphere(0.1, centre=(0.95, 0.3, 0.25), segments=8))
    places, runs = [vertices for vertices, _ in meshes], Runs(covering_runs(grid.counts, 1), grid.shape)
    cells = (runs.starts[:, None] + np.arange(8)).ravel()
    gathered = random.uniform(0, 1, grid.field(3).shape).astype(np.float32)

    def outcome(walls, fractions, obstacles):
        walls.update(sides, obstacles, 0.1)
        walls.cover(runs.starts)
        flow = np.ones((4, *grid.shape), np.float32)
        fractions.compute(runs, gathered.copy(), flow)
        walls.constrain_velocity(runs, flow, 0.5)
        per_cell = walls.faces.reshape(6, -1).T, walls.tangent_planes, walls.solid_samples, flow.reshape(4, -1).T
        return [walls.band, *walls.ownership(cells), *(values[cells] for values in per_cell)]

    kept = (walls := Walls(grid)), VolumeFractions(grid, walls)
    for _ in range(8):
        ends = [
            at + random.uniform(-0.03, 0.03, 3) if k and random.random() < 0.5 else at for k, at in enumerate(places)
        ]
        obstacles = [Obstacle(*way, mesh[1], False) for *way, mesh in zip(places, ends, meshes, strict=True)]
        obstacles, places = obstacles[: random.integers(3, 5)], ends
        fresh = outcome(walls := Walls(grid), VolumeFractions(grid, walls), obstacles)
        assert all(np.array_equal(*pair) for pair in zip(outcome(*kept, obstacles), fresh, strict=True))
