"""How emitters and outflows act on smoke: on all that they passed in a substep, and all that passed through them."""

import math

import numpy as np

from ...core.checks import Array
from ...kernels.jit import inlined, lean_kernel
from ...kernels.simd import peek
from ...kernels.simd_grids import strides
from ..boundaries.sources import Emitter, Outflow, Source
from ..boundaries.wall_kernels import is_near_wall
from ..boundaries.walls import Walls
from ..grid.layout import PAD
from ..grid.mac_grid import MacGrid
from ..substep import FluidSubstep
from .advection import MAX_TRACE

_STRIDE = 0.25  # Cells, along a path.


def apply_sources(step: FluidSubstep, grid: MacGrid, walls: Walls, flow: Array, scalars: Array) -> None:
    """To `scalars`, the density and the temperature, which `flow` has just advected."""
    for emitter in step.sources(Emitter):
        cells, shares = _met(emitter, step, grid, walls, flow)
        density, temperature = (plane[cells] for plane in scalars)
        np.maximum(density, shares * emitter.density, out=density)
        heat = shares * emitter.temperature
        np.copyto(temperature, heat, where=np.abs(heat) > np.abs(temperature))
        emitter.impose_velocity(flow, step.end)
    for outflow in step.sources(Outflow):
        cells, shares = _met(outflow, step, grid, walls, flow)
        scalars[:, *cells] *= 1 - shares


def _met(
    source: Source, step: FluidSubstep, grid: MacGrid, walls: Walls, flow: Array
) -> tuple[tuple[slice, ...], Array]:
    """Cells, as an index into a plane, and the greatest share of the source that the air of each has come through."""
    region = source.swept_region(step.start, step.end, anchor=step.end)
    cells, shares = source.coverage(region, step.end)
    if not shares.any():
        return cells, shares
    source.has_acted = True
    lower = np.maximum(region.lower - MAX_TRACE, PAD)
    upper = np.minimum(region.upper + MAX_TRACE, PAD + np.array(grid.counts, np.int64))
    shares = np.pad(shares, np.column_stack([region.lower - lower, upper - region.upper])[::-1])
    if not source.feeds:  # Half a cell's thickness must stop all smoke.
        shares = np.minimum(2 * shares, 1)
    met, scales = np.ascontiguousarray(shares), step.dt / grid.spacing
    _trace_back(np.pad(met, 1, mode="edge"), lower, flow, walls.faces, walls.tangent_planes, scales, met)
    return tuple(map(slice, lower[::-1], upper[::-1])), met


@inlined
def _share_at(shares: Array, x: float, y: float, z: float) -> float:
    """Trilinear, with the middles of the cells at whole coordinates."""
    i, j, k, total = int(x), int(y), int(z), 0.0
    for corner in range(8):
        a, b, c = i + (corner & 1), j + (corner >> 1 & 1), k + (corner >> 2)
        total += shares[c, b, a] * (1 - abs(x - a)) * (1 - abs(y - b)) * (1 - abs(z - c))
    return total


@lean_kernel
def _trace_back(
    shares: Array, lower: Array, flow: Array, faces: Array, tangent_planes: Array, scales: Array, met: Array
) -> None:
    """Raise `met`, (z, y, x) from cell `lower`, to the most of `shares` on each cell's path. That has a rim of one."""
    steps, (depth, rows, width) = strides(flow), met.shape
    size, corner = steps[3], lower[0] + lower[1] * steps[1] + lower[2] * steps[2]
    for k in range(depth):
        for j in range(rows):
            for i in range(width):
                if met[k, j, i] >= 1:
                    continue
                cell = corner + i + j * steps[1] + k * steps[2]
                dx = (peek(flow, cell) + peek(flow, cell + 1)) * scales[0] / 2
                dy = (peek(flow, size + cell) + peek(flow, size + cell + steps[1])) * scales[1] / 2
                dz = (peek(flow, 2 * size + cell) + peek(flow, 2 * size + cell + steps[2])) * scales[2] / 2
                length = max(abs(dx), abs(dy), abs(dz))
                # Advection itself has read a path's last cell.
                count, home = math.floor(min(length, MAX_TRACE) / _STRIDE) if length > 0.5 else 0, (i, j, k)
                for stride in range(1, count + 1):
                    back = stride * _STRIDE / length
                    x, y, z = i - back * dx, j - back * dy, k - back * dz
                    now = math.floor(x + 0.5), math.floor(y + 0.5), math.floor(z + 0.5)
                    is_stopped = min(now) < 0 or now[0] >= width or now[1] >= rows or now[2] >= depth
                    for axis in range(3):
                        if now[axis] != home[axis] and not is_stopped:
                            other = cell + (now[axis] - home[axis]) * steps[axis]
                            is_stopped, cell = peek(faces, axis * size + max(cell, other)) == 0, other
                    if is_stopped:
                        break
                    home, share = now, shares[now[2] + 1, now[1] + 1, now[0] + 1]
                    if not is_near_wall(tangent_planes, cell):
                        share = _share_at(shares, x + 1, y + 1, z + 1)
                    met[k, j, i] = max(met[k, j, i], share)
