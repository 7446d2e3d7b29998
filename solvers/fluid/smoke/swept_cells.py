"""Refills the cells that a moving wall passes over, from the side that they end on (Guendelman et al. 2005).

Such a cell would otherwise carry its smoke through the wall.
"""

from typing import Any

from ...core.checks import Array
from ...kernels.jit import inlined, lean_kernel
from ...kernels.simd import lane, load, peek, poke
from ...kernels.simd_grids import quad_dot, strides
from ..boundaries.collision_kernels import END, NEVER, TriangleBins, first_impact
from ..boundaries.cut_cells import sample_point
from ..boundaries.walls import Walls
from ..grid.layout import PAD
from ..grid.mac_grid import MacGrid


def refill(grid: MacGrid, walls: Walls, scalars: Array, decay: Array, result: Array) -> None:
    """Mend `result`, which is `scalars` advected over the substep that `walls` are in, times the (2,) `decay`."""
    near = walls.cells_near_paths()
    if len(cells := near[grid.contains(near)]):
        ends = walls.sample_points_at_end(cells)
        _refill(cells, ends, walls.bins, walls.tangent_planes, walls.faces, scalars, decay, result)


@inlined
def _sample_point(tangent_planes: Array, steps: Any, cell: int) -> Any:
    return sample_point(
        load(tangent_planes, 4 * cell, 4), cell % steps[1], cell % steps[2] // steps[1], cell // steps[2]
    )


@inlined
def _holds_air(faces: Array, steps: Any, cell: int) -> bool:
    openings = 0.0
    for axis in range(3):
        openings += peek(faces, axis * steps[3] + cell) + peek(faces, axis * steps[3] + cell + steps[axis])
    return openings > 0


@inlined
def _inside(coordinate: float, size: int) -> int:
    return min(max(int(coordinate), PAD), size - PAD - 1)


@lean_kernel
def _refill(
    cells: Array,
    ends: Array,
    bins: TriangleBins,
    tangent_planes: Array,
    faces: Array,
    scalars: Array,
    decay: Array,
    result: Array,
) -> None:
    steps = strides(faces)
    size = steps[3]
    for index in range(len(cells)):
        cell, end = cells[index], load(ends, 4 * index, 4)
        if not _holds_air(faces, steps, cell):
            continue
        time, _, _, move = first_impact(bins, END, _sample_point(tangent_planes, steps, cell), end, 0.0)
        if time >= NEVER:
            continue
        # Its air came with the wall, from those cells round `origin` that reach it without crossing one.
        origin = end - move
        x, y = _inside(lane(origin, 0), bins.shape[2]), _inside(lane(origin, 1), bins.shape[1])
        home = x + y * steps[1] + _inside(lane(origin, 2), bins.shape[0]) * steps[2]
        density = temperature = weights = 0.0
        for place in range(27):
            other = home + place % 3 - 1 + (place // 3 % 3 - 1) * steps[1] + (place // 9 - 1) * steps[2]
            start = _sample_point(tangent_planes, steps, other)
            if _holds_air(faces, steps, other) and first_impact(bins, END, start, end, 0.0)[0] >= NEVER:
                weight = 1.0 / (0.1 + quad_dot(start - origin, start - origin)) ** 3
                density += weight * peek(scalars, other)
                temperature += weight * peek(scalars, size + other)
                weights += weight
        scale = 1.0 / weights if weights > 0 else 0.0
        poke(result, cell, density * scale * decay[0])
        poke(result, size + cell, temperature * scale * decay[1])
