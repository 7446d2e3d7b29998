"""The clock of a retimed bake: a hidden empty whose keyed location tells every output what to show.

| Axis | Holds |
|---|---|
| x | The frame of the bake |
| y | The factor on velocities: simulated seconds in each second of the timeline |
| z | The simulated seconds in a frame of the bake |

Nodes read it with Object Info, and all else with drivers. Those are simple expressions, which Blender evaluates
itself, even with Auto Run Python Scripts off.
"""

from itertools import pairwise

import bpy
import numpy as np
from bpy.types import ID, FCurve, Object

from ...solvers.core.checks import Array
from ..core import compat
from ..core.rna import dynamic, present

_IS_CLOCK = "pliant_is_clock"  # Not `modifier_stack.MARK`: what has that is deleted with the nodes that read it.
_TRACK = "Pliant Retime"
_STRIP_MARGIN = 1000  # Frames. Unlike a curve, a strip does not run on past its ends.
_VARIABLES = {"bake_frame": "LOC_X", "bake_speed": "LOC_Y"}


def new() -> Object:
    clock = bpy.data.objects.new(".Pliant clock", None)
    clock[_IS_CLOCK] = True
    return clock


def local() -> list[Object]:
    return [obj for obj in bpy.data.objects if obj.get(_IS_CLOCK) and obj.library is None]


def delete(clocks: list[Object]) -> None:
    actions = {clock.animation_data.action for clock in clocks if clock.animation_data}
    bpy.data.batch_remove(clocks)
    bpy.data.batch_remove([action for action in actions if action is not None and not action.users])


def set_keys(clock: Object, frames: Array, locations: Array) -> None:
    """Key (3, k) locations at (k,) evenly spaced frames. Before and after those, the clock runs on as it ends."""
    for axis, values in enumerate(locations):
        needed = np.r_[True, np.abs(np.diff(values, 2)) > 1e-9, True]
        curve = compat.ensure_fcurve(clock, "location", axis)
        curve.extrapolation = "CONSTANT" if axis else "LINEAR"
        compat.set_linear_keys(curve, frames[needed], values[needed])
    clock.update_tag(refresh={"OBJECT", "TIME"})


def bake_frame(clock: Object | None, frame: float) -> float:
    """The frame of the bake that is shown at a frame of the scene."""
    curves = compat.fcurves(clock)
    return curves[0].evaluate(frame) if curves else frame


def frames_showing(clock: Object, first: float, last: float) -> tuple[float, float] | None:
    """The first and last frame of the scene at which the clock moves between two frames of the bake, if any."""
    curve = compat.fcurves(clock)[0]
    keys = np.array([key.co[:] for key in curve.keyframe_points], np.float64)
    moving = []
    for index, ((start, before), (end, after)) in enumerate(pairwise(keys.tolist())):
        if before != after:
            enters, leaves = sorted(
                start + (each - before) * (end - start) / (after - before) for each in (first, last)
            )
            enters = max(enters, start) if index > 0 else enters
            leaves = min(leaves, end) if index < len(keys) - 2 else leaves
            moving += [enters, leaves] if enters < leaves else []
    return (min(moving), max(moving)) if moving else None


def followed_by(block: ID, data_path: str) -> Object | None:
    """The clock that drives a property, if any."""
    curve = _driver(block, data_path)
    return dynamic(present(curve.driver).variables[0].targets[0]).id if curve else None


def drive(block: ID, data_path: str, clock: Object, expression: str, *, index: int = 0) -> FCurve:
    """Drive a property by a simple expression in `bake_frame`, `bake_speed` and the scene's `frame`."""
    animation = compat.animation_data(block) or present(block.animation_data_create())
    if old := animation.drivers.find(data_path, index=index):
        animation.drivers.remove(old)
    curve = present(animation.drivers.new(data_path, index=index))
    curve.keyframe_points.clear()
    curve.extrapolation = "CONSTANT"
    driver = present(curve.driver)
    driver.type, driver.expression = "SCRIPTED", expression
    for name, channel in _VARIABLES.items():
        if name in expression:
            variable = dynamic(driver.variables.new())
            variable.name, variable.type = name, "TRANSFORMS"
            variable.targets[0].id, variable.targets[0].transform_type = clock, channel
    block.update_tag()
    return curve


def release(block: ID, data_path: str, index: int = 0) -> bool:
    """Undo `drive`. False if the property was not driven by a clock."""
    if (curve := _driver(block, data_path, index)) is None:
        return False
    present(compat.animation_data(block)).drivers.remove(curve)
    _tidy(block)
    return True


def key_in_strip(obj: Object, clock: Object | None, starts: dict[str, float]) -> None:
    """In place of drivers, key some data paths with the clock's frame less their start. None takes the keys off.

    A library override saves an NLA track that is added to the library's animation, but not a driver.
    """
    tracks = obj.animation_data.nla_tracks if obj.animation_data else None
    if tracks is not None and (old := tracks.get(_TRACK)):
        actions = [strip.action for strip in old.strips if strip.action]
        tracks.remove(old)
        bpy.data.batch_remove([action for action in actions if not action.users])
        _tidy(obj)
    if clock is None or not starts or not (curves := compat.fcurves(clock)):
        return
    ends = np.add(curves[0].range()[:], (-_STRIP_MARGIN, _STRIP_MARGIN)).round()
    frames = np.array([ends[0], *(key.co[0] for key in curves[0].keyframe_points), ends[1]], np.float64)
    shown, holder = np.array([curves[0].evaluate(frame) for frame in frames.tolist()], np.float64), new()
    for data_path, start in starts.items():
        compat.set_linear_keys(compat.ensure_fcurve(holder, data_path), frames, shown - start)
    track = present((obj.animation_data or present(obj.animation_data_create())).nla_tracks.new())
    track.name = _TRACK
    track.strips.new(_TRACK, int(ends[0]), present(present(holder.animation_data).action))
    bpy.data.objects.remove(holder)


def _tidy(block: ID) -> None:
    animation = present(compat.animation_data(block))
    if not (animation.drivers or animation.action or animation.nla_tracks):
        block.animation_data_clear()
    block.update_tag()


def _driver(block: ID, data_path: str, index: int = 0) -> FCurve | None:
    animation = compat.animation_data(block)
    curve = animation.drivers.find(data_path, index=index) if animation else None
    return curve if curve and any(each.name in _VARIABLES for each in present(curve.driver).variables) else None
