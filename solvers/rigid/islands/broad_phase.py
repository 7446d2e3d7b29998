"""Finds the pairs of shapes whose boxes overlap within a tick, by sweep and prune."""

import math
from typing import NamedTuple

import numpy as np

from ...contact.solids.arrays import Placement, Solids
from ...contact.solids.narrow_phase import solid_bounds
from ...core.checks import Array
from ...kernels.jit import allocating, kernel, lean, lean_inlined
from ...kernels.records import holds
from ...kernels.vector import length, times
from .records import ABSENT, ASLEEP, AWAKE, CONTACT, MARGIN, PAIR, Pairs, Pool, Record, nine, vector

_SPARE_TRAVEL = 0.25  # of a shape's move, so that its box seldom has to grow when a solve turns it aside
_FIRST_ROOM = 4  # contacts of a new pair


class Filters(NamedTuple):
    touching: Array  # (bodies, bodies) bool
    excluded: Array  # rising `link_key`s of links, and negated ones of rigid parts


@kernel
def link_key(first: int, second: int) -> int:
    return 1 + (min(first, second) << 31) + max(first, second)


@lean
def grow_boxes(pool: Pool, solids: Solids, begins: bool) -> bool:
    """Make each shape's box hold its present path, and the rest of the tick at that speed. True if any has grown."""
    has_grown = begins
    for index in range(len(solids.kinds)):
        shape = pool.shapes[index]
        body, link, box = pool.bodies[shape.body], pool.links[shape.link], shape.box
        if body.role != AWAKE and (body.role == ABSENT or not begins):
            continue
        move = vector(link.move)
        lower, upper = solid_bounds(
            solids, Placement(index, nine(link.rotation), vector(link.position), move, vector(link.turn))
        )
        is_within = not begins
        for d in range(3):
            is_within = is_within and box[d] <= lower[d] and upper[d] <= box[3 + d]
        if is_within:
            continue
        has_grown, spare = True, MARGIN / 2 * shape.size + _SPARE_TRAVEL * length(move)
        ahead = times(body.parts - body.part - 1.0 if body.role == AWAKE else 0.0, move)
        for d in range(3):
            low, high = lower[d] + min(ahead[d], 0.0) - spare, upper[d] + max(ahead[d], 0.0) + spare
            box[d], box[3 + d] = low if begins else min(box[d], low), high if begins else max(box[3 + d], high)
    return has_grown


@lean
def _sort(keys: Array, items: Array) -> None:
    """Both, in place, by Shell's method."""
    gap = 1
    while gap < len(keys) // 3:
        gap = 3 * gap + 1
    while gap:
        for i in range(gap, len(keys)):
            key, item, j = keys[i], items[i], i
            while j >= gap and keys[j - gap] > key:
                keys[j], items[j], j = keys[j - gap], items[j - gap], j - gap
            keys[j], items[j] = key, item
        gap //= 3


@lean_inlined
def _may_touch(pool: Pool, filters: Filters, first: Record, second: Record) -> bool:
    a, b = pool.links[first.link], pool.links[second.link]
    if (a.is_held or pool.bodies[a.body].role < ASLEEP) and (b.is_held or pool.bodies[b.body].role < ASLEEP):
        return False
    if a.body != b.body:
        return filters.touching[a.body, b.body]
    if not pool.settings[a.body].self_collision or a.rigid_part == b.rigid_part:
        return False
    by_script = holds(filters.excluded, link_key(first.link, second.link))
    return not (by_script or holds(filters.excluded, -link_key(a.rigid_part, b.rigid_part)))


@allocating
def overlapping_pairs(pool: Pool, filters: Filters) -> Array:
    """Rising keys: the lesser shape's index times the count of shapes, plus the greater's."""
    shapes, count = pool.shapes, 0
    order, moments = np.empty(len(shapes), np.int64), np.zeros((2, 3))
    for index in range(len(shapes)):
        shape = shapes[index]
        if pool.bodies[shape.body].role != ABSENT and pool.settings[shape.body].touches and math.isfinite(shape.box[0]):
            order[count], count = index, count + 1
            for d in range(3):
                moments[0, d], moments[1, d] = moments[0, d] + shape.box[d], moments[1, d] + shape.box[d] ** 2
    axis, lows, boxes = 0, np.empty(count), np.empty((count, 6))
    for d in range(3):
        if count * moments[1, d] - moments[0, d] ** 2 > count * moments[1, axis] - moments[0, axis] ** 2:
            axis = d
    for i in range(count):
        lows[i] = shapes[order[i]].box[axis]
    _sort(lows, order)
    for i in range(count):
        for d in range(3):
            boxes[i, d], boxes[i, 3 + d] = (
                shapes[order[i]].box[(axis + d) % 3],
                shapes[order[i]].box[3 + (axis + d) % 3],
            )

    met, found = np.empty((8 * count, 2), np.int64), 0
    starts = np.zeros(len(shapes) + 2, np.int64)
    for i in range(count):
        if found + count > len(met):
            old, met = met, np.empty((2 * len(met), 2), np.int64)
            for k in range(found):
                met[k, 0], met[k, 1] = old[k, 0], old[k, 1]
        for j in range(i + 1, count):
            if boxes[j, 0] > boxes[i, 3]:
                break
            across = (boxes[j, 1] <= boxes[i, 4]) & (boxes[i, 1] <= boxes[j, 4])
            if across & (boxes[j, 2] <= boxes[i, 5]) & (boxes[i, 2] <= boxes[j, 5]):
                first, second = min(order[i], order[j]), max(order[i], order[j])
                if _may_touch(pool, filters, shapes[first], shapes[second]):
                    met[found, 0], met[found, 1], found = first, second, found + 1
                    starts[first + 2] += 1
    for index in range(len(shapes)):
        starts[index + 2] += starts[index + 1]
    keys = np.full(found, -1)
    for k in range(found):
        key, at = met[k, 0] * len(shapes) + met[k, 1], starts[met[k, 0] + 1]
        starts[met[k, 0] + 1] += 1
        while at and keys[at - 1] > key:
            keys[at], at = keys[at - 1], at - 1
        keys[at] = key
    return keys


@lean_inlined
def wake(body: Record) -> None:
    """Have a sleeper join in the next time that islands are formed."""
    if body.role >= ASLEEP:
        body.still_time = 0.0


@kernel
def with_room(pairs: Array, contacts: Array) -> Pairs:
    """The same contacts in a new array, in which each pair has the room that it wants."""
    total = 0
    for index in range(len(pairs)):
        pairs[index].room = max(pairs[index].room, pairs[index].wanted)
        total += pairs[index].room
    moved, total = np.empty(total, CONTACT), 0
    for index in range(len(pairs)):
        pair = pairs[index]
        for k in range(pair.count):
            moved[total + k] = contacts[pair.start + k]
        pair.start, total = total, total + pair.room
    return Pairs(pairs, moved)


@allocating
def carry_over(pool: Pool, found: Pairs, keys: Array) -> Pairs:
    """The pairs of these keys, with all that is known of those that were `found` before."""
    old, shapes, bodies = found.pairs, pool.shapes, pool.bodies
    is_same = len(old) == len(keys)
    for index in range(len(keys) if is_same else 0):
        is_same = is_same and old[index].first * len(shapes) + old[index].second == keys[index]
    if is_same:
        return found
    pairs, at = np.zeros(len(keys), PAIR), 0
    for index in range(len(keys) + 1):
        key = keys[index] if index < len(keys) else len(shapes) ** 2
        while at < len(old) and old[at].first * len(shapes) + old[at].second < key:
            for side in (old[at].first, old[at].second):
                if old[at].count and bodies[shapes[side].body].role == ASLEEP:
                    wake(bodies[shapes[side].body])
            at += 1
        if index == len(keys):
            break
        if at < len(old) and old[at].first * len(shapes) + old[at].second == key:
            pairs[index], at = old[at], at + 1
            continue
        pair = pairs[index]
        pair.first, pair.second, pair.room = key // len(shapes), key % len(shapes), _FIRST_ROOM
        pair.is_unmeasured = pair.is_opening = True
        first, second = bodies[shapes[pair.first].body], bodies[shapes[pair.second].body]
        if first.role != AWAKE and second.role != AWAKE:
            wake(first)
            wake(second)
    return with_room(pairs, found.contacts)
