"""Which bakes a saved .blend plays. Its bytes are searched for their paths, so it need not be saved with Pliant on."""

import gzip
import io
import re
import unicodedata
from collections.abc import Generator
from importlib import import_module
from pathlib import Path

_BLEND = re.compile(r".*\.blend(\d*|@)", re.IGNORECASE | re.DOTALL)  # With its backups, and while it is being saved.
_BAKE = re.compile(rb"bake_[0-9a-f]{8}")
_PARENT = re.compile(rb"[/\\]([^/\\\0]+)[/\\]\Z")
_LONGEST_NAME = 1024  # Bytes.
_BLOCK_BYTES = 2**22
_GZIP, _ZSTANDARD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"

_searched: dict[Path, tuple[tuple[int, ...], frozenset[str]]] = {}


def key(bake: Path) -> str:
    """A bake's folder and the one above it, spelt alike on every system. Save As gives one name to two bakes."""
    return unicodedata.normalize("NFC", f"{bake.parent.name}/{bake.name}").casefold()


def in_folder(folder: Path) -> list[Path]:
    """The .blend files and their backups. Raises OSError."""
    return sorted(file for file in folder.iterdir() if _BLEND.fullmatch(file.name) and file.is_file())


def already_known(blend: Path) -> frozenset[str] | None:
    """What `searching` gave, if the file is as it was then."""
    version, keys = _searched.get(blend, ((), None))
    try:
        return keys if version == _version(blend) else None
    except OSError:
        return None


def searching(blend: Path) -> Generator[None, None, frozenset[str] | None]:
    """Gives the `key` of each bake that the file names, or None if it cannot be read. It yields after each block."""
    if (known := already_known(blend)) is not None:
        return known
    keys: set[str] = set()
    try:
        version, text = _version(blend), b""
        with io.BufferedReader(_Reopening(blend), _BLOCK_BYTES) as file, _decompressed(file) as stream:
            while block := stream.read(_BLOCK_BYTES):
                text = text[-_LONGEST_NAME:] + block
                for bake in _BAKE.finditer(text):
                    if parent := _PARENT.search(text, max(0, bake.start() - _LONGEST_NAME), bake.start()):
                        keys.add(key(Path(parent[1].decode(errors="replace"), bake[0].decode())))
                yield
        if version != _version(blend):
            return None
    except Exception:  # Each decompressor has its own kinds.
        return None
    _searched[blend] = version, frozenset(keys)
    return frozenset(keys)


class _Reopening(io.RawIOBase):
    """Holds a file open only during each read. On Windows, Blender cannot save over one that is open."""

    def __init__(self, path: Path) -> None:
        self._path, self._offset = path, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        with self._path.open("rb") as file:
            file.seek(self._offset)
            count = file.readinto(buffer)
        self._offset += count
        return count


def _decompressed(file: "io.BufferedReader[_Reopening]") -> io.BufferedIOBase:
    start = file.peek(len(_ZSTANDARD))
    if start.startswith(_ZSTANDARD):  # Blender ships this module for its own reading of .blend files.
        return import_module("zstandard").ZstdDecompressor().stream_reader(file, read_across_frames=True)
    return gzip.GzipFile(fileobj=file) if start.startswith(_GZIP) else file


def _version(file: Path) -> tuple[int, ...]:
    status = file.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
