"""Reads the bytes of a user's file, within the size limit and in any Unicode encoding."""

import codecs
from pathlib import Path

from ..core.errors import PliantError
from ..core.limits import MAX_FILE_BYTES, refuse_past
from .scanner import COARSER


def binary_contents(file: Path, most: int = -1) -> bytes:
    """The file's bytes, or its first `most`."""
    try:
        if not file.is_file():
            raise PliantError(f"It {'is not a file' if file.exists() else 'does not exist'}. Check the path.")
        refuse_past(MAX_FILE_BYTES, file.stat().st_size, "bytes", COARSER)
        with file.open("rb") as stream:
            return stream.read(most)
    except OSError as fault:
        raise PliantError(f"{fault.strerror}. Check the path and its permissions.") from None


def contents(file: Path, most: int = -1) -> bytes:
    """`binary_contents`, with any byte-order mark undone."""
    data = binary_contents(file, most)
    for marks, encoding in (
        ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
        ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
    ):
        if data.startswith(marks):
            return data.decode(encoding, "replace").encode()
    return data.removeprefix(codecs.BOM_UTF8)
