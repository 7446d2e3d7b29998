"""Bounding volume hierarchies (BVH) of axis-aligned boxes, built once and queried many times."""

from functools import cached_property

import numpy as np

from ...core.checks import Array
from . import bvh_kernels

_DIPOLE_RANGE = 2.5  # In radii of the node.


class Bvh:
    """A BVH over triangles or tets, as in `bvh_kernels`. `order` gives the input row of each item in `corners`."""

    def __init__(self, points: Array, items: Array) -> None:
        centres = np.ascontiguousarray(sum(points.take(column, axis=0) for column in items.T), np.float64)
        self.order = np.arange(len(items), dtype=np.int32)
        nodes = np.zeros((2 * len(items), 3), np.int32)
        self.nodes = nodes[: bvh_kernels.build_nodes(centres, self.order, nodes)].copy()
        self.stack = np.empty(bvh_kernels.STACK_SIZE, np.int64)
        self.refit(points, items)

    def refit(self, points: Array, items: Array) -> None:
        """Moves the same items to new points. The hierarchy stays, so queries slow down if neighbours part."""
        self.corners = contiguous_float64(points.take(items.take(self.order, axis=0), axis=0).reshape(len(items), -1))
        self.boxes = np.empty((len(self.nodes), 6))
        bvh_kernels.fit_boxes(self.corners, self.nodes, self.boxes)


class TriangleBvh(Bvh):
    """A BVH over at least one triangle. Points and directions are (p, 3)."""

    def refit(self, points: Array, items: Array) -> None:
        super().refit(points, items)
        vars(self).pop("_dipoles", None)

    def closest(self, points: Array) -> tuple[Array, Array, Array]:
        """Each point's closest triangle (p,), the barycentric weights there (p, 3) and the distance (p,)."""
        items, found = np.empty(len(points), np.int32), np.empty((len(points), 4))
        bvh_kernels.find_closest(
            self.boxes, self.nodes, self.corners, contiguous_float64(points), self.stack, items, found
        )
        return self.order[items], found[:, :3].copy(), found[:, 3].copy()

    def crossings(self, points: Array) -> Array:
        """(p,) the integer winding number of a closed mesh, from the signed crossings of a ray along z."""
        counts = np.zeros(len(points), np.int32)
        bvh_kernels.count_crossings(
            self.boxes, self.nodes, self.corners, contiguous_float64(points), 2, self.stack, counts
        )
        return counts

    def winding_numbers(self, points: Array) -> Array:
        """(p,) the generalised winding number of any mesh, to a few hundredths."""
        result = np.empty(len(points))
        bvh_kernels.sum_solid_angles(
            self.nodes, self.corners, self._dipoles, contiguous_float64(points), self.stack, result
        )
        return result

    def back_face_distances(self, origins: Array, directions: Array, limit: float) -> Array:
        """Casts rays at back faces: (p,) how many times its direction each goes to the first, up to `limit`."""
        distances = np.full(len(origins), float(limit))
        rays = contiguous_float64(origins), contiguous_float64(directions)
        bvh_kernels.cast_rays(self.boxes, self.nodes, self.corners, *rays, self.stack, distances)
        return distances

    @cached_property
    def _dipoles(self) -> Array:
        a, b, c = self.corners.reshape(-1, 3, 3).transpose(1, 0, 2)
        vectors = np.cross(b - a, c - a) / 2
        areas = np.linalg.norm(vectors, axis=1, keepdims=True)
        origin = self.boxes[0, :3]
        moments = np.hstack([areas * ((a + b + c) / 3 - origin), vectors, areas])
        prefix_sums = np.vstack([np.zeros(7), np.cumsum(moments, axis=0, dtype=np.float64)])
        sums = prefix_sums[self.nodes[:, bvh_kernels.END_ITEM]] - prefix_sums[self.nodes[:, bvh_kernels.FIRST_ITEM]]
        lower, upper = self.boxes[:, :3], self.boxes[:, 3:]
        centres = np.clip(origin + sums[:, :3] / np.maximum(sums[:, 6:], 1e-100), lower, upper)
        radii_squared = (np.maximum(centres - lower, upper - centres) ** 2).sum(axis=1)
        return np.column_stack([centres, sums[:, 3:6], _DIPOLE_RANGE**2 * radii_squared])


def contiguous_float64(values: Array) -> Array:
    """Writable C-ordered float64, the one layout that the kernels are compiled for."""
    return np.require(values, np.float64, ["C", "W"])
