"""Ground that colliders raise over the box's bottom. The sea's own waves die away over it."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import ndimage

from ...core.checks import Array
from ...geometry.queries.bvh import TriangleBvh
from ...scene.collider import Collider
from ..grid.layout import PAD
from ..grid.mac_grid import MacGrid
from .waves import SeaState

_HEIGHT_PER_DEPTH = 0.5  # The most that a made wave keeps.
_LEAST_FADE = 0.25  # Wave lengths. A quicker change in the orbits would crowd the water, or thin it.


def ground_heights(grid: MacGrid, colliders: Sequence[Collider], depth: float) -> Array | None:
    """(y, x) in m over the box's bottom, or None if there is no ground. `depth` is that of still water, in m.

    In each column it is the first surface under the level, or else the first over it. It is 0 where there is none.
    """
    counts, level = np.array(grid.counts, np.int64), depth / grid.spacing[2]
    meshes = [(grid.mesh_to_cells(each.vertices) - PAD, each.triangles) for each in colliders]
    if not (ground := [mesh for mesh in meshes if len(mesh[1]) and _is_ground(mesh[0], counts)]):
        return None
    y, x = np.indices(grid.counts[1::-1], np.int64).reshape(2, -1) + 0.5
    origins = np.column_stack([x, y, np.full(len(x), level)])
    up, highest = np.tile([0.0, 0.0, 1.0], (len(x), 1)), np.zeros(len(x))
    for vertices, triangles in ground:
        tree = TriangleBvh(vertices, np.vstack([triangles, triangles[:, ::-1]]))  # Either face stops a ray.
        under = level - tree.back_face_distances(origins, -up, level)
        over = level + tree.back_face_distances(origins, up, counts[2])
        highest = np.maximum(highest, np.where(under > 0, under, over * (over < counts[2])))
    return (highest * grid.spacing[2]).reshape(grid.counts[1::-1]) if highest.any() else None


def _is_ground(vertices: Array, counts: Array) -> bool:
    """Unlike a hull, it reaches the bottom, or from side to side."""
    reaches_lower, reaches_upper = vertices.min(axis=0) < 1, vertices.max(axis=0) > counts - 1
    return bool(reaches_lower[2] or (reaches_lower & reaches_upper)[:2].any())


class Shoal:
    """`heights` are those of `ground_heights`."""

    def __init__(self, grid: MacGrid, heights: Array) -> None:
        self._grid, self.heights = grid, heights
        self._settings: tuple[float, ...] = ()

    def fade(self, sea: SeaState) -> Callable[[Array], Array] | None:
        """The function from (n, 2) places in the sea to the share of the waves' height that is left there."""
        if not (sea.height and sea.depth):
            return None
        if (settings := (sea.depth, sea.height, sea.length)) != self._settings:
            self._settings, self._shares = settings, self._shares_under(sea)
        shares, spacing = self._shares, self._grid.spacing[:2]
        middle = (np.array(self._grid.counts[:2], np.int64) - 1) / 2
        return lambda places: ndimage.map_coordinates(
            shares, (places / spacing + middle).T[::-1], order=1, mode="nearest"
        )

    def _shares_under(self, sea: SeaState) -> Array:
        depths = sea.depth - self.heights
        shares = np.clip(depths / min(sea.depth, sea.height / _HEIGHT_PER_DEPTH), 0, 1)
        shares[depths < -sea.height] = 1  # No crest reaches a bridge, or high land.
        for spacing in self._grid.spacing[1::-1]:
            ramp = np.arange(len(shares), dtype=np.int64)[:, None] * spacing / (_LEAST_FADE * sea.length)
            for _ in range(2):
                shares = (np.minimum.accumulate(shares - ramp) + ramp)[::-1]
            shares = shares.T
        return shares
