"""Ties a scene to its cache folder, and keeps them together as the .blend is saved and moved."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy

from . import cache, registry, stack
from .outputs.graph import FOLDER_NODE

deleted: set[str] = set()
"""The names of the bakes that this process has deleted."""


def home() -> Path:
    """Where the open file's bakes go. Until it is saved, that is in Blender's temporary folder."""
    return cache.home(Path(bpy.data.filepath or Path(bpy.app.tempdir) / "untitled.blend"))


def blender_path(path: Path, blend: str | None = None) -> str:
    """`path` as Blender stores it: relative to the .blend (the open one by default) where that is possible."""
    blend = bpy.data.filepath if blend is None else blend
    try:
        return "//" + Path(os.path.relpath(path, Path(blend).parent)).as_posix() if blend else str(path)
    except ValueError:
        return str(path)  # Another drive.


def folder_of(scene: Any) -> cache.Folder | None:
    """The scene's bake, if it has one and the files are there."""
    stored = scene.pliant.cache_folder
    return cache.Folder.open(Path(os.path.abspath(bpy.path.abspath(stored)))) if stored else None


def baked_scenes() -> list[Any]:
    scenes: Any = bpy.data.scenes
    return [scene for scene in scenes if scene.pliant.cache_folder and not scene.library and stack.MARK not in scene]


def detach(scene: Any) -> None:
    """Take all results off the scene's objects."""
    for obj in list(scene.objects):
        if _exists(obj) and obj.library is None and stack.MARK not in obj:
            role = registry.role_of(obj)
            role.free(obj) if role else stack.remove(obj, stack.RESULT)
    scene.pliant.cache_folder = ""


def discard(folder: cache.Folder | None) -> None:
    """Delete a bake, unless it is another file's or a scene still plays it."""
    if folder is None or folder.path.parent != Path(os.path.abspath(home())):
        return
    if not any(scene.pliant.cache_folder.endswith(folder.path.name) for scene in baked_scenes()):
        folder.delete()
        deleted.add(folder.path.name)


def relink(scene: Any, folder: Path, *, blend: str | None = None, remapped_from: str | None = None) -> None:
    """Point all that plays the scene's bake at `folder`, relative to `blend`.

    Save As goes on to remap the paths that Blender knows of; those are made relative to `remapped_from` instead.
    """
    ours = blender_path(folder, blend)
    blenders = blender_path(folder, remapped_from) if remapped_from else ours
    _assign(scene.pliant, "cache_folder", ours)
    for owner in _file_readers():
        _, found, name = owner.filepath.rpartition(folder.name)
        if found:
            _assign(owner, "filepath", blenders + name)
    for group in bpy.data.node_groups:
        node = group.nodes.get(FOLDER_NODE) if group.library is None else None
        if node is not None and node.string.endswith(folder.name):
            _assign(node, "string", ours)


def move_with_file(scene: Any, blend: str) -> None:
    """Give the file that is about to be saved as `blend` a bake of its own, so that neither can free the other's."""
    folder = folder_of(scene)
    if folder is not None:
        twin = folder.copy_into(cache.home(Path(blend)))
        relink(scene, twin.path, blend=blend, remapped_from=bpy.data.filepath)


def _file_readers() -> Iterator[Any]:
    for obj in bpy.data.objects:
        if obj.library is None:
            yield from (modifier for modifier in obj.modifiers if modifier.type == "MESH_CACHE")
    yield from (volume for volume in bpy.data.volumes if volume.library is None)


def _assign(owner: Any, name: str, value: str) -> None:
    if getattr(owner, name) != value:  # Assigning makes Blender evaluate the object again.
        setattr(owner, name, value)


def _exists(obj: Any) -> bool:
    """A role may have removed objects that it made."""
    try:
        return bool(obj.name)
    except ReferenceError:
        return False
