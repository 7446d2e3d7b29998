"""Changes to the flow inside the box: a narrow relaxation zone along each side, and the sea's own start."""

import math

import numpy as np

from ...core.checks import Array
from ..grid.layout import PAD
from ..grid.mac_grid import MacGrid
from .lattice import in_sea, places_of
from .side import WaterSide
from .waves import Sea

# The damping at the side, across it, along it and upward, in √(g / width). They go with the side's admittance.
_ACROSS, _ALONG, _UPWARD = 0.65, 0.15, 0.5
_LEAST_WIDTH, _WIDTH_SHARE = 4, 1 / 16  # Cells, and a share of the longest side.
_OVER_CREST = 3  # Cells.


def width_in_cells(counts: tuple[int, ...], axis: int) -> int:
    """Of the zones at the sides across this axis."""
    return min(max(_LEAST_WIDTH, round(_WIDTH_SHARE * max(counts))), counts[axis] // 3)


def relax(grid: MacGrid, sea: Sea, side: WaterSide, flow: Array, markers: Array, dt: float) -> None:
    """Draw the velocities near a side toward the sea's (Jacobsen, Fuhrman and Fredsøe 2012). No volume changes."""
    across, is_upper = divmod(side.index, 2)
    if not (width := width_in_cells(grid.counts, across)):
        return
    ranges = _under_crest(grid, sea)
    ranges[across] = (grid.counts[across] - width, grid.counts[across]) if is_upper else (0, width)
    metres = width * grid.spacing[across]
    rate = math.sqrt(sea.gravity * min(metres, sea.depth)) / metres
    square = side.cosine(sea) ** 2  # A glancing wave would bounce off the zone itself.
    for axis in range(3):
        strength = _ACROSS if axis == across else square * (_UPWARD if axis == 2 else _ALONG)
        window, coordinates, target = _sea_on_faces(grid, sea, axis, ranges)
        inside = coordinates[across] - ranges[across][0] if is_upper else width - coordinates[across]
        damping = rate * strength * (inside / width) ** 2
        share = -np.expm1(-dt * damping).astype(np.float32).reshape(-1, *[1] * across)
        flow[axis][window] += share * (target - flow[axis][window]) * (markers[axis][window] > 0)


def add_waves(grid: MacGrid, sea: Sea, flow: Array, markers: Array) -> None:
    """Add the waves' velocities throughout the box."""
    for axis, drift in enumerate((*sea.current, 0)):
        ranges = _under_crest(grid, sea)
        ranges[axis] = 0, ranges[axis][1] + 1
        window, _, target = _sea_on_faces(grid, sea, axis, ranges)
        flow[axis][window] += (target - np.float32(drift)) * (markers[axis][window] > 0)


def _under_crest(grid: MacGrid, sea: Sea) -> list[tuple[int, int]]:
    top = min(math.ceil(sea.crest / grid.spacing[2]) + _OVER_CREST, grid.counts[2])
    return [(0, grid.counts[0]), (0, grid.counts[1]), (0, top)]


def _sea_on_faces(
    grid: MacGrid, sea: Sea, axis: int, ranges: list[tuple[int, int]]
) -> tuple[tuple[slice, ...], list[Array], Array]:
    """For a block of cells: its slices, its faces' coordinates in cells, and the sea's (z, y, x) velocity on those."""
    x, y, z = (np.arange(*span, dtype=np.int64) + 0.5 * (k != axis) for k, span in enumerate(ranges))
    velocity = sea.velocity(axis, places_of(grid, x, y), in_sea(grid, 2, z)).reshape(len(z), len(y), len(x))
    return tuple(slice(PAD + first, PAD + last) for first, last in ranges[::-1]), [x, y, z], velocity
