"""Files that say which modules of `warm` have had their kernels compiled into the cache on disk.

The cache's own keys need Numba, which takes seconds to import. A stamp is keyed by the engine's source without its
prose, so that editing a message, a docstring or a comment starts no compile. It lists the cache's files, and lapses if
one is deleted or cut short. A stamp is only a hint: a kernel that is missing or damaged in spite of one compiles when
it is first called.
"""

import hashlib
import json
import re
import sys
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import numpy as np

from ...solvers.core import kernel_cache
from ..core.package import PACKAGE, ROOT

_COMMENT_OR_STRING = re.compile(r'''#[^\n]*|(?:\bf)?(?:""".*?"""|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*')''', re.DOTALL)
_EMPTY_BRACKETS = re.compile(r"\(\s+\)")


def exists(name: str) -> bool:
    try:
        return bool(json.loads(_path(name).read_bytes()).items() <= _kernel_sizes().items())
    except (OSError, ValueError, AttributeError):
        return False


def write(name: str) -> None:
    with suppress(OSError):
        _path(name).parent.mkdir(parents=True, exist_ok=True)
        _path(name).write_text(json.dumps(_kernel_sizes()))


def without_prose(source: str) -> str:
    """Python source less its comments, its blank lines, and the string literals that have a space in them."""
    code = _COMMENT_OR_STRING.sub(lambda found: "" if found[0][0] == "#" or " " in found[0] else found[0], source)
    return "\n".join(line.rstrip() for line in _EMPTY_BRACKETS.sub("()", code).splitlines() if line.strip())


def _kernel_sizes() -> dict[str, int]:
    return {f"{file.parent.name}/{file.name}": file.stat().st_size for file in kernel_cache.root().glob("*/*.nbc")}


def _path(name: str) -> Path:
    return kernel_cache.root() / "compiled" / f"{name}-{_digest()}"


@cache
def _digest() -> str:
    parts = [PACKAGE, sys.version, np.__version__]
    with suppress(metadata.PackageNotFoundError):
        parts.append(metadata.version("numba"))
    for file in sorted([*ROOT.glob("solvers/**/*.py"), *ROOT.glob("addon/run/warm/**/*.py")]):
        source = file.read_text("utf-8")
        # The strings of `kernels` may be LLVM code, and a kernel's key includes the name of its module.
        path = file.relative_to(ROOT)
        parts += [path.as_posix(), source if "kernels" in path.parts else without_prose(source)]
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:12]
