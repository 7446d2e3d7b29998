"""Simple shapes. A surface is (n, 3) float64 vertices in m and (t, 3) int32 triangles that face outward."""

import itertools

import numpy as np
from numpy.typing import ArrayLike

from ..core.checks import Array
from .tetmesh import TetMesh
from .triangles import weld

# Corner k of a cell is at (k & 1, k >> 1 & 1, k >> 2).
CELL_CORNERS = np.array([corner[::-1] for corner in itertools.product((0, 1), repeat=3)], np.int64)
# Five tets to a cell: four cut off the corners, listed first in each, and one is left in the middle. Neighbours are
# mirror images, so faces match and no diagonal is preferred. Indexed by the parity of the cell's x + y + z.
CELL_TETS = np.array(
    [
        [[1, 0, 5, 3], [2, 0, 3, 6], [4, 0, 6, 5], [7, 3, 5, 6], [0, 3, 6, 5]],
        [[0, 1, 2, 4], [3, 1, 7, 2], [5, 1, 4, 7], [6, 2, 7, 4], [1, 2, 4, 7]],
    ],
    np.int64,
)


def box(lower: ArrayLike = (-1, -1, -1), upper: ArrayLike = (1, 1, 1)) -> tuple[Array, Array]:
    """The vertices (8, 3) and outward triangles (12, 3) of a box between two corners, given in m."""
    quads = np.array([[0, 2, 3, 1], [4, 5, 7, 6], [0, 1, 5, 4], [2, 6, 7, 3], [0, 4, 6, 2], [1, 3, 7, 5]], np.int64)
    return np.where(CELL_CORNERS, upper, lower).astype(np.float64), _split_quads(quads)


def sphere(radius: float = 1.0, *, centre: ArrayLike = (0, 0, 0), segments: int = 32) -> tuple[Array, Array]:
    """The vertices (n, 3) and outward triangles (t, 3) of a UV sphere. `radius` and `centre` are in m.

    It has `segments` edges round its equator, and about `segments`² triangles.
    """
    angles = np.linspace(0, np.pi, segments // 2 + 1)
    radii = np.sin(angles)
    radii[-1] = 0
    return revolve(radius * radii, -radius * np.cos(angles), segments, centre)


def torus(
    major: float = 1.0, minor: float = 0.25, *, centre: ArrayLike = (0, 0, 0), segments: int = 32
) -> tuple[Array, Array]:
    """About the z axis, with `segments`² triangles. `major` and `minor` are its ring's and tube's radii in m."""
    angles = np.append(np.linspace(0, 2 * np.pi, segments // 2, endpoint=False), 0)
    return revolve(major + minor * np.cos(angles), minor * np.sin(angles), segments, centre)


def join(*meshes: tuple[Array, Array]) -> tuple[Array, Array]:
    """Several (vertices, triangles) meshes as the separate parts of one."""
    starts = np.cumsum([0, *(len(vertices) for vertices, _ in meshes)], dtype=np.int64)
    triangles = np.vstack([faces + start for (_, faces), start in zip(meshes, starts, strict=False)])
    return np.vstack([vertices for vertices, _ in meshes]), triangles.astype(np.int32)


def tet_box(lower: ArrayLike, upper: ArrayLike, cells: tuple[int, int, int]) -> TetMesh:
    """A box of `cells` cells with five tets each. Nodes are numbered with x slowest and z fastest."""
    shape = [count + 1 for count in cells]
    points = np.add(lower, np.indices(shape, np.int64).reshape(3, -1).T / cells * np.subtract(upper, lower))
    origins = np.indices(cells, np.int64).reshape(3, -1).T
    corners = origins[:, None, None] + CELL_CORNERS[CELL_TETS[origins.sum(axis=1) % 2]]
    return TetMesh(points, np.ravel_multi_index(tuple(corners.reshape(-1, 3).T), shape).reshape(-1, 4))


def revolve(radii: Array, heights: Array, segments: int, centre: ArrayLike) -> tuple[Array, Array]:
    """The surface of revolution of a profile about the z axis. It faces outward where `heights` rise."""
    turns = np.linspace(0, 2 * np.pi, segments, endpoint=False)
    rings = [np.outer(radii, np.cos(turns)), np.outer(radii, np.sin(turns)), np.outer(heights, np.ones(segments))]
    here = np.arange(len(radii) * segments, dtype=np.int64).reshape(-1, segments)
    beside = np.roll(here, -1, axis=1)
    quads = np.stack([here[:-1], beside[:-1], beside[1:], here[1:]], axis=2).reshape(-1, 4)
    vertices, triangles, _ = weld(np.stack(rings, axis=2).reshape(-1, 3), _split_quads(quads))
    return vertices + np.asarray(centre), triangles


def _split_quads(quads: Array) -> Array:
    return quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3).astype(np.int32)
