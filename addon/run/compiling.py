"""Compiles kernels in child processes, into the cache on disk, so that the window never freezes.

Each group of `warm.GROUPS` gets a child of its own, as far as the cores and the thread limit allow. Children outlive a
job that is cancelled, since the next one will need the same kernels. They end with the add-on, or with Blender. What a
child fails to compile is compiled in this process, each kernel when it is first called.
"""

import atexit
import os
import time
from collections.abc import Callable, Iterator

import bpy
from bpy.types import Scene

from ...solvers.core import kernel_cache, libraries
from ...solvers.core.errors import PliantError
from ..cache import probe
from ..core import preferences, registry
from ..core.package import PACKAGE
from . import jobs, stamps, warm
from .children import ChildProcess

_POLL_SECONDS = 0.01
STATUS = "Compiling, for the first time only"

_children: dict[ChildProcess, list[str]] = {}
"""Each with the modules of `warm` that it runs. One that has crashed stays until that has been reported."""
_compiled: set[str] = set()
"""The modules that nothing need wait for: those on disk, and those left to this process."""
failure = ""
"""Why a child last failed, as a message; empty if none has."""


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
    _compiled.update(filter(stamps.exists, wanted - _compiled))
    missing = wanted - _compiled
    under_way = {_group_of(name) for names in _children.values() for name in names}
    groups = sorted({_group_of(name) for name in missing} - under_way)
    count = min(len(groups), _most_children() - len(_children))
    for index in range(count):
        _start_child([name for group in groups[index::count] for name in group if name in missing])
    return bool(missing - _compiled)


def waiting(wanted: set[str]) -> Iterator[None]:
    """Yield until the libraries are loaded and the kernels on disk. With no window to keep alive, there is no child."""
    yield from libraries.loading()
    if not bpy.app.background:
        yield from in_child(wanted)
    yield from libraries.readying()


def in_child(wanted: set[str]) -> Iterator[None]:
    """Yield until children have compiled these modules, or failed to.

    The first crash raises PliantError, since the same code may crash Blender, and the file may not be saved.
    """
    while start(wanted):
        if crashed := next((child for child in _children if child.process.poll() and child.has_crashed), None):
            reason = _give_up(crashed)
            raise PliantError(
                f"The process that compiles Pliant's solvers crashed ({reason}). "
                "Save your file, then try again: they will be compiled inside Blender."
            )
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
        probe.try_writing(kernel_cache.root())
        _children[ChildProcess([(f"addon.run.warm.{name}", "warm", {}) for name in names])] = names
    except OSError as fault:
        _compile_here(names, str(fault))
    else:
        atexit.unregister(stop)
        atexit.register(stop)


def _collect_finished() -> None:
    for child in [child for child in _children if child.process.poll() is not None]:
        if child.process.poll() == 0:
            for name in _children.pop(child):
                _compiled.add(name)
                stamps.write(name)
            child.kill()
        elif not child.has_crashed:
            _give_up(child)


def _give_up(child: ChildProcess) -> str:
    """Leave the modules of a child that has failed to this process. Returns why it failed."""
    reason = child.failure_reason()
    _compile_here(_children.pop(child), reason)
    child.kill()
    return reason


def _compile_here(names: list[str], reason: str) -> None:
    global failure
    failure = f"Compiling in the background failed ({reason}), so the window may stand still while a solver compiles."
    _compiled.update(names)
