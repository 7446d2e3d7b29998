"""Bake to Keyframes: turns a bake into shape keys or F-curves, for game engines and glTF."""

import bpy
import numpy as np
from bpy.types import Object, Scene
from mathutils import Matrix

from ...solvers.core import checks
from ...solvers.core.checks import Array
from ...solvers.core.errors import PliantError
from ...solvers.core.limits import refuse_past
from ..core import compat, modifier_stack, registry, units
from ..core.rna import mesh_data, present, require_object, scene_or_active
from ..outputs.deformation import keeping_vertices
from ..scene import meshes
from . import ownership, playback, retiming

MAX_KEYED_VERTICES = 200_000_000
MAX_RETIMED_KEYS = 10_000  # A slow or late bake may play far beyond the scene's range.


def can_key(obj: Object) -> bool:
    """Whether the object plays a bake that keeps its vertices."""
    if (role := registry.role_of(obj)) and role.can_key(obj):
        return True
    return bool(modifier_stack.mesh_caches(obj))


def bake_to_keyframes(obj: Object, *, step: int = 1) -> Object:
    """Turn an object's bake into ordinary animation, with a key every `step` frames, and return the keyed object.

    A deforming mesh, or many bodies, give a new object with shape keys and no modifiers, which glTF needs. A rigid body
    or a robot is keyed itself. Raises PliantError if the object has no bake, or its vertex count changes.
    """
    require_object(obj)
    step = checks.count(step, "The frame step")
    scene = scene_or_active()
    folder = playback.folder_of(scene)
    if folder is None or not can_key(obj):
        raise PliantError(f'"{obj.name}" has no bake that keeps its vertices. Bake it as a deforming mesh first.')
    shown = modifier_stack.host(obj)
    if not shown.evaluated_get(bpy.context.evaluated_depsgraph_get()).is_evaluated or shown.hide_viewport:
        raise PliantError(f'"{obj.name}" is disabled in the viewport. Show it, then try again.')
    first, last = folder.manifest.first_frame, folder.manifest.last_frame
    is_of_an_earlier_bake = folder.manifest.kept.keys() & ownership.stems_of(obj)
    if is_of_an_earlier_bake:
        first, last = units.first_frame(scene), units.last_frame(scene)
    if retiming.is_retimed(scene):
        first, last = retiming.frames_playing(scene, first, last)
        most = max(MAX_RETIMED_KEYS, units.last_frame(scene) - units.first_frame(scene) + 1)
        what = f'keys for frames {first:,} to {last:,}, where "{obj.name}" plays,'
        refuse_past(most, (last - first) // step + 1, what, "Raise the frame step, or change the Playback settings.")
    frames = [*range(first, last, step), last]
    if (role := registry.role_of(obj)) and role.can_key(obj):
        ownership.forget(obj)
        return role.to_keyframes(obj, frames)
    playhead = scene.frame_current
    try:
        with keeping_vertices(obj):
            samples = _samples(obj, scene, frames)
            units.show_frame(scene, frames[0])
            copy = _plain_copy(obj, scene)
    finally:
        scene.frame_set(playhead)
    copy.shape_key_add(name="Basis")
    for index, (frame, sample) in enumerate(zip(frames, samples, strict=True)):
        key = copy.shape_key_add(name=f"Frame {frame}", from_mix=False)
        key.points.foreach_set("co", (sample - np.array(copy.location, np.float32)).ravel())
        key.value = 0
        around = frames[max(index - 1, 0) : index + 2]
        curve = compat.ensure_fcurve(present(mesh_data(copy).shape_keys), key.path_from_id("value"))
        compat.set_linear_keys(curve, around, np.equal(around, frame))
    return copy


def _samples(obj: Object, scene: Scene, frames: list[int]) -> list[Array]:
    """(n, 3) float32 world positions for each frame, in Blender units."""
    samples: list[Array] = []
    for frame in frames:
        units.show_frame(scene, frame)
        evaluated = modifier_stack.host(obj).evaluated_get(bpy.context.evaluated_depsgraph_get())
        with meshes.mesh_of(evaluated) as mesh:
            samples.append(meshes.transformed(meshes.positions(mesh), evaluated.matrix_world).astype(np.float32))
        what = f'keyed vertices of "{obj.name}"'
        refuse_past(MAX_KEYED_VERTICES, len(frames) * len(samples[0]), what, "Raise the frame step.")
        if len(samples[-1]) != len(samples[0]):
            raise PliantError(
                f'"{obj.name}" changes its vertex count at frame {frame}. Turn off the modifier that does.'
            )
    return samples


def _plain_copy(obj: Object, scene: Scene) -> Object:
    """The object as it looks now, with its rotation and scale applied."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    shown = modifier_stack.host(obj)
    evaluated = shown.evaluated_get(depsgraph)
    mesh = bpy.data.meshes.new_from_object(evaluated)
    place = evaluated.matrix_world.translation.copy()
    mesh.transform(Matrix.Translation((-place)[:]) @ evaluated.matrix_world)
    if evaluated.matrix_world.is_negative:
        mesh.flip_normals()
    for index, slot in enumerate(shown.material_slots[: len(mesh.materials)]):
        mesh.materials[index] = slot.material
    copy = bpy.data.objects.new(f"{obj.name} Keyframes", mesh)
    copy.location = place
    local = (each for each in obj.users_collection if not (each.library or each.override_library))
    next(local, present(scene.collection)).objects.link(copy)
    return copy
