"""Planes that hold back a collider's vertices, for contact alone, where it would crush a body to nothing.

The body stays whole and on its own side, hidden in the collider that is seen, until that draws back.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.checks import Array


class Stops(NamedTuple):
    """s vertices of a `CollisionMesh`, each kept to normal · position ≤ limit."""

    vertices: Array  # (s,) int64
    normals: Array  # (s, 3), the way that each presses
    limits: Array  # (s,) m
    speeds: Array  # (s,) m/s at which the limits give way, once the body is out of the pinch
    thinness: Array  # (s,) what was left of the body's thickness there, as a fraction
    bodies: Array  # (s,) int64, the world's number for that body

    def select(self, rows: Array) -> "Stops":
        return Stops(*(column[rows] for column in self))

    @classmethod
    def joined(cls, groups: Sequence["Stops"]) -> "Stops":
        filled = [group for group in groups if len(group.vertices)]
        return cls(*map(np.concatenate, zip(*filled, strict=True))) if filled else NO_STOPS

    def after(self, dt: float) -> "Stops":
        return self._replace(limits=self.limits + dt * self.speeds)

    def overshoots(self, positions: Array) -> Array:
        """(s,) in m, how far these (s, 3) positions of the vertices are past their planes."""
        return np.einsum("sd,sd->s", positions, self.normals) - self.limits

    def hold_back(self, positions: Array) -> None:
        """Move the mesh's (v, 3) `positions` back to the planes. Of a vertex's stops, the most overshot acts."""
        overshoots = np.maximum(self.overshoots(positions[self.vertices]), 0)
        order = np.argsort(overshoots, kind="stable")
        positions[self.vertices[order]] -= (overshoots[:, None] * self.normals)[order]


NO_STOPS = Stops(np.zeros(0, np.int64), np.zeros((0, 3)), np.zeros(0), np.zeros(0), np.zeros(0), np.zeros(0, np.int64))
