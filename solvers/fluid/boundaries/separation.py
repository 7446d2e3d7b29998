"""The free surface beside a wall that moves fast through a liquid, as a ball does that falls in.

A pressure solve holds liquid to a wall by suction, until a cell there happens to run dry. That comes sooner along the
grid's axes than across them, so a splash would be low and square. Here liquid lets go wherever air can follow.
"""

from typing import Any, NamedTuple

from ...core.checks import Array
from ...kernels.jit import inlined, lean_inlined
from ...kernels.simd import lane, load, pack, peek, poke
from ...kernels.simd_grids import quad_dot, strides
from ...kernels.threads import even_edges, threaded
from ..grid.layout import FRACTION, WALL_VELOCITY
from .walls import Walls

_REACH = 2  # Cells over which air follows in a substep.
# Speed² / (g · cell). A hull's stern runs dry from a Froude number of about 2.5 on its draught.
_SLOW, _FAST = 6.0, 12.0
_CLEAR = 0.5  # Cells from a wall, within which a cell gathers too few particles to tell its own fraction.
_DRY, _ROOMY = 0.35, 0.4  # Air has less of the first than this fraction, and more of the second than this capacity.
_CELLS_PER_CHUNK = 2048


class _Fields(NamedTuple):
    flow: Array
    walls: Array
    tangent_planes: Array
    fractions: Array  # a plane, as the particles gave it
    capacities: Array  # a plane: the share of a cell's surroundings that is not solid


def separate(
    walls: Walls, flow: Array, fractions: Array, capacities: Array, *, head: float, holding_delta_v: float
) -> None:
    """Correct the flow's fractions beside fast walls.

    A cell's weight and surface tension press liquid after a wall. `head` is that pressure over the density, in m²/s²,
    and `holding_delta_v` the speed, in m/s, that it adds in this substep.
    """
    fields = _Fields(flow, walls.faces, walls.tangent_planes, fractions, capacities)
    edges = even_edges(len(walls.band), _CELLS_PER_CHUNK)
    _separate(edges, walls.band, fields, max(head, 1e-6), _REACH * holding_delta_v)


@inlined
def _at_centre(field: Array, first_plane: int, cell: int) -> Any:
    """The vector at a cell's centre, from three planes of faces."""
    _, row, slab, size = strides(field)
    x, y, z = first_plane * size + cell, (first_plane + 1) * size + cell, (first_plane + 2) * size + cell
    lower = pack((peek(field, x), peek(field, y), peek(field, z), peek(field, x)))
    return (lower + pack((peek(field, x + 1), peek(field, y + row), peek(field, z + slab), peek(field, x)))) * 0.5


@lean_inlined
def _fraction_clear_of_wall(fields: _Fields, cell: int, plane: Any) -> float:
    """Interpolated at the nearest point that is `_CLEAR` of the wall, among the cells on this side of it."""
    _, row, slab, _ = strides(fields.flow)
    offset = plane * min(_CLEAR - lane(plane, 3), 1.5)
    x, y, z = lane(offset, 0), lane(offset, 1), lane(offset, 2)
    volume, capacity = 1e-6 * peek(fields.fractions, cell), 1e-6
    for corner in range(8):
        i, j, k = int(x + 2) - 2 + (corner & 1), int(y + 2) - 2 + (corner >> 1 & 1), int(z + 2) - 2 + (corner >> 2)
        other = cell + i + j * row + k * slab
        if quad_dot(load(fields.tangent_planes, 4 * other, 4), plane) >= 0:
            weight = (1 - abs(x - i)) * (1 - abs(y - j)) * (1 - abs(z - k)) * peek(fields.capacities, other)
            volume, capacity = volume + weight * peek(fields.fractions, other), capacity + weight
    return volume / capacity


@lean_inlined
def _is_near_air(fields: _Fields, cell: int, plane: Any) -> bool:
    """Air beyond a thin wall does not count."""
    _, row, slab, _ = strides(fields.flow)
    for k in range(-_REACH, _REACH + 1):
        for j in range(-_REACH, _REACH + 1):
            for i in range(-_REACH, _REACH + 1):
                other = cell + i + j * row + k * slab
                if peek(fields.fractions, other) < _DRY and peek(fields.capacities, other) > _ROOMY:
                    facing = quad_dot(load(fields.tangent_planes, 4 * other, 4), plane)
                    height = lane(plane, 0) * i + lane(plane, 1) * j + lane(plane, 2) * k + lane(plane, 3)
                    if facing > 0 or (facing == 0 and height > 0):
                        return True
    return False


@threaded()
def _separate(first: int, last: int, band: Array, fields: _Fields, head: float, parting_speed: float) -> float:
    flow, size = fields.flow, strides(fields.flow)[3]
    for cell in band[first:last]:
        plane = load(fields.tangent_planes, 4 * cell, 4)
        if lane(plane, 3) >= 1 or peek(fields.capacities, cell) <= 0:
            continue
        wall = _at_centre(fields.walls, WALL_VELOCITY, cell)
        slip = _at_centre(flow, 0, cell) - wall
        weight = min((min(quad_dot(wall, wall), quad_dot(slip, slip)) / head - _SLOW) / (_FAST - _SLOW), 1.0)
        if weight > 0:
            own = fraction = peek(flow, FRACTION * size + cell)
            if lane(plane, 3) < _CLEAR:
                fraction = _fraction_clear_of_wall(fields, cell, plane)
            if quad_dot(slip, plane) > parting_speed and _is_near_air(fields, cell, plane):
                fraction *= max(lane(plane, 3), 0.0)
            poke(flow, FRACTION * size + cell, own + weight * (fraction - own))
    return 0.0
