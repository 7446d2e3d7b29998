import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.fluid.grid.layout import PAD, padded_shape
from pliant.solvers.fluid.grid.runs import covering_runs
from pliant.solvers.fluid.pressure import multigrid_kernels as kernels
from pliant.solvers.fluid.pressure.levels import DIRICHLET
from pliant.solvers.fluid.pressure.multigrid import Multigrid
from pliant.solvers.geometry.primitives import box, sphere
from scipy import sparse


def slope(low, high):
    """A solid whose top rises from `low` at x = 0 to `high` at x = 1."""
    vertices, triangles = box((-0.1, -0.1, -1), (1.1, 1.1, 0))
    vertices[4:, 2] = low + (high - low) * vertices[4:, 0]
    return vertices, triangles


@pytest.mark.parametrize("sealed", [False, True])
def test_the_true_residual_of_a_ragged_problem_meets_the_tolerance(sealed):
    counts, random = (21, 14, 17), np.random.default_rng(1)
    solver = Multigrid(counts)
    wet = np.zeros(padded_shape(counts), bool)
    planes = np.zeros((4, *wet.shape), np.float32)
    wet[tuple(slice(PAD, PAD + count) for count in counts[::-1])] = True
    wet[:, :, PAD + 9] = False  # Two regions.
    cells, size = np.flatnonzero(wet), wet.size
    matrix = sparse.csr_matrix((size, size))
    for axis, stride in enumerate((1, wet.shape[2], wet.shape[2] * wet.shape[1])):
        planes[axis] = random.uniform(0.2, 1, wet.shape) * (wet & np.roll(wet, 1, 2 - axis))
        difference = sparse.eye(size) - sparse.eye(size, k=-stride)
        matrix += difference.T @ sparse.diags(planes[axis].ravel().astype(float)) @ difference
    if not sealed:
        planes[DIRICHLET, PAD] = random.uniform(1, 50, wet.shape[1:]) * wet[PAD]
    matrix += sparse.diags(planes[DIRICHLET].ravel().astype(float))
    rhs = np.zeros(size)
    rhs[cells] = random.normal(1, 1, len(cells))

    solver.begin(runs := covering_runs(counts))
    stored = (runs[:, None] + np.arange(8)).ravel()
    slots, solution = solver.finest.slots_of(stored), np.zeros(size)
    solver.finest.field[:4, slots] = planes.reshape(4, -1)[:, stored]
    solver.prepare()
    solver.cg_vectors[kernels.RESIDUAL, slots] = rhs[stored]
    list(solver.solve(1e-6))
    solution[stored] = solver.cg_vectors[kernels.SOLUTION, slots]

    for region in (cells[cells % wet.shape[2] < PAD + 9], cells[cells % wet.shape[2] > PAD + 9]):
        rhs[region] -= sealed * rhs[region].mean()
    assert np.linalg.norm(matrix @ solution - rhs) <= 1e-6 * np.linalg.norm(rhs)
    assert solver.iterations <= 15


@pytest.mark.parametrize(("resolution", "steps"), [(32, 24), (64, 8), (128, 1)])
def test_the_dam_break_takes_at_most_fifteen_iterations_at_any_size(tank, resolution, steps, measured):
    world, liquid = tank((2, 2, 2), (0.8, 2, 1.2), resolution=resolution)
    counts = []
    for _ in range(steps):
        world.step()
        counts.append(liquid.stats["pressure_iterations"])
        assert counts[-1] > 0 and liquid.stats["pressure_residual"] <= 1e-6
    measured(f"Dam break at {resolution}³: most pressure iterations to a residual of 1e-6", max(counts), at_most=15)


@pytest.mark.parametrize("level", [0.5, 11.5 / 24])
@pytest.mark.parametrize("floor", ["flat", "solid slope", "sloping sheet"])
def test_a_still_tank_stays_still_with_hydrostatic_pressure(tank, run, floor, level, measured):
    world, liquid = tank((1, 0.25, 1), (1, 0.25, level), resolution=24, density=800)
    if floor != "flat":
        vertices, triangles = slope(0.02, 0.3)
        world.add(ps.Collider(vertices, triangles if floor == "solid slope" else triangles[2:4]))
    run(world, 48)
    measured("Still tank, on flat and sloping floors: top speed", np.abs(liquid.velocities).max(), "m/s", at_most=2e-3)
    depths = level - (np.arange(4, 24) + 0.5) / 24
    error = np.abs(liquid.pressure[3, 2, 4:] / (800 * 9.81) - np.maximum(depths, 0)).max()
    measured("Still tank, on flat and sloping floors: error of the pressure head", 1000 * error, "mm", at_most=1)


def test_a_beach_stays_still(tank):
    world, liquid = tank((1, 0.25, 1), (1, 0.25, 0.47), resolution=24)
    world.add(ps.Collider(*slope(0.02, 0.8)))
    top_speeds = []
    for _ in range(48):
        world.step()
        top_speeds.append(np.abs(liquid.velocities).max())
    assert np.median(top_speeds) < 0.01  # Now and then a cell at the shore runs dry, and twitches.
    assert (liquid.positions[:, 2] > 0.02 + 0.78 * liquid.positions[:, 0]).all()


def test_a_full_sealed_tank_solves(tank, run):
    world, liquid = tank((1, 1, 1), (1, 1, 1), resolution=16)
    world.add(ps.Collider(*sphere(0.25, centre=(0.5, 0.5, 0.5))))
    run(world, 5)
    assert liquid.stats["pressure_residual"] <= 1e-6
    assert np.abs(liquid.velocities).max() < 1e-3
    assert np.diff(liquid.pressure[1, 1]) == pytest.approx(-9810 / 16, rel=1e-3)


def test_a_rising_floor_lifts_the_liquid_and_adds_to_its_pressure(tank):
    world, liquid = tank((0.5, 0.5, 1), (0.5, 0.5, 0.5), resolution=16, dt=0.01)
    vertices, triangles = box((-1, -1, -1), (2, 2, 0.125))
    floor = world.add(ps.Collider(vertices, triangles))
    for step in range(1, 31):
        floor.move_to(vertices + np.array([0, 0, 0.5 * 4 * (0.01 * step) ** 2]))
        world.step()
    assert liquid.momentum / liquid.mass == pytest.approx([0, 0, 4 * 0.295], abs=0.01)
    assert np.diff(liquid.pressure[4, 4, 6:9]) == pytest.approx(-1000 * (9.81 + 4) / 16, rel=0.05)
