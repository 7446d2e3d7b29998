import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box
from pliant.solvers.geometry.triangles import cone_volumes


@pytest.fixture
def tank():
    """tank(size, filled, ...) gives a world and its liquid, in a box from the origin, filled from the origin."""

    def tank(size, filled=None, *, dt=1 / 24, gravity=(0, 0, -9.81), **options):
        world = ps.World(dt=dt, gravity=gravity)
        liquid = world.add(ps.Liquid((0, 0, 0), size, **options))
        if filled is not None:
            liquid.fill(*box((0, 0, 0), filled))
        return world, liquid

    return tank


@pytest.fixture
def run():
    def run(world, steps):
        for _ in range(steps):
            world.step()

    return run


@pytest.fixture
def surface_volume():
    def surface_volume(liquid):
        vertices, triangles = liquid.surface()
        return cone_volumes(vertices, triangles, vertices.mean(axis=0)).sum()

    return surface_volume


@pytest.fixture
def table(shared_data):
    def table(name):
        lines = (shared_data / "reference" / name).read_text().splitlines()
        return np.genfromtxt([line for line in lines if not line.startswith("#")], delimiter=",", names=True)

    return table
