import numpy as np
import pytest
from pliant import solvers as ps
from scipy.optimize import fsolve


@pytest.mark.parametrize("actuation", [0.3, -0.15])
def test_a_free_cube_settles_at_the_closed_form_stretch(block, run, actuation):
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
    assert cube.positions.std(axis=0) / size == pytest.approx((across, along, across), rel=0.05)


def test_a_pulsing_sphere_follows_genesis(shared_data):
    reference = np.load(shared_data / "reference" / "muscle_sphere.npz")
    world = ps.World(dt=5e-4, gravity=(0, 0, 0), substeps=10, cell_size=1 / 64)
    sphere = world.add(ps.MpmBody(reference["particles"], 1e-6, ps.Muscle(3e4, 0.45, 1000)))
    heights = []
    for step in range(1000):
        sphere.set_actuation([0.2 * (0.5 + np.sin(0.01 * np.pi * step))])
        world.step()
        heights.append(np.ptp(sphere.positions[:, 2]))
    assert np.abs(heights - reference["z_extent"][1:]).max() < 0.004


def crawl(shared_data, floor):
    reference = np.load(shared_data / "reference" / "worm.npz")
    world = ps.World(dt=5e-4, gravity=(0, 0, -9.8), cell_size=1 / 64)
    world.add(floor)
    worm = world.add(ps.MpmBody(reference["particles"], 1e-6, ps.Muscle(5e5, 0.45, 1e4, groups=4)))
    worm.set_muscle(reference["groups"], (0, 1, 0))
    start = worm.centre_of_mass
    for step in range(1000):
        worm.set_actuation([0, 0, 0, 0.5 + np.sin(0.005 * np.pi * step)])
        world.step()
    return worm, worm.centre_of_mass - start


def test_the_worm_crawls(shared_data, sheet):
    _, travel = crawl(shared_data, sheet(friction=5))
    assert 0.07 <= -travel[1] <= 0.25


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
