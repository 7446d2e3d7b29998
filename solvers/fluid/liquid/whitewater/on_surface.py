"""Lays foam on a liquid's mesh, which is smoothed and moved, and so is not quite where the grid has the surface.

The mesh's tangent planes are blended on the grid, by implicit moving least squares (Shen, O'Brien and Shewchuk 2004).
All is in cells.
"""

import math
from typing import Any

from ....core.checks import Array
from ....kernels.jit import inlined, lean_kernel
from ....kernels.simd import any_lane, clamp, floor, lane, load, peek, store
from ....kernels.simd_grids import quad_cross, quad_dot, strides
from ....kernels.threads import threaded
from ..occlusion import containing_cell
from .layout import FOAM, KIND, SIZE, TRAITS
from .quads import quad, spatial

_REACH = 1.25  # The farthest that foam is moved.
_RIM = 0.02  # Vertices this near a side of the box close the mesh there, and are no free surface.
_LIFT = 0.6  # Of a point's radius.


@inlined
def _row(array: Array, index: int) -> Any:
    return quad(peek(array, 3 * index), peek(array, 3 * index + 1), peek(array, 3 * index + 2), 0.0)


@inlined
def _node(position: Any, steps: Any, corner: int) -> tuple[int, float]:
    """One of the eight nodes round a position, and its trilinear weight, sharpened so that the nearest counts most."""
    i, j, k, place = corner & 1, corner >> 1 & 1, corner >> 2, position - floor(position)
    weights = place * quad(2 * i - 1, 2 * j - 1, 2 * k - 1, 0) + quad(1 - i, 1 - j, 1 - k, 0)
    node = containing_cell(position, steps) + i + j * steps[1] + k * steps[2]
    weight = lane(weights, 0) * lane(weights, 1) * lane(weights, 2)
    return node, weight * weight


@lean_kernel
def blend_planes(
    vertices: Array, triangles: Array, normals: Array, box: Array, tangent_planes: Array, planes: Array
) -> None:
    """Add each vertex's tangent plane, times its area, to the nodes round it.

    `normals` is (v, 4) zeros, and `planes` a field of four planes of zeros, which is used as (cells, 4).
    """
    steps, least, most = strides(planes), load(box, 0, 4) + _RIM, load(box, 4, 4) - _RIM
    for index in range(len(triangles)):
        a = _row(vertices, triangles[index, 0])
        area = quad_cross(_row(vertices, triangles[index, 1]) - a, _row(vertices, triangles[index, 2]) - a)
        for corner in range(3):
            store(normals, 4 * triangles[index, corner], load(normals, 4 * triangles[index, corner], 4) + area)
    for index in range(len(vertices)):
        vertex, normal = _row(vertices, index), load(normals, 4 * index, 4)
        if any_lane((vertex < least) | (vertex > most)):
            continue
        wall = load(tangent_planes, 4 * containing_cell(vertex, steps), 4)
        if lane(wall, 3) < 1 and quad_dot(wall, normal) < -0.7 * math.sqrt(quad_dot(normal, normal)):
            continue  # It lies against a collider.
        plane = normal - quad(0.0, 0.0, 0.0, quad_dot(normal, vertex))
        for corner in range(8):
            node, weight = _node(vertex, steps, corner)
            store(planes, 4 * node, load(planes, 4 * node, 4) + plane * weight)


@threaded()
def lay_foam(
    first: int, last: int, points: Array, planes: Array, tangent_planes: Array, box: Array, radius: float, laid: Array
) -> float:
    """Write the (n, 4) positions to `laid`: foam's on the blended planes, unless those are far or behind a wall."""
    steps, least, most = strides(planes), load(box, 0, 4), load(box, 4, 4)
    for index in range(first, last):
        position, traits = load(points, 4 * index, 4), load(points, 4 * (TRAITS * points.shape[1] + index), 4)
        store(laid, 4 * index, position)
        if lane(traits, KIND) != FOAM:
            continue
        plane = position * 0.0
        for corner in range(8):
            node, weight = _node(position, steps, corner)
            plane = plane + load(planes, 4 * node, 4) * weight
        plane = plane / max(math.sqrt(quad_dot(plane, plane)), 1e-20)
        height = quad_dot(plane, position) + lane(plane, 3)
        if abs(height) < _REACH:
            moved = position + plane * spatial() * (_LIFT * radius * lane(traits, SIZE) - height)
            wall, centre = load(tangent_planes, 4 * containing_cell(position, steps), 4), floor(position) + 0.5
            if (quad_dot(wall, moved - centre) < -lane(wall, 3)) == (
                quad_dot(wall, position - centre) < -lane(wall, 3)
            ):
                store(laid, 4 * index, clamp(moved, least, most))
    return 0.0
