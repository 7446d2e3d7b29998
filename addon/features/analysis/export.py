"""Writes a bake's measurements for other programs: tets for ParaView, and totals as CSV. All in SI units."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Scene

from ....solvers.core.errors import PliantError
from ...bake import playback
from ...cache import cache_folder, pc2
from ...core.rna import scene_or_active
from ...outputs.base import Slot
from ...roles.common import axes
from .measures import CELLS, NODES, TETS, TOTAL_NAMES, TOTALS

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def export_csv(path: str | PathLike[str], *, scene: Scene | None = None) -> Path:
    """Write one row of totals for each soft body, rigid body and robot at each baked frame, and return the file.

    The totals are mass, volume, energies, centre of mass, momentum and contact force, in SI units.
    """
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(["object", "frame", *(name for row in TOTAL_NAMES for name in row)])
    for name, slot in _logs(scene, TOTALS):
        label = f"'{name}" if name.startswith(_FORMULA_STARTS) else name  # A spreadsheet would run it.
        with _reading(slot):
            rows = pc2.read_from(slot.path(TOTALS), 0)[: slot.frames].reshape(-1, 3 * len(TOTAL_NAMES)).copy()
        rows[:, 0] -= rows[0, 0]
        for frame, row in enumerate(rows, slot.first_frame):
            table.writerow([label, frame, *("" if np.isnan(value) else f"{value + 0:.7g}" for value in row)])
    file = _target(path, ".csv")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with cache_folder.replacing(file) as stream:
            stream.write(text.getvalue().encode())
    except OSError as fault:
        raise PliantError(f'Cannot write "{file}": {fault.strerror}. Choose a folder that you may write to.') from None
    return file


def export_vtu(
    path: str | PathLike[str],
    *,
    scene: Scene | None = None,
    forward_axis: str = "Y",
    up_axis: str = "Z",
    global_scale: float = 1.0,
) -> Path:
    """Write the tets of all soft bodies, in SI units, as a .vtu for each baked frame. Returns the .pvd of them all.

    The axes are the file's, as in `import_tets`. `global_scale` multiplies positions and velocities.
    """
    from ....solvers.formats.vtu_series import VtuSeries

    to_file = axes.from_file(forward_axis, up_axis) * axes.checked_scale(global_scale)
    slots = [slot for _, slot in _logs(scene, NODES)]
    series, first = VtuSeries(_target(path, ".pvd")), slots[0]
    with _reading(first):
        counts = [len(pc2.read(slot.path(NODES), 0)) // 2 for slot in slots]
        tets = [cache_folder.read_tets(slot.path(TETS), count) for slot, count in zip(slots, counts, strict=True)]
        starts = np.cumsum([0, *counts], dtype=np.int64)
        times = np.array([pc2.read(first.path(TOTALS), index)[0, 0] for index in range(first.frames)], np.float64)
    corners = np.vstack([own + start for own, start in zip(tets, starts, strict=False)])
    bodies = np.repeat(np.arange(len(slots), dtype=np.int64), list(map(len, tets)))
    for index in np.flatnonzero(np.diff(times, prepend=-np.inf) > 0):  # ParaView wants each time once.
        with _reading(first):
            motion = np.hstack([pc2.read(slot.path(NODES), index).reshape(2, -1, 3) for slot in slots])
            points, velocities = motion @ to_file
            stress, strain, fill = np.vstack([pc2.read(slot.path(CELLS), index) for slot in slots]).T
        series.add(
            times[index] - times[0],
            points,
            corners,
            point_fields={"velocity": velocities, "speed": np.linalg.norm(velocities, axis=1)},
            cell_fields={"stress": stress, "strain": strain, "fill": fill, "body": bodies},
        )
    return series.path


def _logs(scene: Scene | None, ending: str) -> list[tuple[str, Slot]]:
    """The name and the files of each baked object that has a file with this ending."""
    scene = scene_or_active(scene)
    folder = playback.folder_of(scene)
    if folder is None:
        raise PliantError(f'"{scene.name}" has no bake to export. Bake it first.')
    first, count = folder.manifest.first_frame, folder.manifest.frames
    slots = [(name, Slot(folder.path, stem, first, count, 1.0)) for stem, name in folder.manifest.stems.items()]
    found = [(name, slot) for name, slot in slots if count and slot.path(ending).is_file()]
    if not found:
        raise PliantError(f'The bake of "{scene.name}" has no measurements. Bake a soft body with Measure switched on.')
    return found


def _target(path: str | PathLike[str], suffix: str) -> Path:
    file = Path(bpy.path.abspath(str(path))).expanduser()
    return file if file.suffix.lower() == suffix else Path(f"{file}{suffix}")


@contextmanager
def _reading(slot: Slot) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, EOFError) as fault:
        raise PliantError(f'The bake in "{slot.folder}" is damaged ({fault}). Bake again.') from fault
