"""Particles and fluids meet a turning drum, and a paddle, where they really are."""

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, join, revolve
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

RADIUS, HALF_WIDTH, SPACING = 0.2, 0.05, 0.0125
CORNER = np.array([0.24, 0.08, 0.24])
# Its axle is the y axis.
_UPRIGHT = revolve(RADIUS * np.array([0, 1, 1, 0]), HALF_WIDTH * np.array([-1, -1, 1, 1]), 192, (0, 0, 0))
DRUM = Rotation.from_rotvec((np.pi / 2, 0, 0)).apply(_UPRIGHT[0]), _UPRIGHT[1]
_DIVIDER = np.array([[-0.22, -0.07, 0], [0.22, -0.07, 0], [0.22, 0.07, 0], [-0.22, 0.07, 0]])
DRUM_WITH_PADDLE = join(DRUM, (_DIVIDER, np.array([[0, 1, 2], [0, 2, 3]])))


def turned(points, turns):
    return Rotation.from_rotvec((0, 2 * np.pi * turns, 0)).apply(points)


def contents(kind, level=-0.08):
    """What fills the drum up to a level."""
    if kind in ("sand", "goo"):
        points = (np.indices((32, 8, 32)).reshape(3, -1).T + 0.5) * SPACING - (RADIUS, HALF_WIDTH, RADIUS)
        points = points[(np.hypot(points[:, 0], points[:, 2]) < RADIUS - SPACING / 2) & (points[:, 2] < level)]
        return ps.MpmBody(points, SPACING**3, ps.Sand() if kind == "sand" else ps.Goo())
    angles = np.linspace(-1, 1, 24) * np.arccos(-level / RADIUS)
    outline = 0.99 * np.array([(RADIUS * np.sin(a), y, -RADIUS * np.cos(a)) for a in angles for y in (-0.05, 0.05)])
    liquid = ps.Liquid(-CORNER, CORNER, resolution=24, viscosity=50 if kind == "honey" else 0)
    liquid.fill(outline, ConvexHull(outline).simplices)
    return liquid


def puff():
    smoke = ps.Smoke(-CORNER, CORNER, resolution=24, vorticity=0)
    return smoke, smoke.emit(*box((-0.06, -0.03, -0.16), (0.06, 0.03, -0.08)), temperature=0)


def turn(body, mesh, turns_a_second, *, frames, friction=0.0, gravity=(0, 0, -9.81)):
    world = ps.World(dt=1 / 24, gravity=gravity)
    world.add(body)
    drum = world.add(ps.Collider(*mesh, friction=friction))
    for frame in range(frames):
        drum.move_to(turned(mesh[0], turns_a_second * (frame + 1) / 24))
        world.step()
    return body


def speed(velocities):
    return np.sqrt((velocities**2).sum(axis=-1).mean())


def reach(body):
    return np.hypot(body.positions[:, 0], body.positions[:, 2]).max()


@pytest.mark.parametrize("kind", ["sand", "goo", "water"])
def test_a_smooth_drum_that_turns_leaves_its_contents_lying(kind):
    resting, turning = (turn(contents(kind), DRUM, rate, frames=8) for rate in (0, 2))
    assert speed(turning.velocities) < speed(resting.velocities) + 0.005 * 4 * np.pi * RADIUS
    assert turning.centre_of_mass == pytest.approx(resting.centre_of_mass, abs=0.01 * RADIUS)
    assert reach(turning) < RADIUS


def test_a_smooth_drum_that_turns_leaves_its_air_still():
    smoke = turn(puff()[0], DRUM, 2, frames=4)
    assert speed(smoke.velocities) < 0.005 * 4 * np.pi * RADIUS


@pytest.mark.parametrize("kind", ["sand", "goo", "honey"])
def test_a_rough_drum_carries_its_contents_up_its_side(kind):
    body = turn(contents(kind), DRUM, 0.5, frames=8, friction=1)
    x, _, z = body.centre_of_mass
    assert np.radians(35) < np.arctan2(-x, -z) < np.radians(60)  # The drum has turned by 60 degrees.
    assert reach(body) < RADIUS


@pytest.mark.parametrize("kind", ["sand", "goo", "water"])
def test_a_paddle_takes_everything_round_and_lets_nothing_through(kind):
    body = contents(kind, level=-0.02)
    count = len(body.positions)
    turn(body, DRUM_WITH_PADDLE, 3, frames=4, gravity=(0, 0, 0))
    assert len(body.positions) > 0.98 * count
    assert body.positions[:, 2].min() > 0
    assert reach(body) < RADIUS


def test_a_paddle_takes_smoke_round_alike_in_one_frame_and_in_many():
    centres, (vertices, triangles) = [], DRUM_WITH_PADDLE
    for frames in (1, 12):
        world, (smoke, source) = ps.World(dt=1 / 24 / frames), puff()
        world.add(smoke)
        drum = world.add(ps.Collider(vertices, triangles))
        world.step()
        source.enabled = False
        for frame in range(frames):
            halfway, end = (turned(vertices, (frame + share) / frames / 2) for share in (0.5, 1))
            drum.move_to(end, via=[halfway])
            world.step()
        centres.append(smoke.centre_of_mass)
    assert centres[0][2] > smoke.cell_size
    assert centres[0] == pytest.approx(centres[1], abs=smoke.cell_size)


def test_a_rigid_body_that_is_turned_from_outside_keeps_its_length_for_particles():
    """In straight lines its ends would pass at 0.14 m from the axle, short of the sand."""
    world = ps.World(dt=1 / 24, gravity=(0, 0, 0))
    blade = world.add(ps.RigidBody(*box((-0.2, -0.05, -0.01), (0.2, 0.05, 0.01))))
    points = np.indices((2, 2, 2)).reshape(3, -1).T * 0.01 + (0.12, 0, -0.13)
    sand = world.add(ps.MpmBody(points, 0.01**3, ps.Sand()))
    blade.active, pose = False, np.eye(4)
    pose[:3, :3] = turned(np.eye(3), 0.25).T
    blade.move_to(pose)
    world.step()
    assert speed(sand.velocities) > 0.5 * 12 * np.pi * 0.17
