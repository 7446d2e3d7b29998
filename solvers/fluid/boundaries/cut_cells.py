"""Kernels that write meshes into the walls' cells and faces, only in the runs round what has changed."""

from typing import Any, NamedTuple

import numpy as np

from ...core.checks import Array
from ...core.lane_counts import LANES
from ...kernels.jit import inlined, lean_inlined, lean_kernel
from ...kernels.simd import any_lane, convert, lane, load, pack, peek, poke, splat, store
from ...kernels.simd_grids import quad_dot, run_at, strides, zeros
from ...kernels.threads import threaded
from ..grid.layout import PAD, WALL_VELOCITY
from .collision_kernels import NEVER, START, TriangleBins, first_impact
from .narrow_band import BAND
from .wall_kernels import WALL_OFFSET

# The bits of `Cells.cuts` for a cell's lower face along x. Those for y and z follow each.
_CUT, _CLOSED, _NEARER_BELOW = 1, 8, 64
_MIN_OPEN_FRACTION = 0.02
_INFLUENCE = 2  # Cells from a mesh's band, within which it can change a face or a capacity.


class Cells(NamedTuple):
    """A row for each cell of the grid, all zero far from meshes."""

    tangent_planes: Array  # (4,) float32
    solid_samples: Array  # uint8
    owners: Array  # int32: one more than the index of the nearest mesh, in whose band it is
    interior_owners: Array  # int32: one more than the index of the largest mesh that it is deep inside
    cuts: Array  # uint16
    velocities: Array  # (4,) float32: of the nearest point of that mesh


class Band(NamedTuple):
    """The arrays of a `NarrowBand`, and one more than the index of its mesh."""

    cells: Array
    distances: Array
    normals: Array
    solid_samples: Array
    interior_cells: Array
    corners: Array
    weights: Array
    owner: int


@lean_kernel
def mark_runs(cells: Array, steps: Array, is_changed: Array) -> None:
    """Mark the runs that a change in these cells can reach."""
    first = last = -1
    for cell in cells:
        if (cell - _INFLUENCE) // LANES != first or (cell + _INFLUENCE) // LANES != last:
            first, last = (cell - _INFLUENCE) // LANES, (cell + _INFLUENCE) // LANES
            for z in range(-_INFLUENCE, _INFLUENCE + 1):
                for y in range(-_INFLUENCE, _INFLUENCE + 1):
                    shift = (y * steps[1] + z * steps[2]) // LANES
                    is_changed[first + shift] = is_changed[last + shift] = True


@lean_kernel
def erase(runs: Array, cells: Cells, faces: Array) -> None:
    """Take all meshes out of these runs. It writes only what is not zero, which leaves unused pages unused."""
    size = strides(faces)[3]
    for at in runs:
        for cell in range(at, at + LANES):
            if cells.owners[cell]:
                cells.owners[cell] = cells.cuts[cell] = 0
                store(cells.tangent_planes, 4 * cell, splat(0.0, load(cells.tangent_planes, 4 * cell, 4)))
                velocity = load(cells.velocities, 4 * cell, 4)
                if any_lane((velocity > 0.0) | (velocity < 0.0)):
                    store(cells.velocities, 4 * cell, splat(0.0, velocity))
            if cells.interior_owners[cell]:
                cells.interior_owners[cell] = 0
        for face in range(WALL_VELOCITY * size + at, (WALL_VELOCITY + 3) * size, size):
            if any_lane((run_at(faces, face) > 0.0) | (run_at(faces, face) < 0.0)):
                store(faces, face, zeros(faces))


@lean_kernel
def merge(band: Band, is_changed: Array, interior_sizes: Array, cells: Cells) -> None:
    """Add a mesh to the changed runs. `interior_sizes` counts the interior cells of each, by owner."""
    planes = cells.tangent_planes
    for row in range(len(band.cells)):
        cell = band.cells[row]
        if is_changed[cell // LANES]:
            cells.solid_samples[cell] |= band.solid_samples[row]
            if not cells.owners[cell] or np.float32(band.distances[row]) < planes[cell, 3]:
                cells.owners[cell], planes[cell, 3] = band.owner, band.distances[row]
                for axis in range(3):
                    planes[cell, axis] = band.normals[row, axis]
    for cell in band.interior_cells:
        if is_changed[cell // LANES]:
            cells.solid_samples[cell] = 255
            # Where one lies within another, as a bone does in flesh, the larger owns the cell.
            if interior_sizes[band.owner] >= interior_sizes[cells.interior_owners[cell]]:
                cells.interior_owners[cell] = band.owner


@inlined
def sample_point(plane: Any, x: int, y: int, z: int) -> Any:
    """That of the cell (x, y, z), which has this tangent plane."""
    shift = plane * min(max(WALL_OFFSET - lane(plane, 3), 0.0), BAND)
    return pack((x + 0.5 + lane(shift, 0), y + 0.5 + lane(shift, 1), z + 0.5 + lane(shift, 2), 0.0))


@inlined
def _open_fraction(plane: Any, axis: int) -> float:
    """The area of a unit square across `axis` that lies above a plane: a normal, and the height of its centre."""
    first, second = abs(lane(plane, (axis + 1) % 3)) + 1e-4, abs(lane(plane, (axis + 2) % 3)) + 1e-4
    rise = min(max(lane(plane, 3) + (first + second) / 2, 0.0), first + second)
    past_first, past_second = max(rise - first, 0.0), max(rise - second, 0.0)
    return min((rise * rise - past_first * past_first - past_second * past_second) / (2 * first * second), 1.0)


@lean_inlined
def _is_enclosed(solid_samples: Array, steps: Any, cell: int, place: Any, counts: Any) -> bool:
    """Whether a cell of the box has no free sample round it. Left open, such a crack would swallow liquid."""
    if solid_samples[cell] != 255:
        return False
    for axis in range(3):
        if not PAD <= place[axis] < PAD + counts[axis]:
            return False
    for k in range(3):
        for j in range(3):
            for i in range(3):
                facing = (0xAA, 0xFF, 0x55)[i] & (0xCC, 0xFF, 0x33)[j] & (0xF0, 0xFF, 0x0F)[k]
                if solid_samples[cell + i - 1 + (j - 1) * steps[1] + (k - 1) * steps[2]] & facing != facing:
                    return False
    return True


@threaded(least_chunks=2)
def cut_faces(
    first: int, last: int, runs: Array, cells: Cells, is_sheet: Array, bins: TriangleBins, faces: Array, counts: Any
) -> float:
    """Narrow and close the faces that the sides have left open. `is_sheet` is by owner."""
    steps, planes, owners, deep = strides(faces), cells.tangent_planes, cells.owners, cells.interior_owners
    for at in runs[first:last]:
        start, y, z = at % steps[1], at % steps[2] // steps[1], at // steps[2]
        for x in range(start, start + LANES * (z > 0)):
            cell = at + x - start
            for axis in range(3):
                face, below = axis * steps[3] + cell, cell - steps[axis]
                if deep[cell] or deep[below]:
                    poke(faces, face, 0.0)
                elif owners[cell] and owners[below] and peek(faces, face) > 0:
                    plane = convert(load(planes, 4 * cell, 4), bins.triangles)
                    other = convert(load(planes, 4 * below, 4), bins.triangles)
                    i, j, k = x - (axis == 0), y - (axis == 1), z - (axis == 2)
                    are_sheets = is_sheet[owners[cell]] and is_sheet[owners[below]]
                    share = 1.0 if are_sheets else _open_fraction((plane + other) * 0.5, axis)
                    is_closed = (
                        share < _MIN_OPEN_FRACTION
                        or _is_enclosed(cells.solid_samples, steps, cell, (x, y, z), counts)
                        or _is_enclosed(cells.solid_samples, steps, below, (i, j, k), counts)
                        or first_impact(bins, START, sample_point(other, i, j, k), sample_point(plane, x, y, z), 0.0)[0]
                        < NEVER
                    )
                    poke(faces, face, 0.0 if is_closed else share)
                    if peek(faces, WALL_VELOCITY * steps[3] + face):
                        poke(faces, WALL_VELOCITY * steps[3] + face, 0.0)
                    is_nearer_below = abs(lane(plane, 3)) >= abs(lane(other, 3))
                    cells.cuts[cell] |= (_CUT + _CLOSED * is_closed + _NEARER_BELOW * is_nearer_below) << axis
    return 0.0


@inlined
def _at_nearest_point(band: Band, row: int, values: Array) -> Any:
    x = y = z = 0.0
    for k in range(3):
        corner, weight = band.corners[row, k], band.weights[row, k]
        x, y, z = x + weight * values[corner, 0], y + weight * values[corner, 1], z + weight * values[corner, 2]
    return pack((x, y, z, 0.0))


@lean_kernel
def write_velocities(band: Band, velocities: Array, spins: Array, slip: float, cells: Cells, faces: Array) -> None:
    """Give a mesh's (v, 3) `velocities` to its cells and faces, less the share `slip` of `spins` along the wall."""
    steps = strides(faces)
    for row in range(len(band.cells)):
        cell = band.cells[row]
        if cells.owners[cell] == band.owner:
            velocity = _at_nearest_point(band, row, velocities)
            if slip:
                spin, normal = (
                    _at_nearest_point(band, row, spins),
                    convert(load(cells.tangent_planes, 4 * cell, 4), spins),
                )
                velocity = velocity - (spin - normal * quad_dot(spin, normal)) * slip
            store(cells.velocities, 4 * cell, convert(velocity, faces))
            for axis in range(3):
                face = (WALL_VELOCITY + axis) * steps[3] + cell
                if cells.cuts[cell] >> axis & (_CUT | _NEARER_BELOW) == _CUT:
                    poke(faces, face, lane(velocity, axis))
                if cells.cuts[cell + steps[axis]] >> axis & _NEARER_BELOW:
                    poke(faces, face + steps[axis], lane(velocity, axis))


@lean_kernel
def list_closed_faces(runs: Array, cuts: Array, steps: Array, found: Array) -> int:
    """Those that meshes have closed. Row i of `found` is a face's axis, its cell, and the cell nearest the mesh.

    It returns how many they are, and lists as many as fit.
    """
    count = 0
    for at in runs:
        for cell in range(at, at + LANES):
            for axis in range(3 if peek(cuts, cell) & 7 * _CLOSED else 0):
                if cuts[cell] >> axis & _CLOSED:
                    if count < len(found):
                        found[count, 0], found[count, 1] = axis, cell
                        found[count, 2] = cell - steps[axis] * (cuts[cell] >> axis & _NEARER_BELOW > 0)
                    count += 1
    return count
