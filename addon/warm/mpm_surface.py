"""Puts a surface on a block of particles."""

import numpy as np

from ... import solvers


def warm() -> None:
    points = np.indices((6, 6, 6), float).reshape(3, -1).T
    solvers.surface_particles(points, 1.0, points)
