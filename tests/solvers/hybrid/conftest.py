import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry import primitives


@pytest.fixture
def arm():
    """Makes two links of 8 g and 0.2 m, along x from (0, 0, 0.3), with an elbow about z."""

    def make(**options):
        bar = [ps.Shape(*primitives.box((0, -0.01, -0.01), (0.2, 0.01, 0.01)))]
        elbow = np.eye(4)
        elbow[0, 3] = 0.2
        links = [ps.Link(name, shapes=bar, mass=0.008) for name in ("upper", "lower")]
        joints = [ps.Joint("elbow", "revolute", "upper", "lower", origin=elbow)]
        return ps.Robot(links, joints, position=(0, 0, 0.3), **options)

    return make


@pytest.fixture
def flesh():
    return ps.Elastic(1e4, 0.45, 1000, damping=5)
