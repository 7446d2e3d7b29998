"""The density and viscosity of a liquid whose sources have their own, for each particle and each cell."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...core.lane_counts import LANES
from ...kernels.simd import pack, peek, poke, store
from ...kernels.threads import even_edges, threaded
from ...scene.attributes.table import AttributeTable
from ...scene.attributes.values import DENSITY, VISCOSITY
from ..boundaries.walls import Walls
from ..grid.mac_grid import MacGrid
from ..grid.runs import Runs
from ..substep import FluidSubstep
from . import separation
from .cell_means import PARTICLES_PER_CHUNK, CellMeans

# A blend with an inviscid liquid would be inviscid, so that counts as water, or as a thousandth of the thickest.
_WATER_VISCOSITY, _THINNEST_SHARE = 1e-3, 1e-3
_NONE = np.zeros(0, np.float32)


class Reference(NamedTuple):
    """What a substep's numbers are reckoned in."""

    density: float  # kg/m³, the liquid's own
    viscosity: float  # Pa·s, the liquid's own
    thickest: float  # Pa·s, of any particle


def resolved(column: Array, own: float) -> Array:
    """A column of densities or viscosities, with the liquid's `own` where the source gave none."""
    return np.where(column < 0, np.float32(own), column)


def extremes(table: AttributeTable, name: str, own: float) -> tuple[float, float]:
    """The least and the greatest density or viscosity that any particle has."""
    if name not in table.columns or not len(table):
        return own, own
    values = resolved(table.columns[name], own)
    return float(values.min()), float(values.max())


def transfer_masses(table: AttributeTable, density: float) -> Array | None:
    """As `transfers.weights_of` takes them, over the liquid's own `density`."""
    if DENSITY not in table.columns:
        return None
    masses = np.empty((len(table), 4), np.float32)
    _relative_masses(even_edges(len(masses), PARTICLES_PER_CHUNK), table.columns[DENSITY], density, masses)
    return masses


class VaryingProperties:
    """`spread` makes `by_cell`, which is None unless some source has a density or a viscosity of its own.

    It has two planes, the viscosity over the thickest and the density over the reference. `densities` is its second
    plane, as a field, if the density is what varies.
    """

    def __init__(self, grid: MacGrid, walls: Walls) -> None:
        self._grid, self.means = grid, CellMeans(grid, walls)
        self.densities: Array | None = None
        self.by_cell: Array | None = None

    @cached_property
    def _field(self) -> Array:
        return self._grid.field(2)

    @cached_property
    def _latest(self) -> Array:
        return self._grid.field(1, np.int32).ravel()

    def free_memory(self) -> None:
        for name in ("_field", "_latest"):
            vars(self).pop(name, None)
        self.densities = self.by_cell = None
        self.means.free_memory()

    def spread(
        self, runs: Runs, particles: Array, table: AttributeTable, reference: Reference, step: FluidSubstep
    ) -> None:
        """Densities add by volume, and viscosities by their logarithms, which is Arrhenius's rule for a blend.

        `particles` are the liquid's planes, positions first. Those that are out of order by weight may change places.
        """
        if DENSITY not in table.columns and VISCOSITY not in table.columns:
            return
        positions, rows = particles[0, : len(table)], np.empty((len(table), 2), np.float32)
        columns = table.columns.get(DENSITY, _NONE), table.columns.get(VISCOSITY, _NONE)
        thinnest = min(_WATER_VISCOSITY / max(reference.thickest, 1e-30), _THINNEST_SHARE)
        _relative(even_edges(len(rows), PARTICLES_PER_CHUNK), *columns, reference, thinnest, rows)
        with self.means.summed(positions, rows) as sums:
            runs.apply(_normalize, sums, float(rows[:, 1].mean(dtype=np.float64)), self._field)
        self.by_cell, self.densities = self._field, self._field[1:] if DENSITY in table.columns else None
        if self.densities is not None and step.gravity.any():
            drift = separation.drift(
                self._grid, step.gravity, step.dt, reference.thickest / reference.density, table.clock
            )
            separation.exchange(self.means.stencils(positions), particles, rows[:, 1], self._field, drift, self._latest)


@threaded()
def _relative_masses(first: int, last: int, densities: Array, reference: float, masses: Array) -> float:
    for index in range(first, last):
        mass = np.float32(densities[index] / reference if densities[index] > 0 else 1.0)
        store(masses, 4 * index, pack((mass, mass, mass, np.float32(1))))
    return 0.0


@threaded()
def _relative(
    first: int, last: int, densities: Array, viscosities: Array, reference: Reference, thinnest: float, rows: Array
) -> float:
    """The logarithm of each particle's relative viscosity, and its relative density."""
    previous, logarithm = -2.0, 0.0
    for index in range(first, last):
        viscosity = viscosities[index] if len(viscosities) and viscosities[index] >= 0 else reference.viscosity
        if viscosity != previous:
            previous, logarithm = viscosity, np.log(max(viscosity / max(reference.thickest, 1e-30), thinnest))
        rows[index, 0] = min(logarithm, 0.0)
        rows[index, 1] = densities[index] / reference.density if len(densities) and densities[index] > 0 else 1.0
    return 0.0


@threaded()
def _normalize(first: int, last: int, runs: Array, sums: Array, mean_density: float, by_cell: Array) -> float:
    """A cell that no particle reaches may still count as liquid, as a crack under a body does."""
    size = by_cell.size // 2
    for index in range(first, last):
        for cell in range(runs[index], runs[index] + LANES):
            weight = peek(sums, 4 * cell + 3)
            is_reached = weight > 1e-12
            poke(by_cell, cell, np.exp(peek(sums, 4 * cell) / weight) if is_reached else 1.0)
            poke(by_cell, size + cell, peek(sums, 4 * cell + 1) / weight if is_reached else mean_density)
    return 0.0
