"""Continuous tests of moving points against moving triangles, and the inside of a mesh from pose to pose.

All motion is in straight lines, from time 0 to time 1. A swept triangle is a row of 18: its corners at each end.
"""

import numpy as np

from ...core.checks import Array
from ...kernels.jit import inlined, kernel
from ...kernels.vector import Vector, cross, dot, minus, plus_times
from .. import triangles as tri
from .bvh import Bvh, contiguous_float64
from .bvh_kernels import CHILD, END_ITEM, FIRST_ITEM, vector_at
from .interior import CappedMesh, Interior

NEVER = 2.0
"""The time of a crossing that does not happen."""

CHORD_TURN = 0.25
"""In rad: how far a mesh may turn while its vertices are taken to go straight."""

_SPANS = 3  # A cubic has up to three roots.
_HALVINGS = 8
_OVERLAP = 1e-6  # Of a triangle, which closes the cracks between neighbours.


def first_crossings(before: Array, after: Array, triangles: Array, starts: Array, ends: Array) -> Array:
    """(n,) when each point, on its way from `starts` to `ends`, first passes through the mesh, or `NEVER`.

    Meanwhile the mesh's (v, 3) vertices go from `before` to `after`.
    """
    times = np.full(len(starts), NEVER)
    if len(starts) and len(triangles):
        tree = Bvh(np.vstack([before, after]), np.hstack([triangles, triangles + len(before)]))
        paths = contiguous_float64(starts), contiguous_float64(ends)
        _find_crossings(tree.boxes, tree.nodes, tree.corners, *paths, tree.stack, times)
    return times


@inlined
def crossing_time(swept: Array, item: int, start: Vector, end: Vector) -> float:
    """When a point first passes through a swept triangle: a root of the cubic volume that they span (Provot 1997)."""
    first, last = vector_at(swept, item, 0), vector_at(swept, item, 9)
    p, u, v = minus(start, first), minus(vector_at(swept, item, 3), first), minus(vector_at(swept, item, 6), first)
    dp = minus(minus(end, last), p)
    du, dv = minus(minus(vector_at(swept, item, 12), last), u), minus(minus(vector_at(swept, item, 15), last), v)
    n0, n1, n2 = cross(u, v), plus_times(cross(u, dv), 1.0, cross(du, v)), cross(du, dv)
    c0, c1, c2, c3 = dot(p, n0), dot(p, n1) + dot(dp, n0), dot(p, n2) + dot(dp, n1), dot(dp, n2)
    for span in range(_SPANS):
        early, late = span / _SPANS, (span + 1) / _SPANS
        above, below = c0 + early * (c1 + early * (c2 + early * c3)), c0 + late * (c1 + late * (c2 + late * c3))
        if (above > 0) == (below > 0):
            continue
        for _ in range(_HALVINGS):
            time = (early + late) / 2
            height = c0 + time * (c1 + time * (c2 + time * c3))
            if (height > 0) == (above > 0):
                early, above = time, height
            else:
                late, below = time, height
        time = early + (late - early) * above / (above - below)
        point, side, other = plus_times(p, time, dp), plus_times(u, time, du), plus_times(v, time, dv)
        normal = cross(side, other)
        area, b, c = dot(normal, normal), dot(cross(point, other), normal), dot(cross(side, point), normal)
        if area > 0 and min(b, c, area - b - c) >= -_OVERLAP * area:
            return time
    return NEVER


@inlined
def _is_apart(boxes: Array, node: int, start: Vector, end: Vector) -> bool:
    gap = -1.0
    for d in range(3):
        gap = max(gap, boxes[node, d] - max(start[d], end[d]), min(start[d], end[d]) - boxes[node, d + 3])
    return gap > 0


@kernel
def _find_crossings(
    boxes: Array, nodes: Array, swept: Array, starts: Array, ends: Array, stack: Array, times: Array
) -> None:
    for index in range(len(starts)):
        start, end = vector_at(starts, index, 0), vector_at(ends, index, 0)
        stack[0], top = 0, 1
        while top:
            top -= 1
            node = stack[top]
            if _is_apart(boxes, node, start, end):
                continue
            child = nodes[node, CHILD]
            if child:
                stack[top], stack[top + 1] = child, child + 1
                top += 2
                continue
            for item in range(nodes[node, FIRST_ITEM], nodes[node, END_ITEM]):
                times[index] = min(times[index], crossing_time(swept, item, start, end))


class MovingInterior:
    """The inside of a mesh in any pose. It is welded and oriented again only when vertices part or a patch inverts."""

    parts: Array  # (t,) the connected part of each triangle of the last pose
    _signs: Array

    def __init__(self, triangles: Array) -> None:
        self._given = triangles
        self._places: Array | None = None

    def at(self, vertices: Array) -> CappedMesh:
        """With these (v, 3) vertices."""
        places = tri.same_places(vertices)
        if self._places is None or (places != self._places).any() or (self._facing(vertices) != self._signs).any():
            interior = Interior(vertices, self._given)
            triangles = places[self._given[interior.source_rows]].astype(np.int32)
            normals = tri.area_vectors(vertices, triangles), tri.area_vectors(interior.vertices, interior.triangles)
            is_flipped = np.einsum("nd,nd->n", *normals) < 0
            self._triangles = np.where(is_flipped[:, None], triangles[:, ::-1], triangles)
            self._places, self._patches, self._is_closed = places, interior.patches, bool(interior.is_closed.all())
            self._apexes = self._triangles[np.unique(self._patches, return_index=True)[1], 0][self._patches]
            self._signs = self._facing(vertices)
            labels = tri.components(len(vertices), triangles[:, :2].ravel(), triangles[:, 1:].ravel())
            self.parts = np.unique(labels[triangles[:, 0]], return_inverse=True)[1]
        return CappedMesh(vertices, self._triangles, closed=self._is_closed)

    def _facing(self, vertices: Array) -> Array:
        """The sign of each patch's volume, which is 0 for a flat one."""
        volumes = np.bincount(self._patches, tri.cone_volumes(vertices, self._triangles, vertices[self._apexes]))
        return np.sign(volumes) * (np.abs(volumes) > 1e-15 * np.ptp(vertices, axis=0).max() ** 3)
