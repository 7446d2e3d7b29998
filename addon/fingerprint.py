"""A hash of what a bake depends on, to tell when it is out of date. It is the same at every frame."""

import hashlib
import zlib
from collections.abc import Iterator
from typing import Any

import bpy
import numpy as np

from . import compat, meshes, registry, settings, stack, units
from .directing import instances

_TRANSFORM = ("location", "rotation_euler", "rotation_quaternion", "scale")
_COSMETIC = ("show_", "is_", "execution_time", "persistent_uid", "cache_", "version")


def of_scene(scene: Any) -> str:
    """Covers settings, meshes, transforms, modifiers and keys of the cast, force fields, and what they refer to."""
    values = [(scene, "gravity"), (scene, "use_gravity"), *settings.leaves(scene.pliant)]
    facts = [scene.frame_start, units.frame_seconds(scene), units.metres_per_unit(scene), *_facts(scene, values, [])]
    waiting = [member for obj, role in registry.cast(scene) for member in (obj, *role.members(obj))]
    waiting += [obj for obj in scene.objects if obj.field and obj.field.type != "NONE" and stack.MARK not in obj]
    waiting += [empty for empty, _ in instances.instanced_colliders(scene)]
    seen = set()
    for obj in waiting:
        if obj not in seen:
            seen.add(obj)
            waiting += instances.instanced_by(obj)
            facts += _facts(obj, _values(obj), waiting)
            if obj.type == "MESH":
                facts += [zlib.crc32(meshes.positions(obj.data).tobytes()), *_facts(obj.data.shape_keys, [], [])]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def _values(obj: Any) -> list[tuple[Any, str]]:
    role = registry.role_of(obj)
    values = [(obj, "parent"), *settings.leaves(obj.pliant)]
    values += [(obj, name) for name in _TRANSFORM] + (role.inputs(obj) if role else [])
    owners = [*obj.modifiers[: stack.boundary(obj)], *(c for c in obj.constraints if not c.name.startswith("Pliant "))]
    owners += [obj.field] if obj.field and obj.field.type != "NONE" else []
    return values + [(owner, field.identifier) for owner in owners for field in settings.fields(owner)]


def _facts(block: Any, values: list[tuple[Any, str]], referred: list[Any]) -> Iterator[Any]:
    """The values that are not animated, and the keyframes of those that are. Objects go into `referred`."""
    curves = compat.fcurves(block)
    drivers = block.animation_data.drivers if block and block.animation_data else ()
    animated = {curve.data_path for curve in (*curves, *drivers)}
    for owner, name in values:
        field, value = owner.bl_rna.properties[name], getattr(owner, name)
        if isinstance(value, bpy.types.Object):
            referred.append(value)
        if name.startswith(_COSMETIC) or field.is_readonly or (animated and owner.path_from_id(name) in animated):
            continue
        if value is not None and field.type == "POINTER":
            yield name
        elif field.type != "POINTER":
            yield name, settings.plain(value)
    for curve in curves:
        keys = np.empty(2 * len(curve.keyframe_points), np.float32)
        curve.keyframe_points.foreach_get("co", keys)
        yield curve.data_path, curve.array_index, zlib.crc32(keys.tobytes())
    yield from (curve.driver.expression for curve in drivers)
