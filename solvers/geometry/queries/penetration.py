"""Finds the particles that penetrate a surface that may be open."""

import numpy as np
from scipy.spatial import KDTree

from ...core.checks import Array
from .. import triangles as tri
from .bvh import TriangleBvh

_DEEPEST = 0.12  # Of the cloud's longest side.
_LARGEST_SHARE = 0.2  # Of its particles.
_SAMPLE = 50_000


def penetrating_points(points: Array, spacing: float, vertices: Array, triangles: Array) -> Array:
    """The indices of the (n, 3) `points` that a surface separates from the rest of them.

    Empty if it separates many or cuts deep, as a blade does.
    """
    if (stride := len(points) // _SAMPLE) > 2:  # Most clouds are clear, and a sample shows that quickly.
        found = penetrating_points(points[::stride], spacing * stride ** (1 / 3), vertices, triangles)
        if not len(found):
            return found
    depth = _DEEPEST * np.ptp(points, axis=0).max()
    reach = 2 * depth + spacing
    near = np.flatnonzero(((points > vertices.min(axis=0) - reach) & (points < vertices.max(axis=0) + reach)).all(1))
    if not len(near) or not len(triangles):
        return near[:0]
    offsets, above, below = _sides(points[near], vertices, triangles)
    if not above.any() or not below.any():
        return near[:0]
    beyond, rest = (below, above) if below.sum() < above.sum() else (above, below)
    # A point penetrates only if the rest lies just across the surface from it, unlike one that hangs outside a cup.
    projections = (points[near] - offsets)[beyond]
    beyond[beyond] = np.isfinite(KDTree(points[near[rest]]).query(projections, distance_upper_bound=2 * spacing)[0])
    slight = tri.lengths(offsets)[beyond].max(initial=0) <= depth and beyond.sum() <= _LARGEST_SHARE * len(points)
    return near[beyond & slight]


def _sides(points: Array, vertices: Array, triangles: Array) -> tuple[Array, Array, Array]:
    """Each point's offset from the surface, and whether it is in front of it or behind. Past a rim it is neither."""
    faces, weights, distances = TriangleBvh(vertices, triangles).closest(points)
    offsets = points - np.einsum("pk,pkd->pd", weights, vertices[triangles[faces]])
    heights = np.einsum("pd,pd->p", offsets, tri.unit(tri.area_vectors(vertices, triangles))[faces])
    over_a_face = np.abs(heights) >= 0.7 * distances
    return offsets, over_a_face & (heights > 0), over_a_face & (heights <= 0)
