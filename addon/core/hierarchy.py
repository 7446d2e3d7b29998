"""An object's children. Blender finds those by a pass over the whole file, so work on many objects shares one."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import bpy
from bpy.types import ArmatureModifier, Object

Index = dict[Object, list[Object]]

Answer = TypeVar("Answer")

_shared: dict[Hashable, Any] | None = None


@contextmanager
def unchanging() -> Iterator[None]:
    """Within it, no object's parent, armature, role or settings change. Do not yield to Blender there."""
    global _shared
    before, _shared = _shared, {} if _shared is None else _shared
    try:
        yield
    finally:
        _shared = before


def remembered(question: Hashable, find: Callable[[], Answer]) -> Answer:
    """What `find` gives. Within `unchanging`, it is called once for each `question`."""
    known = {} if _shared is None else _shared
    if question not in known:
        known[question] = find()
    answer: Answer = known[question]
    return answer


def children() -> Index:
    """The children of every object that has any."""
    known = {} if _shared is None else _shared
    if "children" not in known:
        found = known.setdefault("children", {})
        for obj in bpy.data.objects:
            if (parent := obj.parent) is not None:
                found.setdefault(parent, []).append(obj)
    return known["children"]


def deformed() -> Index:
    """For every armature, the meshes whose Armature modifiers name it."""
    known = {} if _shared is None else _shared
    if "deformed" not in known:
        found = known.setdefault("deformed", {})
        for obj in bpy.data.objects:
            for armature in set(deforming_armatures(obj)) if obj.type == "MESH" else ():
                found.setdefault(armature, []).append(obj)
    return known["deformed"]


def lineage(obj: Object) -> list[Object]:
    """The object, its parent, and so on."""
    return [obj] if obj.parent is None else [obj, *lineage(obj.parent)]


def posing_armatures(obj: Object) -> set[Object]:
    """Those whose bones move the object: by its modifiers, or as its parent or a parent's parent."""
    parents = {each.parent for each in lineage(obj) if each.parent_type in ("BONE", "ARMATURE")}
    return {each for each in (*parents, *deforming_armatures(obj)) if each is not None}


def deforming_armatures(obj: Object) -> list[Object]:
    """Those of its Armature modifiers."""
    return [each.object for each in obj.modifiers if isinstance(each, ArmatureModifier) and each.object]
