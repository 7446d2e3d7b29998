import os
import re
import subprocess
import sys

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.core import system_memory
from pliant.solvers.fluid.grid.mac_grid import MacGrid
from pliant.solvers.geometry.primitives import box, sphere

KINDS = ["Liquid", "Smoke"]
BALL = sphere(0.15, centre=(0.7, 0.5, 0.3), segments=12)


def busy_scene(kind):
    world = ps.World(dt=1 / 24)
    options = {"viscosity": 2, "surface_tension": 1, "transfer": "flip"} if kind == "Liquid" else {"viscosity": 0.002}
    fluid = world.add(getattr(ps, kind)((0, 0, 0), (1, 1, 1), resolution=16, **options))
    if kind == "Liquid":
        fluid.fill(*box((0, 0, 0), (0.5, 1, 0.5)))
    fluid.emit(*sphere(0.12, centre=(0.3, 0.5, 0.8)), velocity=(1, 0, -1))
    fluid.drain(*box((0.8, 0.8, 0), (1, 1, 0.3)))
    fluid.set_side("-y", "open")
    world.add(ps.ForceField("turbulence", strength=3))
    return world, fluid, world.add(ps.Collider(*BALL))


def play(world, fluid, ball, frames):
    for frame in frames:
        ball.move_to(BALL[0] + (0, 0.04 * min(frame, 6), 0))
        if frame == 2:
            fluid.grab((0.3, 0.5, 0.2))
        if frame > 2:
            fluid.drag_to((0.3, 0.5 + 0.03 * frame, 0.2))
        world.step()
    return {name: value.tobytes() for name, value in world.state().items()}


@pytest.mark.parametrize("kind", KINDS)
def test_restore_and_reset_go_on_bit_for_bit(kind):
    scene = world, _, _ = busy_scene(kind)
    play(*scene, range(4))
    middle = world.state()
    end = play(*scene, range(4, 10))
    fresh = busy_scene(kind)
    for each in (fresh, scene):
        each[0].restore(middle)
        assert play(*each, range(4, 10)) == end
    world.reset()
    assert play(*scene, range(10)) == end


def test_freeing_fields_as_a_large_grid_does_changes_nothing(monkeypatch):
    kept = busy_scene("Liquid")
    monkeypatch.setattr("pliant.solvers.fluid.liquid.fields._LARGE", 0)
    freed = busy_scene("Liquid")
    assert play(*kept, range(5)) == play(*freed, range(5)) and np.array_equal(kept[1].pressure, freed[1].pressure)


def test_the_result_is_the_same_on_one_thread_and_three():
    script = """
import hashlib, numba
from pliant import solvers as ps
from pliant.solvers.fluid.grid.mac_grid import MacGrid
from pliant.solvers.geometry.primitives import box
for threads in (1, 3):
    numba.set_num_threads(threads)
    world = ps.World(dt=1 / 24)
    world.add(ps.Liquid((0, 0, 0), (2, 2, 2), resolution=56)).fill(*box((0, 0, 0), (1, 2, 1.5)))
    world.add(ps.Smoke((0, 0, 0), (2, 2, 2), resolution=48)).emit(*box((0, 0, 0), (1, 1, 1)))
    for _ in range(3):
        world.step()
    print(hashlib.sha256(b"".join(value.tobytes() for value in world.state().values())).hexdigest())
"""
    environment = os.environ | {"NUMBA_NUM_THREADS": "3", "OMP_WAIT_POLICY": "passive"}
    run = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    one, three = run.stdout.split()
    assert one == three


def calm(kind):
    world = ps.World(dt=0.02, gravity=(0, 0, 0))
    fluid = world.add(getattr(ps, kind)((0, 0, 0), (1, 1, 1), resolution=16))
    (fluid.fill if kind == "Liquid" else fluid.emit)(*sphere(0.2, centre=(0.5, 0.5, 0.5)))
    return world, fluid


@pytest.mark.parametrize("kind", KINDS)
def test_the_mouse_stirs(kind):
    world, fluid = calm(kind)
    with pytest.raises(ps.PliantError, match="not being held"):
        fluid.drag_to((0, 0, 0))
    fluid.grab((0.5, 0.5, 0.5))
    for step in range(1, 6):
        fluid.drag_to((0.5, 0.5 + 0.02 * step, 0.5))
        world.step()
    fluid.release()
    world.step()
    x, y, z = fluid.momentum / fluid.mass
    assert 0.1 < y < 1 and max(abs(x), abs(z)) < 0.3 * y


def test_a_force_field_accelerates_liquid_and_swirls_smoke(run):
    world, liquid = calm("Liquid")
    world.add(ps.ForceField("wind", strength=2))
    run(world, 10)
    assert liquid.momentum / liquid.mass == pytest.approx([0, 0, 0.4], abs=0.02)
    world, gas = calm("Smoke")
    pose = np.eye(4)
    pose[:3, 3] = 0.5
    world.add(ps.ForceField("vortex", strength=2, pose=pose))
    run(world, 10)
    assert gas.velocities[12, 8, 8, 1] * gas.velocities[3, 7, 8, 1] < -0.005


@pytest.mark.parametrize("kind", KINDS)
def test_an_inactive_domain_waits(kind, run):
    world, fluid = calm(kind)
    world.gravity, fluid.active = (0, 0, -9.81), False
    run(world, 3)
    assert not fluid.momentum.any()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("mesh", "words"),
    [
        (box((2, 2, 2), (3, 3, 3)), "Tap is outside"),
        (sphere(0.5, centre=(1.4, 1.4, 1.4)), "Tap is outside"),
        (sphere(0.02, centre=(0.5, 0.5, 0.5)), "Tap is smaller or thinner than a cell"),
    ],
)
def test_a_source_that_would_do_nothing_is_named(kind, mesh, words):
    world = ps.World()
    fluid = world.add(getattr(ps, kind)((0, 0, 0), (1, 1, 1), resolution=16))
    fluid.emit(*mesh, name="Tap")
    world.step()
    assert [notice.startswith(words) for notice in world.notices] == [True]
    with pytest.raises(ps.PliantError, match="Tap has no faces"):
        fluid.emit(np.zeros((3, 3)), np.zeros((0, 3), int), name="Tap")
    if kind == "Liquid":
        with pytest.raises(ps.PliantError, match=words):
            fluid.fill(*mesh, name="Tap")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"resolution": 5000}, "Lower its resolution"),
        ({"resolution": 1e300}, "Lower its resolution"),
        ({"resolution": 2.5}, "whole number"),
        ({"upper": (1, 0, 1)}, "no volume"),
        ({"rotation": 2 * np.eye(3)}, "rotation"),
        ({"viscosity": -1}, "viscosity"),
    ],
)
def test_bad_settings_are_refused(kind, options, words):
    with pytest.raises(ps.PliantError, match=words):
        getattr(ps, kind)(**{"lower": (0, 0, 0), "upper": (1, 1, 1), "resolution": 8} | options)


@pytest.mark.parametrize("upper", [(1, 1, 1), (8, 5, 4.6), (100, 100, 0.01)])
def test_too_many_cells_are_refused_with_the_highest_resolution_that_fits(upper):
    with pytest.raises(ps.PliantError, match="make the box smaller") as refusal:
        MacGrid((0, 0, 0), upper, 10**6, None, "Pool")
    finest = int(re.search(r"resolution to ([\d,]+)", str(refusal.value))[1].replace(",", ""))
    assert max(MacGrid((0, 0, 0), upper, finest, None, "Pool").counts) == finest
    with pytest.raises(ps.PliantError, match=f"resolution to {finest:,}"):
        MacGrid((0, 0, 0), upper, finest + 1, None, "Pool")


def test_more_than_the_computers_memory_is_refused(monkeypatch):
    monkeypatch.setattr(system_memory, "bounds", lambda: [system_memory.Bound(2e9, 0)])
    with pytest.raises(ps.PliantError, match="GB of memory, and this computer has 2 GB"):
        ps.Smoke((0, 0, 0), (1, 1, 1), resolution=300)


def test_misuse_is_refused(tank):
    world, liquid = tank((1, 1, 1), (1, 1, 0.5), resolution=8)
    with pytest.raises(ps.PliantError, match="not all inside"):
        liquid.positions = liquid.positions + 1
    with pytest.raises(ps.PliantError, match="slide along itself"):
        liquid.set_side("+x", "closed", velocity=(1, 0, 0))
    with pytest.raises(ps.PliantError, match="other things"):
        world.restore(tank((1, 1, 1), (1, 1, 0.5), resolution=12)[0].state())
    liquid.surface_tension = 1e15
    with pytest.raises(ps.PliantError, match="substeps"):
        world.step()
    liquid.surface_tension, liquid.velocities = 0, (1e30, 0, 0)
    with pytest.raises(ps.PliantError, match="blew up"):
        world.step()


def test_particles_keep_their_order_and_overlapping_fills_count_once(tank, run):
    world, liquid = tank((1, 1, 1), (1, 1, 0.5), resolution=16)
    liquid.fill(*box((0, 0, 0.25), (1, 1, 0.75)))
    assert liquid.mass == pytest.approx(750)
    liquid.positions = shuffled = np.random.default_rng(0).permutation(liquid.positions)
    run(world, 8)
    assert liquid.positions == pytest.approx(shuffled, abs=1e-4)
