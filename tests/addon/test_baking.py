"""Stopping, resuming, the console, and the cache folder's life."""

import json
import shutil

import bpy
import numpy as np
import pliant
import pytest
from pliant.addon.bake import baking, playback, summary
from pliant.addon.bake.baking import Bake
from pliant.addon.cache import cache_folder
from pliant.addon.run import jobs


def save(path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    bpy.ops.wm.save_as_mainfile(filepath=str(path), **options)


def save_until_no_backup_is_older():
    for _ in range(1 + bpy.context.preferences.filepaths.save_version):
        bpy.ops.wm.save_mainfile()


def stored(scene):
    return {file.name: file.read_bytes() for file in playback.folder_of(scene).files() if file.suffix == ".pc2"}


def test_a_bake_stopped_inside_a_frame_resumes_to_the_same_bytes(jelly, floor, scene, shown, monkeypatch):
    scene.frame_end = 9
    settings = jelly.pliant.soft_body
    for frame, young in ((1, 1e5), (9, 2e4)):
        settings.young = young
        settings.keyframe_insert("young", frame=frame)
    pliant.bake()
    unbroken = stored(scene)

    monkeypatch.setattr(baking, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(baking, "CHECKPOINT_TIME_FRACTION", np.inf)
    job = Bake(scene)
    steps = job.steps()
    while job.run.frame < 6:
        next(steps)
    next(steps)
    assert job.status.startswith("Frame 6 of 9, ") and job.progress == 5 / 8
    job.close()
    assert playback.folder_of(scene).manifest.frames == 6
    assert (shown(jelly, 9) == shown(jelly, 6)).all()
    folder = scene.pliant.cache_folder
    pliant.bake(resume=True)
    assert stored(scene) == unbroken and scene.pliant.cache_folder == folder


def test_a_longer_range_goes_on_and_a_changed_scene_does_not(jelly, floor, scene):
    scene.frame_end = 8
    pliant.bake()
    unbroken = stored(scene)
    scene.frame_end = 5
    pliant.bake()
    scene.frame_end = 8
    pliant.bake(resume=True)
    assert stored(scene) == unbroken
    floor.location.z = -1
    with pytest.raises(pliant.PliantError, match="has changed"):
        pliant.bake(resume=True)


def test_resuming_with_a_broken_checkpoint_starts_again(jelly, scene):
    pliant.bake()
    unbroken = stored(scene)
    (playback.folder_of(scene).path / cache_folder.CHECKPOINT).write_bytes(b"PK\x03\x04 cut short")
    pliant.bake(resume=True)
    assert stored(scene) == unbroken


def test_only_what_matters_puts_a_bake_out_of_date(jelly, floor, scene, tmp_path, monkeypatch):
    monkeypatch.setattr(summary, "_FRESH_SECONDS", -1)
    floor.keyframe_insert("location", frame=1)
    floor.location.z = -1
    floor.keyframe_insert("location", frame=6)
    pliant.bake()
    scene.frame_set(4)
    jelly.pliant.soft_body.show_tets = True
    jelly.modifiers.new("Subdivision", "SUBSURF")
    save(tmp_path / "shot.blend")
    bpy.ops.wm.revert_mainfile()
    assert not summary.of_scene(bpy.context.scene).out_of_date
    bpy.data.objects["Cube"].pliant.soft_body.density = 900
    assert summary.of_scene(bpy.context.scene).out_of_date


def test_console_changes_show_at_once_and_are_baked(jelly, scene, shown):
    scene.use_gravity = False
    sim = pliant.simulate()
    sim.step()
    sim[jelly].velocities = (2.4, 0, 0)
    sim["Cube"].material = softer = pliant.solvers.Elastic(5e4, 0.3, 1000)
    sim.step()
    assert scene.frame_current == sim.frame == 3 and sim[jelly].material is softer
    assert shown(jelly)[:, 0].mean() == pytest.approx(0.1, abs=1e-3)
    pliant.bake()
    assert shown(jelly, 6)[:, 0].mean() == pytest.approx(0.4, abs=1e-3)
    with pytest.raises(pliant.PliantError, match="has ended"):
        sim.step()
    pliant.bake()
    assert shown(jelly, 6)[:, 0].mean() == pytest.approx(0, abs=1e-5)


def test_the_console_sees_sliders_move(jelly, scene):
    with pliant.simulate() as sim:
        sim.step()
        jelly.pliant.soft_body.young, scene.gravity.x = 777, 1
        sim.step()
        assert sim[jelly].material.young == 777 and sim.world.gravity[0] == 1


def test_a_bake_follows_the_first_save_and_save_as(jelly, scene, shown, tmp_path):
    jelly.name = "../In:flow/1"
    pliant.bake()
    last, temporary = shown(jelly, 6), playback.folder_of(scene).path
    save(tmp_path / "тест 水 & é" / "one.blend")
    assert scene.pliant.cache_folder == f"//pliant_cache/one/{temporary.name}" and not temporary.exists()
    original = stored(scene)

    save(tmp_path / "copy" / "snapshot.blend", copy=True)
    assert scene.pliant.cache_folder.startswith("//pliant_cache/one/")
    save(tmp_path / "two" / "two.blend")
    scene.frame_end = 8
    pliant.bake(resume=True)
    pliant.free_bake()
    save_until_no_backup_is_older()
    assert not (tmp_path / "two" / "pliant_cache").exists()

    for blend in ("copy/snapshot.blend", "тест 水 & é/one.blend"):
        pliant.unregister()
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / blend))
        assert (shown(bpy.data.objects["../In:flow/1"], 6) == last).all()
        pliant.register()
        assert stored(bpy.context.scene) == original


def test_free_deletes_only_our_files_and_only_this_files(jelly, scene, tmp_path):
    save(tmp_path / "shot.blend")
    pliant.bake()
    folder = playback.folder_of(scene).path
    (folder / "notes.txt").write_text("mine")
    bpy.ops.wm.save_mainfile()
    shutil.copy(tmp_path / "shot.blend", tmp_path / "twin.blend")
    everything = sorted(folder.iterdir())

    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "twin.blend"))
    pliant.free_bake()
    assert sorted(folder.iterdir()) == everything and not bpy.data.objects["Cube"].modifiers
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    pliant.free_bake()
    (tmp_path / "twin.blend").unlink()
    save_until_no_backup_is_older()
    assert [file.name for file in folder.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("change", [{"stems": {"../x": ""}}, {"stems": {".*": ""}}, {"version": 99}, {"frames": "3"}])
def test_a_foreign_manifest_is_not_trusted(jelly, scene, change):
    pliant.bake()
    manifest = playback.folder_of(scene).path / cache_folder.MANIFEST
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    assert playback.folder_of(scene) is None
    assert ("newer" if "version" in change else "damaged") in cache_folder.why_unreadable(manifest.parent)
    pliant.free_bake()
    assert manifest.exists()


def test_an_unwritable_cache_is_named(jelly, census, tmp_path):
    save(tmp_path / "shot.blend")
    (tmp_path / "pliant_cache").write_text("a file in the way")
    before = census()
    with pytest.raises(pliant.PliantError, match=r"pliant_cache.*cannot be written"):
        pliant.bake()
    assert census() == before


def test_undo_never_points_at_files_that_are_gone(jelly, shown, tmp_path):
    rest = shown(jelly)
    pliant.bake()
    last = shown(jelly, 6)
    for step in ("Baked", "Later"):
        bpy.ops.ed.undo_push(message=step)
    save(tmp_path / "shot.blend")
    bpy.ops.ed.undo_push(message="Saved")
    bpy.ops.ed.undo()
    assert (shown(bpy.data.objects["Cube"], 6) == last).all()
    pliant.free_bake()
    save_until_no_backup_is_older()
    bpy.ops.ed.undo_push(message="Freed")
    bpy.ops.ed.undo()
    assert (shown(bpy.data.objects["Cube"], 6) == rest).all() and not bpy.context.scene.pliant.cache_folder


def test_a_linked_body_bakes_through_an_override(jelly, shown, tmp_path):
    save(tmp_path / "library.blend")
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, wanted):
        wanted.objects = ["Cube"]
    scene, linked = bpy.context.scene, wanted.objects[0]
    scene.collection.objects.link(linked)
    scene.frame_start, scene.frame_end = 1001, 1004
    with pytest.raises(pliant.PliantError, match="library override"):
        pliant.bake()
    linked.override_hierarchy_create(scene, bpy.context.view_layer, do_fully_editable=True)
    if linked in scene.collection.objects.values():
        scene.collection.objects.unlink(linked)
    scene.objects[0].pliant.soft_body.velocity = (24, 0, 0)
    pliant.bake()
    save(tmp_path / "shot.blend")
    bpy.ops.wm.revert_mainfile()
    cube = bpy.context.scene.objects[0]
    assert cube.override_library and cube.pliant.soft_body.velocity.x == 24
    assert shown(cube, 1003)[:, 0].mean() == pytest.approx(2, abs=1e-3)


def test_a_duplicate_gets_a_bake_of_its_own(jelly, shown):
    pliant.bake()
    bpy.ops.object.duplicate()
    twin = bpy.context.object
    twin.location.x = 3
    pliant.bake()
    np.testing.assert_allclose(shown(twin, 6) - shown(jelly), np.tile((3, 0, 0), (8, 1)), atol=1e-4)


def test_saving_in_a_run_stores_no_scaffolding_and_loading_ends_it(jelly, tmp_path):
    save(tmp_path / "shot.blend")
    sim = pliant.simulate()
    bpy.ops.wm.save_mainfile()
    sim.step()
    with bpy.data.libraries.load(str(shutil.copy(tmp_path / "shot.blend", tmp_path / "look.blend"))) as (saved, _):
        assert saved.scenes == ["Scene"] and not [name for name in saved.objects if "stand-in" in name]
    bpy.ops.wm.revert_mainfile()
    assert jobs.current() is None
