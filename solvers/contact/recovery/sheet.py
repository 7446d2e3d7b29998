"""A surface as recovery sees it: its topology, and its inset copy in general position.

Artists place things exactly, so that faces coincide and edges meet edges. Each body is therefore shrunk by less than
the touching distance, a little unevenly. What only touched is then apart, on the side where its material is, and
what still crosses does so in clean contours.
"""

import copy
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from ...core.checks import Array
from ...geometry import triangles as tri
from ...geometry.queries.bvh import TriangleBvh
from ...geometry.queries.interior import CappedMesh
from ...geometry.union_find import label_components
from . import mesh_kernels
from .pair_kernels import MeshArrays

_UNEVENNESS = 1e-3  # Of the inset.


class Sheet:
    """A mesh of (v, 3) vertices in m and at least one triangle, whose vertices may move.

    A body's triangles face outward. Any other sheet is a collider: it has two sides and any winding. Separate parts of
    a body are taken to be joined where they are nearest in the vertices given here.
    """

    def __init__(self, vertices: Array, triangles: Array, *, is_body: bool) -> None:
        self.is_body = is_body
        self.triangles = np.array(triangles, np.int64, order="C")
        self.place(vertices)
        self.tree = TriangleBvh(self.vertices, self.triangles)
        keys, edge_owners = np.unique(tri.edge_keys(self.triangles), return_index=True)
        self.edge_keys, self.edges = keys, np.column_stack(tri.edge_ends(keys))
        # Representative triangles (Curtis et al. 2008), so that no point or edge is tested twice.
        owned = np.zeros((2, self.triangles.size), bool)
        used, corner_owners = np.unique(self.triangles, return_index=True)
        owned[0, corner_owners] = owned[1, edge_owners] = True
        self.owned = np.hstack(list(owned.reshape(2, -1, 3)))
        self.shells = label_components(len(self.vertices), self.edges)
        self.shell_vertices = used[np.unique(self.shells[used], return_index=True)[1]]
        if is_body:
            self.capped = CappedMesh(self.vertices, self.triangles)
            self.bridges = _bridges(self.vertices[used], self.shells[used], used)
            self.unevenness = np.random.default_rng(0).uniform(-_UNEVENNESS, _UNEVENNESS, self.vertices.shape)

    def place(self, vertices: Array) -> None:
        """Sets the (v, 3) positions. The work waits for a query."""
        self.vertices = np.array(vertices, np.float64, order="C")
        self._insets: dict[float, Inset] = {}
        self._normals: Array | None = None

    @property
    def normals(self) -> Array:
        """(v, 3) unit, and outward on a body."""
        if self._normals is None:
            sums = np.zeros_like(self.vertices)
            mesh_kernels.add_normals(self.vertices, self.triangles, sums)
            self._normals = tri.unit(sums)
        return self._normals

    def inset(self, distance: float) -> "Inset":
        """A body's surface moved `distance` m inward, or a collider's as it is."""
        distance = distance if self.is_body else 0.0
        if distance not in self._insets:
            points = self.vertices - distance * (self.normals + self.unevenness) if distance else self.vertices
            self._insets[distance] = Inset(self, points)
        return self._insets[distance]


class Inset:
    """A sheet at `points`, with a tree fitted to them."""

    def __init__(self, sheet: Sheet, points: Array) -> None:
        # A copy with no insets of its own, so that no cycle of references keeps old positions alive.
        self.sheet = copy.copy(sheet)
        self.sheet._insets = {}
        self.points, self.triangles = points, sheet.triangles
        self.tree = tree = _refitted(sheet.tree, points, sheet.triangles)
        self.arrays = MeshArrays(
            sheet.vertices, points, sheet.triangles, sheet.owned, tree.boxes, tree.nodes, tree.corners, tree.order
        )

    @cached_property
    def _closed_tree(self) -> TriangleBvh:
        capped = self.sheet.capped
        if not len(capped.caps):
            return self.tree
        holes = capped.caps[:, 2] - len(self.points)
        centres = tri.sum_by(holes, self.points[capped.caps[:, 0]], 0) / np.bincount(holes)[:, None]
        return _refitted(capped.tree, np.vstack([self.points, centres]), capped.closed_triangles)

    def winding_numbers(self, points: Array) -> Array:
        """(p,) integers, of a body with its holes capped."""
        return self._closed_tree.crossings(points)

    def face_normals(self, faces: Array) -> Array:
        """(f, 3) unit."""
        a, b, c = tri.corners(self.points, self.triangles[faces])
        return tri.unit(cross_rows(b - a, c - a))

    def faces_in(self, box: Array) -> Array:
        """The triangles that meet a (6,) box, lower corner first, and a few more, in rising order."""
        found = np.empty(len(self.triangles), np.int64)
        return np.sort(found[: mesh_kernels.find_in_box(self.arrays, box, self.tree.stack, found)])

    def exits(
        self, origins: Array, directions: Array, span: tuple[Array | float, ...], preferred: Array | None = None
    ) -> tuple[Array, Array, Array]:
        """Where rays leave within a `span` of distances: the triangle or -1 (p,), weights (p, 3), and distance or -inf.

        That is the first back face, or a collider's first face, or else the last of the `preferred` triangles.
        """
        rays, mask = np.empty((len(origins), 8)), np.zeros(len(self.triangles), bool)
        rays[:, :3], rays[:, 3:6], rays[:, 6], rays[:, 7] = origins, directions, *span
        if preferred is not None:
            mask[preferred] = True
        hits, found = np.empty(len(rays), np.int64), np.empty((len(rays), 4))
        mesh_kernels.cast_to_exits(self.arrays, not self.sheet.is_body, mask, rays, self.tree.stack, hits, found)
        return hits, found[:, :3], found[:, 3]


def cross_rows(a: Array, b: Array) -> Array:
    """As `np.cross` of (n, 3) rows, which takes several times longer on a few."""
    return a[:, [1, 2, 0]] * b[:, [2, 0, 1]] - a[:, [2, 0, 1]] * b[:, [1, 2, 0]]


def _refitted(tree: TriangleBvh, points: Array, triangles: Array) -> TriangleBvh:
    tree = copy.copy(tree)
    tree.refit(points, triangles)
    return tree


def _bridges(points: Array, shells: Array, names: Array) -> Array:
    """(b, 2) pairs of `names` that join each shell to the nearest vertex of those that are larger."""
    labels, sizes = np.unique(shells, return_counts=True)
    order = labels[np.argsort(-sizes, kind="stable")]
    ranks = np.empty(shells.max() + 1, np.int64)
    ranks[order] = np.arange(len(order), dtype=np.int64)
    ranks = ranks[shells]
    bridges = [np.empty((0, 2), np.int64)]
    # The joined shells double each round, so that a body of many parts builds few trees.
    for done in 2 ** np.arange((len(order) - 1).bit_length(), dtype=np.int64):
        joined, joining = np.flatnonzero(ranks < done), np.flatnonzero((ranks >= done) & (ranks < 2 * done))
        distances, nearest = KDTree(points[joined]).query(points[joining])
        best = tri.argmax_by(ranks[joining], -distances)
        bridges.append(np.column_stack([names[joining[best]], names[joined[nearest[best]]]]))
    return np.vstack(bridges)
