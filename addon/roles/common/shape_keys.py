"""A body's own animated shape keys, such as a blink, which are shown on top of its simulation."""

from collections.abc import Callable

import numpy as np
from bpy.types import Mesh, Object

from ....solvers.core.checks import Array
from ...core.rna import present
from ...core.role import Part, Role
from ...scene import fingerprint, meshes
from .capabilities import AnimatedTargets, Pinnable
from .vertex_groups import PIN_WEIGHT

_POSING = {"ARMATURE", "CURVE", "HOOK", "LATTICE", "MESH_DEFORM", "SHRINKWRAP", "SURFACE_DEFORM"}
_STILL = 1e-6  # of the mesh's size


def are_animated(obj: Object) -> bool:
    return bool(fingerprint.animated_paths(getattr(obj.data, "shape_keys", None)))


class ShapeKeys(Part):
    """Reads what an object's shape keys alone have done since the first frame, at which it is to be created."""

    def __init__(self, role: Role) -> None:
        super().__init__(role.run)
        self._role, self._matrix = role, self.stage.matrix(role.obj)[:3, :3]
        self._first = self._unposed()
        self._fits = len(self._first) == len(self.stage.vertices(role.obj))

    def offsets(self) -> Array | None:
        """(v, 3) in m, as the object lay at the first frame. None if nothing has moved."""
        if not self._fits or len(now := self._unposed()) != len(self._first) or np.array_equal(now, self._first):
            return None
        return (now.astype(np.float64) - self._first) @ self._matrix.T

    def _unposed(self) -> Array:
        """The vertices of a second stage copy, which has lost the modifiers that pose it."""
        obj = self._role.obj
        if any(modifier.type in _POSING for modifier in obj.modifiers):
            obj = present(self.stage.evaluated(obj).original)
            twin = present(self.stage.evaluated(obj).original)
            for modifier in [modifier for modifier in twin.modifiers if modifier.type in _POSING]:
                twin.modifiers.remove(modifier)
                self.stage.set_frame(self.stage.frame)  # The edit has put the keys back to their values on screen.
        return self.stage.local_vertices(obj)


class BodyShapeKeys(ShapeKeys):
    """What the keys move that the simulation does not. `spacing` is that of the body's nodes or particles, in m.

    Keys that move a held part reach the body through its targets, and only what is too fine for it is left to show.
    """

    def __init__(self, role: Role, spacing: float, *, is_held_all_over: bool = False) -> None:
        super().__init__(role)
        self._spacing, self._waiting = spacing, 0.0
        self._reach_targets = isinstance(role, Pinnable) and role.settings.follow is None
        self._are_held = self._reach_targets and (is_held_all_over or _move_what_is_held(role))

    def follow(self, targets: AnimatedTargets) -> None:
        self._waiting = targets.waiting if self._reach_targets else 0.0

    def unsimulated(self, mapped: Callable[[Array], Array]) -> Array | None:
        """As `offsets`, less what the body shows of them. `mapped` gives the vertices for its nodes or particles."""
        offsets, role = self.offsets(), self._role
        if offsets is None:
            return None
        if share := 1.0 if self._are_held else self._waiting:
            assert isinstance(role, Pinnable)
            return offsets - share * (mapped(role.deformed_points(role.vertices + offsets)) - role.vertices)
        if np.linalg.norm(offsets, axis=1).max() > self._spacing:
            self.run.world.notify(
                f'The shape keys of "{role.ref.name}" move it further than its contact can follow',
                self.run.world.time,
                ". They are shown, but not simulated, so it may cut into what it touches."
                + " Give those parts a goal, to have the keys pull on the body." * self._reach_targets,
            )
        return offsets


def _move_what_is_held(role: Role) -> bool:
    """Whether any shape key moves a vertex that has a pin or a goal."""
    obj, settings = role.obj, role.settings
    groups = [(name, least) for name, least in ((settings.pin_group, PIN_WEIGHT), (settings.goal_group, 1e-9)) if name]
    if not isinstance(mesh := obj.data, Mesh) or not groups:
        return bool(groups)
    is_held = np.zeros(len(mesh.vertices), bool)
    for name, least in groups:
        weights = meshes.group_weights(mesh, obj.vertex_groups[name].index)
        is_held |= (weights >= least) | (not weights.any())  # A modifier may be what fills the group.
    keys = present(mesh.shape_keys).key_blocks
    shapes = np.empty((len(keys), len(mesh.vertices), 3), np.float32)
    for key, shape in zip(keys, shapes, strict=True):
        key.points.foreach_get("co", shape.ravel())
    return bool(np.ptp(shapes[:, is_held], axis=0).max(initial=0) > _STILL * np.ptp(shapes[0], axis=0).max())
