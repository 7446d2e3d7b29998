"""The shapes of a robot's links, as lists of (vertices in metres and world space, triangles, whether it collides)."""

import numpy as np
from bpy.types import Object, PoseBone

from ....solvers.core.checks import Array
from ...core import hierarchy
from ...core.rna import present, props
from ...scene import meshes
from ...scene.stage import Stage
from . import members
from .joint_settings import JointOf

Shapes = list[tuple[Array, Array, bool]]
RADIUS_PER_LENGTH = 1 / 6
_MIN_PATCH = 4  # Triangles.


def object_shape(stage: Stage, obj: Object, matrix: Array) -> Shapes:
    """An object's surface with its instances, were it at `matrix`."""
    vertices, triangles = stage.local_vertices(obj), stage.surface(obj)[1]
    if np.linalg.det(stage.matrix(obj)) < 0:
        triangles = triangles[:, ::-1].copy()  # As they face in its own space.
    return [(meshes.transformed(vertices, matrix), triangles, props(obj).joint.touches)] if len(triangles) else []


def bone_shapes(stage: Stage, armature: Object, bones: list[str], matrices: Array) -> list[Shapes]:
    """For each bone, at its matrix; a blank name stands for the armature itself."""
    found: list[Shapes] = [[] for _ in bones]
    places, skins = {name: place for place, name in enumerate(bones)}, members.skins(armature)
    for obj in members.descendants(armature):
        if obj not in skins:
            top = obj
            while top.parent != armature:
                top = present(top.parent)
            bone = top.parent_bone if top.parent_type == "BONE" and top.parent_bone in places else ""
            evaluated = posed = stage.evaluated(obj)
            while posed.type != "ARMATURE":
                posed = present(posed.parent)
            matrix = _to_unbaked(posed, bone, matrices[places[bone]]) @ np.array(evaluated.matrix_world)
            found[places[bone]] += object_shape(stage, obj, matrix)
    for obj in skins:
        _split_by_bone(stage, obj, armature, places, matrices, found)
    for place, name in enumerate(bones):
        if name:
            pose_bone = armature.pose.bones[name]
            choice = JointOf(pose_bone).shape
            if choice == "NONE":
                found[place] = []
            elif choice == "CAPSULE" or (not found[place] and pose_bone.bone.use_deform):
                found[place] = [_capsule(pose_bone, matrices[place])]
    return found


def _to_unbaked(posed: Object, bone: str, matrix: Array) -> Array:
    """Meshes follow the real armature, which may be playing a bake. This takes them from there to `matrix`."""
    shown = posed.matrix_world @ posed.pose.bones[bone].matrix if bone else posed.matrix_world
    return matrix @ np.array(shown.inverted_safe())


def _split_by_bone(
    stage: Stage, obj: Object, armature: Object, places: dict[str, int], matrices: Array, out: list[Shapes]
) -> None:
    """Split a skinned mesh among the bones: a vertex goes by its highest weight, and a triangle by majority."""
    from ....solvers.geometry.triangles import compact

    copy, evaluated = stage.evaluated(armature).original, stage.evaluated(obj)
    users = hierarchy.deforming_armatures(evaluated)
    posed = next((user for user in users if user.original in (armature, copy)), None)
    if posed is None:
        return
    groups = {group.index: places[group.name] for group in obj.vertex_groups if group.name in places}
    with meshes.mesh_of(evaluated) as mesh:
        vertices, triangles = meshes.positions(mesh), meshes.triangles(mesh)
        weights = (
            [(use.weight, groups[use.group]) for use in v.groups if use.group in groups and use.weight]
            for v in mesh.vertices
        )
        followed = np.array([max(choices, default=(0, 0))[1] for choices in weights], np.int64)
    a, b, c = followed[triangles.T]
    owners = np.where(b == c, b, a)
    for name, place in places.items():
        if name and np.count_nonzero(owners == place) >= _MIN_PATCH:
            points, faces, _ = compact(vertices, triangles[owners == place])
            matrix = _to_unbaked(posed, name, matrices[place]) @ np.array(evaluated.matrix_world)
            out[place].append((meshes.transformed(points, matrix), faces, props(obj).joint.touches))


def _capsule(bone: PoseBone, matrix: Array) -> tuple[Array, Array, bool]:
    from ....solvers.geometry.round_shapes import capsule

    length = bone.bone.length
    radius = JointOf(bone).radius or RADIUS_PER_LENGTH * length
    vertices, triangles = capsule(radius, max(length - 2 * radius, 0.0), segments=12)
    return meshes.transformed(vertices[:, [1, 2, 0]] + (0, length / 2, 0), matrix), triangles, True
