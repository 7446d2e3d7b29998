"""What counts as a piece, and what the result shows of it."""

import bpy
import numpy as np
import pliant
import pytest
from pliant import solvers as ps
from pliant.addon.core import modifier_stack
from pliant.addon.roles.pieces.loose_parts import loose_parts
from pliant.solvers.geometry import primitives

FALL = 9.81 / 2 * (5 / 24) ** 2  # By frame 6.


def math(nodes, operation, *inputs):
    return nodes.add("ShaderNodeMath", *inputs, operation=operation)


def evaluated_meshes(obj, frame):
    bpy.context.scene.frame_set(frame)
    for each in bpy.context.evaluated_depsgraph_get().object_instances:
        is_own = (each.parent if each.is_instance else each.object).original == modifier_stack.host(obj)
        if is_own and each.object.type == "MESH" and each.object.data.polygons:
            yield each.object.data, each.matrix_world


@pytest.mark.parametrize("seed", range(4))
def test_loose_parts_are_the_solids_that_an_artist_sees(seed):
    cube = primitives.box((0, 0, 0), (1, 1, 1))
    unwelded = cube[0][cube[1]].reshape(-1, 3) + np.array([3, 0, 0]), np.arange(36).reshape(12, 3)
    cavity = 0.5 * cube[0] + 0.25, cube[1][:, ::-1]
    label = np.array([[3, 0, 1.1], [4, 0, 1.1], [4, 1, 1.1]]), np.array([[0, 1, 2]])
    touching, inside_out = (cube[0] + (1, 0, 0), cube[1]), (0.9 * cube[0] + (6, 0, 0), cube[1][:, ::-1])
    vertices, triangles = primitives.join(cube, cavity, touching, unwelded, label, inside_out)
    order = np.random.default_rng(seed).permutation(len(vertices))
    parts = loose_parts(vertices[order] * (1, 1, (-1) ** seed), np.argsort(order)[triangles].astype(np.int32))
    found = sorted((order[part.rows].min(), len(part.rows), len(part.triangles)) for part in parts)
    assert found == [(0, 16, 24), (16, 8, 12), (24, 39, 12), (63, 8, 12)]
    assert [part.rows[0] for part in parts] == sorted(part.rows[0] for part in parts)


def test_the_copies_of_an_array_fall_separately(row, split, add, centres, census):
    pliant.add_collider(add("cube", size=0.3, location=(0.5, 0, 0.749)))
    split(row, "LOOSE_PARTS")
    before = census()
    assert pliant.bake() == []
    assert centres(row, 1) == pytest.approx(np.array([(0, 0, 1), (0.5, 0, 1), (1, 0, 1)]), abs=1e-5)
    assert centres(row, 6)[:, 2] == pytest.approx([1 - FALL, 1, 1 - FALL], abs=0.02)
    pliant.free_bake()
    assert census()[:2] == before[:2]


def test_letters_are_bodies_as_they_are(split, seen):
    bpy.ops.object.text_add()
    text = bpy.context.object
    text.data.body, text.data.extrude, text.data.resolution_u = "LO L", 0.1, 2
    rest = seen(text, 1)
    split(text, "LOOSE_PARTS")
    with pliant.simulate() as sim:
        assert len(sim[text]) == 3
        sim[text][1].gravity_scale = 0
        sim.step(5)
    moves = (seen(text, 6) - rest)[:, 2]
    assert 0.1 < np.mean(np.abs(moves) < 1e-3) < 0.9
    assert moves[np.abs(moves) > 1e-3] == pytest.approx(-FALL, abs=0.01)


def test_instances_start_as_they_are_shown_and_keep_their_looks(scatter, brick, split, seen, census):
    brick.data.attributes.new("wear", "FLOAT", "FACE").data.foreach_set("value", np.arange(6.0))
    obj = scatter(
        4,
        rotation=lambda nodes, _, index: nodes.add("ShaderNodeCombineXYZ", index, 0.3),
        scale=lambda nodes, _, index: nodes.add("ShaderNodeCombineXYZ", math(nodes, "SUBTRACT", index, 0.8), 1, 1),
    )
    obj.scale, obj.rotation_euler.z = (1.5, -1, 1), 0.4
    rest, uvs = seen(obj, 1), [tuple(each.uv) for each in brick.data.uv_layers[0].data]
    split(obj)
    before = census()
    pliant.bake()
    assert seen(obj, 1) == pytest.approx(rest, abs=1e-5)
    assert seen(obj, 6) == pytest.approx(rest - (0, 0, FALL), abs=0.01)
    for mesh, matrix in evaluated_meshes(obj, 6):
        copies = len(mesh.polygons) // 6
        assert {mesh.materials[face.material_index].name for face in mesh.polygons} == {"Clay"}
        assert sorted(tuple(each.uv) for each in mesh.uv_layers["UVMap"].data) == sorted(copies * uvs)
        assert [each.value for each in mesh.attributes["wear"].data] == copies * list(range(6))
        middles = np.array([face.center for face in mesh.polygons]).reshape(-1, 6, 3)
        outwards = (middles - middles.mean(axis=1, keepdims=True)).reshape(-1, 3)
        facing = np.einsum("fd,fd->f", outwards, [face.normal for face in mesh.polygons])
        assert matrix.determinant() and (facing > 0).all()
    pliant.free_bake()
    assert census()[:2] == before[:2]
    assert seen(obj, 6) == pytest.approx(rest, abs=1e-5)


def test_the_attributes_of_instances_reach_the_pieces(scatter, attribute):
    def tint(nodes, instances):
        value = math(nodes, "MULTIPLY", nodes.add("GeometryNodeInputIndex"), 0.25)
        return nodes.add("GeometryNodeStoreNamedAttribute", instances, None, "tint", value, domain="INSTANCE")

    obj = scatter(3, after=tint)
    pliant.add_soft_body(obj, bodies="INSTANCES", target_tets=30)
    pliant.bake()
    assert attribute(obj, "tint", 3)[::8] == pytest.approx([0, 0.25, 0.5])
    assert attribute(obj, "piece", 3)[::8].tolist() == [1, 2, 3]
    assert np.ptp(attribute(obj, "rest_position", 3), axis=0) == pytest.approx([0.2, 0.3, 0.1])


def test_the_mesh_that_instances_are_scattered_on_stays(scatter, split, seen, add):
    obj = scatter(2)
    obj.data, group = add("plane", location=(9, 9, 9)).data, obj.modifiers[0].node_group
    join, output = group.nodes.new("GeometryNodeJoinGeometry"), group.nodes["Group Output"].inputs[0]
    for source in (output.links[0].from_socket, group.nodes["Group Input"].outputs[0]):
        group.links.new(source, join.inputs[0])
    group.links.new(join.outputs[0], output)
    split(obj)
    pliant.bake()
    heights = np.sort(seen(obj, 6)[:, 2])
    assert (len(heights), heights[-4:]) == (20, pytest.approx(2))
    assert heights[:-4].mean() == pytest.approx(2 - FALL, abs=0.01)


@pytest.mark.parametrize(("bodies", "count"), [("INSTANCES", 2), ("LOOSE_PARTS", 4)])
def test_an_instanced_collection_is_one_piece(scatter, brick, add, seen, bodies, count):
    pair, lid = bpy.data.collections.new("Pair"), add("cube", size=0.1, location=(0, 0, 0.3))
    lid.scale.x = -1
    for each in (brick, lid):
        pair.objects.link(each)
    obj = scatter(2, source=pair)
    rest = seen(obj, 1)
    pliant.add_rigid_body(obj, bodies=bodies)
    with pliant.simulate() as sim:
        assert len(sim[obj]) == count
        assert sum(body.mass for body in sim[obj]) == pytest.approx(2 * 7, rel=1e-4)
        sim.step(5)
    assert seen(obj, 6) == pytest.approx(rest - (0, 0, FALL), abs=0.01)


def test_copies_share_tets_and_those_of_one_size_their_factors(scatter, row):
    obj = scatter(
        4,
        rotation=lambda nodes, _, index: nodes.add("ShaderNodeCombineXYZ", index, 0.3),
        scale=lambda nodes, _, index: math(nodes, "MAXIMUM", math(nodes, "MULTIPLY", index, 0.5), 1),
    )
    row.location.y, row.rotation_euler.x = 3, 0.3
    pliant.add_soft_body(obj, bodies="INSTANCES", target_tets=30)
    pliant.add_soft_body(row, bodies="LOOSE_PARTS", target_tets=30)
    with pliant.simulate() as sim:
        for bodies, sizes in ((sim[obj], 2), (sim[row], 1)):
            assert len({id(body.mesh.tets) for body in bodies}) == 1
            assert len({id(body.nodes.unit_mass) for body in bodies}) == sizes
        assert [body.mass for body in sim[obj]] == pytest.approx([6, 6, 6, 6 * 1.5**3], rel=1e-3)
        assert sim[obj][3].material.young == pytest.approx(1.5 * sim[obj][0].material.young, rel=0.05)


def test_the_resolution_suits_the_number_of_pieces(scatter, add, scene):
    scene.frame_end = 1
    lone = pliant.add_soft_body(add("cube", location=(0, 5, 0)))
    many = pliant.add_soft_body(obj := scatter(79), bodies="INSTANCES")
    with pliant.simulate() as sim:
        assert lone.target_tets == many.target_tets == 500
        assert 350 < len(sim[obj][0].mesh.tets) < 700
        assert sim[obj][0].material.young == pytest.approx(many.young, rel=0.02)


def test_rounded_parts_touch_with_their_rounded_surface(row):
    row.modifiers.new("Round", "SUBSURF")
    pliant.add_soft_body(row, bodies="LOOSE_PARTS", target_tets=30)
    with pliant.simulate() as sim:
        for x, body in zip((0, 0.5, 1), sim[row], strict=True):
            assert np.linalg.norm(body.surface()[0] - (x, 0, 1), axis=1) == pytest.approx(0.087, abs=0.005)


def test_what_cannot_be_split_is_refused_by_name(row, scatter, split, add, key):
    def refused(obj, bodies, words):
        split(obj, bodies)
        with pytest.raises(ps.PliantError, match=words) as error:
            pliant.bake()
        assert f'"{obj.name}"' in str(error.value)
        pliant.remove(obj)

    refused(row, "INSTANCES", "no instances.*Loose Parts")
    refused(plane := add("plane"), "LOOSE_PARTS", "encloses a volume")
    refused(scatter(2, source=plane), "INSTANCES", "is flat")
    growing = scatter(
        lambda _, frame, __: frame, after=lambda nodes, each: nodes.add("GeometryNodeRealizeInstances", each)
    )
    refused(growing, "LOOSE_PARTS", "8 vertices to 16 at frame 2.*unrealized")
    key(row.modifiers[0], "count", {1: 2, 4: 5})
    refused(row, "LOOSE_PARTS", "vertices to")


def test_too_many_pieces_are_refused_before_any_is_built(scatter, scene):
    scene.frame_end = 1
    pliant.add_rigid_body(scatter(10_001), bodies="INSTANCES")
    with pytest.raises(ps.PliantError, match='10,001 bodies in "Scatter" is past the limit'):
        pliant.bake()


@pytest.mark.parametrize("way", ["VERTS", "COLLECTION"])
def test_instances_without_nodes_are_pieces_too(way, brick, split, add, empty, seen, scene):
    if way == "VERTS":
        obj = add("plane", location=(0, 0, 2))
        brick.parent, obj.instance_type, obj.show_instancer_for_render = obj, way, False
    else:
        obj, collection = empty(location=(0, 0, 2)), bpy.data.collections.new("Bricks")
        for x in range(4):
            collection.objects.link(copy := brick.copy())
            copy.location.x, copy.hide_render = x, False
        obj.instance_type, obj.instance_collection = way, collection
    split(obj)
    with pliant.simulate() as sim:
        sim[obj][0].gravity_scale = 0
        sim.step(5)
    assert seen(obj, 6).reshape(4, 8, 3).mean(axis=1)[:, 2] == pytest.approx([2, *[2 - FALL] * 3], abs=0.01)
