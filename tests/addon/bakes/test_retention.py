"""A bake stays for as long as a saved file or an open scene plays it, and no longer."""

import gzip
import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import bpy
import numpy as np
import pliant
import pytest
from pliant.addon.bake import baking, playback, retention, summary
from pliant.addon.cache import cache_folder, leases, saved_files
from pliant.addon.live.capture import Capture
from pliant.addon.live.play import Play
from pliant.addon.run import jobs


@pytest.fixture(autouse=True)
def no_backups(monkeypatch, scene):
    monkeypatch.setattr(summary, "_FRESH_SECONDS", -1)
    bpy.context.preferences.filepaths.save_version, scene.frame_end = 0, 3
    yield
    bpy.context.preferences.filepaths.save_version = 1


@pytest.fixture
def shot(jelly, save, tmp_path):
    """A saved file with a bake, which is open."""
    blend = save(tmp_path / "shot.blend")
    pliant.bake()
    return save(blend)


@pytest.fixture
def plays(shown):
    """plays(blend) opens a file, and gives how far its cube has gone along x: 0 for the first bake, None for none."""

    def plays(blend=None):
        if blend is not None:
            bpy.ops.wm.open_mainfile(filepath=str(blend))
        cube = next(obj for obj in bpy.context.scene.objects if obj.pliant.role)
        x, _, z = shown(cube, 3).mean(axis=0)
        return round(12 * x) if 0.5 < z < 0.59 else None

    return plays


def try_out(speed=1):
    next(obj for obj in bpy.context.scene.objects if obj.pliant.role).pliant.soft_body.velocity.x = speed
    return pliant.bake()


def bakes(blend):
    return sorted(path.parent.name for path in blend.parent.glob("pliant_cache/*/bake_*"))


def holders():
    return [each.holder for each in retention.kept.values()]


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("accident", [try_out, pliant.free_bake, lambda: pliant.simulate().close()])
def test_the_saved_file_keeps_its_bake_until_it_is_saved_again(shot, save, plays, accident, compress):
    save(shot, compress=compress)
    first = playback.folder_of(bpy.context.scene).path
    accident()
    assert holders() == ['"shot.blend"']
    assert plays(shot) == 0
    accident()
    save(shot)
    assert not first.exists() and not holders() and len(bakes(shot)) == (accident is not pliant.free_bake)


def test_trials_do_not_pile_up(shot, save, plays):
    for speed in (1, 2, 3):
        try_out(speed)
        assert len(bakes(shot)) == 2
    assert plays(shot) == 0 and len(bakes(shot)) == 2
    save(shot)
    assert len(bakes(shot)) == 1 and plays(shot) == 0


def test_a_backup_keeps_its_bake_until_it_is_replaced(shot, save, plays):
    bpy.context.preferences.filepaths.save_version = 1
    try_out()
    save(shot)
    assert holders() == ['"shot.blend1"']
    assert plays(shot.with_suffix(".blend1")) == 0 and plays(shot) == 1
    save(shot)
    assert len(bakes(shot)) == 1


def test_a_freed_bake_is_not_offered_for_resuming(shot, save):
    bpy.context.preferences.filepaths.save_version = 1
    pliant.free_bake()
    save(shot)
    bpy.ops.wm.revert_mainfile()
    assert len(bakes(shot)) == 1 and summary.of_scene(bpy.context.scene) is None


def test_a_bake_that_was_never_saved_waits_for_resume_or_free(jelly, save, tmp_path):
    blend = save(tmp_path / "shot.blend")
    pliant.bake()
    bpy.ops.wm.revert_mainfile()
    save(blend)
    assert summary.of_scene(bpy.context.scene).resumable
    pliant.free_bake()
    assert not (tmp_path / "pliant_cache").exists()


@pytest.mark.parametrize("name", ["copy of shot.blend", "ШОТ é.BLEND"])
def test_a_copy_made_in_a_file_manager_keeps_the_bake_that_it_plays(shot, save, plays, name):
    twin = Path(shutil.copy(shot, shot.with_name(name)))
    try_out()
    save(shot)
    assert holders() == [f'"{name}"'] and plays(twin) == 0
    try_out(2)
    save(twin)
    assert len(bakes(shot)) == 2 and plays(shot) == 1 and plays(twin) == 2


def test_a_copy_can_be_saved_while_its_resume_is_starting(shot, save, plays):
    twin = Path(shutil.copy(shot, shot.with_name("twin.blend")))
    plays(twin)
    job = baking.Bake(bpy.context.scene, resume=True)
    save(twin)
    jobs.drive(job.steps(), np.inf)
    job.close()
    assert job.notices == [] and plays() == 0 and bakes(shot) == ["shot", "twin"]


def test_a_renamed_file_clears_the_bake_under_its_old_name(shot, save, plays):
    final = shot.rename(shot.with_name("final.blend"))
    assert plays(final) == 0
    try_out()
    assert plays(final) == 0
    try_out()
    save(final)
    assert bakes(final) == ["final"]


def test_the_bake_of_a_file_that_moved_away_waits_to_be_relinked(shot, save, plays, tmp_path):
    try_out()
    (tmp_path / "away").mkdir()
    moved = shot.rename(tmp_path / "away" / "shot.blend")
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    save(tmp_path / "neighbour.blend")
    assert plays(moved) is None
    pliant.relink_cache(tmp_path)
    save(moved)
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    save(shot)
    assert plays(moved) == 0 and len(bakes(shot)) == 1


@pytest.mark.parametrize("other", ["v2.blend", "elsewhere/shot.blend"])
@pytest.mark.parametrize("copy", [False, True])
def test_saving_a_trial_under_another_name_leaves_each_file_its_own(shot, save, plays, other, copy):
    try_out()
    second = save(shot.parent / other, copy=copy)
    pliant.free_bake()
    assert len(list(shot.parent.rglob("bake_*"))) == 2
    assert plays(shot) == 0 and plays(second) == 1


def test_save_as_clears_the_trial_that_it_leaves_behind(shot, save):
    try_out()
    save(shot.with_name("v2.blend"))
    assert bakes(shot) == ["shot", "v2"]


def test_a_file_in_another_folder_keeps_what_it_has_appended(shot, save, plays, tmp_path):
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    with bpy.data.libraries.load(str(shot)) as (_, wanted):
        wanted.objects = ["Cube"]
    bpy.context.scene.collection.objects.link(wanted.objects[0])
    other = save(tmp_path / "other" / "set.blend")
    plays(shot)
    try_out()
    save(shot)
    assert plays(other) == 0
    other.unlink()
    plays(shot)
    save(shot)
    assert len(bakes(shot)) == 1


@pytest.mark.parametrize("accident", [try_out, pliant.free_bake])
def test_undo_brings_back_the_saved_bake(shot, plays, accident):
    bpy.ops.ed.undo_push(message="Before")
    accident()
    bpy.ops.ed.undo_push(message="After")
    bpy.ops.ed.undo()
    assert plays() == 0


def test_baking_a_linked_copy_keeps_the_first_scenes_bake_and_says_so(jelly, scene, plays, stored):
    pliant.bake()
    first = stored()
    bpy.ops.scene.new(type="LINK_COPY")
    copy = bpy.context.scene
    copy.gravity.x = 288
    (notice,) = pliant.bake()
    assert '"Scene" shares objects' in notice and plays() == 12
    bpy.context.window.scene = scene
    baked = summary.of_scene(scene)
    assert baked.displaced and baked.resumable and not baked.out_of_date
    pliant.bake(resume=True)
    assert plays() == 0 and stored() == first and summary.of_scene(copy).displaced


def test_a_linked_copy_that_was_never_baked_follows_its_original(shot, scene, save):
    bpy.ops.scene.new(type="LINK_COPY")
    copy, bpy.context.window.scene = bpy.context.scene, scene
    assert try_out() == [] and copy.pliant.cache_folder == scene.pliant.cache_folder
    pliant.free_bake()
    save(shot)
    assert not bakes(shot)


def test_a_full_copy_keeps_the_bake_until_it_is_deleted(shot, scene, save, plays):
    bpy.ops.scene.new(type="FULL_COPY")
    copy, bpy.context.window.scene = bpy.context.scene, scene
    try_out()
    save(shot)
    bpy.context.window.scene = copy
    assert plays() == 0
    bpy.context.window.scene = scene
    bpy.data.batch_remove([*copy.objects, copy])
    save(shot)
    assert len(bakes(shot)) == 1


def test_saving_during_live_play_keeps_the_take(shot, scene, save):
    play = Play(scene)
    jobs.drive(play.run.starting(), np.inf)
    take = Capture(play.run)
    take.add_frame()
    save(shot)
    assert len(bakes(shot)) == 2
    take.close()
    jobs.stop()


def test_a_bake_that_another_blender_has_open_stays_until_that_ends(shot, save):
    first = playback.folder_of(bpy.context.scene).path
    program = f"import bpy, pliant; pliant.register(); bpy.ops.wm.open_mainfile(filepath={str(shot)!r}); "
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program + "print('\\nopen', flush=True); input()"], **pipes) as other:
        try:
            assert "open\n" in other.stdout
            try_out()
            save(shot)
            assert first.exists() and holders() == ["another Blender"]
        finally:
            other.kill()
    save(shot)
    assert not first.exists()


def test_another_machines_unsaved_bake_stays_for_a_month(shot, save, plays, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(leases, "machine", lambda: "another")
        try_out()
    manifest = playback.folder_of(bpy.context.scene).path / cache_folder.MANIFEST
    plays(shot)
    save(shot)
    assert manifest.exists()
    os.utime(manifest, (1e9, 1e9))
    save(shot)
    assert not manifest.exists()


def test_a_bake_with_none_of_the_newer_records_is_kept_and_cleared_alike(shot, save, plays):
    first = playback.folder_of(bpy.context.scene).path
    for name in (cache_folder.CUSTODY, cache_folder.CONTENTS):
        (first / name).unlink()
    try_out()
    assert plays(shot) == 0
    try_out()
    save(shot)
    assert not first.exists()


def test_what_is_not_provably_ours_and_unplayed_stays(shot, save):
    first = playback.folder_of(bpy.context.scene).path
    copies = [first.with_name("keep me"), first.with_name("bake_00000000"), first.parents[1] / "backup" / first.name]
    for copy in copies:
        shutil.copytree(first, copy)
    (copies[1] / cache_folder.MANIFEST).write_text(json.dumps({"version": 99}))
    unreadable = shot.with_name("broken.blend")
    unreadable.write_bytes(b"\x1f\x8b cut short")
    pliant.free_bake()
    save(shot)
    assert holders() == ['"broken.blend"']
    unreadable.unlink()
    save(shot)
    assert not first.exists() and all(list(copy.glob("*.pc2")) for copy in copies)


def test_free_goes_on_past_a_file_that_is_held_open(jelly, scene, save, tmp_path, monkeypatch):
    blend = save(tmp_path / "shot.blend")
    pliant.bake()
    folder, unlink = playback.folder_of(scene), Path.unlink
    held = next(folder.path.glob("*_000001.ply"))

    def as_on_windows(path, **options):
        if path == held:
            raise PermissionError
        unlink(path, **options)

    with held.open("rb"), monkeypatch.context() as patch:
        if os.name != "nt":
            patch.setattr(Path, "unlink", as_on_windows)
        pliant.free_bake()
    assert {file.name for file in folder.files()} == {held.name, cache_folder.MANIFEST, cache_folder.CUSTODY}
    assert "has them open" in holders()[0]
    bpy.ops.wm.revert_mainfile()
    save(blend)
    assert not (tmp_path / "pliant_cache").exists()


@pytest.mark.parametrize("is_undone", [False, True])
def test_in_a_window_the_search_goes_on_later_and_heeds_an_undo(shot, save, plays, monkeypatch, is_undone):
    monkeypatch.setattr(retention, "_FIRST_SECONDS", 0)
    first = playback.folder_of(bpy.context.scene).path
    bpy.ops.ed.undo_push(message="Before")
    try_out()
    bpy.ops.ed.undo_push(message="After")
    save(shot)
    assert first.exists() and bpy.app.timers.is_registered(retention._go_on)
    if is_undone:
        bpy.ops.ed.undo()
    while retention._go_on():
        pass
    assert first.exists() == is_undone and plays() == (0 if is_undone else 1) and plays(shot) == 1


def test_the_search_finds_a_path_wherever_it_falls(tmp_path, monkeypatch):
    monkeypatch.setattr(saved_files, "_BLOCK_BYTES", 97)
    chance = random.Random(3)
    for number in range(60):
        home, slash = chance.choice(["shot", "Шот 水", "e\u0301" * 60]), chance.choice("/\\")
        path = f"//pliant_cache{slash}{home}{slash}bake_0123abcd\0bake_99999999\0".encode()
        data = chance.randbytes(chance.randrange(400)).join([b"BLENDER", path]) + chance.randbytes(chance.randrange(99))
        (file := tmp_path / f"{number}.blend").write_bytes(gzip.compress(data) if number % 2 else data)
        jobs.drive(saved_files.searching(file), np.inf)
        assert saved_files.already_known(file) == {saved_files.key(Path(home.upper(), "bake_0123abcd"))}
