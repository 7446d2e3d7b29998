"""`obj.pliant` and `scene.pliant`, put together from the settings of every role and feature."""

from collections.abc import Iterator
from typing import Literal

import bpy
from bpy.props import IntProperty, PointerProperty, StringProperty
from bpy.types import Object, PropertyGroup, Scene, bpy_struct

from . import registry, settings

FORMAT_VERSION = 1
OVERRIDABLE: set[Literal["LIBRARY_OVERRIDABLE"]] = {"LIBRARY_OVERRIDABLE"}
_CACHE_FIELDS = {
    "cache_bake": "The name of the bake that the object plays",
    "cache_stems": "How the names of its files in that bake start",
    "cache_name": "Its name when it was first baked, which keeps its place in the run when it is renamed",
    "frozen": "The bake in which it was frozen; blank if it is simulated",
}

_registered: list[type[PropertyGroup]] = []


def register() -> None:
    features = registry.features()
    per_object = {role.key: role.Settings for role in registry.roles().values()}
    per_object |= {feature.key: feature.ObjectSettings for feature in features if feature.ObjectSettings}
    per_scene = {feature.key: feature.SceneSettings for feature in features if feature.SceneSettings}
    role = StringProperty(name="Role", description="What the object is in the simulation", options={"HIDDEN"})
    folder = StringProperty(name="Cache Folder", description="Where the scene's bake is kept", options={"HIDDEN"})
    cache_fields = {
        name: StringProperty(name=name.replace("_", " ").title(), description=description, options={"HIDDEN"})
        for name, description in _CACHE_FIELDS.items()
    }
    _attach(bpy.types.Object, per_object, role=role, **cache_fields)
    maker = StringProperty(name="Cache Scene", description="The name of the scene that baked it", options={"HIDDEN"})
    _attach(bpy.types.Scene, per_scene, cache_folder=folder, cache_scene=maker)


def unregister() -> None:
    del bpy.types.Object.pliant, bpy.types.Scene.pliant  # type: ignore[attr-defined]
    while _registered:
        bpy.utils.unregister_class(_registered.pop())


def _split_group_overrides(*_: object) -> None:
    """Have library overrides store each setting, and not whole groups.

    Blender 5 overrides a group as a whole if the library has never used it, and then cannot read that back.
    """
    for obj in bpy.data.objects:
        override = obj.override_library
        if override is not None and override.reference is not None and obj.library is None:
            groups = set(_match_groups(obj, override.reference, "pliant"))
            for whole in [each for each in override.properties if each.rna_path in groups]:
                override.properties.remove(whole)


def _match_groups(own: bpy_struct, linked: bpy_struct, name: str) -> Iterator[str]:
    """Create, by reading them, the groups that `own` has and `linked` lacks. Yields their data paths."""
    if own.is_property_set(name) and isinstance(group := getattr(own, name), bpy.types.PropertyGroup):
        linked_group = getattr(linked, name)
        yield name
        for field in settings.fields(group):
            if field.type == "POINTER":
                yield from (f"{name}.{path}" for path in _match_groups(group, linked_group, field.identifier))


def _attach(owner: type[Object] | type[Scene], groups: dict[str, type[PropertyGroup]], **fields: object) -> None:
    """Register `owner.pliant`, with a pointer to each of `groups` and with `fields`."""
    fields["version"] = IntProperty(name="Format", description="The format of Pliant's data", options={"HIDDEN"})
    for key, group in groups.items():
        _register(group)
        fields[key] = PointerProperty(type=group, override=OVERRIDABLE)
    root = type(f"Pliant{owner.__name__}", (bpy.types.PropertyGroup,), {"__annotations__": fields})
    _register(root)
    owner.pliant = PointerProperty(type=root, override=OVERRIDABLE)  # type: ignore[union-attr]


def _register(group: type[PropertyGroup]) -> None:
    """Register a group after the groups that it holds, with every setting open to library overrides."""
    if group in _registered:
        return
    for base in group.__mro__:
        for field in vars(base).get("__annotations__", {}).values():
            keywords = getattr(field, "keywords", None)
            if keywords is not None:
                keywords.setdefault("override", OVERRIDABLE)
                if issubclass(keywords.get("type", object), bpy.types.PropertyGroup):
                    _register(keywords["type"])
    bpy.utils.register_class(group)
    _registered.append(group)


HANDLERS = {"save_pre": _split_group_overrides}
