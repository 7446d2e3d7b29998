"""The Play button, and the keys, mouse and menu of live play."""

import bpy
import numpy as np
from bpy.props import EnumProperty
from bpy.types import Area, Context, Event, Operator, OperatorProperties, Region
from bpy_extras import view3d_utils

from ..addon.core.rna import dynamic, present
from ..addon.live.drag import Ray
from ..addon.live.play import Play
from ..addon.roles.common.objects import select_only
from ..addon.run import jobs, notices
from ..solvers.core.errors import PliantError
from .base import SLICE_SECONDS, ActiveContext, ModalOperator, PliantOperator, Status, redraw

COMMANDS = [
    ("PAUSE", "Pause", "Pause, or go on (Space)"),
    ("STEP", "Step", "Go one frame on, and pause (Right Arrow)"),
    ("RESET", "Reset", "Start again from the scene as it is now (R)"),
    ("RECORD", "Record", "Make what has been played since the last reset the scene's bake, and leave"),
    ("LEAVE", "Leave", "Stop, and put everything back (Esc)"),
]
HINTS = "Drag: pull a body  |  Space: pause  |  Right Arrow: step  |  R: reset  |  Right Click: menu  |  Esc: leave"
_KEYS = {"SPACE": "PAUSE", "RIGHT_ARROW": "STEP", "R": "RESET"}
_TYPING_EDITORS = ("TEXT_EDITOR", "CONSOLE")


def playing() -> Play | None:
    job = jobs.current()
    return job if isinstance(job, Play) else None


class PLIANT_OT_play(ModalOperator):
    """Run the scene now, without baking. Drag bodies, move colliders and change settings as it plays"""

    bl_idname = "pliant.play"
    bl_label = "Play Live"
    _view = (0, 0)  # Where the drag began, as a point in the window.

    def start(self, context: ActiveContext) -> Play:
        if context.screen.is_animation_playing:
            bpy.ops.screen.animation_cancel(restore_frame=False)
        self._told: set[str] = set()
        self._heard = 0
        return Play(context.scene)

    def execute(self, context: ActiveContext) -> Status:
        return super().execute(context) if bpy.app.background else self.invoke(context, None)

    def act(self, context: ActiveContext) -> None:
        raise PliantError("Live play needs a window. From a script, step the scene with pliant.simulate().")

    def advance(self) -> bool:
        self._job.advance(SLICE_SECONDS)
        return False

    def status_line(self) -> str:
        return f"Pliant: {self._job.status}  |  {HINTS}"

    def show(self, context: ActiveContext, job: Play) -> None:
        fresh = notices.by_kind(job.notices) if len(job.notices) != self._heard else []
        self._heard = len(job.notices)
        for notice in (*(kind[0] for kind in fresh), job.capture.ended, job.fault):
            if notice and notice not in self._told:
                self._told.add(notice)
                self.report({"WARNING"}, notice)

    def modal(self, context: ActiveContext, event: Event) -> Status:
        if playing() is not self._job:
            self.cancel(context)
            return {"FINISHED", "PASS_THROUGH"} if self._job.capture.kept else {"CANCELLED", "PASS_THROUGH"}
        return super().modal(context, event)

    def handle(self, context: ActiveContext, event: Event) -> bool:
        if event.type == "TIMER":
            return False
        if self._job.paused:
            self._shown = ""  # Another tool may have used the status bar.
        if self._job.drag.holding and self._drag(context, event):
            return True
        if event.value not in ("PRESS", "DOUBLE_CLICK") or event.ctrl or event.alt or event.shift or event.oskey:
            return False
        mouse = event.mouse_x, event.mouse_y
        if event.type in _KEYS:
            area = next((area for area in context.screen.areas if _covers(area, mouse)), None)
            if area is not None and area.type in _TYPING_EDITORS:
                return False
            if event.type == "RIGHT_ARROW" or not event.is_repeat:
                _command(self, self._job, _KEYS[event.type])
            return True
        if (region := _viewport(context, mouse)) is None:
            return False
        if event.type == "RIGHTMOUSE":
            bpy.ops.wm.call_menu(name="PLIANT_MT_live")
            return True
        if event.type == "LEFTMOUSE" and self._job.grab(self._ray(region, event)):
            self._view = mouse
            if (obj := self._job.held_object()) is not None:
                select_only(obj)  # Brings its sliders to the sidebar.
            return True
        return False

    def _drag(self, context: ActiveContext, event: Event) -> bool:
        region = _viewport(context, self._view)
        if region is None or event.type == "WINDOW_DEACTIVATE" or (event.type, event.value) == ("LEFTMOUSE", "RELEASE"):
            self._job.drag.release()
        elif event.type == "MOUSEMOVE":
            self._job.drag.move(self._ray(region, event))
        return event.type in ("LEFTMOUSE", "MOUSEMOVE")

    def _ray(self, region: Region, event: Event) -> Ray:
        spot = event.mouse_x - region.x, event.mouse_y - region.y
        origin = view3d_utils.region_2d_to_origin_3d(region, dynamic(region).data, spot)
        direction = view3d_utils.region_2d_to_vector_3d(region, dynamic(region).data, spot)
        return np.array(origin) * self._job.run.stage.scale, np.array(direction)


def _covers(box: Area | Region, point: tuple[int, int]) -> bool:
    return 0 <= point[0] - box.x < box.width and 0 <= point[1] - box.y < box.height


def _viewport(context: ActiveContext, point: tuple[int, int]) -> Region | None:
    """The 3D view at a point of the window, unless a sidebar or header lies over it there."""
    areas = [area for area in context.screen.areas if area.type == "VIEW_3D"]
    regions = [region for area in areas for region in area.regions if _covers(region, point)]
    return regions[0] if [region.type for region in regions] == ["WINDOW"] else None


def _command(operator: Operator, job: Play, command: str) -> None:
    """A command that is refused leaves the play running."""
    try:
        if command == "RECORD":
            operator.report({"INFO"}, f"Recorded {job.record()} frames")
        else:
            {"PAUSE": job.toggle_pause, "STEP": job.step, "RESET": job.reset, "LEAVE": job.close}[command]()
    except PliantError as error:
        operator.report({"ERROR"}, str(error))


class PLIANT_OT_live(PliantOperator):
    """Pause, step, reset, record or leave live play"""

    bl_idname = "pliant.live"
    bl_label = "Live Play"
    bl_options = {"INTERNAL"}  # noqa: RUF012

    command: EnumProperty(name="Command", description="What live play should do", items=COMMANDS)

    @classmethod
    def description(cls, context: Context, properties: OperatorProperties) -> str:
        return next(text for key, _, text in COMMANDS if key == properties.command)

    @classmethod
    def poll(cls, context: Context) -> bool:
        return playing() is not None

    def act(self, context: ActiveContext) -> None:
        _command(self, present(playing()), self.command)
        redraw(context)


CLASSES = [PLIANT_OT_play, PLIANT_OT_live]
