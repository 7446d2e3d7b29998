import io
import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from pliant import solvers as ps


@pytest.fixture
def busy_scene(block, sheet):
    """Three materials, pins, a field and a moving blade. Gives the world and a function that steps it."""

    def build():
        world = ps.World()
        world.add(sheet())
        world.add(ps.ForceField(kind="vortex", strength=1))
        blade = world.add(sheet(axis=0, at=0.03, size=0.05))
        muscle = world.add(block(ps.Muscle(3e4, 0.3, 1000, damping=2), (0, 0, 0), (0.06, 0.06, 0.06), jitter=0.2))
        muscle.pin([0, 1])
        muscle.set_actuation([0.1])
        sand = world.add(block(ps.Sand(), (0, 0, 0.07), (0.06, 0.06, 0.11), jitter=0.2))
        world.add(block(ps.Snow(), (0.07, 0, 0.02), (0.11, 0.06, 0.12))).velocities = (-1, 0, 0)

        def step(count):
            for _ in range(count):
                if round(world.time * 100) % 4 < 2:
                    blade.move_to(np.add(blade.vertices, (0, 0.01, 0)))
                if round(world.time * 100) % 5 == 2:
                    sand.add_particles([[0.02, 0.02, 0.2]], (0, 0, -2))
                world.step()
            return [body.positions.tobytes() + body.velocities.tobytes() for body in world.things(ps.MpmBody)]

        return world, step

    return build


@pytest.mark.parametrize("pause", [5, 7])
def test_a_restored_run_goes_on_bit_for_bit(busy_scene, pause):
    world, step = busy_scene()
    step(pause)
    file = io.BytesIO()
    np.savez(file, **world.state())
    expected = step(7)
    other, other_step = busy_scene()
    other.restore(np.load(io.BytesIO(file.getvalue())))
    assert other_step(7) == expected
    world.reset()
    assert step(pause + 7) == expected


def test_one_thread_and_two_agree():
    script = """
import hashlib, numba, numpy as np
from pliant import solvers as ps
for threads in (1, 2):
    numba.set_num_threads(threads)
    world = ps.World()
    world.add(ps.Collider([[-9, -9, 0], [9, -9, 0], [0, 9, 0]], [[0, 1, 2]]))
    points = np.random.default_rng(0).random((8000, 3)) * (0.5, 0.4, 0.04)  # Flat, so that threads share its contacts.
    sand = world.add(ps.MpmBody(points, 1e-6, ps.Sand()))
    sand.velocities = (2, 0, -2)
    for _ in range(5):
        world.step()
    print(hashlib.sha256(sand.positions.tobytes()).hexdigest())
"""
    environment = os.environ | {"NUMBA_NUM_THREADS": "2"}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    one, two = result.stdout.split()
    assert one == two


def test_a_scene_shifted_a_kilometre_is_the_same(block, sheet, jelly, run, measured):
    results = []
    for shift in (np.zeros(3), np.array([1000.0, -1000.0, 1000.0])):
        world, floor = ps.World(cell_size=0.02), sheet()
        world.add(ps.Collider(floor.vertices + shift, floor.triangles))
        body = world.add(block(jelly, (0, 0, 0.03), (0.08, 0.08, 0.11), jitter=0.2))
        body.positions += shift
        body.velocities = (0.3, 1e-3, 0)
        run(world, 0.3)
        results.append(body.positions - shift)
    error = np.abs(results[0] - results[1]).max() / 0.02
    measured("MPM scene shifted by a kilometre: greatest difference, of a cell", 100 * error, "%", at_most=1)


def peak_bytes(*bodies, steps=1):
    tracemalloc.start()
    world = ps.World()
    for body in bodies:
        world.add(body)
    for _ in range(steps):
        world.step()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_memory_follows_the_particles_and_not_the_space_between_them(block, jelly):
    def pair(distance):
        body = block(jelly, (0, 0, 0), (0.16, 0.16, 0.16))
        body.add_particles(body.positions + distance)
        return body

    peak_bytes(pair(0.32))
    assert peak_bytes(pair(100)) < 1.1 * peak_bytes(pair(0.32))


def test_a_long_fall_takes_no_more_memory_than_a_short_one(block):
    def falling():
        body = block(ps.Sand(), (0, 0, 0), (0.06, 0.06, 0.06))
        body.velocities = (0, 0, -30)
        return body

    peak_bytes(falling(), steps=20)  # Loads the kernels.
    assert peak_bytes(falling(), steps=20) < 1.5 * peak_bytes(falling(), steps=2)
