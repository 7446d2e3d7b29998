"""Carries directions with tets: how a small offset at rest is turned and stretched where a mapping's points are."""

import numpy as np

from ..core.checks import Array
from .base import Mapping

_RIDGE = 1e-9  # Keeps the inverse finite where an animation has scaled a part to nothing.


class DeformationGradients:
    """The deformation gradient at each of a mapping's p points. It is averaged at the nodes, so it has no jumps."""

    def __init__(self, mapping: Mapping) -> None:
        self._mapping = mapping
        self._rest_inverses = np.linalg.inv(self._edges(mapping.mesh.points))

    def carry(self, positions: Array, offsets: Array) -> Array:
        """What (p, 3) `offsets` at rest, or one (3,) for all, become when the nodes are at (n, 3) `positions`."""
        return np.einsum("...k,...kd->...d", offsets, self._transposed(positions))

    def carry_back(self, positions: Array, offsets: Array) -> Array:
        """The inverse of `carry`."""
        transposed = self._transposed(positions)
        normal = transposed @ transposed.transpose(0, 2, 1) + _RIDGE * np.eye(3)
        return np.linalg.solve(normal, transposed @ offsets[:, :, None])[:, :, 0]

    def _transposed(self, positions: Array) -> Array:
        """(p, 3, 3), whose row k is what the unit vector along axis k becomes."""
        return self._mapping.tet_values((self._rest_inverses @ self._edges(positions)).reshape(-1, 9)).reshape(-1, 3, 3)

    def _edges(self, positions: Array) -> Array:
        corners = positions[self._mapping.mesh.tets]
        return corners[:, 1:] - corners[:, :1]
