"""An object's list of muscle groups: their settings, and adding and removing them."""

import re
from collections.abc import Iterator, Sequence

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)
from bpy.types import FCurve, Object

from ....solvers.core.errors import PliantError
from ...core import compat, registry, settings
from ...core.rna import Settings, props, require_object
from ...core.role import Diagnostic
from ...roles.common.capabilities import Muscular, labels
from ...scene import inspection

_ANIMATED_GROUP = re.compile(r"^(pliant\.muscles\.groups)\[(\d+)\]")


class MuscleGroup(bpy.types.PropertyGroup):
    name: StringProperty(name="Name", description="What the list calls this muscle", default="Muscle")
    vertex_group: StringProperty(
        name="Vertex Group",
        description="The muscle lies under weights of 0.5 or more. If blank, it is all that no other muscle takes",
    )
    direction: EnumProperty(
        name="Fibres",
        description="Which way the muscle pulls",
        items=[
            ("AXIS", "Axis", "Along one direction in the body's own axes", 0),
            ("OBJECT", "Object", "Along another object's Z axis", 1),
            ("CURVE", "Curve", "As the nearest part of a curve runs", 2),
            ("FLOW", "Between Ends", "Flowing through the body from one painted end to another", 3),
        ],
        options=set(),
    )
    axis: FloatVectorProperty(
        name="Axis", description="In the body's own axes", default=(0, 0, 1), subtype="XYZ", options=set()
    )
    guide: PointerProperty(
        type=bpy.types.Object,
        name="Guide",
        description="The object or curve that the fibres follow, as it is at the first frame",
        poll=lambda self, obj: self.direction != "CURVE" or obj.type == "CURVE",
    )
    start_group: StringProperty(name="From", description="The vertex group where the fibres start")
    end_group: StringProperty(name="To", description="The vertex group where the fibres end")

    actuation: FloatProperty(
        name="Actuation",
        description="The fibres' pull, as a share of the body's stiffness. Positive contracts, and negative extends",
        soft_min=-0.3,
        soft_max=2,
        step=1,
    )
    use_wave: BoolProperty(name="Wave", description="Add a sine wave to the actuation")
    amplitude: FloatProperty(
        name="Amplitude", description="How far the wave swings each way", default=0.2, min=0, soft_max=2, step=1
    )
    offset: FloatProperty(
        name="Offset", description="What the wave swings about", default=0.1, soft_min=-0.3, soft_max=2, step=1
    )
    frequency: FloatProperty(
        name="Frequency", description="In Hz: waves in a second of simulated time", default=1, min=0, soft_max=5
    )
    phase: FloatProperty(name="Phase", description="How far into its cycle the wave starts", subtype="ANGLE")


class MuscleSettings(bpy.types.PropertyGroup):
    groups: CollectionProperty(
        type=MuscleGroup,
        name="Muscles",
        description="The body's muscle groups",
        override={"LIBRARY_OVERRIDABLE", "USE_INSERTION"},
    )
    show_index: IntProperty(name="Active Muscle", description="The muscle that the panel shows", min=0, options=set())
    show_fibres: BoolProperty(
        name="Show Fibres", description="Draw the fibres on the body, in a colour for each muscle", options=set()
    )


def muscular_role(obj: Object | None) -> type[Muscular] | None:
    """The object's role, if that carries muscles."""
    role = registry.role_of(obj)
    return role if role is not None and issubclass(role, Muscular) else None


def groups_of(obj: Object) -> Sequence[Settings]:
    """Empty unless the object's role can have muscles."""
    return props(obj).muscles.groups if muscular_role(obj) else ()


def problems(obj: Object) -> Iterator[Diagnostic]:
    groups = groups_of(obj)
    if not groups:
        return
    if not muscular_role(obj).is_elastic(obj):
        yield Diagnostic(
            f'"{obj.name}" has muscles but is not elastic. Make it a jelly that never yields, or remove them.'
        )
    whole = [group.name for group in groups if not group.vertex_group]
    if len(whole) > 1:
        yield Diagnostic(
            f'The muscles "{whole[0]}" and "{whole[1]}" of "{obj.name}" both take the whole body. '
            "Give one of them a Vertex Group."
        )
    for group in groups:
        yield from inspection.vertex_group(obj, group.vertex_group, f'muscle "{group.name}"')
        yield from _fibre_problems(obj, group)


def _fibre_problems(obj: Object, group: Settings) -> Iterator[Diagnostic]:
    start = f'The muscle "{group.name}" of "{obj.name}"'
    if group.direction == "AXIS" and not any(group.axis):
        yield Diagnostic(f"{start} has a zero fibre direction. Give it an axis.")
    elif group.direction == "OBJECT" and group.guide is None:
        yield Diagnostic(f"{start} has no object for its fibres to follow. Choose a Guide.")
    elif group.direction == "CURVE" and (group.guide is None or group.guide.type != "CURVE"):
        yield Diagnostic(f"{start} has no curve for its fibres to follow. Choose one as its Guide.")
    elif group.direction == "FLOW":
        if len({group.start_group, group.end_group, ""}) < 3:
            yield Diagnostic(f"{start} needs two ends for its fibres. Choose a different vertex group for each.")
        for name in (group.start_group, group.end_group):
            yield from inspection.vertex_group(obj, name, f'muscle "{group.name}"')


def add_muscle(obj: Object, name: str = "Muscle", **values: object) -> Settings:
    """Add a muscle group to a soft body, particle body or robot skin, and return its settings. Keywords set them.

    Adding or removing a group moves the others in memory, so fetch those again from `obj.pliant.muscles.groups`.
    """
    require_object(obj)
    if not muscular_role(obj):
        capable = labels(lambda role: issubclass(role, Muscular))
        raise PliantError(f'"{obj.name}" cannot have muscles. Make it a {capable} first.')
    if obj.library is not None:
        raise PliantError(f'"{obj.name}" is linked from another file. Make a library override of it first.')
    clean = settings.checked(MuscleGroup, values, f'The muscle "{name}" of "{obj.name}"')
    muscles = props(obj).muscles
    names = (f"{name} {number}" if number > 1 else str(name) for number in range(1, len(muscles.groups) + 2))
    free_name = next(candidate for candidate in names if candidate not in muscles.groups)
    group = muscles.groups.add()
    group.name, muscles.show_index = free_name, len(muscles.groups) - 1
    for setting, value in clean.items():
        setattr(group, setting, value)
    obj.update_tag()
    return group


def remove_muscle(obj: Object, which: int | str) -> None:
    """Remove a group, by its index or name, with its keyframes and drivers."""
    require_object(obj)
    muscles = props(obj).muscles
    index = muscles.groups.find(which) if isinstance(which, str) else which
    if not isinstance(index, int) or not 0 <= index < len(muscles.groups):
        known = ", ".join(f'"{group.name}"' for group in muscles.groups)
        way_out = f"Choose from {known}." if known else "Add one first."
        raise PliantError(f'"{obj.name}" has no muscle {which!r}. {way_out}')
    if obj.animation_data is not None:
        _renumber_animation(obj, index)
    muscles.groups.remove(index)
    muscles.show_index = min(muscles.show_index, max(len(muscles.groups) - 1, 0))
    obj.update_tag()


def _renumber_animation(obj: Object, removed: int) -> None:
    """F-curves name a group by its place in the list."""
    animation = obj.animation_data
    if any(_ANIMATED_GROUP.match(curve.data_path) for curve in compat.fcurves(obj)) and animation.action.users > 1:
        animation.action = animation.action.copy()
    for curves, remove in ((compat.fcurves(obj), compat.remove_fcurve), (list(animation.drivers), _remove_driver)):
        for curve in curves:
            found = _ANIMATED_GROUP.match(curve.data_path)
            if found and int(found[2]) == removed:
                remove(obj, curve)
            elif found and int(found[2]) > removed:
                curve.data_path = f"{found[1]}[{int(found[2]) - 1}]{curve.data_path[found.end() :]}"


def _remove_driver(obj: Object, curve: FCurve) -> None:
    obj.animation_data.drivers.remove(curve)
