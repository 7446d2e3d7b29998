"""Makes, retimes and deletes the hidden empties that carry poses."""

import bpy
import numpy as np
from bpy.types import ID, Object

from ..core import compat, modifier_stack
from . import clock as clocks

POSE = "pose"

_never_shown: set[int] = set()
"""The `session_uid` of each empty that was made with no window."""


def new() -> Object:
    empty = bpy.data.objects.new(f".Pliant {POSE}", None)
    empty[modifier_stack.MARK], empty.rotation_mode = POSE, "QUATERNION"
    empty.use_fake_user = True  # It is in no scene, and a constraint is no user.
    if bpy.app.background:
        _never_shown.add(empty.session_uid)
    return empty


def local() -> list[Object]:
    """All of this file's own."""
    return [obj for obj in bpy.data.objects if obj.get(modifier_stack.MARK) == POSE and obj.library is None]


def follow(empty: Object, clock: Object | None, *, has_new_keys: bool = False) -> None:
    """Have a keyed empty show its keys at a clock's frame, or with None at the scene's.

    A driver looks its value up in keys of its own, and outranks the action. An Action constraint would need no copy
    of the keys, but in Blender 4.5 it turns an object that has quaternions upside down.
    """
    if clock_of(empty) == clock and not has_new_keys:
        return
    for curve in compat.fcurves(empty):
        clocks.release(empty, curve.data_path, curve.array_index)
        if clock is not None:
            keys = np.empty((len(curve.keyframe_points), 2), np.float32)
            curve.keyframe_points.foreach_get("co", keys.ravel())
            driver = clocks.drive(empty, curve.data_path, clock, "bake_frame", index=curve.array_index)
            compat.set_linear_keys(driver, *keys.T)


def clock_of(empty: Object) -> Object | None:
    return clocks.followed_by(empty, "location")


def never_shown(empties: list[Object]) -> bool:
    """Whether no editor can point at any of them. `delete` is then quickest once nothing else does either."""
    return all(empty.session_uid in _never_shown for empty in empties)


def delete(empties: list[Object]) -> None:
    """Delete them, and the actions that only they use."""
    if not empties:
        return
    actions = {obj.animation_data.action for obj in empties if obj.animation_data and obj.animation_data.action}
    is_unseen = never_shown(empties) and _used_only_by_each_other([*empties, *actions])
    _never_shown.difference_update(empty.session_uid for empty in empties)
    if not is_unseen:
        bpy.data.batch_remove(empties)
        bpy.data.batch_remove([action for action in actions if not action.users])
        return
    # Blender checks each deleted block against all its pending redraws. With no window those are never done, and
    # number several for each object, so leaving the interface out is what keeps the cost in proportion.
    for empty in sorted(empties, key=lambda empty: empty.parent is None):
        empty.animation_data_clear()
        empty.use_fake_user = False
        bpy.data.objects.remove(empty, do_unlink=False, do_ui_user=False)
    for action in actions:
        if not action.users:
            bpy.data.actions.remove(action, do_unlink=False, do_ui_user=False)


def _used_only_by_each_other(blocks: list[ID]) -> bool:
    return set(blocks).issuperset(user for users in bpy.data.user_map(subset=blocks).values() for user in users)
