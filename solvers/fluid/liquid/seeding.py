"""Seeds particles in the regions of sources, and keeps them out of solids."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import cKDTree

from ...core.checks import Array
from ...core.steps import Steps
from ...kernels.jit import inlined, lean_kernel
from ...scene.attributes.values import Newborn
from ..boundaries.narrow_band import NarrowBand
from ..boundaries.region import SAMPLES_PER_CELL, SampledRegion, per_cell
from ..boundaries.walls import Walls
from ..grid.mac_grid import MacGrid
from .particles import POSITION, LiquidParticles

_JITTER = 0.2  # Cells either way: enough to hide the lattice, and never out of a sample's own eighth of the cell.


def found_in(positions: Array, lower: Array, mask: Array) -> Array:
    """The indices of the (n, 4) float32 `positions` whose samples are set in a mask that starts at cell `lower`."""
    found = np.empty(len(positions), np.int32)
    return found[: _find_in(positions, lower, mask, found)]


def sample_counts(particles: LiquidParticles, region: SampledRegion) -> Array:
    """How many particles each sample of a region's cells has, up to a cell's worth."""
    counts = np.zeros(region.inside.shape, np.uint8)
    _count_samples(particles.data[POSITION, : len(particles)], region.lower, counts)
    return counts


@inlined
def _sample_of(positions: Array, index: int, lower: Array, shape: tuple[int, ...]) -> tuple[bool, int, int, int]:
    i, j = int(2 * positions[index, 0]) - 2 * lower[0], int(2 * positions[index, 1]) - 2 * lower[1]
    k = int(2 * positions[index, 2]) - 2 * lower[2]
    return min(i, j, k, shape[0] - 1 - i, shape[1] - 1 - j, shape[2] - 1 - k) >= 0, i, j, k


@lean_kernel
def _find_in(positions: Array, lower: Array, mask: Array, found: Array) -> int:
    count = 0
    for index in range(len(positions)):
        is_within, i, j, k = _sample_of(positions, index, lower, mask.shape)
        if is_within and mask[i, j, k]:
            found[count] = index
            count += 1
    return count


@lean_kernel
def _count_samples(positions: Array, lower: Array, counts: Array) -> None:
    for index in range(len(positions)):
        is_within, i, j, k = _sample_of(positions, index, lower, counts.shape)
        if is_within and counts[i, j, k] < SAMPLES_PER_CELL:
            counts[i, j, k] += 1


def vacancies(particles: LiquidParticles, region: SampledRegion) -> Array:
    """The empty samples of a region, as a mask, but no more in a cell than it lacks particles."""
    if not len(particles) or not (counts := sample_counts(particles, region) * region.inside).any():
        return region.inside
    empty, lacking = (
        region.inside & (counts == 0),
        per_cell(region.inside).astype(np.int8) - per_cell(counts).view(np.int8),
    )
    for x, y, z in np.ndindex(2, 2, 2):
        corner = empty[x::2, y::2, z::2]
        corner &= lacking > 0
        lacking -= corner
    return empty


def filling(
    particles: LiquidParticles,
    region: SampledRegion,
    velocity: Array,
    name: str,
    attributes_at: Callable[[Array], Newborn],
) -> Steps[None]:
    """Add particles on the lattice itself, where a level surface is exactly level."""
    empty = vacancies(particles, region)
    particles.reserve(int(np.count_nonzero(empty)), name)
    slabs = max(1, 2**20 // empty[0].size)
    for first in range(0, len(empty), slabs):
        yield
        samples = np.argwhere(empty[first : first + slabs]) + np.array([first, 0, 0], np.int64)
        positions = region.positions(samples)
        particles.add(positions, velocity, name, attributes_at(positions))


def top_up(particles: LiquidParticles, region: SampledRegion, grid: MacGrid, walls: Walls, seed: int) -> Array:
    """The jittered (n, 3) positions, in cells, of the particles that an inflow's region lacks."""
    positions = region.positions(np.argwhere(vacancies(particles, region)))
    positions = positions[~is_in_solid(positions, grid, walls)]
    jitter = np.random.default_rng(seed).uniform(-_JITTER, _JITTER, positions.shape)
    # Beside a collider, jitter could carry a particle across it.
    jitter[walls.tangent_planes[positions.astype(np.int64) @ grid.strides].any(axis=1)] = 0
    return positions + jitter


def push_out_of_body(particles: LiquidParticles, narrow_band: NarrowBand, grid: MacGrid, walls: Walls) -> None:
    """Move the particles that are inside a body to the nearest free cells. Those squeezed under it end up there."""
    if (interior := narrow_band.interior) is None:
        return
    inside = particles.within(interior.vertices.min(axis=0), interior.vertices.max(axis=0))
    inside = inside[is_in_solid(particles.positions[inside], grid, walls)]
    inside = inside[interior.contains(particles.positions[inside])]
    if len(inside) and len(free := grid.centres(narrow_band.cells[walls.solid_samples[narrow_band.cells] == 0])):
        positions = particles.positions[inside]
        particles.positions[inside] = free[cKDTree(free).query(positions)[1]] + (positions % 1 - 0.5) / 2


def is_in_solid(positions: Array, grid: MacGrid, walls: Walls) -> Array:
    """Whether the sample nearest to each position is inside a collider."""
    cells, bits = np.zeros(len(positions), np.int32), np.zeros(len(positions), np.uint8)
    for axis in range(3):
        samples = (2 * positions[:, axis]).astype(np.int32)
        cells += (samples >> 1) * np.int32(grid.strides[axis])
        bits |= (samples & 1).astype(np.uint8) << axis
    return (walls.solid_samples[cells] >> bits & 1).astype(bool)
