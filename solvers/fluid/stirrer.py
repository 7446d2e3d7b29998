"""The sphere with which the mouse stirs a fluid."""

import numpy as np

from ..core.checks import Array
from ..core.protocol import State
from .grid.layout import PAD
from .grid.mac_grid import MacGrid

_RADIUS_IN_SIDES, _MIN_RADIUS = 0.08, 2.5
_DRAG_RATE = 60.0  # 1/s, at its centre.


class Stirrer:
    """It travels to the target of `move_to` during each step, and drags the fluid along. Positions are in cells."""

    def __init__(self, grid: MacGrid) -> None:
        self._grid = grid
        self._radius = max(_MIN_RADIUS, _RADIUS_IN_SIDES * max(grid.counts))
        self._path = np.zeros((0, 3))

    @property
    def is_held(self) -> bool:
        return len(self._path) > 0

    def grab(self, position: Array) -> None:
        self._path = np.array([self._clamp(position)] * 2)

    def move_to(self, position: Array) -> None:
        self._path[1] = self._clamp(position)

    def release(self) -> None:
        self._path = self._path[:0]

    def end_step(self) -> None:
        self._path[:1] = self._path[1:]

    def _clamp(self, position: Array) -> Array:
        return np.clip(position, PAD, PAD + np.array(self._grid.counts, np.int64))

    def velocity(self, step: float) -> Array:
        """In m/s along the box's axes. A jerk of the mouse counts for no more than two radii a step."""
        if not self.is_held:
            return np.zeros(3)
        travel = self._path[1] - self._path[0]
        return travel * min(1, 2 * self._radius / max(float(np.linalg.norm(travel)), 1e-9)) * self._grid.spacing / step

    def blend_weights(self, fraction: float, dt: float) -> tuple[Array, Array]:
        """The flat indices of the cells that it covers, and the share of their velocity that it replaces in `dt`."""
        centre = self._path[0] + fraction * (self._path[1] - self._path[0])
        lower, upper = (
            self._clamp(centre - self._radius).astype(np.int64),
            self._clamp(centre + self._radius + 1).astype(np.int64),
        )
        cells = np.indices(tuple(upper - lower), np.int64).reshape(3, -1).T + lower
        depth = np.maximum(1 - ((cells + 0.5 - centre) ** 2).sum(axis=1) / self._radius**2, 0)
        return cells @ self._grid.strides, -np.expm1(-_DRAG_RATE * dt * depth)

    def state(self) -> State:
        return {"path": self._path.copy()}

    def restore(self, state: State) -> None:
        self._path = state["path"].copy()
