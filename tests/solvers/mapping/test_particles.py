import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry import primitives
from scipy.spatial.transform import Rotation

SPACING = 0.1
BALL = primitives.sphere(segments=48)
POINTS = BALL[0]


@pytest.fixture(scope="module")
def particles():
    return ps.sample_volume(*BALL, SPACING)


@pytest.mark.parametrize("stretch", [0.0, 0.3, 5.0])
def test_affine_motion_is_exact(particles, stretch):
    matrix = np.eye(3) + stretch * np.random.default_rng(0).normal(size=(3, 3))
    skin = ps.ParticleMapping(particles, POINTS)
    moved = particles @ matrix + 1000
    assert skin.apply(moved) == pytest.approx(POINTS @ matrix + 1000, abs=1e-9, rel=0)
    skin.refit(moved)
    assert skin.apply(moved) == pytest.approx(POINTS @ matrix + 1000, abs=1e-9, rel=0)
    assert skin.interpolate(particles @ matrix) == pytest.approx(POINTS @ matrix, abs=1e-9)


def test_a_twist_is_followed_smoothly(particles):
    def twist(points):
        return Rotation.from_rotvec(points * (0, 0, 0.8)).apply(points)

    angles = np.linspace(0, np.pi, 2000)
    line = np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)])
    error = ps.ParticleMapping(particles, line).apply(twist(particles)) - twist(line)
    assert np.abs(error).max() < 0.15 * SPACING
    assert np.abs(np.diff(error, axis=0)).max() / angles[1] < 0.1


def test_the_transpose_keeps_work_force_and_torque(particles):
    random = np.random.default_rng(1)
    forces, motion = random.normal(size=POINTS.shape), random.normal(size=particles.shape)
    skin = ps.ParticleMapping(particles, POINTS)
    inward = skin.apply_transpose(forces)
    assert np.vdot(inward, motion) == pytest.approx(np.vdot(forces, skin.apply(particles + motion) - POINTS))
    assert inward.sum(axis=0) == pytest.approx(forces.sum(axis=0))
    assert np.cross(particles, inward).sum(axis=0) == pytest.approx(np.cross(POINTS, forces).sum(axis=0))


def test_points_by_a_cut_go_with_one_side(particles):
    parted = particles + np.outer(np.sign(particles[:, 0]), (1, 0, 0))
    skin = ps.ParticleMapping(particles, POINTS)
    skin.refit(parted)
    moves = skin.apply(parted) - POINTS
    assert np.abs(moves) == pytest.approx(np.tile((1, 0, 0), (len(POINTS), 1)), abs=0.2 * SPACING)
    assert (moves[:, 0] * POINTS[:, 0] > -SPACING).all()


def test_scattered_particles_throw_no_point_away(particles):
    scattered = np.random.default_rng(2).uniform(-5, 5, particles.shape)
    skin = ps.ParticleMapping(particles, POINTS)
    skin.refit(scattered)
    assert np.abs(skin.apply(scattered)).max() < 5 + 3 * SPACING


def test_the_mesh_shrinks_onto_what_is_left(particles):
    left = np.flatnonzero(particles[:, 2] > 0)
    positions = np.vstack([particles[left] + 3, [[99, 99, 99]]])
    skin = ps.ParticleMapping(particles, POINTS)
    skin.refit(positions, ids=[*left, len(particles) + 5])
    result = skin.apply(positions) - 3
    assert result[POINTS[:, 2] > 0] == pytest.approx(POINTS[POINTS[:, 2] > 0], abs=1e-9)
    assert result[:, 2].min() > -4 * SPACING
    skin.refit(np.zeros((0, 3)), ids=[])
    assert np.ptp(skin.apply(np.zeros((0, 3))), axis=0).max() == 0


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 1, 1), (6, 6, 1)])
def test_flat_particles_keep_the_rest_pose(shape):
    particles = np.indices(shape).reshape(3, -1).T * 0.3
    assert ps.ParticleMapping(particles, POINTS).apply(particles + 2) == pytest.approx(POINTS + 2)


def test_the_wrong_count_is_named(particles):
    with pytest.raises(ps.PliantError, match="shape"):
        ps.ParticleMapping(particles, POINTS).apply(particles[1:])
