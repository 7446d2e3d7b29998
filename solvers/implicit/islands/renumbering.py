"""Carries what bodies remember across a change of the world, so that one which comes or goes disturbs no other."""

from collections.abc import Sequence

import numpy as np

from ...contact.proximity.collision_mesh import FIRST_FEATURES, KIND, OWNER
from ...contact.response.warm_start import NO_WARM_START, WarmStart
from ...core.checks import Array
from .memory import Memory

GONE = -1
_LOWER_HALF, _RECOVERING = (1 << 32) - 1, 1 << 31  # of a key; the second marks a lower half that is no feature


def with_new_bodies(memories: Sequence[Memory], numbers: Array, count: int, *, keeps_all_rows: bool) -> list[Memory]:
    """For `count` bodies, given each old one's new number. The keys of links and attachments cannot be renumbered."""
    shared = memories[0] if memories else Memory()
    warm_starts = dict.fromkeys(shared.warm_starts, NO_WARM_START)
    for kind, rows in shared.warm_starts.items():
        if keeps_all_rows or kind == "surfaces":
            warm_starts[kind] = _kept(rows._replace(bodies=numbers[rows.bodies]), numbers[rows.bodies] != GONE)
    renumbered = [Memory(warm_starts=warm_starts, tangled=shared.tangled)] * count
    for memory, number in zip(memories, numbers.tolist(), strict=False):
        if number != GONE:
            stops = memory.stops._replace(bodies=np.full(len(memory.stops.bodies), number, np.int64))
            renumbered[number] = Memory(memory.pace, warm_starts, shared.tangled, stops)
    return renumbered


def matching_parts(old: Array, new: Array) -> Array:
    """The number of each part of one `CollisionMesh.layout` in another: that of its owner's with as many features."""

    def identities(layout: Array) -> list[tuple[int, ...]]:
        counts = np.diff(layout[:, FIRST_FEATURES], axis=0)
        return list(map(tuple, np.column_stack([layout[:-1, [OWNER, KIND]], counts]).tolist()))

    numbers = {identity: part for part, identity in enumerate(identities(new))}
    return np.array([numbers.get(identity, GONE) for identity in identities(old)], np.int64)


def with_new_parts(memories: Sequence[Memory], old: Array, new: Array, parts: Array) -> list[Memory]:
    """From one layout to another, whose `matching_parts` these are."""
    starts = old[:-1, FIRST_FEATURES].T.ravel()
    shifts = new[parts, FIRST_FEATURES].T.ravel() - starts
    is_gone = np.tile(parts == GONE, 3)

    def features(numbers: Array) -> Array:
        ranges = np.searchsorted(starts, numbers, side="right") - 1
        return np.where(is_gone[ranges], GONE, numbers + shifts[ranges])

    shared = memories[0]
    rows = shared.warm_starts["surfaces"]
    first, second = features(rows.keys >> 32), rows.keys & _LOWER_HALF
    second = np.where(second & _RECOVERING, second, features(second))
    rows = _kept(rows._replace(keys=first << 32 | second), (first != GONE) & (second != GONE))
    warm_starts = {**shared.warm_starts, "surfaces": rows}
    pairs = ((int(parts[a]), int(parts[b])) for a, b in shared.tangled)
    tangled = frozenset(pair for pair in pairs if GONE not in pair)
    stops = [memory.stops._replace(vertices=features(memory.stops.vertices)) for memory in memories]
    return [
        Memory(memory.pace, warm_starts, tangled, own.select(own.vertices != GONE))
        for memory, own in zip(memories, stops, strict=True)
    ]


def _kept(rows: WarmStart, chosen: Array) -> WarmStart:
    return WarmStart.joined([WarmStart(*(column[chosen] for column in rows))])
