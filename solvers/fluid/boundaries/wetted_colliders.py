"""The cells where a liquid is near a collider, and how the collider moves and holds there."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...core.checks import Array
from ...geometry.triangles import sum_by
from ...kernels.jit import inlined, lean_kernel
from ...kernels.simd import load, peek
from ...kernels.simd_grids import strides
from ...scene.collider import Collider
from ..grid.layout import FRACTION
from ..grid.mac_grid import MacGrid
from .walls import Walls

VELOCITY, SPIN, MOVE, ACCELERATION = range(4)
"""The quantities of a row, along the box's axes: m/s; rad/s times the cell; cells in the substep; and m/s².

The fourth lane of the move is the adhesion in Pa.
"""


class WettedColliders(NamedTuple):
    cells: Array  # (n,) int64 flat indices, rising
    planes: Array  # (n, 4) float64: the normal of the nearest collider, and the distance to it in cells
    quantities: Array  # (n, 4, 4) float64, at the nearest point of that collider


@inlined
def quantity(wetted: WettedColliders, row: int, which: int) -> Any:
    return load(wetted.quantities, 16 * row + 4 * which, 4)


def find_wetted(
    grid: MacGrid, walls: Walls, flow: Array, colliders: Sequence[Collider], span: tuple[float, float, float]
) -> WettedColliders | None:
    """`colliders` are the first of the walls' obstacles. `span` is the substep's dt, start and end. None if dry."""
    cells = np.empty(len(walls.band) if colliders else 0, np.int64)
    cells = cells[: _list_wet(walls.band[: len(cells)], flow, cells)]
    cells = cells[walls.owners[cells] <= len(colliders)]
    if not len(cells):
        return None
    owners, quantities = walls.owners[cells] - 1, np.zeros((len(cells), 4, 4))
    for index in np.unique(owners):
        if colliders[index].moving:
            band, is_own = walls.narrow_band(index), owners == index
            rows = np.searchsorted(band.cells, cells[is_own])
            at_corners = _vertex_quantities(grid, colliders[index], *span)[band.corners[rows]]
            quantities[is_own] = np.einsum("nk,nkqd->nqd", band.weights[rows], at_corners)
    quantities[:, MOVE, 3] = np.array([collider.adhesion for collider in colliders])[owners]
    return WettedColliders(cells, walls.tangent_planes[cells].astype(np.float64), quantities)


@lean_kernel
def _list_wet(band: Array, flow: Array, found: Array) -> int:
    """List the cells of the band that have fluid on a face or an edge of theirs. Returns their count."""
    _, row, slab, size = strides(flow)
    count = 0
    for index in range(len(band)):
        cell, fraction = FRACTION * size + band[index], 0.0
        for behind in (0, 1, row, slab, 1 + row, 1 + slab, row + slab):
            fraction += peek(flow, cell - behind)
        if fraction > 0:
            found[count] = band[index]
            count += 1
    return count


def _vertex_quantities(grid: MacGrid, collider: Collider, dt: float, start: float, end: float) -> Array:
    result = np.zeros((len(collider.vertices), 4, 4))
    places = collider.vertices_at(start) @ grid.rotation
    first, last = (collider.velocities_at(each) @ grid.rotation * ((end - start) / dt) for each in (start, end))
    result[:, VELOCITY, :3], result[:, ACCELERATION, :3] = first, (last - first) / dt
    result[:, MOVE, :3] = (collider.vertices_at(end) @ grid.rotation - places) / grid.spacing
    if collider.turn:
        result[:, SPIN, :3] = _spins(places, first, collider.loose_parts()) * grid.cell
    return result


def _spins(places: Array, velocities: Array, parts: Array) -> Array:
    """(v, 3), the angular velocity that best fits each vertex's loose part."""
    count = int(parts.max()) + 1
    sizes = np.maximum(np.bincount(parts, minlength=count), 1)
    arms = places - (sum_by(parts, places, count) / sizes[:, None])[parts]
    moments = sum_by(parts, (arms[:, :, None] * arms[:, None]).reshape(-1, 9), count).reshape(-1, 3, 3)
    inertias = (np.einsum("pkk->p", moments) * (1 + 1e-9) + 1e-30)[:, None, None] * np.eye(3) - moments
    return np.linalg.solve(inertias, sum_by(parts, np.cross(arms, velocities), count)[:, :, None])[parts, :, 0]
