"""`Whitewater`, as its users see it, and its share of a liquid's substep."""

import math
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ....core import checks, memory
from ....core.checks import Array, Checked
from ....core.lane_counts import LANES
from ....core.limits import MAX_PARTICLES
from ....core.protocol import State
from ....kernels.threads import even_edges
from ...boundaries.sources import Outflow
from ...boundaries.walls import Walls
from ...grid.layout import PAD
from ...grid.mac_grid import MacGrid, as_floats
from ...open_water.zone import width_in_cells
from ...substep import FluidSubstep
from .. import advection, particle_kernels
from ..fields import LiquidFields
from ..pouring.draining import drained
from . import births, drift, layout, on_surface, potentials
from .layout import AGE, GONE, KIND, LIFE, POSITION, SIZE, TRAITS, VELOCITY

if TYPE_CHECKING:
    from ....core.world import World

_POINTS_PER_CHUNK = 4096
_FAR = 1e9  # Cells.
_GRAVITY = 9.81  # m/s²
_WATER_TENSION = 7.2e-5  # m³/s²: its surface tension over its density.
# Jets entrain air from about 1 m/s in water (Ervine et al. 1980), which is six times the capillary speed (σg/ρ)^¼.
_ONSET_PER_CAPILLARY_SPEED = 6.0
_TURBULENT = 1e4  # The Reynolds number of a speed and its head, u³/(gν), under which a flow stays smooth.
_RADIUS = 0.0023  # m, in a box 1 m long. It grows with the root of that length.
# A larger splash is white to a greater depth. Its layers go as the box's length over this one, in m, within bounds.
_ONE_LAYER, _LEAST_LAYERS, _MOST_LAYERS = 2.0, 0.5, 4.0
_BOIL_RADII = 55.0
_HEADROOM = 0.98  # Of the cap, after thinning.
_MOST_GROWTH = 2.0  # Of the radius, to make up for thinning.
_SPRAY_SIZE = 0.65  # Drops in the air are finer than the foam that they come from.
_FADE = 0.15  # A point shrinks over this last share of a mean lifetime.


class WhitewaterFrame(NamedTuple):
    """The n points, in single precision."""

    positions: Array  # (n, 3) m
    velocities: Array  # (n, 3) m/s
    kinds: Array  # (n,) int32
    ages: Array  # (n,) s
    radii: Array  # (n,) m


class Whitewater(checks.Strict):
    """The foam, spray and bubbles of a liquid, as `Liquid.whitewater`. `len` counts its points, oldest first.

    They follow the liquid, and do not change it.
    """

    name: str
    enabled: bool
    """While it is false there are no points, and they cost nothing. It starts as the liquid's `whitewater` argument."""
    amount = Checked(partial(checks.number, least=0, most=1000))
    """A factor on how much is made. The default is 1."""
    lifetime = Checked(checks.positive)
    """How long foam lasts on average, in s. The default is 2.5, as on fresh water."""
    size = Checked(partial(checks.number, least=0.05, most=20))
    """A factor on the points' radii. At half the size, four times as many cover the same area. The default is 1."""
    cap = Checked(checks.count)
    """The most points at one time. To stay under it all are thinned evenly, with a notice. The default is 1,000,000."""
    seed = Checked(partial(checks.count, least=0))
    """Another seed gives other points, in the same amounts. The default is 0."""

    def __init__(self, grid: MacGrid, walls: Walls, name: str, *, enabled: bool) -> None:
        self._grid, self._walls, self.name, self.enabled = grid, walls, f"{name}'s whitewater", bool(enabled)
        self.amount, self.lifetime, self.size, self.cap, self.seed = 1.0, 2.5, 1.0, layout.DEFAULT_CAP, 0
        self._points, self._origins = np.zeros((3, 0, 4), np.float32), np.zeros((0, 4), np.float32)
        self._box = as_floats([PAD, PAD, PAD, -1, *np.add(grid.counts, PAD), 1])
        self._length = float((grid.upper - grid.lower).max())
        self._layers = min(max(self._length / _ONE_LAYER, _LEAST_LAYERS), _MOST_LAYERS)
        self._count = self._substeps = 0
        self._kept_share = 1.0  # Of the points that there would be with no cap.

    def __len__(self) -> int:
        return self._count if self.enabled else 0

    def __bool__(self) -> bool:
        return bool(self.enabled)

    @property
    def positions(self) -> Array:
        """(n, 3) in m. This is a copy."""
        return self._export(self._points, POSITION, np.float64)

    @property
    def velocities(self) -> Array:
        """(n, 3) in m/s."""
        return self._export(self._points, VELOCITY, np.float64)

    @property
    def kinds(self) -> Array:
        """(n,) int32: 0 for foam on the surface, 1 for spray in the air, and 2 for a bubble in the liquid."""
        return self._trait(KIND).astype(np.int32)

    @property
    def ages(self) -> Array:
        """(n,) seconds since each was made."""
        return self._trait(AGE).copy()

    @property
    def radii(self) -> Array:
        """(n,) in m. Spray is finer than foam, and a point shrinks as it dies."""
        fading = np.sqrt(np.minimum(self._trait(LIFE) * np.float32(1 / _FADE), 1))
        fading[self._trait(KIND) == layout.SPRAY] *= _SPRAY_SIZE
        return fading * self._trait(SIZE) * np.float32(self._shown_radius)

    def report_cap(self, world: "World", time: float) -> None:
        """Add a notice if the cap is holding the count down."""
        if self._kept_share < 1:
            sequel = f", at {self.cap:,} points, and was thinned evenly. For all of it, raise the cap (Max Points)."
            world.notify(f"{self.name} reached its cap", time, sequel)

    def frame(self, mesh: tuple[Array, Array] | None = None) -> WhitewaterFrame:
        """What a render needs. Foam is laid on the liquid's `mesh`: (v, 3) vertices in m, and (t, 3) triangles."""
        points = self._laid_on(*mesh) if mesh is not None and len(self) and len(mesh[1]) else self._points
        positions = self._export(points, POSITION, np.float32)
        velocities = self._export(self._points, VELOCITY, np.float32)
        return WhitewaterFrame(positions, velocities, self.kinds, self.ages, self.radii)

    def _trait(self, which: int) -> Array:
        return self._points[TRAITS, : len(self), which]

    def _export(self, points: Array, plane: int, dtype: type) -> Array:
        grid, affine = self._grid, np.zeros((4, 4))
        result: Array = np.empty((len(self), 3), dtype)
        if plane == POSITION:
            affine[:3, :3], affine[3, :3] = (grid.rotation * grid.spacing).T, grid.to_world(np.zeros(3))
        else:
            affine[:3, :3] = grid.rotation.T
        if len(self):
            particle_kernels.export_plane(
                self._edges(), points, plane, np.arange(len(self), dtype=np.int32), affine, result
            )
        return result

    def _laid_on(self, vertices: Array, triangles: Array) -> Array:
        grid, tangent_planes = self._grid, self._walls.tangent_planes
        planes, laid, box = grid.field(4), np.empty((1, len(self), 4), np.float32), self._box
        cells, faces = grid.to_cells(vertices).astype(np.float32), np.ascontiguousarray(triangles, np.int32)
        on_surface.blend_planes(cells, faces, np.zeros((len(cells), 4), np.float32), box, tangent_planes, planes)
        radius = self._shown_radius / grid.cell
        on_surface.lay_foam(self._edges(), self._points, planes, tangent_planes, box, radius, laid)
        return laid

    @property
    def _radius(self) -> float:
        """The root mean square, in m. It depends on the box and not on its cells, and so the count does too."""
        return self.size * _RADIUS * math.sqrt(self._length)

    @property
    def _shown_radius(self) -> float:
        return self._radius * min(self._kept_share**-0.5, _MOST_GROWTH)

    @property
    def _cover_per_point(self) -> float:
        """The area that one stands for, in cells²."""
        return (
            math.pi * (self._radius / self._grid.cell) ** 2 / ((self.amount or 1.0) * self._layers * self._kept_share)
        )

    @cached_property
    def _crowd(self) -> Array:
        """How many points each cell holds. It is zero between substeps."""
        return self._grid.field(1)

    def _edges(self) -> Array:
        return even_edges(self._count, _POINTS_PER_CHUNK)

    def advance(self, step: FluidSubstep, fields: LiquidFields, onset_speed: float, current: Array) -> None:
        """Follow the liquid through a substep, whose flow is in `fields`.

        `onset_speed` and open water's (2,) `current` are in m/s.
        """
        if not self.enabled:
            self._count, self._kept_share = 0, 1.0
            return
        self._substeps += 1
        gravity, motion = float(np.linalg.norm(step.gravity)), fields.motion(step.dt, step.gravity)
        up = -step.gravity / gravity if gravity else np.array([0.0, 0.0, 1.0])
        drift.tally(self._points[POSITION], self._count, self._crowd, 1.0)
        newborn, expected = self._plan_births(step, fields, up, onset_speed, current)
        if self._count:
            self._move(step, fields, motion, up, gravity)
            drift.tally(self._origins, self._count, self._crowd, -1.0)
        share = self._thin(expected, step.dt)
        if newborn is not None and expected:
            self._reserve(self._count + math.ceil(1.001 * share * expected) + 2 * births.CLUMP)
            newborn = newborn._replace(clumps_per_rate=share * newborn.clumps_per_rate)
            arrays = fields.flow, self._walls.tangent_planes, motion
            self._count = min(births.add_clumps(self._points, self._origins, self._count, newborn, *arrays), self.cap)
        if self._count:
            if len(self._walls.band):
                advection.resolve_collisions(self._edges(), self._points, self._origins, self._walls.bins, motion)
            self._drain(step)
            self._count = drift.sweep(self._points, self._origins, self._count, self._box, 1.0)

    def _plan_births(
        self, step: FluidSubstep, fields: LiquidFields, up: Array, onset_speed: float, current: Array
    ) -> tuple[births.Births | None, float]:
        """What `add_clumps` needs, and how many points it would add."""
        if not (self.amount and len(fields.runs)):
            return None, 0.0
        runs, cell, cover = fields.runs, self._grid.cell, self._cover_per_point
        # Where things weigh next to nothing, a splash's own inertia makes it break.
        gravity = max(float(np.linalg.norm(step.gravity)), 0.1 * _GRAVITY)
        vectors = as_floats([*up, 0]), as_floats(current), self._zones()
        limits = potentials.Thresholds(onset_speed, gravity, cell, step.dt, cover, *vectors)
        rates, sums = np.empty((len(runs), 2 * LANES), np.float32), np.empty(len(runs), np.float32)
        runs.apply(
            potentials.measure,
            potentials.Surface(fields.flow, self._walls.faces, self._walls.tangent_planes, self._crowd),
            limits,
            rates,
            sums,
        )
        key = (self.seed * 0x9E3779B97F4A7C15 + self._substeps * 0xD1B54A32D192ED03) % 2**62
        clumps_per_rate, head = step.dt / (cover * births.CLUMP), 1 / (2 * gravity * cell)
        plan = births.Births(runs.starts, rates, sums, clumps_per_rate, self._radius / cell, head, key)
        return plan, step.dt / cover * float(sums.sum(dtype=np.float64))

    def _zones(self) -> Array:
        """As `Thresholds` has them."""
        counts, ends = self._grid.counts, []
        for index, side in enumerate(self._walls.sides[:4]):
            axis, is_upper = divmod(index, 2)
            width = width_in_cells(counts, axis) if side.kind == "water" else -_FAR
            ends.append(PAD + (counts[axis] - width if is_upper else width))
        return as_floats(ends)

    def _thin(self, expected: float, dt: float) -> float:
        """Make room under the cap for `expected` more. Gives the share of old and new alike that is kept."""
        cap = min(self.cap, MAX_PARTICLES)
        if (wanted := self._count + expected) <= cap:
            if wanted < 0.8 * cap:
                self._kept_share = min(self._kept_share * math.exp(min(dt / self.lifetime, 0.1)), 1.0)
            return 1.0
        share = _HEADROOM * cap / wanted
        self._count = drift.sweep(self._points, self._origins, self._count, self._box, share)
        self._kept_share *= share
        return share

    def _move(
        self, step: FluidSubstep, fields: LiquidFields, motion: advection.Motion, up: Array, gravity: float
    ) -> None:
        grid, walls = self._grid, self._walls
        if step.forces.has_fields:
            spray = np.flatnonzero(self._trait(KIND) == layout.SPRAY)
            places, speeds = self._points[POSITION, spray, :3], self._points[VELOCITY, spray, :3]
            self._points[VELOCITY, spray, :3] += step.forces.field_delta_v(places, speeds)
        across = np.cross(up, np.eye(3)[np.abs(up).argmin()])
        across /= np.linalg.norm(across)
        level_axes = as_floats([*across, 0, *np.cross(up, across), 0])
        boil_size = _BOIL_RADII * self._radius / self.size / grid.cell
        decay, room = step.dt / self.lifetime, max(potentials.SATURATION / self._cover_per_point, births.CLUMP)
        settings = drift.Drift(
            step.dt, decay, gravity, as_floats([*up, 0]), level_axes, boil_size, float(room), room / self._layers
        )
        around = drift.Surroundings(
            fields.flow, fields.advection_flow, walls.tangent_planes, walls.solid_samples, self._crowd
        )
        drift.advance(self._edges(), self._points, self._origins, around, motion, settings)

    def _drain(self, step: FluidSubstep) -> None:
        for outflow in step.sources(Outflow):
            caught = drained(outflow, self._origins[: self._count], self._points[POSITION], step)
            self._points[TRAITS, caught, KIND] = GONE

    def _reserve(self, count: int) -> None:
        if count > self._points.shape[1]:
            capacity = count * 3 // 2 // 256 * 256 + 276
            memory.require(layout.BYTES_PER_POINT * count, f"For {count:,} points, {self.name}", "Lower its cap.")
            points, origins = np.zeros((3, capacity, 4), np.float32), np.zeros((capacity, 4), np.float32)
            points[:, : self._count] = self._points[:, : self._count]
            origins[: self._count] = self._origins[: self._count]
            self._points, self._origins = points, origins

    def state(self) -> State:
        """It is empty if this has never been on."""
        counters = {"substeps": np.array(self._substeps, np.int64), "kept": np.array(self._kept_share)}
        return {"points": self._points[:, : self._count].copy()} | counters if self._substeps else {}

    def restore(self, state: State) -> None:
        points, box = state.get("points", self._points[:, :0]), self._box.reshape(2, 4)
        if points.shape[::2] != (3, 4) or not ((points[POSITION] >= box[0]) & (points[POSITION] <= box[1])).all():
            raise ValueError("The whitewater does not fit the grid.")
        self._count = 0
        self._reserve(points.shape[1])
        self._count, self._points[:, : points.shape[1]] = points.shape[1], points
        self._substeps, self._kept_share = int(state.get("substeps", 0)), float(state.get("kept", 1.0))


def onset_speed(density: float, surface_tension: float, viscosity: float) -> float:
    """The least speed, in m/s, at which a liquid traps air. One with no surface tension is taken to have water's."""
    capillary_speed = ((surface_tension / density or _WATER_TENSION) * _GRAVITY) ** 0.25
    return max(_ONSET_PER_CAPILLARY_SPEED * capillary_speed, (_TURBULENT * _GRAVITY * viscosity / density) ** (1 / 3))
