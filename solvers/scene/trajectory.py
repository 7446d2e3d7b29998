"""How points that are given once a step move within it: the one implementation for colliders, sources and targets."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from ..core.checks import Array
from ..geometry.triangles import components
from .arc import Arc, find_arc

_CHORD_TURN = 0.5  # rad. A chord over this angle is within 1% of its arc's length.
_SLIGHT_TURN = 0.05  # rad
_KEPT_POSES = 3  # Both ends of a substep, and one more.
_INSTANT = 1e-6  # Of an arc, over which velocities are measured.
_ALL = slice(None)


class Trajectory:
    """Takes (n, 3) points through two or more `poses` at equal intervals, along an arc from each to the next.

    `parts` is as for `find_arc`; by default there is one. `before` is the pose one step before the first. Nothing is
    worked out until it is asked for, and no result depends on what was asked before.
    """

    def __init__(
        self, poses: Sequence[Array], parts: Callable[[], Array] | None = None, before: Array | None = None
    ) -> None:
        self._poses, self._before = poses, before
        self._parts = parts or (lambda: np.zeros(len(poses[0]), np.int32))
        self._recent: dict[float, Array] = {}

    @cached_property
    def _arcs(self) -> list[Arc | None]:
        poses, parts = self._poses, self._parts
        if len(poses) == 2:
            return [find_arc(poses[0], poses[1], parts, before=self._before)]
        later = (find_arc(poses[k], poses[k + 1], parts, before=poses[k - 1]) for k in range(1, len(poses) - 1))
        return [find_arc(poses[0], poses[1], parts, after=poses[2]), *later]

    @cached_property
    def _boxes(self) -> Array:
        return np.array([bounding_box(pose) for pose in self._poses])

    @property
    def is_straight(self) -> bool:
        """Whether each point keeps one velocity throughout."""
        return len(self._poses) == 2 and self._arcs[0] is None

    @cached_property
    def turn(self) -> float:
        """The angle in rad that the fastest part would turn through in the whole step, at its greatest rate."""
        return len(self._arcs) * max(arc.turn if arc else 0.0 for arc in self._arcs)

    @property
    def chord_count(self) -> int:
        """Into how many equal shares to cut the step, for their chords to be about as long as the way."""
        legs = len(self._arcs)
        return legs * max(math.ceil(self.turn / legs / _CHORD_TURN), 1)

    @cached_property
    def travel(self) -> float:
        """The distance in m that the fastest point would cover in the whole step, at its greatest speed."""
        return self.travel_of(_ALL)

    def travel_of(self, rows: Array | slice) -> float:
        """`travel`, among these rows."""
        count = self.chord_count
        chords = (late - early for early, late in pairwise(self.at(k / count, rows) for k in range(count + 1)))
        return count * math.sqrt(max(np.einsum("nd,nd->n", chord, chord).max(initial=0) for chord in chords))

    def at(self, fraction: float, rows: Array | slice = _ALL) -> Array:
        """Where these rows are at this fraction of the step. Do not change the result."""
        if not (isinstance(rows, slice) and rows == _ALL):
            return self._place(fraction, rows)
        places = self._recent.pop(fraction, None)
        self._recent[fraction] = places = self._place(fraction, rows) if places is None else places
        if len(self._recent) > _KEPT_POSES:
            del self._recent[next(iter(self._recent))]
        return places

    def velocities_at(self, fraction: float) -> Array:
        """(n, 3) in m for each step, along the tangents of the way."""
        (leg, share), legs = self._leg(fraction), len(self._arcs)
        if arc := self._arcs[leg]:
            return (arc.at(share + _INSTANT, _ALL) - arc.at(share - _INSTANT, _ALL)) * (legs / (2 * _INSTANT))
        return (self._poses[leg + 1] - self._poses[leg]) * legs

    def swept_box(self, first: float, last: float) -> Array:
        """(2, 3), the lowest and highest corners of a box round all that the points pass between two fractions."""
        (first_leg, early), (last_leg, late) = self._leg(min(first, last)), self._leg(max(first, last))
        boxes = []
        for leg in range(first_leg, last_leg + 1):
            span = early if leg == first_leg else 0.0, late if leg == last_leg else 1.0
            if arc := self._arcs[leg]:
                boxes.append(arc.swept_box(*span))
            else:
                boxes += [(1 - share) * self._boxes[leg] + share * self._boxes[leg + 1] for share in span]
        return bounding_box(np.concatenate(boxes))

    def _leg(self, fraction: float) -> tuple[int, float]:
        """The pose last passed at this fraction, and the share of the way from it to the next."""
        legs = len(self._poses) - 1
        leg = min(max(int(fraction * legs), 0), legs - 1)
        return leg, fraction * legs - leg

    def _place(self, fraction: float, rows: Array | slice) -> Array:
        leg, share = self._leg(fraction)
        if share in (0, 1):
            return self._poses[leg + int(share)][rows]
        if arc := self._arcs[leg]:
            return arc.at(share, rows)
        return (1 - share) * self._poses[leg][rows] + share * self._poses[leg + 1][rows]


def loose_parts(count: int, triangles: Array) -> Array:
    """(count,) int32, the number of the connected part of a mesh that each vertex is in."""
    return components(count, triangles[:, :2].ravel(), triangles[:, 1:].ravel()).astype(np.int32)


def turning_surface(start: Array, end: Array, triangles: Array) -> Trajectory | None:
    """The way of a body's surface between two poses, or None if straight lines are within 0.03% of its size."""
    trajectory = Trajectory([start, end], lambda: loose_parts(len(start), triangles))
    return trajectory if len(start) and trajectory.turn > _SLIGHT_TURN else None


def bounding_box(points: Array) -> Array:
    """(2, 3), the lowest and highest corners."""
    return np.array([[column.min() for column in points.T], [column.max() for column in points.T]])
