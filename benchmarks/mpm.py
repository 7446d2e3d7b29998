"""MPM against Taichi on a block that hits a floor; its cost and memory at a million particles; and violent scenes.

The violent scenes run with Numba's bounds checks on, which needs a compile of their own.
"""

import os
import subprocess
import sys
import time

import numpy as np
from harness import figure, peak_memory, peer, speedup
from pliant import solvers as ps
from pliant.solvers.geometry import primitives

CELL = 1 / 64
FLOOR = 3 * CELL


def block(side: int, material: ps.Elastic) -> ps.MpmBody:
    points = ((np.indices((side,) * 3, np.int16).reshape(3, -1).T + 0.5) / 2 + (20, 20, 4)) * CELL
    return ps.MpmBody(points, (CELL / 2) ** 3, material)


def floor() -> ps.Collider:
    corners = [[-9, -9, FLOOR], [9, -9, FLOOR], [9, 9, FLOOR], [-9, 9, FLOOR]]
    return ps.Collider(corners, [[0, 1, 2], [0, 2, 3]], friction=0)


def drop(side: int, model: str, steps: int = 100) -> tuple[float, ps.MpmBody]:
    """The scene of peers/taichi_mpm.py, whose side is 46. Gives the median seconds of a step."""
    world = ps.World(dt=2e-4, cell_size=CELL)
    world.add(floor())
    body = world.add(block(side, ps.Elastic(1e5, 0.3, 1000, model=model)))
    body.velocities = (0, 0, -2)
    seconds = []
    for _ in range(steps):
        start = time.perf_counter()
        world.step()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), body


def against_taichi() -> None:
    theirs = peer("taichi_mpm")
    for model in ("neohookean", "corotated"):
        seconds, body = drop(46, model)
        heights = body.positions[:, 2]
        speedup(f"MPM {model}, one step", seconds, theirs.get(model), at_least=4)
        if theirs:
            error = abs(heights.mean() - theirs[f"{model}_mean_z"])
            figure(f"MPM {model}, mean height from Taichi's", 1000 * error, "mm", at_most=7)
        figure(f"MPM {model}, lowest particle over the floor", 1000 * (heights.min() - FLOOR), "mm", at_least=-2)


def scaling() -> None:
    """250 steps, so that the peak includes sorting the particles again."""
    drop(10, "neohookean", 250)
    before = peak_memory()
    large = drop(100, "neohookean", 250)[0] / 100**3
    memory = peak_memory() - before
    small = drop(46, "neohookean", 250)[0] / 46**3
    figure("MPM, a substep of one particle in a million", 1e9 * large, "ns")
    figure("MPM, growth of that cost from 100k particles", 100 * (large / small - 1), "%", at_most=30)
    figure("MPM, peak memory for each of a million", memory / 100**3, "bytes", at_most=300)


def violence() -> None:
    scenes = {
        "Young 2e9": (ps.Elastic(2e9, 0.3, 1000), 2, 0.02),
        **{
            f"{type(m).__name__} at 100 m/s": (m, 100, 0.02) for m in (ps.Elastic(1e5, 0.3, 1000), ps.Snow(), ps.Sand())
        },
    }
    for label, (material, speed, seconds) in scenes.items():
        world = ps.World(dt=seconds / 10, cell_size=CELL)
        world.add(floor())
        world.add(ps.Collider(*primitives.sphere(0.02, centre=(0.36, 0.36, FLOOR))))
        body = world.add(block(12, material))
        body.positions += (0, 0, 0.01)
        body.velocities = (0, 0, -speed)
        energy = body.kinetic_energy
        for _ in range(10):
            world.step()
        figure(f"MPM {label}, lowest particle", 1000 * (body.positions[:, 2].min() - FLOOR), "mm", at_least=-2)
        figure(f"MPM {label}, share of energy left", body.kinetic_energy / energy, at_most=1.2)

    world = ps.World(dt=0.1)
    body = world.add(block(4, ps.Sand()))
    while world.time < 4.99:
        world.step()
    figure(
        "MPM, fall in 5 s over the closed form", -body.centre_of_mass[2] / (9.81 * 12.5), at_least=0.99, at_most=1.01
    )


if __name__ == "__main__":
    if sys.argv[1:]:
        {"speed": against_taichi, "scaling": scaling, "violence": violence}[sys.argv[1]]()
    else:
        against_taichi()
        subprocess.run([sys.executable, __file__, "scaling"], check=True)
        subprocess.run([sys.executable, __file__, "violence"], check=True, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"})
