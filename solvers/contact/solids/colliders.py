"""Colliders as the narrow phase of rigid shapes takes them."""

from collections.abc import Sequence

import numpy as np

from ...core.checks import Array
from ...geometry.queries.bvh_kernels import fit_boxes
from .arrays import VERTEX
from .meshes import build_mesh, join_meshes


class ColliderMeshes:
    """Two-sided (vertices, triangles) meshes that may move and deform. Kernels take `packed`.

    The order and the keys of contacts depend on the vertices given here. To go on bit for bit, give the same again.
    """

    def __init__(self, meshes: Sequence[tuple[Array, Array]]) -> None:
        parts = [build_mesh(np.asarray(vertices, np.float64), faces, rigid=False) for vertices, faces in meshes]
        self.packed = join_meshes(parts)
        self._vertex_starts = np.cumsum([0, *(len(part.starts) for part in parts)], dtype=np.int64).tolist()
        self._node_starts = [*self.packed.roots.tolist(), len(self.packed.nodes)]
        self._trees = [(part.nodes, part.corners[:, VERTEX].astype(np.intp)) for part in parts]

    def move(self, index: int, start: Array, end: Array) -> None:
        """Sets one mesh's (v, 3) vertices at the start and the end of the substep, in m."""
        rows = slice(*self._vertex_starts[index : index + 2])
        self.packed.starts[rows], self.packed.ends[rows] = start, end
        nodes, vertices = self._trees[index]
        corners = np.hstack([self.packed.starts[rows], self.packed.ends[rows]]).take(vertices, axis=0)
        fit_boxes(corners.reshape(-1, 18), nodes, self.packed.boxes[slice(*self._node_starts[index : index + 2])])
