"""Force fields."""

from .checks import Array
from .protocol import Thing


class ForceField(Thing):
    def acceleration(self, points: Array, velocities: Array, time: float) -> Array:
        """(n, 3) in m/s²."""
        raise NotImplementedError
