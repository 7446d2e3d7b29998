"""Which blocks of the sparse grid a body's particles are in, and which node blocks those reach."""

import math
from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...core.lane_counts import TILE
from ...geometry.block_table import number_blocks
from .dimensions import CHUNKS

_OCTANTS = np.indices((2, 2, 2), np.int32).reshape(3, 8).T


def aligned(*shape: int) -> Array:
    """Zeros in float32 that start on a cache line."""
    size = math.prod(shape)
    memory = np.zeros(size + 16, np.float32)
    start = -memory.ctypes.data % 64 // 4
    return memory[start : start + size].reshape(shape)


def arena_corners(keys: Array) -> Array:
    """(8 B, 3), the keys of the node blocks that the arenas of B blocks cover, with repeats."""
    return np.ascontiguousarray((keys[:, None] + _OCTANTS).reshape(-1, 3))


def balanced_edges(costs: Array) -> Array:
    """The edges of CHUNKS runs of items that cost about as much as each other. Free items at the end are left out."""
    work = np.concatenate([[0], np.cumsum(costs, dtype=np.int64)])
    return np.searchsorted(work, np.arange(CHUNKS + 1, dtype=np.int64) * work[-1] // CHUNKS).astype(np.int64)


class Tiling(NamedTuple):
    """How the particles of B blocks lie in T tiles. A particle's *slot* is 16 · its tile + its lane."""

    keys: Array  # (B, 3) int32, in lexical order; a block's arena starts at node 4 · key
    starts: Array  # (B + 1,) int64; block b has the tiles from starts[b] up to starts[b + 1]
    occupancy: Array  # (T,) int64, how many of a tile's first lanes hold particles
    tile_blocks: Array  # (T,) int64


class BlockLayout:
    """B blocks of `counts` particles, and the N node blocks, at `node_keys`, that their arenas cover.

    `arena_nodes` (B, 8) lists each arena's node blocks; `node_arenas` (N, 8) is the reverse, with -1 for none.
    """

    def __init__(self, keys: Array, counts: Array) -> None:
        self.keys, self.counts = keys, counts.astype(np.int64)
        self.blocks = np.arange(len(keys), dtype=np.int64)
        tiles = (self.counts + TILE - 1) // TILE
        starts = np.concatenate([[0], np.cumsum(tiles, dtype=np.int64)])
        self.tile_count = int(starts[-1])
        occupancy = np.full(self.tile_count, TILE, np.int64)
        occupancy[starts[1:] - 1] = self.counts - TILE * (tiles - 1)
        self.tiling = Tiling(keys, starts, occupancy, np.repeat(self.blocks, tiles))

        numbers, self.node_keys = number_blocks(arena_corners(keys), 0)
        self.arena_nodes = numbers.reshape(-1, 8).astype(np.int64)
        self.node_arenas = np.full((len(self.node_keys), 8), -1, np.int64)
        self.node_arenas[self.arena_nodes, np.arange(8, dtype=np.int64)] = self.blocks[:, None]

    def chunk_edges(self, blocks: Array) -> Array:
        return balanced_edges(self.counts[blocks] + 2 * TILE)
