"""Finds where particles touch obstacles, as rows for `relaxation`. Lengths are in cells."""

from typing import Any

import numpy as np

from ..jit import inlined, kernel, lean
from ..simd import absolute, lane, select, sqrt, store
from .codes import ANCHORS, BLEND, FRICTION, GOAL, LIMIT, NORMAL, ROW, SLOT
from .facets import FACET, corners_of, cross, direction_at, minus, offsets_from, row_of, survey
from .lanes import bits, borrowed, first_lanes, largest, load_triple, lowest_bit, store_triple
from .matrices import dot, plus, scaled

MOST_CONTACTS = 3
SIDE_REACH = 2.5  # Material this close on both sides of a triangle could share nodes.
FLAT = 0.02  # A contact point that stands less than this above another contact's plane adds nothing to it.
ON_SURFACE = 1e-3
RECOVERY = 20.0  # The rate (1/s) at which a particle backs out of an overlap.


@inlined
def _span(values: Any, live: int) -> Any:
    values = select(first_lanes(live), values, lane(values, 0))
    high, low = largest(values), -largest(-values)
    return (high + low) * np.float32(0.5), (high - low) * np.float32(0.5)


@lean
def _offer(kept: Any, owners: Any, counts: Any, p: int, normal: Any, distance: Any, triangle: int) -> None:
    """Keeps a particle's nearest contacts, less those that a nearer one's plane hides."""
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
def _anchor(rows: Any, links: Any, row: int, point: Any, corners: Any, triangles: Any, triangle: int) -> None:
    a, b, c = minus(corners[0], point), minus(corners[1], point), minus(corners[2], point)
    normal = cross(minus(b, a), minus(c, a))
    shares = max(dot(cross(b, c), normal), 0.0), max(dot(cross(c, a), normal), 0.0), max(dot(cross(a, b), normal), 0.0)
    for corner in range(3):
        rows[row, BLEND + corner] = shares[corner] / (shares[0] + shares[1] + shares[2])
        links[row, ANCHORS + corner] = triangles[triangle, corner]


@kernel
def find_contacts(
    keys: Any, starts: Any, live: Any, positions: Any, groups: Any, listed: Any, table: Any, vertices: Any,
    triangles: Any, moving: Any, frictions: Any, first_solid: int, cell: float, dt: float, radius: float,
    reach: float, sides: Any, rows: Any, links: Any,
) -> int:  # fmt: skip
    """Writes a row for each surface within `reach` of a particle, as far as there is room, and counts them all.

    A particle may close its gap within `dt`, and backs out of an overlap slowly. Triangles from `first_solid` on are
    a stand-in's, which may have jumped closer, so particles are set further back from them.
    `sides` gains bit 1 for a triangle with material in front of it, and bit 2 for one with material behind.
    """
    found = np.empty(64, np.float32)
    table, triangles = borrowed(table), borrowed(triangles)
    kept, owners = np.empty((16 * MOST_CONTACTS, 4), np.float32), np.empty(16 * MOST_CONTACTS, np.int64)
    counts = np.zeros(16, np.int64)
    row = 0
    for block in range(len(keys)):
        for tile in range(starts[block], starts[block + 1] if groups[block] < groups[block + 1] else 0):
            points = load_triple(positions, tile * 48)
            x, y, z = _span(points[0], live[tile]), _span(points[1], live[tile]), _span(points[2], live[tile])
            centre, touched = (x[0], y[0], z[0]), 0
            for group in range(groups[block], groups[block + 1]):
                heights, past, least = survey(table, group, centre, (x[1], y[1], z[1]))
                facing, behind = bits((past < 0.15) & (absolute(heights) < SIDE_REACH)), bits(heights < 0.0)
                while facing:
                    sides[listed[16 * group + lowest_bit(facing)]] |= 1 + (behind >> lowest_bit(facing) & 1)
                    facing &= facing - 1
                near = bits(least < reach)
                while near:
                    facet, near = lowest_bit(near), near & near - 1
                    at = group * 16 * FACET + facet
                    offsets, _ = offsets_from(table, at, points)
                    distances = sqrt(dot(offsets, offsets))
                    hits = bits((distances < reach) & first_lanes(live[tile]))
                    if hits:
                        store_triple(found, 0, scaled(offsets, 1.0 / distances))
                        store(found, 48, distances)
                        touched |= hits
                    while hits:
                        p, hits = lowest_bit(hits), hits & hits - 1
                        normal = found[p], found[16 + p], found[32 + p]
                        if found[48 + p] < ON_SURFACE:  # It belongs on the side where its neighbours are.
                            normal = scaled(direction_at(table, at), np.float32(1 - 2 * (behind >> facet & 1)))
                        _offer(kept, owners, counts, p, normal, found[48 + p], np.int64(listed[16 * group + facet]))
            while touched:
                p, touched = lowest_bit(touched), touched & touched - 1
                point = positions[tile, 0, p], positions[tile, 1, p], positions[tile, 2, p]
                for at in range(MOST_CONTACTS * p, MOST_CONTACTS * p + counts[p]):
                    if row < len(rows):
                        normal, distance, triangle = row_of(kept, at), kept[at, 3], owners[at]
                        gap = (distance - radius) * cell
                        parting = -gap / dt if gap > 0 else -gap * min(RECOVERY, 0.25 / dt)
                        for column in range(ROW):
                            rows[row, column] = 0
                        for axis in range(3):
                            rows[row, NORMAL + axis], rows[row, GOAL + axis] = kept[at, axis], kept[at, axis] * parting
                        rows[row, FRICTION] = frictions[triangle]
                        clearance = max(min(distance, 0.5 * radius), 10 * ON_SURFACE)
                        if triangle >= first_solid:
                            clearance = min(distance + 0.6 * radius, 0.8 * radius)
                        rows[row, LIMIT] = dot(normal, point) - distance + clearance
                        links[row, SLOT] = 16 * tile + p
                        for corner in range(4):
                            links[row, ANCHORS + corner] = triangles[triangle, 0]
                        if moving[triangle]:
                            corners = corners_of(vertices, triangles, triangle, scaled(row_of(keys, block), 4.0), cell)
                            _anchor(rows, links, row, plus(point, normal, -distance), corners, triangles, triangle)
                    row += 1
                counts[p] = 0
    return row
