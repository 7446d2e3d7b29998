"""Turns the rates of `potentials` into points. They are born in clumps, which the flow draws out into streaks."""

import math
from typing import Any, NamedTuple

import numpy as np

from ....core.checks import Array
from ....core.lane_counts import LANES
from ....kernels.jit import inlined, lean_inlined, lean_kernel
from ....kernels.simd import any_lane, clamp, lane, load, store
from ....kernels.simd_grids import quad_dot, strides
from ...boundaries.wall_kernels import WALL_OFFSET
from ...grid.layout import FRACTION, SURFACE
from ..advection import Motion
from ..transfers import sample
from .layout import BUBBLE, FOAM, SPRAY, TRAITS, VELOCITY
from .quads import quad, random_quad, slope_of, spatial

CLUMP = 12

_SPRAY_SHARE, _BUBBLE_SHARE = 0.15, 0.45  # Of trapped air. The rest is foam from the start.
_CLUMP_RADII = 7.0  # Of a point.
# What a clump of spray, and each drop in it, may add to the liquid's speed, as shares of it.
_KICK, _SCATTER = 0.6, 0.12
_PLUNGE = 0.2  # Bubbles start up to this share of their speed's head under the surface, and 2 cells at most.
_LEAST_SIZE, _SIZE_RANGE = 0.72, 0.95  # Sizes lean to the small end, and their mean square is 1.


class Births(NamedTuple):
    runs: Array
    rates: Array  # as `potentials.measure` left them
    sums: Array
    clumps_per_rate: float
    radius: float  # of a point, in cells
    head_per_energy: float  # cells that a speed of 1 m/s would rise
    key: int  # seeds this substep's random numbers


@inlined
def _centre(cell: int, steps: Any) -> Any:
    return quad(cell % steps[1] + 0.5, cell % steps[2] // steps[1] + 0.5, cell // steps[2] + 0.5, 0.0)


@lean_inlined
def _clump_at(flow: Array, place: Any, is_crest: bool, births: Births, key: int) -> Any:
    """Its kind, its centre and velocity, and the normal there, for a clump near `place`."""
    modes, chance = sample(flow, place), random_quad(key)
    velocity, slope = modes[0] * spatial(), slope_of(modes)
    steepness, energy = max(math.sqrt(quad_dot(slope, slope)), 0.05), quad_dot(velocity, velocity)
    outward = slope / -steepness
    place = place + outward * min(max((lane(modes[0], FRACTION) - SURFACE) / steepness, -0.7), 0.7)
    if is_crest or lane(chance, 3) < _SPRAY_SHARE:
        kick = (outward + (chance - 0.5) * spatial() * 1.5) * lane(random_quad(key + 1), 0)
        return SPRAY, place, velocity + kick * (_KICK * math.sqrt(energy)), outward
    if lane(chance, 3) < _SPRAY_SHARE + _BUBBLE_SHARE:
        depth = min(_PLUNGE * energy * births.head_per_energy, 2.0) * lane(chance, 0)
        return BUBBLE, place - outward * depth, velocity, outward
    return FOAM, place, velocity, outward


@lean_kernel
def add_clumps(
    points: Array, origins: Array, count: int, births: Births, flow: Array, tangent_planes: Array, motion: Motion
) -> int:
    """Append points after the first `count`, as they lie at the substep's end, and give the new count.

    Cells are sampled systematically, so the number born is within one clump of what the rates ask. `origins` gets a
    place in each one's cell that is clear of the walls, from which its path is to be tested.
    """
    steps, plane = strides(flow), 4 * points.shape[1]
    lower, upper, scale = load(motion.lower, 0, 4), load(motion.upper, 0, 4), load(motion.cells_per_speed, 0, 4)
    key, due = births.key + 1, np.float64(lane(random_quad(births.key), 0))
    for index in range(len(births.runs)):
        if due + births.sums[index] * births.clumps_per_rate < 1:
            due += births.sums[index] * births.clumps_per_rate
            continue
        for entry in range(2 * LANES):
            due += births.rates[index, entry] * births.clumps_per_rate
            while due >= 1 and count + CLUMP <= points.shape[1]:
                due, key, cell = due - 1, key + 3 + 3 * CLUMP, births.runs[index] + entry % LANES
                centre, wall = _centre(cell, steps), load(tangent_planes, 4 * cell, 4)
                if any_lane((centre < lower) | (centre > upper)):
                    continue
                origin = clamp(centre + wall * max(WALL_OFFSET - lane(wall, 3), 0.0), lower, upper)
                place = clamp(centre + random_quad(key) - 0.5, lower, upper)
                kind, place, velocity, outward = _clump_at(flow, place, entry >= LANES, births, key + 1)
                speed, vigour = math.sqrt(quad_dot(velocity, velocity)), random_quad(key + 2)
                for member in range(CLUMP):
                    own = key + 3 + 3 * member
                    first, second, chance = random_quad(own), random_quad(own + 1), random_quad(own + 2)
                    offset = (first - second) * (_CLUMP_RADII * births.radius * (0.5 + lane(vigour, 1)))
                    moving = velocity
                    if kind == SPRAY:
                        moving = velocity + (first + second - 1.0) * spatial() * (_SCATTER * speed)
                    elif kind == FOAM:
                        offset = offset - outward * quad_dot(offset, outward)
                    # It was born at some time in the substep, so only part of its kick has told.
                    path = (moving + (velocity - moving) * lane(chance, 0)) * scale
                    life = -math.log(1 - 0.98 * lane(vigour, 2)) * (0.5 + lane(chance, 1)) * 1.08
                    size = _LEAST_SIZE + _SIZE_RANGE * lane(chance, 2) ** 3
                    store(origins, 4 * count, origin)
                    store(points, 4 * count, clamp(place + offset + path, lower, upper))
                    store(points, VELOCITY * plane + 4 * count, moving)
                    store(points, TRAITS * plane + 4 * count, quad(0.0, life, size, kind))
                    count += 1
    return count
