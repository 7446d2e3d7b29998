"""Arithmetic and extrapolation on the faces of runs of cells."""

from typing import Any

from ...core.checks import Array
from ...kernels.jit import inlined, lean_kernel
from ...kernels.simd import any_lane, maximum, select, store
from ...kernels.simd_grids import run_at, strides, zeros
from ...kernels.threads import threaded


@lean_kernel
def clear(runs: Array, field: Array, first_plane: int, last_plane: int) -> None:
    size = strides(field)[3]
    for plane in range(first_plane, last_plane):
        for at in runs:
            store(field, plane * size + at, zeros(field))


@threaded()
def clear_planes(first: int, last: int, runs: Array, field: Array) -> float:
    size = strides(field)[3]
    for plane in range(len(field)):
        for at in runs[first:last]:
            store(field, plane * size + at, zeros(field))
    return 0.0


@threaded()
def copy_faces(first: int, last: int, runs: Array, result: Array, source: Array) -> float:
    """result = source, on the faces along all three axes."""
    size = strides(result)[3]
    for axis in range(3):
        for at in runs[first:last]:
            face = axis * size + at
            store(result, face, run_at(source, face))
    return 0.0


@threaded()
def add_uniform(first: int, last: int, runs: Array, flow: Array, change: Array) -> float:
    """Add the same (3,) change of velocity everywhere."""
    size = strides(flow)[3]
    for axis in range(3):
        for at in runs[first:last]:
            store(flow, axis * size + at, run_at(flow, axis * size + at) + change[axis])
    return 0.0


@threaded()
def add_centred(first: int, last: int, runs: Array, flow: Array, changes: Array) -> float:
    """Add changes of velocity that are given at the centres of cells."""
    steps = strides(flow)
    for axis in range(3):
        for at in runs[first:last]:
            face = axis * steps[3] + at
            store(flow, face, run_at(flow, face) + (run_at(changes, face) + run_at(changes, face - steps[axis])) * 0.5)
    return 0.0


@inlined
def _known_neighbours(markers: Array, face: int, marker: float) -> Any:
    steps, count = strides(markers), zeros(markers)
    for axis in range(3):
        for other in (face - steps[axis], face + steps[axis]):
            count = select(run_at(markers, other) > marker, count + 1.0, count)
    return count


@inlined
def _known_sum(field: Array, markers: Array, face: int, marker: float) -> Any:
    steps, sums = strides(field), zeros(field)
    for axis in range(3):
        for other in (face - steps[axis], face + steps[axis]):
            sums = sums + select(run_at(markers, other) > marker, run_at(field, other), 0.0)
    return sums


@threaded()
def extrapolate(first: int, last: int, runs: Array, flow: Array, markers: Array, marker: float, below: float) -> float:
    """One layer of extrapolation: a face marked under `below` gets the mean of its neighbours marked above `marker`.

    It then gets that marker. This works in place, since nothing that it writes is marked high enough to be read.
    """
    size = strides(flow)[3]
    for plane in range(3):
        for at in runs[first:last]:
            face = plane * size + at
            own = run_at(markers, face)
            if any_lane(own < below):
                count = _known_neighbours(markers, face, marker)
                is_filled = (own < below) & (count > 0.0)
                if any_lane(is_filled):
                    mean = _known_sum(flow, markers, face, marker) / maximum(count, 1.0)
                    store(flow, face, select(is_filled, mean, run_at(flow, face)))
                    store(markers, face, select(is_filled, marker, own))
    return 0.0


@threaded()
def extrapolate_change(
    first: int, last: int, runs: Array, flow: Array, start: Array, markers: Array, marker: float
) -> float:
    """As `extrapolate`, but a face keeps its value in `start`, and gets the mean of its neighbours' changes since."""
    size = strides(flow)[3]
    for plane in range(3):
        for at in runs[first:last]:
            face = plane * size + at
            own = run_at(markers, face)
            if any_lane(own < marker):
                count = _known_neighbours(markers, face, marker)
                is_filled = (own < marker) & (count > 0.0)
                if any_lane(is_filled):
                    change = _known_sum(flow, markers, face, marker) - _known_sum(start, markers, face, marker)
                    changed = run_at(start, face) + change / maximum(count, 1.0)
                    store(flow, face, select(is_filled, changed, run_at(flow, face)))
                    store(markers, face, select(is_filled, marker, own))
    return 0.0
