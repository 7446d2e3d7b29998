"""What the benchmark scripts share: Blender's thread pool, running a peer, and printing a figure beside its target.

Import it before anything starts Numba's threads.
"""

import json
import os
import re
import resource
import shutil
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import bpy  # It loads Blender's TBB, which Numba then finds in place of the system's.
import numpy as np
from numpy.typing import ArrayLike

FIGURES_VARIABLE = "PLIANT_FIGURES"  # Names a file that collects the figures for the manual, a JSON line each.
POOL_VARIABLE = "PLIANT_BLENDERS_POOL"  # Hands `blenders_pool()` on to child processes.
PEERS = Path(__file__).resolve().parent / "peers"
SHARED_DATA = PEERS.parents[2] / "shared" / "data"
_LAUNCHERS = {
    "sofa_beam": [sys.executable],
    "taichi_mpm": [sys.executable, "-m", "uv", "run", "--quiet", "--no-project"],
    "mantaflow": ["blender", "-b", "--factory-startup", "--python-exit-code", "1", "-P"],
    "genesis_worm": [os.environ.get("GENESIS_PYTHON", sys.executable)],
}


def pool() -> str:
    """Starts Numba's thread pool and names it. Where the system can tell, the name says whose TBB it is."""
    import numba

    numba.get_num_threads()
    layer = numba.threading_layer()
    if layer != "tbb":
        return {"omp": "OpenMP", "workqueue": "Numba's work queue"}[layer]
    if not (libraries := re.findall(r"/.*/libtbb\.so", system_file("/proc/self/maps"))):
        return "TBB"
    return "Blender's TBB" if all("/bpy/" in library for library in libraries) else "the system's TBB"


def blenders_pool() -> str:
    """The pool that Numba picks by itself in a new process that has loaded Blender."""
    if POOL_VARIABLE not in os.environ:
        environment = {key: value for key, value in os.environ.items() if not key.startswith("NUMBA_THREADING")}
        probe = subprocess.run([sys.executable, __file__], env=environment, check=True, stdout=subprocess.PIPE)
        os.environ[POOL_VARIABLE] = re.findall(r"pool: (.*)", probe.stdout.decode())[0].strip()
    return os.environ[POOL_VARIABLE]


@cache
def require_blenders_pool() -> None:
    if pool() != blenders_pool():
        raise SystemExit(
            f"Numba's threads are {pool()} here, but {blenders_pool()} in Blender, so these times are not a user's. "
            "Unset NUMBA_THREADING_LAYER and NUMBA_THREADING_LAYER_PRIORITY, and import harness before Pliant."
        )


def run_and_exit(main: Callable[[], int | None]) -> NoReturn:
    """Ends the process with `main`'s status, and skips Blender's teardown, in which the bpy 4.5 wheel can hang."""
    try:
        status = main()
    except SystemExit as stop:
        status = stop.code
    except Exception:
        status = traceback.format_exc()
    if isinstance(status, str):
        print(status, file=sys.stderr)
        status = 1
    sys.stdout.flush()
    os._exit(status or 0)


def system_file(path: str) -> str:
    """The text of a file under /proc, or nothing on a system that has none."""
    return Path(path).read_text() if Path(path).is_file() else ""


def mean_seconds(scene: Callable[[], Callable[[], object]], runs: int = 1) -> float:
    """The mean time to run a scene of `_scenes` from its start. Run it once beforehand, to compile and warm up."""
    total = 0.0
    for _ in range(runs):
        total += seconds(scene())
    return total / runs


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def seconds_by_threads(scene: Callable[[], Callable[[], object]], turns: int = 1) -> tuple[float, float] | None:
    """`mean_seconds` on one thread and on two, which take turns so that both meet the same load. None with only one."""
    import numba

    if numba.config.NUMBA_NUM_THREADS < 2:
        return None
    before, means = numba.get_num_threads(), [0.0, 0.0]
    for _ in range(turns):
        for threads in (1, 2):
            numba.set_num_threads(threads)
            means[threads - 1] += mean_seconds(scene) / turns
    numba.set_num_threads(before)
    return means[0], means[1]


def load_kernels() -> None:
    """Load or compile all that a bake of the present scene may need, so that no clock counts it."""
    from pliant.addon.run import compiling

    for name in sorted(compiling.needs(bpy.context.scene)):
        import_module(f"pliant.addon.run.warm.{name}").warm()


def print_notices() -> None:
    """Those of the present scene's bake."""
    from pliant.addon.bake import playback

    for notice in playback.folder_of(bpy.context.scene).notices():
        print(f"Notice: {notice}", flush=True)


def environment_for(program: str) -> dict[str, str]:
    """A thread limit meant for Pliant must not slow a peer, and Debian's Blender takes the first Python on the path."""
    environment = {key: value for key, value in os.environ.items() if not key.endswith("_NUM_THREADS")}
    return environment | {"PATH": f"{Path(shutil.which(program) or program).parent}{os.pathsep}{os.environ['PATH']}"}


def peer(name: str, *arguments: str) -> dict[str, Any]:
    """Run `peers/<name>.py` and return its JSON line. A peer that cannot run says why, and gives no figures."""
    command = [*_LAUNCHERS[name], str(PEERS / f"{name}.py"), *arguments]
    if shutil.which(command[0]) is None:
        print(f"The peer {name} did not run: {command[0]} is not installed.", flush=True)
        return {}
    run = subprocess.run(command, env=environment_for(command[0]), capture_output=True, text=True, errors="replace")
    lines = [line for line in run.stdout.splitlines() if line.startswith('{"')]
    if run.returncode or not lines:
        print(f"The peer {name} did not run:\n{(run.stdout + run.stderr)[-1000:]}", flush=True)
        return {}
    result = json.loads(lines[-1])
    print(f"The peer is {result['version']}.", flush=True)
    _record("peer", result["version"])
    return result


def group(title: str, description: str) -> None:
    """Begin a new table, for the figures that follow."""
    print(f"\n{title}", flush=True)
    _record("group", title, description)


def figure(
    label: str, value: ArrayLike, unit: str = "", *, at_least: float | None = None, at_most: float | None = None
) -> None:
    """Print one measured figure, or the range of several, and whether it meets its target."""
    require_blenders_pool()
    least, most = np.min(value), np.max(value)
    shown = f"{' to '.join(dict.fromkeys(map(_rounded, (least, most))))} {unit}".rstrip()
    bounds = (("at least", at_least), ("at most", at_most))
    target = " and ".join(f"{words} {bound:.4g}" for words, bound in bounds if bound is not None)
    if not ((at_least is None or least >= at_least) and (at_most is None or most <= at_most)):
        target += ": MISSED"
    _row(label, shown, target)


def not_measured(label: str) -> None:
    _row(label, "not measured", "")


def speedup(label: str, ours: float, theirs: float | None, *, at_least: float | None = None) -> None:
    """Print our mean seconds, the peer's, and their ratio. `theirs` is None when the peer did not run."""
    figure(f"{label}, Pliant", ours, "s")
    if theirs is None:
        not_measured(f"{label}, speed-up")
    else:
        figure(f"{label}, peer", theirs, "s")
        figure(f"{label}, speed-up", theirs / ours, "times", at_least=at_least)


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _row(label: str, shown: str, target: str) -> None:
    print(f"{label}: {shown}" + (f" ({target})" if target else ""), flush=True)
    _record("row", label, shown, target)


def _record(*entry: str) -> None:
    if FIGURES_VARIABLE in os.environ:
        with open(os.environ[FIGURES_VARIABLE], "a", encoding="utf-8") as entries:
            entries.write(json.dumps(entry) + "\n")


def peak_memory() -> int:
    """The most bytes that this process has held, Blender's included."""
    # On Linux, ru_maxrss starts from the parent's peak.
    if own := re.search(r"VmHWM:\s*(\d+) kB", system_file("/proc/self/status")):
        return 1024 * int(own[1])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


if __name__ == "__main__":
    run_and_exit(lambda: print(f"pool: {pool()}"))
