"""Finds and reads the mesh files that a URDF names, with no ROS installed."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from ...core.errors import PliantError
from ..files import binary_contents, contents
from .dae import read_dae
from .gltf import GLB_MAGIC, read_gltf
from .obj import read_obj
from .polygons import Part
from .stl import is_binary_stl, read_stl

_SEARCH_PATHS = ("ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH")
_LEVELS_UP = 4


def read_mesh(file: Path) -> list[Part]:
    """The parts of an STL, OBJ, COLLADA or glTF file, told apart by content."""
    data = contents(file)
    head = data[:1024].lstrip().lower()
    parts: list[Part]
    with np.errstate(all="ignore"):  # A NaN in the file is reported below.
        if head.startswith(b"solid") or (is_binary_stl(data) and file.suffix.lower() in (".stl", ".stlb")):
            parts = [(*read_stl(data), None)]
        elif data.startswith(GLB_MAGIC) or re.match(rb'{\s*"', head):
            parts = read_gltf(data, partial(_read_buffer, file.parent))
        elif head.startswith(b"<") and not is_binary_stl(data):
            parts = read_dae(data)
        elif re.search(rb"(?:^|[\r\n])[ \t]*v[ \t]", data) and not is_binary_stl(data):
            parts = [(*read_obj(data), None)]
        elif is_binary_stl(data) and len(data) % 50 == 34:
            parts = [(*read_stl(data), None)]
        elif not head:
            raise PliantError("It is empty. Copy or export it again.")
        else:
            raise PliantError("It is not an STL, OBJ or DAE file, nor glTF. Convert it to one of these.")
    if not any(len(triangles) for _, triangles, _ in parts):
        raise PliantError("It has no faces. Export it again.")
    if not all((np.abs(vertices) < 1e30).all() for vertices, _, _ in parts):
        raise PliantError("It has a NaN or infinite coordinate. Mend it and export again.")
    return parts


def _read_buffer(folder: Path, address: str) -> bytes:
    """The file that a glTF in `folder` keeps its numbers in."""
    file = find_mesh(address, folder)
    try:
        if file is None:
            raise PliantError("It was not found. Put it beside the .gltf, or export a .glb.")
        return binary_contents(file)
    except PliantError as fault:
        raise PliantError(f"It needs the file {address[:200]!r}. {fault}") from None


def find_mesh(address: str, folder: Path) -> Path | None:
    """The local file that a URDF in `folder` means by `address`. Other hosts are never asked."""
    scheme, _, path = address.strip().replace("\\", "/").rpartition("://")
    for spelling in dict.fromkeys((path, unquote(path))):
        for start, steps in _places(scheme.lower(), spelling, folder):
            if (found := _walk(start, steps)) is not None:
                return found
    return None


def _places(scheme: str, path: str, folder: Path) -> Iterator[tuple[Path, list[str]]]:
    steps = [step for step in path.split("/") if step]
    nearby = [folder, *folder.parents][: _LEVELS_UP + 1]
    if scheme in ("package", "model"):
        yield from ((above, steps[1:]) for above in (folder, *folder.parents) if [above.name] == steps[:1])
        yield from ((above, steps) for above in nearby)
        for variable in _SEARCH_PATHS:
            for root in filter(None, os.environ.get(variable, "").split(os.pathsep)):
                yield from ((Path(root), steps), (Path(root), ["share", *steps]))
    elif scheme in ("", "file") and not path.startswith("//"):
        if drive := re.match(r"/?([A-Za-z]:)/", path):
            yield Path(f"{drive[1]}/"), steps[1:]
        else:
            yield (Path(folder.anchor) if path.startswith("/") else folder), steps
    # The folder was renamed, or copied from another machine: try ever shorter tails of the path, close to the URDF.
    tail = [step for step in steps if step != ".."][-8:]
    for cut in range(len(tail)):
        yield from ((above, tail[cut:]) for above in (nearby if cut < len(tail) - 1 else nearby[:1]))
    yield from ((above, ["meshes", *tail[-1:]]) for above in nearby[:2])


def _walk(place: Path, steps: list[str]) -> Path | None:
    """Follow the steps, ignoring case where that is the only way on, as files from Windows need."""
    try:
        for step in steps:
            if (place / step).exists():
                place = place / step
            else:
                place = min(entry for entry in place.iterdir() if entry.name.casefold() == step.casefold())
        return place if place.is_file() else None
    except (OSError, ValueError):
        return None
