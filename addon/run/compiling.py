"""Compiles kernels in child processes, into the cache on disk, so that the window never freezes.

Each group of `warm.GROUPS` gets a child of its own, as far as the cores and the thread limit allow. Children outlive a
job that is cancelled, since the next one will need the same kernels. They end with the add-on, or with Blender.
"""

import atexit
import os
import time
from collections.abc import Callable, Iterator

import bpy
from bpy.types import Scene

from ...solvers.core import kernel_cache
from ...solvers.core.errors import PliantError
from ..core import preferences, registry
from ..core.package import PACKAGE
from . import jobs, stamps, warm
from .children import ChildProcess

_POLL_SECONDS = 0.01
STATUS = "Compiling, for the first time only"

_children: dict[ChildProcess, list[str]] = {}
"""Each with the modules of `warm` that it runs. One that has failed stays until that has been reported."""
_compiled: set[str] = set()


class DeferredJob:
    """A job that waits for the `wanted` modules of `warm`, and then calls `action`."""

    status = STATUS

    def __init__(self, wanted: set[str], action: Callable[[], object]) -> None:
        self._wanted, self._action = wanted, action
        jobs.begin(self)

    def steps(self) -> Iterator[None]:
        yield from waiting(self._wanted)
        self._action()

    def close(self) -> None:
        jobs.end(self)


def choose_cache_folder() -> None:
    """An extension keeps its files where Blender removes them along with it."""
    if PACKAGE.startswith("bl_ext.") and kernel_cache.FOLDER_VARIABLE not in os.environ:
        os.environ[kernel_cache.FOLDER_VARIABLE] = bpy.utils.extension_path_user(PACKAGE, path="kernels")


def busy() -> bool:
    return any(child.process.poll() is None for child in _children)


def needs(scene: Scene) -> set[str]:
    """The modules of `warm` that a run of the scene asks for."""
    names = {name for obj, role in registry.participants(scene) for name in role.kernels(obj)}
    names |= {name for feature in registry.features() for name in feature.kernels(scene)}
    if {"rigid", "targets"} <= names:  # Soft bodies and attachments both ask for targets.
        names.add("rigid_among_soft")
    return names | {"arcs"} if names else names  # Any input of any solver may turn.


def start(wanted: set[str]) -> bool:
    """Begin to compile what is neither done nor under way, if a core is free. False if there is nothing to wait for."""
    _collect_finished()
    missing = {name for name in wanted - _compiled if not stamps.exists(name)}
    under_way = {_group_of(name) for names in _children.values() for name in names}
    groups = sorted({_group_of(name) for name in missing} - under_way)
    count = min(len(groups), _most_children() - len(_children))
    for index in range(count):
        _start_child([name for group in groups[index::count] for name in group if name in missing])
    return bool(missing - _compiled)


def waiting(wanted: set[str]) -> Iterator[None]:
    """Yield until the kernels are on disk. With no window there is nothing to keep alive, and no child."""
    if not bpy.app.background:
        yield from in_child(wanted)


def in_child(wanted: set[str]) -> Iterator[None]:
    """Yield until children have compiled these modules. If one fails, stop them all and raise PliantError."""
    while start(wanted):
        if failed := next((child for child in _children if child.process.poll()), None):
            reason = failed.failure_reason()
            stop()
            raise PliantError(f"Pliant could not compile its solvers ({reason}). Install Pliant again.")
        time.sleep(_POLL_SECONDS)
        yield


def stop() -> None:
    """Kill every child. The kernels that they have finished stay in the cache."""
    atexit.unregister(stop)
    _collect_finished()
    while _children:
        _children.popitem()[0].kill()


def _group_of(name: str) -> tuple[str, ...]:
    return next((group for group in warm.GROUPS if name in group), (name,))


def _most_children() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, preferences.thread_limit() or cores)


def _start_child(names: list[str]) -> None:
    try:
        _children[ChildProcess([(f"addon.run.warm.{name}", "warm", {}) for name in names])] = names
    except OSError:
        _compiled.update(names)  # With no child to be had, each kernel compiles when it is first called.
    else:
        atexit.unregister(stop)
        atexit.register(stop)


def _collect_finished() -> None:
    for child in [child for child in _children if child.process.poll() == 0]:
        for name in _children.pop(child):
            _compiled.add(name)
            stamps.write(name)
        child.kill()
