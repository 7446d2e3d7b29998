"""Finds out whether a folder can be written, by trying."""

import secrets
from pathlib import Path


def try_writing(folder: Path) -> None:
    """Make and remove a file in the folder or, if it does not exist yet, in its nearest parent. Raises OSError.

    Windows calls every folder writable, so `tempfile` takes a refusal for a name in use, and tries two billion others.
    """
    nearest = next((each for each in (folder, *folder.parents) if each.exists()), folder)
    file = nearest / f"pliant_{secrets.token_hex(8)}.partial"
    file.touch(exist_ok=False)
    file.unlink()
