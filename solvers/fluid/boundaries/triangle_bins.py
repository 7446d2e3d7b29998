"""Files the triangles of a domain's meshes by cell. Those that stand still are filed once."""

from collections.abc import Sequence

import numpy as np

from ...core.checks import Array
from ..grid.mac_grid import MacGrid
from .collision_kernels import CLEARANCE, TriangleBins, bin_triangles, mark_rows

STILL, MOVING = range(2)
_REACH = 0.5 + 2 * CLEARANCE


class _Buffer:
    """An array whose tail, the moving layer, can be replaced without copying its head."""

    def __init__(self, head: Array) -> None:
        self._array, self.head_length = head, len(head)

    def with_tail(self, tail: Array) -> Array:
        length = self.head_length + len(tail)
        if length > len(self._array):
            self._array = np.concatenate([self._array[: self.head_length], tail, tail])
        self._array[self.head_length : length] = tail
        return self._array[:length]


class LayeredBins:
    """Made for the swept triangles of the still meshes. `with_moving` adds those of the others."""

    def __init__(self, grid: MacGrid, still: Sequence[Array]) -> None:
        self._grid = grid
        self._rows = np.zeros((2, grid.shape[0] * grid.shape[1]), np.int64)
        triangles, offsets, items = self._file(still, STILL)
        self._triangles, self._offsets, self._items = _Buffer(triangles), _Buffer(offsets), _Buffer(items)

    def with_moving(self, moving: Sequence[Array]) -> TriangleBins:
        triangles, offsets, items = self._file(moving, MOVING)
        self._moving_offsets, rows = offsets, self._rows[MOVING]
        rows[rows > 0] += self._offsets.head_length
        return TriangleBins(
            self._triangles.with_tail(triangles),
            self._rows,
            self._offsets.with_tail(offsets + np.int32(self._items.head_length)),
            self._items.with_tail(items + np.int32(self._triangles.head_length)),
            self._grid.sizes,
        )

    def swept_cells(self) -> Array:
        """The flat indices of the cells that moving triangles pass through, in rising order."""
        width = self._grid.shape[2]
        row, x = np.divmod(np.flatnonzero(np.diff(self._moving_offsets)), width)
        return np.flatnonzero(self._rows[MOVING])[row - 1] * width + x

    def _file(self, parts: Sequence[Array], layer: int) -> tuple[Array, Array, Array]:
        """The triangles, offsets and items of a layer. Its first row of offsets is empty, and serves all empty rows."""
        triangles, rows, sizes = np.concatenate([np.zeros((0, 8, 4)), *parts]), self._rows[layer], self._grid.sizes
        rows.fill(0)
        mark_rows(triangles, _REACH, sizes, rows)
        used = np.flatnonzero(rows)
        rows[used] = sizes[2] * np.arange(1, len(used) + 1, dtype=np.int64)
        offsets = np.zeros(sizes[2] * (len(used) + 1) + 1, np.int32)
        bin_triangles(triangles, _REACH, sizes, rows, offsets, offsets[:0])
        np.cumsum(offsets, dtype=np.int32, out=offsets)
        items = np.empty(offsets[-1], np.int32)
        if len(items):
            bin_triangles(triangles, _REACH, sizes, rows, offsets, items)
        return triangles, offsets, items
