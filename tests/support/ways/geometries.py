"""Each way of supplying geometry, as a function that makes a lump about 0.6 across, round the origin.

No object's own mesh is the whole lump, so a reader that ignored the rest would give another result.
"""

from dataclasses import dataclass

import bmesh
import bpy
import numpy as np
from mathutils import Matrix
from pliant.addon.scene import meshes

SPOTS = [(-0.17, -0.02, 0.0), (0.18, 0.03, 0.01)]


@dataclass
class Supply:
    """`obj` takes the role. `shaper` has the points that a deformer must move, to move the lump."""

    obj: bpy.types.Object
    shaper: bpy.types.Object


def linked(data, name="Lump", *, collection=None):
    obj = bpy.data.objects.new(name, data)
    (collection or bpy.context.scene.collection).objects.link(obj)
    return obj


def mesh(points, faces=None):
    data = bpy.data.meshes.new("Mesh")
    meshes.fill(data, np.array(points), None if faces is None else np.array(faces))
    return data


def block(size=(0.31, 0.43, 0.37), at=(0, 0, 0)):
    """A box that is turned a little, so that no face lies on a plane of a solver's grid."""
    data, shape = bpy.data.meshes.new("Block"), bmesh.new()
    turn = Matrix.Rotation(0.13, 4, (0.3, 0.5, 0.8))
    bmesh.ops.create_cube(shape, size=1, matrix=Matrix.Translation(at) @ turn @ Matrix.Diagonal((*size, 1)))
    shape.to_mesh(data)
    return data


def tiles():
    """A small square at each spot."""
    square = 0.01 * np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)])
    return mesh(np.vstack([spot + square for spot in SPOTS]), np.arange(8).reshape(2, 4))


def kit(*objects):
    """Objects in a collection that is in no scene."""
    collection = bpy.data.collections.new("Kit")
    for obj in objects:
        for home in obj.users_collection:
            home.objects.unlink(obj)
        collection.objects.link(obj)
    return collection


def instance_of(collection):
    empty = linked(None)
    empty.instance_type, empty.instance_collection = "COLLECTION", collection
    return empty


def add_nodes(obj, *kinds):
    """A Geometry Nodes modifier with these nodes. Returns its links, its input, those nodes, and its output."""
    tree = obj.modifiers.new("Nodes", "NODES").node_group = bpy.data.node_groups.new("Nodes", "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    return tree.links, *map(tree.nodes.new, ("NodeGroupInput", *kinds, "NodeGroupOutput"))


def scatter(obj, source):
    """Have nodes put an unrealised instance of `source` on each point."""
    links, start, info, place, end = add_nodes(obj, "GeometryNodeObjectInfo", "GeometryNodeInstanceOnPoints")
    info.inputs["Object"].default_value, info.inputs["As Instance"].default_value = source, True
    links.new(start.outputs[0], place.inputs["Points"])
    links.new(info.outputs["Geometry"], place.inputs["Instance"])
    links.new(place.outputs[0], end.inputs[0])
    return obj


def add_particles(obj, source, kind):
    """Draw `source` at each face, with the emitter itself hidden. Returns the particles' settings."""
    options = obj.modifiers.new("Particles", "PARTICLE_SYSTEM").particle_system.settings
    options.type, options.count, options.userjit, options.use_emit_random = kind, len(obj.data.polygons), 1, False
    options.render_type, options.instance_object, options.particle_size = "OBJECT", source, 1
    options.frame_start = options.frame_end = 0
    options.hair_length, options.use_modifier_stack = 1, True
    obj.show_instancer_for_render = obj.show_instancer_for_viewport = False
    return options


def _template():
    return kit(linked(block(), "Template")).objects[0]


def _itself(obj):
    return Supply(obj, obj)


def plain_mesh():
    return _itself(linked(block((0.61, 0.43, 0.37))))


def modifier():
    obj = linked(block(at=SPOTS[0]))
    array = obj.modifiers.new("Array", "ARRAY")
    array.use_relative_offset, array.use_constant_offset = False, True
    array.constant_offset_displace = (0.36, 0.04, 0)
    return _itself(obj)


def node_instances():
    return _itself(scatter(linked(mesh(SPOTS)), _template()))


def particles():
    obj = linked(tiles())
    add_particles(obj, _template(), "HAIR")
    return _itself(obj)


def _repeating(data, kind):
    obj = linked(data)
    obj.instance_type, linked(block(), "Template").parent = kind, obj
    obj.show_instancer_for_render = obj.show_instancer_for_viewport = False
    return _itself(obj)


def vertex_instances():
    return _repeating(mesh(SPOTS), "VERTS")


def face_instances():
    return _repeating(tiles(), "FACES")


def collection():
    """Its one member is mirrored."""
    member = linked(block((0.61, 0.43, 0.37)), "Member")
    member.scale.y = -1
    return Supply(instance_of(kit(member)), member)


def nested():
    """A collection, of a collection, of node instances."""
    inner = node_instances().obj
    return Supply(instance_of(kit(instance_of(kit(inner)))), inner)


def text():
    data = bpy.data.curves.new("Text", "FONT")
    data.body, data.extrude, data.offset, data.resolution_u, data.size = "T", 0.19, 0.1, 1, 0.6
    data.align_x = data.align_y = "CENTER"
    return _itself(linked(data))


def curve():
    data = bpy.data.curves.new("Curve", "CURVE")
    data.dimensions, data.bevel_depth, data.bevel_resolution, data.use_fill_caps = "3D", 0.23, 1, True
    spline = data.splines.new("POLY")
    spline.points.add(1)
    spline.points.foreach_set("co", (-0.3, -0.03, 0.02, 1, 0.31, 0.04, -0.01, 1))
    return _itself(linked(data))


def surface():
    bpy.ops.surface.primitive_nurbs_surface_sphere_add(radius=0.3)
    obj = bpy.context.object
    obj.name, obj.data.resolution_u, obj.data.resolution_v = "Lump", 1, 2
    obj.data.transform(Matrix.Rotation(0.13, 4, (0.3, 0.5, 0.8)))
    return _itself(obj)


def metaball():
    data = bpy.data.metaballs.new("Ball")
    data.resolution = 0.17
    for spot in SPOTS:
        element = data.elements.new()
        element.co, element.radius = np.multiply(spot, 0.5), 0.4
    return _itself(linked(data, "Ball"))


GEOMETRIES = {
    make.__name__: make
    for make in (
        *(plain_mesh, modifier, node_instances, particles, vertex_instances, face_instances, collection, nested),
        *(text, curve, surface, metaball),
    )
}


def on_screen(objects):
    """For each object, the (n, 3) world points and (t, 3) outward triangles of the faces that Blender draws for it."""
    found = {obj: [(np.zeros((0, 3)), np.zeros((0, 3), int))] for obj in objects}
    for item in bpy.context.evaluated_depsgraph_get().object_instances:
        parts = found.get((item.parent if item.is_instance else item.object).original)
        if parts is not None and item.object.type == "MESH" and item.show_self and item.object.data.polygons:
            start, facing = sum(len(points) for points, _ in parts), -1 if item.matrix_world.is_negative else 1
            points = meshes.transformed(meshes.positions(item.object.data), item.matrix_world)
            parts.append((points, meshes.triangles(item.object.data)[:, ::facing] + start))
    return [tuple(map(np.vstack, zip(*parts, strict=True))) for parts in found.values()]
