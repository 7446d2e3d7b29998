"""Fairing of a mesh from `marching_cubes`. Lengths are in cells.

Positions and normals are averaged along the mesh, and each vertex moves onto the sphere or plane that fits the averages
(Guennebaud and Gross 2007, "Algebraic point set surfaces"). Unlike Laplacian smoothing, that shrinks nothing.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ...core.checks import Array
from ...kernels import simd
from ...kernels.jit import lean_inlined, lean_kernel
from ...kernels.simd_grids import quad_cross, quad_dot
from ...kernels.threads import Threaded, even_edges, threaded
from .controls import MeshingControls
from .marching_cubes import CAP, FREE_AXES, NORMAL, THICKNESS, Mesh

VERTICES_PER_CHUNK = 4096
_LONGEST_MOVE, _LONGEST_ROUNDING = 0.75, 0.35
_WIDE_ROUNDS = 31
_SQUARED_STEPS_PER_ROUND = 4.5  # Leaves 2% of the finest bumps.
_ROUNDING = 4e-6  # Of p·p in float32, after the averaging.
_CAP_LAYERS = 4
# A vertex's moments are its position p, p·p, its normal n, and p·n.
_P_DOT_P, _P_DOT_N = 3, 7


@lru_cache(maxsize=16)
def _chebyshev_steps(rounds: float) -> tuple[float, ...]:
    """Relaxation factors that average as widely as `rounds` plain rounds, in about twice their square root.

    They are the inverse roots of a Chebyshev polynomial. Large and small ones alternate, and wider averages repeat a
    cycle, so that rounding errors stay small.
    """
    cycles = math.ceil(rounds / _WIDE_ROUNDS)
    rounds /= cycles
    count = math.ceil(math.sqrt(_SQUARED_STEPS_PER_ROUND * rounds))
    if rounds <= count / 2:
        return (rounds / count,) * count
    rises = (1 - np.cos(np.pi * (np.arange(count, dtype=np.int64) + 0.5) / count)) / 2
    low, high = 0.0, 2.0
    for _ in range(30):
        least = (low + high) / 2
        steps = 1 / (least + (2 - least) * rises)
        low, high = (least, high) if steps.sum() > rounds else (low, least)
    return tuple(float(steps[~(k // 2) if k % 2 else k // 2]) for k in range(count)) * cycles


@lean_inlined
def _inset(vertices: Array, vertex: int, depth: float) -> Any:
    thickness = simd.peek(vertices, 8 * vertex + THICKNESS)
    return simd.load(vertices, 8 * vertex, 4) - simd.load(vertices, 8 * vertex + NORMAL, 4) * (depth * thickness)


@threaded(least_chunks=1)
def _inset_and_relax(first: int, last: int, mesh: Mesh, free: Array, depth: float, moments: Array) -> float:
    """Moves vertices in by `depth`, and slides them halfway to the middle of their rings, which lose their caps.

    The moments are those of the result. The positions themselves stay, for other threads to read.
    """
    for index in range(first, last):
        vertex = free[np.uint64(index)]
        place = _inset(mesh.vertices, vertex, np.float32(depth))
        normal, pull = simd.load(mesh.vertices, 8 * vertex + NORMAL, 4), place * -4
        for side in range(4):
            if mesh.flags[mesh.rings[vertex, side]] & CAP:
                mesh.rings[vertex, side] = vertex
            pull += _inset(mesh.vertices, mesh.rings[vertex, side], np.float32(depth))
        slide = (pull - normal * quad_dot(pull, normal)) * simd.load(FREE_AXES, 4 * (mesh.flags[vertex] & 7), 4)
        place += slide * 0.125
        simd.store(moments, 8 * vertex, place)
        simd.store(moments, 8 * vertex + NORMAL, normal)
        simd.poke(moments, 8 * vertex + _P_DOT_P, quad_dot(place, place))
        simd.poke(moments, 8 * vertex + _P_DOT_N, quad_dot(place, normal))
    return 0.0


_XYZ = simd.constant((1, 1, 1, 0))


@threaded(least_chunks=1)
def _take_positions(first: int, last: int, vertices: Array, free: Array, moments: Array) -> float:
    for index in range(first, last):
        at = 8 * free[np.uint64(index)]
        simd.store(vertices, at, simd.select(_XYZ() > 0, simd.load(moments, at, 4), simd.load(vertices, at, 4)))
    return 0.0


@threaded(least_chunks=1)
def _renew_normals(first: int, last: int, mesh: Mesh, free: Array) -> float:
    """Turns each normal halfway to that of its ring, whose opposite vertices are 0 and 3, and 1 and 2."""
    for index in range(first, last):
        vertex, vertices, rings = free[np.uint64(index)], mesh.vertices, mesh.rings
        along = simd.load(vertices, 8 * rings[vertex, 3], 4) - simd.load(vertices, 8 * rings[vertex, 0], 4)
        across = simd.load(vertices, 8 * rings[vertex, 2], 4) - simd.load(vertices, 8 * rings[vertex, 1], 4)
        area = quad_cross(along, across) * simd.load(FREE_AXES, 4 * (mesh.flags[vertex] & 7), 4)
        normal = simd.load(vertices, 8 * vertex + NORMAL, 4)
        normal += area * math.copysign(1 / math.sqrt(quad_dot(area, area) + 1e-12), quad_dot(area, normal))
        simd.store(vertices, 8 * vertex + NORMAL, normal / math.sqrt(quad_dot(normal, normal) + 1e-12))
    return 0.0


@threaded(least_chunks=1, fixed_types=True)
def _average(first: int, last: int, rings: Array, free: Array, step: float, moments: Array, result: Array) -> float:
    """Moves each vertex's moments `step` of the way to the mean of its ring's."""
    share = np.float32(step / 4)
    for index in range(first, last):
        vertex = free[np.uint64(index)]
        own = simd.load(moments, 8 * vertex, 8)
        total = simd.load(moments, 8 * rings[vertex, 0], 8) + simd.load(moments, 8 * rings[vertex, 1], 8)
        total += simd.load(moments, 8 * rings[vertex, 2], 8) + simd.load(moments, 8 * rings[vertex, 3], 8)
        simd.store(result, 8 * vertex, own + (total - own * 4) * share)
    return 0.0


@lean_inlined
def _eased(share: Any) -> Any:
    share = min(share, np.float32(1))
    return share * share * (np.float32(3) - share - share)


@threaded(least_chunks=1)
def _project_onto_spheres(first: int, last: int, mesh: Mesh, free: Array, moments: Array, agreement: float) -> float:
    """Moves vertices onto their fitted spheres, where the mean normal is longer than `agreement`.

    A short mean normal marks an edge, a thread or a drop smaller than the averaging, which no sphere describes.
    """
    least, gain = np.float32(agreement), np.float32(1 / (0.7 * (1 - agreement)))
    half, tiny, longest = np.float32(0.5), np.float32(1e-6), np.float32(_LONGEST_MOVE)
    for index in range(first, last):
        vertex = free[np.uint64(index)]
        centre, mean_normal = simd.load(moments, 8 * vertex, 4), simd.load(moments, 8 * vertex + NORMAL, 4)
        confidence = (math.sqrt(quad_dot(mean_normal, mean_normal)) - least) * gain
        if confidence <= 0:
            continue
        confidence, squared = _eased(confidence), simd.lane(centre, _P_DOT_P)
        variance = max(squared - quad_dot(centre, centre), np.float32(_ROUNDING) * squared, tiny)
        covariance = simd.peek(moments, 8 * vertex + _P_DOT_N) - quad_dot(centre, mean_normal)
        place, normal = simd.load(mesh.vertices, 8 * vertex, 4), simd.load(mesh.vertices, 8 * vertex + NORMAL, 4)
        offset = place - centre
        bend = offset * (half * covariance / variance)
        height = quad_dot(offset, mean_normal + bend) - half * covariance
        gradient = (mean_normal + bend + bend) * simd.load(FREE_AXES, 4 * (mesh.flags[vertex] & 7), 4)
        scale = np.float32(1) / math.sqrt(quad_dot(gradient, gradient) + tiny)
        move = confidence * min(max(height * scale, -longest), longest)
        normal += (gradient * scale - normal) * confidence
        simd.store(mesh.vertices, 8 * vertex, place - gradient * (move * scale))
        simd.store(mesh.vertices, 8 * vertex + NORMAL, normal / math.sqrt(quad_dot(normal, normal) + tiny))
    return 0.0


@threaded(least_chunks=1)
def _even_curvature(first: int, last: int, mesh: Mesh, free: Array, moments: Array, agreement: float) -> float:
    """Rounds threads and rims, where the mean normal is shorter than `agreement`.

    On any sphere or cylinder a point's height over the mean position is the covariance of p and n over 1 plus the
    length of the mean normal. Each vertex moves toward that height.
    """
    for index in range(first, last):
        vertex = free[np.uint64(index)]
        centre, mean_normal = simd.load(moments, 8 * vertex, 4), simd.load(moments, 8 * vertex + NORMAL, 4)
        length = math.sqrt(quad_dot(mean_normal, mean_normal))
        if length < agreement:
            place, normal = simd.load(mesh.vertices, 8 * vertex, 4), simd.load(mesh.vertices, 8 * vertex + NORMAL, 4)
            covariance = simd.peek(moments, 8 * vertex + _P_DOT_N) - quad_dot(centre, mean_normal)
            rise = covariance / (1 + length) - quad_dot(place - centre, normal)
            rise = min(max(rise, -_LONGEST_ROUNDING), _LONGEST_ROUNDING) * _eased(
                np.float32(2 - 2 * length / agreement)
            )
            simd.store(mesh.vertices, 8 * vertex, place + normal * rise)
    return 0.0


class _Stage(NamedTuple):
    """More rounds of averaging, and then a fit."""

    rounds: float
    fit: Threaded
    agreement: float


_NARROW = _Stage(3.5, _project_onto_spheres, 0.5)
_WIDE = _Stage(_WIDE_ROUNDS, _project_onto_spheres, 0.75)
_THREADS = _Stage(7, _even_curvature, 0.6)
_RIMS = _THREADS._replace(agreement=2.0)
_STILL_WIDER = _WIDE._replace(rounds=_WIDE.rounds - _THREADS.rounds)


def fairing(mesh: Mesh, free: Array, depth: float, controls: MeshingControls) -> Iterator[None]:
    """Insets the `free` vertices by `depth`, and smooths them as widely in any fineness of mesh."""
    passes: list[tuple[_Stage, ...]] = [(_NARROW, _WIDE)]
    if controls.cohesive:
        passes = [(_NARROW, _RIMS), (_NARROW, _RIMS), (_NARROW, _STILL_WIDER)]
    elif controls.fineness > 1:  # What one pass leaves of the lumps is slight, but steep on so small a triangle.
        passes = [(_NARROW, _THREADS, _STILL_WIDER), (_NARROW,)]
    chunks = even_edges(len(free), VERTICES_PER_CHUNK)
    moments, spare = np.empty_like(mesh.vertices), np.empty_like(mesh.vertices)
    for index, stages in enumerate(passes if controls.smoothing else [()]):
        if index:
            _renew_normals(chunks, mesh, free)
        _inset_and_relax(chunks, mesh, free, 0.0 if index else depth, moments)
        _take_positions(chunks, mesh.vertices, free, moments)
        # Any wider, and the rim of a thin film would fold over.
        smoothing = min(controls.smoothing, 1) if _RIMS in stages else controls.smoothing
        for rounds, fit, agreement in stages:
            for step in _chebyshev_steps(rounds * smoothing * controls.fineness**2):
                _average(chunks, mesh.rings, free, step, moments, spare)
                moments, spare = spare, moments
                yield
            fit(chunks, mesh, free, moments, agreement)


@lean_kernel
def relax_caps(mesh: Mesh, caps: Array, layers: Array, queue: Array) -> None:
    """Slides the caps near the waterline to the middles of their rings: it has moved, and may have passed them.

    `layers` is zero for each vertex, and `queue` is as long as `caps`.
    """
    count = 0
    for vertex in caps:
        shared = CAP
        for side in range(4):
            shared &= mesh.flags[mesh.rings[vertex, side]]
        if not shared:
            queue[count], layers[vertex], count = vertex, 1, count + 1
    done = 0
    while done < count and layers[queue[done]] < _CAP_LAYERS:
        for side in range(4):
            other = mesh.rings[queue[done], side]
            if mesh.flags[other] & CAP and not layers[other]:
                queue[count], layers[other], count = other, layers[queue[done]] + 1, count + 1
        done += 1
    for _ in range(_CAP_LAYERS):
        for index in range(count):
            vertex = queue[index]
            place = simd.load(mesh.vertices, 8 * vertex, 4)
            pull = place * -4
            for side in range(4):
                pull += simd.load(mesh.vertices, 8 * mesh.rings[vertex, side], 4)
            slide = pull * simd.load(FREE_AXES, 4 * (mesh.flags[vertex] & 7), 4)
            simd.store(mesh.vertices, 8 * vertex, place + slide * 0.22)
