"""Work that would not fit is refused before the memory is taken."""

import math
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.core import limits, memory, system_memory
from pliant.solvers.geometry.primitives import box, sphere, tet_box

CUBE = (0, 0, 0), (1, 1, 1)


@pytest.fixture
def computer(monkeypatch):
    """Pretends that the computer has that many bytes, with none in use."""
    monkeypatch.setattr(memory, "_least_used", {})
    return lambda size: monkeypatch.setattr(system_memory, "bounds", lambda: [system_memory.Bound(size, 0)])


@contextmanager
def refused(words, *, taking):
    tracemalloc.start()
    try:
        with pytest.raises(ps.PliantError, match=words):
            yield
        assert tracemalloc.get_traced_memory()[1] < taking
    finally:
        tracemalloc.stop()


def test_the_system_says_what_it_has_and_what_is_in_use():
    before = next(system_memory.bounds())
    held = np.ones(100_000_000, np.uint8)
    assert 5e8 < before.limit < 1e14 and 0 < system_memory.free() <= before.limit
    assert next(system_memory.bounds()).used - before.used == pytest.approx(held.nbytes, rel=0.5)


@pytest.mark.parametrize(
    ("groups", "files", "limit"),
    [
        ("0::/farm/job", {"farm/job/memory.max": "max", "farm/memory.max": "4000", "other/memory.max": "1"}, 4000),
        ("0::/", {"memory.max": "5000"}, 5000),
        ("5:cpu:/a\n4:blkio,memory:/docker/f00", {"memory/memory.limit_in_bytes": "6000", "a/memory.max": "1"}, 6000),
        ("0::/job", {"job/memory.max": "max"}, math.inf),
        ("", {}, math.inf),
    ],
)
def test_a_containers_limit_is_found(tmp_path, groups, files, limit):
    for name, text in [("proc/self/cgroup", groups), *((f"sys/fs/cgroup/{k}", v) for k, v in files.items())]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert system_memory.cgroup_limit(tmp_path) == limit


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a ulimit on memory.")
def test_a_ulimit_counts():
    script = (
        "import resource; from pliant.solvers.core import memory, system_memory\n"
        "resource.setrlimit(resource.RLIMIT_AS, (2**40, 2**40))\n"
        "resource.setrlimit(resource.RLIMIT_AS, (int([*system_memory.bounds()][2].used + 3e8), 2**40))\n"
        "print(memory.shortage(2e8), memory.shortage(4e8))"
    )
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert said.startswith("None about 400 MB of memory, and this process, under its ulimit, has")


def test_the_user_may_say_how_much_there_is(monkeypatch, computer):
    computer(1e9)
    monkeypatch.setenv("PLIANT_MEMORY_GB", "64")
    assert memory.shortage(6e10) is None and "PLIANT_MEMORY_GB has 64 GB" in memory.shortage(7e10)
    monkeypatch.setenv("PLIANT_MEMORY_GB", "lots")
    with pytest.raises(ps.PliantError, match="PLIANT_MEMORY_GB is 'lots'"):
        memory.room()


def test_bodies_of_every_kind_are_judged_together(computer):
    bodies = [
        ps.Smoke(*CUBE, resolution=32),
        ps.MpmBody(np.zeros((40_000, 3)), 1e-6, ps.Elastic(1e5, 0.3, 1000)),
        ps.FemBody(tet_box(*CUBE, (9, 9, 9)), ps.Elastic(1e5, 0.3, 1000)),
        ps.Liquid(*CUBE, resolution=96),
    ]
    computer(0.99 * sum(body.memory_needed() for body in bodies))
    world = ps.World()
    for body in bodies[:-1]:
        world.add(body)
    with pytest.raises(ps.PliantError, match=r"With Liquid, the world would need about .* MB of memory"):
        world.add(bodies[-1])
    world.remove(bodies[0])
    world.add(bodies[-1]).fill(*box((0, 0, 0), (0.33, 0.33, 0.33)))
    with pytest.raises(ps.PliantError, match="With Liquid, the world would need"):
        world.step()
    assert world.time == 0


@pytest.mark.parametrize(
    "work",
    [
        lambda: ps.tetrahedralize(*sphere(), target_tets=2_000_000),
        lambda: ps.sample_volume(*box(*CUBE), 0.004),
        lambda: ps.Smoke(*CUBE, resolution=200),
        lambda: ps.Liquid(*CUBE, resolution=128).fill(*box(*CUBE)),
    ],
)
def test_one_thing_too_large_is_refused_before_it_is_made(computer, work):
    computer(1e9)
    with refused("GB of memory, and this computer has 1 GB", taking=5e7):
        work()


def test_particles_that_are_added_later_are_judged(computer):
    body = ps.MpmBody(np.zeros((0, 3)), 1e-6, ps.Sand())
    computer(2.5e7)
    with pytest.raises(ps.PliantError, match="MB of memory"):
        for _ in range(10):
            body.add_particles(np.zeros((50_000, 3)))
    assert body.particle_count >= 100_000


@pytest.mark.parametrize(("count", "words"), [(400_000, "past the limit"), (100_000, "GB of memory")])
def test_scattered_particles_are_refused_at_once_and_stay_as_they_were(computer, count, words):
    computer(1e9 if "memory" in words else 1e11)
    points = np.random.default_rng(0).uniform(0, 1000, (count, 3))
    world = ps.World()
    body = world.add(ps.MpmBody(points, 1e-6, ps.Sand()))
    with refused(f"{words}.*scattered", taking=3e8):
        world.step()
    assert np.array_equal(body.positions, points)


@pytest.mark.parametrize("method", ["fill", "emit"])
@pytest.mark.parametrize(("size", "words"), [(1e11, "past the limit"), (2e8, "MB of memory|GB of memory")])
def test_too_much_liquid_is_refused_before_it_is_sampled(monkeypatch, computer, method, size, words):
    computer(size)
    monkeypatch.setattr("pliant.solvers.fluid.liquid.body.MAX_PARTICLES", 1_500_000 if size > 1e9 else 10**8)
    liquid = ps.Liquid(*CUBE, resolution=80)
    monkeypatch.setattr("pliant.solvers.fluid.boundaries.region.SampledRegion", None)
    with pytest.raises(ps.PliantError, match=words):
        getattr(liquid, method)(*sphere(0.5, centre=(0.5, 0.5, 0.5)))
    assert liquid.particle_count == 0


def test_a_world_holds_only_so_many_bodies(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BODIES", 3)
    world = ps.World()
    world.add(ps.Collider(*box(*CUBE)))
    bodies = [world.add(ps.RigidBody(*box(*CUBE))) for _ in range(3)]
    with pytest.raises(ps.PliantError, match="4 bodies in one world is past the limit of 3"):
        world.add(ps.RigidBody(*box(*CUBE)))
    world.remove(bodies[0])
    assert world.add(ps.RigidBody(*box(*CUBE))).is_in_a_world


def test_an_allocation_that_fails_in_a_step_is_explained(monkeypatch):
    world = ps.World()
    monkeypatch.setattr(world.add(ps.Collider(*box(*CUBE))), "end_step", lambda: np.empty(2**60, np.uint8))
    with pytest.raises(ps.PliantError, match="ran out of memory"):
        world.step()
