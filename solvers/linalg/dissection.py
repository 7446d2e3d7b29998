"""Orders the nodes of a mesh so that its Cholesky factor stays sparse: geometric nested dissection (George 1973)."""

from dataclasses import dataclass

import numpy as np

from ..core.checks import Array

LEAF_NODES = 28
THREAD_DEPTH = 2


@dataclass
class Front:
    """The nodes of rank `start` to `stop`, eliminated together, and the later ranks (`border`) that they touch.

    Fronts of different `branch` share nothing but the trunk, whose branch is -1.
    """

    start: int
    stop: int
    border: Array
    children: list[int]
    branch: int


def dissect(points: Array, rows: Array, columns: Array) -> tuple[Array, list[Front]]:
    """The node at each rank, and the fronts, children first. `rows` and `columns` list every edge both ways."""
    order: list[Array] = []
    fronts: list[Front] = []
    side = np.zeros(len(points), np.int8)

    def visit(nodes: Array, tails: Array, heads: Array, depth: int, branch: int) -> int:
        """`tails` and `heads` are the edges that leave `nodes`. Borders hold nodes until all ranks are known."""
        side[heads] = 0
        side[nodes] = 1
        inner = side[heads] == 1
        border = np.unique(heads[~inner])
        children = []
        if len(nodes) > LEAF_NODES:
            halves, nodes = _bisect(points, nodes, tails[inner], heads[inner], side)
            owners = side[tails]
            for k, half in enumerate(halves):
                if len(half):
                    below = 2 * branch + k if depth < THREAD_DEPTH else branch
                    children.append(visit(half, tails[owners == k + 1], heads[owners == k + 1], depth + 1, below))
        start = fronts[-1].stop if fronts else 0
        order.append(nodes)
        fronts.append(Front(start, start + len(nodes), border, children, branch if depth >= THREAD_DEPTH else -1))
        return len(fronts) - 1

    visit(np.arange(len(points), dtype=np.int64), rows, columns, 0, 0)
    nodes_by_rank = np.concatenate(order)
    ranks = np.argsort(nodes_by_rank)
    for front in fronts:
        front.border = np.sort(ranks[front.border])
    return nodes_by_rank, fronts


def _bisect(points: Array, nodes: Array, tails: Array, heads: Array, side: Array) -> tuple[list[Array], Array]:
    """Two halves and the smallest separator among cuts across the axes. Leaves `side` 1, 2 and 0 on them."""
    best = None
    coordinates = points[nodes]
    extents = np.ptp(coordinates, axis=0)
    for axis in np.flatnonzero(extents >= (0.3 if len(nodes) > 500 else 1.0) * extents.max()):
        values = coordinates[:, axis]
        # Whole layers of a lattice stay together; coincident points are split by index.
        upper = values > np.partition(values, (len(nodes) - 1) // 2)[(len(nodes) - 1) // 2] + 1e-9 * extents[axis]
        if upper.sum() < len(nodes) // 8:
            upper = np.argsort(np.argsort(values, kind="stable")) >= len(nodes) // 2
        side[nodes] = 1 + upper
        separator = np.unique(tails[side[tails] < side[heads]])
        if best is None or len(separator) < len(best[1]):
            best = upper, separator
    assert best is not None
    side[nodes] = 1 + best[0]
    side[best[1]] = 0
    return [nodes[side[nodes] == 1], nodes[side[nodes] == 2]], best[1]
