"""What OpenVDB leaves to its callers: paths that it can open, and telling whether a file is whole."""

import contextlib
import locale
import os
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO

_HEADER = struct.Struct("<q12x?36x")  # The magic number, three versions, whether grids have offsets, and a UUID.
_MAGIC = 0x56444220


@contextlib.contextmanager
def openable(path: Path) -> Iterator[str]:
    """A name by which OpenVDB finds a cache file. On Windows it would take a UTF-8 path for one in the code page."""
    if sys.platform != "win32" or str(path).isascii():
        yield str(path)
        return
    with contextlib.chdir(path.parent):
        yield path.name


def blender_can_read(folder: Path) -> bool:
    """Blender on Windows makes UTF-8 its code page, but a Python that imports `bpy` there has the system's."""
    return sys.platform != "win32" or str(folder).isascii() or locale.getencoding() == "cp65001"


def is_whole(path: Path) -> bool:
    """Whether its grids follow one another, and the last ends with the file."""
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if _HEADER.unpack(file.read(_HEADER.size)) != (_MAGIC, True):
                return False
            for _ in range(3 * _count(file)):  # The name, type and value of each item of metadata.
                _skip_text(file, size)
            for _ in range(grids := _count(file)):
                for _ in range(3):  # The grid's name, its type, and the grid that it is an instance of.
                    _skip_text(file, size)
                start, _, end = struct.unpack("<3q", file.read(24))
                if not file.tell() == start < end <= size:
                    return False
                file.seek(end)
            return grids > 0 and file.tell() == size
    except (OSError, struct.error):
        return False


def _count(file: IO[bytes]) -> int:
    return int(struct.unpack("<I", file.read(4))[0])


def _skip_text(file: IO[bytes], size: int) -> None:
    length = _count(file)
    file.seek(min(size, file.tell() + length))
