"""The panels of rigid bodies and robots, and of a robot's joints and links."""

import bpy
from bpy.types import Context, UILayout

from ...addon.core.rna import Settings, present, props
from ...addon.roles.hybrid.robot_skin import skin_of
from ...addon.roles.rigid import members
from ...addon.roles.rigid.joint_settings import JointOf
from ...addon.roles.rigid.rigid_body import RigidBody
from ...addon.roles.rigid.robot import Robot
from ...operators.base import ActiveContext
from ..base import OBJECT_PANEL, MainRolePanel, RolePanel, SidebarPanel, draw_props, draw_vectors, paragraph

_TARGETS = {"REVOLUTE": "angle", "PRISMATIC": "distance", "BALL": "rotation"}
_LIMITS = {
    "REVOLUTE": ("lower_angle", "upper_angle"),
    "PRISMATIC": ("lower_distance", "upper_distance"),
    "BALL": ("lower_angle", "upper_angle", "swing"),
}


class PLIANT_PT_rigid_body(MainRolePanel):
    roles = (RigidBody,)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        draw_props(layout, settings, "bodies", "density", "friction", "restitution", "animated")


class PLIANT_PT_robot(MainRolePanel):
    roles = (Robot,)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        draw_props(layout, settings, "fixed", "self_collision", "control", "joint_damping")
        draw_props(layout, settings, "density", "friction", "restitution")
        if context.object.type != "ARMATURE":
            paragraph(layout, context, "Select a child to set its joint.")
        elif context.mode != "POSE":
            paragraph(layout, context, "Select a bone in Pose Mode to set its joint.")
        if (skin := skin_of(context.object, context.scene)) is None:
            layout.operator("pliant.grow_skin", icon="MOD_SKIN")
        else:
            paragraph(layout, context, f"Its skin is {skin.name}", icon="MOD_SKIN")


class PLIANT_PT_rigid_motion(RolePanel):
    bl_label = "Motion"
    roles = (RigidBody, Robot)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        is_robot, start = members.is_robot(context.object), layout.column()
        start.active = not (is_robot and settings.fixed)
        draw_vectors(start, settings, "velocity", "spin")
        draw_vectors(layout, settings, "force")
        draw_props(layout, settings, "gravity_scale", *["gravity_compensation"] * is_robot)


class PLIANT_PT_excluded_links(SidebarPanel):
    bl_label = "Excluded Links"
    bl_parent_id = OBJECT_PANEL
    bl_options = {"DEFAULT_CLOSED"}  # noqa: RUF012

    @classmethod
    def poll(cls, context: Context) -> bool:
        return members.robot_of(context.object) is not None

    def draw(self, context: ActiveContext) -> None:
        layout, robot = self.layout, present(members.robot_of(context.object))
        layout.active = props(robot).robot.self_collision
        links = (robot.pose, "bones") if robot.pose else (bpy.data, "objects")
        for index, pair in enumerate(props(robot).robot.excluded_links):
            row = layout.row(align=True)
            for name in ("first", "second"):
                row.prop_search(pair, name, *links, text="")
            row.operator("pliant.include_links", text="", icon="X").index = index
        layout.operator("pliant.exclude_links", icon="ADD")


class PLIANT_PT_robot_notices(RolePanel):
    bl_label = "Import Notices"
    roles = (Robot,)

    @classmethod
    def poll(cls, context: Context) -> bool:
        return super().poll(context) and bool(props(present(context.object)).robot.notices)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        for notice in settings.notices.splitlines():
            paragraph(layout, context, notice)


class PLIANT_PT_joint(SidebarPanel):
    bl_label = "Robot Joint"
    bl_order = 2

    @classmethod
    def poll(cls, context: Context) -> bool:
        robot = members.robot_of(context.object)
        return robot is not None and (robot != context.object or members.active_link(robot) is not None)

    def draw(self, context: ActiveContext) -> None:
        layout, link, robot = self.column(), members.active_link(context.object), members.robot_of(context.object)
        if link is None:
            layout.prop(props(context.object).joint, "touches")
        elif link == robot:
            paragraph(layout, context, f"{link.name} is the base", icon="OBJECT_DATA")
        else:
            joint = JointOf(link)
            layout.label(text=link.name, icon="BONE_DATA" if robot.pose else "OBJECT_DATA", translate=False)
            _draw_joint_props(layout, joint, "kind")
            if joint.kind != "FIXED":
                _draw_joint_props(layout, joint, "twist_axis" if joint.kind == "BALL" else "axis")
                if joint.kind == "BALL" or not joint.mimic:
                    _draw_motor(layout, joint, props(present(robot)).robot.control)
            layout.operator("pliant.copy_joint", icon="COPYDOWN")


def _draw_joint_props(layout: UILayout, joint: JointOf, *names: str) -> None:
    for name in names:
        layout.prop(*joint.rna_property(name))


def _draw_motor(layout: UILayout, joint: JointOf, default: str) -> None:
    _draw_joint_props(layout, joint, "control")
    control = default if joint.control == "ROBOT" else joint.control
    if target := {"POSITION": _TARGETS[joint.kind], "VELOCITY": "speed", "FORCE": "force"}.get(control):
        _draw_joint_props(layout, joint, target)
    if control != "FREE":
        _draw_joint_props(layout, joint, "effort")
    if control not in ("FREE", "FORCE"):
        _draw_joint_props(layout, joint, "use_gains")
        if joint.use_gains:
            _draw_joint_props(layout, joint, *["kp"] * (control != "VELOCITY"), "kv")


class _LinkPanel(SidebarPanel):
    bl_parent_id = "PLIANT_PT_joint"
    bl_options = {"DEFAULT_CLOSED"}  # noqa: RUF012

    @classmethod
    def poll(cls, context: Context) -> bool:
        return members.active_link(context.object) is not None


class PLIANT_PT_joint_limits(_LinkPanel):
    bl_label = "Limits and Coupling"

    @classmethod
    def poll(cls, context: Context) -> bool:
        link = members.active_link(context.object)
        return link is not None and link != members.robot_of(context.object) and JointOf(link).kind != "FIXED"

    def draw(self, context: ActiveContext) -> None:
        layout, robot = self.column(), members.robot_of(context.object)
        joint = JointOf(present(members.active_link(context.object)))
        _draw_joint_props(layout, joint, "use_limits")
        limits = layout.column(align=True)
        limits.active = joint.use_limits
        _draw_joint_props(limits, joint, *_LIMITS[joint.kind])
        _draw_joint_props(layout, joint, "damping", "friction", "joint_name")
        if joint.kind != "BALL":
            layout.prop_search(
                *joint.rna_property("mimic"), *((robot.pose, "bones") if robot.pose else (bpy.data, "objects"))
            )
            if joint.mimic:
                _draw_joint_props(layout, joint, "multiplier", "offset")


class PLIANT_PT_joint_link(_LinkPanel):
    bl_label = "Shape and Mass"

    def draw(self, context: ActiveContext) -> None:
        layout, joint = self.column(), JointOf(present(members.active_link(context.object)))
        if context.object.pose:
            _draw_joint_props(layout, joint, "shape", *["radius"] * (joint.shape != "NONE"))
        else:
            _draw_joint_props(layout, joint, "touches")
        _draw_joint_props(layout, joint, "mass", *["weightless"] * (not joint.mass))
        _draw_joint_props(layout, joint, "use_centre", *["centre"] * joint.use_centre, "moments", "products")


CLASSES = [
    PLIANT_PT_rigid_body,
    PLIANT_PT_robot,
    PLIANT_PT_rigid_motion,
    PLIANT_PT_excluded_links,
    PLIANT_PT_robot_notices,
    PLIANT_PT_joint,
    PLIANT_PT_joint_limits,
    PLIANT_PT_joint_link,
]
