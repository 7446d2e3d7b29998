"""Nested dissection (George 1973) of any graph whose nodes have places: meshes, piles of them, and rigid bodies."""

import numpy as np

from ...core.checks import Array
from ...kernels import simd
from ...kernels.jit import kernel, lean
from .graph import ORDERED, REACHED, SEPARATOR, Graph, flood, graph_of
from .separators import BINS, KEYS, NO_KEY, Cutting, separate

_LEAF_NODES = 12
_HUB_DEGREE = 48  # A hub has more neighbours than this, and than four times the mean.


@lean
def _set_keys(graph: Graph, points: Array, keys: Array) -> None:
    """Distances along the axes and the diagonals of a cube. The last key is left for distances in the graph."""
    count, extent = len(points), 1e-30
    for node in range(count):
        for axis in range(3):
            offset = abs(points[node, axis] - points[0, axis])
            extent = offset if offset > extent else extent
    for node in range(count):
        x = (points[node, 0] - points[0, 0]) / extent
        y = (points[node, 1] - points[0, 1]) / extent
        z = (points[node, 2] - points[0, 2]) / extent
        own = simd.convert(simd.pack((x, y, z, x + y + z, x + y - z, x - y + z, x - y - z, 0.0)), keys)
        degree = np.int64(graph.starts[node + 1]) - graph.starts[node]
        is_hub = degree > _HUB_DEGREE and degree * count > 4 * graph.starts[count]
        simd.store(keys, KEYS * node, simd.splat(NO_KEY, own) if is_hub else own)


@lean
def _dissect(graph: Graph, work: Cutting, order: Array, queue: Array, pending: Array, tree: Array) -> int:
    """Each pending row is a connected range of `order`, and its parent. Fills `tree` from the roots."""
    states, keys, distances = work.states, work.keys, work.pulls
    start, stop, front, waiting = 0, len(order), -1, 0
    for _ in range(len(order) + 1):
        head = start
        # The end of the last search is far from its seed, and so makes a good seed.
        for place in range(stop - 1, start - 1, -1):
            if states[order[place]] < REACHED:
                tail = flood(graph, order[place], states, queue, head, distances)
                pending[waiting, 0], pending[waiting, 1], pending[waiting, 2] = head, tail, front
                head, waiting = tail, waiting + 1
        for place in range(start, stop):
            node = order[place] = queue[place]
            if keys[node, 0] > 0.5 * NO_KEY:
                keys[node, KEYS - 1] = distances[node]
        if waiting == 0:
            break
        waiting, front = waiting - 1, front + 1
        start, end = pending[waiting, 0], pending[waiting, 1]
        stop = start
        if end - start > _LEAF_NODES:
            separate(graph, order[start:end], work)
            last = end
            for place in range(start, end):
                node = queue[place]
                if states[node] == SEPARATOR:
                    last -= 1
                    order[last], states[node] = node, ORDERED
                    simd.store(keys, KEYS * node, simd.splat(NO_KEY, simd.load(keys, 0, KEYS)))
                else:
                    order[stop] = node
                    stop += 1
        tree[front, 0], tree[front, 1], tree[front, 2] = stop, end - stop, pending[waiting, 2]
    return front + 1


@kernel
def dissect(points: Array, pairs: Array) -> tuple[Array, Array]:
    """The node at each rank, and the tree of separators and leaves, parents first and by falling rank.

    A row of the tree has its first rank, its number of nodes, and its parent's row or -1.
    """
    count = len(points)
    graph = graph_of(count, pairs)
    work = Cutting(
        np.zeros(count, np.uint32),
        np.empty((count, KEYS), np.float32),
        np.empty((count, 2, KEYS), np.float32),
        np.empty((2, KEYS, BINS), np.int32),
        np.empty(count + 1, np.uint32),
        np.zeros(count, np.uint32),
        np.empty(2 * count, np.uint32),
    )
    _set_keys(graph, points, work.keys)
    order, tree = np.empty(count, np.uint32), np.empty((count, 3), np.int64)
    for node in range(count):
        order[node] = node
    fronts = _dissect(graph, work, order, np.empty(count + 1, np.uint32), np.empty((count, 3), np.int64), tree)
    return order, tree[:fronts]
