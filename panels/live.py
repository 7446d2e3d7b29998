"""The menu and the buttons of live play."""

from typing import TYPE_CHECKING

import bpy
from bpy.types import UILayout

from ..operators.base import ActiveContext
from ..operators.live import playing

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import IconItems


def _controls(paused: bool) -> list[tuple[str, str, "IconItems", str]]:
    """Each command with its label, icon and key."""
    return [
        ("PAUSE", "Continue" if paused else "Pause", "PLAY" if paused else "PAUSE", "Space"),
        ("STEP", "Step", "FRAME_NEXT", "Right Arrow"),
        ("RESET", "Reset", "REW", "R"),
        ("RECORD", "Record", "REC", ""),
        ("LEAVE", "Leave", "CANCEL", "Esc"),
    ]


class PLIANT_MT_live(bpy.types.Menu):
    bl_label = "Live Play"

    def draw(self, context: ActiveContext) -> None:
        job = playing()
        for command, label, icon, key in _controls(job is not None and job.paused):
            self.layout.operator("pliant.live", text=f"{label} ({key})" if key else label, icon=icon).command = command


def draw_controls(layout: UILayout) -> None:
    """Nothing unless the running job is live play. Stop, drawn for every job, leaves it."""
    if job := playing():
        grid = layout.grid_flow(row_major=True, columns=2, even_columns=True, align=True)
        for command, label, icon, _ in _controls(job.paused)[:-1]:
            grid.operator("pliant.live", text=label, icon=icon).command = command


CLASSES = [PLIANT_MT_live]
