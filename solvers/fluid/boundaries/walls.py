"""The solid boundaries of a domain, as cut cells (Batty, Bertails and Bridson 2007): its sides, and any meshes.

Each cell has a sample point outside the meshes, and a face is open only if no triangle lies between the points of its
two cells, so no wall is too thin to hold. A closed mesh also narrows the faces that it cuts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy import sparse

from ...core.checks import Array
from ...geometry.triangles import position_in
from ..grid.layout import WALL_VELOCITY
from ..grid.mac_grid import SIDES, MacGrid
from ..grid.runs import Runs
from .collision_kernels import CLEARANCE, TriangleBins, bin_triangles, find_blocked
from .narrow_band import BAND, SAMPLES, NarrowBand, swept_triangles
from .sides import Side, Sides
from .wall_kernels import WALL_OFFSET, slip_velocities

_MIN_OPEN_FRACTION = 0.02
_DEEP_INSIDE = -1000.0
# Each neighbour of a cell, and the bits of its samples that lie next to the cell.
_NEIGHBOURS = [
    (offset, np.packbits((SAMPLES * offset <= 0).all(axis=1), bitorder="little")[0])
    for offset in np.array(list(product((0, -1, 1), repeat=3)), np.int64)
]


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

    def matches(self, other: "Obstacle") -> bool:
        return (
            self.start is other.start and self.triangles is other.triangles and self.is_container == other.is_container
        )


class Walls:
    """`faces` holds the open fraction and the wall's velocity of every face; `revision` rises when they change.

    `band` lists the cells near meshes, and `tangent_planes` (cells, 4) gives each of them the nearest surface.
    `solid_samples` has a bit for each of a cell's samples that is inside a solid. While there are meshes, `bins` holds
    their triangles. `faces` and `solid_samples` are valid only in and beside the band, and where `cover` was called.
    """

    def __init__(self, grid: MacGrid) -> None:
        self._grid = grid
        self.tangent_planes = grid.field(4).reshape(-1, 4)
        self.band = np.zeros(0, np.int64)
        self.revision = 0
        self._start_afresh((Side(),) * len(SIDES))
        self._obstacles: list[tuple[Obstacle, NarrowBand]] = []
        self._at_end: list[tuple[Obstacle, NarrowBand]] = []
        self._moved = self._turns = False
        self._no_slip = 1.0
        self._closed_faces = self.band

    def _start_afresh(self, sides: tuple[Side, ...]) -> None:
        self.sides, self._box = sides, Sides(self._grid, sides)
        self.faces, self.solid_samples = self._box.faces, self._box.solid_samples
        self._changed_faces = self._solid_cells = np.zeros(0, np.int64)

    def cover(self, cells: Array) -> None:
        """Make `faces` and `solid_samples` valid in the runs of these flat indices, and round them."""
        self._box.cover(cells)

    @property
    def covered_runs(self) -> int:
        return self._box.written_runs

    @property
    def have_velocities(self) -> bool:
        return bool(self._obstacles) or self._box.any_slides

    def update(self, sides: Sequence[Side], obstacles: Sequence[Obstacle], dt: float) -> None:
        """Rasterise the sides and obstacles for a substep of `dt` seconds, unless nothing has changed."""
        moving = any(obstacle.end is not obstacle.start for obstacle in obstacles)
        same = len(obstacles) == len(self._obstacles) and all(
            obstacle.matches(old) for obstacle, (old, _) in zip(obstacles, self._obstacles, strict=True)
        )
        if same and tuple(sides) == self.sides and not moving and not self._moved:
            return
        self._obstacles = [(obstacle, self._narrow_band(obstacle)) for obstacle in obstacles]
        self._moved, self._turns = moving, any(obstacle.tangents is not None for obstacle in obstacles)
        self.revision += 1
        self._remove_meshes(tuple(sides))
        self.tangent_planes[self.band] = 0
        self.band = self._closed_faces = self.band[:0]
        if obstacles:
            self._bin_triangles()
            self._cut_faces(self._merge_narrow_bands())
            self._velocities = [each.moves @ self._grid.rotation / dt for each in obstacles]
            self.set_velocities({})
        vars(self).pop("ownership", None)

    @property
    def obstacle_count(self) -> int:
        return len(self._obstacles)

    @property
    def in_motion(self) -> bool:
        return self._moved

    def sample_points_at_end(self, cells: Array) -> Array:
        """(n, 4) the sample points that these cells, given in rising order, will have once the meshes have moved."""
        ended = [replace(obstacle, start=obstacle.end) for obstacle, _ in self._obstacles]
        self._at_end = [(obstacle, self._narrow_band(obstacle)) for obstacle in ended]
        planes = np.full((len(cells), 4), (0, 0, 0, np.inf), np.float32)
        for _, band in self._at_end:
            rows = position_in(cells, band.cells)
            is_nearer = (rows >= 0) & (band.distances < planes[rows, 3])
            planes[rows[is_nearer]] = np.column_stack([band.normals, band.distances])[is_nearer]
        return _sample_points(self._grid.centres(cells), planes.astype(np.float64))

    def narrow_band(self, index: int) -> NarrowBand:
        return self._obstacles[index][1]

    @cached_property
    def ownership(self) -> tuple[Array, Array]:
        """For each cell, the obstacle that it is nearest to or deepest in, or -1; and its distance from that one."""
        owners, depths = (
            np.full(len(self.solid_samples), -1, np.int32),
            np.full(len(self.solid_samples), np.inf, np.float32),
        )
        owners[self.band], depths[self.band] = self._band_owners, self.tangent_planes[self.band, 3]
        # Where one lies within another, as a bone does in flesh, the larger owns the cell.
        for index in sorted(range(self.obstacle_count), key=lambda index: len(self.narrow_band(index).interior_cells)):
            interior_cells = self.narrow_band(index).interior_cells
            owners[interior_cells], depths[interior_cells] = index, _DEEP_INSIDE
        return owners, depths

    def _narrow_band(self, obstacle: Obstacle) -> NarrowBand:
        for old, narrow_band in self._obstacles:
            if obstacle.matches(old):
                return narrow_band
        for ended, narrow_band in self._at_end:
            if np.array_equal(obstacle.start, ended.start) and replace(obstacle, start=ended.start).matches(ended):
                return narrow_band
        vertices = self._grid.mesh_to_cells(obstacle.start)
        return NarrowBand(
            self._grid, vertices, obstacle.triangles, is_container=obstacle.is_container, is_body=obstacle.is_body
        )

    def _remove_meshes(self, sides: tuple[Side, ...]) -> None:
        if sides != self.sides:
            self._start_afresh(sides)
            return
        self.faces[WALL_VELOCITY:].ravel()[self._changed_faces] = 0
        self._box.rewrite(self.band)
        for step in (0, *self._grid.strides):
            self._box.rewrite(self._solid_cells + step)
        self._changed_faces = self._solid_cells = self.band[:0]

    def _bin_triangles(self) -> None:
        grid = self._grid
        parts = [
            swept_triangles(grid.mesh_to_cells(each.start), grid.mesh_to_cells(each.end), each.triangles)
            for each, _ in self._obstacles
        ]
        triangles = np.concatenate(parts)
        offsets, reach = np.zeros(len(self.solid_samples) + 1, np.int32), 0.5 + 2 * CLEARANCE
        bin_triangles(triangles, reach, grid.sizes, offsets, offsets[:0])
        np.cumsum(offsets, dtype=np.int32, out=offsets)
        items = np.empty(offsets[-1], np.int32)
        if len(items):
            bin_triangles(triangles, reach, grid.sizes, offsets, items)
        self.bins = TriangleBins(triangles, offsets, items, grid.sizes)

    def _merge_narrow_bands(self) -> Array:
        """Give each cell of the band to its nearest mesh. Returns which of them are nearest to a sheet."""
        bands = [narrow_band for _, narrow_band in self._obstacles]
        cells, distances = (np.concatenate([getattr(each, name) for each in bands]) for name in ("cells", "distances"))
        order = np.lexsort((distances, cells))
        chosen = order[np.diff(cells[order], prepend=-1) != 0]
        self.band = cells[chosen]
        self.tangent_planes[self.band, :3] = np.vstack([each.normals for each in bands])[chosen]
        self.tangent_planes[self.band, 3] = distances[chosen]
        firsts = np.cumsum([0, *(len(obstacle.start) for obstacle, _ in self._obstacles)], dtype=np.int64)
        corners = np.vstack([each.corners + first for each, first in zip(bands, firsts, strict=False)])[chosen]
        weights = np.vstack([each.weights for each in bands])[chosen]
        rows = np.arange(0, weights.size + 1, 3, dtype=np.int64)
        self._interpolation = sparse.csr_matrix(
            (weights.ravel(), corners.ravel(), rows), shape=(len(chosen), firsts[-1])
        )
        self._band_owners = np.searchsorted(firsts, corners[:, 0], side="right") - 1
        self._solid_cells = np.concatenate([each.interior_cells for each in bands])
        self.cover(self.band)
        self.cover(self._solid_cells)
        open_fractions = self.faces[:WALL_VELOCITY].reshape(3, -1)
        for each in bands:
            self.solid_samples[each.cells] |= each.solid_samples
            self.solid_samples[each.interior_cells] = 255
            for axis, stride in enumerate(self._grid.strides):
                open_fractions[axis, each.interior_cells] = open_fractions[axis, each.interior_cells + stride] = 0
        return np.concatenate([np.full(len(each.cells), each.is_sheet) for each in bands])[chosen]

    def _cut_faces(self, is_sheet: Array) -> None:
        grid, band = self._grid, self.band
        planes = self.tangent_planes[band].astype(np.float64)
        points = _sample_points(grid.centres(band), planes)
        is_enclosed = self._find_enclosed()
        faces, nearer, open_fractions = [], [], []
        for axis, stride in enumerate(grid.strides):
            below = np.searchsorted(band, band - stride)
            above = np.flatnonzero((band[below] == band - stride) & (self.faces[axis].ravel()[band] > 0))
            below = below[above]
            share = _open_fraction((planes[above] + planes[below]) / 2, axis)
            share[is_sheet[above] & is_sheet[below]] = 1
            blocked = np.empty(len(above), bool)
            find_blocked(self.bins, np.stack([points[below], points[above]], axis=1), blocked)
            blocked |= is_enclosed[below] | is_enclosed[above]
            open_fractions.append(np.where(blocked | (share < _MIN_OPEN_FRACTION), 0, share))
            faces.append(axis * len(self.solid_samples) + band[above])
            nearer.append(np.where(np.abs(planes[above, 3]) < np.abs(planes[below, 3]), above, below))
        self._changed_faces, self._nearer = np.concatenate(faces), np.concatenate(nearer)
        self.faces.ravel()[self._changed_faces] = np.concatenate(open_fractions)
        self._is_closed = np.concatenate(open_fractions) == 0
        self._closed_faces = self._changed_faces[self._is_closed]

    def _find_enclosed(self) -> Array:
        """Which cells of the band have no free sample round them. Left open, such a crack would swallow liquid."""
        band, steps = self.band, self._grid.strides
        rows = np.flatnonzero((self.solid_samples[band] == 255) & self._grid.contains(band))
        for offset, bits in _NEIGHBOURS:
            rows = rows[self.solid_samples[band[rows] + offset @ steps] & bits == bits]
        is_enclosed = np.zeros(len(band), bool)
        is_enclosed[rows] = True
        return is_enclosed

    def set_velocities(self, velocities: Mapping[int, Array]) -> None:
        """Replace the velocities of some obstacles' vertices, (v, 3) along the box's axes."""
        stacked = np.vstack([velocities.get(index, own) for index, own in enumerate(self._velocities)])
        self._at_faces = (self._interpolation @ stacked)[self._nearer]
        if self._turns:
            spins = np.vstack(
                [
                    (own - own.mean(axis=0)) * (obstacle.tangents is not None and index not in velocities)
                    for index, (own, (obstacle, _)) in enumerate(zip(self._velocities, self._obstacles, strict=True))
                ]
            )
            spins = (self._interpolation @ spins)[self._nearer]
            normals = self.tangent_planes[self.band[self._nearer], :3]
            self._sliding = spins - normals * np.einsum("nd,nd->n", spins, normals)[:, None]
        self._write_velocities()

    def set_no_slip(self, no_slip: float) -> float:
        """Set the share, from 0 to 1, that the fluid feels of a turning wall's motion along itself. Returns the last.

        Cut faces only approximate a wall, so one that slides along itself would stir a fluid that should slip on it.
        """
        last, self._no_slip = self._no_slip, no_slip
        if self._turns and no_slip != last:
            self._write_velocities()
        return last

    def _write_velocities(self) -> None:
        at_faces = self._at_faces - (1 - self._no_slip) * self._sliding if self._turns else self._at_faces
        axes = self._changed_faces // len(self.solid_samples)
        self.faces[WALL_VELOCITY:].ravel()[self._changed_faces] = at_faces[np.arange(len(axes), dtype=np.int64), axes]
        self._motions = np.zeros((len(self._closed_faces), 2, 4))
        self._motions[:, 0, :3] = self.tangent_planes[self.band[self._nearer[self._is_closed]], :3]
        self._motions[:, 1, :3] = at_faces[self._is_closed]

    def constrain_velocity(self, runs: Runs, flow: Array, no_slip: float) -> None:
        """Give closed faces the ghost velocities that interpolation needs, from free slip (0) to no slip (1).

        The flow is written only within `runs`.
        """
        if len(rows := np.flatnonzero(runs.contains(self._closed_faces % len(self.solid_samples)))):
            faces, velocities = self._closed_faces[rows], np.empty(len(rows))
            slip_velocities(faces, self._motions[rows], flow, self.faces, float(no_slip), velocities)
            flow.ravel()[faces] = velocities
        self._box.mirror_velocity(runs, flow, no_slip)

    def repeat_beyond_sides(self, runs: Runs, plane: Array) -> None:
        """Within `runs`, copy the last layer of cells inside each side to the first beyond it."""
        for side in range(len(self.sides)):
            self._box.copy_layer(runs, plane, side, (0, 1))


def _sample_points(centres: Array, planes: Array) -> Array:
    """(n, 4), for cells with these (n, 3) centres and (n, 4) tangent planes."""
    points = np.zeros((len(centres), 4))
    points[:, :3] = centres + planes[:, :3] * np.clip(WALL_OFFSET - planes[:, 3:], 0, BAND)
    return points


def _open_fraction(planes: Array, axis: int) -> Array:
    """The area of a unit square across `axis` that lies above each (normal, height of the square's centre)."""
    first, second = np.abs(np.delete(planes[:, :3], axis, axis=1)).T + 1e-4
    rise = np.clip(planes[:, 3] + (first + second) / 2, 0, first + second)
    area = rise**2 - np.maximum(rise - first, 0) ** 2 - np.maximum(rise - second, 0) ** 2
    return np.minimum(area / (2 * first * second), 1)
