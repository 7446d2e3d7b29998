"""A bake: a run, recorded over the scene's frame range."""

import time
from collections.abc import Iterator
from typing import Any

from ..solvers.errors import PliantError
from . import cache, fingerprint, jobs, playback
from .recording import Recording
from .run import Run

CHECKPOINT_SECONDS = 5.0
CHECKPOINT_SHARE = 0.05


class Bake:
    """Drive `steps` to the end, or as far as you like, and `close` it. The frames done stay.

    The scene's earlier bake is replaced only when the first frame has been written.
    """

    recording: Recording | None = None

    def __init__(self, scene: Any, *, resume: bool = False, live: bool = False) -> None:
        jobs.stop()
        self.run = Run(scene, live=live)
        self.last_frame: int = scene.frame_end
        self._resumed = _resumable(scene) if resume else None
        self._clock = time.perf_counter(), self.run.frame
        self._next_checkpoint = 0.0
        self._between_frames = False
        self._closed = False
        jobs.begin(self)

    @property
    def progress(self) -> float:
        return min(1.0, (self.run.frame - self.run.first_frame) / max(1, self.last_frame - self.run.first_frame))

    @property
    def status(self) -> str:
        if self.recording is None:
            return self.run.status
        since, frame = self._clock
        line = f"Frame {self.run.frame} of {self.last_frame}"
        if not frame < self.run.frame < self.last_frame:
            return line
        left = (time.perf_counter() - since) / (self.run.frame - frame) * (self.last_frame - self.run.frame)
        return f"{line}, {round(left) // 60}:{round(left) % 60:02d} left"

    def steps(self) -> Iterator[None]:
        if self.recording is None:
            yield from self.starting()
        while self.run.frame < self.last_frame:
            yield from self.stepping()

    def starting(self) -> Iterator[None]:
        """Up to where playback is attached."""
        state = self._resumed.checkpoint() if self._resumed else None
        yield from self.run.starting(state)
        self.recording = Recording(self.run, folder=None if state is None else self._resumed)
        if state is None:
            self.recording.write()
        frames = self.last_frame - self.run.first_frame + 1
        self.recording.attach(frames=max(frames, self.recording.folder.manifest.frames))
        self._clock = time.perf_counter(), self.run.frame
        self._next_checkpoint = time.perf_counter() + CHECKPOINT_SECONDS
        self._between_frames = True

    def stepping(self) -> Iterator[None]:
        """One more frame."""
        self._between_frames = False
        yield from self.run.stepping()
        self.recording.write()
        self._between_frames = True
        if (start := time.perf_counter()) > self._next_checkpoint:
            self.recording.checkpoint()
            cost = time.perf_counter() - start
            self._next_checkpoint = start + max(CHECKPOINT_SECONDS, cost / CHECKPOINT_SHARE)
        yield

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
        finally:
            self.run.close()


def _resumable(scene: Any) -> cache.Folder | None:
    """The bake to go on with, in this file's own folder. None if there is none, so that it starts afresh."""
    folder = playback.folder_of(scene)
    if folder is None:
        return None
    if folder.manifest.fingerprint != fingerprint.of_scene(scene):
        raise PliantError(f'"{scene.name}" has changed since it was baked, so it cannot resume. Bake it afresh.')
    return folder.copy_into(playback.home())
