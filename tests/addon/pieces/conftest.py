import bpy
import numpy as np
import pytest
from pliant.addon.core import modifier_stack
from pliant.addon.outputs.graph import Graph
from pliant.addon.scene import meshes


@pytest.fixture
def brick(add):
    """A hidden box of 0.2 by 0.3 by 0.1 m about its origin, with UVs and a material, for others to instance."""
    brick = add("cube", size=1)
    brick.data.transform(np.diag([0.2, 0.3, 0.1, 1]).tolist())
    brick.name, brick.hide_render = "Brick", True
    brick.data.materials.append(bpy.data.materials.new("Clay"))
    return brick


@pytest.fixture
def scatter(brick):
    """scatter(count, ...) makes an object whose nodes instance the brick at x = 0, 1, 2 and so on.

    Each argument is a value, or a function of the `Graph`, the frame and the index that gives a socket. `after` takes
    the `Graph` and the instances, and gives the result.
    """

    def scatter(count, *, place=None, rotation=None, scale=None, chosen=None, source=brick, after=None, ids=True):
        nodes = Graph("")
        del nodes.group[modifier_stack.MARK]
        frame, index = nodes.node("GeometryNodeInputSceneTime").outputs["Frame"], nodes.add("GeometryNodeInputIndex")
        count, place, rotation, scale, chosen = (
            each(nodes, frame, index) if callable(each) else each for each in (count, place, rotation, scale, chosen)
        )
        points = nodes.add("GeometryNodePoints", count, place or nodes.add("ShaderNodeCombineXYZ", index))
        if isinstance(source, bpy.types.Collection):
            shape = nodes.add("GeometryNodeCollectionInfo", source)
        else:
            shape = nodes.node("GeometryNodeObjectInfo", source).outputs["Geometry"]
        named = {"Instance": shape, "Rotation": rotation, "Scale": scale, "Selection": chosen}
        points = nodes.add("GeometryNodeSetID", points) if ids else points
        instances = nodes.add("GeometryNodeInstanceOnPoints", points, named=named)
        obj = bpy.data.objects.new("Scatter", bpy.data.meshes.new("Scatter"))
        bpy.context.scene.collection.objects.link(obj)
        obj.modifiers.new("Scatter", "NODES").node_group = nodes.close(after(nodes, instances) if after else instances)
        obj.location.z = 2
        return obj

    return scatter


@pytest.fixture
def seen():
    """seen(obj, frame) gives the (n, 3) world positions of all that Blender shows for it: its mesh, then instances."""

    def seen(obj, frame):
        bpy.context.scene.frame_set(int(frame // 1), subframe=frame % 1)
        host, found = modifier_stack.host(obj), [np.zeros((0, 3))]
        for each in bpy.context.evaluated_depsgraph_get().object_instances:
            if (each.parent if each.is_instance else each.object).original == host and each.object.type == "MESH":
                found.append(meshes.transformed(meshes.positions(each.object.data), each.matrix_world))
        return np.vstack(found)

    return seen


@pytest.fixture
def centres(seen):
    """centres(obj, frame) gives the (k, 3) middle of each box that it shows."""
    return lambda obj, frame: seen(obj, frame).reshape(-1, 8, 3).mean(axis=1)


@pytest.fixture(params=["soft", "rigid"])
def split(request):
    """split(obj, bodies, **settings) gives it one of the two roles."""
    import pliant

    def split(obj, bodies="INSTANCES", **settings):
        if request.param == "soft":
            return pliant.add_soft_body(obj, bodies=bodies, **{"target_tets": 30} | settings)
        return pliant.add_rigid_body(obj, bodies=bodies, **settings)

    split.is_soft = request.param == "soft"
    return split


@pytest.fixture
def row(add):
    """Three cubes of 0.2 m from an Array, 0.5 m apart along x and 1 m up."""
    cube = add("cube", size=0.2, location=(0, 0, 1))
    array = cube.modifiers.new("Array", "ARRAY")
    array.count, array.relative_offset_displace = 3, (2.5, 0, 0)
    return cube
