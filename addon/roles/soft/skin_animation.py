"""A skin's own animation: what moves it beyond the motion that it shares with its body."""

from typing import TYPE_CHECKING

import numpy as np
from bpy.types import Object

from ....solvers.core.checks import Array
from ....solvers.core.errors import PliantError
from ....solvers.core.protocol import State
from ...core import hierarchy, registry
from ...core.references import Ref
from ...core.role import Part
from ...scene import meshes
from ...scene.guide import Guide
from ..common.shape_keys import ShapeKeys
from . import jiggle
from .soft_body import SoftBody

if TYPE_CHECKING:
    from .skin import MappedSkin

_ROUNDING = 1e-6  # of the largest coordinate, which Blender keeps in single precision
_CLEARLY_NEARER = 0.25  # in squared distance
_BINDING = {"MESH_DEFORM": "object", "SURFACE_DEFORM": "target", "SHRINKWRAP": "target"}


class SkinAnimation(Part):
    """Create it at the first frame, where the skin has (v, 3) `rest` vertices in m.

    The body has had the shared motion already, so that is taken off. It is the body's whole animation if one armature
    poses both, and else that of their nearest common parent. A skin that keeps with the body by some other means,
    such as a constraint or a copy of the rig, is told by staying clearly nearer to the body's animation.
    """

    def __init__(self, skin: "MappedSkin", carrier: SoftBody, rest: Array) -> None:
        super().__init__(skin.run)
        self._skin, self._carrier, self._rest = skin, carrier, rest
        obj, body = skin.obj, carrier.obj
        # A modifier that binds it to the body would read the earlier bake, and does what a skin does anyway.
        is_bound = any(getattr(each, _BINDING.get(each.type, ""), None) == body for each in obj.modifiers)
        self._keys = ShapeKeys(skin) if is_bound else None
        self._shares_bones = not hierarchy.posing_armatures(obj).isdisjoint(jiggle.armatures_moving(body))
        own = _below_common_parent(obj, body)
        self._parent = None if own[-1].parent is None else Ref(own[-1].parent)
        self._child = Ref(own[-1])
        self._to_rest = np.linalg.pinv(self._parent_pose())
        may_keep_up = any(each.animation_data or each.constraints or each.parent_type == "BONE" for each in own)
        may_keep_up = may_keep_up or any(getattr(each, "object", None) for each in obj.modifiers)
        self._guide = Guide(carrier) if self._shares_bones or may_keep_up else None
        self._animated_nodes = carrier.rest_points()
        self._strayed = np.zeros(2)
        self._offsets: Array | None = None
        self._read_at: int | None = None

    def offsets(self) -> Array | None:
        """(v, 3) in m at the stage's frame, as they would be on the body at rest. None if there are none."""
        if self._keys is not None:
            return self._keys.offsets()
        if self._read_at != self.stage.frame or self.stage.is_live:
            self._read_at, self._offsets = self.stage.frame, self._read()
        return self._offsets

    def state(self) -> State:
        return {} if self._guide is None else {"strayed": self._strayed.copy()}

    def restore(self, state: State) -> None:
        self._strayed, self._read_at = state.get("strayed", np.zeros(2)).copy(), None

    def _read(self) -> Array | None:
        vertices, skin = self.stage.vertices(self._skin.obj), self._skin
        if len(vertices) != len(self._rest):
            raise PliantError(
                f'The mesh "{skin.ref.name}" goes from {len(self._rest):,} vertices to {len(vertices):,} at frame '
                f"{self.stage.frame}, so it cannot follow its body. Apply the modifier that changes them."
            )
        rounding = _ROUNDING * np.abs(vertices).max()
        change = self._parent_pose() @ self._to_rest
        from_parent = vertices - meshes.transformed(self._rest, change)
        if self._guide is not None:
            from_body = vertices - skin.mapping.apply(nodes := self._body_animation(self._guide))
            self._strayed += np.square(from_parent).sum(), np.square(from_body).sum()
            if self._shares_bones or self._strayed[1] < _CLEARLY_NEARER * self._strayed[0]:
                return skin.gradients.carry_back(nodes, from_body) if np.abs(from_body).max() > rounding else None
        return from_parent @ np.linalg.pinv(change[:3, :3]).T if np.abs(from_parent).max() > rounding else None

    def _body_animation(self, guide: Guide) -> Array:
        """(n, 3), where the body's animation puts its nodes, whether or not anything holds them to it."""
        carrier = self._carrier
        if carrier.jiggle.is_held:
            return carrier.animated_points
        if guide.moved() and guide.deformed:
            self._animated_nodes = carrier.deformed_points(self.stage.vertices(carrier.obj))
        elif not guide.deformed:
            self._animated_nodes = guide.transform_points(carrier.rest_points())
        return self._animated_nodes

    def _parent_pose(self) -> Array:
        """(4, 4). A vertex parent, or one that Pliant moves, is read off its child, which follows the earlier bake."""
        if self._parent is None:
            return np.eye(4)
        parent, child = self._parent.get(), self._child.get()
        is_moved = _takes_results(parent) and parent != self._carrier.obj
        if not (is_moved or child.parent_type.startswith("VERTEX")):
            return self.stage.matrix(parent)
        return self.stage.matrix(child) @ np.linalg.pinv(np.array(self.stage.evaluated(child).matrix_basis))


def _takes_results(obj: Object) -> bool:
    role = registry.role_of(obj)
    return role is not None and role.is_simulated()


def _below_common_parent(skin: Object, body: Object) -> list[Object]:
    """The skin and its parents, short of the first that is the body, a parent of the body, or simulated."""
    shared, own = hierarchy.lineage(body), [skin]
    while (parent := own[-1].parent) is not None and parent not in shared and not _takes_results(parent):
        own.append(parent)
    return own
