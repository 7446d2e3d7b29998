"""Cylinders and capsules for links, centred on the origin and along z, as outward (vertices, triangles)."""

import numpy as np

from ..core.checks import Array
from .primitives import revolve


def cylinder(radius: float, length: float, *, segments: int = 48) -> tuple[Array, Array]:
    return revolve(radius * np.array([0.0, 1, 1, 0]), length / 2 * np.array([-1.0, -1, 1, 1]), segments, (0, 0, 0))


def capsule(radius: float, length: float, *, segments: int = 16) -> tuple[Array, Array]:
    """`length` is between the centres of its two ends."""
    angles = np.linspace(0, np.pi / 2, segments // 4 + 1)
    radii, heights = radius * np.sin(angles), length / 2 + radius * np.cos(angles)
    return revolve(np.r_[radii, radii[::-1]], np.r_[-heights, heights[::-1]], segments, (0, 0, 0))
