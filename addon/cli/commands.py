"""The commands of the command line. `parser` calls each with its options as keywords."""

import sys
import time
from functools import partial
from pathlib import Path

import bpy
from bpy.types import Scene

from ...solvers.core import checks
from ...solvers.core.errors import PliantError
from ..bake.baking import Bake
from ..cache import cache_folder
from ..core import preferences
from ..core.rna import Value, present, scene_or_active
from . import checkup, contact_sheet, examples

_SHEET_FRAMES = 8
_BAR_WIDTH = 30


class ProgressBar:
    """Redraws one line on a terminal. In a log it adds a line every few seconds."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._terminal = sys.stdout.isatty()
        self._next = 0.0

    def show(self, fraction: float, text: str) -> None:
        if time.monotonic() < self._next and fraction < 1:
            return
        self._next = time.monotonic() + (0.1 if self._terminal else 3)
        line = f"{self._title:<9} [{'#' * round(fraction * _BAR_WIDTH):<{_BAR_WIDTH}}] {fraction:4.0%} {text:<36}"
        print(line, end="\r" if self._terminal and fraction < 1 else "\n", flush=True)


def demo(name: str, out: Path, frames: int | None, width: int, samples: int, threads: int | None) -> None:
    with cache_folder.writing(out):
        out.mkdir(parents=True, exist_ok=True)
    print("The first run compiles the solvers, which takes a few minutes.", flush=True)
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    examples.add_example(name)
    scene, blend, sheet = scene_or_active(), out.resolve() / f"{name}.blend", out.resolve() / f"{name}.png"
    if frames is not None:
        scene.frame_end = scene.frame_start + frames - 1
    _save(blend)
    _bake_open_file(scene, resume=False, threads=threads)
    shown, bar = contact_sheet.spread_frames(scene, _SHEET_FRAMES), ProgressBar("Rendering")
    for done, _ in enumerate(contact_sheet.rendering(scene, shown, sheet, width=width, samples=samples), 1):
        bar.show(done / len(shown), f"Picture {done} of {len(shown)}")
    print(f"Saved {blend}\nSaved {sheet}")


def bake(file: Path, resume: bool, scene: str | None, scripts: bool, threads: int | None) -> None:
    if not file.is_file():
        raise PliantError(f'There is no file "{file}". Check the path.')
    try:
        trust: dict[str, Value] = {"use_scripts": True} if scripts else {}  # Otherwise it is as Blender has it.
        bpy.ops.wm.open_mainfile(filepath=str(file.resolve()), **trust)
    except RuntimeError as fault:
        raise PliantError(f'Blender cannot open "{file}" ({str(fault).strip()}). Give a .blend file.') from fault
    if scene is not None:
        checks.choice(scene, "The scene", tuple(bpy.data.scenes.keys()))
    _bake_open_file(bpy.data.scenes[scene] if scene else scene_or_active(), resume=resume, threads=threads)
    print(f"Saved {bpy.data.filepath}")


def self_test(threads: int | None) -> None:
    preferences.override_threads(threads)
    print("\n".join(checkup.versions()), flush=True)
    print("\n".join(checkup.run_checks()))


def _bake_open_file(scene: Scene, *, resume: bool, threads: int | None) -> None:
    """The file is saved once playback is attached, and at every checkpoint, so a killed job leaves one that plays."""
    preferences.override_threads(threads)
    blend, bar = Path(bpy.data.filepath), ProgressBar("Baking")
    job = Bake(scene, resume=resume, save=partial(_save, blend))
    try:
        if present(bpy.context.preferences).filepaths.save_version:
            with cache_folder.writing(blend.parent):
                cache_folder.link(blend, blend.with_name(f"{blend.name}1"))
        for _ in job.steps():
            if bpy.app.autoexec_fail:
                raise PliantError(f'"{blend.name}" needs its Python scripts to run. If you trust it, add --scripts.')
            bar.show(min(job.progress, 0.99), job.status)
        bar.show(1, job.status)
    finally:
        job.close()
        if job.recording is not None and job.recording.attached:
            _save(blend)
    for notice in job.notices:
        print(f"Note: {notice}")


def _save(blend: Path) -> None:
    """Without Blender's own backup, which leaves a moment with no file, and would soon replace the job's."""
    paths = present(bpy.context.preferences).filepaths
    versions, paths.save_version = paths.save_version, 0
    try:
        bpy.ops.wm.save_as_mainfile(filepath=str(blend))
    except RuntimeError as fault:
        raise PliantError(
            f'"{blend}" cannot be saved ({str(fault).strip()}). Use a folder you can write to.'
        ) from fault
    finally:
        paths.save_version = versions
