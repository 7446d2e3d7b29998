"""Ties a scene to its cache folder, and keeps them together as the .blend is saved and moved."""

import os
from collections.abc import Iterator
from pathlib import Path

import bpy
from bpy.types import ID, FunctionNodeInputString, MeshCacheModifier, Object, Scene, Volume, bpy_struct

from ...solvers.core.errors import PliantError
from ..cache import cache_folder
from ..cache.paths import absolute, blender_path
from ..core import modifier_stack, registry
from ..core.rna import present, props
from ..outputs.graph import FOLDER_NODE
from ..scene.staging.copies import STAGE_COPY


def name_of(scene: Scene) -> str:
    """The name of the scene's bake, or blank."""
    return absolute(props(scene).cache_folder).name if props(scene).cache_folder else ""


def baked_objects(scene: Scene) -> list[Object]:
    """The scene's local objects that play a bake."""
    return [
        obj
        for obj in scene.objects
        if props(obj).cache_bake and obj.library is None and not modifier_stack.is_internal(obj)
    ]


def folder_of(scene: Scene) -> cache_folder.Folder | None:
    """The scene's bake, if it has one and the files are there."""
    stored = props(scene).cache_folder
    return cache_folder.Folder.open(absolute(stored)) if stored else None


def is_inherited(scene: Scene) -> bool:
    """Whether the scene names a bake only because it was copied from the scene that plays it."""
    name = name_of(scene)
    return not _plays(scene, name) and any(_plays(other, name) for other in baked_scenes())


def copies_of(scene: Scene) -> list[Scene]:
    """The other scenes that name this one's bake only because they were copied from it."""
    name = name_of(scene)
    others = [other for other in baked_scenes() if other != scene and name_of(other) == name]
    others = [other for other in others if props(other).cache_scene != other.name]
    return [other for other in others if props(other).cache_scene == scene.name or is_inherited(other)]


def pass_on(scene: Scene, copies: list[Scene]) -> None:
    """After a scene's bake has changed, its `copies_of` that play the old one no longer take the new one, or none."""
    for other in copies:
        if not _plays(other, name_of(other)):
            shares = any(props(obj).cache_bake == name_of(scene) for obj in baked_objects(other))
            props(other).cache_folder = props(scene).cache_folder if shares else ""
            props(other).cache_scene = scene.name


def displaced_by(scene: Scene) -> list[Scene]:
    """The scenes with bakes of their own, whose objects play this one's because the two share them."""
    name = name_of(scene)
    others = [other for other in baked_scenes() if name_of(other) != name]
    return [other for other in others if any(props(obj).cache_bake == name for obj in baked_objects(other))]


def folders_played() -> set[Path]:
    """The folder of every bake that a local scene, Mesh Cache modifier or volume names."""
    stored = {props(scene).cache_folder for scene in baked_scenes()}
    readers = [each for each in _file_readers() if is_saved(present(each.id_data))]
    stored |= {os.path.dirname(bpy.path.native_pathsep(reader.filepath)) for reader in readers}
    return {folder for folder in map(absolute, stored) if cache_folder.is_bake_name(folder.name)}


def is_saved(block: ID) -> bool:
    """Whether saving the file would keep the data-block."""
    return bool(block.users) and block.get(modifier_stack.MARK) != STAGE_COPY


def baked_scenes() -> list[Scene]:
    """The file's local scenes that name a bake."""
    return [
        scene
        for scene in bpy.data.scenes
        if props(scene).cache_folder and not scene.library and not modifier_stack.is_internal(scene)
    ]


def detach(scene: Scene) -> None:
    """Take the results off the scene's objects, except those that are frozen."""
    objects = [obj for obj in scene.objects if obj.library is None and not modifier_stack.is_internal(obj)]
    objects = [obj for obj in objects if not props(obj).frozen]
    modifier_stack.remove_from_all([obj for obj in objects if not registry.role_of(obj)], modifier_stack.RESULT)
    for role, members in registry.grouped_by_role(objects).items():
        role.free_all(members)
    for obj in objects:
        if props(obj).cache_bake:
            props(obj).cache_bake = props(obj).cache_stems = ""
    props(scene).cache_folder = ""


def relink(scene: Scene, folder: Path, *, blend: str | None = None, remapped_from: str | None = None) -> None:
    """Point all that plays the scene's bake at `folder`, relative to `blend`.

    Save As goes on to remap the paths that Blender knows of; those are made relative to `remapped_from` instead.
    """
    stored = blender_path(folder, blend)
    remapped = blender_path(folder, remapped_from) if remapped_from else stored
    _assign(props(scene), "cache_folder", stored)
    for owner in _file_readers():
        _, found, name = owner.filepath.rpartition(folder.name)
        if found:
            _assign(owner, "filepath", remapped + name)
    for group in bpy.data.node_groups:
        node = group.nodes.get(FOLDER_NODE) if group.library is None else None
        if isinstance(node, FunctionNodeInputString) and node.string.endswith(folder.name):
            _assign(node, "string", stored)


def move_with_file(scene: Scene, folder: cache_folder.Folder, blend: str) -> Path:
    """Give the file that is about to be saved as `blend` a bake of its own, so that neither can free the other's.

    If there is no room for that, it plays the original's. Returns the folder that it plays.
    """
    try:
        folder = folder.copy_into(cache_folder.bakes_folder_of(Path(blend)))
    except PliantError as error:
        print(f'Pliant: {error} The saved file plays "{folder.path}".')
    relink(scene, folder.path, blend=blend, remapped_from=bpy.data.filepath)
    return folder.path


def _plays(scene: Scene, name: str) -> bool:
    return name_of(scene) == name and any(props(obj).cache_bake == name for obj in baked_objects(scene))


def _file_readers() -> Iterator[MeshCacheModifier | Volume]:
    for obj in bpy.data.objects:
        if obj.library is None:
            yield from (modifier for modifier in obj.modifiers if isinstance(modifier, MeshCacheModifier))
    yield from (volume for volume in bpy.data.volumes if volume.library is None)


def _assign(owner: bpy_struct, name: str, value: str) -> None:
    if getattr(owner, name) != value:  # Assigning makes Blender evaluate the object again.
        setattr(owner, name, value)
