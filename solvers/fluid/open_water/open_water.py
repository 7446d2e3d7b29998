"""`OpenWater`, as its users see it, and its part in a liquid's substep."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ...core import checks
from ...core.checks import Array, Checked, Strict
from ...core.errors import PliantError
from ...core.protocol import State, nest, unnest
from ...scene.collider import Collider
from ..boundaries.walls import Side, Walls
from ..coupling.coupled_body import CoupledBody
from ..grid.layout import PAD
from ..grid.mac_grid import MacGrid
from ..substep import FluidSubstep
from . import lattice, zone
from .boundary import SeaBoundary
from .edge_volumes import gather_at_edges
from .faults import faults, tilt
from .shoal import Shoal, ground_heights
from .side import WaterSide
from .waves import COMPONENTS, Sea, SeaState

if TYPE_CHECKING:
    from ...core.world import World

UPRIGHT_SIDES = 4
_LEAST_GRAVITY = 1e-6  # m/s². With less there is no level to keep, and the sides are walls.


class OpenWater(Strict):
    """The sea that lies behind a liquid's "water" sides. Every attribute may be changed between steps."""

    level = Checked(checks.number)
    """The world's z of still water, in m. It is kept to the nearest half cell. A change flows in by the sides."""
    wave_height = Checked(checks.non_negative)
    """From trough to crest, in m. For an irregular sea it is the root mean square of that. The default is 0."""
    wave_length = Checked(checks.positive)
    """From crest to crest, in m. It should span 20 cells or more. The default is half of the box's longest side."""
    wave_direction = Checked(checks.number)
    """Where the waves go, in rad from the world's +x toward its +y. The default is 0."""
    irregularity = Checked(checks.fraction)
    """The share of the waves' energy, from 0 to 1, that has other lengths and directions. The default is 0."""
    current = Checked(partial(checks.shaped, shape=(2,)))
    """The (2,) velocity of all the water along the world's x and y, in m/s. The default is none."""

    def __init__(self, grid: MacGrid, walls: Walls, level: float, owner: str) -> None:
        if message := tilt(owner, grid.rotation):
            raise PliantError(message)
        self._grid, self._owner = grid, owner
        self.level, self.wave_height, self.wave_length = level, 0.0, float((grid.upper - grid.lower).max()) / 2
        self.wave_direction, self.irregularity, self.current = 0.0, 0.0, np.zeros(2)
        # Still water is still only if its top layer of particles is whole.
        depth = self.level - grid.lower[2]
        self._bed = self.level - round(2 * depth / grid.spacing[2]) * grid.spacing[2] / 2
        self._all_sides = [WaterSide(grid, walls, index) for index in range(UPRIGHT_SIDES)]
        self._sides: list[WaterSide] = []
        self._phases, self._given_current, self._has_started = np.zeros(COMPONENTS), np.zeros(2), False
        self._first_state, self._drift = self._sea_state(), np.full(2, lattice.NUDGE)
        self._shoal: Shoal | None = None

    @property
    def name(self) -> str:
        return f"{self._owner}'s open water"

    def _sea_state(self) -> SeaState:
        grid = self._grid
        depth = float(np.clip(self.level - self._bed, 0, grid.upper[2] - grid.lower[2]))
        waves = self.wave_height, self.wave_length, self.wave_direction, self.irregularity
        return SeaState(depth, *waves, self.current).along(grid.rotation)

    def particle_count(self) -> int:
        """About how many fill the box."""
        return 4 * math.prod(self._grid.counts[:2]) * lattice.row_count(self._grid, self._sea_state().depth)

    def _sea_of(self, state: SeaState, gravity: float) -> Sea:
        return replace(state.sea(self._phases, gravity), fade=self._shoal.fade(state) if self._shoal else None)

    def find_ground(self, colliders: Sequence[Collider]) -> bool:
        """Look for shoals, unless the sea has started. Tells whether `first_particles` have changed."""
        if self._has_started or self._shoal:
            return False
        if (heights := ground_heights(self._grid, colliders, self._first_state.depth)) is None:
            return False
        self._shoal = Shoal(self._grid, heights)
        return self._first_state.height > 0

    def first_particles(self) -> Iterator[tuple[Array, Array]]:
        """Their (n, 3) positions in cells, and the current. The waves' speeds follow once gravity is known."""
        state = self._first_state = self._first_state if self._shoal else self._sea_state()
        self._given_current = state.current
        for positions in lattice.particles(self._grid, self._sea_of(state, 1.0)):
            yield positions, np.append(state.current, 0)

    def notify_faults(self, world: "World", sides: Sequence[Side]) -> None:
        grid, kinds = self._grid, [side.kind for side in sides[:UPRIGHT_SIDES]]
        for event, sequel in faults(self._owner, self._sea_state(), grid.upper - grid.lower, grid.cell, kinds):
            world.notify(event, world.time, sequel)

    def speed(self, gravity: float) -> float:
        """About the greatest that its waves and current have, in m/s."""
        return self._sea_state().sea(self._phases, gravity).speed

    def begin_substep(self, step: FluidSubstep, sides: Sequence[Side]) -> None:
        self._dt, self._gravity, self._state = step.dt, max(-float(step.gravity[2]), 0.0), self._sea_state()
        self._sea = self._sea_of(self._state, self._gravity)
        is_on = self._gravity > _LEAST_GRAVITY
        self._sides = [each for each in self._all_sides if is_on and sides[each.index].kind == "water"]

    def gather_volumes(self, positions: Array, gathered: Array) -> None:
        """Measure again, in the plane `gathered`, the cells along its sides. `positions` are (n, 4), in cells."""
        is_water = np.zeros(UPRIGHT_SIDES, bool)
        for side in self._sides:
            side.clear(gathered)
            is_water[side.index] = True
        gather_at_edges(positions, np.array(self._grid.counts, np.int64), is_water, gathered)

    @property
    def current_in_box(self) -> Array:
        """(2,) in m/s along the box's axes, during this substep."""
        return self._state.current

    def take_current_change(self) -> Array:
        """(3,) in m/s. It acts on all the water at once: let in by the sides, it would come as a surge."""
        change, self._given_current = self._state.current - self._given_current, self._state.current
        return np.append(change, 0)

    def relax(self, flow: Array, markers: Array) -> None:
        """Act on the velocities that the particles gave the grid, which are those of half a substep ago."""
        if not self._has_started and self._first_state.height:
            first = self._sea_of(self._first_state, self._gravity)
            zone.add_waves(self._grid, first.later(-self._dt / 2), flow, markers)
        earlier = replace(self._sea.later(-self._dt / 2), current=self._given_current)
        for side in self._sides:
            zone.relax(self._grid, earlier, side, flow, markers, self._dt)

    def boundaries(self, flow: Array, wet: Sequence[CoupledBody]) -> list[SeaBoundary]:
        """Its term in the pressure solve, if it has one."""
        for side in self._sides:
            side.begin_substep(self._sea, flow, self._dt)
        return [SeaBoundary(self._grid, self._sides, wet)] if any(len(side.cells) for side in self._sides) else []

    def end_solve(self, flow: Array) -> None:
        for side in self._sides:
            side.end_solve(self._sea, flow, self._dt)

    def end_substep(self) -> tuple[Array, Array]:
        """The (n, 3) positions in cells and velocities of the particles that have come in."""
        grid, found = self._grid, [(np.zeros((0, 3)), np.zeros((0, 3)))]
        self._drift = (self._drift + self._dt * self._state.current / grid.spacing[:2]) % 0.5
        for side in self._sides:
            positions, velocities = side.arrivals(self._sea, self._drift, self._dt)
            # What comes in by a corner belongs to the side across x.
            before = positions[:, 0] - PAD - self._dt * velocities[:, 0] / grid.spacing[0]
            is_own = np.ones(len(before), bool)
            for other in (each for each in self._sides if each.axis < side.axis):
                is_own &= before < grid.counts[0] if other.sign > 0 else before > 0
            found.append((positions[is_own], velocities[is_own]))
        self._phases = (self._phases + self._dt * self._state.phase_rates(self._gravity)) % math.tau
        self._has_started = True
        return np.vstack([each[0] for each in found]), np.vstack([each[1] for each in found])

    def state(self) -> State:
        state = {
            "phases": self._phases.copy(),
            "given current": self._given_current.copy(),
            "drift": self._drift.copy(),
            "started": np.array(self._has_started),
        }
        for side in self._all_sides:
            state |= nest(str(side.index), side.state())
        return state | ({"ground": self._shoal.heights.copy()} if self._shoal else {})

    def restore(self, state: State) -> None:
        self._phases, self._given_current = state["phases"].copy(), state["given current"].copy()
        self._has_started, self._drift = bool(state["started"]), state["drift"].copy()
        self._shoal = (
            Shoal(self._grid, state["ground"].reshape(self._grid.counts[1::-1])) if "ground" in state else None
        )
        for side in self._all_sides:
            side.restore(unnest(str(side.index), state))
