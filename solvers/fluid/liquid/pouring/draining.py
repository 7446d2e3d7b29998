"""Finds the particles, or the points of whitewater, that an outflow takes."""

import numpy as np

from ....core.checks import Array
from ....kernels.jit import lean_kernel
from ....kernels.simd import any_lane, load, maximum, minimum
from ...boundaries.sources import Outflow
from ...grid.mac_grid import as_floats
from ...substep import FluidSubstep


def drained(outflow: Outflow, origins: Array, positions: Array, step: FluidSubstep) -> Array:
    """The indices of those that met it on their way from (n, 4) float32 `origins` to as many of `positions`."""
    near = passing(origins, positions, *outflow.reach(step.start, step.end))
    return near[outflow.catches(origins[near, :3], positions[near, :3], step.start, step.end)]


def passing(origins: Array, positions: Array, lower: Array, upper: Array) -> Array:
    """The indices of those whose way, as for `drained`, may meet a box."""
    found = np.empty(len(origins), np.int32)
    return found[: _find_passing(positions, origins, as_floats([*lower, -np.inf, *upper, np.inf]), found)]


@lean_kernel
def _find_passing(positions: Array, origins: Array, box: Array, found: Array) -> int:
    """List those whose own box, from the (n, 4) `origins` to where they are, meets the (2, 4) one. Returns how many."""
    least, most = load(box, 0, 4), load(box, 4, 4)
    count = 0
    for index in range(len(found)):
        start, end = load(origins, 4 * index, 4), load(positions, 4 * index, 4)
        if not any_lane((maximum(start, end) < least) | (minimum(start, end) >= most)):
            found[count] = index
            count += 1
    return count
