import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pliant import solvers as ps
from pliant.solvers.core.steps import finished
from pliant.solvers.geometry.surfacing import particle_surface
from pliant.solvers.geometry.surfacing.particle_surface import surface_particles, surfacing
from pliant.solvers.geometry.triangles import area_vectors, components, cone_volumes, lengths
from scipy.spatial import cKDTree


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


@pytest.mark.parametrize(("depth", "fineness"), [(8.0, 1), (8.3, 1), (8.0, 2), (8.3, 2), (8.3, 3)])
def test_a_calm_pool_is_flat_and_meets_its_walls(depth, fineness):
    points = lattice(40, 40, 8, jitter=0.5)
    points[:, 2] *= depth / 8
    spacing = np.cbrt(depth / 8)
    vertices, triangles, _ = surface_particles(points, spacing, bounds=[(0, 0, 0), (40, 40, 20)], fineness=fineness)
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
        (([[0, 0, 0]], 1), {"radius": 0.1}, "particle radius"),
        (([[0, 0, 0]], 1), {"fineness": 4}, "fineness"),
        (([[0, 0, 0]], 1), {"fineness": 1.5}, "fineness"),
        (([[0, 0, 0]], 1), {"smallest_piece": -1}, "smallest piece"),
        (([[0, 0, 1e30]], 1), {}, "too far"),
        (([[0, 0, 0]], 1, [[0, 0, 0]] * 2), {}, "one for each"),
        (([[0, 0, 0]], 1), {"bounds": [(1, 1, 1), (0, 2, 2)]}, "not a box"),
    ],
)
def test_bad_input_is_named(arguments, options, words):
    with pytest.raises(ps.PliantError, match=words):
        surface_particles(*arguments, **options)


def handles(vertices, triangles):
    """Of a mesh in one piece: 0 unless it has holes."""
    assert shells(vertices, triangles).max() == 0
    return (2 - len(vertices) + len(triangles) // 2) // 2


def turned(points, seed):
    rotation, _ = np.linalg.qr(np.random.default_rng(seed).normal(size=(3, 3)))
    return points @ rotation


@pytest.mark.parametrize("radius", [0.5, 2.0, 3.0])
def test_the_particle_radius_moves_the_surface_and_scales_droplets(radius):
    points = lattice(26, 26, 26, jitter=0.4) - 13
    points = np.vstack([points[lengths(points) < 10], [[30, 0, 0]]])
    plain, scaled = (surface_particles(points, 1.0, radius=each)[0] for each in (1, radius))
    rise = lengths(scaled[:-12]).mean() - lengths(plain[:-12]).mean()
    assert rise == pytest.approx(0.62 * (radius - 1), rel=0.15)
    assert lengths(scaled[-12:] - points[-1]) == pytest.approx(radius * lengths(plain[-12:] - points[-1]))


def test_a_larger_radius_closes_a_sparse_sheet():
    points = turned(lattice(14, 14, 1, jitter=0.15) * 1.3, 0)
    assert shells(*surface_particles(points, 1.0)[:2]).max() > 10
    assert handles(*surface_particles(points, 1.0, radius=2)[:2]) == 0


@pytest.mark.parametrize(("smallest", "left"), [(0, 4), (2, 3), (8, 3), (9, 2), (126, 1), (2000, 0)])
def test_small_pieces_are_removed(smallest, left):
    points = np.vstack([lattice(side, side, side) + 30 * side for side in (1, 2, 5, 10)])
    vertices, triangles, motion = surface_particles(points, 1.0, points, smallest_piece=smallest)
    assert len(vertices) == len(motion)
    if left:
        assert_closed_manifold(vertices, triangles)
        assert shells(vertices, triangles).max() + 1 == left
        assert volume(vertices, triangles) == pytest.approx(sum((1000, 125, 8, 1)[:left]), rel=2e-3)
    else:
        assert len(vertices) == len(triangles) == 0


@pytest.mark.parametrize("fineness", [2, 3])
def test_a_finer_surface_shows_a_groove_and_sharper_edges(fineness):
    points = lattice(24, 16, 10, jitter=0.2)
    points[points[:, 0] > 12, 0] += 1.5
    points = np.vstack([points, lattice(26, 16, 4, jitter=0.2) - (0, 0, 4)])
    depths, roundings = [], []
    for each in (1, fineness):
        vertices, triangles, _ = surface_particles(points, 1.0, fineness=each)
        assert_closed_manifold(vertices, triangles)
        middle = vertices[(np.abs(vertices[:, :2] - (12.9, 8)) < (1, 2)).all(axis=1) & (vertices[:, 2] > -2)]
        depths.append(10 - middle[:, 2].min())
        roundings.append(lengths(vertices - (0, 0, 10)).min())
    assert depths[0] < 1 < 8 < depths[1]
    assert roundings[1] < 0.85 * roundings[0]


def test_a_finer_surface_that_does_not_fit_is_refused_before_it_is_made(monkeypatch):
    points = lattice(200, 200, 2)
    surface_particles(points[:1000], 1.0)
    monkeypatch.setenv("PLIANT_MEMORY_GB", "0.001")
    tracemalloc.start()
    with pytest.raises(ps.PliantError, match="Lower the surface's Fineness"):
        surface_particles(points, 1.0, fineness=3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e6


@pytest.mark.parametrize("fineness", [1, 2])
@pytest.mark.parametrize("gap", [0.6, 1, 2, 3.3, 5.5])
def test_a_cohesive_thread_is_one_even_tube(gap, fineness):
    for seed in range(4):
        points = turned(lattice(round(60 / gap), 1, 1, jitter=0.15 / gap) * gap, seed)
        vertices, triangles, _ = surface_particles(points, 1.0, fineness=fineness, cohesive=True)
        assert_closed_manifold(vertices, triangles)
        assert handles(vertices, triangles) == 0
        axis = (points[-1] - points[0]) / np.linalg.norm(points[-1] - points[0])
        along = (vertices - points[0]) @ axis
        assert np.ptp(along) > 58 - gap
        below = [volume(vertices - np.maximum(along - end, 0)[:, None] * axis, triangles) for end in range(6, 48, 2)]
        radii = np.sqrt(np.diff(below) / 2 / np.pi)
        assert radii.min() > 0.15
        assert np.diff(radii).std() < 0.05  # It may taper, but has no beads.


@pytest.mark.parametrize("fineness", [1, 2])
@pytest.mark.parametrize("gap", [1, 1.4, 1.8])
def test_a_cohesive_film_has_no_holes(gap, fineness):
    for seed in range(3):
        points = turned(lattice(14, 14, 1, jitter=0.25) * (gap, gap, 1), seed)
        vertices, triangles, _ = surface_particles(points, 1.0, fineness=fineness, cohesive=True)
        assert handles(vertices, triangles) == 0
        assert 0.95 * len(points) < volume(vertices, triangles) < 1.1 * (14 * gap) ** 2


def test_cohesion_joins_neither_thick_blobs_nor_far_drops():
    ball = lattice(14, 14, 14, jitter=0.4) - 7
    ball = ball[lengths(ball) < 6]
    points = np.vstack([ball, ball + np.array([15.5, 0, 0]), [[0, 0, 14]]])
    vertices, triangles, _ = surface_particles(points, 1.0, cohesive=True)
    assert shells(vertices, triangles).max() == 2
    assert volume(vertices, triangles) == pytest.approx(len(points), rel=0.002)


@pytest.mark.parametrize("gap", [1, 3.6])
def test_cohesive_threads_side_by_side_stay_apart(gap):
    thread = lattice(12, 1, 1, jitter=0.1 / gap) * gap
    points = turned(np.vstack([thread, thread + np.array([0, 5, 0])]), 1)
    assert shells(*surface_particles(points, 1.0, cohesive=True)[:2]).max() == 1


def test_deep_material_takes_no_memory_and_keeps_its_cavities():
    points = lattice(100, 100, 100, jitter=0.4)
    points = points[lengths(points - 48) > 4]
    surface_particles(points[:1000], 1.0)
    tracemalloc.start()
    vertices, triangles, _ = surface_particles(points, 1.0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.7 * points.nbytes
    assert shells(vertices, triangles).max() == 1
    assert volume(vertices, triangles) == pytest.approx(len(points), rel=1e-4)


def test_binning_again_to_save_memory_changes_nothing(monkeypatch):
    points = lattice(30, 30, 30, jitter=0.5)
    kept = surface_particles(points, 1.0, points)
    monkeypatch.setattr(particle_surface, "_MOST_PARTICLES_KEPT_BINNED", 0)
    assert all(map(np.array_equal, kept, surface_particles(points, 1.0, points)))


THREADED = """
import hashlib
import numpy as np
from pliant.solvers.core.steps import finished
from pliant.solvers.geometry.surfacing.particle_surface import surfacing
points = np.random.default_rng(0).uniform(0, 1, (200_000, 3)) ** 2 * (120, 120, 20)
carried = {"blended": {"x": points[:, 0]}, "nearest": {"place": points}}
*mesh, values = finished(surfacing(points, 1.0, points, bounds=None, **carried))
print(hashlib.sha256(b"".join(part.tobytes() for part in (*mesh, *values.values()))).hexdigest())
"""


def test_the_surface_is_the_same_at_any_thread_count(capsys):
    exec(THREADED, {})
    environment = os.environ | {"NUMBA_NUM_THREADS": "3"}
    other = subprocess.run(
        [sys.executable, "-c", THREADED], env=environment, capture_output=True, check=True, text=True
    )
    assert other.stdout == capsys.readouterr().out


def test_the_order_of_the_particles_does_not_matter():
    random = np.random.default_rng(2)
    points = np.vstack([lattice(40, 30, 20, jitter=0.4), random.uniform(-200, 200, (4000, 3))])
    first, second = (surface_particles(each, 1.0, each) for each in (points, random.permutation(points)))
    assert [len(part) for part in first] == [len(part) for part in second]
    distances, same = cKDTree(first[0]).query(second[0])
    assert distances.max() < 1e-3
    assert np.abs(first[2][same] - second[2]).max() < 1e-2


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(1, 1500), st.floats(0.5, 20), st.booleans())
def test_any_controls_give_a_closed_manifold_with_values_in_range(seed, count, side, walled):
    random = np.random.default_rng(seed)
    points = random.uniform(-side / 2, side / 2, (count, 3))
    controls = {"radius": random.uniform(0.5, 3), "fineness": random.integers(1, 4), "cohesive": random.random() < 0.5}
    bounds, shade = [[-side / 2] * 3, [side / 2] * 3] if walled else None, random.uniform(2, 3, count)
    carried = {"blended": {"shade": shade}, "nearest": {"place": points}}
    smoothing = random.choice([0, 0.01, 1, 4])
    mesh = finished(surfacing(points, 1.0, None, bounds=bounds, smoothing=smoothing, **carried, **controls))
    assert_closed_manifold(mesh.vertices, mesh.triangles)
    assert volume(mesh.vertices, mesh.triangles) > 0
    assert np.abs(mesh.values["shade"] - 2.5).max() < 0.5001
    assert lengths(mesh.values["place"] - mesh.vertices).max() < 8
