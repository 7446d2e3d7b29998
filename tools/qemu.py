"""Keeps Debian's arm64 Python under .venvs/, with the engine's arm64 wheels, and runs it under qemu-user."""

from __future__ import annotations

import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence

from environments import ROOT, VENVS, announce, install_wheels_for, stamp_of

HOME = VENVS / "arm64"
_SYSTEM, _WHEELS, _APT = HOME / "system", HOME / "wheels", HOME / "apt"
_PACKAGES = ["python3", "libgomp1", "libstdc++6"]
# Apple's chips have no SVE, and emulating pointer authentication is slow.
_PROCESSOR = "max,sve=off,sme=off,pauth=off"


def prepare() -> None:
    """Unpack Python and the wheels. It needs no root, and work already done is not repeated."""
    if not _emulator() or not shutil.which("apt-get"):
        sys.exit("The arm64 run needs Debian and its emulator: sudo apt-get install qemu-user-static")
    stamp = stamp_of(HOME, _PACKAGES)
    if stamp.exists():
        return
    announce(f"Setting up {HOME}; the first time takes a few minutes")
    shutil.rmtree(HOME, ignore_errors=True)
    _unpack_system()
    version = (_SYSTEM / "usr/bin/python3").resolve().name[len("python") :]
    install_wheels_for("aarch64-manylinux_2_28", version, _WHEELS, [], "pytest")
    (_WHEELS / "pliant").symlink_to(ROOT)
    stamp.touch()


def python(arguments: Sequence[str], variables: Mapping[str, str]) -> int:
    """Run the arm64 Python in the checkout, and return its exit code. It cannot start another process."""
    environment = {**variables, "PYTHONHOME": str(_SYSTEM / "usr"), "PYTHONPATH": str(_WHEELS)}
    environment["PLIANT_KERNEL_CACHE"] = str(VENVS / "kernels-arm64")
    environment |= {"NUMBA_CPU_NAME": "apple-m1", "NUMBA_CPU_FEATURES": ""}  # Numba would see this machine's own.
    command = [str(_emulator()), "-L", str(_SYSTEM), "-cpu", _PROCESSOR, str(_SYSTEM / "usr/bin/python3"), *arguments]
    return subprocess.run(command, cwd=ROOT, env=environment).returncode


def _emulator() -> str | None:
    return shutil.which("qemu-aarch64-static") or shutil.which("qemu-aarch64")


def _unpack_system() -> None:
    """With this machine's sources, but a state of its own, so that apt changes nothing here."""
    for folder in ("lists/partial", "archives/partial"):
        (_APT / folder).mkdir(parents=True)
    (_APT / "status").touch()
    options = {"APT::Architecture": "arm64", "APT::Architectures": "arm64", "Debug::NoLocking": "true"}
    options |= {"Dir::State": str(_APT), "Dir::State::status": str(_APT / "status"), "Dir::Cache": str(_APT)}
    apt = ["apt-get", "-qq", *(f"-o{name}={value}" for name, value in options.items())]
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "install", "--download-only", "--no-install-recommends", *_PACKAGES], check=True)
    for package in (_APT / "archives").glob("*.deb"):
        subprocess.run(["dpkg-deb", "--extract", str(package), str(_SYSTEM)], check=True)
    if not (_SYSTEM / "lib").exists():  # Newer Debians have every library under /usr.
        (_SYSTEM / "lib").symlink_to("usr/lib")
    shutil.rmtree(_APT)
