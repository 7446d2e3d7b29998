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

_FEWEST_TO_REFINE = 40
_MOST_PASSES = 6
_NO_CUT = 1e30


class Cutting(NamedTuple):
    """What a search for a separator works in."""

    states: Array  # (n,)
    keys: Array  # (n, KEYS) float32, each of which sorts the nodes in one way
    bins: Array  # (n, 2, KEYS) float32, by place in the set: of a node's keys, and of the greatest of its neighbours'
    counts: Array  # (2, KEYS, BINS), of those
    separator: Array  # (n,), the nodes that are in it
    pulls: Array  # (n,), by node: how many neighbours would enter the separator if it left
    moves: Array  # (2 n,), the nodes that changed their state in a pass


@lean_inlined
def _cost(separator: int, one_side: int, other_side: int) -> float:
    """The ratio cut, which gives up some balance for a smaller separator, but makes a sliver the last resort."""
    if one_side <= 0 or other_side <= 0:
        return _NO_CUT
    is_sliver = 16 * one_side < other_side or 16 * other_side < one_side
    return (separator + 0.5) * (100.0 if is_sliver else 1.0) / (one_side * other_side)


@lean
def _count_in_bins(graph: Graph, nodes: Array, work: Cutting, bin_count: int) -> None:
    keys, bins, counts = work.keys, work.bins, work.counts
    most = simd.splat(NO_KEY, simd.load(keys, 0, KEYS))
    least = -most
    for node in nodes:
        own = simd.load(keys, KEYS * node, KEYS)
        least, most = simd.select(own > 0.5 * NO_KEY, simd.minimum(least, own), least), simd.maximum(most, own)
    # The shift keeps the layers of a lattice off the edges of the bins.
    scale, shift = (bin_count - 0.6180) / simd.maximum(most - least, 1e-6), 0.2137
    for key in range(KEYS):
        for k in range(bin_count):
            counts[0, key, k] = counts[1, key, k] = 0
    for place in range(len(nodes)):
        node = nodes[place]
        own = reach = simd.load(keys, KEYS * node, KEYS)
        for edge in range(graph.starts[node], graph.starts[node + 1]):
            reach = simd.maximum(reach, simd.load(keys, KEYS * graph.neighbours[edge], KEYS))
        simd.store(bins, 2 * KEYS * place, simd.clamp((own - least) * scale + shift, 0.0, bin_count - 1.0))
        simd.store(bins, (2 * place + 1) * KEYS, simd.clamp((reach - least) * scale + shift, 0.0, bin_count - 1.0))
        for key in range(KEYS):
            counts[0, key, np.uint32(bins[place, 0, key])] += 1
            counts[1, key, np.uint32(bins[place, 1, key])] += 1


@lean
def _refine(graph: Graph, work: Cutting, growing: int, size: int, grown: int, shrunk: int) -> tuple[int, int, int]:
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
    patience = size // 2 + 4
    while size > 0 and grown < best[1] + patience:
        chosen, fewest = 0, np.int64(pulls[separator[0]])
        for k in range(size):
            if pulls[separator[k]] < fewest:
                chosen, fewest = k, np.int64(pulls[separator[k]])
        if fewest >= shrunk or size + fewest > best[0] + patience:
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


@lean
def separate(graph: Graph, nodes: Array, work: Cutting) -> None:
    """Sets the states of the connected `nodes` to LOWER, UPPER and SEPARATOR; all to the last, if nothing cuts them."""
    bin_count = len(nodes) // 4 + 3 if len(nodes) < 4 * (BINS - 3) else BINS
    _count_in_bins(graph, nodes, work, bin_count)
    best_cost, best_key, first_above, size, lower = _NO_CUT, 0, 0, len(nodes), 0
    for key in range(KEYS):
        below = wholly_below = 0
        for k in range(bin_count - 1):
            below, wholly_below = below + work.counts[0, key, k], wholly_below + work.counts[1, key, k]
            cost = _cost(below - wholly_below, wholly_below, len(nodes) - below)
            if cost < best_cost:
                best_cost, best_key, first_above, size, lower = cost, key, k + 1, below - wholly_below, wholly_below
    listed = 0
    for place in range(len(nodes)):
        state = LOWER if work.bins[place, 1, best_key] < first_above else SEPARATOR
        state = UPPER if lower > 0 and work.bins[place, 0, best_key] >= first_above else state
        work.states[nodes[place]], work.separator[listed] = state, nodes[place]
        listed += state == SEPARATOR
    if lower > 0 and len(nodes) >= _FEWEST_TO_REFINE:
        grown, shrunk = lower, len(nodes) - size - lower
        for turn in range(_MOST_PASSES):
            before = grown
            size, shrunk, grown = _refine(graph, work, (LOWER + turn) % 2, size, grown, shrunk)
            if turn > 0 and shrunk == before:
                break
