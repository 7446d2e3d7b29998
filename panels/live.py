"""The Play button, and the controls of live play."""

from typing import Any

import bpy

from ..addon import jobs
from ..operators.live import playing
from .base import ScenePanel


def _controls(paused: bool) -> list[tuple[str, str, Any, str]]:
    """Each command with its label, icon and key."""
    return [
        ("PAUSE", "Resume" if paused else "Pause", "PLAY" if paused else "PAUSE", "Space"),
        ("STEP", "Step", "FRAME_NEXT", "Right Arrow"),
        ("RESET", "Reset", "REW", "R"),
        ("RECORD", "Record", "REC", ""),
        ("LEAVE", "Leave", "CANCEL", "Esc"),
    ]


class PLIANT_MT_live(bpy.types.Menu):
    bl_label = "Live Play"

    def draw(self, context: Any) -> None:
        job = playing()
        for command, label, icon, key in _controls(job is not None and job.paused):
            self.layout.operator("pliant.live", text=f"{label} ({key})" if key else label, icon=icon).command = command


class PLIANT_PT_live(ScenePanel):
    bl_label = ""
    bl_options = {"HIDE_HEADER"}  # noqa: RUF012

    @classmethod
    def poll(cls, context: Any) -> bool:
        return jobs.current() is playing()

    def draw(self, context: Any) -> None:
        job = playing()
        if job is None:
            self.layout.operator("pliant.play", icon="PLAY")
            return
        grid = self.layout.grid_flow(row_major=True, columns=2, even_columns=True, align=True)
        for command, label, icon, _ in _controls(job.paused)[:-1]:  # Stop, above, leaves.
            grid.operator("pliant.live", text=label, icon=icon).command = command


CLASSES = [PLIANT_MT_live, PLIANT_PT_live]
