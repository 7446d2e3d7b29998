"""Sparse symmetric matrices on points, which act on x, y and z alike, assembled from element blocks."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.checks import Array
from ..kernels.jit import lean_kernel


class SparsityPattern:
    """The entries that (e, k) `elements` couple among `count` points, and the diagonal, in compressed sparse rows."""

    def __init__(self, elements: Array, count: int) -> None:
        self.count = count
        pairs = (elements[:, :, None].astype(np.int64) * count + elements[:, None, :]).ravel()
        points = np.arange(count, dtype=np.int64)
        keys, entries = np.unique(np.concatenate([pairs, points * (count + 1)]), return_inverse=True)
        self._element_entries, self.diagonal = entries[: len(pairs)].astype(np.int32), entries[len(pairs) :]
        self.rows, columns = np.divmod(keys, count)
        self.columns = columns.astype(np.uint32)
        self.starts = np.searchsorted(self.rows, np.arange(count + 1, dtype=np.int64)).astype(np.uint64)

    @cached_property
    def upper(self) -> tuple[Array, Array]:
        """The (q, 2) rows and columns above the diagonal, and their (q,) entries."""
        entries = np.flatnonzero(self.rows < self.columns)
        return np.column_stack([self.rows[entries], self.columns[entries]]).astype(np.int64), entries

    def assemble(self, blocks: Array) -> "PointMatrix":
        """The sum of the elements' (e, k, k) blocks."""
        return PointMatrix(self, np.bincount(self._element_entries, blocks.ravel(), len(self.rows)))

    def values_of(self, matrix: "PointMatrix") -> Array:
        """The values, in this pattern, of a matrix whose own pattern lies within it."""
        if (own := matrix.pattern) is self:
            return matrix.values
        entries = np.searchsorted(self.rows * self.count + self.columns, own.rows * own.count + own.columns)
        return np.bincount(entries, matrix.values, len(self.rows))


@dataclass(frozen=True, eq=False)
class PointMatrix:
    """A value for each entry of a pattern. It never changes, so its identity can stand for it in a cache."""

    pattern: SparsityPattern
    values: Array

    def times(self, vectors: Array) -> Array:
        """(n, 3) → (n, 3)."""
        out = np.zeros(vectors.shape)
        _multiply(self.pattern.starts, self.pattern.columns, self.values, np.ascontiguousarray(vectors), out)
        return out

    def row_sums(self) -> Array:
        return np.bincount(self.pattern.rows, self.values)


@lean_kernel
def _multiply(starts: Array, columns: Array, values: Array, vectors: Array, out: Array) -> None:
    for point in range(len(out)):
        for entry in range(starts[point], starts[point + 1]):
            for axis in range(3):
                out[point, axis] += values[entry] * vectors[columns[entry], axis]
