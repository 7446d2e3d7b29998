"""Loads the libraries that the engine stands on, or says which one is wrong, and who brought it.

All of Blender's add-ons share one copy of each library, so another's may take the place of Pliant's own.
"""

import sys
import tomllib
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType

from .errors import PliantError

NAMES = ("numpy", "scipy", "llvmlite", "numba")
SERIES = {"llvmlite": "0.50", "numba": "0.68"}
"""The kernels are built on the internals of these two, which change with each series."""
_PROBES = {"scipy": "scipy.sparse", "llvmlite": "llvmlite.binding"}  # The first parts with machine code.
_MANIFEST = "blender_manifest.toml"


def loading() -> Iterator[None]:
    """Import each library, with a yield after it. Raises PliantError if one is broken, or of another series."""
    for name in NAMES:
        try:
            library = import_module(name)
            _check_series(name, library)
            import_module(_PROBES.get(name, name))
        except PliantError:
            raise
        except Exception as fault:  # One that was built for another NumPy may raise nearly anything.
            cure = _conflict() or "Install the zip for this system and Python."
            raise PliantError(f"A library does not load ({name}: {str(fault).strip()}). {cure}") from fault
        yield


def readying() -> Iterator[None]:
    """After `loading`: the rest of what the first kernel to be called would load at one go, with yields between."""
    for name in ("scipy.linalg", "scipy.sparse.csgraph", "scipy.spatial"):
        import_module(name)
        yield
    import_module("numba.core.registry").cpu_target.target_context.refresh()
    yield


def load() -> None:
    for _ in loading():
        pass


def _check_series(name: str, library: ModuleType) -> None:
    if name in SERIES and not library.__version__.startswith(f"{SERIES[name]}."):
        folder = Path(library.__path__[0]).parent
        cure = _conflict() or "Remove that copy, or the add-on that put it there, and start again."
        raise PliantError(
            f'Pliant needs {name} {SERIES[name]}, but {library.__version__} was loaded from "{folder}". {cure}'
        )


def _conflict() -> str:
    """Advice that names the extensions whose copies of the libraries Blender has unpacked in place of Pliant's."""
    own, found = _wheels(Path(__file__).parents[2] / _MANIFEST)[1], []
    for site in map(Path, sys.path):
        shared = next((folder for folder in site.parents if folder.name == ".local"), None)
        for manifest in sorted(shared.parent.glob(f"*/*/{_MANIFEST}")) if shared else ():
            extension, wheels = _wheels(manifest)
            if unpacked := sorted(
                each.replace("-", " ") for each in wheels - own if (site / f"{each}.dist-info").exists()
            ):
                found.append(f'"{extension}" brings {" and ".join(unpacked)}')
    return f"The extension {', and '.join(found)}. Uninstall it, and restart Blender." if found else ""


def _wheels(manifest: Path) -> tuple[str, set[str]]:
    """An extension's name, and which of the libraries it holds, as "numba-0.61.2"."""
    try:
        contents = tomllib.loads(manifest.read_text("utf-8-sig"))
        parts = [Path(wheel).name.lower().split("-") for wheel in contents.get("wheels", ())]
    except (OSError, ValueError, TypeError):
        return "", set()
    return str(contents.get("name", manifest.parent.name)), {"-".join(part[:2]) for part in parts if part[0] in NAMES}
