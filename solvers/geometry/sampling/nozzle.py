"""Sampling for emitters and sinks: an even stream of particles through an outline, and tests on particles."""

import math

import numpy as np
from scipy.spatial import cKDTree

from ...core.checks import Array
from ...core.errors import PliantError
from ...core.limits import MAX_PARTICLES, refuse_past
from ..queries.bvh import TriangleBvh
from .volume import TILE_SIDE, blue_noise_tile

_WIDEN = "Pour more slowly, or space the particles more widely."


class Nozzle:
    """An endless column of blue noise, `spacing` m apart, that fills the outline of a mesh seen along z."""

    def __init__(self, vertices: Array, triangles: Array, spacing: float) -> None:
        lower, upper = vertices[:, :2].min(axis=0), vertices[:, :2].max(axis=0)
        self._period = TILE_SIDE * spacing
        tiles = np.floor((upper - lower) / self._period) + 1
        refuse_past(MAX_PARTICLES, tiles.prod() * TILE_SIDE**3, "places to try for particles", _WIDEN)
        places = np.indices((int(tiles[0]), int(tiles[1]), 1), np.int64).reshape(3, -1).T
        corners = places * self._period + np.append(lower, 0)
        column = (corners[:, None] + blue_noise_tile() * spacing).reshape(-1, 3)
        flat = np.array([1.0, 1.0, 0.0])
        self._column = column[TriangleBvh(vertices * flat, triangles).closest(column * flat)[2] < 1e-6 * spacing]
        if not len(self._column):
            raise PliantError(f"The opening is too narrow for particles {spacing:g} m apart. Space them more closely.")

    def between(self, start: float, end: float) -> tuple[Array, Array]:
        """The particles from `start` to `end` m along the column: their (n, 2) x and y, and when, from 0 to 1."""
        refuse_past(MAX_PARTICLES, len(self._column) * (end - start) / self._period, "particles in a frame", _WIDEN)
        repeats = np.arange(math.floor(start / self._period), math.floor(end / self._period) + 1, dtype=np.int64)
        lengths = self._column[:, 2] + self._period * repeats[:, None]
        repeat, row = np.nonzero((lengths >= start) & (lengths < end))
        return self._column[row, :2], (lengths[repeat, row] - start) / (end - start or 1.0)


def crossing(vertices: Array, triangles: Array, starts: Array, ends: Array) -> Array:
    """(n,) whether each segment passes through the mesh, from either side."""
    if not len(starts):
        return np.zeros(0, bool)
    lower, upper = np.minimum(starts, ends).min(axis=0), np.maximum(starts, ends).max(axis=0)
    corners = vertices[triangles]
    near = triangles[((corners.max(axis=1) >= lower) & (corners.min(axis=1) <= upper)).all(axis=1)]
    if not len(near):
        return np.zeros(len(starts), bool)
    return TriangleBvh(vertices, np.vstack([near, near[:, ::-1]])).back_face_distances(starts, ends - starts, 1.0) < 1


def crowded(points: Array, others: Array, gap: float) -> Array:
    """(n,) whether each point has one of `others` within `gap`."""
    if len(points):
        others = others[((others > points.min(axis=0) - gap) & (others < points.max(axis=0) + gap)).all(axis=1)]
    if not len(points) or not len(others):
        return np.zeros(len(points), bool)
    return cKDTree(others).query(points, distance_upper_bound=gap)[0] < gap
