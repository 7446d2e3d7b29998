import errno
import os
import re
import signal
from pathlib import Path

import bpy
import numpy as np
import pliant
import pytest
from pliant.addon.bake import playback
from pliant.addon.cli import checkup
from pliant.addon.cli.commands import ProgressBar
from pliant.addon.cli.parser import main
from pliant.addon.scene import inspection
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


def test_it_bakes_the_scene_that_is_named_and_keeps_a_backup(jelly, tmp_path, capsys):
    blend = tmp_path / "shot.blend"
    bpy.ops.scene.new(type="NEW")
    bpy.ops.wm.save_as_mainfile(filepath=str(blend))
    before = blend.read_bytes()
    assert main(["bake", str(blend), "--scene", "Absent"]) == 1 and "Scene.001" in capsys.readouterr().err
    assert main(["bake", str(blend), "--scene", "Scene"]) == 0
    assert playback.folder_of(bpy.data.scenes["Scene"]).manifest.frames == 6
    assert blend.with_suffix(".blend1").read_bytes() == before


def test_python_drivers_run_only_when_trusted(jelly, tmp_path, capsys, shown):
    blend = str(tmp_path / "shot.blend")
    jelly.pliant.soft_body.driver_add("gravity_scale").driver.expression = "float('0'.strip())"
    bpy.ops.wm.save_as_mainfile(filepath=blend)
    assert main(["bake", blend]) == 1 and "--scripts" in capsys.readouterr().err
    assert main(["bake", blend, "--scripts"]) == 0
    assert shown(bpy.data.objects["Cube"], 6)[:, 2].mean() == pytest.approx(0.6)
    bpy.ops.wm.open_mainfile(filepath=blend, use_scripts=False)


def test_a_farm_stopping_the_job_keeps_its_frames(jelly, tmp_path, monkeypatch):
    blend = str(tmp_path / "shot.blend")
    bpy.ops.wm.save_as_mainfile(filepath=blend)
    monkeypatch.setattr(
        ProgressBar, "show", lambda _, fraction, text: fraction > 0.5 and signal.raise_signal(signal.SIGTERM)
    )
    assert main(["bake", blend]) == 130
    bpy.ops.wm.open_mainfile(filepath=blend)
    assert playback.folder_of(bpy.context.scene).manifest.frames == 4


def test_the_self_test_reports_versions(capsys):
    assert main(["self-test", "--threads", "1"]) == 0
    report = capsys.readouterr().out
    assert bpy.app.version_string in report and f"numpy {np.__version__}" in report and "is missing" not in report
    assert "with 1 of" in report and "Passed: a soft body fell 0.30" in report
    assert bpy.ops.pliant.self_test() == {"FINISHED"} and checkup.last_report[-1] in report
    assert re.search(r"on the (tbb|omp|workqueue) thread pool", report)


def test_the_self_test_stops_at_once_in_a_read_only_folder(tmp_path, monkeypatch):
    """Windows refuses the file, yet calls the folder writable. As root, the tests could write anywhere."""
    refused, open_file = [], os.open

    def refuse(path, *arguments, **options):
        if tmp_path not in Path(path).parents:
            return open_file(path, *arguments, **options)
        refused.append(path)
        assert len(refused) < 10
        raise PermissionError(errno.EACCES, "Permission denied")

    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    monkeypatch.setattr(os, "open", refuse)
    with pytest.raises(pliant.PliantError, match="cannot be written"):
        checkup.run_checks()
    assert len(refused) == 1


def test_the_self_test_says_if_compiled_kernels_cannot_be_kept(tmp_path, monkeypatch):
    assert "cannot be kept" not in " ".join(checkup.run_checks())
    (tmp_path / "file").touch()
    monkeypatch.setenv("PLIANT_KERNEL_CACHE", str(tmp_path / "file"))
    assert "cannot be kept" in " ".join(checkup.run_checks())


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
