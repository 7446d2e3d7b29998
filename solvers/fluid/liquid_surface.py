"""The surface of a liquid's particles."""

import numpy as np

from ..checks import Array
from ..geometry.surfacing import surface_particles
from .grid import Grid
from .layout import PAD
from .particles import Particles


def liquid_surface(grid: Grid, particles: Particles, smoothing: float) -> tuple[Array, Array, Array]:
    """Vertices, triangles and vertex velocities, in world space. It is made in cells, where the box is upright."""
    bounds = np.full(3, PAD), PAD + np.array(grid.counts)
    vertices, triangles, velocities = surface_particles(
        particles.positions, 0.5, particles.velocities, bounds=bounds, smoothing=smoothing
    )
    return grid.to_world(vertices), triangles, velocities @ grid.rotation.T.astype(np.float32)
