"""The triangles near each block, as planes in that block's own cells, in *groups* of 16.

A facet is its plane, then for each edge the upright plane through it, its direction and its two ends. All are worked
out in float64 about the block's corner, so a floor a kilometre wide is as exact in float32 as a small one.
"""

from typing import Any, NamedTuple

import numpy as np

from ...core.checks import Array
from ...kernels.jit import inlined, kernel
from ...kernels.records import lower_bound
from ...kernels.simd import absolute, clamp, load, maximum, peek, select
from ...kernels.simd_tiles import load_triple, zeros
from ...kernels.vector import cross, dot, minus, plus_times, row, times

EDGES, EDGE, FACET = 4, 9, 31
BOX_CENTRE, BOX_HALF = 3.5, 5.5  # A block lists the triangles within two cells of its arena's nodes.


class Facets(NamedTuple):
    groups: Array  # (B + 1,) int64; block b has the groups from groups[b] up to groups[b + 1]
    triangles: Array  # (16 · G,) int32, each facet's triangle, or -1 to pad a group
    table: Array  # (G, FACET, 16) float32, flat


@inlined
def corners_of(vertices: Array, triangles: Array, triangle: int, origin: Any, cell: float) -> Any:
    a, b, c = row(triangles, triangle)
    back = times(-1.0, origin)
    return (
        plus_times(back, 1 / cell, row(vertices, a)),
        plus_times(back, 1 / cell, row(vertices, b)),
        plus_times(back, 1 / cell, row(vertices, c)),
    )


@inlined
def _key_range(a: float, b: float, c: float, half: float) -> Any:
    low, high = (min(a, b, c) - BOX_CENTRE - half) / 4, (max(a, b, c) - BOX_CENTRE + half) / 4
    return np.int64(np.ceil(min(max(low, -1e12), 1e12))), np.int64(np.floor(min(max(high, -1e12), 1e12)))


@kernel
def bin_triangles(
    vertices: Array,
    triangles: Array,
    ignored: Array,
    keys: Array,
    cell: float,
    margin: float,
    cursors: Array,
    listed: Array,
) -> None:
    """Counts each block's triangles in `cursors`, and writes them there too unless `listed` is empty."""
    half = BOX_HALF + margin
    for triangle in range(len(triangles)):
        a, b, c = corners_of(vertices, triangles, triangle, (0.0, 0.0, 0.0), cell)
        x_low, x_high = _key_range(a[0], b[0], c[0], half)
        y_low, y_high = _key_range(a[1], b[1], c[1], half)
        z_low, z_high = _key_range(a[2], b[2], c[2], half)
        normal = cross(minus(b, a), minus(c, a))
        reach = half * (abs(normal[0]) + abs(normal[1]) + abs(normal[2]))
        block = len(keys) if ignored[triangle] else lower_bound(keys, (x_low, y_low, z_low), np.int64(0))
        while block < len(keys) and keys[block, 0] <= x_high:
            x, y, z = np.int64(keys[block, 0]), np.int64(keys[block, 1]), np.int64(keys[block, 2])
            if y < y_low or y > y_high:
                block = lower_bound(keys, (x + (y > y_high), y_low, z_low), block + 1)
            elif z < z_low or z > z_high:
                block = lower_bound(keys, (x, y + (z > z_high), z_low), block + 1)
            else:
                centre = 4 * x + BOX_CENTRE, 4 * y + BOX_CENTRE, 4 * z + BOX_CENTRE
                if abs(dot(normal, minus(centre, a))) <= reach:
                    if len(listed):
                        listed[cursors[block]] = triangle
                    cursors[block] += 1
                block += 1


@kernel
def flag_blocks(facets: Facets, triangles: Array, blocks: Array) -> None:
    """Flags the blocks that list any of the flagged triangles."""
    for block in range(len(blocks)):
        for entry in range(16 * facets.groups[block], 16 * facets.groups[block + 1]):
            if facets.triangles[entry] >= 0 and triangles[facets.triangles[entry]]:
                blocks[block] = True
                break


@inlined
def _put(table: Array, at: int, direction: Any, offset: float) -> None:
    table[at], table[at + 16], table[at + 32], table[at + 48] = direction[0], direction[1], direction[2], offset


@inlined
def _put_edge(table: Array, at: int, start: Any, end: Any, normal: Any) -> None:
    along = minus(end, start)
    along = times(1 / np.sqrt(dot(along, along)), along)
    outward = cross(along, normal)
    _put(table, at, outward, dot(outward, start))
    _put(table, at + 64, along, dot(along, start))
    table[at + 128] = dot(along, end)


@kernel
def tabulate(vertices: Array, triangles: Array, stale: Array, keys: Array, cell: float, facets: Facets) -> None:
    """Writes the facets of the `stale` triangles. Blanks, and triangles with no area, lie infinitely far away."""
    groups, listed, table = facets
    for block in range(len(keys)):
        origin = times(4.0, row(keys, block))
        for entry in range(16 * groups[block], 16 * groups[block + 1]):
            at, triangle = (entry >> 4) * 16 * FACET + (entry & 15), np.int64(listed[entry])
            if triangle < 0 or stale[triangle]:
                table[at + 48] = 1e9
            if triangle >= 0 and stale[triangle]:
                a, b, c = corners_of(vertices, triangles, triangle, origin, cell)
                normal = cross(minus(b, a), minus(c, a))
                if dot(normal, normal) > 1e-20:
                    normal = times(1 / np.sqrt(dot(normal, normal)), normal)
                    _put(table, at, normal, dot(normal, a))
                    _put_edge(table, at + 16 * EDGES, a, b, normal)
                    _put_edge(table, at + 16 * (EDGES + EDGE), b, c, normal)
                    _put_edge(table, at + 16 * (EDGES + 2 * EDGE), c, a, normal)


@inlined
def _above(table: Array, at: int, point: Any) -> Any:
    return dot(load_triple(table, at), point) - load(table, at + 48, 16)


@inlined
def bound_distances(table: Array, group: int, centre: Any, half: Any) -> Any:
    """For 16 facets and a box: its centre's height and distance past the edges, and a lower bound on its distance."""
    at = group * 16 * FACET
    height = _above(table, at, centre)
    past = maximum(_above(table, at + 16 * EDGES, centre), _above(table, at + 16 * (EDGES + EDGE), centre))
    past = maximum(past, _above(table, at + 16 * (EDGES + 2 * EDGE), centre))
    x, y, z = load_triple(table, at)
    thickness = dot((absolute(x), absolute(y), absolute(z)), half)
    return height, past, maximum(absolute(height) - thickness, past - np.sqrt(dot(half, half)))


@inlined
def direction_at(table: Array, at: int) -> Any:
    return peek(table, at), peek(table, at + 16), peek(table, at + 32)


@inlined
def may_reach(table: Array, at: int, points: Any, reach: float) -> Any:
    """For one facet and 16 points: a mask that leaves out most of those that are further away than `reach`."""
    bound = absolute(dot(points, direction_at(table, at)) - peek(table, at + 48))
    for edge in range(at + 16 * EDGES, at + 16 * FACET, 16 * EDGE):
        bound = maximum(dot(points, direction_at(table, edge)) - peek(table, edge + 48), bound)
    return bound < reach


@inlined
def offsets_from(table: Array, at: int, points: Any) -> Any:
    """For one facet and 16 points: the offsets from their nearest points on it, and their heights over its plane."""
    zero = zeros()
    past, nearest, sideways = zero, zero + np.inf, (zero, zero, zero)
    for edge in range(at + 16 * EDGES, at + 16 * FACET, 16 * EDGE):
        outward, along = direction_at(table, edge), direction_at(table, edge + 64)
        out, travel = dot(points, outward) - peek(table, edge + 48), dot(points, along)
        over = travel - clamp(travel, peek(table, edge + 112), peek(table, edge + 128))
        square = out * out + over * over
        x, y, z = plus_times(times(out, outward), over, along)
        better = square < nearest
        sideways = select(better, x, sideways[0]), select(better, y, sideways[1]), select(better, z, sideways[2])
        past, nearest = maximum(past, out), select(better, square, nearest)
    normal = direction_at(table, at)
    height = dot(points, normal) - peek(table, at + 48)
    return plus_times(times(height, normal), select(past > 0.0, zero + 1.0, zero), sideways), height
