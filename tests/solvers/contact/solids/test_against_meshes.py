"""Shapes against colliders and concave shapes."""

import itertools

import numpy as np
import pytest
from pliant.solvers.contact.solids.colliders import ColliderMeshes
from pliant.solvers.contact.solids.packing import pack_solids
from pliant.solvers.geometry import triangles as tri
from pliant.solvers.geometry.primitives import box, join, revolve, sphere, tet_box, torus
from pliant.solvers.geometry.round_shapes import capsule, cylinder
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

UP = (0, 0, 1)
ON_ITS_SIDE = Rotation.from_euler("x", np.pi / 2).as_matrix()


def grid(width, cells, loose=False):
    points = np.column_stack([(np.indices((cells + 1, cells + 1)).reshape(2, -1).T / cells - 0.5) * width])
    points = np.column_stack([points, np.zeros(len(points))])
    first = (np.arange(cells)[:, None] * (cells + 1) + np.arange(cells)).ravel()
    faces = (first[:, None] + [0, cells + 1, cells + 2, 0, cells + 2, 1]).reshape(-1, 3)
    return (points[faces.ravel()], np.arange(faces.size).reshape(-1, 3)) if loose else (points, faces)


def lathed(radii, heights, segments=24):
    return revolve(np.array(radii, float), np.array(heights, float), segments, (0, 0, 0))


def turned(mesh, rotation):
    return mesh[0] @ rotation.T, mesh[1]


# Each reaches 0.5 below its origin, and has this many points of support at the least.
STANDING = {
    "cube": (box((-0.5,) * 3, (0.5,) * 3), 4),
    "ball": (sphere(0.5), 1),
    "can": (cylinder(0.4, 1), 4),
    "roller": (turned(cylinder(0.5, 1), ON_ITS_SIDE), 2),
    "capsule": (turned(capsule(0.5, 1), ON_ITS_SIDE), 2),
    "nut": (cylinder(0.5, 1, segments=6), 4),
    "torus": (torus(0.8, 0.5, segments=24), 4),
    "tube": (lathed((0.3, 0.5, 0.5, 0.3, 0.3), (-0.5, -0.5, 0.5, 0.5, -0.5)), 4),
    "open cup": (lathed((0, 0.4, 0.6), (-0.5, -0.5, 0.5)), 4),
}
FLOORS = {
    "wide": grid(200, 1),
    "fine": grid(6, 40),
    "loose": grid(6, 9, loose=True),
    "slab": box((-9, -9, -3), (9, 9, 0)),
}


@pytest.mark.parametrize("floor", FLOORS)
@pytest.mark.parametrize("name", STANDING)
def test_a_shape_slides_over_a_floor_with_no_bumps(narrow, name, floor):
    rng, ((vertices, triangles), supports) = np.random.default_rng(0), STANDING[name]
    for size, origin in ((0.01, 100.0), (1.0, 0.0), (10.0, -3000.0)):
        frame = Rotation.random(None, rng).as_matrix() if origin else np.eye(3)
        ground = FLOORS[floor][0] * (1 if floor == "wide" else size) @ frame.T + origin
        solids, colliders = pack_solids([(size * vertices, triangles)]), ColliderMeshes([(ground, FLOORS[floor][1])])
        for gap, speed in itertools.product((2e-3, 0, -1e-6, -5e-3), (0, 0.05, 0.7)):
            spot = size * np.r_[rng.uniform(-1, 1, 2) * (speed > 0), 0.5 + gap]
            move = size * speed * frame @ (0.8, 0.6, 0)
            found = narrow.against(solids, narrow.place(0, origin + frame @ spot, frame, move), colliders, 0.01 * size)
            assert supports <= len(found.gaps) <= (6 if name != "torus" else 14)
            assert np.allclose(found.normals @ frame, UP, atol=1e-6)
            assert found.gaps.min() == pytest.approx(gap * size, abs=1e-6 * size)
            if supports == 4:
                feet = ((found.on_a - origin) @ frame - spot)[found.gaps < (gap + 1e-4) * size, :2]
                assert ConvexHull(feet).equations[:, 2].max() < -0.15 * size


@pytest.mark.parametrize("floor", FLOORS)
@pytest.mark.parametrize("name", STANDING)
def test_a_shape_that_is_half_sunk_is_led_up(narrow, name, floor):
    solids, colliders = pack_solids([STANDING[name][0]]), ColliderMeshes([FLOORS[floor]])
    height = -1e-3 * (floor != "wide")
    for _ in range(40):
        found = narrow.against(solids, narrow.place(0, (0, 0, height)), colliders, 0.01)
        assert np.allclose(found.normals, UP, atol=1e-3)
        height -= found.gaps.min()
    assert height == pytest.approx(0.5, abs=1e-6)


@pytest.mark.parametrize("name", STANDING)
def test_nothing_tunnels_and_nothing_is_stopped_by_what_it_passes(narrow, name):
    rng = np.random.default_rng(1)
    vertices, triangles = STANDING[name][0]
    solids, colliders = pack_solids([(vertices, triangles)]), ColliderMeshes([grid(4, 5)])
    for side, _ in itertools.product((1, -1), range(5)):
        rotation = Rotation.random(None, rng).as_matrix()
        points = vertices @ rotation.T
        move = (0, 0, -100 * side)
        found = narrow.against(solids, narrow.place(0, (0.1, 0.2, 20 * side), rotation, move), colliders, 0.01)
        reached = 100 * (found.gaps / (found.gaps - found.end_gaps))[found.end_gaps < 0].min()
        assert reached == pytest.approx(20 + (side * points[:, 2]).min(), abs=0.025)
        beside = narrow.place(0, (2.05 - points[:, 0].min(), 0, 20 * side), rotation, move)
        assert (narrow.against(solids, beside, colliders, 0.01).end_gaps > 0).all()
        found = narrow.against(
            solids, narrow.place(0, (1.9 - points[:, 0].min(), 0, 20 * side), rotation, move), colliders, 0.01
        )
        assert found.end_gaps.min() < 0 < found.gaps.min()


@pytest.mark.parametrize("name", ["cube", "tube"])
def test_a_shape_rests_on_the_rim_of_a_table(narrow, name):
    solids = pack_solids([STANDING[name][0]])
    for table, depth in itertools.product((grid(4, 3), box((-2, -2, -1), (2, 2, 0))), (0, 1e-5)):
        found = narrow.against(solids, narrow.place(0, (1.9, 0.1, 0.5 - depth)), ColliderMeshes([table]), 0.01)
        assert np.allclose(found.normals, UP) and np.allclose(found.gaps, -depth)
        assert found.on_b[:, 0].max() == pytest.approx(2, abs=2e-3) and found.on_b[:, 0].min() < 1.6


@pytest.mark.parametrize("name", STANDING)
def test_a_shape_slides_off_a_table(narrow, name):
    solids, table = pack_solids([STANDING[name][0]]), ColliderMeshes([box((-4, -4, -1), (0, 4, 0))])
    for x in np.linspace(-0.7, -0.05, 14):
        found = narrow.against(solids, narrow.place(0, (x, 0.1, 0.5 - 1e-5), move=(0.04, 0, 0)), table, 0.01)
        assert len(found.gaps) and found.end_gaps.min() > -1e-4


def test_a_tilted_box_in_the_rim_of_a_finely_cut_table_is_not_thrown_off(narrow):
    cells = tet_box((-4, -2, -1), (0, 2, 0), (4, 16, 4))
    solids, table = pack_solids([STANDING["cube"][0]]), ColliderMeshes([(cells.points, cells.surface())])
    rng = np.random.default_rng(3)
    for _ in range(60):
        rotation = Rotation.from_rotvec(rng.normal(size=3) * (0.01, 0.01, 1)).as_matrix()
        found = narrow.against(solids, narrow.place(0, (rng.uniform(-0.3, 0.3), 0, 0.49), rotation), table, 0.01)
        assert -0.06 < found.gaps.min() < 0 and found.normals[found.gaps < 0, 2].max() > 0.99


@pytest.mark.parametrize("depth", [1e-4, 2e-3, 0.05])
def test_a_spike_is_held_by_an_inner_edge(narrow, depth):
    solids = pack_solids([lathed((0, 0.05, 0), (0, 1, 1), 6)])
    for floor in (grid(4, 1), grid(4, 4), FLOORS["slab"]):
        found = narrow.against(solids, narrow.place(0, (0, 0, -depth)), ColliderMeshes([floor]), 0.01)
        assert np.allclose(found.normals[found.gaps < 0], UP) and found.gaps.min() == pytest.approx(-depth)


@pytest.mark.parametrize("depth", [0, 7e-4])
@pytest.mark.parametrize("gap", [0.005, 0, -1e-4])
def test_a_box_at_rest_is_not_walled_in_by_a_rim_or_the_next_tile(narrow, depth, gap):
    tiles = box((-2, -1, -1), (0, 1, 0)), box((0, -1.3, -1), (2, 1.2, 0))
    solids, cube = pack_solids([STANDING["cube"][0], *tiles]), narrow.place(0, (-0.5 - gap, 0.1, 0.5 - depth))
    for index, tile in enumerate(tiles):
        for found in (
            narrow.against(solids, cube, ColliderMeshes([tile]), 0.02),
            narrow.pair(solids, cube, narrow.place(1 + index), 0.02),
        ):
            assert np.allclose(found.normals, UP) and (index == 1 or len(found.gaps) >= 4)


def test_a_box_in_a_corner_touches_each_wall(narrow):
    solids, room = pack_solids([box((0, 0, 0), (1, 1, 1))]), ColliderMeshes([box((0, 0, 0), (5, 5, 5))])
    found = narrow.against(solids, narrow.place(0), room, 0.01)
    assert np.allclose(found.normals.sum(axis=0), 4) and np.allclose(found.gaps, 0) and len(found.gaps) == 12


@pytest.mark.parametrize("name", ["cube", "ball", "roller", "tube"])
def test_a_shape_slides_across_separate_tiles(narrow, name):
    tiles = ColliderMeshes([join(box((-2, -1, -1), (0, 1, 0)), box((0.001, -1.3, -1), (2, 1.2, 0)))])
    solids = pack_solids([STANDING[name][0]])
    for x in np.linspace(-0.6, 0.6, 25):
        found = narrow.against(solids, narrow.place(0, (x, 0, 0.5 - 1e-5), move=(0.07, 0, 0)), tiles, 0.01)
        assert len(found.gaps) >= STANDING[name][1] and found.end_gaps.min() > -5e-4


@pytest.mark.parametrize("mesh", [sphere(0.05, segments=12), turned(torus(0.04, 0.01), ON_ITS_SIDE)])
@pytest.mark.parametrize("turn", [0.03, 0.087, 0.2])
def test_a_turning_drum_does_not_strike_what_lies_in_it(narrow, mesh, turn):
    vertices, triangles = turned(cylinder(0.5, 0.6, segments=96), ON_ITS_SIDE)
    solids, drum = pack_solids([mesh]), ColliderMeshes([(vertices, triangles)])
    facet = 0.5 * (1 - np.cos(np.pi / 96))
    for step in range(12):
        drum.move(0, *(Rotation.from_euler("y", turn * k).apply(vertices) for k in (step, step + 1)))
        found = narrow.against(solids, narrow.place(0, (0, 0, facet - 0.45)), drum, 5e-4)
        assert -1e-5 < found.end_gaps.min() < 1.1 * facet and found.gaps.min() > -1e-5
        assert np.allclose(found.moves[found.end_gaps.argmin()], (-0.5 * turn, 0, 0), atol=0.08 * turn)
        found = narrow.against(solids, narrow.place(0, (0, 0, facet - 0.45)), drum, 5e-4, span=(1.0, 1.0))
        assert -1e-5 < found.gaps.min() < 1.1 * facet
        assert np.allclose(found.moves[found.gaps.argmin()], (-0.5 * turn, 0, 0), atol=0.08 * turn)


def first_touch(first, second, direction):
    """How far the first mesh goes along `direction` before it touches the second, over every pair of features."""

    def edges(mesh):
        low, high = tri.edge_ends(np.unique(tri.edge_keys(mesh[1])))
        return mesh[0][low], mesh[0][high] - mesh[0][low]

    def rays(origins, u, v, w, way, is_triangle):
        normals = np.cross(v, w)
        with np.errstate(all="ignore"):
            scale, offsets = -1 / (normals @ way), origins - u
            s = -scale * (np.cross(offsets, w) @ way)
            t = -scale * (np.cross(v, offsets) @ way)
            inside = (s >= 0) & (t >= 0) & ((s + t if is_triangle else np.maximum(s, t)) <= 1)
            return np.where(inside, scale * (offsets * normals).sum(axis=-1), np.inf).min()

    times = []
    for one, other, way in ((first, second, direction), (second, first, -direction)):
        a, b, c = tri.corners(*other)
        times.append(rays(one[0][:, None], a, b - a, c - a, way, True))
    (p, e), (q, f) = edges(first), edges(second)
    return min(*times, rays(p[:, None], q, f, -e[:, None], direction, False))


ROUGH = [
    torus(0.4, 0.15, segments=10),
    lathed((0, 0.3, 0.5), (-0.2, -0.2, 0.3), 8),
    join(box((-0.5, -0.1, -0.1), (0.5, 0.1, 0.1)), box((0.3, -0.08, 0), (0.48, 0.08, 0.7))),
    box((-0.4, -0.3, -0.2), (0.4, 0.3, 0.2)),
    cylinder(0.3, 0.8, segments=5),
]


@pytest.mark.parametrize("as_collider", [False, True])
def test_meshes_meet_where_brute_force_says(narrow, as_collider):
    rng, solids = np.random.default_rng(2), pack_solids(ROUGH)
    for i, j, _ in itertools.product(range(5), range(5 if as_collider else 3), range(5)):
        first, second = Rotation.random(2, rng).as_matrix()
        direction, beside = Rotation.random(None, rng).apply((1, 0, 0)), 0.1 * rng.normal(size=3)
        other = turned(ROUGH[j], second)
        touch = first_touch((ROUGH[i][0] @ first.T + beside, ROUGH[i][1]), other, direction)
        if not np.isfinite(touch):
            continue
        for back, travel in ((3, 10), (0.02, 0.05), (1e-4, 0), (0, 0), (-1e-4, 0), (-3e-3, 0)):
            a = narrow.place(i, beside + (touch - back) * direction, first, travel * direction)
            if as_collider:
                found = narrow.against(solids, a, ColliderMeshes([other]), 0.005)
            else:
                found = narrow.pair(solids, a, narrow.place(j, rotation=second), 0.005)
            closing = -found.normals @ direction
            reached = (found.gaps / np.maximum(closing, 1e-9)).min()
            if back >= 0:
                assert reached == pytest.approx(back, abs=5e-3 if travel else 2e-4)
            else:
                assert reached < 0.5 * back
            assert found.gaps.min() > 2 * min(back, 0) - 1e-4


@pytest.mark.parametrize("depth", [0, 1e-6, 2e-3])
def test_equal_concave_shapes_stack(narrow, depth):
    solids = pack_solids([STANDING["tube"][0]])
    for yaw in (0, 0.1):
        top = narrow.place(0, (0, 0, 1 - depth), Rotation.from_euler("z", yaw).as_matrix())
        found = narrow.pair(solids, top, narrow.place(0), 0.01)
        assert np.allclose(found.normals, UP) and np.allclose(found.gaps, -depth)
        assert ConvexHull(found.on_a[:, :2]).equations[:, 2].max() < -0.25


@pytest.mark.parametrize("gap", [1e-3, 0, -1e-3, -0.05])
def test_links_of_a_chain_hold_each_other(narrow, gap):
    solids = pack_solids([torus(1, 0.25, segments=24)])
    found = narrow.pair(solids, narrow.place(0, (1.5 - gap, 0, 0), ON_ITS_SIDE), narrow.place(0), 0.01)
    assert (found.normals[:, 0] < -0.9).all() and found.gaps.min() == pytest.approx(gap, abs=0.1 * abs(gap) + 1e-9)


@pytest.mark.parametrize("sides", [6, 8, 12, 24])
def test_a_slab_sunk_across_a_whole_peg_is_not_pulled_down_by_its_far_slope(narrow, sides):
    rng = np.random.default_rng(sides)
    for size in (0.02, 1.0, 8.0):
        vertices, triangles = turned(lathed((0, 0.1, 0.1, 0), (-2, -2, 2, 2), sides), ON_ITS_SIDE)
        half = size * np.array([0.5, 0.4, 0.1])
        solids = pack_solids([box(-half, half)])
        for _ in range(40):
            peg = size * Rotation.from_euler("y", rng.uniform(0, 7)).apply(vertices)
            centre = (size * rng.uniform(-0.35, 0.35), 0, peg[:, 2].max() + half[2] * rng.uniform(0.7, 0.99))
            found = narrow.against(solids, narrow.place(0, centre), ColliderMeshes([(peg, triangles)]), 0.02 * size)
            assert (found.gaps < 0).any()
            assert found.normals[found.gaps < 0, 2].min() > 0
