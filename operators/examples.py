"""Adds an example scene to the file."""

from typing import Any

import bpy
from bpy.props import EnumProperty

from ..addon import examples
from ..addon.compiling import Errand
from ..assets import EXAMPLES
from .base import TimedAction


class PLIANT_OT_add_example(TimedAction):
    bl_idname = "pliant.add_example"
    bl_label = "Add Example"

    name: EnumProperty(name="Example", items=[(name, examples.label(name), "") for name in EXAMPLES])

    @classmethod
    def description(cls, context: Any, properties: Any) -> str:
        return f"{examples.description(properties.name)}. It opens in a new scene, ready to bake"

    def start(self, context: Any) -> Errand:
        return Errand(set(getattr(examples.module(self.name), "KERNELS", ())), self._add)

    def _add(self) -> None:
        window = bpy.context.window or bpy.context.window_manager.windows[0]
        window.scene = bpy.data.scenes.new(examples.label(self.name))
        with bpy.context.temp_override(window=window):
            examples.add_example(self.name)


CLASSES = [PLIANT_OT_add_example]
