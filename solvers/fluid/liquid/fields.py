"""The grid fields of a liquid, and the transfers to and from its particles. They hold no state between substeps."""

from collections.abc import Iterator

import numpy as np

from ...core import memory
from ...core.checks import Array
from ...core.lane_counts import LANES
from ..boundaries.walls import Walls
from ..grid import estimate
from ..grid.face_kernels import clear_planes, copy_faces, extrapolate, extrapolate_change
from ..grid.layout import FRACTION, KNOWN, PAD
from ..grid.mac_grid import PASSABLE, MacGrid, as_floats
from ..grid.runs import Runs
from ..mixture.properties import transfer_masses
from ..substep import FluidSubstep
from . import advection, occlusion, quadratic_transfers, surface_tension, transfers
from .particles import LiquidParticles
from .volume_fractions import VolumeFractions

_INSET = 1e-3  # Cells that particles keep from a closed side.
_OVERRUN = 0.4  # Cells that they may pass an open side by, before they are removed.
# Past this many runs, fields are freed as soon as they have been used. Under it, making them again would cost more.
_LARGE = 400_000


class LiquidFields:
    """`flow` and the other fields are zero outside `runs`.

    `old_flow` is the flow as the particles gave it, for FLIP. `advection_flow` is the one that they move along,
    `delta_v` the change of velocity from external forces at the cell centres, and `volumes` has the planes of
    `volume_fractions`.
    """

    def __init__(self, grid: MacGrid, walls: Walls, markers: Array) -> None:
        self._grid, self._walls, self._markers = grid, walls, markers
        self._fractions = VolumeFractions(grid, walls)
        self.runs = Runs(np.zeros(0, np.int64), grid.shape)
        self._uses_old_flow = self._uses_delta_v = False
        self._room = 0  # The runs for which memory is known to suffice.
        self.free_memory()

    def free_memory(self) -> None:
        """Replace the fields by new zeros, which take no memory until they are written."""
        field = self._grid.field
        self.flow, self.old_flow, self.advection_flow, self.delta_v = field(4), field(4), field(4), field(3)
        self.volumes, self._tension_work, self._sums = field(3), field(surface_tension.PLANES), field(16).ravel()

    @property
    def is_large(self) -> bool:
        return len(self.runs) > _LARGE

    def begin_substep(self, *, uses_old_flow: bool, uses_delta_v: bool) -> None:
        """`old_flow` and `delta_v` cost neither time nor memory unless they are used."""
        if self._uses_old_flow:
            self.runs.apply(clear_planes, self.old_flow)
        if self._uses_delta_v:
            self.runs.apply(clear_planes, self.delta_v)
        self._uses_old_flow, self._uses_delta_v = uses_old_flow, uses_delta_v

    def move_to(self, runs: Runs | None) -> None:
        """Make these the runs, or none. Those that stay keep their values until they are written."""
        runs = runs or Runs(np.zeros(0, np.int64), self._grid.shape)
        if len(runs) > self._room:
            needed = (len(runs) - len(self.runs)) * LANES * estimate.BYTES_PER_REACHED_CELL
            memory.require(needed, f"To spread further, {self._grid.name}", estimate.COARSER)
            self._room = len(runs) * 9 // 8
        left, self.runs = self.runs.without(runs), runs
        for field in (self.flow, self.advection_flow[:FRACTION], self.volumes, self._markers) if left else ():
            left.apply(clear_planes, field)
        self._walls.cover(runs.starts)

    def particles_to_grid(self, particles: LiquidParticles, density: float, *, is_quadratic: bool) -> Iterator[None]:
        """Find the runs round the particles, the velocities on their faces, and the volume that each cell gathers."""
        walls, flow, kernels = self._walls, self.flow, quadratic_transfers if is_quadratic else transfers
        order, colours, runs = particles.sort()
        masses = transfer_masses(particles.attributes, density)
        self.move_to(runs)
        yield
        for edges in colours:
            kernels.particles_to_grid(edges, order, particles.data, flow, self._sums, masses)
            if len(walls.band):
                occlusion.remove_occluded_volume(edges, order, particles.data, flow, walls.tangent_planes, self._sums)
        self.runs.apply(transfers.normalize, self._sums, flow, self._markers, self.volumes)
        if self.is_large:
            self._sums = self._grid.field(16).ravel()
        yield

    def compute_fractions(self) -> None:
        """Turn the gathered volumes into the flow's fluid fractions, which locate the free surface."""
        self._fractions.compute(self.runs, self.volumes, self.flow)

    def extrapolate(self, layers: int) -> None:
        """Extend the flow from the faces marked `KNOWN` into the air."""
        for layer in range(1, layers + 1):
            self.runs.apply(extrapolate, self.flow, self._markers, KNOWN - layer, KNOWN - layer)

    def copy_flow(self, target: Array) -> None:
        self.runs.apply(copy_faces, target, self.flow)

    def begin_change(self) -> None:
        """Note the flow for `extrapolate_change`. It borrows `advection_flow`, which is not needed until later."""
        self.copy_flow(self.advection_flow)

    def extrapolate_change(self, *, resets_first_layer: bool) -> None:
        """Extend what a solve has changed since `begin_change` into the air, which keeps its own velocity besides.

        With `resets_first_layer`, the faces next to the liquid take its velocity instead, so the surface does not fray.
        """
        for layer in (1, 2):
            self.runs.apply(extrapolate_change, self.flow, self.advection_flow, self._markers, KNOWN - layer)
        if resets_first_layer:
            self.runs.apply(extrapolate, self.flow, self._markers, KNOWN - 1, KNOWN)

    def apply_surface_tension(self, scale: float, densities: Array | None, *, spares_threads: bool) -> None:
        """`scale` is σ·dt / (ρ·cell²)."""
        faces, aspect, work = self._walls.faces, self._grid.aspect, self._tension_work
        surface_tension.apply_surface_tension(
            self.runs, self.flow, faces, aspect, work, scale, densities, spares_threads=spares_threads
        )
        if self.is_large:
            self._tension_work = self._grid.field(surface_tension.PLANES)

    def advect_particles(
        self,
        particles: LiquidParticles,
        step: FluidSubstep,
        spray: float,
        *,
        flip_blend: float,
        is_quadratic: bool,
        current: Array,
    ) -> Iterator[None]:
        """Give them the flow's velocities. Then move them, up to the walls: along `advection_flow`, or ballistically
        where the fraction is under `spray`.

        `current` is the (2,) velocity of open water. With meshes or sources in the domain, their old positions
        are left in their `scratch`.
        """
        walls, motion = self._walls, self.motion(step.dt, step.gravity)
        walls.repeat_beyond_sides(self.runs, self.flow[FRACTION])  # Liquid against a side is no nearer to being spray.
        edges = particles.edges
        grids = self.flow, self.advection_flow, self.delta_v, walls.tangent_planes, self.old_flow
        fields = advection.AdvectionFields(*grids, flip_blend, self._uses_delta_v, as_floats([*current, 0, 0]))
        origins = particles.scratch if len(walls.band) or step.enabled_sources else particles.scratch[:0]
        advection.advect_particles(edges, particles.data, origins, fields, motion, spray, is_quadratic or None)
        yield
        if len(walls.band):
            advection.resolve_collisions(edges, particles.data, particles.scratch, walls.bins, motion)

    def motion(self, dt: float, gravity: Array) -> advection.Motion:
        beyond = np.array([_OVERRUN if side.kind in PASSABLE else -_INSET for side in self._walls.sides])
        return advection.Motion(
            lower=as_floats([*(PAD - beyond[::2]), 0]),
            upper=as_floats([*(np.add(self._grid.counts, PAD) + beyond[1::2]), 0]),
            cells_per_speed=as_floats([*(dt / self._grid.spacing), 1]),
            gravity_delta_v=as_floats([*(gravity * dt), 0]),
        )
