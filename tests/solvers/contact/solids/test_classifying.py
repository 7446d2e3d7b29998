"""Which shape a mesh is taken for."""

import numpy as np
import pytest
from pliant.solvers.contact.solids import arrays
from pliant.solvers.contact.solids.arrays import BOX, CAPSULE, CONCAVE, CYLINDER, HULL, SPHERE
from pliant.solvers.contact.solids.packing import pack_solids
from pliant.solvers.core.errors import PliantError
from pliant.solvers.geometry import triangles as tri
from pliant.solvers.geometry.primitives import box, join, revolve, sphere, tet_box, torus
from pliant.solvers.geometry.round_shapes import capsule, cylinder
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation


def icosphere(subdivisions):
    golden = (1 + 5**0.5) / 2
    points = tri.unit(np.array([np.roll((0, a, b * golden), k) for a in (1, -1) for b in (1, -1) for k in range(3)]))
    for _ in range(subdivisions - 1):
        low, high = tri.edge_ends(np.unique(tri.edge_keys(ConvexHull(points).simplices)))
        points = np.vstack([points, tri.unit(points[low] + points[high])])
    return points, ConvexHull(points).simplices


def lathed(radii, heights, segments=32):
    return revolve(np.array(radii, float), np.array(heights, float), segments, (0, 0, 0))


def scaled(mesh, factors):
    return mesh[0] * factors, mesh[1]


CUT_BOX = tet_box((0, 0, 0), (1, 2, 3), (3, 4, 2))
MESHES = {
    "cube": (BOX, box()),
    "plank": (BOX, box((0, 0, 0), (0.1, 0.11, 3))),
    "finely cut box": (BOX, (CUT_BOX.points, CUT_BOX.surface())),
    "box of loose triangles": (BOX, (box()[0][box()[1].ravel()], np.arange(36).reshape(-1, 3))),
    "flat card": (BOX, (box()[0], box()[1][:2])),
    "sheared box": (HULL, (box()[0] @ [[1, 0, 0], [0.1, 1, 0], [0, 0, 1]], box()[1])),
    "box with no lid": (CONCAVE, (box()[0], box()[1][2:])),
    "two boxes": (CONCAVE, join(box(), box((2, 0, 0), (3, 1, 1)))),
    "uv sphere": (SPHERE, sphere()),
    "coarse sphere": (SPHERE, sphere(segments=12)),
    "ico sphere": (SPHERE, icosphere(2)),
    "ball with a hole": (CONCAVE, (sphere()[0], sphere()[1][100:])),
    "gem": (HULL, sphere(segments=8)),
    "icosahedron": (HULL, icosphere(1)),
    "egg": (HULL, scaled(sphere(), (1, 1, 1.05))),
    "cylinder": (CYLINDER, cylinder(1, 2, segments=32)),
    "coin": (CYLINDER, cylinder(1, 0.05)),
    "rod": (CYLINDER, cylinder(0.02, 2, segments=12)),
    "nut": (HULL, cylinder(1, 1, segments=6)),
    "tapered cup": (HULL, lathed((0, 0.95, 1, 0), (0, 0, 2, 2))),
    "cone": (HULL, lathed((0, 1, 0), (0, 0, 2))),
    "capsule": (CAPSULE, capsule(0.2, 1)),
    "short capsule": (CAPSULE, capsule(1, 0.3)),
    "torus": (CONCAVE, torus()),
    "plate with a small hole": (CONCAVE, lathed((0.02, 1, 1, 0.02, 0.02), (0, 0, 0.02, 0.02, 0))),
    "flat washer": (CONCAVE, lathed((0.5, 1), (0, 0))),
}


@pytest.mark.parametrize("name", MESHES)
def test_a_mesh_is_known_at_any_pose_and_size(name):
    kind, (vertices, triangles) = MESHES[name]
    rng = np.random.default_rng(0)
    for size in (0.01, 1, 10):
        points = Rotation.random(None, rng).apply((size * vertices).astype(np.float32)) + 1000 * rng.normal(size=3)
        solids = pack_solids([(points, triangles)])
        assert solids.kinds[0] == kind
        row = solids.geometry[0]
        axes = row[arrays.AXES : arrays.AXES + 9].reshape(3, 3)
        local = (points[np.unique(triangles)] - row[arrays.CENTRE : arrays.CENTRE + 3]) @ axes
        beyond = np.maximum(np.abs(local) - row[arrays.HALF : arrays.HALF + 3], 0)
        assert np.linalg.det(axes) == pytest.approx(1)
        assert tri.lengths(beyond).max() < row[arrays.RADIUS] + 1e-5 * size
        assert tri.lengths(local).max() == pytest.approx(row[arrays.BOUND], rel=2e-3)


def test_coplanar_triangles_make_one_face():
    hulls = pack_solids([cylinder(1, 1, segments=6)]).hulls
    assert np.diff(hulls.loop_starts).tolist() == [6, 6, 4, 4, 4, 4, 4, 4]


def test_equal_meshes_share_their_tables_and_no_shape_depends_on_another():
    moved = torus(centre=(1, 2, 3))
    solids = pack_solids([torus(), moved, torus()])
    assert solids.ranges[:, arrays.MESH].tolist() == [0, 1, 0]
    assert np.array_equal(solids.geometry[1], pack_solids([moved]).geometry[0])


def test_a_heavy_mesh_is_cut_down():
    solids = pack_solids([torus(segments=200)])
    assert 3000 < len(solids.meshes.corners) // 3 <= 16000


def test_a_mesh_with_no_area_is_refused():
    with pytest.raises(PliantError, match="no area"):
        pack_solids([(np.outer(np.arange(3.0), (1, 2, 3)), np.array([[0, 1, 2]]))])
