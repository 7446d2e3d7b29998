"""Bodies that are not plain meshes: what shows, what is kept, and what is said."""

import bpy
import numpy as np
import pliant
import pytest
from pliant import PliantError
from pliant.addon.bake import playback, summary
from pliant.addon.core import modifier_stack
from pliant.addon.run.run import Run
from pliant.addon.scene import fingerprint, geometry, inspection
from pliant.addon.scene.stage import Stage
from ways import geometries, motions
from ways.geometries import GEOMETRIES, block, linked, on_screen

FALL = 9.81 / 2 * (5 / 24) ** 2
KINDS = ["node_instances", "particles", "vertex_instances", "nested", "text", "surface", "metaball"]


def everything_drawn(frame):
    """The points of all that is on screen above z = 2, where no template is."""
    bpy.context.scene.frame_set(frame)
    points = np.vstack([points for points, _ in on_screen(bpy.context.scene.objects)])
    return points[points[:, 2] > 2]


def raised(kind):
    obj = GEOMETRIES[kind]().obj
    obj.location, obj.rotation_euler = (1, 2, 5), (0.3, 0.2, 0.1)
    for child in obj.children:
        child.hide_set(True)
    bpy.context.view_layer.objects.active = obj
    return obj


def falling(kind):
    pliant.add_soft_body(obj := raised(kind), target_tets=20)
    return obj


@pytest.mark.parametrize("kind", KINDS)
def test_a_clicked_body_falls_whole_plays_without_pliant_and_is_as_before_once_freed(kind, census, tmp_path):
    name = (obj := raised(kind)).name
    before, rest = census(), everything_drawn(1)
    bpy.ops.pliant.add_soft_body()
    obj.pliant.soft_body.target_tets, obj.pliant.soft_body.detail = 20, 0
    assert pliant.bake() == (notices := pliant.bake())
    assert ['The 2 instances of "Lump" bend' in notice for notice in notices] == [True] * (kind == "node_instances")
    assert not summary.of_scene(bpy.context.scene).out_of_date
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    pliant.unregister()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    try:
        assert everything_drawn(1) == pytest.approx(rest, abs=1e-4)
        assert everything_drawn(6) == pytest.approx(rest - (0, 0, FALL), abs=0.02)
    finally:
        pliant.register()
    pliant.free_bake()
    pliant.remove(bpy.data.objects[name])
    assert everything_drawn(1) == pytest.approx(rest)
    assert census()[1] == before[1] and not bpy.data.objects[name].hide_render


@pytest.mark.parametrize("kind", ["node_instances", "nested", "text", "metaball"])
def test_a_live_run_shows_the_body_and_leaves_nothing_behind(kind, scene, census):
    falling(kind)
    before, rest = census(), everything_drawn(1)
    run = Run(scene, live=True)
    for steps in (run.starting(), *(run.stepping() for _ in range(5))):
        list(steps)
    run.show()
    assert everything_drawn(1) == pytest.approx(rest - (0, 0, FALL), abs=0.02)
    run.close()
    assert census() == before and everything_drawn(1) == pytest.approx(rest)


@pytest.mark.parametrize("kind", ["node_instances", "nested", "text"])
def test_it_can_be_frozen_and_turned_into_keyframes(kind, scene, add):
    obj = falling(kind)
    pliant.bake()
    fallen = everything_drawn(6)
    pliant.freeze(obj)
    pliant.add_rigid_body(add("cube", location=(9, 0, 0)))
    with pliant.simulate() as sim:
        sim.step(5)
        assert sim[obj].vertices == pytest.approx(fallen, abs=1e-5)
    keyed = pliant.bake_to_keyframes(obj)
    scene.frame_set(6)
    assert on_screen([keyed])[0][0] == pytest.approx(fallen, abs=1e-5)


def test_a_double_has_the_materials_uvs_and_facing_of_its_instances_and_keeps_its_colours():
    members = [linked(block(at=(x, 0, 0))) for x in (-0.15, -0.15)]
    members[1].scale.x = -1
    for member, name in zip(members, ("Red", "Blue"), strict=True):
        member.data.materials.append(None)
        member.material_slots[0].link = "OBJECT"
        member.material_slots[0].material = bpy.data.materials.new(name)
        member.data.uv_layers.new()
    pliant.add_soft_body(obj := geometries.instance_of(geometries.kit(*members)), target_tets=20)
    pliant.bake()
    mesh = modifier_stack.host(obj).data
    assert [mesh.materials[face.material_index].name for face in mesh.polygons] == ["Red"] * 6 + ["Blue"] * 6
    assert np.ptp([corner.uv for corner in mesh.uv_layers[0].data[24:]]) == 1
    points, triangles = on_screen([modifier_stack.host(obj)])[0]
    assert np.linalg.det(points[triangles]).sum() / 6 == pytest.approx(2 * 0.31 * 0.43 * 0.37, rel=1e-3)
    pliant.colour_by("speed")
    pliant.bake()
    assert modifier_stack.host(obj).modifiers[-1].name == "Pliant Colours"
    pliant.colour_by(None)
    assert not modifier_stack.with_purpose(obj, modifier_stack.VIEW)
    with pytest.raises(PliantError, match="only shows the bake"):
        pliant.add_collider(modifier_stack.host(obj))


@pytest.mark.parametrize("role", ["soft_body", "rigid_body"])
def test_a_metaball_brings_its_family_and_no_other(role):
    first, second, other = (raised("metaball") for _ in range(3))
    second.location.x, other.name, other.location.x = 1.4, "Other", -3
    with pytest.raises(PliantError, match='melts into "Ball"'):
        pliant.add_rigid_body(second)
    for ball in (first, other):
        getattr(pliant, f"add_{role}")(ball, **{"target_tets": 20} if role == "soft_body" else {})
    rest = everything_drawn(1)
    pliant.bake()
    assert np.sort(everything_drawn(6), axis=0) == pytest.approx(np.sort(rest, axis=0) - (0, 0, FALL), abs=0.02)
    pliant.free_bake()
    assert len(bpy.data.objects) == 3 and everything_drawn(6) == pytest.approx(rest)


EDITS = {
    "text": lambda obj: setattr(obj.data, "body", "L"),
    "metaball": lambda obj: setattr(obj.data.elements[1], "radius", 0.5),
    "particles": lambda obj: setattr(obj.particle_systems[0].settings, "particle_size", 1.2),
    "vertex_instances": lambda obj: setattr(obj.children[0], "scale", (1, 2, 1)),
    "face_instances": lambda obj: setattr(obj, "use_instance_faces_scale", True),
    "curve": lambda obj: setattr(obj.data.splines[0].points[0], "radius", 0.5),
}


@pytest.mark.parametrize("kind", EDITS)
def test_an_edit_puts_the_bake_out_of_date(kind, scene):
    scene.frame_end = 2
    pliant.add_rigid_body(obj := raised(kind))
    pliant.bake()
    scene.frame_set(2)
    baked = playback.folder_of(scene).manifest.fingerprint
    assert fingerprint.of_scene(scene) == baked
    EDITS[kind](obj)
    assert fingerprint.of_scene(scene) != baked


def thrown_particles():
    """Two blocks that are born at frames 2 and 4, and fly up at 2.4 m/s."""
    options = geometries.add_particles(obj := linked(geometries.tiles()), linked(block()), "EMITTER")
    options.frame_start, options.frame_end, options.normal_factor = 1.5, 5.5, 2.4
    options.effector_weights.gravity = 0
    return obj


@pytest.mark.parametrize("hidden", [False, True])
def test_particles_collide_from_their_birth_and_keep_their_speed_when_another_is_born(hidden, scene, add):
    obj = thrown_particles()
    seen = [scene.frame_set(frame) or on_screen([obj])[0][0] for frame in range(1, 7)]
    assert [len(points) for points in seen] == [0, 8, 8, 16, 16, 16]
    obj.hide_viewport = hidden
    pliant.add_collider(obj)
    pliant.add_rigid_body(add("cube", location=(9, 0, 0)))
    run = Run(scene)
    list(run.starting())
    for frame, points in enumerate(seen[1:], 2):
        steps = run.stepping()
        next(steps)
        if frame == 4:
            assert run.role_for(obj).body.vertices[:8] == pytest.approx(seen[2], abs=1e-5)
        list(steps)
        assert run.role_for(obj).body.vertices == pytest.approx(points, abs=1e-5)
    run.close()


def test_instances_keep_their_ids_and_share_their_shape(scene):
    scene.unit_settings.scale_length = 0.1
    obj = raised("nested")
    motions.keys([obj])
    with Stage(scene) as stage:
        first = stage.instances(obj)
        stage.set_frame(3)
        later = stage.instances(obj)
        (copy,) = stage.mesh_copies(obj).values()
    assert len({each.id for each in first}) == 2 and [each.id for each in first] == [each.id for each in later]
    assert len({each.shape.key for each in first + later}) == 1 and len(copy.vertices) == 8
    assert later[1].matrix[:3, 3] - first[1].matrix[:3, 3] == pytest.approx(0.1 * motions.shift(3), abs=1e-6)


def test_particles_that_are_pinned_to_last_ride_on_the_body(add):
    body = add("cube", size=1, location=(0, 0, 5))
    geometries.add_particles(body, linked(block((0.1, 0.1, 0.1))), "HAIR")
    body.show_instancer_for_render = body.show_instancer_for_viewport = body.modifiers[0].use_pin_to_last = True
    rest = everything_drawn(1)
    pliant.add_soft_body(body, target_tets=20)
    with pliant.simulate() as sim:
        sim.step(5)
        assert np.ptp(sim[body].surface()[0], axis=0) == pytest.approx((1, 1, 1), abs=0.01)
    assert len(rest) == 56 and everything_drawn(6) == pytest.approx(rest - (0, 0, FALL), abs=0.02)


def test_too_many_instanced_triangles_are_refused_before_they_are_joined(monkeypatch):
    monkeypatch.setattr(geometry, "MAX_TRIANGLES", 20)
    with pytest.raises(PliantError, match=r'24 triangles in "Lump.*" and its instances is past the limit'):
        falling("particles")


def _strands(obj):
    links, start, strands, join, end = geometries.add_nodes(obj, "GeometryNodeMeshToCurve", "GeometryNodeJoinGeometry")
    for source, target in ((start, strands), (start, join), (strands, join), (join, end)):
        links.new(source.outputs[0], target.inputs[0])


def _sparse_particles(obj):
    geometries.add_particles(obj, linked(block()), "HAIR").display_percentage = 50


def _instanced_metaball(obj):
    obj.instance_type, geometries.metaball().obj.parent = "VERTS", obj


def _instanced_sink(_):
    pliant.add_mpm_sink(sink := linked(block()))
    geometries.instance_of(geometries.kit(sink))


def _blenders_rigid_body(obj):
    with bpy.context.temp_override(object=obj, active_object=obj):
        bpy.ops.rigidbody.object_add()


def _collider_on_a_rigid_body(_):
    pliant.add_rigid_body(leader := linked(block(at=(5, 0, 0))))
    pliant.add_collider(follower := linked(block(at=(7, 0, 0))))
    follower.parent = leader


def _collider_on_a_vertex(obj):
    pliant.add_collider(follower := linked(block(at=(7, 0, 0))))
    follower.parent, follower.parent_type = obj, "VERTEX"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (_strands, "The curves that the nodes of"),
        (_sparse_particles, "that the viewport draws as objects"),
        (_instanced_metaball, "The instances of the metaball"),
        (_instanced_sink, "do not act as a Particle Sink"),
        (_blenders_rigid_body, "one of Blender's rigid bodies too"),
        (_collider_on_a_rigid_body, "which is simulated"),
        (_collider_on_a_vertex, "which is simulated"),
    ],
)
def test_what_is_on_screen_and_left_out_is_named(spoil, message, scene, jelly):
    scene.frame_end = 2
    spoil(jelly)
    assert [notice for notice in pliant.bake() if message in notice]


def test_flat_text_is_told_how_to_get_thickness():
    obj = raised("text")
    obj.data.extrude = 0
    with pytest.raises(PliantError, match="Extrude or Bevel"):
        pliant.add_soft_body(obj)


def test_text_renders_its_bake_once_its_resolutions_agree(scene, silhouette):
    obj = GEOMETRIES["text"]().obj
    obj.data.body, obj.data.render_resolution_u, obj.scale = "O", 2, (3, 3, 3)
    pliant.add_soft_body(obj, target_tets=20, velocity=(9.6, 0, 0), gravity_scale=0)
    with pytest.raises(PliantError, match="would render without its bake"):
        pliant.bake()
    inspection.problems(scene)[0].fix()
    pliant.bake()
    scene.frame_set(6)
    assert np.nonzero(silhouette() > 0.5)[1].mean() == pytest.approx(23.5 + 2 * 6, abs=1)
