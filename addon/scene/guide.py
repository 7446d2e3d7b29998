"""The animation that a body's pins and goal follow: its object's own, or another object's or bone's."""

from collections.abc import Iterator

import numpy as np
from bpy.types import Armature, Object

from ...solvers.core.checks import Array
from ...solvers.core.errors import PliantError
from ..core import registry
from ..core.references import Ref
from ..core.rna import present, props
from ..core.role import Diagnostic, Part, Role
from . import meshes

_JITTER = 2e-6


class Guide(Part):
    """The kinematic motion that a role's Follow setting selects. Create it at the first frame.

    After `moved`, either the mesh is `deformed`, or the motion is affine and `transform_points` gives all of it.
    """

    def __init__(self, role: Role) -> None:
        super().__init__(role.run)
        settings = getattr(props(role.obj), role.key)
        self._role, self._target, self._bone = role, settings.follow and Ref(settings.follow), settings.follow_bone
        self._pose = self._first_pose = self._read_pose()
        self._first_shape = self._read_shape()
        self.deformed = self._was_read = False
        if settings.follow:
            self._is_fixed = not self._bone and self.stage.never_moves(settings.follow)
        else:
            self._is_fixed = self.stage.never_changes(role.obj)

    def moved(self) -> bool:
        """Read the stage's frame. True if the pose or the shape differs from the last call's."""
        if self._is_fixed and self._was_read:
            return False
        self._was_read = True
        self._pose, shape = self._read_pose(), self._read_shape()
        if len(shape) != len(self._first_shape):
            raise PliantError(
                f'"{self._role.ref.name}" has {len(shape):,} vertices at frame {self.stage.frame}, and had '
                f"{len(self._first_shape):,} at first, so it cannot follow its animation. Keep its topology the same."
            )
        # Instances are placed in the world in single precision, so in the object's space they jitter as it moves.
        slack = _JITTER * np.abs(self._pose[:3, 3]).max(initial=1) if self.stage.instances(self._role.obj) else 0
        self.deformed = bool(np.abs((shape - self._first_shape) @ self._pose[:3, :3].T).max(initial=0) > slack)
        return self.changed("pose", self._pose) | self.changed("shape", shape)

    def transform_points(self, points: Array) -> Array:
        """(n, 3) points of the first frame, in m, moved by the change of pose since then."""
        if np.array_equal(self._pose, self._first_pose):
            return points
        return meshes.transformed(points, self._pose @ np.linalg.pinv(self._first_pose))

    def carried(self, points: Array) -> Array:
        """`transform_points` at the stage's own time, which may lie between frames."""
        return meshes.transformed(points, self._read_pose() @ np.linalg.pinv(self._first_pose))

    def _read_pose(self) -> Array:
        target = self._target.get() if self._target else self._role.obj
        matrix = self.stage.matrix(target)
        if self._target and self._bone and target.type == "ARMATURE":
            return matrix @ np.array(present(self.stage.evaluated(target).pose).bones[self._bone].matrix)
        return matrix

    def _read_shape(self) -> Array:
        """The vertices in the object's own space; none when it follows another object."""
        if self._target:
            return np.zeros((0, 3))
        return self.stage.local_vertices(self._role.obj)


def check_follow_target(obj: Object, target: Object | None, bone: str) -> Iterator[Diagnostic]:
    """The faults of a Follow setting that names `target`, and perhaps one of its bones."""
    if target is None:
        return
    role = registry.role_of(target)
    if role is not None and role.takes_results:
        yield Diagnostic(f'"{obj.name}" cannot follow "{target.name}", which is simulated. Use Attach To instead.')
    elif isinstance(target.data, Armature) and bone and bone not in target.data.bones:
        yield Diagnostic(f'"{target.name}" has no bone "{bone}" for "{obj.name}" to follow. Choose another.')
