"""Cache paths as the open .blend file has them."""

import os
from pathlib import Path

import bpy

from . import cache_folder


def open_file() -> Path:
    """The open .blend. Until it is saved, that is a name in Blender's temporary folder."""
    return Path(os.path.abspath(bpy.data.filepath or Path(bpy.app.tempdir) / "untitled.blend"))


def bakes_folder() -> Path:
    """The folder of the open file's bakes."""
    return cache_folder.bakes_folder_of(open_file())


def blender_path(path: Path, blend: str | None = None) -> str:
    """`path` as Blender stores it: relative to the .blend (the open one by default) where that is possible."""
    blend = bpy.data.filepath if blend is None else blend
    try:
        return "//" + Path(os.path.relpath(path, Path(blend).parent)).as_posix() if blend else str(path)
    except ValueError:
        return str(path)  # Another drive.


def absolute(stored: str) -> Path:
    """The reverse of `blender_path`."""
    return Path(os.path.abspath(bpy.path.abspath(bpy.path.native_pathsep(stored))))
