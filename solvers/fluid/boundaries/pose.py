"""A source's mesh at one moment: what it holds, which of its parts are sheets, and the samples that it covers."""

from functools import cached_property

import numpy as np

from ...core.checks import Array
from ...geometry import triangles as tri
from ...geometry.queries.bvh import TriangleBvh
from ...geometry.queries.interior import CappedMesh
from ...geometry.queries.sweeps import MovingInterior
from ..grid.layout import PAD
from ..grid.mac_grid import MacGrid
from . import lattice
from .region import SampledRegion, cells_round
from .scattered import Parts, ScatteredRegion, reach_into

_THIN = 0.5  # Cells. A thinner part is a sheet, if it is also six times as long.
_HALF_SHEET = 0.5  # Cells on each side of a sheet that it acts on.


class Pose:
    """`vertices` are in world space, and `cells` are the same in cells. `parts` are those of a scattered source."""

    def __init__(
        self, grid: MacGrid, vertices: Array, triangles: Array, topology: MovingInterior, parts: Parts | None
    ) -> None:
        self.vertices, self.cells = vertices, grid.mesh_to_cells(vertices)
        self._grid, self._topology, self._parts = grid, topology, parts
        self._triangles = triangles

    @cached_property
    def own_tree(self) -> TriangleBvh:
        """Of the triangles as they were given, in cells."""
        return TriangleBvh(self.cells, self._triangles)

    @cached_property
    def _shape(self) -> tuple[CappedMesh, Array]:
        """The inside, and which of the vertices belong to sheets."""
        interior, labels = self._topology.at(self.cells), self._topology.parts
        triangles, is_in_sheet = interior.triangles, np.zeros(len(self.cells), bool)
        if len(triangles):
            centroids, areas = tri.centroids(self.cells, triangles), tri.area_vectors(self.cells, triangles)
            middles = tri.sum_by(labels, centroids, labels.max() + 1) / np.bincount(labels)[:, None]
            volumes = np.abs(np.bincount(labels, np.einsum("nd,nd->n", centroids - middles[labels], areas))) / 3
            surfaces = np.bincount(labels, tri.lengths(areas))
            is_sheet = 2 * volumes < _THIN * np.minimum(np.sqrt(surfaces / 2) / 4, 1) * surfaces
            is_in_sheet[triangles[is_sheet[labels]]] = True
        return interior, is_in_sheet

    @property
    def interior(self) -> CappedMesh:
        """In cells."""
        return self._shape[0]

    @cached_property
    def hull(self) -> tuple[Array, Array]:
        """(t, 3) triangles for `capped` vertices: its own, and caps on the holes of solids; and which are sheets."""
        interior, is_in_sheet = self._shape
        triangles = np.vstack([interior.triangles, interior.caps[~is_in_sheet[interior.caps[:, 0]]]])
        return triangles, is_in_sheet[triangles[:, 0]]

    @cached_property
    def tree(self) -> TriangleBvh:
        """Of the `hull`, in cells. After its own triangles come the other sides of the sheets."""
        triangles, is_sheet = self.hull
        if not is_sheet.any():
            return self.interior.tree
        return TriangleBvh(self.capped(self.cells), np.vstack([triangles, triangles[is_sheet, ::-1]]))

    @property
    def has_sheets(self) -> bool:
        return bool(self._shape[1].any())

    def capped(self, cells: Array) -> Array:
        """The (v, 3) vertices of any pose of the same mesh, and after them the middles of this one's holes."""
        if not len(caps := self.interior.caps):
            return cells
        holes = caps[:, 2] - len(cells)
        return np.vstack([cells, tri.sum_by(holes, cells[caps[:, 1]], holes.max() + 1) / np.bincount(holes)[:, None]])

    @cached_property
    def region(self) -> SampledRegion:
        """The samples that it holds, and those within half a cell of its sheets."""
        grid = self._grid
        if self._parts:
            return ScatteredRegion(grid, self.vertices, self._parts)
        lower, upper = self.cells.min(axis=0, keepdims=True), self.cells.max(axis=0, keepdims=True)
        if not reach_into(grid, lower - _HALF_SHEET, upper + _HALF_SHEET)[0]:
            return SampledRegion.empty(*cells_round(grid, np.zeros((1, 3))))
        (triangles, is_sheet), interior = self.hull, self.interior
        slabs = _slabs(grid, self.cells, triangles[is_sheet])
        region = SampledRegion.empty(*cells_round(grid, np.vstack([lower, upper, slabs.reshape(-1, 3)])))
        if not region.inside.size or not len(triangles):
            return region
        if not len(interior.caps):
            lattice.fill_closed(self.cells[interior.triangles].reshape(-1, 9), region.lower, region.inside)
        elif not is_sheet.all() or not _lies_flat(self.cells, triangles):
            samples = np.indices(region.inside.shape, np.int64).reshape(3, -1).T
            region.inside |= interior.contains(region.positions(samples)).reshape(region.inside.shape)
        if len(slabs):
            region.mark(lattice.swept_sites(slabs, region.lower, region.upper, lattice.NO_JITTER)[0])
        return region


def _lies_flat(cells: Array, triangles: Array) -> bool:
    """Whether sheets hold nothing between them, as the loose faces of a cracked solid would."""
    volume = abs(tri.cone_volumes(cells, triangles, cells.mean(axis=0, keepdims=True)).sum())
    return bool(2 * volume < _THIN * tri.total_area(cells, triangles))


def _slabs(grid: MacGrid, cells: Array, triangles: Array) -> Array:
    """(t, 18) triangles, swept from one side of a sheet to the other. One that lies on a side is moved in to fit."""
    corners, normals = cells[triangles], tri.unit(tri.area_vectors(cells, triangles))[:, None]
    for side, inward in ((PAD, 1), (PAD + np.array(grid.counts, np.int64), -1)):
        lies_on = (np.abs(corners - side) < _HALF_SHEET).all(axis=1, keepdims=True) & (np.abs(normals) > 0.9)
        corners = np.where(lies_on, side + inward * _HALF_SHEET, corners)
    return np.hstack([corners - _HALF_SHEET * normals, corners + _HALF_SHEET * normals]).reshape(-1, 18)
