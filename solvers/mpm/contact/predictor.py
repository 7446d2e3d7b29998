"""The particles' forces on solids, as a predictor and a corrector."""

from typing import TYPE_CHECKING

import numpy as np

from ...core.checks import Array
from ...core.protocol import Solid, State

if TYPE_CHECKING:
    from ...core.world import World


class ForcePredictor:
    """A solid takes its substep before the particles do, so it takes it under their forces from the substep before.

    The true impulses then replace the predicted ones. So momentum is kept, and a solid that is borne stands still both
    within a substep and between two.
    """

    def __init__(self, world: "World") -> None:
        self._world = world
        self._forces: dict[Solid, Array] = {}  # (v, 3) in N, on the surface
        self._accelerations: dict[Solid, Array] = {}  # (v, 3) in m/s², that they give it
        self._predicted_time = 0.0
        self._of_format_1: State = {}

    def begin_step(self, *, has_particles: bool) -> None:
        """Forget the forces that can no longer act."""
        self._of_format_1 = {}
        solids = set(self._world.things(Solid)) if has_particles and self._forces else ()
        for solid, forces in list(self._forces.items()):
            if solid not in solids or not solid.active or len(solid.surface_velocities()) != len(forces):
                del self._forces[solid], self._accelerations[solid]

    def predict(self, dt: float) -> None:
        """Call before the solids take a substep. If that is retaken in halves, this takes back what was too much."""
        for solid, forces in self._forces.items():
            solid.apply_impulses((dt - self._predicted_time) * forces)
        self._predicted_time = dt

    def accelerations(self, solid: Solid) -> Array | None:
        """(v, 3) in m/s², that the predicted forces give its surface; None if there are none."""
        return self._accelerations.get(solid)

    def correct(self, impulses: dict[Solid, Array]) -> None:
        """Take the true (v, 3) impulses of the substep, in N·s, on the solids that got any."""
        dt, self._predicted_time = self._predicted_time, 0.0
        for solid in self._forces | impulses:
            solid.apply_impulses(np.subtract(impulses.get(solid, 0.0), dt * self._forces.get(solid, 0.0)))
        self._forces = {solid: each / dt for solid, each in impulses.items()}
        self._accelerations = {solid: solid.respond(forces) for solid, forces in self._forces.items()}

    def state(self) -> State:
        state = {key: array.copy() for key, array in self._of_format_1.items()} or {"predicts": np.array(True)}
        for index, solid in enumerate(self._world.things(Solid)):
            if solid in self._forces:
                state[str(index)] = np.stack([self._forces[solid], self._accelerations[solid]])
        return state

    def restore(self, state: State) -> None:
        """Format 1 has velocities in place of the forces, so its first substep goes without a prediction."""
        self._forces, self._accelerations, self._predicted_time = {}, {}, 0.0
        self._of_format_1 = {} if "predicts" in state else {key: array.copy() for key, array in state.items()}
        for index, solid in enumerate(self._world.things(Solid)):
            if "predicts" in state and str(index) in state:
                self._forces[solid], self._accelerations[solid] = state[str(index)].copy()
