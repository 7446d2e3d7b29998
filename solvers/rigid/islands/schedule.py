"""Decides what each island does next. Nothing here depends on what a distant island is doing.

A part goes in passes. Its pairs are searched along the bodies' present paths, clusters with new contacts are solved,
and pairs whose paths that has changed are searched again, until none is found to overlap.
"""

import math

import numpy as np

from ...contact.solids.arrays import Placement, Solids
from ...contact.solids.narrow_phase import outline_turn
from ...core.checks import Array
from ...geometry.union_find import find_root, union
from ...kernels.jit import allocating, lean, lean_inlined
from ...kernels.vector import Vector, length, minus
from ..stepper import SPEED_TOLERANCE
from .broad_phase import Filters, carry_over, grow_boxes, overlapping_pairs, wake
from .motion import MOST_PARTS
from .records import (
    ASLEEP,
    AWAKE,
    NEXT_PART,
    NO_TASK,
    OVERLAP_TOLERANCE,
    PRESCRIBED,
    RESTART,
    SLOP,
    TOO_FAST,
    UNCONVERGED,
    Pairs,
    Pool,
    Record,
    Tick,
    nine,
    vector,
)
from .response.clusters import Clusters
from .sleep import SLEEP_TIME, end_tick

FINISHED, FAULTY, AT_REST = range(-3, 0)
"""How a tick can end: plainly, with something that the user must hear of, or with all asleep throughout."""

_MOST_PASSES = 16
_PARTS_FOR_PASSES = 256  # the most that a tick is cut into because its passes did not end
_LEAST_LOAD = 0.05  # of the lighter body's weight; under less, two bodies only touch, and a blow passes in turn
_KEPT_OVERLAP = 0.7  # of what a solve's error leaves, from one part to the next
_WHIRL_TURN = 0.03  # rad in a part, for a body that whirls on a collider
_PARTS_FOR_WHIRL = 32  # the most


@allocating
def _resolve_whirls(pool: Pool, pairs: Array, solids: Solids, tick: Tick) -> None:
    """As a tick begins, ask for short parts for bodies that turn on a collider, away from other bodies.

    A contact that goes round drains energy in proportion to the turn in a part, which would fell a spinning coin.
    """
    has_company = np.zeros(len(pool.bodies), np.bool_)
    for index in range(len(pairs)):
        if pairs[index].second < len(solids.kinds):
            has_company[pool.shapes[pairs[index].first].body] = True
            has_company[pool.shapes[pairs[index].second].body] = True
    for index in range(len(solids.kinds)):
        shape = pool.shapes[index]
        body, link, zero = pool.bodies[shape.body], pool.links[shape.link], (0.0, 0.0, 0.0)
        # A body that may turn without limit belongs to another solver, which asks for one search of its whole path.
        is_alone = body.is_single and not has_company[shape.body] and body.largest_turn < math.inf
        if body.role == AWAKE and body.is_supported and is_alone:
            spin = outline_turn(solids, Placement(index, nine(link.rotation), zero, zero, vector(link.twist)))
            body.least_parts = max(body.least_parts, math.ceil(min(spin * tick.dt / _WHIRL_TURN, _PARTS_FOR_WHIRL)))


@lean
def _want_parts(pool: Pool, tick: Tick) -> bool:
    """Ask for more parts for bodies that turn too far in one. True if any body wants more than it has."""
    wants_more = False
    for index in range(len(pool.bodies)):
        body = pool.bodies[index]
        if body.role != AWAKE:
            continue
        spin = 0.0
        for link in range(body.link, body.link + body.links):
            spin = max(spin, length(vector(pool.links[link].twist)))
        needed = spin * tick.dt / body.largest_turn
        if needed > body.parts * (1 if body.is_new and not body.part else 2):
            body.least_parts = max(body.least_parts, math.ceil(min(needed, MOST_PARTS)))
        if not needed <= 2 * MOST_PARTS and body.parts == MOST_PARTS:
            body.fault = TOO_FAST
        wants_more = wants_more or body.least_parts > body.parts
    return wants_more


@allocating
def _form_islands(pool: Pool, pairs: Array) -> None:
    """Wake each island that has a reason to, and restart those of its bodies that are out of step with the rest."""
    bodies, parents = pool.bodies, np.arange(len(pool.bodies))
    for index in range(len(pairs)):
        pair = pairs[index]
        a, b = pool.shapes[pair.first].body, pool.shapes[pair.second].body
        first, second = bodies[a], bodies[b]
        if first.role >= ASLEEP and second.role >= ASLEEP:
            union(parents, a, b)
        elif first.is_moving or first.is_edited or second.is_moving or second.is_edited:
            wake(first)
            wake(second)
    table = np.zeros((3, len(bodies)), np.int64)
    parts, is_awake, is_ragged = table[0], table[1], table[2]
    for index in range(len(bodies)):
        body = bodies[index]
        body.island = island = find_root(parents, index)
        parts[island] = max(parts[island], body.least_parts, body.parts)
        is_awake[island] |= body.role == AWAKE or (body.role == ASLEEP and body.still_time < SLEEP_TIME)
        is_ragged[island] |= body.part != bodies[island].part
    for index in range(len(bodies)):
        body = bodies[index]
        island = body.island
        if is_awake[island] and (
            body.role == ASLEEP or body.parts != parts[island] or (is_ragged[island] and body.part)
        ):
            body.role, body.parts, body.task = AWAKE, parts[island], RESTART
    for index in range(len(pairs)):
        for side in (pairs[index].first, pairs[index].second):
            body = bodies[pool.shapes[side].body]
            if body.task == RESTART and body.passes + body.part:
                pairs[index].is_unmeasured = True


@lean_inlined
def path_of(pool: Pool, shape: Record) -> tuple[Vector, Vector]:
    """The move and turn that a solve can change."""
    link = pool.links[shape.link]
    if pool.bodies[shape.body].role == AWAKE:
        return vector(link.move), vector(link.turn)
    return (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)


@lean_inlined
def _has_strayed(pool: Pool, pair: Record, tolerance: float) -> bool:
    """Whether a pair's path is so far from the one that was searched that its contacts may not keep it apart."""
    first, second = pool.shapes[pair.first], pool.shapes[pair.second]
    (first_move, first_turn), (second_move, second_turn) = path_of(pool, first), path_of(pool, second)
    swing = first.radius * length(minus(first_turn, vector(pair.first_turn)))
    swing += second.radius * length(minus(second_turn, vector(pair.second_turn)))
    stray = length(minus(minus(first_move, second_move), vector(pair.move))) + swing
    if pair.is_provisional or stray > pair.margin:
        return True
    return pair.count > 0 and swing > 2 * tolerance * OVERLAP_TOLERANCE * min(first.size, second.size)


@lean_inlined
def _open(pool: Pool, pair: Record, contacts: Array, tick: Tick) -> None:
    """Ready a pair for a new part."""
    first, second = pool.shapes[pair.first], pool.shapes[pair.second]
    size, mass = min(first.size, second.size), math.inf
    slop = SLOP * size
    for side in (first.body, second.body):
        mass = min(mass, pool.bodies[side].mass) if pool.bodies[side].role == AWAKE else mass
        if pool.bodies[side].is_placed and not pool.bodies[side].part:
            pair.is_placed = pair.is_unmeasured = True
    if pair.is_ignored or pair.allowance > slop:
        pair.is_unmeasured = True
    pair.allowance = min(pair.depth, max(pair.allowance, min(_KEPT_OVERLAP * pair.depth, slop / 2)))
    pair.is_opening, pair.depth = True, 0.0
    least = mass * (_LEAST_LOAD * length(tick.gravity) + SPEED_TOLERANCE * math.sqrt(size) / tick.dt)
    for at in range(pair.start, pair.start + pair.count):
        contacts[at].was_loaded = length(vector(contacts[at].force)) * pair.count > least


@allocating
def _review(pool: Pool, found: Pairs, tick: Tick) -> tuple[int, bool]:
    """Mark the pairs to search, and send islands with none on to their next part.

    Gives the count of those pairs, and whether any body still has something to do.
    """
    bodies, count = pool.bodies, 0
    is_waiting, is_busy = np.zeros(len(bodies), np.bool_), np.zeros(len(bodies), np.bool_)
    for index in range(len(bodies)):
        if bodies[index].role == AWAKE:
            is_waiting[bodies[index].island] |= bodies[index].task != NO_TASK
            is_busy[bodies[index].island] |= bodies[index].is_new
    for index in range(len(found.pairs)):
        pair = found.pairs[index]
        first, second = bodies[pool.shapes[pair.first].body], bodies[pool.shapes[pair.second].body]
        body = first if first.role == AWAKE else second
        if body.role != AWAKE or is_waiting[body.island]:
            continue
        if first.is_new or second.is_new or pair.is_opening:
            _open(pool, pair, found.contacts, tick)
        if pair.is_opening or (not pair.is_ignored and _has_strayed(pool, pair, tick.tolerance)):
            pair.is_stale, is_busy[body.island], count = True, True, count + 1
    goes_on = False
    for index in range(len(bodies)):
        body = bodies[index]
        if body.role == AWAKE:
            body.is_waiting = is_waiting[body.island]
            if not (body.is_waiting or is_busy[body.island]) and body.part + 1 < body.parts:
                body.task = NEXT_PART
            goes_on = goes_on or body.task != NO_TASK or is_busy[body.island]
    return count, goes_on


@allocating
def plan(pool: Pool, found: Pairs, solids: Solids, filters: Filters, tick: Tick, begins: bool) -> tuple[int, Pairs]:
    """After bodies have moved. Gives the count of pairs to search or one of the negative codes, and the pairs."""
    for index in range(len(pool.bodies) if begins else 0):
        body = pool.bodies[index]
        if body.role == PRESCRIBED and body.links:
            body.is_moving = length(vector(body.carried)) + length(vector(body.move)) > 0
    has_grown = grow_boxes(pool, solids, begins)
    if has_grown:
        found = carry_over(pool, found, overlapping_pairs(pool, filters))
    if begins:
        _resolve_whirls(pool, found.pairs, solids, tick)
    if _want_parts(pool, tick) or has_grown:
        _form_islands(pool, found.pairs)
    count, goes_on = _review(pool, found, tick)
    if goes_on:
        return count, found
    is_faulty, is_at_rest = end_tick(pool, found.pairs, tick)
    return FAULTY if is_faulty else AT_REST if is_at_rest else FINISHED, found


@lean
def _group(labels: Array, starts: Array, items: Array) -> None:
    """List the items by label, leaving out those whose label is negative. `starts` is two longer than the labels."""
    for k in range(len(starts)):
        starts[k] = 0
    for label in labels:
        if label >= 0:
            starts[label + 2] += 1
    for k in range(2, len(starts)):
        starts[k] += starts[k - 1]
    for item in range(len(labels)):
        if labels[item] >= 0:
            items[starts[labels[item] + 1]] = item
            starts[labels[item] + 1] += 1


@allocating
def find_clusters(pool: Pool, pairs: Array, out: Clusters) -> int:
    """List the clusters that have a new body or new contacts, and give their count."""
    bodies, parents = pool.bodies, np.arange(len(pool.bodies))
    owners, is_unsolved = np.full(len(pairs), -1), np.zeros(len(bodies), np.bool_)
    for index in range(len(pairs)):
        pair = pairs[index]
        a, b = pool.shapes[pair.first].body, pool.shapes[pair.second].body
        owner = a if bodies[a].role == AWAKE else b
        if pair.count and bodies[owner].role == AWAKE:
            owners[index] = owner
            union(parents, owner, b if bodies[b].role == AWAKE else a)
        if pair.is_unsolved and bodies[owner].passes >= _MOST_PASSES:
            body, pair.is_unmeasured, pair.is_provisional = bodies[owner], True, False
            body.fault = UNCONVERGED if body.parts >= _PARTS_FOR_PASSES else body.fault
            body.least_parts = max(body.least_parts, min(4 * body.parts, _PARTS_FOR_PASSES))
        elif pair.is_unsolved:
            is_unsolved[owner] = True
        pair.is_unsolved = False
    for index in range(len(bodies)):
        body = bodies[index]
        if body.role == AWAKE and not body.is_waiting and (body.is_new or is_unsolved[index]):
            is_unsolved[find_root(parents, index)], body.is_new = True, False
    labels, count = np.full(len(bodies), -1), 0
    for index in range(len(bodies)):
        root = find_root(parents, index)
        if root < index:
            labels[index] = labels[root]
        elif is_unsolved[index]:
            labels[index], count = count, count + 1
    for index in range(len(pairs)):
        owners[index] = labels[owners[index]] if owners[index] >= 0 else -1
    _group(labels, out.member_starts[: count + 2], out.members)
    _group(owners, out.pair_starts[: count + 2], out.pairs)
    return count
