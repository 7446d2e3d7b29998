"""The state of a scene's bake, cheap enough to ask for on every redraw."""

import time
from collections.abc import Hashable
from dataclasses import dataclass

from bpy.types import Scene

from ..cache import integrity, paths
from ..cache.cache_folder import Folder
from ..core import registry, units
from ..core.rna import props
from ..scene import fingerprint
from . import ownership, playback, retention

_FRESH_SECONDS = 0.5
_SLOW_SECONDS = 0.1  # A summary that takes longer than this is kept longer in proportion.


@dataclass(frozen=True)
class Summary:
    """What the sidebar shows of a bake.

    With no `frames`, it holds only files adopted from other bakes. It is not `attached` if Blender died before saving.
    It is `displaced` if its objects no longer play it, as after another scene that shares them was baked.
    """

    first_frame: int
    last_frame: int
    frames: int
    size: int  # Bytes.
    out_of_date: bool
    attached: bool
    resumable: bool
    notices: list[str]
    displaced: bool
    damaged: bool


_last: dict[Hashable, tuple[float, Summary | None]] = {}


def of_scene(scene: Scene) -> Summary | None:
    """None if the scene has no bake, or the files are missing. On a heavy scene it may be a moment old."""
    folder, now = playback.folder_of(scene), time.perf_counter()
    key = scene.session_uid, paths.bakes_folder(), folder and (folder.path, folder.manifest.frames)
    if key not in _last or now > _last[key][0]:
        summary = _summarise(scene, None if folder is None or playback.is_inherited(scene) else folder)
        cost = time.perf_counter() - now
        _last.clear()
        _last[key] = now + min(20 * cost, _FRESH_SECONDS * max(1, cost / _SLOW_SECONDS)), summary
    return _last[key][1]


def _summarise(scene: Scene, own: Folder | None) -> Summary | None:
    folders = [folder for folder in (own, *retention.orphans()) if folder is not None]
    present = fingerprint.of_scene(scene, quick=True, unfrozen_in=playback.name_of(scene)) if folders else ""
    folder = next((folder for folder in folders if folder.manifest.fingerprint == present), own)
    if folder is None:
        return None
    manifest, attached = folder.manifest, folder is own
    bodies = [obj for obj, role in registry.participants(scene) if role.takes_results]
    stale, sizes = manifest.fingerprint != present, folder.sizes()
    displaced = attached and not stale and not all(ownership.plays_from(obj, folder) for obj in bodies)
    damaged = integrity.missing_or_empty(folder, sizes) is not None
    newly_frozen = any(props(obj).frozen == folder.path.name for obj in playback.baked_objects(scene))
    resumable = (
        not stale
        and not newly_frozen
        and (manifest.last_frame < units.last_frame(scene) or not attached or displaced or damaged)
    )
    frames = manifest.first_frame, manifest.last_frame, manifest.frames
    return Summary(*frames, sum(sizes.values()), stale, attached, resumable, folder.notices(), displaced, damaged)
