"""The interior of a mesh as a graph of voxels, for skeletons and fibre fields."""

import itertools
import math

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from ...core.checks import Array
from ...core.errors import PliantError
from .interior import Interior

_MOST_CELLS = 1_500_000  # In the bounding box.
_HALF_NEIGHBOURHOOD = np.array([step for step in itertools.product((-1, 0, 1), repeat=3) if step > (0, 0, 0)], np.int64)


class Voxels:
    """About `count` voxels of side `size` m, whose (n, 3) `centres` are inside the mesh."""

    def __init__(self, vertices: Array, triangles: Array, count: int) -> None:
        interior = Interior(vertices, triangles)
        sides = np.ptp(interior.vertices, axis=0) if len(interior.triangles) else np.zeros(3)
        if not sides.all() or interior.signed_volume <= 1e-12 * sides.max() ** 3:
            raise PliantError("The mesh encloses no volume. Give it some thickness, with a Solidify modifier for one.")
        self.size = float(np.cbrt(max(interior.signed_volume / count, sides.prod() / _MOST_CELLS)))
        shape = [math.ceil(side / self.size) + 2 for side in sides]
        cells = np.indices(shape, np.int64).reshape(3, -1).T
        centres = interior.vertices.min(axis=0) + sides / 2 + self.size * (cells - (np.array(shape, np.int64) - 1) / 2)
        inside = interior.contains(centres)
        if not inside.any():
            raise PliantError("The mesh is too thin for its length to have an inside. Give it more thickness.")
        self.centres = centres[inside]
        self._cells = cells[inside]
        self._indices = np.where(inside, np.cumsum(inside, dtype=np.int64) - 1, -1).reshape(shape)
        self._tree = cKDTree(self.centres)

    def depths(self) -> Array:
        """(n,) distances to the surface. Faces that are buried in overlapping parts do not count."""
        return self.size * (ndimage.distance_transform_edt(self._indices >= 0)[tuple(self._cells.T)] - 0.5)

    def neighbours(self, *, diagonal: bool) -> tuple[Array, Array]:
        """Both ends of each pair of voxels that share a face, or with `diagonal` at least a corner."""
        steps = _HALF_NEIGHBOURHOOD if diagonal else np.eye(3, dtype=np.int64)
        beside = np.pad(self._indices, 1, constant_values=-1)[tuple((self._cells[:, None] + steps + 1).T)]
        return np.nonzero(beside >= 0)[1], beside[beside >= 0]

    def nearest(self, points: Array) -> Array:
        """The index of the voxel nearest to each point."""
        return self._tree.query(points)[1]
