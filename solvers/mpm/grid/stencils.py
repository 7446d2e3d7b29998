"""The 27 nodes of one particle, and their quadratic B-spline weights. Node 9 i + 3 j + k is (i, j, k)."""

from typing import Any, NamedTuple

import numpy as np

from ...core.checks import Array
from ...kernels.jit import inlined
from ...kernels.simd import load, peek
from .dimensions import NODE_BLOCK

STENCIL = 32  # 27, rounded up to whole vectors.

_STEPS = np.indices((3, 3, 3), np.int64).reshape(3, 27)
_ARENA_STEPS = np.array([64, 8, 1], np.int64) @ _STEPS
_NODES = np.indices((8, 8, 8), np.int64).reshape(3, 512)
_OCTANTS, _WITHIN = (
    (np.array([4, 2, 1], np.int64) @ (_NODES >> 2)).astype(np.uint8),
    (np.array([64, 16, 4], np.int64) @ (_NODES & 3)).astype(np.uint8),
)
# A weight along one axis is base + bend · (peak - offset)², with these three for each node and axis.
_SPLINES = np.zeros((3, 3, STENCIL), np.float32)
_SPLINES[:, :, :27] = np.array([[1.5, 1, 0.5], [0, 0.75, 0], [0.5, -1, 0.5]])[:, _STEPS]


class Stencils(NamedTuple):
    """(r, STENCIL) arrays, for r particles."""

    addresses: Array  # uint32, where each node starts among the grid's floats
    weights: Array
    weights_over_mass: Array


@inlined
def _first_node(place: Any) -> Any:
    start = place - np.float32(0.5)
    return min(np.int64(start), 5) if 0 < start < 8 else np.int64(0)


@inlined
def corner_at(x: Any, y: Any, z: Any) -> Any:
    """The arena's node where the stencil of this place starts, and the place's offset from it."""
    i, j, k = _first_node(x), _first_node(y), _first_node(z)
    return 64 * i + 8 * j + k, (x - np.float32(i), y - np.float32(j), z - np.float32(k))


@inlined
def corner_of(positions: Array, tile: int, p: int) -> Any:
    at = 48 * tile + p
    return corner_at(peek(positions, at), peek(positions, at + 16), peek(positions, at + 32))


@inlined
def node_index(arena_nodes: Array, block: int, corner: int, node: int) -> int:
    """Where a node of the stencil starts among the grid's floats."""
    at = np.uint64(corner + _ARENA_STEPS[np.uint64(node)])
    return peek(arena_nodes, 8 * block + np.int64(_OCTANTS[at])) * NODE_BLOCK + np.int64(_WITHIN[at])


@inlined
def _along(offset: Any, at: int) -> Any:
    apart = load(_SPLINES, at, 16) - offset
    return load(_SPLINES, at + 3 * STENCIL, 16) + load(_SPLINES, at + 6 * STENCIL, 16) * (apart * apart)


@inlined
def stencil_weights(offset: Any, first: int) -> Any:
    """Of 16 nodes from `first`."""
    return _along(offset[0], first) * _along(offset[1], first + STENCIL) * _along(offset[2], first + 2 * STENCIL)
