"""Makes the fluid fractions a linear measure of the distance to the surface.

The pressure solve puts the surface where a straight line between two fractions passes a half. But a fraction flattens
out toward 0 and 1, so a wave under a cell high would feel from two thirds to twice its true weight, and have the wrong
speed. This undoes the flattening of a lattice of particles: past a quarter either way, the slope is half.
"""

from ...core.checks import Array
from ...kernels.simd import clamp, store
from ...kernels.simd_grids import run_at, strides
from ...kernels.threads import threaded
from ..grid.layout import FRACTION, SURFACE

_KNEE = 0.25


@threaded()
def straighten_fractions(first: int, last: int, runs: Array, flow: Array) -> float:
    """0, a half and 1 stay as they are."""
    size = strides(flow)[3]
    for index in range(first, last):
        at = FRACTION * size + runs[index]
        excess = run_at(flow, at) - SURFACE
        distance = excess * 2.0 - clamp(excess, -_KNEE, _KNEE)
        store(flow, at, (distance + 0.75) * (2 / 3))
    return 0.0
