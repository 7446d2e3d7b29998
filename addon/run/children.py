"""Runs functions of this package in another process."""

import json
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import bpy

from ..core import compat
from ..core.package import PACKAGE, ROOT

Call = tuple[str, str, Mapping[str, object]]
"""A module of the package, a function in it, and keyword arguments that JSON can hold."""
_SCRIPT = str(Path(__file__).with_name("child_script.py"))
# A bad address or instruction, as a signal and as Windows reports it.
_CRASHES = (-signal.SIGSEGV, -signal.SIGILL, 0xC0000005, 0xC000001D)


class ChildProcess:
    """Starts at once, and makes each of `calls` in turn. With `in_blender` it is a Blender, so they can use `bpy`."""

    def __init__(self, calls: list[Call], *, in_blender: bool = False) -> None:
        program = [sys.executable, *compat.PYTHON_ARGUMENTS, "-P", "-X", "utf8", _SCRIPT]
        if in_blender and bpy.app.binary_path:
            # With the user's own preferences, a second Blender may remove the wheels of add-ons enabled since.
            quiet = ["--background", "--factory-startup", "--python-exit-code", "1"]
            environment = [] if compat.PYTHON_ARGUMENTS else ["--python-use-system-env"]
            program = [bpy.app.binary_path, *quiet, *environment, "--python", _SCRIPT, "--"]
        # The wheel adds its own `bpy` package to the path, which works only once the wheel itself has been imported.
        path = [entry for entry in sys.path if bpy.app.binary_path or entry != str(Path(bpy.__file__).parents[1])]
        arguments = {"package": PACKAGE, "root": str(ROOT), "path": path, "calls": calls}
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [*program, json.dumps(arguments)],
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )

    @property
    def has_crashed(self) -> bool:
        return self.process.poll() in _CRASHES

    def failure_reason(self) -> str:
        """The last line of its output that names an error, or else its exit code."""
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines()
        errors = [line for line in lines if line.partition(":")[0].endswith(("Error", "Fatal Python error"))]
        return errors[-1] if errors else f"exit code {self.process.returncode}"

    def kill(self) -> None:
        """End the process, if it still runs, and drop its output."""
        self.process.kill()
        self.process.wait()
        self._log.close()
