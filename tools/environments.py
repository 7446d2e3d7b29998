"""Finds or fetches a Python that Blender has a wheel for, and keeps virtual environments under .venvs/."""

from __future__ import annotations  # This starts under whatever Python the machine has.

import hashlib
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENVS = ROOT / ".venvs"
PINS = ROOT / "tools" / "pins.txt"
PYTHON_OF_BPY = {"4.5": "3.11", "5": "3.13"}


def announce(message: str) -> None:
    print(f"== {message}", flush=True)


def find_python(version: str) -> str | None:
    """An installed 64-bit Python `version` ("3.11") that can make virtual environments."""
    probe = (
        "import ensurepip, sys, venv; "
        f"assert '%d.%d' % sys.version_info[:2] == '{version}' and sys.maxsize > 2**32; print(sys.executable)"
    )
    for command in _python_candidates(version):
        if shutil.which(command[0]):
            run = subprocess.run([*command, "-c", probe], capture_output=True, text=True)
            if run.returncode == 0:
                return run.stdout.strip()
    return None


def _python_candidates(version: str) -> Iterator[list[str]]:
    yield from ([sys.executable], [f"python{version}"], ["py", f"-{version}"])
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv") / "versions"
    for home in (*sorted(pyenv.glob(f"{version}.*")), *sorted((VENVS / "pythons").glob(f"*-{version}*"))):
        yield from ([str(home / "bin" / "python3")], [str(home / "python.exe")])


def fetch_python(version: str) -> str:
    """Download Python `version` into .venvs/, with a conda tool if there is one, or else with uv."""
    announce(f"Fetching Python {version}")
    pythons, uv = VENVS / "pythons", VENVS / "uv"
    ways = [[command] for command in conda_commands(pythons / f"conda-{version}", version)]
    install_uv = [sys.executable, "-m", "pip", "install", "-q", "--upgrade", "--target", str(uv), "-c", str(PINS), "uv"]
    ways.append([install_uv, [str(uv / "bin" / "uv"), "python", "install", "--no-bin", "-i", str(pythons), version]])
    for commands in ways:
        if all(_succeeds(command) for command in commands) and (python := find_python(version)):
            return python
    sys.exit(
        f"Blender's wheel needs Python {version}, which is not installed and could not be fetched. "
        f"Install it with its venv module (on Debian and Ubuntu, python{version}-venv) and run this again."
    )


def conda_commands(folder: Path, version: str) -> list[list[str]]:
    """For each conda tool that is installed, the command that puts Python `version` into `folder`."""
    create = ["create", "-qy", "-p", str(folder), "--override-channels", "-c", "conda-forge", f"python={version}"]
    return [[tool, *create] for tool in map(shutil.which, ("micromamba", "conda")) if tool]


def _succeeds(command: list[str]) -> bool:
    return shutil.which(command[0]) is not None and subprocess.run(command).returncode == 0


def stamp_of(folder: Path, requirements: Sequence[str]) -> Path:
    """The file that marks `folder` as set up for this checkout, these requirements and the pinned versions."""
    recipe = repr([ROOT, requirements]).encode() + PINS.read_bytes() + (ROOT / "pyproject.toml").read_bytes()
    return folder / f"installed-{hashlib.sha256(recipe).hexdigest()[:12]}"


def prepare(name: str, version: str, requirements: Sequence[str]) -> Path:
    """The interpreter of .venvs/`name`, with the pip `requirements` installed. Work already done is not repeated."""
    folder = VENVS / name
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    stamp = stamp_of(folder, requirements)
    if stamp.exists() and python.exists():
        return python
    announce(f"Setting up {folder}; the first time takes a few minutes")
    pip = [str(python), "-m", "pip", "--disable-pip-version-check"]
    if not python.exists() or subprocess.run([*pip, "--version"], capture_output=True).returncode:
        base = find_python(version) or fetch_python(version)
        subprocess.run([base, "-m", "venv", "--clear", str(folder)], check=True)
    for stale in folder.glob("installed-*"):
        stale.unlink()
    quiet = [] if sys.stdout.isatty() else ["-q"]
    if subprocess.run([*pip, "install", *quiet, "--no-compile", "-c", str(PINS), *requirements], cwd=ROOT).returncode:
        sys.exit(
            "pip could not install the packages; its reason is above. It needs the network, and a platform that "
            "Blender and Numba have wheels for: 64-bit Intel or AMD Linux or Windows, or Apple silicon."
        )
    stamp.touch()
    return python


def prepare_blender(bpy: str | None, extras: Sequence[str] = ()) -> Path:
    """An interpreter with this checkout and Blender `bpy`. None takes the first whose Python is installed."""
    bpy = bpy or next((key for key, version in PYTHON_OF_BPY.items() if find_python(version)), "4.5")
    return prepare(f"bpy-{bpy}", PYTHON_OF_BPY[bpy], ["-e", f".[{','.join(['blender', *extras])}]"])


def install_wheels_for(platform: str, version: str, folder: Path, extras: Sequence[str], *more: str) -> None:
    """Unpack into `folder` the wheels that Pliant needs on another system. `platform` is as uv names it."""
    uv = prepare("uv-tool", PYTHON_OF_BPY["4.5"], ["uv"]).with_name("uv")  # pip would choose for this system.
    system = ["--python-platform", platform, "--python-version", version, "--only-binary", ":all:"]
    wanted = ["-r", "pyproject.toml", *(f"--extra={extra}" for extra in extras), *more, "-c", str(PINS)]
    if subprocess.run(
        [str(uv), "pip", "install", "-q", *system, *wanted, "--target", str(folder)], cwd=ROOT
    ).returncode:
        sys.exit(f"uv could not fetch the wheels for {platform}; its reason is above.")


def require_modules(python: Path, modules: Sequence[str]) -> None:
    """Stop, naming the cure, unless `python` can load `modules`. Their wheels link system libraries."""
    run = subprocess.run([str(python), "-c", f"import {', '.join(modules)}"], capture_output=True, text=True)
    if run.returncode == 0:
        return
    missing = re.search(r"(\S+): cannot open shared object file", run.stderr)
    if missing is None:
        sys.exit(f"{run.stderr}\n{' or '.join(modules)} does not load. Delete {VENVS} and run this again.")
    packages = " ".join((ROOT / "tools" / "debian-packages.txt").read_text().split())
    sys.exit(
        f"The system library {missing[1]} is missing; Blender's and Gmsh's wheels link it even with no window.\n"
        f"On Debian or Ubuntu:\n\n    sudo apt-get install {packages}\n\n"
        "Elsewhere, install the OpenGL and X11 client libraries. Then run this again."
    )
