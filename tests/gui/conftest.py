"""Runs scenarios in a real, windowed Blender, with the add-on installed from its zip.

PLIANT_GUI_BLENDER names the launcher (`launcher WORK_DIR BLENDER_ARGS...`), and PLIANT_GUI_PYTHON its Python version.
PLIANT_GUI_WORK keeps the work folder, with its screenshots and compiled kernels, between runs.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
LAUNCHER = Path(os.environ.get("PLIANT_GUI_BLENDER", ROOT.parent / "shared" / "gui-blender"))


@pytest.fixture(scope="session")
def work(tmp_path_factory):
    if not LAUNCHER.is_file():
        pytest.skip("there is no launcher for a windowed Blender; set PLIANT_GUI_BLENDER")
    folder = Path(os.environ.get("PLIANT_GUI_WORK") or tmp_path_factory.mktemp("window"))
    python = os.environ.get("PLIANT_GUI_PYTHON", "3.13")
    build = [ROOT / "tools" / "build_zips.py", "--platform", "linux-x64", "--python", python, "--out", folder]
    subprocess.run([sys.executable, *build], check=True)
    return folder


@pytest.fixture
def in_window(work):
    """in_window("name") plays scenarios/name.py, and fails if it does, or if Blender prints a traceback."""

    def in_window(name):
        shutil.copy(HERE / "user.py", work)
        shutil.copy(HERE / "scenarios" / f"{name}.py", work / "scenario.py")
        (work / "result.json").unlink(missing_ok=True)
        window = ["--factory-startup", "--enable-event-simulate", "-p", "0", "0", "1400", "900"]
        run = subprocess.run([LAUNCHER, work, *window, "-P", work / "user.py"], capture_output=True, text=True)
        log = run.stdout + run.stderr
        (work / f"{name}.log").write_text(log)
        for screen in work.glob("*.xwd"):
            subprocess.run(["convert", f"xwd:{screen}", screen.with_suffix(".png")], check=True)
            screen.unlink()
        assert run.returncode == 0 and "Traceback" not in log, log[-6000:]
        return json.loads((work / "result.json").read_text())

    return in_window


@pytest.fixture
def with_no_window(work):
    """with_no_window("-c", "pliant", ...) runs the same Blender with the preferences that a scenario saved."""
    return lambda *arguments: subprocess.run([LAUNCHER, work, *arguments], capture_output=True, text=True)
