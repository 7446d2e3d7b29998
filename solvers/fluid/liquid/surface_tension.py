"""Surface tension, as a pressure jump across the free surface (Kang, Fedkiw and Liu 2000)."""

from typing import Any

from ...core.checks import Array
from ...kernels.jit import inlined
from ...kernels.simd import clamp, maximum, minimum, select, sqrt, store
from ...kernels.simd_grids import run_at, strides, zeros
from ...kernels.threads import threaded
from ..grid.face_kernels import clear_planes
from ..grid.layout import FRACTION, SURFACE
from ..grid.runs import Runs
from ..pressure.projection_kernels import depth_of, ghost_fluid_weight, over_density

PLANES = 5
_SMOOTH, _CURVATURE = 3, 4
_BLURS = 2
_THREAD, _BODY = 0.3, 0.5  # The blurred fraction just under the surface of each.


def apply_surface_tension(
    runs: Runs,
    flow: Array,
    walls: Array,
    aspect: Array,
    work: Array,
    scale: float,
    densities: Array | None = None,
    *,
    spares_threads: bool = False,
) -> None:
    """Add the jump's share of the pressure gradient to the faces at the surface. `scale` is σ·dt / (ρ·cell²).

    `work` is a field of `PLANES` planes, which is zero before and after. `densities` are as for the projection.
    With `spares_threads` it fades out on parts under about four cells across, where the curvature is mostly noise that
    would kink and bead a thick liquid's thread.
    """
    for blur in range(_BLURS):
        runs.apply(_blur, work if blur else flow, _SMOOTH if blur else FRACTION, walls, work, _CURVATURE)
        runs.apply(_blur, work, _CURVATURE, walls, work, _SMOOTH)
    runs.apply(_compute_normals, walls, aspect, work)
    runs.apply(_compute_curvature, walls, aspect, spares_threads, work)
    runs.apply(_apply_pressure_jump, flow, walls, densities, work, scale * aspect)
    runs.apply(clear_planes, work)


@inlined
def _differences(field: Array, at: int, walls: Array, face: int, step: int) -> Any:
    """To the two neighbours along an axis. None crosses a wall, which makes the contact angle 90°."""
    here = run_at(field, at)
    below = select(run_at(walls, face) > 0.0, run_at(field, at - step) - here, 0.0)
    return below, select(run_at(walls, face + step) > 0.0, run_at(field, at + step) - here, 0.0)


@threaded()
def _blur(
    first: int, last: int, runs: Array, source: Array, plane: int, walls: Array, work: Array, target: int
) -> float:
    steps = strides(work)
    size = steps[3]
    for at in runs[first:last]:
        value = run_at(source, plane * size + at)
        for axis in range(3):
            below, above = _differences(source, plane * size + at, walls, axis * size + at, steps[axis])
            value = value + (below + above) * 0.125
        store(work, target * size + at, value)
    return 0.0


@threaded()
def _compute_normals(first: int, last: int, runs: Array, walls: Array, aspect: Array, work: Array) -> float:
    steps = strides(work)
    size = steps[3]
    for at in runs[first:last]:
        square = zeros(work) + 1e-8
        for axis in range(3):
            below, above = _differences(work, _SMOOTH * size + at, walls, axis * size + at, steps[axis])
            slope = (below - above) * aspect[axis]
            store(work, axis * size + at, slope)
            square = square + slope * slope
        for axis in range(3):
            store(work, axis * size + at, run_at(work, axis * size + at) / sqrt(square))
    return 0.0


@threaded()
def _compute_curvature(
    first: int, last: int, runs: Array, walls: Array, aspect: Array, spares_threads: bool, work: Array
) -> float:
    steps = strides(work)
    size = steps[3]
    for at in runs[first:last]:
        curvature = zeros(work)
        for axis in range(3):
            face, step = axis * size + at, steps[axis]
            lower = select(run_at(walls, face) > 0.0, run_at(work, face) + run_at(work, face - step), 0.0)
            upper = select(run_at(walls, face + step) > 0.0, run_at(work, face) + run_at(work, face + step), 0.0)
            curvature = curvature + (upper - lower) * (0.5 * aspect[axis])
        curvature = clamp(curvature, -1.5, 1.5)
        if spares_threads:
            fullest = zeros(work)
            for axis in range(3):
                for other in (at - steps[axis], at + steps[axis]):
                    fullest = maximum(fullest, run_at(work, _SMOOTH * size + other))
            curvature = curvature * clamp((fullest - _THREAD) * (1 / (_BODY - _THREAD)), 0.0, 1.0)
        store(work, _CURVATURE * size + at, curvature)
    return 0.0


@threaded()
def _apply_pressure_jump(
    first: int, last: int, runs: Array, flow: Array, walls: Array, densities: Array | None, work: Array, scales: Array
) -> float:
    steps = strides(work)
    size = steps[3]
    for at in runs[first:last]:
        here, curvature = run_at(flow, FRACTION * size + at), run_at(work, _CURVATURE * size + at)
        for axis in range(3):
            face, step = axis * size + at, steps[axis]
            below = run_at(flow, FRACTION * size + at - step)
            crossed = (maximum(here, below) > SURFACE) & (minimum(here, below) <= SURFACE) & (run_at(walls, face) > 0.0)
            theta = select(crossed, depth_of(here) / (depth_of(here) - depth_of(below)), 0.0)
            jump = (curvature + theta * (run_at(work, _CURVATURE * size + at - step) - curvature)) * scales[axis]
            jump = over_density(jump, densities, flow, at, at - step)
            jump_gradient = select(here > SURFACE, jump, -jump) * ghost_fluid_weight(here, below)
            store(flow, face, run_at(flow, face) + select(crossed, jump_gradient, 0.0))
    return 0.0
