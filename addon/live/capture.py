"""Captures live play on disk, so that Record can make it the scene's bake."""

import bpy
import numpy as np
from bpy.types import Object, Scene

from ...solvers.core.errors import PliantError
from ..bake import retention
from ..bake.recording import Recording
from ..cache import paths
from ..core import compat, modifier_stack, registry, settings, units
from ..core.references import Ref
from ..core.rna import props
from ..run.run import Run
from ..scene import fingerprint

Transform = list[tuple[float, ...]]
"""The values of each of `_CHANNELS`."""
MOST_BYTES = 2 * 1024**3
MOST_FRAMES = 10_000
_SIZE_CHECK_FRAMES = 50
_CHANNELS = ("location", "rotation_euler", "rotation_quaternion", "scale")


class Capture:
    """Writes a run's frames from the first. Past its limits, or on a full disk, it stops, and `ended` says why."""

    ended = ""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._recording: Recording | None = None
        self._paths: list[tuple[Ref[Object], list[Transform]]] = [(Ref(obj), []) for obj in _movable_objects(run.scene)]

    @property
    def frames(self) -> int:
        return self._recording.folder.manifest.frames if self._recording else 0

    @property
    def kept(self) -> bool:
        return self._recording is not None and self._recording.attached

    def add_frame(self) -> None:
        if self.ended:
            return
        try:
            self._recording = self._recording or Recording(self._run)
            self._recording.write()
        except PliantError as error:
            self.ended = str(error)
            return
        for ref, path in self._paths:
            obj = ref.find()
            path.append(path[-1] if obj is None else [tuple(getattr(obj, channel)) for channel in _CHANNELS])
        too_large = self.frames % _SIZE_CHECK_FRAMES == 0 and self._recording.folder.size() > MOST_BYTES
        if too_large or self.frames >= MOST_FRAMES:
            self.ended = f"Record will keep only the first {self.frames:,} frames. Reset to start a new take."

    def keep(self, *, resumable: bool) -> None:
        """Make it the scene's bake. Objects that the user moved get keyframes, so that they play back too."""
        recording, scene = self._recording, self._run.scene
        if recording is None or not self.frames:
            raise PliantError(self.ended or "Nothing has been played yet. Play some frames, then record.")
        if (scratch := recording.folder).path.parent != paths.bakes_folder():  # The file was saved elsewhere since.
            recording.folder = scratch.copy_into(paths.bakes_folder())
            if not recording.folder.path.samefile(scratch.path):
                retention.abandon(scratch)
        if resumable and not self.ended:
            recording.checkpoint()
        for ref, path in self._paths:
            if (obj := ref.find()) is not None:
                _key(obj, path, self._run.first_frame)
        recording.attach()
        scene.frame_end = units.timeline_frame(scene, recording.folder.manifest.last_frame)[0]
        recording.folder.manifest.fingerprint = fingerprint.of_scene(scene)
        recording.folder.save_manifest()
        recording.finish()

    def close(self) -> None:
        if self._recording is not None and not self.kept:
            retention.abandon(self._recording.folder)


def _movable_objects(scene: Scene) -> list[Object]:
    """The objects whose transforms the user could edit to some effect on the run."""
    found = [obj for obj, _ in registry.participants(scene)]
    found += [obj for obj in scene.objects if obj.instance_collection or (obj.field and obj.field.type != "NONE")]
    seen = set(found)
    for obj in found:
        targets = [getattr(constraint, "target", None) for constraint in obj.constraints]
        for each in (obj.parent, *_named_in_settings(obj), *targets):
            if each and each not in seen:
                seen.add(each)
                found.append(each)
    return [obj for obj in dict.fromkeys(found) if not modifier_stack.is_internal(obj) and obj.library is None]


def _named_in_settings(obj: Object) -> list[Object]:
    """The objects that the settings of its role point at, such as the one that its pins follow."""
    role = registry.role_of(obj)
    values = [getattr(*leaf) for leaf in settings.leaves(getattr(props(obj), role.key))] if role else []
    return [value for value in values if isinstance(value, bpy.types.Object)]


def _key(obj: Object, path: list[Transform], first_frame: int) -> None:
    """Key the channels that changed, unless the object's own animation changed them."""
    animation = obj.animation_data
    if animation and animation.nla_tracks:
        return
    curves = [*compat.fcurves(obj), *(animation.drivers if animation else ())]
    animated = {(curve.data_path, curve.array_index) for curve in curves}
    for channel, history in zip(_CHANNELS, zip(*path, strict=True), strict=True):
        for index, values in enumerate(np.array(history).T):
            moved = np.diff(values) != 0
            if moved.any() and (channel, index) not in animated:
                frames = np.flatnonzero(np.r_[moved, False] | np.r_[False, moved])
                compat.set_linear_keys(compat.ensure_fcurve(obj, channel, index), first_frame + frames, values[frames])
