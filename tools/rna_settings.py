"""Reads Pliant's settings and operators from Blender's RNA, the description that its interface is drawn from."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import bpy
from docstrings import as_source

_UNITS = {
    "NONE": "",
    "LENGTH": "m",
    "VELOCITY": "m/s",
    "ACCELERATION": "m/s²",
    "ROTATION": "rad",
    "MASS": "kg",
    "TIME_ABSOLUTE": "s",
}
_NO_LIMIT = {"INT": 2**31 - 1, "FLOAT": 1e38}
# Blender's file browser defines these, in words that differ between its versions.
_FILE_BROWSER = ("filepath", "check_existing", "filter_glob")


class Choice(NamedTuple):
    name: str
    label: str
    description: str


class Setting(NamedTuple):
    """One property, as the text of the reference."""

    label: str
    name: str
    default: str
    unit: str
    limits: str
    description: str
    choices: tuple[Choice, ...]
    is_animatable: bool
    is_hidden: bool


class Operator(NamedTuple):
    usage: str
    label: str
    description: str
    settings: list[Setting]


def groups() -> dict[str, list[Setting]]:
    """The settings of each property group, by its path from `obj` or `scene`."""
    owners = {"obj.pliant": bpy.types.Object, "scene.pliant": bpy.types.Scene}
    return {
        path: settings
        for root, owner in owners.items()
        for path, settings in _walk(root, _properties(owner.bl_rna)["pliant"].fixed_type)
    }


def operators() -> dict[str, Operator]:
    """By their names in `bpy.ops.pliant`."""
    module = getattr(bpy.ops, "pliant")  # noqa: B009
    return {name: _operator(name, getattr(module, name).get_rna_type()) for name in sorted(dir(module))}


def _properties(struct: Any) -> dict[str, Any]:
    return {each.identifier: each for each in struct.properties if each.identifier != "rna_type"}


def _is_group(field: Any) -> bool:
    base = field.fixed_type.base if field.type in ("POINTER", "COLLECTION") else None
    return base is not None and base.identifier == "PropertyGroup"


def _walk(path: str, struct: Any) -> Iterator[tuple[str, list[Setting]]]:
    fields = [field for name, field in _properties(struct).items() if name != "name"]
    yield path, sorted(_setting(field) for field in fields if not _is_group(field))
    for field in filter(_is_group, fields):
        yield from _walk(f"{path}.{field.identifier}{'[i]' * (field.type == 'COLLECTION')}", field.fixed_type)


def _operator(name: str, struct: Any) -> Operator:
    fields = _properties(struct)
    arguments = ", ".join(f"{key}={_default(fields[key])}" for key in sorted(fields))
    settings = sorted(_setting(field) for key, field in fields.items() if key not in _FILE_BROWSER)
    description = "" if struct.description == "(undocumented operator)" else struct.description
    return Operator(f"{name}({arguments})", struct.name, description, settings)


def _setting(field: Any) -> Setting:
    labelled = re.fullmatch(r"(.*) \((.*)\)", field.name)
    label, unit = labelled.groups() if labelled else (field.name, _UNITS[field.unit])
    if told := re.match(r"In (\S+): ", field.description):  # Where the sidebar has no room for it.
        unit = told[1]
    items = field.enum_items if field.type == "ENUM" else ()
    return Setting(
        label=label,
        name=field.identifier,
        default=_default(field),
        unit=unit,
        limits=_limits(field),
        description=field.description,
        choices=tuple(Choice(item.identifier, item.name, item.description) for item in items),
        is_animatable=field.is_animatable and field.type not in ("STRING", "POINTER"),
        is_hidden=field.is_hidden,
    )


def _default(field: Any) -> str:
    if field.type in ("POINTER", "COLLECTION"):
        return "None"
    return as_source(tuple(field.default_array) if getattr(field, "is_array", False) else field.default)


def _limits(field: Any) -> str:
    if field.type not in _NO_LIMIT:
        return ""
    least, most = (
        as_source(limit) if abs(limit) < _NO_LIMIT[field.type] else "" for limit in (field.hard_min, field.hard_max)
    )
    if least and most:
        return f"{least} to {most}"
    return f"{least} or more" if least else f"{most} or less" if most else ""
