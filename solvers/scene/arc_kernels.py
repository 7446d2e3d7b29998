"""The passes over points that fit rigid motions to the parts of a mesh, and that place the points along them.

`parts` numbers the part of each of the (n, 3) points, which go from `start` to `end`.
"""

from typing import NamedTuple

import numpy as np

from ..core.checks import Array
from ..kernels.jit import kernel


class Extents(NamedTuple):
    """Of p parts about their centres, at the start and with the end turned back onto it. Lengths are in m."""

    half_sides: Array  # (p, 3) of a box.
    radii: Array  # (p,)
    remainders: Array  # (p,) the longest move that the rigid motion leaves over.
    harmonics: Array  # (p, 6) sums of |z|², z², |z|⁴ and z⁴, where z is a point as a complex number across the axis.
    is_hinged: Array  # (p,) whether a point stays where it is.


@kernel
def add_moments(start: Array, end: Array, parts: Array, centres: Array, covariances: Array) -> None:
    """Fill zeros with the (2, p, 3) centres of both poses, and the (p, 3, 3) sums of end times start about them."""
    counts = np.zeros(len(covariances))
    for point in range(len(start)):
        part = parts[point]
        counts[part] += 1.0
        for i in range(3):
            centres[0, part, i] += start[point, i]
            centres[1, part, i] += end[point, i]
    for part in range(len(counts)):
        for i in range(3):
            centres[0, part, i] /= max(counts[part], 1.0)
            centres[1, part, i] /= max(counts[part], 1.0)
    for point in range(len(start)):
        part = parts[point]
        x, y = start[point, 0] - centres[0, part, 0], start[point, 1] - centres[0, part, 1]
        z = start[point, 2] - centres[0, part, 2]
        for i in range(3):
            arm = end[point, i] - centres[1, part, i]
            covariances[part, i, 0] += arm * x
            covariances[part, i, 1] += arm * y
            covariances[part, i, 2] += arm * z


@kernel
def measure(start: Array, end: Array, parts: Array, centres: Array, turns: Array, across: Array, out: Extents) -> None:
    """Fill zeros. `turns` are (p, 3, 3) rotations, and `across` has (p, 2, 3) unit vectors across their axes."""
    half_sides, radii, remainders, harmonics, is_hinged = out
    for point in range(len(start)):
        part = parts[point]
        x, y = end[point, 0] - centres[1, part, 0], end[point, 1] - centres[1, part, 1]
        z = end[point, 2] - centres[1, part, 2]
        u = v = before = after = remainder = move = 0.0
        for i in range(3):
            arm = start[point, i] - centres[0, part, i]
            back = turns[part, 0, i] * x + turns[part, 1, i] * y + turns[part, 2, i] * z
            half_sides[part, i] = max(half_sides[part, i], max(abs(arm), abs(back)))
            before, after, remainder = before + arm * arm, after + back * back, remainder + (back - arm) * (back - arm)
            u, v = u + across[part, 0, i] * arm, v + across[part, 1, i] * arm
            move += abs(end[point, i] - start[point, i])
        radii[part], remainders[part] = max(radii[part], max(before, after)), max(remainders[part], remainder)
        size, real, imaginary = u * u + v * v, u * u - v * v, 2.0 * u * v
        harmonics[part, 0] += size
        harmonics[part, 1] += real
        harmonics[part, 2] += imaginary
        harmonics[part, 3] += size * size
        harmonics[part, 4] += real * real - imaginary * imaginary
        harmonics[part, 5] += 2.0 * real * imaginary
        if move == 0.0:
            is_hinged[part] = True
    for part in range(len(radii)):
        radii[part], remainders[part] = np.sqrt(radii[part]), np.sqrt(remainders[part])


@kernel
def blend(start: Array, end: Array, parts: Array, maps: Array, out: Array) -> None:
    """Each point is its part's row of (p, 3, 7) `maps` times (start, end, 1). One that ends where it starts stays."""
    for point in range(len(start)):
        part = parts[point]
        a, b, c = start[point, 0], start[point, 1], start[point, 2]
        x, y, z = end[point, 0], end[point, 1], end[point, 2]
        stays = a == x and b == y and c == z
        for i in range(3):
            early = maps[part, i, 0] * a + maps[part, i, 1] * b + maps[part, i, 2] * c
            late = maps[part, i, 3] * x + maps[part, i, 4] * y + maps[part, i, 5] * z
            out[point, i] = start[point, i] if stays else early + late + maps[part, i, 6]
