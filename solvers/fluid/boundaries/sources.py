"""Inflows and outflows: meshes that put fluid into a domain, or take it out."""

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ...core import checks
from ...core.checks import Array, Checked
from ...core.protocol import State, Thing
from ...core.steps import finished
from ...geometry.queries.bvh import TriangleBvh
from ...scene.attributes.values import Attributes, Newborn, check_fit, checked_attributes, values_on_mesh
from ...scene.collider import Collider
from ..grid.mac_grid import MacGrid
from .region import SampledRegion, checking_region
from .scattered import Parts, ScatteredRegion, reach_into


def optional_vector(value: Any, what: str) -> Array | None:
    return None if value is None else checks.vector(value, what)


class Source(Thing):
    """A mesh that acts on the fluid inside it while `enabled`. It belongs to its domain, not to a world."""

    enabled: bool
    """While it is false, the source does nothing. The default is true."""
    probes: Array  # In cells: where it was when it was first inside the domain.
    step_seconds: float
    feeds: ClassVar[bool] = True
    """Whether it adds fluid, as an inflow does and an outflow does not."""

    def __init__(
        self, grid: MacGrid, vertices: ArrayLike, triangles: ArrayLike, name: str, domain: str, *, scattered: bool
    ) -> None:
        super().__init__()
        self.name, self.enabled = name, True
        self._grid = grid
        self._mesh = Collider(*checks.triangle_mesh(vertices, triangles, name))
        self._mesh.name = name
        self._sampled = self._mesh.vertices
        self._parts = Parts(*self._mesh.surface()) if scattered else None
        self._region: SampledRegion = (
            ScatteredRegion(grid, self._sampled, self._parts)
            if self._parts
            else finished(checking_region(grid, *self._mesh.surface(), name, domain))
        )
        self.probes = self._region.probes()
        self.step_seconds = 1.0

    @property
    def vertices(self) -> Array:
        """(v, 3) positions in m, as of the end of the last step."""
        return self._mesh.vertices

    def loose_parts(self) -> Array:
        """As for a collider."""
        return self._mesh.loose_parts()

    def move_to(self, vertices: ArrayLike, *, via: Iterable[ArrayLike] = ()) -> None:
        """Have the (v, 3) vertices travel to these places, in m, during the next step, as `Collider.move_to` does."""
        self._mesh.move_to(vertices, via=via)

    def replace(self, vertices: ArrayLike, triangles: ArrayLike) -> None:
        """Swap in another mesh at once: (v, 3) vertices in m, and (t, 3) triangles."""
        self._mesh.replace(vertices, triangles)
        self._parts = self._parts and Parts(*self._mesh.surface())

    def arrives(self, fraction: float) -> bool:
        """Whether it is inside the domain for the first time, `fraction` of the way through the step."""
        if len(self.probes):
            return False
        self.probes = self.region(fraction).probes()
        return bool(len(self.probes))

    def travel(self) -> float:
        """How far it moves during the next step, in m. Scattered parts that stay outside the domain do not count."""
        mesh, parts = self._mesh, self._parts
        if parts and mesh.moving and mesh.moves_straight:
            ends = mesh.vertices, mesh.vertices_at(1)
            is_near = reach_into(self._grid, *parts.bounds(*map(self._grid.to_cells, ends)))
            return float(np.abs(ends[1] - ends[0])[parts.triangles[is_near[parts.labels]]].max(initial=0))
        return float(np.abs(mesh.vertices_at(1) - mesh.vertices).max()) if mesh.moves_straight else mesh.travel

    def region(self, fraction: float) -> SampledRegion:
        """Where it is, `fraction` of the way through the step."""
        vertices = self._mesh.vertices_at(fraction)
        if vertices is not self._sampled:
            self._sampled, self._region = (
                vertices,
                ScatteredRegion(self._grid, vertices, self._parts)
                if self._parts
                else SampledRegion(self._grid, vertices, self._mesh.triangles),
            )
        return self._region

    def end_step(self) -> None:
        self._mesh.end_step()

    def state(self) -> State:
        state = self._mesh.state() | {"enabled": np.array(self.enabled)}
        return state | {"probes": self.probes.copy()} if self._parts else state  # Any other has them from its start.

    def restore(self, state: State) -> None:
        self._mesh.restore(state)
        self._parts = self._parts and Parts(*self._mesh.surface())
        self.enabled, self.probes = bool(state["enabled"]), state.get("probes", self.probes).copy()


class Outflow(Source):
    """A mesh that removes the fluid inside it, as `drain` returns it."""

    feeds = False


class Inflow(Source):
    """A mesh that keeps itself full of liquid, as `Liquid.emit` returns it."""

    velocity = Checked(optional_vector)
    """(3,) in m/s in world space, which the fluid inside it is given. None leaves the fluid to move by itself."""
    inherit = Checked(checks.non_negative)
    """The share of the mesh's own velocity that is added to `velocity`, place by place. The default is 0."""

    def __init__(
        self, grid: MacGrid, vertices: ArrayLike, triangles: ArrayLike, name: str, domain: str, *, scattered: bool
    ) -> None:
        super().__init__(grid, vertices, triangles, name, domain, scattered=scattered)
        self.inherit = 0.0
        self._newborn = Newborn(0, {})

    @property
    def attributes(self) -> Attributes:
        """What the liquid that it pours from now on carries, as for `Liquid.fill`. Assign a dictionary to change it."""
        values = self._newborn.values
        return {name: (each[0] if each.ndim < 3 and len(each) == 1 else each).copy() for name, each in values.items()}

    @attributes.setter
    def attributes(self, attributes: Attributes | None) -> None:
        vertices, triangles = self._mesh.surface()
        self.give(checked_attributes(attributes, self.name, len(vertices), triangle_count=len(triangles)))

    def give(self, newborn: Newborn) -> None:
        """Take checked attributes. Without a source's number among them, it keeps the one that it has."""
        self._newborn = newborn._replace(source=newborn.source or self._newborn.source)

    def attributes_at(self, positions: Array, fraction: float) -> Newborn:
        """Those of particles born at (n, 3) positions in cells, `fraction` of the way through the step."""
        if not self._newborn.values:
            return self._newborn
        vertices, triangles = self._mesh.vertices_at(fraction), self._mesh.triangles
        check_fit(self._newborn, vertices, triangles, self.name)
        return values_on_mesh(self._newborn, self._grid.to_cells(vertices), triangles, positions)

    @property
    def sets_velocity(self) -> bool:
        """Whether the fluid inside it is given one during the next step."""
        return self.velocity is not None or self._hands_on_motion

    @property
    def _hands_on_motion(self) -> bool:
        return bool(self.inherit) and self._mesh.moving

    def velocities_at(self, positions: Array, fraction: float) -> Array:
        """What it gives at (n, 3) positions in cells, in m/s along the box's axes: (n, 3), or one (3,) for all."""
        velocities, mesh = np.zeros(3) if self.velocity is None else self.velocity, self._mesh
        if self._hands_on_motion and len(positions):
            tree = TriangleBvh(self._grid.to_cells(mesh.vertices_at(fraction)), mesh.triangles)
            nearest, weights, _ = tree.closest(positions.astype(np.float64))
            moves = np.einsum("nk,nkd->nd", weights, mesh.velocities_at(fraction)[mesh.triangles[nearest]])
            velocities = velocities + self.inherit / self.step_seconds * moves
        return velocities @ self._grid.rotation

    def impose_velocity(self, flow: Array, fraction: float) -> None:
        """Give its velocity to the faces of the cells that it covers, `fraction` of the way through the step."""
        if self.sets_velocity:
            region = self.region(fraction)
            cells, shares = region.coverage()
            if self._hands_on_motion:
                speeds, covered = np.zeros((3, *shares.shape)), np.nonzero(shares)
                centres = np.column_stack(covered[::-1]) + region.lower + 0.5
                speeds[:, *covered] = np.atleast_2d(self.velocities_at(centres, fraction)).T
            else:
                speeds = self.velocities_at(np.zeros((0, 3)), fraction)
            for axis, speed in enumerate(speeds):
                for plane in (flow[axis], flow[axis, int(axis == 2) :, int(axis == 1) :, int(axis == 0) :]):
                    plane[cells] += shares * (speed - plane[cells])


class Emitter(Inflow):
    """A mesh that keeps itself full of smoke, as `Smoke.emit` returns it."""

    density = Checked(checks.non_negative)
    """The least density of the smoke inside it, which `Smoke.mass` reads as kg/m³. The default is 1."""
    temperature = Checked(checks.number)
    """Of the smoke inside it, in kelvins above the air's; a negative one is colder. The default is 100."""
