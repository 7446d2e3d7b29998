"""Colliders move along arcs within a step."""

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, join, sphere
from pliant.solvers.scene.arc import traced_back
from scipy.spatial.transform import Rotation

FRACTIONS = (0.1, 0.5, 0.83)
DOOR, CUBE = box((0, -0.02, 0), (0.9, 0.02, 2)), box((0.9, -0.1, 0), (1.1, 0.1, 0.2))
BALL = sphere(0.3, segments=16)


def turned(points, angle, pivot=(0, 0, 0), axis=(0, 0, 1)):
    return Rotation.from_rotvec(angle * np.array(axis, float)).apply(points - pivot) + pivot


def gears(t):
    return np.vstack(
        [turned(BALL[0], 0.9 * t) + np.array([t, 0, 0]), turned(DOOR[0], -0.4 * t, axis=(1, 0, 0)), CUBE[0]]
    )


# The mesh, its true pose at a time in steps, and the first step at which poses alone tell the way.
MOTIONS = {
    "drum": (BALL, lambda t: turned(BALL[0], 2.9 * t), 0),
    "rolling wheel": (BALL, lambda t: turned(BALL[0], 0.8 * t) + np.array([0.24 * t, 0, 0]), 0),
    "door": (DOOR, lambda t: turned(DOOR[0], 0.7 * t), 0),
    "paddle on an arm": (CUBE, lambda t: turned(CUBE[0], 1.1 * t), 0),
    "screw": (DOOR, lambda t: turned(DOOR[0], 0.5 * t, (3, 1, 0)) + np.array([0, 0, 0.2 * t]), 0),
    "gears": (join(BALL, DOOR, CUBE), gears, 0),
    "ball on an arm": (BALL, lambda t: turned(BALL[0], 0.6 * t, (2, 0, 0)), 1),
    "door on a cart": (DOOR, lambda t: turned(DOOR[0], 0.7 * t) + np.array([0.3 * t, 0.1 * t, 0]), 1),
    "tumbling cube": (CUBE, lambda t: turned(CUBE[0], 0.5 * t, (1, 0, 0)) + np.array([0.3 * t, 0, 0]), 1),
}


def inside(corners, points):
    return (corners[0] - 1e-9 <= points).all() and (points <= corners[1] + 1e-9).all()


@pytest.mark.parametrize("via", [0, 1])
@pytest.mark.parametrize("name", MOTIONS)
def test_a_rigid_motion_is_followed_exactly_at_any_size_and_slant(name, via):
    (_, triangles), motion, first = MOTIONS[name]
    rng = np.random.default_rng(len(name))
    slant, size, place = Rotation.from_rotvec(rng.normal(size=3)), 10 ** rng.uniform(-2, 1), rng.normal(size=3)

    def pose(t):
        return size * slant.apply(motion(t)) + place

    collider = ps.Collider(pose(0), triangles)
    for step in range(3):
        collider.move_to(pose(step + 1), via=[pose(step + 0.5)] * via)
        for fraction in FRACTIONS:
            assert inside(collider.swept_box(0.1, 0.83), collider.vertices_at(fraction))
            if via or step >= first:
                assert collider.vertices_at(fraction) == pytest.approx(pose(step + fraction), abs=1e-8 * size)
        assert np.array_equal(collider.vertices_at(1), pose(step + 1))
        collider.end_step()


def test_whole_turns_are_made_through_poses_on_the_way():
    fan = ps.Collider(*DOOR)
    fan.move_to(DOOR[0], via=[turned(DOOR[0], 4 * np.pi * k / 6) for k in range(1, 6)])
    assert fan.moving
    assert fan.turn == pytest.approx(4 * np.pi)
    assert fan.travel == pytest.approx(4 * np.pi * 0.9, rel=0.02)
    assert fan.vertices_at(0.3) == pytest.approx(turned(DOOR[0], 1.2 * np.pi), abs=1e-9)


def test_a_translation_is_straight_to_the_last_bit():
    collider, target = ps.Collider(*BALL), np.add(BALL[0], (0.3, -7, 0.01))
    assert collider.vertices_at(0.3) is collider.vertices
    collider.move_to(target)
    assert collider.turn == 0
    assert np.array_equal(collider.vertices_at(0.3), (1 - 0.3) * BALL[0] + 0.3 * target)
    assert collider.swept_box(0, 0.5) == pytest.approx(np.array([[-0.3, -3.8, -0.3], [0.45, 0.3, 0.305]]))


def test_a_mesh_that_swells_as_it_turns_does_both_steadily():
    collider = ps.Collider(*BALL)
    collider.move_to(2 * turned(BALL[0], 1.5))
    assert collider.turn == pytest.approx(1.5)
    assert collider.vertices_at(0.4) == pytest.approx(1.4 * turned(BALL[0], 0.6), abs=1e-9)


def test_a_mesh_scaled_through_itself_does_not_turn():
    collider = ps.Collider(*CUBE)
    collider.move_to(CUBE[0] * (1, -1, 1))
    assert collider.turn == 0


@pytest.mark.parametrize("seed", range(8))
def test_a_deforming_skin_keeps_its_seams_its_still_vertices_and_its_box(seed):
    rng = np.random.default_rng(seed)
    vertices, triangles = BALL
    moved = turned(vertices, rng.uniform(0, 2.5), rng.normal(size=3)) + rng.normal(0, 0.03, vertices.shape)
    moved[:20] = vertices[:20]
    corners = triangles.ravel()
    soup = ps.Collider(vertices[corners], np.arange(len(corners)).reshape(-1, 3))
    soup.move_to(moved[corners])
    for fraction in FRACTIONS:
        places, welded = soup.vertices_at(fraction), np.zeros_like(vertices)
        welded[corners] = places
        is_loose = np.repeat((triangles < 20).all(axis=1), 3)
        assert np.array_equal(places[~is_loose], welded[corners][~is_loose])
        assert np.array_equal(places[corners < 20], vertices[corners][corners < 20])
        assert inside(soup.swept_box(fraction, fraction), places)


@pytest.mark.parametrize("via", [0, 1])
def test_a_restored_collider_takes_the_same_way(via):
    (_, triangles), pose, _ = MOTIONS["door on a cart"]
    collider, other = ps.Collider(pose(0), triangles), ps.Collider(*CUBE)
    collider.move_to(pose(1))
    collider.end_step()
    collider.move_to(pose(2), via=[pose(1.4)] * via)
    other.restore(collider.state())
    assert np.array_equal(other.vertices_at(0.3), collider.vertices_at(0.3))
    other.restore({key: collider.state()[key] for key in ("vertices", "target", "triangles")})
    assert other.turn == pytest.approx(0.7)


def test_a_pose_on_the_way_must_fit_the_mesh():
    with pytest.raises(ps.PliantError, match="8 vertices and was moved to 4"):
        ps.Collider(*CUBE).move_to(CUBE[0], via=[CUBE[0][:4]])


def test_velocities_are_along_the_tangents():
    door = ps.Collider(*DOOR)
    door.move_to(turned(DOOR[0], 2))
    assert door.velocities_at(0.25) == pytest.approx(np.cross((0, 0, 2), turned(DOOR[0], 0.5)), abs=1e-6)


def test_a_spinning_surface_is_traced_back_without_swelling():
    moves = np.cross((0, 0, 0.8), BALL[0]) + np.array([0.5, 0, 0.1])
    before = traced_back(BALL[0], moves, lambda: np.zeros(len(moves), np.int32))
    assert before == pytest.approx(turned(BALL[0], -0.8) - (0.5, 0, 0.1), abs=2e-4)
