"""Keeps a Windows Python under .venvs/, with the Windows wheels that users get, and runs it under Wine."""

from __future__ import annotations

import os
import select
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from environments import PYTHON_OF_BPY, ROOT, VENVS, announce, conda_commands, install_wheels_for, stamp_of

HOME = VENVS / "windows"
_PYTHON = HOME / "python"
_VERSION = PYTHON_OF_BPY["4.5"]  # Its NumPy 1.26 counts in 32 bits, which NumPy 2 no longer does.
# Wine's C library sets no errno when a file is locked, and Blender crashes in the mutexes of its C++ library.
_MICROSOFTS_OWN = "ucrtbase,vcruntime140,vcruntime140_1,msvcp140,msvcp140_1,msvcp140_2,concrt140,vcomp140"


def prepare() -> None:
    """Install Python, the wheels and this checkout. Work already done is not repeated."""
    stamp = stamp_of(HOME, [_VERSION])
    if stamp.exists():
        return
    fetches = conda_commands(_PYTHON, _VERSION)
    if not shutil.which("wine") or not fetches:
        sys.exit(
            "The Windows run needs Wine (on Debian and Ubuntu: sudo apt-get install wine wine64), and micromamba or "
            "conda to fetch a Windows Python. Install them and run this again."
        )
    announce(f"Setting up {HOME}; the first time takes a few minutes")
    shutil.rmtree(HOME, ignore_errors=True)
    subprocess.run(fetches[0], env={**os.environ, "CONDA_SUBDIR": "win-64"}, check=True)
    install_wheels_for("windows", _VERSION, _PYTHON / "Lib" / "site-packages", ["blender", "test"], "pip")
    for command in (["wineboot", "-i"], ["winecfg", "-v", "win10"]):
        quiet = subprocess.DEVNULL  # Wine's services outlive the command, and would hold a pipe open.
        environment = {**os.environ, **_wine_variables()}
        subprocess.run(["wine", *command], env=environment, stdin=quiet, stdout=quiet, stderr=quiet, check=True)
    install = ["install", "-qq", "--no-index", "--no-deps", "--no-build-isolation", "--no-warn-script-location"]
    if python(["-m", "pip", *install, "-e", "."], os.environ):
        sys.exit(f"The Windows Python does not run. Delete {HOME} and run this again.")
    stamp.touch()


def python(arguments: Sequence[str], variables: Mapping[str, str]) -> int:
    """Run the Windows Python in the checkout, and return its exit code."""
    environment = {**variables, **_wine_variables(), "PLIANT_KERNEL_CACHE": _windows_path(VENVS / "kernels-windows")}
    environment["WINEDLLOVERRIDES"] += f";{_MICROSOFTS_OWN}=n,b"
    command = ["wine", str(_PYTHON / "python.exe"), *arguments]
    # Under Wine, Python starts only if its streams are pipes.
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=ROOT, env=environment, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT) as run:
        assert run.stdin and run.stdout
        run.stdin.close()
        _relay(run, run.stdout.fileno())
    return run.returncode


def _relay(run: subprocess.Popen[bytes], output: int) -> None:
    """Print its output until it ends. Wine's own services inherit the pipe, and may hold it open for longer."""
    while True:
        has_ended = run.poll() is not None
        if select.select([output], [], [], 0.2)[0]:
            if not (chunk := os.read(output, 2**16)):
                return
            sys.stdout.buffer.write(chunk)
            sys.stdout.flush()
        elif has_ended:
            return


def _windows_path(path: Path) -> str:
    return "Z:" + str(path).replace("/", "\\")


def _wine_variables() -> dict[str, str]:
    return {
        "WINEPREFIX": str(HOME / "wine"),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml,winemenubuilder.exe=",
        "WINEPATH": _windows_path(_PYTHON / "Library" / "bin"),
        "LC_ALL": "C.UTF-8",  # How Wine spells file names on this system. Python's own encoding stays code page 1252.
        "PYTHONUTF8": "0",
    }
