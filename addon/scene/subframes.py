"""Finds how things turn between two frames, where the poses at those frames do not tell.

Whatever moved is looked at once between the frames. If it is off the arc that the engine would take, as a fan is that
turns half a turn or more, poses are read at ever finer subframes until the way through them passes that probe.
"""

import math
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING

import numpy as np
from bpy.types import Scene

from ...solvers.core.checks import Array
from ...solvers.core.errors import PliantError
from .stage import Move, Stage
from .staging import stepping

if TYPE_CHECKING:
    from ...solvers.core.world import World

_PROBE = (3 - math.sqrt(5)) / 2  # The golden section of a frame: whole turns never bring a thing back by then.
_JUST_BEFORE = -1 / 128  # Of a frame, where the speed that it came in with is read.
_MOST_LEGS = 32
_MOST_POINTS = 20_000_000  # In all the poses of one move.
_TOLERANCE = 2e-3  # Of a thing's size.
_SLIGHT_TURN = 0.02  # rad
_DOUBTFUL_TURN = 2.5  # rad
_UNSEEN = (
    "may turn too fast to follow",
    ": with Blender's own simulations in the scene, it takes the shortest way to each frame. Raise the frame rate.",
)
_TOO_FAST = "turns too fast to follow", ", and so takes the shortest way. Slow it, or raise the frame rate."
_FLIPS = (
    "suddenly spins round",
    ". That looks like a flip in its rotation keys, so it takes the shortest way. If the spin is meant, ease into it.",
)
# It yields the fractions of the step that it wants poses at, and returns a notice or None.
Search = Generator[float, Array, tuple[str, str] | None]


class Subframes:
    """Looks between the frames of one run."""

    def __init__(self, stage: Stage, world: "World", scene: Scene) -> None:
        self._stage, self._world = stage, world
        self._can_look = not (stage.in_place and stepping.has_simulations(scene))
        self._angles: dict[str, Array] = {}

    def refining(self, first_frame: int) -> Iterator[None]:
        """Give `via` poses to those of the stage's `moves`, from `first_frame`, that need them."""
        stage = self._stage
        if not stage.moves or stage.frame <= first_frame:
            return
        if not self._can_look:
            self._name_fast_turns()
            return
        yield from self._searching(first_frame, stage.frame - first_frame)
        if stage.in_place:
            stage.depsgraph.update()  # Blender's rigid bodies go on only from the frame before.

    def _searching(self, first_frame: int, frames: int) -> Iterator[None]:
        """The searches share each evaluation of the scene."""
        waiting = [(move, search := _search(move), next(search)) for move in self._stage.moves]
        while waiting:
            fraction = next((wanted for _, _, wanted in waiting if wanted > 0), _JUST_BEFORE)
            served = [(move, search) for move, search, wanted in waiting if wanted == fraction]
            waiting = [entry for entry in waiting if entry[2] != fraction]
            with self._stage.between_frames(first_frame + fraction * frames):
                poses = [_read(move) for move, _ in served]
            for (move, search), pose in zip(served, poses, strict=True):
                try:
                    if pose is not None:
                        waiting.append((move, search, search.send(pose)))
                except StopIteration as done:
                    if done.value:
                        self._notify(move, *done.value)
            yield

    def _name_fast_turns(self) -> None:
        """Judge by the two poses, and by the Euler angles of each object and its parents."""
        from ...solvers.scene.trajectory import Trajectory

        for move in self._stage.moves:
            obj, angles = self._stage.scene.objects.get(move.name), np.zeros(3)
            while obj is not None:
                angles, obj = angles + np.array(obj.rotation_euler), obj.parent
            jump, self._angles[move.name] = np.abs(angles - self._angles.get(move.name, angles)).max(), angles
            if max(jump, Trajectory([move.start, move.end], move.parts).turn) > _DOUBTFUL_TURN:
                self._notify(move, *_UNSEEN)

    def _notify(self, move: Move, event: str, sequel: str) -> None:
        self._world.notify(f'"{move.name}" {event}', self._world.time + self._world.dt, sequel)


def _read(move: Move) -> Array | None:
    """None if the mesh is another one at this subframe. It then goes from frame to frame as it would have."""
    try:
        pose = move.read()
    except PliantError:
        return None
    return pose if pose is not None and pose.shape == move.end.shape else None


def _search(move: Move) -> Search:
    start, end = move.start, move.end
    probe = yield _PROBE
    tolerance = _TOLERANCE * max(float(np.ptp(column)) for column in end.T)
    if _lies_on_chords(start, end, probe, tolerance):
        return None
    from ...solvers.scene.trajectory import Trajectory

    poses, parts = [start, end], move.parts
    way = Trajectory(poses, parts)
    if np.abs(way.at(_PROBE) - probe).max() <= tolerance:
        return None
    if max(way.turn, Trajectory([start, probe], parts).turn) < _SLIGHT_TURN:
        return None
    while (legs := 2 * (len(poses) - 1)) <= _MOST_LEGS and legs * len(start) <= _MOST_POINTS:
        for leg in range(1, legs, 2):
            poses.insert(leg, (yield leg / legs))
        way = Trajectory(poses, parts)
        if Trajectory([way.at(_PROBE), probe], parts).turn < _SLIGHT_TURN:
            break
    else:
        return _TOO_FAST
    if way.turn > math.pi:
        earlier_turn = Trajectory([(yield _JUST_BEFORE), start], parts).turn / -_JUST_BEFORE
        if 0 < earlier_turn < way.turn - math.pi:
            return _FLIPS
    move.take_via(via=poses[1:-1])
    return None


def _lies_on_chords(start: Array, end: Array, probe: Array, tolerance: float) -> bool:
    """As a translation does, a pose that is held until the next key, and a cache that has whole frames only."""
    chords, moves = end - start, probe - start
    share = np.einsum("nd,nd->", chords, moves) / max(np.einsum("nd,nd->", chords, chords), 1e-300)
    return bool(np.abs(moves - min(max(share, 0), 1) * chords).max() <= tolerance)
