"""A finished bake, offset and retimed: every kind of output, between frames, in renders, and without Pliant."""

import shutil
from pathlib import Path

import bpy
import numpy as np
import pliant
import pytest
from numpy.testing import assert_allclose, assert_equal
from pliant.addon.bake import playback, retiming, summary
from pliant.addon.core import compat
from pliant.addon.outputs import clock as clocks
from pliant.addon.scene import fingerprint

RELEASED = Path(__file__).resolve().parents[4] / "shared" / "released" / "73e182f"
# What is set, and the frame of the bake that some frames of the scene must then show.
TIMINGS = [
    ({"offset": 10}, {1: 1, 11: 1, 13: 3, 14: 4, 30: 4}),
    ({"offset": -2}, {1: 3, 2: 4, 0: 2}),
    ({"speed": 0.25, "offset": 1}, {2: 1, 6: 2, 14: 4}),
    ({"curve": {1: 4, 7: 1, 9: 1, 10: 3}}, {1: 4, 3: 3, 8: 1, 10: 3, 500: 3}),
    ({}, {1: 1, 2: 2, 4: 4}),
]


@pytest.fixture(autouse=True)
def four_frames(scene, monkeypatch):
    monkeypatch.setattr(summary, "_FRESH_SECONDS", -1)
    scene.frame_end = 4


def assert_alike(shown, wanted, why=""):
    for name, values in wanted.items():
        assert_allclose(shown[name], values, atol=2e-5, err_msg=f"{name} {why}")


def curve_of(scene):
    return next(curve for curve in compat.fcurves(scene) if curve.data_path == "pliant.playback.frame")


@pytest.fixture
def flier(add, scene):
    """flier(kind) bakes a 1 m cube that flies along x at 1 m a frame, from x = -2."""
    scene.use_gravity = False

    def flier(kind):
        cube, speed = add("cube", size=1, location=(-2, 0, 0)), {"velocity": (24, 0, 0)}
        if kind == "soft":
            pliant.add_soft_body(cube, target_tets=20, **speed)
        elif kind == "rigid":
            pliant.add_rigid_body(cube, **speed)
        else:
            pliant.add_mpm_body(cube, preset="JELLY", target_particles=216, output=kind, **speed)
        pliant.bake()
        return cube

    return flier


def test_every_kind_follows_each_timing_and_stays_current(every_kind, scene, seen, attribute, census):
    pliant.bake()
    soft = bpy.data.objects["Soft"]
    baked = {frame: seen(frame) | {"speed": attribute(soft, "speed", frame)} for frame in range(1, 5)}
    before, nodes = fingerprint.of_scene(scene), [sorted(group.nodes.keys()) for group in bpy.data.node_groups]
    for timing, frames in TIMINGS:
        pliant.retime(**timing)
        for frame, wanted in frames.items():
            assert_alike(seen(frame) | {"speed": attribute(soft, "speed", frame)}, baked[wanted], (timing, frame))
        assert fingerprint.of_scene(scene) == before and not summary.of_scene(scene).out_of_date
    assert [sorted(group.nodes.keys()) for group in bpy.data.node_groups] == nodes
    assert not soft.animation_data and ".Pliant clock" not in bpy.data.objects


def test_it_plays_with_no_pliant_and_no_scripts(every_kind, scene, save, seen, tmp_path):
    pliant.bake()
    baked = {frame: seen(frame) for frame in range(1, 5)}
    timing, frames = TIMINGS[3]
    pliant.retime(**timing)
    blend = save(tmp_path / "shot.blend")
    pliant.unregister()
    bpy.ops.wm.open_mainfile(filepath=str(blend), use_scripts=False)
    for frame, wanted in frames.items():
        assert_alike(seen(frame), baked[wanted], frame)
    blocks = [block for block in (*bpy.data.objects, *bpy.data.volumes) if block.animation_data]
    drivers = [curve.driver for block in blocks for curve in block.animation_data.drivers]
    assert len(drivers) == 10 and all(driver.is_simple_expression for driver in drivers) and not bpy.app.autoexec_fail


@pytest.mark.parametrize("kind", ["soft", "rigid", "MESH", "SURFACE", "POINTS"])
def test_slow_motion_moves_between_the_samples(flier, scene, shown, kind):
    cube = flier(kind)

    def x_at(frame):
        if kind != "POINTS":
            return shown(cube, frame)[:, 0].mean()
        scene.frame_set(int(frame), subframe=frame % 1)
        geometry = cube.evaluated_get(bpy.context.evaluated_depsgraph_get()).evaluated_geometry()
        return np.mean([point.co.x for point in geometry.pointcloud.points]) - 2

    start = x_at(1)
    pliant.retime(speed=0.2, offset=0.5)
    for frame in (1, 2, 3.3, 4, 4.1, 9, 16.25, 20):
        assert x_at(frame) - start == pytest.approx(
            np.clip(0.2 * (frame - 1.5), 0, 3), abs=0.02 if kind == "SURFACE" else 1e-3
        )


@pytest.mark.parametrize("kind", ["soft", "rigid", "SURFACE", "POINTS"])
def test_motion_blur_is_as_long_as_the_motion_on_screen(flier, scene, silhouette, kind):
    flier(kind)
    scene.render.use_motion_blur, scene.render.motion_blur_shutter = True, 1

    def width(frame, **timing):
        pliant.retime(**timing)
        scene.frame_set(frame)
        return (silhouette(samples=32).max(axis=0) > 0.02).sum() / 6

    still = width(3, curve={1: 2.5})
    assert still == pytest.approx(1, abs=0.35)
    assert width(2, offset=10) == pytest.approx(still, abs=0.2)
    assert width(4, speed=0.5) - still == pytest.approx(0.5, abs=0.3)
    assert width(2, curve={1: 4.5, 3: 0.5}) - still == pytest.approx(2, abs=0.4)


def test_velocities_follow_the_speed_and_the_time_scale(every_kind, scene, grains):
    scene.pliant.shot.time_scale = 0.5
    pliant.bake()
    sand, (smoke,) = bpy.data.objects["Sand"], bpy.data.volumes
    scene.pliant.shot.time_scale = 1
    scene.frame_set(3)
    smoke.velocity_scale, scene.pliant.shot.time_scale = 2, 0.5
    baked = grains(sand, 3)
    pliant.retime(curve={1: 4, 13: 1})
    assert_allclose(grains(sand, 5)["velocity"], -0.25 * baked["velocity"], atol=1e-5)
    assert smoke.evaluated_get(bpy.context.evaluated_depsgraph_get()).velocity_scale == pytest.approx(0.25)
    moved = grains(sand, 6)["position"] - baked["position"]
    assert_allclose(moved, -0.25 / 24 * baked["velocity"], atol=1e-5)
    scene.pliant.shot.time_scale = 1
    pliant.retime()
    assert smoke.velocity_scale == 2


@pytest.mark.parametrize("slowed_by", ["time_scale", "keys", "stretching"])
def test_velocities_are_those_on_screen_at_the_bakes_own_timing(
    slowed_by, every_kind, scene, key, save, grains, attribute, tmp_path
):
    if slowed_by == "stretching":
        scene.frame_end, scene.render.frame_map_new = 16, 400
    elif slowed_by == "keys":
        key(scene.pliant.shot, "time_scale", {1: 1, 3: 0.25}, steps=True)
    else:
        scene.pliant.shot.time_scale = 0.25
    pliant.bake()
    assert not summary.of_scene(scene).out_of_date
    (clock,) = clocks.local()
    assert not bpy.data.objects["Soft"].animation_data and len(bpy.data.user_map(subset=[clock])[clock]) == 4
    frame, speed = {"stretching": (12, 2), "keys": (3, 1.25), "time_scale": (3, 0.5)}[slowed_by]
    blend = save(tmp_path / "shot.blend")
    pliant.unregister()
    bpy.ops.wm.open_mainfile(filepath=str(blend), use_scripts=False)
    falling = -0.25 * speed * 9.81 / 24
    assert grains(bpy.data.objects["Sand"], frame)["velocity"][:, 2].mean() == pytest.approx(falling, rel=0.02)
    assert attribute(bpy.data.objects["Tank"], "velocity", frame)[:, 2].mean() == pytest.approx(falling, rel=0.1)
    smoke = bpy.data.volumes[0].evaluated_get(bpy.context.evaluated_depsgraph_get())
    assert smoke.velocity_scale == pytest.approx(0.25)


def test_a_time_scale_blurs_points_as_far_as_they_move(flier, scene, silhouette):
    scene.pliant.shot.time_scale = 0.25
    flier("POINTS")
    scene.frame_set(3)
    widths = []
    for scene.render.use_motion_blur, scene.render.motion_blur_shutter in ((False, 2), (True, 2)):
        widths.append((silhouette(samples=32).max(axis=0) > 0.02).sum() / 6)
    assert widths[1] - widths[0] == pytest.approx(0.5, abs=0.3)


@pytest.mark.parametrize("kind", ["soft", "rigid", "MESH"])
def test_a_time_scale_adds_no_clock_where_nothing_has_a_velocity(flier, scene, kind, monkeypatch):
    scene.pliant.shot.time_scale = 0.5
    flier(kind)
    monkeypatch.setattr(playback, "baked_objects", lambda _: pytest.fail("Playback looks at every object."))
    retiming.refresh()
    monkeypatch.undo()
    assert not clocks.local()


def test_the_clock_of_a_time_scale_goes_with_the_bake_and_a_driver_is_named(flier, scene, grains):
    scene.pliant.shot.time_scale = 0.5
    cube = flier("POINTS")
    scene.frame_end = 6
    pliant.bake(resume=True)
    assert grains(cube, 5)["velocity"][:, 0].mean() == pytest.approx(12, rel=1e-3) and not retiming.caveat(scene)
    scene.pliant.shot.driver_add("time_scale").driver.expression = "frame / 4"
    assert "no driver" in retiming.caveat(scene)
    scene.pliant.shot.driver_remove("time_scale")
    pliant.free_bake()
    scene.frame_set(1)
    assert not clocks.local()


def test_a_robot_its_bones_and_a_mirrored_body_keep_their_poses(add, scene, shown):
    pliant.add_example("ragdoll")
    odd = add("monkey", location=(9, 0, 9), rotation=(1, 2, 3))
    odd.scale = (-1, 2, 0.5)
    pliant.add_rigid_body(odd, spin=(5, 9, 2))
    scene.frame_end = 4
    pliant.bake()

    def seen(frame):
        shapes = {obj.name: shown(obj, frame) for obj in scene.objects if obj.type == "MESH"}
        rig = bpy.data.objects["Ragdoll"].evaluated_get(bpy.context.evaluated_depsgraph_get())
        return shapes | {"bones": np.array([rig.matrix_world @ bone.matrix for bone in rig.pose.bones])}

    baked = {frame: seen(frame) for frame in (1, 2.5, 4)}
    pliant.retime(offset=7, speed=0.5)
    for frame, wanted in baked.items():
        assert_alike(seen(6 + 2 * frame), wanted, frame)
    pliant.retime()
    assert_alike(seen(2.5), baked[2.5])


def test_the_curve_can_be_edited_as_any_other(flier, scene, shown):
    cube, own = flier("rigid"), scene.pliant.playback
    own.speed = 0.5
    own.use_curve = True
    assert shown(cube, 5)[:, 0].mean() == pytest.approx(0, abs=1e-4)
    curve = curve_of(scene)
    edits = [
        lambda: setattr(curve.keyframe_points[0], "interpolation", "BEZIER"),
        lambda: setattr(curve.keyframe_points[0], "interpolation", "CUBIC"),
        lambda: setattr(curve.keyframe_points[1], "co_ui", (9, 3)),
        lambda: curve.modifiers.new("CYCLES"),
    ]
    scene.frame_end = 30
    for edit in edits:
        edit()
        for frame in (2, 4.3, 6, 13):
            assert shown(cube, frame)[:, 0].mean() == pytest.approx(curve.evaluate(frame) - 3, abs=2e-3)
    assert not retiming.caveat(scene)
    own.driver_add("frame")
    assert "neither drivers" in retiming.caveat(scene)


def test_the_timing_outlasts_resume_bake_free_and_undo(every_kind, scene, seen, stored, census):
    blank = census()
    pliant.bake()
    unbroken, last, scene.frame_end = stored(), seen(4), 2
    pliant.bake()
    pliant.retime(offset=20)
    scene.frame_end = 4
    for resume in (True, False):
        pliant.bake(resume=resume)
        assert stored() == unbroken
        assert_alike(seen(24), last)
        assert not np.allclose(seen(22)["Rigid"], last["Rigid"])
    bpy.ops.ed.undo_push(message="Late")
    pliant.retime(offset=5)
    bpy.ops.ed.undo_push(message="Earlier")
    bpy.ops.ed.undo()
    assert not np.allclose(seen(9)["Soft"], last["Soft"])
    pliant.remove(bpy.data.objects["Soft"])
    assert_equal(seen(24)["Sand"], last["Sand"])
    pliant.free_bake()
    blocks = census()[0]
    assert all(blocks[kind] == blank[0][kind] for kind in ("objects", "actions", "node_groups", "volumes"))
    assert not any(obj.animation_data and obj.animation_data.drivers for obj in bpy.data.objects)


@pytest.mark.parametrize("kind", ["soft", "rigid", "SURFACE"])
def test_a_frozen_body_is_met_in_the_bakes_own_time(flier, add, scene, shown, stored, kind):
    cube = flier(kind)
    pliant.freeze(cube)
    pliant.add_rigid_body(add("cube", size=0.4, location=(0, 0, 0)), density=1e6)
    pliant.bake()
    plain, third = stored(), shown(cube, 3)
    pliant.retime(offset=50)
    pliant.bake()
    assert stored() == plain
    assert_allclose(shown(cube, 53), third, atol=1e-5)


def test_a_full_copy_has_a_timing_of_its_own(every_kind, scene, shown, grains):
    def seen(frame):
        objects = {obj.name.partition(".")[0]: obj for obj in bpy.context.scene.objects}
        result = {name: shown(objects[name], frame) for name in ("Soft", "Rigid", "Tank")}
        smoke = objects["Air Smoke"].evaluated_get(bpy.context.evaluated_depsgraph_get()).data
        return result | {"Sand": grains(objects["Sand"], frame)["position"], "Air": smoke.grids.frame}

    pliant.bake()
    second = seen(2)
    for first in (0, 10):
        pliant.retime(offset=first)
        bpy.ops.scene.new(type="FULL_COPY")
        pliant.retime(offset=20)
        assert_alike(seen(22), second)
        bpy.context.window.scene = scene
        assert_alike(seen(first + 2), second)
    bpy.ops.scene.new(type="LINK_COPY")
    assert '"Scene" play at its timing' in retiming.caveat(bpy.context.scene)


def test_a_file_that_is_saved_in_the_middle_of_a_bake_is_retimed(flier, save, shown, tmp_path):
    cube = flier("soft")
    blend = save(tmp_path / "shot.blend")
    pliant.retime(offset=10)
    with pliant.simulate() as sim:
        sim.step(2)
        shutil.copy(save(blend), tmp_path / "killed.blend")
        assert shown(cube, 3)[:, 0].mean() == pytest.approx(0, abs=1e-3)
    pliant.unregister()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "killed.blend"))
    assert shown(bpy.data.objects["Cube"], 12)[:, 0].mean() == pytest.approx(-1, abs=1e-3)


@pytest.mark.parametrize("kind", ["soft", "rigid"])
def test_bake_to_keyframes_takes_the_timing_with_it(flier, scene, shown, kind):
    cube = flier(kind)
    pliant.retime(speed=0.5, offset=2)
    scene.frame_end = 9
    keyed = pliant.bake_to_keyframes(cube)
    pliant.free_bake()
    assert [shown(keyed, frame)[:, 0].mean() for frame in (2, 4, 9)] == pytest.approx([-2, -1.5, 1], abs=1e-3)


@pytest.mark.parametrize("kind", ["soft", "rigid"])
@pytest.mark.parametrize(
    ("timing", "span"),
    [
        ({"speed": 0.1, "offset": 2.5}, (1, 34)),
        ({"offset": -6}, (-5, 4)),
        ({"curve": {10: 4, 16: 1, 90: 1}}, (1, 16)),
        ({"curve": {1: 2}}, (1, 4)),
    ],
)
def test_bake_to_keyframes_keys_what_plays_outside_the_scenes_range(flier, scene, shown, kind, timing, span):
    cube, frames = flier(kind), range(-8, 40, 3)
    pliant.retime(**timing)
    played = [shown(cube, frame) for frame in frames]
    keyed = pliant.bake_to_keyframes(cube)
    pliant.free_bake()
    assert_allclose([shown(keyed, frame) for frame in frames], played, atol=1e-4)
    assert (keyed.data.shape_keys or keyed).animation_data.action.frame_range[:] == span


def test_a_bake_that_plays_too_late_to_key_says_so_and_is_kept(flier, shown):
    cube = flier("rigid")
    pliant.retime(offset=500_000)
    with pytest.raises(pliant.PliantError, match="frames 1 to 500,004"):
        pliant.bake_to_keyframes(cube)
    assert shown(cube, 500_004)[:, 0].mean() == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("is_animated", [False, True])
def test_a_library_override_plays_retimed_with_no_pliant(add, key, save, shown, tmp_path, is_animated):
    cube = add("cube", size=1)
    pliant.add_soft_body(cube, target_tets=20, velocity=(24, 0, 0))
    if is_animated:
        key(cube, "color", {1: (0, 0, 0, 1), 9: (1, 1, 1, 1)})
    library = save(tmp_path / "library.blend")
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    with bpy.data.libraries.load(str(library), link=True) as (_, wanted):
        wanted.objects = ["Cube"]
    bpy.context.scene.collection.objects.link(wanted.objects[0])
    wanted.objects[0].override_create(remap_local_usages=True)
    bpy.context.scene.frame_end = 4
    pliant.bake()
    pliant.retime(offset=30)
    pliant.retime(curve={10: 1, 16: 4})
    assert not summary.of_scene(bpy.context.scene).out_of_date
    blend = save(tmp_path / "shot.blend")
    pliant.unregister()
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    assert shown(bpy.context.scene.objects[0], 13)[:, 0].mean() == pytest.approx(1.5, abs=1e-3)
    pliant.register()
    bpy.ops.wm.revert_mainfile()
    assert shown(bpy.context.scene.objects[0], 12)[:, 0].mean() == pytest.approx(1, abs=1e-3)
    pliant.retime()
    assert shown(bpy.context.scene.objects[0], 3)[:, 0].mean() == pytest.approx(2, abs=1e-3)
    assert [action.name for action in bpy.data.actions if not action.library] == ["SceneAction"]


def test_before_blender_4_5_points_are_retimed_too(flier, grains, monkeypatch):
    monkeypatch.setattr(compat, "HAS_IMPORT_PLY", False)
    cube = flier("POINTS")
    pliant.retime(speed=0.25)
    assert [grains(cube, frame)["position"][:, 0].mean() for frame in (2, 8)] == pytest.approx([0.25, 1.75], abs=0.01)


@pytest.mark.skipif(not RELEASED.is_dir(), reason="the records in ../shared/released are absent")
def test_a_released_bake_can_be_retimed(tmp_path, shown, grains):
    project = shutil.copytree(RELEASED, tmp_path / "project", copy_function=shutil.copyfile)
    bpy.ops.wm.open_mainfile(filepath=str(project / "shot.blend"))

    def seen(frame):
        meshes = {obj.name: shown(obj, frame) for obj in bpy.context.scene.objects if obj.type == "MESH"}
        (smoke,) = [each.evaluated_get(bpy.context.evaluated_depsgraph_get()) for each in bpy.data.volumes]
        return meshes | {"Sand": grains(bpy.data.objects["Sand"], frame)["position"], "Room": smoke.grids.frame}

    baked = {frame: seen(frame) for frame in (1, 2, 4)}
    pliant.retime(curve={11: 4, 17: 1})
    for frame, wanted in baked.items():
        assert_alike(seen(19 - 2 * frame), wanted, frame)
    assert not summary.of_scene(bpy.context.scene).out_of_date


@pytest.mark.parametrize(
    "timing",
    [
        {"speed": 0},
        {"offset": np.nan},
        {"curve": {}},
        {"curve": [1]},
        {"curve": {1: "a"}},
        {"curve": {1: 1e30}},
        {"curve": {1: 1}, "speed": 2},
    ],
)
def test_a_bad_timing_is_refused_and_changes_nothing(scene, timing):
    pliant.retime(offset=3)
    with pytest.raises(pliant.PliantError):
        pliant.retime(**timing)
    assert scene.pliant.playback.offset == 3 and not scene.animation_data


def test_a_jiggle_and_its_animation_are_retimed_together(jelly, paint, key, shown):
    jelly.pliant.soft_body.pin_group = paint(jelly, "Pins", lambda x, y, z: z > 0)
    key(jelly, "location", {1: (0, 0, 0), 4: (0.6, 0, 0)})
    pliant.bake()
    jelly.pliant.soft_body.jiggle_amount = 0.5
    baked = shown(jelly, 2.5)
    pliant.retime(offset=4, speed=0.5)
    assert_allclose(shown(jelly, 8), baked, atol=1e-5)


def test_time_stretching_acts_on_top_of_it(every_kind, scene, seen):
    pliant.bake()
    third = seen(3)
    pliant.retime(offset=5)
    scene.render.frame_map_old, scene.render.frame_map_new = 100, 200
    assert_alike(seen(16), third)
