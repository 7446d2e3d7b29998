"""The gaps that open between the particles of a thick liquid, where it is stretched thinner than they can sample.

Particles that are close together make a group. The links are a minimum spanning forest of the groups (Borůvka 1926):
the fewest and shortest that make each piece of the liquid whole. Everything is in cells.
"""

import numpy as np

from ....core.checks import Array
from ....geometry.block_table import BlockTable, find_block, insert_block, new_table
from ....geometry.counting_sort import claim_slot, prefix_sum, reserve_slots
from ....geometry.union_find import find_root, union
from ....kernels.jit import kernel, lean_inlined, lean_kernel
from ....kernels.simd import peek
from ..particles import VELOCITY, LiquidParticles

REACH = 3.0
"""A thread has broken where its particles are further apart than this. The grid does not join them either."""

SPARSE = 0.4
"""A particle in a smaller fluid fraction than this is not part of a body that the grid resolves."""

_BURIED = 0.9  # The fraction in which a particle is too deep to be the nearest to another group.
_BIN = 1.5


def find_links(particles: LiquidParticles, gap: float) -> Array:
    """(k, 2) int64 pairs of particles, from `gap` to `REACH` apart. At least one of each pair is sparse."""
    outer = np.empty(len(particles), np.int64)
    outer = outer[: _list_outer(particles.data, outer)]
    if not len(outer):
        return np.zeros((0, 2), np.int64)
    points = np.column_stack([particles.positions[outer], particles.data[VELOCITY, outer, 3]])
    return outer[_spanning_links(points, new_table(len(points)), gap)]


@lean_kernel
def _list_outer(particles: Array, found: Array) -> int:
    """List those that are not buried, and return their count; or 0, if none is sparse."""
    count, least = 0, 1.0
    for index in range(len(found)):
        fraction = peek(particles, 4 * (VELOCITY * particles.shape[1] + index) + 3)
        if fraction < _BURIED:
            found[count], least = index, min(least, fraction)
            count += 1
    return count if least < SPARSE else 0


@lean_inlined
def _squared_distance(points: Array, first: int, second: int) -> float:
    x, y = points[first, 0] - points[second, 0], points[first, 1] - points[second, 1]
    z = points[first, 2] - points[second, 2]
    return x * x + y * y + z * z


@lean_inlined
def _bin_beside(table: BlockTable, home: int, which: int, width: int) -> int:
    """One of the bins in a cube, `width` across, round the bin `home`; or -1."""
    x, y, z = which % width - width // 2, which // width % width - width // 2, which // width**2 - width // 2
    return find_block(table, table.blocks[home, 0] + x, table.blocks[home, 1] + y, table.blocks[home, 2] + z)


@kernel
def _spanning_links(unsorted: Array, table: BlockTable, gap: float) -> Array:
    """`unsorted` is (n, 4): positions and fractions. `table` is empty.

    Bin b has its dense points from offsets[2b], and then its sparse ones from offsets[2b + 1].
    """
    count = len(unsorted)
    keys, offsets, order = np.empty(count, np.int64), np.zeros(2 * count + 2, np.int64), np.empty(count, np.int64)
    for index in range(count):
        x, y, z = int(unsorted[index, 0] / _BIN), int(unsorted[index, 1] / _BIN), int(unsorted[index, 2] / _BIN)
        keys[index] = 2 * insert_block(table, x, y, z) + (unsorted[index, 3] < SPARSE)
        reserve_slots(offsets, keys[index], 1)
    prefix_sum(offsets)
    points, groups = np.empty_like(unsorted), np.empty(count, np.int64)
    for index in range(count):
        slot = claim_slot(offsets, keys[index])
        order[slot], groups[slot] = index, slot
        for column in range(4):
            points[slot, column] = unsorted[index, column]
    _group(points, table, offsets, gap, groups)
    # In each round, every group takes its shortest link.
    links, found = np.empty((count, 2), np.int64), 0
    nearest, lengths = np.empty((count, 2), np.int64), np.empty(count, np.float32)
    while True:
        _find_nearest(points, table, offsets, groups, nearest, lengths)
        before = found
        for group in range(count):
            first, second = nearest[group, 0], nearest[group, 1]
            if lengths[group] < REACH**2 and find_root(groups, first) != find_root(groups, second):
                union(groups, first, second)
                links[found, 0], links[found, 1] = order[first], order[second]
                found += 1
        if found == before:
            return links[:found]


@lean_inlined
def _unite_near(points: Array, firsts: range, seconds: range, limit: float, once: bool, groups: Array) -> None:
    for first in firsts:
        for second in seconds:
            if _squared_distance(points, first, second) < limit * limit:
                union(groups, first, second)
                if once:
                    return


@lean_kernel
def _group(points: Array, table: BlockTable, offsets: Array, gap: float, groups: Array) -> None:
    """Unite the points that are within `gap`. Dense ones have buried ones between them, so may be a bin apart."""
    for home in range(table.size[0]):
        for index in range(offsets[2 * home] + 1, offsets[2 * home + 1]):
            union(groups, index - 1, index)
        dense, sparse = (
            range(offsets[2 * home], offsets[2 * home + 1]),
            range(offsets[2 * home + 1], offsets[2 * home + 2]),
        )
        for which in range(27 if offsets[2 * home + 2] > offsets[2 * home + 1] else 13):
            other = _bin_beside(table, home, which, 3)
            if other >= 0:
                _unite_near(points, sparse, range(offsets[2 * other], offsets[2 * other + 2]), gap, False, groups)
                if which < 13:
                    _unite_near(points, dense, range(offsets[2 * other], offsets[2 * other + 1]), _BIN, True, groups)


@lean_kernel
def _find_nearest(
    points: Array, table: BlockTable, offsets: Array, groups: Array, nearest: Array, lengths: Array
) -> None:
    """For each group's root, its shortest link to another group that has a sparse end, and its squared length."""
    lengths[:] = 0
    largest = 0
    for index in range(len(points)):
        groups[index] = find_root(groups, index)
        lengths[groups[index]] += 1
        largest = groups[index] if lengths[groups[index]] > lengths[largest] else largest
    lengths[:] = REACH**2
    # Every link has an end outside the largest group, so that one need not look.
    for home in range(table.size[0]):
        looks = False
        for first in range(offsets[2 * home], offsets[2 * home + 2]):
            looks |= groups[first] != largest
        for which in range(125 if looks else 0):
            other = _bin_beside(table, home, which, 5)
            for first in range(offsets[2 * home], offsets[2 * home + 2] if other >= 0 else 0):
                own, is_dense = groups[first], first < offsets[2 * home + 1]
                for second in range(offsets[2 * other + is_dense], offsets[2 * other + 2] if own != largest else 0):
                    if groups[second] != own:
                        length = _squared_distance(points, first, second)
                        if length < lengths[own]:
                            lengths[own], nearest[own, 0], nearest[own, 1] = length, first, second
