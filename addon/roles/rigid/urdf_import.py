"""Builds an armature and its meshes from a URDF file. Each bone has exactly its link's frame."""

import math
import warnings
from os import PathLike
from typing import Any

import bpy
import numpy as np
from bpy.types import EditBone, Material, Object, PoseBone
from mathutils import Matrix

from ....solvers.core.checks import Array
from ....solvers.core.errors import PliantError
from ....solvers.scene.robot_description import Joint, Link, Shape, root_first
from ...core import settings, units
from ...core.rna import Settings, dynamic, props, require_registered, scene_or_active
from ...scene import meshes
from ..common import assignment
from ..common.objects import select_only
from ..common.shading import find_node, set_inputs
from .joint_settings import JointOf
from .robot import Robot

_KINDS = {"continuous": "REVOLUTE"}
_SMOOTH_BELOW = math.radians(35)
_PLACEHOLDER_COLOUR = (1.0, 0.0, 1.0, 1.0)
_UNLIMITED = 1e9


def import_urdf(path: str | PathLike[str], *, scale: float = 1.0, **values: object) -> Settings:
    """Read a URDF file as a new robot, and return its settings, whose `id_data` is the armature. Keywords set them.

    `scale` multiplies lengths, and mass by its cube. What was assumed or ignored is raised as warnings, and kept in
    the settings' `notices`.
    """
    from ....solvers.formats.cells import FormatNotice

    robot = build_from_urdf(path, scale, values)
    for notice in robot.notices.splitlines():
        warnings.warn(f"{robot.id_data.name}: {notice}", FormatNotice, stacklevel=2)
    return robot


def build_from_urdf(path: str | PathLike[str], scale: float, values: dict[str, object]) -> Settings:
    from ....solvers.formats.robots.urdf import read_urdf

    require_registered()
    settings.checked(Robot.Settings, values, "The robot")
    urdf = read_urdf(bpy.path.abspath(str(path)), scale=scale)
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    unit = units.metres_per_unit(scene_or_active())
    links = [urdf.links[index] for index in root_first(urdf.links, urdf.joints, urdf.name)]
    joints = {joint.child: joint for joint in urdf.joints}
    poses: dict[str, Array] = {}
    for link in links:
        joint = joints.get(link.name)
        poses[link.name] = np.eye(4) if joint is None else poses[joint.parent] @ joint.origin

    armature = bpy.data.objects.new(urdf.name, bpy.data.armatures.new(urdf.name))
    armature.data.display_type, armature.show_in_front = "STICK", True
    bpy.context.collection.objects.link(armature)
    bpy.context.view_layer.update()
    select_only(armature)
    if not armature.visible_get():
        bpy.data.batch_remove([armature, armature.data])
        raise PliantError("The active collection is hidden, so bones cannot be made in it. Show it, or choose another.")
    bones = _make_bones(armature, links, joints, poses, unit)
    bone_of_joint = {joint.name: bones[joint.child] for joint in urdf.joints}
    shared: dict[Any, Any] = {}
    for link in links:
        bone = armature.pose.bones[bones[link.name]]
        _describe_link(JointOf(bone), link, unit)
        _describe_joint(JointOf(bone), joints.get(link.name), bone_of_joint, unit)
        for touches, shapes in ((False, link.visuals), (True, link.shapes)):
            for shape in shapes:
                _add_mesh(
                    bone, shape, _mesh(shape, unit, shared), touches=touches, shown=not (touches and link.visuals)
                )
    robot = assignment.assign(armature, Robot, **{"joint_damping": 0} | values)
    robot.notices = "\n".join(urdf.notices)
    return robot


def _make_bones(
    armature: Object, links: list[Link], joints: dict[str, Joint], poses: dict[str, Array], unit: float
) -> dict[str, str]:
    """Each link's bone, whose name Blender may have shortened."""
    span = np.ptp([pose[:3, 3] for pose in poses.values()], axis=0).max()
    bones: dict[str, EditBone] = {}
    bpy.ops.object.mode_set(mode="EDIT")
    try:
        for link in links:
            bone = bones[link.name] = armature.data.edit_bones.new(link.name)
            pose = poses[link.name].copy()
            pose[:3, 3] /= unit
            bone.tail = 0, max(0.1 * (span or 1) / unit, 1e-3), 0
            bone.matrix = Matrix(pose.tolist())
            bone.parent = bones[joints[link.name].parent] if link.name in joints else None
        return {name: bone.name for name, bone in bones.items()}
    finally:
        bpy.ops.object.mode_set(mode="OBJECT")


def _describe_link(group: JointOf, link: Link, unit: float) -> None:
    group.shape = "AUTO" if link.shapes or link.visuals else "NONE"
    group.mass, group.weightless = link.mass or 0, not link.density
    if link.centre is not None:
        group.use_centre, group.centre = True, link.centre / unit
    if link.inertia is not None:
        group.moments, group.products = np.diag(link.inertia), link.inertia[np.triu_indices(3, 1)]


def _describe_joint(group: JointOf, joint: Joint | None, bone_of_joint: dict[str, str], unit: float) -> None:
    group.kind = "FIXED" if joint is None else _KINDS.get(joint.kind, joint.kind.upper())
    if joint is None:
        return
    group.joint_name, group.damping, group.friction = joint.name, joint.damping, joint.friction
    group.effort = joint.effort if math.isfinite(joint.effort) else 0
    if joint.dofs:
        group.axis = group.twist_axis = joint.axis
    group.use_limits = math.isfinite(joint.lower) or math.isfinite(joint.upper)
    limits = np.clip([joint.lower, joint.upper], -_UNLIMITED, _UNLIMITED)
    if group.use_limits and joint.kind == "prismatic":
        group.lower_distance, group.upper_distance = limits / unit
    elif group.use_limits:
        group.lower_angle, group.upper_angle = limits
    if joint.mimic is not None:
        group.mimic, group.multiplier, group.offset = bone_of_joint[joint.mimic], joint.multiplier, joint.offset


def _mesh(shape: Shape, unit: float, shared: dict[Any, Any]) -> bpy.types.Mesh:
    """Parts that are alike, such as wheels, share their mesh, and colours their material."""
    colour = _PLACEHOLDER_COLOUR if shape.missing else shape.colour
    key = shape.vertices.tobytes(), shape.triangles.tobytes(), colour
    if key not in shared:
        mesh = shared[key] = bpy.data.meshes.new(shape.name)
        a, b, c = shape.triangles.T
        meshes.fill(mesh, shape.vertices / unit, shape.triangles[(a != b) & (b != c) & (c != a)])
        mesh.validate()
        mesh.shade_smooth()
        mesh.set_sharp_from_angle(angle=_SMOOTH_BELOW)
        if colour is not None:
            shared[colour] = shared.get(colour) or _material(shape.name, colour)
            mesh.materials.append(shared[colour])
    return shared[key]


def _material(name: str, colour: tuple[float, ...]) -> Material:
    material = bpy.data.materials.new(name)
    rgba = np.clip(colour, 0, 1)
    set_inputs(find_node(material), {"Base Color": rgba, "Alpha": rgba[3]})
    dynamic(material).diffuse_color = rgba
    return material


def _add_mesh(bone: PoseBone, shape: Shape, mesh: bpy.types.Mesh, *, touches: bool, shown: bool) -> None:
    obj = bpy.data.objects.new(shape.name if shown else f"{shape.name} Collision", mesh)
    bpy.context.collection.objects.link(obj)
    obj.parent, obj.parent_type, obj.parent_bone = dynamic(bone.id_data), "BONE", bone.name
    obj.matrix_parent_inverse = Matrix.Translation((0, -bone.bone.length, 0))  # Children hang from the tail.
    props(obj).joint.touches = touches
    if not shown:
        obj.display_type, obj.hide_render = "WIRE", True
        obj.hide_set(True)
