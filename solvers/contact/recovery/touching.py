"""Features that touch without crossing, and the way to part them."""

from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...geometry import triangles as tri
from . import pair_kernels
from .contours import Pair
from .rows import Rows
from .sheet import cross_rows

_NEGLIGIBLE = 1e-3  # A barycentric weight, or the sine between two edges.


class Touches(NamedTuple):
    """Point-triangle and edge-edge pairs."""

    vertices: Array  # (k, 4), those of the first side leading
    splits: Array  # (k,) how many are of the first side
    coefficients: Array  # (k, 4)
    offsets: Array  # (k, 3) from the inset second side to the inset first

    def chosen(self, which: Array) -> "Touches":
        return Touches(*(column[which] for column in self))

    def points(self, side: int) -> Array:
        return self.vertices[self.splits == 1 + 2 * side, 3 * side]

    def edges(self, side: int) -> Array:
        return self.vertices[self.splits == 2, 2 * side : 2 * side + 2]


def find_touches(sides: Pair, pairs: Array, touching: float) -> Touches:
    """Those within `touching` m among (p, 2) pairs of triangles, in an order that does not depend on the trees."""
    first, second = sides
    room = 256 + len(pairs)
    for _ in range(2):
        ids, reals = np.empty((room, 5), np.int64), np.empty((room, 7))
        room = pair_kernels.find_touching(first.arrays, second.arrays, first is second, pairs, touching, ids, reals)
        if room <= len(ids):
            break
    order = np.lexsort(ids[:room].T)
    return Touches(ids[order, :4], ids[order, 4], reals[order, :4], reals[order, 4:])


def touching_rows(sides: Pair, touches: Touches) -> Rows:
    """The pairs at which the distance between the inset surfaces has a local minimum.

    The others have slanted normals, like that from a cube's corner to the next triangle of the floor it stands on.
    """
    distances, weights = tri.lengths(touches.offsets), np.abs(touches.coefficients)
    names = 2 * touches.vertices + (np.arange(4, dtype=np.int64) >= touches.splits[:, None])
    names = np.unique(names, return_inverse=True)[1].reshape(-1, 4)
    rows, columns = np.nonzero(weights > _NEGLIGIBLE)
    nearest = rows[tri.argmax_by(names[rows, columns], -distances[rows])]
    nearest_of_all = np.bincount(nearest, minlength=len(names)) == np.bincount(rows, minlength=len(names))
    # A vertex over a face always counts, so that one in a corner meets each wall.
    interior = weights.min(axis=1) > np.where(touches.splits == 2, _NEGLIGIBLE, 1e-12)
    first, second = (tri.unit(np.diff(sides[k].points[touches.edges(k)], axis=1)[:, 0]) for k in range(2))
    interior[touches.splits == 2] &= tri.lengths(cross_rows(first, second)) > _NEGLIGIBLE
    keep = (interior | nearest_of_all) & (distances > 0)
    return Rows(touches.vertices, touches.coefficients, tri.unit(touches.offsets)).chosen(keep)
