"""A mesh that catches the particles whose paths meet it."""

import numpy as np

from ...core.checks import Array
from ...geometry.queries.sweeps import NEVER, MovingInterior, first_crossings
from ...scene.collider import Collider

_SHEET_REACH = (
    0.75  # In spacings. Particles rest half of one above a floor, and so never cross a sheet that lies on it.
)


class Sink:
    """`mesh` moves as a collider does. One that `takes_outside` catches what is outside it instead."""

    def __init__(self, vertices: Array, triangles: Array) -> None:
        self.mesh, self.takes_outside = Collider(vertices, triangles), False
        self._interior = MovingInterior(self.mesh.triangles)
        self._posed = self._interior.at(self.mesh.vertices)

    def catches(self, starts: Array, ends: Array, first: float, last: float, spacing: float) -> Array:
        """(n,) for particles that went from `starts` to `ends`, in m, between two fractions of the step."""
        before, after, reach = self.mesh.vertices_at(first), self.mesh.vertices_at(last), _SHEET_REACH * spacing
        lower, upper = np.minimum(before, after).min(axis=0) - reach, np.maximum(before, after).max(axis=0) + reach
        near = np.flatnonzero(((np.maximum(starts, ends) >= lower) & (np.minimum(starts, ends) <= upper)).all(axis=1))
        caught = np.full(len(ends), self.takes_outside)
        if not len(near):
            return caught
        if self._posed.vertices is not after:
            self._posed = self._interior.at(after)
        posed, starts, ends = self._posed, starts[near], ends[near]
        is_inside = posed.contains(ends)
        if self.takes_outside:
            caught[near] = ~is_inside
            return caught
        caught[near] = is_inside | (first_crossings(before, after, self.mesh.triangles, starts, ends) < NEVER)
        if len(posed.caps):
            caught[near] |= posed.tree.closest(ends)[2] < reach
        return caught
