"""Doubles: mesh objects that play the results of those that cannot, which are hidden meanwhile.

A metaball or an empty takes no modifiers, and those of a mesh do not reach its particles or what it repeats on its
vertices. A double is all of that as one mesh. `modifier_stack` sends Pliant's modifiers to it, and it goes with them.
"""

from collections.abc import Iterable

import bmesh
import bpy
import numpy as np
from bpy.types import CopyTransformsConstraint, Material, Mesh, Object

from ..core import hiding, modifier_stack
from ..core.references import Ref
from ..core.rna import present
from ..scene import instancing, meshes
from ..scene.stage import Stage
from .base import Output
from .deformation import Deformation
from .poses import Poses
from .sequence import Sequence
from .volume import Volume


class Double:
    """The object's geometry at the stage's frame, with its UVs and materials. Nothing changes until `show`."""

    def __init__(self, stage: Stage, obj: Object, *, previews_only: bool) -> None:
        self._original, self.previews_only = Ref(obj), previews_only
        self._points, self._is_shown = stage.local_vertices(obj), False
        self._geometry, slots, mirrored = bmesh.new(), [np.zeros(0, np.int32)], [np.zeros(0, bool)]
        materials: dict[Material | None, int] = {}
        facing = np.linalg.det(stage.matrix(obj)[:3, :3])
        for part, (shown, mesh) in zip(stage.parts(obj), stage.part_meshes(obj), strict=True):
            self._geometry.from_mesh(mesh)
            worn = [slot.material for slot in shown.material_slots] or mesh.materials[:] or [None]
            places = np.array([materials.setdefault(each and each.original, len(materials)) for each in worn], np.int32)
            slots.append(places[np.minimum(_material_indices(mesh), len(places) - 1)])
            mirrored.append(np.full(len(mesh.polygons), np.linalg.det(part.matrix[:3, :3]) * facing < 0, bool))
        if flipped := [
            face for face, flips in zip(self._geometry.faces, np.concatenate(mirrored), strict=True) if flips
        ]:
            bmesh.ops.reverse_faces(self._geometry, faces=flipped)
        self._slots = np.concatenate(slots)
        self._materials = [each and each.session_uid for each in materials]

    def show(self) -> None:
        """Put it in the original's place, unless it is there."""
        obj = self._original.get()
        double = modifier_stack.host(obj)
        if not (was_there := double != obj):
            double = bpy.data.objects.new(f"{obj.name} Result", self._mesh(obj.name))
            _take_the_place_of(obj, double)
        elif not self._is_shown:
            earlier, double.data = double.data, self._mesh(obj.name)
            if earlier is not None and not earlier.users:
                bpy.data.batch_remove([earlier])
        if not (self._is_shown and was_there):
            _keep_hidden(obj)
        self._is_shown = True

    def _mesh(self, name: str) -> Mesh:
        mesh = present(bpy.data.meshes.new(f"{name} Result"))
        self._geometry.to_mesh(mesh)
        meshes.set_positions(mesh, self._points)
        mesh.polygons.foreach_set("material_index", self._slots)
        by_uid = {material.session_uid: material for material in bpy.data.materials}
        for uid in self._materials if any(self._materials) else ():
            mesh.materials.append(by_uid.get(uid or 0))
        return mesh


def needed_by(stage: Stage, outputs: Iterable[Output]) -> list[Double]:
    """The doubles that these outputs play on."""
    previews_only: dict[Object, bool] = {}
    for output in outputs:
        if plays_on_double(output):
            obj = output.target.get()
            previews_only[obj] = previews_only.get(obj, True) and isinstance(output, Volume)
    return [Double(stage, obj, previews_only=only) for obj, only in previews_only.items()]


def plays_on_double(output: Output) -> bool:
    if not isinstance(output, Deformation | Sequence | Volume | Poses):
        return False
    obj = output.target.get()
    return instancing.needs_double(obj) and not (isinstance(output, Poses) and instancing.moves_as_one(obj))


def keep_originals_hidden() -> None:
    """Catch up with visibility keys and metaballs that have been added since the doubles were made."""
    for obj in [each for each in bpy.data.objects if each.library is None and modifier_stack.host(each) != each]:
        if obj.animation_data or obj.type == "META":
            _keep_hidden(obj)


def _keep_hidden(obj: Object) -> None:
    hiding.hide(obj, double=modifier_stack.host(obj))
    hiding.hide_kin(obj, instancing.family(obj)[1:], in_viewports=True)


def _material_indices(mesh: Mesh) -> np.ndarray:
    indices = np.empty(len(mesh.polygons), np.int32)
    mesh.polygons.foreach_get("material_index", indices)
    return indices


def _take_the_place_of(obj: Object, double: Object) -> None:
    follow = double.constraints.new("COPY_TRANSFORMS")
    assert isinstance(follow, CopyTransformsConstraint)
    follow.target = obj
    local = [each for each in obj.users_collection if not (each.library or each.override_library)]
    for collection in local or [obj.users_scene[0].collection]:
        present(collection).objects.link(double)
    double.hide_select = True
    modifier_stack.hand_over(obj, double)
