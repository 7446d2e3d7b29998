"""Balls for the particles that are too few for the grid to shape."""

from functools import cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ..triangles import sum_by
from .pieces import Census


class Droplets(NamedTuple):
    """Groups of loose particles, each of which is one ball of `corners` and `faces`."""

    members: Array
    groups: Array
    """The group of each member, rising from 0."""
    counts: Array
    corners: Array
    faces: Array

    def means(self, rows: Array) -> Array:
        """For each ball, from the particles' (n, k) rows."""
        return sum_by(self.groups, rows[self.members], len(self.counts)) / self.counts[:, None]

    def firsts(self) -> Array:
        """A particle of each ball."""
        return self.members[np.cumsum(self.counts, dtype=np.int64) - self.counts]

    def for_corners(self, rows: Array) -> Array:
        return np.repeat(rows, len(self.corners), axis=0)


def group_droplets(census: Census, least: int, fineness: int) -> Droplets:
    """Those of `least` particles or more. A particle in no piece is a droplet by itself."""
    is_kept = np.append(census.counts, 1)[census.owners] >= least
    keys = np.where(census.owners < 0, len(census.counts) + census.loose, census.owners)[is_kept]
    order = np.argsort(keys, kind="stable")
    groups = np.cumsum(np.diff(keys[order], prepend=-1) > 0, dtype=np.int64) - 1
    return Droplets(census.loose[is_kept][order], groups, np.bincount(groups), *_ball(fineness > 1))


def shape_droplets(droplets: Droplets, points: Array, size: float, box: Array, vertices: Array) -> None:
    """Fills `vertices` with the balls, for particles that are cubes of `size`, within a (2, 3) `box`."""
    corners, sizes = droplets.corners, size * np.cbrt(droplets.counts)[:, None]
    margins = np.minimum(sizes * corners.max(), (box[1] - box[0]) / 2)
    centres = np.clip(droplets.means(points[:, :3]), box[0] + margins, box[1] - margins)
    rows = vertices.reshape(len(sizes), corners.size)
    np.add(np.tile(centres, len(corners)), sizes * corners.ravel(), out=rows)
    least, most = np.tile(box, len(corners))
    np.clip(rows, least, most, out=rows)


@cache
def _ball(is_fine: bool) -> tuple[Array, Array]:
    """Of unit volume: an icosahedron, or one with each face cut in four."""
    golden = (1 + 5**0.5) / 2
    corners = np.array([np.roll([0, a, b], turn) for turn in range(3) for a in (-1, 1) for b in (-golden, golden)])
    if is_fine:
        middles = [a + b for a, b in combinations(corners, 2) if np.linalg.norm(a - b) < 2.1]
        corners = np.vstack([corners, middles])
    corners /= np.linalg.norm(corners, axis=1, keepdims=True)
    distances = np.linalg.norm(corners[:, None] - corners, axis=2)
    adjacent = np.triu(distances < 1.2 * distances[distances > 0].min(), 1)
    faces = np.argwhere(adjacent[:, :, None] & adjacent[:, None, :] & adjacent[None]).astype(np.int32)
    volumes = np.linalg.det(corners[faces]) / 6
    faces[volumes < 0] = faces[volumes < 0, ::-1]
    return corners / np.cbrt(np.abs(volumes).sum()), faces
