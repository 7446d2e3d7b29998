"""Kills, full disks, read-only folders, damaged files and rival bakes."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import bpy
import numpy as np
import pliant
import pytest
from numpy.testing import assert_equal
from pliant.addon.bake import baking, playback, summary
from pliant.addon.cache import cache_folder, integrity, lock, paths, ply
from pliant.addon.cli.parser import main
from pliant.addon.roles.soft import overlay

posix = pytest.mark.skipif(os.name != "posix", reason="it needs POSIX permissions and devices")


@pytest.fixture
def every_frame_checkpointed(monkeypatch):
    monkeypatch.setattr(baking, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(baking, "CHECKPOINT_TIME_FRACTION", np.inf)


def test_a_kill_between_any_two_writes_leaves_frames_that_play_and_resume(
    every_kind, scene, save, seen, stored, tmp_path, monkeypatch, every_frame_checkpointed
):
    """A kill leaves the disk as it was at that moment, so the disk is copied at each, with the write in hand torn."""
    scene.frame_end = 3
    blend = save(tmp_path / "live" / "shot.blend")
    assert main(["bake", str(blend)]) == 0
    unbroken, frames = stored(), {frame: seen(frame) for frame in (1, 2, 3)}
    images = []

    def photographing(function):
        def wrapper(path, *arguments, **options):
            writes = function.__name__ == "replace" or arguments[:1] == ("r+b",)
            if writes and cache_folder.ROOT in str(path) and not (images and images[-1] is None):
                images.append(None)
                images[-1] = shutil.copytree(blend.parent, tmp_path / str(len(images)))
                with open(images[-1] / Path(path).relative_to(blend.parent), "ab") as torn:
                    torn.write(b"torn")
            return function(path, *arguments, **options)

        return wrapper

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", photographing(os.replace))
        patch.setattr(Path, "open", photographing(Path.open))
        assert main(["bake", str(blend)]) == 0
    assert len(images) > 30
    for image in images[:: 1 if os.environ.get("PLIANT_FUZZ_ROUNDS") else 4]:
        bpy.ops.wm.open_mainfile(filepath=str(image / blend.name))
        done = playback.folder_of(bpy.context.scene).manifest.frames
        assert_equal(seen(done), frames[done], image.name)
        pliant.bake(resume=True)
        assert {name: data.removesuffix(b"torn") for name, data in stored().items()} == unbroken, image.name
        assert_equal(seen(3), frames[3], image.name)


@posix
def test_a_real_kill_frees_the_lock_and_resumes_to_the_same_bytes(every_kind, scene, save, seen, stored, tmp_path):
    scene.frame_end = 100_000
    blend = save(tmp_path / "shot.blend")
    program = (
        "import pliant.addon.bake.baking as baking, pliant.addon.cli as cli; baking.CHECKPOINT_SECONDS = 0; cli.main()"
    )
    job = subprocess.Popen([sys.executable, "-c", program, "bake", blend])
    try:
        while job.poll() is None and sum(f.manifest.frames for f in cache_folder.folders_in(paths.bakes_folder())) < 4:
            time.sleep(0.01)
        job.send_signal(signal.SIGSTOP)  # Holds it still while its rivals try.
        for rival in (pliant.bake, pliant.free_bake):
            with pytest.raises(pliant.PliantError, match="Another Blender is baking"):
                rival()
    finally:
        job.kill()
        job.wait()
    pliant.unregister()
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    without_pliant = seen(2)
    pliant.register()
    bpy.ops.wm.revert_mainfile()
    scene = bpy.context.scene
    done = playback.folder_of(scene).manifest.frames
    last, scene.frame_end = seen(done), done + 2
    assert_equal(seen(done + 5)["Sand"], last["Sand"])
    folder = scene.pliant.cache_folder
    pliant.bake(resume=True)
    resumed = stored()
    assert scene.pliant.cache_folder == folder and not list(tmp_path.rglob(lock.NAME))
    pliant.bake()
    assert stored() == resumed
    assert_equal(seen(done), last)
    assert_equal(seen(2), without_pliant)


@pytest.mark.parametrize("skinned", [False, True])
def test_a_robot_is_built_alike_over_an_earlier_bake(scene, stored, paint, skinned):
    pliant.add_example("ragdoll")
    if skinned:
        limb = bpy.data.objects["Forearm.L"]
        place, limb.parent = limb.matrix_world.copy(), None
        limb.matrix_world, limb.modifiers.new("Armature", "ARMATURE").object = place, bpy.data.objects["Ragdoll"]
        paint(limb, "Forearm.L", lambda *_: 1)
    scene.frame_end = 3
    pliant.bake()
    unbroken, scene.frame_end = stored(), 2
    pliant.bake()
    scene.frame_end = 3
    pliant.bake(resume=True)
    assert stored() == unbroken


def test_resume_finds_a_bake_that_was_never_saved_and_nothing_else_does(jelly, scene, save, shown, tmp_path):
    save(tmp_path / "shot.blend")
    rest = shown(jelly)
    pliant.bake()
    last, folder = shown(jelly, 6), scene.pliant.cache_folder
    bpy.ops.wm.revert_mainfile()
    scene, jelly = bpy.context.scene, bpy.data.objects["Cube"]
    assert (shown(jelly, 6) == rest).all() and not summary.of_scene(scene).attached
    pliant.bake(resume=True)
    assert (shown(jelly, 6) == last).all() and scene.pliant.cache_folder == folder


@posix
@pytest.mark.parametrize("victim", ["_000002.ply", "_000002.vdb", cache_folder.MANIFEST, cache_folder.CHECKPOINT])
def test_a_full_disk_stops_the_bake_and_damages_nothing(every_kind, scene, seen, stored, victim, monkeypatch):
    if not Path("/dev/full").exists():
        pytest.skip("there is no /dev/full")
    scene.frame_end = 3
    pliant.bake()
    unbroken, second = stored(), seen(2)
    sim = pliant.simulate()
    sim.step()
    folder = playback.folder_of(scene)
    for name in [stem + victim for stem in folder.manifest.stems] if victim[0] == "_" else [victim]:
        (folder.path / f"{name}.partial").symlink_to("/dev/full")
    if victim == cache_folder.CHECKPOINT:
        assert "No space left" in sim.bake()[-1]
    else:
        with pytest.raises(pliant.PliantError, match=r"No space left on device\. Make room"):
            sim.step()
    assert_equal(seen(2), second)
    for link in folder.path.glob("*.partial"):
        link.unlink()
    pliant.bake(resume=True)
    assert stored() == unbroken


@posix
def test_a_read_only_folder_is_named_and_the_old_bake_stays(jelly, save, shown, census):
    with tempfile.TemporaryDirectory() as folder:
        save(Path(folder, "shot.blend"))
        pliant.bake()
        last, before, user = shown(jelly, 6), census(), os.geteuid()
        folders = [Path(folder), *(path for path in Path(folder).rglob("*") if path.is_dir())]
        try:
            for path in folders:
                path.chmod(0o555)
            os.seteuid(user or 65534)  # Permissions do not bind root.
            for resume in (False, True):
                with pytest.raises(pliant.PliantError, match=r"pliant_cache.*Permission denied.*can write to"):
                    pliant.bake(resume=resume)
        finally:
            os.seteuid(user)
            for path in folders:
                path.chmod(0o755)
        assert census() == before and (shown(jelly, 6) == last).all()


def test_save_as_with_no_room_for_a_copy_plays_the_originals_bake(jelly, save, attribute, tmp_path):
    save(tmp_path / "one" / "shot.blend")
    pliant.bake()
    speed = attribute(jelly, "speed", 6)
    (tmp_path / cache_folder.ROOT).write_text("a file in the way")
    save(tmp_path / "two.blend")
    bpy.ops.wm.revert_mainfile()
    assert speed.min() > 1 and (attribute(bpy.data.objects["Cube"], "speed", 6) == speed).all()


@pytest.mark.parametrize("ending", ["_Cube.pc2", "_000003.ply", "_nodes.pc2"])
def test_resuming_over_damaged_frames_starts_again(jelly, scene, stored, ending):
    pliant.bake()
    unbroken = stored()
    file = next(playback.folder_of(scene).path.glob(f"*{ending}"))
    file.unlink() if file.suffix == ".ply" else os.truncate(file, 100)
    pliant.bake(resume=True)
    assert stored() == unbroken


def test_mangled_cache_files_give_a_clear_error_at_worst(jelly, add, scene, tmp_path):
    pliant.add_rigid_body(add("cube", location=(5, 0, 0)))
    scene.frame_end = 2
    pliant.bake()
    folder, chance = playback.folder_of(scene), random.Random(1)
    trouble = [b"", b"-1", b"9" * 30, b"1e999", b"null", b"[]", b"\xff\xff\xff\x7f", b"\xff" * 8, b"[" * 5000]
    readers = [
        lambda: summary.of_scene(scene),
        lambda: (shape := overlay.shape_of(jelly, scene)) and overlay.primitives(shape, "show_wireframe"),
        lambda: (
            (found := playback.folder_of(scene)) and (list(integrity.finding_damage(found)), found.newest_checkpoint(2))
        ),
        lambda: pliant.export_csv(tmp_path / "table"),
        lambda: pliant.export_vtu(tmp_path / "series"),
    ]
    for file in folder.files():
        whole = file.read_bytes()
        for _ in range(int(os.environ.get("PLIANT_FUZZ_ROUNDS", 12))):
            start = chance.randrange(min(len(whole), chance.choice([32, 200, len(whole)])))
            filling = chance.choice([*trouble, chance.randbytes(4)])
            rest = chance.choice([b"", whole[start + len(filling) :], whole[start + 1 :]])
            file.write_bytes(whole[:start] + filling + rest)
            for reader in [lambda file=file: ply.read(file)] if file.suffix == ".ply" else readers:
                with suppress(ValueError if file.suffix == ".ply" else pliant.PliantError), np.errstate(all="ignore"):
                    reader()
        file.write_bytes(whole)
    assert not summary.of_scene(scene).out_of_date


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_that_another_program_rewrote_still_resumes(jelly, scene, stored, encoding):
    pliant.bake()
    unbroken, scene.frame_end = stored(), 3
    pliant.bake()
    file = playback.folder_of(scene).path / cache_folder.MANIFEST
    backwards = json.loads(file.read_text(), object_pairs_hook=lambda pairs: dict(pairs[::-1]))
    file.write_text(json.dumps(backwards, indent="\t"), encoding, newline="\r\n")
    scene.frame_end = 6
    pliant.bake(resume=True)
    assert stored() == unbroken and file.exists()
