"""The arrays of a multifrontal factor of 3 × 3 blocks, and where a number lies in them.

A front is a dense symmetric matrix: its pivots, which are nodes of consecutive rank, then its border, the later nodes
that they touch. Its lower triangle is held in tiles of four nodes' rows, each tile column by column. That is the order
in which products read it, so nothing is packed.

A front's panel holds its finished columns. For each pivot there is the diagonal block, then the rows below in quads:
four rows of the first column, of the second and of the third.
"""

from typing import NamedTuple

from ...core.checks import Array
from ...kernels.jit import inlined

# The columns of the table of fronts. A front's subtree is the rows from FIRST to its own.
START, PIVOTS, BORDER, BORDER_START, ENTRY_START, ENTRY_STOP, PANEL_START, STACK_START, PARENT, FIRST, FLOPS = range(11)
FRONT_COLUMNS = 11

TILE_NODES = 4
TILE_ROWS = 12
QUAD = 12
DIAGONAL = 8  # Three reciprocals of the diagonal, the three entries below it, and padding.


class Structure(NamedTuple):
    """All that depends on the pattern alone."""

    order: Array  # (n,), the node at each rank
    fronts: Array  # (f, FRONT_COLUMNS) int64, children first
    borders: Array  # the ranks of each front's border, rising
    places: Array  # as `borders`: where each is in the parent's front
    entries: Array  # (p, 4) by front: 2 · pair + whether it is transposed, row's rank, column's rank, row's place
    flops: int
    panel_size: int
    stack_size: int
    tallest: int  # the most nodes in a front


class Factor(NamedTuple):
    """The numbers, of the matrix scaled to a unit diagonal."""

    panels: Array  # float32
    stack: Array  # the fronts that are being summed
    scales: Array  # (3 n,), by rank
    vector: Array  # (3 n,), by rank: what a solve works on
    local: Array  # one front's part of that


@inlined
def tile_start(tile: int) -> int:
    return 72 * tile * (tile + 1)


@inlined
def row_start(place: int) -> int:
    """Of a node's rows in a front. Entry (r, c) of its block in node j's columns is 36 j + 12 c + r further."""
    return tile_start(place >> 2) + 3 * (place & 3)


@inlined
def tile_count(nodes: int) -> int:
    return (nodes + 3) >> 2


@inlined
def quads_of(pivot: int, nodes: int) -> tuple[int, int]:
    """The range of quads that are below a pivot, in a front of this many nodes."""
    return (3 * pivot + 3) >> 2, (3 * nodes + 3) >> 2
