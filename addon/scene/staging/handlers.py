"""The user's Python that moves objects: frame change handlers, and functions that drivers call."""

import json
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

import bpy
from bpy.types import Driver, Scene

from ...core import compat, package
from ...core.rna import has_custom

_AT_FIRST = "pliant_at_first"  # A custom property of the scene.
_QUICK_LOOK = 0.02  # s
_DRIVEN = ("objects", "meshes", "curves", "metaballs", "lattices", "shape_keys", "armatures", "node_groups")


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


class Unsaid(NamedTuple):
    """Holds the place of a setting that the fingerprint leaves out at its default, which a handler may change."""

    name: str


def as_at_first(scene: Scene, texts: list[str]) -> dict[str, str]:
    """The fingerprint's terms, each by its name and its turn among those. What a `Watch` has noted takes its place."""
    found, turns = {}, Counter[str]()
    for text in texts:
        is_unsaid = text.startswith(Unsaid.__name__)
        name = text.split("'")[1] if is_unsaid or text.startswith("('") else ""
        turns[name] += 1
        found[f"{name} {turns[name]}"] = "" if is_unsaid else text
    if has_custom(scene, _AT_FIRST) and frame_handlers():
        found |= {key: text for key, text in json.loads(scene[_AT_FIRST]).items() if key in found}
    return found


class Watch:
    """Notes on the scene what each term that `read` gives was at the first frame, once a handler has changed it.

    The fingerprint takes those, and so is the same wherever the playhead is. A bake that `is_new` starts them afresh.
    """

    def __init__(self, scene: Scene, read: Callable[[Scene], list[str]], *, is_new: bool) -> None:
        if is_new:
            scene.pop(_AT_FIRST, None)
        self._read, self._next_look = read, 0.0
        self._first = as_at_first(scene, read(scene)) if frame_handlers() else {}

    def look(self, scene: Scene, *, surely: bool) -> None:
        """Call it at each frame. In a heavy scene it lets some pass, unless `surely`."""
        if not self._first or ((start := time.process_time()) < self._next_look and not surely):
            return
        now = as_at_first(scene, self._read(scene))
        if changed := {key: text for key, text in self._first.items() if now.get(key, text) != text}:
            scene[_AT_FIRST] = json.dumps(json.loads(scene.get(_AT_FIRST, "{}")) | changed)
        cost = time.process_time() - start
        self._next_look = start + 10 * cost * (cost > _QUICK_LOOK)
