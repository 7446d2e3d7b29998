import subprocess
import sys
import time

import bpy
import numpy as np
import pliant
import pytest
from pliant.addon import cache, inspection, playback
from pliant.addon.cli import main
from pliant.assets import EXAMPLES


def test_demo_bakes_saves_and_renders(tmp_path, capfd, shown):
    assert main(["demo", "--out", str(tmp_path / "é"), "--frames", "4", "--width", "32", "--samples", "1"]) == 0
    assert "[##############################] 100%" in capfd.readouterr().out
    sheet = bpy.data.images.load(str(tmp_path / "é" / "suzanne_drop.png"))
    assert tuple(sheet.size) == (128, 24) and np.ptp(sheet.pixels[:][::4]) > 0.2
    pliant.unregister()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "é" / "suzanne_drop.blend"))
    suzanne = bpy.data.objects["Suzanne"]
    assert (shown(suzanne, 1) - shown(suzanne, 4))[:, 2].mean() == pytest.approx(0.077, abs=0.01)


def test_bake_saves_the_file_and_resumes(jelly, tmp_path):
    blend = str(tmp_path / "shot.blend")
    bpy.ops.wm.save_as_mainfile(filepath=blend)
    assert main(["bake", blend, "--threads", "1"]) == 0
    bpy.ops.wm.open_mainfile(filepath=blend)
    folder = playback.folder_of(bpy.context.scene).path
    bpy.context.scene.frame_end = 8
    bpy.ops.wm.save_mainfile()
    assert main(["bake", blend, "--resume"]) == 0
    resumed = playback.folder_of(bpy.context.scene)
    assert (resumed.path, resumed.manifest.frames) == (folder, 8)


def test_a_killed_job_leaves_a_file_that_plays(jelly, scene, shown, tmp_path):
    blend, scene.frame_end = str(tmp_path / "shot.blend"), 100_000
    bpy.ops.wm.save_as_mainfile(filepath=blend)

    def frames_done():
        folders = [cache.Folder.open(path) for path in tmp_path.glob("pliant_cache/shot/*")]
        return sum(folder.manifest.frames for folder in folders if folder)

    job = subprocess.Popen([sys.executable, "-c", "from pliant.addon.cli import main; main()", "bake", blend])
    try:
        while job.poll() is None and frames_done() < 9:
            time.sleep(0.05)
    finally:
        job.kill()
        job.wait()
    pliant.unregister()
    bpy.ops.wm.open_mainfile(filepath=blend)
    assert shown(bpy.data.objects["Cube"], 7)[:, 2].min() == pytest.approx(0.1 - 0.5 * 9.81 * 0.25**2, abs=0.01)


def test_faults_are_one_line_and_an_exit_code(tmp_path, capsys):
    (tmp_path / "junk.blend").write_text("junk")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "empty.blend"))
    for name, words in (("absent", "no file"), ("junk", "cannot open"), ("empty", "nothing to simulate")):
        assert main(["bake", str(tmp_path / f"{name}.blend")]) == 1
        assert words in capsys.readouterr().err


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_example_is_ready_to_bake(name, scene):
    pliant.add_example(name)
    assert scene.camera is not None and not [problem for problem in inspection.problems(scene) if problem.blocking]


def test_the_examples_menu_makes_a_new_scene(scene):
    assert bpy.ops.pliant.add_example(name="jelly_cube") == {"FINISHED"}
    assert not scene.objects and "Cube" in bpy.data.scenes["Jelly Cube"].objects
