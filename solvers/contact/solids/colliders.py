"""Colliders as the narrow phase of rigid shapes takes them."""

from collections.abc import Sequence

import numpy as np

from ...core.checks import Array
from ...geometry.queries.bvh_kernels import CHILD, END_ITEM, FIRST_ITEM
from ...kernels.jit import lean_kernel
from .arrays import VERTEX, Meshes
from .meshes import build_mesh, join_meshes


class ColliderMeshes:
    """Two-sided (vertices, triangles) meshes that may move and deform. Kernels take `packed`.

    The order and the keys of contacts depend on the vertices given here. To go on bit for bit, give the same again.
    """

    def __init__(self, meshes: Sequence[tuple[Array, Array]]) -> None:
        parts = [build_mesh(np.asarray(vertices, np.float64), faces, rigid=False) for vertices, faces in meshes]
        self.packed = join_meshes(parts)
        self._vertex_starts = np.cumsum([0, *(len(part.starts) for part in parts)]).tolist()
        self._node_starts = [*self.packed.roots.tolist(), len(self.packed.nodes)]

    def move(self, index: int, start: Array, end: Array) -> None:
        """Sets one mesh's (v, 3) vertices at the start and the end of the substep, in m."""
        rows = slice(*self._vertex_starts[index : index + 2])
        self.packed.starts[rows], self.packed.ends[rows] = start, end
        _refit(self.packed, *self._node_starts[index : index + 2])


@lean_kernel
def _refit(meshes: Meshes, first: int, end: int) -> None:
    nodes, boxes = meshes.nodes, meshes.boxes
    for node in range(end - 1, first - 1, -1):
        child = nodes[node, CHILD]
        for d in range(3):
            low, high = 1e300, -1e300
            if child:
                low, high = min(boxes[child, d], boxes[child + 1, d]), max(boxes[child, d + 3], boxes[child + 1, d + 3])
            else:
                for corner in range(3 * nodes[node, FIRST_ITEM], 3 * nodes[node, END_ITEM]):
                    vertex = meshes.corners[corner, VERTEX]
                    before, after = meshes.starts[vertex, d], meshes.ends[vertex, d]
                    low, high = min(low, min(before, after)), max(high, max(before, after))
            boxes[node, d], boxes[node, d + 3] = low, high
