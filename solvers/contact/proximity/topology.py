"""The edges and neighbours of a triangle mesh, and the leaves of its bounding volume hierarchy."""

import numpy as np

from ...core.checks import Array


def owned_features(triangles: Array) -> tuple[Array, Array]:
    """Representative triangles (Curtis et al. 2008): each vertex and edge has one owner, so no pair is tested twice.

    Returns (t, 6), each triangle's three vertices and three edges, with -1 for those it does not own; and the (e, 4)
    edges: two ends, then the far corners of two triangles on it (the same twice on a border).
    """
    tails, heads, wings = (np.roll(triangles, -k, axis=1).ravel() for k in range(3))
    keys = np.minimum(tails, heads).astype(np.int64) << 32 | np.maximum(tails, heads)
    order = np.argsort(keys, kind="stable")
    starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    first, last = order[starts], order[np.append(starts, len(order))[1:] - 1]
    owned = np.full((2, len(tails)), -1, np.int32)
    vertices, corners = np.unique(tails, return_index=True)
    owned[0, corners] = vertices
    owned[1, first] = np.arange(len(first), dtype=np.int64)
    edges = np.column_stack([tails[first], heads[first], wings[first], wings[last]])
    return np.hstack(list(owned.reshape(2, -1, 3))), edges.astype(np.int32)


def neighbours(edges: Array, vertex_count: int) -> tuple[Array, Array]:
    """In compressed rows: where each vertex's neighbours start, and the neighbours."""
    tails, heads = edges[:, :2].ravel(), edges[:, 1::-1].ravel()
    order = np.argsort(tails, kind="stable")
    return np.searchsorted(tails[order], np.arange(vertex_count + 1, dtype=np.int64)).astype(np.int64), heads[order]


def tree_leaves(centres: Array) -> Array:
    """The item at each leaf of a complete binary tree, by median splits along the longest side; -1 for a spare leaf."""
    count = len(centres)
    depth = (count - 1).bit_length()
    order = np.arange(count, dtype=np.int64)
    first_entries = 3 * order
    for level in range(depth - 1):
        bounds = -(-np.arange(2**level + 1, dtype=np.int64) * count // 2**level)
        nodes = np.repeat(np.arange(2**level, dtype=np.int64), np.diff(bounds))
        points = centres.take(order, axis=0)
        lower, upper = np.minimum.reduceat(points, bounds[:-1]), np.maximum.reduceat(points, bounds[:-1])
        axes = (upper - lower).argmax(axis=1)
        starts, sides = np.take_along_axis(lower, axes[:, None], 1)[:, 0], 2 * (upper - lower).max(axis=1) + 1e-300
        along = (points.take(first_entries + axes.take(nodes)) - starts.take(nodes)) / sides.take(nodes)
        order = order.take(np.argsort(nodes + along))
    leaves = np.full(2**depth, -1, np.int64)
    leaves[np.arange(count, dtype=np.int64) * 2**depth // count] = order
    return leaves
