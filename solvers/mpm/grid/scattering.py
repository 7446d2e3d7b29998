"""Refuses a sparse grid that is too large. A lone particle takes a block, a hundred times its share of a full one."""

from ...core import memory
from ...core.checks import Array
from ...core.limits import MAX_CELLS, refuse_past
from ...geometry.block_table import count_blocks, number_blocks
from .dimensions import ARENA, NODE_BLOCK
from .layout import arena_corners

_MOST_BLOCKS = MAX_CELLS // 4**3
_FEW_BLOCKS = 20_000  # They take under half a GB, however they lie.
_BLOCK_BYTES = 4 * ARENA + 2000  # Its arena, and its last tile.
_NODE_BLOCK_BYTES = 4 * NODE_BLOCK + 400
_WAY_OUT = "Its particles are scattered widely: remove the strays with a sink, or use larger cells."


def refuse_large_grid(blocks: int, node_blocks: int, owner: str) -> None:
    """Raise if a grid of that many is past the limit or the memory."""
    refuse_past(MAX_CELLS, 4**3 * node_blocks, f"grid nodes or more for {owner}", _WAY_OUT)
    memory.require(_BLOCK_BYTES * blocks + _NODE_BLOCK_BYTES * node_blocks, f"The grid of {owner}", _WAY_OUT)


def refuse_scattered(cells: Array, owner: str) -> None:
    """`refuse_large_grid` for particles in these (n, 3) cells, before any of the grid is laid out."""
    if len(cells) <= _FEW_BLOCKS or count_blocks(cells, 2, _FEW_BLOCKS) <= _FEW_BLOCKS:
        return
    blocks = count_blocks(cells, 2, _MOST_BLOCKS)
    refuse_large_grid(blocks, blocks, owner)
    refuse_large_grid(blocks, count_blocks(arena_corners(number_blocks(cells, 2)[1]), 0, _MOST_BLOCKS), owner)
