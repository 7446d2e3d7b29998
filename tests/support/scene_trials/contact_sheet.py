"""Draws some frames of a trial side by side, with the colliders as wires."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

from .crossings import Surface
from .generator import Scene

_ROWS, _COLUMNS = 3, 4
_VIEW = Rotation.from_euler("zx", (-20, -72), degrees=True).as_matrix()


def draw_contact_sheet(path: Path, scene: Scene, frames: list[list[Surface]]) -> None:
    """`frames` has each frame's surfaces, the bodies' first. Early frames are shown closer together."""
    figure = Figure(figsize=(4 * _COLUMNS, 4 * _ROWS), layout="tight")
    figure.suptitle(f"Seed {scene.seed}: {scene}")
    count, reach = len(scene.pieces), 1.5 * scene.arena.radius
    top = max(surface.upper[2] for surface in frames[0][:count])
    shown = np.unique((np.linspace(0, 1, _ROWS * _COLUMNS) ** 1.5 * (len(frames) - 1)).round().astype(int))
    for place, frame in enumerate(shown, 1):
        axes = figure.add_subplot(_ROWS, _COLUMNS, place, title=f"frame {frame}", aspect="equal")
        axes.set(xlim=(-reach, reach), ylim=(-reach / 3, top + reach / 3), xticks=[], yticks=[])
        seen = [surface.corners @ _VIEW.T for surface in frames[frame]]
        axes.add_collection(PolyCollection(np.vstack(seen[count:])[..., :2], fc="none", ec="0.7", lw=0.3))
        corners = np.vstack(seen[:count])
        normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        light = 0.4 + 0.6 * np.abs(normals[:, 2:]) / np.linalg.norm(normals, axis=1, keepdims=True).clip(1e-300)
        colours = light * colormaps["tab20"](np.repeat(np.arange(count) % 20, list(map(len, seen[:count]))))[:, :3]
        order = corners[..., 2].mean(axis=1).argsort()
        axes.add_collection(PolyCollection(corners[order, :, :2], fc=colours[order], ec="face", lw=0.2))
    figure.savefig(path, dpi=80)
