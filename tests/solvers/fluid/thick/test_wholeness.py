import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.fluid.grid.mac_grid import MacGrid
from pliant.solvers.fluid.liquid.particles import VELOCITY, LiquidParticles
from pliant.solvers.fluid.liquid.thick.links import REACH, find_links
from pliant.solvers.geometry.primitives import box, revolve, sphere
from pliant.solvers.geometry.triangles import components
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import cKDTree, distance_matrix

HONEY = {"density": 1420, "viscosity": 50, "surface_tension": 0.06}
CHOCOLATE = {"density": 1250, "viscosity": 3, "surface_tension": 0.03, "yield_stress": 20}
CREAM = {"density": 1000, "viscosity": 0.3, "surface_tension": 0.04}


def spout(radius, height, centre):
    return revolve(np.array([0, 1, 1, 0]) * radius, np.array([0, 0, 0.006, 0.006]) + height, 16, centre)


def pieces(liquid):
    vertices, triangles = liquid.surface()
    return len(np.unique(components(len(vertices), triangles[:, :2].ravel(), triangles[:, 1:].ravel())))


def groups(liquid, cells):
    """How many sets of particles are further than this from each other."""
    pairs = cKDTree(liquid.positions).query_pairs(cells * liquid.cell_size, output_type="ndarray")
    return len(np.unique(components(liquid.particle_count, *pairs.T)))


@pytest.mark.parametrize(("material", "resolution"), [(HONEY, 22), (CHOCOLATE, 16), (CREAM, 20)])
def test_a_pour_over_a_ball_sheds_no_crumbs(tank, material, resolution):
    world, liquid = tank([0.05] * 3, resolution=resolution, **material)
    world.add(ps.Collider(*sphere(0.012, centre=(0.025, 0.025, 0.012))))
    liquid.emit(*spout(0.005, 0.04, (0.023, 0.025, 0)), velocity=(0, 0, -0.15))
    for _ in range(20):
        world.step()
        assert groups(liquid, 1.2) == pieces(liquid) == 1
    assert liquid.positions[:, 2].min() < 0.02


@pytest.mark.parametrize("viscosity", [0.3, 3])
def test_a_thread_thinner_than_a_cell_falls_straight_and_whole(tank, viscosity):
    world, liquid = tank((0.02, 0.02, 0.12), resolution=48, **CREAM | {"viscosity": viscosity})
    liquid.set_side("-z", "open")
    liquid.emit(*spout(0.003, 0.11, (0.01, 0.01, 0)), velocity=(0, 0, -0.04))
    for _ in range(20):
        world.step()
        assert pieces(liquid) == 1
    low = liquid.positions[liquid.positions[:, 2] < 0.04]
    assert 0 < len(low) * liquid.particle_volume / 0.04 < liquid.cell_size**2
    assert np.abs(low[:, :2] - 0.01).max() < 1.5 * liquid.cell_size


@pytest.mark.parametrize("material", [HONEY, CHOCOLATE])
@pytest.mark.parametrize("width", [0.002, 0.004])
def test_a_drop_falls_freely_above_a_pool_at_rest(tank, run, material, width):
    world, liquid = tank((0.04, 0.04, 0.06), (0.04, 0.04, 0.012), resolution=30, dt=0.005, **material)
    pooled = liquid.particle_count
    liquid.fill(*box((0.02, 0.02, 0.05), np.add((0.02, 0.02, 0.05), width)))
    run(world, 12)
    assert liquid.velocities[pooled:, 2].mean() == pytest.approx(-9.81 * 0.06, rel=0.05)


def test_gaps_do_not_close_through_a_wall(tank, run):
    world, liquid = tank([0.02] * 3, resolution=10, gravity=(0, 0, 0), viscosity=50)
    vertices, triangles = box((-1, -1, 0), (1, 1, 0.01))
    world.add(ps.Collider(vertices, triangles[2:4]))
    for height in (0.007, 0.011):
        liquid.fill(*box((0.01, 0.01, height), (0.012, 0.012, height + 0.002)))
    start = liquid.positions
    run(world, 2)
    assert len(start) == 16 and liquid.positions == pytest.approx(start, abs=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_the_links_are_a_minimum_spanning_forest(seed):
    points = np.random.default_rng(seed).uniform(4, 24, (100 * 3**seed // (1 + seed), 3)).astype(np.float32)
    particles = LiquidParticles(MacGrid((0, 0, 0), (1, 1, 1), 20, None, "Tank"), 2)
    particles.add(points, np.zeros(3), "Tank")
    particles.data[VELOCITY, :, 3] = 0.1
    lengths = minimum_spanning_tree(distance_matrix(points, points)).data
    found = np.linalg.norm(np.subtract(*points[find_links(particles, 0.7).T]), axis=1)
    assert np.sort(found) == pytest.approx(np.sort(lengths[(lengths > 0.7) & (lengths < REACH)]), abs=1e-5)


def test_a_restored_pour_goes_on_bit_for_bit(tank, run):
    def pour():
        world, liquid = tank([0.04] * 3, resolution=16, **CHOCOLATE)
        world.add(ps.Collider(*sphere(0.008, centre=(0.02, 0.02, 0.014)), adhesion=10))
        liquid.emit(*spout(0.003, 0.032, (0.019, 0.02, 0)), velocity=(0, 0, -0.1))
        return world, liquid

    (world, liquid), (again, copy) = pour(), pour()
    run(world, 5)
    again.restore(world.state())
    run(world, 3)
    run(again, 3)
    assert np.array_equal(copy.positions, liquid.positions)
