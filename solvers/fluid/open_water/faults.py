"""Why a sea will not come out as it is set. It imports no Numba, so panels may use it."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ...core.checks import Array
from .waves import SeaState, breaking_height, steady_height

CELLS_PER_WAVE = 20
"""A shorter wave is over 5% too slow, and fades as it crosses the box."""
_LEAST_DEPTH = 3  # Cells.
_GLANCING = 0.05  # The sine of the angle under which a wave or a current runs along a side.


def tilt(name: str, rotation: Array) -> str | None:
    """What to say unless a box with this (3, 3) rotation stands upright."""
    if rotation[2, 2] > 1 - 1e-6:
        return None
    return f"{name} is tilted or upside down, so it cannot hold open water. Turn it only about the vertical."


def faults(name: str, sea: SeaState, extent: Array, cell: float, kinds: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each as what happens, and the rest of its sentence. `kinds` are those of the four upright sides."""
    resolution = extent.max() / cell
    if sea.depth <= 0:
        return
    if sea.depth + sea.height / 2 > extent[2] - cell:
        yield f"The open water of {name} reaches its top", ". Lower the level or the waves, or make the box taller."
    if "open" in kinds:
        yield f"The open water of {name} pours out", " by a side that is open. Close that, or make it open water."
    if sea.current.any() and _meets_a_wall(sea.current / np.linalg.norm(sea.current), kinds, both_ends=True):
        yield f"The current of {name} meets a closed side", ". Make that side open water, or turn the current."
    if not sea.height:
        return
    if sea.length < CELLS_PER_WAVE * cell * (1 - 1e-6):
        yield (
            f"The waves of {name} are too short for its cells",
            f", and will lag and fade. Make them {CELLS_PER_WAVE * cell:.3g} m long, or raise the resolution to "
            f"{math.ceil(resolution * CELLS_PER_WAVE * cell / sea.length):,}.",
        )
    if sea.depth < _LEAST_DEPTH * cell:
        way_out = f". Make it {_LEAST_DEPTH * cell:.3g} m deep, or raise the resolution."
        yield f"The open water of {name} is too shallow for its cells to carry waves", way_out
    if sea.height > (highest := breaking_height(sea.length, sea.depth)):
        yield (
            f"The waves of {name} are too steep to stand",
            f", and are made {highest:.3g} m high. Lower them, lengthen them, or deepen the water.",
        )
    elif sea.height > (steady := steady_height(sea.length, sea.depth)):
        yield (
            f"The waves of {name} are too high for their length and depth to keep their shape",
            f". Their crests will grow, and may break. Lower them to {_rounded_down(steady):g} m, or deepen the water.",
        )
    heading = np.array([math.cos(sea.direction), math.sin(sea.direction)])
    if _meets_a_wall(-heading, kinds, both_ends=False):
        yield f"The waves of {name} come from a closed side", ". Make that side open water, or turn the waves."


def _rounded_down(value: float) -> float:
    """To two figures."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 1)
    return math.floor(value / unit) * unit


def _meets_a_wall(heading: Array, kinds: Sequence[str], *, both_ends: bool) -> bool:
    shares = np.outer(heading, (-1, 1)).ravel()
    is_met = (np.abs(shares) if both_ends else shares) > _GLANCING
    return any(met and kind != "water" for met, kind in zip(is_met, kinds, strict=True))
