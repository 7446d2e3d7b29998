"""Finds the groups of bodies that can reach each other."""

import numpy as np

from ...core.checks import Array
from ...geometry.union_find import label_components


def overlapping(boxes: Array) -> Array:
    """(n, n) bool, for (n, 2, 3) lower and upper corners."""
    reaches = np.ones((len(boxes), len(boxes)), bool)
    for axis in range(3):
        reaches &= boxes[:, 0, axis, None] <= boxes[:, 1, axis]
    return reaches & reaches.T


def components(joined: Array) -> Array:
    """(n,) a label for each connected group of an (n, n) bool table."""
    return label_components(len(joined), np.argwhere(joined))
