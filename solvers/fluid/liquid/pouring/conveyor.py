"""Where an inflow that has a velocity gives its particles.

A jittered lattice drifts with the liquid, and a site becomes a particle when it enters the mesh. So the inflow gives
its speed times its area, in air and under water alike, and one that moves leaves no gap, whatever the substep.
"""

from typing import NamedTuple

import numpy as np

from ....core.checks import Array
from ....geometry import triangles as tri
from ...boundaries import lattice
from ...boundaries.pose import Pose
from ...boundaries.sources import Inflow
from ...boundaries.walls import Walls
from ...grid.layout import PAD
from ...grid.mac_grid import MacGrid
from ...substep import FluidSubstep
from .. import seeding
from ..particles import LiquidParticles

_HEAD_START = 0.1  # Cells, so that a face that lies on a collider pours on its own side.
_LOOKS, _LOOK_BACK = 16, 0.25  # How many of a site's earlier places are tried, and at least how many cells apart.
_SHEET_CLEARANCE = 0.5  # Cells downstream of a sheet, at which there must be room.


class Births(NamedTuple):
    """n new particles. Places are in cells."""

    places: Array  # (n, 3) on the mesh, as it lay when the substep began
    origins: Array  # (n, 3) from which they may meet colliders
    ends: Array  # (n, 3) at the end of the substep
    velocities: Array  # (n, 3) m/s


def is_free(positions: Array, grid: MacGrid, walls: Walls) -> Array:
    """(n,) whether each is in the domain, and in no solid. Near a solid, the cell's tangent plane decides."""
    free = ((positions > PAD) & (positions < PAD + np.array(grid.counts, np.int64))).all(axis=1)
    if walls.obstacle_count:
        inside = positions[free]
        cells = inside.astype(np.int64) @ grid.strides
        planes, samples = walls.tangent_planes[cells], walls.solid_samples[cells]
        heights = np.einsum("nd,nd->n", planes[:, :3], inside % 1 - 0.5) + planes[:, 3]
        # Behind a sheet there is room. Behind a solid's surface, the samples a little deeper are solid.
        deeper = np.clip(inside - planes[:, :3] / 2, PAD, PAD + np.array(grid.counts, np.int64) - 0.5)
        is_solid = (samples | walls.solid_samples[deeper.astype(np.int64) @ grid.strides]) != 0
        free[free] = (heights > 0) | ~is_solid
    return free


def births(inflow: Inflow, step: FluidSubstep, grid: MacGrid, walls: Walls) -> Births:
    """Those of a substep, over which it moves the lattice on."""
    places, times, is_on_sheet = _entering(inflow, step, grid)
    to_cells = step.dt / grid.spacing
    entries = places + times[:, None] * (inflow.own_velocity * to_cells)
    velocities = np.broadcast_to(inflow.velocities_at(entries, step.start, step.end), places.shape)
    moves = velocities * to_cells
    origins, ends, onward = places + times[:, None] * moves, places + moves, tri.unit(moves)
    starts_free = is_free(origins + _SHEET_CLEARANCE * is_on_sheet[:, None] * onward, grid, walls)
    kept = (starts_free | is_free(ends, grid, walls)) & ~inflow.is_in_lee(places, entries, step.start)
    ends = ends + onward * (is_on_sheet & ~is_free(ends, grid, walls))[:, None] * _HEAD_START
    origins = np.where(starts_free[:, None], origins + _HEAD_START * onward, ends)
    found = [Births(entries[kept], origins[kept], ends[kept], velocities[kept])]
    found += _emerging(inflow, step, grid, walls)
    inflow.drift = inflow.drift + inflow.mean_move(step.start, step.end) + inflow.own_velocity * to_cells
    return Births(*map(np.concatenate, zip(*found, strict=True)))


def _entering(inflow: Inflow, step: FluidSubstep, grid: MacGrid) -> tuple[Array, Array, Array]:
    """The sites that meet the mesh: where they are as the substep begins, when they first do, and if on a sheet."""
    drift, flow = inflow.drift, inflow.own_velocity * step.dt / grid.spacing
    reach = np.abs(flow) + np.abs(inflow.mean_move(step.start, step.end)) + 1
    bounds = PAD - reach - drift, PAD + np.array(grid.counts, np.int64) + reach - drift
    chords = inflow.chords(step.start, step.end, anchor=step.start)
    triangles, is_sheet = inflow.pose(step.end).hull
    found = []
    for index, (before, after) in enumerate(chords):
        ends = (before - drift - flow * index / len(chords), after - drift - flow * (index + 1) / len(chords))
        swept = np.hstack([each[triangles].reshape(-1, 9) for each in ends])
        # Sites leave a solid by its other faces.
        outward = np.stack([tri.area_vectors(each, triangles) for each in ends])
        advances = np.einsum("etd,tkd->etk", outward, (ends[1] - ends[0])[triangles])
        leading = np.flatnonzero(is_sheet | (advances > 0).any(axis=(0, 2)))
        sites, times, rows = lattice.swept_sites(swept[leading], *bounds, inflow.seed)
        found.append((sites, (index + times) / len(chords), is_sheet[leading[rows]]))
    sites, times, is_on_sheet = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((times, *sites.T))
    first = order[np.r_[True, np.diff(sites[order], axis=0).any(axis=1)][: len(order)]]
    return lattice.places_of(sites[first], inflow.seed) + drift, times[first], is_on_sheet[first]


def _emerging(inflow: Inflow, step: FluidSubstep, grid: MacGrid, walls: Walls) -> list[Births]:
    """Sites within the mesh that come in through a side of the domain, or out of a solid that it is sunk in."""
    pose, limit = inflow.pose(step.start), PAD + np.array(grid.counts, np.int64)
    region, lowest, highest = pose.region, pose.cells.min(axis=0), pose.cells.max(axis=0)
    if inflow.is_scattered or not region.inside.size or pose.hull[1].all():
        return []
    reach = np.abs(inflow.own_velocity * step.dt / grid.spacing) + np.abs(inflow.mean_move(step.start, step.end))
    lower, upper = np.maximum(lowest, PAD - reach), np.minimum(highest, limit + reach)
    if not (walls.obstacle_count and walls.solid_samples.reshape(grid.shape)[region.cells].any()):
        pokes = np.array([lowest < PAD, highest > limit], bool) & (reach > 0)
        if not pokes.any():
            return []
        if pokes.sum() == 1:  # Only the layer beyond that side need be looked at.
            lower, upper = np.where(pokes[1], limit, lower), np.where(pokes[0], PAD, upper)
    first, last = np.floor(2 * (lower - inflow.drift)).astype(np.int64), np.ceil(2 * (upper - inflow.drift))
    sites = np.indices(np.maximum(last.astype(np.int64) - first, 0).tolist(), np.int64).reshape(3, -1).T + first
    places = lattice.places_of(sites, inflow.seed) + inflow.drift
    places = places[~is_free(places, grid, walls)]
    velocities = np.broadcast_to(inflow.velocities_at(places, step.start), places.shape)
    ends = places + velocities * step.dt / grid.spacing
    kept = np.flatnonzero(is_free(ends, grid, walls))
    kept = kept[pose.interior.contains(places[kept])]
    if walls.obstacle_count and len(kept):
        kept = kept[~_was_free(places[kept], (ends - places)[kept], pose, grid, walls)]
    return [Births(places[kept], ends[kept], ends[kept], velocities[kept])]


def _was_free(places: Array, moves: Array, pose: Pose, grid: MacGrid, walls: Walls) -> Array:
    """(n,) whether each site has been free within the mesh before, as one that grazes a wall is time and again."""
    lengths = np.maximum(tri.lengths(moves), 1e-9)[:, None]
    strides = moves * np.ceil(_LOOK_BACK / lengths)
    earlier = (places[:, None] - strides[:, None] * np.arange(1.0, _LOOKS + 1)[:, None]).reshape(-1, 3)
    free = is_free(earlier, grid, walls)
    free[free] = pose.interior.contains(earlier[free])
    return free.reshape(len(places), _LOOKS).any(axis=1)


def missing(inflow: Inflow, fraction: float, particles: LiquidParticles, grid: MacGrid, walls: Walls) -> Array:
    """The (n, 3) sites in the mesh that have no particle near them, as all have when it is first turned on."""
    pose = inflow.pose(fraction)
    region = pose.region
    if not region.inside.size or (pose.has_sheets and pose.hull[1].all()):
        return np.zeros((0, 3))
    is_dry = ~grown(seeding.sample_counts(particles, region) > 0)
    if not (holes := region.inside & is_dry).any():
        return np.zeros((0, 3))
    samples = np.argwhere(grown(holes) & is_dry)
    places = lattice.places_of(np.floor(2 * (region.positions(samples) - inflow.drift)).astype(np.int64), inflow.seed)
    places = places + inflow.drift
    places = places[is_free(places, grid, walls)]
    return places[pose.interior.contains(places)] if len(places) else places


def grown(mask: Array) -> Array:
    """A 3D mask, and the 26 neighbours of all that it holds."""
    mask = mask.copy()
    for axis in range(3):
        layers = mask.swapaxes(0, axis)
        layers[1:] |= layers[:-1].copy()
        layers[:-1] |= layers[1:].copy()
    return mask
