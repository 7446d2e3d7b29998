"""Pins, goals and the mouse behave alike on nodes and on particles."""

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, tet_box
from scipy.spatial.transform import Rotation

JELLY = ps.Elastic(1e5, 0.3, 1000, damping=20)
CORNERS = (0, 0, 0), (0.1, 0.1, 0.1)
MAKERS = {
    "nodes": lambda: ps.FemBody(tet_box(*CORNERS, (3, 3, 3)), JELLY),
    "particles": lambda: ps.MpmBody(ps.sample_volume(*box(*CORNERS), 0.0125), 0.0125**3, JELLY),
}


@pytest.fixture(params=MAKERS)
def build(request):
    def build(gravity=(0, 0, 0)):
        world = ps.World(gravity=gravity)
        return world, world.add(MAKERS[request.param]())

    return build


def run(world, steps):
    for _ in range(steps):
        world.step()


def test_pins_take_a_mask_and_follow_a_target_each(build):
    world, body = build()
    top = body.positions[:, 2] > 0.08
    body.pin(top)
    assert np.array_equal(body.pinned, np.flatnonzero(top))
    start = body.positions[top]
    for step in range(1, 31):
        body.set_targets(start + np.array([0.002 * min(step, 10), 0, 0]))
        world.step()
    assert body.positions[top] - start == pytest.approx(np.tile([0.02, 0, 0], (len(start), 1)), abs=5e-4)


def test_a_goal_of_half_strength_sags_as_a_spring_of_3_hz(build):
    world, body = build(gravity=(0, 0, -9.81))
    start = body.centre_of_mass
    body.set_goal(0.5)
    run(world, 200)
    assert (start - body.centre_of_mass)[2] == pytest.approx(9.81 / (6 * np.pi) ** 2, rel=0.03)


def test_a_drag_resumes_bit_for_bit_and_arrives(build):
    (world, body), (other_world, other) = build(), build()
    start = body.centre_of_mass
    body.grab(start)
    body.drag_to(start + np.array([0.05, 0, 0]))
    run(world, 3)
    other_world.restore(world.state())
    run(world, 50)
    run(other_world, 50)
    assert np.array_equal(body.positions, other.positions)
    assert body.centre_of_mass - start == pytest.approx((0.05, 0, 0), abs=2e-3)


def test_two_ends_that_are_twisted_each_keep_their_width(build):
    world, body = build()
    points = body.positions
    body.pin(np.abs(points[:, 2] - 0.05) > 0.035)
    ends = points[body.pinned] - 0.05

    def twisted(angle):
        return Rotation.from_rotvec(np.outer(np.sign(ends[:, 2]), (0, 0, angle))).apply(ends) + 0.05

    body.set_targets(twisted(0.2))
    assert body.targets.at(0.5, body.pinned) == pytest.approx(twisted(0.1), abs=1e-9)
    world.step()
    body.set_targets(twisted(0.5))
    state, midway = world.state(), body.targets.at(0.5)
    world.step()
    world.restore(state)
    assert np.array_equal(body.targets.at(0.5), midway)
    assert midway[body.pinned] == pytest.approx(twisted(0.35), abs=1e-9)
