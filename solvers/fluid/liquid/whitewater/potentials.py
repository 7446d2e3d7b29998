"""How fast the surface in each cell turns white, from the three potentials of Ihmsen et al. 2012.

They sum over pairs of particles. Here they are speeds, found from the grid in the cells that hold some of the surface.

- Trapped air is the speed at which the surface converges across a cell, or at which a gap of air closes.
- A wave crest is the speed at which a rim advances that is too sharp for the grid, and has air on both sides.
- Kinetic energy lets both through, from nothing at the onset speed of air entrainment.

The boundary layer of a hull or a pier traps air too, and is far thinner than a cell. So a waterline adds to the first.

A grid with cells of h sees only part of a turbulent surface: its area grows as h^(-1/3) (Sreenivasan, Ramshankar and
Meneveau 1989) and its strain rate as h^(-2/3) (Kolmogorov). So the area times a speed across a cell is about the same
on any grid, and it is divided by a fixed length, not by h.
"""

from typing import Any, NamedTuple

from ....core.checks import Array
from ....core.lane_counts import LANES
from ....kernels.jit import inlined
from ....kernels.simd import absolute, any_lane, clamp, constant, load, maximum, odd_lanes, select, sqrt, store, total
from ....kernels.simd_grids import run_at, strides, zeros
from ....kernels.threads import threaded
from ...grid.layout import FRACTION, WALL_VELOCITY

_PLANES_PER_RUN = 4 * LANES
_DRY, _WET = 0.1, 0.75  # Fluid fractions. Above the second they vary by chance, with no surface near.
_FULL_ENERGY = 8.0  # Times that at the onset speed.
# The strain rate × speed / g. It is (ak)² in a low wave, and about 0.6 at the sharp crest of one that nearly breaks.
_GENTLE, _BREAKING = 0.6, 1.0
_ZONE_MARGIN = 2.0  # Cells.
_SMOOTH, _SUDDEN = 0.1, 0.6  # Speeds of convergence across a cell, in onset speeds.
_BLUNT, _SHARP = 0.35, 0.9  # Curvatures, in 1/cell.
_ROUNDED, _THIN = 0.05, 0.25  # Differences of wetness across a ridge.
_TRAPPED_LENGTH, _CREST_LENGTH = 0.03, 0.12  # m of convergence, or of advance, that turn a surface white once.
_WATERLINE_SHARE = 0.12  # Of the water that slides past a waterline, the length that it turns white along.

_lane_centres = constant(lane + 0.5 for lane in range(LANES))

SATURATION = 1.2
"""A surface that is covered this many times over traps no more air."""


class Surface(NamedTuple):
    flow: Array
    walls: Array  # the faces' open fractions, and the walls' velocities there
    tangent_planes: Array
    crowd: Array  # how many points each cell holds


class Thresholds(NamedTuple):
    onset_speed: float  # m/s
    gravity: float  # m/s²
    cell: float  # m
    dt: float  # s
    cover_per_point: float  # in cells²
    up: Array  # (4,) float32, along the box's axes
    current: Array  # (2,) float32 in m/s. Speeds are taken in its frame, since water that only drifts is calm
    zones: Array  # (4,) float32 in cells: where open water's zones at -x, +x, -y and +y end. Far off if there is none


@inlined
def _ramp(value: Any, least: float, most: float) -> Any:
    return clamp((value - least) * (1 / (most - least)), 0.0, 1.0)


@inlined
def _wetness(flow: Array, cell: int) -> Any:
    return _ramp(run_at(flow, FRACTION * strides(flow)[3] + cell), _DRY, _WET)


@inlined
def _differences(flow: Array, walls: Array, at: int, axis: int, here: Any) -> Any:
    """Of the wetness along an axis: the central, the mean absolute and the second difference, and if both are open."""
    steps = strides(flow)
    step, face = steps[axis], axis * steps[3] + at
    is_open_below, is_open_above = run_at(walls, face) > 0.0, run_at(walls, face + step) > 0.0
    below = select(is_open_below, here - _wetness(flow, at - step), 0.0)
    above = select(is_open_above, _wetness(flow, at + step) - here, 0.0)
    return (
        (below + above) * 0.5,
        (absolute(below) + absolute(above)) * 0.5,
        above - below,
        is_open_below & is_open_above,
    )


@inlined
def _mixed_difference(flow: Array, at: int, first: int, second: int, is_open: Any) -> Any:
    along = _wetness(flow, at + first + second) + _wetness(flow, at - first - second)
    across = _wetness(flow, at + first - second) + _wetness(flow, at - first + second)
    return select(is_open, (along - across) * 0.25, 0.0)


@inlined
def _ridge(flow: Array, at: int, step: int, here: Any, is_open: Any) -> Any:
    """How much wetter a cell is than both that are two steps away. On a slope, however it is terraced, it is not."""
    beside = maximum(_wetness(flow, max(at - 2 * step, 0)), _wetness(flow, at + 2 * step))
    return select(is_open, here - beside, 0.0)


@inlined
def _centred(flow: Array, at: int, axis: int) -> Any:
    steps = strides(flow)
    return (run_at(flow, axis * steps[3] + at) + run_at(flow, axis * steps[3] + at + steps[axis])) * 0.5


@inlined
def _stretch(flow: Array, at: int, axis: int) -> Any:
    steps = strides(flow)
    return run_at(flow, axis * steps[3] + at + steps[axis]) - run_at(flow, axis * steps[3] + at)


@inlined
def _shear(flow: Array, at: int, first: int, second: int) -> Any:
    steps = strides(flow)
    one = _centred(flow, at + steps[second], first) - _centred(flow, at - steps[second], first)
    return (one + _centred(flow, at + steps[first], second) - _centred(flow, at - steps[first], second)) * 0.5


@inlined
def _beside(crowd: Array, at: int, step: int) -> Any:
    return run_at(crowd, at - step) + run_at(crowd, at + step)


@inlined
def _wall_nearness(tangent_planes: Array, at: int) -> Any:
    """A weight that sums to about 1 over the cells out from a collider."""
    distance = odd_lanes(odd_lanes(load(tangent_planes, 4 * at, _PLANES_PER_RUN)))
    return select(absolute(distance) > 0.0, clamp(1.25 - absolute(distance - 0.25), 0.0, 1.0) * 0.75, 0.0)


@inlined
def _in_zones(limits: Thresholds, axis: int, place: Any, across: Any) -> Any:
    """1 where the flow's change is the doing of open water's zones across this axis, and else 0.

    That is where the share `across` of it is across them, and throughout a zone that a current comes in by.
    """
    zones, inflow = limits.zones, limits.current[axis] / (_SMOOTH * limits.onset_speed)
    share = _ramp(across, 0.1, 0.5)
    lower = _ramp(-place + zones[2 * axis], -_ZONE_MARGIN, 0.0) * maximum(share, min(inflow, 1.0))
    return maximum(lower, _ramp(place - zones[2 * axis + 1], -_ZONE_MARGIN, 0.0) * maximum(share, min(-inflow, 1.0)))


@threaded()
def measure(
    first: int, last: int, runs: Array, fields: Surface, limits: Thresholds, rates: Array, sums: Array
) -> float:
    """The areas that turn white, in cells² a second. It gives their sum.

    `rates` is (runs, 2, LANES), by trapped air and by crests. It is written only where a run's sum is not 0.
    """
    flow, walls, tangent_planes, crowd = fields
    _, row, slab, size = strides(flow)
    onset, up, whole = limits.onset_speed**2, limits.up, 0.0
    for index in range(first, last):
        at, sums[index] = runs[index], 0
        u, v, w = _centred(flow, at, 0), _centred(flow, at, 1), _centred(flow, at, 2)
        wall = WALL_VELOCITY * size + at
        slip_x, slip_y, slip_z = (
            u - run_at(walls, wall),
            v - run_at(walls, wall + size),
            w - run_at(walls, wall + 2 * size),
        )
        u, v = u - limits.current[0], v - limits.current[1]
        energy = u * u + v * v + w * w
        slip = slip_x * slip_x + slip_y * slip_y + slip_z * slip_z
        is_fast = maximum(energy, slip) > onset
        if not any_lane(is_fast):
            continue
        here = _wetness(flow, at)
        x, x_area, xx, x_open = _differences(flow, walls, at, 0, here)
        y, y_area, yy, y_open = _differences(flow, walls, at, 1, here)
        z, z_area, zz, z_open = _differences(flow, walls, at, 2, here)
        area = sqrt(x_area * x_area + y_area * y_area + z_area * z_area)
        if not any_lane((area > 0.0) & is_fast):
            continue
        slope = maximum(sqrt(x * x + y * y + z * z), 0.02)
        x, y, z = -x / slope, -y / slope, -z / slope

        du, dv, dw = _stretch(flow, at, 0), _stretch(flow, at, 1), _stretch(flow, at, 2)
        along_normal = x * (x * du + y * _shear(flow, at, 0, 1)) + y * (y * dv + z * _shear(flow, at, 1, 2))
        along_normal = along_normal + z * (z * dw + x * _shear(flow, at, 0, 2))
        trapped = maximum(maximum(along_normal, 0.0) - (du + dv + dw), 0.0)

        bend = x * y * _mixed_difference(flow, at, 1, row, x_open & y_open)
        bend = bend + y * z * _mixed_difference(flow, at, row, slab, y_open & z_open)
        bend = bend + x * z * _mixed_difference(flow, at, 1, slab, x_open & z_open)
        curvature = (bend * 2.0 + (x * x - 1.0) * xx + (y * y - 1.0) * yy + (z * z - 1.0) * zz) / maximum(slope, 0.2)
        # A crest moves along its normal, and is not the underside of what falls.
        exposure = _ramp(x * up[0] + y * up[1] + z * up[2], -0.4, 0.2) * _ramp(curvature, _BLUNT, _SHARP)
        ridge = maximum(_ridge(flow, at, 1, here, x_open), _ridge(flow, at, row, here, y_open))
        exposure = exposure * _ramp(maximum(ridge, _ridge(flow, at, slab, here, z_open)), _ROUNDED, _THIN)
        advance = u * x + v * y + w * z
        crest = exposure * clamp(curvature, 0.0, 2.0) * advance * _ramp(advance / sqrt(energy + 1e-9), 0.4, 0.7)

        lead, vigour = sqrt(energy) / (limits.gravity * limits.cell), _ramp(energy, onset, _FULL_ENERGY * onset)
        across_x = du * du / (du * du + dv * dv + 1e-12)
        vigour = vigour * (1.0 - _in_zones(limits, 0, _lane_centres() + float(at % row), across_x))
        vigour = vigour * (1.0 - _in_zones(limits, 1, zeros(flow) + (at % slab // row + 0.5), 1.0 - across_x))
        folds = _ramp(trapped * lead, _GENTLE, _BREAKING) * _ramp(trapped / limits.onset_speed, _SMOOTH, _SUDDEN)
        trapped = trapped * folds * vigour / _TRAPPED_LENGTH
        scour = sqrt(slip) * _ramp(slip, onset, _FULL_ENERGY * onset) * (_WATERLINE_SHARE / limits.cell)
        trapped = trapped + scour * _wall_nearness(tangent_planes, at)
        crest = crest * _ramp(crest * lead, _GENTLE, _BREAKING) * vigour / _CREST_LENGTH
        across = run_at(crowd, at) + x * x * _beside(crowd, at, 1) + y * y * _beside(crowd, at, row)
        bare = 1.0 - (across + z * z * _beside(crowd, at, slab)) * (limits.cover_per_point / SATURATION)
        trapped = trapped * maximum(bare, 0.0) / (trapped * (limits.dt / SATURATION) + 1.0)
        trapped, crest = clamp(trapped * area, zeros(flow), 1e9), clamp(crest * area, zeros(flow), 1e9)
        store(rates, 2 * LANES * index, trapped)
        store(rates, 2 * LANES * index + LANES, crest)
        sums[index] = total(trapped + crest)
        whole += sums[index]
    return whole
