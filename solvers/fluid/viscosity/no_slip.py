"""No slip at a collider's true surface, wherever it cuts the cells.

Near a wall the velocity is the wall's plus a slope times the distance d. The stresses fade out toward the wall by a
weight ψ(d), and each face is dragged by what they no longer carry, ψ′ / d, so that any uniform shear is an exact
solution. With the masses weighted by ψ + ψ′·d / 2, so is the parabola of a film. The faces that are left out, and those
beyond the wall, are then given the values that make the velocity the wall's on its surface.
"""

import math
from typing import Any

from ...core.checks import Array
from ...kernels.jit import inlined, lean_kernel
from ...kernels.simd import lane, load, pack, peek, poke
from ...kernels.simd_grids import quad_cross, strides
from ..boundaries.wetted_colliders import SPIN, VELOCITY, WettedColliders, quantity
from .planes import CELL_WEIGHT, FLUIDITY, GUESS, MASS, MESH_DRAG, MESH_VELOCITY, SHEAR_WEIGHT, WALL_RATE, WETNESS
from .weights import FILM_WETNESS, MIN_WETNESS

GHOST_PLANES = 9
_SUM, _WEIGHT, _ANCHOR = 0, 3, 6
_FADE_START, _FADE_END = 0.3, 1.0  # In cells from the wall.
_NEAREST = 0.1  # A face counts as no nearer to the wall.
ANCHOR_DISTANCE = 0.25
"""In cells. The ghosts are extrapolated from faces that are further from the wall than this."""


@inlined
def _fade(distance: float) -> float:
    return min(max((distance - _FADE_START) / (_FADE_END - _FADE_START), 0.0), 1.0)


@inlined
def _wall_velocity(wetted: WettedColliders, row: int, plane: Any, offset: Any) -> Any:
    """Of the collider, as if it reached to `offset` from the centre of a row's cell."""
    arm = offset + plane * lane(plane, 3)
    return quantity(wetted, row, VELOCITY) + quad_cross(quantity(wetted, row, SPIN), arm)


@inlined
def _face_offset(axis: int) -> Any:
    return pack((-0.5 * (axis == 0), -0.5 * (axis == 1), -0.5 * (axis == 2), 0.0))


@lean_kernel
def measure_wall_rates(wetted: WettedColliders, work: Array) -> None:
    """A film with a yield stress may shear only between the wall and the first cell, where no difference sees it."""
    steps = strides(work)
    for row in range(len(wetted.cells)):
        cell, plane = wetted.cells[row], load(wetted.planes, 4 * row, 4)
        if lane(plane, 3) < _FADE_END + 0.5:
            wall, square = _wall_velocity(wetted, row, plane, plane * 0.0), 0.0
            for a in range(3):
                face = (GUESS + a) * steps[3] + cell
                square += ((peek(work, face) + peek(work, face + steps[a])) / 2 - lane(wall, a)) ** 2
            poke(work, WALL_RATE * steps[3] + cell, math.sqrt(square) / max(lane(plane, 3), 0.5))


@lean_kernel
def fade_toward_walls(wetted: WettedColliders, aspect: Array, work: Array, ghosts: Array) -> None:
    """Reweight the stresses, masses and drags of the cells near colliders, and note the anchors in `ghosts`."""
    steps = strides(work)
    size = steps[3]
    for row in range(len(wetted.cells)):
        cell, plane = wetted.cells[row], load(wetted.planes, 4 * row, 4)
        poke(work, CELL_WEIGHT * size + cell, peek(work, CELL_WEIGHT * size + cell) * _fade(lane(plane, 3)))
        for a in range(3):
            face = a * size + cell
            at_edge = lane(plane, 3) - (lane(plane, (a + 1) % 3) + lane(plane, (a + 2) % 3)) / 2
            poke(work, SHEAR_WEIGHT * size + face, peek(work, SHEAR_WEIGHT * size + face) * _fade(at_edge))
            distance, slope, share = lane(plane, 3) - lane(plane, a) / 2, 0.0, 0.0
            for b in range(3):
                normal = lane(plane, b)
                outer, inner = _fade(distance + normal / 2), _fade(distance - normal / 2)
                slope += normal * (outer - inner) * aspect[b] ** 2
                share += normal * normal * (outer + inner) / 2
            behind = cell - steps[a]
            wetness = (peek(work, WETNESS * size + cell) + peek(work, WETNESS * size + behind)) / 2
            fluidity = (peek(work, FLUIDITY * size + cell) + peek(work, FLUIDITY * size + behind)) / 2
            drag, mass = 0.0, peek(work, MASS * size + face) * (share + slope * max(distance, 0.0) / 2)
            if wetness > MIN_WETNESS:
                drag = min(wetness / FILM_WETNESS, 1.0) * wetness / fluidity * slope / max(distance, _NEAREST)
            poke(work, MASS * size + face, mass)
            poke(work, MESH_DRAG * size + face, drag)
            poke(work, MESH_VELOCITY * size + face, lane(_wall_velocity(wetted, row, plane, _face_offset(a)), a))
            poke(ghosts, _ANCHOR * size + face, mass if distance > ANCHOR_DISTANCE else 0.0)


@lean_kernel
def extrapolate_to_walls(
    wetted: WettedColliders, flow: Array, walls: Array, open_below: float, no_slip: float, ghosts: Array
) -> None:
    """Continue each anchor's shear to the faces round it that are closed, or nearer to the wall than `open_below`.

    `no_slip` is the share of the way that they go to those values. A face behind a sheet is an anchor itself if it is
    wet, and then keeps its own.
    """
    steps = strides(flow)
    size = steps[3]
    for is_written in (False, True):
        for row in range(len(wetted.cells)):
            plane = load(wetted.planes, 4 * row, 4)
            for a in range(3):
                face = a * size + wetted.cells[row]
                mass, distance = peek(ghosts, _ANCHOR * size + face), lane(plane, 3) - lane(plane, a) / 2
                if mass <= 0 or distance > 2 or peek(walls, face) <= 0:
                    continue
                wall = lane(_wall_velocity(wetted, row, plane, _face_offset(a)), a)
                slope, spin = (peek(flow, face) - wall) / distance, quantity(wetted, row, SPIN)
                for k in range(-1, 2):
                    for j in range(-1, 2):
                        for i in range(-1, 2):
                            other = face + i + j * steps[1] + k * steps[2]
                            height = distance + i * lane(plane, 0) + j * lane(plane, 1) + k * lane(plane, 2)
                            if height > 0.5:
                                continue
                            if is_written:
                                weight = peek(ghosts, _WEIGHT * size + other)
                                if weight > 0:
                                    value = peek(ghosts, _SUM * size + other) / weight
                                    poke(flow, other, peek(flow, other) + no_slip * (value - peek(flow, other)))
                                    poke(ghosts, _SUM * size + other, 0.0)
                                    poke(ghosts, _WEIGHT * size + other, 0.0)
                            elif peek(walls, other) <= 0 or (
                                height < open_below and peek(ghosts, _ANCHOR * size + other) <= 0
                            ):
                                weight = mass * min(distance, 0.7) ** 2 / (distance * (i * i + j * j + k * k) ** 2)
                                turn = lane(quad_cross(spin, pack((float(i), float(j), float(k), 0.0))), a)
                                value = weight * (wall + turn + slope * height)
                                poke(ghosts, _SUM * size + other, peek(ghosts, _SUM * size + other) + value)
                                poke(ghosts, _WEIGHT * size + other, peek(ghosts, _WEIGHT * size + other) + weight)


def forget_anchors(wetted: WettedColliders, ghosts: Array) -> None:
    ghosts.reshape(GHOST_PLANES, -1)[_ANCHOR:, wetted.cells] = 0
