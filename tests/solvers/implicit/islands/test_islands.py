"""Bodies that do not touch are solved apart, and a run goes on bit for bit from any moment."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box
from pliant.solvers.implicit.islands import scheduler
from soft_scenes import brick, grid, run, run_checked, world_of


def floor():
    return ps.Collider(*grid(60, 2))


def thrown(body, velocity):
    body.velocities = velocity
    return body


DISTANT = {
    "soft": lambda: thrown(brick((9, 0, 0.4), (0.05, 0.04, 0.03), young=1e7), (0, 1, -6)),
    "rigid": lambda: ps.RigidBody(*box((9, 0, 0.1), (9.2, 0.3, 0.2))),
}


@pytest.mark.parametrize("is_first", [False, True], ids=["added last", "added first"])
@pytest.mark.parametrize("kind", DISTANT)
def test_a_distant_body_changes_no_bit_of_the_motion(kind, is_first):
    def motion(*others):
        near = [thrown(brick((0, 0, 0.15)), (0.5, 0, -1)), brick((0.1, 0.03, 0.45), (0.15, 0.2, 0.1))]
        run(world_of(*([*others, *near] if is_first else [*near, *others]), floor()), 14)
        return [body.positions.tobytes() + body.velocities.tobytes() for body in near]

    assert motion(DISTANT[kind]()) == motion()


def test_islands_that_meet_unexpectedly_are_retaken(monkeypatch):
    """A collider strikes one body into another, within a step that both begin at rest."""
    retaken, restore = [], scheduler._Saved.restore
    monkeypatch.setattr(scheduler._Saved, "restore", lambda saved: retaken.append(restore(saved)))
    struck, other = brick((0, 0, 0), young=2e7), brick((0.55, 0.02, 0.01), young=2e7)
    bat = ps.Collider(*box((-0.4, -1, -1), (-0.16, 1, 1)))
    world = world_of(struck, other, bat)
    run_checked(world, 1, lambda: bat.move_to(bat.vertices + np.array([0.4, 0, 0])))
    assert retaken and other.momentum[0] > 5 * other.mass and not world.notices
    assert other.momentum[2] + struck.momentum[2] == pytest.approx(-2 * other.mass * 9.81 * world.dt, abs=struck.mass)


@pytest.mark.parametrize("cause", ["force", "velocity", "gravity", "floor sinks", "hit"])
def test_a_still_island_dozes_and_wakes(cause):
    body, ground = brick((0, 0, 0.0901), stiffness_damping=0.02), floor()
    world = world_of(body, ground, dt=0.1)
    run(world, 15)
    assert world.stats["substeps"] == 1
    rested = body.positions.copy()
    match cause:
        case "force":
            body.add_force((10 * body.mass, 0, 0))
        case "velocity":
            body.velocities = (0, 0, 1)
        case "gravity":
            world.gravity = (0, 0, 3)
        case "floor sinks":
            ground.move_to(ground.vertices - [0, 0, 0.02])
        case "hit":
            world.add(thrown(brick((-0.4, 0, 0.12)), (4, 0, 0)))
    world.step()
    assert world.stats["substeps"] >= 6 and np.abs(body.positions - rested).max() > 0.01


def pile(world):
    """With enough vertices for the search to be shared by threads."""
    for k in range(5):
        world.add(brick((0.04 * k, 0.03 * (k % 2), 0.07 + 0.13 * k), (0.4, 0.3, 0.12), cells=(12, 9, 2)))


def tangle(world):
    world.add(brick((0, 0, 0.06)))
    world.add(brick((0.05, 0.03, 0.19), (0.2, 0.2, 0.15)))


def impact(world):
    world.dt = 1 / 120
    world.add(thrown(brick((0, 0, 0.185), young=2e6), (1, 0, -4)))


SCENES, PAUSE, TOTAL = {scene.__name__: scene for scene in (pile, tangle, impact)}, 3, 5


def build(name):
    world = world_of(floor())
    SCENES[name](world)
    return world


def advanced(world, steps):
    for _ in range(steps):
        (ground,) = world.things(ps.Collider)
        ground.move_to(ground.vertices + world.dt * np.array([0.1, 0, 0.02]))
        world.step()
    return world.state()


def differing(state, other):
    assert set(state) == set(other)
    return [key for key in state if state[key].tobytes() != other[key].tobytes()]


@pytest.fixture(scope="module")
def histories():
    worlds = {name: build(name) for name in SCENES}
    return {name: [advanced(world, 1) for _ in range(TOTAL)] for name, world in worlds.items()}


def test_the_pause_falls_in_the_middle_of_things(histories):
    paused = {name: states[PAUSE - 1] for name, states in histories.items()}
    assert len(paused["pile"]["ImplicitSolver/islands/surfaces/keys"]) > 100
    assert len(paused["tangle"]["ImplicitSolver/islands/tangled"]) == 2
    assert paused["impact"]["ImplicitSolver/islands/paces"][0, 0] < 1 / 120


@pytest.mark.parametrize("name", SCENES)
def test_a_run_resumes_bit_for_bit_in_a_new_world_and_in_one_that_has_run_on(name, histories):
    world, states = build(name), histories[name]
    for pause in (PAUSE, 1):
        world.restore(states[pause - 1])
        assert differing(advanced(world, TOTAL - pause), states[-1]) == []


def test_another_thread_count_gives_the_same_bits(histories, tmp_path):
    import numba

    support = Path(__file__).resolve().parents[3] / "support"
    environment = os.environ | {"NUMBA_NUM_THREADS": "1" if numba.get_num_threads() > 1 else "2"}
    environment["PYTHONPATH"] = os.pathsep.join([str(support), *filter(None, [os.environ.get("PYTHONPATH")])])
    subprocess.run([sys.executable, __file__, tmp_path], env=environment, check=True)
    for name, states in histories.items():
        assert differing(dict(np.load(tmp_path / f"{name}.npz")), states[-1]) == []


if __name__ == "__main__":
    for scene in SCENES:
        np.savez(f"{sys.argv[1]}/{scene}.npz", **advanced(build(scene), TOTAL))
