"""A bake: a run, recorded over the scene's frame range."""

import time
from collections.abc import Callable, Generator, Iterator

import bpy
from bpy.types import Scene

from ...solvers.core import memory
from ...solvers.core.errors import PliantError
from ...solvers.core.protocol import State
from ..cache import cache_folder, integrity, paths
from ..cache.lock import Lock
from ..core import units
from ..core.rna import present
from ..run import jobs
from ..run.run import Run
from ..scene import fingerprint
from . import ownership, playback, retention
from .recording import Recording

CHECKPOINT_SECONDS = 5.0
CHECKPOINT_TIME_FRACTION = 0.05
_REVEAL_TIME_FRACTION = 0.05


class ProgressClock:
    """How far a bake has come, and the time left at its mean rate since `frame`."""

    def __init__(self, first_frame: int, frame: int) -> None:
        self._first_frame, self._frame, self._since = first_frame, frame, time.perf_counter()

    def fraction(self, frame: int, last_frame: int) -> float:
        return min(1.0, (frame - self._first_frame) / max(1, last_frame - self._first_frame))

    def status(self, frame: int, last_frame: int) -> str:
        line = f"Frame {frame} of {last_frame}"
        if not self._frame < frame < last_frame:
            return line
        left = (time.perf_counter() - self._since) / (frame - self._frame) * (last_frame - frame)
        minutes, seconds = divmod(round(left), 60)
        clock = f"{minutes // 60}:{minutes % 60:02d}" if minutes >= 60 else minutes
        return f"{line}, {clock}:{seconds:02d} left"


class Bake:
    """A job. Drive `steps` to the end, or as far as you like, and `close` it. The frames done stay.

    The scene's earlier bake is replaced only when the first frame has been written. `save` is called then, and at
    every checkpoint. Given another file's folder as `into`, it resumes that bake, and attaches nothing.
    """

    recording: Recording | None = None

    def __init__(
        self,
        scene: Scene,
        *,
        resume: bool = False,
        live: bool = False,
        save: Callable[[], None] | None = None,
        into: cache_folder.Folder | None = None,
    ) -> None:
        jobs.stop()
        self.run = Run(scene, live=live)
        self.last_frame = units.last_frame(scene)
        self._lock = Lock(into.path.parent if into else paths.bakes_folder())
        try:
            self._resumed = into or (_resumable(scene) if resume else None)
        except PliantError:
            self._lock.release()
            raise
        if self._resumed is not None:
            retention.protect(self._resumed)
        self._save, self._attaches = save, into is None
        self._clock = ProgressClock(self.run.first_frame, self.run.frame)
        self._next_checkpoint = self._next_reveal = 0.0
        self._salvaged: cache_folder.Folder | None = None
        self._between_frames = False
        self._closed = False
        jobs.begin(self)

    @property
    def scene(self) -> Scene:
        return self.run.scene

    @property
    def frame(self) -> int:
        return self.run.frame

    @property
    def folder(self) -> cache_folder.Folder | None:
        """None until the first frame is written, and plays."""
        return self.recording.folder if self.recording and (self.recording.attached or not self._attaches) else None

    @property
    def notices(self) -> list[str]:
        return self.run.world.notices

    @property
    def progress(self) -> float:
        return self._clock.fraction(self.frame, self.last_frame)

    @property
    def status(self) -> str:
        return self.run.status if self.recording is None else self._clock.status(self.frame, self.last_frame)

    def steps(self) -> Iterator[None]:
        if self.recording is None:
            yield from self.starting()
        while self.run.frame < self.last_frame:
            yield from self.stepping()

    def starting(self) -> Iterator[None]:
        """Build the world, and write the first frame or restore the checkpoint. Then attach playback."""
        with memory.exhaustion_explained():
            state = (yield from self._choosing_checkpoint(self._resumed)) if self._resumed else None
            if state is None and not self._attaches:
                raise PliantError("The bake's files were changed while it was starting. Bake again.")
            yield from self.run.starting(state)
            self.recording = Recording(self.run, folder=None if state is None else self._salvaged or self._resumed)
            yield
            if state is None:
                yield from self.run.reading()
                self.recording.write()
                yield
            if self._resumed is not None:
                retention.end(self._resumed)
            if self._attaches:
                self.recording.attach(save=self._save)
        self._clock = ProgressClock(self.run.first_frame, self.run.frame)
        self._next_checkpoint = time.perf_counter() + CHECKPOINT_SECONDS
        self._between_frames = True

    def _choosing_checkpoint(self, folder: cache_folder.Folder) -> Generator[None, None, State | None]:
        """Gives the last state before any damage, or None to start again. Damaged files are left behind."""
        manifest, damage = folder.manifest, None
        if self._attaches:  # Otherwise the Blender that started this one has just checked them.
            self.run.status = "Checking the bake's files"
            players = [obj for obj in playback.baked_objects(self.scene) if ownership.plays_from(obj, folder)]
            played = [file.name for obj in players for file in ownership.files_played(obj)]
            damage = yield from integrity.finding_damage(folder, played)
            if name := (yield from integrity.finding_kept_damage(folder)):
                self.notices.append(f'"{name}" is damaged, and its body is frozen. Unfreeze that, and bake again.')
        file, state = folder.newest_checkpoint(damage.sample if damage else manifest.frames) or (None, None)
        frames = int(state["frame"]) - manifest.first_frame + 1 if state else 0
        again = f"so it was baked again from frame {manifest.first_frame + frames}."
        if damage is not None:
            where = f"on frame {manifest.first_frame + damage.sample}"
            self.notices.append(f'The bake\'s file "{damage.file_name}" was damaged or missing {where}, {again}')
        elif state is None and manifest.frames > 1:
            self.notices.append(f"The bake had no checkpoint to go on from, {again}")
        if damage is not None and file is not None:
            self._salvaged = integrity.new_for_salvage(folder, paths.bakes_folder(), frames)
            retention.begin(self._salvaged)
            yield from integrity.salvaging(folder, self._salvaged, file)
        return state

    def stepping(self) -> Iterator[None]:
        """Step and write one frame, with a checkpoint if one is due."""
        recording, self._between_frames = present(self.recording), False
        with memory.exhaustion_explained():
            yield from self.run.stepping()
            yield from self.run.reading()
            recording.write(may_wait=True)
            if not bpy.app.background and (start := time.perf_counter()) > self._next_reveal:
                recording.reveal()
                self._next_reveal = start + (time.perf_counter() - start) / _REVEAL_TIME_FRACTION
            if time.perf_counter() > self._next_checkpoint:
                self._between_frames = True
                yield
                self._between_frames, start = False, time.perf_counter()
                recording.checkpoint()
                if self._save is not None:
                    recording.reveal()
                    self._save()
                cost = time.perf_counter() - start
                self._next_checkpoint = start + max(CHECKPOINT_SECONDS, cost / CHECKPOINT_TIME_FRACTION)
        self._between_frames = True
        yield

    def close_with_checkpoint(self) -> None:
        """Close between frames, with a checkpoint for another process to go on from."""
        self._between_frames = False
        present(self.recording).checkpoint()
        self.close()

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        jobs.end(self)
        if self._resumed is not None:
            retention.end(self._resumed)
        try:
            if self._salvaged is not None and not (self.recording and self.recording.attached):
                retention.abandon(self._salvaged)
            elif self.recording is not None:
                self.recording.finish()
                if self._between_frames:
                    self.recording.checkpoint()
        except PliantError as error:
            self.notices.append(f"The frames are kept, but Resume will have to redo some. {error}")
        finally:
            self._lock.release()
            self.run.close()


def _resumable(scene: Scene) -> cache_folder.Folder | None:
    """The bake to go on with, in this file's own folder. None if there is none, so that it starts afresh."""
    own, now = None if playback.is_inherited(scene) else playback.folder_of(scene), fingerprint.of_scene(scene)
    if own is not None and own.manifest.fingerprint == now:
        return own.copy_into(paths.bakes_folder())
    lost = [folder for folder in retention.orphans() if folder.manifest.fingerprint == now]
    if not lost and own is not None and own.manifest.frames:
        raise PliantError(f'"{scene.name}" has changed since it was baked, so it cannot resume. Bake it afresh.')
    return max(lost, key=lambda folder: folder.manifest.frames, default=None)
