"""Refuses work that would not fit in memory, before any is taken. Sizes are in bytes."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from . import checks, system_memory
from .errors import PliantError
from .system_memory import Bound

VARIABLE = "PLIANT_MEMORY_GB"
"""The environment variable that says how much memory to count on, in place of the computer's own."""
TRIFLING = 2e7  # Less is taken without asking the system.
_BYTES_PER_PAIR = 12  # In the tables of who may touch whom.

_least_used: dict[str, float] = {}


def tightest(*, emptied: bool = False) -> Bound:
    """The bound that leaves the least room: as things are, or if `emptied`, with all that the engine holds freed."""
    bounds = list(system_memory.bounds())
    if text := os.environ.get(VARIABLE, "").strip():
        bounds[0] = Bound(1e9 * checks.positive(text, VARIABLE), bounds[0].used, VARIABLE)
    for bound in bounds:
        _least_used[bound.holder] = min(bound.used, _least_used.get(bound.holder, bound.used))
    if emptied:
        bounds = [bound._replace(used=_least_used[bound.holder]) for bound in bounds]
    return min(bounds, key=lambda bound: bound.limit - bound.used)


def room(*, emptied: bool = False) -> float:
    """How much more the process may take."""
    bound = tightest(emptied=emptied)
    return bound.limit - bound.used


def amount(size: float) -> str:
    """As a message gives it."""
    return f"{size / 1e9:,.{0 if size >= 1e10 else 1}f} GB" if size >= 1e9 else f"{max(size / 1e6, 1):.0f} MB"


def shortage(needed: float, *, emptied: bool = False) -> str | None:
    """None if `needed` fits, and otherwise the words that compare it with what there is."""
    if needed < TRIFLING or needed <= (bound := tightest(emptied=emptied)).limit - bound.used:
        return None
    words = f"about {amount(needed)} of memory, and {bound.holder} has {amount(bound.limit).replace('.0 ', ' ')}"
    return words if needed > 1.5 * bound.limit else f"{words}, with {amount(bound.used)} in use"


def require(needed: float, what: str, way_out: str, *, emptied: bool = False) -> None:
    """Raise unless there is room for `what` to take `needed` more; or, if `emptied`, `needed` in all."""
    if words := shortage(needed, emptied=emptied):
        raise PliantError(f"{what} would need {words}. {way_out}")


def for_pairs(solids: int) -> float:
    """What that many soft and rigid bodies need together, beyond what each does."""
    return _BYTES_PER_PAIR * solids**2


@contextmanager
def exhaustion_explained() -> Iterator[None]:
    """Within it, an allocation that fails raises PliantError. No estimate foresees every scene."""
    try:
        yield
    except MemoryError as fault:
        raise PliantError(
            "The simulation ran out of memory. Make its largest bodies coarser, or close other programs."
        ) from fault
