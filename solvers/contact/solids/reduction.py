"""Thins contacts to a few for each direction of the normal: the deepest, and those that span the widest outline."""

import numpy as np

from ...core.checks import Array
from ...geometry.queries.bvh_kernels import vector_at
from ...kernels.jit import lean, lean_inlined
from ...kernels.vector import Vector, cross, dot, length, minus, plus_times, unit
from .arrays import CONTACT_WIDTH, END_GAP, GAP, MARKS, MEMBERS, MOST_CONTACTS, NORMAL, OUTLINE, POINT_A, Scratch
from .query import FAR

_UNSEEN, _DROPPED, _KEPT = 0, 1, 2
_WIDE_TILT, _SLIGHT_TILT = 0.3, 2e-3  # In rad: the outlines are of the points that would bear at these tilts.
_MOST_OUTLINE = 6
_BULGE = 0.2  # Of the outline's width: what a fifth or sixth point must add.
_SKEW = 0.01  # Favours one side a little, so that rounding does not choose among the corners of a regular polygon.
_MOST_IN_A_GROUP = 2 * _MOST_OUTLINE + 2


@lean
def _keep_outline(contacts: Array, indices: Array, members: int, normal: Vector, tilt: float, tolerance: float) -> None:
    """Grows a convex outline by the point that stands out farthest, less what its gap costs."""
    skew = (0.81, 0.47, 0.35) if abs(dot((0.81, 0.47, 0.35), normal)) < 0.9 else (-0.47, 0.81, 0.35)
    skew = plus_times(skew, -dot(skew, normal), normal)
    origin = vector_at(contacts, indices[MEMBERS, 0], POINT_A)
    width = 0.0
    for size in range(_MOST_OUTLINE):
        least = tolerance if size < 4 else _BULGE * width
        chosen, place, farthest = -1, 0, 0.0
        best = 0.0 if size and tilt < _WIDE_TILT else -FAR
        for side in range(max(size, 1)):
            start = indices[OUTLINE, side] if size else indices[MEMBERS, 0]
            end = indices[OUTLINE, (side + 1) % size] if size else start
            corner = vector_at(contacts, start, POINT_A)
            edge = minus(vector_at(contacts, end, POINT_A), corner)
            outward, squared = unit(cross(edge, normal)), max(dot(edge, edge), 1e-300)
            for member in range(members):
                index = indices[MEMBERS, member]
                point = vector_at(contacts, index, POINT_A)
                offset = minus(point, corner)
                out = length(cross(offset, normal)) if size == 1 else dot(offset, outward)
                if size and out <= least:
                    continue
                along = min(max(dot(offset, edge) / squared, 0.0), 1.0)
                above = contacts[index, GAP] - (1 - along) * contacts[start, GAP] - along * contacts[end, GAP]
                leaning = dot(offset, skew) * _SKEW if size else dot(minus(point, origin), skew)
                score = tilt * (out + leaning) - above
                if score > best + 1e-6 * tolerance:
                    chosen, place, farthest, best = index, min(side + 1, size), out, score
        if chosen < 0:
            break
        for later in range(size, place, -1):
            indices[OUTLINE, later] = indices[OUTLINE, later - 1]
        indices[OUTLINE, place], indices[MARKS, chosen] = chosen, _KEPT
        width = max(width, farthest)


@lean_inlined
def _keep_deepest(contacts: Array, indices: Array, members: int, column: int, tolerance: float) -> None:
    deepest, kept = indices[MEMBERS, 0], FAR
    for member in range(members):
        index = indices[MEMBERS, member]
        if contacts[index, column] < contacts[deepest, column]:
            deepest = index
        if indices[MARKS, index] == _KEPT:
            kept = min(kept, contacts[index, column])
    if contacts[deepest, column] < kept - 0.1 * tolerance:
        indices[MARKS, deepest] = _KEPT


@lean
def reduce_contacts(scratch: Scratch, count: int, alike: float, tolerance: float) -> int:
    """Keeps at most MOST_CONTACTS, the nearest first served, and gives their count.

    Normals within the cosine `alike` form a group.
    """
    contacts, indices = scratch.contacts, scratch.indices
    for index in range(count):
        indices[MARKS, index] = _UNSEEN
    total = 0
    while total + _MOST_IN_A_GROUP <= MOST_CONTACTS:
        seed, lowest = -1, FAR
        for index in range(count):
            gap = min(contacts[index, GAP], contacts[index, END_GAP])
            if indices[MARKS, index] == _UNSEEN and gap < lowest - 0.01 * tolerance:
                seed, lowest = index, gap
        if seed < 0:
            break
        normal, members, highest = vector_at(contacts, seed, NORMAL), np.int64(0), -FAR
        for index in range(count):
            is_alike = index == seed or dot(vector_at(contacts, index, NORMAL), normal) >= alike
            if indices[MARKS, index] == _UNSEEN and is_alike:
                indices[MARKS, index], indices[MEMBERS, members] = _DROPPED, index
                members, highest = members + 1, max(highest, contacts[index, GAP])
        for again in range(1 if highest < contacts[seed, GAP] + 0.1 * tolerance else 2):
            _keep_outline(contacts, indices, members, normal, _SLIGHT_TILT if again else _WIDE_TILT, tolerance)
        for column in (GAP, END_GAP):
            _keep_deepest(contacts, indices, members, column, tolerance)
        for member in range(members):
            total += indices[MARKS, indices[MEMBERS, member]] == _KEPT
    total = 0
    for index in range(count):
        if indices[MARKS, index] == _KEPT:
            for column in range(CONTACT_WIDTH):
                contacts[total, column] = contacts[index, column]
            scratch.keys[total] = scratch.keys[index]
            total += 1
    return total
