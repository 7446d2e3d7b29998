import numpy as np
import pytest
from pliant import solvers as ps
from scipy.optimize import fsolve


@pytest.mark.parametrize("actuation", [0.3, -0.15])
def test_a_free_cube_settles_at_the_closed_form_stretch(block, run, measured, actuation):
    material = ps.Muscle(3e4, 0.45, 1000, damping=80)
    mu, lam = material.shear_modulus, material.lame_lambda

    def stresses(stretches):
        along, across = stretches
        mean = lam * np.log(along * across**2) - mu
        return (mu + 3e4 * actuation) * along**2 + mean, mu * across**2 + mean

    along, across = fsolve(stresses, (1, 1))
    world = ps.World(gravity=(0, 0, 0))
    cube = world.add(block(material, (0, 0, 0), (0.1, 0.1, 0.1)))
    size = cube.positions.std(axis=0)
    cube.set_muscle(directions=(0, 2, 0))
    cube.set_actuation([actuation])
    run(world, 0.5)
    error = np.abs(cube.positions.std(axis=0) / size / (across, along, across) - 1).max()
    measured("MPM muscle cube: error of its stretch against the closed form", 100 * error, "%", at_most=5)


def test_a_pulsing_sphere_follows_genesis(shared_data, measured, plotted):
    reference = np.load(shared_data / "reference" / "muscle_sphere.npz")
    world = ps.World(dt=5e-4, gravity=(0, 0, 0), substeps=10, cell_size=1 / 64)
    sphere = world.add(ps.MpmBody(reference["particles"], 1e-6, ps.Muscle(3e4, 0.45, 1000)))
    heights = []
    for step in range(1000):
        sphere.set_actuation([0.2 * (0.5 + np.sin(0.01 * np.pi * step))])
        world.step()
        heights.append(np.ptp(sphere.positions[:, 2]))
    times, theirs = 5e-4 * np.arange(1, 1001), reference["z_extent"][1:]
    curves = {"Pliant": (times[::4], heights[::4]), "Genesis": (times[::25], theirs[::25])}
    plotted("A pulsing sphere of muscle", "Time (s)", "Height (m)", curves)
    error = np.abs(heights - theirs).max()
    measured("Muscle sphere: greatest difference of its height from Genesis's", 1000 * error, "mm", at_most=4)


def crawl(shared_data, floor):
    reference = np.load(shared_data / "reference" / "worm.npz")
    world = ps.World(dt=5e-4, gravity=(0, 0, -9.8), cell_size=1 / 64)
    world.add(floor)
    worm = world.add(ps.MpmBody(reference["particles"], 1e-6, ps.Muscle(5e5, 0.45, 1e4, groups=4)))
    worm.set_muscle(reference["groups"], (0, 1, 0))
    centres = [worm.centre_of_mass]
    for step in range(1000):
        worm.set_actuation([0, 0, 0, 0.5 + np.sin(0.005 * np.pi * step)])
        world.step()
        centres += [worm.centre_of_mass] * (step % 10 == 9)
    return worm, centres[0][1] - np.array(centres)[:, 1]


def test_the_worm_crawls(shared_data, sheet, measured, plotted):
    _, travel = crawl(shared_data, sheet(friction=5))
    plotted(
        "A worm's crawl",
        "Time (s)",
        "Distance (m)",
        {"Pliant": (np.linspace(0, 0.5, 101), travel), "Genesis": ([0.5], [0.148])},
    )
    measured("MPM worm: distance crawled, where Genesis's goes 0.148", travel[-1], "m", at_least=0.07, at_most=0.25)


def test_the_worm_stays_whole_on_a_slippery_floor(shared_data, sheet):
    worm, _ = crawl(shared_data, sheet(friction=0.1))
    assert np.ptp(worm.positions, axis=0).max() < 0.8
    assert np.linalg.norm(worm.velocities, axis=1).max() < 20


def test_bad_muscle_input_is_named(block, jelly):
    body = block(ps.Muscle(3e4, 0.3, 1000, groups=2), (0, 0, 0), (0.02, 0.02, 0.02))
    with pytest.raises(ps.PliantError, match="2 muscle groups"):
        body.set_actuation([1])
    with pytest.raises(ps.PliantError, match="out of range"):
        body.set_muscle(2)
    with pytest.raises(ps.PliantError, match="is zero"):
        body.set_muscle(0, (0, 0, 0))
    body.material = jelly
    with pytest.raises(ps.PliantError, match="no fibres"):
        body.set_actuation([1, 1])
