"""Each way of moving things on screen. All but the two that fall take them along `shift(frame)`, from frame 1 on.

A mover gets a list of objects, and moves them as wholes. A deformer gets one object, and moves its points. It returns
False if Blender has no such thing for that type of object.
"""

import struct
from pathlib import Path

import bpy
import numpy as np
from pliant.addon.core import compat
from pliant.addon.scene import meshes

from .geometries import add_nodes, block, linked, mesh

STEP = np.array([0.0, 0.17, 0.0])  # A cell of the metaball, which so keeps its mesh.
_LAST = 9


def shift(frame):
    return (frame - 1) * STEP


def key(owner, name, first, last):
    for frame, value in ((1, first), (_LAST, last)):
        setattr(owner, name, value)
        owner.keyframe_insert(name, frame=frame)
    setattr(owner, name, first)
    for curve in compat.fcurves(owner.id_data):
        for point in curve.keyframe_points:
            point.interpolation = "LINEAR"


def _slide(owner, name="location", direction=1):
    start = np.array(getattr(owner, name))
    key(owner, name, start, start + direction * shift(_LAST))
    return owner


def _leader():
    return _slide(linked(None, "Leader"))


def _rig():
    """An armature whose one bone slides, and reaches everything by its envelope."""
    bpy.ops.object.armature_add(enter_editmode=True, location=(0, 0, 0))
    rig = bpy.context.object
    bone = rig.data.edit_bones[0]
    bone.tail, bone.head_radius, bone.tail_radius = (0, 1, 0), 100, 100
    bpy.ops.object.mode_set(mode="OBJECT")
    _slide(rig.pose.bones[0])
    return rig


def keys(objects):
    for obj in objects:
        _slide(obj)


def nla(objects):
    keys(objects)
    for animation in (obj.animation_data for obj in objects):
        animation.nla_tracks.new().strips.new("Strip", 1, animation.action)
        animation.action = None


def parent(objects, leader=None):
    leader = leader or _leader()
    for obj in objects:
        obj.parent = leader


def bone_parent(objects):
    parent(objects, _rig())
    for obj in objects:
        obj.parent_type, obj.parent_bone = "BONE", "Bone"
        obj.location.y -= 1


def cloth_vertex_parent(objects):
    """The cloth is pinned nowhere, and falls."""
    cloth = linked(mesh([(0, 0, 0), (1, 0, 0), (0, 1, 0)], [(0, 1, 2)]), "Cloth")
    cloth.modifiers.new("Cloth", "CLOTH").settings.time_scale = 4
    parent(objects, cloth)
    for obj in objects:
        obj.parent_type = "VERTEX"


def rigid_parent(objects):
    falling = linked(block(), "Falling")
    with bpy.context.temp_override(object=falling, active_object=falling):
        bpy.ops.rigidbody.object_add()
    bpy.context.scene.rigidbody_world.time_scale = 3
    parent(objects, falling)


def constraint(objects):
    leader = _leader()
    for obj in objects:
        follow = obj.constraints.new("COPY_LOCATION")
        follow.target, follow.use_offset = leader, True


def path(objects):
    data = bpy.data.curves.new("Path", "CURVE")
    data.dimensions, data.use_path, data.path_duration = "3D", True, 100
    spline = data.splines.new("POLY")
    spline.points.add(1)
    spline.points[1].co = (*shift(_LAST), 1)
    key(data, "eval_time", 0, 100)
    way = linked(data, "Path")
    for obj in objects:
        obj.constraints.new("FOLLOW_PATH").target = way


def driver(objects, *, reads_scene=False):
    for obj in objects:
        for start, step, curve in zip(obj.location, STEP, obj.driver_add("location"), strict=True):
            curve.driver.expression = f"{start} + {step} * ({'now' if reads_scene else 'frame'} - 1)"
            if reads_scene:
                variable = curve.driver.variables.new()
                variable.name, target = "now", variable.targets[0]
                target.id_type, target.id, target.data_path = "SCENE", bpy.context.scene, "frame_current"


def scene_driver(objects):
    driver(objects, reads_scene=True)


def handler(objects, handlers=bpy.app.handlers.frame_change_pre):
    starts = [np.array(obj.location) for obj in objects]

    def move(scene, *_):
        for obj, start in zip(objects, starts, strict=True):
            obj.location = start + shift(scene.frame_current_final)

    handlers.append(move)


def late_handler(objects):
    handler(objects, bpy.app.handlers.frame_change_post)


def time_stretch(objects):
    keys(objects)
    scene = bpy.context.scene
    scene.render.frame_map_new, scene.frame_end = 300, 3 * scene.frame_end


def time_stretch_with_rigid_world(objects):
    time_stretch(objects)
    bpy.ops.rigidbody.world_add()


def _local(obj, vector):
    return np.divide(vector, obj.scale)


def _first(obj, kind):
    """A modifier at the top of the stack."""
    added = obj.modifiers.new(kind, kind)
    obj.modifiers.move(obj.modifiers.find(added.name), 0)  # Blender 5 does not add every kind at the end.
    return added


def shape_key(obj):
    """Or keys on the data itself, where there are no shape keys."""
    if obj.type == "META":
        for element in obj.data.elements:
            _slide(element, "co")
    elif obj.type == "FONT":
        return False
    else:
        obj.shape_key_add()
        shape = obj.shape_key_add()
        for point in shape.data:
            point.co = np.add(point.co, _local(obj, shift(_LAST)))
        key(shape, "value", 0, 1)
    return True


def armature(obj):
    if obj.type != "META":
        deformer = _first(obj, "ARMATURE")
        deformer.object, deformer.use_bone_envelopes = bpy.data.objects.get("Armature") or _rig(), True
    return obj.type != "META"


def hook(obj):
    if obj.type in ("META", "FONT"):
        return False
    deformer = _first(obj, "HOOK")
    deformer.object, deformer.falloff_type, deformer.matrix_inverse = _leader(), "NONE", obj.matrix_world
    count = len(obj.data.vertices if obj.type == "MESH" else obj.data.splines[0].points)
    deformer.vertex_indices_set(list(range(count)))
    return True


def lattice(obj):
    if obj.type != "META":
        if (cage := bpy.data.objects.get("Cage")) is None:
            shape_key(cage := linked(bpy.data.lattices.new("Cage"), "Cage"))
        _first(obj, "LATTICE").object = cage
    return obj.type != "META"


def mesh_cache(obj):
    if obj.type != "MESH":
        return False
    points, file = meshes.positions(obj.data), Path(bpy.app.tempdir, f"{obj.session_uid}.pc2")
    samples = np.array([points + _local(obj, shift(frame)) for frame in range(1, _LAST + 1)], "<f4")
    file.write_bytes(struct.pack("<12siiffi", b"POINTCACHE2", 1, len(points), 0, 1, _LAST) + samples.tobytes())
    reader = _first(obj, "MESH_CACHE")
    reader.cache_format, reader.filepath, reader.frame_start = "PC2", str(file), 1
    return True


def simulation_zone(obj):
    if obj.type in ("META", "SURFACE"):
        return False
    kinds = "SimulationInput", "Transform", "SimulationOutput"
    links, start, enter, move, leave, end = add_nodes(obj, *(f"GeometryNode{kind}" for kind in kinds))
    obj.modifiers.move(len(obj.modifiers) - 1, 0)
    enter.pair_with_output(leave)
    speed = start.id_data.nodes.new("ShaderNodeVectorMath")
    speed.operation, speed.inputs[0].default_value = "SCALE", _local(obj, STEP) * bpy.context.scene.render.fps
    links.new(enter.outputs["Delta Time"], speed.inputs["Scale"])
    links.new(speed.outputs[0], move.inputs["Translation"])
    for source, target in ((start, enter), (enter, move), (move, leave), (leave, end)):
        links.new(source.outputs["Geometry"], target.inputs["Geometry"])
    return True


MOVERS = {
    move.__name__: move
    for move in (
        *(keys, nla, parent, bone_parent, cloth_vertex_parent, rigid_parent, constraint, path, driver, scene_driver),
        *(handler, late_handler, time_stretch, time_stretch_with_rigid_world),
    )
}
DEFORMERS = {deform.__name__: deform for deform in (shape_key, armature, hook, lattice, mesh_cache, simulation_zone)}
