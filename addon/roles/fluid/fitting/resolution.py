"""How many cells lie across a source, and what it would take to have enough."""

import math

import numpy as np

from .....solvers.core.checks import Array
from ....scene.fluid_box import Box

CELLS_ACROSS = 3
"""A narrower stream comes out ragged, and too thick or too thin."""
_SLACK = 0.98  # A circle of few sides is a little narrower than its diameter.


def stream_width(vertices: Array, velocity: Array) -> float:
    """The narrow side, in m, of the stream that leaves a mesh of (n, 3) `vertices`.

    It flows along the (3,) `velocity`. If that is zero, it is taken to leave by the mesh's broadest face.
    """
    points = vertices - vertices.mean(axis=0)
    if speed := np.linalg.norm(velocity):
        across = points - np.outer(points @ velocity, velocity) / speed**2
        # A face that is blown along itself has no width this way, and gives a sheet as wide as it is.
        if (width := _middle_side(across)) > 1e-3 * np.ptp(points, axis=0).max():
            return width
    return _middle_side(points)


def _middle_side(points: Array) -> float:
    """Of the tighter box round them: along the world's axes or their own, which for a cube point anywhere."""
    own_axes = np.linalg.eigh(points.T @ points)[1]
    return float(np.median(min((np.ptp(along, axis=0) for along in (points, points @ own_axes)), key=np.sum)))


def needed_resolution(box: Box, width: float) -> int:
    """The least that puts `CELLS_ACROSS` cells across `width` m."""
    return math.ceil(CELLS_ACROSS * box.cell(1) / width - 1e-6)


def too_narrow(source: str, domain: str, box: Box, resolution: int, width: float) -> str | None:
    """What to tell the user if a source of this `width`, in m, has too few cells across it."""
    cells = width / box.cell(resolution)
    if not 0 < cells < _SLACK * CELLS_ACROSS:
        return None
    enough = CELLS_ACROSS * box.cell(resolution)
    return (
        f'"{source}" is only {math.floor(10 * cells) / 10:g} cells of "{domain}" across, and needs {CELLS_ACROSS} to '
        f"keep its shape. Raise the Resolution to {needed_resolution(box, width):,}, shorten the domain to "
        f"{resolution * width / CELLS_ACROSS:.3g} m, or widen the source to {enough:.3g} m."
    )
