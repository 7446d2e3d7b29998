"""Finds the triangles of two meshes that cross, and the points and edges that touch.

A kernel that fills a list gives the full count, which may be more than the list holds.
"""

from typing import NamedTuple

from ...core.checks import Array
from ...geometry.queries.bvh_kernels import CHILD, END_ITEM, FIRST_ITEM, vector_at
from ...kernels.jit import inlined, lean, lean_inlined, lean_kernel
from ...kernels.vector import Vector, cross, dot, length, minus, plus_times, row
from ..proximity.distances import closest_coefficients, combination

Triangle = tuple[Vector, Vector, Vector]
SHARED_VERTEX = 6
"""Stands for a crossing edge at the end of a segment where both triangles have a corner."""


class MeshArrays(NamedTuple):
    """A mesh and its tree, as in `bvh_kernels`. The tree is fitted to `points`."""

    vertices: Array  # (v, 3) where the surface is
    points: Array  # (v, 3) the same, inset a little into the material
    triangles: Array  # (t, 3)
    owned: Array  # (t, 6) whether a triangle answers for each of its corners, and for the edge after each
    boxes: Array
    nodes: Array
    corners: Array
    order: Array


@inlined
def triangle_at(corners: Array, item: int) -> Triangle:
    return vector_at(corners, item, 0), vector_at(corners, item, 3), vector_at(corners, item, 6)


@inlined
def normal_of(triangle: Triangle) -> Vector:
    """Twice as long as the area."""
    return cross(minus(triangle[1], triangle[0]), minus(triangle[2], triangle[0]))


@inlined
def _gathered(points: Array, triangles: Array, index: int) -> Triangle:
    return row(points, triangles[index, 0]), row(points, triangles[index, 1]), row(points, triangles[index, 2])


@inlined
def _heights(triangle: Triangle, origin: Vector, axis: Vector) -> Vector:
    a, b, c = triangle
    return dot(minus(a, origin), axis), dot(minus(b, origin), axis), dot(minus(c, origin), axis)


@inlined
def _spans_apart(a: Vector, b: Vector, reach: float) -> bool:
    above = min(a[0], min(a[1], a[2])) - max(b[0], max(b[1], b[2]))
    below = min(b[0], min(b[1], b[2])) - max(a[0], max(a[1], a[2]))
    return max(above, below) > reach


@inlined
def _boxes_apart(a: Triangle, b: Triangle, reach: float) -> bool:
    x = _spans_apart((a[0][0], a[1][0], a[2][0]), (b[0][0], b[1][0], b[2][0]), reach)
    y = _spans_apart((a[0][1], a[1][1], a[2][1]), (b[0][1], b[1][1], b[2][1]), reach)
    return x | y | _spans_apart((a[0][2], a[1][2], a[2][2]), (b[0][2], b[1][2], b[2][2]), reach)


@inlined
def _clear_of_plane(triangle: Triangle, plane: Triangle, reach: float) -> bool:
    normal = normal_of(plane)
    return _spans_apart(_heights(triangle, plane[0], normal), (0.0, 0.0, 0.0), reach * length(normal))


@inlined
def _leans_away(triangle: Triangle, corner: int, plane: Triangle) -> bool:
    """Whether a triangle with one corner in the plane has both others on one side of it."""
    a, b, c = _heights(triangle, plane[0], normal_of(plane))
    return (b * c if corner == 0 else (a * c if corner == 1 else a * b)) > 0


@lean_inlined
def _shared_corners(triangles: Array, first: int, second: int) -> tuple[int, int, int]:
    """How many corners two triangles share, and which corner of each the last of those is."""
    count, i, j = 0, 0, 0
    for k in range(3):
        for m in range(3):
            if triangles[first, k] == triangles[second, m]:
                count, i, j = count + 1, k, m
    return count, i, j


@lean_kernel
def find_near_pairs(
    first: MeshArrays, second: MeshArrays, is_self: bool, reach: float, stack: Array, pairs: Array
) -> int:
    """Lists in `pairs` (p, 2) the triangles that may be within `reach`, by descending both trees at once."""
    count, top = 0, 1
    stack[0, 0], stack[0, 1] = 0, 0
    while top:
        top -= 1
        a, b = stack[top, 0], stack[top, 1]
        gap, larger = 0.0, 0.0
        for d in range(3):
            gap = max(gap, max(first.boxes[a, d] - second.boxes[b, d + 3], second.boxes[b, d] - first.boxes[a, d + 3]))
            larger += first.boxes[a, d + 3] - first.boxes[a, d] - second.boxes[b, d + 3] + second.boxes[b, d]
        if gap > reach:
            continue
        under_a, under_b, same = first.nodes[a, CHILD], second.nodes[b, CHILD], is_self and a == b
        if same and under_a:
            for k in range(3):
                stack[top + k, 0], stack[top + k, 1] = under_a + k // 2, under_a + (k + 1) // 2
            top += 3
        elif under_a and (larger > 0 or not under_b):
            stack[top, 0], stack[top, 1], stack[top + 1, 0], stack[top + 1, 1] = under_a, b, under_a + 1, b
            top += 2
        elif under_b:
            stack[top, 0], stack[top, 1], stack[top + 1, 0], stack[top + 1, 1] = a, under_b, a, under_b + 1
            top += 2
        else:
            for i in range(first.nodes[a, FIRST_ITEM], first.nodes[a, END_ITEM]):
                one = triangle_at(first.corners, i)
                for j in range(i + 1 if same else second.nodes[b, FIRST_ITEM], second.nodes[b, END_ITEM]):
                    other = triangle_at(second.corners, j)
                    if _boxes_apart(one, other, reach):
                        continue
                    s, t = first.order[i], second.order[j]
                    shared, k, m = _shared_corners(first.triangles, s, t) if is_self else (0, 0, 0)
                    if shared:
                        if shared > 1 or _leans_away(one, k, other) or _leans_away(other, m, one):
                            continue
                    elif _clear_of_plane(one, other, reach) or _clear_of_plane(other, one, reach):
                        continue
                    if count < len(pairs):
                        pairs[count, 0], pairs[count, 1] = (t, s) if is_self and t < s else (s, t)
                    count += 1
    return count


@lean
def _pierces(tail: Vector, head: Vector, triangle: Triangle) -> float:
    """The fraction of an edge at which it passes through a triangle, or -1."""
    a, b, c = minus(triangle[0], tail), minus(triangle[1], tail), minus(triangle[2], tail)
    edge, normal = minus(head, tail), normal_of(triangle)
    before, across = dot(a, normal), dot(edge, normal)
    if before * (across - before) <= 0:
        return -1.0
    u, v, w = dot(edge, cross(a, b)) * across, dot(edge, cross(b, c)) * across, dot(edge, cross(c, a)) * across
    return before / across if min(u, min(v, w)) >= 0 else -1.0


@lean_kernel
def intersect_pairs(
    first: MeshArrays, second: MeshArrays, is_self: bool, pairs: Array, edges: Array, ends: Array
) -> None:
    """The segment in which each pair crosses: its `ends` (p, 2, 3), and the `edges` (p, 2) that cross there.

    Edges 0 to 2 follow the corners of the first triangle, and 3 to 5 those of the second. The last is left as it was if
    the pair does not cross. A segment runs along the cross product of the normals.
    """
    for index in range(len(pairs)):
        s, t = pairs[index, 0], pairs[index, 1]
        shared, i, j = _shared_corners(first.triangles, s, t) if is_self else (0, 0, 0)
        one, other = _gathered(first.points, first.triangles, s), _gathered(second.points, second.triangles, t)
        start, start_edge = one[i], SHARED_VERTEX if shared else -1
        for edge in range(6):
            if shared and edge != (i + 1) % 3 and edge != 3 + (j + 1) % 3:
                continue
            owner, pierced = (one, other) if edge < 3 else (other, one)
            tail, head = owner[edge % 3], owner[(edge + 1) % 3]
            fraction = _pierces(tail, head, pierced)
            if fraction < 0:
                continue
            point = plus_times(tail, fraction, minus(head, tail))
            if start_edge < 0:
                start, start_edge = point, edge
                continue
            last = 1 if dot(minus(point, start), cross(normal_of(one), normal_of(other))) > 0 else 0
            edges[index, last], edges[index, 1 - last] = edge, start_edge
            for d in range(3):
                ends[index, last, d], ends[index, 1 - last, d] = point[d], start[d]
            break


@lean_kernel
def find_touching(
    first: MeshArrays, second: MeshArrays, is_self: bool, pairs: Array, touching: float, ids: Array, reals: Array
) -> int:
    """Lists the point-triangle and edge-edge pairs within `touching`.

    A row of `ids` has four vertices, those of `first` leading, and then how many are of `first`. A row of `reals` has
    their coefficients, and the shortest vector from the inset `second` to the inset `first`.
    """
    count = 0
    for index in range(len(pairs)):
        s, t = pairs[index, 0], pairs[index, 1]
        if is_self and _shared_corners(first.triangles, s, t)[0]:
            continue
        a = first.triangles[s, 0], first.triangles[s, 1], first.triangles[s, 2]
        b = second.triangles[t, 0], second.triangles[t, 1], second.triangles[t, 2]
        for test in range(15):
            i, j = test % 3, test // 3
            if j < 3:
                wanted, split = first.owned[s, 3 + i] and second.owned[t, 3 + j], 2
                names = a[i], a[(i + 1) % 3], b[j], b[(j + 1) % 3]
            elif j == 3:
                wanted, split, names = first.owned[s, i], 1, (a[i], b[0], b[1], b[2])
            else:
                wanted, split, names = second.owned[t, i], 3, (a[0], a[1], a[2], b[i])
            if not wanted:
                continue
            # First where the surfaces are, to see if they touch; then where they are inset, to see which way.
            for inset in range(2):
                own, others = (first.points, second.points) if inset else (first.vertices, second.vertices)
                p, w = row(own, names[0]), row(others, names[3])
                q, r = row(own if split > 1 else others, names[1]), row(own if split > 2 else others, names[2])
                corners = (w, p, q, r) if split == 3 else (p, q, r, w)
                weights = closest_coefficients(corners, split == 2)
                offset = combination(corners, weights)
                if not inset and dot(offset, offset) > touching * touching:
                    break
                if inset and count < len(ids):
                    sign, shift = (-1.0, 1) if split == 3 else (1.0, 0)
                    for k in range(4):
                        ids[count, k], reals[count, k] = names[k], sign * weights[(k + shift) % 4]
                    for d in range(3):
                        reals[count, 4 + d] = sign * offset[d]
                    ids[count, 4] = split
                count += inset
    return count
