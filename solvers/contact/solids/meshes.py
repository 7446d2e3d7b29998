"""Triangle meshes with a BVH and their adjacency: building them, and asking how they slope away from a feature."""

from collections.abc import Sequence

import numpy as np

from ...core.checks import Array
from ...geometry import triangles as tri
from ...geometry.queries.bvh import Bvh
from ...geometry.queries.bvh_kernels import CHILD, END_ITEM, FIRST_ITEM
from ...kernels.jit import lean, lean_inlined
from ...kernels.vector import Vector, cross, dot, length, minus, plus_times, row, unit
from .arrays import NEXT_AT_EDGE, NEXT_AT_VERTEX, OWNS, OWNS_EDGE, OWNS_VERTEX, VERTEX, Meshes

_FLAT = 1e-6  # In rad: an edge of a rigid mesh that bends less can never be the first to touch.
_MOST_AROUND = 512  # Triangles at one vertex or edge that are looked at.

Corners = tuple[Vector, Vector, Vector]


def build_mesh(vertices: Array, triangles: Array, *, rigid: bool, closed: bool = False) -> Meshes:
    """One still mesh of at least one triangle. Vertices at one place are neighbours while they stay so."""
    tree = Bvh(vertices, triangles)
    triangles = triangles[tree.order]
    places = tri.same_places(vertices)[triangles]
    corners = np.zeros((triangles.size, 4), np.int32)
    corners[:, VERTEX] = triangles.ravel()
    corners[:, NEXT_AT_EDGE] = tri.next_around_edges(places)
    corners[:, NEXT_AT_VERTEX] = tri.next_with_key(places.ravel())
    rows = np.arange(len(corners), dtype=np.int64)
    if np.array_equal(places, triangles):
        owns_vertex, owns_edge = corners[:, NEXT_AT_VERTEX] <= rows, corners[:, NEXT_AT_EDGE] <= rows
    else:
        owns_vertex, owns_edge = tri.next_with_key(triangles.ravel()) <= rows, tri.next_around_edges(triangles) <= rows
    if rigid:
        owns_edge &= _are_ridges(vertices, triangles, corners[:, NEXT_AT_EDGE], closed)
        ends = np.r_[triangles.ravel()[owns_edge], triangles[:, [1, 2, 0]].ravel()[owns_edge]]
        # A corner of a solid that can touch a plane has three ridges at the least.
        owns_vertex &= (np.bincount(ends, minlength=len(vertices)) >= (3 if closed else 2))[triangles.ravel()]
    corners[:, OWNS] = OWNS_VERTEX * owns_vertex + OWNS_EDGE * owns_edge
    return Meshes(np.zeros(1, np.int32), np.array([closed]), tree.nodes, tree.boxes, corners, vertices, vertices)


def _are_ridges(vertices: Array, triangles: Array, twins: Array, closed: bool) -> Array:
    """(3t,) whether each edge is convex, from outside a solid or from either side of a sheet."""
    normals = np.repeat(tri.unit(tri.area_vectors(vertices, triangles)), 3, axis=0)
    along = tri.unit(vertices[triangles[:, [1, 2, 0]].ravel()] - vertices[triangles.ravel()])
    bends = np.einsum("nd,nd->n", np.cross(normals, normals[twins]), along)
    rows = np.arange(len(twins), dtype=np.int64)
    irregular = (twins == rows) | (twins[twins] != rows) | (np.einsum("nd,nd->n", normals, normals[twins]) < -0.999)
    return irregular | ((bends if closed else np.abs(bends)) > _FLAT)


def join_meshes(parts: Sequence[Meshes]) -> Meshes:
    """Several results of `build_mesh` as one, in arrays of its own."""
    nodes: list[Array] = [np.zeros((0, 3), np.int32)]
    corners: list[Array] = [np.zeros((0, 4), np.int32)]
    roots = []
    node_count = corner_count = vertex_count = 0
    for part in parts:
        roots.append(node_count)
        nodes.append(part.nodes.copy())
        nodes[-1][part.nodes[:, CHILD] > 0, CHILD] += node_count
        nodes[-1][:, [FIRST_ITEM, END_ITEM]] += corner_count // 3
        corners.append(part.corners + np.array([vertex_count, corner_count, corner_count, 0], np.int32))
        node_count, corner_count = node_count + len(part.nodes), corner_count + len(part.corners)
        vertex_count += len(part.starts)
    vertices = np.concatenate([np.zeros((0, 3)), *(part.starts for part in parts)])
    return Meshes(
        np.array(roots, np.int32),
        np.array([part.closed[0] for part in parts], bool),
        np.concatenate(nodes),
        np.concatenate([np.zeros((0, 6)), *(part.boxes for part in parts)]),
        np.concatenate(corners),
        np.ascontiguousarray(vertices),
        vertices.copy(order="C"),
    )


@lean_inlined
def normal_of(corners: Corners) -> Vector:
    a, b, c = corners
    return unit(cross(minus(b, a), minus(c, a)))


@lean_inlined
def following(corner: int) -> int:
    """The next corner of the same triangle."""
    return corner - 2 if corner % 3 == 2 else corner + 1


@lean_inlined
def corner_at(meshes: Meshes, corner: int, time: float) -> Vector:
    """Where a corner is, a fraction of the way through the move."""
    vertex = meshes.corners[corner, VERTEX]
    start = row(meshes.starts, vertex)
    return plus_times(start, time, minus(row(meshes.ends, vertex), start))


@lean
def triangle_at(meshes: Meshes, item: int, time: float) -> Corners:
    return (
        corner_at(meshes, 3 * item, time),
        corner_at(meshes, 3 * item + 1, time),
        corner_at(meshes, 3 * item + 2, time),
    )


@lean_inlined
def box_misses(boxes: Array, node: int, centre: Vector, half: Vector) -> bool:
    beyond = max(boxes[node, 0] - centre[0], centre[0] - boxes[node, 3]) > half[0]
    beyond |= max(boxes[node, 1] - centre[1], centre[1] - boxes[node, 4]) > half[1]
    return beyond | (max(boxes[node, 2] - centre[2], centre[2] - boxes[node, 5]) > half[2])


@lean_inlined
def triangle_misses(meshes: Meshes, item: int, centre: Vector, half: Vector) -> bool:
    """As `box_misses`, for the box round one triangle's whole move."""
    for d in range(3):
        low, high = 1e300, -1e300
        for corner in range(3 * item, 3 * item + 3):
            vertex = meshes.corners[corner, VERTEX]
            before, after = meshes.starts[vertex, d], meshes.ends[vertex, d]
            low, high = min(low, min(before, after)), max(high, max(before, after))
        if max(low - centre[d], centre[d] - high) > half[d]:
            return True
    return False


@lean
def slopes(
    meshes: Meshes, time: float, corner: int, is_edge: bool, direction: Vector, tolerance: float
) -> tuple[float, float, float]:
    """How the surface leaves a vertex or an edge, as sines of its rise along the unit `direction`.

    Gives the lowest, the highest, and their mean by curvature, which is zero on a plane however that is tilted.
    """
    origin = corner_at(meshes, corner, time)
    along = unit(minus(corner_at(meshes, following(corner), time), origin))
    lowest, highest, total, weight, here = 1.0, -1.0, 0.0, 1e-300, corner
    for _ in range(_MOST_AROUND):
        a = minus(corner_at(meshes, here, time), origin)
        b = minus(corner_at(meshes, following(here), time), origin)
        c = minus(corner_at(meshes, following(following(here)), time), origin)
        if is_edge and min(dot(a, a), dot(b, b)) <= tolerance * tolerance:
            rise = dot(unit(plus_times(c, -dot(c, along), along)), direction)
            lowest, highest, total, weight = min(lowest, rise), max(highest, rise), total + rise, weight + 1.0
        elif not is_edge and dot(a, a) <= tolerance * tolerance:
            first, second = dot(unit(b), direction), dot(unit(c), direction)
            lowest, highest = min(lowest, min(first, second)), max(highest, max(first, second))
            total += dot(cross(minus(c, b), unit(cross(b, c))), direction)
            weight += length(minus(c, b))
        here = meshes.corners[here, NEXT_AT_EDGE if is_edge else NEXT_AT_VERTEX]
        if here == corner:
            break
    return lowest, highest, total / weight
