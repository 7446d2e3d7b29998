"""The promises that hold for every solver. A new solver adds a scene to SCENES."""

import os
import subprocess
import sys

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.core.world import STATE_VERSION
from pliant.solvers.geometry.primitives import box, tet_box

PAUSE, TOTAL = 4, 8


def soft_scene(world):
    """Big enough for threads, with friction, plasticity, a tie, pins and an impact under way at the pause."""
    slab = world.add(
        ps.FemBody(tet_box((0, 0, 0), (0.4, 0.4, 0.2), (16, 16, 8)), ps.Elastic(2e5, 0.4, 1000, damping=1))
    )
    clay = world.add(ps.FemBody(tet_box((0.1, 0.1, 0.23), (0.2, 0.2, 0.3), (3, 3, 3)), ps.Plastic(yield_stress=2e3)))
    flap = world.add(ps.FemBody(tet_box((0.4, 0, 0.1), (0.6, 0.1, 0.2), (2, 1, 1)), ps.Muscle(1e5, 0.3, 1000)))
    clay.velocities = (0.5, 0, -1)
    flap.pin([8])
    flap.pin_strength = 0.5
    flap.set_actuation([0.2])
    world.add(ps.Attachment(slab, flap, [(0.4, 0.05, 0.15)]))


def particle_scene(world):
    world.add(ps.MpmBody(0.2 * np.random.default_rng(0).random((8000, 3)), 1e-6, ps.Sand())).velocities = (1, 0, -1)


def rigid_scene(world):
    world.add(ps.RigidBody(*box((0, 0, 0.02), (0.1, 0.2, 0.1)))).angular_velocity = (3, 2, 1)
    world.add(ps.RigidBody(*box((0.02, 0, 0.15), (0.1, 0.1, 0.2)))).velocity = (0, 0, -2)


def liquid_scene(world):
    world.add(ps.Liquid((0, 0, -0.1), (0.4, 0.4, 0.3), resolution=16)).fill(*box((0, 0, 0.02), (0.2, 0.4, 0.2)))


def smoke_scene(world):
    world.add(ps.Smoke((0, 0, -0.1), (0.4, 0.4, 0.3), resolution=16)).emit(*box((0.1, 0.1, 0.05), (0.2, 0.2, 0.1)))


def coupled_scene(world):
    liquid_scene(world)
    smoke_scene(world)
    jelly = ps.Elastic(3e4, 0.4, 600)
    world.add(ps.FemBody(tet_box((0.05, 0.02, 0.15), (0.15, 0.12, 0.25), (8, 8, 8)), jelly))
    world.add(ps.RigidBody(*box((0.05, 0.125, 0.15), (0.15, 0.22, 0.25)), density=600)).velocity = (0, 0.5, 0)
    world.add(ps.MpmBody(ps.sample_volume(*box((0.05, 0.23, 0.15), (0.15, 0.33, 0.25)), 0.0125), 0.0125**3, jelly))


SCENES = {
    scene.__name__: scene
    for scene in (soft_scene, particle_scene, rigid_scene, liquid_scene, smoke_scene, coupled_scene)
}
FLOOR = np.array([[-9.0, -9, 0], [9, -9, 0], [0, 9, 0]])


def build(name):
    world = ps.World()
    world.add(ps.Collider(FLOOR, [[0, 1, 2]]))
    SCENES[name](world)
    return world


def run(world, steps):
    for _ in range(steps):
        world.things(ps.Collider)[0].move_to(FLOOR + (world.time + world.dt) * np.array([0.3, 0, 0.1]))
        world.step()
    return world.state()


def assert_identical(state, other):
    assert set(state) == set(other)
    assert [name for name in state if state[name].tobytes() != other[name].tobytes()] == []


@pytest.mark.parametrize("name", SCENES)
def test_reset_replays_identically(name):
    world = build(name)
    first = run(world, TOTAL)
    world.reset()
    assert world.time == 0
    assert_identical(run(world, TOTAL), first)


@pytest.mark.parametrize("name", SCENES)
def test_restore_in_a_new_process_goes_on_bit_for_bit_at_another_thread_count(name, tmp_path):
    import numba

    world = build(name)
    np.savez(tmp_path / "paused.npz", **run(world, PAUSE))
    threads = "1" if numba.get_num_threads() > 1 else "2"
    environment = os.environ | {"NUMBA_NUM_THREADS": threads, "OPENBLAS_NUM_THREADS": threads}
    expected = run(world, TOTAL - PAUSE)
    subprocess.run([sys.executable, __file__, name, tmp_path], env=environment, check=True)
    assert_identical(dict(np.load(tmp_path / "finished.npz")), expected)


def test_a_result_does_not_depend_on_what_the_process_ran_before():
    script = """
import sys
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import tet_box
material = ps.Elastic(1e5, 0.3, 1000, stiffness_damping=0.004)
for cells in map(int, sys.argv[1:]):
    world = ps.World()
    body = world.add(ps.FemBody(tet_box((0, 0, 0), (1, 1, 1), (cells,) * 3), material))
    body.velocities = body.positions[:, ::-1]
    for _ in range(3):
        world.step()
print(body.positions.tobytes().hex())
"""
    later, alone = (subprocess.check_output([sys.executable, "-c", script, *cells]) for cells in (["2", "8"], ["8"]))
    assert alone == later


def test_a_state_of_another_scene_is_refused_and_changes_nothing():
    def world_with(cells):
        world = ps.World()
        world.add(ps.FemBody(tet_box((0, 0, 0), (1, 1, 1), cells), ps.Elastic(1e5, 0.3, 1000)))
        world.step()
        return world

    world = world_with((1, 1, 1))
    before = world.state()
    for state, words in [
        (world_with((2, 1, 1)).state(), "other things"),
        (ps.World().state(), "other things"),
        (before | {"version": np.array(STATE_VERSION + 1)}, "newer Pliant"),
        ({}, "not a world's state"),
    ]:
        with pytest.raises(ps.PliantError, match=words):
            world.restore(state)
        assert_identical(world.state(), before)


def test_a_step_takes_at_least_the_substeps_asked_for():
    world = ps.World(dt=0.1, substeps=7, integrator="backward_euler")
    body = world.add(ps.FemBody(tet_box((0, 0, 0), (1, 1, 1), (1, 1, 1)), ps.Elastic(1e5, 0.3, 1000)))
    world.step()
    assert world.stats["substeps"] == 7
    assert body.centre_of_mass[2] == pytest.approx(0.5 - 9.81 * 0.1**2 * 8 / 14)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (lambda: ps.World(dt=0), "above zero"),
        (lambda: ps.World(tolerance=0), "above zero"),
        (lambda: ps.World(substeps=1.5), "whole number"),
        (lambda: ps.World(gravity=(0, -9.81)), "three numbers"),
        (lambda: ps.World(integrator="verlet"), "bdf2"),
        (lambda: ps.World(substeps=10**9).step(), "past the limit"),
        (lambda: setattr(ps.World(), "gravty", 0), "gravty"),
        (lambda: ps.World().add("cube"), "cannot be added"),
        (lambda: ps.Collider(FLOOR, [[0, 1, 3]]), "out of range"),
        (lambda: ps.Collider(FLOOR * np.nan, [[0, 1, 2]]), "NaN"),
        (lambda: ps.Collider(FLOOR, [[0, 1, 2]]).move_to(FLOOR[:2]), "topology"),
    ],
)
def test_bad_input_is_named(fault, words):
    with pytest.raises(ps.PliantError, match=words):
        fault()


if __name__ == "__main__":
    restored = build(sys.argv[1])
    restored.restore(np.load(f"{sys.argv[2]}/paused.npz"))
    np.savez(f"{sys.argv[2]}/finished.npz", **run(restored, TOTAL - PAUSE))
