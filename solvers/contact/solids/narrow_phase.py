"""The contacts of a rigid shape with another, or with a collider, within a substep. Kernels call these.

Contacts are speculative: they include what the foreseen motion brings within `margin`, in m, which is for the motion
that is not foreseen. Each call fills `scratch.contacts` and `scratch.keys`, and gives their count.

Two shapes at rest get none if they face each other only along a strip of 0.2% of their size, and overlap by no more
than a graze. So a box is not walled in by the next tile of a floor.
"""

import numpy as np

from ...core.checks import Array
from ...geometry.queries.bvh_kernels import vector_at
from ...kernels import matrix
from ...kernels.jit import lean, lean_inlined
from ...kernels.vector import Vector, cross, dot, length, minus, plus_times, times
from .arrays import (
    AXES,
    BOUND,
    CENTRE,
    CONCAVE,
    CYLINDER,
    HALF,
    MESH,
    NORMAL,
    POINT_A,
    POINT_B,
    RADIUS,
    SIZE,
    SPHERE,
    THICKNESS,
    TOLERANCE,
    Meshes,
    Placement,
    Scratch,
    Solids,
)
from .clipping import Plane, add_manifold
from .convex import Convex, long_axis
from .convex_mesh import collide_convex_mesh
from .features import MeshPair
from .mesh_pairs import collide_meshes
from .query import FAR, ZERO, Motion, Query, plus, put_vector, rotated, rotated_extents, unrotated
from .reduction import reduce_contacts
from .separation import separating_plane

_WHOLE = (0.0, 1.0)
_WHOLE_OUTLINE = 8  # Corners, as two boxes can have. A body may be balanced on any of them, so all are kept.


@lean_inlined
def _placed(kinds: Array, geometry: Array, ranges: Array, placement: Placement) -> tuple[Convex, Motion]:
    """The shape in world space, with a concave one's box, and how its surface moves."""
    solid, rotation, position, move, turn = placement
    kind = np.int64(kinds[solid])
    own = vector_at(geometry, solid, AXES) + vector_at(geometry, solid, AXES + 3) + vector_at(geometry, solid, AXES + 6)
    offset = rotated(rotation, vector_at(geometry, solid, CENTRE))
    centre, half = plus(position, offset), vector_at(geometry, solid, HALF)
    rows = (
        np.int64(ranges[solid, 0]),
        np.int64(ranges[solid, 1]),
        np.int64(ranges[solid, 2]),
        np.int64(ranges[solid, 3]),
    )
    shape = Convex(kind, matrix.product(rotation, own), centre, half, geometry[solid, RADIUS], rows)
    move = plus(move, cross(turn, offset))
    # A round shape's spin about its own axis moves no part of its outline.
    if kind <= CYLINDER:
        turn = ZERO if kind == SPHERE else plus_times(turn, -dot(turn, long_axis(shape)), long_axis(shape))
    return shape, Motion(centre, move, turn, min(length(turn), 2.0) * geometry[solid, BOUND])


@lean
def solid_bounds(solids: Solids, placement: Placement) -> tuple[Vector, Vector]:
    """The lower and upper corners of a box that holds the shape through its whole move and turn."""
    shape, motion = _placed(solids.kinds, solids.geometry, solids.ranges, placement)
    x, y, z = rotated_extents(shape.axes, shape.half)
    grown, bound, move = shape.radius + motion.swing, solids.geometry[placement.solid, BOUND], motion.move
    half = min(x + grown, bound), min(y + grown, bound), min(z + grown, bound)
    half = plus_times(half, 0.5, (abs(move[0]), abs(move[1]), abs(move[2])))
    middle = plus_times(shape.centre, 0.5, move)
    return minus(middle, half), plus(middle, half)


@lean
def outline_turn(solids: Solids, placement: Placement) -> float:
    """The angle of a shape's turn in rad, less what a round one spins about its own axis."""
    return length(_placed(solids.kinds, solids.geometry, solids.ranges, placement)[1].turn)


@lean_inlined
def _seen_from(frame: Convex, motion: Motion) -> Motion:
    axes = frame.axes
    centre = unrotated(axes, minus(motion.centre, frame.centre))
    return Motion(centre, unrotated(axes, motion.move), unrotated(axes, motion.turn), motion.swing)


@lean
def _collide_with_mesh(
    solids: Solids, solid: int, shape: Convex, meshes: Meshes, index: int, query: Query, scratch: Scratch
) -> int:
    if shape.kind == CONCAVE:
        pair = MeshPair(solids.meshes, meshes, np.int64(solids.ranges[solid, MESH]), index, shape.axes)
        return collide_meshes(pair, query, scratch)
    return collide_convex_mesh(solids.hulls, shape, meshes, np.int64(meshes.roots[index]), query, scratch)


@lean
def collide_solids(solids: Solids, a: Placement, b: Placement, margin: float, scratch: Scratch) -> int:
    """The contacts of two shapes."""
    geometry = solids.geometry
    # The mesh comes second, and of two meshes the larger.
    swapped = solids.kinds[a.solid] == CONCAVE and (
        solids.kinds[b.solid] != CONCAVE or geometry[a.solid, SIZE] > geometry[b.solid, SIZE]
    )
    if swapped:
        a, b = b, a
    first, motion_a = _placed(solids.kinds, geometry, solids.ranges, a)
    second, motion_b = _placed(solids.kinds, geometry, solids.ranges, b)
    offset, sweep = minus(first.centre, second.centre), minus(motion_a.move, motion_b.move)
    passing = plus_times(offset, min(max(-dot(offset, sweep) / max(dot(sweep, sweep), 1e-300), 0.0), 1.0), sweep)
    if not length(passing) <= geometry[a.solid, BOUND] + geometry[b.solid, BOUND] + margin:
        return 0
    tolerance = min(geometry[a.solid, TOLERANCE], geometry[b.solid, TOLERANCE])
    size = min(geometry[a.solid, SIZE], geometry[b.solid, SIZE])
    thickness = min(geometry[a.solid, THICKNESS], geometry[b.solid, THICKNESS])

    if second.kind != CONCAVE:
        reach = margin + motion_a.swing + motion_b.swing
        normal, gap, time, ledge = separating_plane(solids.hulls, first, second, sweep, reach, tolerance)
        if not gap < FAR or dot(ledge, ledge) > 0:
            return 0
        highest = reach - min(dot(normal, sweep), 0.0) + tolerance
        plane = Plane(normal, gap, times(time, sweep), -FAR, highest, ZERO, np.int64(0))
        query = Query(motion_a, motion_b, margin, tolerance, size, thickness, _WHOLE)
        count = add_manifold(solids.hulls, first, second, plane, query, scratch, np.int64(0))
        return reduce_contacts(scratch, count, 0.0, tolerance) if count > _WHOLE_OUTLINE else count

    query = Query(
        _seen_from(second, motion_a), _seen_from(second, motion_b), margin, tolerance, size, thickness, _WHOLE
    )
    axes = matrix.product(matrix.transposed(second.axes), first.axes)
    first = Convex(first.kind, axes, query.a.centre, first.half, first.radius, first.rows)
    mesh = np.int64(solids.ranges[b.solid, MESH])
    count = _collide_with_mesh(solids, np.int64(a.solid), first, solids.meshes, mesh, query, scratch)
    contacts = scratch.contacts
    for index in range(count):
        on_a = plus(second.centre, rotated(second.axes, vector_at(contacts, index, POINT_A)))
        on_b = plus(second.centre, rotated(second.axes, vector_at(contacts, index, POINT_B)))
        normal = rotated(second.axes, vector_at(contacts, index, NORMAL))
        put_vector(contacts, index, POINT_A, on_b if swapped else on_a)
        put_vector(contacts, index, POINT_B, on_a if swapped else on_b)
        put_vector(contacts, index, NORMAL, times(-1.0, normal) if swapped else normal)
    return count


@lean
def collide_with_collider(
    solids: Solids,
    a: Placement,
    colliders: Meshes,
    index: int,
    span: tuple[float, float],
    margin: float,
    scratch: Scratch,
) -> int:
    """The contacts of a shape with one of the `colliders`, which stands as b.

    `span` is the part of the collider's move that is covered, as two fractions. If they are equal, it stands still
    there, and MOVE is its material's over the whole move.
    """
    shape, motion = _placed(solids.kinds, solids.geometry, solids.ranges, a)
    still = Motion(ZERO, ZERO, ZERO, 0.0)
    own = solids.geometry[a.solid]
    query = Query(motion, still, margin, own[TOLERANCE], own[SIZE], own[THICKNESS], span)
    return _collide_with_mesh(solids, np.int64(a.solid), shape, colliders, np.int64(index), query, scratch)
