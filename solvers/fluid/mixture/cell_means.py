"""Means of the particles' values at the centres of cells, with trilinear weights that do not reach through a wall.

A value is three of an (n, k) array's columns. With its weight it is one vector of four lanes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ...core.checks import Array
from ...core.lane_counts import LANES
from ...kernels.jit import inlined, lean_inlined, lean_kernel
from ...kernels.simd import constant, floor, lane, load, pack, peek, permutation, poke, store
from ...kernels.simd_grids import quad_cross, quad_dot
from ...kernels.threads import even_edges, threaded
from ..boundaries.wall_kernels import is_near_wall, is_visible
from ..boundaries.walls import Walls
from ..grid.layout import PAD
from ..grid.mac_grid import MacGrid, as_floats

PARTICLES_PER_CHUNK = 8192
_LEAST_SPREAD = 1e-3  # In cell². It leaves no gradient along a direction in which the particles have no extent.
_zero = constant((0, 0, 0, 0))
# Of two cells that are neighbours along x, in eight lanes.
_weights = permutation(lambda _: (3, 3, 3, 3, 7, 7, 7, 7))
_first, _second = permutation(lambda _: range(4)), permutation(lambda _: range(4, 8))


class Stencils(NamedTuple):
    positions: Array  # (n, 4) float32, in cells
    tangent_planes: Array  # of the walls
    has_walls: bool
    steps: tuple[int, ...]  # from cell to cell along x, y and z


class CellMeans:
    """`positions` are the particles' (n, 4) rows in cells."""

    def __init__(self, grid: MacGrid, walls: Walls) -> None:
        self._grid, self._walls = grid, walls
        self._spare_sums: list[tuple[Array, Array]] = []

    def free_memory(self) -> None:
        self._spare_sums = []

    def stencils(self, positions: Array) -> Stencils:
        steps = tuple(self._grid.strides.tolist())
        return Stencils(positions, self._walls.tangent_planes, bool(len(self._walls.band)), steps)

    @contextmanager
    def summed(self, positions: Array, values: Array, column: int = 0) -> Iterator[Array]:
        """Four floats for each cell: the weighted sums of three columns from `column` on, and the weight."""
        sums, is_touched = self._spare_sums.pop() if self._spare_sums else self._new_sums()
        stencils, runs = self.stencils(positions), np.empty(min(len(positions), len(is_touched)), np.int64)
        count = _scatter(stencils, values, column, sums, is_touched, runs)
        yield sums
        _clear(runs[:count], stencils.steps, is_touched, sums)
        self._spare_sums.append((sums, is_touched))

    def _new_sums(self) -> tuple[Array, Array]:
        sums = self._grid.field(4).ravel()
        return sums, np.zeros(len(sums) // (4 * LANES), bool)

    def mix(self, positions: Array, values: Array, share: float) -> None:
        """Move (n, k) values by `share` toward the means round them.

        The weights out are the weights back, so the sum is kept, and no value leaves the range that there was.
        """
        edges = even_edges(len(positions), PARTICLES_PER_CHUNK)
        for column in range(0, values.shape[1], 3):
            with self.summed(positions, values, column) as sums:
                _blend(edges, self.stencils(positions), sums, share, values, column)

    def in_box(self, positions: Array, values: Array) -> tuple[Array, Array, Array]:
        """In the box of cells that the particles reach: its first cell, the (x, y, z, 3) means, and the weights."""
        if not len(positions):
            return np.zeros(3, np.int64), np.zeros((1, 1, 1, 3), np.float32), np.zeros((1, 1, 1), np.float32)
        ends = np.array([(column.min() - 0.5, column.max() + 1.5) for column in positions.T[:3]]).astype(np.int64)
        with self.summed(positions, values) as sums:
            cells = sums.reshape(*self._grid.shape, 4)[tuple(slice(*end) for end in ends[::-1])].transpose(2, 1, 0, 3)
            return ends[:, 0] - PAD, cells[..., :3] / np.maximum(cells[..., 3:], 1e-30), cells[..., 3].copy()

    def curl(self, positions: Array, velocities: Array) -> Array:
        """(n, 3) along the box's axes, of (n, 4) velocities.

        Each cell's mean velocity is set at its mean position, so a rigid turn is exact at the surface too.
        """
        edges, result = even_edges(len(positions), PARTICLES_PER_CHUNK), np.empty((len(positions), 4), np.float32)
        scale = as_floats([*(self._grid.spacing / self._grid.cell), 0])
        with self.summed(positions, positions) as places, self.summed(positions, velocities) as speeds:
            _curl(edges, self.stencils(positions), places, speeds, scale, result)
        return result[:, :3] / np.float32(self._grid.cell)


@lean_inlined
def _corners(stencils: Stencils, index: int) -> Any:
    """The lowest of the eight cells round a particle, its place among them, and a bit for each that a wall hides."""
    position, steps = load(stencils.positions, 4 * index, 4), stencils.steps
    lowest = floor(position - 0.5)
    place = position - 0.5 - lowest
    cell = int(lane(lowest, 0)) + int(lane(lowest, 1)) * steps[1] + int(lane(lowest, 2)) * steps[2]
    hidden = 0
    if stencils.has_walls:
        i, j, k = int(lane(place, 0) >= 0.5), int(lane(place, 1) >= 0.5), int(lane(place, 2) >= 0.5)
        home = cell + i + j * steps[1] + k * steps[2]
        if is_near_wall(stencils.tangent_planes, home):
            offset = float(lane(place, 0)) - i, float(lane(place, 1)) - j, float(lane(place, 2)) - k
            for corner in range(8):
                other = (corner & 1) - i, (corner >> 1 & 1) - j, (corner >> 2) - k
                hidden |= int(not is_visible(stencils.tangent_planes, steps, home, offset, other)) << corner
    return cell, place, hidden


@inlined
def _corner(steps: Any, cell: int, place: Any, hidden: int, corner: int) -> tuple[int, Any]:
    """Where its four lanes start, and its weight."""
    rest = 1.0 - place
    x, y, z = corner & 1, corner >> 1 & 1, corner >> 2
    weight = lane(place if x else rest, 0) * lane(place if y else rest, 1) * lane(place if z else rest, 2)
    return 4 * (cell + x + y * steps[1] + z * steps[2]), np.float32(0) if hidden >> corner & 1 else weight


@inlined
def _value(values: Array, index: int, column: int) -> Any:
    """Past the last column, that one is repeated."""
    at, last = index * values.shape[1] + column, values.shape[1] - 1 - column
    return pack((peek(values, at), peek(values, at + min(1, last)), peek(values, at + min(2, last)), np.float32(1)))


@inlined
def _mean(sums: Array, at: int) -> Any:
    node = load(sums, at, 4)
    return node * (np.float32(1) / (lane(node, 3) + np.float32(1e-30)))


@inlined
def _pair_of_means(sums: Array, cell: int) -> Any:
    pair = load(sums, 4 * cell, 8)
    return pair / (_weights(pair) + 1e-30)


@inlined
def _interpolated_mean(sums: Array, steps: Any, cell: int, place: Any) -> Any:
    """Where no wall hides any of the eight cells."""
    a, b = _pair_of_means(sums, cell), _pair_of_means(sums, cell + steps[1])
    c, d = _pair_of_means(sums, cell + steps[2]), _pair_of_means(sums, cell + steps[1] + steps[2])
    low, high = a + (b - a) * lane(place, 1), c + (d - c) * lane(place, 1)
    pair = low + (high - low) * lane(place, 2)
    return _first(pair) + (_second(pair) - _first(pair)) * lane(place, 0)


@inlined
def _add_row(sums: Array, cell: int, value: Any, place: Any) -> None:
    store(sums, 4 * cell, load(sums, 4 * cell, 4) + value * (np.float32(1) - lane(place, 0)))
    store(sums, 4 * cell + 4, load(sums, 4 * cell + 4, 4) + value * lane(place, 0))


@inlined
def _add_layer(sums: Array, cell: int, row: int, value: Any, place: Any) -> None:
    _add_row(sums, cell, value * (np.float32(1) - lane(place, 1)), place)
    _add_row(sums, cell + row, value * lane(place, 1), place)


@lean_kernel
def _scatter(stencils: Stencils, values: Array, column: int, sums: Array, is_touched: Array, runs: Array) -> int:
    """Lists in `runs`, and marks, those that hold a particle's lowest cell. Returns how many they are."""
    count = 0
    for index in range(len(stencils.positions)):
        cell, place, hidden = _corners(stencils, index)
        if not is_touched[cell // LANES]:
            is_touched[cell // LANES], runs[count] = True, cell // LANES
            count += 1
        value = _value(values, index, column)
        if hidden:
            for corner in range(8):
                at, weight = _corner(stencils.steps, cell, place, hidden, corner)
                store(sums, at, load(sums, at, 4) + value * weight)
        else:
            _add_layer(sums, cell, stencils.steps[1], value * (np.float32(1) - lane(place, 2)), place)
            _add_layer(sums, cell + stencils.steps[2], stencils.steps[1], value * lane(place, 2), place)
    return count


@lean_kernel
def _clear(runs: Array, steps: tuple[int, ...], is_touched: Array, sums: Array) -> None:
    """All that the particles of these runs have reached."""
    for run in runs:
        is_touched[run] = False
        for row in (0, steps[1], steps[2], steps[1] + steps[2]):
            for cell in range(LANES + 1):
                store(sums, 4 * (LANES * run + row + cell), _zero())


@threaded()
def _blend(first: int, last: int, stencils: Stencils, sums: Array, share: float, values: Array, column: int) -> float:
    width = values.shape[1]
    for index in range(first, last):
        cell, place, hidden = _corners(stencils, index)
        value, change = _value(values, index, column), _zero()
        if hidden:
            for corner in range(8):
                at, weight = _corner(stencils.steps, cell, place, hidden, corner)
                change = change + (_mean(sums, at) - value) * weight
        else:
            change = _interpolated_mean(sums, stencils.steps, cell, place) - value
        value = value + change * share
        at, spare = index * width + column, width - 1 - column
        poke(values, at + min(2, spare), lane(value, 2))
        poke(values, at + min(1, spare), lane(value, 1))
        poke(values, at, lane(value, 0))
    return 0.0


@threaded()
def _curl(first: int, last: int, stencils: Stencils, places: Array, speeds: Array, scale: Array, out: Array) -> float:
    """From the velocity gradient that fits the eight cells best, by least squares, with lengths in cells."""
    stretch = load(scale, 0, 4)
    for index in range(first, last):
        cell, place, hidden = _corners(stencils, index)
        own = load(stencils.positions, 4 * index, 4)
        centre = velocity = xs = ys = zs = by_x = by_y = by_z = _zero()
        total = np.float32(1e-30)
        for corner in range(8):
            at = _corner(stencils.steps, cell, place, hidden, corner)[0]
            weight = np.float32(0) if hidden >> corner & 1 else min(peek(places, at + 3), np.float32(1))
            offset, mean = (_mean(places, at) - own) * stretch, _mean(speeds, at) * weight
            x, y, z = lane(offset, 0), lane(offset, 1), lane(offset, 2)
            offset = offset * weight
            total, centre, velocity = total + weight, centre + offset, velocity + mean
            xs, ys, zs = xs + offset * x, ys + offset * y, zs + offset * z
            by_x, by_y, by_z = by_x + mean * x, by_y + mean * y, by_z + mean * z
        x, y, z = lane(centre, 0) / total, lane(centre, 1) / total, lane(centre, 2) / total
        by_x, by_y, by_z = by_x - velocity * x, by_y - velocity * y, by_z - velocity * z
        least, none = np.float32(_LEAST_SPREAD), np.float32(0)
        xs = xs - centre * x + pack((least, none, none, none))
        ys = ys - centre * y + pack((none, least, none, none))
        zs = zs - centre * z + pack((none, none, least, none))
        # The rows of the spread's inverse are these cross products over its determinant.
        a, b, c = quad_cross(ys, zs), quad_cross(zs, xs), quad_cross(xs, ys)
        curl = quad_cross(a, by_x) + quad_cross(b, by_y) + quad_cross(c, by_z)
        store(out, 4 * index, curl / max(quad_dot(xs, a), np.float32(_LEAST_SPREAD**3)))
    return 0.0
