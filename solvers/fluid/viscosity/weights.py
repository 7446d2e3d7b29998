"""The viscosity of each cell, and from it the masses, the weights of the stresses and the drag of the walls."""

from typing import Any, NamedTuple

from ...core.checks import Array
from ...core.lane_counts import LANES
from ...kernels.jit import inlined
from ...kernels.simd import absolute, constant, maximum, minimum, select, sqrt, store
from ...kernels.simd_grids import run_at, strides, zeros
from ...kernels.threads import threaded
from ..grid.layout import FRACTION, WALL_VELOCITY
from .planes import (
    CELL_MASS,
    CELL_WEIGHT,
    FLUIDITY,
    GUESS,
    IS_SAMPLED,
    MASS,
    MESH_DRAG,
    MESH_VELOCITY,
    SHEAR_WEIGHT,
    WALL_DRAG,
    WALL_PULL,
    WALL_RATE,
    WETNESS,
)

MIN_WETNESS = 0.002
"""A face with less is in the air. One particle alone gives 0.06."""

FILM_WETNESS = 0.3
"""A face with this much has a film that covers the wall beside it, and so feels all of that wall's drag."""

_MAX_PLASTIC_NUMBER = 1e4  # Past it, single precision loses the masses beside the stresses.
_lanes = constant(range(LANES))


class BoxSides(NamedTuple):
    """The sides of the box, by axis and then lower and upper."""

    coordinates: Array  # (3, 2) float32, of their faces, in cells
    grips: Array  # (3, 2) float32: 1 if it drags the fluid, else 0
    velocities: Array  # (3, 2, 3) float32


@threaded()
def fill_cells(first: int, last: int, runs: Array, flow: Array, number: float, work: Array) -> float:
    """Give every cell the same viscosity and density, and take its fraction for its wetness."""
    size = strides(flow)[3]
    for index in range(first, last):
        at = runs[index]
        wetness = minimum(run_at(flow, FRACTION * size + at), 1.0)
        store(work, WETNESS * size + at, wetness)
        store(work, FLUIDITY * size + at, wetness * (1 / number))
        store(work, CELL_MASS * size + at, wetness)
    return 0.0


@threaded()
def vary_cells(first: int, last: int, runs: Array, by_cell: Array, work: Array) -> float:
    """Scale each cell's viscosity and density by the two planes of `by_cell`."""
    size = strides(work)[3]
    for index in range(first, last):
        at = runs[index]
        fluidity, mass = run_at(work, FLUIDITY * size + at), run_at(work, CELL_MASS * size + at)
        store(work, FLUIDITY * size + at, fluidity / maximum(run_at(by_cell, at), 1e-9))
        store(work, CELL_MASS * size + at, mass * maximum(run_at(by_cell, size + at), 1e-3))
    return 0.0


@inlined
def _shear_rate(work: Array, at: int, a: int, b: int, aspect: Array, steps: Any) -> Any:
    along_a, along_b = (GUESS + a) * steps[3] + at, (GUESS + b) * steps[3] + at
    rate = (run_at(work, along_a) - run_at(work, along_a - steps[b])) * aspect[b]
    return rate + (run_at(work, along_b) - run_at(work, along_b - steps[a])) * aspect[a]


@threaded()
def add_yield_stress(
    first: int, last: int, runs: Array, aspect: Array, stress: float, creep: float, work: Array
) -> float:
    """Bingham's law, as a viscosity of the yield stress over the guess's rate of shear, which is at least `creep`.

    `stress` is τ·dt / (ρ·cell), and `creep` a rate times the cell; both are in m/s.
    """
    steps = strides(work)
    size = steps[3]
    for index in range(first, last):
        at = runs[index]
        square = zeros(work)
        for a in range(3):
            b, face = (a + 1) % 3, (GUESS + a) * size + at
            stretch = (run_at(work, face + steps[a]) - run_at(work, face)) * aspect[a]
            square = square + stretch * stretch * 2.0
            for edge in (at, at + steps[a], at + steps[b], at + steps[a] + steps[b]):
                shear = _shear_rate(work, edge, a, b, aspect, steps)
                square = square + shear * shear * 0.25
        rate = maximum(sqrt(square), run_at(work, WALL_RATE * size + at))
        plastic = minimum(stress / maximum(rate, creep), _MAX_PLASTIC_NUMBER)
        wetness, fluidity = run_at(work, WETNESS * size + at), run_at(work, FLUIDITY * size + at)
        store(work, FLUIDITY * size + at, fluidity * wetness / maximum(wetness + fluidity * plastic, 1e-30))
    return 0.0


@inlined
def _at_face(work: Array, plane: int, at: int, step: int, size: int) -> Any:
    return (run_at(work, plane * size + at) + run_at(work, plane * size + at - step)) * 0.5


@inlined
def _has_velocity(work: Array, walls: Array, axis: int, at: int, steps: Any) -> Any:
    wet = _at_face(work, WETNESS, at, steps[axis], steps[3]) > MIN_WETNESS
    return wet | (run_at(walls, axis * steps[3] + at) <= 0.0)


@threaded()
def weigh_stresses(first: int, last: int, runs: Array, walls: Array, work: Array) -> float:
    """Weight each stress by the fluid round it. One that needs a velocity from the air is zero: the surface is free.

    Viscosities are averaged harmonically, as layers that shear in series are.
    """
    steps = strides(work)
    size = steps[3]
    for index in range(first, last):
        at = runs[index]
        wetness, fluidity = run_at(work, WETNESS * size + at), run_at(work, FLUIDITY * size + at)
        store(work, CELL_WEIGHT * size + at, select(wetness > 2 * MIN_WETNESS, wetness * wetness / fluidity, 0.0))
        for edge in range(3):
            a, b = (edge + 1) % 3, (edge + 2) % 3
            behind = at - steps[b]
            usable = _has_velocity(work, walls, a, at, steps) & _has_velocity(work, walls, a, behind, steps)
            usable = usable & _has_velocity(work, walls, b, at, steps)
            usable = usable & _has_velocity(work, walls, b, at - steps[a], steps)
            open_a = maximum(run_at(walls, a * size + at), run_at(walls, a * size + behind))
            open_b = maximum(run_at(walls, b * size + at), run_at(walls, b * size + at - steps[a]))
            wet = _at_face(work, WETNESS, at, steps[a], size) + _at_face(work, WETNESS, behind, steps[a], size)
            fluid = _at_face(work, FLUIDITY, at, steps[a], size) + _at_face(work, FLUIDITY, behind, steps[a], size)
            weight = select(usable & (minimum(open_a, open_b) > 0.0), wet * wet * 0.5 / maximum(fluid, 1e-30), 0.0)
            store(work, (SHEAR_WEIGHT + edge) * size + at, weight)
    return 0.0


@threaded()
def weigh_faces(
    first: int, last: int, runs: Array, walls: Array, sides: BoxSides, aspect: Array, is_thick: bool, work: Array
) -> float:
    """Find each face's mass, and the drag of the closed faces beside it, which are walls half a cell away."""
    steps = strides(work)
    size = steps[3]
    for index in range(first, last):
        at = runs[index]
        zero = zeros(work)
        place = (_lanes() + float(at % steps[1]), zero + float(at % steps[2] // steps[1]), zero + float(at // steps[2]))
        for a in range(3):
            face, wetness = a * size + at, _at_face(work, WETNESS, at, steps[a], size)
            is_wet = wetness > MIN_WETNESS
            cover = minimum(wetness * (1 / FILM_WETNESS), 1.0) if is_thick else wetness
            drag = select(is_wet, cover * wetness * 2.0 / _at_face(work, FLUIDITY, at, steps[a], size), 0.0)
            gripped, side_drag, side_pull, mesh_drag = zero, zero, zero, zero
            for b in ((a + 1) % 3, (a + 2) % 3):
                for end in range(2):
                    beside = b * size + at + end * steps[b]
                    is_closed = maximum(run_at(walls, beside), run_at(walls, beside - steps[a])) <= 0.0
                    is_side = absolute(place[b] + (end - sides.coordinates[b, end])) < 0.5
                    grip = select(is_closed & is_side, zero + sides.grips[b, end], 0.0)
                    gripped, side_drag = gripped + grip, side_drag + grip * drag * aspect[b] ** 2
                    side_pull = side_pull + grip * drag * (aspect[b] ** 2 * sides.velocities[b, end, a])
                    mesh_drag = mesh_drag + select(is_side, 0.0, select(is_closed, drag * aspect[b] ** 2, 0.0))
            mass = _at_face(work, CELL_MASS, at, steps[a], size)
            if is_thick:
                # An extrapolated velocity would brake a spin. A side bears the eighth of a cell that is nearest to it.
                mass = mass * run_at(work, IS_SAMPLED * size + face) * (1.0 - gripped * 0.125)
            store(work, MASS * size + face, select(is_wet, mass, 0.0))
            store(work, WALL_DRAG * size + face, side_drag)
            store(work, WALL_PULL * size + face, side_pull)
            store(work, MESH_DRAG * size + face, mesh_drag)
            store(work, MESH_VELOCITY * size + face, run_at(walls, WALL_VELOCITY * size + face))
    return 0.0
