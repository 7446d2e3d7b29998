"""Arrays of zeros that take memory only where they are written, so that a grid costs what its fluid does."""

import math
import mmap
from contextlib import suppress

import numpy as np

from ...core.checks import Array

_LINE = 64  # Bytes of a line of the cache.
_LEAST_CELLS = 1_500_000


def sparse_zeros(shape: tuple[int, ...], dtype: type, cells: int) -> Array:
    """Zeros for a grid of this many `cells`. They start on a line of the cache.

    On Linux, NumPy asks for pages of 2 MB, which are faster, but of which a puddle would fill one in each layer.
    """
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if cells >= _LEAST_CELLS and (advice := getattr(mmap, "MADV_NOHUGEPAGE", None)) is not None:
        with suppress(OSError):
            pages = mmap.mmap(-1, size, flags=getattr(mmap, "MAP_PRIVATE", 0))
            pages.madvise(advice)
            return np.frombuffer(pages, dtype).reshape(shape)
    block = np.zeros(size + _LINE, np.uint8)
    start = -block.ctypes.data % _LINE
    return block[start : start + size].view(dtype).reshape(shape)
