import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import tet_box


@pytest.fixture
def block():
    """Makes a soft box, 0.2 m on each side unless told otherwise."""

    def make(young=1e5, poisson=0.3, *, upper=(0.2, 0.2, 0.2), cells=(3, 3, 3), **material):
        return ps.FemBody(tet_box((0, 0, 0), upper, cells), ps.Elastic(young, poisson, 1000, **material))

    return make
