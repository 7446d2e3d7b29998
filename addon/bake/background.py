"""Bake in Background: a second Blender goes on with a bake, on a copy of the scene.

This Blender makes the first frame, so that faults in the scene show at once and playback is attached as usual. The
other resumes from that frame's checkpoint, and this one only watches the folder grow.
"""

import atexit
import json
import shutil
import tempfile
import time
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import bpy
from bpy.types import Scene

from ...solvers.core.errors import PliantError
from ..cache import cache_folder, lock
from ..core import preferences
from ..core.package import PACKAGE
from ..core.references import Ref
from ..core.rna import present
from ..run import jobs
from ..run.children import ChildProcess
from ..scene.staging import handlers
from . import ownership, playback
from .baking import Bake, ProgressClock

POLL_SECONDS = 0.1
_WORK_PREFIX, _COPY, _REPORT = "pliant_background_", "copy_for_background_bake.blend", "report.json"


class Background:
    """A job with the progress of a `Bake`.

    The copy of the file is in a work folder that the job keeps locked: the second Blender stops if the lock goes.
    """

    def __init__(self, scene: Scene, *, resume: bool = False) -> None:
        self._first_bake: Bake | None = Bake(scene, resume=resume)
        self._scene = Ref(scene)
        self.frame, self.last_frame, self.notices = (
            self._first_bake.frame,
            self._first_bake.last_frame,
            self._first_bake.notices,
        )
        self._clock = ProgressClock(self.frame, self.frame)
        self.folder: cache_folder.Folder | None = None
        self._has_new_frames = False
        self.child: ChildProcess | None = None
        self._work_folder: Path | None = None
        jobs.end(self._first_bake)
        jobs.begin(self)

    @property
    def scene(self) -> Scene:
        return self._scene.get()

    @property
    def _bake_path(self) -> Path:
        return present(self.folder).path

    @property
    def survives_undo(self) -> bool:
        return self.child is not None

    @property
    def progress(self) -> float:
        return self._clock.fraction(self.frame, self.last_frame)

    @property
    def status(self) -> str:
        if self._first_bake is not None:
            return self._first_bake.status
        return self._clock.status(self.frame, self.last_frame) if self._has_new_frames else "Starting a second Blender"

    def steps(self) -> Iterator[None]:
        if self._first_bake is not None:
            yield from self.starting()
        while not self.poll():
            time.sleep(POLL_SECONDS)
            yield

    def starting(self) -> Iterator[None]:
        """Bake the first frame, and start the second Blender."""
        first = present(self._first_bake)
        yield from first.starting()
        first.close_with_checkpoint()
        self.frame, self.folder, self._first_bake = first.frame, first.folder, None
        self._clock = ProgressClock(first.run.first_frame, self.frame)
        try:
            work_folder = Path(tempfile.mkdtemp(prefix=_WORK_PREFIX, dir=bpy.app.tempdir))
            self._work_folder, self._work_lock = work_folder, lock.Lock(work_folder)
            bpy.ops.wm.save_as_mainfile(filepath=str(work_folder / _COPY), copy=True, compress=False)
            arguments: dict[str, object] = {
                "work_folder": str(work_folder),
                "scene": self.scene.name,
                "bake": str(self._bake_path),
            }
            arguments |= {"threads": preferences.thread_limit(), "scripts": _script_trust(), "hooks": handlers.names()}
            self.child = ChildProcess([("addon.bake.background", "bake_copy", arguments)], in_blender=True)
        except (OSError, RuntimeError) as fault:
            raise PliantError(f"A second Blender cannot be started ({str(fault).strip()}). Use Resume.") from fault
        atexit.register(self.child.kill)

    def poll(self) -> bool:
        """Show the frames that have been written. True once the second Blender has finished."""
        child = present(self.child)
        ended = child.process.poll() is not None
        if not self._load_new_frames():
            raise PliantError("The bake was undone or deleted, so the second Blender has been stopped.")
        if ended and self._work_folder:
            try:
                report = json.loads(Path(self._work_folder, _REPORT).read_bytes())
            except (OSError, ValueError):
                cause = child.failure_reason()
                report = {"error": f"The second Blender died ({cause}). The frames so far are kept; use Resume."}
            self._hear(report.get("notices", []))
            if "error" in report:
                raise PliantError(report["error"])
        return ended

    def close(self) -> None:
        """Kill the second Blender, which a bake survives at any moment, and remove the work folder."""
        jobs.end(self)
        if self._first_bake is not None:
            self._first_bake.close()
        if self.child is not None:
            atexit.unregister(self.child.kill)
            self.child.kill()
            self.child = None
            lock.sweep(self._bake_path.parent)
            self._load_new_frames()
        if self._work_folder is not None:
            self._work_lock.release()
            shutil.rmtree(self._work_folder, ignore_errors=True)
            self._work_folder = None

    def _hear(self, notices: list[str]) -> None:
        self.notices[:] = dict.fromkeys([*self.notices, *notices])

    def _load_new_frames(self) -> bool:
        """Play the frames written so far. False if the scene no longer plays the bake."""
        scene = self._scene.find()
        if scene is None or playback.name_of(scene) != self._bake_path.name:
            return False
        folder = cache_folder.Folder.open(self._bake_path)
        self._hear(folder.notices() if folder else [])
        if folder is not None and folder.manifest.last_frame != self.frame:
            self.folder, self.frame = folder, folder.manifest.last_frame
            ownership.sync_frames(scene, folder)
            if not self._has_new_frames:
                self._has_new_frames, self._clock = True, ProgressClock(folder.manifest.first_frame, self.frame)
        return self._bake_path.is_dir()


def is_working_copy(blend: str) -> bool:
    """Whether this is the second Blender's copy, which writes the open file's bake and must not get its own."""
    return Path(blend).name == _COPY and Path(blend).parent.name.startswith(_WORK_PREFIX)


def bake_copy(work_folder: str, scene: str, bake: str, threads: int, scripts: str, hooks: list[str]) -> None:
    """The second Blender's entry point. It leaves its notices or its error in the work folder.

    `hooks` names the first Blender's frame handlers and driver functions.
    """
    import_module(PACKAGE).register()
    preferences.override_threads(threads)
    bpy.ops.wm.open_mainfile(filepath=str(Path(work_folder, _COPY)), use_scripts=scripts == "TRUSTED")
    report: dict[str, str | list[str]]
    try:
        report = {"notices": _resume(Path(work_folder), bpy.data.scenes[scene], Path(bake), scripts, hooks)}
    except PliantError as error:
        report = {"error": str(error)}
    Path(work_folder, _REPORT).write_text(json.dumps(report))


def _resume(work_folder: Path, scene: Scene, path: Path, scripts: str, hooks: list[str]) -> list[str]:
    folder = cache_folder.Folder.open(path)
    if folder is None:
        raise PliantError(f'The bake in "{path}" is gone. Bake again.')
    playback.relink(scene, path)
    job, next_poll = Bake(scene, into=folder), 0.0
    if missing := [f'"{name}"' for name in hooks if name not in handlers.names()]:
        job.notices.append(
            f"A bake in the background runs without the Python of {', '.join(missing)}, so whatever that moves stands "
            "still. If that matters, use Bake."
        )
    try:
        for _ in job.steps():
            if bpy.app.autoexec_fail and scripts != "BLOCKED":
                raise PliantError(
                    "The second Blender may not run this file's Python drivers. "
                    "Switch on Auto Run Python Scripts in the Preferences, or use Resume."
                )
            if time.monotonic() > next_poll:
                next_poll = time.monotonic() + POLL_SECONDS
                if not lock.held_elsewhere(work_folder):  # The first Blender has died.
                    break
    finally:
        job.close()
    if not lock.held_elsewhere(work_folder):
        shutil.rmtree(work_folder, ignore_errors=True)
        raise SystemExit(1)
    return job.notices


def _script_trust() -> str:
    """The second Blender runs the file's scripts only if the Preferences trust every file."""
    if bpy.app.autoexec_fail:
        return "BLOCKED"
    settings = present(bpy.context.preferences)
    return "TRUSTED" if settings.filepaths.use_scripts_auto_execute and not settings.autoexec_paths else "UNKNOWN"
