"""Turns a faired mesh into plain vertices and triangles, without what is left out and with room for the droplets."""

import numpy as np

from ...core import memory
from ...core.checks import Array
from ...kernels import simd
from ...kernels.jit import lean_kernel
from ...kernels.threads import even_edges, threaded
from .bins import FRAME_FIRST, FRAME_LAST, FRAME_ORIGIN, FRAME_SCALE, block_corner
from .droplets import Droplets
from .fairing import VERTICES_PER_CHUNK
from .marching_cubes import AXIS_SHIFT, CAP, CAP_GAP, FREE_AXES, Mesh

_BYTES_PER_DROPLET_CORNER = 170
_CAP_GAPS = CAP_GAP * np.diag([1.0, 1.0, 1.0, 0.0])


@threaded(least_chunks=1)
def _export_vertices(first: int, last: int, mesh: Mesh, kept: Array, origins: Array, frame: Array, out: Array) -> float:
    """In the particles' own coordinates. Those on a wall are put exactly there, which float32 could not do."""
    least, most = simd.load(frame, 4 * FRAME_FIRST, 4), simd.load(frame, 4 * FRAME_LAST, 4)
    origin, cell = simd.load(frame, 4 * FRAME_ORIGIN, 4), 1 / (simd.load(frame, 4 * FRAME_SCALE, 4) + 1e-300)
    for index in range(first, last):
        vertex = np.uint64(kept[np.uint64(index)])
        place = simd.convert(simd.load(mesh.vertices, 8 * np.int64(vertex), 4), frame)
        place, flags = simd.clamp(place + block_corner(origins, mesh.pieces[vertex]), least, most), mesh.flags[vertex]
        if flags & 7:
            gaps = simd.load(_CAP_GAPS, 4 * (flags >> AXIS_SHIFT if flags & CAP else 3), 4)
            walls = simd.select(place + place < least + most, least - gaps, most + gaps)
            place = simd.select(simd.load(FREE_AXES, 4 * (flags & 7), 4) > 0, place, walls)
        place = origin + place * cell
        for axis in range(3):
            simd.poke(out, 3 * index + axis, simd.lane(place, axis))
    return 0.0


@lean_kernel
def _export_triangles(triangles: Array, numbers: Array, result: Array) -> int:
    """Those whose vertices have a number that is not negative. `result` has room for them all. Gives their count."""
    count = 0
    for row in range(len(triangles)):
        if numbers[triangles[row, 0]] >= 0:
            for corner in range(3):
                result[np.uint64(count), corner] = numbers[triangles[row, corner]]
            count += 1
    return count


def assemble(
    mesh: Mesh, is_kept: Array, origins: Array, droplets: Droplets, frame: Array, way_out: str
) -> tuple[Array, Array]:
    """The vertices, of which the droplets' are yet to be filled, and the triangles."""
    balls, corners = len(droplets.counts), len(droplets.corners)
    memory.require(_BYTES_PER_DROPLET_CORNER * balls * corners, f"A surface of {balls:,} droplets", way_out)
    kept, numbers = np.flatnonzero(is_kept), np.full(len(is_kept), -1, np.int32)
    numbers[kept] = np.arange(len(kept), dtype=np.int32)
    vertices = np.empty((len(kept) + balls * corners, 3))
    _export_vertices(even_edges(len(kept), 2 * VERTICES_PER_CHUNK), mesh, kept, origins, frame, vertices)
    triangles = np.empty((len(mesh.triangles) + balls * len(droplets.faces), 3), np.int32)
    count = _export_triangles(mesh.triangles, numbers, triangles)
    triangles = triangles[: count + balls * len(droplets.faces)]
    firsts = np.arange(len(kept), len(vertices), corners, dtype=np.int32)
    np.add(firsts[:, None], droplets.faces.ravel(), out=triangles[count:].reshape(balls, droplets.faces.size))
    return vertices, triangles
