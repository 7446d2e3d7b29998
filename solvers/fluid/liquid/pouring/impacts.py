"""Foresees a drop's impact on calm liquid, so that it is taken a cell at a time.

In longer strides the drop's front lands all at once, with the outline of the cells, and throws a square crown. In
liquid that is already churning no such pattern shows.
"""

import math
from typing import Any

from ....core.checks import Array
from ....core.lane_counts import LANES
from ....kernels.jit import inlined
from ....kernels.simd import any_lane, peek
from ....kernels.simd_grids import run_at, strides
from ....kernels.threads import threaded
from ...grid.layout import FRACTION, PAD, SURFACE
from ...grid.mac_grid import MacGrid
from ...substep import FluidSubstep
from ..fields import LiquidFields

STRIDE = 1.0
"""In cells, during an impact."""
_SIGHT = 8  # Cells ahead: two of the longest strides.
_CALM = 0.1  # Of the drop's speed.
_LEAST_FRONT = 12  # Cells. A smaller drop throws no crown.
_WIDTHS, _MOST_CELLS = 2.0, 16.0  # An impact lasts while the drop goes this many of its widths, or these cells.


class Impacts:
    """`remaining` is how many more cells the fastest liquid goes in short strides."""

    def __init__(self, grid: MacGrid) -> None:
        self._grid, self.remaining = grid, 0.0

    def watch(self, step: FluidSubstep, fields: LiquidFields) -> None:
        """Call once the particles are on the grid."""
        travel = step.max_speed * step.dt / self._grid.cell
        self.remaining = max(self.remaining - max(travel, STRIDE / 2), 0.0)
        if step.max_speed:
            front = sum(fields.runs.apply(_count_front, fields.flow, step.max_speed / 2))
            if front >= _LEAST_FRONT:
                self.remaining = max(self.remaining, min(_WIDTHS * math.sqrt(front), _MOST_CELLS))


@inlined
def _velocity(flow: Array, cell: int) -> Any:
    _, row, slab, size = strides(flow)
    x, y = peek(flow, cell) + peek(flow, cell + 1), peek(flow, size + cell) + peek(flow, size + cell + row)
    return x / 2, y / 2, (peek(flow, 2 * size + cell) + peek(flow, 2 * size + cell + slab)) / 2


@threaded()
def _count_front(first: int, last: int, runs: Array, flow: Array, least_speed: float) -> float:
    """The cells of fast liquid that have air ahead of them, and calm liquid beyond that."""
    (_, row, slab, size), count = strides(flow), 0
    fractions, margin = FRACTION * size, (PAD - 1) * slab
    for at in runs[first:last]:
        x, y, z = run_at(flow, at), run_at(flow, size + at), run_at(flow, 2 * size + at)
        if not any_lane((run_at(flow, fractions + at) > SURFACE) & (x * x + y * y + z * z > least_speed**2)):
            continue
        for cell in range(at, at + LANES):
            if peek(flow, fractions + cell) <= SURFACE:
                continue
            u, v, w = _velocity(flow, cell)
            fastest = max(abs(u), abs(v), abs(w))
            for step in range(1, _SIGHT + 1 if fastest > least_speed else 0):
                scale = step / fastest
                other = cell + round(u * scale) + round(v * scale) * row + round(w * scale) * slab
                if not margin <= other < size - margin:
                    break
                if peek(flow, fractions + other) > SURFACE:
                    a, b, c = _velocity(flow, other)
                    count += step > 1 and max(abs(a), abs(b), abs(c)) < _CALM * fastest
                    break
    return float(count)
