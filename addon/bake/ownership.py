"""Which files of a bake belong to an object, and the modifiers and volumes that point at them.

Nothing here needs a run, so it also serves files that were saved mid-bake, and bakes that another process writes.
"""

from collections.abc import Iterable
from pathlib import Path

from bpy.types import MeshCacheModifier, NodesModifier, Object, Scene, Volume

from ..cache import cache_folder, paths
from ..core import modifier_stack, settings
from ..core.rna import present, props
from ..outputs import graph, poses, rewiring, volume
from ..scene import stage
from . import playback

STEM_SETTING = "cache_stem"
"""A role's setting of this name holds one of the object's stems, and follows it into another bake."""


def stems_of(obj: Object) -> list[str]:
    """The stems of the files that the object plays."""
    return str(props(obj).cache_stems).split()


def record_stems(obj: Object, folder: cache_folder.Folder, stems: Iterable[str]) -> None:
    """Store on the object which files of which bake it plays."""
    props(obj).cache_bake, props(obj).cache_stems = folder.path.name, " ".join(stems)


def forget(obj: Object) -> None:
    """Clear that record, and unfreeze the object."""
    props(obj).frozen = props(obj).cache_bake = props(obj).cache_stems = ""


def plays_from(obj: Object, folder: cache_folder.Folder | None) -> bool:
    """Whether the object plays files of this folder."""
    named = folder is not None and props(obj).cache_bake == folder.path.name
    return named and folder is not None and all(map(folder.manifest.has, stems_of(obj)))


def transfer(objects: list[Object], source: cache_folder.Folder, target: cache_folder.Folder) -> None:
    """Have `target` adopt the objects' files of `source`, and play them there. A failure changes no object."""
    stems = {stem for obj in objects for stem in stems_of(obj)} & source.manifest.all_stems
    repoint(objects, target, target.adopt(source, sorted(stems)))


def repoint(objects: list[Object], folder: cache_folder.Folder, renamed: dict[str, str]) -> None:
    """Point the objects' playback at `folder`. `renamed` gives, for each old stem, the stem there."""
    stage.sweep()  # Stage copies would go on reading the old files.
    for obj in objects:
        _repoint(obj, folder, renamed)


def sync_frames(scene: Scene, folder: cache_folder.Folder) -> None:
    """Play all the frames that the folder holds by now, and hold the last."""
    manifest = folder.manifest
    for obj in playback.baked_objects(scene):
        if manifest.frames and plays_from(obj, folder) and manifest.stems.keys() >= set(stems_of(obj)):
            graph.hold_last_frame(obj, manifest.frames)
            volume.hold_last_frame(obj, manifest.frames)
            obj.update_tag(refresh={"DATA"} if obj.type == "MESH" else {"OBJECT"})
    poses.sync_frames(folder)


def files_played(obj: Object) -> list[Path]:
    """The object's files that Blender knows of as paths, and so remaps when the object is appended."""
    return [paths.absolute(reader.filepath) for reader in _readers(obj)]


def _readers(obj: Object) -> list[MeshCacheModifier | Volume]:
    smoke = volume.volume_of(obj)
    return [*modifier_stack.mesh_caches(obj), *([volume.volume_data(smoke)] if smoke else [])]


def _repoint(obj: Object, folder: cache_folder.Folder, renamed: dict[str, str]) -> None:
    for reader in _readers(obj):
        name = paths.absolute(reader.filepath).name
        stem = cache_folder.stem_of(name)
        reader.filepath = paths.blender_path(folder.path / name.replace(stem, renamed.get(stem, stem), 1))
    for modifier in modifier_stack.with_purpose(obj, modifier_stack.RESULT):
        if isinstance(modifier, NodesModifier) and graph.FOLDER_NODE in present(modifier.node_group).nodes:
            nodes = rewiring.own_group(modifier).nodes
            graph.string_node(nodes, graph.FOLDER_NODE).string = paths.blender_path(folder.path)
            stem_node = graph.string_node(nodes, graph.STEM_NODE)
            stem_node.string = renamed.get(stem_node.string, "")
    for group, name in settings.leaves(props(obj)):
        if name == STEM_SETTING and (stem := getattr(group, name)):
            setattr(group, name, renamed.get(stem, ""))
    record_stems(obj, folder, filter(None, map(renamed.get, stems_of(obj))))
