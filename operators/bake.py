"""Baking, and what can be done with a bake."""

from collections.abc import Callable
from typing import ClassVar

import bpy
from bpy.props import BoolProperty, IntProperty, StringProperty
from bpy.types import Context, Event

from ..addon.bake import background, freezing, relinking, scripting, shape_keys
from ..addon.bake.baking import Bake
from ..addon.core import units
from ..addon.core.rna import props
from ..addon.roles.common.objects import select_only
from ..addon.run import jobs, notices
from ..solvers.core.errors import PliantError
from .base import ActiveContext, ModalOperator, PliantOperator, Status
from .roles import selection


class _Baking(ModalOperator):
    resume: BoolProperty(name="Resume", description="Go on from where the bake stopped", options={"SKIP_SAVE"})
    job_type: ClassVar[Callable[..., Bake | background.Background]]

    def start(self, context: ActiveContext) -> Bake | background.Background:
        self._playhead = self._followed = context.scene.frame_current
        return self.job_type(context.scene, resume=self.resume)

    def show(self, context: ActiveContext, job: Bake | background.Background) -> None:
        """The playhead follows the newest frame, which is the preview, until the user takes hold of it."""
        newest = job.frame if job.folder is None else min(job.frame, job.folder.manifest.last_frame)
        newest = units.timeline_frame(job.scene, newest)[0]
        newest = units.timeline_frame(job.scene, newest)[0]
        if job.folder is not None and job.scene.frame_current == self._followed != newest:
            job.scene.frame_current = self._followed = newest

    def ended(self, context: ActiveContext, job: Bake | background.Background) -> None:
        for notice in notices.condensed(job.notices):
            self.report({"WARNING"}, notice)
        if job.folder is None:
            return
        if job.frame >= job.last_frame and job.scene.frame_current == self._followed:
            job.scene.frame_current = self._playhead
        self.report({"INFO"}, f"Baked frames {job.folder.manifest.first_frame} to {job.folder.manifest.last_frame}")


class PLIANT_OT_bake(_Baking):
    """Simulate the scene's frame range and keep the result. Esc stops, and keeps the frames done"""

    bl_idname = "pliant.bake"
    bl_label = "Bake"
    job_type = Bake


class PLIANT_OT_bake_in_background(_Baking):
    """Bake a copy of the scene in a second Blender, and show the frames as they come. You can go on editing"""

    bl_idname = "pliant.bake_in_background"
    bl_label = "Bake in Background"
    job_type = background.Background

    def advance(self) -> bool:
        if self._job.child is not None:
            return bool(self._job.poll())
        self._steps = self._steps or self._job.starting()
        if super().advance():
            self._slow_down(bpy.context, background.POLL_SECONDS)
            bpy.ops.ed.undo_push(message=self.bl_label)  # Or undoing the user's next edit would undo the bake too.
        return False


class PLIANT_OT_stop(PliantOperator):
    """Stop, and keep the frames done"""

    bl_idname = "pliant.stop"
    bl_label = "Stop"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return jobs.current() is not None

    def act(self, context: ActiveContext) -> None:
        jobs.stop()


class PLIANT_OT_free_bake(PliantOperator):
    """Take the results off all but frozen bodies. Their files are deleted once no saved file plays them"""

    bl_idname = "pliant.free_bake"
    bl_label = "Free"

    def act(self, context: ActiveContext) -> None:
        scripting.free_bake(scene=context.scene)


class PLIANT_OT_bake_to_keyframes(PliantOperator):
    """For glTF and game engines: key rigid bodies and robots themselves, or make a copy that has shape keys"""

    bl_idname = "pliant.bake_to_keyframes"
    bl_label = "Bake to Keyframes"

    step: IntProperty(name="Frame Step", description="Frames from one shape key to the next", default=1, min=1)

    @classmethod
    def poll(cls, context: Context) -> bool:
        return super().poll(context) and context.object is not None and shape_keys.can_key(context.object)

    def invoke(self, context: ActiveContext, event: Event) -> Status:
        return context.window_manager.invoke_props_dialog(self)

    def act(self, context: ActiveContext) -> None:
        select_only(shape_keys.bake_to_keyframes(context.object, step=self.step))


class PLIANT_OT_freeze(PliantOperator):
    """Keep this body's bake as it is. It acts as a collider while the others are baked again"""

    bl_idname = "pliant.freeze"
    bl_label = "Freeze"

    frozen: BoolProperty(name="Frozen", description="Off simulates it again", default=True, options={"SKIP_SAVE"})

    @classmethod
    def poll(cls, context: Context) -> bool:
        obj = context.object
        return super().poll(context) and obj is not None and freezing.can_freeze(obj) and jobs.current() is None

    def act(self, context: ActiveContext) -> None:
        others = [obj for obj in selection(context)[1:] if freezing.can_freeze(obj) and props(obj).cache_bake]
        freezing.freeze_all([context.object, *others], self.frozen)


class PLIANT_OT_relink_cache(PliantOperator):
    """Find the files of a bake that was moved, or of baked objects that were appended from another file"""

    bl_idname = "pliant.relink_cache"
    bl_label = "Relink Cache"

    directory: StringProperty(
        name="Folder", description="A pliant_cache folder to look in", subtype="DIR_PATH", options={"SKIP_SAVE"}
    )

    def invoke(self, context: ActiveContext, event: Event) -> Status:
        """It asks for a folder only if it cannot find them itself."""
        try:
            self.act(context)
        except PliantError:
            context.window_manager.fileselect_add(self)
            return {"RUNNING_MODAL"}
        return {"FINISHED"}

    def act(self, context: ActiveContext) -> None:
        relinking.relink_cache(self.directory or None, scene=context.scene)


CLASSES = [
    PLIANT_OT_bake,
    PLIANT_OT_bake_in_background,
    PLIANT_OT_stop,
    PLIANT_OT_free_bake,
    PLIANT_OT_bake_to_keyframes,
    PLIANT_OT_freeze,
    PLIANT_OT_relink_cache,
]
