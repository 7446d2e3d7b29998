import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box


@pytest.fixture
def run():
    """Step some things in a new world for a while, and return the world."""

    def run(*things, seconds, **settings):
        world = ps.World(**settings)
        for thing in things:
            world.add(thing)
        for _ in range(round(seconds / world.dt)):
            world.step()
        return world

    return run


@pytest.fixture
def chain():
    """A robot of bars 0.5 m long and 1 kg, end to end along x, with one joint for each dict of settings."""

    def chain(*joints, **settings):
        bar = ps.Shape(*box((0, -0.025, -0.025), (0.5, 0.025, 0.025)))
        links = [ps.Link("link0", mass=1.0, inertia=0.01 * np.eye(3))]
        links += [ps.Link(f"link{k + 1}", shapes=[bar], density=800) for k in range(len(joints))]
        end = np.eye(4)
        end[0, 3] = 0.5
        described = [
            ps.Joint(
                f"joint{k}",
                parent=f"link{k}",
                child=f"link{k + 1}",
                **{"kind": "revolute", "axis": (0, 1, 0), "origin": end if k else np.eye(4)} | joint,
            )
            for k, joint in enumerate(joints)
        ]
        return ps.Robot(links, described, **settings)

    return chain


@pytest.fixture
def floor():
    """A collider of 40 m square at z = 0."""

    def floor(friction=0.5, **settings):
        corners = [(-20, -20, 0), (20, -20, 0), (20, 20, 0), (-20, 20, 0)]
        return ps.Collider(corners, [(0, 1, 2), (0, 2, 3)], friction=friction, **settings)

    return floor
