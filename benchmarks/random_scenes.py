"""Seeded random scenes of soft bodies, rigid bodies and robots, judged on every frame by an independent checker.

The scenes and the rules are in tests/support/scene_trials. A single seed prints every frame, and goes on past a fault.
"""

import argparse
import os
import pickle
import signal
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import SHARED_DATA, figure, group, run_and_exit

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "support"))

from scene_trials.checker import ENERGY_SHARE, OVERLAP, Fault
from scene_trials.crossings import why_toolkit_cannot_run
from scene_trials.generator import random_scene
from scene_trials.trial import CAUSES, Verdict, run_trial

WARM_UP_SEED = 221  # A small scene with every kind of body, so that no trial pays for compiling.
WARM_UP_LIMIT = 900  # CPU seconds
ONE_THREAD = dict.fromkeys(("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def seed_list(text: str) -> list[int]:
    seeds = []
    for item in text.split(","):
        first, _, last = item.partition(":")
        seeds += range(int(first), int(last) if last else int(first) + 1)
    if not seeds:
        raise ValueError(text)
    return seeds


def serve(options: argparse.Namespace) -> None:
    """A worker: answers each pickled seed on its input with a pickled line and verdict."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    signal.setitimer(signal.ITIMER_PROF, WARM_UP_LIMIT)
    run_trial(random_scene(WARM_UP_SEED))
    while (seed := pickle.load(sys.stdin.buffer)) is not None:
        # A trial minds its limit between iterations. This signal ends the process where compiled code never returns.
        signal.setitimer(signal.ITIMER_PROF, 2 * options.limit + 10)
        pickle.dump(run_trial(random_scene(seed, options.meshes), time_limit=options.limit), answers)
        answers.flush()


def run_share(seeds: list[int], options: argparse.Namespace) -> list[Verdict]:
    """Takes seeds from the shared list for as long as there are any, and replaces a worker that dies."""
    verdicts, worker = [], None
    while True:
        try:
            seed = seeds.pop(0)
        except IndexError:
            break
        if worker is None:
            command = [sys.executable, __file__, *sys.argv[1:], "--worker"]
            worker = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | ONE_THREAD
            )
        try:
            pickle.dump(seed, worker.stdin)
            worker.stdin.flush()
            verdict = pickle.load(worker.stdout)
        except (EOFError, BrokenPipeError):
            late = worker.wait() == -signal.SIGPROF
            fault = Fault("time limit" if late else "error", 0, f"its process ended with status {worker.returncode}")
            verdict, worker = Verdict([fault], [], 0, 2 * options.limit if late else 0.0, 0.0), None
        print(f"{seed}: {random_scene(seed, options.meshes)}: {verdict.seconds:.1f} s: {verdict}\n", end="", flush=True)
        verdicts.append(verdict)
    if worker is not None:
        worker.communicate(pickle.dumps(None))
    return verdicts


def run_many(options: argparse.Namespace) -> None:
    waiting = list(options.seeds)
    with ThreadPoolExecutor(options.jobs) as pool:
        shares = [pool.submit(run_share, waiting, options) for _ in range(options.jobs)]
    verdicts = [verdict for share in shares for verdict in share.result()]
    group(
        "Random scenes",
        f"2 to 30 bodies, {'primitives and real meshes' if options.meshes else 'primitives only'}, at default settings "
        f"on one thread. A scene passes if no soft\nsurface crosses, rigid shapes overlap by at most {OVERLAP:.1%}, "
        f"nothing tunnels, energy never rises by {ENERGY_SHARE:.0%},\nand all comes to rest within "
        f"{options.limit:g} CPU seconds. It stops at its first faulty frame.",
    )
    figure("Scenes", len(verdicts))
    figure("Scenes that pass", sum(not verdict.faults for verdict in verdicts), at_least=len(verdicts))
    causes = Counter(fault.cause for verdict in verdicts for fault in verdict.faults)
    for cause in CAUSES:
        figure(f"Failed: {cause}", causes[cause])
    figure("Scenes with a notice", sum(bool(verdict.notices) for verdict in verdicts))
    figure("CPU time in all", sum(verdict.seconds for verdict in verdicts), "s")
    figure("Of that, the checker's", sum(verdict.checking_seconds for verdict in verdicts), "s")


def run_one(options: argparse.Namespace) -> None:
    scene, frames = random_scene(options.seeds[0], options.meshes), []
    print(f"{scene.seed}: {scene}")
    print(f"Falls in {scene.fall_time:.3g} s, and must rest by {scene.longest_duration:.3g} s.", end=" ")
    print("Colliders move from {:.3g} to {:.3g} s.".format(*scene.motion) if scene.motion[1] else "No collider moves.")
    for piece in scene.pieces:
        material = f", {piece.young:.2g} Pa, {piece.tets} tets" if piece.tets else ""
        print(f"  {piece.name}: {piece.size:.3g} m, {piece.density:.0f} kg/m³{material}")
    print("frame  energy, J   gain, %  depth, %  speed, m/s  restless  stats")

    def watch(world, checker) -> None:
        numbers = (
            f"{checker.energy:10.5g} {100 * checker.gain:9.3f} {100 * checker.depth:9.4f} {checker.top_speed:11.3g}"
        )
        print(f"{checker.frame:5} {numbers} {len(checker.restless()):9}  {world.stats}", flush=True)
        if options.sheet:
            frames.append(checker.surfaces)

    verdict = run_trial(scene, time_limit=options.limit, stop_at_fault=False, watch=watch)
    print(f"{verdict.seconds:.1f} s, {verdict.checking_seconds:.1f} of them the checker's: {verdict}")
    if frames:
        from scene_trials.contact_sheet import draw_contact_sheet

        draw_contact_sheet(options.sheet, scene, frames)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=seed_list, default="0:200", help="such as 7, 0:200 (the default) or 3,10:20")
    parser.add_argument("--jobs", type=int, default=2, help="processes, of one thread each (default: 2)")
    parser.add_argument("--limit", type=float, default=120, help="CPU seconds after which a scene fails (default: 120)")
    parser.add_argument("--primitives", action="store_true", help="leave out the real meshes, as the tests do")
    parser.add_argument("--sheet", type=Path, metavar="PNG", help="draw a single seed's frames")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.jobs < 1 or not options.limit > 0:
        parser.error("--jobs and --limit must be above zero.")
    if options.sheet and len(options.seeds) > 1:
        parser.error("--sheet draws one scene. Give a single seed.")
    folder = SHARED_DATA / "meshes"
    options.meshes = folder if folder.is_dir() and not options.primitives else None
    if options.worker:
        serve(options)
    elif reason := why_toolkit_cannot_run():
        raise SystemExit(f"No scene can be checked: {reason}Try the other Blender, with tools/run.py's --bpy.")
    elif len(options.seeds) == 1:
        run_one(options)
    else:
        run_many(options)


if __name__ == "__main__":
    run_and_exit(main)
