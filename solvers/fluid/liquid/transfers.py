"""Particle-to-grid and grid-to-particle transfers, with trilinear weights.

Particles are (planes, capacity, 4) float32. Plane 0 is the position in cells, and 1 the velocity. APIC (Jiang et al.
2015) adds its derivatives by x, y and z, and PolyPIC (Fu et al. 2017) those by xy, xz, yz and xyz. The four lanes of a
vector are the flow's four planes, so one pass serves the three staggered grids and the fluid fraction.

Particles add into `sums`, (cells, 4, 4): for each plane of the flow, the momentum and weight of a node and of the next
node along x. Every addition is then one aligned vector, and none waits on an overlapping store.
"""

from typing import Any

from ...core.checks import Array
from ...core.lane_counts import LANES
from ...kernels.jit import inlined
from ...kernels.simd import (
    constant,
    convert,
    even_lanes,
    floor,
    lane,
    load,
    odd_lanes,
    pack,
    peek,
    poke,
    splat,
    store,
)
from ...kernels.simd_grids import corners, flat_indices, strides, trilinear
from ...kernels.threads import threaded
from ..grid.layout import FRACTION, KNOWN

AFFINE_PLANES, POLYNOMIAL_PLANES = 5, 9
PARTICLES_PER_CELL = 8

plane_numbers = constant(range(4))
# From a position in cells to the node coordinates of the x, y and z faces and of the centres.
_x_stagger = constant((0, -0.5, -0.5, -0.5))
_y_stagger = constant((-0.5, 0, -0.5, -0.5))
_z_stagger = constant((-0.5, -0.5, 0, -0.5))
_zero = constant((0, 0, 0, 0))


@inlined
def node_coordinates(position: Any) -> Any:
    """A position's x, y and z among the nodes of each of the flow's planes."""
    return _x_stagger() + lane(position, 0), _y_stagger() + lane(position, 1), _z_stagger() + lane(position, 2)


@inlined
def load_modes(particles: Array, index: int) -> Any:
    """The velocity and its seven derivatives; those that the particles do not carry are zero."""
    at, plane = 4 * index, 4 * particles.shape[1]
    value = load(particles, plane + at, 4)
    x = y = z = xy = xz = yz = xyz = splat(0.0, value)
    if len(particles) >= AFFINE_PLANES:
        x, y = load(particles, 2 * plane + at, 4), load(particles, 3 * plane + at, 4)
        z = load(particles, 4 * plane + at, 4)
    if len(particles) == POLYNOMIAL_PLANES:
        xy, xz = load(particles, 5 * plane + at, 4), load(particles, 6 * plane + at, 4)
        yz, xyz = load(particles, 7 * plane + at, 4), load(particles, 8 * plane + at, 4)
    return value, x, y, z, xy, xz, yz, xyz


@inlined
def store_derivatives(particles: Array, index: int, modes: Any) -> None:
    at, plane = 4 * index, 4 * particles.shape[1]
    if len(particles) >= AFFINE_PLANES:
        for mode in range(1, 4):
            store(particles, (mode + 1) * plane + at, modes[mode])
    if len(particles) == POLYNOMIAL_PLANES:
        for mode in range(4, 8):
            store(particles, (mode + 1) * plane + at, modes[mode])


@inlined
def along_row(modes: Any, y: Any, z: Any) -> Any:
    """The polynomial's value and slope along x, at the offset (0, y, z)."""
    value = modes[0] + z * modes[3] + y * (modes[2] + z * modes[6])
    return value, modes[1] + z * modes[5] + y * (modes[4] + z * modes[7])


@inlined
def deposit(sums: Array, nodes: Any, offset: int, value: Any, weight: Any, next_value: Any, next_weight: Any) -> None:
    """Add a weighted velocity, and its weight, to two neighbouring nodes along x in each plane."""
    momentum, next_momentum = value * weight, next_value * next_weight
    for k in range(4):
        at = 16 * (lane(nodes, k) + offset) + 4 * k
        part = pack((lane(momentum, k), lane(weight, k), lane(next_momentum, k), lane(next_weight, k)))
        store(sums, at, load(sums, at, 4) + part)


@inlined
def _deposit_row(sums: Array, nodes: Any, offset: int, modes: Any, x: Any, y: Any, z: Any, weight: Any) -> None:
    value, slope = along_row(modes, y, z)
    value, upper = value - slope * x, weight * x
    deposit(sums, nodes, offset, value, weight - upper, value + slope, upper)


@inlined
def _stencil(flow: Array, position: Any) -> Any:
    x, y, z = node_coordinates(position)
    i, j, k = floor(x), floor(y), floor(z)
    return flat_indices(k * float(flow.shape[2]) + j, i, flow.shape[3]), x - i, y - j, z - k


@threaded()
def particles_to_grid(first: int, last: int, order: Array, particles: Array, flow: Array, sums: Array) -> float:
    """Add the momenta and weights of the particles order[first:last] into `sums`."""
    if first == last:
        return 0.0
    _, row, slab, _ = strides(flow)
    # Loads may have to wait for the addresses of all earlier stores, so those are worked out ahead.
    ahead = _stencil(flow, load(particles, 4 * peek(order, first), 4))
    position = load(particles, 4 * peek(order, min(first + 1, last - 1)), 4)
    for slot in range(first, last):
        nodes, x, y, z = ahead
        ahead = _stencil(flow, position)
        position = load(particles, 4 * peek(order, min(slot + 2, last - 1)), 4)
        modes, rest_y, rest_z = load_modes(particles, peek(order, slot)), 1.0 - y, 1.0 - z
        _deposit_row(sums, nodes, 0, modes, x, -y, -z, rest_y * rest_z)
        _deposit_row(sums, nodes, row, modes, x, rest_y, -z, y * rest_z)
        _deposit_row(sums, nodes, slab, modes, x, -y, rest_z, rest_y * z)
        _deposit_row(sums, nodes, slab + row, modes, x, rest_y, rest_z, y * z)
    return 0.0


@threaded()
def normalize(first: int, last: int, runs: Array, sums: Array, flow: Array, markers: Array, gathered: Array) -> float:
    """Turn the sums into velocities, and into the volume that each cell gathered. The sums are left at zero."""
    size = strides(flow)[3]
    momentum_ahead = weight_ahead = _zero()
    for index in range(first, last):
        for cell in range(runs[index], runs[index] + LANES):
            node = load(sums, 16 * cell, 16)
            store(sums, 16 * cell, splat(0.0, node))
            momenta, weights = even_lanes(node), odd_lanes(node)
            weight = even_lanes(weights) + weight_ahead
            velocity = (even_lanes(momenta) + momentum_ahead) / (weight + 1e-20)
            momentum_ahead, weight_ahead = odd_lanes(momenta), odd_lanes(weights)
            for axis in range(3):
                poke(flow, axis * size + cell, lane(velocity, axis))
                poke(markers, axis * size + cell, KNOWN if lane(weight, axis) > 1e-12 else 0.0)
            poke(gathered, cell, lane(weight, FRACTION) / PARTICLES_PER_CELL)
    return 0.0


@inlined
def sample(field: Array, position: Any) -> Any:
    """The four planes at a position, and their derivatives."""
    x, y, z = node_coordinates(position)
    values, place = corners(field, plane_numbers(), x, y, z)
    return trilinear(values, place)


@threaded()
def grid_to_particles(
    first: int, last: int, particles: Array, velocities: Array, flow: Array, old_flow: Array, flip: float
) -> float:
    """Give the particles their derivatives, and leave their new velocities in `velocities`."""
    for index in range(first, last):
        position = load(particles, 4 * index, 4)
        modes = sample(flow, position)
        store_derivatives(particles, index, modes)
        store(velocities, 4 * index, modes[0])
        if flip:
            unresolved = load(particles, 4 * (particles.shape[1] + index), 4) - sample(old_flow, position)[0]
            store(velocities, 4 * index, modes[0] + unresolved * convert(pack((flip, flip, flip, 0.0)), flow))
    return 0.0
