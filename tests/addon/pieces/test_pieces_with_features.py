"""Pieces with pins, filters, fields, measures, live play, freezing and keyframes."""

import csv
import time

import bpy
import numpy as np
import pliant
import pytest
from pliant import solvers as ps
from pliant.addon.bake.background import Background
from pliant.addon.live.play import Play

FALL = 9.81 / 2 * (5 / 24) ** 2  # By frame 6.


def one_a_frame(_, frame, __):
    return frame


def test_pins_of_the_instanced_mesh_follow_each_instance(scatter, brick, paint, seen):
    def rising(nodes, frame, index):
        height = nodes.add(
            "ShaderNodeMath",
            frame,
            nodes.add("ShaderNodeMath", index, 0.02, operation="MULTIPLY"),
            operation="MULTIPLY",
        )
        return nodes.add("ShaderNodeCombineXYZ", index, 0, height)

    obj = scatter(one_a_frame, place=rising)
    animated, is_pinned = seen(obj, 6).reshape(6, 8, 3), [vertex.co.y < 0 for vertex in brick.data.vertices]
    pins = paint(brick, "Pins", lambda x, y, z: y < 0)
    pliant.add_soft_body(obj, bodies="INSTANCES", target_tets=60, young=2e4, pin_group=pins)
    pliant.bake()
    misses = np.linalg.norm(seen(obj, 6).reshape(6, 8, 3) - animated, axis=2)
    assert misses[:, is_pinned].max() < 1e-4
    assert misses[:3].max(axis=1).min() > 0.02


@pytest.mark.parametrize("way", ["object", "armature", "follow", "goal"])
def test_held_parts_follow_the_animation_and_the_others_fall(way, add, paint, rigged, empty, key, centres):
    first, second = (add("cube", size=0.2, location=(x, 0, 0)) for x in (1, 0))
    first.select_set(True)
    bpy.ops.object.join()
    held = paint(second, "Held", lambda x, y, z: x < 0.5)
    mover = {"armature": lambda: rigged(second), "follow": empty}.get(way, lambda: second)()
    key(mover, "location", {1: (0, 0, 0), 6: (0, 0, 0.1)})
    options = {"goal_group" if way == "goal" else "pin_group": held, "follow": mover if way == "follow" else None}
    pliant.add_soft_body(second, bodies="LOOSE_PARTS", target_tets=30, **options)
    pliant.bake()
    assert centres(second, 6)[:, 2] == pytest.approx([0.1, -FALL], abs=0.01)


@pytest.mark.parametrize("unit", [1, 0.1])
def test_each_piece_keeps_within_the_largest_distance_of_its_own_instance(unit, scatter, scene, centres):
    def sliding(nodes, frame, index):
        along = nodes.add("ShaderNodeMath", frame, index, operation="MULTIPLY")
        return nodes.add("ShaderNodeCombineXYZ", index, nodes.add("ShaderNodeMath", along, 0.01, operation="MULTIPLY"))

    scene.unit_settings.scale_length, obj = unit, scatter(one_a_frame, place=sliding)
    animated = {frame: centres(obj, frame) for frame in range(3, 7)}
    pliant.add_soft_body(obj, bodies="INSTANCES", target_tets=30, max_distance=0.05)
    pliant.bake()
    misses = np.array([np.linalg.norm(centres(obj, frame) - animated[frame], axis=1)[:3] for frame in animated])
    assert misses.max(axis=0) == pytest.approx(0.046, abs=0.006)


def test_a_keyed_largest_distance_catches_loose_parts_and_lets_them_go(row, key, centres, scene):
    scene.frame_end = 12
    settings = pliant.add_soft_body(row, bodies="LOOSE_PARTS", target_tets=30)
    key(settings, "max_distance", {1: 0, 3: 0.06, 8: 0}, steps=True)
    pliant.bake()
    heights = np.array([centres(row, frame)[:, 2] for frame in range(1, 13)])
    assert heights[:7].min(axis=0) == pytest.approx(0.94, abs=0.002) and heights[-1].max() < 0.85


def test_a_bake_in_the_background_equals_one_in_this_blender(scatter, row, floor, seen, scene):
    objects = scatter(one_a_frame), scatter(one_a_frame), row
    objects[0].location, objects[1].location = (0, 2, 0.2), (0, 4, 0.2)
    pliant.add_soft_body(objects[0], bodies="INSTANCES", target_tets=30)
    pliant.add_rigid_body(objects[1], bodies="INSTANCES")
    pliant.add_rigid_body(row, bodies="LOOSE_PARTS")
    pliant.bake()
    baked = [seen(obj, frame) for obj in objects for frame in (1, 3, 6)]
    pliant.free_bake()
    job = Background(scene)
    try:
        list(job.starting())
        while not job.poll():
            time.sleep(0.05)
    finally:
        job.close()
    assert job.status == "Frame 6 of 6" and not job.notices
    np.testing.assert_equal([seen(obj, frame) for obj in objects for frame in (1, 3, 6)], baked)


def test_a_group_that_no_piece_has_is_named(scatter):
    pliant.add_soft_body(scatter(2), bodies="INSTANCES", pin_group="Top")
    with pytest.raises(ps.PliantError, match='No piece of "Scatter" has any weight in the pin group "Top"'):
        pliant.bake()


def test_painted_density_counts_for_each_piece(scatter, brick, paint):
    obj, group = scatter(2), paint(brick, "Heavy", lambda *_: 1)
    pliant.add_soft_body(obj, bodies="INSTANCES", target_tets=30, density_group=group, density_factor=3)
    with pliant.simulate() as sim:
        assert [body.mass for body in sim[obj]] == pytest.approx([18, 18], rel=1e-3)


def test_pieces_that_wait_follow_the_object_and_leave_with_its_speed(row, split, key, centres):
    key(row, "location", {1: (0, 0, 1), 4: (0, 0.3, 1)})
    split(row, "LOOSE_PARTS")
    row.pliant.shot.start_frame = 4
    pliant.bake()
    assert centres(row, 3)[:, 1:] == pytest.approx(np.tile((0.2, 1), (3, 1)), abs=1e-4)
    assert centres(row, 6)[:, 1:] == pytest.approx(np.tile((0.5, 1 - 9.81 / 2 / 144), (3, 1)), abs=0.01)


def test_animated_rigid_pieces_follow_their_instances_until_let_go(scatter, key, centres, scene):
    obj = scatter(one_a_frame, place=lambda nodes, frame, index: nodes.add("ShaderNodeCombineXYZ", index, frame))
    key(pliant.add_rigid_body(obj, bodies="INSTANCES"), "animated", {1: True, 5: False}, steps=True)
    pliant.bake()
    assert centres(obj, 4)[:, 1:] == pytest.approx(np.tile((4, 2), (4, 1)), abs=1e-4)
    assert centres(obj, 6)[:, 1] == pytest.approx(6, abs=1e-3)
    assert centres(obj, 6)[:3, 2] == pytest.approx(2 - 9.81 / 2 / 144, abs=0.01)


def test_a_filter_reaches_pieces_that_come_later_and_can_part_them(scatter, split, floor, centres, scene):
    obj, floors = (
        scatter(lambda nodes, frame, _: nodes.add("ShaderNodeClamp", frame, 0, 2), place=(0, 0, 0)),
        bpy.data.collections.new("Floors"),
    )
    obj.location.z = 0.06
    floors.objects.link(floor)
    split(obj)
    pliant.set_touching(obj, only=floors)
    assert pliant.bake() == []
    assert centres(obj, 6) == pytest.approx(np.tile((0, 0, 0.05), (2, 1)), abs=0.01)
    scene.collection.children.link(floors)
    pliant.set_touching(obj, never=floors)
    obj.modifiers[0].node_group.nodes["Clamp"].inputs["Max"].default_value = 1
    pliant.bake()
    assert centres(obj, 6)[0, 2] == pytest.approx(0.06 - FALL, abs=0.01)


def test_a_force_field_blows_each_piece_as_it_does_a_whole_body(scatter, split, brick, centres, scene):
    scene.use_gravity = False
    bpy.ops.object.effector_add(type="WIND")
    bpy.context.object.field.strength = 5
    split(obj := scatter(2)), split(brick, "ONE")
    pliant.bake()
    assert centres(brick, 6)[0, 2] > 0.01
    assert centres(obj, 6)[:, 2] - 2 == pytest.approx(centres(brick, 6)[0, 2], rel=0.02)


def test_measures_count_the_pieces_that_are_there(scatter, split, attribute, tmp_path):
    split(obj := scatter(lambda nodes, frame, _: nodes.add("ShaderNodeMath", frame, 1, operation="SUBTRACT")))
    pliant.bake()
    rows = list(csv.DictReader(pliant.export_csv(tmp_path / "totals").read_text().splitlines()))
    assert [float(row["mass"]) for row in rows] == pytest.approx(6 * np.arange(6), rel=1e-3)
    assert float(rows[-1]["momentum_z"]) == pytest.approx(-6 * 9.81 * 10 / 24, rel=0.01)
    assert (rows[0]["centre_x"], float(rows[-1]["centre_x"])) == ("", pytest.approx(2, abs=1e-3))
    if split.is_soft:
        assert attribute(obj, "speed", 6)[::8] == pytest.approx(9.81 * np.arange(4, -1, -1) / 24, abs=0.02)
        assert len(list(pliant.export_vtu(tmp_path / "tets").parent.rglob("*.vtu"))) == 6
        pliant.colour_by("speed")
        shown = obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
        assert {shown.materials[face.material_index].name for face in shown.polygons} == {".Pliant colours"}


def test_live_play_emits_from_where_the_object_is_and_drags_a_piece(scatter, split, scene, centres, census):
    scene.use_gravity, obj = False, scatter(one_a_frame)
    split(obj)
    pliant.bake()
    before, play = census(), Play(scene)
    play.paused = True

    def step():
        play.step()
        play.advance(60)

    play.advance(60)
    obj.location.y = 1
    step()
    assert centres(obj, 2) == pytest.approx(np.array([(0, 0, 2), (1, 1, 2)]), abs=1e-4)
    assert play.grab((np.array([0, 0, 9.0]), np.array([0, 0, -1.0]))) and play.held_object() == obj
    play.drag.move((np.array([0, -0.5, 9.0]), np.array([0, 0, -1.0])))
    step(), step()
    assert centres(obj, 4)[0, 1] < -0.1 and len(centres(obj, 4)) == 4
    play.close()
    assert census()[:2] == before[:2]


def test_frozen_pieces_keep_their_bake_and_catch_another_body(scatter, split, add, centres, scene):
    obj = scatter(lambda nodes, frame, _: nodes.add("ShaderNodeMath", frame, 1, operation="SUBTRACT"))
    split(obj, gravity_scale=0)
    pliant.bake()
    kept = centres(obj, 6)
    pliant.freeze(obj)
    pliant.add_rigid_body(box := add("cube", size=0.1, location=(0, 0, 2.2)))
    pliant.bake()
    assert centres(obj, 6) == pytest.approx(kept)
    assert centres(box, 6)[0, 2] == pytest.approx(2.1, abs=0.005)


def test_a_frozen_piece_strikes_with_its_speed_while_others_come_and_go(scatter, split, add, scene):
    def lately_born(nodes, frame, index):
        return nodes.add("ShaderNodeMath", nodes.add("ShaderNodeMath", index, 4.5), frame, operation="GREATER_THAN")

    scene.use_gravity, obj = False, scatter(one_a_frame, chosen=lately_born)
    split(obj, velocity=(0, 9.6, 0))
    pliant.bake()
    pliant.freeze(obj)
    pliant.add_rigid_body(box := add("cube", size=0.08, location=(2, 0.9, 2)))
    with pliant.simulate() as sim:
        sim.step(5)
        assert sim[box].velocity == pytest.approx([0, 9.6, 0], abs=0.1)


def test_keyframes_show_what_the_bake_does(scatter, row, split, seen):
    split(obj := scatter(one_a_frame)), split(row, "LOOSE_PARTS")
    pliant.bake()
    for each in (obj, row):
        copy = pliant.bake_to_keyframes(each)
        baked, keyed = seen(each, 3), seen(copy, 3)
        assert len(baked) == 24 and keyed[:24] == pytest.approx(baked, abs=1e-5)
        assert not np.ptp(keyed[24:].reshape(-1, 8, 3), axis=1).any()


def test_a_saved_bake_plays_without_pliant(scatter, split, seen, tmp_path):
    split(obj := scatter(one_a_frame))
    pliant.bake()
    baked = seen(obj, 4)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "rain.blend"))
    pliant.unregister()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "rain.blend"))
    assert seen(bpy.data.objects["Scatter"], 4) == pytest.approx(baked)


def test_what_needs_one_body_says_so(row, split, jelly, add):
    split(row, "LOOSE_PARTS")
    for first, second in ((row, jelly), (jelly, row)):
        pliant.attach(first, second)
        with pytest.raises(ps.PliantError, match=f'"{row.name}" is many bodies'):
            pliant.bake()
        first.pliant.attachment.to = None
    if split.is_soft:
        pliant.add_skin(add("cube"), row)
        with pytest.raises(ps.PliantError, match=r"is many bodies, so .* cannot hang on it"):
            pliant.bake()


def test_pieces_start_settled(row, split, floor, centres):
    row.location.z = 0.15
    split(row, "LOOSE_PARTS", **{"damping": 20} if split.is_soft else {})
    pliant.use_settled_state()
    pliant.bake()
    assert centres(row, 1)[:, 2] == pytest.approx(0.1, abs=0.01)
