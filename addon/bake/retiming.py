"""Offsets and retimes a finished bake: turns a scene's Playback settings into the keys of its clock.

The files hold velocities in simulated seconds. So under a Time Scale or Time Stretching, the results that have them
follow a clock too, even at the bake's own timing.
"""

import hashlib
import math
from collections.abc import Mapping

import bpy
import numpy as np
from bpy.props import BoolProperty, FloatProperty
from bpy.types import FCurve, Object, Scene

from ...solvers.core import checks
from ...solvers.core.checks import Array
from ...solvers.core.errors import PliantError
from ..core import compat, settings, units
from ..core.rna import Settings, props, scene_or_active
from ..core.role import Feature
from ..outputs import clock as clocks
from ..outputs import fallback, rewiring
from ..run import jobs
from . import playback

_CLOCK, _KEYED_FOR = "pliant_clock", "pliant_keyed_for"
_CURVE, _TIME_SCALE = "pliant.playback.frame", "pliant.shot.time_scale"
_STEP, _MOST_STEPS = 1 / 8, 40_000  # The clock's keys are this many frames apart, unless there would be more.
_PROBES = 32
_ROUNDING = 0.01  # Frames. Keys are in single precision.
_MOST_FRAMES = 1_000_000

_wired: list[tuple[int, str, bool]] | None = None
"""The `session_uid`, the bake and `is_retimed` of each scene with a clock, at the last rewiring. None if not known."""
_has_velocities: dict[tuple[int, str], bool] = {}
"""By a scene's `session_uid` and its bake, since looking at every object at every frame would slow playback."""
_is_busy = _is_saving = False


def _on_use_curve(own: Settings, _: object) -> None:
    """A new curve starts as the timing that the bake has."""
    scene = own.id_data
    if isinstance(scene, Scene) and own.use_curve and _curve(scene, _CURVE) is None and not _is_busy:
        first, last = _baked_range(scene)
        _set_curve(scene, {first: first} | {first + (last - first) / own.speed: last})
    refresh()


class PlaybackSettings(bpy.types.PropertyGroup):
    offset: FloatProperty(
        name="Offset",
        description="Play the bake this many frames later, or earlier if it is negative. It shifts the curve too",
        min=-_MOST_FRAMES,
        max=_MOST_FRAMES,
        step=100,
        precision=1,
        update=lambda _, __: refresh(),
        options=set(),
    )
    speed: FloatProperty(
        name="Speed",
        description="How fast the bake plays, from its first frame: 0.5 is slow motion. Nothing is simulated again",
        default=1,
        min=0.01,
        soft_max=4,
        max=100,
        update=lambda _, __: refresh(),
        options=set(),
    )
    use_curve: BoolProperty(
        name="Use Curve",
        description="Take the timing from the keyframes of Bake Frame, in place of Speed",
        update=_on_use_curve,
        options=set(),
    )
    frame: FloatProperty(
        name="Bake Frame",
        description="The frame of the bake to show. Keyframe it to slow the bake, hold it, or play it backwards",
        default=1,
        min=-_MOST_FRAMES,
        max=_MOST_FRAMES,
        step=100,
        precision=2,
        update=lambda _, __: refresh(),
    )


class Playback(Feature):
    """Only holds the settings: no run reads them."""

    key = "playback"
    SceneSettings = PlaybackSettings


FEATURE = Playback


def retime(
    *, offset: float = 0, speed: float = 1, curve: Mapping[float, float] | None = None, scene: Scene | None = None
) -> Settings:
    """Set when the scene's bake plays, without baking again, and return its Playback settings.

    It plays `offset` frames later, at `speed`. In place of a speed, `curve` gives the bake's frame for some frames of
    the scene, such as `{1: 1, 20: 20, 100: 40}`, with straight lines between. With no arguments it plays as baked.
    """
    global _is_busy
    scene = scene_or_active(scene)
    own = props(scene).playback
    values = settings.checked(own, {"offset": offset, "speed": speed}, "Playback")
    keys = None if curve is None else _checked_curve(curve)
    if keys is not None and values.get("speed", 1) != 1:
        raise PliantError("A curve sets the speed itself. Give a speed or a curve, not both.")
    _is_busy = True
    try:
        if keys is not None:
            _set_curve(scene, keys)
        for name, value in (values | {"use_curve": keys is not None}).items():
            setattr(own, name, value)
    finally:
        _is_busy = False
    refresh()
    return own


def _checked_curve(curve: Mapping[float, float]) -> dict[float, float]:
    if not isinstance(curve, Mapping) or not curve:
        raise PliantError(f"The curve is {curve!r}. Give the bake's frame for some frames, as in {{1: 1, 50: 25}}.")
    what = "A frame of the curve"
    keys = {checks.number(frame, what): checks.number(shown, what) for frame, shown in curve.items()}
    if not all(abs(frame) <= _MOST_FRAMES for frame in (*keys, *keys.values())):
        raise PliantError(f"{what} is past the limit. Keep them within {_MOST_FRAMES:,} of 0.")
    return keys


def is_retimed(scene: Scene) -> bool:
    own = props(scene).playback
    return bool(own.offset or own.speed != 1 or own.use_curve)


def bake_frame(scene: Scene) -> float:
    """The frame of the bake that the scene shows at its playhead."""
    return clocks.bake_frame(scene.get(_CLOCK), units.frame_shown(scene))


def frames_playing(scene: Scene, first: int, last: int) -> tuple[int, int]:
    """The scene's frame range, widened to hold all that it plays of these frames of the bake."""
    refresh()
    span = units.first_frame(scene), units.last_frame(scene)
    clock = scene.get(_CLOCK)
    start, end = (clock and clocks.frames_showing(clock, first, last)) or span
    return min(span[0], math.floor(start + _ROUNDING)), max(span[1], math.ceil(end - _ROUNDING))


def caveat(scene: Scene) -> str:
    """Why the bake does not play as the scene's settings say. Blank if it does."""
    if props(scene).playback.use_curve and _is_driven(scene, _CURVE):
        return "Bake Frame follows neither drivers nor NLA strips. Keyframe it in the scene's own action."
    if _is_driven(scene, _TIME_SCALE) and _shows_velocities(scene):
        return "Motion blur follows no driver or NLA strip on Time Scale. Keyframe it in the scene's own action."
    for other in filter(is_retimed, playback.baked_scenes()):
        if other == scene:
            break
        if playback.name_of(other) == playback.name_of(scene) and set(playback.baked_objects(scene)) & set(
            other.objects
        ):
            return f'Objects that are also in "{other.name}" play at its timing. For another timing, use a Full Copy.'
    return ""


def refresh(*_: object) -> None:
    """Bring the clocks, and what follows them, into line with the settings. It is quick if nothing has changed.

    While a job runs, nothing is retimed: the playhead shows the frame being made, and frozen bodies keep step with it.
    """
    global _wired, _is_busy
    if _is_busy:
        return
    if not (is_idle := jobs.current() is None):
        _has_velocities.clear()
    scenes = list(filter(_needs_clock, playback.baked_scenes())) if is_idle or _is_saving else []
    layout = [(scene.session_uid, playback.name_of(scene), is_retimed(scene)) for scene in scenes]
    _is_busy = True
    try:
        is_rewired = layout != _wired or any(scene.get(_CLOCK) is None for scene in scenes)
        if is_rewired:
            _hand_out_clocks(scenes)
        rekeyed = [scene for scene in scenes if _rekey(scene)]
        has_copied_keys = any(obj.override_library for scene in rekeyed for obj in playback.baked_objects(scene))
        if (is_rewired or has_copied_keys) and clocks.local():
            _rewire(scenes)
        _wired = layout
        if (is_rewired or rekeyed) and not compat.HAS_IMPORT_PLY and bpy.context.scene:
            fallback.load(bpy.context.scene)
    finally:
        _is_busy = False


def rewire(*_: object) -> None:
    """`refresh`, after anything that may have brought in playback of another timing."""
    global _wired
    _wired = None
    _has_velocities.clear()
    refresh()


def _needs_clock(scene: Scene) -> bool:
    if is_retimed(scene):
        return True
    is_scaled = _curve(scene, _TIME_SCALE) is not None or _fixed_time_scale(scene) != 1
    return (is_scaled or units.stretch(scene) != 1) and _shows_velocities(scene)


def _shows_velocities(scene: Scene) -> bool:
    if (key := (scene.session_uid, playback.name_of(scene))) not in _has_velocities:
        _has_velocities[key] = any(map(rewiring.shows_velocity, playback.baked_objects(scene)))
    return _has_velocities[key]


def _fixed_time_scale(scene: Scene) -> float:
    """Its Time Scale where that has no keys. A driver's value is that of one frame, and says nothing of the others."""
    return 1.0 if _is_driven(scene, _TIME_SCALE) else props(scene).shot.time_scale


def _is_driven(scene: Scene, data_path: str) -> bool:
    """By a driver or an NLA strip, neither of which can be read at another frame."""
    if (animation := scene.animation_data) is None:
        return False
    strips = [strip for track in animation.nla_tracks for strip in track.strips if strip.action]
    others = [*animation.drivers, *(curve for strip in strips for curve in compat.action_fcurves(strip))]
    return any(curve.data_path == data_path for curve in others)


def _hand_out_clocks(clocked: list[Scene]) -> None:
    taken: set[Object] = set()
    for scene in sorted(bpy.data.scenes, key=lambda scene: scene.session_uid):
        if scene in clocked:
            if scene.get(_CLOCK) in (None, *taken):  # A copy of a scene starts with the original's.
                scene[_CLOCK] = clocks.new()
            taken.add(scene[_CLOCK])
        elif scene.library is None:
            scene.pop(_CLOCK, None)


def _rewire(clocked: list[Scene]) -> None:
    wanted: dict[Object, Object | None] = {}
    others = [scene for scene in bpy.data.scenes if scene not in clocked and not scene.library]
    for scene in (*sorted(clocked, key=is_retimed, reverse=True), *others):
        own, is_whole = ("", playback.name_of(scene)), is_retimed(scene)
        for obj in scene.objects:
            if obj.library is None and props(obj).cache_bake in own and playback.is_saved(obj):
                follows = scene in clocked and (is_whole or rewiring.shows_velocity(obj))
                wanted.setdefault(obj, scene[_CLOCK] if follows else None)
    rewiring.follow(wanted)
    if spare := [clock for clock in clocks.local() if all(scene[_CLOCK] != clock for scene in clocked)]:
        users = bpy.data.user_map(subset=spare)
        clocks.delete([clock for clock in spare if not any(map(playback.is_saved, users[clock]))])


def _rekey(scene: Scene) -> bool:
    """Key the scene's clock, unless it has the keys that it should. True if it changed."""
    own, clock = props(scene).playback, scene[_CLOCK]
    curves = [_curve(scene, _CURVE) if own.use_curve else None, _curve(scene, _TIME_SCALE)]
    span = units.first_frame(scene), units.last_frame(scene)
    time_scale, stretch = _fixed_time_scale(scene), units.stretch(scene)
    fixed = own.frame if own.use_curve else None, time_scale
    shapes = [value if curve is None else _shape(curve, span) for curve, value in zip(curves, fixed, strict=True)]
    inputs = own.offset, own.speed, span, stretch, units.frame_seconds(scene), shapes, props(scene).cache_folder
    digest = hashlib.sha256(ascii(inputs).encode()).hexdigest()[:16]
    if clock.get(_KEYED_FOR) == digest:
        return False
    keyed = [key.co[0] + own.offset for key in curves[0].keyframe_points] if curves[0] else []
    start, end = np.floor(min(*span, *keyed) - own.offset) - 1, max(*span, *keyed) - own.offset + 1
    step = _STEP * 2 ** max(0, np.ceil(np.log2((end - start) / _STEP / _MOST_STEPS)))
    frames = np.arange(start, end + step, step, dtype=np.float64)
    first = _baked_range(scene)[0]
    shown = _values(curves[0], frames, own.frame) if own.use_curve else first + (frames - first) * own.speed
    scale = _values(curves[1], np.ceil(shown), time_scale)
    locations = np.array([shown, _rates(shown) / step * scale * stretch, scale * units.frame_seconds(scene)])
    clocks.set_keys(clock, frames + own.offset, locations)
    clock[_KEYED_FOR] = digest
    return True


def _rates(values: Array) -> Array:
    """The change at each of (k,) values. At a cut or a corner it is the calmer side's, so a cut is not smeared."""
    changes = np.diff(values)
    before, after = np.r_[changes[0], changes], np.r_[changes, changes[-1]]
    calmer = np.where(np.abs(before) < np.abs(after), before, after)
    return np.where(np.abs(before - after) < 0.5 * np.abs(calmer), (before + after) / 2, calmer)


def _values(curve: FCurve | None, frames: Array, otherwise: float) -> Array:
    if curve is None:
        return np.full(len(frames), otherwise, np.float64)
    return np.nan_to_num(np.array([curve.evaluate(frame) for frame in frames.tolist()], np.float64))


def _shape(curve: FCurve, span: tuple[int, int]) -> list[float]:
    """Enough of a curve's values to tell any edit of its keys, handles, easing or modifiers."""
    keys = np.array([key.co[0] for key in curve.keyframe_points], np.float64)
    between = [keys[:-1] + share * np.diff(keys) for share in (0.3, 0.8)]
    frames = np.concatenate([keys, *between, np.linspace(*span, _PROBES)])
    return [*keys.tolist(), *_values(curve, frames, 0).tolist()]


def _curve(scene: Scene, data_path: str) -> FCurve | None:
    curves = (curve for curve in compat.fcurves(scene) if curve.data_path == data_path and not curve.mute)
    return next((curve for curve in curves if not curve.is_empty), None)


def _set_curve(scene: Scene, keys: dict[float, float]) -> None:
    animation = scene.animation_data
    if (
        animation is not None
        and animation.action is not None
        and animation.action.users > 1 + animation.action.use_fake_user
    ):
        animation.action = animation.action.copy()  # A copy of a scene may share it.
    for curve in [curve for curve in compat.fcurves(scene) if curve.data_path == _CURVE]:
        compat.remove_fcurve(scene, curve)
    frames = sorted(keys)
    compat.set_linear_keys(compat.ensure_fcurve(scene, _CURVE), frames, [keys[frame] for frame in frames])


def _baked_range(scene: Scene) -> tuple[int, int]:
    folder = playback.folder_of(scene)
    if folder is None or not folder.manifest.frames:
        return folder.manifest.first_frame if folder else units.first_frame(scene), units.last_frame(scene)
    return folder.manifest.first_frame, folder.manifest.last_frame


def _before_save(*_: object) -> None:
    """A file that is saved in the middle of a bake plays at the right timing too."""
    global _is_saving
    _is_saving = True
    refresh()
    for clock in clocks.local():
        if not clock.users:  # It came with an appended object, and a driver is no user.
            clock.use_fake_user = True


def _after_save(*_: object) -> None:
    global _is_saving
    _is_saving = False
    refresh()


def register() -> None:
    jobs.watchers.append(refresh)


def unregister() -> None:
    jobs.stop()
    jobs.watchers.remove(refresh)


HANDLERS = (
    dict.fromkeys(("depsgraph_update_post", "frame_change_pre"), refresh)
    | dict.fromkeys(("load_post", "undo_post", "redo_post"), rewire)
    | {"save_pre": _before_save, "save_post": _after_save, "save_post_fail": _after_save}
)
