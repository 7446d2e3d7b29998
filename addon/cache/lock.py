"""Keeps two processes from writing one cache. The system drops a lock with its process, so none is ever stale."""

import errno
import os
import sys
from contextlib import suppress
from pathlib import Path

from ...solvers.core.errors import PliantError
from . import cache_folder

NAME = "baking.lock"
_ATTEMPTS = 5  # Some network disks count no links at all.
_ALREADY_LOCKED = (errno.EAGAIN, errno.EACCES)

_held: set[Path] = set()


class Lock:
    """An advisory lock on a folder, which is created if need be, and removed on release if it is empty."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / NAME
        self._file: int | None = None
        with cache_folder.writing(folder):
            for attempt in range(1, _ATTEMPTS + 1):
                folder.mkdir(parents=True, exist_ok=True)
                file = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666)
                if not try_lock(file):
                    os.close(file)
                    raise _busy(folder)
                if os.fstat(file).st_nlink or attempt == _ATTEMPTS:
                    self._file = file
                    break
                os.close(file)  # The holder before has just removed this file.
        _held.add(folder)

    def release(self) -> None:
        if self._file is None:
            return
        with suppress(OSError):
            self._path.unlink()
        os.close(self._file)
        self._file = None
        _held.discard(self._path.parent)
        with suppress(OSError):
            if sys.platform == "win32":
                self._path.unlink()  # Windows removes no file that is open.
            self._path.parent.rmdir()
            if self._path.parents[1].name == cache_folder.ROOT:
                self._path.parents[1].rmdir()


def held_here() -> bool:
    """Whether this process holds any lock."""
    return bool(_held)


def held_elsewhere(folder: Path) -> bool:
    """Whether another process holds the folder's lock."""
    if folder in _held:
        return False
    try:
        file = os.open(folder / NAME, os.O_RDWR)
    except OSError:
        return False
    try:
        return not try_lock(file)
    finally:
        os.close(file)


def sweep(folder: Path) -> None:
    """Remove the lock file that a killed process left."""
    with suppress(PliantError):
        Lock(folder).release()


def require_free(folder: Path) -> None:
    if held_elsewhere(folder):
        raise _busy(folder)


def _busy(folder: Path) -> PliantError:
    return PliantError(f'Another Blender is baking into "{folder}". Wait for it, or save this file under another name.')


def try_lock(file: int) -> bool:
    """False if another holds it. A disk that has no locks at all counts as free."""
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as fault:
        return fault.errno not in _ALREADY_LOCKED
    return True
