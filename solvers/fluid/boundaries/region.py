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
_PROBES = 400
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

    @classmethod
    def empty(cls, lower: Array, upper: Array) -> Self:
        """With no sample yet, over the cells from `lower` up to `upper`."""
        region = cls.__new__(cls)
        region.lower, region.upper, region.inside = lower, upper, np.zeros(2 * (upper - lower), bool)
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

    def holds(self, positions: Array) -> Array:
        """(n,) whether the sample at each of any (n, 3) positions is inside."""
        is_held = ((positions >= self.lower) & (positions < self.upper)).all(axis=1)
        is_held[is_held] = self.inside[self.samples_at(positions[is_held])]
        return is_held

    def mark(self, sites: Array) -> None:
        """Add (n, 3) sites of the `lattice`, which lie within its cells."""
        self.inside[tuple((sites - 2 * self.lower).T)] = True

    def add(self, other: "SampledRegion") -> None:
        """Add a region whose cells are among its own."""
        if other.inside.size:
            self.inside[tuple(map(slice, 2 * (other.lower - self.lower), 2 * (other.upper - self.lower)))] |= (
                other.inside
            )

    @property
    def cells(self) -> tuple[slice, ...]:
        """As an index into a plane of a field."""
        return tuple(map(slice, self.lower[::-1], self.upper[::-1]))

    def coverage(self) -> tuple[tuple[slice, ...], Array]:
        """Its `cells`, and the share of each that it covers."""
        return self.cells, per_cell(self.inside).T / np.float32(SAMPLES_PER_CELL)

    def probes(self) -> Array:
        """A few positions inside, spread through it."""
        found = np.flatnonzero(self.inside)
        ranks = np.arange(min(len(found), _PROBES), dtype=np.int64)
        # Even strides could fall in step with the rows, and all land in one layer.
        chosen = found[
            ((ranks + np.random.default_rng(0).random(len(ranks))) * (len(found) / max(len(ranks), 1))).astype(np.int64)
        ]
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
    """(x, y, z) counts of the true samples in each cell, or sums of small uint8 ones."""
    counts = samples.view(np.uint8)
    counts = counts[::2] + counts[1::2]
    counts = counts[:, ::2] + counts[:, 1::2]
    return counts[:, :, ::2] + counts[:, :, 1::2]


def checking_region(grid: MacGrid, vertices: Array, triangles: Array, name: str, domain: str) -> Steps[SampledRegion]:
    """The region of the source `name`. It must cover at least a cell's worth of samples."""
    region = yield from SampledRegion.sampling(grid, vertices, triangles)
    if fault := why_idle(grid, region, vertices, triangles, domain):
        raise PliantError(f"{name} {' '.join(fault)}")
    return region


def why_idle(
    grid: MacGrid, region: SampledRegion, vertices: Array, triangles: Array, domain: str
) -> tuple[str, str] | None:
    """If a mesh's region has less than a cell's worth of samples: the cause and the way out, as parts of sentences."""
    if np.count_nonzero(region.inside) >= SAMPLES_PER_CELL:
        return None
    cells = grid.to_cells(vertices) - PAD
    is_large = abs(Interior(cells, triangles).signed_volume) > 2 and np.ptp(cells, axis=0).min() >= 1
    is_beyond = (cells.max(axis=0) < 0).any() or (cells.min(axis=0) > grid.counts).any()
    if is_beyond or (is_large and ((cells < 0).any() or (cells > grid.counts).any())):
        return f"is outside {domain}.", "Move it in, or make the domain larger."
    return (
        f"is smaller or thinner than a cell of {domain}, which is {grid.cell:.3g} m.",
        "Make it larger, or raise the domain's resolution.",
    )


def part_outside(grid: MacGrid, vertices: Array, triangles: Array) -> tuple[float, int]:
    """About how much of a mesh's volume lies beyond the domain's sides, from 0 to 1, and how many of them it passes."""
    cells, limit = grid.to_cells(vertices), PAD + np.array(grid.counts, np.int64)
    if not (sides := int((cells.min(axis=0) <= PAD - 0.5).sum() + (cells.max(axis=0) >= limit + 0.5).sum())):
        return 0.0, 0
    points = np.random.default_rng(0).uniform(cells.min(axis=0), cells.max(axis=0), (_TRIALS // 4, 3))
    points = points[Interior(cells, triangles).contains(points)]
    return float(((points < PAD) | (points > limit)).any(axis=1).sum() / max(len(points), 1)), sides
