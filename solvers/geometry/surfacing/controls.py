"""What a user chooses about a surface round particles. It needs no compiled code, so a panel can ask it for costs."""

import math
from dataclasses import dataclass

from ...core import checks
from ...core.errors import PliantError

LEAST_RADIUS, MOST_RADIUS = 0.5, 3.0
MOST_FINENESS = 3
BYTES_PER_NODE = 6  # With the rows that later passes keep.
BYTES_PER_VERTEX = 150  # While it is faired.
_NODES_DEEP = 16  # How thick a shell of blocks has nodes, in cells.
_FEWER = "Use fewer particles, or show them as points."
_OWN_RADIUS = (3 / 4 / math.pi) ** (1 / 3)  # In spacings, of a ball with a particle's volume.


@dataclass(frozen=True)
class MeshingControls:
    """`surface_particles` describes them."""

    smoothing: float = 1.0
    radius: float = 1.0
    fineness: int = 1
    smallest_piece: int = 0
    cohesive: bool = False

    def __post_init__(self) -> None:
        checked = {
            "smoothing": checks.number(self.smoothing, "The surface's smoothing", least=0, most=10),
            "radius": checks.number(self.radius, "The surface's particle radius", least=LEAST_RADIUS, most=MOST_RADIUS),
            "fineness": checks.count(self.fineness, "The surface's fineness"),
            "smallest_piece": checks.count(self.smallest_piece, "The surface's smallest piece", least=0),
        }
        if checked["fineness"] > MOST_FINENESS:
            raise PliantError(f"The surface's fineness is {self.fineness}. Give a whole number up to {MOST_FINENESS}.")
        vars(self).update(checked)

    @property
    def skin(self) -> float:
        """How far the radius moves the surface out, in spacings."""
        return _OWN_RADIUS * (self.radius - 1)

    @property
    def way_out(self) -> str:
        """The advice if the surface does not fit in memory."""
        return _FEWER if self.fineness == 1 else "Lower the surface's Fineness, or use fewer particles."


def least_memory(particles: float, fineness: int) -> float:
    """The bytes that it takes to mesh that many particles as one cube. A splash takes several times more."""
    return 6 * particles ** (2 / 3) * fineness**2 * (BYTES_PER_VERTEX + _NODES_DEEP * fineness * BYTES_PER_NODE)
