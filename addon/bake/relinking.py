"""Relink Cache: finds the files of a bake that was moved, and of baked objects that were appended."""

import glob
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import bpy
from bpy.types import Object, Scene

from ...solvers.core.errors import PliantError
from ..cache import cache_folder, lock, paths
from ..core import units
from ..core.rna import props, scene_or_active
from ..run import jobs
from . import ownership, playback, retention, retiming

_SEARCH_DEPTHS = ("", "*/", f"{cache_folder.ROOT}/*/")


def foreign_objects(scene: Scene) -> list[Object]:
    """The objects that play a bake which is not their scene's, nor that of another scene that they are in."""
    own = playback.name_of(scene)
    baked_objects = [obj for obj in playback.baked_objects(scene) if props(obj).cache_bake != own]
    return [obj for obj in baked_objects if props(obj).cache_bake not in map(playback.name_of, obj.users_scene)]


def is_needed(scene: Scene) -> bool:
    """Whether the scene's bake is missing, or an appended object plays another file's."""
    return bool(foreign_objects(scene)) or (bool(props(scene).cache_folder) and playback.folder_of(scene) is None)


def relink_cache(folder: str | PathLike[str] | None = None, *, scene: Scene | None = None) -> None:
    """Find the scene's missing bake, and bring the files of appended objects into it.

    It looks where Blender last saw them, and in `folder`: a bake, a `pliant_cache` folder, or the folder of a .blend.
    `scene` is the current one by default. Raises PliantError if a bake is not found.
    """
    scene, hint = scene_or_active(scene), None if folder is None else paths.absolute(str(folder))
    jobs.stop()
    lock.require_free(paths.bakes_folder())
    lost = foreign_objects(scene)
    sources = {}
    for obj in lost:
        if props(obj).cache_bake not in sources:
            sources[props(obj).cache_bake] = _find(props(obj).cache_bake, [obj], hint, obj.name)
    if props(scene).cache_folder and playback.folder_of(scene) is None:
        playback.relink(scene, _find(playback.name_of(scene), playback.baked_objects(scene), hint, scene.name).path)
        retention.publish()
    if not lost:
        return
    own = playback.folder_of(scene)
    if own is None:
        own = cache_folder.Folder.create(
            paths.bakes_folder(), cache_folder.Manifest(first_frame=units.first_frame(scene))
        )
        props(scene).cache_folder = paths.blender_path(own.path)
    own = own.copy_into(paths.bakes_folder())
    playback.relink(scene, own.path)
    for name, source in sources.items():
        ownership.transfer([obj for obj in lost if props(obj).cache_bake == name], source, own)
    retention.publish()
    retiming.rewire()


def _find(name: str, objects: list[Object], hint: Path | None, owner: str) -> cache_folder.Folder:
    for place in _search_folders(objects, hint) if cache_folder.is_bake_name(name) else ():
        for path in [place, *(found for depth in _SEARCH_DEPTHS for found in place.glob(depth + glob.escape(name)))]:
            if path.name == name and (folder := cache_folder.Folder.open(path)):
                return folder
    raise PliantError(
        f'The bake "{name}" of "{owner}" was not found. '
        f'Choose the "{cache_folder.ROOT}" folder that holds it, or bake again.'
    )


def _search_folders(objects: list[Object], hint: Path | None) -> Iterator[Path]:
    if hint is not None:
        yield hint
    for obj in objects:
        yield from (file.parent for file in ownership.files_played(obj))
        origins = [getattr(block, "library_weak_reference", None) for block in (obj, obj.data)]
        yield from (paths.absolute(origin.filepath).parent for origin in origins if origin is not None)
    yield from (paths.absolute(library.filepath).parent for library in bpy.data.libraries)
    yield paths.bakes_folder().parents[1]
