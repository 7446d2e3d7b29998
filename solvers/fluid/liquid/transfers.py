"""Particle-to-grid and grid-to-particle transfers, with trilinear weights.

Particles are (planes, capacity, 4) float32. Plane 0 is the position in cells, and 1 the velocity. APIC (Jiang et al.
2015) adds its derivatives by x, y and z, which `quads.packing` fits in one plane, and PolyPIC (Fu et al. 2017) a plane
each for those by xy, xz, yz and xyz. The four lanes of a vector are the flow's four planes, so one pass serves the
three staggered grids and the fluid fraction. The transfers take `QUADS` particles at a time.

Particles add into `sums`, (cells, 4, 4): for each plane of the flow, the momentum and weight of a node and of the next
node along x. Every addition is then one aligned vector, and none waits on an overlapping store.
"""

from typing import Any

from ...core.checks import Array
from ...core.lane_counts import LANES
from ...kernels.jit import inlined, lean_inlined
from ...kernels.quads.lanes import (
    QUADS,
    add_to_rows,
    gather_quads,
    in_each_quad,
    load_quads,
    quad_numbers,
    quad_x,
    quad_y,
    quad_z,
)
from ...kernels.quads.packing import pack_columns, unpack_columns
from ...kernels.simd import (
    constant,
    even_lanes,
    floor,
    lane,
    load,
    odd_lanes,
    poke,
    select,
    splat,
    store,
)
from ...kernels.simd_grids import corners, flat_indices, strides, trilinear
from ...kernels.threads import threaded
from ..grid.layout import FRACTION, KNOWN

AFFINE_PLANES, POLYNOMIAL_PLANES = 3, 7
PARTICLES_PER_CELL = 8

_plane_numbers = constant(range(4))
# From a position in cells to the node coordinates of the x, y and z faces and of the centres.
_x_stagger = constant((0, -0.5, -0.5, -0.5))
_y_stagger = constant((-0.5, 0, -0.5, -0.5))
_z_stagger = constant((-0.5, -0.5, 0, -0.5))
_zero, _velocity_lanes = constant((0, 0, 0, 0)), constant((1, 1, 1, 0))


@inlined
def plane_numbers(like: Any) -> Any:
    return in_each_quad(_plane_numbers(), like)


@inlined
def node_coordinates(position: Any) -> Any:
    """A position's x, y and z among the nodes of each of the flow's planes."""
    x, y = in_each_quad(_x_stagger(), position), in_each_quad(_y_stagger(), position)
    return x + quad_x(position), y + quad_y(position), in_each_quad(_z_stagger(), position) + quad_z(position)


@lean_inlined
def gather_modes(particles: Array, order: Array, slot: int, last: int) -> Any:
    """For the particles from order[slot], the velocity and its seven derivatives; those not carried are zero."""
    plane = 4 * particles.shape[1]
    value = gather_quads(particles, plane, order, slot, last)
    x = y = z = xy = xz = yz = xyz = splat(0.0, value)
    if len(particles) >= AFFINE_PLANES:
        x, y, z = unpack_columns(gather_quads(particles, 2 * plane, order, slot, last))
    if len(particles) == POLYNOMIAL_PLANES:
        xy = gather_quads(particles, 3 * plane, order, slot, last)
        xz = gather_quads(particles, 4 * plane, order, slot, last)
        yz = gather_quads(particles, 5 * plane, order, slot, last)
        xyz = gather_quads(particles, 6 * plane, order, slot, last)
    return value, x, y, z, xy, xz, yz, xyz


@inlined
def presence(count: int) -> Any:
    """One in the first `count` quads, and zero in any others."""
    return select(quad_numbers() < count, 1.0, splat(0.0, quad_numbers()))


@inlined
def store_derivatives(particles: Array, index: int, modes: Any) -> None:
    at, plane = 4 * index, 4 * particles.shape[1]
    if len(particles) >= AFFINE_PLANES:
        store(particles, 2 * plane + at, pack_columns(modes[1], modes[2], modes[3]))
    if len(particles) == POLYNOMIAL_PLANES:
        for mode in range(4, 8):
            store(particles, (mode - 1) * plane + at, modes[mode])


@inlined
def along_row(modes: Any, y: Any, z: Any) -> Any:
    """The polynomial's value and slope along x, at the offset (0, y, z)."""
    value = modes[0] + z * modes[3] + y * (modes[2] + z * modes[6])
    return value, modes[1] + z * modes[5] + y * (modes[4] + z * modes[7])


@inlined
def deposit(sums: Array, nodes: Any, offset: int, value: Any, weight: Any, next_value: Any, next_weight: Any) -> None:
    """Add a weighted velocity, and its weight, to two neighbouring nodes along x in each plane."""
    add_to_rows(sums, nodes, offset, (value * weight, weight, next_value * next_weight, next_weight))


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


@inlined
def weights_of(masses: Array | None, order: Array, slot: int, last: int) -> Any:
    """Of the particles from order[slot] on; 0 from `last` on. `masses` is None if all are alike, and else (n, 4).

    A row has the particle's relative mass for each of the three velocities, and 1 for the fluid fraction.
    """
    if masses is None:
        return presence(last - slot)
    return presence(last - slot) * gather_quads(masses, 0, order, slot, last - 1)


@threaded()
def particles_to_grid(
    first: int, last: int, order: Array, particles: Array, flow: Array, sums: Array, masses: Array | None
) -> float:
    """Add the momenta and weights of the particles order[first:last] into `sums`. See `weights_of` for `masses`."""
    if first == last:
        return 0.0
    _, row, slab, _ = strides(flow)
    # Loads may have to wait for the addresses of all earlier stores, so those are worked out ahead.
    ahead = _stencil(flow, gather_quads(particles, 0, order, first, last - 1))
    for slot in range(first, last, QUADS):
        nodes, x, y, z = ahead
        ahead = _stencil(flow, gather_quads(particles, 0, order, slot + QUADS, last - 1))
        modes, rest_y, rest_z = gather_modes(particles, order, slot, last - 1), 1.0 - y, 1.0 - z
        weights = weights_of(masses, order, slot, last)
        below, above = rest_z * weights, z * weights
        _deposit_row(sums, nodes, 0, modes, x, -y, -z, rest_y * below)
        _deposit_row(sums, nodes, row, modes, x, rest_y, -z, y * below)
        _deposit_row(sums, nodes, slab, modes, x, -y, rest_z, rest_y * above)
        _deposit_row(sums, nodes, slab + row, modes, x, rest_y, rest_z, y * above)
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
    values, place = corners(field, plane_numbers(x), x, y, z)
    return trilinear(values, place)


@inlined
def unresolved(particles: Array, index: int, resolved: Any) -> Any:
    """What the velocities of the particles from `index` have beyond the grid's."""
    velocities = load_quads(particles, 4 * (particles.shape[1] + index))
    return (velocities - resolved) * in_each_quad(_velocity_lanes(), resolved)


@lean_inlined
def grid_to_particles(particles: Array, index: int, positions: Any, flow: Array, old_flow: Array, flip: float) -> Any:
    """Give those from `index` their derivatives. Returns their velocities, and their fluid fractions after them."""
    modes = sample(flow, positions)
    store_derivatives(particles, index, modes)
    if not flip:
        return modes[0]
    return modes[0] + unresolved(particles, index, sample(old_flow, positions)[0]) * flip
