"""The closed sides of a liquid's box, as a collider for bodies."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ...core.checks import Array
from ...core.protocol import Body, State
from ...geometry.primitives import box
from ...geometry.triangles import area_vectors
from ...scene.collider import Collider
from ..boundaries.sides import Side
from ..grid.mac_grid import PASSABLE, MacGrid

if TYPE_CHECKING:
    from ...core.world import World

# How far outside the box they stand, in cells, so that a body as wide as the tank does not jam.
_CLEARANCE = np.array([0.25, 0.25, 0.01])
_TOP = 5
_UNKNOWN, _INSIDE, _OUTSIDE = range(3)


class Tank(Collider):
    """It has no lid. It holds the bodies that start within its sides, or above them, and lets the others pass."""

    def __init__(self, grid: MacGrid, name: str) -> None:
        self._rotation = grid.rotation
        self._lower, self._upper = grid.lower - _CLEARANCE * grid.cell, grid.upper + _CLEARANCE * grid.cell
        corners, self._all_triangles = box(self._lower, self._upper)
        normals = area_vectors(corners, self._all_triangles)
        self._sides = 2 * np.abs(normals).argmax(axis=1) + (normals.sum(axis=1) > 0)
        super().__init__(corners @ grid.rotation.T, self._all_triangles[self._sides != _TOP])
        self.name = f"The tank of {name}"
        self._placements: dict[Body, int] = {}
        self._saved_placements = np.zeros(0, np.int8)
        self._passing: set[Body] = set()

    def update_held_bodies(
        self, world: "World", liquid: Body, bodies: Sequence[Body], sides: Sequence[Side], holds: bool
    ) -> None:
        """Choose which of `bodies` it holds during the next step."""
        is_closed = np.array([side.kind not in PASSABLE and index != _TOP for index, side in enumerate(sides)])
        triangles = self._all_triangles[is_closed[self._sides]]
        if len(triangles) and not np.array_equal(triangles, self.triangles):
            self.replace(self.vertices, triangles)
        known = self._placements or dict(zip(bodies, self._saved_placements.tolist(), strict=False))
        self._placements = {body: known.get(body) or self._classify(body, is_closed) for body in bodies}
        self._saved_placements = np.array(list(self._placements.values()), np.int8)
        held = [body for body in bodies if self._placements[body] == _INSIDE and world.touching(liquid, body)]
        self._passing = set(bodies) - set(held if holds and len(triangles) else ())

    def passes_through(self) -> set[Body]:
        return self._passing

    def _classify(self, body: Body, is_closed: Array) -> int:
        """Where a body is, the first time that it has any points. That decides for good whether it is held."""
        points = body.sample_points() @ self._rotation
        if not len(points):
            return _UNKNOWN
        is_past = np.column_stack([points.min(axis=0) < self._lower, points.max(axis=0) > self._upper]).ravel()
        return _OUTSIDE if (is_past & is_closed).any() else _INSIDE

    def state(self) -> State:
        return super().state() | {"verdicts": self._saved_placements.copy()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._placements, self._saved_placements = {}, state["verdicts"].copy()
