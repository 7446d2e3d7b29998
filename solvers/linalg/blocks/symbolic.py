"""The symbolic factorisation: which fronts there are, what each touches, and the memory and work that they take."""

import numpy as np

from ...core.checks import Array
from ...geometry.counting_sort import claim_slot, prefix_sum, reserve_slots
from ...kernels.jit import kernel, lean, lean_kernel
from . import layout
from .layout import (
    BORDER,
    BORDER_START,
    ENTRY_START,
    ENTRY_STOP,
    FIRST,
    FLOPS,
    FRONT_COLUMNS,
    PANEL_START,
    PARENT,
    PIVOTS,
    STACK_START,
    START,
    Structure,
)
from .ordering import dissect


@lean
def _sort_by_row(pairs: Array, ranks: Array, starts: Array, rows: Array) -> None:
    """The lower triangle by rank: for each entry, 2 · pair + whether it is transposed, and its column."""
    for k in range(len(pairs)):
        a, b = ranks[np.uint32(pairs[k, 0])], ranks[np.uint32(pairs[k, 1])]
        reserve_slots(starts, b if a < b else a, np.int64(1))
    prefix_sum(starts)
    for k in range(len(pairs)):
        a, b = ranks[np.uint32(pairs[k, 0])], ranks[np.uint32(pairs[k, 1])]
        slot = claim_slot(starts, b if a < b else a)
        rows[slot, 0], rows[slot, 1] = 2 * k + (a < b), a if a < b else b


@lean
def _trace_rows(starts: Array, rows: Array, owners: Array, latest: Array, into: Structure) -> None:
    """A row is in the border of every front on the way from one of its entries up to its own front (Liu 1986).

    Counts borders and entries, and lists them too if `into` has room. `latest` is each front's last row and its place.
    """
    fronts, listing = into.fronts, len(into.entries) > 0
    for front in range(len(fronts)):
        fronts[front, BORDER], fronts[front, ENTRY_STOP] = 0, fronts[front, ENTRY_START]
    for row in range(len(owners)):
        own = owners[row]
        latest[own, 0], latest[own, 1] = row, row - fronts[own, START]
        for slot in range(starts[row], starts[row + 1]):
            front = holder = owners[rows[slot, 1]]
            while latest[front, 0] != row:
                parent, border = np.uint32(fronts[front, PARENT]), fronts[front, BORDER]
                latest[front, 0], latest[front, 1] = row, fronts[front, PIVOTS] + border
                fronts[front, BORDER] = border + 1
                if listing:
                    at, appended = fronts[front, BORDER_START] + border, fronts[parent, PIVOTS] + fronts[parent, BORDER]
                    into.borders[at] = row
                    into.places[at] = np.int64(latest[parent, 1]) if latest[parent, 0] == row else appended
                front = parent  # type: ignore[assignment]
            entry = np.uint32(fronts[holder, ENTRY_STOP])
            fronts[holder, ENTRY_STOP] += 1
            if listing:
                into.entries[entry, 0], into.entries[entry, 1] = rows[slot, 0], row
                into.entries[entry, 2], into.entries[entry, 3] = rows[slot, 1], latest[holder, 1]


@lean
def _measure(fronts: Array) -> tuple[int, int, int, int]:
    """Turns counts into starts. Gives the flops, the sizes of the borders and of the panels, and the tallest front."""
    flops = borders = entries = panels = tallest = 0
    for front in range(len(fronts)):
        nodes = fronts[front, PIVOTS] + fronts[front, BORDER]
        fronts[front, BORDER_START], fronts[front, ENTRY_START], fronts[front, PANEL_START] = borders, entries, panels
        borders, entries = borders + fronts[front, BORDER], entries + fronts[front, ENTRY_STOP]
        for pivot in range(fronts[front, PIVOTS]):
            first, last = layout.quads_of(pivot, nodes)
            panels += layout.DIAGONAL + layout.QUAD * (last - first)
            fronts[front, FLOPS] += 27 * (nodes - pivot) * (nodes - pivot - 1) + 14
        flops, tallest = flops + fronts[front, FLOPS], nodes if nodes > tallest else tallest
    return flops, borders, panels, tallest


@lean_kernel
def stack_fronts(fronts: Array, first: int, last: int, bottom: int, floors: Array) -> int:
    """Gives the fronts of whole subtrees their places on the stack, from `bottom` up, and returns the top.

    A front takes its memory once its first child is done. `floors` is (f,) scratch: the least that a subtree may use.
    """
    top = bottom
    for front in range(last - 1, first - 1, -1):
        parent = fronts[front, PARENT]
        size = layout.tile_start(layout.tile_count(fronts[front, PIVOTS] + fronts[front, BORDER]))
        floor = start = bottom
        if 0 <= parent < last:
            parents_size = layout.tile_start(layout.tile_count(fronts[parent, PIVOTS] + fronts[parent, BORDER]))
            floor = start = fronts[parent, STACK_START] + parents_size
            if fronts[front, FIRST] == fronts[parent, FIRST]:
                floor = floors[parent]
                start = floor if floor + size <= fronts[parent, STACK_START] else start
        fronts[front, STACK_START], floors[front] = start, floor
        top = start + size if start + size > top else top
    return top


@kernel
def find_structure(order: Array, tree: Array, pairs: Array) -> Structure:
    """From what `ordering.dissect` gave for these pairs."""
    count, front_count = len(order), len(tree)
    fronts = np.zeros((front_count, FRONT_COLUMNS), np.int64)
    ranks, owners = np.zeros(count, np.uint32), np.zeros(count, np.uint32)
    for front in range(front_count):
        row = front_count - 1 - front
        fronts[front, START], fronts[front, PIVOTS], fronts[front, FIRST] = tree[row, 0], tree[row, 1], front
        fronts[front, PARENT] = front_count - 1 - tree[row, 2] if tree[row, 2] >= 0 else -1
        for rank in range(tree[row, 0], tree[row, 0] + tree[row, 1]):
            ranks[order[rank]], owners[rank] = rank, front
    for front in range(front_count):
        parent = fronts[front, PARENT]
        if parent >= 0 and fronts[front, FIRST] < fronts[parent, FIRST]:
            fronts[parent, FIRST] = fronts[front, FIRST]

    starts, rows = np.zeros(count + 2, np.uint32), np.empty((len(pairs), 2), np.uint32)
    _sort_by_row(pairs, ranks, starts, rows)
    latest, nothing = np.empty((front_count, 2), np.uint32), ranks[:0]
    zero = len(nothing)
    _trace_rows(
        starts, rows, owners, latest, Structure(order, fronts, nothing, nothing, rows[:0], zero, zero, zero, zero)
    )
    flops, border_size, panel_size, tallest = _measure(fronts)
    stack_size = stack_fronts(fronts, zero, front_count, zero, np.empty(front_count, np.int64))
    borders, places = np.zeros(border_size, np.uint32), np.zeros(border_size, np.uint32)
    entries = np.empty((len(pairs), 4), np.uint32)
    structure = Structure(order, fronts, borders, places, entries, flops, panel_size, stack_size, tallest)
    _trace_rows(starts, rows, owners, latest, structure)
    return structure


@kernel
def analyse(points: Array, pairs: Array) -> Structure:
    """Both steps, for other kernels. Python calls them in turn, which compiles faster.

    It takes (n, 3) float64 points that guide the ordering, and (p, 2) int64 pairs of nodes below n.
    """
    order, tree = dissect(points, pairs)
    return find_structure(order, tree, pairs)
