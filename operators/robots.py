"""Importing URDF, giving many joints the same settings, and excluding pairs of links."""

from itertools import combinations
from typing import Any

import bpy
from bpy.props import BoolProperty, FloatProperty, IntProperty, StringProperty
from bpy.types import Context, Menu
from bpy_extras.io_utils import ImportHelper

from ..addon.core.rna import present, props
from ..addon.roles.rigid import link_pairs, members, urdf_import
from ..solvers.core.errors import PliantError
from .base import ActiveContext, PliantOperator

_IMPORT_MENU: Any = bpy.types.TOPBAR_MT_file_import


class PLIANT_OT_import_urdf(PliantOperator, ImportHelper):  # type: ignore[misc]
    """Import a URDF robot as an armature with its meshes"""

    bl_idname = "pliant.import_urdf"
    bl_label = "Import URDF"
    bl_options = {"UNDO"}  # noqa: RUF012

    check_extension = None
    filter_glob: StringProperty(default="*.urdf;*.xml;*.xacro", options={"HIDDEN"})
    scale: FloatProperty(
        name="Scale",
        description="Multiplies lengths, and mass by its cube",
        default=1,
        min=1e-6,
        soft_min=0.01,
        soft_max=100,
    )
    fixed: BoolProperty(name="Fixed Base", description="Hold the root link in place, as for an arm", default=True)

    def act(self, context: ActiveContext) -> None:
        robot = urdf_import.build_from_urdf(self.filepath, self.scale, {"fixed": self.fixed})  # type: ignore[attr-defined]
        for notice in robot.notices.splitlines():
            self.report({"WARNING"}, notice)


class PLIANT_OT_copy_joint(PliantOperator):
    """Give the other selected bones or objects the active one's joint, limits and motor"""

    bl_idname = "pliant.copy_joint"
    bl_label = "Copy to Selected"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return super().poll(context) and members.active_link(context.object) is not None

    def act(self, context: ActiveContext) -> None:
        selected = context.selected_pose_bones if context.object.type == "ARMATURE" else context.selected_objects
        members.copy_joint(present(members.active_link(context.object)), selected or ())


class PLIANT_OT_exclude_links(PliantOperator):
    """Let the selected bones or objects of this robot pass through each other"""

    bl_idname = "pliant.exclude_links"
    bl_label = "Exclude Selected"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return super().poll(context) and members.robot_of(context.object) is not None

    def act(self, context: ActiveContext) -> None:
        robot = present(members.robot_of(context.object))
        selected = set((context.selected_pose_bones if robot.type == "ARMATURE" else context.selected_objects) or ())
        links = [link for link in (robot, *members.links(robot)) if link in selected]
        if len(links) < 2:
            raise PliantError(f'Select two or more links of "{robot.name}": its bones in Pose Mode, or its objects.')
        for first, second in combinations(links, 2):
            link_pairs.set_links_touching(first, second, False)


class PLIANT_OT_include_links(PliantOperator):
    """Have this pair of links collide again"""

    bl_idname = "pliant.include_links"
    bl_label = "Remove Pair"
    bl_options = {"UNDO", "INTERNAL"}  # noqa: RUF012

    index: IntProperty(name="Pair", description="Its place in the list, from 0", min=0)

    @classmethod
    def poll(cls, context: Context) -> bool:
        return super().poll(context) and members.robot_of(context.object) is not None

    def act(self, context: ActiveContext) -> None:
        pairs = props(present(members.robot_of(context.object))).robot.excluded_links
        if self.index < len(pairs):
            pairs.remove(self.index)


def _import_entry(menu: Menu, _context: Context) -> None:
    menu.layout.operator(PLIANT_OT_import_urdf.bl_idname, text="URDF Robot (.urdf)")


def register() -> None:
    _IMPORT_MENU.append(_import_entry)


def unregister() -> None:
    _IMPORT_MENU.remove(_import_entry)


CLASSES = [PLIANT_OT_import_urdf, PLIANT_OT_copy_joint, PLIANT_OT_exclude_links, PLIANT_OT_include_links]
