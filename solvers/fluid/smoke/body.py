"""`Smoke`, as its users see it. The algorithm is in `stepper`."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from ...core import checks, memory
from ...core.checks import Array, Checked
from ...core.protocol import State
from ...geometry.surfacing.particle_surface import surface_particles
from ..boundaries.sources import Emitter, optional_vector
from ..domain import Domain, DomainSolver
from ..grid import estimate
from ..grid.layout import FRACTION, PAD
from ..grid.mac_grid import MacGrid
from ..substep import FluidSubstep
from ..viscosity.solver import no_slip_weight
from .stepper import AIR_TEMPERATURE, DENSITY, TEMPERATURE, SmokeParameters, SmokeStepper

ADVECTIONS = ("maccormack", "semi_lagrangian")
_VISIBLE = 0.05  # Of the greatest density.


class SmokeSolver(DomainSolver):
    order = 30


class Smoke(Domain):
    """A box of air that carries smoke and heat. It starts still and clear: add smoke with `emit`.

    `lower` and `upper` are the (3,) corners of its box, in m, along the columns of the (3, 3) `rotation`; None means
    the world's axes. `resolution` is the number of cells along the longest side. `name` is what errors call it. The
    other arguments set the attributes of the same names.
    """

    solver_type = SmokeSolver
    advection = Checked(partial(checks.choice, options=ADVECTIONS))
    """The scheme that carries the smoke: "maccormack", the default, or "semi_lagrangian", which is softer."""
    buoyancy = Checked(checks.number)
    """Air that is T kelvins warmer accelerates upward at this times g · T / 293. The default is 1."""
    weight = Checked(checks.number)
    """Smoke accelerates downward at this times g times its density. The default is 0."""
    vorticity = Checked(partial(checks.number, least=0, most=20))
    """The strength of vorticity confinement, which feeds small swirls, from 0 to 20 in 1/s. The default is 2."""
    dissipation = Checked(checks.non_negative)
    """The rate at which the density decays, in 1/s. The default is 0."""
    cooling = Checked(checks.non_negative)
    """The rate at which the temperature decays to the air's, in 1/s. The default is 0."""

    def __init__(
        self,
        lower: ArrayLike,
        upper: ArrayLike,
        *,
        resolution: int = 64,
        advection: str = "maccormack",
        buoyancy: float = 1.0,
        weight: float = 0.0,
        vorticity: float = 2.0,
        dissipation: float = 0.0,
        cooling: float = 0.0,
        viscosity: float = 0.0,
        rotation: ArrayLike | None = None,
        name: str = "Smoke",
    ) -> None:
        grid = MacGrid(lower, upper, resolution, rotation, name)
        self._grid_bytes = estimate.grid_bytes(grid.counts, estimate.SMOKE_BYTES_PER_CELL)
        memory.require(self._grid_bytes, name, estimate.COARSER)
        super().__init__(grid, name)
        self.advection, self.buoyancy, self.weight, self.vorticity = advection, buoyancy, weight, vorticity
        self.dissipation, self.cooling, self.viscosity = dissipation, cooling, viscosity
        self.tolerance = 1e-4
        self._stepper = SmokeStepper(grid, self._walls, self._projection)

    def memory_needed(self) -> float:
        return self._grid_bytes

    def _scalar(self, plane: int) -> Array:
        """An (x, y, z) view of `DENSITY` or `TEMPERATURE`."""
        return self._grid.unpadded(self._stepper.scalars[plane])

    @property
    def density(self) -> Array:
        """An array of `shape`, which `mass` reads as kg/m³. This is a copy; assign to it to change the smoke."""
        return self._scalar(DENSITY).copy(order="K")

    @density.setter
    def density(self, value: ArrayLike) -> None:
        self._scalar(DENSITY)[:] = checks.shaped(value, f"{self.name}'s density", self.shape)

    @property
    def temperature(self) -> Array:
        """An array of `shape`, in kelvins above the air's. This is a copy; assign to it to change the heat."""
        return self._scalar(TEMPERATURE).copy(order="K")

    @temperature.setter
    def temperature(self, value: ArrayLike) -> None:
        self._scalar(TEMPERATURE)[:] = checks.shaped(value, f"{self.name}'s temperature", self.shape)

    @property
    def velocities(self) -> Array:
        """(x, y, z, 3) in m/s along the world's axes, at the centres of the cells."""
        grid, faces = self._grid, self._stepper.flow[:FRACTION]
        sums = [grid.unpadded(plane) + grid.unpadded(np.roll(plane, -1, 2 - k)) for k, plane in enumerate(faces)]
        return np.stack(sums, axis=-1) @ (grid.rotation.T / 2).astype(np.float32)

    @property
    def mass(self) -> float:
        """Of the smoke without the air, in kg, with `density` read as kg/m³."""
        return float(self.density.sum(dtype=np.float64)) * self._grid.cell_volume

    @property
    def momentum(self) -> Array:
        """(3,), of the smoke without the air, in kg·m/s."""
        return np.einsum("xyz,xyzd->d", self.density, self.velocities, dtype=np.float64) * self._grid.cell_volume

    @property
    def centre_of_mass(self) -> Array:
        """(3,), in m. While there is no smoke, it is the centre of the box."""
        density = self.density.astype(np.float64)
        return self._grid.to_world(np.add(ndimage.center_of_mass(density if density.any() else density + 1), PAD + 0.5))

    def _visible_cells(self) -> Array:
        density = self._stepper.scalars[DENSITY]
        return self._grid.centres(np.flatnonzero(density > _VISIBLE * density.max()))

    def surface(self) -> tuple[Array, Array]:
        """The (v, 3) vertices in m and (t, 3) triangles of a mesh round the cells above 5% of the greatest density."""
        vertices, triangles, _ = surface_particles(self._visible_cells(), 1.0, smoothing=0)
        return self._grid.to_world(vertices), triangles

    def emit(
        self,
        vertices: ArrayLike,
        triangles: ArrayLike,
        *,
        density: float = 1.0,
        temperature: float = 100.0,
        velocity: ArrayLike | None = None,
        name: str = "The emitter",
        scattered: bool = False,
    ) -> Emitter:
        """Give off smoke from inside a mesh of (v, 3) `vertices` in m and (t, 3) `triangles`, at every step.

        The smoke has this `density`, and is `temperature` kelvins warmer than the air. It is blown at the (3,)
        `velocity`, in m/s; with None, it moves by itself. It returns the emitter, on which you may change these three
        and `enabled`, and which `move_to` moves. `name` is what errors call it. `scattered` is as for `drain`.
        """
        density = checks.non_negative(density, f"{name}'s density")
        temperature = checks.number(temperature, f"{name}'s temperature")
        velocity = optional_vector(velocity, f"{name}'s velocity")
        emitter = self._add_source(Emitter, vertices, triangles, name, scattered)
        emitter.density, emitter.temperature, emitter.velocity = density, temperature, velocity
        return emitter

    def grab(self, point: ArrayLike) -> None:
        """Put a sphere in the air at the (3,) `point`, in m. It stirs as `drag_to` moves it."""
        self._stirrer.grab(self._grid.to_cells(checks.vector(point, "The point")))

    def _max_speed(self) -> float:
        speeds = [float(np.abs(each.velocity).max()) for each in self._enabled(Emitter) if each.velocity is not None]
        return max(_max_abs(self._stepper.flow[:FRACTION]), 0.0, *speeds)

    def _stable_time_step(self, max_speed: float, gravity: Array) -> float:
        """The CFL limit, under the greatest buoyancy of any smoke that is there or is being emitted."""
        emitters, scalars = self._enabled(Emitter), self._stepper.scalars
        heat = max(_max_abs(scalars[TEMPERATURE]), 0.0, *(abs(each.temperature) for each in emitters))
        density = max(_max_abs(scalars[DENSITY]), 0.0, *(each.density for each in emitters)) if self.weight else 0.0
        lift = abs(self.buoyancy) * heat / AIR_TEMPERATURE + abs(self.weight) * density
        return self._cfl_limit(max_speed, lift * float(np.linalg.norm(gravity)))

    def _max_body_travel(self) -> float:
        return max(self.cfl, super()._max_body_travel())

    def _substep(self, step: FluidSubstep) -> Iterator[None]:
        settings = SmokeParameters(
            is_maccormack=self.advection == "maccormack",
            buoyancy=self.buoyancy,
            weight=self.weight,
            vorticity=self.vorticity,
            dissipation=self.dissipation,
            cooling=self.cooling,
            viscosity_number=self.viscosity * step.dt / self._grid.cell**2,
            no_slip=no_slip_weight(self.viscosity, step.max_speed, self._grid.cell),
        )
        return self._stepper.advance(step, settings)

    def state(self) -> State:
        return super().state() | {"flow": self._stepper.flow[:FRACTION].copy(), "gas": self._stepper.scalars.copy()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self._stepper.flow[:FRACTION], self._stepper.scalars[:] = state["flow"], state["gas"]


def _max_abs(values: Array) -> float:
    return max(float(values.max()), -float(values.min()))
