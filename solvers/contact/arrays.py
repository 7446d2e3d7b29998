"""The arrays that the contact kernels work on.

A *feature* is a vertex; or an edge, numbered after all vertices; or a triangle, numbered after all edges.
"""

from typing import NamedTuple

import numpy as np

from ..core.checks import Array

# Lengths, as fractions of a body's size. A pair of bodies takes the smaller.
THICKNESS = 3e-4  # surfaces rest this far apart
MARGIN = 1e-2  # features this near become contacts, which push only if they must

SOFT, RIGID, COLLIDER, DETAIL = range(4)
"""The kinds of `Parts`. `ContactShape` explains a soft body's detail."""

FIRST_FEATURE, SECOND_FEATURE, FIRST_PART, SECOND_PART, PAIR_COLUMNS = range(4, 9)
"""The int32 columns of a *pair*, after its four vertices: a point and a triangle, or two edges."""


class Parts(NamedTuple):
    """The p parts of a world: each is a collider, a body's surface, or a soft body's detail.

    Each has a bounding volume hierarchy, stored as a heap: node k has children 2k and 2k + 1.
    """

    kinds: Array  # (p,)
    thicknesses: Array  # (p,) m; infinite for a collider, as is the next
    margins: Array
    vertex_starts: Array  # (p + 1,)
    tree_starts: Array  # (p + 1,) where node 0, which is unused, lies in `boxes`
    leaf_triangles: Array  # (nodes,) a leaf's triangle, or -1
    boxes: Array  # (nodes, 16) float32: lower corner at the start and at the end of the path, then the upper ones
    normal_bounds: Array  # (nodes of bodies, 16) float32: the least and greatest normals along eight directions


class Surfaces(NamedTuple):
    """All surfaces of a world. The bodies' b vertices come first."""

    triangles: Array  # (t, 3)
    owned: Array  # (t, 6), see `topology.owned_features`
    edges: Array  # (e, 4): two ends, then two wing vertices
    neighbour_starts: Array  # (v + 1,), see `topology.neighbours`
    neighbours: Array
    on_border: Array  # (v,) bool
    control_points: Array  # (b, 4), among the body's own
    weights: Array  # (b, 4)
    rest: Array  # (b, 3) m
    tangled_at_rest: Array  # (v + e,) bool: features that never touch their own body


class Paths(NamedTuple):
    """Where the v vertices are, in m. No two surfaces cross at `starts`, and the solver would take them to `ends`."""

    origins: Array  # (v, 3), at the start of the substep
    starts: Array  # (v, 3)
    ends: Array  # (v, 3)
    searched: Array  # (v, 6), the start and the end of the path that the candidate pairs were found for
    endpoints: Array  # (v, 8) float32: the same, as two 4-vectors
    vertex_normals: Array  # (b, 16) float32, as `Parts.normal_bounds`
    mobility: Array  # (v,) the total weight of a vertex's control points that forces can move
    inward: Array  # (b, 3), from a point of detail into its body


class Contacts(NamedTuple):
    """k pairs, each linearised: its gap is normal · Σ coefficient · vertex."""

    keys: Array  # (k,) int64, the same from substep to substep
    pairs: Array  # (k, PAIR_COLUMNS) int32
    coefficients: Array  # (k, 4): barycentric weights, positive on the first side and negative on the second
    normals: Array  # (k, 3), along which the first side is pushed
    sunk: Array  # (k,) bool: on the wrong side, and so to be eased out
    missed: Array  # (k,) bool: a solve led into it, so it needs more room than was thought

    @classmethod
    def empty(cls, count: int = 0) -> "Contacts":
        pairs = np.zeros((count, PAIR_COLUMNS), np.int32)
        return cls(
            np.zeros(count, np.int64), pairs, np.zeros((count, 4)), np.zeros((count, 3)), *np.zeros((2, count), bool)
        )

    def select(self, rows: Array) -> "Contacts":
        return Contacts(*(column[rows] for column in self))

    def joined(self, other: "Contacts") -> "Contacts":
        return Contacts(*map(np.concatenate, zip(self, other, strict=True))) if len(other.keys) else self
