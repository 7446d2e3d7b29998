"""The signed distance to one triangle mesh, in a narrow band of cells round it."""

import numpy as np
from scipy import ndimage, sparse

from ...core.checks import Array
from ...geometry.primitives import CELL_CORNERS
from ...geometry.queries.bvh import TriangleBvh
from ...geometry.queries.interior import CappedMesh, Interior
from ...geometry.triangles import area_vectors, cone_volumes, unit
from ..grid.mac_grid import MacGrid
from .collision_kernels import bin_triangles

SAMPLES = CELL_CORNERS / 2 - 0.25
"""A cell's eight samples, from its centre. Particles are seeded on them."""

BAND = 1.5
"""Cells this near to a mesh, along each axis, know their distance to it."""


def swept_triangles(start: Array, end: Array, triangles: Array) -> Array:
    """The (t, 8, 4) array that `collision_kernels` works on."""
    swept = np.zeros((len(triangles), 8, 4))
    for first, vertices in ((0, start), (4, end)):
        swept[:, first : first + 3, :3] = vertices[triangles]
        swept[:, first + 3, :3] = unit(area_vectors(vertices, triangles))
    return swept


def closed_interior(vertices: Array, triangles: Array) -> Interior | None:
    """None unless the mesh is closed."""
    interior = Interior(vertices, triangles)
    return interior if len(interior.triangles) and not len(interior.caps) else None


def band_cells(grid: MacGrid, vertices: Array, triangles: Array) -> Array:
    """The `cells` of a mesh's `NarrowBand`, alone."""
    return _flat_indices(grid, *_cells_near(grid, vertices, swept_triangles(vertices, vertices, triangles)))


class NarrowBand:
    """The n flat indices `cells` near a mesh that is given in cells, and the nearest point of the mesh to each.

    `distances` are from their centres, negative inside, and `normals` point out of the mesh. The (n, 3) `corners` and
    `weights` are the nearest point's vertices and barycentric coordinates. `solid_samples` has a bit for each of
    `SAMPLES` that is inside, and `interior_cells` lists the cells deeper in than the band.

    A mesh that is open or `is_container` is a sheet, which has no `interior`. A body's mesh is known to be wound
    outward and to have one, of `volume` cells.
    """

    def __init__(self, grid: MacGrid, vertices: Array, triangles: Array, *, is_container: bool, is_body: bool) -> None:
        still = swept_triangles(vertices, vertices, triangles)
        lower, is_near = _cells_near(grid, vertices, still)
        self.cells = _flat_indices(grid, lower, is_near)
        centres = grid.centres(self.cells)
        interior = (
            CappedMesh(vertices, triangles)
            if is_body
            else None
            if is_container
            else closed_interior(vertices, triangles)
        )
        tree = interior.tree if is_body and interior and not len(interior.caps) else TriangleBvh(vertices, triangles)
        nearest, self.weights, self.distances = tree.closest(centres)
        self._vertex_count = len(vertices)
        self.corners = triangles[nearest].astype(np.int64)
        away = unit(centres - np.einsum("nk,nkd->nd", self.weights, vertices[self.corners]))
        self.normals = np.where(self.distances[:, None] > 1e-9, away, still[nearest, 3, :3])
        self.solid_samples = np.zeros(len(self.cells), np.uint8)
        self.interior_cells = self.cells[:0]
        self.interior, self.is_sheet = interior, interior is None
        if interior is not None:
            self._find_inside(interior, centres)
            self.interior_cells = _flat_indices(grid, lower, _find_interior(interior, lower, is_near))
            self.volume = float(cone_volumes(interior.closed_vertices, interior.closed_triangles, vertices[:1]).sum())

    def interpolation(self) -> sparse.csr_matrix:
        """The map from values at the mesh's vertices to those at the points nearest to `cells`."""
        parts = self.weights.ravel(), self.corners.ravel(), np.arange(0, self.weights.size + 1, 3, dtype=np.int64)
        return sparse.csr_matrix(parts, shape=(len(self.cells), self._vertex_count), copy=True)

    def _find_inside(self, interior: CappedMesh, centres: Array) -> None:
        inside = interior.contains(centres)
        cut = self.distances < np.linalg.norm(SAMPLES[0])
        self.distances[inside] *= -1
        self.normals[inside] *= -1
        self.solid_samples[inside] = 255
        samples = interior.contains((centres[cut, None] + SAMPLES).reshape(-1, 3))
        self.solid_samples[cut] = np.packbits(samples, bitorder="little")


def _cells_near(grid: MacGrid, vertices: Array, triangles: Array) -> tuple[Array, Array]:
    """The first cell of a box round a mesh, and a (z, y, x) mask of its band in that. The box has a margin of two."""
    limit, reach = np.array(grid.shape[::-1], np.int64), BAND + 3
    lower = np.clip(vertices.min(axis=0) - reach, 0, limit - 4).astype(np.int64)
    shape = (np.clip(vertices.max(axis=0) + reach + 1, lower + 4, limit).astype(np.int64) - lower)[::-1].copy()
    shifted, counts = triangles.copy(), np.zeros(shape, np.int32)
    shifted.reshape(-1, 2, 4, 4)[:, :, :3, :3] -= lower
    rows = np.arange(0, counts.size, shape[2], dtype=np.int64)
    bin_triangles(shifted, BAND, shape, rows, counts.ravel(), np.zeros(0, np.int32))
    return lower, counts > 0


def _flat_indices(grid: MacGrid, lower: Array, mask: Array) -> Array:
    """In the grid, of the true cells of a box."""
    z, y, x = np.nonzero(mask)
    return x + y * grid.strides[1] + z * grid.strides[2] + lower @ grid.strides


def _find_interior(interior: CappedMesh, lower: Array, is_near: Array) -> Array:
    """No triangle passes between the cells of a connected region beyond the band, so one test serves them all."""
    is_deep, core = np.zeros_like(is_near), (slice(2, -2),) * 3
    labels, count = ndimage.label(~is_near[core])
    if count:
        members = np.zeros(count + 1, np.int64)
        members[labels.ravel()] = np.arange(labels.size, dtype=np.int64)
        inside = interior.contains(np.column_stack(np.unravel_index(members, labels.shape)[::-1]) + lower + 2.5)
        inside[0] = False
        is_deep[core] = inside[labels]
    return is_deep
