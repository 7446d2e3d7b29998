"""Two convex shapes, against the hull of their Minkowski difference and against closed forms."""

import itertools

import numpy as np
import pytest
from pliant.solvers.contact.solids.packing import pack_solids
from pliant.solvers.geometry.primitives import box, revolve, sphere
from pliant.solvers.geometry.queries.bvh import TriangleBvh
from pliant.solvers.geometry.round_shapes import capsule, cylinder
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation


def polyhedra(rng, size):
    points = rng.normal(size=(60, 3)) * (0.2, 0.15, 0.1)
    meshes = [
        box((-0.5, -0.5, -0.5), (0.5, 0.5, 0.5)),
        box((-0.5, -0.3, -0.02), (0.5, 0.3, 0.02)),
        cylinder(0.1, 1.0, segments=6),
        revolve(np.array([0, 0.4, 0]), np.array([-0.3, -0.3, 0.6]), 40, (0, 0, 0)),
        (points, ConvexHull(points).simplices),
    ]
    return [(size * vertices, triangles) for vertices, triangles in meshes]


def signed_distance(first, second):
    """And the direction in which it grows as the first moves."""
    points = (first[:, None] - second).reshape(-1, 3)
    hull = ConvexHull(points)
    if hull.equations[:, 3].max() <= 0:
        plane = hull.equations[hull.equations[:, 3].argmax()]
        return plane[3], -plane[:3]
    item, weights, distance = TriangleBvh(points, hull.simplices).closest(np.zeros((1, 3)))
    return distance[0], weights[0] @ points[hull.simplices[item[0]]] / distance[0]


@pytest.mark.parametrize(("size", "origin"), [(0.01, 300.0), (1.0, 0.0), (10.0, -5000.0)])
def test_polyhedra_get_their_true_gap(narrow, size, origin):
    rng = np.random.default_rng(1)
    meshes = polyhedra(rng, size)
    solids, passed = pack_solids(meshes), 0
    for (i, j), wanted in itertools.product(itertools.product(range(5), repeat=2), (-0.01, -1e-4, 0, 1e-4, 0.02)):
        first, second = Rotation.random(2, rng).as_matrix()
        a, b = meshes[i][0] @ first.T, meshes[j][0] @ second.T
        offset = 2 * size * Rotation.random(None, rng).apply((1, 0, 0)) + size * rng.normal(size=3) * 0.1
        distance, direction = signed_distance(a + offset, b)
        offset += (wanted * size - distance) * direction
        distance = signed_distance(a + offset, b)[0]
        found = narrow.pair(
            solids, narrow.place(i, origin + offset, first), narrow.place(j, [origin] * 3, second), 0.03 * size
        )
        if len(found.gaps) == 0:  # Two corners that only just face each other may pass.
            assert distance > -5e-4 * size
            passed += 1
            continue
        assert len(found.gaps) <= 8
        normal = found.normals[0]
        across = ((a + offset) @ normal).min() - (b @ normal).max()
        assert found.gaps.min() > across - 1e-4 * size
        if i < 2 and j < 2 and wanted > 0:  # Boxes that are apart get a lower bound.
            assert across > 0 and found.gaps.min() < distance + 1e-4 * size
        else:
            assert across == pytest.approx(distance, abs=1e-4 * size + max(-distance, 0))
            assert found.gaps.min() == pytest.approx(across, abs=1e-4 * size)
        for points, own in ((found.on_a - origin - offset, a), (found.on_b - origin, b)):
            planes = ConvexHull(own).equations
            assert np.abs((points @ planes[:, :3].T + planes[:, 3]).max(axis=1)).max() < 2e-3 * size
    assert passed <= 4


def test_round_shapes_get_their_true_gap(narrow):
    rng = np.random.default_rng(2)
    solids = pack_solids([sphere(0.3), capsule(0.1, 0.8), cylinder(0.3, 0.5), box((-0.4, -0.3, -0.2), (0.4, 0.3, 0.2))])
    reaches = [
        lambda d: 0.3 + 0 * d[..., 0],
        lambda d: 0.1 + 0.4 * abs(d[..., 2]),
        lambda d: 0.3 * np.hypot(d[..., 0], d[..., 1]) + 0.25 * abs(d[..., 2]),
        lambda d: abs(d) @ (0.4, 0.3, 0.2),
    ]
    points = [
        lambda d: 0.3 * d,
        lambda d: 0.1 * d + (0, 0, 0.4 * np.sign(d[2])),
        lambda d: np.r_[0.3 * d[:2] / np.hypot(*d[:2]), 0.25 * np.sign(d[2])],
        lambda d: np.sign(d) * (0.4, 0.3, 0.2),
    ]
    for i, j, gap, _ in itertools.product(range(3), range(4), (-1e-3, 0, 1e-5, 0.02), range(8)):
        first, second = Rotation.random(2, rng).as_matrix()
        normal = Rotation.random(None, rng).apply((1, 0, 0))
        offset = second @ points[j](normal @ second) + gap * normal - first @ points[i](-normal @ first)
        found = narrow.pair(solids, narrow.place(i, offset, first), narrow.place(j, rotation=second), 0.03)
        normal = found.normals[0]
        across = offset @ normal - reaches[i](normal @ first) - reaches[j](normal @ second)
        assert found.gaps.min() == pytest.approx(across, abs=6e-5)
        assert gap - 1e-5 < across < (gap + 1e-9 if gap >= 0 else 0)


@pytest.mark.parametrize("depth", [-1e-3, 0, 1e-7, 1e-3, 0.3])
@pytest.mark.parametrize("mesh", [box(), cylinder(1, 2), cylinder(1, 2, segments=6)])
@pytest.mark.parametrize("yaw", [0, np.pi / 4])
def test_a_stack_stands_on_a_few_steady_points(narrow, mesh, depth, yaw):
    rng, solids, keys = np.random.default_rng(3), pack_solids([mesh]), set()
    for _ in range(10):
        rotation = Rotation.from_rotvec(np.array([0, 0, yaw]) + 1e-7 * rng.normal(size=3)).as_matrix()
        top = narrow.place(0, np.array([0, 0, 2 - depth]) + 1e-7 * rng.normal(size=3), rotation)
        found = narrow.pair(solids, top, narrow.place(0), 0.01)
        assert 4 <= len(found.gaps) <= 8
        assert np.allclose(found.normals, (0, 0, 1), atol=1e-5) and np.allclose(found.gaps, -depth, atol=1e-5)
        assert ConvexHull(found.on_a[:, :2]).equations[:, 2].max() < -0.45
        keys.add(frozenset(found.keys.tolist()))
    assert len(keys) == 1


@pytest.mark.parametrize("mesh", [cylinder(0.2, 1), capsule(0.2, 1)])
def test_a_roller_touches_along_a_line_beneath_its_axis(narrow, mesh):
    solids = pack_solids([mesh, box((-3, -3, -1), (3, 3, 0))])
    for angle in np.linspace(0, 1, 7):
        rotation = Rotation.from_euler("zx", (angle, np.pi / 2)).as_matrix()
        roller = narrow.place(0, (0, 0, 0.2), rotation)
        for other in (narrow.place(1), narrow.place(0, (0, 0, -0.2), rotation)):
            found = narrow.pair(solids, roller, other, 0.01)
            assert np.allclose(sorted(found.on_a.tolist(), key=lambda p: p[1]), [(0, -0.5, 0), (0, 0.5, 0)], atol=1e-4)
            assert np.allclose(found.normals, (0, 0, 1), atol=1e-6) and np.allclose(found.gaps, 0, atol=1e-6)


def test_what_would_hit_is_stopped_and_what_would_miss_is_not(narrow):
    rng = np.random.default_rng(4)
    meshes = polyhedra(rng, 1.0)
    solids, hits = pack_solids(meshes), 0
    for i, j, _ in itertools.product(range(5), range(5), range(6)):
        first, second = Rotation.random(2, rng).as_matrix()
        a, b = meshes[i][0] @ first.T, meshes[j][0] @ second.T
        start, move = np.r_[-30, rng.uniform(-0.9, 0.9, 2)], np.array([100.0, 0, 0])
        distance = signed_distance(np.vstack([a + start, a + start + move]), b)[0]
        found = narrow.pair(solids, narrow.place(i, start, first, move), narrow.place(j, rotation=second), 0.01)
        assert (found.gaps > 0).all()
        if distance < -1e-3:
            hits += 1
            time = (found.gaps / (found.gaps - found.end_gaps)).min()
            assert found.end_gaps.min() < 0 and -1e-3 < signed_distance(a + start + time * move, b)[0] < 0.02
        elif distance > 0.01:
            assert (found.end_gaps > 0).all()
    assert 40 < hits < 130


def test_a_box_slides_onto_a_level_tile(narrow):
    solids = pack_solids([box()])
    found = narrow.pair(solids, narrow.place(0, (-2.01, 0.3, 2 - 1e-5), move=(0.1, 0, 0)), narrow.place(0), 0.01)
    assert len(found.gaps) and np.allclose(found.normals, (0, 0, 1))


def test_the_bounds_hold_the_whole_motion(narrow):
    rng = np.random.default_rng(5)
    meshes = [(vertices + 0.01, faces) for vertices, faces in [*polyhedra(rng, 1.0), capsule(0.1, 1), cylinder(0.3, 1)]]
    solids = pack_solids(meshes)
    for index, (vertices, _) in enumerate(meshes):
        rotation, move, turn = Rotation.random(None, rng), rng.normal(size=3), 0.1 * rng.normal(size=3)
        lower, upper = narrow.bounds(solids, narrow.place(index, (1, 2, 3), rotation.as_matrix(), move, turn))
        for time in np.linspace(0, 1, 5):
            points = (Rotation.from_rotvec(time * turn) * rotation).apply(vertices) + (1, 2, 3) + time * move
            assert (points > lower - 1e-3).all() and (points < upper + 1e-3).all()
