"""The marker-and-cell grid (Harlow and Welch 1965) of a domain. It imports no Numba, so panels may use it."""

import math
from bisect import bisect_left
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ...core import checks
from ...core.checks import Array
from ...core.errors import PliantError
from ...core.limits import MAX_CELLS, refuse_past
from .layout import PAD, padded_shape
from .paging import sparse_zeros

SIDES = ("-x", "+x", "-y", "+y", "-z", "+z")
PASSABLE = ("open", "water")
"""The kinds of side that particles and bodies pass. To the grid, open water is a wall with a flux of its own."""
# Meshes are shifted by this many cells, so that faces at round coordinates do not pass exactly through samples.
_NUDGE = np.array([3.1e-4, 4.3e-4, 5.9e-4])


def cell_counts(extent: Array, resolution: int) -> tuple[int, ...]:
    """Cells along x, y and z, with `resolution` of them along the longest side."""
    return tuple(max(1, round(resolution * float(side / extent.max()))) for side in extent)


def _is_too_fine(extent: Array, resolution: int) -> bool:
    if resolution > MAX_CELLS:
        return True
    counts = cell_counts(extent, resolution)
    return math.prod(counts) > MAX_CELLS or math.prod(padded_shape(counts)) > 2 * MAX_CELLS


def _refuse_too_fine(extent: Array, resolution: int, name: str) -> None:
    if not _is_too_fine(extent, resolution):
        return
    finest = bisect_left(range(1, MAX_CELLS + 1), True, key=lambda each: _is_too_fine(extent, each))
    way_out = f"Lower its resolution to {finest:,}. For finer cells than that gives, make the box smaller."
    refuse_past(MAX_CELLS, resolution, f"cells along {name}", way_out)
    counts = cell_counts(extent, resolution)
    refuse_past(MAX_CELLS, math.prod(counts), f"cells in {name}", way_out)
    refuse_past(2 * MAX_CELLS, math.prod(padded_shape(counts)), f"cells in and around {name}", way_out)


class MacGrid:
    """The box from `lower` to `upper`, in m, along the axes that are the columns of `rotation`.

    Cells fill it exactly, so they are cubes only to within half a cell over a side: `spacing` is their size along each
    axis, `cell` that along the longest side, and `aspect` is cell / spacing. `counts` is (x, y, z) without the padding,
    and `shape` is (z, y, x) with it.
    """

    def __init__(
        self, lower: ArrayLike, upper: ArrayLike, resolution: int, rotation: ArrayLike | None, name: str
    ) -> None:
        self.name = name
        self.lower = checks.vector(lower, f"{name}'s lower corner")
        self.upper = checks.vector(upper, f"{name}'s upper corner")
        extent = self.upper - self.lower
        if extent.min() <= 1e-9 * max(extent.max(), 1e-3):
            raise PliantError(f"{name}'s box has no volume. Put its upper corner above its lower along every axis.")
        self.rotation = np.eye(3) if rotation is None else checks.shaped(rotation, f"{name}'s rotation", (3, 3))
        if not np.allclose(self.rotation.T @ self.rotation, np.eye(3), atol=1e-5) or np.linalg.det(self.rotation) < 0:
            raise PliantError(f"{name}'s rotation scales, shears or mirrors. Give a 3 x 3 rotation matrix.")
        resolution = checks.count(resolution, f"{name}'s resolution", least=2)
        _refuse_too_fine(extent, resolution, name)
        self.counts = cell_counts(extent, resolution)
        self.shape = padded_shape(self.counts)
        self.sizes = np.array(self.shape, np.int64)
        self.spacing = extent / self.counts
        self.cell = float(extent.max()) / resolution
        self.cell_volume = float(self.spacing.prod())
        self.aspect = as_floats(self.cell / self.spacing)
        self.strides = np.array([1, self.shape[2], self.shape[2] * self.shape[1]], np.int64)
        self.interior = tuple(slice(PAD, PAD + count) for count in self.counts[::-1])

    @cached_property
    def _is_inside_layer(self) -> Array:
        """Flat, for the cells of one z layer."""
        is_inside = np.zeros(self.shape[1:], bool)
        is_inside[self.interior[1:]] = True
        return is_inside.ravel()

    def contains(self, cells: Array) -> Array:
        """Which flat indices are not in the padding."""
        slab = len(self._is_inside_layer)
        return self._is_inside_layer[cells % slab] & (cells >= PAD * slab) & (cells < (PAD + self.counts[2]) * slab)

    def field(self, planes: int, dtype: type = np.float32) -> Array:
        """Zeros, which take memory only where they are written."""
        try:
            return sparse_zeros((planes, *self.shape), dtype, math.prod(self.counts))
        except MemoryError:  # Windows promises no more than its memory and its paging file hold, used or not.
            raise PliantError(f"The system has no memory for the grid of {self.name}. Lower its resolution.") from None

    def unpadded(self, plane: Array) -> Array:
        """An (x, y, z) view of the cells inside the box."""
        return plane[self.interior].T

    def to_cells(self, points: Array) -> Array:
        """Positions in cells, padding included, from (n, 3) points in world space."""
        return (points @ self.rotation - self.lower) / self.spacing + PAD

    def mesh_to_cells(self, vertices: Array) -> Array:
        return self.to_cells(vertices) + _NUDGE

    def to_world(self, cells: Array) -> Array:
        return ((cells - PAD) * self.spacing + self.lower) @ self.rotation.T

    def centres(self, cells: Array) -> Array:
        """(n, 3) positions in cells, from flat indices."""
        return np.column_stack(np.unravel_index(cells, self.shape)[::-1]) + 0.5

    def layer_coordinate(self, side: int, depth: int) -> int:
        """That of the layer of cells `depth` beyond one of `SIDES`; 0 is the last layer inside."""
        return PAD + self.counts[side // 2] - 1 + depth if side % 2 else PAD - depth


def as_floats(values: ArrayLike) -> Array:
    """Flat float32, the one type in which kernels take a few numbers."""
    return np.array(values, np.float32).ravel()
