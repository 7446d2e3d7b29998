"""What the implicit solver asks of soft bodies, rigid bodies and robots."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from ..checks import Array
from ..contact.shape import ContactShape
from ..protocol import Solid, Substep

if TYPE_CHECKING:
    from ..world import World


class Problem(ABC):
    """One body's substep, as an energy (J) to be minimised over flat float64 unknowns that are scaled like metres.

    The body is not changed before `commit`. Its surface follows (c, 3) *carriers*: a soft body's nodes, or the four
    corners of a tet fixed to each rigid link. `guess` starts the search, which ends when `precondition` of the
    gradient is below `tolerance` in every unknown.
    """

    guess: Array
    tolerance: float

    @abstractmethod
    def evaluate(self, unknowns: Array, gradient: Array) -> float:
        """The energy; its gradient overwrites `gradient`."""

    @abstractmethod
    def precondition(self, gradient: Array, out: Array) -> None:
        """Overwrite `out` with a symmetric, positive estimate of the inverse Hessian, times `gradient`."""

    @abstractmethod
    def displace(self, unknowns: Array, out: Array) -> None:
        """Overwrite `out` with how far the carriers move during the substep. Affine in the unknowns."""

    @abstractmethod
    def pull_back(self, carrier_gradient: Array, gradient: Array) -> None:
        """Add the transpose of `displace`'s derivative, times `carrier_gradient`, to `gradient`."""

    @abstractmethod
    def commit(self, unknowns: Array) -> None:
        """Move the body to the end of the substep."""


class ImplicitBody(Solid):
    """`contact_force` is the (3,) total of the contact forces on it in the last substep, in N."""

    self_collision: bool
    contact_force: Array

    def __init__(self, *, friction: float = 0.5, self_collision: bool = False) -> None:
        super().__init__(friction=friction)
        self.self_collision = self_collision
        self.contact_force = np.zeros(3)

    @abstractmethod
    def contact_shape(self) -> ContactShape:
        """The same object each time, for as long as the shape is the same."""

    @abstractmethod
    def carriers(self) -> Array:
        """(c, 3), where the carriers are now."""

    @abstractmethod
    def longest_substep(self, world: "World") -> float:
        """In s, for accuracy."""

    @abstractmethod
    def begin(self, substep: Substep, world: "World") -> Problem:
        """Pose the substep. A body that is not active poses one with no unknowns."""

    def surface(self) -> tuple[Array, Array]:
        shape = self.contact_shape()
        return shape.apply(self.carriers()), shape.triangles
