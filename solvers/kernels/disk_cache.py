"""Keeps compiled kernels on disk, one file for each kernel and signature.

There is no index to update, so any number of processes may compile into one folder side by side.
"""

import hashlib
import os
import sys
import uuid
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, compiler, serialize, sigutils, types

from ..core import kernel_cache
from .digest import function_digest

SUFFIX = ".nbc"
# These shape every kernel without being named by it: the compiler's options, and the operators of SIMD vectors.
_IMPLICIT_SOURCES = ("jit.py", "simd_type.py")
_CHECKSUM_BYTES = 32


class DiskCache(caching.NullCache):
    """Stands in a dispatcher's `_cache`. A file that is missing, damaged or cannot be written only costs a compile."""

    def __init__(self, dispatcher: Any) -> None:
        self._function, self._options = dispatcher.py_func, sorted(dispatcher.targetoptions)

    @property
    def cache_path(self) -> str:
        return str(kernel_cache.root() / _environment())

    @cached_property
    def _digest(self) -> str:
        """Taken at the first call, when all of the kernel's globals exist."""
        return function_digest(self._function)

    def _file(self, signature: Any, codegen: Any) -> Path:
        function, arguments = self._function, sigutils.normalize_signature(signature)[0]
        parts = (function.__module__, self._digest, self._options, codegen.magic_tuple(), [*map(_describe, arguments)])
        return Path(self.cache_path, f"{function.__name__}-{_short_hash(repr(parts).encode(), 20)}{SUFFIX}")

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            stored = self._file(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        try:
            return compiler.CompileResult._rebuild(context, *serialize.loads(payload))
        except (ImportError, AttributeError):  # It names a module or a class that is gone.
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # It holds addresses of this process.
            return
        file, payload = self._file(signature, result.codegen), serialize.dumps(result._reduce())
        partial = file.with_name(f"{uuid.uuid4().hex[:16]}.partial")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            partial.write_bytes(hashlib.sha256(payload).digest() + payload)
            os.replace(partial, file)
        except OSError:
            with suppress(OSError):
                partial.unlink()


@cache
def _environment() -> str:
    """Names the folder. It includes the package's name, since cached code fails to load under another."""
    sources = b"".join(Path(__file__).with_name(name).read_bytes() for name in _IMPLICIT_SOURCES)
    versions = f"{__name__} {sys.version_info[:2]} {numba.__version__} {np.__version__}"
    checked = "-checked" if numba.config.BOUNDSCHECK else ""  # type: ignore[attr-defined]
    return _short_hash(versions.encode() + sources, 12) + checked


def _describe(kind: Any) -> Any:
    """A Numba type as text, with the fields that a named tuple's own name leaves out."""
    if isinstance(kind, types.BaseTuple):
        named = getattr(kind, "instance_class", tuple)
        return named.__module__, named.__qualname__, getattr(named, "_fields", ()), [*map(_describe, kind)]
    return str(kind)


def _short_hash(data: bytes, length: int) -> str:
    return hashlib.sha256(data).hexdigest()[:length]
