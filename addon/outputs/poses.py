"""Moves objects and bones: F-curves on hidden empties, which a Copy Transforms constraint follows.

The user's own action is left alone, since it holds the keyframes that drive the simulation. Each link has a keyed
empty at its frame, so it turns about the right point between frames. An owner whose origin is elsewhere, or that
is sheared, follows a child of that empty.
"""

import sys
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Constraint, CopyTransformsConstraint, Object, PoseBone
from mathutils import Matrix, Quaternion

from ...solvers.core.checks import Array
from ..cache import cache_folder, pc2
from ..core import compat, modifier_stack
from ..core.references import Ref
from ..core.rna import present
from . import empties
from .base import Output, Slot

Owner = Object | PoseBone
_SOURCE = "pliant_source"
_SHEAR, _SHIFT = 1e-6, 1e-5  # What rounding leaves of none; the second in Blender units.
_CHANNELS = [("location", axis) for axis in range(3)] + [("rotation_quaternion", axis) for axis in range(4)]


@dataclass(frozen=True)
class Follower:
    """An object, or one of its bones, whose world matrix is a link's pose times `offset`. Both are in metres."""

    ref: Ref[Object]
    bone: str
    link: int
    offset: Array

    def owner(self) -> Owner | None:
        obj = self.ref.find()
        return present(obj.pose).bones.get(self.bone) if obj is not None and self.bone else obj

    def offset_in(self, scale: float) -> Matrix:
        """`offset`, in Blender units of `scale` metres."""
        return Matrix([*(self.offset[:3] / scale).tolist(), (0, 0, 0, 1)])


class Poses(Output):
    """Moves `followers` with the links of a rigid body or robot. `poses` gives their (L, 4, 4) world matrices, in m."""

    def __init__(self, obj: Object, followers: Sequence[Follower], poses: Callable[[], Array]) -> None:
        super().__init__(obj)
        self.followers, self.poses = followers, poses
        self._attached = False

    def write(self, slot: Slot, index: int) -> None:
        self.keep(".pc2", index, self.poses()[:, :3].transpose(0, 2, 1).reshape(-1, 3))

    def flushed(self, slot: Slot, index: int, samples: Array) -> None:
        for follower in self.followers if self._attached else ():
            if (empty := _empty(follower.owner(), modifier_stack.RESULT)) is not None:
                _key(empty, slot.first_frame + index, samples)

    def attach(self, slot: Slot) -> None:
        source = {"bake": slot.folder.name, "stem": slot.stem, "scale": slot.scale}
        for follower in self.followers:
            if (owner := follower.owner()) is None:
                continue
            offset = follower.offset_in(slot.scale)
            if _keeps_origin(offset):
                empty = target = empties.new()
                shift, turn, empty.scale = offset.decompose()
                empty[_SOURCE] = source | {"link": follower.link, "shift": shift[:], "turn": turn[:]}
            else:
                empty, target = _new_empty_with_child(offset)
                empty[_SOURCE] = source | {"link": follower.link}
            slot.templates[Poses] = _constrain(owner, target, modifier_stack.RESULT, like=slot.templates.get(Poses))
            _key_from_file(empty, slot.path(".pc2"), slot.first_frame)
        self._attached = True

    def preview(self, scale: float) -> None:
        poses = self.poses()
        for follower in self.followers:
            if (owner := follower.owner()) is None:
                continue
            if (empty := _empty(owner, modifier_stack.PREVIEW)) is None:
                empty, target = _new_empty_with_child(follower.offset_in(scale))
                _constrain(owner, target, modifier_stack.PREVIEW)
            pose = poses[follower.link].copy()
            pose[:3, 3] /= scale
            empty.matrix_basis = Matrix(pose.tolist())


def end_previews(outputs: Iterable[Output]) -> None:
    """Undo the `preview` of all the `Poses` among these."""
    followers = [follower for output in outputs if isinstance(output, Poses) for follower in output.followers]
    release([follower.owner() for follower in followers], modifier_stack.PREVIEW)


def sync_frames(folder: cache_folder.Folder) -> None:
    """Key the frames that the folder has gained, in another process or after the file was saved."""
    for empty in bpy.data.objects:
        source = empty.get(_SOURCE)
        if source is not None and source["bake"] == folder.path.name and empty.library is None:
            path = folder.path / f"{cache_folder.stem_of(source['stem'])}.pc2"
            _key_from_file(empty, path, folder.manifest.first_frame, frames=folder.manifest.frames)


def follow(wanted: Mapping[Object, Object | None]) -> None:
    """Have the poses of each object and its bones follow its clock. A Full Copy of a scene gets empties of its own."""
    decided: dict[Object, Object | None] = {}
    for obj, clock in wanted.items():
        for constraint in [each for owner in owners([obj]) for each in constraints(owner, modifier_stack.RESULT)]:
            if (target := constraint.target) is None or target.library is not None:
                continue
            empty = target.parent or target
            if decided.setdefault(empty, clock) != clock:
                empty = constraint.target = _copy_of(empty)
                if target.parent:
                    constraint.target = child = _copy_of(target)
                    child.parent, child.matrix_parent_inverse = empty, target.matrix_parent_inverse
            empties.follow(empty, clock)


def _copy_of(empty: Object) -> Object:
    copy = present(empty.copy())
    copy.use_fake_user = True
    return copy


def _key_from_file(empty: Object, path: Path, first_frame: int, *, frames: int = sys.maxsize) -> None:
    """Key the samples that the empty lacks, of the file's first `frames`."""
    curves = compat.fcurves(empty)
    keyed = len(curves[0].keyframe_points) if curves else 0
    with suppress(OSError, ValueError):  # The keys so far are all that damaged files can give.
        if keyed < frames and len(columns := pc2.read_from(path, keyed)[: frames - keyed]):
            _key(empty, first_frame + keyed, columns)


def _key(empty: Object, frame: int, columns: Array) -> None:
    """Key an empty from `frame` on. `columns` is (k, 4 L, 3): each link's three axes and origin, as on disk."""
    source = empty[_SOURCE]
    link, turn = source["link"], Quaternion(source.get("turn", (1, 0, 0, 0)))
    poses = columns[:, 4 * link : 4 * link + 4].reshape(len(columns), 4, 3)
    curves = compat.fcurves(empty) or [compat.ensure_fcurve(empty, *channel) for channel in _CHANNELS]
    rotations = [Matrix(rows).to_quaternion() @ turn for rows in poses[:, :3].transpose(0, 2, 1).tolist()]
    before = Quaternion([curve.evaluate(frame - 1) for curve in curves[3:]]) if curves[0].keyframe_points else None
    for rotation in rotations:
        if before is not None and rotation.dot(before) < 0:
            rotation.negate()
        before = rotation
    locations = poses[:, 3] / source["scale"]
    for axis, shift in enumerate(source.get("shift", ())):
        locations += shift * poses[:, axis]
    compat.insert_linear_keys(curves, frame, np.hstack([locations, [each[:] for each in rotations]]).T)
    if (clock := empties.clock_of(empty)) is not None:
        empties.follow(empty, clock, has_new_keys=True)


def _name(purpose: str) -> str:
    return f"Pliant {purpose.title()}"


def constraints(owner: Owner | None, purpose: str) -> list[CopyTransformsConstraint]:
    """Pliant's constraints of one purpose on an object or a bone."""
    named = [item for item in owner.constraints if item.name.startswith(_name(purpose))] if owner is not None else []
    return [item for item in named if isinstance(item, CopyTransformsConstraint)]


def _empty(owner: Owner | None, purpose: str) -> Object | None:
    """The keyed empty that an object or a bone follows, if any."""
    return next((item.target.parent or item.target for item in constraints(owner, purpose) if item.target), None)


def _keeps_origin(offset: Matrix) -> bool:
    """Whether it only turns and scales."""
    shift, turn, scale = offset.decompose()
    error = np.abs(np.array(Matrix.LocRotScale(None, turn, scale[:])) - np.array(offset))
    return bool(error[:3, :3].max() <= _SHEAR * min(map(abs, scale[:])) and shift.length <= _SHIFT)


def _new_empty_with_child(offset: Matrix) -> tuple[Object, Object]:
    empty, child = empties.new(), empties.new()
    child.parent, child.matrix_parent_inverse = empty, offset
    return empty, child


def _constrain(owner: Owner, target: Object, purpose: str, *, like: Constraint | None = None) -> Constraint:
    """Have an object or a bone follow `target`. Naming a constraint scans the file, and copying one does not."""
    constraint = owner.constraints.copy(like) if like else owner.constraints.new("COPY_TRANSFORMS")
    assert isinstance(constraint, CopyTransformsConstraint)
    if like is None:
        constraint.name, constraint.show_expanded = _name(purpose), False
    constraint.target = target
    return constraint


def owners(objects: Iterable[Object]) -> Iterator[Owner]:
    """The objects, and their bones."""
    for obj in objects:
        if obj.library is None:
            yield obj
            yield from obj.pose.bones if obj.pose else ()


def release(chosen: Iterable[Owner | None], purpose: str) -> None:
    """Take Pliant's constraints off some objects and bones, and delete the empties that nothing follows any more."""
    found = [(owner, constraint) for owner in chosen if owner is not None for constraint in constraints(owner, purpose)]
    unused = _unused_empties(leaving={constraint for _, constraint in found}) if found else []
    # Each constraint that is removed adds pending redraws, so empties that must be checked against those go first.
    if not (go_last := empties.never_shown(unused)):
        empties.delete(unused)
    for owner, constraint in found:
        owner.constraints.remove(constraint)
    if go_last:
        empties.delete(unused)


def _unused_empties(*, leaving: Container[Constraint] = ()) -> list[Object]:
    kept = (item for owner in owners(bpy.data.objects) for item in owner.constraints if item not in leaving)
    targets = [getattr(item, "target", None) for item in kept]
    used = {empty for target in targets if target is not None for empty in (target, target.parent)}
    return [empty for empty in empties.local() if empty not in used]


def strip(stage_copy: Object) -> None:
    """Take Pliant's constraints off a stage copy and its bones."""
    for owner in owners([stage_copy]):
        for constraint in constraints(owner, modifier_stack.RESULT) + constraints(owner, modifier_stack.PREVIEW):
            owner.constraints.remove(constraint)


def _remove_leftovers(*_: object) -> None:
    """An undo step or a file may hold constraints from the middle of live play, or the empties of deleted objects."""
    release(owners(bpy.data.objects), modifier_stack.PREVIEW)
    empties.delete(_unused_empties())


def _restore_fake_users(*_: object) -> None:
    """Appending drops the fake users, without which the empties would not be saved."""
    for empty in empties.local():
        if not empty.use_fake_user:
            empty.use_fake_user = True


HANDLERS = dict.fromkeys(("load_post", "undo_post", "redo_post"), _remove_leftovers) | {"save_pre": _restore_fake_users}
