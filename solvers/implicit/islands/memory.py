"""What a body's last substep leaves for its next, whichever island that finds it in."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from ...contact.response.warm_start import NO_WARM_START, WarmStart
from ...contact.stops import NO_STOPS, Stops

ROW_KINDS = ("surfaces", "links", "attachments")
"""Each kind of row has keys of its own."""


class Pace(NamedTuple):
    """How to take its substeps. An island goes by the most careful of its bodies."""

    limit: float = math.inf  # s, on the substep, around an impact
    short_left: int = 0  # substeps before that limit lengthens again
    exact_left: int = 0  # substeps that start with the island's own Hessian
    exact_run: int = 0  # how many of those there were last time
    still: bool = False  # whether it hardly moved
    last_dt: float = 0.0  # s
    calm_dt: float = 0.0  # s, in which it would hardly move, if it lies on something


class Memory(NamedTuple):
    """The bodies of an island share `warm_starts` and `tangled`, which may therefore speak of others too."""

    pace: Pace = Pace()
    warm_starts: Mapping[str, WarmStart] = dict.fromkeys(ROW_KINDS, NO_WARM_START)
    tangled: frozenset[tuple[int, int]] = frozenset()  # pairs of parts
    stops: Stops = NO_STOPS
    has_stepped: bool = False  # in this step of the world, so that any jump before it has been seen to
    has_given_way: bool = False  # likewise, so that shorter substeps are not tried again in vain
