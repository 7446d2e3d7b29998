"""The cells of the outflows, as a boundary of the flow.

They are air, so that the pressure drives liquid into them. Liquid would then enter all round at the speed that its head
gives it, over more area than the hole has. So the faces round them resist it, by the head that it would take to
speed it up to pass the outflow's outline. The resistance is implicit: it narrows those faces for the pressure solve.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ....core.checks import Array
from ....core.lane_counts import LANES
from ....geometry import triangles as tri
from ...boundaries.pose import Pose
from ...boundaries.region import SAMPLES_PER_CELL, per_cell
from ...boundaries.sources import Outflow
from ...boundaries.wall_kernels import WALL_OFFSET
from ...boundaries.walls import Walls
from ...grid.layout import FRACTION, PAD, SURFACE, WALL_VELOCITY
from ...grid.mac_grid import MacGrid
from ...pressure.projection_kernels import ghost_fluid_weights
from ...substep import FluidSubstep
from ..fields import LiquidFields
from .draining import passing

_CLEAR, _TOUCHED, _MOUTH = range(3)
_AIR = 0.125  # The fraction that an empty cell gathers from liquid on one side.
_SHEET_REACH, _FLUSH = 0.5, 0.1  # Cells from a sheet, and from a solid, within which a wall is covered by it.
_ONE_SIDED = 0.15  # The share of a mouth's wetted surface that must face one way for it to be seen from there.
_VIEWS = 16
_DISCHARGE = 0.61  # A jet contracts to this share of a sharp hole.


class _Throttle(NamedTuple):
    faces: Array  # (f,) flat indices into three planes
    shares: Array  # (f,) of their openings that are left
    rest: Array  # (f,) m/s across them, at which liquid meets no resistance


class Mouths:
    """`open` them in each substep, once the fluid fractions are known."""

    def __init__(self, grid: MacGrid, walls: Walls, fields: LiquidFields) -> None:
        self._grid, self._walls, self._fields = grid, walls, fields
        self._kinds: dict[Outflow, tuple[Pose, Array]] = {}
        self._throttles: list[_Throttle] = []
        self._cells: dict[Outflow, tuple[Array, Array]] = {}  # With the velocity of the wall that each lies on.

    def open(self, step: FluidSubstep) -> None:
        self._throttles, self._cells = [], {}
        for outflow in step.sources(Outflow):
            if not len(places := self._places_near(outflow, step.start)):
                continue
            pose = outflow.pose(step.start)
            if not pose.region.inside.size or pose.region.has_slight_parts or not len(pose.hull[0]):
                continue
            cells, kinds = places @ self._grid.strides, self._kinds_by_samples(outflow, pose, places)
            on_wall = self._judge_by_walls(pose, places, cells, kinds)
            if len(mouth := cells[kinds == _MOUTH]):
                fractions = self._fields.flow[FRACTION].ravel()
                carried = self._velocity_of_wall(on_wall)
                fractions[mouth], self._cells[outflow] = np.minimum(fractions[mouth], _AIR), (mouth, carried)
                self._throttle(pose, cells[(kinds != _CLEAR) & (fractions[cells] <= SURFACE)], carried, step)

    def _places_near(self, outflow: Outflow, fraction: float) -> Array:
        """(n, 3) the cells of the domain that are in its reach and the liquid's, in rising order."""
        (lower, upper), starts = outflow.reach(fraction, fraction), self._fields.runs.coordinates.T
        lower, upper = np.maximum(lower - 0.5, PAD), np.minimum(upper, np.add(self._grid.counts, PAD))
        along = np.outer(np.arange(LANES, dtype=np.int64), (1, 0, 0))
        places = (starts[((starts >= lower - along[-1]) & (starts < upper)).all(axis=1), None] + along).reshape(-1, 3)
        return places[((places >= lower) & (places < upper)).all(axis=1)]

    def _kinds_by_samples(self, outflow: Outflow, pose: Pose, places: Array) -> Array:
        """A cell that is just half covered is of the mouth only if no whole one lies beside it."""
        region = pose.region
        if outflow not in self._kinds or self._kinds[outflow][0] is not pose:
            counts = np.pad(per_cell(region.inside), 1)
            is_mouth = 2 * counts >= SAMPLES_PER_CELL + ndimage.binary_dilation(counts == SAMPLES_PER_CELL)
            self._kinds[outflow] = pose, np.where(is_mouth, np.uint8(_MOUTH), counts > 0)
        kinds = self._kinds[outflow][1]
        return kinds[tuple(np.clip(places - region.lower + 1, 0, np.subtract(kinds.shape, 1)).T)]

    def _judge_by_walls(self, pose: Pose, places: Array, cells: Array, kinds: Array) -> Array:
        """Correct the `kinds` of the first cells off colliders. Returns those whose wall the outflow covers.

        Such a cell is of the mouth wherever the wall lies in it, and none is for what the outflow covers behind a wall.
        """
        planes = self._walls.tangent_planes[cells].astype(np.float64)
        rows = np.flatnonzero(planes[:, :3].any(axis=1) & (np.abs(planes[:, 3]) <= 1))
        if not len(rows):
            return rows
        normals, distances = planes[rows, :3], planes[rows, 3:]
        feet = places[rows] + 0.5 - distances * normals
        is_on_wall = _covers(pose, feet + WALL_OFFSET * normals, _FLUSH + WALL_OFFSET)
        is_mouth = is_on_wall | _covers(pose, feet + np.maximum(distances, WALL_OFFSET) * normals, 0.0)
        kinds[rows] = np.where(is_mouth, _MOUTH, np.minimum(kinds[rows], _TOUCHED))
        return cells[rows[is_on_wall]]

    def _velocity_of_wall(self, cells: Array) -> Array:
        """(3,) in m/s, its mean by these cells."""
        if not (self._walls.in_motion and len(cells)):
            return np.zeros(3)
        return self._walls.faces.reshape(6, -1)[WALL_VELOCITY:, cells].mean(axis=1, dtype=np.float64)

    def _throttle(self, pose: Pose, dry: Array, carried: Array, step: FluidSubstep) -> None:
        """Find the resistance of the faces between the liquid and these cells, from the flow that now crosses them."""
        grid, flow, walls = self._grid, self._fields.flow.reshape(4, -1), self._walls.faces.reshape(6, -1)
        sides, own = np.repeat(np.arange(6, dtype=np.int64), len(dry)), np.tile(dry, 6)
        axes, signs = sides // 2, sides % 2 * 2 - 1
        others = own + signs * grid.strides[axes]
        at = np.maximum(own, others)
        areas = walls[axes, at] * grid.aspect[axes] * grid.cell**2
        is_wet = (areas > 0) & (flow[FRACTION, others] > SURFACE)
        axes, signs, own, others, at, areas = (each[is_wet] for each in (axes, signs, own, others, at, areas))
        facing = np.bincount(axes, signs * areas, 3)
        hole = _outline(pose, grid, facing if np.linalg.norm(facing) > _ONE_SIDED * areas.sum() else None)
        rest = carried[axes]
        speeds, areas = signs * (rest - flow[axes, at]), areas.astype(np.float64)
        # Liquid that does not flow, as in a pocket behind the outflow, is no way in.
        energy = float(areas @ speeds**2)
        wetted = float(areas @ np.abs(speeds)) ** 2 / energy if energy else float(areas.sum())
        if not 0 < hole < wetted:
            return
        # Liquid at rest would meet none, so it is taken to have the head of one cell at least.
        least = hole * np.sqrt(2 * np.linalg.norm(step.gravity) * grid.cell)
        speed = max(float(areas @ speeds), least) / wetted
        resistance = speed / 2 * ((wetted / hole) ** 2 - 1) / _DISCHARGE**2 * step.dt / grid.spacing[axes]
        shares = 1 / (1 + resistance * ghost_fluid_weights(flow[FRACTION, others], flow[FRACTION, own]))
        self._throttles.append(_Throttle(axes * flow.shape[1] + at, np.maximum(shares, 1e-3), rest))

    @contextmanager
    def throttled(self, *, is_first: bool) -> Iterator[None]:
        """Project within it. The flow is then that through the narrowed faces, and afterwards its mean over them."""
        if not self._throttles:
            yield
            return
        faces, shares, rest = (np.concatenate(each) for each in zip(*self._throttles, strict=True))
        planes, flow = self._walls.faces.reshape(2, -1), self._fields.flow.ravel()
        rows = np.unique(faces, return_index=True)[1]
        rows = rows[planes[0, faces[rows]] > 0]  # An inflow may have closed some.
        faces, shares, rest = faces[rows], shares[rows], rest[rows]
        openings, wall = planes[0, faces], planes[1, faces] * self._walls.have_velocities
        slowed = rest + shares * (flow[faces] - rest) if is_first else flow[faces]
        planes[0, faces], flow[faces] = openings * shares, wall + (slowed - wall) / shares
        try:
            yield
        finally:
            planes[0, faces], flow[faces] = openings, wall + (flow[faces] - wall) * shares

    def swallowed(self, outflow: Outflow, positions: Array, step: FluidSubstep) -> Array:
        """The indices of the (n, 4) `positions` that are in its mouth. One behind a cell's wall counts for the next."""
        if outflow not in self._cells:
            return np.zeros(0, np.int32)
        (mouth, carried), strides = self._cells[outflow], self._grid.strides
        move = carried * step.dt / self._grid.spacing
        near = passing(positions, positions, *(np.array(outflow.reach(step.start, step.start)) + move))
        points = np.clip(positions[near, :3] - move, PAD - 1, np.add(self._grid.counts, PAD))
        places = points.astype(np.int64)
        planes = self._walls.tangent_planes[places @ strides]
        is_behind = np.einsum("nd,nd->n", points - places - 0.5, planes[:, :3]) + planes[:, 3] < 0
        normals = planes[is_behind, :3]
        places[is_behind] -= np.rint(normals / np.abs(normals).max(axis=1, keepdims=True)).astype(np.int64)
        return near[np.isin(places @ strides, mouth)]


def _covers(pose: Pose, points: Array, margin: float) -> Array:
    """(n,) whether (n, 3) points, in cells, are within `margin` of its solids, or within reach of its sheets."""
    is_sheet = pose.hull[1]
    nearest, _, distances = pose.tree.closest(points)
    is_near = distances < np.where(np.append(is_sheet, is_sheet[is_sheet])[nearest], _SHEET_REACH, margin)
    return is_near if is_sheet.all() else is_near | pose.interior.contains(points)


def _outline(pose: Pose, grid: MacGrid, view: Array | None) -> float:
    """Its area in m², as seen along the (3,) `view`. With none, and for a sheet, as seen from its broadest side."""
    triangles, is_sheet = pose.hull
    areas = tri.area_vectors(pose.capped(pose.cells) * grid.spacing, triangles)
    if view is None or is_sheet.any():
        totals = np.cumsum(tri.lengths(areas), dtype=np.float64)
        views = areas[np.searchsorted(totals, np.linspace(0, totals[-1], _VIEWS + 2)[1:-1])]
    else:
        views = view[None]
    seen = areas @ tri.unit(views).T
    return float((np.abs(seen).sum(axis=0) + np.abs(seen.sum(axis=0))).max() / 2)
