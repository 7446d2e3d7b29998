"""Binary PLY files of float columns and triangles, as Blender's Import PLY node reads them."""

import re
from pathlib import Path

import numpy as np

from ...solvers.core.checks import Array
from . import cache_folder

_FACE = np.dtype([("corners", "u1"), ("vertices", "<i4", 3)])
_PACKED_FACE = np.dtype([("corners", "u1"), ("vertices", "V12")])  # NumPy copies this three times as fast.
_BLOCK_ROWS = 16_384  # Few enough to be interleaved in the processor's cache.
_END = b"end_header\n"
_MOST_HEADER_BYTES = 8192


def write(path: Path, columns: dict[str, Array], triangles: Array | None = None) -> None:
    """`columns` are (n,) each, and start with x, y and z."""
    rows = len(columns["x"])
    block = np.empty((min(rows, _BLOCK_ROWS), len(columns)), "<f4")
    corners = np.ascontiguousarray(np.zeros((0, 3)) if triangles is None else triangles, "<i4")
    faces = np.empty(min(len(corners), _BLOCK_ROWS), _PACKED_FACE)
    faces["corners"] = 3
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {rows}"]
    header += [f"property float {name}" for name in columns]
    if len(corners):
        header += [f"element face {len(corners)}", "property list uchar int vertex_indices"]
    with cache_folder.replacing(path) as file:
        file.write("\n".join([*header, ""]).encode() + _END)
        for start in range(0, rows, _BLOCK_ROWS):
            part = block[: rows - start]
            for index, values in enumerate(columns.values()):
                part[:, index] = values[start : start + _BLOCK_ROWS]
            file.write(part.data)
        for start in range(0, len(corners), _BLOCK_ROWS):
            part = faces[: len(corners) - start]
            part["vertices"] = corners[start : start + _BLOCK_ROWS].view("V12")[:, 0]
            file.write(part.view(np.uint8).data)


def read(path: Path) -> tuple[dict[str, Array], Array]:
    """The columns and triangles of a file from `write`. Anything else raises ValueError."""
    header, _, body = path.read_bytes().partition(_END)
    names, vertices, faces = _layout(header)
    table = np.frombuffer(body, "<f4", vertices * len(names)).reshape(vertices, len(names))
    triangles: Array = np.frombuffer(body, _FACE, faces, table.nbytes)["vertices"]
    if names[:3] != ["x", "y", "z"] or ((triangles < 0) | (triangles >= vertices)).any():
        raise ValueError(f"{path} was not written by Pliant")
    return dict(zip(names, table.T, strict=True)), triangles


def is_whole(path: Path) -> bool:
    """Whether the file has a header from `write`, and all that this promises."""
    try:
        with path.open("rb") as file:
            header, end, _ = file.read(_MOST_HEADER_BYTES).partition(_END)
        names, vertices, faces = _layout(header)
        size = len(header + end) + 4 * len(names) * vertices + _FACE.itemsize * faces
        return bool(end) and header.startswith(b"ply\n") and len(names) >= 3 and path.stat().st_size == size
    except (OSError, ValueError):
        return False


def _layout(header: bytes) -> tuple[list[str], int, int]:
    """The names of the columns, and the counts of vertices and faces."""
    text = header.decode("ascii")
    counts = {element: int(count) for element, count in re.findall(r"element (\w+) (\d{1,10})\n", text)}
    return re.findall(r"property float (\w+)", text), counts.get("vertex", 0), counts.get("face", 0)
