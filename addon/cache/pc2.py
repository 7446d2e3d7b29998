"""PC2 point caches: a header, then float32 positions, sample after sample."""

import os
import shutil
import struct
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np

from ...solvers.core.checks import Array
from . import cache_folder

_HEADER = struct.Struct("<12siiffi")  # Signature, version, points, first frame, frames a sample, samples.
_SIGNATURE = b"POINTCACHE2"
_BLOCK_BYTES = 2**23


def write(path: Path, index: int, points: Array) -> None:
    """Store (n, 3) points as sample `index`, or (k, n, 3) as the samples from there on. They may exist already.

    The header's count is raised last, since a count above the data would play as the rest pose.
    """
    data = np.ascontiguousarray(points, "<f4")
    data = data[None] if data.ndim == 2 else data
    if index and path.stat().st_nlink > 1:
        with cache_folder.replacing(path) as own, path.open("rb") as shared:
            shutil.copyfileobj(shared, own)
    with path.open("r+b" if index else "wb") as file:
        samples = index + len(data)
        with suppress(OSError):
            samples = max(samples, _sizes(file)[1] if index else 0)
        file.seek(_HEADER.size + index * data[0].nbytes)
        file.write(data.data)
        file.seek(0)
        file.write(_HEADER.pack(_SIGNATURE, 1, data.shape[1], 0.0, 1.0, samples))


def count(path: Path) -> int:
    """How many samples the file holds; 0 if it is damaged or missing."""
    try:
        with path.open("rb") as file:
            return _sizes(file)[1]
    except OSError:
        return 0


def read(path: Path, index: int) -> Array:
    """(n, 3) float32: the sample nearest to `index`."""
    with path.open("rb") as file:
        points, samples = _sizes(file)
        file.seek(12 * points * max(0, min(index, samples - 1)), 1)
        return np.frombuffer(file.read(12 * points), "<f4").reshape(points, 3)


def read_from(path: Path, index: int) -> Array:
    """(k, n, 3) float32: the samples from `index` on."""
    with path.open("rb") as file:
        points, samples = _sizes(file)
        file.seek(12 * points * index, 1)
        return np.frombuffer(file.read(12 * points * max(samples - index, 0)), "<f4").reshape(-1, points, 3)


def finding_damage(path: Path, frames: int, *, may_be_zero: bool) -> Generator[None, None, int | None]:
    """Gives the first bad sample of a file that should hold that many, or None. It yields after each block.

    Unless it `may_be_zero`, a sample of nothing but zeros, after one that had values, was lost in a power cut.
    """
    try:
        with path.open("rb") as file:
            signature, version, points, start, rate, samples = _HEADER.unpack(file.read(_HEADER.size))
            if (signature.rstrip(b"\0"), version, start, rate) != (_SIGNATURE, 1, 0, 1) or min(points, samples) < 1:
                return 0
            whole = min(samples, (os.fstat(file.fileno()).st_size - _HEADER.size) // (12 * points))
            step, had_values = max(1, _BLOCK_BYTES // (12 * points)), False
            for first in range(0, 0 if may_be_zero else min(whole, frames), step):
                count = min(step, min(whole, frames) - first)
                block = np.frombuffer(file.read(12 * points * count), "<u4").reshape(count, -1)
                for index, has_values in enumerate(block.any(axis=1).tolist(), first):
                    if had_values and not has_values:
                        return index
                    had_values = has_values
                yield
    except (OSError, ValueError, struct.error):
        return 0
    return whole if whole < max(frames, samples) else None


def copying(source: Path, target: Path, samples: int) -> Iterator[None]:
    """Copy the first samples of a file whose later ones may be damaged. It yields after each block."""
    with source.open("rb") as original, cache_folder.replacing(target) as copy:
        *start, points, first, rate, _ = _HEADER.unpack(original.read(_HEADER.size))
        copy.write(_HEADER.pack(*start, points, first, rate, samples))
        for left in range(12 * points * samples, 0, -_BLOCK_BYTES):
            copy.write(original.read(min(left, _BLOCK_BYTES)))
            yield


def _sizes(file: IO[bytes]) -> tuple[int, int]:
    _, _, points, _, _, samples = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size, b"\0"))
    if not 0 < 12 * points * samples <= os.fstat(file.fileno()).st_size - _HEADER.size or points < 0:
        raise OSError(f"{file.name} is cut short")
    return points, samples
