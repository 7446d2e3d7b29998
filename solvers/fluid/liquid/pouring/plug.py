"""The cells of an inflow that has a velocity, as a boundary of the flow.

Their faces are closed, and move at that velocity: less, on the side that the liquid comes from, its part along the
surface's normal. So the inflow pushes against any pressure, sucks nothing in, and holds a thick thread that it pours.
"""

from typing import NamedTuple

import numpy as np

from ....core.checks import Array
from ....geometry import triangles as tri
from ....geometry.queries.bvh import TriangleBvh
from ....kernels.jit import lean_kernel
from ....kernels.simd import peek
from ...boundaries.region import SAMPLES_PER_CELL, per_cell
from ...boundaries.sources import Inflow
from ...boundaries.walls import Walls
from ...grid.layout import FRACTION, SURFACE
from ...grid.mac_grid import MacGrid
from ...grid.runs import Runs

_ASIDE = 0.05  # Cells off the surface.

LEAST_ROOM = 8
"""Cells. A smaller pocket of air in a corner may never close, however much is forced in."""


class Plug(NamedTuple):
    faces: Array  # (f,) flat indices into three planes
    neighbours: Array  # (f,) flat indices of the cells outside them
    velocities: Array  # (f,) m/s across them, where that cell is liquid
    free_velocities: Array  # (f,) where it is air
    idle_velocities: Array  # (f,) the mesh's own, which they have while nothing can flow
    outlets: Array  # (o,) the rows of those that liquid leaves by


def plug_of(inflow: Inflow, fraction: float, grid: MacGrid) -> Plug:
    """Of the cells that it covers half of, or more."""
    pose = inflow.pose(fraction)
    region, size = pose.region, int(grid.sizes.prod())
    is_held = np.pad(2 * per_cell(region.inside) >= SAMPLES_PER_CELL, 1).astype(np.int8)
    corners, axes, signs = [], [], []
    for axis in range(3):
        below = np.roll(is_held, 1, axis)
        corners.append(found := np.argwhere(is_held | below))
        axes.append(np.full(len(found), axis, np.int64))
        signs.append((below - is_held)[tuple(found.T)])
    cells, across, outward = np.vstack(corners) + region.lower - 1, np.concatenate(axes), np.concatenate(signs)
    rows, directions = np.arange(len(cells), dtype=np.int64), np.eye(3)[across]
    centres = cells + 0.5 - directions / 2
    velocities = np.broadcast_to(inflow.velocities_at(centres, fraction), centres.shape).copy()
    own = np.broadcast_to(inflow.mesh_velocities_at(centres, fraction), centres.shape)
    free = velocities[rows, across]
    if len(rim := np.flatnonzero(outward)):
        vertices, (triangles, is_sheet) = pose.capped(pose.cells), pose.hull
        tree = TriangleBvh(vertices, triangles) if is_sheet.any() else pose.tree
        nearest, weights, _ = tree.closest(centres[rim])
        normals = tri.unit(tri.area_vectors(vertices, triangles[nearest]))
        normals *= np.where(outward[rim] * normals[rows[: len(rim)], across[rim]] < 0, -1.0, 1.0)[:, None]
        suction = np.minimum(np.einsum("nd,nd->n", (velocities - own)[rim] / grid.spacing, normals), 0)
        surface = np.einsum("nk,nkd->nd", weights, vertices[triangles[nearest]])
        suction *= is_sheet[nearest] | ~inflow.is_in_lee(surface + _ASIDE * normals, surface, fraction)
        velocities[rim] -= suction[:, None] * normals * grid.spacing
    speeds, idle, flat = velocities[rows, across], own[rows, across], cells @ grid.strides
    outlets = np.flatnonzero(outward * (speeds - idle) > 1e-6 * np.abs(speeds - idle).max(initial=0))
    return Plug(across * size + flat, flat - grid.strides[across] * (outward < 0), speeds, free, idle, outlets)


class ClosedFaces:
    """Closes some of the walls' `faces`, given as flat indices into three planes, until `reopen`."""

    def __init__(self, walls: Walls, faces: Array) -> None:
        self._walls, self._faces, self._cells = walls, faces, faces % len(walls.solid_samples)
        walls.cover(self._cells)
        self._planes = walls.faces.reshape(2, -1)
        self.openings, self._wall_velocities = self._planes[:, faces]
        self.velocities = np.zeros(len(faces))
        self._planes[0, faces], walls.is_plugged = 0, True

    def drive(self) -> None:
        """Give the parts of them that were open their `velocities`."""
        own = self._wall_velocities
        self._planes[1, self._faces] = own + self.openings * (self.velocities - own)

    def constrain(self, runs: Runs, flow: Array) -> None:
        """Give the flow those, for the particles beside them to interpolate."""
        rows = runs.contains(self._cells) & (self.openings > 0)
        flow.ravel()[self._faces[rows]] = self.velocities[rows]

    def reopen(self) -> None:
        self._planes[:, self._faces], self._walls.is_plugged = (self.openings, self._wall_velocities), False


@lean_kernel
def reaches_air(starts: Array, flow: Array, faces: Array, seen: Array, stack: Array, visited: Array) -> bool:
    """Whether open `faces` lead from any of these cells through the liquid to `LEAST_ROOM` cells of air.

    `seen` is a flat plane of zeros, and is left so. `stack` and `visited` have room for all that it visits.
    """
    width, size = flow.shape[3], len(seen)
    steps = 1, width, width * flow.shape[2]
    count = top = dry = 0
    for cell in starts:
        if dry < LEAST_ROOM and not seen[cell]:
            dry += peek(flow, FRACTION * size + cell) <= SURFACE
            seen[cell], stack[top], visited[count] = 1, cell, cell
            count, top = count + 1, top + 1
    while top and dry < LEAST_ROOM:
        top -= 1
        cell = stack[top]
        if not 2 * steps[2] <= cell < size - 2 * steps[2]:  # Past an open top or bottom.
            dry = LEAST_ROOM
        for axis in range(3):
            for other in (cell - steps[axis], cell + steps[axis]):
                if dry < LEAST_ROOM and not seen[other] and peek(faces, axis * size + max(cell, other)) > 0:
                    dry += peek(flow, FRACTION * size + other) <= SURFACE
                    seen[other], stack[top], visited[count] = 1, other, other
                    count, top = count + 1, top + 1
    for index in range(count):
        seen[visited[index]] = 0
    return dry >= LEAST_ROOM
