"""Validates, copies and lists the values of property groups, through their RNA definitions."""

from collections.abc import Iterator

import bpy
from bpy.types import EnumProperty, Property, bpy_struct

from ...solvers.core import checks
from ...solvers.core.errors import PliantError
from .rna import Value, present

Leaf = tuple[bpy_struct, str]
"""A property, as its owner and its name."""
_FLOAT32_SLACK = 1 + 1e-6
_shared: dict[object, list[tuple[str, str, bool]]] = {}


def fields(group: bpy_struct | type[bpy_struct]) -> list[Property]:
    """The RNA properties of a group or its class, without the two that Blender adds."""
    return [field for field in group.bl_rna.properties if field.identifier not in ("rna_type", "name")]


def checked(group: bpy_struct | type[bpy_struct], values: dict[str, Value], owner: str) -> dict[str, Value]:
    """`values`, validated for assignment to the group, without those that are None.

    Blender alone would clamp them silently. `owner` is what errors call the group.
    """
    known = {field.identifier: field for field in fields(group)}
    for name in values.keys() - known.keys():
        raise PliantError(f"{owner} has no setting {name!r}. Choose from {', '.join(known)}.")
    given = {name: value for name, value in values.items() if value is not None}
    return {name: _checked(known[name], value, f"{owner}'s {name}") for name, value in given.items()}


def _checked(field: Value, value: Value, what: str) -> Value:
    if field.type == "ENUM" and field.enum_items and not field.is_enum_flag:
        return checks.choice(str(value).upper(), what, tuple(field.enum_items.keys()))
    if field.type in ("INT", "FLOAT"):
        if field.is_array:
            return [_number(field, part, what) for part in checks.shaped(value, what, (field.array_length,))]
        return _number(field, value, what)
    if field.type == "BOOLEAN" and not field.is_array:
        return bool(value)
    if field.type == "COLLECTION":
        raise PliantError(f"{what} is a list, which cannot be assigned. Add to it on the settings that are returned.")
    if field.type == "STRING" and not isinstance(value, str):
        raise PliantError(f"{what} is {value!r}, which is not text. Give a name.")
    if field.type == "POINTER" and not isinstance(value, getattr(bpy.types, field.fixed_type.identifier, ())):
        raise PliantError(f"{what} is {value!r}. Give a Blender {field.fixed_type.name.lower()}.")
    return value


def _number(field: Value, value: Value, what: str) -> float:
    number = checks.number(value, what)
    least, most = field.hard_min, field.hard_max
    slack = 1 if field.type == "INT" else _FLOAT32_SLACK
    if not min(least / slack, least * slack) <= number <= max(most * slack, most / slack):
        limits = [f"{limit:,}" if field.type == "INT" else f"{limit:g}" for limit in (least, most)]
        allowed = f"of {limits[0]} or more" if most > 1e38 else f"from {limits[0]} to {limits[1]}"
        raise PliantError(f"{what} is {value}, which is past the limit. Give a value {allowed}.")
    return checks.count(number, what, least=least) if field.type == "INT" else number


def leaves(group: bpy_struct) -> Iterator[Leaf]:
    """Every property of a group and of the groups inside it that is not itself a group."""
    for field in fields(group):
        yield from leaves_of_field(group, field)


def leaves_of_field(group: bpy_struct, field: Property) -> Iterator[Leaf]:
    """Those of `leaves` that one of the group's `fields` gives."""
    kind, name = field.type, field.identifier
    if kind == "POINTER" and isinstance(value := getattr(group, name), bpy.types.PropertyGroup):
        yield from leaves(value)
    elif kind == "COLLECTION":
        for item in getattr(group, name):
            yield from leaves(item)
    else:
        yield group, name


def plain(value: Value) -> Value:
    """A property's value as plain Python, which can be kept and compared."""
    if isinstance(value, float | int):
        return value
    if isinstance(value, set):
        return sorted(value)
    if isinstance(value, str | bpy.types.bpy_struct) or not hasattr(value, "__len__"):
        return value
    return tuple(plain(part) for part in value)


def copy(source: bpy_struct, target: bpy_struct) -> None:
    """Give `target` the values of the settings that it shares by name with `source`, where they fit."""
    for name, kind, is_writable in _shared_fields(source, target):
        value, current = getattr(source, name), getattr(target, name)
        if kind == "POINTER" and isinstance(value, bpy.types.PropertyGroup):
            copy(value, current)
        elif kind == "COLLECTION":
            for index, item in enumerate(value):
                copy(item, current[index] if index < len(current) else current.add())
            while len(current) > len(value):
                current.remove(len(current) - 1)
                present(target.id_data).update_tag()
        elif is_writable and value != current and plain(value) != plain(current):
            field = target.bl_rna.properties[name]
            if not isinstance(field, EnumProperty) or field.is_enum_flag or value in field.enum_items:
                setattr(target, name, value)
                # From Python, an add-on's property does not reach the depsgraph by itself.
                present(target.id_data).update_tag()


def _shared_fields(source: bpy_struct, target: bpy_struct) -> list[tuple[str, str, bool]]:
    """The name and type of each field that both have, and whether the target's can be set. Live runs ask often."""
    # Registering a role or a feature adds a field to a class that exists.
    key = type(source), type(target), len(source.bl_rna.properties), len(target.bl_rna.properties)
    if key not in _shared:
        wanted = {(field.identifier, field.type): not field.is_readonly for field in fields(target)}
        offered = [(field.identifier, field.type) for field in fields(source)]
        _shared[key] = [(*field, wanted[field]) for field in offered if field in wanted]
    return _shared[key]
