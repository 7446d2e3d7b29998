"""Carries pins from a mesh's vertices to the particles that fill it."""

import numpy as np
from scipy.spatial import cKDTree

from ..core.checks import Array
from ..geometry.queries.bvh import TriangleBvh

_DEPTH = 1.5  # In spacings. Any less leaves gaps in the held layer.


def pinned_particles(particles: Array, spacing: float, vertices: Array, triangles: Array, pinned: Array) -> Array:
    """The particles to hold so that the `pinned` vertices stay put, and with them the edges and faces between them."""
    held = np.zeros(len(vertices), bool)
    held[pinned] = True
    faces = triangles[held[triangles].any(axis=1)]
    chosen = np.zeros(len(particles), bool)
    chosen[cKDTree(particles).query(vertices[pinned])[1]] = True
    if len(faces):
        # A face with free corners collapses to its pinned edge or vertex.
        pinned_corners = faces[np.arange(len(faces), dtype=np.int64), held[faces].argmax(axis=1)]
        collapsed = np.where(held[faces], faces, pinned_corners[:, None])
        chosen |= TriangleBvh(vertices, collapsed).closest(particles)[2] < _DEPTH * spacing
    return np.flatnonzero(chosen)
