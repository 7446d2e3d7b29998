"""A soft body's response to a liquid's pressure over a whole substep, in which its bulk modulus has time to act.

By its masses alone only its surface would respond, and the liquid would take it for a bubble. So its volume is made
stiff in coarse, overlapping regions. That is less than its true stiffness, which is the side on which coupling is
stable.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ...core.checks import Array
from ...core.protocol import Continuum, CouplingSurface
from ...geometry.interpolation import interpolation_matrix
from ...geometry.primitives import CELL_CORNERS

_REGIONS = 40  # As many as would fill its volume; covering its surface takes more.
_MIN_REGION_SIZE = 1.5  # In spacings of its nodes.
_MIN_COMPLIANCE = 0.005  # Of the masses' own, since a body that vibrates yields more than a still one.


class VolumeCompliance:
    """The response of a soft `surface` to impulses, through the `continuum` behind it."""

    def __init__(self, surface: CouplingSurface, continuum: Continuum) -> None:
        self._surface, self._continuum = surface, continuum
        self._interpolation, self._masses, self._inverse_masses = (
            continuum.interpolation,
            continuum.masses,
            continuum.inverse_masses,
        )
        self._transpose = self._interpolation.T.tocsr()
        self._surface_mobility = self._interpolation @ sparse.diags(self._inverse_masses) @ self._transpose

    def factorize(self, dt: float, areas: Array) -> None:
        """Build and factor the regions' system, for a pressure that acts on these (v, 3) outward `areas`, in m²."""
        vertices, nodes = self._surface.surface()[0], self._continuum.positions()
        volumes = self._masses * (self._continuum.volume / self._masses.sum())
        size = max(np.cbrt(volumes.sum() / _REGIONS), _MIN_REGION_SIZE * np.cbrt(volumes.sum() / len(nodes)))
        hats, slopes = _hat_functions(np.vstack([nodes, vertices]) / size)
        # The whole body is one more region, since the correction below keeps the others from summing to it.
        hats = sparse.hstack([hats, np.ones((hats.shape[0], 1))], format="csr")
        for slope in slopes:
            slope.resize(hats.shape)
        inner, outer = hats[: len(nodes)].T, hats[len(nodes) :].T
        region_volumes = inner @ volumes
        kept = np.flatnonzero(region_volumes > 1e-3 * region_volumes[:-1].max())
        shares = sparse.diags(1 / np.maximum(region_volumes, 1e-300)) @ inner @ sparse.diags(volumes)
        # Each region's weak divergence, ∮ hat · u · n − ∫ ∇hat · u, corrected so that a translation has none.
        rows = []
        for axis in range(3):
            divergence = outer @ sparse.diags(areas[:, axis]) @ self._interpolation
            divergence -= slopes[axis][: len(nodes)].T @ sparse.diags(volumes / size)
            rows.append((divergence - sparse.diags(divergence @ np.ones(len(nodes))) @ shares).tocsr()[kept])
        self._divergence = sparse.hstack(rows).tocsr()
        moved = [row @ sparse.diags(self._inverse_masses) for row in rows]
        self._surface_divergence = sparse.hstack([row @ self._transpose for row in moved]).tocsr()
        self._surface_gradient = self._surface_divergence.T.tocsr()
        inertia = sparse.hstack(moved) @ self._divergence.T
        compliance = (
            region_volumes[kept] / (self._continuum.bulk_modulus * (dt / 2) ** 2) + _MIN_COMPLIANCE * inertia.diagonal()
        )
        self._factor = splu((inertia + sparse.diags(compliance)).tocsc(), permc_spec="MMD_AT_PLUS_A")

    def _pressures(self, impulses: Array) -> Array:
        return self._factor.solve(self._surface_divergence @ impulses.T.ravel())

    def respond(self, impulses: Array) -> Array:
        """As `CouplingSurface.respond`."""
        return self._surface_mobility @ impulses - (self._surface_gradient @ self._pressures(impulses)).reshape(3, -1).T

    def apply_impulses(self, impulses: Array) -> None:
        """As `CouplingSurface.apply_impulses`."""
        on_nodes = self._transpose @ impulses - (self._divergence.T @ self._pressures(impulses)).reshape(3, -1).T
        self._continuum.kick(on_nodes * (self._inverse_masses > 0)[:, None])


def _hat_functions(points: Array) -> tuple[Any, list[Any]]:
    """The trilinear weights of a unit lattice at some points, (p, nodes), and their slopes along each axis."""
    lowest = np.floor(points - points.min(axis=0) + 0.25)
    within = (points - points.min(axis=0) + 0.25 - lowest)[:, None]
    sizes = lowest.max(axis=0).astype(np.int64) + 2
    steps = np.array([1, sizes[0], sizes[0] * sizes[1]], np.int64)
    cells, numbers = np.unique(lowest.astype(np.int64) @ steps, return_inverse=True)
    used, columns = np.unique(cells[:, None] + CELL_CORNERS @ steps, return_inverse=True)
    columns = columns.reshape(-1, 8)[numbers]
    parts = np.where(CELL_CORNERS, within, 1 - within)
    slopes = [(2 * CELL_CORNERS[:, k] - 1) * parts[:, :, k - 1] * parts[:, :, k - 2] for k in range(3)]
    hats, *gradients = (interpolation_matrix(columns, each, len(used)) for each in (parts.prod(axis=2), *slopes))
    return hats, gradients
