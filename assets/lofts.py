"""Closed meshes through rings of points, for the examples' props. Lengths are in m."""

from collections.abc import Sequence

import numpy as np

from ..solvers.core.checks import Array

_TAPER = 0.003  # By which a lug narrows on each side, so that it draws cleanly out of its print.


def loft(rings: Sequence[Array]) -> tuple[Array, Array]:
    """Through (n, 3) rings, capped at both ends. It faces outward if they run anticlockwise, seen from the last."""
    count, points = len(rings[0]), np.vstack(rings)
    here = np.arange(len(points), dtype=np.int64).reshape(-1, count)
    beside = np.roll(here, -1, axis=1)
    sides = np.stack([here[:-1], beside[:-1], beside[1:], here[:-1], beside[1:], here[1:]], axis=2).reshape(-1, 3)
    first = np.column_stack([beside[0], here[0], np.full(count, len(points), np.int64)])
    last = np.column_stack([here[-1], beside[-1], np.full(count, len(points) + 1, np.int64)])
    return np.vstack([points, rings[0].mean(axis=0), rings[-1].mean(axis=0)]), np.vstack([sides, first, last])


def rounded_ring(half_length: float, half_width: float, height: float) -> Array:
    """(48, 3) points about the z axis, between an ellipse and a rectangle."""
    turns = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    x, y = (np.sign(each) * np.abs(each) ** 0.6 for each in (np.cos(turns), np.sin(turns)))
    return np.column_stack([half_length * x, half_width * y, np.full(len(turns), height)])


def lug(
    centre: Sequence[float], halves: Sequence[float], angle: float, heights: Sequence[float]
) -> tuple[Array, Array]:
    """A block of a tread, turned by `angle` about z. `heights` are those of its root and of its tip, which is lower."""
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)], np.float64)
    turn = np.array([(np.cos(angle), np.sin(angle)), (-np.sin(angle), np.cos(angle))])
    tip, root = (corners * np.add(halves, grown) @ turn + centre for grown in (-_TAPER / 2, _TAPER / 2))
    return loft([np.column_stack([ring, np.full(4, z)]) for ring, z in ((tip, heights[1]), (root, heights[0]))])
