"""Live play: steps a scene in real time, with no last frame and no bake."""

import time
from collections.abc import Iterator

from bpy.types import Object, Scene

from ...solvers.core.errors import PliantError
from ..core import units
from ..core.references import Ref
from ..run import jobs
from ..run.run import Run, bodies_of
from .capture import Capture
from .drag import MouseDrag, Ray

_FRAME_WAIT_SECONDS = 0.25


class Play:
    """A job that steps a run, previews its outputs and lets the mouse drag its bodies. Call `advance` often.

    If a frame fails, `fault` says why, and it waits to be reset, recorded or closed.
    """

    paused = False
    _work: Iterator[None] | None
    _steps_wanted: int
    _due: float
    fault: str

    def __init__(self, scene: Scene) -> None:
        jobs.stop()
        self._scene, self._playhead = Ref(scene), scene.frame_current
        self._closed = False
        self._begin(Run(scene, live=True))
        jobs.begin(self)

    @property
    def status(self) -> str:
        if not self._started:
            return self.run.status
        if self.fault:
            return f"Stopped at frame {self.run.frame}"
        return f"{'Paused at' if self.paused else 'Playing'} frame {self.run.frame}"

    @property
    def progress(self) -> float:
        first = self.run.first_frame
        return min(1.0, (self.run.frame - first) / max(1, units.last_frame(self.run.scene) - first))

    @property
    def notices(self) -> list[str]:
        return self.run.world.notices

    def advance(self, seconds: float) -> None:
        """Work for at most about that long, and never run ahead of the scene's frame rate."""
        if self.fault:
            return
        now = time.perf_counter()
        if self._work is None and (self._steps_wanted or (not self.paused and now >= self._due)):
            self._steps_wanted = max(0, self._steps_wanted - 1)
            self._due = max(self._due, now - self.run.frame_seconds) + self.run.frame_seconds
            self._work = self._stepping()
        self._drive(seconds)

    def toggle_pause(self) -> None:
        self.paused = not self.paused

    def step(self) -> None:
        """Pause, after one more frame."""
        self.paused, self._steps_wanted = True, 1

    def reset(self) -> None:
        """Start again from the scene as it is now, so that moved bodies and new settings count too."""
        run = Run(self._scene.get(), live=True)
        self._end()
        self._begin(run)

    def grab(self, ray: Ray) -> bool:
        """Start a drag. False if there is no body under the mouse; during a slow frame that is not yet known."""
        if not self._started or self.fault:
            return False
        self._drive(_FRAME_WAIT_SECONDS)
        self.drag.press(ray)
        if self._work is None:
            self.drag.apply()
        return self.drag.holding

    def held_object(self) -> Object | None:
        """The object whose body is being dragged, or None."""
        return next((role.obj for role in self.run.roles if self.drag.body in bodies_of(role)), None)

    def record(self) -> int:
        """Make what was played the scene's bake, and stop. Returns how many frames that is."""
        self.drag.release()
        self._drive(_FRAME_WAIT_SECONDS)
        between_frames = self._work is None and not self.fault
        if between_frames:
            self.drag.apply()
        self.capture.keep(resumable=between_frames)
        self._playhead = self.run.first_frame
        self.close()
        return self.capture.frames

    def close(self) -> None:
        if self._closed:
            return
        self._closed = True
        jobs.end(self)
        self._end()
        if (scene := self._scene.find()) is not None:
            scene.frame_current = self._playhead

    def _begin(self, run: Run) -> None:
        self.run, self.drag, self.capture = run, MouseDrag(run.world), Capture(run)
        self._work = self._starting()
        self._started, self._steps_wanted, self._due, self.fault = False, 0, 0.0, ""

    def _end(self) -> None:
        self._work = None
        self.capture.close()
        self.run.close()

    def _drive(self, seconds: float) -> None:
        if self._work is not None and jobs.drive(self._work, seconds):
            self._work = None

    def _starting(self) -> Iterator[None]:
        yield from self.run.starting()
        self._show_frame()
        self._started, self._due = True, time.perf_counter() + self.run.frame_seconds

    def _stepping(self) -> Iterator[None]:
        try:
            self.drag.apply()
            yield from self.run.stepping()
            self._show_frame()
        except PliantError as error:
            self.fault = str(error)

    def _show_frame(self) -> None:
        self.run.show()
        self.capture.add_frame()
        # So that animated colliders are seen where they act.
        self.run.scene.frame_current = units.timeline_frame(self.run.scene, self.run.frame)[0]
