"""A bake that shows copies of meshes is out of date once their originals look different, and no other is."""

import bpy
import pliant
import pytest
from pliant.addon.bake import summary
from pliant.addon.scene import fingerprint
from ways.geometries import GEOMETRIES

EDITS = {
    "swapped material": lambda obj: setattr(obj.material_slots[0], "material", bpy.data.materials.new("Other")),
    "new slot": lambda obj: obj.data.materials.append(bpy.data.materials.new("Other")),
    "slot on the object": lambda obj: setattr(obj.material_slots[0], "link", "OBJECT"),
    "face's slot": lambda obj: setattr(obj.data.polygons[2], "material_index", 1),
    "moved UV": lambda obj: setattr(obj.data.uv_layers[0].uv[3], "vector", (0.123, 0.456)),
    "new UV map": lambda obj: obj.data.uv_layers.new(name="Second"),
    "rendered UV map": lambda obj: setattr(obj.data.uv_layers["Second"], "active_render", True),
    "colours": lambda obj: obj.data.color_attributes.new("Paint", "BYTE_COLOR", "CORNER"),
    "smooth shading": lambda obj: obj.data.shade_smooth(),
    "vertex group": lambda obj: obj.vertex_groups.new(name="Wet").add([0], 0.5, "REPLACE"),
}


@pytest.fixture(autouse=True)
def two_frames(scene, monkeypatch):
    monkeypatch.setattr(summary, "_FRESH_SECONDS", -1)
    scene.frame_end = 2


def noticed(scene, obj):
    """The names of the edits of `obj` that change the fingerprint."""
    found = []
    for name, edit in EDITS.items():
        before, _ = fingerprint.of_scene(scene), edit(obj)
        found += [name] if fingerprint.of_scene(scene) != before else []
    return found


def test_a_new_material_on_what_is_instanced_asks_for_a_bake_which_shows_it(scatter, split, brick, scene):
    split(obj := scatter(2))
    pliant.bake()
    assert not summary.of_scene(scene).out_of_date
    EDITS["swapped material"](brick)
    assert summary.of_scene(scene).out_of_date
    pliant.bake()
    assert not summary.of_scene(scene).out_of_date
    drawn = bpy.context.evaluated_depsgraph_get().object_instances
    meshes = (each.object.data for each in drawn if (each.parent or each.object).original == obj)
    assert {mesh.materials[face.material_index].name for mesh in meshes for face in mesh.polygons} == {"Other"}


@pytest.mark.parametrize("way", ["object", "collection", "children", "empty", "double"])
def test_every_edit_of_a_copied_mesh_counts(way, scatter, brick, add, empty, scene):
    kit = bpy.data.collections.new("Kit")
    kit.objects.link(brick)
    if way == "children":
        obj = brick.parent = add("plane")
        obj.instance_type = "VERTS"
    elif way in ("empty", "double"):
        obj = empty()
        obj.instance_type, obj.instance_collection = "COLLECTION", kit
    else:
        obj = scatter(2, source=kit if way == "collection" else brick)
    pliant.add_soft_body(obj, bodies="ONE" if way == "double" else "INSTANCES")
    assert noticed(scene, brick) == list(EDITS)


def test_a_material_that_nodes_set_counts(scatter, brick, scene):
    obj = scatter(
        2, after=lambda nodes, shown: nodes.add("GeometryNodeSetMaterial", shown, None, brick.active_material)
    )
    pliant.add_rigid_body(obj, bodies="INSTANCES")
    before = fingerprint.of_scene(scene)
    obj.modifiers[0].node_group.nodes["Set Material"].inputs["Material"].default_value = bpy.data.materials.new("Other")
    assert fingerprint.of_scene(scene) != before


@pytest.mark.parametrize("way", ["one body", "loose parts", "rigid collection", "collider"])
def test_none_counts_where_the_mesh_itself_is_shown(way, scatter, brick, empty, scene):
    if way == "loose parts":
        pliant.add_soft_body(brick, bodies="LOOSE_PARTS")
    elif way == "rigid collection":
        obj = empty()
        obj.instance_type, obj.instance_collection = "COLLECTION", bpy.data.collections.new("Kit")
        obj.instance_collection.objects.link(brick)
        pliant.add_rigid_body(obj)
    else:
        (pliant.add_collider if way == "collider" else pliant.add_soft_body)(scatter(2))
    assert noticed(scene, brick) == []


def test_looking_at_the_mesh_in_edit_mode_and_editing_its_shader_change_nothing(scatter, brick, scene):
    pliant.add_rigid_body(scatter(2), bodies="INSTANCES")
    brick.data.attributes.new("material_index", "INT", "FACE")
    before, bpy.context.view_layer.objects.active = fingerprint.of_scene(scene), brick
    brick.active_material.diffuse_color = (1, 0, 0, 1)
    for mode in ("EDIT", "OBJECT"):
        bpy.ops.object.mode_set(mode=mode)
        assert fingerprint.of_scene(scene) == before


@pytest.mark.parametrize("bodies", ["ONE", "LOOSE_PARTS"])
def test_a_bake_of_any_geometry_is_current_when_it_is_made_and_when_it_is_opened(bodies, split, scene, tmp_path):
    for place, make in enumerate(GEOMETRIES.values()):
        split(obj := make().obj, bodies)
        obj.location.x = 2 * place
    pliant.bake()
    assert not summary.of_scene(scene).out_of_date
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    assert not summary.of_scene(bpy.context.scene).out_of_date
