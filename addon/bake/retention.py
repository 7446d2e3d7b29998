"""Keeps a bake for as long as any saved file or open scene plays it, and then clears it."""

import math
import os
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import bpy
from bpy.types import Scene

from ..cache import cache_folder, leases, lock, paths, saved_files
from ..cache.cache_folder import Folder
from ..cache.custody import Custody
from ..core import modifier_stack
from ..core.rna import props
from ..run import jobs
from ..scene import fingerprint
from . import playback

_OTHER_MACHINE_SECONDS = 30 * 24 * 3600  # For so long, another machine may have its own unsaved bake open.
_FIRST_SECONDS, _SLICE_SECONDS = math.inf if bpy.app.background else 0.2, 0.03
_ANOTHER_BLENDER = "another Blender"


class Kept(NamedTuple):
    """A bake that the open file no longer plays."""

    size: int  # Bytes.
    holder: str  # What still needs it, in the user's words.


deleted: set[str] = set()
"""The names of the open file's bakes that this process has deleted."""
kept: dict[Path, Kept] = {}
"""As the last clearing found them."""
_unattached: set[Path] = set()
_left_behind: set[Path] = set()
_clearing: Iterator[None] | None = None


def begin(folder: Folder) -> None:
    """`protect` a new bake, and note who made it."""
    protect(folder)
    Custody(made_on=leases.machine()).save(folder)


def protect(folder: Folder) -> None:
    """Keep a bake that no scene may name yet, until `end`."""
    _unattached.add(folder.path)
    publish()


def end(folder: Folder) -> None:
    _unattached.discard(folder.path)


def abandon(folder: Folder) -> None:
    """Delete a bake that no scene has ever named."""
    folder.delete()
    end(folder)


def drop(folder: Folder | None) -> None:
    """Note that the user has freed or replaced a bake. Another file's is left to that file, if it is still there."""
    if folder is None or (folder.path.parent != _home() and not _is_homeless(folder)):
        return
    custody = Custody.of(folder)
    custody.dropped_by = _blend().name
    custody.save(folder)
    _left_behind.add(folder.path)  # A full disk takes no note.


def leave_behind(path: Path) -> None:
    """Have `clear` look at a bake outside the open file's folder, such as the one from before Save As."""
    _left_behind.add(path)


def note_player(blend: Path, bakes: set[Path]) -> None:
    """Record that a file was saved with these bakes. For one in another project, no search would find that out."""
    for folder in filter(None, map(Folder.open, bakes)):
        custody = Custody.of(folder)
        noted = replace(custody, dropped_by="") if custody.dropped_by == blend.name else custody
        if not _is_beside(folder, blend) and str(blend) not in custody.played_by:
            noted = replace(noted, played_by=[*custody.played_by, str(blend)])
        if noted != custody:
            noted.save(folder)
        _left_behind.discard(folder.path)


def orphans() -> list[Folder]:
    """This file's bakes that can be resumed and that no scene names, since the file was closed without saving."""
    if not bpy.data.filepath:
        return []  # Those are of other unsaved files.
    named = set(map(playback.name_of, playback.baked_scenes()))
    folders = [folder for folder in cache_folder.folders_in(_home()) if folder.path.name not in named]
    return [each for each in folders if (each.path / cache_folder.CHECKPOINT).is_file() and not _is_dropped(each)]


def publish() -> None:
    """Tell other Blenders which bakes are open here."""
    leases.publish(_open_here())


def forget() -> None:
    """For when the open file is closed."""
    global _clearing
    _clearing = None
    kept.clear()
    _left_behind.clear()
    if bpy.app.timers.is_registered(_go_on):
        bpy.app.timers.unregister(_go_on)


def clear() -> None:
    """Delete the bakes that nothing plays. In a window, a long search of saved files goes on between redraws."""
    global _clearing
    publish()
    _clearing = _clearing_all()
    if jobs.drive(_clearing, _FIRST_SECONDS):
        _clearing = None
    elif not bpy.app.timers.is_registered(_go_on):
        bpy.app.timers.register(_go_on)


def _go_on() -> float | None:
    return None if _clearing is None or jobs.drive(_clearing, _SLICE_SECONDS) else _SLICE_SECONDS


def _clearing_all() -> Iterator[None]:
    kept.clear()
    for folder in _unused():
        holder = yield from _finding_saved_player(folder)
        if holder and folder.path.parent != _home():
            _left_behind.discard(folder.path)
        if _is_among(folder, _open_here()):  # An undo may have brought it back meanwhile.
            continue
        holder = holder or (_ANOTHER_BLENDER if _is_open_elsewhere(folder) else "")
        if not holder:
            if folder.path.parent == _home():
                deleted.add(folder.path.name)
            if not folder.delete():
                holder = "a program that has them open, or a folder that is read-only"
        if holder and (folder.path.parent == _home() or Custody.of(folder).dropped_by == _blend().name):
            kept[folder.path] = Kept(folder.size(), holder)


def _unused() -> list[Folder]:
    """The bakes that are this file's to clear, and that it neither plays nor offers to resume."""
    found = [folder for path in sorted(_left_behind) if (folder := Folder.open(path))]
    homes: list[Path] = []
    with suppress(OSError):
        homes = sorted(_home().parent.iterdir()) if bpy.data.filepath else []
    in_use = _open_here()
    for folder in (folder for home in homes for folder in cache_folder.folders_in(home)):
        if folder.path not in _left_behind and not _is_among(folder, in_use) and _is_given_up(folder):
            found.append(folder)
    return [each for each in found if cache_folder.is_bake_name(each.path.name) and not _is_among(each, in_use)]


def _is_given_up(folder: Folder) -> bool:
    custody = Custody.of(folder)
    if folder.path.parent != _home():  # Its .blend may have moved away, to be relinked.
        return bool(custody.dropped_by) and os.path.isfile(_blend().parent / custody.dropped_by)
    if custody.dropped_by:
        return True
    if not custody.made_on and not _is_beside(folder, _blend()):
        return False
    if custody.made_on not in ("", leases.machine()) and _age(folder) < _OTHER_MACHINE_SECONDS:
        return False
    scenes = [scene for scene in bpy.data.scenes if not scene.library and not modifier_stack.is_internal(scene)]
    return not any(_would_resume(scene, folder) for scene in scenes)


def _would_resume(scene: Scene, orphan: Folder) -> bool:
    own, wanted = playback.folder_of(scene), orphan.manifest.fingerprint
    if not (orphan.path / cache_folder.CHECKPOINT).is_file() or (own and own.manifest.fingerprint == wanted):
        return False
    return fingerprint.of_scene(scene, quick=True) == wanted


def _finding_saved_player(folder: Folder) -> Generator[None, None, str]:
    """Gives the quoted name of a saved file that plays the bake, or that may and cannot be read. Blank if none."""
    project, key = _project_of(folder.path), saved_files.key(folder.path)
    try:
        files = [] if project == Path(os.path.abspath(bpy.app.tempdir)) else saved_files.in_folder(project)
    except OSError:
        return f'"{project}"'
    for far in map(Path, Custody.of(folder).played_by):
        if not os.path.isdir(far.parent):  # Its drive may only be unplugged.
            return f'"{far}"'
        files += [far] if os.path.isfile(far) else []
    files.sort(key=lambda file: (key not in (saved_files.already_known(file) or ()), file.stem != _blend().stem))
    for file in files:
        played = yield from saved_files.searching(file)
        if played is None or key in played:
            return f'"{file.name}"'
    return ""


def _open_here() -> set[str]:
    """The `saved_files.key` of each bake that the open file needs. Where only its name is known, it is that."""
    folders = playback.folders_played() | _unattached
    objects = [obj for obj in bpy.data.objects if obj.is_property_set("pliant") and playback.is_saved(obj)]
    names = {props(obj).cache_bake for obj in objects}
    return set(map(saved_files.key, folders)) | (names - {"", *(folder.name for folder in folders)})


def _is_among(folder: Folder, keys: set[str]) -> bool:
    return saved_files.key(folder.path) in keys or folder.path.name in keys


def _is_open_elsewhere(folder: Folder) -> bool:
    return lock.held_elsewhere(folder.path.parent) or _is_among(folder, leases.of_others())


def _is_dropped(folder: Folder) -> bool:
    return folder.path in _left_behind or bool(Custody.of(folder).dropped_by)


def _is_homeless(folder: Folder) -> bool:
    """Whether it is beside the open file, in the folder of a .blend that has been renamed or deleted."""
    with suppress(OSError):
        blends = [file for file in saved_files.in_folder(_blend().parent) if file.suffix.lower() == ".blend"]
        homes = set(map(cache_folder.bakes_folder_of, blends))
        return folder.path.parents[1] == _home().parent and folder.path.parent not in homes
    return False


def _is_beside(folder: Folder, blend: Path) -> bool:
    """False also if the way to it leads through a symbolic link, which other projects may share."""
    return _project_of(Path(os.path.realpath(folder.path))) == Path(os.path.realpath(blend.parent))


def _age(folder: Folder) -> float:
    """In seconds since it was last written."""
    with suppress(OSError):
        return time.time() - (folder.path / cache_folder.MANIFEST).stat().st_mtime
    return 0.0


def _home() -> Path:
    return paths.bakes_folder()


def _blend() -> Path:
    return paths.open_file()


def _project_of(bake: Path) -> Path:
    """The folder that holds its `pliant_cache`."""
    return bake.parent.parent.parent
