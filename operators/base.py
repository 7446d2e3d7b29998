"""What operators share: showing a PliantError, and driving a generator from a timer."""

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import bpy
from bpy.types import Context, Event, Object, Scene

from ..addon.run import compiling, jobs
from ..solvers.core.errors import PliantError
from ..solvers.core.steps import Steps, finished

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import OperatorReturnItems

    class ActiveContext(Context):
        """A context that `poll` has accepted, so that the members which it needs are there."""

        scene: Scene
        object: Object

else:
    ActiveContext = Context

Status = set["OperatorReturnItems"]
SLICE_SECONDS = 0.03
_LONGEST_SLICE_SECONDS = 0.2
_TICK_SECONDS = 0.001


class PliantOperator(bpy.types.Operator):
    """Calls `act` at once, and reports a PliantError."""

    bl_options = {"REGISTER", "UNDO"}  # noqa: RUF012

    @classmethod
    def poll(cls, context: Context) -> bool:
        return context.mode in ("OBJECT", "POSE")

    def act(self, context: ActiveContext) -> None:
        raise NotImplementedError

    def execute(self, context: ActiveContext) -> Status:
        try:
            self.act(context)
        except PliantError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        return {"FINISHED"}


class StepwiseOperator(PliantOperator):
    """One edit, which is nearly always over at once. If it is not, the window redraws meanwhile, but takes no input."""

    def steps(self, context: ActiveContext) -> Steps[None]:
        raise NotImplementedError

    def act(self, context: ActiveContext) -> None:
        finished(self.steps(context))

    def invoke(self, context: ActiveContext, event: Event | None) -> Status:
        if bpy.app.background:
            return self.execute(context)
        self._steps, self._timer = self.steps(context), None
        if (status := self._advance(context)) == {"RUNNING_MODAL"}:
            context.workspace.status_text_set(f"Pliant: {self.bl_label}…")
            self._timer = context.window_manager.event_timer_add(_TICK_SECONDS, window=context.window)
            context.window_manager.modal_handler_add(self)
        return status

    def modal(self, context: ActiveContext, event: Event) -> Status:
        return self._advance(context) if event.type == "TIMER" else {"RUNNING_MODAL"}

    def cancel(self, context: ActiveContext) -> None:
        self._steps.close()
        if self._timer is not None:
            context.window_manager.event_timer_remove(self._timer)
            if context.workspace is not None:
                context.workspace.status_text_set(None)
            redraw(context)

    def _advance(self, context: ActiveContext) -> Status:
        status: Status = {"CANCELLED"}
        try:
            status = {"FINISHED" if jobs.drive(self._steps, _LONGEST_SLICE_SECONDS) else "RUNNING_MODAL"}
        except PliantError as error:
            self.report({"ERROR"}, str(error))
        finally:
            if status != {"RUNNING_MODAL"}:
                self.cancel(context)
        return status


class ModalOperator(PliantOperator):
    """From a click, drives `steps` a slice at a time while the window stays usable, until it ends or Esc is pressed.

    From a script it drives them to the end. While it runs it is the current job.
    """

    bl_options = {"UNDO"}  # noqa: RUF012

    def _prepare(self, context: ActiveContext) -> None:
        self._steps: Iterator[None] | None = None
        self._slice_end: float = time.perf_counter()
        self._shown = ""
        self._timer = context.window_manager.event_timer_add(_TICK_SECONDS, window=context.window)

    def _slow_down(self, context: Context, seconds: float) -> None:
        context.window_manager.event_timer_remove(self._timer)
        self._timer = context.window_manager.event_timer_add(seconds, window=context.window)

    def start(self, context: ActiveContext) -> Any:
        """The job: it has `steps()`, `close()` and `status`, and has called `jobs.begin`."""
        raise NotImplementedError

    def show(self, context: ActiveContext, job: Any) -> None:
        """Called after each slice."""

    def ended(self, context: ActiveContext, job: Any) -> None:
        """Called once the job is closed, unless an error or something outside stopped it."""

    def advance(self) -> bool:
        """Do one slice of the work. True once it is done."""
        self._steps = self._steps or self._job.steps()
        away = time.perf_counter() - self._slice_end  # A viewport that is slow to draw gets only half of the time.
        done = jobs.drive(self._steps, min(max(away, SLICE_SECONDS), _LONGEST_SLICE_SECONDS))
        self._slice_end = time.perf_counter()
        return done

    def handle(self, context: ActiveContext, event: Event) -> bool:
        """True to keep an event from the rest of Blender."""
        return False

    def status_line(self) -> str:
        return f"Pliant: {self._job.status}. Esc stops"

    def act(self, context: ActiveContext) -> None:
        job = self.start(context)
        try:
            for _ in job.steps():
                pass
        finally:
            job.close()
        self.ended(context, job)

    def invoke(self, context: ActiveContext, event: Event | None) -> Status:
        if bpy.app.background:
            return self.execute(context)
        try:
            self._job = self.start(context)
        except PliantError as error:
            self.report({"ERROR"}, str(error))
            return {"CANCELLED"}
        self._prepare(context)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: ActiveContext, event: Event) -> Status:
        if jobs.current() is not self._job:
            self.cancel(context)
            return {"CANCELLED", "PASS_THROUGH"}
        try:
            if self.handle(context, event):
                return {"RUNNING_MODAL"}
            if (event.type, event.value) == ("ESC", "PRESS") or (event.type == "TIMER" and self._advance(context)):
                self.cancel(context)
                self.ended(context, self._job)
                return {"FINISHED"}
        except Exception as error:
            self.cancel(context)
            if not isinstance(error, PliantError):
                raise
            self.report({"ERROR"}, str(error))
            return {"FINISHED"}  # What was done so far is kept, and so needs an undo step.
        return {"PASS_THROUGH"}

    def cancel(self, context: ActiveContext) -> None:
        if self._timer is not None:
            context.window_manager.event_timer_remove(self._timer)
            self._timer = None
            if context.workspace is not None:
                context.workspace.status_text_set(None)
            redraw(context)
            self._job.close()

    def _advance(self, context: ActiveContext) -> bool:
        if bpy.app.is_job_running("RENDER"):
            return False  # Changing data under a render crashes it.
        done = self.advance()
        self.show(context, self._job)
        if self._shown != self._job.status:
            self._shown = self._job.status
            context.workspace.status_text_set(self.status_line())
            redraw(context)
        return done


def compile_ahead(context: ActiveContext) -> None:
    """In a window, start compiling what the scene needs, so that the first bake waits less."""
    if not bpy.app.background:
        compiling.start(compiling.needs(context.scene))


def redraw(context: ActiveContext) -> None:
    for window in context.window_manager.windows:
        for area in window.screen.areas:
            if area.type in ("VIEW_3D", "PREFERENCES"):
                area.tag_redraw()
