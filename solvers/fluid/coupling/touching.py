"""Where a liquid's particles touch solids, for its surface. All is in cells.

It goes by the solids as they are now, and not by the solver's walls, which lag behind, and are missing until a step.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...core.protocol import Thing
from ...geometry.queries.bvh import TriangleBvh
from ...geometry.queries.interior import CappedMesh
from ...geometry.surfacing.bins import CHUNK
from ...geometry.triangles import unit
from ...kernels.threads import even_edges, threaded
from ..boundaries.narrow_band import BAND, band_cells, closed_interior
from ..grid.mac_grid import MacGrid


class SolidMesh:
    """A mesh in world space. A body's is wound outward and has an inside; a collider's has one only if it is closed."""

    def __init__(self, grid: MacGrid, vertices: Array, triangles: Array, *, is_body: bool) -> None:
        self._grid, self._given, self._is_body = grid, (vertices.copy(), triangles), is_body
        self.vertices, self.triangles = grid.mesh_to_cells(vertices), triangles

    def matches(self, vertices: Array, triangles: Array) -> bool:
        return all(map(np.array_equal, self._given, (vertices, triangles)))

    @cached_property
    def cells(self) -> Array:
        """The flat indices of those that are near it."""
        return band_cells(self._grid, self.vertices, self.triangles)

    @cached_property
    def interior(self) -> CappedMesh | None:
        return (CappedMesh if self._is_body else closed_interior)(self.vertices, self.triangles)

    @cached_property
    def _searched(self) -> tuple[TriangleBvh, Array, Array]:
        if shell := self.interior:
            return shell.tree, shell.closed_vertices, shell.closed_triangles
        return TriangleBvh(self.vertices, self.triangles), self.vertices, self.triangles

    def contains(self, places: Array) -> Array:
        return self.interior.contains(places) if len(places) and self.interior else np.zeros(len(places), bool)

    def nearest(self, places: Array) -> tuple[Array, Array, Array]:
        """For (n, 3) places: its nearest points, the directions from those, and the distances."""
        if not len(places):
            return np.zeros((0, 3)), np.zeros((0, 3)), np.zeros(0)
        tree, vertices, triangles = self._searched
        found, weights, distances = tree.closest(places)
        feet = np.einsum("nk,nkd->nd", weights, vertices[triangles[found]])
        return feet, unit(places - feet), distances


class SolidMeshes:
    """Keeps from one surface to the next the meshes that have not moved."""

    def __init__(self, grid: MacGrid, *, are_bodies: bool) -> None:
        self._grid, self._are_bodies = grid, are_bodies
        self._known: dict[Thing, SolidMesh] = {}

    def of(self, surfaces: Mapping[Thing, tuple[Array, Array]]) -> list[SolidMesh]:
        known, self._known = self._known, {}
        for thing, surface in surfaces.items():
            if thing in known and known[thing].matches(*surface):
                self._known[thing] = known[thing]
            elif len(surface[1]):
                self._known[thing] = SolidMesh(self._grid, *surface, is_body=self._are_bodies)
        return list(self._known.values())


class Contacts(NamedTuple):
    """Points that stand `heights` above `feet` on a solid, along `normals`."""

    sources: Array  # (n,) int32: the particle that each is, or takes its values from
    feet: Array
    normals: Array
    heights: Array
    weights: Array  # (n,) float32, where a particle has 1

    @property
    def places(self) -> Array:
        return self.at_height(self.heights)

    def at_height(self, heights: Array | float) -> Array:
        return self.feet + self.normals * np.reshape(heights, (-1, 1))

    def where(self, rows: Array) -> "Contacts":
        return Contacts(*(column[rows] for column in self))

    def joined(self, other: "Contacts") -> "Contacts":
        return Contacts(*(np.concatenate(pair) for pair in zip(self, other, strict=True)))


def is_round(places: Array, others: Array, margin: float) -> Array:
    """Which of the (n, 3) places are within a margin of the box round the others."""
    return ((places >= others.min(axis=0) - margin) & (places < others.max(axis=0) + margin)).all(axis=1)


def contacts_with(grid: MacGrid, points: Array, solids: Sequence[SolidMesh]) -> Iterator[Contacts]:
    """For each solid, those of the (n, 4) particles that are within its band."""
    if not solids:
        return
    is_near, marks = grid.field(1, np.uint8).ravel(), np.empty(len(points), bool)
    for solid in solids:
        is_near[solid.cells] = 1
    _mark_near(even_edges(len(points), CHUNK), points, grid.strides, is_near, marks)
    near = np.flatnonzero(marks).astype(np.int32)
    for solid in solids:
        own = near[is_round(points[near, :3], solid.vertices, BAND)]
        contacts = Contacts(own, *solid.nearest(points[own, :3]), np.ones(len(own), np.float32))
        yield contacts.where(contacts.heights < BAND)


@threaded(least_chunks=1)
def _mark_near(first: int, last: int, points: Array, strides: Array, is_near: Array, marks: Array) -> float:
    for index in range(first, last):
        cell = int(points[index, 0]) + int(points[index, 1]) * strides[1] + int(points[index, 2]) * strides[2]
        marks[index] = is_near[cell] > 0
    return 0.0
