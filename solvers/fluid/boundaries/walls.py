"""The solid boundaries of a domain, as cut cells (Batty, Bertails and Bridson 2007): its sides, and any meshes.

Each cell has a sample point outside the meshes, and a face is open only if no triangle lies between the points of its
two cells, so no wall is too thin to hold. A closed mesh also narrows the faces that it cuts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...core.lane_counts import LANES
from ...geometry.triangles import position_in
from ..grid.mac_grid import SIDES, MacGrid
from ..grid.runs import Runs
from . import cut_cells
from .narrow_band import BAND, NarrowBand, swept_triangles
from .sides import Side, Sides
from .triangle_bins import LayeredBins
from .wall_kernels import WALL_OFFSET, apply_slip

_DEEP_INSIDE = -1000.0


@dataclass(frozen=True)
class Obstacle:
    """A mesh whose (v, 3) vertices travel from `start` to `end`, in world space, during a substep.

    If it turns, `tangents` has the (v, 3) moves that its velocities at the start would make. Against the walls as they
    stand then, the chords would point inward, and pump the fluid.
    """

    start: Array
    end: Array
    triangles: Array
    is_container: bool
    is_body: bool = False
    tangents: Array | None = None

    @property
    def moves(self) -> Array:
        return self.end - self.start if self.tangents is None else self.tangents

    @property
    def is_moving(self) -> bool:
        return self.end is not self.start

    def matches(self, other: "Obstacle") -> bool:
        return (
            self.start is other.start and self.triangles is other.triangles and self.is_container == other.is_container
        )


class _Placed(NamedTuple):
    obstacle: Obstacle
    narrow_band: NarrowBand

    def arrays(self, index: int) -> cut_cells.Band:
        band = self.narrow_band
        near = band.cells, band.distances, band.normals, band.solid_samples
        return cut_cells.Band(*near, band.interior_cells, band.corners, band.weights, index + 1)


class Walls:
    """`faces` holds the open fraction and the wall's velocity of every face. `revision` rises when they change, and
    `changed_runs` is where they then did: only the cells round what has moved are worked out again.

    `band` lists the cells near meshes. `tangent_planes` (cells, 4) gives each of them the nearest surface, and `owners`
    one more than the index of its mesh. `solid_samples` has a bit for each of a cell's samples that is inside a solid.
    While there are meshes, `bins` holds their triangles. `faces` and `solid_samples` are valid only in and beside the
    band, and where `cover` was called.
    """

    def __init__(self, grid: MacGrid) -> None:
        self._grid = grid
        self.revision, self._no_slip = 0, 1.0
        self.is_plugged = False  # An inflow has closed some `faces` for a while, and given them velocities.
        self._at_end: list[_Placed] = []
        self._closed_faces = np.zeros((0, 3), np.int64)
        self._start_afresh((Side(),) * len(SIDES))

    def _start_afresh(self, sides: tuple[Side, ...]) -> None:
        field, self.sides, self._box = self._grid.field, sides, Sides(self._grid, sides)
        self.faces, self.solid_samples = self._box.faces, self._box.solid_samples
        self.tangent_planes, self.owners = field(4).reshape(-1, 4), field(1, np.int32).ravel()
        interior_owners, cuts, velocities = (
            field(1, np.int32).ravel(),
            field(1, np.uint16).ravel(),
            field(4).reshape(-1, 4),
        )
        self._cells = cut_cells.Cells(
            self.tangent_planes, self.solid_samples, self.owners, interior_owners, cuts, velocities
        )
        self.band = np.zeros(0, np.int64)
        self.changed_runs = Runs(self.band, self._grid.shape)
        self._placed: list[_Placed] = []
        self._still: list[NarrowBand] | None = None
        self._velocities: dict[int, Array] = {}

    def cover(self, cells: Array) -> None:
        """Make `faces` and `solid_samples` valid in the runs of these flat indices, and round them."""
        self._box.cover(cells)

    @property
    def have_velocities(self) -> bool:
        return self.in_motion or self._box.any_slides or self.is_plugged

    @property
    def obstacle_count(self) -> int:
        return len(self._placed)

    @property
    def in_motion(self) -> bool:
        return bool(self._velocities)

    def narrow_band(self, index: int) -> NarrowBand:
        return self._placed[index].narrow_band

    def update(self, sides: Sequence[Side], obstacles: Sequence[Obstacle], dt: float) -> None:
        """Rasterise the sides and obstacles for a substep of `dt` seconds, where anything has changed."""
        placed = [_Placed(obstacle, self._narrow_band(obstacle, index)) for index, obstacle in enumerate(obstacles)]
        if tuple(sides) != self.sides:
            self._start_afresh(tuple(sides))
            self.revision += 2  # No list of runs tells what has changed.
        changed = [
            each.narrow_band
            for old, new in zip_longest(self._placed, placed)
            if not (old and new and old.narrow_band is new.narrow_band)
            or old.obstacle.is_moving
            or new.obstacle.is_moving
            for each in (old, new)
            if each
        ]
        if changed:
            self._placed, self.revision = placed, self.revision + 1
            self._bin_triangles()
            self._rewrite_round(changed)
            moving = ((index, each) for index, each in enumerate(obstacles) if each.is_moving)
            self._velocities = {index: each.moves @ self._grid.rotation / dt for index, each in moving}
            self.set_velocities({})

    def _narrow_band(self, obstacle: Obstacle, index: int) -> NarrowBand:
        for old, narrow_band in self._placed[index : index + 1] + self._placed:
            if obstacle.matches(old):
                return narrow_band
        for ended, narrow_band in self._at_end:
            if replace(obstacle, start=ended.start).matches(ended) and np.array_equal(obstacle.start, ended.start):
                return narrow_band
        vertices = self._grid.mesh_to_cells(obstacle.start)
        return NarrowBand(
            self._grid, vertices, obstacle.triangles, is_container=obstacle.is_container, is_body=obstacle.is_body
        )

    def _bin_triangles(self) -> None:
        def swept(*, moving: bool) -> list[Array]:
            obstacles, to_cells = (
                (each for each, _ in self._placed if each.is_moving == moving),
                self._grid.mesh_to_cells,
            )
            return [swept_triangles(to_cells(each.start), to_cells(each.end), each.triangles) for each in obstacles]

        if (still := [band for obstacle, band in self._placed if not obstacle.is_moving]) != self._still:
            self._still, self._layers = still, LayeredBins(self._grid, swept(moving=False))
        self.bins = self._layers.with_moving(swept(moving=True))

    def _rewrite_round(self, changed: Sequence[NarrowBand]) -> None:
        grid, cells, bands = self._grid, self._cells, [band for _, band in self._placed]
        is_changed = np.zeros(len(self.owners) // LANES, bool)
        for band in changed:
            cut_cells.mark_runs(band.cells, grid.strides, is_changed)
            cut_cells.mark_runs(band.interior_cells, grid.strides, is_changed)
        runs = self.changed_runs = Runs(np.flatnonzero(is_changed) * LANES, grid.shape)
        self.cover(runs.starts)
        cut_cells.erase(runs.starts, cells, self.faces)
        self._box.rewrite(runs.starts)
        interior_sizes = np.array([0, *(len(band.interior_cells) for band in bands)], np.int64)
        for index, each in enumerate(self._placed):
            cut_cells.merge(each.arrays(index), is_changed, interior_sizes, cells)
        is_sheet = np.array([False, *(band.is_sheet for band in bands)])
        runs.apply(cut_cells.cut_faces, cells, is_sheet, self.bins, self.faces, grid.counts)
        owned = [band.cells[self.owners[band.cells] == index + 1] for index, band in enumerate(bands)]
        self.band = np.sort(np.concatenate([self.band[:0], *owned]), kind="stable")

    def ownership(self, cells: Array) -> tuple[Array, Array]:
        """For each cell, the obstacle that it is nearest to or deepest in, or -1; and its distance from that one."""
        owners, deep = self.owners[cells], self._cells.interior_owners[cells]
        depths = np.where(owners > 0, self.tangent_planes[cells, 3], np.float32(np.inf))
        return np.where(deep > 0, deep, owners) - 1, np.where(deep > 0, np.float32(_DEEP_INSIDE), depths)

    def cells_near_paths(self) -> Array:
        """The band, and the cells that meshes pass through during the substep."""
        return np.union1d(self.band, self._layers.swept_cells())

    def sample_points_at_end(self, cells: Array) -> Array:
        """(n, 4) the sample points that these cells, given in rising order, will have once the meshes have moved."""
        ended = [replace(obstacle, start=obstacle.end) for obstacle, _ in self._placed]
        self._at_end = [_Placed(obstacle, self._narrow_band(obstacle, index)) for index, obstacle in enumerate(ended)]
        planes = np.full((len(cells), 4), (0, 0, 0, np.inf), np.float32)
        for _, band in self._at_end:
            rows = position_in(cells, band.cells)
            is_nearer = (rows >= 0) & (band.distances < planes[rows, 3])
            planes[rows[is_nearer]] = np.column_stack([band.normals, band.distances])[is_nearer]
        points, wide = np.zeros((len(cells), 4)), planes.astype(np.float64)
        points[:, :3] = self._grid.centres(cells) + wide[:, :3] * np.clip(WALL_OFFSET - wide[:, 3:], 0, BAND)
        return points

    def set_velocities(self, velocities: Mapping[int, Array]) -> None:
        """Replace the velocities of some moving obstacles' vertices, (v, 3) along the box's axes."""
        self._replaced = velocities
        for index in self._velocities:
            self._write_velocities(index)

    def set_no_slip(self, no_slip: float) -> float:
        """Set the share, from 0 to 1, that the fluid feels of a turning wall's motion along itself. Returns the last.

        Cut faces only approximate a wall, so one that slides along itself would stir a fluid that should slip on it.
        """
        last, self._no_slip = self._no_slip, no_slip
        for index in filter(self._turns, self._velocities) if no_slip != last else ():
            self._write_velocities(index)
        return last

    def _turns(self, index: int) -> bool:
        return self._placed[index].obstacle.tangents is not None and index not in self._replaced

    def _write_velocities(self, index: int) -> None:
        velocities = np.ascontiguousarray(self._replaced.get(index, self._velocities[index]))
        slip = (1.0 - self._no_slip) * self._turns(index)
        spins = velocities - velocities.mean(axis=0) if slip else velocities
        cut_cells.write_velocities(self._placed[index].arrays(index), velocities, spins, slip, self._cells, self.faces)

    def constrain_velocity(self, runs: Runs, flow: Array, no_slip: float) -> None:
        """Give closed faces the ghost velocities that interpolation needs, from free slip (0) to no slip (1).

        The flow is written only within `runs`.
        """
        if len(self.band):
            arguments = runs.starts, self._cells.cuts, self._grid.strides
            while (count := cut_cells.list_closed_faces(*arguments, self._closed_faces)) > len(self._closed_faces):
                self._closed_faces = np.empty((2 * count, 3), np.int64)
            faces, velocities = self._closed_faces[:count], self._cells.velocities
            apply_slip(faces, self.tangent_planes, velocities, flow, float(no_slip), np.empty(count))
        self._box.mirror_velocity(runs, flow, no_slip)

    def repeat_beyond_sides(self, runs: Runs, plane: Array) -> None:
        """Within `runs`, copy the last layer of cells inside each side to the first beyond it."""
        for side in range(len(self.sides)):
            self._box.copy_layer(runs, plane, side, (0, 1))
