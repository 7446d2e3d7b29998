"""What the benchmark scripts share: running a peer, and printing a figure beside its target."""

import json
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

FIGURES_VARIABLE = "PLIANT_FIGURES"  # Names a file that collects the figures, as rows of the manual's table.
PEERS = Path(__file__).resolve().parent / "peers"
SHARED_DATA = PEERS.parents[2] / "shared" / "data"
_LAUNCHERS = {
    "sofa_beam": [sys.executable],
    "taichi_mpm": [sys.executable, "-m", "uv", "run", "--quiet", "--no-project"],
    "mantaflow": ["blender", "-b", "--factory-startup", "--python-exit-code", "1", "-P"],
    "genesis_worm": [os.environ.get("GENESIS_PYTHON", sys.executable)],
}


def environment_for(program: str) -> dict[str, str]:
    """A thread limit meant for Pliant must not slow a peer, and Debian's Blender takes the first Python on the path."""
    environment = {key: value for key, value in os.environ.items() if not key.endswith("_NUM_THREADS")}
    return environment | {"PATH": f"{Path(shutil.which(program) or program).parent}{os.pathsep}{os.environ['PATH']}"}


def peer(name: str) -> dict[str, float]:
    """Run `peers/<name>.py` and return its JSON line. A peer that cannot run says why, and gives no figures."""
    command = [*_LAUNCHERS[name], str(PEERS / f"{name}.py")]
    if shutil.which(command[0]) is None:
        print(f"The peer {name} did not run: {command[0]} is not installed.", flush=True)
        return {}
    run = subprocess.run(command, env=environment_for(command[0]), capture_output=True, text=True, errors="replace")
    lines = [line for line in run.stdout.splitlines() if line.startswith('{"')]
    if run.returncode or not lines:
        print(f"The peer {name} did not run:\n{(run.stdout + run.stderr)[-1000:]}", flush=True)
        return {}
    return json.loads(lines[-1])


def figure(
    label: str, value: ArrayLike, unit: str = "", *, at_least: float | None = None, at_most: float | None = None
) -> None:
    """Print one measured figure, or the range of several, and whether it meets its target."""
    least, most = np.min(value), np.max(value)
    shown = f"{' to '.join(dict.fromkeys(map(_rounded, (least, most))))} {unit}".rstrip()
    bounds = (("at least", at_least), ("at most", at_most))
    target = " and ".join(f"{words} {bound:.4g}" for words, bound in bounds if bound is not None)
    if not ((at_least is None or least >= at_least) and (at_most is None or most <= at_most)):
        target += ": MISSED"
    print(f"{label}: {shown}" + (f" ({target})" if target else ""), flush=True)
    if FIGURES_VARIABLE in os.environ:
        with open(os.environ[FIGURES_VARIABLE], "a", encoding="utf-8") as rows:
            rows.write(f"| {label} | {shown} | {target} |\n")


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def speedup(label: str, ours: float, theirs: float | None, *, at_least: float | None = None) -> None:
    """Print our seconds, the peer's, and their ratio. `theirs` is None when the peer did not run."""
    figure(f"{label}, Pliant", ours, "s")
    if theirs is None:
        print(f"{label}, speed-up: not measured", flush=True)
    else:
        figure(f"{label}, peer", theirs, "s")
        figure(f"{label}, speed-up", theirs / ours, "times", at_least=at_least)


def peak_memory() -> int:
    """The most bytes that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
