"""Maps particles to a mesh by moving least squares."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.spatial import cKDTree

from ..core import checks
from ..core.checks import Array, Strict
from ..core.errors import PliantError
from ..core.steps import Steps, finished
from .moving_least_squares import fit_weights

_NEIGHBOURS = 32
_POINTS_AT_ONCE = 20_000


class ParticleMapping(Strict):
    """Moves (v, 3) `points`, such as a mesh's vertices, with (n, 3) `particles`. Both are in m, at rest.

    Each point follows the affine motion that best fits the particles near it, so the rest pose and any affine motion
    are exact. The one exception is where the particles lie in a plane or a line: there a point's height above them
    keeps its direction.
    """

    def __init__(self, particles: ArrayLike, points: ArrayLike) -> None:
        finished(self._binding(particles, points))

    @classmethod
    def binding(cls, particles: ArrayLike, points: ArrayLike) -> Steps[Self]:
        """The constructor, in steps."""
        mapping = cls.__new__(cls)
        yield from mapping._binding(particles, points)
        return mapping

    def _binding(self, particles: ArrayLike, points: ArrayLike) -> Steps[None]:
        self._rest = checks.points(particles, "The mapping's particles")
        self._points = checks.points(points, "The mapping's points")
        tree = cKDTree(self._rest)
        count = min(_NEIGHBOURS, len(self._rest))
        self._near = np.empty((len(self._points), count), np.int32)
        distances = np.empty((len(self._points), 3))  # To the nearest particle, the last that counts, and the next.
        for first in range(0, len(self._points), _POINTS_AT_ONCE):
            yield
            batch = slice(first, first + _POINTS_AT_ONCE)
            found, near = tree.query(self._points[batch], np.arange(1, count + 2, dtype=np.int64))
            self._near[batch], distances[batch] = near[:, :count], found[:, [0, -2, -1]]
        gaps = tree.query(self._rest[:: len(self._rest) // 500 + 1], [min(5, count)])[0]
        self._spacing = float(np.median(gaps)) or float(distances[:, 0].max()) or 1.0
        # Weights fade to nothing at the first particle left out, so they vary smoothly from point to point.
        self._radii = np.minimum(distances[:, -1], 2 * distances[:, -2]) + 1e-3 * self._spacing
        yield
        self.refit(self._rest)

    def refit(self, positions: ArrayLike, *, ids: ArrayLike | None = None) -> None:
        """Allow for what has been cut, torn or removed by the time the particles are at (n, 3) `positions`, in m.

        `ids` gives each row's index among the rest particles; higher ids, of particles added since, are ignored. A
        point by a cut stays on the side of its nearest particle, and one whose particles are all gone falls onto the
        nearest that is left. Nothing is remembered from earlier calls.
        """
        now = checks.floats(positions, "The particles' positions")
        every = np.arange(len(self._rest), dtype=np.int64)
        known = every if ids is None else checks.indices(ids, "The particles' ids", 2**31)
        now = checks.shaped(now, "The particles' positions", (len(known), 3))
        original = np.flatnonzero(known < len(self._rest))
        row_of = np.full(len(self._rest), -1, np.int32)
        row_of[known[original]] = original
        rows = row_of[self._near]
        weights, self._offsets = fit_weights(
            self._points, self._rest, self._near, self._radii, now, rows, self._spacing
        )
        orphans = np.flatnonzero(rows.max(axis=1) < 0)
        if not len(original):
            self._offsets[:] = self._points.mean(axis=0)
            self._matrix = sparse.csr_matrix((len(rows), len(now)))
            return
        if len(orphans):
            rows[orphans, 0] = original[cKDTree(self._rest[known[original]]).query(self._points[orphans])[1]]
            weights[orphans, 0] = 1.0
        starts = np.arange(len(rows) + 1, dtype=np.int64) * rows.shape[1]
        self._matrix = sparse.csr_matrix((weights.ravel(), np.maximum(rows, 0).ravel(), starts), (len(rows), len(now)))

    def apply(self, positions: ArrayLike) -> Array:
        """The points' (v, 3) positions in m, from the particles' (n, 3) `positions`.

        After `refit`, give the same particles in the same order.
        """
        shape = (self._matrix.shape[1], 3)
        return self._matrix @ checks.shaped(positions, "The particles' positions", shape) + self._offsets

    def interpolate(self, values: ArrayLike) -> Array:
        """(v, ...) values at the points, from (n,) or (n, k) values such as velocities on the particles."""
        clean = checks.floats(values, "The particles' values")
        if clean.ndim not in (1, 2) or len(clean) != self._matrix.shape[1]:
            raise PliantError(f"The values have shape {clean.shape}. Give a row for each of the particles.")
        return self._matrix @ clean

    def apply_transpose(self, forces: ArrayLike) -> Array:
        """The (n, 3) forces on the particles, in N, that do the same work as (v, 3) `forces` on the points."""
        return self._matrix.T @ checks.shaped(forces, "The forces", self._points.shape)
