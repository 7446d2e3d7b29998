"""Fills a mesh with blue noise, by tiling space with one relaxed periodic pattern."""

import math
from functools import cache, partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from ...core import checks, memory
from ...core.checks import Array
from ...core.errors import PliantError
from ...core.limits import MAX_PARTICLES, refuse_past
from ...core.steps import Steps, finished, in_batches
from ..primitives import CELL_CORNERS
from ..queries.interior import Interior
from ..triangles import lengths, sum_by, unit

TILE_SIDE = 12  # In spacings.
# The tiling is turned so that no flat face along the axes shows the same cut of it twice.
_TILE_ROTATION = Rotation.from_rotvec([0.43, 0.71, 0.29]).as_matrix()
_NUDGE = np.array([0.19, 0.23, 0.17])  # In spacings.
_REPULSION_RADIUS = 1.5  # How far apart points push each other, in spacings.
_TILES_AT_ONCE = 32
_BYTES_PER_POINT = 200
_WIDEN = "Raise the spacing, or lower the particle count."


def sample_volume(vertices: ArrayLike, triangles: ArrayLike, spacing: float) -> Array:
    """(n, 3) points in m that fill a mesh evenly, one for each `spacing`³ of its volume.

    `vertices` are (v, 3) in m, `triangles` are (t, 3) indices, and `spacing` is in m. The mesh may be open, inside out
    or in overlapping parts, which count once. The points form no lattice, and the same mesh always gives the same
    points.
    """
    spacing = checks.positive(spacing, "The particle spacing")
    return finished(sampling(Interior(*checks.triangle_mesh(vertices, triangles, "The mesh")), spacing))


def sampling(interior: Interior, spacing: float) -> Steps[Array]:
    """`sample_volume`, in steps."""
    extent = float(np.ptp(interior.vertices, axis=0).max()) if len(interior.triangles) else 0.0
    if not extent or interior.signed_volume <= 1e-12 * extent**3:
        raise PliantError("The mesh encloses no volume. Give it some thickness, with a Solidify modifier for one.")
    expected = interior.signed_volume / spacing / spacing / spacing
    refuse_past(MAX_PARTICLES, expected, "particles", _WIDEN)
    memory.require(_BYTES_PER_POINT * expected, f"Placing {expected:,.0f} particles", _WIDEN)

    found, shallow, spare, covered = [], [], [], 0
    centres, on_surface = _tiles(interior, spacing) if expected >= 0.5 else (np.zeros((0, 3)), np.zeros(0, bool))
    pattern = (blue_noise_tile() - TILE_SIDE / 2) @ _TILE_ROTATION * spacing
    for start in range(0, len(centres), _TILES_AT_ONCE):
        yield
        batch = slice(start, start + _TILES_AT_ONCE)
        points = (centres[batch, None] + pattern).reshape(-1, 3)
        crossings = interior.tree.crossings(points)
        covered += int(crossings.sum())
        inside = interior.is_material(points, crossings)
        nudged, near = inside.copy(), np.repeat(on_surface[batch], len(pattern))
        nudged[near] = interior.contains(points[near] + _NUDGE * spacing)
        found.append(points[inside])
        shallow.append(~nudged[inside])
        spare.append(points[nudged & ~inside] + _NUDGE * spacing)
    if found:
        # Where the surface cuts the pattern it gains or loses a few points by chance. The sum of the winding numbers
        # has the same error and a known true value, so points next to the surface are added or removed to cancel it.
        deficit = round(expected - covered)
        points, extra = np.concatenate(found), np.concatenate(spare)
        points = np.delete(points, _evenly_chosen(np.flatnonzero(np.concatenate(shallow)), -deficit), axis=0)
        points = np.concatenate([points, _evenly_chosen(extra, deficit)])
        if len(points):
            return (yield from _relaxing_boundary_layer(points, interior, spacing))
    raise PliantError(f"The mesh is too small or thin to hold a particle at a spacing of {spacing:g} m. Lower it.")


def _relaxing_boundary_layer(points: Array, interior: Interior, spacing: float) -> Steps[Array]:
    """Relaxes the outer points to half a spacing deep, so that their material ends at the surface."""
    depths = yield from _measuring_depths(points, interior, spacing, 1.2 + _REPULSION_RADIUS)
    layer = np.flatnonzero(depths < 1.2 + _REPULSION_RADIUS)
    outer, origin = np.flatnonzero(depths[layer] < 1.2), points[0]
    places = (points[layer] - origin) / spacing
    pairs = cKDTree(places).query_pairs(_REPULSION_RADIUS, output_type="ndarray")
    yield
    pairs = pairs[(depths[layer][pairs] < 1.2).any(axis=1)]
    for round_ in range(6):
        moved = places[outer]
        if round_ in (1, 2, 3):
            pushes = _repulsion(places[pairs[:, 0]] - places[pairs[:, 1]], pairs, len(places))[outer]
            moved = moved + pushes / np.maximum(lengths(pushes) / 0.25, 1)[:, None]
            yield
        nearest = yield from in_batches(partial(_nearest_on_surface, interior), moved * spacing + origin)
        inward = moved - (nearest - origin) / spacing
        moved = moved + unit(inward) * np.maximum(0.5 - lengths(inward), 0)[:, None]
        # In a thin part the move may lead out of the far side.
        inside = yield from in_batches(interior.contains, moved * spacing + origin)
        places[outer[inside]] = moved[inside]
    points[layer[outer]] = places[outer] * spacing + origin
    return points


def _nearest_on_surface(interior: Interior, points: Array) -> Array:
    faces, weights, _ = interior.tree.closest(points)
    return np.einsum("nk,nkd->nd", weights, interior.closed_vertices[interior.closed_triangles[faces]])


def _measuring_depths(points: Array, interior: Interior, spacing: float, deepest: float) -> Steps[Array]:
    """Distances to the surface in spacings, or lower bounds past `deepest`. Deep points are slow to measure."""

    def measure(some: Array) -> Array:
        return interior.tree.closest(some)[2]

    def bound(some: Array) -> Array:
        gaps, nearest = probes.query(some)
        return (probe_depths[nearest] - gaps) / spacing

    probes, probe_depths = cKDTree(points[::30]), (yield from in_batches(measure, points[::30], 5000))
    depths = yield from in_batches(bound, points)
    unsure = depths < deepest
    depths[unsure] = (yield from in_batches(measure, points[unsure])) / spacing
    return depths


def _repulsion(apart: Array, pairs: Array, count: int) -> Array:
    """(count, 3) moves that separate close pairs, given the first of each less the second. In spacings."""
    pushes = 0.6 * np.maximum(1 - lengths(apart) / _REPULSION_RADIUS, 0)[:, None] ** 2 * unit(apart)
    return sum_by(pairs[:, 0], pushes, count) - sum_by(pairs[:, 1], pushes, count)


def _evenly_chosen(rows: Array, count: int) -> Array:
    """Up to `count` rows, evenly through the array."""
    count = min(max(count, 0), len(rows))
    return rows[np.arange(count, dtype=np.int64) * len(rows) // max(count, 1)]


def _tiles(interior: Interior, spacing: float) -> tuple[Array, Array]:
    """By octree descent: the centres of the tiles that may hold material, and which of them may meet the surface."""
    lower, upper = interior.vertices.min(axis=0), interior.vertices.max(axis=0)
    levels = max(math.ceil(math.log2(math.dist(lower, upper) / (TILE_SIDE * spacing))), 0)
    centres, on_surface = (lower + upper)[None] / 2, np.ones(1, bool)
    for level in reversed(range(levels)):
        side = TILE_SIDE * spacing * 2.0**level
        centres = (centres[:, None] + (CELL_CORNERS - 0.5) @ _TILE_ROTATION * side).reshape(-1, 3)
        on_surface = interior.tree.closest(centres)[2] < 0.87 * side + spacing / 2
        kept = on_surface | interior.contains(centres)
        centres, on_surface = centres[kept], on_surface[kept]
        refuse_past(8 * MAX_PARTICLES, len(centres) * TILE_SIDE**3, "places to try for particles", _WIDEN)
    return centres, on_surface


@cache
def blue_noise_tile() -> Array:
    """Blue noise that tiles space, one point to a unit of volume: jittered points that have pushed each other apart."""
    points = np.indices((TILE_SIDE,) * 3, float).reshape(3, -1).T + np.random.default_rng(4).random((TILE_SIDE**3, 3))
    for _ in range(16):
        pairs = cKDTree(points, boxsize=TILE_SIDE).query_pairs(_REPULSION_RADIUS, output_type="ndarray")
        apart = (points[pairs[:, 0]] - points[pairs[:, 1]] + TILE_SIDE / 2) % TILE_SIDE - TILE_SIDE / 2
        points = np.mod(points + _repulsion(apart, pairs, len(points)), TILE_SIDE)
    return points
