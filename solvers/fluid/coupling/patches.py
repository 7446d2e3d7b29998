"""Where a liquid presses on a body: the patch of the body's surface that lies in each cell."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from ...core.checks import Array
from ..boundaries.narrow_band import NarrowBand
from ..boundaries.walls import Walls
from ..grid.layout import FRACTION, SURFACE, WALL_VELOCITY
from ..grid.mac_grid import MacGrid

_MIN_AREA = 1e-4
_MIN_OPENNESS = 0.3  # The mean opening of a cell that can feed a whole hidden face without a jet.


@dataclass(frozen=True)
class Patches:
    """One row for each of the n `cells` in which a body is wet. Vectors are (n, 3), along the box's axes.

    `areas` point out of the body, in faces of a cell. They are those that the pressure solve has closed, so a body that
    drifts with the liquid displaces none of it. `pressure_cells` are the cells whose pressure they feel: their own, but
    where a patch lies against a wall, the nearest one that liquid could seep from.

    A pressure at a cell's centre would put the surface there, and buoyancy would go in steps. `volume_residuals` mend
    that: they are the fraction of the cell that the body really fills, less what the faces along each axis imply.

    `interpolation` is the (n, v) map from the body's vertices to the patches. `flooded_cells` are cracks under the body
    that lack particles, but must count as liquid.
    """

    cells: Array
    pressure_cells: Array
    areas: Array
    volume_residuals: Array
    interpolation: sparse.csr_matrix
    flooded_cells: Array


def find_patches(grid: MacGrid, walls: Walls, index: int, flow: Array, gravity: Array) -> Patches | None:
    """Those of the obstacle at `index` among the walls, or None if it is dry."""
    narrow_band = walls.narrow_band(index)
    if not (flow[FRACTION].ravel()[narrow_band.cells] > SURFACE).any():
        return None
    own = np.union1d(narrow_band.cells, narrow_band.interior_cells)
    cells = own[grid.contains(own)]
    steps = grid.strides
    open_fractions = walls.faces[:WALL_VELOCITY].reshape(3, -1)
    lower, upper = np.empty((2, len(cells), 3))
    openness = np.zeros(len(cells))
    owners, depths = walls.ownership(cells)
    for axis, step in enumerate(steps):
        for shares, others, faces in ((lower, cells - step, cells), (upper, cells + step, cells + step)):
            other_owners, other_depths = walls.ownership(others)
            is_ours = np.where(other_depths < depths, other_owners, owners) == index
            shares[:, axis] = (1 - open_fractions[axis, faces]) * (is_ours & grid.contains(others))
            openness += open_fractions[axis, faces] / 6
    filled = _solid_fractions(narrow_band, own, len(cells) == len(own))[np.searchsorted(own, cells)]
    filled = np.where(owners == index, filled, np.minimum(filled, np.clip(0.5 + depths, 0, 1)))
    areas, volume_residuals = lower - upper, filled[:, None] - (lower + upper) / 2
    kept = np.flatnonzero((np.abs(areas) + np.abs(volume_residuals)).max(axis=1) > _MIN_AREA)
    cells, areas, volume_residuals, openness = cells[kept], areas[kept], volume_residuals[kept], openness[kept]

    is_wet = (openness > 0) & (flow[FRACTION].ravel()[cells] > SURFACE)
    if not is_wet.any():
        return None
    is_blocked = (openness == 0) | _faces_a_wall(grid, walls, index, cells, areas)
    pressure_cells = np.arange(len(cells), dtype=np.int64)
    if (is_clear := ~is_blocked & (openness > _MIN_OPENNESS)).any():
        nearest = pressure_cells[is_clear][_nearest(grid, cells[is_clear], cells[is_blocked])]
        pressure_cells[is_blocked] = np.where(is_wet[nearest], nearest, pressure_cells[is_blocked])
    # A crack under water that lacks particles is no bubble: liquid would rush into it, and suck the body down.
    offsets = grid.centres(cells) - grid.centres(cells[pressure_cells])
    is_below = offsets @ gravity > -0.5 * np.linalg.norm(gravity) - 1e-9
    flooded = cells[~is_wet & (openness > 0) & is_wet[pressure_cells] & is_below]
    kept = is_wet[pressure_cells]
    cells, pressure_cells = cells[kept], cells[pressure_cells[kept]]
    interpolation = narrow_band.interpolation()[_nearest(grid, narrow_band.cells, cells)]
    return Patches(cells, pressure_cells, areas[kept], volume_residuals[kept], interpolation, flooded)


def _solid_fractions(narrow_band: NarrowBand, own: Array, is_whole: bool) -> Array:
    """The share of each of its `own` cells that a body fills."""
    filled = np.ones(len(own))
    filled[np.searchsorted(own, narrow_band.cells)] = np.clip(0.5 - narrow_band.distances, 0, 1)
    # Distances overrate edges and thin parts, and a fish must weigh exactly what it displaces.
    uncertainty = filled * (1 - filled)
    if is_whole and uncertainty.any():
        filled += uncertainty * np.clip((narrow_band.volume - filled.sum()) / uncertainty.sum(), -2, 1)
    return filled


def _faces_a_wall(grid: MacGrid, walls: Walls, index: int, cells: Array, areas: Array) -> Array:
    axes = np.abs(areas).argmax(axis=1)
    ahead = cells + np.sign(areas[np.arange(len(cells), dtype=np.int64), axes]).astype(np.int64) * grid.strides[axes]
    owners, depths = walls.ownership(ahead)
    return ~grid.contains(ahead) | ((owners != index) & (depths < 0.5))


def _nearest(grid: MacGrid, known: Array, wanted: Array) -> Array:
    """For each wanted cell, the index of the nearest of the rising `known` ones."""
    found = np.minimum(np.searchsorted(known, wanted), len(known) - 1)
    if (lacking := known[found] != wanted).any():
        found[lacking] = cKDTree(grid.centres(known)).query(grid.centres(wanted[lacking]))[1]
    return found
