"""Disjoint sets by union-find with path halving. `parents` starts as each item's own index, or -1 for no set."""

import numpy as np

from ..core.checks import Array
from ..kernels.jit import inlined, kernel


@inlined
def find_root(parents: Array, item: int) -> int:
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item


@inlined
def union(parents: Array, first: int, second: int) -> None:
    """Merges the sets of two items. A parent never comes after its child, which `label_sets` relies on."""
    first, second = find_root(parents, first), find_root(parents, second)
    parents[max(first, second)] = min(first, second)


@kernel
def label_sets(parents: Array) -> int:
    """Replaces each parent by the number of its set, leaving those that are negative. Gives the count of sets."""
    count = 0
    for item in range(len(parents)):
        if parents[item] == item:
            parents[item] = count
            count += 1
        elif parents[item] >= 0:
            parents[item] = parents[parents[item]]
    return count


@kernel
def _unite_pairs(parents: Array, pairs: Array) -> None:
    for index in range(len(pairs)):
        union(parents, pairs[index, 0], pairs[index, 1])


def label_components(count: int, pairs: Array) -> Array:
    """(count,) labels from 0 of a graph with (e, 2) edges. For small graphs, which SciPy takes longer to set up."""
    labels = np.arange(count, dtype=np.int64)
    _unite_pairs(labels, np.require(pairs, np.int64, ["C", "W"]))
    label_sets(labels)
    return labels
