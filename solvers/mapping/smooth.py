"""The mapping that curves each tet, so that smooth shading does not show them."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from ..checks import Array
from ..geometry import triangles as tri
from ..geometry.tetmesh import EDGES, TetMesh
from .barycentric import BarycentricMapping
from .base import weight_matrix
from .smooth_kernels import LEAST_WEIGHT, MOST_WEIGHT, gather_curved

_RIDGE = 1e-4  # Holds back the curvatures that a neighbourhood cannot tell, as across a plate one tet thick.
_CHUNK = 2048


class SmoothMapping(BarycentricMapping):
    """Phong deformation (James 2020): each edge bulges by the difference of the gradients at its two nodes.

    Exact for affine motion, and very nearly for quadratic. Gradients come from nodes that edges connect, so nothing
    blends across a gap. `nodes` and `weights` are the barycentric part alone.
    """

    def __init__(self, mesh: TetMesh, points: ArrayLike, triangles: ArrayLike | None = None) -> None:
        super().__init__(mesh, points, triangles)
        corners, self._hosts, _ = tri.compact(mesh.tets, self.tets)
        centres, ends = np.unique(corners, return_inverse=True)
        self._gradients = _gradient_matrix(mesh, centres)

        # Ten terms for each host, from the nodes' positions followed by the centres' gradients.
        count = len(mesh.points)
        halves = (mesh.points[corners[:, EDGES[:, 1]]] - mesh.points[corners[:, EDGES[:, 0]]]) / 2
        columns, entries = np.zeros((len(corners), 10, 6), np.int64), np.zeros((len(corners), 10, 6))
        columns[:, :4, 0], entries[:, :4, 0] = corners, 1
        columns[:, 4:] = (count + 3 * ends.reshape(-1, 4)[:, EDGES, None] + np.arange(3)).reshape(-1, 6, 6)
        entries[:, 4:] = np.concatenate([halves, -halves], axis=2)
        self._terms = weight_matrix(columns.reshape(-1, 6), entries, count + 3 * len(centres))
        self._terms.eliminate_zeros()

    def _apply(self, positions: Array) -> Array:
        result = np.empty((len(self), 3))
        terms = self._terms @ np.vstack([positions, self._gradients @ positions])
        gather_curved(self._hosts, self.weights, terms.reshape(-1, 30), result)
        return result

    def _apply_transpose(self, forces: Array) -> Array:
        direct, through_gradients = np.split(self._terms.T @ (self._shares.T @ forces), [len(self.mesh.points)])
        return direct + self._gradients.T @ through_gradients

    @cached_property
    def _shares(self) -> sparse.csr_matrix:
        products = np.clip(self.weights, LEAST_WEIGHT, MOST_WEIGHT)[:, EDGES].prod(axis=2)
        columns = 10 * self._hosts[:, None] + np.arange(10)
        return weight_matrix(columns, np.hstack([self.weights, products]), self._terms.shape[0])


def _gradient_matrix(mesh: TetMesh, centres: Array) -> sparse.csr_matrix:
    """(3 · centres, n): each centre's gradient, from a quadratic fitted to the nodes within two edges of it."""
    incidence = weight_matrix(mesh.tets, np.ones(mesh.tets.shape, bool), len(mesh.points))
    adjacent = (incidence.T @ incidence).tocsr()
    chunks = np.array_split(centres, len(centres) // _CHUNK + 1)
    return sparse.vstack([_fit_gradients(mesh.points, chunk, adjacent[chunk] @ adjacent) for chunk in chunks], "csr")


def _fit_gradients(points: Array, centres: Array, near: sparse.csr_matrix) -> sparse.csr_matrix:
    counts = np.diff(near.indptr)
    centre, slot = tri.expand(counts)
    # Padded with the centre itself, whose offset is zero.
    nodes = np.repeat(centres[:, None], counts.max(initial=0) + 1, axis=1)
    nodes[centre, slot] = near.indices
    offsets = points[nodes] - points[centres, None]
    scales = np.sqrt((offsets**2).sum(axis=(1, 2)) / counts)[:, None, None]
    offsets /= scales
    i, j = np.triu_indices(3)
    basis = np.concatenate([offsets, offsets[..., i] * offsets[..., j]], axis=2)
    weighted = basis / ((offsets**2).sum(axis=2, keepdims=True) + 0.05) ** 2
    moments = (
        np.einsum("cka,ckb->cab", weighted, basis) + np.diag(np.repeat([0, _RIDGE], [3, 6])) * counts[:, None, None]
    )
    shares = np.einsum("cda,cka->cdk", np.linalg.inv(moments)[:, :3], weighted) / scales
    shares[..., -1] = -shares.sum(axis=2)
    width = nodes.shape[1]
    matrix = weight_matrix(np.repeat(nodes, 3, axis=0), shares.reshape(-1, width), len(points))
    matrix.eliminate_zeros()
    return matrix
