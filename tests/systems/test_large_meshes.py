"""Meshes of over 46,340 items, where a product of two indices overflows 32 bits. CI also runs these on Windows."""

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, tet_box
from pliant.solvers.mpm.grid.dimensions import CHUNKS
from pliant.solvers.mpm.grid.layout import balanced_edges

LARGEST_ROOT = 46_340
PLACES = [np.array([x, y, 0.05]) for x in (-4, -1.5, 1.5, 4) for y in (-4, -1.5, 1.5, 4)]


def fine_floor(cells=220):
    x, y = np.meshgrid(*[np.linspace(-5, 5, cells + 1)] * 2, indexing="ij")
    corners = np.arange(x.size).reshape(x.shape)[:-1, :-1].reshape(-1, 1)
    triangles = (corners + np.array([0, cells + 1, cells + 2, 0, cells + 2, 1])).reshape(-1, 3)
    assert x.size > LARGEST_ROOT
    return ps.Collider(np.column_stack([x.ravel(), y.ravel(), np.zeros(x.size)]), triangles)


def drop(bodies):
    world = ps.World(dt=1 / 24)
    for thing in (fine_floor(), *bodies):
        world.add(thing)
    for _ in range(8):
        world.step()


def test_rigid_cubes_stay_on_a_fine_floor():
    drop(cubes := [ps.RigidBody(*box(at, at + 0.5)) for at in PLACES])
    assert [cube.centre_of_mass[2] for cube in cubes] == pytest.approx([0.25] * 16, abs=0.01)


def test_soft_cubes_stay_on_a_fine_floor():
    drop(
        cubes := [ps.FemBody(tet_box(at, at + 0.2, (1, 1, 1)), ps.Elastic(1e6, 0.3, 1000, damping=5)) for at in PLACES]
    )
    assert [cube.centre_of_mass[2] for cube in cubes] == pytest.approx([0.1] * 16, abs=0.03)


def test_a_soft_body_of_many_nodes_hangs_from_its_pins():
    mesh = tet_box((0, 0, 0), (4, 4, 0.1), (153, 153, 1))
    world = ps.World(dt=1 / 24, integrator="backward_euler")
    slab = world.add(ps.FemBody(mesh, ps.Elastic(1e6, 0, 1000), self_collision=False))
    top = mesh.points[:, 2] > 0.05
    slab.pin(np.flatnonzero(top))
    world.step()
    assert len(mesh.points) > LARGEST_ROOT
    sag = -slab.positions[~top, 2]
    assert np.abs(sag / (1000 * 9.81 * 0.1**2 / 2e6) - 1).mean() < 0.05


def test_particles_are_shared_evenly_among_threads_however_many_they_are():
    edges = balanced_edges(np.full(4800 * CHUNKS, 2**14, np.int32))
    assert np.diff(edges).tolist() == [4800] * CHUNKS
