"""The contacts of a convex shape with a two-sided triangle mesh, in the mesh's frame.

An edge or a vertex of the mesh gives its own normal only where it stands out from its neighbours that way. Elsewhere
the triangle's normal is used, so that nothing trips on the inner edges of a floor.
"""

import numpy as np

from ...geometry.queries.bvh_kernels import CHILD, END_ITEM, FIRST_ITEM, closest_on_triangle, vector_at
from ...kernels.jit import lean, lean_inlined
from ...kernels.vector import Vector, cross, dot, length, minus, plus_times, times, unit
from .arrays import MOST_CANDIDATES, MOST_CORNERS, NEXT_AT_EDGE, POINT_B, STACK, Hulls, Meshes, Scratch
from .clipping import SAME_DIRECTION, Plane, add_manifold, clip_faces
from .convex import Convex, support, triangle
from .meshes import Corners, box_misses, corner_at, following, normal_of, slopes, triangle_at, triangle_misses
from .query import FAR, Query, Whole, displacement, plus, rotated_extents, unrotated
from .reduction import reduce_contacts
from .separation import separating_plane

_ALIKE = 0.9995  # The cosine within which normals count as one.
_RIDGE = 0.3  # The sine of the bend from which an edge is sharp.
_FLAT = 1e-5  # The sine of the bend up to which it is none.
_SHALLOW = 0.1  # Of the thickness.
_SUNK = 0.25  # Of the thickness: up to this depth, the nearest way out is the way that a shape came in.
_LEVEL = 0.02  # The sine of the slope up to which a rim counts as level.
_TIE = 0.1  # Of the thickness: a centre so little behind a triangle counts as in front, as one half sunk must.


@lean_inlined
def _point_in(corners: Corners, v: float, w: float) -> Vector:
    a, b, c = corners
    return plus_times(plus_times(a, v, minus(b, a)), w, minus(c, a))


@lean_inlined
def _inset(corners: Corners, normal: Vector, point: Vector) -> float:
    """How far within a triangle's edges a point lies."""
    a, b, c = corners
    least = FAR
    for _ in range(3):
        least = min(least, dot(unit(cross(normal, minus(b, a))), minus(point, a)))
        a, b, c = b, c, a
    return least


@lean_inlined
def _farthest_feature(meshes: Meshes, item: int, normal: Vector, query: Query) -> tuple[int, np.bool_]:
    """The triangle's corner, or its edge, that reaches farthest along `normal`, and whether it is an edge."""
    a, b, c = triangle_at(meshes, item, query.span[1])
    corner, is_edge = 3 * item, np.bool_(False)
    for k in range(3):
        to_b, to_c = dot(unit(minus(b, a)), normal), dot(unit(minus(c, a)), normal)
        if abs(to_b) <= 0.5 * SAME_DIRECTION and to_c <= SAME_DIRECTION:
            corner, is_edge = 3 * item + k, np.bool_(True)
        elif not is_edge and to_b <= 0 and to_c <= 0:
            corner = 3 * item + k
        a, b, c = b, c, a
    return corner, is_edge


@lean_inlined
def _misses_box(corners: Corners, shape: Convex, sweep: Vector, reach: float) -> bool:
    """Whether a triangle stays beyond `reach` of a side of the shape's own box."""
    a, b = (
        unrotated(shape.axes, minus(corners[0], shape.centre)),
        unrotated(shape.axes, minus(corners[1], shape.centre)),
    )
    c, move = unrotated(shape.axes, minus(corners[2], shape.centre)), unrotated(shape.axes, sweep)
    beyond = -FAR
    for d in range(3):
        above = min(min(a[d], b[d]), c[d]) - max(move[d], 0.0)
        below = min(move[d], 0.0) - max(max(a[d], b[d]), c[d])
        beyond = max(beyond, max(above, below) - shape.half[d])
    return beyond > shape.radius + reach


@lean_inlined
def _is_among_its_like(meshes: Meshes, item: int, normal: Vector, query: Query) -> bool:
    """Whether the triangle has a neighbour in its own plane at each edge, so that only its face can be touched."""
    time = query.span[1]
    for edge in range(3 * item, 3 * item + 3):
        twin = np.int64(meshes.corners[edge, NEXT_AT_EDGE])
        if twin == edge or meshes.corners[twin, NEXT_AT_EDGE] != edge:
            return False
        origin = corner_at(meshes, following(edge), time)
        apart = minus(corner_at(meshes, twin, time), origin)
        wing = minus(corner_at(meshes, following(following(twin)), time), origin)
        if dot(apart, apart) > query.tolerance**2 or dot(wing, normal) ** 2 > _FLAT**2 * dot(wing, wing):
            return False
    return True


@lean
def _is_sharp(meshes: Meshes, corner: int, is_edge: bool, face: Vector, query: Query) -> bool:
    falls, rises, _ = slopes(meshes, query.span[1], corner, is_edge, face, query.tolerance)
    return max(-falls, rises) > _RIDGE


@lean_inlined
def _distance_to_sharp(meshes: Meshes, item: int, point: Vector, face: Vector, query: Query) -> float:
    """From a point to the nearest sharp corner or edge of a triangle."""
    least = FAR
    for feature in range(6):
        corner, is_edge = 3 * item + feature % 3, feature >= 3
        if _is_sharp(meshes, corner, is_edge, face, query):
            start = corner_at(meshes, corner, query.span[1])
            along, offset = unit(minus(corner_at(meshes, following(corner), query.span[1]), start)), minus(point, start)
            least = min(least, length(cross(along, offset) if is_edge else offset))
    return least


@lean_inlined
def _add_triangle(
    hulls: Hulls, shape: Convex, meshes: Meshes, item: int, query: Query, scratch: Scratch, count: int
) -> int:
    tolerance = query.tolerance
    before, after = triangle_at(meshes, item, query.span[0]), triangle_at(meshes, item, query.span[1])
    squared, v, w = closest_on_triangle(before[0], before[1], before[2], shape.centre, FAR)
    nearest = _point_in(before, v, w)
    move = minus(_point_in(after, v, w), nearest)
    sweep = minus(query.a.move, plus(displacement(query.b, nearest), move))
    bound, old_face, face = length(shape.half) + shape.radius, normal_of(before), normal_of(after)
    # A turning triangle is taken as it ends up, and slid there. Its normal then suits where it leaves the shape.
    # It advances at the speed that it has halfway, since the chord of an arc would count as a blow.
    slip = dot(move, minus(unit(plus(old_face, face)), face))
    move, sweep = plus_times(move, slip, face), plus_times(sweep, -slip, face)
    reach = query.margin + query.a.swing + min(query.b.swing, length(query.b.turn) * (bound + length(sweep)))
    turned = length(minus(face, old_face)) * bound
    if squared > (bound + reach + turned + length(sweep)) ** 2 or dot(face, face) < 0.5:
        return count
    corners = minus(after[0], move), minus(after[1], move), minus(after[2], move)
    if _misses_box(corners, shape, sweep, reach + tolerance):
        return count
    if dot(minus(shape.centre, nearest), old_face) < -_TIE * query.thickness:
        corners, face = (corners[0], corners[2], corners[1]), times(-1.0, face)
    if query.span[0] == query.span[1]:
        move = minus(_point_in(triangle_at(meshes, item, 1.0), v, w), _point_in(triangle_at(meshes, item, 0.0), v, w))
    other = triangle(corners[0], corners[1], corners[2], nearest)
    height = dot(minus(support(hulls, shape, times(-1.0, face)), corners[0]), face) - shape.radius
    rate = dot(face, sweep)
    highest = reach - min(rate, 0.0)
    if height > highest:
        return count

    # First the face alone, which settles it if the shape lands well inside; then the general case; then the face again,
    # and last the face where the shape ends up, which on a smooth surface may be another than it lands on.
    time, lowest = min(max(height, 0.0) / -rate, 1.0) if rate < 0 else 0.0, -FAR
    is_flat = _is_among_its_like(meshes, item, normal_of(after), query)
    goes_on = time < 1.0 and height + rate > -0.25 * bound and length(sweep) > tolerance
    for attempt in range(3):
        plane = Plane(face, height, times(time, sweep), lowest, highest, move, item)
        added, least = clip_faces(hulls, shape, other, plane, query, scratch, count)
        if attempt or (is_flat and added == count):
            if added > count or attempt == 2 or not goes_on:
                return added
            if attempt:
                time = 1.0
                continue
        middle = nearest
        for index in range(count, added):
            offset = minus(vector_at(scratch.contacts, index, POINT_B), nearest)
            middle = plus_times(middle, 1.0 / (added - count), offset)
        is_lowest = least <= height + 0.1 * tolerance or (is_flat and -_SHALLOW * query.thickness < least < FAR)
        if is_lowest and _inset(corners, face, middle) > max(2.0 * tolerance, -least):
            return added
        normal, gap, near, ledge = separating_plane(hulls, shape, other, sweep, reach, tolerance)
        if gap == FAR:
            return count
        if dot(ledge, ledge) > 0:
            corner, is_edge = _farthest_feature(meshes, item, ledge, query)
            if slopes(meshes, query.span[1], corner, is_edge, ledge, tolerance)[1] < _LEVEL:
                return count
        corner, is_edge = _farthest_feature(meshes, item, normal, query)
        stands_out = slopes(meshes, query.span[1], corner, is_edge, normal, tolerance)[1] <= 0.75 * SAME_DIRECTION
        if stands_out and abs(dot(normal, face)) < 1 - 0.5 * SAME_DIRECTION**2:
            plane = Plane(normal, gap, times(near, sweep), -FAR, reach - min(dot(normal, sweep), 0.0), move, item)
            return add_manifold(hulls, shape, other, plane, query, scratch, count)
        # A shape that lies over a ridge and has sunk a little cuts the far slope too, which must not pull it deeper.
        if not is_flat and -_SUNK * query.thickness < gap < 0 and dot(normal, face) < -_RIDGE:
            return count
        goes_on = goes_on and not _is_sharp(meshes, corner, is_edge, face, query)
        if added == count and not goes_on:
            return count
        # What lies behind the triangle has gone round it, unless the shape crosses it far from any sharp edge.
        lowest = 3.0 * min(gap, 0.0) - 2.0 * tolerance
        if gap < 0 and least < lowest:
            lowest = min(
                lowest, -_distance_to_sharp(meshes, item, plus(middle, minus(after[0], corners[0])), face, query)
            )
    return count


@lean
def collide_convex_mesh(
    hulls: Hulls, shape: Convex, meshes: Meshes, root: int, query: Query, scratch: Scratch
) -> Whole:
    """Fills `scratch` with contacts, and gives their count."""
    sweep = minus(query.a.move, query.b.move)
    reach = shape.radius + query.margin + query.a.swing + query.b.swing + query.tolerance
    centre, half = plus_times(shape.centre, 0.5, sweep), rotated_extents(shape.axes, shape.half)
    half = plus_times(plus(half, (reach, reach, reach)), 0.5, (abs(sweep[0]), abs(sweep[1]), abs(sweep[2])))
    stack, count, top = scratch.indices[STACK], np.int64(0), 1
    stack[0] = root
    while top:
        top -= 1
        node = stack[top]
        if not box_misses(meshes.boxes, node, centre, half):
            child = meshes.nodes[node, CHILD]
            if child:
                stack[top], stack[top + 1] = child + 1, child
                top += 2
            else:
                for item in range(meshes.nodes[node, FIRST_ITEM], meshes.nodes[node, END_ITEM]):
                    if not triangle_misses(meshes, np.int64(item), centre, half):
                        count = _add_triangle(hulls, shape, meshes, np.int64(item), query, scratch, count)
        # A leaf's four triangles must always find room.
        if count > MOST_CANDIDATES - 4 * (3 * MOST_CORNERS + 1) or (count > 1 and top == 0):
            count = reduce_contacts(scratch, count, _ALIKE, query.tolerance)
    return count
