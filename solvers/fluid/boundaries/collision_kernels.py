"""Continuous collision detection of paths against moving triangles. Everything is in cells.

Swept `triangles` are (t, 8, 4): three corners and the unit normal at the start of a substep, and the same at its end.
"""

from typing import Any, NamedTuple

from ...core.checks import Array
from ...kernels.jit import inlined, lean_inlined, lean_kernel
from ...kernels.simd import absolute, clamp, lane, load, maximum, minimum, pack, peek
from ...kernels.simd_grids import quad_cross, quad_dot

CLEARANCE = 0.05
"""How far particles keep from triangles."""

START, END = 0, 16
"""Flat offsets, within a swept triangle, of its two poses."""

NEVER = 2.0
"""The time of impact of a path that hits nothing. Any other is from 0 to 1."""

_NORMAL, _STRIDE = 12, 32
# Triangles are widened by this much for particles, which closes the cracks between neighbours that turn.
_OVERLAP = 0.01
_RIGID_STRAIN = 2e-3


class TriangleBins(NamedTuple):
    """Swept triangles by cell, in two layers: the still and the moving. Only the rows of cells near some are stored.

    With c = rows[layer, z · row count + y] + x, those near the cell (x, y, z) are items[offsets[c]:offsets[c + 1]].
    """

    triangles: Array  # (t, 8, 4)
    rows: Array  # (2, z · y) int64
    offsets: Array  # int32
    items: Array  # int32, into `triangles`
    shape: Array  # the padded grid's (z, y, x)


@inlined
def _cells_round(triangles: Array, item: int, reach: float, shape: Array) -> Any:
    """The box of cells within `reach` of a triangle's path, and how far it travels along its normal."""
    limit = pack((shape[2] - 2.0, shape[1] - 2.0, shape[0] - 2.0, 2.0))
    lower = upper = load(triangles, _STRIDE * item, 4)
    normal, travel = load(triangles, _STRIDE * item + _NORMAL, 4), 0.0
    for k in range(3):
        start, end = load(triangles, _STRIDE * item + 4 * k, 4), load(triangles, _STRIDE * item + END + 4 * k, 4)
        lower, upper = minimum(lower, minimum(start, end)), maximum(upper, maximum(start, end))
        travel = max(travel, abs(quad_dot(end - start, normal)))
    return clamp(lower + (0.5 - reach), 2.0, limit), clamp(upper + (0.5 + reach), 2.0, limit), travel


@lean_kernel
def mark_rows(triangles: Array, reach: float, shape: Array, rows: Array) -> None:
    """Put a one in each row of cells that `bin_triangles` may visit."""
    for item in range(len(triangles)):
        lower, upper, _ = _cells_round(triangles, item, reach, shape)
        for z in range(int(lane(lower, 2)), int(lane(upper, 2))):
            for y in range(int(lane(lower, 1)), int(lane(upper, 1))):
                rows[z * shape[1] + y] = 1


@lean_kernel
def bin_triangles(triangles: Array, reach: float, shape: Array, rows: Array, cursors: Array, items: Array) -> None:
    """Visit the cells whose centres lie within `reach`, along each axis, of each triangle's path.

    `rows` has the place in `cursors` of each row of cells. With no `items` it counts into `cursors`; with them it
    counts back down, and files the triangles.
    """
    for item in range(len(triangles)):
        corner, normal = load(triangles, _STRIDE * item, 4), load(triangles, _STRIDE * item + _NORMAL, 4)
        lower, upper, travel = _cells_round(triangles, item, reach, shape)
        depth = reach * quad_dot(absolute(normal), pack((1.0, 1.0, 1.0, 0.0))) + travel
        for z in range(int(lane(lower, 2)), int(lane(upper, 2))):
            for y in range(int(lane(lower, 1)), int(lane(upper, 1))):
                for x in range(int(lane(lower, 0)), int(lane(upper, 0))):
                    if abs(quad_dot(pack((x + 0.5, y + 0.5, z + 0.5, 0.0)) - corner, normal)) <= depth:
                        cell = rows[z * shape[1] + y] + x
                        cursors[cell] += -1 if len(items) else 1
                        if len(items):
                            items[cursors[cell]] = item


@inlined
def _turns_rigidly(first: Any, second: Any, first_change: Any, second_change: Any, normal_change: Any) -> bool:
    """Whether a triangle with these two edges tilts, and keeps its shape."""
    first_after, second_after = first + first_change, second + second_change
    first_size, second_size = quad_dot(first, first), quad_dot(second, second)
    first_strain = abs(quad_dot(first_after, first_after) - first_size) / first_size
    second_strain = abs(quad_dot(second_after, second_after) - second_size) / second_size
    shear = abs(quad_dot(first_after, second_after) - quad_dot(first, second)) / (first_size + second_size)
    return quad_dot(normal_change, normal_change) > 1e-14 and first_strain + second_strain + shear < _RIGID_STRAIN


@inlined
def _time_of_impact(
    triangles: Array, at: int, pose: int, start: Any, end: Any, clearance: float, overlap: float
) -> Any:
    """When a path comes within `clearance` of the triangle at flat index `at`, or `NEVER`.

    It also gives the depth at which the path ends, the normal out, and the triangle's displacement at that point.
    """
    a, normal = load(triangles, at, 4), load(triangles, at + pose + _NORMAL, 4)
    first_normal = load(triangles, at + _NORMAL, 4)
    height = quad_dot(start - a, first_normal)
    side = 1.0 if height >= 0 else -1.0
    move_a = load(triangles, at + pose, 4) - a
    before, after = side * height, side * quad_dot(end - a - move_a, normal)
    gap = min(clearance, before + 0.1 * clearance)
    if after >= gap - 0.02 * clearance:
        return NEVER, 0.0, normal, normal
    time = before / (before - after) if after < 0 else 1.0
    b, c = load(triangles, at + 4, 4), load(triangles, at + 8, 4)
    move_b, move_c = load(triangles, at + pose + 4, 4) - b, load(triangles, at + pose + 8, 4) - c
    reached = time
    if _turns_rigidly(b - a, c - a, move_b - move_a, move_c - move_a, normal - first_normal):
        # Seen from the triangle, the path is one line for all its neighbours too, which leaves no crack between them.
        edge, turned, arm = b - a, b + move_b - a - move_a, start - a
        along, across = quad_dot(arm, edge), quad_dot(arm, quad_cross(first_normal, edge))
        sideways = (turned * along + quad_cross(normal, turned) * across) / quad_dot(edge, edge)
        start, reached = a + move_a + sideways + normal * height, 1.0
    point = start + (end - start) * time
    a, b, c = a + move_a * reached - point, b + move_b * reached - point, c + move_c * reached - point
    u, v, w = quad_dot(quad_cross(b, c), normal), quad_dot(quad_cross(c, a), normal), quad_dot(quad_cross(a, b), normal)
    slack = overlap * overlap
    if u * abs(u) < -slack * quad_dot(c - b, c - b) or v * abs(v) < -slack * quad_dot(a - c, a - c):
        return NEVER, 0.0, normal, normal
    if w * abs(w) < -slack * quad_dot(b - a, b - a) or u + v + w <= 0:
        return NEVER, 0.0, normal, normal
    return time, gap - after, normal * side, (move_a * u + move_b * v + move_c * w) / (u + v + w)


@lean_inlined
def first_impact(bins: TriangleBins, pose: int, start: Any, end: Any, clearance: float) -> Any:
    """The earliest `_time_of_impact` among the triangles near a path. They move from `START` to `pose`."""
    triangles, rows, offsets, items, shape = bins
    lower, upper = minimum(start, end), maximum(start, end)
    best = (NEVER, 0.0, start, start)
    overlap = _OVERLAP if clearance else 1e-7
    for z in range(int(lane(lower, 2)), int(lane(upper, 2)) + 1):
        for y in range(int(lane(lower, 1)), int(lane(upper, 1)) + 1):
            for layer in range(2):
                row = peek(rows, layer * rows.shape[1] + z * shape[1] + y)
                first, last = peek(offsets, row + int(lane(lower, 0))), peek(offsets, row + int(lane(upper, 0)) + 1)
                for index in range(first, last):
                    at = _STRIDE * peek(items, index)
                    found = _time_of_impact(triangles, at, pose, start, end, clearance, overlap)
                    if found[0] < best[0]:
                        best = found
    return best


@lean_kernel
def find_blocked(bins: TriangleBins, segments: Array, blocked: Array) -> None:
    """Which of the (n, 2, 4) segments cross a triangle, as it lies at the start."""
    for index in range(len(segments)):
        start, end = load(segments, 8 * index, 4), load(segments, 8 * index + 4, 4)
        blocked[index] = first_impact(bins, START, start, end, 0.0)[0] < NEVER
