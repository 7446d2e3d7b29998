"""Pouring from instances that come, go and move, each of which is a nozzle of its own."""

import numpy as np

from ....solvers.core.checks import Array
from ....solvers.core.limits import MAX_PARTICLES, refuse_past
from ...scene import geometry
from ...scene.geometry import Instance

# Multiples of these fill a cube evenly (Roberts 2018): they are the inverse powers of the root of x⁴ = x + 1.
_STRIDES = 1.2207440846057596 ** -np.arange(1.0, 4.0)


def openings(parts: list[Instance], vertices: Array, up: Array) -> tuple[Array, Array]:
    """The (t, 3) triangles of the parts, and the (t,) area in m² that each pours through, seen along `up`.

    A part pours from its underside, or from its top if it is open below. `vertices` are the parts' own, joined.
    """
    triangles = geometry.joined_triangles(parts)
    a, b, c = vertices[triangles.T]
    areas = np.cross(b - a, c - a) @ up / 2
    owners = np.repeat(np.arange(len(parts), dtype=np.int64), [len(part.shape.triangles) for part in parts])
    below, above = (np.bincount(owners, np.maximum(sign * areas, 0), len(parts)) for sign in (-1, 1))
    return triangles, np.maximum(np.where((above > 1.001 * below)[owners], areas, -areas), 0)


def births(areas: Array, poured: float, count: float) -> tuple[Array, Array, Array]:
    """For `count` more particles after `poured`: each one's triangle, its (n, 3) weights there, and when, from 0 to 1.

    Neither number need be whole, so a trickle adds up over the frames.
    """
    refuse_past(MAX_PARTICLES, count, "particles in a frame", "Pour more slowly, or space the particles more widely.")
    numbers = np.arange(np.ceil(poured), np.ceil(poured + count), dtype=np.float64)
    along, u, v = ((0.5 + numbers[:, None] * _STRIDES) % 1).T
    ends = np.cumsum(areas, dtype=np.float64)
    rows = np.minimum(np.searchsorted(ends, along * ends[-1], side="right"), len(areas) - 1)
    root = np.sqrt(u)
    return rows, np.column_stack([1 - root, root * (1 - v), root * v]), (numbers - poured) / count
