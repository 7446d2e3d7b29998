"""The volumes within a mesh from `marching_cubes`: which cavities are only gaps, and the offset of each piece."""

from typing import Any

import numpy as np

from ...core.checks import Array
from ...kernels import simd
from ...kernels.jit import lean_inlined, lean_kernel
from ...kernels.simd_grids import quad_cross
from ...kernels.threads import even_edges, threaded
from ..union_find import label_sets, union
from .controls import MeshingControls
from .fairing import VERTICES_PER_CHUNK
from .marching_cubes import AXIS_SHIFT, CAP, CAP_GAP, FACES_UP, NORMAL, THICKNESS, Mesh
from .pieces import PARTS

_SMALLEST_BUBBLE = 27.0  # In cells. Smaller ones are gaps between particles.
_SMALL_PIECE = 64  # In particles.
_LONGEST_OFFSET, _LONGEST_SMALL_OFFSET = 0.5, 1.5  # The level set of a few particles is far too small.
_LONGEST_COHESIVE_INSET = 0.25  # A film that is shown thicker than it is must not be shrunk to nothing.
_XYZ = simd.constant((1, 1, 1, 0))


@threaded(least_chunks=1)
def _join_within_chunks(first: int, last: int, rings: Array, parents: Array, is_border: Array) -> float:
    for vertex in range(first, last):
        parents[vertex], is_border[vertex] = vertex, False
        for side in range(4):
            other = rings[vertex, side]
            is_border[vertex] |= other < first
            if first <= other < vertex and parents[other] != parents[vertex]:
                union(parents, vertex, np.int64(other))
    return 0.0


@lean_kernel
def _join_chunks(rings: Array, parents: Array, borders: Array) -> None:
    for vertex in borders:
        for side in range(4):
            if parents[rings[vertex, side]] != parents[vertex]:
                union(parents, vertex, np.int64(rings[vertex, side]))


@lean_kernel
def _sum_columns(mesh: Mesh, shells: Array, lengths: Array) -> None:
    """The signed length of the grid's lines along z that lie within each shell."""
    for vertex in range(len(shells)):
        if mesh.flags[vertex] >> AXIS_SHIFT == 2:
            height = mesh.vertices[vertex, 2]
            lengths[shells[vertex]] += height if mesh.flags[vertex] & FACES_UP else -height


def in_bubbles(mesh: Mesh, fineness: int) -> Array:
    """(v,) which vertices bound a cavity so small that it is only a gap between particles."""
    shells, is_border = np.empty(len(mesh.flags), np.int32), np.empty(len(mesh.flags), bool)
    _join_within_chunks(even_edges(len(shells), 4 * VERTICES_PER_CHUNK), mesh.rings, shells, is_border)
    _join_chunks(mesh.rings, shells, np.flatnonzero(is_border))
    lengths = np.zeros(label_sets(shells))
    _sum_columns(mesh, shells, lengths)
    return ((lengths < 0) & (lengths > -_SMALLEST_BUBBLE * fineness**2)).take(shells)


@lean_inlined
def _corner(vertices: Array, vertex: int, spares_thin: bool) -> tuple[Any, Any]:
    """A position, and the way that it moves. Thin parts shrink less, or they would turn inside out."""
    share = simd.peek(vertices, 8 * vertex + THICKNESS) if spares_thin else np.float32(1)
    return simd.load(vertices, 8 * vertex, 4) * _XYZ(), simd.load(vertices, 8 * vertex + NORMAL, 4) * share


@threaded(least_chunks=1)
def _sum_cubics(first: int, last: int, mesh: Mesh, is_kept: Array, shrinks: Array, cubics: Array) -> float:
    """For each part and piece, six times its volume as a cubic in the offset: (4, 4) lanes that are yet to be summed.

    If `shrinks` is empty, only the volume and the area are summed, as the first two rows.
    """
    triangles = mesh.triangles
    for part in range(first, last):
        for triangle in range(part * len(triangles) // PARTS, (part + 1) * len(triangles) // PARTS):
            row = np.uint64(triangle)
            if not is_kept[triangles[row, 0]]:
                continue
            piece = mesh.pieces[triangles[row, 0]]
            at, spares_thin = 16 * (part * cubics.shape[1] + piece), len(shrinks) > 0 and shrinks[piece]
            a, move = _corner(mesh.vertices, triangles[row, 0], spares_thin)
            b, move_b = _corner(mesh.vertices, triangles[row, 1], spares_thin)
            c, move_c = _corner(mesh.vertices, triangles[row, 2], spares_thin)
            area = quad_cross(b - a, c - a)
            simd.store(cubics, at, simd.load(cubics, at, 4) + simd.convert(a * area, cubics))
            if len(shrinks):
                turn = quad_cross(move_b - move, c - a) + quad_cross(b - a, move_c - move)
                twist = quad_cross(move_b - move, move_c - move)
                for term in (move * area + a * turn, move * turn + a * twist, move * twist):
                    at += 4
                    simd.store(cubics, at, simd.load(cubics, at, 4) + simd.convert(term, cubics))
            else:
                flux = (move + move_b + move_c) * area
                simd.store(cubics, at + 4, simd.load(cubics, at + 4, 4) + simd.convert(flux, cubics))
    return 0.0


def _cubics(mesh: Mesh, is_kept: Array, shrinks: Array, count: int) -> Array:
    cubics = np.zeros((PARTS, count, 4, 4))
    _sum_cubics(even_edges(PARTS, 1), mesh, is_kept, shrinks, cubics)
    return cubics.sum(axis=0).sum(axis=2).T / 6


@lean_kernel
def _solve_offsets(cubics: Array, gains: Array, limits: Array, offsets: Array) -> None:
    for piece in range(len(gains)):
        near, far = 0.0, limits[piece] if gains[piece] > 0 else -limits[piece]
        for _ in range(24):
            middle = 0.5 * (near + far)
            gain = middle * (cubics[1, piece] + middle * (cubics[2, piece] + middle * cubics[3, piece]))
            near, far = (middle, far) if abs(gain) < abs(gains[piece]) else (near, middle)
        offsets[piece] = near


def volume_offsets(mesh: Mesh, is_kept: Array, volumes: Array, controls: MeshingControls) -> Array:
    """How far each piece must move out to hold its volume, with the skin that larger particles give it."""
    held, areas = _cubics(mesh, is_kept, np.zeros(0, bool), len(volumes))[:2]
    least, most = sorted((1.0, controls.radius**3))
    gains = np.clip(volumes + controls.skin * areas, least * volumes, most * volumes) - held
    limits = np.where((volumes < _SMALL_PIECE) & (gains > 0), _LONGEST_SMALL_OFFSET, _LONGEST_OFFSET)
    if controls.cohesive:
        limits[gains < 0] = _LONGEST_COHESIVE_INSET
    offsets = np.empty(len(gains))
    _solve_offsets(np.ascontiguousarray(_cubics(mesh, is_kept, gains < 0, len(gains))), gains, limits, offsets)
    return offsets


@threaded(least_chunks=1)
def offset_pieces(first: int, last: int, mesh: Mesh, offsets: Array, walls: Array) -> float:
    """Moves each vertex by its piece's offset, but not past the (pieces, 2, 4) float32 `walls`."""
    for vertex in range(first, last):
        piece, place = mesh.pieces[np.uint64(vertex)], simd.load(mesh.vertices, 8 * vertex, 4)
        move = _corner(mesh.vertices, vertex, offsets[piece] < 0)[1] * offsets[piece]
        gap = np.float32(CAP_GAP if mesh.flags[np.uint64(vertex)] & CAP else 0)
        least, most = simd.load(walls, 8 * piece, 4) - gap, simd.load(walls, 8 * piece + 4, 4) + gap
        simd.store(mesh.vertices, 8 * vertex, simd.clamp(place + move, least, most))
    return 0.0
