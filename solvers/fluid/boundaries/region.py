"""The inside of a mesh, sampled on a lattice twice as fine as the grid."""

from typing import Self

import numpy as np

from ...core.checks import Array
from ...core.errors import PliantError
from ...core.steps import Steps, finished
from ...geometry.queries.interior import Interior
from ..grid.layout import PAD
from ..grid.mac_grid import MacGrid

SAMPLES_PER_CELL = 8
_PROBES = 200
_TRIALS = 20_000


class SampledRegion:
    """The samples of a grid, two to a cell along each axis, that are inside a mesh.

    `inside` is (x, y, z) bool and covers the cells from `lower` up to `upper`.
    """

    has_slight_parts = False

    def __init__(self, grid: MacGrid, vertices: Array, triangles: Array) -> None:
        finished(self._sampling(grid, vertices, triangles))

    @classmethod
    def sampling(cls, grid: MacGrid, vertices: Array, triangles: Array) -> Steps[Self]:
        """The constructor, in steps."""
        region = cls.__new__(cls)
        yield from region._sampling(grid, vertices, triangles)
        return region

    def _sampling(self, grid: MacGrid, vertices: Array, triangles: Array) -> Steps[None]:
        vertices = grid.mesh_to_cells(vertices)
        self.lower, self.upper = cells_round(grid, vertices)
        self.inside = np.zeros(2 * (self.upper - self.lower), bool)
        if self.inside.size:
            interior = yield from Interior.finding(vertices, triangles)
            slabs = max(1, 2**18 // self.inside[0].size)
            for first in range(0, len(self.inside), slabs):
                part = self.inside[first : first + slabs]
                samples = np.indices(part.shape, np.int64).reshape(3, -1).T + np.array([first, 0, 0], np.int64)
                part[...] = interior.contains(self.positions(samples)).reshape(part.shape)
                yield

    def positions(self, samples: Array) -> Array:
        """In cells, of (n, 3) indices into `inside`."""
        return samples / 2 + (self.lower + 0.25)

    def samples_at(self, positions: Array) -> tuple[Array, ...]:
        """Indexes `inside` at positions that lie between `lower` and `upper`."""
        return tuple((2 * positions).astype(np.int32).T - 2 * self.lower[:, None])

    def coverage(self) -> tuple[tuple[slice, ...], Array]:
        """Its cells, as an index into a plane of a field, and the share of each that it covers."""
        cells = tuple(slice(lower, upper) for lower, upper in zip(self.lower[::-1], self.upper[::-1], strict=True))
        return cells, per_cell(self.inside).T / np.float32(SAMPLES_PER_CELL)

    def probes(self) -> Array:
        """A few positions inside, spread through it."""
        found = np.flatnonzero(self.inside)
        chosen = found[np.linspace(0, len(found) - 1, min(len(found), _PROBES)).astype(np.int64)]
        return self.positions(
            np.column_stack(np.unravel_index(chosen, self.inside.shape)) if len(found) else np.zeros((0, 3))
        )


def cells_round(grid: MacGrid, points: Array) -> tuple[Array, Array]:
    """The lower and upper corners of the domain's cells that bound `points`, which are in cells."""
    limit = PAD + np.array(grid.counts, np.int64)
    lower, upper = np.clip([np.floor(points.min(axis=0)), np.ceil(points.max(axis=0))], PAD, limit).astype(np.int64)
    return lower, upper


def least_samples(grid: MacGrid, vertices: Array, triangles: Array) -> float:
    """A count that a mesh's region is all but sure to reach, from a few random points. It is 0 for a small one."""
    vertices = grid.mesh_to_cells(vertices)
    lower, upper = cells_round(grid, vertices)
    if (boxed := SAMPLES_PER_CELL * float((upper - lower).prod())) < 100 * _TRIALS:
        return 0.0
    hits = Interior(vertices, triangles).contains(np.random.default_rng(0).uniform(lower, upper, (_TRIALS, 3))).sum()
    return boxed * max(hits - 5 * (hits * (1 - hits / _TRIALS)) ** 0.5, 0.0) / _TRIALS


def per_cell(samples: Array) -> Array:
    """(x, y, z) counts of the true samples in each cell."""
    counts = samples.view(np.uint8)
    counts = counts[::2] + counts[1::2]
    counts = counts[:, ::2] + counts[:, 1::2]
    return counts[:, :, ::2] + counts[:, :, 1::2]


def checking_region(grid: MacGrid, vertices: Array, triangles: Array, name: str, domain: str) -> Steps[SampledRegion]:
    """The region of the source `name`. It must cover at least a cell's worth of samples."""
    region = yield from SampledRegion.sampling(grid, vertices, triangles)
    if np.count_nonzero(region.inside) >= SAMPLES_PER_CELL:
        return region
    cells = grid.to_cells(vertices) - PAD
    is_large = abs(Interior(cells, triangles).signed_volume) > 2 and np.ptp(cells, axis=0).min() >= 1
    if not region.inside.size or (is_large and ((cells < 0).any() or (cells > grid.counts).any())):
        raise PliantError(f"{name} is outside {domain}. Move it in, or make the domain larger.")
    raise PliantError(
        f"{name} is smaller or thinner than a cell of {domain}, which is {grid.cell:.3g} m. "
        "Make it larger, or raise the domain's resolution."
    )
