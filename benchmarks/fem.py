"""Soft bodies: the beam against SOFA, and how time and memory grow from 20k to 200k tets."""

import subprocess
import sys
import time

import numpy as np
from harness import SHARED_DATA, figure, peak_memory, peer, speedup
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import tet_box

MATERIAL = ps.Elastic(1e6, 0.4, 1000, model="corotated")


def hang(mesh: ps.TetMesh, steps: int, tip: int = 0, *, self_collision: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The scene of peers/sofa_beam.py, which has no contact. Gives each step's seconds, and the heights of `tip`."""
    world = ps.World(gravity=(0, -9.81, 0), integrator="backward_euler")
    body = world.add(ps.FemBody(mesh, MATERIAL, self_collision=self_collision))
    body.pin(np.flatnonzero(mesh.points[:, 0] == mesh.points[:, 0].min()))
    seconds, heights = [], []
    for _ in range(steps):
        start = time.perf_counter()
        world.step()
        seconds.append(time.perf_counter() - start)
        heights.append(body.positions[tip, 1])
    return np.array(seconds), np.array(heights)


def against_sofa() -> None:
    file = SHARED_DATA / "reference" / "beam.npz"
    if not file.is_file():
        print(f"The beam was not measured: {file} is absent.")
        return
    beam = np.load(file)
    mesh, reference = ps.TetMesh(beam["points"], beam["tets"]), beam["tip"][:, 1]
    theirs = peer("sofa_beam").get("beam")
    for label, self_collision in (("Beam", False), ("Beam with self-collision, which SOFA's lacks", True)):
        hang(mesh, 2, self_collision=self_collision)
        seconds, heights = hang(mesh, len(reference) - 1, beam["tip_index"], self_collision=self_collision)
        assert np.abs(heights - reference[1:]).max() < 0.02 * np.ptp(reference), "The beam is not accurate enough."
        speedup(f"{label}, a step", seconds.mean(), theirs, at_least=5)


def scaling() -> None:
    """The same beam in finer cells. Means include the factorisation."""
    small, large = (tet_box((0, 0, 0), (1, 0.2, 0.2), cells) for cells in ((49, 9, 9), (100, 20, 20)))
    hang(small, 2, self_collision=True)
    costs = [hang(mesh, 50, self_collision=True)[0].mean() for mesh in (small, large)]
    figure(f"Beam of {len(large.tets):,} tets, a step", costs[1], "s")
    figure(f"That, over a step of {len(small.tets):,} tets", costs[1] / costs[0], "times", at_most=25)
    figure(f"Beam of {len(large.tets):,} tets, peak memory", peak_memory() / 1e9, "GB", at_most=2)


if __name__ == "__main__":
    if sys.argv[1:]:
        scaling()
    else:
        against_sofa()
        subprocess.run([sys.executable, __file__, "scaling"], check=True)
