"""All the surfaces of a world in one set of arrays, as the contact kernels take them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...core.protocol import Substep
from ...scene.collider import Collider
from ..arrays import COLLIDER, DETAIL, MARGIN, RIGID, SOFT, THICKNESS, Parts, Paths, Surfaces
from ..shape import ContactShape
from ..stops import Stops
from . import topology
from .hierarchy import empty_bounds

_MARGIN_OF_EDGE = 0.3  # A wider margin on a fine surface would make every neighbour a candidate.
_LEAST_MARGIN = 4.0  # thicknesses

OWNER, KIND, FIRST_FEATURES = 0, 1, slice(2, 5)
"""The columns of a layout. The last three are a part's first vertex, edge and triangle, numbered as features."""
NO_LAYOUT = np.zeros((1, 5), np.int64)


class _Piece(NamedTuple):
    """One part, numbered by itself."""

    owner: int
    kind: int
    vertices: Array
    triangles: Array
    shape: ContactShape | None = None
    size: float = np.inf


def _pieces(shapes: Sequence[ContactShape], positions: Sequence[Array], colliders: Sequence[Collider]) -> list[_Piece]:
    pieces = []
    for owner, (shape, control_points) in enumerate(zip(shapes, positions, strict=True)):
        if len(shape.triangles):
            vertices = shape.apply(control_points) if shape.rest is None else shape.rest
            kind = SOFT if shape.links is None else RIGID
            pieces.append(_Piece(owner, kind, vertices, shape.triangles, shape, shape.size))
    # Detail comes first, so that it is the lower part of every pair.
    for owner, shape in reversed(list(enumerate(shapes))):
        if shape.detail is not None and shape.detail.rest is not None:
            points = np.repeat(np.arange(len(shape.detail.rest), dtype=np.int32)[:, None], 3, axis=1)
            pieces.insert(0, _Piece(owner, DETAIL, shape.detail.rest, points, shape.detail, shape.size))
    return pieces + [_Piece(len(shapes) + k, COLLIDER, *collider.surface()) for k, collider in enumerate(colliders)]


def _margin(piece: _Piece) -> float:
    if piece.kind != SOFT:
        return MARGIN * piece.size
    corners = piece.vertices[piece.triangles]
    edge = float(np.median(np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2)))
    return max(min(MARGIN * piece.size, _MARGIN_OF_EDGE * edge), _LEAST_MARGIN * THICKNESS * piece.size)


def _starts(lengths: Sequence[int]) -> Array:
    return np.cumsum([0, *lengths], dtype=np.int64)


class CollisionMesh:
    """The *owners* are the bodies, then the colliders. `owners` gives that of each part, and `main_parts` the reverse.

    `positions` are the bodies' (c, 3) control points, which only shape the trees; contacts do not depend on that shape.
    Two meshes with the same `layout` number their features alike. It has a row for each part, and one that ends them.
    """

    def __init__(
        self, shapes: Sequence[ContactShape], positions: Sequence[Array], colliders: Sequence[Collider]
    ) -> None:
        pieces = _pieces(shapes, positions, colliders)
        self.shapes = [piece.shape for piece in pieces]
        self.owners = np.array([piece.owner for piece in pieces], np.int64)
        self.main_parts = {piece.owner: part for part, piece in enumerate(pieces) if piece.kind != DETAIL}
        vertex_starts = _starts([len(piece.vertices) for piece in pieces])
        self.triangle_starts = _starts([len(piece.triangles) for piece in pieces])
        self.surfaces = _surfaces(pieces, vertex_starts)
        self.edge_starts = np.searchsorted(self.surfaces.edges[:, :2].min(axis=1), vertex_starts).astype(np.int64)

        trees = []
        for piece, start in zip(pieces, self.triangle_starts, strict=False):
            leaves = topology.tree_leaves(piece.vertices[piece.triangles].mean(axis=1))
            trees.append(np.concatenate([np.full(len(leaves), -1, np.int64), np.where(leaves < 0, -1, start + leaves)]))
        tree_starts = _starts([len(tree) for tree in trees])
        self.parts = Parts(
            kinds=np.array([piece.kind for piece in pieces], np.int64),
            thicknesses=np.array([THICKNESS * piece.size for piece in pieces], float),
            margins=np.array([_margin(piece) for piece in pieces], float),
            vertex_starts=vertex_starts,
            tree_starts=tree_starts,
            leaf_triangles=np.concatenate([np.zeros(0, np.int64), *trees]),
            boxes=empty_bounds(tree_starts[-1]),
            normal_bounds=empty_bounds(tree_starts[len(pieces) - len(colliders)]),
        )
        count, carried = int(vertex_starts[-1]), len(self.surfaces.weights)
        firsts = vertex_starts, count + self.edge_starts, count + len(self.surfaces.edges) + self.triangle_starts
        self.layout = np.column_stack([np.append(self.owners, -1), np.append(self.parts.kinds, -1), *firsts])
        self.paths = Paths(
            origins=np.zeros((count, 3)),
            starts=np.zeros((count, 3)),
            ends=np.zeros((count, 3)),
            searched=np.zeros((count, 6)),
            endpoints=np.zeros((count, 8), np.float32),
            vertex_normals=np.zeros((carried, 16), np.float32),
            mobility=np.zeros(count),
            inward=np.zeros((carried, 3)),
        )
        self.first_impacts = np.ones(len(self.surfaces.tangled_at_rest))
        self.unfitted = np.ones(len(pieces), bool)
        """(p,) the parts whose trees do not fit their searched paths."""
        self._resting: dict[int, Array] = {}

    def span(self, part: int) -> slice:
        """Of its vertices."""
        return slice(*self.parts.vertex_starts[part : part + 2].tolist())

    def parts_of(self, vertices: Array) -> Array:
        return np.searchsorted(self.parts.vertex_starts, vertices, side="right") - 1

    def triangles_of(self, part: int) -> Array:
        """(t, 3), numbered within the part."""
        start, stop = self.triangle_starts[part : part + 2]
        return self.surfaces.triangles[start:stop] - np.int32(self.parts.vertex_starts[part])

    def features_of(self, part: int, vertices: Array, edges: Array) -> Array:
        """Those of some vertices and (e, 2) edges, numbered within the part, and of all edges at the vertices."""
        start, count = self.parts.vertex_starts[part], len(self.paths.starts)
        ends = np.sort(self.surfaces.edges[self.edge_starts[part] : self.edge_starts[part + 1], :2] - start, axis=1)
        ends, edges = ends.astype(np.int64), np.sort(edges, axis=1).astype(np.int64)
        chosen = np.isin(ends[:, 0] << 32 | ends[:, 1], edges[:, 0] << 32 | edges[:, 1])
        chosen |= np.isin(ends, vertices).any(axis=1)
        return np.concatenate([start + vertices, count + self.edge_starts[part] + np.flatnonzero(chosen)])

    def triangles_at(self, part: int, features: Array) -> Array:
        """As features, the part's triangles that have one of these vertices or edges."""
        count, (start, stop) = len(self.paths.starts), self.triangle_starts[part : part + 2]
        ends = self.surfaces.edges[features[features >= count] - count, :2]
        is_end = np.isin(self.surfaces.triangles[start:stop], ends)
        return count + len(self.surfaces.edges) + start + np.flatnonzero(is_end.sum(axis=1) >= 2)

    def place_collider(self, part: int, collider: Collider, substep: Substep, stops: Stops) -> bool:
        """Lay its path for a substep, up to its `stops`. False if it rests there already."""
        if not collider.moving and not len(stops.vertices) and self._resting.get(part) is collider.vertices:
            return False
        span, paths = self.span(part), self.paths
        paths.origins[span], paths.ends[span] = collider.vertices_at(substep.start), collider.vertices_at(substep.end)
        if len(stops.vertices):
            stops.hold_back(paths.origins)
            stops.after(substep.dt).hold_back(paths.ends)
        paths.starts[span] = paths.origins[span]
        self._resting[part] = np.zeros(0) if collider.moving or len(stops.vertices) else collider.vertices
        return True


def _surfaces(pieces: Sequence[_Piece], vertex_starts: Array) -> Surfaces:
    shifted = [piece.triangles + start for piece, start in zip(pieces, vertex_starts, strict=False)]
    triangles = np.concatenate([np.zeros((0, 3), np.int32), *shifted]).astype(np.int32)
    owned, edges = topology.owned_features(triangles)
    on_border = np.zeros(vertex_starts[-1], bool)
    on_border[edges[edges[:, 2] == edges[:, 3], :2]] = True
    shapes = [piece.shape for piece in pieces if piece.shape is not None]
    return Surfaces(
        triangles,
        owned,
        edges,
        *topology.neighbours(edges, len(on_border)),
        on_border=on_border,
        control_points=np.concatenate([np.zeros((0, 4), np.int32), *(each.control_points for each in shapes)]).astype(
            np.int32
        ),
        weights=np.concatenate([np.zeros((0, 4)), *(each.weights for each in shapes)]),
        rest=np.concatenate([np.zeros((0, 3)), *(piece.vertices for piece in pieces[: len(shapes)])]),
        tangled_at_rest=np.zeros(len(on_border) + len(edges), bool),
    )
