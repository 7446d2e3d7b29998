"""Ghosts that keep the threads and films of a thick liquid whole, however thinly its particles are spread.

Particles in a file or a single layer have too little density to reach the isovalue. Those that are near each other are
linked, and ghosts along the links are weighted to make up what is lacking. They add no volume.
"""

import numpy as np
from scipy.spatial import cKDTree

from ...core.checks import Array
from ...core.steps import Steps
from ...kernels import simd
from ...kernels.jit import lean_kernel
from ...kernels.threads import even_edges, threaded
from ..block_table import find_block
from ..triangles import lengths, unit
from ..union_find import find_root, label_components, union
from .bins import CHUNK, FRAME_SCALE, Bins, Cloud, Ghosts, binning, block_corner, in_cells, make_cloud, whole_lanes
from .density_grid import DEEP, Grid, gridding, row_of, spline_weights, split_place

# Densities, where the inside of a body has 1, its face 0.5 and the level set 0.3.
_THREAD, _THIN, _TARGET, _NEAR_FACE = 0.24, 0.42, 0.46, 0.65
# In spacings. All links within a film's reach are made; of the longer, only those that mend a thread.
_LEAST_REACH, _FILM_REACH, _THREAD_REACH = 2.0, 3.5, 6.0
_STRAIGHT = 0.7  # The least cosine of the bend at a long link.
_WEIGHING_ROUNDS = 2


@threaded(least_chunks=1)
def _sample_density(first: int, last: int, points: Array, frame: Array, grid: Grid, result: Array) -> float:
    """By a quadratic B-spline. A trilinear sample would make a thread swell and thin as it crosses the nodes."""
    for index in range(first, last):
        place = in_cells(points, index, frame)
        x, y, z = whole_lanes(place)
        block = find_block(grid.table, x >> 3, y >> 3, z >> 3)
        result[index] = 0
        if block < 0:
            continue
        i, j, k, share = split_place(place - block_corner(grid.table.blocks, block) + (grid.shift - 0.5))
        if grid.slots[block] == DEEP and max(i, j, k) < grid.side - 2:
            result[index] = 1
            continue
        total, weights = 0.0, spline_weights(share)
        for a in range(3):
            for b in range(3):
                for c in range(3):
                    z = np.int64(k + c >= grid.side)
                    holder, row = row_of(grid, block, i + a, j + b, z)
                    value = grid.field[grid.slots[holder], (row - z) * grid.side + k + c]
                    weight = simd.lane(weights[a], 0) * simd.lane(weights[b], 1) * simd.lane(weights[c], 2)
                    total += weight * (value * value / 8 if value < 2 else 1 - (4 - value) * (4 - value) / 8)
        result[index] = total
    return 0.0


def _density_at(points: Array, frame: Array, grid: Grid) -> Array:
    result = np.empty(len(points), np.float32)
    _sample_density(even_edges(len(points), CHUNK), points, frame, grid, result)
    return result


def _links(places: Array, density: Array) -> Array:
    """(l, 2) pairs of (n, 3) places in spacings. The thinner a particle's surroundings, the farther it reaches."""
    tree = cKDTree(places, balanced_tree=False)
    pairs = tree.query_pairs(_FILM_REACH, output_type="ndarray").astype(np.int64)
    least = np.minimum(density[pairs[:, 0]], density[pairs[:, 1]])
    reach = np.interp(least, (_THREAD, _THIN), (_FILM_REACH, _LEAST_REACH))
    is_short = lengths(places[pairs[:, 0]] - places[pairs[:, 1]]) < reach
    clusters = label_components(len(places), pairs[is_short])
    apart = np.flatnonzero(clusters != np.bincount(clusters, minlength=1).argmax())
    found = cKDTree(places[apart]).sparse_distance_matrix(tree, _THREAD_REACH, output_type="ndarray")
    long = np.column_stack([apart[found["i"]], found["j"]]).astype(np.int64)
    is_gap = (clusters[long[:, 0]] != clusters[long[:, 1]]) & (density[long].min(axis=1) < _THREAD)
    long, short = long[is_gap][np.argsort(found["v"][is_gap], kind="stable")], pairs[is_short]
    links, is_made = np.vstack([short, long]), np.empty(len(short) + len(long), bool)
    is_made[: len(short)] = least[is_short] < _THIN
    directions = unit(places[links[:, 1]] - places[links[:, 0]])
    parents, pulls = np.arange(len(places), dtype=np.int64), np.zeros((len(places), 4))
    _link_ends(links, directions, len(short), clusters, parents, pulls, is_made)
    return links[is_made]


@lean_kernel
def _link_ends(
    links: Array, directions: Array, given: int, clusters: Array, parents: Array, pulls: Array, is_made: Array
) -> None:
    """Chooses among the links after the `given` ones, shortest first, those that carry a thread on from its end.

    Threads side by side therefore get no rungs. `pulls` sums the directions of each place's links, and counts them.
    """
    for link in range(len(links)):
        a, b = links[link, 0], links[link, 1]
        if link >= given:
            ahead_of_a = ahead_of_b = 0.0
            for axis in range(3):
                ahead_of_a -= pulls[a, axis] * directions[link, axis]
                ahead_of_b += pulls[b, axis] * directions[link, axis]
            is_from_end = ahead_of_a >= _STRAIGHT * pulls[a, 3] or ahead_of_b >= _STRAIGHT * pulls[b, 3]
            is_made[link] = is_from_end and find_root(parents, clusters[a]) != find_root(parents, clusters[b])
            if not is_made[link]:
                continue
            union(parents, clusters[a], clusters[b])
        for axis in range(3):
            pulls[a, axis] += directions[link, axis]
            pulls[b, axis] -= directions[link, axis]
        pulls[a, 3] += 1
        pulls[b, 3] += 1


def _along_links(places: Array, links: Array) -> tuple[Array, Array, Array]:
    """Points on the links, at most a spacing apart: the ends of each one's link, and its share of the way."""
    inner = np.floor(lengths(places[links[:, 0]] - places[links[:, 1]])).astype(np.int64)
    chosen = np.repeat(np.arange(len(links), dtype=np.int64), inner)
    steps = np.arange(1, len(chosen) + 1, dtype=np.int64) - (np.cumsum(inner, dtype=np.int64) - inner)[chosen]
    ends = np.flatnonzero(np.bincount(links.ravel(), minlength=1))
    shares = np.append(np.zeros(len(ends)), steps / (inner[chosen] + 1))
    return np.append(ends, links[chosen, 0]), np.append(ends, links[chosen, 1]), shares


def bridging(cloud: Cloud, bins: Bins, volume: float, way_out: str) -> Steps[Ghosts]:
    """For particles of `volume` cells each."""
    frame, grid = cloud.frame, (yield from gridding(cloud, bins, volume, way_out))
    density = _density_at(cloud.points, frame, grid)
    outer = np.flatnonzero(density < _NEAR_FACE)
    rows = cloud.points[outer]
    places = rows[:, :3] * frame[FRAME_SCALE, :3]
    yield
    starts, ends, shares = _along_links(places, _links(places, density[outer]))
    points = rows[starts] + shares[:, None].astype(rows.dtype) * (rows[ends] - rows[starts])
    lacking = np.float32(_TARGET) - _density_at(points, frame, grid)
    del grid
    kept = np.flatnonzero(lacking > 0)
    sources = outer[np.where(shares < 0.5, starts, ends)[kept]].astype(np.int32)
    lacking, points = lacking[kept], points[kept]
    # Weights start small, so that the density of many ghosts is not capped.
    ghosts = Ghosts(points, sources, lacking / 16, np.zeros(len(kept), np.float32))
    if len(kept):
        alone = make_cloud(cloud.points[:0], frame, ghosts)
        ghost_bins = yield from binning(alone)
        for _ in range(_WEIGHING_ROUNDS):
            added = _density_at(points, frame, (yield from gridding(alone, ghost_bins, volume, way_out)))
            alone.ghosts.weights[:] *= np.where(added > 0, lacking / np.maximum(added, 1e-12), 0)
        ghosts = alone.ghosts
    return ghosts
