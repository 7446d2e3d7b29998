"""All the surfaces of a world in one set of arrays, and the search for contacts among them."""

from collections.abc import Sequence

import numpy as np

from ..checks import Array
from ..collider import Collider
from ..errors import PliantError
from . import arrays, broad, narrow, topology
from .arrays import COLLIDER, RIGID, SOFT, Parts, Surfaces
from .shape import ContactShape

_MOST_PAIRS = 30_000_000


class Scene:
    """Owners are numbered with the bodies first, then the colliders.

    `carriers` are the bodies' (c, 3) positions, which only shape the trees; contacts do not depend on that shape.
    """

    def __init__(
        self, shapes: Sequence[ContactShape], carriers: Sequence[Array], colliders: Sequence[Collider]
    ) -> None:
        self._shapes, self._colliders = shapes, colliders
        meshes = [(shape.apply(points), shape.triangles) for shape, points in zip(shapes, carriers, strict=True)]
        meshes += [collider.surface() for collider in colliders]
        self._vertex_starts = np.cumsum([0, *(len(vertices) for vertices, _ in meshes)])
        triangle_starts = np.cumsum([0, *(len(triangles) for _, triangles in meshes)])
        self.layout = np.concatenate([self._vertex_starts, triangle_starts])
        starts = np.concatenate([vertices for vertices, _ in meshes])
        triangles = np.concatenate([mesh[1] + start for mesh, start in zip(meshes, self._vertex_starts, strict=False)])
        triangles = triangles.astype(np.int32)
        owned, edges = topology.owned_features(triangles)

        carrier_starts = np.cumsum([0, *map(len, carriers)])
        hosts = np.concatenate([shape.carriers + start for shape, start in zip(shapes, carrier_starts, strict=False)])
        self.weights = np.concatenate([shape.weights for shape in shapes])
        self._inward_weights = np.concatenate([shape.inner_weights for shape in shapes]) - self.weights
        self._soft = np.concatenate([np.full(len(shape.weights), shape.links is None) for shape in shapes])
        features = len(starts) + len(edges)
        self.surfaces = Surfaces(
            triangles, owned, edges, *topology.neighbours(edges, len(starts)), hosts.astype(np.int32),
            starts, np.zeros_like(starts), np.zeros_like(starts), np.full(features, -1, np.int32), np.zeros((features, 4)),
        )  # fmt: skip
        self._build_parts(triangle_starts, starts[triangles].mean(axis=1))
        self._placed: list[Array | None] = [None] * len(colliders)
        self._noted = np.zeros(0, np.int64)
        self._stale = np.ones(len(self.owners), bool)
        self._stack, self._pairs = np.empty((256, 2), np.int64), np.empty((4096, 4), np.int64)
        self._wholes, self._reals = (
            np.empty((1024, arrays.WHOLE_COLUMNS), np.int64),
            np.empty((1024, arrays.REAL_COLUMNS)),
        )

    def _build_parts(self, triangle_starts: Array, centres: Array) -> None:
        rows, trees = [], []
        for owner in range(len(triangle_starts) - 1):
            members = np.arange(triangle_starts[owner], triangle_starts[owner + 1])
            links, kind, size = np.zeros(len(members), int), COLLIDER, np.inf
            if owner < len(self._shapes):
                shape = self._shapes[owner]
                kind, size = SOFT, shape.size
                if shape.links is not None:
                    links, kind = shape.links[shape.triangles[:, 0]], RIGID
            for link in np.unique(links):
                own = members[links == link]
                leaves = topology.tree_leaves(centres[own])
                rows.append((owner, link, kind, size))
                trees.append(np.concatenate([np.full(len(leaves), -1), np.where(leaves < 0, -1, own[leaves])]))
        self.owners, self._links, kinds = np.array(rows).reshape(-1, 4)[:, :3].T.astype(np.int64, order="C")
        tree_starts = np.cumsum([0, *map(len, trees)])
        soft_nodes = tree_starts[np.flatnonzero(kinds == SOFT).max(initial=-1) + 1]
        self.parts = Parts(
            kinds, np.array([row[3] for row in rows], float), np.zeros((len(rows), len(rows)), bool), tree_starts,
            np.diff(tree_starts) // 2, np.concatenate([np.zeros(0, np.int64), *trees]),
            broad.empty_bounds(tree_starts[-1], 16), broad.empty_bounds(soft_nodes, 8),
        )  # fmt: skip
        self._apart = np.diag(kinds != SOFT)
        for owner, shape in enumerate(self._shapes):
            for first, second in () if shape.ignored_links is None else shape.ignored_links:
                a, b = (self.owners == owner) & (self._links == first), (self.owners == owner) & (self._links == second)
                self._apart |= np.outer(a, b) | np.outer(b, a)

    def begin(self, carriers: Array, start: float, end: float, meets: Array) -> None:
        """Place everything for a substep from fraction `start` to `end`. `meets` says which owners touch which."""
        surfaces = self.surfaces
        self.parts.meets[:] = meets[np.ix_(self.owners, self.owners)] & ~self._apart
        broad.carry(surfaces.carriers, self.weights, carriers, surfaces.starts)
        broad.carry(surfaces.carriers, self._inward_weights, carriers, surfaces.inward)
        broad.distrust_inverted(surfaces.carriers, self._soft, carriers, surfaces.inward)
        for index, collider in enumerate(self._colliders):
            if collider.moving or self._placed[index] is not collider.vertices:
                owner = len(self._shapes) + index
                span = slice(self._vertex_starts[owner], self._vertex_starts[owner + 1])
                surfaces.starts[span] = collider.vertices_at(start)
                surfaces.moves[span] = collider.vertices_at(end) - surfaces.starts[span]
                self._placed[index] = None if collider.moving else collider.vertices
                self._stale[self.owners == owner] = True

    def detect(self, carrier_moves: Array, *, solved: bool) -> tuple[Array, Array]:
        """The contacts along these moves, sorted by key, in the columns that `arrays` names."""
        broad.carry(self.surfaces.carriers, self.weights, carrier_moves, self.surfaces.moves)
        broad.refit(self.parts, self.surfaces, self._stale)
        self._stale = self.parts.kinds != COLLIDER
        while (pair_count := broad.find_pairs(self.parts, self._stack, self._pairs)) > len(self._pairs):
            if pair_count > _MOST_PAIRS:
                raise PliantError(
                    f"{pair_count:,} pairs of triangles are about to touch, which is too many. "
                    "Decimate the colliders, or take more substeps."
                )
            self._pairs = np.empty((2 * pair_count, 4), np.int64)
        found = self.parts, self.surfaces, self._pairs[:pair_count], solved
        while (count := narrow.find_contacts(*found, self._wholes, self._reals)) >= len(self._reals):
            self._wholes = np.empty((2 * count, arrays.WHOLE_COLUMNS), np.int64)
            self._reals = np.empty((2 * count, arrays.REAL_COLUMNS))
        order = np.argsort(self._wholes[:count, arrays.KEY])
        return self._wholes[order], self._reals[order]

    def remember(self, features: Array, parts: Array, touches: Array) -> None:
        """Note what these features touch, in place of what was noted before; a later row overrides an earlier one."""
        self.surfaces.touched[self._noted] = -1
        self._noted = features
        self.surfaces.touched[features], self.surfaces.touches[features] = parts, touches
