"""How grids lie in memory.

A field is a C-ordered (planes, z, y, x) array with `PAD` cells beyond each side. Positions in cells count the padding,
so cell (i, j, k) spans [i, i + 1) and so on. A cell holds the values of its three lower faces. Kernels work on runs of
`LANES` cells along x, named by the flat index of their first cell.
"""

from ...core.lane_counts import LANES

PAD = 4

FRACTION = 3
"""A flow's planes are the face velocities along x, y and z (m/s), and then the share of each cell that is fluid."""

SURFACE = 0.5
"""The fluid fraction at the free surface. A cell above it has a pressure."""

KNOWN = 16.0
"""The marker of a face whose velocity is known. Each layer extrapolated from it has one less, and the rest zero."""

WALL_VELOCITY = 3
"""The walls' planes are the open fractions of the faces along x, y and z, and then the walls' velocities there."""


def padded_shape(counts: tuple[int, ...]) -> tuple[int, int, int]:
    """(z, y, x) for a grid of (x, y, z) cells."""
    return counts[2] + 2 * PAD, counts[1] + 2 * PAD, -(-(counts[0] + 2 * PAD) // LANES) * LANES
