"""Four-lane vectors that whitewater's kernels share."""

from typing import Any

import numpy as np

from ....kernels.jit import inlined
from ....kernels.simd import constant, lane, pack
from ...grid.layout import FRACTION

spatial = constant((1, 1, 1, 0))

_GAMMA, _FIRST_MIXER, _SECOND_MIXER = (
    np.uint64(k) for k in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)


@inlined
def quad(x: float, y: float, z: float, w: float) -> Any:
    return pack((np.float32(x), np.float32(y), np.float32(z), np.float32(w)))


@inlined
def random_quad(key: int) -> Any:
    """Four numbers from 0 up to 1 that depend on `key` alone, by SplitMix64 (Steele, Lea and Flood 2014)."""
    word = np.uint64(key) * _GAMMA
    word = (word ^ (word >> np.uint64(30))) * _FIRST_MIXER
    word = (word ^ (word >> np.uint64(27))) * _SECOND_MIXER
    bits = np.int64(word ^ (word >> np.uint64(31)))
    return quad(bits & 0xFFFF, bits >> 16 & 0xFFFF, bits >> 32 & 0xFFFF, bits >> 48 & 0xFFFF) * (1 / 0x10000)


@inlined
def slope_of(modes: Any) -> Any:
    """The gradient of the fluid fraction, in 1/cell, from a `transfers.sample` of the flow."""
    return quad(lane(modes[1], FRACTION), lane(modes[2], FRACTION), lane(modes[3], FRACTION), 0.0)
