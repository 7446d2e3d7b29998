"""Queries on one mesh: its normals, its triangles in a box, and what lies ahead of points and edges."""

import math

from ...core.checks import Array
from ...geometry.queries.bvh_kernels import CHILD, END_ITEM, FIRST_ITEM
from ...kernels.jit import lean_kernel
from ...kernels.vector import cross, dot, minus, row, unit
from .pair_kernels import MeshArrays, normal_of, triangle_at

_SLACK = 1e-9  # Of a triangle, so that no ray slips between two.


@lean_kernel
def add_normals(vertices: Array, triangles: Array, normals: Array) -> None:
    """Adds each face's unit normal to its corners, weighted by the chord of the angle there."""
    for index in range(len(triangles)):
        a, b = row(vertices, triangles[index, 0]), row(vertices, triangles[index, 1])
        c = row(vertices, triangles[index, 2])
        sides = unit(minus(b, a)), unit(minus(c, b)), unit(minus(a, c))
        normal = unit(cross(sides[0], sides[1]))
        for k in range(3):
            chord = math.sqrt(max(1.0 + dot(sides[k], sides[(k + 2) % 3]), 0.0))
            for d in range(3):
                normals[triangles[index, k], d] += chord * normal[d]


@lean_kernel
def find_in_box(mesh: MeshArrays, box: Array, stack: Array, found: Array) -> int:
    """Lists the triangles of the leaves that meet a box, given as its lower and upper corner. Gives their count."""
    count, top = 0, 1
    stack[0] = 0
    while top:
        top -= 1
        node, gap = stack[top], 0.0
        for d in range(3):
            gap = max(gap, max(mesh.boxes[node, d] - box[d + 3], box[d] - mesh.boxes[node, d + 3]))
        child = mesh.nodes[node, CHILD]
        if gap > 0:
            continue
        if child:
            stack[top], stack[top + 1] = child, child + 1
            top += 2
            continue
        for item in range(mesh.nodes[node, FIRST_ITEM], mesh.nodes[node, END_ITEM]):
            found[count] = mesh.order[item]
            count += 1
    return count


@lean_kernel
def cast_to_exits(
    mesh: MeshArrays, two_sided: bool, preferred: Array, rays: Array, stack: Array, hits: Array, found: Array
) -> None:
    """Where rays leave: at the farthest `preferred` triangle, or at the nearest back face if that is farther.

    A row of `rays` is an origin, a unit direction, and the least and greatest distance. Each gets a triangle in `hits`
    or -1, and in `found` the barycentric weights and the distance. Ties go to the lower triangle.
    """
    for index in range(len(rays)):
        origin, direction = row(rays, index), (rays[index, 3], rays[index, 4], rays[index, 5])
        nearest, farthest = (math.inf, -1, 0.0, 0.0), (-math.inf, -1, 0.0, 0.0)
        stack[0], top = 0, 1
        while top:
            top -= 1
            node = stack[top]
            near, far = 0.0, rays[index, 7]
            for d in range(3):
                slope = 1 / (direction[d] if abs(direction[d]) > 1e-30 else 1e-30)
                low, high = (mesh.boxes[node, d] - origin[d]) * slope, (mesh.boxes[node, d + 3] - origin[d]) * slope
                near, far = max(near, min(low, high)), min(far, max(low, high))
            if near > far * (1 + _SLACK):
                continue
            child = mesh.nodes[node, CHILD]
            if child:
                stack[top], stack[top + 1] = child, child + 1
                top += 2
                continue
            for item in range(mesh.nodes[node, FIRST_ITEM], mesh.nodes[node, END_ITEM]):
                corners, name = triangle_at(mesh.corners, item), mesh.order[item] + 0
                normal, offset = normal_of(corners), minus(origin, corners[0])
                facing, turn = dot(direction, normal), cross(offset, direction)
                if facing * facing <= _SLACK**2 * dot(normal, normal):
                    continue
                v = -dot(minus(corners[2], corners[0]), turn) / facing
                w = dot(minus(corners[1], corners[0]), turn) / facing
                t = -dot(offset, normal) / facing
                if min(min(v, w), 1 - v - w) < -_SLACK or not rays[index, 6] < t < rays[index, 7]:
                    continue
                if preferred[name] and (t > farthest[0] or (t == farthest[0] and name < farthest[1])):
                    farthest = t, name, v, w
                if (two_sided or facing > 0) and (t < nearest[0] or (t == nearest[0] and name < nearest[1])):
                    nearest = t, name, v, w
        t, hits[index], v, w = farthest if nearest[1] < 0 or farthest[0] >= nearest[0] else nearest
        found[index, 0], found[index, 1], found[index, 2], found[index, 3] = 1 - v - w, v, w, t


@lean_kernel
def find_edges_ahead(edges: Array, others: Array, limit: float, hits: Array, found: Array) -> None:
    """For each of `edges`, the one of `others` that passes farthest over it along z, by less than `limit`.

    Both are (e, 2, 3). Each edge gets that one in `hits`, if there is one, and in `found` the fractions along both.
    """
    for i in range(len(edges)):
        x, y, z = edges[i, 0, 0], edges[i, 0, 1], edges[i, 0, 2]
        dx, dy, dz = edges[i, 1, 0] - x, edges[i, 1, 1] - y, edges[i, 1, 2] - z
        deepest = 0.0
        for j in range(len(others)):
            before = dx * (others[j, 0, 1] - y) - dy * (others[j, 0, 0] - x)
            after = dx * (others[j, 1, 1] - y) - dy * (others[j, 1, 0] - x)
            if before * after >= 0:
                continue
            t = before / (before - after)
            u = others[j, 0, 0] + t * (others[j, 1, 0] - others[j, 0, 0]) - x
            v = others[j, 0, 1] + t * (others[j, 1, 1] - others[j, 0, 1]) - y
            s = (u * dx + v * dy) / (dx * dx + dy * dy)
            depth = others[j, 0, 2] + t * (others[j, 1, 2] - others[j, 0, 2]) - z - s * dz
            if 0 <= s <= 1 and deepest < depth < limit:
                deepest, hits[i], found[i, 0], found[i, 1] = depth, j, s, t
