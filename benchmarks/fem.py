"""Soft bodies: the beam against SOFA, and how time and memory grow from 20k to 200k tets."""

import gc
import subprocess
import sys
from functools import partial

import numpy as np
from _scenes import BEAM_FILE, BEAM_STEPS, beam
from harness import figure, mean_seconds, peak_memory, peer, run_and_exit, seconds, speedup
from pliant.solvers.geometry.primitives import tet_box

RUNS = 5


def tip_error(**options: bool) -> float:
    """The tip's greatest distance from SOFA's, over its travel."""
    reference, scene, heights = np.load(BEAM_FILE), beam(**options), []
    for _ in range(BEAM_STEPS):
        scene.world.step()
        heights.append(scene.body.positions[reference["tip_index"], 1])
    return np.abs(heights - reference["tip"][1:, 1]).max() / np.ptp(reference["tip"][:, 1])


def against_sofa() -> None:
    if not BEAM_FILE.is_file():
        print(f"The beam was not measured: {BEAM_FILE} is absent.")
        return
    variants = {"Beam": {}, "Beam without self-collision, as SOFA's is": {"self_collision": False}}
    for options in variants.values():
        assert tip_error(**options) < 0.02, "The beam is not accurate enough."
    beam(as_sofa=False)()
    theirs = peer("sofa_beam").get("beam")
    for label, options in variants.items():
        speedup(f"{label}, a step", mean_seconds(partial(beam, **options), RUNS) / BEAM_STEPS, theirs, at_least=12)
    ours = mean_seconds(partial(beam, as_sofa=False), RUNS) / BEAM_STEPS
    figure("Beam with the default material model and integrator, a step", ours, "s")


def scaling() -> None:
    """The same beam in finer cells. Means include the factorisation."""
    small, large = (tet_box((0, 0, 0), (1, 0.2, 0.2), cells) for cells in ((49, 9, 9), (100, 20, 20)))
    beam(small)()
    beam(large).world.step()  # Some loops are threaded, and so compiled, only in a large scene.
    gc.collect()  # Frees that beam, which would add to the peak.
    costs = [seconds(beam(mesh)) / BEAM_STEPS for mesh in (small, large)]
    figure(f"Beam of {len(large.tets):,} tets, a step", costs[1], "s")
    figure(f"That, over a step of {len(small.tets):,} tets", costs[1] / costs[0], "times", at_most=25)
    figure(f"Beam of {len(large.tets):,} tets, peak memory", peak_memory() / 1e9, "GB", at_most=2)


def main() -> None:
    if sys.argv[1:]:
        scaling()
    else:
        against_sofa()
        subprocess.run([sys.executable, __file__, "scaling"], check=True)


if __name__ == "__main__":
    run_and_exit(main)
