"""Every difference between the versions of Blender that Pliant supports."""

from typing import Any

import bpy
import numpy as np

HAS_IMPORT_PLY = bpy.app.version >= (4, 5, 0)
POINT_SHADER = "POINT_UNIFORM_COLOR" if bpy.app.version >= (4, 5, 0) else "UNIFORM_COLOR"
_HAS_SLOTS = bpy.app.version >= (4, 4, 0)


def fcurves(block: Any) -> list[Any]:
    """The F-curves of the action that animates a data-block."""
    animation = getattr(block, "animation_data", None)
    if animation is None or animation.action is None:
        return []
    if not _HAS_SLOTS:
        return list(animation.action.fcurves)
    if animation.action_slot is None:
        return []
    bags = [strip.channelbag(animation.action_slot) for layer in animation.action.layers for strip in layer.strips]
    return [curve for bag in bags if bag for curve in bag.fcurves]


def ensure_fcurve(block: Any, data_path: str, index: int = 0) -> Any:
    """The F-curve of a property, made along with its action if need be."""
    animation = block.animation_data or block.animation_data_create()
    if animation.action is None:
        animation.action = bpy.data.actions.new(f"{block.name}Action")
    action = animation.action
    if _HAS_SLOTS:
        return action.fcurve_ensure_for_datablock(block, data_path, index=index)
    return action.fcurves.find(data_path, index=index) or action.fcurves.new(data_path, index=index)


def set_linear_keys(curve: Any, frames: Any, values: Any) -> None:
    """Give an empty F-curve its keyframes, all at once."""
    keys = curve.keyframe_points
    keys.add(len(frames))
    keys.foreach_set("co", np.column_stack([frames, values]).astype(np.float32).ravel())
    linear = keys[0].bl_rna.properties["interpolation"].enum_items["LINEAR"].value
    keys.foreach_set("interpolation", [linear] * len(frames))
    curve.update()


def shader_nodes(owner: Any) -> Any:
    """The node tree of a material or world. Before Blender 5 it has to be switched on."""
    if bpy.app.version < (5, 0, 0):
        owner.use_nodes = True
    return owner.node_tree


def remove_fcurve(block: Any, curve: Any) -> None:
    """Delete one of `fcurves(block)`."""
    animation = block.animation_data
    if not _HAS_SLOTS:
        animation.action.fcurves.remove(curve)
        return
    for layer in animation.action.layers:
        for strip in layer.strips:
            if (bag := strip.channelbag(animation.action_slot)) and curve in bag.fcurves[:]:
                bag.fcurves.remove(curve)
                return
