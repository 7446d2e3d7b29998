"""Keeps runs and caches sound through saving, loading and undo."""

import os
from pathlib import Path
from typing import Any

import bpy

from . import cache, compiling, jobs, playback, stack, stage

_folders_before_save: dict[str, Path] = {}


def _stop(*_: Any) -> None:
    jobs.stop()


def _tidy(*_: Any) -> None:
    """An undo step or a file from the middle of a run still holds the run's scaffolding."""
    stage.sweep()
    for obj in [obj for obj in bpy.data.objects if obj.library is None and stack.ours(obj, stack.PREVIEW)]:
        stack.remove(obj, stack.PREVIEW)


def _undone(*_: Any) -> None:
    """Undo can bring back the modifiers of a bake that was freed or replaced, but not its files."""
    _tidy()
    for scene in playback.baked_scenes():
        folder = Path(os.path.abspath(bpy.path.abspath(scene.pliant.cache_folder)))
        if folder.name in playback.deleted:
            playback.detach(scene)
        elif (moved := playback.home() / folder.name) != folder and moved.is_dir():
            playback.relink(scene, moved)  # The step is from before the file got its name.


def _loaded(*_: Any) -> None:
    _tidy()
    for scene in playback.baked_scenes():
        if folder := playback.folder_of(scene):
            playback.relink(scene, folder.path)


def _before_save(blend: str, *_: Any) -> None:
    blend = os.path.abspath(blend) if blend else ""
    _folders_before_save.clear()
    if blend and blend != bpy.data.filepath:
        if playback.baked_scenes():
            jobs.stop()  # Its folder is about to be left behind.
        for scene in playback.baked_scenes():
            if folder := playback.folder_of(scene):
                _folders_before_save[scene.name] = folder.path
                playback.move_with_file(scene, blend)
    stage.sweep()


def _after_save(blend: str, *_: Any) -> None:
    """After Save Copy or a failed save the open file is still the old one, and goes back to its own folder."""
    moved = bool(blend) and os.path.abspath(blend) == bpy.data.filepath
    for name, path in _folders_before_save.items():
        playback.relink(bpy.data.scenes[name], playback.home() / path.name if moved else path)
        if moved and Path(bpy.app.tempdir) in path.parents and (left := cache.Folder.open(path)):
            left.delete()
    _folders_before_save.clear()


def register() -> None:
    compiling.choose_cache_folder()


def unregister() -> None:
    jobs.stop()
    compiling.stop()


HANDLERS = {
    "load_pre": _stop,
    "undo_pre": _stop,
    "redo_pre": _stop,
    "load_post": _loaded,
    "undo_post": _undone,
    "redo_post": _undone,
    "save_pre": _before_save,
    "save_post": _after_save,
    "save_post_fail": _after_save,
}
