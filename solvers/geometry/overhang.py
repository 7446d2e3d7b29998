"""Finds the thin layer by which a cloud of particles pokes through a surface."""

import numpy as np
from scipy.spatial import KDTree

from ..checks import Array
from . import triangles as tri
from .tree import TriangleTree

_DEEPEST = 0.12  # Of the cloud's longest side.
_LARGEST_SHARE = 0.2  # Of its particles.
_SAMPLE = 50_000


def poking_through(points: Array, spacing: float, vertices: Array, triangles: Array) -> Array:
    """The indices of (n, 3) `points` beyond the surface from the rest. Empty if it cuts deep, as a blade does."""
    if (stride := len(points) // _SAMPLE) > 2:  # Most clouds are clear, and a sample shows that quickly.
        found = poking_through(points[::stride], spacing * stride ** (1 / 3), vertices, triangles)
        if not len(found):
            return found
    depth = _DEEPEST * np.ptp(points, axis=0).max()
    reach = 2 * depth + spacing
    near = np.flatnonzero(((points > vertices.min(axis=0) - reach) & (points < vertices.max(axis=0) + reach)).all(1))
    if not len(near) or not len(triangles):
        return near[:0]
    faces, weights, distances = TriangleTree(vertices, triangles).closest(points[near])
    offsets = points[near] - np.einsum("pk,pkd->pd", weights, vertices[triangles[faces]])
    normals = tri.unit(tri.area_vectors(vertices, triangles))[faces]
    heights = np.einsum("pd,pd->p", offsets, normals)
    over_a_face = np.abs(heights) >= 0.7 * distances  # Past a rim, there are no sides.
    above, below = over_a_face & (heights > 0), over_a_face & (heights <= 0)
    if not above.any() or not below.any():
        return near[:0]
    beyond, rest = (below, above) if below.sum() < above.sum() else (above, below)
    # What only hangs outside a cup has none of the rest just across the wall from it.
    feet = (points[near] - offsets)[beyond]
    beyond[beyond] = np.isfinite(KDTree(points[near[rest]]).query(feet, distance_upper_bound=2 * spacing)[0])
    slight = distances[beyond].max(initial=0) <= depth and beyond.sum() <= _LARGEST_SHARE * len(points)
    return near[beyond & slight]
