"""One side of the box, with the sea behind it.

Water crosses it at the sea's own velocity, plus an admittance times the pressure that it has over the sea's. That is
Sommerfeld's condition, and a term of the pressure's matrix, so it is stable at any substep. A wave leaves without an
echo where the admittance is one over its speed. Short waves are slow and reach only the top, so the admittance falls
with the depth, as one over its root, and suits every length at once. It is also scaled by the cosine of the angle at
which the waves arrive, which the velocities along and across the side tell (Higuera, Lara and Losada 2013).
"""

import math

import numpy as np

from ...core.checks import Array
from ...core.protocol import State
from ..boundaries.walls import Walls
from ..grid.layout import FRACTION, PAD, SURFACE, WALL_VELOCITY
from ..grid.mac_grid import MacGrid
from .lattice import NUDGE, in_sea, places_of, row_count, samples
from .waves import Sea

# The admittance is this times 1 / √(g · depth) + 1 / √(g · distance under the surface). With the zone's damping, it
# gives linear waves of all lengths the least reflection.
_ADMITTANCE = 0.43
_OVER_SLOWNESS = 1.12  # The admittance over a wave's own, which makes up for the zone, and swells the outflow.
_LEAST_COSINE, _FIRST_COSINE = 0.5, 0.9  # Past 60°, the velocities no longer tell the angle surely.
_MEMORY = 5.0  # In √(depth / g): how long the angle is averaged over, and past which a flow is no wave.
_QUIET = 1e-8  # A squared speed over g · cell, under which nothing tells the angle.
_IMPLICIT = 0.6  # The new outflow's weight against the old one's. At a half, a flicker would never die.
_INSET = 1e-3


class WaterSide:
    """Its arrays are (z, along) over the cells just inside it. `outflow` is the velocity out through it, in m/s."""

    def __init__(self, grid: MacGrid, walls: Walls, index: int) -> None:
        self._grid, self._walls, self.index = grid, walls, index
        self.axis, self._is_upper = divmod(index, 2)
        self.sign = 1 if self._is_upper else -1
        self._along, self._wall = 1 - self.axis, grid.counts[self.axis] * self._is_upper
        shape = grid.counts[2], grid.counts[self._along]
        z, along = np.indices((shape[0] + 2, shape[1] + 2), np.int64) + PAD - 1
        self.layer = PAD + self._wall - self._is_upper
        """The coordinate of its cells."""
        self._step = int(grid.strides[self.axis])
        cells = z * grid.strides[2] + along * grid.strides[self._along] + self.layer * self._step
        # Its faces have a rim of one more all round, which particles also read.
        self._cells, self._faces = cells[1:-1, 1:-1].copy(), cells + self._step * self._is_upper
        self._nearest = np.clip(z - PAD, 0, shape[0] - 1), np.clip(along - PAD, 0, shape[1] - 1)
        self.outflow, self._excess = np.zeros(shape), np.zeros(shape)
        # How far each row of particles has come toward the entry of its next.
        self._progress = np.full((2 * shape[0], 2 * shape[1]), 0.5 - 2 * self.sign * NUDGE)
        self._slow_flow = np.zeros((2, *shape))
        self._powers = np.zeros(2)

    def _places(self, across: float, along: Array) -> Array:
        pair = np.array([across]), along
        return places_of(self._grid, *(pair[::-1] if self.axis else pair))

    def clear(self, plane: Array) -> None:
        """Make its cells zero, and one more all round. It touches no memory where they are."""
        values, strides = plane.ravel(), self._grid.strides
        up, along = (np.arange(-1, count + 1, dtype=np.int64) for count in self._cells.shape)
        cells = self._cells[0, 0] + up[:, None] * strides[2] + along * strides[1 - self.axis]
        values[cells[values[cells] != 0]] = 0

    def begin_substep(self, sea: Sea, flow: Array, dt: float) -> None:
        """Find its wet `cells` and their `compliance`, as a `CompliantBoundary` has them."""
        grid, (rows, columns) = self._grid, self._cells.shape
        along, heights = (np.arange(count, dtype=np.int64) + 0.5 for count in (columns, rows))
        heights, middles = in_sea(grid, 2, heights), self._places(self._wall - self.sign / 2, along)
        self._sea_outflow = self.sign * sea.later(dt / 2).velocity(self.axis, self._places(self._wall, along), heights)
        # A solid that crosses the side is taken to go on as it is a cell inside.
        self._inner_faces = self._cells + self._step * (not self._is_upper)
        self._walls.cover(self._cells[heights < sea.crest].ravel())
        self._open = self._walls.faces[self.axis].ravel()[self._inner_faces]
        self._fractions = flow[FRACTION].ravel()[self._cells]
        self._is_wet = self._fractions > SURFACE
        is_solid = np.where(self._is_wet, self._open == 0, self._open < 1) & (heights < sea.crest)[:, None]
        self._surface = sea.surface(middles)
        # Water may stand over the sea, as when the tide falls fast.
        top = np.maximum(self._surface, (self._is_wet.sum(axis=0) - 1) * grid.spacing[2])
        under = np.maximum(top - heights[:, None], grid.spacing[2] / 2)
        depth = top - grid.spacing[2] * np.logical_and.accumulate(is_solid).sum(axis=0)
        slowness = 1 / np.sqrt(np.maximum(depth, grid.spacing[2])) + 1 / np.sqrt(under)
        admittance = _ADMITTANCE * self.cosine(sea) * slowness / math.sqrt(sea.gravity)
        admittance *= ~(self._is_wet & (self._open == 0))  # Such a cell may have no pressure.
        pressure = sea.pressure(middles, heights)
        self._is_under_sea = (pressure > 0) & ~is_solid
        # A pressure lies in time between the last substep's outflow and this one's, and drives their mean.
        wet_excess = -(admittance * pressure + (1 - _IMPLICIT) * self._excess) / _IMPLICIT
        self.outflow = self._sea_outflow + np.where(
            self._is_wet, wet_excess, -admittance * pressure * self._is_under_sea
        )
        self._response = admittance[self._is_wet] * grid.cell / (_IMPLICIT * dt)
        self.cells = self._cells[self._is_wet]
        self.compliance = self._response * self._open[self._is_wet] * grid.aspect[self.axis]

    def cosine(self, sea: Sea) -> float:
        """Of the angle from head-on at which waves have been arriving."""
        quiet = _QUIET * sea.gravity * self._grid.cell
        return max(
            math.sqrt((self._powers[0] + quiet * _FIRST_COSINE**2) / (self._powers.sum() + quiet)), _LEAST_COSINE
        )

    def flux(self) -> Array:
        """Into `cells`, under the pressure so far."""
        solid = self.sign * self._walls.faces[WALL_VELOCITY + self.axis].ravel()[self._inner_faces]
        return -(solid + self._open * (self.outflow - solid))[self._is_wet] * self._grid.aspect[self.axis]

    def apply_pressure(self, potentials: Array) -> None:
        self.outflow[self._is_wet] += self._response * potentials

    def end_solve(self, sea: Sea, flow: Array, dt: float) -> None:
        """Carry the outflow up into the air, give it to the faces that particles read, and note the waves' angle."""
        excess = self.outflow - self._sea_outflow
        rows = np.arange(len(excess), dtype=np.int64)[:, None]
        highest_wet = np.maximum.accumulate(np.where(self._is_wet, rows, -1), axis=0)
        is_over_water = ~self._is_wet & (highest_wet >= 0) & (~self._is_under_sea | (rows == highest_wet + 1))
        excess = np.where(is_over_water, np.take_along_axis(excess, np.maximum(highest_wet, 0), axis=0), excess)
        self.outflow, self._excess = self._sea_outflow + excess, excess
        is_near = self._fractions > 0  # Far from particles, fields must stay zero.
        is_near[1:] |= is_near[:-1]
        is_near = is_near[self._nearest]
        faces, velocities = self._faces[is_near], self.sign * self.outflow[self._nearest][is_near]
        for beyond in range(2):
            flow[self.axis].ravel()[faces + self.sign * beyond * self._step] = velocities
        self._note_angle(sea.later(dt / 2), flow, excess, dt)

    def _note_angle(self, sea: Sea, flow: Array, excess: Array, dt: float) -> None:
        grid, (rows, columns) = self._grid, excess.shape
        heights = in_sea(grid, 2, np.arange(rows, dtype=np.int64) + 0.5)
        faces = self._places(self._wall - self.sign / 2, np.arange(columns, dtype=np.int64))
        sliding = flow[self._along].ravel()[self._cells] - sea.velocity(self._along, faces, heights)
        counted = self._is_wet & (self._open == 1)
        flows = np.stack([excess, _OVER_SLOWNESS * sliding]) * counted
        share = -math.expm1(-dt / (_MEMORY * math.sqrt(max(sea.depth, grid.cell) / sea.gravity)))
        self._slow_flow += share * (flows - self._slow_flow)
        powers = ((flows - self._slow_flow) ** 2 * counted).sum(axis=(1, 2)) / max(np.count_nonzero(counted), 1)
        self._powers += share * (powers - self._powers)

    def arrivals(self, sea: Sea, drift: Array, dt: float) -> tuple[Array, Array]:
        """The (n, 3) positions in cells and velocities of the particles that have come in during a substep.

        They come in rows that rise and fall with the sea's surface, so that it is as smooth inside. The rows slide
        along with the current's (2,) `drift`, in cells, so that those of two sides make one lattice.
        """
        grid = self._grid
        if not (count := row_count(grid, sea.depth)):
            return np.zeros((0, 3)), np.zeros((0, 3))
        along = samples(0, self._progress.shape[1]) + (drift[self._along] + 0.25) % 0.5 - 0.25
        along = np.clip(along, _INSET, grid.counts[self._along] - _INSET)
        surface = sea.later(dt / 2).surface(self._places(self._wall, along))
        thickness = np.clip(2 * surface / (count * grid.spacing[2]), 0.1, 2 * grid.counts[2] / count)
        z = samples(0, count)[:, None] * thickness
        lower, columns = np.maximum(z - 0.5, 0).astype(np.int64), along.astype(np.int64)
        below, above = self.outflow[lower, columns], self.outflow[np.minimum(lower + 1, grid.counts[2] - 1), columns]
        inflow = -(below + (above - below) * np.maximum(z - 0.5 - lower, 0))
        progress = self._progress[:count]
        progress += 2 * inflow * dt / grid.spacing[self.axis] * thickness
        numbers = np.maximum(np.floor(progress), 0).astype(np.int64)
        row, column = np.repeat(np.nonzero(numbers), numbers[numbers > 0], axis=1)
        earlier = np.arange(len(row), dtype=np.int64) - np.searchsorted(key := row * len(along) + column, key)
        progress %= 1
        inside = np.clip((progress[row, column] + earlier) / (2 * thickness[column]), _INSET, None)
        points = np.empty((len(row), 3))
        points[:, self.axis] = self._wall - self.sign * np.minimum(inside, grid.counts[self.axis] - _INSET)
        points[:, self._along], points[:, 2] = along[column], z[row, column]
        velocities = sea.later(dt / 2).velocities_at(np.column_stack([in_sea(grid, k, points[:, k]) for k in range(3)]))
        velocities[:, self.axis] = -self.sign * inflow[row, column]
        return points + PAD, velocities

    def state(self) -> State:
        return {name: array.copy() for name, array in self._saved().items()}

    def restore(self, state: State) -> None:
        for name, array in self._saved().items():
            array[:] = state[name]

    def _saved(self) -> State:
        return {
            "progress": self._progress,
            "excess": self._excess,
            "slow flow": self._slow_flow,
            "powers": self._powers,
        }
