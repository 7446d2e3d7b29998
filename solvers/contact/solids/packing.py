"""Packs the meshes of rigid links into the arrays that the narrow phase takes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...geometry import triangles as tri
from .arrays import (
    AXES,
    BOUND,
    BOX,
    CENTRE,
    GEOMETRY_WIDTH,
    HALF,
    MESH,
    RADIUS,
    SIZE,
    THICKNESS,
    TOLERANCE,
    Hulls,
    Solids,
)
from .classify import PRECISION, Fit, classify
from .meshes import join_meshes

_GRAZE = 5e-4  # Of the size.
_THIN_GRAZE = 0.02  # Of the thickness.
_MOST_ORIGINALS = 8  # With the same triangles, that a mesh is compared with.


class _Original(NamedTuple):
    """A mesh that has been classified."""

    fit: Fit
    ranges: tuple[int, ...]
    local: Array
    """(v, 3) its vertices in the shape's own frame."""


def pack_solids(meshes: Sequence[tuple[Array, Array]]) -> Solids:
    """Shape k is the (vertices, triangles) mesh k. Copies of a mesh, moved or turned, share the work and the tables."""
    originals: dict[bytes, list[_Original]] = {}
    equals: dict[tuple[bytes, bytes], int] = {}
    hulls, concave = [], []
    vertex_count = face_count = 0
    kinds, ranges = np.zeros(len(meshes), np.int32), np.zeros((len(meshes), MESH + 1), np.int32)
    geometry = np.zeros((len(meshes), GEOMETRY_WIDTH))
    for index, (vertices, triangles) in enumerate(meshes):
        topology = triangles.tobytes()
        if (equal := equals.setdefault((topology, vertices.tobytes()), index)) < index:
            kinds[index], geometry[index], ranges[index] = kinds[equal], geometry[equal], ranges[equal]
            continue
        vertices, triangles, _ = tri.compact(np.asarray(vertices, np.float64), triangles)
        alike = originals.setdefault(topology, [])
        for original in alike[-_MOST_ORIGINALS:]:
            if fit := _as_copy(original, vertices):
                ranges[index] = original.ranges
                break
        else:
            fit = classify(vertices, triangles)
            if fit.hull:
                hulls.append(fit.hull)
                vertex_end, face_end = vertex_count + len(fit.hull.vertices), face_count + len(fit.hull.normals)
                ranges[index, :MESH] = vertex_count, vertex_end, face_count, face_end
                vertex_count, face_count = vertex_end, face_end
            elif fit.mesh:
                ranges[index, MESH] = len(concave)
                concave.append(fit.mesh)
            if fit.kind != BOX or len(vertices) > 8:
                alike.append(_Original(fit, tuple(ranges[index]), (vertices - fit.centre) @ fit.axes))
        kinds[index], row = fit.kind, geometry[index]
        row[CENTRE : CENTRE + 3], row[AXES : AXES + 9], row[HALF : HALF + 3] = fit.centre, fit.axes.ravel(), fit.half
        size = 2 * (max(fit.half) + fit.radius)
        row[RADIUS], row[BOUND], row[SIZE], row[THICKNESS] = fit.radius, fit.bound, size, fit.thickness
        row[TOLERANCE] = max(min(_GRAZE * size, _THIN_GRAZE * fit.thickness), 0.01 * _GRAZE * size)
    return Solids(kinds, geometry, ranges, _join_hulls(hulls), join_meshes(concave))


def _as_copy(original: _Original, vertices: Array) -> Fit | None:
    """The original's shape where these vertices have it, if they are a rigid copy (Kabsch 1976)."""
    mean, own_mean = vertices.mean(axis=0), original.local.mean(axis=0)
    left, _, right = np.linalg.svd((vertices - mean).T @ (original.local - own_mean))
    left[:, 2] *= np.sign(np.linalg.det(left @ right))
    axes = left @ right
    centre = mean - axes @ own_mean
    if np.abs(original.local @ axes.T + centre - vertices).max() > 0.1 * PRECISION * original.fit.bound:
        return None
    return original.fit._replace(centre=centre, axes=axes)


def _join_hulls(parts: Sequence[Hulls]) -> Hulls:
    rings, loops = [np.zeros((0, 2), np.int32)], [np.zeros(0, np.int32)]
    ring_starts, loop_starts = [np.zeros(1, np.int32)], [np.zeros(1, np.int32)]
    vertex_count = face_count = 0
    for part in parts:
        rings.append(part.rings + np.array([vertex_count, face_count], np.int32))
        loops.append(part.loops + np.int32(vertex_count))
        ring_starts.append(part.ring_starts[1:] + ring_starts[-1][-1])
        loop_starts.append(part.loop_starts[1:] + loop_starts[-1][-1])
        vertex_count, face_count = vertex_count + len(part.vertices), face_count + len(part.normals)
    return Hulls(
        np.ascontiguousarray(np.concatenate([np.zeros((0, 3)), *(part.vertices for part in parts)])),
        np.concatenate(ring_starts),
        np.ascontiguousarray(np.concatenate(rings)),
        np.ascontiguousarray(np.concatenate([np.zeros((0, 3)), *(part.normals for part in parts)])),
        np.concatenate(loop_starts),
        np.concatenate(loops),
    )
