"""Semi-Lagrangian (Stam 1999) and MacCormack (Selle et al. 2008) advection. `work` has the planes named below."""

from typing import Any, NamedTuple

from ...core.checks import Array
from ...core.lane_counts import LANES
from ...kernels.jit import inlined, lean_inlined, lean_kernel
from ...kernels.simd import absolute, any_lane, clamp, constant, maximum, minimum, peek, poke, select, splat, store
from ...kernels.simd_grids import corners, run_at, strides, trilinear, zeros
from ...kernels.threads import threaded
from ..grid.layout import PAD

CENTRED = -1
"""The stagger of a quantity that is stored at the centres of cells."""

FORWARD, MINIMUM, MAXIMUM, ERROR = range(4)
MAX_TRACE = 5
"""No path is traced farther than this many cells along an axis."""

_NEGLIGIBLE = 1e-6
_lane_numbers = constant(range(LANES))


class Advection(NamedTuple):
    """How one plane of a field is advected. The arrays are (3,) float32, for x, y and z."""

    plane: int
    stagger: int  # the axis of the faces that hold it, or `CENTRED`
    cells_per_speed: Array  # how many cells a path crosses at 1 m/s
    lower: Array  # the least node that may be sampled
    upper: Array  # the greatest
    last_inside: Array  # the last node of the box
    is_maccormack: bool
    decay: float  # the share that is left after the substep


@inlined
def _displacement(flow: Array, at: int, stagger: int, axis: int, scale: float) -> Any:
    """How many cells the flow carries a run of nodes along `axis`; they are faces along `stagger`, or centres."""
    steps = strides(flow)
    face = axis * steps[3] + at
    speed = run_at(flow, face)
    if stagger != axis:
        behind = face if stagger == CENTRED else face - steps[stagger]
        speed = speed + run_at(flow, face + steps[axis]) + run_at(flow, behind) + run_at(flow, behind + steps[axis])
        speed = speed * 0.25
    return clamp(speed * scale, float(-MAX_TRACE), float(MAX_TRACE))


@lean_inlined
def _trace(flow: Array, at: int, advection: Advection, sign: float) -> Any:
    """The clamped x, y and z that a run's nodes reach, how far the clamp moved them, and which nodes are in the box."""
    stagger, scales, lower, upper = advection.stagger, advection.cells_per_speed, advection.lower, advection.upper
    last = advection.last_inside
    _, row, slab, _ = strides(flow)
    x = _lane_numbers() + float(at % row)
    y, z = splat(float(at % slab // row), x), splat(float(at // slab), x)
    inside = (minimum(x, minimum(y, z)) >= float(PAD)) & (x <= last[0]) & (y <= last[1]) & (z <= last[2])
    x = x + _displacement(flow, at, stagger, 0, sign * scales[0])
    y = y + _displacement(flow, at, stagger, 1, sign * scales[1])
    z = z + _displacement(flow, at, stagger, 2, sign * scales[2])
    i, j, k = clamp(x, lower[0], upper[0]), clamp(y, lower[1], upper[1]), clamp(z, lower[2], upper[2])
    return i, j, k, absolute(i - x) + absolute(j - y) + absolute(k - z), inside


@threaded()
def semi_lagrangian(
    first: int, last: int, runs: Array, flow: Array, source: Array, advection: Advection, work: Array
) -> float:
    """Advect one plane of `source` into `work`, with the range of the values that were interpolated."""
    size, plane = strides(flow)[3], advection.plane
    for index in range(first, last):
        at = runs[index]
        x, y, z, _, inside = _trace(flow, at, advection, -1.0)
        values, place = corners(source, splat(float(plane), x), x, y, z)
        least = most = values[0]
        for corner in range(1, 8):
            least, most = minimum(least, values[corner]), maximum(most, values[corner])
        store(work, FORWARD * size + at, select(inside, trilinear(values, place)[0], 0.0))
        store(work, MINIMUM * size + at, select(inside, least, 0.0))
        store(work, MAXIMUM * size + at, select(inside, most, 0.0))
    return 0.0


@threaded()
def maccormack_error(
    first: int, last: int, runs: Array, flow: Array, source: Array, advection: Advection, work: Array
) -> float:
    """Half of what is lost by advecting forward and then back. Uniform runs lose nothing."""
    size, plane = strides(flow)[3], advection.plane
    for index in range(first, last):
        at = runs[index]
        error = zeros(work)
        if any_lane(run_at(work, MAXIMUM * size + at) > run_at(work, MINIMUM * size + at)):
            x, y, z, shortfall, inside = _trace(flow, at, advection, 1.0)
            values, place = corners(work, splat(float(FORWARD), x), x, y, z)
            error = (run_at(source, plane * size + at) - trilinear(values, place)[0]) * 0.5
            error = select(inside & (shortfall < 0.5), error, 0.0)
        store(work, ERROR * size + at, error)
    return 0.0


@threaded()
def maccormack_correct(
    first: int, last: int, runs: Array, flow: Array, result: Array, advection: Advection, work: Array
) -> float:
    """Write the semi-Lagrangian result plus any MacCormack error, clamped to that range, times the decay.

    The error is taken from where each path began. Taken in place, it stops helping once paths are a cell long.
    """
    size, plane = strides(flow)[3], advection.plane
    for index in range(first, last):
        at = runs[index]
        value = run_at(work, FORWARD * size + at)
        least, most = run_at(work, MINIMUM * size + at), run_at(work, MAXIMUM * size + at)
        if advection.is_maccormack and any_lane(most > least):
            x, y, z, _, _ = _trace(flow, at, advection, -1.0)
            values, place = corners(work, splat(float(ERROR), x), x, y, z)
            value = clamp(value + trilinear(values, place)[0], least, most)
        store(result, plane * size + at, select(absolute(value) < _NEGLIGIBLE, 0.0, value * advection.decay))
    return 0.0


@inlined
def _is_open(walls: Array, steps: Any, cell: int, axis: int, way: int) -> bool:
    return peek(walls, axis * steps[3] + cell + (steps[axis] if way > 0 else 0)) > 0


@inlined
def _walk(walls: Array, steps: Any, cell: int, x: float, y: float, z: float) -> Any:
    """Go from a cell toward an offset, through open faces only. Gives the cell reached, and what is left to go."""
    stopped = False
    while max(abs(x), abs(y), abs(z)) > 0.5:
        axis = 0 if abs(x) >= max(abs(y), abs(z)) else 1 if abs(y) >= abs(z) else 2
        left = (x, y, z)[axis]
        way = 1 if left > 0 else -1
        if _is_open(walls, steps, cell, axis, way):
            cell, left = cell + way * steps[axis], left - way
        else:
            left, stopped = 0.0, True
        x, y, z = left if axis == 0 else x, left if axis == 1 else y, left if axis == 2 else z
    return cell, (x, y, z), stopped


@lean_kernel
def advect_near_walls(
    cells: Array, flow: Array, walls: Array, scalars: Array, scales: Array, decay: Array, result: Array
) -> None:
    """Redo the `scalars` of cells whose paths meet a collider, interpolating through open faces only, so none leaks."""
    steps = strides(flow)
    size = steps[3]
    for start in cells:
        x = (peek(flow, start) + peek(flow, start + 1)) * -0.5 * scales[0]
        y = (peek(flow, size + start) + peek(flow, size + start + steps[1])) * -0.5 * scales[1]
        z = (peek(flow, 2 * size + start) + peek(flow, 2 * size + start + steps[2])) * -0.5 * scales[2]
        # A longer path could leave the padding through an open side.
        shorten = min(1.0, (PAD - 1.0) / max(abs(x), abs(y), abs(z), 1.0))
        cell, offset, stopped = _walk(walls, steps, start, x * shorten, y * shorten, z * shorten)
        density = temperature = weights = 0.0
        for corner in range(8):
            other, weight = cell, 1.0
            for axis in range(3):
                way = 1 if offset[axis] > 0 else -1
                if not corner >> axis & 1:
                    weight *= 1 - abs(offset[axis])
                elif _is_open(walls, steps, other, axis, way):
                    other, weight = other + way * steps[axis], weight * abs(offset[axis])
                else:
                    weight, stopped = 0.0, True
            density, temperature = (
                density + weight * peek(scalars, other),
                temperature + weight * peek(scalars, size + other),
            )
            weights += weight
        if stopped:
            poke(result, start, density * decay[0] / weights)
            poke(result, size + start, temperature * decay[1] / weights)
