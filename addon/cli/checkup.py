"""The self-test: what Pliant runs on, and whether its solvers load, compile and give a known answer."""

import os
import platform
import tomllib
from importlib import metadata

import bpy
import numpy as np

from ... import solvers
from ...solvers.core import kernel_cache, libraries
from ...solvers.core.errors import PliantError
from ..cache import cache_folder, paths, probe
from ..core import compat, preferences
from ..core.package import ROOT
from ..core.properties import FORMAT_VERSION
from ..outputs import volume
from ..run import compiling

KERNELS = {"soft_body"}
_SECONDS, _GRAVITY = 0.25, 9.81

last_report: list[str] = []


def versions() -> list[str]:
    """Lines that name the versions in use. It loads no library, so it also works where one is broken."""
    installed = [f"{name} {np.__version__ if name == 'numpy' else _installed(name)}" for name in libraries.NAMES]
    return [
        f"Pliant {_own_version()}, settings format {FORMAT_VERSION}, cache format {cache_folder.CACHE_VERSION}",
        f"Blender {bpy.app.version_string}, Python {platform.python_version()}",
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
        ", ".join(installed),
        f"Compiled kernels are in {kernel_cache.root()}",
    ]


def run_checks() -> list[str]:
    """Load the libraries, drop a soft body and try the cache folder. Returns lines to show, or raises PliantError."""
    libraries.load()
    import numba

    preferences.limit_threads()
    fall, expected = _free_fall(), 0.5 * _GRAVITY * _SECONDS**2
    if not abs(fall / expected - 1) < 0.01:
        raise PliantError(f"A soft body fell {fall:g} m, not {expected:g} m. Delete the compiled kernels.")
    with cache_folder.writing(paths.bakes_folder()):
        probe.try_writing(paths.bakes_folder())
    threads = f"{numba.get_num_threads()} of {numba.config.NUMBA_NUM_THREADS} threads"  # type: ignore[attr-defined]
    return [
        f"Simulating with {threads}, on the {numba.threading_layer()} thread pool",  # type: ignore[attr-defined]
        *filter(None, (_kernel_folder_fault(), compiling.failure)),
        f"Particles and liquids play {'without' if compat.HAS_IMPORT_PLY else 'only with'} Pliant",
        "Smoke can be baked" if volume.openvdb() else "Smoke cannot be baked: this Blender has no openvdb",
        f"Passed: a soft body fell {fall:.3f} m in {_SECONDS} s, and bakes can be written",
    ]


def _free_fall() -> float:
    """How far a soft cube falls in `_SECONDS`, in m."""
    from ...solvers.geometry.primitives import box

    world = solvers.World(dt=_SECONDS / 10, gravity=(0, 0, -_GRAVITY))
    mesh = solvers.tetrahedralize(*box((0, 0, 0), (1, 1, 1)), target_tets=40)
    body = world.add(solvers.FemBody(mesh, solvers.Elastic(1e5, 0.4, 1000)))
    for _ in range(10):
        world.step()
    return float(0.5 - body.centre_of_mass[2])


def _kernel_folder_fault() -> str:
    try:
        probe.try_writing(kernel_cache.root())
    except OSError as fault:
        return (
            f"Compiled kernels cannot be kept ({fault.strerror}). Set {kernel_cache.FOLDER_VARIABLE} to another folder"
        )
    return ""


def _own_version() -> str:
    manifest = ROOT / "blender_manifest.toml"
    return str(tomllib.loads(manifest.read_text())["version"]) if manifest.is_file() else _installed("pliant")


def _installed(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "is missing"
