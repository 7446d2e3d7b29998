"""Every difference between the versions of Blender that Pliant supports."""

import sys
from collections.abc import Sequence

import bpy
import numpy as np
from bpy.types import ID, AnimData, FCurve, Keyframe, Material, NlaStrip, NodesModifier, NodeTree, World
from numpy.typing import ArrayLike

from ...solvers.core.checks import Array
from .rna import Value, dynamic, present
from .settings import plain

HAS_IMPORT_PLY = bpy.app.version >= (4, 5, 0)
HAS_INSTANCE_ATTRIBUTES = bpy.app.version >= (4, 5, 0)  # For Python to read.
POINT_SHADER = "POINT_UNIFORM_COLOR" if bpy.app.version >= (4, 5, 0) else "UNIFORM_COLOR"
# What makes a plain Python ignore PYTHONHOME and the like whenever Blender does. The first 4.2 does not say.
PYTHON_ARGUMENTS = tuple(getattr(bpy.app, "python_args", ["-I"] if sys.flags.ignore_environment else []))
_HAS_SLOTS = bpy.app.version >= (4, 4, 0)
_LINEAR = dynamic(Keyframe.bl_rna.properties["interpolation"]).enum_items["LINEAR"].value
_FEW_KEYS, _BULK_GAIN = 4, 20  # Past these, setting all of a curve's keys again is quicker than inserting some.


def animation_data(block: ID | None) -> AnimData | None:
    """None also for a kind of data-block that cannot be animated."""
    return getattr(block, "animation_data", None)


def fcurves(block: ID | None) -> list[FCurve]:
    """The F-curves of the action that animates a data-block."""
    animation = animation_data(block)
    if animation is None or animation.action is None:
        return []
    return action_fcurves(animation)


def action_fcurves(user: AnimData | NlaStrip) -> list[FCurve]:
    """The F-curves that an AnimData or an NLA strip plays: from Blender 4.4 on, those of its action slot."""
    action = dynamic(user.action)
    if not _HAS_SLOTS:
        return list(action.fcurves)
    if user.action_slot is None:
        return []
    bags = [strip.channelbag(user.action_slot) for layer in action.layers for strip in layer.strips]
    return [curve for bag in bags if bag for curve in bag.fcurves]


def share_action(source: AnimData | NlaStrip, target: AnimData | NlaStrip) -> None:
    """Have `target` play the F-curves that `source` does."""
    target.action = source.action
    if _HAS_SLOTS and source.action is not None:
        target.action_slot = source.action_slot


def node_inputs(modifier: NodesModifier) -> list[tuple[str, Value]]:
    """The data path and the value of each input of a Geometry Nodes modifier."""
    items = dynamic(modifier.node_group).interface.items_tree
    names = [item.identifier for item in items if getattr(item, "in_out", "") == "INPUT"]
    if not hasattr(modifier, "properties"):
        return [(f'{modifier.path_from_id()}["{name}"]', modifier.get(name)) for name in names]
    inputs = [getattr(dynamic(modifier).properties.inputs, name, None) for name in names]
    return [(each.path_from_id("value"), each.value) for each in inputs if each is not None and hasattr(each, "value")]


def copy_node_inputs(source: NodesModifier, target: NodesModifier) -> None:
    """Give a Geometry Nodes modifier the inputs of another that has the same group."""
    for item in dynamic(source.node_group).interface.items_tree:
        name = getattr(item, "identifier", "")
        if hasattr(source, "properties"):
            ours, theirs = (getattr(dynamic(each).properties.inputs, name, None) for each in (source, target))
            if hasattr(ours, "value") and plain(dynamic(ours).value) != plain(dynamic(theirs).value):
                dynamic(theirs).value = dynamic(ours).value
        elif (value := source.get(name)) is not None and plain(value) != plain(target.get(name)):
            target[name] = value
            present(target.id_data).update_tag()


def ensure_fcurve(block: ID, data_path: str, index: int = 0) -> FCurve:
    """The F-curve of a property, which is created, along with an action, if there is none."""
    animation = animation_data(block) or present(block.animation_data_create())
    if animation.action is None:
        animation.action = bpy.data.actions.new(f"{block.name}Action")
    action = dynamic(animation.action)
    if _HAS_SLOTS:
        return action.fcurve_ensure_for_datablock(block, data_path, index=index)
    return action.fcurves.find(data_path, index=index) or action.fcurves.new(data_path, index=index)


def set_linear_keys(curve: FCurve, frames: Sequence[float] | Array, values: ArrayLike) -> None:
    """Fill an empty F-curve with linear keyframes, in bulk."""
    _set_keys(curve, np.column_stack([frames, values]).astype(np.float32))


def insert_linear_keys(curves: Sequence[FCurve], frame: int, values: Array) -> None:
    """Key c curves of linear keyframes with (c, k) values, one a frame from `frame` on, in place of any keys there."""
    new = np.empty((*values.shape, 2), np.float32)
    new[..., 0], new[..., 1] = np.arange(frame, frame + values.shape[1], dtype=np.int64), values
    for curve, points in zip(curves, new, strict=False):
        keys = curve.keyframe_points
        if len(points) <= _FEW_KEYS + len(keys) // _BULK_GAIN:
            for point in points.tolist():
                present(keys.insert(*point, options={"FAST"})).interpolation = "LINEAR"
            continue
        old = np.empty((len(keys), 2), np.float32)
        keys.foreach_get("co", old.ravel())
        start, stop = old[:, 0].searchsorted((frame, frame + len(points)))
        _set_keys(curve, np.concatenate([old[:start], points, old[stop:]]))


def _set_keys(curve: FCurve, points: Array) -> None:
    keys = curve.keyframe_points
    if len(keys) > len(points):
        keys.clear()
    keys.add(len(points) - len(keys))
    keys.foreach_set("co", points.ravel())
    keys.foreach_set("interpolation", np.full(len(points), _LINEAR, np.int32))
    curve.update()


def shader_nodes(owner: Material | World) -> NodeTree:
    """The node tree of a material or world. Before Blender 5, `use_nodes` has to be switched on."""
    if bpy.app.version < (5, 0, 0):
        owner.use_nodes = True
    return present(owner.node_tree)


def remove_fcurve(block: ID, curve: FCurve) -> None:
    """Delete one of `fcurves(block)`."""
    animation = present(animation_data(block))
    action = dynamic(animation.action)
    if not _HAS_SLOTS:
        action.fcurves.remove(curve)
        return
    for layer in action.layers:
        for strip in layer.strips:
            if (bag := strip.channelbag(animation.action_slot)) and curve in bag.fcurves[:]:
                bag.fcurves.remove(curve)
                return
