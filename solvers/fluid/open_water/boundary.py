"""All the open-water sides of a box, as one term of its pressure solve."""

from collections.abc import Sequence

import numpy as np

from ...core.checks import Array
from ..coupling.coupled_body import CoupledBody
from ..grid.mac_grid import MacGrid
from .side import WaterSide


class SeaBoundary:
    """A `CompliantBoundary` for one substep. The `sides` have begun it, and so have the `wet` bodies."""

    def __init__(self, grid: MacGrid, sides: Sequence[WaterSide], wet: Sequence[CoupledBody]) -> None:
        self._sides = sides
        cuts = [_cut_face(grid, side, body) for side in sides for body in wet]
        parts = [side.cells for side in sides] + [cells for cells, _ in cuts]
        self.cells, self._rows = np.unique(np.concatenate(parts), return_inverse=True)
        self._cut_fluxes = [flux for _, flux in cuts]
        self._compliance = self._summed([side.compliance for side in sides])

    def _summed(self, parts: list[Array]) -> Array:
        values = np.concatenate(parts)
        return np.bincount(self._rows[: len(values)], values, len(self.cells))

    def begin_solve(self) -> Array:
        return self._summed([side.flux() for side in self._sides] + self._cut_fluxes)

    def apply_compliance(self, potentials: Array) -> Array:
        return self._compliance * potentials

    def diagonal_compliance(self) -> Array:
        return self._compliance

    def apply_pressure(self, potentials: Array) -> None:
        first = 0
        for side in self._sides:
            side.apply_pressure(potentials[self._rows[first : first + len(side.cells)]])
            first += len(side.cells)


def _cut_face(grid: MacGrid, side: WaterSide, body: CoupledBody) -> tuple[Array, Array]:
    """Cells, and fluxes that cancel those of the face where the side cuts a body, since that is no real surface."""
    patches = body.patches
    assert patches is not None
    rows = np.flatnonzero(grid.centres(patches.cells)[:, side.axis].astype(np.int64) == side.layer)
    speeds = patches.interpolation[rows] @ body.velocities @ grid.rotation[:, side.axis]
    return patches.pressure_cells[rows], -patches.areas[rows, side.axis] * grid.aspect[side.axis] * speeds
