"""Takes the grid's pattern out of the weight of still water on a soft body.

Patches put their force on the points nearest to the cells' centres, so the two sides of a fin are pressed in different
places. At any depth that crumples it, though no flow is there.
"""

import numpy as np

from ..checks import Array
from ..geometry.triangles import area_vectors, lengths, sum_at_corners, unit
from .grid import Grid
from .layout import FRACTION, PAD, SURFACE


def evening(
    grid: Grid, surface: tuple[Array, Array], flow: Array, gridded: Array, head: float, gravity: Array, scale: float
) -> Array:
    """(v, 3) impulses that turn the `gridded` ones into the mesh's own, with no net force or torque.

    The impulse on a unit of area is `scale` · (head + gravity · place), where places are from the grid's corner.
    """
    vertices, triangles = surface
    areas = sum_at_corners(triangles, area_vectors(vertices, triangles), len(vertices)) / 3
    beside = grid.to_cells(vertices + unit(areas) * (0.75 * grid.cell))
    cells = np.clip(beside, PAD - 1, np.add(grid.counts, PAD)).astype(np.int64) @ grid.strides
    is_wet = (flow[FRACTION].ravel()[cells] > SURFACE) | gridded.any(axis=1)
    pressures = np.maximum(head + grid.to_cells(vertices) * grid.spacing @ gravity, 0)
    changes = -scale * (pressures * is_wet)[:, None] * areas - gridded

    weights = (lengths(areas) * is_wet)[:, None]
    if not weights.any():
        return np.zeros_like(changes)
    weights /= weights.sum()
    arms = vertices - (weights * vertices).sum(axis=0)
    moments = np.einsum("vi,vj->ij", weights * arms, arms)
    spin = np.linalg.pinv(np.trace(moments) * np.eye(3) - moments) @ np.cross(arms, changes).sum(axis=0)
    return changes - weights * (changes.sum(axis=0) + np.cross(spin, arms))
