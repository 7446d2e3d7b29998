"""Open water: what its sides reflect, the waves that it makes, and its level. Lengths are in cells."""

import math
import sys
from pathlib import Path

import numpy as np
from harness import figure, group, run_and_exit
from pliant.solvers.fluid.open_water import waves

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "support"))
from wave_tank import G, harmonic, paddled, separated, tank

# Length, depth, degrees from head-on, height, the tank's length, and steps in a period.
MEETINGS = [
    (16, 8, 0, 0.6, 48, 16),
    (16, 8, 0, 0.6, 48, 48),
    (24, 20, 0, 0.8, 72, 16),
    (32, 8, 0, 2.0, 64, 16),
    (48, 3, 0, 0.3, 72, 16),
    (160, 6, 0, 0.6, 120, 16),
    (20, 5, 30, 0.6, 52, 16),
    (20, 5, 45, 0.6, 56, 16),
    (20, 5, 60, 0.3, 72, 16),
    (20, 5, 65, 0.3, 76, 16),
    (40, 4, 45, 0.5, 68, 16),
]
MADE = [(20, 8, 1.0), (24, 8, 0.4), (32, 8, 2.0), (64, 8, 1.5)]  # Length, depth and height.


def reflections() -> None:
    group("Reflection", "The height of the wave that comes back, as a share of the one that arrives.")
    for length, depth, degrees, height, reach, steps in MEETINGS:
        trains = paddled(length, depth, math.radians(degrees), reach=reach, height=height, steps=steps)
        way = f"at {math.degrees(trains.angle):.0f}°" if degrees else "head-on"
        label = f"{length} long, {height:g} high, {depth} deep, {way}"
        figure(label + ", short steps" * (steps > 16), 100 * trains.reflection, "%", at_most=10)
    wall = paddled(16, 8, 0, reach=48, height=0.4, far_side="slip")
    figure("A closed side, to try the gauges", 100 * wall.reflection, "%", at_least=90)


def made_waves() -> None:
    group(
        "Made waves",
        "In a flume 64 long. The height is that at its middle. The speed is over that of Stokes's dispersion relation.",
    )
    for length, depth, height in MADE:
        world, liquid, _ = tank((64, 1), depth, wave_height=height, wave_length=length)
        period = waves.period(length, depth, G, height)
        amplitudes, _ = harmonic(world, liquid, period, after=math.ceil(128 / length) + 1)
        made = separated(amplitudes[3:-3, 0], np.arange(3, 61) + 0.5, math.tau / length, 32)
        label = f"{length} long, {height:g} high"
        figure(f"{label}, height over that set", made.height / height, at_least=0.9, at_most=1.1)
        figure(f"{label}, speed", math.tau / length / made.wavenumber, at_least=0.95, at_most=1.05)


def levels() -> None:
    group("The level", "In a box of 24 × 16, 6 deep, with waves 24 long and 1.2 high that cross it at 30°.")
    seas = {"Swell": {}, "Irregular sea in a current": {"irregularity": 1, "current": (-1.5, 1)}}
    for name, sea in seas.items():
        world, liquid, _ = tank((24, 16), 6, wave_height=1.2, wave_length=24, wave_direction=math.pi / 6, **sea)
        world.dt, depths = waves.period(24, 6, G, 1.2) / 16, []
        for _ in range(40 * 16):
            world.step()
            depths.append(liquid.particle_count / (8 * 24 * 16))
        figure(f"{name}, mean level over periods 31 to 40, less that set", np.mean(depths[-160:]) - 6, "cells")
    world, liquid, _ = tank((24, 16), 6)
    for _ in range(240):
        world.step()
    figure("Still water, its greatest speed after a minute, with cells of 1 m", np.abs(liquid.velocities).max(), "m/s")


def main() -> None:
    reflections()
    made_waves()
    levels()


if __name__ == "__main__":
    run_and_exit(main)
