"""Sorts whitewater into foam, spray and bubbles by where it is, and moves each kind in its own way."""

import math
from typing import Any, NamedTuple

from ....core.checks import Array
from ....kernels.jit import inlined, lean_inlined, lean_kernel
from ....kernels.simd import any_lane, clamp, floor, lane, load, peek, poke, store
from ....kernels.simd_grids import quad_dot, strides
from ....kernels.threads import threaded
from ...boundaries.collision_kernels import CLEARANCE
from ...boundaries.wall_kernels import is_near_wall
from ...grid.layout import FRACTION, SURFACE
from ..advection import Motion
from ..occlusion import containing_cell, visible_fraction
from ..transfers import sample
from .layout import AGE, BUBBLE, FOAM, GONE, KIND, LIFE, SIZE, SPRAY, TRAITS, VELOCITY
from .quads import quad, random_quad, slope_of, spatial

_AIRBORNE, _SURFACING, _SUNK = 0.08, 0.75, 0.95  # Fluid fractions.
_FALL_SPEED = 7.0  # m/s: the terminal speed of a drop of 2 mm in air (Gunn and Kinzer 1949).
_RISE_SPEED = 0.3  # m/s: bubbles of 2 to 20 mm all rise at about this (Clift, Grace and Weber 1978).
_STANDARD_GRAVITY = 9.81
_HIDDEN_DECAY = 0.25  # Spray and bubbles use up their lives at this share of foam's rate.
_SPLASH_LIFE = 0.12  # The share of its life that spray keeps as it lands: a lone drop leaves little foam.
_SPREAD_SPEED = 0.4  # m/s, at most, at which foam leaves a heap.
_BOIL_RATE = 1.3  # 1/s


class Surroundings(NamedTuple):
    flow: Array  # with the fluid fractions at the substep's start
    advection_flow: Array
    tangent_planes: Array
    solid_samples: Array
    crowd: Array  # how many points each cell holds


class Drift(NamedTuple):
    dt: float  # s
    decay: float  # dt over the mean lifetime
    gravity: float  # m/s²
    up: Array  # (4,) float32
    level_axes: Array  # (2, 4) float32: unit vectors across `up`
    boil_size: float  # in cells
    room: float  # how many points a cell holds before its foam is a heap, which drains faster
    single_layer: float  # how many it holds before its foam spreads


@inlined
def _height_over_wall(tangent_planes: Array, cell: int, position: Any) -> float:
    wall = load(tangent_planes, 4 * cell, 4)
    return quad_dot(wall, position - floor(position) - 0.5) + lane(wall, 3)


@inlined
def _is_in_solid(around: Surroundings, position: Any) -> bool:
    """As `seeding.is_in_solid`, but beside a wall its tangent plane must agree."""
    cell, sample_place = containing_cell(position, strides(around.flow)), floor((position - floor(position)) * 2.0)
    bit = int(lane(sample_place, 0)) + 2 * int(lane(sample_place, 1)) + 4 * int(lane(sample_place, 2))
    return ((around.solid_samples[cell] >> bit & 1) > 0) & (
        _height_over_wall(around.tangent_planes, cell, position) <= 0
    )


@lean_inlined
def _is_covered(around: Surroundings, probe: Any, lower: Any, upper: Any) -> bool:
    """Whether there is no air at `probe`."""
    probe = clamp(probe, lower, upper)
    if lane(sample(around.flow, probe)[0], FRACTION) > SURFACE:
        return True
    cell = containing_cell(probe, strides(around.flow))
    return is_near_wall(around.tangent_planes, cell) and _is_in_solid(around, probe)


@inlined
def _quirks(size: float) -> Any:
    """Four numbers within ±0.5 that a point keeps for life: far digits of its size."""
    digits = quad(997.0, 127.0, 613.0, 211.0) * size
    return digits - floor(digits) - 0.5


@inlined
def _level(x: float, y: float, drift: Drift) -> Any:
    return load(drift.level_axes, 0, 4) * x + load(drift.level_axes, 4, 4) * y


@lean_inlined
def _boil(position: Any, quirks: Any, drift: Drift) -> Any:
    """The way, in cells, from the nearest of a scatter of upwellings too fine for the grid. They open foam to lace."""
    across, along = load(drift.level_axes, 0, 4), load(drift.level_axes, 4, 4)
    # Each point sees them shifted a little, so that the lace's threads have a width.
    x = quad_dot(position, across) / drift.boil_size + 0.25 * lane(quirks, 0)
    y = quad_dot(position, along) / drift.boil_size + 0.25 * lane(quirks, 1)
    column, row = math.floor(x - 0.5), math.floor(y - 0.5)
    least, away_x, away_y = 9.0, 0.0, 0.0
    for corner in range(4):
        i, j = column + (corner & 1), row + (corner >> 1)
        chance = random_quad(i * 40_503 + j)
        dx, dy = x - i - lane(chance, 0), y - j - lane(chance, 1)
        distance = (dx * dx + dy * dy) * (0.5 + lane(chance, 2))
        if distance < least:
            least, away_x, away_y = distance, dx, dy
    return _level(away_x, away_y, drift) * drift.boil_size


@threaded()
def advance(
    first: int, last: int, points: Array, origins: Array, around: Surroundings, motion: Motion, drift: Drift
) -> float:
    """One substep. `origins` is left with the old positions, and those that die have the kind `GONE`."""
    flow, tangent_planes, plane = around.flow, around.tangent_planes, 4 * points.shape[1]
    lower, upper, scale = load(motion.lower, 0, 4), load(motion.upper, 0, 4), load(motion.cells_per_speed, 0, 4)
    fall, up = load(motion.gravity_delta_v, 0, 4), load(drift.up, 0, 4)
    rise = up * (_RISE_SPEED * (drift.gravity / _STANDARD_GRAVITY) ** 0.25)
    drag, boil = _STANDARD_GRAVITY * drift.dt / _FALL_SPEED**2, min(_BOIL_RATE * drift.dt, 0.2)
    for index in range(first, last):
        position, velocity = load(points, 4 * index, 4), load(points, VELOCITY * plane + 4 * index, 4)
        traits = load(points, TRAITS * plane + 4 * index, 4)
        kind, life, size = int(lane(traits, KIND)), lane(traits, LIFE), lane(traits, SIZE)
        store(origins, 4 * index, position)
        modes, cell = sample(flow, position), containing_cell(position, strides(flow))
        liquid, fraction, slope = modes[0] * spatial(), lane(modes[0], FRACTION), slope_of(modes)
        is_by_wall = is_near_wall(tangent_planes, cell)
        if is_by_wall:
            # The fraction falls toward a wall too, and liquid beyond a thin one is out of reach.
            slope = up * min(quad_dot(slope, up), 0.0)
            fraction = min(fraction, visible_fraction(flow, tangent_planes, position))
        steepness = math.sqrt(quad_dot(slope, slope))
        outward = slope / -steepness if steepness > 0.05 else up

        if kind == SPRAY:
            if fraction > (_SUNK if quad_dot(velocity - liquid, outward) > 0 else 0.4):
                kind, life = FOAM, life * _SPLASH_LIFE
        elif fraction < _AIRBORNE:
            kind = SPRAY
        elif kind == BUBBLE and fraction < _SURFACING:
            kind = FOAM
        if kind == FOAM and (fraction > 0.65 or is_by_wall):
            is_sunk = fraction > _SUNK or _is_covered(around, position + outward, lower, upper)
            kind = BUBBLE if is_sunk else FOAM

        if kind == SPRAY:
            faster = (velocity + fall) / (1 + drag * math.sqrt(quad_dot(velocity, velocity)) / size)
            end, velocity = position + (velocity + faster) * (scale * 0.5), faster
            has_hit = is_by_wall and abs(_height_over_wall(tangent_planes, cell, position)) < 1.5 * CLEARANCE
            if has_hit or any_lane((end * spatial() < lower) | (end * spatial() > upper)):
                life = 0.0
        else:
            middle = clamp(position + liquid * (scale * 0.5), lower, upper)
            end, velocity = position + sample(around.advection_flow, middle)[0] * scale, liquid
            if kind == BUBBLE:
                end, velocity = end + rise * scale * size, velocity + rise * size
            else:
                end = end + outward * min(max((fraction - SURFACE) / max(steepness, 0.4), -0.5), 0.5)
                if quad_dot(outward, up) > 0.8:
                    own = _quirks(size)
                    end = end + _boil(position, own, drift) * boil
                    if peek(around.crowd, cell) > drift.single_layer:
                        end = end + _level(lane(own, 2), lane(own, 3), drift) * scale * (2 * _SPREAD_SPEED)
        if around.solid_samples[cell] and _is_in_solid(around, position):
            life = 0.0
        life -= drift.decay * (max(peek(around.crowd, cell) / drift.room, 1.0) if kind == FOAM else _HIDDEN_DECAY)
        store(points, 4 * index, clamp(end, lower, upper))
        store(points, VELOCITY * plane + 4 * index, velocity)
        traits = quad(lane(traits, AGE) + drift.dt, life, size, kind if life > 0 else GONE)
        store(points, TRAITS * plane + 4 * index, traits)
    return 0.0


@lean_kernel
def tally(points: Array, count: int, crowd: Array, step: float) -> None:
    """Add `step` to the cell of each of the first `count` rows of `points`."""
    for index in range(count):
        cell = containing_cell(load(points, 4 * index, 4), strides(crowd))
        poke(crowd, cell, peek(crowd, cell) + step)


@lean_kernel
def sweep(points: Array, origins: Array, count: int, box: Array, share: float) -> int:
    """Drop the dead, and those outside the (2, 4) `box`. Of the rest keep an even `share`, in order."""
    plane, least, most = 4 * points.shape[1], load(box, 0, 4), load(box, 4, 4)
    kept, due = 0, 0.0
    for index in range(count):
        position = load(points, 4 * index, 4)
        if peek(points, TRAITS * plane + 4 * index + KIND) == GONE or any_lane((position < least) | (position >= most)):
            continue
        due += share
        if due >= 1:
            for start in range(0, 3 * plane, plane):
                store(points, start + 4 * kept, load(points, start + 4 * index, 4))
            store(origins, 4 * kept, load(origins, 4 * index, 4))
            kept, due = kept + 1, due - 1
    return kept
