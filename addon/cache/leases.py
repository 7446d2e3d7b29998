"""Tells the other Blenders of this machine which bakes this one has open, saved or not.

Each keeps a list in the system's temporary folder, and a lock on it that ends with the process. An open file in the
project's folder would keep Windows from moving that.
"""

import getpass
import hashlib
import os
import platform
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from . import lock

_PREFIX, _SUFFIX = "pliant_open_bakes_", ".lock"
_START = 1  # Windows lets nobody read the byte that is locked.

_own: tuple[int, Path] | None = None


@cache
def machine() -> str:
    """The same for all the processes that can see each other's lists."""
    user = ""
    with suppress(KeyError, OSError, ImportError):
        user = getpass.getuser()
    return hashlib.sha256(ascii((platform.node(), user, tempfile.gettempdir())).encode()).hexdigest()[:16]


def publish(keys: set[str]) -> None:
    """Replace this process's list."""
    global _own
    if not keys or (_own is not None and not _own[1].exists()):
        withdraw()
    if not keys:
        return
    with suppress(OSError):
        if _own is None:
            file, name = tempfile.mkstemp(_SUFFIX, _PREFIX)
            _own = file, Path(name)
            lock.try_lock(file)
        text = "\0".join(["", *sorted(keys), ""]).encode(errors="replace")
        os.lseek(_own[0], _START, os.SEEK_SET)
        os.ftruncate(_own[0], _START + os.write(_own[0], text))


def withdraw() -> None:
    global _own
    if _own is not None:
        os.close(_own[0])
        with suppress(OSError):
            _own[1].unlink()
        _own = None


def of_others() -> set[str]:
    """What the other processes have published. The lists of those that have died are removed."""
    keys: set[str] = set()
    for path in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*{_SUFFIX}"):
        with suppress(OSError):
            if (_own is not None and path.name == _own[1].name) or not path.is_file() or not path.stat().st_size:
                continue  # An empty one may be about to be locked.
            with path.open("r+b", buffering=0) as file:
                if not lock.try_lock(file.fileno()):
                    file.seek(_START)
                    keys.update(file.read().decode(errors="replace").split("\0"))
                    continue
            path.unlink()
    return keys
