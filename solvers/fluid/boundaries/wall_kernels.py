"""Visibility and boundary velocities in the cells near colliders.

`tangent_planes` is (cells, 4): the normal of the nearest surface, and the signed distance to it, in cells.
"""

from typing import Any

from ...core.checks import Array
from ...core.lane_counts import LANES
from ...kernels.jit import inlined, lean_inlined, lean_kernel
from ...kernels.simd import convert, lane, load, pack, peek, poke
from ...kernels.simd_grids import quad_dot, strides
from ...kernels.threads import threaded
from ..grid.layout import PAD

WALL_OFFSET = 0.08
"""A cell's sample point is the one nearest to its centre that is this many cells outside the walls."""


@inlined
def is_near_wall(tangent_planes: Array, cell: int) -> bool:
    plane = load(tangent_planes, 4 * cell, 4)
    return quad_dot(plane, plane) > 0


@inlined
def _height(tangent_planes: Array, cell: int, x: float, y: float, z: float) -> float:
    """Above the cell's plane, of the point (x, y, z) from the cell's centre."""
    plane = load(tangent_planes, 4 * cell, 4)
    return lane(plane, 0) * x + lane(plane, 1) * y + lane(plane, 2) * z + lane(plane, 3)


@inlined
def is_visible(tangent_planes: Array, steps: Any, home: int, point: Any, offset: Any) -> bool:
    """Whether no wall parts `point`, measured from the centre of cell `home`, from the cell at `offset` from `home`."""
    (x, y, z), (i, j, k) = point, offset
    cell = home + i + j * steps[1] + k * steps[2]
    if _height(tangent_planes, cell, x - i, y - j, z - k) < 0:
        return False
    plane = load(tangent_planes, 4 * cell, 4)
    shift = plane * max(WALL_OFFSET - lane(plane, 3), 0.0)
    sample_height = _height(tangent_planes, home, i + lane(shift, 0), j + lane(shift, 1), k + lane(shift, 2))
    return (sample_height < 0) == (_height(tangent_planes, home, x, y, z) < 0)


@lean_inlined
def _layer_capacity(tangent_planes: Array, solid_samples: Array, steps: Any, cell: int, z: int) -> float:
    layer = 0.0
    for across in range(16):
        x, y = across & 3, across >> 2
        i, j, k = (x - 1) >> 1, (y - 1) >> 1, (z - 1) >> 1
        a, b, c = (x + 1) & 1, (y + 1) & 1, (z + 1) & 1
        home = cell + i + j * steps[1] + k * steps[2]
        if solid_samples[home] >> (a + 2 * b + 4 * c) & 1:
            continue
        if is_visible(tangent_planes, steps, home, (a / 2 - 0.25, b / 2 - 0.25, c / 2 - 0.25), (-i, -j, -k)):
            layer += (1 if i else 3) * (1 if j else 3) * (1 if k else 3) / 512
    return layer


@threaded(least_chunks=2)
def measure_capacity(
    first: int,
    last: int,
    runs: Array,
    owners: Array,
    tangent_planes: Array,
    solid_samples: Array,
    capacity: Array,
    counts: Any,
) -> float:
    """The volume that a cell would gather from each of the four layers of samples round it, if all were liquid.

    It writes one more than that for the cells of the box that are near meshes, and zero for the others.
    """
    steps = strides(capacity)
    for at in runs[first:last]:
        x, y, z = at % steps[1] - PAD, at % steps[2] // steps[1] - PAD, at // steps[2] - PAD
        for cell in range(at, at + LANES * (0 <= y < counts[1] and 0 <= z < counts[2])):
            is_near = owners[cell] > 0 and 0 <= x + cell - at < counts[0]
            for layer in range(4 if is_near or peek(capacity, cell) else 0):
                volume = 1 + _layer_capacity(tangent_planes, solid_samples, steps, cell, layer) if is_near else 0.0
                poke(capacity, layer * steps[3] + cell, volume)
    return 0.0


@inlined
def _velocity_at_face(flow: Array, steps: Any, cell: int, axis: int, other: int) -> float:
    """Component `other` of the flow at the cell's face along `axis`."""
    at = other * steps[3] + cell
    if other == axis:
        return peek(flow, at)
    behind = at - steps[axis]
    return (peek(flow, at) + peek(flow, at + steps[other]) + peek(flow, behind) + peek(flow, behind + steps[other])) / 4


@lean_kernel
def apply_slip(
    faces: Array, tangent_planes: Array, velocities: Array, flow: Array, no_slip: float, result: Array
) -> None:
    """Give closed faces the wall's velocity across it, and along it a blend from the flow's to the wall's.

    `no_slip` is the wall's share of that blend. A row of `faces` has an axis, a cell, and the cell whose tangent plane
    and velocity are the wall's there. `result` is room for a value each.
    """
    steps = strides(flow)
    for index in range(len(faces)):
        axis, cell, nearest = faces[index, 0], faces[index, 1], faces[index, 2]
        normal, wall = load(tangent_planes, 4 * nearest, 4), load(velocities, 4 * nearest, 4)
        u, v = _velocity_at_face(flow, steps, cell, axis, 0), _velocity_at_face(flow, steps, cell, axis, 1)
        relative = convert(pack((u, v, _velocity_at_face(flow, steps, cell, axis, 2), 0.0)), flow) - wall
        result[index] = lane(wall, axis) + (1 - no_slip) * lane(relative - normal * quad_dot(relative, normal), axis)
    for index in range(len(faces)):
        poke(flow, faces[index, 0] * steps[3] + faces[index, 1], result[index])
