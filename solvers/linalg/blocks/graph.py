"""The graph of a sparse matrix, and its connected components."""

from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...geometry.counting_sort import claim_slot, prefix_sum, reserve_slots
from ...kernels.jit import inlined, lean

LOWER, UPPER, SEPARATOR, REACHED, ORDERED = range(5)  # The states of a node during a dissection.


class Graph(NamedTuple):
    """The neighbours of node v are at `starts[v]` up to `starts[v + 1]`. Indices are unsigned, which is faster."""

    starts: Array
    neighbours: Array


@inlined
def graph_of(count: int, pairs: Array) -> Graph:
    """Each of the (p, 2) pairs becomes an edge both ways, once."""
    starts, neighbours = np.zeros(count + 2, np.uint32), np.zeros(2 * len(pairs), np.uint32)
    for k in range(len(pairs)):
        reserve_slots(starts, np.uint32(pairs[k, 0]), np.int64(1))
        reserve_slots(starts, np.uint32(pairs[k, 1]), np.int64(1))
    prefix_sum(starts)
    for k in range(len(pairs)):
        a, b = np.uint32(pairs[k, 0]), np.uint32(pairs[k, 1])
        neighbours[claim_slot(starts, a)] = b
        neighbours[claim_slot(starts, b)] = a
    seen_from, kept = np.zeros(count, np.uint32), 0
    for node in range(count):
        first = starts[node]
        starts[node], seen_from[node] = kept, node + 1
        for edge in range(first, starts[node + 1]):
            other = neighbours[edge]
            neighbours[np.uint32(kept)] = other
            kept += seen_from[other] != node + 1
            seen_from[other] = node + 1
    starts[count] = kept
    return Graph(starts, neighbours)


@lean
def flood(graph: Graph, seed: int, states: Array, queue: Array, head: int, distances: Array) -> int:
    """Lists the component of `seed` in `queue` from `head`, breadth first, and gives the end of the list.

    Its nodes become REACHED, and get their distance from the seed in edges.
    """
    queue[head], states[seed] = seed, REACHED
    tail = level_end = head + 1
    distance = 0
    while head < tail:
        if head == level_end:
            distance, level_end = distance + 1, tail
        node = queue[head]
        distances[node] = distance
        head += 1
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            other = graph.neighbours[edge]
            if states[other] < REACHED:
                queue[np.uint32(tail)], states[other] = other, REACHED
                tail += 1
    return tail
