"""The state of a scene's bake, cheap enough to ask for on every redraw."""

import time
from dataclasses import dataclass
from typing import Any

from . import fingerprint, playback

_FRESH_SECONDS = 0.5


@dataclass(frozen=True)
class Summary:
    first_frame: int
    last_frame: int
    size: int  # Bytes.
    out_of_date: bool


_last: dict[Any, tuple[float, Summary]] = {}


def of_scene(scene: Any) -> Summary | None:
    """None if it has no bake, or the files are missing. On a heavy scene it may be a moment old."""
    folder = playback.folder_of(scene)
    if folder is None:
        return None
    manifest, now = folder.manifest, time.perf_counter()
    key = scene.session_uid, folder.path, manifest.frames
    if key not in _last or now > _last[key][0]:
        stale = manifest.fingerprint != fingerprint.of_scene(scene)
        summary = Summary(manifest.first_frame, manifest.last_frame, folder.size(), stale)
        _last.clear()
        _last[key] = now + min(_FRESH_SECONDS, 20 * (time.perf_counter() - now)), summary
    return _last[key][1]
