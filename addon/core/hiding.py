"""Keeps an object out of sight while something else is shown for it, with Blender's own means, and brings it back.

Keys and drivers on its visibility would show it again. A driver outranks keys, and a Limits modifier holds a driver at
1. The double then reads them from a cue: an empty, in no scene, that plays the same animation.
"""

from collections.abc import Iterable

import bpy
from bpy.types import AnimData, FCurve, Object

from . import compat
from .rna import dynamic, has_custom, present

_PATHS = ("hide_viewport", "hide_render")
_OVER_KEYS, _OVER_DRIVER = "Pliant Over Keys", "Pliant Over Driver"  # The names of the Limits modifiers.
_CUE = "pliant_cue"  # A custom property.
_STRIP = ("action_frame_start", "action_frame_end", "scale", "repeat", "extrapolation", "blend_type", "use_reverse")


def is_own_driver(curve: FCurve) -> bool:
    return any(each.name == _OVER_KEYS for each in curve.modifiers)


def hide(obj: Object, *, double: Object | None = None) -> None:
    """Hide it at every frame. Its `double` comes and goes as the object would have. It may be called again."""
    _release(obj, _PATHS)
    paths = _animated(obj)
    if double is not None:
        drop_cue(double)
        if paths:
            _follow_cue(double, obj, paths)
    _hold(obj, paths)
    obj.hide_viewport = obj.hide_render = True


def show(obj: Object, *, hide_viewport: bool, hide_render: bool) -> None:
    """Undo `hide`, to these values."""
    _release(obj, _PATHS)
    obj.hide_viewport, obj.hide_render = hide_viewport, hide_render


def drop_cue(double: Object) -> None:
    if has_custom(double, _CUE):
        for path in _PATHS:
            double.driver_remove(path)
        cue = double[_CUE]
        del double[_CUE]
        if cue is not None and not cue.users:
            bpy.data.objects.remove(cue)


def hide_kin(first: Object, kin: Iterable[Object], *, in_viewports: bool) -> None:
    """Hide the rest of a metaball's family along with it, or else the next ball would be rendered in its place."""
    mark = _kin_mark(in_viewports)
    for ball in (each for each in kin if each.library is None):
        if not has_custom(ball, mark):
            ball[mark] = {"first": first, "viewport": ball.hide_viewport, "render": ball.hide_render}
        if in_viewports:
            hide(ball)
        ball.hide_render = True


def show_kin(first: Object, *, in_viewports: bool) -> None:
    """Undo `hide_kin`, also for balls that have been renamed since, or whose first has been deleted."""
    mark = _kin_mark(in_viewports)
    for ball in bpy.data.objects if first.type == "META" else ():
        if ball.library is None and has_custom(ball, mark) and (before := ball[mark]).get("first") in (first, None):
            hide_viewport = bool(before["viewport"]) if in_viewports else ball.hide_viewport
            show(ball, hide_viewport=hide_viewport, hide_render=bool(before["render"]))
            del ball[mark]


def _kin_mark(in_viewports: bool) -> str:
    return "pliant_hidden_with" if in_viewports else "pliant_unrendered_with"


def _animated(obj: Object) -> list[str]:
    """Those of the two switches that have keys or a driver."""
    if (animation := obj.animation_data) is None:
        return []
    strips = [strip for track in animation.nla_tracks for strip in track.strips if strip.action]
    curves = [*compat.fcurves(obj), *animation.drivers, *(c for each in strips for c in compat.action_fcurves(each))]
    return [path for path in _PATHS if any(curve.data_path == path for curve in curves)]


def _hold(obj: Object, paths: list[str]) -> None:
    for path in paths:
        curve, name = present(obj.animation_data).drivers.find(path), _OVER_DRIVER
        if curve is None:
            curve, name = dynamic(obj).driver_add(path), _OVER_KEYS
            dynamic(curve).driver.expression = "1"
        limit = dynamic(curve).modifiers.new("LIMITS")
        limit.name, limit.use_min_y, limit.min_y = name, True, 1


def _release(obj: Object, paths: Iterable[str]) -> None:
    for path in paths if obj.animation_data else ():
        if (curve := present(obj.animation_data).drivers.find(path)) and is_own_driver(curve):
            obj.driver_remove(path)
        elif curve:
            for limit in [each for each in curve.modifiers if each.name == _OVER_DRIVER]:
                curve.modifiers.remove(limit)


def _follow_cue(double: Object, obj: Object, paths: list[str]) -> None:
    cue = double[_CUE] = bpy.data.objects.new(f".{obj.name} Visibility", None)
    source, animation = present(obj.animation_data), present(cue.animation_data_create())
    _share_actions(source, animation)
    for path in paths:
        if own := source.drivers.find(path):
            animation.drivers.from_existing(src_driver=own)
        driver = dynamic(double).driver_add(path).driver
        driver.type, target = "SUM", driver.variables.new().targets[0]
        target.id, target.data_path = cue, path


def _share_actions(source: AnimData, target: AnimData) -> None:
    """The actions themselves, so that editing their keys takes effect at once."""
    compat.share_action(source, target)
    for track in (each for each in source.nla_tracks if not each.mute):
        strips = target.nla_tracks.new().strips
        for strip in (each for each in track.strips if each.action and not each.mute):
            twin = strips.new(strip.name, int(strip.frame_start), present(strip.action))
            compat.share_action(strip, twin)
            for name in (*_STRIP, "frame_start_ui"):
                setattr(twin, name, getattr(strip, name))
