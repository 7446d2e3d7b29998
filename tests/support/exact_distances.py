"""Distances between features by trying every case, in NumPy alone. Corners are (..., 4, 3)."""

import numpy as np


def _dot(a, b):
    return np.einsum("...d,...d->...", a, b)


def _to_segment(point, tail, head):
    along = head - tail
    share = np.clip(_dot(point - tail, along) / np.maximum(_dot(along, along), 1e-300), 0, 1)
    return np.linalg.norm(point - tail - share[..., None] * along, axis=-1)


def distances(corners, are_edges):
    """Between two edges, or else between a point and a triangle."""
    a, b, c, d = np.moveaxis(corners - corners[..., :1, :], -2, 0)
    if are_edges:
        rims, (u, v, offset) = [(a, c, d), (b, c, d), (c, a, b), (d, a, b)], (b - a, c - d, c - a)
    else:
        rims, (u, v, offset) = [(a, b, c), (a, c, d), (a, d, b)], (c - b, d - b, a - b)
    normal = np.cross(u, v)
    squared = np.maximum(_dot(normal, normal), 1e-300)
    s, t = _dot(np.cross(offset, v), normal) / squared, _dot(np.cross(u, offset), normal) / squared
    inside = (s > 0) & (t > 0) & ((np.maximum(s, t) if are_edges else s + t) < 1)
    across = np.linalg.norm(offset - s[..., None] * u - t[..., None] * v, axis=-1)
    return np.min([np.where(inside, across, np.inf), *(_to_segment(*rim) for rim in rims)], axis=0)
