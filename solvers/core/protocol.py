"""What `World` asks of every thing and every solver, and all that solvers know of each other's bodies."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import checks
from .checks import Array, Checked, Strict
from .contact_log import ContactSensor
from .errors import PliantError
from .steps import Steps

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

    from .world import World

State = dict[str, Array]
"""Plain arrays by name. `state()` hands out copies, and `restore` keeps no reference to what it is given."""


def nest(prefix: str, state: State) -> State:
    return {f"{prefix}/{name}": value for name, value in state.items()}


def unnest(prefix: str, state: State) -> State:
    start = f"{prefix}/"
    return {name.removeprefix(start): value for name, value in state.items() if name.startswith(start)}


def by_prefix(state: State) -> dict[str, State]:
    """`unnest` for every prefix, in one pass."""
    groups: dict[str, State] = defaultdict(dict)
    for key, value in state.items():
        prefix, _, name = key.partition("/")
        groups[prefix][name] = value
    return groups


@dataclass(frozen=True)
class Substep:
    """`dt` seconds from `time`. It spans the fractions `start` to `end` of the step, for inputs that move within it.

    If it `is_static`, it is an increment of `World.solve_static`: no time passes, and `dt` only sets the inertia.
    """

    time: float
    dt: float
    start: float
    end: float
    is_static: bool = False

    def split(self, parts: int) -> list["Substep"]:
        if parts == 1:
            return [self]
        edges = [self.start + (self.end - self.start) * k / parts for k in range(parts)] + [self.end]
        dt = self.dt / parts
        return [Substep(self.time + k * dt, dt, edges[k], edges[k + 1]) for k in range(parts)]


class NotConverged(Exception):
    """Raised by the first solver of a substep, before it has changed anything, to have it retaken in halves."""


class TooCoarse(Exception):
    """Like `NotConverged`, but for accuracy: nothing has gone wrong, and the solver bounds how often it asks."""


class Thing(Strict):
    """Anything that a world holds. A saved state lists things by their class names, so those never change."""

    name: str
    """What errors and notices call it. At first it is the name of its class."""

    is_in_a_world = False
    group: "Thing | None" = None
    """The `BodyGroup` that it is one of, if any."""
    sensor: ContactSensor | None = None
    """From the world that it was last added to."""

    def __init__(self) -> None:
        self.name = type(self).__name__

    def check_fits(self, world: "World") -> None:
        """Raise PliantError if it must not be added to this world."""

    def enter(self, world: "World | None") -> None:
        """It has been added to this world, or with None removed from one."""

    def memory_needed(self) -> float:
        """About the most bytes that it takes in a step, as it is now, with what it holds already."""
        return 0.0

    def starting_notices(self) -> list[str]:
        """What the user should hear of how it is about to take its first step."""
        return []

    def companions(self) -> Sequence["Thing"]:
        """Things that join a world along with this one."""
        return ()

    def filtered_as(self) -> Sequence["Thing"]:
        """The things whose collision filters apply to this one, as a robot's do to its skin."""
        return (self,) if self.group is None else (self, self.group)

    def members(self) -> list["Thing"]:
        """The things whose contacts count as its own: itself, and a robot's skin or a group's bodies."""
        return [self, *(each for each in self.companions() if self in each.filtered_as())]

    def sensed_force(self, *sources: int) -> Array:
        """(3,) in N: the mean over the last step of what its `members` got from these sources of `contact_log`."""
        if self.sensor is None or not any(map(self.sensor.log.last.has, sources)):
            return np.zeros(3)
        numbers = [each.sensor.number for each in self.members() if each.sensor is not None]
        return self.sensor.log.last.force_on(numbers, sources)

    def check_sensed(self, other: "Thing") -> None:
        """Raise PliantError if it pushes that thing, or is pushed by it, with a force that is not known."""

    def passes_through(self) -> Collection["Thing"]:
        """The things that it never touches, whatever the user's filters say."""
        return ()

    def state(self) -> State:
        """All that it needs to go on bit for bit, as a dictionary of new arrays."""
        return {}

    def restore(self, state: State) -> None:
        """Go back to what `state()` gave."""

    def end_step(self) -> None:
        """Called when a whole step is done, so moving inputs can note that they have arrived."""


class Binding(NamedTuple):
    """p points, each a weighted sum of k of a body's own points."""

    indices: Array  # (p, k)
    weights: Array  # (p, k), rows sum to one


class SurfaceLinks(NamedTuple):
    """Which rigid link carries each of a surface's v vertices."""

    links: Array  # (v,), into `names`
    rigid_parts: Array  # (v,), the same for links that fixed joints make one
    names: list[str]


class Continuum(NamedTuple):
    """The n nodes or particles behind the v vertices of a soft surface, whose bulk resists a squeeze."""

    interpolation: "csr_matrix"  # (v, n), from their velocities to the surface's
    masses: Array  # (n,), kg
    inverse_masses: Array  # (n,), 1/kg; zero where pinned
    volume: float  # m³, at rest
    bulk_modulus: float  # Pa, where it is softest
    positions: Callable[[], Array]  # (n, 3), m
    kick: Callable[[Array], None]  # takes (n, 3) impulses in N·s


class Totals(NamedTuple):
    """What a solid can tell of itself as a whole. What it does not know is NaN."""

    kinetic_energy: float = math.nan  # J
    elastic_energy: float = math.nan  # J
    volume: float = math.nan  # m³
    contact_force: ArrayLike = (math.nan,) * 3  # N


class CouplingSurface(ABC):
    """Vertices that last from step to step, through which another solver pushes a body.

    Impulses (N·s) and velocities (m/s) are (v, 3).
    """

    @abstractmethod
    def surface(self) -> tuple[Array, Array]:
        """The (v, 3) vertices and (t, 3) triangles, as they are now."""

    @abstractmethod
    def surface_velocities(self) -> Array: ...

    @abstractmethod
    def respond(self, impulses: Array) -> Array:
        """How the surface velocities would change under `impulses`. Linear, symmetric, and without side effects."""

    @abstractmethod
    def apply_impulses(self, impulses: Array) -> None:
        """Change the velocities by what `respond` says."""

    def surface_links(self) -> SurfaceLinks | None:
        """None unless the body is made of rigid links."""
        return None

    def continuum(self) -> Continuum | None:
        """None unless the body is soft."""
        return None

    def fits_body(self) -> bool:
        """False once the body has changed so that it must be asked for a new surface."""
        return True

    def surface_state(self) -> State:
        """What `Body.coupling_surface` needs to give this surface again."""
        return {}


class Body(Thing, ABC):
    """A thing that is solved."""

    solver_type: ClassVar[type["Solver"]]
    velocity_attributes: ClassVar[tuple[str, ...]] = ()
    """The attributes that stop the body when they are assigned zeros, and set it going again."""
    gravity_scale = Checked(checks.number)
    """A factor on the world's gravity, for this body alone. The default is 1."""
    friction = Checked(checks.non_negative)
    """Coulomb's coefficient, 0.5 by default. Two bodies use the geometric mean of theirs; a collider's stands as is."""
    active: bool
    """While it is false, the body waits where it is put and is not solved. The default is true."""

    def __init__(self, *, friction: float = 0.5) -> None:
        super().__init__()
        self.gravity_scale = 1.0
        self.friction = friction
        self.active = True

    @property
    @abstractmethod
    def mass(self) -> float:
        """In kg."""

    @property
    @abstractmethod
    def momentum(self) -> Array:
        """(3,), in kg·m/s."""

    @property
    @abstractmethod
    def centre_of_mass(self) -> Array:
        """(3,), in m."""

    @abstractmethod
    def surface(self) -> tuple[Array, Array]:
        """The (v, 3) vertices in m and (t, 3) triangles that the body touches with, as they are now."""

    def solved_points(self) -> Array:
        """(n, 3) in m: its nodes or particles, or else the vertices of its surface."""
        return self.surface()[0]

    def sample_points(self) -> Array:
        """(k, 3) points in m that span the body, and are cheap to get."""
        return self.surface()[0]

    def sample_velocities(self) -> Array:
        """(k, 3) in m/s, at `sample_points`."""
        return np.zeros_like(self.sample_points())

    @property
    def has_coupling_surface(self) -> bool:
        """Whether a liquid can push it."""
        return False

    def coupling_surface(self, saved: State) -> CouplingSurface:
        """The one that gave `saved` as its `surface_state`, or a new one if that is empty."""
        raise NotImplementedError

    def longest_coupling_interval(self, world: "World") -> float:
        """The longest that it may go between two pushes on its coupling surface, in s."""
        return math.inf

    def grab(self, point: ArrayLike) -> None:
        """Tie a spring to the material nearest to the (3,) `point`, in m, until `release`."""
        raise PliantError(f"{self.name} cannot be dragged. Pick another body.")

    def drag_to(self, point: ArrayLike) -> None:
        """Move the free end of the spring that `grab` tied to the (3,) `point`, in m."""
        raise PliantError(f"{self.name} is not being held. Call grab first.")

    def release(self) -> None:
        """Let go of what `grab` took, if anything."""


class Solid(Body, CouplingSurface):
    """A body whose own surface keeps its vertices from step to step, and so is its coupling surface."""

    def sample_velocities(self) -> Array:
        return self.surface_velocities()

    @property
    def has_coupling_surface(self) -> bool:
        return True

    def coupling_surface(self, saved: State) -> CouplingSurface:
        return self

    def totals(self) -> Totals:
        return Totals()

    def embed(self, points: Array) -> Binding:
        """Ties (p, 3) points to the material that is there now, in terms that the body's own solver knows."""
        raise PliantError(f"{self.name} cannot be attached. Attach soft bodies, rigid bodies or robots.")


class ParticleBody(Body):
    """A body of n equal particles, whose surface is made afresh each time."""

    velocity_attributes = ("velocities",)

    def solved_points(self) -> Array:
        return self.sample_points()

    @property
    @abstractmethod
    def particle_volume(self) -> float:
        """Of each particle, in m³."""

    @abstractmethod
    def sample_points(self) -> Array:
        """(n, 3), every particle."""

    @abstractmethod
    def sample_velocities(self) -> Array: ...


class Solver(ABC):
    """Advances all the bodies of one kind in a world. A saved state holds its class name, so that never changes.

    In a step, the world calls `begin_step` on all solvers and then `longest_substep`; and in each substep,
    `begin_substep` on all and then `advance`. Each round goes in rising `order`.
    """

    order: ClassVar[int]
    can_rest: ClassVar[bool] = False
    """Whether it has `resting`."""

    def __init__(self, world: "World") -> None:
        self.world = world

    def preparing(self) -> Iterator[None]:
        """Do ahead, with yields, the slow work that its first step would otherwise do at one go."""
        return iter(())

    def begin_step(self) -> None:  # noqa: B027
        """Take in the edits since the last step, and find which bodies are near."""

    def longest_substep(self) -> float:
        """The longest substep of the world that it can take, in s. It may subcycle by itself. This changes nothing."""
        return math.inf

    def begin_substep(self, substep: Substep) -> None:  # noqa: B027
        """Called before any solver advances, and again if the substep is retaken."""

    @abstractmethod
    def advance(self, substep: Substep) -> Iterator[None]:
        """Take one substep, yielding often enough (every 10 ms or so) to keep a window alive."""

    def resting(self, *, is_exact: bool) -> Steps[float]:
        """Its part of `World.solving_static`, with each thing's `end_step`. The world undoes it if it raises."""
        raise NotImplementedError

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:  # noqa: B027
        pass
