import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pliant import solvers as ps
from pliant.solvers.core.steps import finished
from pliant.solvers.geometry.surfacing.particle_surface import surface_particles, surfacing
from pliant.solvers.geometry.triangles import area_vectors, components, cone_volumes, lengths


def lattice(*shape, jitter=0.0):
    points = np.indices(shape).reshape(3, -1).T + 0.5
    return points + np.random.default_rng(0).uniform(-jitter, jitter, points.shape)


def volume(vertices, triangles):
    return cone_volumes(vertices, triangles, vertices[0]).sum()


def shells(vertices, triangles):
    return components(len(vertices), triangles[:, :2].ravel(), triangles[:, 1:].ravel())


def assert_closed_manifold(vertices, triangles):
    start, end = triangles.ravel().astype(np.int64), triangles[:, [1, 2, 0]].ravel().astype(np.int64)
    forward, backward = start * len(vertices) + end, end * len(vertices) + start
    order = np.argsort(forward)
    assert (np.diff(forward[order]) > 0).all()
    assert np.array_equal(forward[order], np.sort(backward))
    # The triangles round each vertex make one fan.
    twins = order[np.searchsorted(forward[order], backward)]
    fans = components(len(start), np.arange(len(start)), twins - twins % 3 + (twins + 1) % 3)
    assert fans.max() + 1 == len(vertices)
    assert np.isfinite(vertices).all()


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 2, 2), (3, 3, 3), (16, 16, 16), (20, 20, 1), (30, 2, 2), (9, 1, 1)])
@pytest.mark.parametrize("jitter", [0.0, 0.3])
def test_blocks_sheets_and_threads_hold_their_volume(shape, jitter):
    points = 0.01 * lattice(*shape, jitter=jitter) + 0.123
    vertices, triangles, _ = surface_particles(points, 0.01)
    assert_closed_manifold(vertices, triangles)
    assert volume(vertices, triangles) == pytest.approx(len(points) * 1e-6, rel=0.02)


def test_a_sheet_one_particle_thick_stays_whole():
    vertices, triangles, _ = surface_particles(lattice(20, 20, 1), 1.0)
    assert len(vertices) - len(triangles) // 2 == 2


def test_a_ball_is_round():
    points = lattice(30, 30, 30, jitter=0.5) - 15
    vertices, _, _ = surface_particles(points[lengths(points) < 12], 1.0)
    assert np.abs(lengths(vertices) - 12).max() < 0.3


@pytest.mark.parametrize("depth", [8.0, 8.3])
def test_a_calm_pool_is_flat_and_meets_its_walls(depth):
    points = lattice(40, 40, 8, jitter=0.5)
    points[:, 2] *= depth / 8
    spacing = np.cbrt(depth / 8)
    vertices, triangles, _ = surface_particles(points, spacing, bounds=[(0, 0, 0), (40, 40, 20)])
    assert_closed_manifold(vertices, triangles)
    assert vertices.min(axis=0) == pytest.approx(0, abs=1e-9)
    assert vertices.max(axis=0)[:2] == pytest.approx(40)
    areas = area_vectors(vertices, triangles)
    on_wall = (vertices[triangles, 0] < 0.011).all(axis=1)
    assert -areas[on_wall, 0].sum() == pytest.approx(40 * depth, rel=0.02)
    assert (areas[on_wall, 0] < 1e-9).all()
    top = (np.abs(vertices[triangles, :2] - 20) < 19.999).all(axis=(1, 2)) & (vertices[triangles[:, 0], 2] > 4)
    tilt = np.degrees(np.arccos(np.clip(areas[top, 2] / lengths(areas[top]), -1, 1)))
    assert np.sqrt(np.mean(tilt**2)) < 1.5
    assert np.sqrt(np.mean((vertices[triangles[top], 2] - depth) ** 2)) < 0.06


def test_lost_volume_is_not_hidden():
    squeezed = lattice(20, 20, 30) * (1, 1, 0.7)
    vertices, _, _ = surface_particles(squeezed, 1.0, bounds=[(0, 0, 0), (20, 20, 40)])
    assert vertices[:, 2].max() < 21 + 1


def test_gaps_between_particles_are_filled_and_cavities_are_kept():
    points = lattice(20, 20, 20) - 10
    for radius, count in ((1.7, 1), (5, 2)):
        vertices, triangles, _ = surface_particles(points[lengths(points) > radius], 1.0)
        assert shells(vertices, triangles).max() + 1 == count


def test_lone_particles_become_droplets_with_their_own_velocity():
    points = np.vstack([lattice(8, 8, 8), [[4, 4, 12], [500, 0, 0]]])
    velocities = np.vstack([np.zeros((512, 3)), [[0, 0, 3], [7, 0, 0]]])
    vertices, triangles, motion = surface_particles(points, 1.0, velocities)
    assert shells(vertices, triangles).max() == 2
    for point, velocity in zip(points[-2:], velocities[-2:], strict=True):
        drop = lengths(vertices - point) < 1
        assert volume(vertices, triangles[drop[triangles[:, 0]]]) == pytest.approx(1)
        assert (motion[drop] == velocity).all()


def test_vertices_take_the_velocity_of_the_material():
    points = lattice(20, 20, 20) - 10
    vertices, _, motion = surface_particles(points, 1.0, np.cross((0, 0, 1), points) + 5)
    assert np.abs(motion - np.cross((0, 0, 1), vertices) - 5).max() < 1.5


def test_values_are_blended_or_taken_from_the_nearest_particle():
    points = np.vstack([lattice(20, 12, 12, jitter=0.3), [[40, 6, 6]]])
    side = np.where(points[:, 0] > 10, 7, 3).astype(np.int32)
    blended = {"place": np.hstack([points, points[:, :2]]).astype(np.float32), "mixed": side.astype(np.float32)}
    nearest = {"side": side, "owner": points}
    vertices, _, _, values = finished(
        surfacing(points, 1.0, None, bounds=None, smoothing=1, blended=blended, nearest=nearest)
    )
    assert np.abs(values["place"] - vertices[:, [0, 1, 2, 0, 1]]).max() < 1.5
    assert values["mixed"][vertices[:, 0] < 7] == pytest.approx(3)
    assert values["mixed"][vertices[:, 0] > 13] == pytest.approx(7)
    assert (np.abs(values["mixed"] - 5) < 1).any()
    assert values["side"].dtype == np.int32
    assert set(values["side"]) == {3, 7}
    least = np.min([lengths(vertices - point) for point in points], axis=0)
    assert lengths(values["owner"] - vertices) == pytest.approx(least, abs=1e-4)


def test_distance_costs_neither_memory_nor_precision():
    block, shift = lattice(12, 12, 12, jitter=0.4) / 1024, np.array([4096.0, -2048.0, 1024.0])
    near = surface_particles(block, 1 / 1024)[0]
    spray = np.random.default_rng(1).uniform(1e4, 2e4, (2000, 3))
    tracemalloc.start()
    vertices, _, _ = surface_particles(np.vstack([block + shift, block - shift, spray]), 1 / 1024)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6
    assert np.abs(vertices[: len(near)] - shift - near).max() < 1e-7


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(1, 3000), st.floats(0.5, 30), st.booleans())
def test_any_cloud_gives_a_closed_manifold(seed, count, side, walled):
    points = np.random.default_rng(seed).uniform(-side / 2, side / 2, (count, 3)).astype(np.float32)
    bounds = [[-side / 2] * 3, [side / 2] * 3] if walled else None
    vertices, triangles, motion = surface_particles(points, 1.0, points, bounds=bounds)
    assert_closed_manifold(vertices, triangles)
    assert volume(vertices, triangles) > 0
    assert np.isfinite(motion).all()
    assert (vertices.min(axis=0) < points.min(axis=0) + 2.5).all()
    assert np.abs(vertices).max() <= side / 2 + (1e-9 if walled else 4)


def test_no_particles_give_an_empty_mesh():
    assert [part.shape for part in surface_particles([], 1.0, [])] == [(0, 3)] * 3


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        (([[0, 0, np.nan]], 1), {}, "NaN"),
        (([[0, 0]], 1), {}, "shape"),
        (([[0, 0, 0]], 0), {}, "spacing"),
        (([[0, 0, 1e30]], 1), {}, "too far"),
        (([[0, 0, 0]], 1, [[0, 0, 0]] * 2), {}, "one for each"),
        (([[0, 0, 0]], 1), {"bounds": [(1, 1, 1), (0, 2, 2)]}, "not a box"),
    ],
)
def test_bad_input_is_named(arguments, options, words):
    with pytest.raises(ps.PliantError, match=words):
        surface_particles(*arguments, **options)
