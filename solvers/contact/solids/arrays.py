"""The named tuples that the narrow phase's kernels take. Lengths are in m; reals are float64 and indices int32."""

from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...kernels.jit import lean_inlined
from ...kernels.matrix import Matrix
from ...kernels.vector import Vector

SPHERE, CAPSULE, CYLINDER, BOX, HULL, CONCAVE, TRIANGLE = range(7)
"""The kinds of shape. A triangle is only ever part of a mesh."""

CENTRE, AXES, HALF, RADIUS, BOUND, SIZE, THICKNESS, TOLERANCE, GEOMETRY_WIDTH = 0, 3, 12, 15, 16, 17, 18, 19, 20
"""The columns of `Solids.geometry`.

CENTRE and the row-major AXES place the shape's own frame in its link's. HALF is half the extent along each own axis,
less the RADIUS that rounds a sphere or a capsule. Capsules and cylinders lie along z. BOUND is the radius of a sphere
about CENTRE that holds the shape, SIZE its longest extent, THICKNESS its least or that of its walls, and TOLERANCE the
depth of an overlap that is only a graze.
"""
FIRST_VERTEX, END_VERTEX, FIRST_FACE, END_FACE, MESH = range(5)
"""The columns of `Solids.ranges`: a hull's rows in `Hulls`, or a concave shape's index in `Meshes`."""
VERTEX, NEXT_AT_EDGE, NEXT_AT_VERTEX, OWNS = range(4)
"""The columns of `Meshes.corners`. Row 3t + k is corner k of triangle t, and the edge from it to the next corner.

The two NEXT columns link the rows that share an edge, or a vertex, in a cycle. One row of each cycle OWNS it.
"""
OWNS_VERTEX, OWNS_EDGE = 1, 2

POINT_A, POINT_B, NORMAL, GAP, MOVE, END_GAP, CONTACT_WIDTH = 0, 3, 6, 9, 10, 13, 14
"""The columns of `Scratch.contacts`, in world space.

The points are on each surface at the start of the substep, and lie beside each other if the two meet later. NORMAL
points from b to a. MOVE is the collider's move there, and END_GAP what the foreseen motion would leave of GAP.
The contact holds while GAP + NORMAL · (a's displacement - b's displacement) ≥ 0.
"""
MOST_CONTACTS = 64
"""For one pair. Two boxes have at most eight."""
MOST_CORNERS = 32
"""Of a face that is clipped."""
MOST_CANDIDATES = 1024


class Hulls(NamedTuple):
    """Convex polyhedra, each in its own frame, with its largest faces first."""

    vertices: Array
    """(v, 3)."""
    ring_starts: Array
    """(v + 1,) each vertex's rows in `rings`."""
    rings: Array
    """(r, 2) a neighbouring vertex, and a face beside the edge to it."""
    normals: Array
    """(f, 3) outward."""
    loop_starts: Array
    """(f + 1,) each face's rows in `loops`."""
    loops: Array
    """(l,) the vertices round each face."""


class Meshes(NamedTuple):
    """Triangle meshes, each with a BVH as in `bvh_kernels` whose boxes hold the whole substep's motion."""

    roots: Array
    """(m,) each mesh's first node."""
    closed: Array
    """(m,) bool, whether it bounds a solid, with triangles that face outward."""
    nodes: Array
    boxes: Array
    corners: Array
    """(3t, 4), in the order of the BVH."""
    starts: Array
    """(v, 3) the vertices at the start of the substep."""
    ends: Array
    """(v, 3) and at its end."""


class Solids(NamedTuple):
    """Rigid shapes, each in the frame of its link."""

    kinds: Array
    """(s,)."""
    geometry: Array
    """(s, GEOMETRY_WIDTH)."""
    ranges: Array
    """(s, 5)."""
    hulls: Hulls
    meshes: Meshes


class Placement(NamedTuple):
    """A shape, its link's pose at the start of a substep, and the motion foreseen in the substep."""

    solid: int
    rotation: Matrix
    position: Vector
    move: Vector
    """Of `position`."""
    turn: Vector
    """A rotation vector in rad, about `position`."""


class Scratch(NamedTuple):
    """The results of one query, and its working space."""

    contacts: Array
    keys: Array
    """int64, one for each contact of a pair. It stays the same while the same features touch."""
    polygons: Array
    """(3, corners, 5) points, and the names of the edges that arrive at and leave each."""
    indices: Array
    """(4, MOST_CANDIDATES)."""


STACK, MARKS, MEMBERS, OUTLINE = range(4)
"""The rows of `Scratch.indices`."""


def new_scratch(chunks: int) -> Scratch:
    """Space for `chunks` queries at a time, along a first axis."""
    return Scratch(
        np.zeros((chunks, MOST_CANDIDATES, CONTACT_WIDTH)),
        np.zeros((chunks, MOST_CANDIDATES), np.int64),
        np.zeros((chunks, 3, 3 * MOST_CORNERS, 5)),
        np.zeros((chunks, 4, MOST_CANDIDATES), np.int32),
    )


@lean_inlined
def scratch_of(scratch: Scratch, chunk: int) -> Scratch:
    """One chunk's part of what `new_scratch` gave."""
    return Scratch(scratch.contacts[chunk], scratch.keys[chunk], scratch.polygons[chunk], scratch.indices[chunk])
