"""The 27 nodes of a single particle, for the kernels that work on a few particles."""

from typing import Any

import numpy as np

from ..jit import inlined
from .codes import NODE_BLOCK


@inlined
def _first_node(place: Any) -> int:
    start = place - np.float32(0.5)
    return min(np.int64(start), 5) if 0 < start < 8 else np.int64(0)


@inlined
def corner_of(positions: Any, tile: int, p: int) -> Any:
    """The arena's node where the stencil starts, and the particle's offset from it."""
    x, y, z = positions[tile, 0, p], positions[tile, 1, p], positions[tile, 2, p]
    i, j, k = _first_node(x), _first_node(y), _first_node(z)
    return (i, j, k), (x - np.float32(i), y - np.float32(j), z - np.float32(k))


@inlined
def node_index(targets: Any, block: int, x: int, y: int, z: int) -> int:
    """Where node (x, y, z) of a block's arena starts among the grid's floats."""
    node_block = targets[np.uint64(block), np.uint64(x & 4 | (y & 4) >> 1 | z >> 2)]
    return node_block * NODE_BLOCK + 64 * (x & 3) + 16 * (y & 3) + 4 * (z & 3)


@inlined
def spline(offset: Any) -> Any:
    half = np.float32(0.5)
    a, b, c = np.float32(1.5) - offset, offset - np.float32(1), offset - half
    return half * a * a, np.float32(0.75) - b * b, half * c * c
