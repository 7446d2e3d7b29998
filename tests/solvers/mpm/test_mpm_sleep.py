"""A bed that sleeps answers everything as one that is kept awake does."""

import io

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry import primitives
from pliant.solvers.mpm import sleep

SNOW, SAND = ps.Snow(young=2e4), ps.Sand(young=3e4)
LENGTH, WIDTH, DEPTH = 0.96, 0.04, 0.04


class Bed:
    """A long trough of particles with an end wall of its own, and a boot above it."""

    def __init__(self, material):
        self.world = world = ps.World(dt=0.02)
        self.trough = world.add(ps.Collider(*primitives.box((0, 0, 0), (2, WIDTH, 1)), friction=0.3))
        self.wall = world.add(ps.Collider(*primitives.box((LENGTH, -1, -1), (LENGTH + 0.2, 1, 1))))
        self.boot = world.add(ps.Collider(*primitives.box((0.1, -1, 0.2), (0.16, 1, 0.3))))
        points = ps.sample_volume(*primitives.box((0, 0, 0), (LENGTH, WIDTH, DEPTH)), 0.01)
        self.body = world.add(ps.MpmBody(points, 1e-6, material))

    def run(self, steps, each=lambda bed: None):
        for _ in range(steps):
            each(self)
            self.world.step()

    @property
    def asleep(self):
        record = self.body._particles.rest
        return 0.0 if record is None else record.is_asleep.mean()


@pytest.fixture(scope="module")
def settled():
    """settled(material) gives a bed that has fallen asleep."""
    states = {}

    def make(material):
        bed = Bed(material)
        if material not in states:
            bed.run(40)
            assert bed.asleep == 1
            states[material] = bed.world.state()
        bed.world.restore(states[material])
        return bed

    return make


def tread(bed):
    bed.boot.move_to(bed.boot.vertices - (0, 0, 0.018))


def drop_sand(bed):
    points = ps.sample_volume(*primitives.box((0.4, 0, 0.06), (0.46, WIDTH, 0.1)), 0.01)
    bed.world.add(ps.MpmBody(points, 1e-6, SAND)).velocities = (0, 0, -1)


def dig(bed):
    x, _, z = bed.body.positions.T
    bed.body.remove_particles((np.abs(x - 0.5) < 0.1) & (z < 0.03))


EVENTS = {
    "wall removed": lambda bed: bed.world.remove(bed.wall),
    "wall replaced": lambda bed: bed.wall.replace(np.add(bed.wall.vertices, (0.3, 0, 0)), bed.wall.triangles),
    "wall ignored": lambda bed: bed.world.set_touching(bed.body, bed.wall, False),
    "gravity": lambda bed: setattr(bed.world, "gravity", (9, 0, -3)),
    "field": lambda bed: bed.world.add(ps.ForceField(kind="vortex", strength=30)),
    "kick": lambda bed: setattr(bed.body, "velocities", (0, 0, 0.8)),
    "dug": dig,
    "added": lambda bed: bed.body.add_particles([(0.5, 0.02, 0.075)]),
    "other body": drop_sand,
    "ball": lambda bed: bed.world.add(ps.RigidBody(*primitives.sphere(0.015, centre=(0.5, 0.02, 0.1)), density=8000)),
}


@pytest.mark.parametrize("event", EVENTS)
def test_a_sleeping_bed_answers_as_an_awake_one(settled, monkeypatch, event):
    results = []
    for travel in (sleep.STIRRING_TRAVEL, -1):
        bed = settled(SAND)
        monkeypatch.setattr(sleep, "STIRRING_TRAVEL", travel)
        bed.run(1)
        EVENTS[event](bed)
        start = bed.body.positions.copy()
        bed.run(7)
        results.append(bed.body.positions - start)
        monkeypatch.undo()
    moved = np.linalg.norm(results[1], axis=1).max()
    assert moved > 1e-3
    assert np.linalg.norm(results[0] - results[1], axis=1).max() < 0.05 * moved


@pytest.mark.parametrize("material", [SNOW, SAND])
def test_a_boot_wakes_only_what_is_near_and_leaves_the_same_print(settled, monkeypatch, material):
    bed, awake = settled(material), settled(material)
    start = bed.body.positions.copy()
    bed.run(10, tread)
    assert 0.3 < bed.asleep < 0.9
    monkeypatch.setattr(sleep, "STIRRING_TRAVEL", -1)
    awake.run(10, tread)
    assert awake.asleep == 0 and np.abs(awake.body.positions - start).max() > 0.01
    assert np.abs(bed.body.positions - awake.body.positions).max() < 1e-3
    assert bed.boot.contact_force[2] == pytest.approx(awake.boot.contact_force[2], rel=0.03)


def test_colliders_still_bear_a_sleeping_bed(settled):
    bed = settled(SAND)
    bed.run(1)
    assert bed.asleep == 1 and not bed.body.velocities.any()
    assert bed.body.contact_force == pytest.approx((0, 0, 9.81 * bed.body.mass), abs=0.05 * bed.body.mass)
    on_wall = bed.world.contacts(bed.wall, bed.body)
    assert on_wall.forces[:, 0].sum() > 0 and on_wall.points[:, 0] == pytest.approx(LENGTH, abs=2e-3)


@pytest.mark.parametrize("pause", [3, 9])
def test_a_bed_that_partly_sleeps_is_restored_bit_for_bit(settled, pause):
    def tread_and_pour(bed):
        tread(bed)
        bed.body.add_particles([(0.3, 0.02, 0.09)], (0, 0, -1))

    bed, other, file = settled(SAND), Bed(SAND), io.BytesIO()
    bed.run(pause, tread_and_pour)
    assert 0 < bed.asleep < 1
    np.savez(file, **bed.world.state())
    other.world.restore(np.load(io.BytesIO(file.getvalue())))
    for each in (bed, other):
        each.run(10 - pause, tread_and_pour)
        each.run(3)
    assert bed.body.positions.tobytes() == other.body.positions.tobytes()
    assert bed.trough.contact_force.tobytes() == other.trough.contact_force.tobytes()
