"""Turns a bake of objects and bones into keyframes of their own."""

from collections.abc import Sequence

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ....solvers.core.errors import PliantError
from ...core import compat, units
from ...core.rna import scene_or_active
from .joint_settings import Owner

_ROTATIONS = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}
_MAX_SHEAR = 0.005  # The cosine between two axes.


def sample(owners: Sequence[Owner], frames: list[int]) -> list[list[Matrix]]:
    """For each object or pose bone, the `matrix_basis` that would show it as it is seen at each frame."""
    scene, samples = scene_or_active(), []
    playhead = scene.frame_current
    try:
        for frame in frames:
            units.show_frame(scene, frame)
            depsgraph = bpy.context.evaluated_depsgraph_get()
            samples.append([_basis(owner, _object(owner).evaluated_get(depsgraph)) for owner in owners])
    finally:
        scene.frame_set(playhead)
    tracks = [list(track) for track in zip(*samples, strict=True)]
    for owner, track in zip(owners, tracks, strict=True):
        _refuse_shear(owner, track)
    return tracks


def _object(owner: Owner) -> Object:
    """A bone's armature, or the object itself."""
    assert isinstance(owner.id_data, Object)
    return owner.id_data


def _refuse_shear(owner: Owner, track: list[Matrix]) -> None:
    """A child that rotates in an unevenly scaled parent needs a shear to keep its shape, which keys cannot hold."""
    axes = np.array(track)[:, :3, :3]
    axes /= np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-30)
    if np.abs(np.triu(axes.transpose(0, 2, 1) @ axes, 1)).max() > _MAX_SHEAR:
        holder = _object(owner) if isinstance(owner, bpy.types.PoseBone) else owner.parent or owner
        raise PliantError(
            f'Keyframes cannot hold the motion of "{owner.name}", because "{holder.name}" is scaled unevenly. '
            "Apply its scale, and bake again."
        )


def _basis(owner: Owner, evaluated: Object) -> Matrix:
    if not evaluated.is_evaluated or _object(owner).hide_viewport:
        raise PliantError(f'"{evaluated.name}" is disabled in the viewport. Show it, then try again.')
    if isinstance(owner, bpy.types.PoseBone):
        bone = evaluated.pose.bones[owner.name]
        return evaluated.convert_space(pose_bone=bone, matrix=bone.matrix, from_space="POSE", to_space="LOCAL")
    parent = evaluated.parent
    if parent is None:
        return evaluated.matrix_world.copy()
    above = parent.matrix_world
    if evaluated.parent_type == "BONE" and (bone := parent.pose.bones.get(evaluated.parent_bone)):
        above = above @ bone.matrix @ Matrix.Translation((0, bone.bone.length, 0))
    return (above @ evaluated.matrix_parent_inverse).inverted_safe() @ evaluated.matrix_world


def write(owners: Sequence[Owner], frames: list[int], tracks: list[list[Matrix]]) -> None:
    """Key the owners in copies of their actions. Their constraints and drivers are muted, as the keys include them."""
    for obj in dict.fromkeys(_object(owner) for owner in owners):
        animation = obj.animation_data
        if animation is not None and animation.action is not None:
            animation.action.use_fake_user = True
            animation.action = animation.action.copy()
            animation.action.name, animation.action.use_fake_user = f"{obj.name} Keyframes", False
    for owner, track in zip(owners, tracks, strict=True):
        for constraint in owner.constraints:
            constraint.enabled = False
        for name, rows in _channels(owner, track).items():
            path = owner.path_from_id(name)
            for axis, values in enumerate(np.transpose(rows)):
                curve = compat.ensure_fcurve(_object(owner), path, axis)
                curve.keyframe_points.clear()
                while curve.modifiers:
                    curve.modifiers.remove(curve.modifiers[0])
                curve.mute, curve.extrapolation = False, "CONSTANT"
                compat.set_linear_keys(curve, frames, values)
            for driver in _object(owner).animation_data.drivers:
                driver.mute |= driver.data_path == path


def _channels(owner: Owner, track: list[Matrix]) -> dict[str, list[tuple[float, ...]]]:
    """Blender takes each matrix apart, since it knows the owner's rotation mode and delta transforms."""
    rotation = _ROTATIONS.get(owner.rotation_mode, "rotation_euler")
    channels: dict[str, list[tuple[float, ...]]] = {"location": [], rotation: [], "scale": []}
    for matrix in track:
        owner.matrix_basis = matrix
        value = getattr(owner, rotation)
        if channels[rotation] and rotation == "rotation_euler":
            value.make_compatible(type(value)(channels[rotation][-1], value.order))
        elif channels[rotation] and rotation == "rotation_quaternion" and np.dot(value, channels[rotation][-1]) < 0:
            value.negate()
        for name, rows in channels.items():
            rows.append(tuple(getattr(owner, name)))
    return channels
