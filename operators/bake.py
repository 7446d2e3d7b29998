"""Bake, Stop, Free and Bake to Keyframes."""

from typing import Any

from bpy.props import BoolProperty, IntProperty

from ..addon import jobs, scripting, shape_keys, tet_objects
from ..addon.baking import Bake
from .base import Action, TimedAction


class PLIANT_OT_bake(TimedAction):
    """Simulate the scene's frame range and keep the result. Esc stops, and keeps the frames done"""

    bl_idname = "pliant.bake"
    bl_label = "Bake"

    resume: BoolProperty(name="Resume", description="Go on from where the bake stopped", options={"SKIP_SAVE"})

    def start(self, context: Any) -> Bake:
        self._playhead = self._followed = context.scene.frame_current
        return Bake(context.scene, resume=self.resume)

    def show(self, context: Any, job: Bake) -> None:
        """The playhead follows the newest frame, which is the preview, until the user takes hold of it."""
        scene = job.run.scene
        if job.recording is not None and scene.frame_current == self._followed != job.run.frame:
            scene.frame_current = self._followed = job.run.frame

    def ended(self, context: Any, job: Bake) -> None:
        for notice in job.run.world.notices:
            self.report({"WARNING"}, notice)
        if job.recording is None:
            return
        manifest = job.recording.folder.manifest
        if job.run.frame >= job.last_frame and job.run.scene.frame_current == self._followed:
            job.run.scene.frame_current = self._playhead
        self.report({"INFO"}, f"Baked frames {manifest.first_frame} to {manifest.last_frame}")


class PLIANT_OT_stop(Action):
    """Stop, and keep the frames done"""

    bl_idname = "pliant.stop"
    bl_label = "Stop"

    @classmethod
    def poll(cls, context: Any) -> bool:
        return jobs.current() is not None

    def act(self, context: Any) -> None:
        jobs.stop()


class PLIANT_OT_free_bake(Action):
    """Take the results off the scene's objects, and delete their files"""

    bl_idname = "pliant.free_bake"
    bl_label = "Free"

    def act(self, context: Any) -> None:
        scripting.free_bake(scene=context.scene)


class PLIANT_OT_bake_to_keyframes(Action):
    """For glTF and game engines: key rigid bodies and robots themselves, or make a copy that has shape keys"""

    bl_idname = "pliant.bake_to_keyframes"
    bl_label = "Bake to Keyframes"

    step: IntProperty(name="Frame Step", description="Frames from one shape key to the next", default=1, min=1)

    @classmethod
    def poll(cls, context: Any) -> bool:
        return super().poll(context) and context.object is not None and shape_keys.can_key(context.object)

    def invoke(self, context: Any, event: Any) -> Any:
        return context.window_manager.invoke_props_dialog(self)

    def act(self, context: Any) -> None:
        tet_objects.select_only(shape_keys.bake_to_keyframes(context.object, step=self.step))


CLASSES = [PLIANT_OT_bake, PLIANT_OT_stop, PLIANT_OT_free_bake, PLIANT_OT_bake_to_keyframes]
