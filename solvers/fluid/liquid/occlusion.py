"""Keeps a particle's volume on its own side of a thin wall."""

from typing import Any

from ...core.checks import Array
from ...kernels.jit import inlined, lean_inlined
from ...kernels.simd import (
    absolute,
    bits,
    constant,
    floor,
    lane,
    load,
    lowest_bit,
    maximum,
    pair_permutation,
    peek,
    poke,
)
from ...kernels.simd_grids import quad_dot, strides
from ...kernels.threads import threaded
from ..boundaries.wall_kernels import WALL_OFFSET, is_near_wall
from ..grid.layout import FRACTION

_corner_x, _corner_y, _corner_z = (constant(corner >> axis & 1 for corner in range(8)) for axis in range(3))
_joined = pair_permutation(range(16))
_firsts, _seconds, _thirds, _fourths = (pair_permutation(range(first, 32, 4)) for first in range(4))


@inlined
def containing_cell(position: Any, steps: Any) -> int:
    return int(lane(position, 0)) + int(lane(position, 1)) * steps[1] + int(lane(position, 2)) * steps[2]


@inlined
def _corners(tangent_planes: Array, steps: Any, position: Any) -> Any:
    """For the eight cells round a position, x fastest: the first's index, their weights, and which no wall hides.

    This is `wall_kernels.is_visible`, for all eight at once.
    """
    home, offset = containing_cell(position, steps), position - floor(position) - 0.5
    x, y, z = lane(offset, 0), lane(offset, 1), lane(offset, 2)
    first = home - (x < 0) - (y < 0) * steps[1] - (z < 0) * steps[2]
    i, j, k = _corner_x() - int(x < 0), _corner_y() - int(y < 0), _corner_z() - int(z < 0)
    weights = (1.0 - absolute(i - x)) * (1.0 - absolute(j - y)) * (1.0 - absolute(k - z))
    below = _joined(load(tangent_planes, 4 * first, 8), load(tangent_planes, 4 * (first + steps[1]), 8))
    upper = first + steps[2]
    above = _joined(load(tangent_planes, 4 * upper, 8), load(tangent_planes, 4 * (upper + steps[1]), 8))
    a, b, c, d = _firsts(below, above), _seconds(below, above), _thirds(below, above), _fourths(below, above)
    own, shift = load(tangent_planes, 4 * home, 4), maximum(WALL_OFFSET - d, 0.0)
    sample_heights = (i + a * shift) * lane(own, 0) + (j + b * shift) * lane(own, 1) + (k + c * shift) * lane(own, 2)
    sample_heights = sample_heights + lane(own, 3)
    is_alike = sample_heights < 0.0 if quad_dot(own, offset) + lane(own, 3) < 0 else sample_heights >= 0.0
    return first, weights, is_alike & (d - a * (i - x) - b * (j - y) - c * (k - z) >= 0.0)


@inlined
def _corner_step(corner: int, steps: Any) -> int:
    return (corner & 1) + (corner >> 1 & 1) * steps[1] + (corner >> 2) * steps[2]


@threaded()
def remove_occluded_volume(
    first: int, last: int, order: Array, particles: Array, flow: Array, tangent_planes: Array, sums: Array
) -> float:
    """Take back the volume that particles gave to cells on the other side of a wall."""
    steps = strides(flow)
    for slot in range(first, last):
        position = load(particles, 4 * peek(order, slot), 4)
        if is_near_wall(tangent_planes, containing_cell(position, steps)):
            cell, weights, is_visible = _corners(tangent_planes, steps, position)
            hidden = bits(is_visible) ^ 255
            while hidden:
                corner = lowest_bit(hidden)
                at = 16 * (cell + _corner_step(corner, steps)) + 4 * FRACTION + 1
                poke(sums, at, peek(sums, at) - lane(weights, corner))
                hidden &= hidden - 1
    return 0.0


@lean_inlined
def visible_fraction(flow: Array, tangent_planes: Array, position: Any) -> float:
    """The greatest fluid fraction among the visible cells round it: the thin edge of a pool on a slope is no spray."""
    steps, wettest = strides(flow), 0.0
    cell, _, is_visible = _corners(tangent_planes, steps, position)
    for corner in range(8):
        if bits(is_visible) >> corner & 1:
            wettest = max(wettest, peek(flow, FRACTION * steps[3] + cell + _corner_step(corner, steps)))
    return wettest
