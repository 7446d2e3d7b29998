"""Genesis's four-muscle worm as an MPM body: the seconds for a step of 5e-4 s."""

import time

import numpy as np
from harness import SHARED_DATA, peer, speedup
from pliant import solvers as ps


def main() -> None:
    file = SHARED_DATA / "reference" / "worm.npz"
    if not file.is_file():
        print(f"The worm was not measured: {file} is absent.")
        return
    reference = np.load(file)
    world = ps.World(dt=5e-4, gravity=(0, 0, -9.8), cell_size=1 / 64)
    world.add(ps.Collider([[-9, -9, 0], [9, -9, 0], [9, 9, 0], [-9, 9, 0]], [[0, 1, 2], [0, 2, 3]], friction=5))
    worm = world.add(ps.MpmBody(reference["particles"], 1e-6, ps.Muscle(5e5, 0.45, 1e4, groups=4)))
    worm.set_muscle(reference["groups"], (0, 1, 0))
    start, seconds = worm.centre_of_mass, []
    for step in range(1000):
        worm.set_actuation([0, 0, 0, 0.5 + np.sin(0.005 * np.pi * step)])
        begun = time.perf_counter()
        world.step()
        seconds.append(time.perf_counter() - begun)

    ours, theirs = float(np.median(seconds)), peer("genesis_worm").get("worm")
    assert 0.07 < start[1] - worm.centre_of_mass[1] < 0.25, "The worm did not crawl as Genesis's does."
    speedup("Worm, a step", ours, theirs, at_least=20)


if __name__ == "__main__":
    main()
