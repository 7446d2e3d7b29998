"""The fluid fraction of each cell, from the volume that it gathered and the capacity that the walls leave it."""

from typing import Any, NamedTuple

import numpy as np

from ...core.checks import Array
from ...core.lane_counts import LANES
from ...kernels.jit import lean_inlined
from ...kernels.simd import any_lane, clamp, maximum, minimum, select, store
from ...kernels.simd_grids import run_at, strides, zeros
from ...kernels.threads import threaded
from ..boundaries.sides import Side
from ..boundaries.wall_kernels import measure_capacity
from ..boundaries.walls import Walls
from ..grid.layout import FRACTION, PAD, SURFACE
from ..grid.mac_grid import PASSABLE, MacGrid
from ..grid.runs import Runs

GATHERED, ESTIMATE, TOTAL_CAPACITY = range(3)
LAYER_SHARES = (0.125, 0.375, 0.375, 0.125)
_TRACE = 1e-4


class _Capacity(NamedTuple):
    """What a cell would gather from each of the four layers of samples round it, lowest first, if all were liquid."""

    x_shares: Array  # (x,) with no mesh near, it is the product of these three
    y_shares: Array  # (y,)
    z_shares: Array  # (4, z)
    x_mirrors: Array  # (2, x) one for the cells inside a closed side: the lower, then the upper
    y_mirrors: Array  # (2, y)
    z_mirrors: Array  # (2, z)
    measured: Array  # a field of four planes: one more than it near meshes, and zero elsewhere
    has_meshes: bool


def _box_shares(grid: MacGrid, sides: tuple[Side, ...]) -> tuple[Array, Array, Array, Array, Array, Array]:
    """The first six fields of a `_Capacity`.

    A closed side is a mirror: what particles give the cells beyond it counts for those inside. Otherwise a cell would
    seem the fuller the further its particles kept from the side, and the liquid would swell as they drift off it.
    """
    shares, mirrors = [], []
    for axis, (count, size) in enumerate(zip(grid.counts, grid.shape[::-1], strict=True)):
        samples = 2 * np.arange(size, dtype=np.int64) + np.arange(-1, 3, dtype=np.int64)[:, None] - 2 * PAD
        inside = (samples >= 0) & (samples < 2 * count) & (samples[1] >= 0) & (samples[1] < 2 * count)
        layers, mirror = (inside * np.array(LAYER_SHARES)[:, None]).astype(np.float32), np.zeros((2, size), np.float32)
        for end, side in enumerate(sides[2 * axis : 2 * axis + 2]):
            if side.kind not in PASSABLE:
                mirror[end, PAD + end * (count - 1)] = 1
        layers[1:3] += LAYER_SHARES[0] * mirror
        shares.append(layers)
        mirrors.append(mirror)
    return shares[0].sum(axis=0), shares[1].sum(axis=0), shares[2], mirrors[0], mirrors[1], mirrors[2]


class VolumeFractions:
    def __init__(self, grid: MacGrid, walls: Walls) -> None:
        self._grid, self._walls = grid, walls
        self._sides: tuple[Side, ...] = ()
        self._capacity = _Capacity(*_box_shares(grid, ()), grid.field(4), False)
        self._revision = 0

    def compute(self, runs: Runs, volumes: Array, flow: Array) -> None:
        """From the `GATHERED` plane of `volumes` to its others, and to the flow's fractions."""
        if self._sides != self._walls.sides:
            self._sides = self._walls.sides
            self._capacity = _Capacity(*_box_shares(self._grid, self._sides), *self._capacity[-2:])
        if self._revision != self._walls.revision:
            self._measure_capacity()
        runs.apply(estimate, runs.coordinates, self._capacity, volumes)
        runs.apply(fill_holes, self._walls.faces, volumes, flow)

    def _measure_capacity(self) -> None:
        walls, measured = self._walls, self._capacity.measured
        changed = walls.changed_runs
        if self._revision != walls.revision - 1:
            measured, changed = self._grid.field(4), Runs(np.unique(walls.band // LANES) * LANES, self._grid.shape)
        changed.apply(
            measure_capacity, walls.owners, walls.tangent_planes, walls.solid_samples, measured, self._grid.counts
        )
        self._capacity = self._capacity._replace(measured=measured, has_meshes=bool(len(walls.band)))
        self._revision = walls.revision


@lean_inlined
def _with_mirror_images(work: Array, at: int, x: int, y: int, z: int, capacity: _Capacity) -> Any:
    """What the run at these coordinates has gathered, with the cells beyond the closed sides that it touches."""
    steps, total, x_mirrors = strides(work), zeros(work), capacity.x_mirrors
    lower, upper = run_at(x_mirrors, x), run_at(x_mirrors, x_mirrors.shape[1] + x)
    for k in range(-int(capacity.z_mirrors[0, z]), 1 + int(capacity.z_mirrors[1, z])):
        for j in range(-int(capacity.y_mirrors[0, y]), 1 + int(capacity.y_mirrors[1, y])):
            row = GATHERED * steps[3] + at + j * steps[1] + k * steps[2]
            total = total + run_at(work, row)
            if any_lane(lower + upper > 0.0):
                total = total + lower * run_at(work, row - 1) + upper * run_at(work, row + 1)
    return total


@threaded()
def estimate(first: int, last: int, runs: Array, coordinates: Array, capacity: _Capacity, work: Array) -> float:
    """Liquid is taken to fill the capacity from below, which keeps a level surface level where it meets a slope.

    The gathered volume is replaced by its excess over the capacity.
    """
    (x_shares, y_shares, z_shares, _, _, _, measured, has_meshes), size = capacity, strides(work)[3]
    for index in range(first, last):
        x, y, z = coordinates[0, index], coordinates[1, index], coordinates[2, index]
        at, across = runs[index], run_at(x_shares, x) * y_shares[y]
        is_mirrored = across * z_shares[1, z] > 0.0
        if has_meshes:
            is_mirrored = is_mirrored & (run_at(measured, at) <= 0.0)
        mirrored = _with_mirror_images(work, at, np.int64(x), np.int64(y), np.int64(z), capacity)
        gathered = select(is_mirrored, mirrored, run_at(work, GATHERED * size + at))
        left, levelled, total_capacity = gathered, zeros(work), zeros(work)
        for layer in range(4):
            here = across * z_shares[layer, z]
            if has_meshes:
                near_mesh = run_at(measured, layer * size + at)
                here = select(near_mesh > 0.0, near_mesh - 1.0, here)
            part = select(left > _TRACE, minimum(left / maximum(here, 1e-9), 1.0), 0.0)
            left, levelled, total_capacity = left - here, levelled + part * LAYER_SHARES[layer], total_capacity + here
        fraction = clamp(maximum(levelled, gathered / maximum(total_capacity, 0.01)), 0.0, 1.5)
        store(work, ESTIMATE * size + at, select(total_capacity > 0.0, fraction, 0.0))
        store(work, TOTAL_CAPACITY * size + at, total_capacity)
        store(work, GATHERED * size + at, left)
    return 0.0


@threaded()
def fill_holes(first: int, last: int, runs: Array, walls: Array, work: Array, flow: Array) -> float:
    """A cell whose open neighbours are all liquid is liquid too: it lacks particles only by chance."""
    steps = strides(flow)
    size = steps[3]
    for at in runs[first:last]:
        own, driest = run_at(work, ESTIMATE * size + at), zeros(flow) + 2.0
        enough = minimum(run_at(work, TOTAL_CAPACITY * size + at), 0.5)
        for axis in range(3):
            for other in (at - steps[axis], at + steps[axis]):
                linked = run_at(walls, axis * size + max(at, other)) > 0.0
                counts = linked & (run_at(work, TOTAL_CAPACITY * size + other) > enough)
                driest = select(counts, minimum(driest, run_at(work, ESTIMATE * size + other)), driest)
        is_hole = (own <= SURFACE) & (driest > SURFACE) & (driest < 2.0) & (enough > 0.0)
        store(flow, FRACTION * size + at, select(is_hole, driest, own))
    return 0.0
