"""Watches for liquid that has no room. Its particles are kept, but its volume is as good as lost."""

from ....core.checks import Array
from ....kernels.simd import select, total
from ....kernels.simd_grids import run_at, strides, zeros
from ....kernels.threads import threaded
from ...substep import FluidSubstep
from ..fields import LiquidFields
from ..transfers import PARTICLES_PER_CELL
from ..volume_fractions import GATHERED, TOTAL_CAPACITY

_CRUSHED = 0.2  # Of the liquid. A hard landing packs it a little, and for a moment.
_STEPS = 3
_LEAST_CELLS = 16


class Crushing:
    def __init__(self) -> None:
        self._steps = 0

    def watch(self, step: FluidSubstep, fields: LiquidFields, count: int, name: str) -> None:
        """Call once the fluid fractions of `count` particles are known. It looks once in a step."""
        if step.end < 1:
            return
        lost = sum(fields.runs.apply(_lost_volume, fields.volumes))
        share = lost * PARTICLES_PER_CELL / count
        self._steps = self._steps + 1 if share > _CRUSHED and lost > _LEAST_CELLS else 0
        if self._steps == _STEPS:
            sequel = (
                f": about {share:.0%} of it has no room, and seems to vanish. Leave it a way out of what squeezes it."
            )
            step.notify(f"The liquid of {name} is crushed", sequel)


@threaded()
def _lost_volume(first: int, last: int, runs: Array, volumes: Array) -> float:
    """In cells: the excess in all those that are about full."""
    size, lost = strides(volumes)[3], zeros(volumes)
    for at in runs[first:last]:
        excess, room = run_at(volumes, GATHERED * size + at), run_at(volumes, TOTAL_CAPACITY * size + at)
        lost = lost + select((excess > -0.25) & (room > 0.0), excess, 0.0)
    return total(lost)
