"""Nested dissection (George 1973) of any graph whose nodes have places: meshes, piles of them, and rigid bodies."""

import numpy as np

from ...core.checks import Array
from ...kernels import simd
from ...kernels.jit import kernel, lean
from .graph import LOWER, ORDERED, REACHED, SEPARATOR, Graph, flood, graph_of
from .separators import BINS, KEYS, NO_KEY, Cutting, cut, sort_into_bins, sweep

_LEAF_NODES = 10
_FEWEST_TO_REFINE = 32
_MOST_SWEEPS = 4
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
def _take_separator(nodes: Array, work: Cutting, out: Array) -> int:
    """Lists `nodes` in `out` with the separator last, and takes that out of the graph. Gives the number of the rest."""
    rest, last = 0, len(nodes)
    for node in nodes:
        if work.states[node] == SEPARATOR:
            last -= 1
            out[last], work.states[node] = node, ORDERED
            simd.store(work.keys, KEYS * node, simd.splat(NO_KEY, simd.load(work.keys, 0, KEYS)))
        else:
            out[rest] = node
            rest += 1
    return rest


@kernel
def dissect(points: Array, pairs: Array) -> tuple[Array, Array]:
    """The node at each rank, and the tree of separators and leaves, parents first and by falling rank.

    A row of the tree has its first rank, its number of nodes, and its parent's row or -1.
    """
    count = len(points)
    graph = graph_of(count, pairs)
    words, reals = np.zeros((6, 2 * count + 2 * KEYS * BINS), np.uint32), np.empty((3 * count, KEYS), np.float32)
    states, queue, keys, order = words[0], words[1], reals[:count], np.zeros(count, np.uint32)
    work = Cutting(states, keys, reals[count:], words[2], words[3], words[4], words[5])
    _set_keys(graph, points, keys)
    for node in range(count):
        order[node] = node
    # A pending row is a connected range of `order`, and its parent.
    tree, pending = np.zeros((count, 3), np.int64), np.zeros((count, 3), np.int64)
    start, stop, front, waiting = np.int64(0), count, -1, 0
    for _ in range(count + 1):
        head = start
        # The end of the last search is far from its seed, and so makes a good seed.
        for place in range(stop - 1, start - 1, -1):
            if states[order[place]] < REACHED:
                tail = flood(graph, order[place], states, queue, head, work.pulls)
                pending[waiting, 0], pending[waiting, 1], pending[waiting, 2] = head, tail, front
                head, waiting = tail, waiting + 1
        for place in range(start, stop):
            node = order[place] = queue[place]
            if keys[node, 0] > 0.5 * NO_KEY:
                keys[node, KEYS - 1] = work.pulls[node]
        if waiting == 0:
            break
        waiting, front = waiting - 1, front + 1
        start, end = pending[waiting, 0], pending[waiting, 1]
        stop, nodes = start, order[start:end]
        if len(nodes) > _LEAF_NODES:
            sort_into_bins(graph, nodes, work)
            size, grown = cut(nodes, work)
            shrunk = len(nodes) - size - grown
            for turn in range(_MOST_SWEEPS if grown > 0 and len(nodes) >= _FEWEST_TO_REFINE else 0):
                before = grown
                size, shrunk, grown = sweep(graph, work, (LOWER + turn) % 2, size, grown, shrunk)
                if turn > 0 and shrunk == before:
                    break
            stop += _take_separator(queue[start:end], work, nodes)
        tree[front, 0], tree[front, 1], tree[front, 2] = stop, end - stop, pending[waiting, 2]
    return order, tree[: front + 1]
