"""The longest that the window waits, from the click on a role to the second frame, and the memory against its forecast.

Each scene starts in a new Blender, so imports and the loading of kernels from disk count. Compiling does not.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import bpy
from _artists_scenes import SCENES, clicking
from harness import figure, group, load_kernels, peak_memory, run_and_exit
from pliant.addon.bake.baking import Bake
from pliant.addon.core import registry
from pliant.addon.run import compiling
from pliant.addon.scene import capacity
from pliant.solvers.core import system_memory


def measure(name: str) -> None:
    """Prints the longest click and the longest stretch of a bake in s, and its forecast and peak in bytes."""
    waits = []

    def timed(work: Callable[[], object]) -> object:
        wall, processor = time.perf_counter(), time.process_time()
        result = work()
        waits.append(min(time.perf_counter() - wall, time.process_time() - processor))  # Other programs don't count.
        return result

    def drive(steps: Iterator[None]) -> None:
        while not timed(lambda: next(steps, True)):
            pass

    for click in clicking(name):
        drive(click)
    longest_click, scene = max(waits), bpy.context.scene
    waits.clear()
    forecast = capacity.engine_bytes() + sum(role.memory(obj, scene).sure for obj, role in registry.participants(scene))
    before = next(system_memory.bounds()).used
    if sys.platform == "linux":
        Path("/proc/self/clear_refs").write_text("5")  # Forget the peak so far.
    bake = timed(lambda: Bake(scene))
    drive(bake.steps())
    timed(bake.close)
    print(json.dumps([longest_click, max(waits), forecast, peak_memory() - before]))


def main() -> None:
    if sys.argv[1:]:
        return measure(sys.argv[1])
    results, compiled = {}, set()
    for name in SCENES:
        for click in clicking(name):
            list(click)
        if not (needs := compiling.needs(bpy.context.scene)) <= compiled:
            load_kernels()
            compiled |= needs
        child = subprocess.run([sys.executable, __file__, name], check=True, stdout=subprocess.PIPE, text=True)
        results[name] = json.loads(next(line for line in child.stdout.splitlines() if line.startswith("[")))
    group(
        "The longest wait", "Between two redraws: after a click on a role's button, and in a bake's first two frames."
    )
    for name, (click, stretch, _, _) in results.items():
        figure(f"{name}, the click", click, "s", at_most=1)
        figure(f"{name}, the bake", stretch, "s", at_most=1)
    group("Memory", "The sidebar's forecast, over the most that those frames took beyond the open scene.")
    for name, (_, _, forecast, peak) in results.items():
        figure(f"{name}, {peak / 1e6:,.0f} MB", forecast / peak, "times", at_least=0.8, at_most=1.6)
    return None


if __name__ == "__main__":
    run_and_exit(main)
