"""What a domain hands to its stepper for one substep."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from ..core.checks import Array
from ..scene.collider import Collider
from .boundaries.sources import Source
from .external_forces import ExternalForces

Kind = TypeVar("Kind", bound=Source)


class FluidSubstep(NamedTuple):
    dt: float  # s
    start: float  # the fraction of the world's step at which it starts, for sources that move
    end: float
    gravity: Array  # (3,) m/s², along the box's axes
    max_speed: float  # m/s along any axis, at its start
    forces: ExternalForces
    enabled_sources: list[Source]
    has_new_fluid: bool  # some has been added since the last substep, and may lie inside a collider
    pressure_tolerance: float
    notify: Callable[[str, str], None]  # takes the event and the sequel of `World.notify`
    colliders: list[Collider]  # the first of the walls' obstacles

    def sources(self, kind: type[Kind]) -> list[Kind]:
        """The enabled sources of one class."""
        return [source for source in self.enabled_sources if isinstance(source, kind)]
