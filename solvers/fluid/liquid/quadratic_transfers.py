"""The kernels of `transfers`, with quadratic B-splines. The fluid fraction keeps its trilinear weights."""

from typing import Any

from ...core.checks import Array
from ...kernels.jit import inlined, lean_inlined
from ...kernels.quads.lanes import QUADS, gather_quads, in_each_quad
from ...kernels.simd import absolute, constant, floor, maximum, select, splat
from ...kernels.simd_grids import flat_indices, gather_pairs, strides
from ...kernels.threads import threaded
from .transfers import (
    along_row,
    deposit,
    gather_modes,
    node_coordinates,
    plane_numbers,
    store_derivatives,
    unresolved,
    weights_of,
)

_INVERSE_VARIANCE = 4.0  # Of the weights, in 1/cell².
_fraction_lane = constant((0, 0, 0, 1))


@inlined
def _stencil(x: Any) -> Any:
    """The first of three nodes, its offset from `x`, and their weights."""
    middle = floor(x + 0.5)
    t = x - middle
    is_linear = in_each_quad(_fraction_lane(), x) > 0.0
    first = select(is_linear, maximum(-t, 0.0), (0.5 - t) * (0.5 - t) * 0.5)
    second = select(is_linear, 1.0 - absolute(t), 0.75 - t * t)
    return middle - 1.0, -t - 1.0, (first, second, maximum(1.0 - first - second, 0.0))


@threaded()
def particles_to_grid(
    first: int, last: int, order: Array, particles: Array, flow: Array, sums: Array, masses: Array | None
) -> float:
    """Add the momenta and weights of the particles order[first:last] into `sums`."""
    _, row, slab, _ = strides(flow)
    for slot in range(first, last, QUADS):
        x, y, z = node_coordinates(gather_quads(particles, 0, order, slot, last - 1))
        (i, x, x_weights), (j, y, y_weights), (k, z, z_weights) = _stencil(x), _stencil(y), _stencil(z)
        nodes = flat_indices(k * float(flow.shape[2]) + j, i, row)
        modes, present = gather_modes(particles, order, slot, last - 1), weights_of(masses, order, slot, last)
        for c in range(3):
            for b in range(3):
                value, slope = along_row(modes, y + float(b), z + float(c))
                value, weight, offset = value + slope * x, y_weights[b] * z_weights[c] * present, c * slab + b * row
                deposit(sums, nodes, offset, value, weight * x_weights[0], value + slope, weight * x_weights[1])
                deposit(sums, nodes, offset + 2, value + slope * 2.0, weight * x_weights[2], value, splat(0.0, value))
    return 0.0


@inlined
def _sample(field: Array, position: Any) -> Any:
    """The polynomial that fits the nodes best. Its terms are orthogonal under the weights, so each is one sum."""
    _, row, slab, _ = strides(field)
    x, y, z = node_coordinates(position)
    (i, x, x_weights), (j, y, y_weights), (k, z, z_weights) = _stencil(x), _stencil(y), _stencil(z)
    layers = plane_numbers(x) * float(field.shape[1]) + k
    nodes = flat_indices(layers * float(field.shape[2]) + j, i, row)
    value = by_x = by_y = by_z = by_xy = by_xz = by_yz = by_xyz = splat(0.0, x)
    for c in range(3):
        for b in range(3):
            left, middle = gather_pairs(field, nodes, c * slab + b * row)
            right = gather_pairs(field, nodes, c * slab + b * row + 1)[1]
            weight = y_weights[b] * z_weights[c]
            mean = (left * x_weights[0] + middle * x_weights[1] + right * x_weights[2]) * weight
            slope = (mean * x + (middle * x_weights[1] + right * x_weights[2] * 2.0) * weight) * _INVERSE_VARIANCE
            dy, dz = (y + float(b)) * _INVERSE_VARIANCE, (z + float(c)) * _INVERSE_VARIANCE
            value, by_y, by_z, by_yz = value + mean, by_y + mean * dy, by_z + mean * dz, by_yz + mean * dy * dz
            by_x, by_xy, by_xz, by_xyz = by_x + slope, by_xy + slope * dy, by_xz + slope * dz, by_xyz + slope * dy * dz
    return value, by_x, by_y, by_z, by_xy, by_xz, by_yz, by_xyz


@lean_inlined
def grid_to_particles(particles: Array, index: int, positions: Any, flow: Array, old_flow: Array, flip: float) -> Any:
    """Give those from `index` their derivatives. Returns their velocities, and their fluid fractions after them."""
    modes = _sample(flow, positions)
    store_derivatives(particles, index, modes)
    if not flip:
        return modes[0]
    return modes[0] + unresolved(particles, index, _sample(old_flow, positions)[0]) * flip
