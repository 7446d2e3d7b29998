import numpy as np
import pytest
from pliant.solvers.geometry.tetmesh import shared_faces
from pliant.solvers.geometry.triangles import components
from scipy.spatial.transform import Rotation


@pytest.fixture(scope="session")
def suzanne():
    pytest.importorskip("bpy")
    import bmesh

    mesh = bmesh.new()
    bmesh.ops.create_monkey(mesh)
    mesh.verts.index_update()
    triangles = [[loop.vert.index for loop in loops] for loops in mesh.calc_loop_triangles()]
    return np.array([vertex.co[:] for vertex in mesh.verts]), np.array(triangles)


@pytest.fixture(scope="session")
def turned():
    matrix = Rotation.from_rotvec([0.4, 0.7, -0.3]).as_matrix()
    return lambda mesh: (mesh[0] @ matrix.T, mesh[1])


@pytest.fixture(scope="session")
def count_pieces():
    """How many pieces a tet mesh is in. It fails if two hang together by only a node or an edge."""

    def count(mesh):
        first, second = shared_faces(mesh.tets)
        by_faces = components(len(mesh.tets), first // 4, second // 4).max() + 1
        by_nodes = components(len(mesh.points), np.repeat(mesh.tets[:, 0], 3), mesh.tets[:, 1:].ravel())
        assert len(np.unique(by_nodes[mesh.tets])) == by_faces
        return by_faces

    return count
