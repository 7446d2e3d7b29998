"""Inflows and outflows: meshes that put fluid into a domain, or take it out."""

from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ...core import checks
from ...core.checks import Array, Checked
from ...core.protocol import State, Thing
from ...core.steps import finished
from ...scene.collider import Collider
from ..grid.mac_grid import MacGrid
from .region import SampledRegion, checking_region


def optional_vector(value: Any, what: str) -> Array | None:
    return None if value is None else checks.vector(value, what)


class Source(Thing):
    """A mesh that acts on the fluid inside it while `enabled`. It belongs to its domain, not to a world."""

    enabled: bool
    """While it is false, the source does nothing. The default is true."""
    feeds: ClassVar[bool] = True
    """Whether it adds fluid, as an inflow does and an outflow does not."""

    def __init__(self, grid: MacGrid, vertices: ArrayLike, triangles: ArrayLike, name: str, domain: str) -> None:
        super().__init__()
        self.name, self.enabled = name, True
        self._grid = grid
        self._mesh = Collider(*checks.triangle_mesh(vertices, triangles, name))
        self._mesh.name = name
        self._sampled = self._mesh.vertices
        self._region = finished(checking_region(grid, *self._mesh.surface(), name, domain))

    @property
    def vertices(self) -> Array:
        """(v, 3) positions in m, as of the end of the last step."""
        return self._mesh.vertices

    def loose_parts(self) -> Array:
        """As for a collider."""
        return self._mesh.loose_parts()

    def has_topology(self, vertices: Array, triangles: Array) -> bool:
        """Whether `move_to` can reach this mesh."""
        return len(vertices) == len(self._mesh.vertices) and np.array_equal(triangles, self._mesh.triangles)

    def move_to(self, vertices: ArrayLike, *, via: Iterable[ArrayLike] = ()) -> None:
        """Have the (v, 3) vertices travel to these places, in m, during the next step, as `Collider.move_to` does."""
        self._mesh.move_to(vertices, via=via)

    def replace(self, vertices: ArrayLike, triangles: ArrayLike) -> None:
        """Swap in another mesh at once: (v, 3) vertices in m, and (t, 3) triangles."""
        self._mesh.replace(vertices, triangles)

    def travel(self) -> float:
        """How far it moves during the next step, in m."""
        mesh = self._mesh
        return float(np.abs(mesh.vertices_at(1) - mesh.vertices).max()) if mesh.moves_straight else mesh.travel

    def region(self, fraction: float) -> SampledRegion:
        """Where it is, `fraction` of the way through the step."""
        vertices = self._mesh.vertices_at(fraction)
        if vertices is not self._sampled:
            self._sampled, self._region = vertices, SampledRegion(self._grid, vertices, self._mesh.triangles)
        return self._region

    def end_step(self) -> None:
        self._mesh.end_step()

    def state(self) -> State:
        return self._mesh.state() | {"enabled": np.array(self.enabled)}

    def restore(self, state: State) -> None:
        self._mesh.restore(state)
        self.enabled = bool(state["enabled"])


class Outflow(Source):
    """A mesh that removes the fluid inside it, as `drain` returns it."""

    feeds = False


class Inflow(Source):
    """A mesh that keeps itself full of liquid, as `Liquid.emit` returns it."""

    velocity = Checked(optional_vector)
    """(3,) in m/s in world space, which the fluid inside it is given. None leaves the fluid to move by itself."""

    def impose_velocity(self, flow: Array, fraction: float) -> None:
        """Give its velocity to the faces of the cells that it covers, `fraction` of the way through the step."""
        if self.velocity is not None:
            cells, shares = self.region(fraction).coverage()
            for axis, speed in enumerate(self.velocity @ self._grid.rotation):
                for plane in (flow[axis], flow[axis, int(axis == 2) :, int(axis == 1) :, int(axis == 0) :]):
                    plane[cells] += shares * (speed - plane[cells])


class Emitter(Inflow):
    """A mesh that keeps itself full of smoke, as `Smoke.emit` returns it."""

    density = Checked(checks.non_negative)
    """The least density of the smoke inside it, which `Smoke.mass` reads as kg/m³. The default is 1."""
    temperature = Checked(checks.number)
    """Of the smoke inside it, in kelvins above the air's; a negative one is colder. The default is 100."""
