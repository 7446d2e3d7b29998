"""Tangles: what is sunk, which way the rows lead, and that following them ends with the surfaces apart."""

import numpy as np
import pytest
from pliant.solvers.contact.recovery.tangles import Sheet, find_tangle
from pliant.solvers.formats.read_tets import read_tets
from pliant.solvers.geometry import triangles as tri
from pliant.solvers.geometry.primitives import box, join, revolve, sphere, tet_box, torus
from pliant.solvers.geometry.round_shapes import cylinder
from scipy.optimize import nnls
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

TOUCHING = 1e-5
UP = np.array([0.0, 0.0, 1.0])


def moved(mesh, offset=0.0, turn=(0, 0, 0), scale=1.0):
    return scale * mesh[0] @ Rotation.from_rotvec(turn).as_matrix().T + offset, mesh[1]


def standing(mesh, height=0.0):
    return moved(mesh, (height - mesh[0][:, 2].min()) * UP)


def boundary(mesh):
    return tri.compact(mesh.points, mesh.surface())[:2]


def plane(cells, half=2.0):
    places = np.indices((cells + 1, cells + 1)).reshape(2, -1).T * (2 * half / cells) - half
    names = np.arange(len(places)).reshape(cells + 1, -1)
    quads = np.stack([names[:-1, :-1], names[1:, :-1], names[1:, 1:], names[:-1, 1:]], axis=2).reshape(-1, 4)
    return np.column_stack([places, np.zeros(len(places))]), quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def soup(mesh):
    """Each triangle on its own, wound either way."""
    flipped = np.random.default_rng(0).random(len(mesh[1])) < 0.5
    corners = mesh[0][np.where(flipped[:, None], mesh[1][:, ::-1], mesh[1])].reshape(-1, 3)
    return corners, np.arange(len(corners)).reshape(-1, 3)


def tube(radii, length, segments=10):
    heights = np.linspace(0, length, len(radii))
    return revolve(np.r_[0, radii, 0], np.r_[0, heights, length], segments, (0, 0, 0))


CUBE = box((-0.5,) * 3, (0.5,) * 3)
BALL = sphere(0.5, segments=16)
LEGS = [box((x - 0.04, y - 0.04, -0.5), (x + 0.04, y + 0.04, 0.42)) for x in (-0.4, 0.4) for y in (-0.3, 0.3)]
BODIES = {
    "cube": CUBE,
    "fine cube": boundary(tet_box((-0.5,) * 3, (0.5,) * 3, (4, 4, 4))),
    "ball": BALL,
    "wheel": moved(torus(0.375, 0.125, segments=16), turn=(np.pi / 2, 0, 0)),
    "lamp": revolve(np.array([0, 0.5, 0.5, 0.05, 0.05, 0]), np.array([0, 0, 0.04, 0.04, 1, 1]), 12, (0, 0, 0)),
    "pipe": revolve(np.array([0.45, 0.5, 0.5, 0.45, 0.45]), np.array([0.0, 0, 1, 1, 0]), 12, (0, 0, 0)),
    "table": join(box((-0.5, -0.4, 0.4), (0.5, 0.4, 0.5)), *LEGS),
}
# Each has its top at height zero, and says whether it is a body.
GROUNDS = {
    "plane": (plane(1, 500.0), False),
    "soup": (soup(plane(15)), False),
    "slab": (box((-3, -3, -2), (3, 3, 0)), False),
    "plate": (box((-3, -3, -0.03), (3, 3, 0)), False),
    "thick body": (box((-3, -3, -2), (3, 3, 0)), True),
    "thin body": (boundary(tet_box((-3, -3, -0.03), (3, 3, 0), (9, 9, 1))), True),
}


def tangle_of(body, other, is_body=False):
    return find_tangle(Sheet(*body, is_body=True), Sheet(*other, is_body=is_body), TOUCHING)


def gaps(tangle, first, second):
    """Also checks that the rows are well formed."""
    own, others = np.maximum(tangle.coefficients, 0), np.maximum(-tangle.coefficients, 0)
    assert len(own)
    assert np.allclose([own.sum(axis=1), others.sum(axis=1), tri.lengths(tangle.normals)], 1)
    assert {each.dtype for each in (tangle.vertices, *tangle.sunk, *tangle.crossing)} == {np.dtype(np.int64)}
    ends = [
        np.einsum("kc,kcd->kd", weights, points[tangle.vertices * (weights > 0)])
        for weights, points in ((own, first), (others, second))
    ]
    return np.einsum("kd,kd->k", ends[0] - ends[1], tangle.normals)


def edges_through(first, second):
    """How many edges of the first mesh pass through triangles of the second, by brute force."""
    edges = np.column_stack(tri.edge_ends(np.unique(tri.edge_keys(first[1]))))
    corners = second[0][second[1]]
    near = ((corners.max(axis=1) >= first[0].min(axis=0)) & (corners.min(axis=1) <= first[0].max(axis=0))).all(axis=1)
    ends, corners = first[0][edges], corners[near]
    boxes_meet = (ends.min(axis=1)[:, None] <= corners.max(axis=1)) & (ends.max(axis=1)[:, None] >= corners.min(axis=1))
    rows, faces = np.nonzero(boxes_meet.all(axis=2))
    if first is second:
        apart = (edges[rows][:, :, None] != second[1][near][faces][:, None]).all(axis=(1, 2))
        rows, faces = rows[apart], faces[apart]
    (tails, heads), (a, b, c) = ends[rows].transpose(1, 0, 2), corners[faces].transpose(1, 0, 2)
    matrices = np.stack([tails - heads, b - a, c - a], axis=2)
    regular = np.abs(np.linalg.det(matrices)) > 1e-14
    t, u, v = np.linalg.solve(matrices[regular], (tails - a)[regular, :, None])[:, :, 0].T
    return int(((t > 0) & (t < 1) & (u >= 0) & (v >= 0) & (u + v <= 1)).sum())


def least_forces(compliance, wanted):
    """The forces, which only push, that open each gap by at least what is wanted."""
    factor = np.linalg.cholesky(compliance)
    return nnls(factor.T, np.linalg.solve(factor, wanted), maxiter=50 * len(wanted) + 100)[0]


def slide_apart(body, other, is_body=False):
    """Moves the body rigidly by the least that all rows ask, a little at a time. Gives how far it went."""
    first, second, offset = Sheet(*body, is_body=True), Sheet(*other, is_body=is_body), np.zeros(3)
    for _ in range(60):
        first.place(body[0] + offset)
        if (tangle := find_tangle(first, second, TOUCHING)) is None:
            assert not edges_through(moved(body, offset), other) + edges_through(other, moved(body, offset))
            return offset
        wanted = np.minimum(10 * TOUCHING - gaps(tangle, first.vertices, second.vertices), 0.08)
        # Least distance programming (Lawson and Hanson).
        system, target = np.vstack([tangle.normals.T, wanted / wanted.max()]), np.array([0.0, 0.0, 0.0, 1.0])
        residual = system @ nnls(system, target, maxiter=10_000)[0] - target
        assert residual[3] < -0.2, "the rows disagree"
        offset -= wanted.max() * residual[:3] / residual[3]
    pytest.fail("still tangled")


def deform_apart(rest, start, other=None):
    """Moves the vertices by the smoothest field that the rows ask for. Gives where they end."""
    first, points = Sheet(*rest, is_body=True), start.copy()
    second = first if other is None else Sheet(*other, is_body=False)
    # Springs across the inside keep a thin limb from being flattened, as its tets would.
    stiffness = -1.0 * (cdist(rest[0], rest[0]) < 0.25)
    stiffness[tuple(first.edges.T)] = stiffness[tuple(first.edges.T[::-1])] = -1
    compliance = np.linalg.inv(stiffness + np.diag(0.02 - stiffness.sum(axis=1)))
    for step in range(30):
        first.place(points)
        if (tangle := find_tangle(first, second, TOUCHING)) is None:
            mesh = points, rest[1]
            assert step and not edges_through(mesh, other or mesh) + edges_through(other or mesh, mesh)
            return points
        wanted = np.minimum(1e-3 - gaps(tangle, points, second.vertices), 0.03)
        assert len(wanted) < 1000, "the tangle grows"
        weights = tangle.coefficients if other is None else np.maximum(tangle.coefficients, 0)
        jacobian = np.zeros((len(wanted), len(points)))
        np.add.at(jacobian, (np.arange(len(wanted))[:, None], tangle.vertices * (weights != 0)), weights)
        response = jacobian @ compliance
        coupling = (response @ jacobian.T) * (tangle.normals @ tangle.normals.T) + 0.002 * np.eye(len(wanted))
        move = response.T @ (least_forces(coupling, wanted)[:, None] * tangle.normals)
        points += move * min(1, 0.04 / np.abs(move).max())
    pytest.fail("still tangled")


@pytest.mark.parametrize("ground", GROUNDS)
@pytest.mark.parametrize("name", BODIES)
def test_a_body_that_touches_or_is_sunk_goes_straight_back(name, ground):
    assert tangle_of(standing(BODIES[name], 2 * TOUCHING), *GROUNDS[ground]) is None
    for depth in 0.0, 0.01, 0.2, 0.45:
        body = standing(BODIES[name], -depth)
        tangle = tangle_of(body, *GROUNDS[ground])
        assert np.array_equal(tangle.sunk[0], np.flatnonzero(body[0][:, 2] < TOUCHING))
        assert np.allclose(tangle.normals, UP, atol=5e-3)
        assert tangle.depth == pytest.approx(depth, abs=1e-3)
        assert slide_apart(body, *GROUNDS[ground]) == pytest.approx(depth * UP, abs=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_a_tilted_body_comes_out_of_tilted_ground_anywhere(seed):
    random = np.random.default_rng(seed)
    body = moved(list(BODIES.values())[seed % len(BODIES)], turn=random.normal(size=3))
    ground, is_body = list(GROUNDS.values())[random.integers(6)]
    depth = random.uniform(0.01, 0.45) * np.ptp(body[0][:, 2])
    place, turn = 100 * random.normal(size=3), random.normal(size=3)
    offset = slide_apart(moved(standing(body, -depth), place, turn), moved(ground, place, turn), is_body)
    assert offset == pytest.approx(Rotation.from_rotvec(turn).apply(depth * UP), abs=1e-3)


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_the_size_of_the_scene_does_not_matter(scale):
    meshes = standing(BALL, -0.2), GROUNDS["plate"][0]
    first, second = (Sheet(*moved(mesh, scale=scale), is_body=mesh is meshes[0]) for mesh in meshes)
    assert find_tangle(first, second, scale * TOUCHING).depth == pytest.approx(0.2 * scale, rel=1e-4)


@pytest.mark.parametrize("is_body", [False, True])
@pytest.mark.parametrize("name", ["cube", "fine cube", "ball"])
@pytest.mark.parametrize("depth", [0.0, 0.01, 0.3])
def test_twins_with_coincident_features_part_along_their_axis(name, is_body, depth):
    upper = moved(BODIES[name], (1 - depth) * UP)
    # A collider's own faces give the normals, and those of a ball slope.
    assert slide_apart(upper, BODIES[name], is_body) == pytest.approx(depth * UP, abs=1e-3 + 0.03 * depth)


@pytest.mark.parametrize("is_body", [False, True])
def test_rows_bear_a_cube_at_all_its_corners(is_body):
    upper = moved(CUBE, UP)
    tangle = tangle_of(upper, CUBE, is_body)
    own = np.maximum(tangle.coefficients, 0)
    points = np.einsum("kc,kcd->kd", own, upper[0][tangle.vertices * (own > 0)])
    assert all(tri.lengths(points - corner).min() < 1e-4 for corner in upper[0][:4])


@pytest.mark.parametrize("depths", [(0, 0, 0), (0.1, 0.05, 0.1)])
def test_a_cube_in_the_corner_of_a_room_leaves_all_three_walls(depths):
    assert slide_apart(CUBE, box(np.subtract(depths, 0.5), (2, 2, 2))) == pytest.approx(depths, abs=1e-3)


def test_what_is_inside_a_body_is_sunk_but_not_what_is_inside_a_collider():
    room, ball = box((-1,) * 3, (1,) * 3), moved(BALL, (0.3, 0, 0))
    everything = np.arange(len(ball[0]))
    assert tangle_of(ball, room) is None
    assert tangle_of(ball, join(moved(room, scale=2), (room[0], room[1][:, ::-1])), True) is None
    assert np.array_equal(tangle_of(ball, room, True).sunk[0], everything)
    assert np.array_equal(tangle_of(room, ball).sunk[1], everything)
    assert slide_apart(ball, room, True) == pytest.approx((1.2, 0, 0), abs=1e-3)
    assert slide_apart(room, ball) == pytest.approx((-1.2, 0, 0), abs=1e-3)


@pytest.mark.parametrize("name", ["cube", "fine cube", "ball", "wheel"])
def test_copies_in_one_place_find_a_way_out(name):
    assert 0.2 < np.linalg.norm(slide_apart(BODIES[name], BODIES[name], True)) < 1.1


BAR = moved(box((-2, -0.1, -0.1), (2, 0.1, 0.1)), turn=(np.pi / 4, 0, 0))
ROD = cylinder(0.03, 4, segments=8)
SPIKE = revolve(np.array([0, 0.1, 0]), np.array([-1, -1, 0.3]), 8, (0.2, -0.1, 0))


@pytest.mark.parametrize("is_body", [False, True])
@pytest.mark.parametrize(
    ("body", "other", "way_out"),
    [
        (moved(BAR, 0.2 * UP), moved(BAR, turn=1.5 * UP), (0, 0, 0.2 * np.sqrt(2) - 0.2)),
        (CUBE, moved(ROD, (0.3, 0.05, 0)), (-0.23, 0, 0)),
        (moved(ROD, (0.2, 1, 1.5)), GROUNDS["plate"][0], (0, 0, 0.5)),
        (box((-2, -2, 0.9), (2, 2, 3)), BODIES["pipe"], (0, 0, 0.1)),
        (standing(CUBE), SPIKE, (0, 0, 0.3)),
        (box((-1, -1, 0), (1, 1, 0.1)), SPIKE, (0, 0, 0.3)),
        (moved(BALL, 0.02 * UP), box((-3, -3, -0.05), (3, 3, 0)), (0, 0, 0.48)),
    ],
    ids=["bars", "rod through cube", "rod through plate", "ring", "spike", "spike through", "plate in middle"],
)
def test_piercings_take_the_shortest_way_out(body, other, way_out, is_body):
    assert slide_apart(body, other, is_body) == pytest.approx(way_out, abs=2e-3)


@pytest.mark.parametrize(("place", "way_out"), [((2.45, 0, 0.1), (0.05, 0, 0)), ((2, 0, 0.4), (0, 0, 0.1))])
def test_a_cube_at_the_rim_of_a_plane_goes_up_or_off_it(place, way_out):
    assert slide_apart(moved(BODIES["fine cube"], place), plane(3)) == pytest.approx(way_out, abs=1e-3)


@pytest.mark.parametrize(
    ("body", "other"),
    [
        (CUBE, box((-2, -2, -0.4), (2, 2, 0.4))),
        (BALL, box((-0.4,) * 3, (0.4,) * 3)),
        (moved(tube(np.full(12, 0.3), 2, 14), -UP), torus(0.55, 0.3, segments=20)),
    ],
    ids=["press", "tight box", "peg in a hole"],
)
def test_a_pinched_body_is_squeezed_where_it_is(body, other):
    assert np.abs(deform_apart(body, body[0], other).mean(axis=0)).max() < 0.02


@pytest.mark.parametrize("offset", [0.0, 0.05])
@pytest.mark.parametrize("reach", [1.0, 1.1, 1.5])
def test_a_limb_comes_out_of_its_own_trunk(offset, reach):
    rest = tube(np.linspace(0.12, 0.05, 50), 6)
    u = rest[0][:, 2] / 6 * (1.5 + reach) - 1.5
    across = tri.unit(np.column_stack([1 - 3 * u * u, 2 * u, 0 * u]))
    looped = np.column_stack([u * u, u**3 - u, offset * u + rest[0][:, 1]]) + across * rest[0][:, :1]
    assert np.abs(deform_apart(rest, looped) - looped).max() < 0.3


def test_a_fold_opens():
    rest = boundary(tet_box((-1, -0.3, -0.1), (1, 0.3, 0.1), (20, 4, 2)))
    x, y, z = rest[0].T
    cos, sin = np.cos(np.tanh(x / 0.05)), np.sin(np.tanh(x / 0.05))
    folded = np.column_stack([x * cos - z * sin, y, x * sin + z * cos])
    assert np.abs(deform_apart(rest, folded) - folded).max() < 0.3


def test_a_dent_through_the_far_side_is_drawn_back():
    dented = BALL[0].copy()
    dented[:, 2] -= 1.2 * np.exp(-(dented[:, :2] ** 2).sum(axis=1) / 0.05) * (dented[:, 2] > 0)
    top, bottom = deform_apart(BALL, dented)[[BALL[0][:, 2].argmax(), BALL[0][:, 2].argmin()], 2]
    assert top > bottom


def test_overlaps_at_rest_are_disregarded_and_others_are_not():
    rest = join(BALL, moved(BALL, (0.8, 0, 0)), moved(BALL, (0.1, 0, 0), scale=0.2), moved(BALL, (-1.2, 0, 0)))
    sheet, shells = Sheet(*rest, is_body=True), np.repeat(np.arange(4), len(BALL[0]))
    at_rest = find_tangle(sheet, sheet, TOUCHING)
    assert set(shells[at_rest.sunk[0]]) == {0, 1, 2}
    disregard = at_rest.sunk[0], at_rest.crossing[0]
    slid = rest[0] + np.outer(shells == 1, (0.01, 0.02, 0))
    sheet.place(moved((slid, None), 3.0, (1, 2, 3))[0])
    assert find_tangle(sheet, sheet, TOUCHING, disregard=disregard) is None
    sheet.place(slid + np.outer(shells == 3, (0.3, 0, 0)))
    tangle = find_tangle(sheet, sheet, TOUCHING, disregard=disregard)
    assert set(shells[tangle.sunk[0]]) == {0, 3}
    assert tangle.depth == pytest.approx(0.1, abs=1e-3)


@pytest.mark.parametrize("is_body", [False, True])
def test_the_result_does_not_depend_on_where_the_sheets_have_been(is_body):
    meshes = moved(BODIES["wheel"], (0.5, 0.1, 0.2)), BALL
    sheets = [Sheet(*moved(meshes[k], 5.0 * k, (1, k, 2)), is_body=is_body or not k) for k in range(2)]
    assert find_tangle(*sheets, TOUCHING) is None
    for sheet, mesh in zip(sheets, meshes, strict=True):
        sheet.place(mesh[0])
    np.testing.assert_equal(find_tangle(*sheets, TOUCHING), tangle_of(*meshes, is_body))


@pytest.mark.parametrize("file", ["liver2.msh", "Armadillo_Tetra_4406.vtu"])
@pytest.mark.parametrize("seed", range(3))
def test_real_meshes_come_out_of_the_ground_and_each_other(shared_data, file, seed):
    random = np.random.default_rng(seed)
    vertices, triangles = boundary(read_tets(shared_data / "meshes" / file))
    mesh = (vertices - vertices.mean(axis=0)) / np.ptp(vertices, axis=0).max(), triangles
    body = moved(mesh, turn=random.normal(size=3))
    depth = random.uniform(0.05, 0.45) * np.ptp(body[0][:, 2])
    ground = GROUNDS[("soup", "plate", "thin body")[seed]]
    assert slide_apart(standing(body, -depth), *ground) == pytest.approx(depth * UP, abs=1e-3)
    assert 0 < np.linalg.norm(slide_apart(body, moved(BALL, 0.55 * UP), True)) < 0.6


@pytest.mark.parametrize("seed", range(4))
def test_suzanne_comes_out_of_the_floor_with_her_eyes(seed):
    pytest.importorskip("bpy")
    import bmesh

    mesh = bmesh.new()
    bmesh.ops.create_monkey(mesh)
    mesh.verts.index_update()
    triangles = np.array([[loop.vert.index for loop in loops] for loops in mesh.calc_loop_triangles()])
    face_down = moved((np.array([vertex.co[:] for vertex in mesh.verts]), triangles), 0, (1.4, 0.1 * seed, 0), 0.5)
    depth = (0.0, 0.05, 0.15, 0.35)[seed]
    body = standing(face_down, -depth)
    assert np.array_equal(tangle_of(body, plane(9)).sunk[0], np.flatnonzero(body[0][:, 2] < TOUCHING))
    assert slide_apart(body, plane(9)) == pytest.approx(depth * UP, abs=1e-3)
