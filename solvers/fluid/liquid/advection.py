"""Gives particles their velocities, moves them through the grid's flow, and keeps them from crossing colliders."""

import math
from typing import Any, NamedTuple

from ...core.checks import Array
from ...kernels.jit import inlined, lean_inlined
from ...kernels.quads.lanes import QUADS, in_each_quad, load_quads, quad_at, quad_numbers, quad_w
from ...kernels.simd import any_lane, clamp, convert, lane, load, pack, peek, select, store
from ...kernels.simd_grids import quad_dot, strides
from ...kernels.threads import threaded
from ..boundaries.collision_kernels import CLEARANCE, END, TriangleBins, first_impact
from ..boundaries.wall_kernels import is_near_wall
from ..grid.layout import FRACTION
from . import quadratic_transfers
from .occlusion import containing_cell, visible_fraction
from .transfers import grid_to_particles, sample

_MAX_SLIDES = 4
_quadratic_grid_to_particles = quadratic_transfers.grid_to_particles


class Motion(NamedTuple):
    """What all particles share in a substep. Each is (4,) float32, along the box's axes."""

    lower: Array  # the least position, in cells
    upper: Array  # the greatest
    cells_per_speed: Array  # how many cells a particle crosses at 1 m/s
    gravity_delta_v: Array  # m/s


class AdvectionFields(NamedTuple):
    flow: Array  # for its fluid fractions
    advection_flow: Array  # the velocities that particles move along
    delta_v: Array  # from external forces, which spray takes directly
    tangent_planes: Array  # of the walls
    old_flow: Array  # as the particles gave it, for FLIP
    flip_blend: float
    has_delta_v: bool
    current: Array  # (4,) float32 in m/s: it carries the flow's pattern too, so the midpoint is taken in its frame


@threaded()
def advect_particles(
    first: int,
    last: int,
    particles: Array,
    origins: Array,
    fields: AdvectionFields,
    motion: Motion,
    spray: float,
    quadratic: bool | None,
) -> float:
    """A second-order Runge-Kutta step (the midpoint rule). Where the fraction is under `spray`, it is ballistic.

    Each particle first takes its velocity from the grid, with linear weights if `quadratic` is None. Its old position
    is left in `origins`, unless that is empty. The spare rows after the last particle may be written too.
    """
    flow, old_flow, flip = fields.flow, fields.old_flow, fields.flip_blend
    lower, upper, current = _for_all(motion.lower), _for_all(motion.upper), _for_all(fields.current)
    scale, plane = _for_all(motion.cells_per_speed), 4 * particles.shape[1]
    for index in range(first, last, QUADS):
        starts = load_quads(particles, 4 * index)
        positions = starts if index + QUADS <= last else select(quad_numbers() < last - index, starts, lower)
        if quadratic is None:
            velocities = grid_to_particles(particles, index, positions, flow, old_flow, flip)
        else:
            velocities = _quadratic_grid_to_particles(particles, index, positions, flow, old_flow, flip)
        middles = positions + (velocities - current) * (scale * 0.5)
        paths = sample(fields.advection_flow, clamp(middles, lower, upper))[0]
        if len(origins):
            store(origins, 4 * index, positions)
        if any_lane(quad_w(velocities) < 2 * spray):
            for k in range(min(QUADS, last - index)):
                _move_or_fly(particles, index + k, quad_at(velocities, k), quad_at(paths, k), fields, motion, spray)
        else:
            store(particles, 4 * index, clamp(positions + paths * scale, lower, upper))
            store(particles, plane + 4 * index, velocities)
    return 0.0


@inlined
def _for_all(quad: Array) -> Any:
    return in_each_quad(load(quad, 0, 4), quad_numbers())


@lean_inlined
def _move_or_fly(
    particles: Array, index: int, velocity: Any, path: Any, fields: AdvectionFields, motion: Motion, spray: float
) -> None:
    """Move one particle at the velocity `path`, and give it the grid's `velocity`, as far as it is not spray."""
    flow, delta_v, tangent_planes = fields.flow, fields.delta_v, fields.tangent_planes
    lower, upper = load(motion.lower, 0, 4), load(motion.upper, 0, 4)
    scale, gravity = load(motion.cells_per_speed, 0, 4), load(motion.gravity_delta_v, 0, 4)
    size, velocities = strides(flow)[3], 4 * particles.shape[1]
    position, fraction = load(particles, 4 * index, 4), lane(velocity, FRACTION)
    if fraction < 2 * spray:
        cell = containing_cell(position, strides(flow))
        if is_near_wall(tangent_planes, cell):
            fraction = visible_fraction(flow, tangent_planes, position)
        ballistic = load(particles, velocities + 4 * index, 4) + gravity
        if fields.has_delta_v:
            x, y, z = peek(delta_v, cell), peek(delta_v, size + cell), peek(delta_v, 2 * size + cell)
            ballistic = ballistic + pack((x, y, z, lane(gravity, 3)))
        blend = min(max(2 - fraction / spray, 0.0), 1.0)
        path = path + (ballistic - path) * blend
        overshoot = position + path * scale - clamp(position + path * scale, lower, upper)
        change = ballistic - velocity - overshoot / scale
        velocity = velocity + change * convert(pack((blend, blend, blend, 0.0)), flow)
    store(particles, 4 * index, clamp(position + path * scale, lower, upper))
    store(particles, velocities + 4 * index, velocity)


@threaded()
def resolve_collisions(
    first: int, last: int, particles: Array, origins: Array, bins: TriangleBins, motion: Motion
) -> float:
    """Slide each particle's path from its origin along the triangles that it would cross, in double precision."""
    triangles = bins.triangles
    lower, upper = convert(load(motion.lower, 0, 4), triangles), convert(load(motion.upper, 0, 4), triangles)
    scale = convert(load(motion.cells_per_speed, 0, 4), triangles)
    velocities = 4 * particles.shape[1]
    for index in range(first, last):
        start, end = convert(load(origins, 4 * index, 4), triangles), convert(load(particles, 4 * index, 4), triangles)
        for slide in range(_MAX_SLIDES + 1):
            time, depth, normal, move = first_impact(bins, END, start, end, CLEARANCE)
            if time > 1:
                break
            # A particle wedged between triangles rides along with them.
            end = clamp(end + normal * depth if slide < _MAX_SLIDES else start + move, lower, upper)
            path = convert(load(particles, velocities + 4 * index, 4), triangles) * scale
            path = path + normal * max(quad_dot(move - path, normal), 0.0)
            if math.isfinite(quad_dot(path, path)):
                store(particles, velocities + 4 * index, convert(path / scale, particles))
            store(particles, 4 * index, convert(end, particles))
    return 0.0
