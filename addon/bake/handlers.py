"""Application handlers that keep runs and caches valid through saving, loading and undo."""

import os
from contextlib import suppress
from pathlib import Path

import bpy
from bpy.types import Scene

from ...solvers.core.errors import PliantError
from ..cache import leases, lock, paths
from ..core import modifier_stack
from ..core.rna import props
from ..outputs import doubles
from ..run import compiling, jobs
from ..scene import stage
from . import background, freezing, ownership, playback, retention

_folders_before_save: dict[str, tuple[Path, Path]] = {}
"""By scene: the bake of the open file, and that of the file being written."""
_home_before_save = Path()


def _before_load(*_: object) -> None:
    jobs.stop()
    retention.forget()


def _before_undo(*_: object) -> None:
    if not getattr(jobs.current(), "survives_undo", False):
        jobs.stop()


def _remove_leftovers(*_: object) -> None:
    """An undo step or a file from the middle of a run still holds its stage copies and previews."""
    stage.sweep()
    for obj in [
        obj
        for obj in bpy.data.objects
        if obj.library is None and modifier_stack.with_purpose(obj, modifier_stack.PREVIEW)
    ]:
        modifier_stack.remove(obj, modifier_stack.PREVIEW)


def _after_undo(*_: object) -> None:
    """Undo can bring back the modifiers of a bake that was freed or replaced, even if its files have been cleared."""
    _remove_leftovers()
    for scene in playback.baked_scenes():
        folder = paths.absolute(props(scene).cache_folder)
        if folder.name in retention.deleted:
            if not _recovered_frozen(scene):
                freezing.free_unfrozen(scene, None)
        elif (moved := paths.bakes_folder() / folder.name) != folder and moved.is_dir():
            playback.relink(scene, moved)  # The step is from before the file got its name.
        if found := playback.folder_of(scene):
            ownership.sync_frames(scene, found)
    retention.publish()


def _after_load(*_: object) -> None:
    _remove_leftovers()
    for scene in playback.baked_scenes():
        if folder := playback.folder_of(scene):
            playback.relink(scene, folder.path)
            ownership.sync_frames(scene, folder)
        else:
            _recovered_frozen(scene)
    retention.publish()


def _recovered_frozen(scene: Scene) -> bool:
    with suppress(PliantError):
        return freezing.recover_frozen(scene)
    return False


def _before_save(blend: str, *_: object) -> None:
    global _home_before_save
    blend, _home_before_save = os.path.abspath(blend) if blend else "", paths.bakes_folder()
    _folders_before_save.clear()
    if blend and blend != bpy.data.filepath and not background.is_working_copy(blend):
        if playback.baked_scenes() or lock.held_here():
            jobs.stop()  # Its folder is about to be left behind.
        for scene in playback.baked_scenes():
            if folder := playback.folder_of(scene):
                _folders_before_save[scene.name] = folder.path, playback.move_with_file(scene, folder, blend)
    stage.sweep()
    doubles.keep_originals_hidden()


def _after_save(blend: str, *_: object) -> None:
    if not blend or background.is_working_copy(blend):
        return
    saved = Path(os.path.abspath(blend))
    played = playback.folders_played() - {path for moves in _folders_before_save.values() for path in moves}
    retention.note_player(saved, played | {new for _, new in _folders_before_save.values()})
    _choose_folders(moved=saved == paths.open_file())


def _after_failed_save(*_: object) -> None:
    for old, new in _folders_before_save.values():
        if new != old:
            retention.leave_behind(new)
    _choose_folders(moved=False)


def _choose_folders(*, moved: bool) -> None:
    """After Save Copy or a failed save the open file is still the old one, and goes back to its own folder."""
    for name, (old, new) in _folders_before_save.items():
        playback.relink(bpy.data.scenes[name], new if moved else old)
        if moved and new != old and old.parent == _home_before_save:
            retention.leave_behind(old)
    _folders_before_save.clear()
    retention.clear()


def register() -> None:
    compiling.choose_cache_folder()


def unregister() -> None:
    jobs.stop()
    compiling.stop()
    retention.forget()
    leases.withdraw()


HANDLERS = {
    "load_pre": _before_load,
    "undo_pre": _before_undo,
    "redo_pre": _before_undo,
    "load_post": _after_load,
    "undo_post": _after_undo,
    "redo_post": _after_undo,
    "save_pre": _before_save,
    "save_post": _after_save,
    "save_post_fail": _after_failed_save,
}
