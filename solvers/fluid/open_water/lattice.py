"""Where the sea's particles start, and where the grid lies in the sea."""

import math
from collections.abc import Iterator

import numpy as np

from ...core.checks import Array
from ..grid.layout import PAD
from ..grid.mac_grid import MacGrid
from .waves import Sea

NUDGE = 2.3e-3
"""Cells by which the incoming lattice is shifted along x and y, so that a round speed lands no row just on a side."""
_INSET = 1e-3  # Cells that particles keep from the sides.
_PARTICLES_AT_ONCE = 2**19


def in_sea(grid: MacGrid, axis: int, cells: Array) -> Array:
    """Coordinates along an axis in m from the middle of the bed, for ones in cells from the box's corner."""
    return (cells - (axis < 2) * grid.counts[axis] / 2) * grid.spacing[axis]


def places_of(grid: MacGrid, x: Array, y: Array) -> Array:
    """(y × x, 2) in the sea, for all pairs of these coordinates in cells. x changes fastest, as in a field."""
    return np.stack(np.meshgrid(in_sea(grid, 0, x), in_sea(grid, 1, y)), axis=-1).reshape(-1, 2)


def samples(first: int, last: int) -> Array:
    """The middles of these half cells."""
    return np.arange(first, last, dtype=np.int64) / 2 + 0.25


def row_count(grid: MacGrid, depth: float) -> int:
    """How many layers of particles make up this depth, in m."""
    return min(round(2 * depth / grid.spacing[2]), 2 * grid.counts[2])


def particles(grid: MacGrid, sea: Sea) -> Iterator[Array]:
    """(n, 3) positions in cells, padding included, some layers at a time.

    The lattice of still water is carried along the waves' orbits. Cutting it off at the surface would leave terraces.
    """
    reach = np.abs(sea.potentials * sea.wavevectors.T / np.maximum(sea.frequencies, 1e-30)).sum(axis=1)
    beyond = [min(math.ceil(2 * reach[k] / grid.spacing[k]), 2 * max(grid.counts)) for k in range(2)]
    x, y = (samples(-beyond[k], 2 * grid.counts[k] + beyond[k]) for k in range(2))
    places, rows = places_of(grid, x, y), row_count(grid, sea.depth)
    layers, counts = max(1, _PARTICLES_AT_ONCE // len(places)), np.array(grid.counts, np.int64)
    for first in range(0, rows, layers):
        z = samples(first, min(first + layers, rows))
        points = np.stack(np.meshgrid(z, y, x, indexing="ij")[::-1], axis=-1).reshape(-1, 3)
        if len(sea.amplitudes):
            points += sea.displacements(places, in_sea(grid, 2, z)).reshape(-1, 3) / grid.spacing
            points = points[((points > 0) & (points < counts)).all(axis=1)]
        yield np.clip(points, _INSET, counts - _INSET) + PAD
