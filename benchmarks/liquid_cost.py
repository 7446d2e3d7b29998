"""What a liquid costs beside its water: a larger box, whitewater and colour, and the memory of a fine dam break."""

import json
import subprocess
import sys
from functools import partial

import bpy
import pliant
from _scenes import FLUID_FRAMES, dam_break, empty_file
from harness import figure, mean_seconds, peak_memory, run_and_exit

CELL = 0.025  # m
SMALL, LARGE = 24, 200  # Cells along the box.
PUDDLE_FRAMES = 5
TURNS = 5


def puddle(cells, *, on_floor):
    """0.4 by 0.4 by 0.2 m of water, which has not reached the large box's sides when the bake ends."""
    empty_file(PUDDLE_FRAMES)
    bpy.ops.mesh.primitive_cube_add(size=cells * CELL, location=(0, 0, cells * CELL / 2))
    pliant.add_liquid_domain(bpy.context.object, resolution=cells)
    bpy.ops.mesh.primitive_cube_add(size=1, location=(0, 0, 0.1 + CELL * on_floor), scale=(0.4, 0.4, 0.2))
    pliant.add_liquid(bpy.context.object)
    if on_floor:
        bpy.ops.mesh.primitive_plane_add(size=20, location=(0, 0, CELL))
        pliant.add_collider(bpy.context.object)
    return pliant.bake


def puddle_steps(cells):
    """The solver alone, after its first frame."""
    puddle(cells, on_floor=False)
    simulation = pliant.simulate()
    simulation.step()

    def work():
        with simulation:
            simulation.step(PUDDLE_FRAMES - 2)

    return work


def in_turns(first, second, turns):
    """The mean time of the second scene over that of the first."""
    first()(), second()()
    times = [(mean_seconds(first), mean_seconds(second)) for _ in range(turns)]
    return sum(each[1] for each in times) / sum(each[0] for each in times)


def dressed_dam_break():
    bake = dam_break(meshed=True)
    water, tank = bpy.data.objects
    water.pliant.liquid.color, tank.pliant.liquid_domain.whitewater = (0.1, 0.4, 0.8), True
    return bake


def fine_dam_break(*, splashed):
    """With `splashed`, a thin wall of water up to the ceiling puts every row of the grid to use, as a splash does."""
    bake = dam_break(meshed=True, resolution=256, frames=2)
    bpy.ops.mesh.primitive_cube_add(size=2, location=(0.9, 0, 0), scale=(0.02, 1 if splashed else 0.02, 1))
    pliant.add_liquid(bpy.context.object)
    return bake


BAKES = {
    "small": partial(puddle, SMALL, on_floor=False),
    "large": partial(puddle, LARGE, on_floor=False),
    "small on a floor": partial(puddle, SMALL, on_floor=True),
    "large on a floor": partial(puddle, LARGE, on_floor=True),
    "fine": partial(fine_dam_break, splashed=False),
    "splashed": partial(fine_dam_break, splashed=True),
}


def peak_of(name):
    """In bytes, of a process of its own that bakes one of `BAKES`."""
    output = subprocess.run([sys.executable, __file__, name], check=True, stdout=subprocess.PIPE).stdout
    return json.loads(next(line for line in output.splitlines() if line.startswith(b'{"')))["peak"]


def main():
    if sys.argv[1:]:
        BAKES[sys.argv[1]]()()
        pliant.free_bake()
        print(json.dumps({"peak": peak_memory()}), flush=True)
        return
    label = f"A puddle in a {LARGE}³ box against a {SMALL}³ one"
    ratio = in_turns(partial(puddle_steps, SMALL), partial(puddle_steps, LARGE), TURNS)
    figure(f"{label}, a step", ratio, "times", at_most=1.3)
    for words, small, large in (("", "small", "large"), (", on a floor", "small on a floor", "large on a floor")):
        ratio = in_turns(BAKES[small], BAKES[large], TURNS)
        figure(f"{label}{words}, a meshed bake of {PUDDLE_FRAMES} frames", ratio, "times")
        figure(f"{label}{words}, more memory", (peak_of(large) - peak_of(small)) / 1e6, "MB", at_most=50)
    ratio = in_turns(partial(dam_break, meshed=True), dressed_dam_break, 3)
    figure(
        f"Meshed dam break of {FLUID_FRAMES} frames, with whitewater and colour against without",
        ratio,
        "times",
        at_most=1.5,
    )
    pliant.free_bake()
    figure("Meshed dam break at 256³, peak memory", peak_of("fine") / 1e9, "GB", at_most=3.5)
    figure("The same, with water in every row of the grid", peak_of("splashed") / 1e9, "GB", at_most=3.5)


if __name__ == "__main__":
    run_and_exit(main)
