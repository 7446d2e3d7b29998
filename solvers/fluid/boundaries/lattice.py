"""Finds the sites of a lattice, two to a cell along each axis, that a mesh holds or sweeps. Everything is in cells.

Site (i, j, k) is the middle of the cube from (i, j, k) / 2 to half a cell further. With jitter it is a fixed random
point of that cube, so any shape holds as many on average as its volume should: stratified sampling.
"""

import math
from typing import Any

import numpy as np

from ...core.checks import Array
from ...geometry.queries.bvh_kernels import intersect_axis_line, vector_at
from ...geometry.queries.sweeps import NEVER, crossing_time
from ...kernels.jit import exact_kernel, inlined, kernel
from ...kernels.vector import Vector, cross, dot, minus

NO_JITTER = -1
"""In place of a seed, which is 0 or more."""

_PRIMES = tuple(map(np.uint64, (0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9, 0xD6E8FEB86659FD93)))
_HALF, _FIELD, _MASK = np.uint64(32), np.uint64(20), np.uint64(2**20 - 1)


def places_of(sites: Array, seed: int) -> Array:
    """(n, 3), of (n, 3) int64 sites."""
    places = np.empty(sites.shape)
    _place_all(np.ascontiguousarray(sites, np.int64), seed, places)
    return places


def swept_sites(swept: Array, lower: Array, upper: Array, seed: int) -> tuple[Array, Array, Array]:
    """The sites between two corners that (t, 18) swept triangles pass through, each once for each triangle.

    It gives the (n, 3) sites, the times, and the triangles' rows.
    """
    bounds, room = np.array([np.floor(2 * lower), np.ceil(2 * upper)], np.int64), 2**16
    while True:
        found, times = np.empty((room, 4), np.int64), np.empty(room)
        if (count := _sweep(np.ascontiguousarray(swept, np.float64), bounds, seed, found, times)) <= room:
            return found[:count, :3], times[:count], found[:count, 3]
        room = count


def fill_closed(corners: Array, lower: Array, inside: Array) -> None:
    """Set the (x, y, z) sites from cell `lower` on that a closed mesh of (t, 9) outward triangles holds."""
    crossings = np.zeros(inside.shape, np.int8)
    _scan_columns(np.ascontiguousarray(2 * (corners - np.tile(lower, 3)) - 0.5), crossings)
    inside |= np.cumsum(crossings, axis=2, dtype=np.int8) > 0


@inlined
def _place(i: int, j: int, k: int, seed: int) -> Vector:
    x: Any = 0.5
    y = z = x
    if seed != NO_JITTER:
        bits = np.uint64(i) * _PRIMES[0] + np.uint64(j) * _PRIMES[1] + np.uint64(k) * _PRIMES[2] + np.uint64(seed)
        for _ in range(3):
            bits = (bits ^ (bits >> _HALF)) * _PRIMES[3]
        bits ^= bits >> _HALF
        x, y, z = (bits & _MASK) / 2**20, (bits >> _FIELD & _MASK) / 2**20, (bits >> _FIELD >> _FIELD & _MASK) / 2**20
    return (i + x) / 2, (j + y) / 2, (k + z) / 2


@kernel
def _place_all(sites: Array, seed: int, places: Array) -> None:
    for n in range(len(sites)):
        places[n, 0], places[n, 1], places[n, 2] = _place(sites[n, 0], sites[n, 1], sites[n, 2], seed)


@inlined
def _span(swept: Array, item: int, axis: int, bounds: Array) -> tuple[int, int]:
    low = high = swept[item, axis]
    for column in range(axis, 18, 3):
        low, high = min(low, swept[item, column]), max(high, swept[item, column])
    least, most = float(bounds[0, axis]), float(bounds[1, axis])
    return math.floor(min(max(2 * low, least), most)), math.ceil(min(max(2 * high, least), most))


@inlined
def _plane(swept: Array, item: int, start: int) -> Any:
    """A corner, the normal, and how far jitter can change a site's height along that."""
    a = vector_at(swept, item, start)
    normal = cross(minus(vector_at(swept, item, start + 3), a), minus(vector_at(swept, item, start + 6), a))
    return a, normal, 0.25 * (abs(normal[0]) + abs(normal[1]) + abs(normal[2]))


@kernel
def _sweep(swept: Array, bounds: Array, seed: int, found: Array, times: Array) -> int:
    """Gives how many there are, which may be more than `found` has room for."""
    count = 0
    for item in range(len(swept)):
        (a, first_normal, first_slack), (b, last_normal, last_slack) = _plane(swept, item, 0), _plane(swept, item, 9)
        xs, ys, zs = _span(swept, item, 0, bounds), _span(swept, item, 1, bounds), _span(swept, item, 2, bounds)
        for i in range(xs[0], xs[1]):
            for j in range(ys[0], ys[1]):
                for k in range(zs[0], zs[1]):
                    middle = i / 2 + 0.25, j / 2 + 0.25, k / 2 + 0.25
                    before, after = dot(minus(middle, a), first_normal), dot(minus(middle, b), last_normal)
                    if before * after > 0 and abs(before) > first_slack and abs(after) > last_slack:
                        continue
                    place = _place(i, j, k, seed)
                    time = crossing_time(swept, item, place, place)
                    if time < NEVER:
                        if count < len(times):
                            found[count, 0], found[count, 1], found[count, 2], found[count, 3] = i, j, k, item
                            times[count] = time
                        count += 1
    return count


@exact_kernel
def _scan_columns(corners: Array, crossings: Array) -> None:
    """With sites at whole coordinates, add 1 at the first above each entry into the mesh, and -1 above each exit."""
    width, depth, height = crossings.shape
    for item in range(len(corners)):
        xs = corners[item, 0], corners[item, 3], corners[item, 6]
        ys = corners[item, 1], corners[item, 4], corners[item, 7]
        for i in range(math.ceil(min(max(min(xs), 0.0), width)), math.floor(max(min(max(xs), width - 1), -1.0)) + 1):
            first, last = math.ceil(min(max(min(ys), 0.0), depth)), math.floor(max(min(max(ys), depth - 1), -1.0))
            for j in range(first, last + 1):
                sign, level = intersect_axis_line(corners, item, 2, float(i), float(j))
                if sign and level <= height - 1:
                    crossings[i, j, math.ceil(max(level, 0.0))] -= sign
