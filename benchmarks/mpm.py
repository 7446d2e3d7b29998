"""MPM against Taichi on a block that hits a floor; its cost and memory at a million particles; and violent scenes.

The violent scenes run with Numba's bounds checks on, which needs a compile of their own.
"""

import gc
import os
import subprocess
import sys
from functools import partial

from _scenes import BLOCK_STEPS, CELL, FLOOR, block, falling_block, floor
from harness import figure, mean_seconds, peak_memory, peer, run_and_exit, seconds, speedup
from pliant import solvers as ps
from pliant.solvers.geometry import primitives

RUNS = 10


def against_taichi() -> None:
    ended = {model: falling_block(model=model) for model in ("neohookean", "corotated")}
    for warm_up in (*ended.values(), falling_block()):
        warm_up()
    theirs = peer("taichi_mpm")
    for model, scene in ended.items():
        ours = mean_seconds(partial(falling_block, model=model), RUNS) / BLOCK_STEPS
        speedup(f"MPM {model}, one step", ours, theirs.get(model), at_least=10)
        heights = scene.body.positions[:, 2]
        if theirs:
            error = abs(heights.mean() - theirs[f"{model}_mean_z"])
            figure(f"MPM {model}, mean height from Taichi's", 1000 * error, "mm", at_most=7)
        figure(f"MPM {model}, lowest particle over the floor", 1000 * (heights.min() - FLOOR), "mm", at_least=-2)
    figure("MPM with the default material model, one step", mean_seconds(falling_block, RUNS) / BLOCK_STEPS, "s")


def cost_of_a_particle(side: int) -> float:
    """Seconds in each of 250 steps, which are enough to sort the particles again."""
    gc.collect()  # Frees the last block.
    return seconds(falling_block(side=side, steps=250, model="neohookean")) / (250 * side**3)


def scaling() -> None:
    """Memory is the growth of the peak from the small block to the large, which leaves out Blender and the kernels."""
    cost_of_a_particle(46)
    small, before = cost_of_a_particle(46), peak_memory()
    large = cost_of_a_particle(100)
    memory = (peak_memory() - before) / (100**3 - 46**3)
    figure("MPM, a substep of one particle in a million", 1e9 * large, "ns")
    figure("MPM, growth of that cost from 100k particles", 100 * (large / small - 1), "%", at_most=30)
    figure("MPM, peak memory for each of a million", memory, "bytes", at_most=300)


def violence() -> None:
    scenes = {
        "Young 2e9": (ps.Elastic(2e9, 0.3, 1000), 2, 0.02),
        **{
            f"{type(m).__name__} at 100 m/s": (m, 100, 0.02) for m in (ps.Elastic(1e5, 0.3, 1000), ps.Snow(), ps.Sand())
        },
    }
    for label, (material, speed, duration) in scenes.items():
        world = ps.World(dt=duration / 10, cell_size=CELL)
        world.add(floor(FLOOR, friction=0))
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


def main() -> None:
    if sys.argv[1:]:
        {"speed": against_taichi, "scaling": scaling, "violence": violence}[sys.argv[1]]()
    else:
        against_taichi()
        subprocess.run([sys.executable, __file__, "scaling"], check=True)
        subprocess.run([sys.executable, __file__, "violence"], check=True, env=os.environ | {"NUMBA_BOUNDSCHECK": "1"})


if __name__ == "__main__":
    run_and_exit(main)
