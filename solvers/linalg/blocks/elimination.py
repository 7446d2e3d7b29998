"""Dense Cholesky elimination in a front, a tile of twelve rows by one node's three columns at a time."""

import math
from typing import Any

from ...core.checks import Array
from ...kernels import simd
from ...kernels.jit import lean_inlined, lean_kernel
from .layout import TILE_NODES, TILE_ROWS, row_start, tile_start

_LEAST_PIVOT = 1e-14
_NEGLIGIBLE = 1e-24  # Entries decay exponentially with distance, and denormal floats are slow.

Column = Any  # Twelve rows, as three vectors.


@lean_inlined
def _load(stack: Array, at: int) -> Column:
    return simd.load(stack, at, 4), simd.load(stack, at + 4, 4), simd.load(stack, at + 8, 4)


@lean_inlined
def _store(stack: Array, at: int, column: Column) -> None:
    simd.store(stack, at, column[0])
    simd.store(stack, at + 4, column[1])
    simd.store(stack, at + 8, column[2])


@lean_inlined
def _less(column: Column, other: Column, factor: float) -> Column:
    return column[0] - other[0] * factor, column[1] - other[1] * factor, column[2] - other[2] * factor


@lean_inlined
def _bounded(values: Any) -> Any:
    """The factor of a unit diagonal has no entry above 1. The bound keeps floored pivots from ending in overflow."""
    return simd.select(simd.absolute(values) > _NEGLIGIBLE, simd.clamp(values, -2.0, 2.0), 0.0)


@lean_inlined
def _finished(column: Column, reciprocal: float) -> Column:
    return _bounded(column[0] * reciprocal), _bounded(column[1] * reciprocal), _bounded(column[2] * reciprocal)


@lean_inlined
def _reciprocal_root(pivot: float) -> float:
    """A negative pivot shows how large the rounding is, so its size is kept."""
    return 1.0 / math.sqrt(abs(pivot) if abs(pivot) > _LEAST_PIVOT else _LEAST_PIVOT)


@lean_inlined
def load_diagonal(stack: Array, at: int) -> Any:
    """A diagonal block's lower triangle: the diagonal, then (1, 0), (2, 0) and (2, 1)."""
    peek = simd.peek
    diagonal = peek(stack, at), peek(stack, at + 13), peek(stack, at + 26)
    return diagonal[0], diagonal[1], diagonal[2], peek(stack, at + 1), peek(stack, at + 2), peek(stack, at + 14)


@lean_inlined
def _store_diagonal(stack: Array, at: int, block: Any) -> None:
    simd.poke(stack, at, block[0])
    simd.poke(stack, at + 13, block[1])
    simd.poke(stack, at + 26, block[2])
    simd.poke(stack, at + 1, block[3])
    simd.poke(stack, at + 2, block[4])
    simd.poke(stack, at + 14, block[5])


@lean_inlined
def _factored(block: Any) -> Any:
    """The factor of a block as `load_diagonal` gives it, with reciprocals on its diagonal."""
    a = _reciprocal_root(block[0])
    ba, ca = block[3] * a, block[4] * a
    b = _reciprocal_root(block[1] - ba * ba)
    cb = (block[5] - ca * ba) * b
    return a, b, _reciprocal_root(block[2] - ca * ca - cb * cb), ba, ca, cb


@lean_kernel
def eliminate(first: int, last: int, stack: Array, front: int, pivots: int, start: int, stop: int) -> None:
    """Finishes the tiles `first` to `last` in the columns of nodes `start` to `stop`, for the front at `stack[front]`.

    Pivots' columns become the factor, and the border's the Schur complement. Columns to the left, and the rows of
    these columns' own nodes, are finished before or in the same call.
    """
    for tile in range(first, last):
        rows, own = front + tile_start(tile), TILE_NODES * tile
        for node in range(start, stop if stop < own + TILE_NODES else own + TILE_NODES):
            at, across = rows + 3 * TILE_ROWS * node, front + row_start(node)
            x, y, z = _load(stack, at), _load(stack, at + TILE_ROWS), _load(stack, at + 2 * TILE_ROWS)
            for k in range(3 * (node if node < pivots else pivots)):
                left, right = _load(stack, rows + TILE_ROWS * k), across + TILE_ROWS * k
                x = _less(x, left, simd.peek(stack, right))
                y = _less(y, left, simd.peek(stack, right + 1))
                z = _less(z, left, simd.peek(stack, right + 2))
            corner = across + 3 * TILE_ROWS * node
            if node < pivots and node < own:
                x, y, z = _divided(x, y, z, load_diagonal(stack, corner))
            _store_columns(stack, at, x, y, z)
            if own <= node < pivots:
                block = _factored(load_diagonal(stack, corner))
                x, y, z = _divided(x, y, z, block)
                _store_columns(stack, at, x, y, z)
                _store_diagonal(stack, corner, block)


@lean_inlined
def _divided(x: Column, y: Column, z: Column, block: Any) -> Any:
    x = _finished(x, block[0])
    y = _finished(_less(y, x, block[3]), block[1])
    return x, y, _finished(_less(_less(z, x, block[4]), y, block[5]), block[2])


@lean_inlined
def _store_columns(stack: Array, at: int, x: Column, y: Column, z: Column) -> None:
    _store(stack, at, x)
    _store(stack, at + TILE_ROWS, y)
    _store(stack, at + 2 * TILE_ROWS, z)
