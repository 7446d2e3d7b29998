"""The poses and totals of all a run's rigid bodies, which the engine gives far more quickly for all at once."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ....solvers.core.checks import Array

if TYPE_CHECKING:
    from ....solvers.core.world import World
    from ....solvers.rigid.body import RigidBody


class Readings:
    """Of bodies with one link each, as they are when first asked. Call `forget` when they have moved."""

    def __init__(self, world: "World", bodies: list["RigidBody"]) -> None:
        from ....solvers.rigid.islands.ensemble import Ensemble

        self._world, self._ensemble = world, Ensemble(bodies)

    def forget(self) -> None:
        vars(self).pop("poses", None)
        vars(self).pop("totals", None)

    @cached_property
    def poses(self) -> Array:
        """(n, 1, 4, 4), each body's `link_poses()`."""
        return self._ensemble.link_poses()[:, None]

    @cached_property
    def totals(self) -> Array:
        """(n, 5, 3), each body's `Role.totals`."""
        table = self._ensemble.totals()
        mass, volume, kinetic, elastic, gravity_scale = table[:, :5].T
        potential = -gravity_scale * mass * (table[:, 6:9] * self._world.gravity).sum(axis=1)
        time = np.full(len(table), self._world.time)
        return np.column_stack([time, mass, volume, kinetic, elastic, potential, table[:, 6:]]).reshape(-1, 5, 3)
