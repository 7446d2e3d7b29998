"""Chooses the tet that carries each point."""

import numpy as np

from ..checks import Array
from ..geometry import triangles as tri
from ..geometry.tetmesh import TetMesh
from ..geometry.tree import BoxTree, TriangleTree, as_rows
from . import kernels

_MOST_HOLDERS = 12  # Of the tets that meet or overlap at a point, how many are compared.
_OPPOSED = -0.5  # The cosine between normals below which two surfaces face each other.


def host_tets(mesh: TetMesh, points: Array, triangles: Array | None) -> Array:
    """(p,) int32: the tet that holds each point, or else the nearest, on the point's own side of any narrow gap."""
    tree = BoxTree(mesh.points, mesh.tets)
    tree.boxes += 1e-4 * mesh.cell_size * np.repeat([-1, 1], 3)
    hosts = _holders(tree, points, 1)[:, 0]
    if mesh.sides is not None:
        _choose_among_copies(mesh, tree, points, hosts)
    outside = np.flatnonzero(hosts < 0)
    if len(outside):
        hosts[outside] = mesh.surface_tets()[_nearest_faces(mesh, points, triangles, outside)]
    return hosts


def weights_in(mesh: TetMesh, tets: Array, points: Array) -> Array:
    """(p, 4) barycentric weights of each point in its tet; some are negative outside it."""
    weights = np.empty((len(points), 4))
    kernels.find_weights(as_rows(mesh.points[mesh.tets].reshape(-1, 12)), tets, as_rows(points), weights)
    return weights


def _holders(tree: BoxTree, points: Array, most: int) -> Array:
    items = np.full((len(points), most), -1, np.int32)
    kernels.find_holders(tree.boxes, tree.links, tree.corners, as_rows(points), tree.stack, items)
    return np.append(tree.order, np.int32(-1))[items]


def _choose_among_copies(mesh: TetMesh, tree: BoxTree, points: Array, hosts: Array) -> None:
    """Where cells are doubled, take the copy whose nodes carry the nearest triangle of the source."""
    assert mesh.source is not None
    doubled = np.zeros(len(mesh.points), bool)
    doubled[mesh.sides.indices] = True
    unsure = np.flatnonzero((hosts >= 0) & doubled[mesh.tets].any(axis=1)[hosts])
    holders = _holders(tree, points[unsure], _MOST_HOLDERS)
    unsure, holders = unsure[holders[:, 1] >= 0], holders[holders[:, 1] >= 0]
    if len(unsure) == 0:
        return
    listed = np.flatnonzero(np.diff(mesh.sides.indptr))
    nearest = listed[TriangleTree(mesh.source[0], mesh.source[1][listed]).closest(points[unsure])[0]]
    point, slot = np.nonzero(holders >= 0)
    tets = holders[point, slot]
    nodes = mesh.tets[tets]
    own = np.asarray(mesh.sides[np.repeat(nearest[point], 4), nodes.ravel()]).reshape(-1, 4)
    hosts[unsure] = tets[tri.best_by(point, 0.5 * mesh.fill[tets] - (doubled[nodes] & ~own).sum(axis=1))]


def _nearest_faces(mesh: TetMesh, points: Array, triangles: Array | None, outside: Array) -> Array:
    """The nearest boundary face, unless it looks at the point's own surface and another lies behind that."""
    inward = mesh.surface()[:, ::-1]
    tree = TriangleTree(mesh.points, inward)
    faces, _, distances = tree.closest(points[outside])
    if triangles is None or len(triangles) == 0:
        return faces
    vectors = tri.area_vectors(points, triangles)
    normals = tri.unit(tri.sum_at_corners(triangles, vectors, len(points))[outside])
    agreement = -np.einsum("pd,pd->p", normals, tri.unit(tri.area_vectors(mesh.points, inward))[faces])
    winding = 1 if agreement.sum() >= 0 else -1
    opposed = np.flatnonzero(winding * agreement < _OPPOSED)
    origins, backward = points[outside[opposed]], -winding * normals[opposed]
    reach = tree.exits(origins, backward, mesh.cell_size + distances.max())
    backed = reach < mesh.cell_size + distances[opposed]
    faces[opposed[backed]] = tree.closest((origins + reach[:, None] * backward)[backed])[0]
    return faces
