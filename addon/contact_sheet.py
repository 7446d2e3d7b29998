"""Renders a few frames of a scene side by side."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
import numpy as np

COLUMNS = 4


def spread_frames(scene: Any, count: int) -> list[int]:
    """Closer together at first, where most happens."""
    shares = np.linspace(0, 1, count)
    span = scene.frame_end - scene.frame_start
    return sorted({scene.frame_start + round(span * share * (1 + share) / 2) for share in shares})


def rendering(scene: Any, frames: list[int], path: Path, *, width: int, samples: int) -> Iterator[None]:
    """Yields after each frame, then saves the PNG. It sets the scene to Cycles on the CPU, which any machine has."""
    render, height = scene.render, width * 3 // 4
    render.engine, scene.cycles.device, scene.cycles.samples = "CYCLES", "CPU", samples
    scene.cycles.use_denoising = False
    render.resolution_x, render.resolution_y, render.resolution_percentage = width, height, 100
    render.image_settings.file_format = "PNG"
    columns = min(COLUMNS, len(frames))
    rows = -(-len(frames) // columns)
    sheet = np.ones((rows, height, columns, width, 4), np.float32)
    for index, frame in enumerate(frames):
        scene.frame_set(frame)
        sheet[rows - 1 - index // columns, :, index % columns] = render_pixels(scene)
        yield
    image = bpy.data.images.new("Contact Sheet", columns * width, rows * height)
    image.pixels.foreach_set(sheet.ravel())
    image.filepath_raw, image.file_format = str(path), "PNG"
    image.save()
    bpy.data.images.remove(image)


def render_pixels(scene: Any) -> Any:
    """(height, width, 4) of the current frame, bottom row first."""
    bpy.ops.render.render(scene=scene.name)
    with tempfile.TemporaryDirectory() as folder:
        file = str(Path(folder) / "frame.png")
        bpy.data.images["Render Result"].save_render(file, scene=scene)
        image = bpy.data.images.load(file)
        pixels = np.empty((image.size[1], image.size[0], 4), np.float32)
        image.pixels.foreach_get(pixels.ravel())
        bpy.data.images.remove(image)
    return pixels
