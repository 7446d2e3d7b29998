"""The two top panels: the scene's bake, and the active object's role."""

import bpy
from bpy.types import UILayout

from ..addon.bake import freezing, playback, relinking, retention, shape_keys, summary
from ..addon.cache import cache_folder, paths
from ..addon.cli import examples
from ..addon.core import modifier_stack, registry, units
from ..addon.core.rna import props
from ..addon.core.role import Diagnostic
from ..addon.run import compiling, jobs, notices
from ..addon.scene import inspection
from ..assets import EXAMPLES
from ..operators.base import ActiveContext
from . import live
from .base import ScenePanel, SidebarPanel, draw_props, paragraph

_MOST_NOTICES = 6
_BAKE_BUTTON_HEIGHT = 1.4


class PLIANT_MT_examples(bpy.types.Menu):
    bl_label = "Examples"

    def draw(self, context: ActiveContext) -> None:
        self.layout.operator_context = "INVOKE_DEFAULT"
        for name in EXAMPLES:
            self.layout.operator("pliant.add_example", text=examples.label(name)).name = name


class PLIANT_PT_bake(SidebarPanel):
    bl_label = "Simulation"
    bl_order = 0

    def draw(self, context: ActiveContext) -> None:
        layout, job = self.layout, jobs.current()
        if job is not None:
            _draw_progress(layout, job.status, getattr(job, "progress", 0))
            live.draw_controls(layout)
            layout.operator("pliant.stop", icon="CANCEL")
            _draw_notices(layout, context, getattr(job, "notices", []))
            return
        baked, problems = summary.of_scene(context.scene), inspection.problems(context.scene)
        row = layout.row(align=True)
        row.scale_y = _BAKE_BUTTON_HEIGHT
        row.operator("pliant.bake", icon="PHYSICS")
        free = row.row(align=True)
        free.enabled = bool(props(context.scene).cache_folder or baked)
        free.operator("pliant.free_bake", icon="TRASH")
        column = layout.column(align=True)
        column.operator("pliant.bake_in_background", icon="WINDOW")
        column.operator("pliant.play", icon="PLAY")
        _draw_bake(layout, context, baked)
        _draw_kept(layout, context)
        if baked is not None:
            _draw_notices(layout, context, notices.without(baked.notices, (problem.message for problem in problems)))
        if compiling.busy():
            paragraph(layout, context, f"{compiling.STATUS}. You can go on working.", icon="TIME")
        elif compiling.failure:
            paragraph(layout, context, compiling.failure, icon="INFO")
        _draw_problems(layout, context, problems)
        layout.menu("PLIANT_MT_examples", icon="ASSET_MANAGER")


def _draw_progress(layout: UILayout, status: str, share: float) -> None:
    """The bar lies between the places of two buttons, where no click leaves the pointer.

    If a job ends with the pointer on its bar, Blender draws the next label as that bar until the pointer moves.
    """
    column = layout.column(align=True)
    words, bar = column.row(), column.row()
    words.scale_y, bar.scale_y = _BAKE_BUTTON_HEIGHT, 0.3
    words.label(text=status, translate=False)
    bar.progress(factor=share, text="")


def _draw_problems(layout: UILayout, context: ActiveContext, problems: list[Diagnostic]) -> None:
    by_message = {problem.message: problem for problem in problems}
    for kind in notices.by_kind(by_message):
        box, problem = layout.box(), by_message[kind[0]]
        (text,) = notices.condensed(kind, each=1)
        paragraph(box, context, text, icon="ERROR" if problem.blocking else "INFO")
        if problem.fix is not None:
            box.operator("pliant.fix").message = problem.message


def _draw_notices(layout: UILayout, context: ActiveContext, told: list[str]) -> None:
    lines = notices.condensed(told, each=1)
    if len(lines) > _MOST_NOTICES:
        lines[_MOST_NOTICES:] = [f"The rest are in {cache_folder.NOTICES}, in the bake's folder."]
    for line in lines:
        paragraph(layout.box(), context, line)


def _draw_bake(layout: UILayout, context: ActiveContext, baked: summary.Summary | None) -> None:
    scene = context.scene
    if relinking.is_needed(scene) and not playback.is_inherited(scene) and (baked is None or baked.attached):
        foreign_objects = relinking.foreign_objects(scene)
        stored = props(scene).cache_folder
        missing = f'The bake in "{stored}" {cache_folder.why_unreadable(paths.absolute(stored))}'
        text = (
            f'"{foreign_objects[0].name}" plays the bake of another file. Relink it, or bake again.'
            if foreign_objects
            else missing
        )
        paragraph(layout, context, text, icon="ERROR")
        layout.operator("pliant.relink_cache", icon="LINKED")
    if baked is None:
        return
    frames = f"Frames {baked.first_frame} to {baked.last_frame}" if baked.frames else "Kept results"
    paragraph(layout, context, f"{frames}, {_megabytes(baked.size)}", icon="DISK_DRIVE")
    if not baked.attached:
        paragraph(layout, context, "This bake was made after the file was last saved. Resume brings it back.")
    elif baked.displaced and baked.resumable:
        paragraph(layout, context, "Not every body plays this bake now. Resume brings it back.")
    if baked.damaged and baked.resumable:
        paragraph(layout, context, "Some of its files are missing or empty. Resume repairs them.", icon="ERROR")
    if baked.out_of_date and baked.frames:
        paragraph(layout, context, "The scene has changed since. Bake again.", icon="FILE_REFRESH")
    elif baked.resumable:
        row = layout.row(align=True)
        row.operator("pliant.bake", text="Resume", icon="PLAY").resume = True
        row.operator("pliant.bake_in_background", text="In Background").resume = True
    if not bpy.data.filepath:
        paragraph(layout, context, "Save the file to keep the bake.")


def _draw_kept(layout: UILayout, context: ActiveContext) -> None:
    if kept := retention.kept.values():
        size, holders = sum(each.size for each in kept), dict.fromkeys(each.holder for each in kept)
        paragraph(layout, context, f"{_megabytes(size)} of earlier bakes stay for {' and '.join(holders)}.")


def _megabytes(size: int) -> str:
    return f"{max(size / 1e6, 0.1):,.1f} MB"


class PLIANT_PT_scene(ScenePanel):
    bl_label = "Scene"

    def draw(self, context: ActiveContext) -> None:
        layout, scene = self.column(), context.scene
        frames = layout.column(align=True)
        frames.prop(scene, "frame_start", text="Frame Start")
        frames.prop(scene, "frame_end", text="End")
        draw_props(layout, scene, "use_gravity")
        gravity = layout.column()
        gravity.active = scene.use_gravity
        gravity.prop(scene, "gravity", text=" ")
        if units.gravity_unit(scene) != units.metres_per_unit(scene):
            paragraph(layout, context, "Blender's factory gravity is taken as 9.81 m/s² at any unit scale.")
        draw_props(layout, props(scene).accuracy, "substeps", "tolerance", "integrator")


class PLIANT_PT_object(SidebarPanel):
    bl_label = "Object"
    bl_order = 1

    def draw(self, context: ActiveContext) -> None:
        layout, obj = self.layout, context.object
        if role := registry.role_of(obj):
            row = layout.row()
            row.label(text=f"{obj.name}: {role.label}", icon=role.icon, translate=False)
            row.operator("pliant.remove", text="", icon="X", emboss=False)
            if (double := modifier_stack.host(obj)) != obj:
                paragraph(layout, context, f'Hidden while "{double.name}" shows its bake.', icon="HIDE_ON")
            if props(obj).frozen:
                layout.operator("pliant.freeze", text="Unfreeze", icon="FREEZE", depress=True).frozen = False
            elif props(obj).cache_bake and freezing.can_freeze(obj):
                layout.operator("pliant.freeze", icon="FREEZE")
            if shape_keys.can_key(obj):
                row = layout.row()
                row.enabled = jobs.current() is None
                row.operator("pliant.bake_to_keyframes", icon="SHAPEKEY_DATA")
            return
        if obj is not None and (original := modifier_stack.original_of(obj)):
            paragraph(layout, context, f'This shows the bake of "{original.name}". Select that in the Outliner.')
            return
        offered = [role for role in registry.roles().values() if role.takes(obj)]
        if not offered:
            paragraph(layout, context, "Select a mesh, text, curve or metaball to simulate it.")
        grid = layout.grid_flow(row_major=True, columns=2, even_columns=True, align=True)
        for role in offered:
            grid.operator(f"pliant.add_{role.key}", icon=role.icon)


CLASSES = [PLIANT_MT_examples, PLIANT_PT_bake, PLIANT_PT_scene, PLIANT_PT_object]
