"""Finds where particles touch obstacles, as rows for `projected_jacobi`. Lengths are in cells."""

from typing import Any, NamedTuple

import numpy as np

from ...core.checks import Array
from ...kernels.fixed_types import FixedTypes
from ...kernels.jit import allocating, inlined, kernel, lean, lean_inlined
from ...kernels.simd import absolute, any_lane, bits, lane, load, lowest_bit, pack, select, sqrt, store
from ...kernels.simd_tiles import first_lanes, lane_max, load_triple, store_triple, zeros
from ...kernels.threads import threaded
from ...kernels.vector import cross, dot, minus, plus_times, times
from ...kernels.vector import row as row_of
from ..grid.dimensions import CHUNKS
from ..grid.layout import Tiling
from .facets import FACET, Facets, bound_distances, corners_of, direction_at, may_reach, offsets_from
from .rows import (
    ANCHOR_WEIGHTS,
    ANCHORS,
    FRICTION,
    NORMAL,
    PLANE_OFFSET,
    ROW,
    ROW_IDS,
    SLOT,
    TARGET_VELOCITY,
    ParticleRows,
)

MOST_CONTACTS = 3
SIDE_REACH = 2.5  # Material this close on both sides of a triangle could share nodes.
OVER_FACE = 0.15  # Material counts as on a side of a triangle up to this far past its edges.
FLAT = 0.02  # A contact point that stands less than this above another contact's plane adds nothing to it.
ON_SURFACE = 1e-3
RECOVERY = 20.0  # The rate (1/s) at which a particle backs out of an overlap.


class ObstacleMesh(NamedTuple):
    """The triangles of colliders, and from `first_solid` on those of solids."""

    vertices: Array  # (v, 3), m
    triangles: Array  # (t, 3) int32
    moving: Array  # (t,) bool
    frictions: Array  # (t,)
    first_solid: int
    occupied_sides: Array  # (2, t) bool, set where material lies in front of a triangle, and where behind


class ContactQuery(NamedTuple):
    """Particles of this `radius` get a row for each surface within `reach`, both in cells."""

    cell: float  # m
    dt: float  # s
    radius: float
    reach: float


class RowBuffer(NamedTuple):
    """Chunk c searches the blocks from `edges[c]`, and writes rows from `starts[c]`, as far as it has room."""

    edges: Array  # (CHUNKS + 1,) int64
    starts: Array  # (CHUNKS + 1,) int64
    counts: Array  # (CHUNKS,) int64, of the rows found, with or without room
    rows: ParticleRows
    skipped: Array  # (B,) bool


class Candidates(NamedTuple):
    """The nearest few contacts of each particle of a tile."""

    planes: Array  # (16 · MOST_CONTACTS, 4), normal and distance
    triangles: Array  # (16 · MOST_CONTACTS,)
    counts: Array  # (16,)
    scratch: Array  # (4 · 16,), one facet's normals and distances


@allocating
def new_candidates() -> Candidates:
    planes, triangles = np.empty((16 * MOST_CONTACTS, 4), np.float32), np.empty(16 * MOST_CONTACTS, np.int64)
    return Candidates(planes, triangles, np.zeros(16, np.int64), np.empty(64, np.float32))


@inlined
def _span(values: Any, occupancy: int) -> Any:
    values = select(first_lanes(occupancy), values, lane(values, 0))
    high, low = lane_max(values), -lane_max(-values)
    return (high + low) * np.float32(0.5), (high - low) * np.float32(0.5)


@inlined
def _nearest_to(points: Any, occupancy: int, centre: Any) -> Any:
    offsets = minus(points, centre)
    nearness = select(first_lanes(occupancy), -dot(offsets, offsets), -np.inf)
    p = lowest_bit(bits(nearness >= lane_max(nearness)) | 1 << 15)
    return lane(points[0], p), lane(points[1], p), lane(points[2], p)


@lean
def _add_candidate(candidates: Candidates, p: int, normal: Any, distance: Any, triangle: int) -> None:
    """Keeps a particle's nearest contacts, less those that a nearer one's plane hides."""
    kept, owners, counts, _ = candidates
    first, count, index = MOST_CONTACTS * p, np.int64(counts[p]), 0
    for at in range(first, first + count):
        if kept[at, 3] <= distance and distance * dot(normal, row_of(kept, at)) >= kept[at, 3] - FLAT:
            return
    farthest = first
    for at in range(first, first + count):
        if kept[at, 3] <= distance or kept[at, 3] * dot(normal, row_of(kept, at)) < distance - FLAT:
            for column in range(4):
                kept[first + index, column] = kept[at, column]
            owners[first + index] = owners[at]
            farthest = first + index if kept[at, 3] > kept[farthest, 3] else farthest
            index += 1
    if index < MOST_CONTACTS or distance < kept[farthest, 3]:
        at = first + index if index < MOST_CONTACTS else farthest
        kept[at, 0], kept[at, 1], kept[at, 2], kept[at, 3] = normal[0], normal[1], normal[2], distance
        owners[at] = triangle
        counts[p] = min(index + 1, MOST_CONTACTS)


@lean
def _anchor(rows: Array, ids: Array, row: int, point: Any, corners: Any, triangles: Array, triangle: int) -> None:
    """Writes the barycentric weights of a point on a triangle."""
    a, b, c = minus(corners[0], point), minus(corners[1], point), minus(corners[2], point)
    normal = cross(minus(b, a), minus(c, a))
    barycentric = (
        max(dot(cross(b, c), normal), 0.0),
        max(dot(cross(c, a), normal), 0.0),
        max(dot(cross(a, b), normal), 0.0),
    )
    for corner in range(3):
        rows[row, ANCHOR_WEIGHTS + corner] = barycentric[corner] / (barycentric[0] + barycentric[1] + barycentric[2])
        ids[row, ANCHORS + corner] = triangles[triangle, corner]


@lean
def search_tile(
    positions: Array, tile: int, occupancy: int, groups: tuple[int, int], facets: Facets, reach: float, sides: Array,
    candidates: Candidates,
) -> int:  # fmt: skip
    """Tries every facet of this range of groups on a tile, and gives the bits of the particles that touch any."""
    listed, table, found = facets.triangles, facets.table, candidates.scratch
    points = load_triple(positions, tile * 48)
    x, y, z = _span(points[0], occupancy), _span(points[1], occupancy), _span(points[2], occupancy)
    # A particle tells which side they are on. The middle of their box may lie within what they are wrapped round.
    witness, touched = _nearest_to(points, occupancy, (x[0], y[0], z[0])), 0
    for group in range(groups[0], groups[1]):
        middles, _, least = bound_distances(table, group, (x[0], y[0], z[0]), (x[1], y[1], z[1]))
        if not any_lane(least < SIDE_REACH):
            continue
        heights, past, _ = bound_distances(table, group, witness, (x[1], y[1], z[1]))
        facing, behind = bits((past < OVER_FACE) & (absolute(heights) < SIDE_REACH)), bits(heights < 0.0)
        while facing:
            facet, facing = lowest_bit(facing), facing & facing - 1
            if not sides[behind >> facet & 1, listed[16 * group + facet]]:
                sides[behind >> facet & 1, listed[16 * group + facet]] = True
        near = bits(least < reach)
        while near:
            facet, near = lowest_bit(near), near & near - 1
            at = group * 16 * FACET + facet
            if not bits(may_reach(table, at, points, reach) & first_lanes(occupancy)):
                continue
            offsets, _ = offsets_from(table, at, points)
            distances = sqrt(dot(offsets, offsets))
            store_triple(found, 0, times(1.0 / distances, offsets))
            store(found, 48, distances)
            hits = bits((distances < reach) & first_lanes(occupancy))
            touched |= hits
            while hits:
                p, hits = lowest_bit(hits), hits & hits - 1
                normal = found[p], found[16 + p], found[32 + p]
                if found[48 + p] < ON_SURFACE:  # It belongs on the side where its neighbours are.
                    normal = times(np.float32(1 - 2 * (bits(middles < 0.0) >> facet & 1)), direction_at(table, at))
                _add_candidate(candidates, p, normal, found[48 + p], np.int64(listed[16 * group + facet]))
    return touched


@lean_inlined
def _write_row(
    out: ParticleRows,
    row: int,
    slot: int,
    point: Any,
    candidate: Any,
    block_key: Any,
    mesh: ObstacleMesh,
    search: ContactQuery,
) -> None:
    """A particle may close its gap within the substep, and backs slowly out of an overlap.

    A solid may have jumped closer in its own solver, so particles are set further back from its triangles.
    """
    (rows, ids), (normal, distance, triangle), (cell, dt, radius, _) = out, candidate, search
    gap, quad = (distance - radius) * cell, pack((normal[0], normal[1], normal[2], np.float32(0)))
    store(rows, ROW * row, zeros())
    store(rows, ROW * row + NORMAL, quad)
    store(rows, ROW * row + TARGET_VELOCITY, quad * (-gap / dt if gap > 0 else -gap * min(RECOVERY, 0.25 / dt)))
    clearance = max(min(distance, 0.5 * radius), 10 * ON_SURFACE)
    if triangle >= mesh.first_solid:
        clearance = min(distance + 0.6 * radius, 0.8 * radius)
    rows[row, PLANE_OFFSET] = dot(normal, point) - distance + clearance
    rows[row, FRICTION], ids[row, SLOT] = mesh.frictions[triangle], slot
    for corner in range(4):
        ids[row, ANCHORS + corner] = mesh.triangles[triangle, 0]
    if mesh.moving[triangle]:
        corners = corners_of(mesh.vertices, mesh.triangles, triangle, times(4.0, block_key), cell)
        _anchor(rows, ids, row, plus_times(point, -distance, normal), corners, mesh.triangles, triangle)


@threaded(allocates=True, fixed_types=True)
def find_contacts(
    first: int, last: int, tiling: Tiling, positions: Array, facets: Facets, mesh: ObstacleMesh, search: ContactQuery,
    buffer: RowBuffer,
) -> float:  # fmt: skip
    """Fills the chunks of `buffer` from `first` up to `last`, and marks the mesh's occupied sides."""
    (keys, starts, occupancy, _), groups = tiling, facets.groups
    kept, owners, counts, _ = candidates = new_candidates()
    for chunk in range(first, last):
        row = buffer.starts[chunk]
        for block in range(buffer.edges[chunk], buffer.edges[chunk + 1]):
            own = groups[block], groups[block + 1]
            for tile in range(starts[block], starts[block + 1] if own[0] < own[1] and not buffer.skipped[block] else 0):
                touched = search_tile(
                    positions, tile, occupancy[tile], own, facets, search.reach, mesh.occupied_sides, candidates
                )
                while touched:
                    p, touched = lowest_bit(touched), touched & touched - 1
                    point = positions[tile, 0, p], positions[tile, 1, p], positions[tile, 2, p]
                    for at in range(MOST_CONTACTS * p, MOST_CONTACTS * p + counts[p]):
                        if row < buffer.starts[chunk + 1]:
                            contact, key = (row_of(kept, at), kept[at, 3], owners[at]), row_of(keys, block)
                            _write_row(buffer.rows, row, 16 * tile + p, point, contact, key, mesh, search)
                        row += 1
                    counts[p] = 0
        buffer.counts[chunk] = row - buffer.starts[chunk]
    return 0.0


@FixedTypes
@kernel
def compact(buffer: RowBuffer) -> int:
    """Moves the chunks' rows together and gives their number, or -1 if a chunk ran out of room."""
    row, (_, starts, counts, (rows, ids), _) = 0, buffer
    for chunk in range(CHUNKS):
        if counts[chunk] > starts[chunk + 1] - starts[chunk]:
            return -1
        for source in range(starts[chunk], starts[chunk] + counts[chunk]):
            store(rows, ROW * row, load(rows, ROW * source, 16))
            for column in range(ROW_IDS):
                ids[row, column] = ids[source, column]
            row += 1
    return row
