"""Which closed colliders are vessels that hold fluid, and what is said of fluid that is put where it cannot be."""

from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...geometry.queries.interior import Interior

_ENCLOSED = 0.9  # Of a source, inside a collider that is taken for a container.
_SHRUNK, _FITS = 0.7, 0.98  # One that is drawn too large has this much inside when shrunk to that size.
_TRIM = 0.3  # Of a source. To lose less than this to solids is only to fit round them.
_BURIED = 0.6  # Of an inflow, which may well be sunk in a wall.
_OUTSIDE = 0.5  # Of a volume. One is often drawn larger than its domain, to be sure of filling it.
_CUT_OFF = 0.15  # Of a volume that passes one side only, and so was not drawn to fill the domain.
_SPILL = 0.05


class Placement(NamedTuple):
    """Where a source first puts fluid."""

    name: str
    probes: Array  # (n, 3) in cells, spread evenly through it
    is_once: bool  # It fills its mesh once, and does not go on pouring.
    outside: float = 0.0  # The share of it that is beyond the domain's sides, and has no probes.
    sides_passed: int = 0


def is_vessel(interior: Interior, probes: Array, up: Array) -> bool:
    """Whether a closed collider holds a source: wholly, or but for a margin that pokes through its walls and floor.

    A source that covers the collider's top is a coat on a solid instead. All is in cells, and `up` is (3,).
    """
    if not len(probes) or (share := interior.contains(probes).mean()) < 0.5:
        return False
    if share > _ENCLOSED:
        return True
    middle = probes.mean(axis=0)
    is_covered = (probes @ up).max() > (interior.vertices @ up).max()
    return not is_covered and interior.contains(middle + _SHRUNK * (probes - middle)).mean() >= _FITS


def losses(placed: Placement, domain: str, colliders: list[tuple[str, Interior, bool]]) -> list[str]:
    """Notices of what a source loses. Each collider is given by its name, its inside and whether it is a vessel."""
    notices: list[str] = []
    buried: dict[tuple[str, int], Array] = {}
    if placed.outside > (_CUT_OFF if placed.sides_passed == 1 else _OUTSIDE):
        notices.append(
            f"About {placed.outside:.0%} of {placed.name} is outside {domain}, so that liquid is left out. "
            "To keep it, make the domain larger."
        )
    for name, interior, holds in colliders if len(placed.probes) else ():
        is_inside = interior.contains(placed.probes)
        if not holds and is_inside.any():
            buried[name, len(buried)] = is_inside
        elif holds and _SPILL < (outside := 1 - is_inside.mean()) < 0.5:
            notices.append(
                f"About {outside:.0%} of {placed.name} pokes out of {name}, and spills. {name} holds the rest. "
                f"To have none spill, make {placed.name} smaller."
            )
    if buried and (share := np.any(list(buried.values()), axis=0).mean()) > (_TRIM if placed.is_once else _BURIED):
        name = max(buried, key=lambda key: buried[key].sum())[0]
        fate = "so that liquid is left out" if placed.is_once else "where it gives nothing"
        notices.append(
            f"About {share:.0%} of {placed.name} is inside {name}, {fate}. A closed collider is solid, unless a source "
            f"lies within it. If {name} is a vessel, make {placed.name} fit inside it."
        )
    return notices
