"""Where compiled kernels are kept. It imports no Numba, so the add-on may use it while it is being enabled."""

import os
import sys
from pathlib import Path

FOLDER_VARIABLE = "PLIANT_KERNEL_CACHE"


def root() -> Path:
    """The folder named by PLIANT_KERNEL_CACHE, or else the platform's cache folder."""
    if chosen := os.environ.get(FOLDER_VARIABLE):
        return Path(chosen)
    if sys.platform == "win32":
        base = Path(os.environ.get("LOCALAPPDATA") or Path.home() / "AppData/Local")
    elif sys.platform == "darwin":
        base = Path.home() / "Library/Caches"
    else:
        base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return base / "pliant" / "kernels"
