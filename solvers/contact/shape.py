"""A body's collision surface, and how it follows the body's control points."""

from dataclasses import dataclass, replace

import numpy as np

from ..core.checks import Array
from ..kernels.jit import lean_kernel


@dataclass(eq=False)
class ContactShape:
    """Triangles whose v vertices are each a weighted sum of four control points.

    Each vertex also has an *inner point*, a little way into the material behind it. For `detail`, which has no
    triangles to keep it from crossing, that tells which side of a surface it belongs on.
    """

    triangles: Array  # (t, 3) int32
    control_points: Array  # (v, 4) int32
    weights: Array  # (v, 4), rows sum to one
    inner_weights: Array  # (v, 4), the inner points from the same control points
    size: float  # m; the body's extent, which scales the contact gap
    links: Array | None = None  # (v,) int32 for rigid surfaces; a link never touches itself
    ignored_links: Array | None = None  # (k, 2) int32, further pairs of links that never touch
    detail: "ContactShape | None" = None  # more points of the visible surface, for colliders and rigid links only
    rest: Array | None = None  # (v, 3) m, a soft surface's vertices at rest

    def apply(self, control_points: Array) -> Array:
        """(c, 3) positions or velocities → (v, 3)."""
        return np.einsum("vk,vkd->vd", self.weights, control_points[self.control_points])

    def transformed(self, matrix: Array) -> "ContactShape":
        """That of a soft body's copy under a (4, 4) affine `matrix`, which leaves all weights as they are."""
        assert self.rest is not None
        rest, detail = self.rest @ matrix[:3, :3].T + matrix[:3, 3], self.detail and self.detail.transformed(matrix)
        return replace(self, rest=rest, size=float(np.ptp(rest, axis=0).max()), detail=detail)

    def bounds(self, control_points: Array) -> Array:
        """(2, 3): the least and the greatest of what `apply` gives, or of the control points if it has no vertices."""
        if not len(self.weights):
            return np.array([control_points.min(axis=0), control_points.max(axis=0)])
        box = np.empty((2, 3))
        _bounds(self.control_points, self.weights, control_points, box)
        return box

    def apply_transpose(self, forces: Array, control_point_count: int) -> Array:
        """(v, 3) forces or impulses → (c, 3)."""
        contributions = (self.weights[:, :, None] * forces[:, None, :]).reshape(-1, 3)
        return np.stack(
            [np.bincount(self.control_points.ravel(), column, control_point_count) for column in contributions.T],
            axis=1,
        )


@lean_kernel
def _bounds(indices: Array, weights: Array, values: Array, box: Array) -> None:
    for axis in range(3):
        lower, upper = np.inf, -np.inf
        for vertex in range(len(indices)):
            total = 0.0
            for k in range(4):
                total += weights[vertex, k] * values[np.uint64(indices[vertex, k]), axis]
            lower, upper = min(lower, total), max(upper, total)
        box[0, axis], box[1, axis] = lower, upper
