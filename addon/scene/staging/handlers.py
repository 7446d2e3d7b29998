"""The user's Python that moves objects: frame change handlers, and functions that drivers call."""

from collections.abc import Callable, Iterable, Iterator

import bpy
from bpy.types import Driver, Object, bpy_struct

from ...core import compat, package, settings
from ...core.references import Ref
from ...core.rna import Value

CHANNELS = ("location", "rotation_euler", "rotation_quaternion", "scale")
_DRIVEN = ("objects", "meshes", "curves", "metaballs", "lattices", "shape_keys", "armatures", "node_groups")
_AT_FIRST = "pliant_at_first"  # A custom property.


def frame_handlers() -> list[Callable[..., object]]:
    """Those of the user's scripts and of other add-ons."""
    handlers = [*bpy.app.handlers.frame_change_pre, *bpy.app.handlers.frame_change_post]
    return [
        each for each in handlers if not str(getattr(each, "__module__", "")).startswith(f"{package.PACKAGE}.addon.")
    ]


def drivers() -> Iterator[Driver]:
    """All of the file's that may move or shape an object."""
    for block in (block for kind in _DRIVEN for block in getattr(bpy.data, kind)):
        if (animation := compat.animation_data(block)) is not None:
            yield from (curve.driver for curve in animation.drivers if curve.driver)


def runs_python(driver: Driver) -> bool:
    return driver.type == "SCRIPTED" and not driver.is_simple_expression


def names() -> list[str]:
    """Of the handlers, and of what scripts have given drivers to call. Another Blender may lack them."""
    found = [getattr(each, "__name__", type(each).__name__) for each in frame_handlers()]
    if any(map(runs_python, drivers())):  # Merely reading the namespace keeps the `bpy` wheel from exiting.
        found += [name for name, value in bpy.app.driver_namespace.items() if _is_the_users(value)]
    return sorted(set(found))


def _is_the_users(value: object) -> bool:
    module = getattr(value, "__module__", None) or ""
    return callable(value) and module not in ("math", "bl_math", "builtins")


class Watch:
    """Notes on each object the transform that it had at first, once a handler has changed that.

    The fingerprint takes those values, and so is the same wherever the playhead is.
    """

    def __init__(self, objects: Iterable[Object]) -> None:
        self._unmoved = []
        for obj in objects:
            obj.pop(_AT_FIRST, None)
            self._unmoved += [(Ref(obj), name, settings.plain(getattr(obj, name))) for name in CHANNELS]

    def look(self) -> None:
        unmoved = []
        for ref, name, first in self._unmoved:
            if (obj := ref.find()) is not None and settings.plain(getattr(obj, name)) != first:
                obj[_AT_FIRST] = {**obj.get(_AT_FIRST, {}), name: first}
            else:
                unmoved.append((ref, name, first))
        self._unmoved = unmoved


def value_at_first(owner: bpy_struct, name: str) -> Value:
    """A property's value; that of the first frame, if it is an object's transform and a handler sets it."""
    noted = owner.get(_AT_FIRST) if name in CHANNELS and isinstance(owner, Object) else None
    return tuple(noted[name]) if noted and name in noted and frame_handlers() else getattr(owner, name)
