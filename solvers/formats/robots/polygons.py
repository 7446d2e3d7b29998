"""What the readers of meshes share: placing a part, and triangulating polygons as fans or by ear clipping."""

import numpy as np

from ...core.checks import Array
from ...core.limits import MAX_TRIANGLES, refuse_past
from ..scanner import COARSER, damaged

Part = tuple[Array, Array, tuple[float, ...] | None]
"""Vertices, triangles, and a colour if there is one."""
MOST_NODES = 10_000  # In a file's scene.
_MOST_CORNERS_TO_CLIP = 500


def placed(vertices: Array, triangles: Array, placement: Array) -> tuple[Array, Array]:
    """A mesh under a 4 x 4 matrix. It still faces outward if that mirrors it."""
    is_mirrored = np.linalg.det(placement[:3, :3]) < 0
    return vertices @ placement[:3, :3].T + placement[:3, 3], triangles[:, ::-1] if is_mirrored else triangles


def triangulate(vertices: Array, corners: Array, sizes: Array) -> Array:
    """(t, 3) for polygons of `sizes` corners each, listed one after another. Lines and points are left out."""
    if (sizes < 0).any() or sizes.sum() != len(corners):
        raise damaged("Its faces do not add up to the corners that it lists")
    if len(corners) and not 0 <= corners.min() <= corners.max() < len(vertices):
        raise damaged("A face uses a vertex that is not defined")
    counts = np.maximum(sizes - 2, 0)
    refuse_past(MAX_TRIANGLES, counts.sum(), "triangles", COARSER)
    faces = np.repeat(np.arange(len(sizes), dtype=np.int64), counts)
    starts, first_triangles = np.cumsum(sizes, dtype=np.int64) - sizes, np.cumsum(counts, dtype=np.int64) - counts
    second = starts[faces] + np.arange(len(faces), dtype=np.int64) - first_triangles[faces] + 1
    triangles = corners[np.column_stack([starts[faces], second, second + 1])]
    if sizes.max(initial=0) > 3:
        a, b, c = vertices[triangles.T]
        areas, normals = np.cross(b - a, c - a), np.zeros((len(sizes), 3))
        np.add.at(normals, faces, areas)
        for face in np.unique(faces[(areas * normals[faces]).sum(axis=1) < 0]):
            if sizes[face] <= _MOST_CORNERS_TO_CLIP:
                ring = corners[starts[face] : starts[face] + sizes[face]]
                triangles[first_triangles[face] :][: counts[face]] = ring[_clip_ears(vertices[ring], normals[face])]
    return triangles.astype(np.int32)


def _clip_ears(points: Array, normal: Array) -> Array:
    """For a concave polygon, where a fan would fold over."""
    ring = list(range(len(points)))
    triangles: list[list[int]] = []
    while len(ring) > 2:
        for _ in ring:
            ear = points[ring[:3]]
            inward = np.cross(normal, np.roll(ear, -1, axis=0) - ear)
            depths = np.einsum("pkd,kd->pk", points[ring[3:], None] - ear, inward)
            if inward[0] @ (ear[2] - ear[0]) > 0 and not (depths >= 0).all(axis=1).any():
                break
            ring = [*ring[1:], ring[0]]
        else:
            return np.array(triangles + [[ring[0], ring[k], ring[k + 1]] for k in range(1, len(ring) - 1)], np.int64)
        triangles.append(ring[:3])
        del ring[1]
    return np.array(triangles, np.int64)
