"""What the command line does."""

import sys
import time
from pathlib import Path

import bpy

from ..solvers.errors import PliantError
from . import cache, contact_sheet, examples
from .baking import Bake

_SHEET_FRAMES = 8
_BAR_WIDTH = 30


class ProgressBar:
    """Redraws one line on a terminal. In a log it adds a line every few seconds."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._terminal = sys.stdout.isatty()
        self._next = 0.0

    def show(self, share: float, text: str) -> None:
        if time.monotonic() < self._next and share < 1:
            return
        self._next = time.monotonic() + (0.1 if self._terminal else 3)
        line = f"{self._title:<9} [{'#' * round(share * _BAR_WIDTH):<{_BAR_WIDTH}}] {share:4.0%} {text:<36}"
        print(line, end="\r" if self._terminal and share < 1 else "\n", flush=True)


def demo(name: str, out: Path, frames: int | None, width: int, samples: int, threads: int | None) -> None:
    with cache.writing(out):
        out.mkdir(parents=True, exist_ok=True)
    print("The first run compiles the solvers, which takes about a minute.", flush=True)
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    examples.add_example(name)
    scene, blend, sheet = bpy.context.scene, out.resolve() / f"{name}.blend", out.resolve() / f"{name}.png"
    if frames is not None:
        scene.frame_end = scene.frame_start + frames - 1
    _save(blend)
    _bake_open_file(resume=False, threads=threads)
    shown, bar = contact_sheet.spread_frames(scene, _SHEET_FRAMES), ProgressBar("Rendering")
    for done, _ in enumerate(contact_sheet.rendering(scene, shown, sheet, width=width, samples=samples), 1):
        bar.show(done / len(shown), f"Picture {done} of {len(shown)}")
    print(f"Saved {blend}\nSaved {sheet}")


def bake(file: Path, resume: bool, threads: int | None) -> None:
    if not file.is_file():
        raise PliantError(f'There is no file "{file}". Check the path.')
    try:
        bpy.ops.wm.open_mainfile(filepath=str(file.resolve()))
    except RuntimeError as fault:
        raise PliantError(f'Blender cannot open "{file}" ({str(fault).strip()}). Give a .blend file.') from fault
    _bake_open_file(resume=resume, threads=threads)
    print(f"Saved {bpy.data.filepath}")


def _bake_open_file(*, resume: bool, threads: int | None) -> None:
    """The file is saved as soon as playback is attached, so a job that is killed leaves one that plays."""
    if threads is not None:
        import numba

        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))  # type: ignore[attr-defined]
    blend, job, bar = Path(bpy.data.filepath), Bake(bpy.context.scene, resume=resume), ProgressBar("Baking")
    try:
        for _ in job.starting():
            bar.show(0, job.status)
        _save(blend)
        for _ in job.steps():
            bar.show(min(job.progress, 0.99), job.status)
        bar.show(1, job.status)
    finally:
        job.close()
        if job.recording is not None and job.recording.attached:
            _save(blend, backup=False)
    for notice in job.run.world.notices:
        print(f"Note: {notice}")


def _save(blend: Path, *, backup: bool = True) -> None:
    """Without `backup`, the .blend1 stays the file as it was before this job."""
    paths = bpy.context.preferences.filepaths
    versions = paths.save_version
    paths.save_version = versions if backup else 0
    try:
        bpy.ops.wm.save_as_mainfile(filepath=str(blend))
    except RuntimeError as fault:
        raise PliantError(
            f'"{blend}" cannot be saved ({str(fault).strip()}). Use a folder you can write to.'
        ) from fault
    finally:
        paths.save_version = versions
