"""Tells instances apart from frame to frame.

Nodes number those that have no IDs by their order, which changes when a selection adds or drops one in the middle.
If they stand still on their object, their places tell instead.
"""

from collections import Counter
from collections.abc import Iterable

import numpy as np
from bpy.types import Object

from ....solvers.core.checks import Array
from ...scene import instancing, meshes
from ...scene.geometry import Instance
from ...scene.stage import Stage
from .piece import Key

_SAME_PLACE = 1e-5  # Of the distance from the origins of the object and of the world.
_PROBE = 0.2  # Of a frame.


def keyed(instances: Iterable[Instance]) -> dict[Key, Instance]:
    """The last number of a key tells apart those that Blender does not, as when a particle shows a whole collection."""
    repeats: Counter[Key] = Counter()
    found = {}
    for instance in instances:
        found[(*reversed(instance.id), repeats[instance.id])] = instance
        repeats[instance.id] += 1
    return found


class Numbering:
    """Of one object's instances. Show it every frame in turn."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._keys: list[Key] = []
        self._places = np.zeros((0, 3))
        self.is_ambiguous = False
        """Whether instances with no IDs moved as others came or went, so that one may have been taken for another."""

    def successors(self, obj: Object, listed: dict[Key, Instance]) -> dict[Key, Key] | None:
        """For each key of the frame before that is still there, its key now. None if every key means what it did."""
        numbers, keys, places = {key[0] for key in listed}, self._keys, self._places
        is_by_order = numbers == set(range(len(numbers))) and not instancing.sources(obj)
        self._keys = list(listed) if is_by_order else []
        self._places, slack = self._local(obj, [listed[key] for key in self._keys])
        shared = min(len(keys), len(self._keys))
        if not shared or np.abs(places[:shared] - self._places[:shared]).max() <= slack:
            return None
        pairs = _matched(places, self._places, slack)
        if any(old != new for old, new in pairs) and self._stand_still(obj, slack):
            return {keys[old]: self._keys[new] for old, new in pairs}
        self.is_ambiguous |= len(keys) != len(self._keys)
        return None

    def _local(self, obj: Object, instances: list[Instance]) -> tuple[Array, float]:
        """Their (n, 3) places in the object's space, and how far rounding may move those."""
        world, inverse = (
            np.array([each.matrix[:3, 3] for each in instances]).reshape(-1, 3),
            np.linalg.pinv(self._stage.matrix(obj)),
        )
        local = meshes.transformed(world, inverse)
        return local, _SAME_PLACE * max(np.abs(local).max(initial=0), np.abs(inverse[:3, 3]).max())

    def _stand_still(self, obj: Object, slack: float) -> bool:
        """In a steady stream, each one moves to where another was. A look between the frames shows that."""
        if self._stage.in_place:  # Blender's simulations cannot be asked.
            return False
        with self._stage.between_frames(self._stage.frame + _PROBE):
            later = self._local(obj, self._stage.instances(obj))[0]
        return 2 * len(_matched(self._places, later, slack)) > min(len(self._places), len(later))


def _matched(first: Array, second: Array, slack: float) -> list[tuple[int, int]]:
    """Pairs of rows that are in the same place, with each row in one at most."""
    from scipy.spatial import cKDTree

    pairs, taken = [], set()
    for row, near in enumerate(cKDTree(second).query_ball_point(first, slack, p=np.inf, return_sorted=True)):
        if (other := next((each for each in near if each not in taken), None)) is not None:
            pairs.append((row, other))
            taken.add(other)
    return pairs
