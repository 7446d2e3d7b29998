"""The region of a mesh of many separate parts, such as particles, of which none may slip between the samples."""

import numpy as np

from ...core.checks import Array
from ...geometry import triangles as tri
from ...geometry.primitives import CELL_CORNERS
from ...geometry.queries.interior import Interior
from ...scene.trajectory import loose_parts
from ..grid.layout import PAD
from ..grid.mac_grid import MacGrid
from .region import SampledRegion, cells_round

_SMALL_LENGTH = 2.0  # Cells. A shorter part is small if it has less volume than a cell.
_SAMPLE = 0.5  # Cells from one sample to the next.


class Parts:
    """A mesh's `triangles`, sorted by connected part. `first` is each part's first row, and `labels` each row's part.

    Faces that only touch are one part, as those of a text are.
    """

    def __init__(self, vertices: Array, triangles: Array) -> None:
        labels = loose_parts(len(vertices), places := tri.same_places(vertices)[triangles])[places[:, 0]]
        order = np.argsort(labels, kind="stable")
        self.triangles = triangles[order]
        _, self.first, self.labels = np.unique(labels[order], return_index=True, return_inverse=True)

    def bounds(self, *poses: Array) -> tuple[Array, Array]:
        """The (p, 3) lowest and highest corners of each part, over some (v, 3) poses."""
        corners = [pose[column] for pose in poses for column in self.triangles.T]
        lowest, highest = np.minimum.reduce(corners), np.maximum.reduce(corners)
        return np.minimum.reduceat(lowest, self.first), np.maximum.reduceat(highest, self.first)

    def total(self, values: Array) -> Array:
        """(p,) sums of a value on each triangle."""
        return np.add.reduceat(values, self.first)


def reach_into(grid: MacGrid, lower: Array, upper: Array) -> Array:
    """(p,) whether each box, given in cells, is at least partly in the domain."""
    return ((upper > PAD) & (lower < PAD + np.array(grid.counts, np.int64))).all(axis=1)


class ScatteredRegion(SampledRegion):
    """A part smaller than a cell has the eight samples round its middle, and a thin one those that it passes through.

    `has_slight_parts` tells whether the domain holds any of either kind.
    """

    def __init__(self, grid: MacGrid, vertices: Array, parts: Parts) -> None:
        vertices, triangles = grid.mesh_to_cells(vertices), parts.triangles
        lower, upper = parts.bounds(vertices)
        middles, areas = (lower + upper) / 2, tri.lengths(tri.area_vectors(vertices, triangles))
        volumes = np.abs(parts.total(tri.cone_volumes(vertices, triangles, middles[parts.labels])))
        is_near, is_short = reach_into(grid, lower, upper), (upper - lower).max(axis=1) < _SMALL_LENGTH
        is_near &= parts.total(areas) > 0  # Scaling to zero is a common way to hide an instance.
        is_small = is_near & is_short & (volumes < 1)
        is_thin = is_near & ~is_short & (2 * volumes < _SAMPLE * parts.total(areas))
        is_solid = is_near & ~is_small
        blocks = (middles[is_small, None] + _SAMPLE * (CELL_CORNERS - 0.5)).reshape(-1, 3)
        marks = np.vstack([blocks, _points_on(grid, vertices[triangles[is_thin[parts.labels]]])])
        marks = marks[reach_into(grid, marks, marks)]
        spanned = np.vstack([marks, lower[is_solid], upper[is_solid]])
        self.lower, self.upper = cells_round(grid, spanned if len(spanned) else np.zeros((1, 3)))
        self.inside = np.zeros(2 * (self.upper - self.lower), bool)
        self.has_slight_parts = bool(len(marks))
        if is_solid.any():
            self._fill(Interior(vertices, triangles[is_solid[parts.labels]]), lower[is_solid], upper[is_solid])
        self.inside[self.samples_at(np.minimum(marks, self.upper - _SAMPLE / 2))] = True

    def _fill(self, interior: Interior, lower: Array, upper: Array) -> None:
        """Only the samples in the parts' boxes are tested, since most of the space between them is empty."""
        starts = np.floor(2 * (np.maximum(lower, self.lower) - self.lower)).astype(np.int64)
        stops = np.ceil(2 * (np.minimum(upper, self.upper) - self.lower)).astype(np.int64)
        for start, stop in zip(starts.tolist(), stops.tolist(), strict=True):
            self.inside[tuple(map(slice, start, stop))] = True
        slabs = max(1, 2**18 // self.inside[0].size)
        for first in range(0, len(self.inside), slabs):
            part = self.inside[first : first + slabs]
            if len(samples := np.argwhere(part) + np.array([first, 0, 0], np.int64)):
                part[part.copy()] = interior.contains(self.positions(samples))


def _points_on(grid: MacGrid, corners: Array) -> Array:
    """Points on (t, 3, 3) triangles, in cells, under a sample apart in the domain. Long sides are halved until then."""
    found = [np.zeros((0, 3))]
    while len(corners := corners[reach_into(grid, corners.min(axis=1), corners.max(axis=1))]):
        sides = np.linalg.norm(corners - np.roll(corners, -1, axis=1), axis=2)
        is_long = sides.max(axis=1) > _SAMPLE
        found.append(corners[~is_long].mean(axis=1))
        rows, longest = np.flatnonzero(is_long), sides[is_long].argmax(axis=1)
        a, b, c = (corners[rows, (longest + k) % 3] for k in range(3))
        corners = np.concatenate([np.stack([end, (a + b) / 2, c], axis=1) for end in (a, b)])
    return np.vstack(found)
