"""A body too small for the grid, which would take it for a wall of a cell's size and fire it out of the water.

It is no wall. It feels the hydrostatic pressure under the local level, and drag and added mass
(Morison et al. 1950), and the liquid round it takes the reaction.
"""

import math

import numpy as np
from scipy import sparse

from ...core.checks import Array
from ...core.protocol import CouplingSurface, State
from ...geometry.primitives import CELL_CORNERS
from ...geometry.triangles import area_vectors, lengths, sum_at_corners
from ..grid.layout import FRACTION, PAD, SURFACE
from ..grid.mac_grid import MacGrid
from .coupled_body import DRAG, PRESSURE, CoupledBody

_MOST_AREA = 7.0  # In faces of a cell: that of a ball one and a half cells across.
_DRAG_COEFFICIENT, _ADDED_MASS = 0.5, 0.5  # A sphere's.
_WAVE_DAMPING = 0.3  # Times density · waterline area · √(g · its radius), for the waves that bobbing sends out.


def is_flotsam(grid: MacGrid, solid: CouplingSurface) -> bool:
    return float(lengths(area_vectors(*solid.surface())).sum()) < _MOST_AREA * grid.cell**2


class Flotsam(CoupledBody):
    """`carried` is the (v, 4) added mass of each vertex, in kg, after its slip through the liquid, in m/s."""

    def __init__(self, grid: MacGrid, solid: CouplingSurface) -> None:
        super().__init__(grid, solid)
        self.carried, self._is_wet = np.zeros((len(self.start), 4)), False

    @property
    def is_wet(self) -> bool:
        return self._is_wet

    def drift(self, flow: Array, dt: float, liquid: tuple[float, float], gravity: Array, by_cell: Array | None) -> None:
        """Take a substep's impulses. The arguments are as for the coupling's `carry_flotsam`."""
        grid, vertices, g = self._grid, self.solid.surface()[0], float(np.linalg.norm(gravity))
        up = grid.rotation @ (-gravity / g if g else np.array([0.0, 0.0, 1.0]))
        centre = vertices.mean(axis=0)
        heights = (vertices - centre) @ up
        depths = self._level(flow, centre, up, heights) - heights
        # The middles of a triangle's edges integrate the pressure and its torque exactly, if it is all under.
        middles = np.maximum(depths[self.triangles] + depths[np.roll(self.triangles, 1, axis=1)], 0) / 2
        areas, count = area_vectors(vertices, self.triangles), len(vertices)
        wet_areas = sum_at_corners(self.triangles, areas * (middles > 0).mean(axis=1)[:, None], count) / 3
        self._is_wet = bool(wet_areas.any())
        if not self._is_wet:
            self.carried = np.zeros_like(self.carried)
            return
        viscosity, density = liquid * self._relative_properties(flow, by_cell, vertices[depths.argmax()])
        heads, corner_depths = np.zeros((count, 3)), (middles + np.roll(middles, -1, axis=1)) / 6
        np.add.at(heads, self.triangles, corner_depths[:, :, None] * areas[:, None])
        self._accumulate(PRESSURE, -density * g * dt * heads)

        sizes = lengths(wet_areas)
        shares, area = sizes / sizes.sum(), float(sizes.sum())
        faces, weights = self._faces_round(shares @ vertices)
        current = grid.rotation @ (flow.ravel()[faces] * weights).sum(axis=1)
        added = _ADDED_MASS * density * max(-float(heads.sum(axis=0) @ up), 0.0) * shares
        known = -np.minimum(added, self.carried[:, 3])[:, None] * self.carried[:, :3]
        speed, waterline = shares @ lengths(current - self.velocities), abs(float(wet_areas.sum(axis=0) @ up))
        drag = density * _DRAG_COEFFICIENT * area / 8 * speed + 3 * viscosity * math.sqrt(math.pi * area)
        # The last term makes the waterline's stiffness implicit.
        drag += density * waterline * (_WAVE_DAMPING * math.sqrt(g * math.sqrt(waterline / math.pi)) + g * dt)
        self._accumulate(DRAG, known)
        identity = sparse.identity(count, format="csr")
        impulses = self._solve_drag(identity, added + drag * dt * shares, current - self.velocities)
        self._accumulate(DRAG, impulses)
        self.carried = np.column_stack([current - self.velocities, added])
        reaction = -(known + impulses).sum(axis=0) @ grid.rotation / (density * grid.cell_volume)
        flow.ravel()[faces] += weights * reaction[:, None]

    def _level(self, flow: Array, centre: Array, up: Array, heights: Array) -> float:
        """The liquid's height over the centre, in m: where it last ends, on a line up through the body."""
        grid, step = self._grid, self._grid.cell / 4
        places = np.arange(heights.min() - step, heights.max() + 2 * step, step, dtype=np.float64)
        points = grid.to_cells(centre + places[:, None] * up)
        cells, weights = self._stencil(points)
        is_inside = ((points >= PAD) & (points <= np.add(grid.counts, PAD))).all(axis=1)
        excess = (flow[FRACTION].ravel()[cells] * weights).sum(axis=1) * is_inside - SURFACE
        if not len(wet := np.flatnonzero(excess > 0)):
            return float(places[0])
        below, above = excess[wet[-1]], excess[min(wet[-1] + 1, len(places) - 1)]
        return float(places[wet[-1]] + step * (below / (below - above) if above <= 0 else 0))

    def _relative_properties(self, flow: Array, by_cell: Array | None, point: Array) -> Array:
        """The viscosity and density of the wettest cell round a point, over the liquid's own."""
        if by_cell is None:
            return np.ones(2)
        cells, weights = self._stencil(self._grid.to_cells(point[None]))
        return by_cell.reshape(2, -1)[:, cells[0, (flow[FRACTION].ravel()[cells] * (1 + weights)).argmax()]]

    def _faces_round(self, point: Array) -> tuple[Array, Array]:
        """(3, 8) the flat indices into a flow, and the weights, that interpolate each component at a point."""
        cells, weights = self._stencil(self._grid.to_cells(point) + 0.5 * np.eye(3))
        return cells + math.prod(self._grid.shape) * np.arange(3, dtype=np.int64)[:, None], weights

    def _stencil(self, points: Array) -> tuple[Array, Array]:
        """(n, 8) the cells of the box whose centres surround (n, 3) points in cells, and their trilinear weights."""
        nodes = np.clip(points - 0.5, PAD, np.add(self._grid.counts, PAD - 1))
        lowest = np.floor(nodes)
        within = (nodes - lowest)[:, None]
        cells = (lowest.astype(np.int64)[:, None] + CELL_CORNERS) @ self._grid.strides
        return cells, np.where(CELL_CORNERS, within, 1 - within).prod(axis=2)

    def state(self) -> State:
        return super().state() | {"carried": self.carried.copy()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.carried = state.get("carried", self.carried)
