"""What a second thread gains, under the thread pool that Numba has in Blender and under OpenMP."""

import json
import os
import subprocess
import sys
from functools import partial

from _scenes import BEAM_FILE, beam, collapsing_water, falling_block
from harness import blenders_pool, figure, not_measured, pool, run_and_exit, seconds_by_threads

SCENES = {"MPM block": partial(falling_block, model="neohookean"), "Dam break": collapsing_water}
SCENES |= {"Beam": beam} if BEAM_FILE.is_file() else {}
TURNS = 5


def step_seconds(name: str) -> list[float]:
    """The mean seconds of a step on one thread and on two."""
    warm_up = SCENES[name]()
    warm_up()
    return [mean / warm_up.steps for mean in seconds_by_threads(SCENES[name], TURNS)]


def measure_under(wanted: str, **variables: str) -> None:
    """A process keeps the pool that it starts with, so each pool gets its own."""
    environment = os.environ | {"NUMBA_NUM_THREADS": "2"} | variables
    output = subprocess.run([sys.executable, __file__, "child"], env=environment, check=True, stdout=subprocess.PIPE)
    result = json.loads(next(line for line in output.stdout.splitlines() if line.startswith(b'{"')))
    if result["pool"] != wanted:
        not_measured(f"Under {wanted}, in whose place Numba took {result['pool']}")
        return
    for name, (one, two) in result["seconds"].items():
        least = 1.7 if wanted == blenders_pool() and name != "Beam" else None
        figure(f"{name} under {wanted}, a step on two threads", two, "s")
        figure(f"{name} under {wanted}, gain over one thread", one / two, "times", at_least=least)


def main() -> None:
    if sys.argv[1:]:
        print(json.dumps({"pool": pool(), "seconds": {name: step_seconds(name) for name in SCENES}}), flush=True)
    else:
        measure_under(blenders_pool())
        measure_under("OpenMP", NUMBA_THREADING_LAYER_PRIORITY="omp tbb workqueue")


if __name__ == "__main__":
    run_and_exit(main)
