"""The blocks of a sparse grid: a spatial hash (open addressing, linear probing) of integer block coordinates.

Blocks are numbered from 0 in order of first appearance, so the numbers do not depend on the hash or the capacity.
"""

from typing import NamedTuple

import numpy as np

from ..core.checks import Array
from ..kernels.jit import lean_inlined, lean_kernel

_FIRST_CAPACITY = 512
_GROWTH = 16


class BlockTable(NamedTuple):
    slots: Array
    """int32, a power of two of them and at most half in use: 0 for an empty slot, else a block's number plus 1."""
    blocks: Array
    """(capacity, 3) int64 coordinates, by number."""
    size: Array
    """(1,) int64: how many rows of `blocks` are in use."""


def new_table(capacity: int) -> BlockTable:
    """An empty table with room for `capacity` blocks. Room that is never used takes no physical memory."""
    slots = np.zeros(1 << (2 * capacity - 1).bit_length(), np.int32)
    return BlockTable(slots, np.empty((capacity, 3), np.int64), np.zeros(1, np.int64))


@lean_inlined
def _probe(table: BlockTable, x: int, y: int, z: int) -> int:
    """The slot that holds block (x, y, z), or the empty one where it belongs."""
    slots, blocks, mask = table.slots, table.blocks, len(table.slots) - 1
    slot = (x * 0x2545F4914F6CDD1D + y * 0x1B03738712FAD5C9 + z * 0x5851F42D4C957F2D) >> 32 & mask
    while slots[slot]:
        block = slots[slot] - 1
        if blocks[block, 0] == x and blocks[block, 1] == y and blocks[block, 2] == z:
            break
        slot = (slot + 1) & mask
    return slot


@lean_inlined
def find_block(table: BlockTable, x: int, y: int, z: int) -> int:
    """The number of block (x, y, z), or -1."""
    return table.slots[_probe(table, x, y, z)] - 1


@lean_inlined
def insert_block(table: BlockTable, x: int, y: int, z: int) -> int:
    """The number of block (x, y, z), which is added if it is new. The caller sees to it that there is room."""
    slot = _probe(table, x, y, z)
    if not table.slots[slot]:
        block = table.size[0]
        table.blocks[block, 0], table.blocks[block, 1], table.blocks[block, 2] = x, y, z
        table.slots[slot] = table.size[0] = block + 1
    return table.slots[slot] - 1


@lean_kernel
def _rehash(table: BlockTable, larger: BlockTable) -> None:
    for block in range(table.size[0]):
        insert_block(larger, table.blocks[block, 0], table.blocks[block, 1], table.blocks[block, 2])


@lean_kernel
def _number_until_full(table: BlockTable, cells: Array, shift: int, first: int, numbers: Array) -> int:
    """Fills `numbers` from row `first`, and gives the first row that is left to do."""
    block, last_x, last_y, last_z = -1, 0, 0, 0
    for row in range(first, len(cells)):
        x, y, z = cells[row, 0] >> shift, cells[row, 1] >> shift, cells[row, 2] >> shift
        # Rows that follow each other mostly share a block.
        if block < 0 or x != last_x or y != last_y or z != last_z:
            if table.size[0] == len(table.blocks):
                return row
            block, last_x, last_y, last_z = insert_block(table, x, y, z), x, y, z
        numbers[row] = block
    return len(cells)


def count_blocks(cells: Array, shift: int, most: int) -> int:
    """How many blocks `number_blocks` would give, or `most` + 1 as soon as it is clear that there are more."""
    table = new_table(min(most + 1, len(cells)))
    _number_until_full(table, cells, shift, 0, np.empty(len(cells), np.int32))
    return int(table.size[0])


def number_blocks(cells: Array, shift: int) -> tuple[Array, Array]:
    """Bins (n, 3) integer `cells` into blocks of 2^`shift` cells a side.

    Gives the (n,) int32 number of each cell's block, and the (b, 3) coordinates of the blocks in the cells' dtype.
    The table grows with the blocks, not with the cells.
    """
    numbers, table, done = np.empty(len(cells), np.int32), new_table(_FIRST_CAPACITY), 0
    while (done := _number_until_full(table, cells, shift, done, numbers)) < len(cells):
        full, table = table, new_table(min(_GROWTH * len(table.blocks), len(cells)))
        _rehash(full, table)
    return numbers, table.blocks[: table.size[0]].astype(cells.dtype)
