"""The checker of random scenes catches planted faults, and lets their innocent twins pass. No world is stepped."""

from types import SimpleNamespace

import numpy as np
import pytest
from scene_trials import shapes
from scene_trials.checker import Checker, Subject
from scene_trials.crossings import CrossingFinder, overlap_depths, why_toolkit_cannot_run
from scipy.spatial.transform import Rotation

DT, GRAVITY = 0.02, 10.0
SCALES = pytest.mark.parametrize("scale", [0.01, 1.0, 10.0])


@pytest.fixture(autouse=True)
def toolkit():
    if reason := why_toolkit_cannot_run():
        pytest.skip(reason)


class Puppet:
    """A body of 1 kg, or a collider, that is wherever a test puts it."""

    mass, elastic_energy = 1.0, 0.0

    def __init__(self, mesh, place):
        self.vertices, self.triangles = mesh[0].copy(), mesh[1]
        self.centre_of_mass, self.momentum = np.array(place, float), np.zeros(3)

    @property
    def kinetic_energy(self):
        return self.momentum @ self.momentum / 2

    def surface(self):
        return self.vertices + self.centre_of_mass, self.triangles


def subject(name, mesh, place=(0, 0, 0), scale=1.0, **traits):
    puppet = Puppet((scale * mesh[0], mesh[1]), scale * np.array(place))
    return Subject(name, puppet, np.ptp(puppet.vertices, axis=0).max(), **traits)


def cube(name, place, scale=1.0, **traits):
    return subject(name, shapes.box((1, 1, 1)), place, scale, **traits)


def ball(name, place, scale=1.0, **traits):
    return subject(name, shapes.primitive("ball", 0, 12), place, scale, **traits)


def floor(side=100.0, scale=1.0):
    return subject("floor", shapes.sheet(side), scale=scale, solid=False)


def checker_of(bodies, colliders=()):
    return Checker(list(bodies), list(colliders), dt=DT, gravity=GRAVITY, rest_time=10 * DT)


def put(checker, moved, place, velocity=(0, 0, 0)):
    moved.thing.centre_of_mass, moved.thing.momentum = np.array(place, float), np.array(velocity, float)
    checker.check()
    return set(checker.faults)


@SCALES
@pytest.mark.parametrize("other", ["soft", "rigid", "collider"])
def test_the_slightest_crossing_of_a_soft_surface_is_caught(other, scale):
    soft, below = ball("jelly", (0.1, 0.2, 2), scale, soft=True), cube("base", (0, 0, 0.5), scale, soft=other == "soft")
    checker = checker_of([soft], [below]) if other == "collider" else checker_of([soft, below])
    assert not put(checker, soft, scale * np.array([0.1, 0.2, 1.5 + 1e-6]))
    assert put(checker, soft, scale * np.array([0.1, 0.2, 1.5 - 1e-6])) == {"crossing"}
    assert checker.faults["crossing"].frame == 2
    assert "jelly and base" in checker.faults["crossing"].detail
    assert checker.depth == pytest.approx(1e-6, rel=1e-3)


def test_a_body_that_crosses_itself_is_caught_but_not_where_it_did_at_rest():
    (vertices, triangles), count = shapes.primitive("ball", 0, 24), len(shapes.primitive("ball", 0, 24)[0])
    mesh = np.vstack([vertices, vertices + np.array([0.9, 0.03, 0.02])]), np.vstack([triangles, triangles + count])
    twins = subject("twins", mesh, (0, 0, 5), soft=True)
    checker = checker_of([twins])
    twins.thing.vertices[count:, 1] += 0.02
    assert not put(checker, twins, (0, 0, 5))
    twins.thing.vertices[vertices[:, 2].argmax()] = (-0.05, 0.02, -0.7)
    assert put(checker, twins, (0, 0, 5)) == {"crossing"}
    assert "twins and itself" in checker.faults["crossing"].detail


def test_triangles_in_one_plane_do_not_cross():
    vertices, triangles = shapes.revolved([(radius, 0) for radius in range(6)], 8)
    finder = CrossingFinder(vertices, triangles, np.arange(len(vertices)))
    for turn in Rotation.from_rotvec(np.random.default_rng(0).normal(size=(30, 3))):
        assert not len(finder.crossings(turn.apply(vertices) + 0.3)[2])


@SCALES
@pytest.mark.parametrize("contact", ["face on sheet", "corner on face", "edge on edge", "face on face"])
def test_rigid_things_may_overlap_by_a_thousandth(contact, scale):
    upper, lower, height = cube("upper", (0, 0, 5), scale), cube("lower", (0, 0.01, -0.5), scale), 0.5
    if contact == "face on sheet":
        lower = floor(scale=scale)
    elif contact == "corner on face":
        upper.thing.vertices = Rotation.from_rotvec([0.6, 0.5, 0.1]).apply(upper.thing.vertices)
        height = -upper.thing.vertices[:, 2].min() / scale
    elif contact == "edge on edge":
        upper.thing.vertices = Rotation.from_euler("x", 45, degrees=True).apply(upper.thing.vertices)
        lower.thing.vertices = Rotation.from_euler("y", 45, degrees=True).apply(lower.thing.vertices)
        height = 2**0.5 - 0.5
    checker = checker_of([upper], [lower])
    assert not put(checker, upper, (0, 0, scale * (height - 0.9e-3)))
    assert checker.depth == pytest.approx(0.9e-3, rel=1e-6)
    assert put(checker, upper, (0, 0, scale * (height - 1.1e-3))) == {"overlap"}


def test_depths_agree_with_the_toolkit_on_which_triangles_cross():
    pairs = np.random.default_rng(1).normal(size=(200, 2, 3, 3))
    finder = CrossingFinder(pairs[0].reshape(6, 3), np.arange(6).reshape(2, 3), np.arange(6))
    crossed = [len(finder.crossings(pair.reshape(6, 3))[2]) > 0 for pair in pairs]
    assert 20 < sum(crossed) < 180
    assert ((overlap_depths(pairs[:, 0], pairs[:, 1]) > 0) == crossed).all()


@SCALES
@pytest.mark.parametrize("wall", ["sheet", "slab", "body"])
def test_a_body_that_goes_through_a_wall_is_caught(wall, scale):
    bullet = ball("bullet", (0.3, 0.1, 12), scale, soft=wall == "sheet")
    mesh = shapes.sheet(40) if wall == "sheet" else shapes.box((40, 40, 1))
    target = subject("wall", mesh, (0, 0, 10), scale, solid=wall != "sheet")
    checker = checker_of([bullet, target]) if wall == "body" else checker_of([bullet], [target])
    assert put(checker, bullet, scale * np.array([0.3, 0.1, 8])) == {"tunnelling"}
    assert checker.faults["tunnelling"].detail == "bullet went through wall"


def test_a_wall_that_sweeps_through_a_body_is_caught():
    wall = floor()
    assert put(checker_of([ball("ball", (0.3, 0, 2))], [wall]), wall, (0, 0, 4)) == {"tunnelling"}


def test_a_body_that_could_have_gone_round_or_was_carried_passes():
    bullet = ball("bullet", (0.3, 0.1, 2))
    assert not put(checker_of([bullet], [floor(side=2.5)]), bullet, (0.3, 0.1, -2))
    rider, lift = ball("rider", (0.3, 0.1, 10.6)), subject("lift", shapes.sheet(40), (0, 0, 10), solid=False)
    checker = checker_of([rider], [lift])
    lift.thing.centre_of_mass[2] -= 3
    assert not put(checker, rider, (0.3, 0.1, 7.6))


def test_a_body_inside_another_is_caught_but_not_one_in_its_hollow():
    small = ball("small", (0, 0, 20), 0.2)
    ring = subject("ring", shapes.primitive("torus", 1, 12), (0, 0, 0.2), 5.0, soft=True)
    checker = checker_of([small, ring])
    assert not put(checker, small, (0, 0, 1))
    assert put(checker, small, (1.7, 0, 1)) == {"tunnelling"}
    assert checker.faults["tunnelling"].detail == "small is inside ring"


@pytest.mark.parametrize(("gain", "faults"), [(0.0, set()), (1e-3, {"energy"})])
def test_energy_that_creeps_in_during_a_fall_is_caught(gain, faults):
    body = cube("cube", (0, 0, 10))
    checker = checker_of([body], [floor()])
    for frame in range(1, 30):
        drop = GRAVITY * (frame * DT) ** 2 / 2
        put(checker, body, (0, 0, 10 - drop), (0, 0, -np.sqrt(2 * GRAVITY * (drop + 10 * gain * frame))))
    assert set(checker.faults) == faults


def test_energy_that_was_lost_may_not_come_back():
    body = cube("cube", (0, 0, 10), soft=True)
    checker = checker_of([body], [floor()])
    assert not put(checker, body, (0, 0, 1))
    body.thing.elastic_energy = 2.0
    assert put(checker, body, (0, 0, 1)) == {"energy"}


@pytest.mark.parametrize(("speed", "faults"), [(2, set()), (10, {"energy"})])
def test_a_bat_gives_no_more_than_it_can(speed, faults):
    body, bat = ball("ball", (0, 0, 1)), cube("bat", (-1.2, 0, 1))
    checker = checker_of([body], [bat])
    bat.thing.centre_of_mass[0] += 1.0 * DT
    assert put(checker, body, (speed * DT, 0, 1), (speed, 0, 0)) == faults


def test_a_position_that_is_not_a_number_is_caught():
    body = cube("cube", (0, 0, 1), soft=True)
    assert put(checker_of([body], [floor()]), body, (0, 0, np.nan)) == {"not finite"}


MOTIONS = {
    "still": SimpleNamespace(step=lambda frame: 0, speed=0, rests=(True, True)),
    "shaking": SimpleNamespace(step=lambda frame: 1e-3 * (frame % 2), speed=0, rests=(False, False)),
    "rolling": SimpleNamespace(step=lambda frame: frame * DT, speed=1, rests=(False, True)),
    "spinning, or shaking in time with the frames": SimpleNamespace(
        step=lambda frame: 0, speed=0.1, rests=(False, True)
    ),
}


@pytest.mark.parametrize("rolls", [False, True])
@pytest.mark.parametrize("name", MOTIONS)
def test_only_a_still_body_or_a_coasting_round_one_rests(name, rolls):
    motion, body = MOTIONS[name], ball("ball", (0, 0, 0.5), rolls=rolls)
    body.thing.momentum[0] = motion.speed
    checker = checker_of([body], [floor()])
    assert checker.restless()
    for frame in range(1, 13):
        assert not put(checker, body, (motion.step(frame), 0, 0.5), (motion.speed, 0, 0))
    assert (not checker.restless()) == motion.rests[rolls]


@pytest.mark.parametrize(("speeds", "rests"), [((2, 1.9), True), ((2, 1), False), ((1.9, 2), False)])
def test_a_coasting_ball_may_slow_a_little_and_may_not_speed_up(speeds, rests):
    body = ball("ball", (0, 0, 0.5), rolls=True)
    checker = checker_of([body], [floor()])
    for speed in np.linspace(*speeds, 10):
        put(checker, body, body.thing.centre_of_mass + np.array([speed * DT, 0, 0]), (speed, 0, 0))
    assert (not checker.restless()) == rests
