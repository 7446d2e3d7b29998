"""Small soft bodies and colliders for tests, and ways to run them."""

import numpy as np
import pliant.solvers as ps
import pytest
from pliant.solvers.geometry.primitives import sphere, tet_box
from scene_trials.checker import Checker, Subject
from scene_trials.crossings import why_toolkit_cannot_run


def grid(side, cells=1, height=0.0):
    """A level square about the z axis."""
    x, y = np.meshgrid(*[np.linspace(-side / 2, side / 2, cells + 1)] * 2)
    corners = (np.arange(cells)[:, None] * (cells + 1) + np.arange(cells)).ravel()
    quads = corners[:, None] + [0, 1, cells + 2, cells + 1]
    return np.column_stack([x.ravel(), y.ravel(), np.full(x.size, height)]), quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def horseshoe(upper, cells):
    """A box from the origin, with a slot that leaves one cell above it, below it and at its end by x = 0."""
    mesh = tet_box((0, 0, 0), upper, cells)
    x, _, z = (mesh.points[mesh.tets].mean(axis=1) / upper * cells).T
    nodes, tets = np.unique(mesh.tets[(x < 1) | (z < 1) | (z > cells[2] - 1)], return_inverse=True)
    return ps.TetMesh(mesh.points[nodes], tets.reshape(-1, 4))


def named(name, thing):
    thing.name = name
    return thing


def brick(centre, sides=(0.3, 0.24, 0.18), young=2e5, density=1000, cells=(3, 2, 2), **material):
    mesh = tet_box(np.subtract(centre, np.divide(sides, 2)), np.add(centre, np.divide(sides, 2)), cells)
    return ps.FemBody(mesh, ps.Elastic(young, 0.35, density, **material))


def ball(centre, radius, young=5e4, **material):
    mesh = ps.tetrahedralize(*sphere(radius, centre=centre, segments=12), target_tets=250)
    return ps.FemBody(mesh, ps.Elastic(young, 0.35, 1000, **material))


def world_of(*things, **settings):
    world = ps.World(**{"dt": 1 / 30} | settings)
    for thing in things:
        world.add(thing)
    return world


def run(world, steps):
    for _ in range(steps):
        world.step()


def checker_of(world):
    """The independent checker, from the world as it is now."""
    if reason := why_toolkit_cannot_run():
        pytest.skip(reason)

    def subjects(kind, **traits):
        return [Subject(t.name, t, np.ptp(t.surface()[0], axis=0).max(), **traits) for t in world.things(kind)]

    bodies, colliders = subjects(ps.FemBody, soft=True), subjects(ps.Collider, solid=False)
    return Checker(bodies, colliders, dt=world.dt, gravity=-world.gravity[2], rest_time=0.3)


def run_checked(world, steps, before_step=lambda: None, *, squeezes=False):
    """No frame may have a crossing, a body that has gone through something, or energy from nowhere.

    Colliders that push from opposite sides do work with no net impulse, so energy is not judged if one `squeezes`.
    """
    checker = checker_of(world)
    for _ in range(steps):
        before_step()
        world.step()
        checker.check()
    faults = [str(fault) for cause, fault in checker.faults.items() if not (squeezes and cause == "energy")]
    assert not faults, faults + world.notices
