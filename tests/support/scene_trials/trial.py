"""Runs a scene under the checker until it rests, fails or runs out of time."""

import math
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pliant.solvers as ps

from .building import build
from .checker import Checker, Fault
from .generator import GRAVITY, Scene

CAUSES = ("crossing", "overlap", "tunnelling", "energy", "not finite", "no rest", "error", "time limit")


class Verdict(NamedTuple):
    """A scene passes if it has no faults. Notices are no fault. Times are CPU seconds."""

    faults: list[Fault]
    notices: list[str]
    frames: int
    seconds: float
    checking_seconds: float

    def __str__(self) -> str:
        outcome = "FAILED, " + "; ".join(map(str, self.faults)) if self.faults else f"at rest in frame {self.frames}"
        return "\n    notice: ".join([outcome, *self.notices])


def run_trial(
    scene: Scene,
    *,
    time_limit: float = math.inf,
    stop_at_fault: bool = True,
    watch: Callable[[ps.World, Checker], None] = lambda world, checker: None,
) -> Verdict:
    """`time_limit` is in CPU seconds, less the checker's. `watch` is called at the start and after each frame."""
    start, checking = time.process_time(), 0.0
    try:
        world, bodies, colliders = build(scene)
    except Exception as error:
        return Verdict([Fault("error", 0, _describe(error))], [], 0, time.process_time() - start, 0.0)
    checker = Checker(bodies, colliders, dt=world.dt, gravity=GRAVITY, rest_time=scene.fall_time)
    watch(world, checker)
    begin, end = scene.motion
    # A ball that has yet to land coasts too, so the window opens once all have fallen and the colliders are still.
    earliest_rest = max(end, scene.fall_time) + scene.fall_time
    while not (checker.faults and stop_at_fault) and "not finite" not in checker.faults:
        for part, collider in zip(scene.parts, colliders, strict=True):
            if part.moves:
                collider.thing.move_to(part.vertices_at((world.time + world.dt - begin) / (end - begin)))
        try:
            late = any(time.process_time() - start - checking > time_limit for _ in world.stepping())
        except Exception as error:
            checker.faults["error"] = Fault("error", checker.frame + 1, _describe(error))
            break
        if late:
            checker.faults["time limit"] = Fault("time limit", checker.frame + 1, f"over {time_limit:g} s")
            break
        paused = time.process_time()
        checker.check()
        at_rest = world.time >= earliest_rest and not checker.restless()
        checking += time.process_time() - paused
        watch(world, checker)
        if at_rest:
            break
        if world.time >= scene.longest_duration:
            restless = checker.restless()
            worst = max(restless, key=restless.get)
            checker.report("no rest", f"{len(restless)} still move, {worst} at {restless[worst]:.2g} times the limit")
            break
    seconds = time.process_time() - start
    return Verdict(list(checker.faults.values()), list(world.notices), checker.frame, seconds, checking)


def _describe(error: Exception) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}: {error}"
