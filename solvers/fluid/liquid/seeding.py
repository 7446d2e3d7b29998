"""Seeds particles in the regions of sources, and keeps them out of solids."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import cKDTree

from ...core.checks import Array
from ...core.steps import Steps
from ...scene.attributes.values import Newborn
from ..boundaries.narrow_band import NarrowBand
from ..boundaries.region import SampledRegion, per_cell
from ..boundaries.walls import Walls
from ..grid.mac_grid import MacGrid
from .particles import LiquidParticles

_JITTER = 0.2  # Cells either way: enough to hide the lattice, and never out of a sample's own eighth of the cell.


def particles_in(particles: LiquidParticles, region: SampledRegion) -> Array:
    """The indices of those inside."""
    near = particles.within(region.lower, region.upper)
    return near[region.inside[region.samples_at(particles.positions[near])]]


def vacancies(particles: LiquidParticles, region: SampledRegion) -> Array:
    """The empty samples of a region, as a mask, but no more in a cell than it lacks particles."""
    samples = region.samples_at(particles.positions[particles_in(particles, region)])
    if not len(samples[0]):
        return region.inside
    empty, lacking = region.inside.copy(), per_cell(region.inside).astype(np.int32)
    empty[samples] = False
    lacking -= np.bincount(
        np.ravel_multi_index([k // 2 for k in samples], lacking.shape), minlength=lacking.size
    ).reshape(lacking.shape)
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
