"""A liquid domain's open water: its settings, in the engine's terms, and the checks before a bake."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from bpy.props import BoolProperty, FloatProperty
from bpy.types import Object, Scene

from ....solvers.core.checks import Array
from ....solvers.fluid.grid.mac_grid import SIDES
from ....solvers.fluid.open_water import faults, waves
from ...core import modifier_stack, units
from ...core.rna import Settings
from ...core.role import Diagnostic
from ...scene import fluid_box
from ...scene.fluid_box import Box
from ..common import solids
from ..common.objects import object_of
from .fluids import SIDE_NAMES

WATER_SIDES = SIDE_NAMES[:4]
_OTHER = {False: "closed", True: "open"}


def _suit_box(settings: Settings, _: object) -> None:
    """Choose a level and a length of wave that suit the box, unless the user has."""
    obj = object_of(settings)
    if not settings.open_water or modifier_stack.is_internal(obj):
        return
    if (box := fluid_box.static_box(obj, scene := solids.home_scene(obj))) is not None:
        scale, bottom, top = units.metres_per_unit(scene), box.lower[2], box.upper[2]
        if not settings.is_property_set("water_level") and not bottom < 0 < top:
            settings.water_level = (bottom + top) / (2 * scale)
        if not settings.is_property_set("wave_length"):
            settings.wave_length = (box.upper - box.lower).max() / (2 * scale)


def _water_side(name: str) -> object:
    axis = SIDES[SIDE_NAMES.index(name)].upper()
    description = f"Have open water behind the box's own {axis} side. It keeps the level, and lets waves and boats pass"
    return BoolProperty(name=name.title(), description=description, default=True)


def _heading(name: str, what: str) -> object:
    return FloatProperty(name=name, description=f"Where {what}, from the world's +X toward its +Y", subtype="ANGLE")


class OpenWaterSettings:
    """A mix-in for a PropertyGroup."""

    open_water: BoolProperty(
        name="Open Water",
        description="Make the box a piece of a lake or a sea: it starts full, and waves leave by its sides",
        update=_suit_box,
        options=set(),
    )
    water_level: FloatProperty(
        name="Level", description="The world's Z of still water. Keyframe it for a tide or a flood", unit="LENGTH"
    )
    wave_height: FloatProperty(
        name="Wave Height", description="From trough to crest. At zero the water is calm", min=0, unit="LENGTH"
    )
    wave_length: FloatProperty(
        name="Length",
        description=f"From crest to crest. Longer waves are faster. Give it {faults.CELLS_PER_WAVE} cells or more",
        default=10,
        min=1e-4,
        unit="LENGTH",
    )
    wave_direction: _heading("Direction", "the waves go")
    wave_irregularity: FloatProperty(
        name="Irregularity",
        description="At 0 the waves are an even swell. At 1 they are a sea of many lengths and directions",
        min=0,
        max=1,
        subtype="FACTOR",
    )
    current_speed: FloatProperty(
        name="Current",
        description="The speed of all the water. A boat that holds still in it has the wake of one that sails",
        unit="VELOCITY",
    )
    current_direction: _heading("Direction", "the current goes")
    water_left: _water_side("left")
    water_right: _water_side("right")
    water_front: _water_side("front")
    water_back: _water_side("back")


def is_water(settings: Settings, side: str) -> bool:
    """For one of `SIDE_NAMES`."""
    return bool(settings.open_water and side in WATER_SIDES and getattr(settings, f"water_{side}"))


def engine_values(settings: Settings, scale: float) -> dict[str, Any]:
    """The attributes of the engine's open water. `scale` is metres per unit."""
    return {
        "level": scale * settings.water_level,
        "wave_height": scale * settings.wave_height,
        "wave_length": scale * settings.wave_length,
        "wave_direction": settings.wave_direction,
        "irregularity": settings.wave_irregularity,
        "current": _current(settings, scale),
    }


def _current(settings: Settings, scale: float) -> Array:
    angle = settings.current_direction
    return scale * settings.current_speed * np.array([math.cos(angle), math.sin(angle)])


def depth(settings: Settings, box: Box, scene: Scene) -> float:
    """In m, within the box. It is zero with no open water."""
    level = units.metres_per_unit(scene) * settings.water_level
    return float(np.clip(level, box.lower[2], box.upper[2]) - box.lower[2]) * settings.open_water


def wave_period(settings: Settings, box: Box, scene: Scene) -> float | None:
    """In s, if there is water and gravity."""
    gravity = -units.gravity(scene, units.gravity_unit(scene))[2] * settings.gravity_scale
    scale, deep = units.metres_per_unit(scene), depth(settings, box, scene)
    length = scale * settings.wave_length
    height = min(scale * settings.wave_height, waves.breaking_height(length, deep))
    return waves.period(length, deep, gravity, height) if gravity > 0 and deep > 0 else None


def check(obj: Object, settings: Settings, scene: Scene) -> Iterator[Diagnostic]:
    """The engine finds the same faults at any frame, and in a box that only evaluating can tell."""
    if not settings.open_water or (box := fluid_box.static_box(obj, scene)) is None:
        return
    name, scale = f'"{obj.name}"', units.metres_per_unit(scene)
    if tilt := faults.tilt(name, box.rotation):
        yield Diagnostic(tilt)
        return
    if not (deep := depth(settings, box, scene)):
        middle = partial(setattr, settings, "water_level", (box.lower[2] + box.upper[2]) / (2 * scale))
        yield Diagnostic(f"The Level of {name} is under its bottom, so it has no open water. Raise it.", False, middle)
    wave = scale * settings.wave_height, scale * settings.wave_length, settings.wave_direction
    sea = waves.SeaState(deep, *wave, settings.wave_irregularity, _current(settings, scale)).along(box.rotation)
    sides = ("right", "left", *WATER_SIDES[2:]) if box.mirrored else WATER_SIDES
    kinds = ["water" if is_water(settings, side) else _OTHER[getattr(settings, f"open_{side}")] for side in sides]
    for event, sequel in faults.faults(name, sea, box.upper - box.lower, box.cell(settings.resolution), kinds):
        yield Diagnostic(f"{event} at frame {scene.frame_current}{sequel}", blocking=False)
