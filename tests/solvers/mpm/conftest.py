import numpy as np
import pytest
from pliant import solvers as ps


@pytest.fixture
def block():
    """Makes a box of particles on a lattice."""

    def make(material, lower, upper, spacing=0.01, *, jitter=0.0, **options):
        counts = np.round(np.subtract(upper, lower) / spacing).astype(int)
        places = np.indices(counts).reshape(3, -1).T + 0.5
        places += np.random.default_rng(0).uniform(-1, 1, places.shape) * jitter
        return ps.MpmBody(lower + spacing * places, spacing**3, material, **options)

    return make


@pytest.fixture
def sheet():
    """Makes a square collider that faces along an axis."""

    def make(axis=2, at=0.0, friction=0.5, size=10.0):
        corners = np.array([[-size, -size, at], [size, -size, at], [size, size, at], [-size, size, at]])
        return ps.Collider(np.roll(corners, axis + 1, axis=1), [[0, 1, 2], [0, 2, 3]], friction=friction)

    return make


@pytest.fixture
def run():
    def advance(world, seconds):
        for _ in range(round(seconds / world.dt)):
            world.step()

    return advance


@pytest.fixture
def jelly():
    return ps.Elastic(3e4, 0.3, 1000)
