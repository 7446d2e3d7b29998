"""The grid fields of a liquid, and the transfers to and from its particles. They hold no state between substeps."""

import math
from collections.abc import Iterator

import numpy as np

from ...core.checks import Array
from ...kernels.threads import even_edges
from ..boundaries.wall_kernels import measure_capacity
from ..boundaries.walls import Walls
from ..grid.face_kernels import clear, combine, extrapolate
from ..grid.layout import FRACTION, KNOWN, PAD
from ..grid.mac_grid import MacGrid, as_floats
from ..grid.runs import Runs
from . import advection, occlusion, quadratic_transfers, surface_tension, transfers, volume_fractions
from .particles import PARTICLES_PER_CHUNK, LiquidParticles

_INSET = 1e-3  # Cells that particles keep from a closed side.
_OVERRUN = 0.4  # Cells that they may pass an open side by, before they are removed.
# Past this many cells, fields are freed as soon as they have been used. Under it, making them again would cost more.
_LARGE = 6_000_000


class LiquidFields:
    """`flow` and the other fields are zero outside `runs`.

    `old_flow` is the flow as the particles gave it, for FLIP. `advection_flow` is the one that they move along,
    `delta_v` the change of velocity from external forces at the cell centres, and `volumes` has the planes of
    `volume_fractions`.
    """

    def __init__(self, grid: MacGrid, walls: Walls, markers: Array) -> None:
        self._grid, self._walls, self._markers = grid, walls, markers
        self.is_large = math.prod(grid.counts) > _LARGE
        self.free_memory()
        self.runs = Runs(np.zeros(0, np.int64), grid.shape)
        self._capacity = grid.field(4)
        self._revision = -1
        self._optional_fields: list[Array] = []

    def free_memory(self) -> None:
        """Replace the fields by new zeros, which take no memory until they are written."""
        field = self._grid.field
        self.flow, self.old_flow, self.advection_flow, self.delta_v = field(4), field(4), field(4), field(3)
        self.volumes, self._first_markers, self.tension_work = field(3), field(3), field(surface_tension.PLANES)
        self._sums = _aligned_zeros(16 * self.flow[0].size)

    def _measure_capacity(self) -> None:
        grid, walls = self._grid, self._walls
        shares = []
        for count, size in zip(grid.counts, grid.shape[::-1], strict=True):
            samples = 2 * np.arange(size, dtype=np.int64) + np.arange(-1, 3, dtype=np.int64)[:, None] - 2 * PAD
            inside = (samples >= 0) & (samples < 2 * count) & (samples[1] >= 0) & (samples[1] < 2 * count)
            shares.append((inside * np.array(volume_fractions.LAYER_SHARES)[:, None]).astype(np.float32))
        across = np.outer(shares[1].sum(axis=0), shares[0].sum(axis=0))
        np.multiply(shares[2][:, :, None, None], across, out=self._capacity)
        cells = walls.band[self._capacity[1].ravel()[walls.band] > 0]
        measure_capacity(cells, walls.tangent_planes, walls.solid_samples, self._capacity)
        self._revision = walls.revision

    def clear(self, *, uses_old_flow: bool, uses_delta_v: bool) -> None:
        """Start a substep. `old_flow` and `delta_v` cost neither time nor memory unless they are used."""
        self.flow.fill(0)
        for field in (self.advection_flow, self.volumes, self._markers, self._first_markers, *self._optional_fields):
            clear(self.runs.starts, field, 0, 3)
        self._optional_fields = [self.old_flow] * uses_old_flow + [self.delta_v] * uses_delta_v

    def particles_to_grid(self, particles: LiquidParticles, *, is_quadratic: bool) -> Iterator[None]:
        """Find the runs round the particles, the velocities on their faces, and the volume that each cell gathers."""
        walls, flow, kernels = self._walls, self.flow, quadratic_transfers if is_quadratic else transfers
        order, colours, self.runs = particles.sort()
        yield
        for edges in colours:
            kernels.particles_to_grid(edges, order, particles.data, flow, self._sums)
            if len(walls.band):
                occlusion.remove_occluded_volume(edges, order, particles.data, flow, walls.tangent_planes, self._sums)
        self.runs.apply(transfers.normalize, self._sums, flow, self._markers, self.volumes)
        if self.is_large:
            self._sums = _aligned_zeros(len(self._sums))
        yield

    def compute_fractions(self) -> None:
        """Turn the gathered volumes into the flow's fluid fractions, which locate the free surface."""
        if self._revision != self._walls.revision:
            self._measure_capacity()
        volume_fractions.estimate(self.runs.starts, self._capacity, self.volumes)
        volume_fractions.fill_holes(self.runs.starts, self._walls.faces, self.volumes, self.flow)

    def extrapolate(self, layers: int) -> None:
        """Extend the flow from the faces marked `KNOWN` into the air."""
        for layer in range(1, layers + 1):
            self.runs.apply(extrapolate, self.flow, self._markers, KNOWN - layer)

    def copy_flow(self, target: Array) -> None:
        combine(self.runs.starts, target, self.flow, self.flow, 0.0)

    def begin_change(self) -> None:
        """Note the flow for `extrapolate_change`. It borrows `advection_flow`, which is not needed until later."""
        self.copy_flow(self.advection_flow)

    def extrapolate_change(self, *, resets_first_layer: bool) -> None:
        """Extend what a solve has changed since `begin_change` into the air, which keeps its own velocity besides.

        With `resets_first_layer`, the faces next to the liquid take its velocity instead, so the surface does not fray.
        """
        runs, flow, start = self.runs.starts, self.flow, self.advection_flow
        combine(runs, self._first_markers, self._markers, self._markers, 0.0)
        combine(runs, flow, flow, start, -1.0)
        self.extrapolate(2)
        combine(runs, flow, flow, start, 1.0)
        if resets_first_layer:
            self.runs.apply(extrapolate, flow, self._first_markers, KNOWN - 1)

    def grid_to_particles(self, particles: LiquidParticles, *, flip_blend: float, is_quadratic: bool) -> None:
        """Interpolate the flow at the particles. Their velocities wait in their `scratch` for `advect_particles`."""
        grid, flow, kernels = self._grid, self.flow, quadratic_transfers if is_quadratic else transfers
        # Liquid against a side is no nearer to being spray.
        for side in range(len(self._walls.sides)):
            flow[FRACTION][grid.layer(side, 1)] = flow[FRACTION][grid.layer(side, 0)]
        edges = even_edges(len(particles), PARTICLES_PER_CHUNK)
        kernels.grid_to_particles(edges, particles.data, particles.scratch, flow, self.old_flow, flip_blend)

    def advect_particles(self, particles: LiquidParticles, dt: float, gravity: Array, spray: float) -> Iterator[None]:
        """Move them along `advection_flow`, or ballistically where the fraction is under `spray`, up to the walls."""
        walls, motion, edges = self._walls, self._motion(dt, gravity), even_edges(len(particles), PARTICLES_PER_CHUNK)
        fields = advection.AdvectionFields(self.flow, self.advection_flow, self.delta_v, walls.tangent_planes)
        advection.advect_particles(edges, particles.data, particles.scratch, fields, motion, spray)
        if len(walls.band):
            yield
            advection.resolve_collisions(edges, particles.data, particles.scratch, walls.bins, motion)

    def _motion(self, dt: float, gravity: Array) -> advection.Motion:
        beyond = np.array([_OVERRUN if side.kind == "open" else -_INSET for side in self._walls.sides])
        return advection.Motion(
            lower=as_floats([*(PAD - beyond[::2]), 0]),
            upper=as_floats([*(np.add(self._grid.counts, PAD) + beyond[1::2]), 0]),
            cells_per_speed=as_floats([*(dt / self._grid.spacing), 1]),
            gravity_delta_v=as_floats([*(gravity * dt), 0]),
        )


def _aligned_zeros(count: int) -> Array:
    """Starts on a line of the cache."""
    block = np.zeros(count + 16, np.float32)
    start = -block.ctypes.data % 64 // 4
    return block[start : start + count]
