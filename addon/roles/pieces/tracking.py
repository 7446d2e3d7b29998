"""Follows an object's instances through the frames: when each comes and goes, and how it moves at first."""

import math
from collections.abc import Generator
from dataclasses import dataclass, field
from itertools import compress
from typing import cast

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ....solvers.core.checks import Array
from ....solvers.core.errors import PliantError
from ....solvers.core.limits import MAX_BODIES
from ...core import compat
from ...core.references import Ref
from ...core.rna import dynamic, present
from ...scene import instancing, meshes
from ...scene.attributes import Attribute, read_attributes
from ...scene.stage import Stage
from .mesh_copy import MeshCopy
from .numbering import Numbering, keyed
from .piece import Key

MOST_INSTANCES = 10 * MAX_BODIES
"""Of one object in all its frames. Fewer may be there at once."""
_MOTION_FRAMES = 4
_GROWTH = 1.001  # Of the volume in a frame.
_LEAST_SCALE = 1e-5  # Scaling an instance to nothing, on any axis, is a way to hide it.
_NOT_KEPT = ("position", "instance_transform", "id")


@dataclass(eq=False)
class Track:
    """One stay of one instance. `matrices` are (4, 4) to m, from the frame `shown` until its motion is known."""

    key: Key
    mesh: MeshCopy
    shown: int
    attributes: dict[str, Attribute]
    matrices: list[Array] = field(default_factory=list)
    growing: int = 0
    """For how many frames it grows, as one does that pops up from nothing."""
    gone: float = math.inf
    later_keys: dict[int, Key] = field(default_factory=dict)

    def motion(self, seconds: float) -> tuple[Array, Array]:
        """The velocity of its origin and its spin, once it has grown, with that many seconds to a frame."""
        from scipy.spatial.transform import Rotation

        matrices = self.matrices[self.growing :]
        if len(matrices) < 2:
            return np.zeros(3), np.zeros(3)
        moves = np.diff([matrix[:3, 3] for matrix in matrices], axis=0)
        velocity = moves[0]
        if len(moves) > 2:  # A steady acceleration, such as a particle's fall, has already changed the first move.
            first, second = np.diff(moves, axis=0)
            velocity = velocity - np.clip(first, np.minimum(second, 0), np.maximum(second, 0)) / 2
        if np.array_equal(matrices[0][:3, :3], matrices[1][:3, :3]):
            return velocity / seconds, np.zeros(3)
        before, after = (meshes.rigid_part(matrix)[:3, :3] for matrix in matrices[:2])
        return velocity / seconds, Rotation.from_matrix(after @ before.T).as_rotvec() / seconds


def may_change(stage: Stage, obj: Object) -> bool:
    """Whether its instances may differ between frames. It leaves the stage a frame on.

    At any change of frame, Blender evaluates again all that depends on time, even if no value differs.
    """
    if not (instancing.has_nodes(obj) or instancing.sources(obj)):
        return False
    updated: list[Object] = []
    handlers = cast("list[object]", bpy.app.handlers.frame_change_post)

    def note(_: object, depsgraph: Depsgraph) -> None:
        blocks = (present(each.id).original for each in depsgraph.updates)
        updated.extend(block for block in blocks if isinstance(block, Object))

    shown = stage.evaluated(obj).original
    stage.set_frame(stage.frame + 1)
    handlers.append(note)
    try:
        stage.evaluated(obj)
    finally:
        handlers.remove(note)
    return stage.in_place or shown in updated or bool(updated and instancing.sources(obj))


class Tracker:
    """Once `tracking` is over, `tracks` are in the order that they appear."""

    def __init__(self, stage: Stage, obj: Object) -> None:
        self._stage, self._ref, self._first_frame = stage, Ref(obj), stage.frame
        self.tracks: list[Track] = []
        self.numbering = Numbering(stage)
        self._present: dict[Key, Track] = {}
        self._meshes: dict[bytes, MeshCopy] = {}

    def look(self, *, admits: bool = True) -> None:
        """Take in the stage's frame. One past the last `admits` no new instances, and only tells of motion."""
        listed = keyed(self._stage.instances(self._ref.get()))
        matrices = np.array([each.matrix for each in listed.values()]).reshape(-1, 4, 4)
        if not np.isfinite(matrices).all():
            raise PliantError(
                f'An instance of "{self._ref.name}" is NaN or infinite at frame {self._stage.frame}. Mend it.'
            )
        scales = np.linalg.svd(matrices[:, :3, :3], compute_uv=False)
        volumes = dict(zip(listed, scales.prod(axis=1).tolist(), strict=True))
        shown = list(compress(listed, scales[:, 2] > _LEAST_SCALE * np.maximum(10 * scales[:, 0], self._stage.scale)))
        if (successors := self.numbering.successors(self._ref.get(), listed)) is not None:
            self._renumber(successors)
        for key in self._present.keys() - shown:
            self._present.pop(key).gone = self._stage.frame
        if admits and (new := {key for key in shown if key not in self._present}):
            self._admit(list(listed), new)
        for key, track in self._present.items():
            if len(track.matrices) < track.growing + _MOTION_FRAMES:
                may_grow = track.shown > self._first_frame and len(track.matrices) == track.growing + 1
                track.growing += may_grow and volumes[key] > _GROWTH * abs(float(np.linalg.det(track.matrices[-1])))
                track.matrices.append(listed[key].matrix)

    def looking_past_the_end(self) -> Generator[None, None, None]:
        for _ in range(_MOTION_FRAMES - 1):
            if all(len(track.matrices) >= track.growing + _MOTION_FRAMES for track in self._present.values()):
                return
            self._stage.set_frame(self._stage.frame + 1)
            self.look(admits=False)
            yield

    def _renumber(self, successors: dict[Key, Key]) -> None:
        before, self._present = self._present, {}
        for key, track in before.items():
            if key not in successors:
                track.gone = self._stage.frame
                continue
            self._present[successors[key]] = track
            if successors[key] != key:
                track.later_keys[self._stage.frame] = successors[key]

    def _admit(self, keys: list[Key], new: set[Key]) -> None:
        obj, stage = self._ref.get(), self._stage
        if len(self.tracks) + len(new) > MOST_INSTANCES:
            raise PliantError(
                f'"{obj.name}" has had over {MOST_INSTANCES:,} instances by frame {stage.frame}, which is past '
                "the limit. Use fewer, and give them IDs that stay the same from frame to frame."
            )
        table, rows = _instance_table(stage, obj)
        own: list[Key | None] = [None] * (len(stage.parts(obj)) - len(keys))
        copies: dict[tuple[int, int], MeshCopy] = {}
        for key, (shown, mesh) in zip([*own, *keys], stage.part_meshes(obj), strict=True):
            if key is not None and key in new:
                if (address := (mesh.as_pointer(), shown.original.session_uid)) not in copies:
                    copy = MeshCopy.of(mesh, shown)
                    if (digest := copy.digest()) not in self._meshes:
                        self._meshes[digest] = copy.with_groups(mesh, shown)
                    copies[address] = self._meshes[digest]
                row = rows.get(key[0], -1)
                values = {name: each._replace(values=each.values[[row]]) for name, each in table.items() if row >= 0}
                self._present[key] = Track(key, copies[address], stage.frame, values)
                self.tracks.append(self._present[key])


def _instance_table(stage: Stage, obj: Object) -> tuple[dict[str, Attribute], dict[int, int]]:
    """The attributes of the outermost instances that its nodes give, and the row for the first number of a key."""
    if not compat.HAS_INSTANCE_ATTRIBUTES or not instancing.has_nodes(obj) or instancing.sources(obj):
        return {}, {}
    geometry = dynamic(stage.evaluated(obj)).evaluated_geometry()  # It owns the points.
    if (points := geometry.instances_pointcloud()) is None:
        return {}, {}
    table = read_attributes(points)
    numbers = table["id"].values.tolist() if "id" in table else range(len(points.points))
    kept = {name: each for name, each in table.items() if name not in _NOT_KEPT}
    return kept, {number: row for row, number in enumerate(numbers)}
