"""Pins, goals and the mouse, as constraints on particles. Indices are in the user's order."""

import numpy as np

from ..core.checks import Array
from ..core.protocol import State, Substep
from ..scene.targets import Grab, Targets, spring
from .contact.constraints import ParticleConstraints
from .grid.nodes import NodeGrid

_PIN_RECOVERY = 0.2  # Baumgarte's share: how much of a rigid pin's distance from its target a substep closes.
_GRAB_RADIUS = 0.12  # Of the body's size.


def grab_weights(point: Array, positions: Array, spacing: float) -> Array:
    """An even ball round the particle nearest to `point`."""
    nearest = positions[((positions - point) ** 2).sum(axis=1).argmin()]
    radius = max(_GRAB_RADIUS * float(np.linalg.norm(np.ptp(positions, axis=0))), 3 * spacing)
    within = ((positions - nearest) ** 2).sum(axis=1) <= radius**2
    return within / np.count_nonzero(within)


def pin_speed(targets: Targets, step: float) -> float:
    """Of the fastest pin, in m/s, over a step of this length."""
    return targets.travel(targets.pinned) / step if targets.moving else 0.0


def apply_springs(
    targets: Targets, grid: NodeGrid, substep: Substep, pin_strength: float, goal_strength: float
) -> None:
    """Goals, soft pins and the mouse. Pins and the mouse carry the whole body, however little of it they hold."""
    particles, dt = grid.particles, substep.dt

    def pull(indices: Array, strength: Array | float, load: float) -> None:
        slots, (stiffness, shares) = particles.slots[indices], spring(strength, dt)
        moves = targets.relaxing_moves(particles.positions_at(slots), shares, substep, indices)
        compliance = np.minimum(1 / (load * stiffness * dt**2), 1e20)
        ParticleConstraints.bilateral(slots, moves / dt, None, compliance=compliance).solve(grid, dt)

    if len(targets.goal) and goal_strength and targets.goal.any():
        indices = np.flatnonzero(targets.goal)
        pull(indices, targets.goal[indices] * goal_strength, 1.0)
    if len(targets.pinned) and 0 < pin_strength < 1:
        pull(targets.pinned, pin_strength, particles.count / len(targets.pinned))
    if targets.grab is not None and len(targets.grab.indices):
        slots = particles.slots[targets.grab.indices]
        stiffness, move = targets.grab.spring(particles.positions_at(slots).mean(axis=0), dt)
        compliance = len(slots) / (particles.count * stiffness * dt**2)
        ParticleConstraints.bilateral(slots, move / dt, None, compliance=compliance).solve(grid, dt)


def apply_rigid_pins(targets: Targets, grid: NodeGrid, substep: Substep) -> None:
    """They move with the grid like any particle: put straight on target, they would slip in it."""
    particles = grid.particles
    slots = particles.slots[targets.pinned]
    before, after = targets.at(substep.start, targets.pinned), targets.at(substep.end, targets.pinned)
    closing = _PIN_RECOVERY * (before - particles.positions_at(slots))
    most = _PIN_RECOVERY * particles.cell
    closing *= most / np.maximum(np.linalg.norm(closing, axis=1, keepdims=True), most)
    ParticleConstraints.bilateral(slots, (after - before + closing) / substep.dt, "pin_forces").solve(grid, substep.dt)


def state_of(targets: Targets) -> State:
    grab = targets.grab or Grab(np.zeros(0), np.zeros(3), np.zeros(3))
    return targets.state() | {
        "pinned": targets.pinned.copy(),
        "grabbed": grab.indices.astype(np.int32),
        "grab_target": grab.target.copy(),
        "grab_offset": grab.offset.copy(),
        "flags": np.array([targets.animated, targets.grab is not None]),
    }


def restore(targets: Targets, state: State, particle_count: int) -> None:
    targets.restore(state)
    targets.pinned, targets.grab = state["pinned"].copy(), None
    targets.animated, is_grabbed = state["flags"].tolist()
    if is_grabbed:
        weights = np.bincount(state["grabbed"], minlength=particle_count) / max(len(state["grabbed"]), 1)
        targets.grab = Grab(weights, state["grab_target"].copy(), state["grab_offset"].copy())
