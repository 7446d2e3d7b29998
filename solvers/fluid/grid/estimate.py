"""The memory that a domain will need, known before any is taken. It imports no Numba."""

import math

from .layout import padded_shape

LIQUID_BYTES_PER_CELL = 4
"""Of the whole box, however dry."""
BYTES_PER_REACHED_CELL = 100
"""More, for each cell that liquid or its spray has come near."""
SMOKE_BYTES_PER_CELL = 220
BYTES_PER_PARTICLE = 110
"""With its share of the cells that it fills, and of meshing."""
COARSER = "Lower its resolution."


def grid_bytes(counts: tuple[int, ...], bytes_per_cell: int) -> int:
    return math.prod(padded_shape(counts)) * bytes_per_cell
