"""The accelerations of a fluid that vary from place to place: force fields, and the mouse."""

from typing import TYPE_CHECKING

import numpy as np

from ..core.checks import Array
from ..core.field import Field
from ..core.protocol import Substep
from .grid.mac_grid import MacGrid
from .stirrer import Stirrer

if TYPE_CHECKING:
    from ..core.world import World


class ExternalForces:
    """Those of one substep. `are_present` is false if there are none, so that their field need not be touched."""

    def __init__(self, grid: MacGrid, stirrer: Stirrer, world: "World", substep: Substep) -> None:
        self._grid, self._stirrer, self._world, self._substep = grid, stirrer, world, substep
        self.has_fields = bool(world.things(Field))
        self.are_present = self.has_fields or stirrer.is_held

    def add_to(self, delta_v: Array, flow: Array, fractions: Array) -> None:
        """Add their changes of velocity at the cell centres. Fields act where the plane `fractions` is not zero."""
        grid, stirrer, substep = self._grid, self._stirrer, self._substep
        faces, changes = flow.reshape(len(flow), -1), delta_v.reshape(len(delta_v), -1)

        def velocities(cells: Array) -> Array:
            return np.column_stack([faces[k, cells] + faces[k, cells + grid.strides[k]] for k in range(3)]) / 2

        if self.has_fields and len(cells := np.flatnonzero(fractions)):
            changes[:3, cells] += self.field_delta_v(grid.centres(cells), velocities(cells)).T
        if stirrer.is_held:
            cells, weights = stirrer.blend_weights(substep.end, substep.dt)
            changes[:3, cells] += (stirrer.velocity(self._world.dt) - velocities(cells)).T * weights

    def field_delta_v(self, positions: Array, velocities: Array) -> Array:
        """What force fields add to (n, 3) velocities along the box's axes, at positions in cells."""
        grid, substep = self._grid, self._substep
        points, moving = grid.to_world(positions), velocities @ grid.rotation.T
        accelerations = self._world.field_acceleration(points, moving, substep.time, dt=substep.dt)
        return np.zeros(points.shape) if accelerations is None else accelerations @ grid.rotation * substep.dt
