"""The grip of a nozzle on the material that has just left it, from which a thread hangs."""

import numpy as np
from scipy.spatial import cKDTree

from ...core.checks import Array
from ...core.protocol import State, Substep
from ..contact.constraints import ParticleConstraints
from ..contact.rows import FRICTION, NORMAL
from ..grid.nodes import NodeGrid

_NO_SLIP = 100.0  # A coefficient of friction.
# Columns of a held particle's row: its velocity in m/s, the way back into the nozzle, and the time of its release in s.
_VELOCITY, _UPSTREAM, _RELEASE = slice(0, 3), slice(3, 6), 6


class NozzleHold:
    """Keeps particles from outrunning their stream. It never pushes them, so a full space stops the stream."""

    def __init__(self) -> None:
        self._ids, self._rows = np.zeros(0, np.int64), np.zeros((0, 7))
        self._indices = self._ids

    def __bool__(self) -> bool:
        return bool(len(self._ids))

    def add(self, ids: Array, velocities: Array, upstream: Array, releases: Array) -> None:
        self._ids = np.concatenate([self._ids, ids])
        self._rows = np.vstack([self._rows, np.column_stack([velocities, upstream, releases])])

    def steer(self, positions: Array, places: Array, velocities: Array, upstream: Array) -> None:
        """Give each the motion of the nearest of the latest births, at `places`. `positions` are the whole body's."""
        if self and len(places):
            nearest = cKDTree(places).query(positions[self._indices])[1]
            self._rows[:, _VELOCITY], self._rows[:, _UPSTREAM] = velocities[nearest], upstream[nearest]

    def find(self, ids: Array, time: float) -> None:
        """Find them among the body's `ids`, and forget those that are gone or released."""
        indices = np.searchsorted(ids, self._ids)
        kept = (indices < len(ids)) & (self._rows[:, _RELEASE] > time)
        kept[kept] = ids[indices[kept]] == self._ids[kept]
        self._ids, self._rows, self._indices = self._ids[kept], self._rows[kept], indices[kept]

    def apply(self, grid: NodeGrid, substep: Substep) -> None:
        if (is_held := self._rows[:, _RELEASE] > substep.time).any():
            rows, slots = self._rows[is_held], grid.particles.slots[self._indices[is_held]]
            contacts = ParticleConstraints.bilateral(slots, rows[:, _VELOCITY], None)
            contacts.rows[:, NORMAL : NORMAL + 3], contacts.rows[:, FRICTION] = rows[:, _UPSTREAM], _NO_SLIP
            contacts.solve(grid, substep.dt)

    def state(self) -> State:
        return {"ids": self._ids.copy(), "rows": self._rows.copy()} if self else {}

    def restore(self, state: State) -> None:
        self._ids, self._rows = state.get("ids", self._ids[:0]).copy(), state.get("rows", self._rows[:0]).copy()
