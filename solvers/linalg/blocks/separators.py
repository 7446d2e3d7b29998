"""Small sets of nodes that cut a connected graph in two.

The best of many parallel cuts, across seven directions and along the levels of a breadth-first search, is refined by
moving one node at a time (Fiduccia and Mattheyses 1982).
"""

from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...kernels import simd
from ...kernels.jit import lean, lean_inlined
from .graph import LOWER, SEPARATOR, UPPER, Graph

KEYS = 8
BINS = 32
NO_KEY = -1e30
"""The keys of nodes that are ordered, and of hubs. A hub is so below every cut, and in each that parts it from a
neighbour."""

_NO_CUT = 1e30
_LEVELS_HANDICAP = 1.6  # A sweep shrinks a plane's cut by far more than a level's.


class Cutting(NamedTuple):
    """What a search for a separator works in. The lists of integers have room to spare."""

    states: Array  # by node
    keys: Array  # (n, KEYS) float32, each of which sorts the nodes in one way
    bins: Array  # (2 n, KEYS) float32, by place in the set: of a node's keys, and of the greatest of its neighbours'
    counts: Array  # of those, by bin, then by which of the two, then by key
    separator: Array  # the nodes that are in it
    pulls: Array  # by node: how many neighbours would enter the separator if it left
    moves: Array  # the nodes that changed their state in a sweep


@lean_inlined
def _cost(separator: int, one_side: int, other_side: int) -> float:
    """The ratio cut, which gives up some balance for a smaller separator, but makes a sliver the last resort."""
    if one_side <= 0 or other_side <= 0:
        return _NO_CUT
    is_sliver = 16 * one_side < other_side or 16 * other_side < one_side
    return (separator + 0.5) * (100.0 if is_sliver else 1.0) / (one_side * other_side)


@lean_inlined
def _bin_count(nodes: int) -> int:
    return nodes // 4 + 3 if nodes < 4 * (BINS - 3) else BINS


@lean
def sort_into_bins(graph: Graph, nodes: Array, work: Cutting) -> None:
    """By each key, bins the `nodes`, and bins them again by the farthest that they and their neighbours reach."""
    keys, bins, counts, bin_count = work.keys, work.bins, work.counts, _bin_count(len(nodes))
    most = simd.splat(NO_KEY, simd.load(keys, 0, KEYS))
    least = simd.splat(-NO_KEY, most)
    for node in nodes:
        own = simd.load(keys, KEYS * node, KEYS)
        least, most = simd.select(own > 0.5 * NO_KEY, simd.minimum(least, own), least), simd.maximum(most, own)
    # The odd fractions keep the layers of a lattice off the edges of the bins.
    scale = (bin_count - 0.618) / simd.maximum(most - least, 1e-6)
    least -= 0.2137 / scale
    for k in range(2 * KEYS * bin_count):
        counts[k] = 0
    for place in range(len(nodes)):
        node = nodes[place]
        own = reach = simd.load(keys, KEYS * node, KEYS)
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            reach = simd.maximum(reach, simd.load(keys, KEYS * graph.neighbours[edge], KEYS))
        simd.store(bins, 2 * KEYS * place, simd.clamp((own - least) * scale, 0.0, bin_count - 1.0))
        simd.store(bins, (2 * place + 1) * KEYS, simd.clamp((reach - least) * scale, 0.0, bin_count - 1.0))
        for k in range(2 * KEYS):
            counts[2 * KEYS * np.uint32(simd.peek(bins, 2 * KEYS * place + k)) + k] += 1


@lean
def cut(nodes: Array, work: Cutting) -> tuple[int, int]:
    """Sets the states of the binned `nodes` by the best cut between bins; all to SEPARATOR, if none parts them.

    Gives the sizes of the separator and of the lower side.
    """
    best_cost, best_key, first_above, lower = _NO_CUT, 0, 0, 0
    for key in range(KEYS):
        below = wholly_below = 0
        handicap = _LEVELS_HANDICAP if key == KEYS - 1 else 1.0
        for k in range(_bin_count(len(nodes)) - 1):
            below += work.counts[2 * KEYS * k + key]
            wholly_below += work.counts[(2 * k + 1) * KEYS + key]
            cost = handicap * _cost(below - wholly_below, wholly_below, len(nodes) - below)
            if cost < best_cost:
                best_cost, best_key, first_above, lower = cost, key, k + 1, wholly_below
    size = 0
    for place in range(len(nodes)):
        state = LOWER if work.bins[2 * place + 1, best_key] < first_above else SEPARATOR
        state = UPPER if lower > 0 and work.bins[2 * place, best_key] >= first_above else state
        work.states[nodes[place]], work.separator[size] = state, nodes[place]
        size += state == SEPARATOR
    return size, lower


@lean
def sweep(graph: Graph, work: Cutting, growing: int, size: int, grown: int, shrunk: int) -> tuple[int, int, int]:
    """Sweeps the separator away from the side `growing`, and leaves it where it was best.

    Takes and gives the sizes of the separator, of that side and of the other.
    """
    states, separator, pulls, moves = work.states, work.separator, work.pulls, work.moves
    shrinking = LOWER + UPPER - growing
    for k in range(size):
        node, count = separator[k], 0
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            count += states[graph.neighbours[edge]] == shrinking
        pulls[node] = count
    best, best_cost = (size, grown, shrunk), _cost(size, grown, shrunk)
    move_count = kept_moves = 0
    patience, largest = size + 4, size + size // 4 + 4
    while size > 0 and grown < best[1] + patience:
        chosen, fewest = 0, np.int64(pulls[separator[0]])
        for k in range(size):
            if pulls[separator[k]] < fewest:
                chosen, fewest = k, np.int64(pulls[separator[k]])
        if fewest >= shrunk or size + fewest > largest:
            break
        node = separator[chosen]
        size, grown = size - 1, grown + 1
        separator[chosen], states[node], moves[move_count] = separator[size], growing, node
        move_count += 1
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            pulled, count = graph.neighbours[edge], 0
            if states[pulled] == shrinking:
                separator[size], states[pulled], moves[move_count] = pulled, SEPARATOR, pulled
                size, shrunk, move_count = size + 1, shrunk - 1, move_count + 1
                for onward in range(graph.starts[pulled], graph.starts[pulled + 1]):
                    other = graph.neighbours[onward]
                    count += states[other] == shrinking
                    pulls[other] -= 1
                pulls[pulled] = count
        cost = _cost(size, grown, shrunk)
        if cost < best_cost:
            best, best_cost, kept_moves = (size, grown, shrunk), cost, move_count
    for k in range(move_count - 1, kept_moves - 1, -1):
        node = moves[k]
        if states[node] == growing:
            states[node], separator[size] = SEPARATOR, node
            size += 1
        else:
            states[node] = shrinking
    kept = 0
    for k in range(size):
        separator[kept] = separator[k]
        kept += states[separator[k]] == SEPARATOR
    return best
