"""Packs the meshes of rigid links into the arrays that the narrow phase takes."""

from collections.abc import Iterable, Sequence

import numpy as np

from ...core.checks import Array
from ...core.steps import Steps
from .arrays import (
    AXES,
    BOUND,
    CENTRE,
    GEOMETRY_WIDTH,
    HALF,
    MESH,
    RADIUS,
    SIZE,
    THICKNESS,
    TOLERANCE,
    Hulls,
    Meshes,
    Solids,
)
from .classify import Fit, classify, classifying
from .meshes import join_meshes

_GRAZE = 5e-4  # Of the size.
_THIN_GRAZE = 0.02  # Of the thickness.
Fits = dict[tuple[bytes, bytes], Fit]


def fitting(meshes: Iterable[tuple[Array, Array]], fits: Fits) -> Steps[None]:
    """The slow part of `pack_solids`, ahead of it and in steps. It adds to `fits`."""
    for vertices, triangles in meshes:
        if (key := (triangles.tobytes(), vertices.tobytes())) not in fits:
            fits[key] = yield from classifying(np.array(vertices, np.float64), np.array(triangles, np.int32))
            yield


def pack_solids(meshes: Sequence[tuple[Array, Array]], fits: Fits | None = None) -> Solids:
    """Shape k is the (vertices, triangles) mesh k, and depends on no other. Equal meshes share the work and tables.

    All shapes are packed again whenever a body joins a world or leaves it, so `fits` keeps theirs for the next call.
    """
    fits = {} if fits is None else fits
    known = fits.copy()
    fits.clear()
    first_of: dict[tuple[bytes, bytes], int] = {}
    hulls: list[Hulls] = []
    concave: list[Meshes] = []
    vertex_count = face_count = 0
    kinds, ranges = np.zeros(len(meshes), np.int32), np.zeros((len(meshes), MESH + 1), np.int32)
    geometry = np.zeros((len(meshes), GEOMETRY_WIDTH))
    for index, (vertices, triangles) in enumerate(meshes):
        key = triangles.tobytes(), vertices.tobytes()
        if (equal := first_of.setdefault(key, index)) < index:
            kinds[index], geometry[index], ranges[index] = kinds[equal], geometry[equal], ranges[equal]
            continue
        fit = fits[key] = known.get(key) or classify(np.array(vertices, np.float64), np.array(triangles, np.int32))
        if fit.hull:
            hulls.append(fit.hull)
            vertex_end, face_end = vertex_count + len(fit.hull.vertices), face_count + len(fit.hull.normals)
            ranges[index, :MESH] = vertex_count, vertex_end, face_count, face_end
            vertex_count, face_count = vertex_end, face_end
        elif fit.mesh:
            ranges[index, MESH] = len(concave)
            concave.append(fit.mesh)
        kinds[index], row = fit.kind, geometry[index]
        row[CENTRE : CENTRE + 3], row[AXES : AXES + 9], row[HALF : HALF + 3] = fit.centre, fit.axes.ravel(), fit.half
        size = 2 * (max(fit.half) + fit.radius)
        row[RADIUS], row[BOUND], row[SIZE], row[THICKNESS] = fit.radius, fit.bound, size, fit.thickness
        row[TOLERANCE] = max(min(_GRAZE * size, _THIN_GRAZE * fit.thickness), 0.01 * _GRAZE * size)
    return Solids(kinds, geometry, ranges, _join_hulls(hulls), join_meshes(concave))


def _join_hulls(parts: Sequence[Hulls]) -> Hulls:
    rings: list[Array] = [np.zeros((0, 2), np.int32)]
    loops: list[Array] = [np.zeros(0, np.int32)]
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
