"""Baking and stepping from scripts and the console."""

from collections.abc import Iterator

import bpy
from bpy.types import Object, Scene

from ...solvers.core.checks import Strict
from ...solvers.core.errors import PliantError
from ...solvers.core.protocol import Thing
from ...solvers.core.world import World
from ..cache import lock, paths
from ..core import units
from ..core.rna import present, scene_or_active
from ..run import jobs
from ..scene import fingerprint
from . import freezing, playback, retention, retiming
from .baking import Bake


def bake(resume: bool = False, *, scene: Scene | None = None) -> list[str]:
    """Bake the scene's frame range, and return the run's notices: warnings that did not stop it.

    The new bake replaces the earlier one. With `resume` it goes on from the last checkpoint, if the scene has not
    changed. An open `simulate()` of the unchanged scene is carried to the end. `scene` is the current one by default.
    """
    scene = scene_or_active(scene)
    job = jobs.current()
    if isinstance(job, _ConsoleBake) and job.is_of(scene):
        return _complete(job)
    bake = Bake(scene, resume=resume)
    if isinstance(job, _ConsoleBake):
        bake.notices.append(
            "The scene is not as it was at simulate(), so this bake started afresh, without the script's changes."
        )
    return _complete(bake)


def free_bake(*, scene: Scene | None = None) -> None:
    """Take the results off the scene's objects, and delete the files that Pliant wrote for them.

    Files that a saved .blend or another scene still plays are deleted once it no longer does. Frozen bodies keep
    theirs. `scene` is the current one by default.
    """
    scene = scene_or_active(scene)
    jobs.stop()
    lock.require_free(paths.bakes_folder())
    lock.sweep(paths.bakes_folder())
    folder, copies = playback.folder_of(scene), playback.copies_of(scene)
    offered = [each for each in retention.orphans() if each.manifest.fingerprint == fingerprint.of_scene(scene)]
    freezing.free_unfrozen(scene, folder)
    playback.pass_on(scene, copies)
    for each in (folder, *offered):
        retention.drop(each)
    retention.clear()
    retiming.rewire()


def simulate(*, scene: Scene | None = None) -> "Simulation":
    """Start a bake that advances only when told to, and return its `Simulation`.

    Use it in a `with` block, or close it. `scene` is the current one by default.
    """
    return Simulation(scene_or_active(scene))


class _ConsoleBake(Bake):
    @property
    def status(self) -> str:
        return f"A script has stepped to frame {self.run.frame}"

    def is_of(self, scene: Scene) -> bool:
        return self.run.scene == scene and present(self.folder).manifest.fingerprint == fingerprint.of_scene(scene)


class Simulation(Strict):
    """A bake that a script steps, from `pliant.simulate()`. Every frame that is stepped is baked and shown.

    `sim[obj]` is the engine's body for an object or its name, in metres and world space.
    """

    def __init__(self, scene: Scene) -> None:
        self._bake = _ConsoleBake(scene, live=True)
        self._drive(self._bake.starting())

    @property
    def frame(self) -> int:
        """The scene frame that the simulation has reached."""
        return self._bake.run.frame

    @property
    def world(self) -> World:
        """The engine's `World`, which holds every body and collider of the scene."""
        return self._bake.run.world

    def __getitem__(self, obj: Object | str) -> Thing | None:
        """The body of an object, or of the object with that name. None for a role with no body, such as a sink.

        An object that is many bodies gives a sequence of those that there are now.
        """
        return self._bake.run.role_for(bpy.data.objects.get(obj) or obj if isinstance(obj, str) else obj).body

    def step(self, frames: int = 1) -> None:
        """Simulate, bake and show that many more frames. It may go past the scene's last frame."""
        for _ in range(frames):
            self._drive(self._bake.stepping())

    def bake(self) -> list[str]:
        """Go on to the scene's last frame, close, and return the run's notices."""
        self._require_open()
        return _complete(self._bake)

    def close(self) -> None:
        """Stop here. The frames so far stay as the scene's bake."""
        self._bake.close()

    def __enter__(self) -> "Simulation":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _require_open(self) -> None:
        if jobs.current() is not self._bake:
            raise PliantError("This simulation has ended. Call pliant.simulate() for a new one.")

    def _drive(self, steps: Iterator[None]) -> None:
        self._require_open()
        try:
            for _ in steps:
                pass
            present(self._bake.recording).finish()  # Lets playback reach this frame, even past the scene's last.
        except BaseException:
            self.close()
            raise
        units.show_frame(self._bake.run.scene, self.frame)


def _complete(job: Bake) -> list[str]:
    try:
        job.last_frame = units.last_frame(job.run.scene)
        for _ in job.steps():
            pass
    finally:
        job.close()
    job.run.scene.view_layers[0].update()
    return list(job.run.world.notices)
