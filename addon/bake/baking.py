"""A bake: a run, recorded over the scene's frame range."""

import time
from collections import Counter
from collections.abc import Callable, Iterator

from bpy.types import Scene

from ...solvers.core.errors import PliantError
from ...solvers.core.protocol import State
from ..cache import cache_folder, paths, pc2
from ..cache.lock import Lock
from ..core.rna import present
from ..run import jobs
from ..run.run import Run
from ..scene import fingerprint
from . import playback
from .recording import Recording

CHECKPOINT_SECONDS = 5.0
CHECKPOINT_TIME_FRACTION = 0.05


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
        self.last_frame: int = scene.frame_end
        self._lock = Lock(into.path.parent if into else paths.bakes_folder())
        try:
            self._resumed = into or (_resumable(scene) if resume else None)
        except PliantError:
            self._lock.release()
            raise
        self._save, self._attaches = save, into is None
        self._clock = ProgressClock(self.run.first_frame, self.run.frame)
        self._next_checkpoint = 0.0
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
        """None until the first frame is written."""
        return self.recording.folder if self.recording else None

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
        state = _valid_checkpoint(self._resumed) if self._resumed else None
        if state is None and not self._attaches:
            raise PliantError("The bake's files were changed while it was starting. Bake again.")
        yield from self.run.starting(state)
        self.recording = Recording(self.run, folder=None if state is None else self._resumed)
        if state is None:
            self.recording.write()
        if self._attaches:
            frames = self.last_frame - self.run.first_frame + 1
            self.recording.attach(frames=max(frames, self.recording.folder.manifest.frames), save=self._save)
        self._clock = ProgressClock(self.run.first_frame, self.run.frame)
        self._next_checkpoint = time.perf_counter() + CHECKPOINT_SECONDS
        self._between_frames = True

    def stepping(self) -> Iterator[None]:
        """Step and write one frame, with a checkpoint if one is due."""
        recording, self._between_frames = present(self.recording), False
        yield from self.run.stepping()
        recording.write(may_wait=True)
        if (start := time.perf_counter()) > self._next_checkpoint:
            recording.checkpoint()
            if self._save is not None:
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
        try:
            if self.recording is not None:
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
    lost = [folder for folder in playback.orphaned_bakes() if folder.manifest.fingerprint == now]
    if not lost and own is not None and own.manifest.frames:
        raise PliantError(f'"{scene.name}" has changed since it was baked, so it cannot resume. Bake it afresh.')
    return max(lost, key=lambda folder: folder.manifest.frames, default=None)


def _valid_checkpoint(folder: cache_folder.Folder) -> State | None:
    """The folder's checkpoint, if every output's files reach as far as its frame."""
    state, manifest = folder.checkpoint(), folder.manifest
    if state is None or "frame" not in state:
        return None
    needed = int(state["frame"]) - manifest.first_frame + 1
    files = [file for file in folder.files() if cache_folder.stem_of(file.name) in manifest.stems]
    counts = [pc2.count(file) for file in files if file.suffix == ".pc2"]
    counts += Counter(cache_folder.stem_of(file.name) for file in files if file.suffix in (".ply", ".vdb")).values()
    whole = {cache_folder.stem_of(file.name) for file in files} == manifest.stems.keys()
    return state if whole and min([manifest.frames, *counts]) >= needed > 0 else None
