"""Moves the particles that touch a collider along it as one layer.

Each stands for half a cell of liquid, so none runs slower than the flow a quarter of a cell from the wall. Else those
that chance put nearest would be left behind, as teeth on a film's rim. The others would peel off too soon, and are held
back: the flow away from a wall starts with no slope, which interpolation cannot show.
"""

from typing import Any, NamedTuple

import numpy as np

from ....core.checks import Array
from ....kernels.jit import inlined
from ....kernels.quads.lanes import in_each_quad, quad_at, quad_numbers
from ....kernels.simd import any_lane, clamp, convert, floor, lane, load, pack, store
from ....kernels.simd_grids import quad_cross, quad_dot, strides
from ....kernels.threads import even_edges, threaded
from ...boundaries.collision_kernels import END, NEVER, TriangleBins, first_impact
from ...boundaries.wall_kernels import is_near_wall
from ...boundaries.walls import Walls
from ...boundaries.wetted_colliders import SPIN, VELOCITY, WettedColliders, quantity
from ...grid.layout import PAD
from ...grid.mac_grid import MacGrid
from ..occlusion import containing_cell
from ..particles import PARTICLES_PER_CHUNK, LiquidParticles
from ..transfers import sample
from .coat import CROWDED

_MIDDLE = 0.25  # In cells from the wall.


class _Box(NamedTuple):
    lower: Array  # (4,) in cells
    upper: Array
    cells_per_speed: Array
    no_slip: float


class FirstLayer:
    """Made before a substep of `dt` seconds moves the particles along `flow`, and applied after."""

    def __init__(
        self,
        grid: MacGrid,
        walls: Walls,
        wetted: WettedColliders,
        particles: LiquidParticles,
        flow: Array,
        dt: float,
        no_slip: float,
    ) -> None:
        rows = np.full(3, PAD + 1e-3), np.add(grid.counts, PAD - 1e-3), dt / grid.spacing
        lower, upper, scale = (np.append(row, 0) for row in rows)
        self._walls, self._box = walls, _Box(lower, upper, scale, float(no_slip))
        self._edges = even_edges(len(particles), PARTICLES_PER_CHUNK)
        self._slides = np.empty((len(particles), 4), np.float32)
        _find_slides(self._edges, particles.data, flow, walls.tangent_planes, wetted, self._box, self._slides)

    def slide(self, particles: LiquidParticles) -> None:
        _slide(self._edges, particles.data, self._slides, self._walls.bins, self._box)


@inlined
def _flow_at(flow: Array, position: Any, box: _Box) -> Any:
    return convert(quad_at(sample(flow, in_each_quad(position, quad_numbers()))[0], 0), box.lower)


@threaded()
def _find_slides(
    first: int,
    last: int,
    particles: Array,
    flow: Array,
    tangent_planes: Array,
    wetted: WettedColliders,
    box: _Box,
    slides: Array,
) -> float:
    """What each particle's own path lacks of the layer's, in cells."""
    steps, vector = strides(flow), pack((1.0, 1.0, 1.0, 0.0))
    for index in range(first, last):
        own, slide = load(particles, 4 * index, 4), vector * 0.0
        cell = containing_cell(own, steps)
        row = np.searchsorted(wetted.cells, cell) if is_near_wall(tangent_planes, cell) else len(wetted.cells)
        if row < len(wetted.cells) and wetted.cells[row] == cell:
            position, plane = convert(own, box.lower), load(wetted.planes, 4 * row, 4)
            from_centre = (position - floor(position) - 0.5) * vector
            height = quad_dot(from_centre, plane) + lane(plane, 3)
            if abs(height) < 2 * _MIDDLE:
                normal, spin = plane * vector * (1.0 if height >= 0 else -1.0), quantity(wetted, row, SPIN)
                offset, scale = normal * max(_MIDDLE - abs(height), 0.0), load(box.cells_per_speed, 0, 4)
                middle = convert(clamp(position + offset, load(box.lower, 0, 4), load(box.upper, 0, 4)), flow)
                here, there = _flow_at(flow, own, box), _flow_at(flow, middle, box)
                slide = (there - here - quad_cross(spin, offset)) * scale
                wall = quantity(wetted, row, VELOCITY) + quad_cross(spin, from_centre + plane * lane(plane, 3))
                rise = max(quad_dot((here - wall) * scale, normal), 0.0) * (particles[1, index, 3] < CROWDED)
                held = rise * (1 - (height / (2 * _MIDDLE)) ** 4)
                slide = (slide - normal * (quad_dot(slide, normal) + held)) * box.no_slip
        store(slides, 4 * index, convert(slide, slides))
    return 0.0


@threaded()
def _slide(first: int, last: int, particles: Array, slides: Array, bins: TriangleBins, box: _Box) -> float:
    for index in range(first, last):
        slide = convert(load(slides, 4 * index, 4), box.lower)
        if any_lane(slide * slide > 0.0):
            start = convert(load(particles, 4 * index, 4), box.lower)
            end = clamp(start + slide, load(box.lower, 0, 4), load(box.upper, 0, 4))
            if first_impact(bins, END, start, end, 0.02)[0] >= NEVER:
                store(particles, 4 * index, convert(end, particles))
    return 0.0
