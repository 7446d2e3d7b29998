"""Keeps the surface of particles on the same side of walls as they are."""

from collections.abc import Iterable

import numpy as np

from ...core.checks import Array
from ..primitives import join
from ..triangles import area_vectors, unit
from .bvh import TriangleBvh

CLEARANCE = 0.05
"""In particle spacings: enough that a surface does not flicker through the face that it lies on."""
NEAREST_PARTICLE = ".nearest"
"""A name under which to carry the particles' numbers to their surface, to find its homes."""
_SLIDES = 3  # As many walls meet in a corner.

Mesh = tuple[Array, Array]


def confine(points: Array, homes: Array, walls: Iterable[Mesh], gap: float, solids: Iterable[Mesh] = ()) -> None:
    """Moves those of (n, 3) `points` that lie beyond a wall, as seen from their (n, 3) `homes`, to `gap` short of it.

    `walls` are meshes, open or closed, and both sides of a face count. `solids` are closed, outward meshes that a point
    may enter but not leave. It goes back along the face's normal, so that the edge of what is held stays smooth.
    """
    if not len(points):
        return
    lower, upper = points.min(axis=0) - gap, points.max(axis=0) + gap
    near = [(vertices, _within(vertices, faces, lower, upper)) for vertices, faces in walls]
    near += [(vertices, faces[:, ::-1]) for vertices, faces in near]
    near += [(vertices, _within(vertices, faces, lower, upper)) for vertices, faces in solids]
    if not (near := [mesh for mesh in near if len(mesh[1])]):
        return
    vertices, faces = join(*near)
    tree, rows = TriangleBvh(vertices, faces), np.arange(len(points), dtype=np.int64)
    for slide in range(_SLIDES + 1):
        paths = points[rows] - homes[rows]
        paths += gap / 2 * unit(paths)
        shares = tree.back_face_distances(homes[rows], paths, 1.0)
        is_cut = shares < 1
        rows, paths = rows[is_cut], paths[is_cut] * shares[is_cut, None]
        hits = homes[rows] + paths
        if slide == _SLIDES:
            points[rows] = hits - np.minimum(gap, np.linalg.norm(paths, axis=1, keepdims=True) / 2) * unit(paths)
        else:
            normals = unit(area_vectors(vertices, faces[tree.closest(hits)[0]]))
            normals *= np.sign(np.einsum("nd,nd->n", normals, paths))[:, None]
            points[rows] -= normals * (np.einsum("nd,nd->n", points[rows] - hits, normals) + gap)[:, None]


def _within(vertices: Array, faces: Array, lower: Array, upper: Array) -> Array:
    """The faces whose boxes meet this one."""
    return faces[((vertices >= lower)[faces].any(axis=1) & (vertices <= upper)[faces].any(axis=1)).all(axis=1)]
