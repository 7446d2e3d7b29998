"""The memory that a domain will need, known before any is taken. It imports no Numba."""

import math

from .layout import padded_shape

LIQUID_BYTES_PER_CELL = 190
SMOKE_BYTES_PER_CELL = 220
BYTES_PER_PARTICLE = 130
COARSER = "Lower its resolution."


def grid_bytes(counts: tuple[int, ...], bytes_per_cell: int) -> int:
    return math.prod(padded_shape(counts)) * bytes_per_cell
