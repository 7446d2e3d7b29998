"""Refits the parts' bounding volume hierarchies, whose nodes hold a box for each end of the searched path."""

from typing import Any

import numpy as np

from ...core.checks import Array
from ...kernels import simd
from ...kernels.jit import lean, lean_inlined
from ...kernels.threads import threaded
from ...kernels.vector import Vector, cross, minus, row, unit
from ..arrays import Parts, Paths, Surfaces

_FAR = 1e30
_DIAGONAL = 3**-0.5
# The axes and the diagonals of a cube; the eighth lane repeats the first.
_X = simd.constant((1, 0, 0, _DIAGONAL, _DIAGONAL, _DIAGONAL, _DIAGONAL, 1))
_Y = simd.constant((0, 1, 0, _DIAGONAL, _DIAGONAL, -_DIAGONAL, -_DIAGONAL, 0))
_Z = simd.constant((0, 0, 1, _DIAGONAL, -_DIAGONAL, _DIAGONAL, -_DIAGONAL, 0))


def empty_bounds(nodes: int) -> Array:
    """Bounds that contain nothing, as spare leaves keep them."""
    return np.tile(np.repeat(np.array([_FAR, -_FAR], np.float32), 8), (nodes, 1))


@lean_inlined
def searched_at(paths: Paths, vertex: int, column: int) -> Vector:
    return paths.searched[vertex, column], paths.searched[vertex, column + 1], paths.searched[vertex, column + 2]


@lean_inlined
def _normal_along_directions(paths: Paths, corners: Any, column: int) -> Any:
    base = searched_at(paths, corners[0], column)
    p, q = minus(searched_at(paths, corners[1], column), base), minus(searched_at(paths, corners[2], column), base)
    x, y, z = unit(cross(p, q))
    return _X() * np.float32(x) + _Y() * np.float32(y) + _Z() * np.float32(z)


@lean_inlined
def _merge_children(bounds: Array, node: int, child: int) -> None:
    low, high = 16 * child, 16 * child + 8
    simd.store(bounds, 16 * node, simd.minimum(simd.load(bounds, low, 8), simd.load(bounds, low + 16, 8)))
    simd.store(bounds, 16 * node + 8, simd.maximum(simd.load(bounds, high, 8), simd.load(bounds, high + 16, 8)))


@lean_inlined
def _bound_leaf(values: Array, stride: int, corners: Any, bounds: Array, node: int) -> None:
    """Round three rows of `values`, which hold eight lower bounds and, if they are wider, eight upper ones."""
    a, b, c = stride * corners[0], stride * corners[1], stride * corners[2]
    lower = simd.minimum(simd.load(values, a, 8), simd.minimum(simd.load(values, b, 8), simd.load(values, c, 8)))
    a, b, c = a + stride - 8, b + stride - 8, c + stride - 8
    upper = simd.maximum(simd.load(values, a, 8), simd.maximum(simd.load(values, b, 8), simd.load(values, c, 8)))
    simd.store(bounds, 16 * node, lower)
    simd.store(bounds, 16 * node + 8, upper)


@lean
def _bound_vertex_normals(parts: Parts, surfaces: Surfaces, paths: Paths, part: int) -> None:
    """Round the normals of each vertex's triangles, at both ends of the path."""
    normals = paths.vertex_normals
    for vertex in range(parts.vertex_starts[part], parts.vertex_starts[part + 1]):
        simd.store(normals, 16 * vertex, simd.splat(_FAR, _X()))
        simd.store(normals, 16 * vertex + 8, simd.splat(-_FAR, _X()))
    for node in range((parts.tree_starts[part] + parts.tree_starts[part + 1]) // 2, parts.tree_starts[part + 1]):
        if parts.leaf_triangles[node] >= 0:
            corners = row(surfaces.triangles, parts.leaf_triangles[node])
            before = _normal_along_directions(paths, corners, np.int64(0))
            after = _normal_along_directions(paths, corners, np.int64(3))
            lower, upper = simd.minimum(before, after), simd.maximum(before, after)
            for vertex in corners:
                simd.store(normals, 16 * vertex, simd.minimum(simd.load(normals, 16 * vertex, 8), lower))
                simd.store(normals, 16 * vertex + 8, simd.maximum(simd.load(normals, 16 * vertex + 8, 8), upper))


@threaded(least_chunks=2, fixed_types=True)
def refit(
    first: int, last: int, parts: Parts, surfaces: Surfaces, paths: Paths, chosen: Array, with_normals: Array
) -> float:
    """Fit the `chosen` parts to their searched paths. Those in the (p,) mask `with_normals` will meet themselves."""
    for index in range(first, last):
        part = chosen[index]
        for vertex in range(parts.vertex_starts[part], parts.vertex_starts[part + 1]):
            for axis in range(3):
                paths.endpoints[vertex, axis] = paths.searched[vertex, axis]
                paths.endpoints[vertex, 4 + axis] = paths.searched[vertex, 3 + axis]
        if with_normals[part]:
            _bound_vertex_normals(parts, surfaces, paths, part)
        start, leaves = parts.tree_starts[part], (parts.tree_starts[part + 1] - parts.tree_starts[part]) // 2
        for node in range(start + leaves, start + 2 * leaves):
            if parts.leaf_triangles[node] >= 0:
                corners = row(surfaces.triangles, parts.leaf_triangles[node])
                _bound_leaf(paths.endpoints, np.int64(8), corners, parts.boxes, node)
                if with_normals[part]:
                    _bound_leaf(paths.vertex_normals, np.int64(16), corners, parts.normal_bounds, node)
        for k in range(leaves - 1, 0, -1):
            _merge_children(parts.boxes, start + k, start + 2 * k)
            if with_normals[part]:
                _merge_children(parts.normal_bounds, start + k, start + 2 * k)
    return 0.0
