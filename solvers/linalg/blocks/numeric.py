"""The multifrontal factorisation (Duff and Reid 1983). Each front is assembled, eliminated, stored, and sent on."""

import math

import numpy as np

from ...core.checks import Array
from ...kernels import simd
from ...kernels.jit import kernel, lean_inlined, lean_kernel
from . import layout
from .elimination import eliminate, load_diagonal
from .layout import (
    BORDER,
    BORDER_START,
    ENTRY_START,
    ENTRY_STOP,
    FIRST,
    PANEL_START,
    PARENT,
    PIVOTS,
    STACK_START,
    START,
    TILE_ROWS,
    Factor,
    Structure,
)


@kernel
def allocate(structure: Structure) -> Factor:
    rows = 3 * len(structure.order)
    panels, stack = np.empty(structure.panel_size, np.float32), np.empty(structure.stack_size)
    return Factor(panels, stack, np.empty(rows), np.empty(rows), np.empty(3 * structure.tallest + 4))


@lean_kernel
def set_scales(structure: Structure, scales: Array, diagonal: Array, blocks: Array) -> None:
    """The factors on rows and columns that make the diagonal 1. An empty row gets 0, and so solves to 0."""
    entries = structure.entries
    for rank in range(len(structure.order)):
        for axis in range(3):
            scales[3 * rank + axis] = diagonal[structure.order[rank], axis, axis]
    for entry in range(len(entries)):
        if entries[entry, 1] == entries[entry, 2]:
            for axis in range(3):
                scales[3 * entries[entry, 1] + axis] += 2.0 * blocks[entries[entry, 0] >> 1, axis, axis]
    for row in range(len(scales)):
        scales[row] = 1.0 / math.sqrt(scales[row]) if scales[row] > 1e-290 else 0.0


@lean_inlined
def _clear(fronts: Array, stack: Array, front: int) -> None:
    start, size = fronts[front, STACK_START], layout.tile_count(fronts[front, PIVOTS] + fronts[front, BORDER])
    for at in range(layout.tile_start(size)):
        simd.poke(stack, start + at, 0.0)


@lean_inlined
def _add_block(factor: Factor, at: int, source: Array, index: int, transposed: int, row: int, column: int) -> None:
    down, across, peek, scales, stack = 3 - 2 * transposed, 1 + 2 * transposed, simd.peek, factor.scales, factor.stack
    upper_scales, last_scale = simd.load(scales, 3 * row, 2), peek(scales, 3 * row + 2)
    for c in range(3):
        first, to, scale = 9 * index + across * c, at + TILE_ROWS * c, peek(scales, 3 * column + c)
        upper, last = simd.pack((peek(source, first), peek(source, first + down))), peek(source, first + 2 * down)
        simd.store(stack, to, simd.load(stack, to, 2) + upper * upper_scales * scale)
        simd.poke(stack, to + 2, peek(stack, to + 2) + last * last_scale * scale)


@lean_kernel
def assemble(structure: Structure, factor: Factor, front: int, diagonal: Array, blocks: Array) -> None:
    """Adds the matrix's own entries to what a front's children sent."""
    fronts, entries = structure.fronts, structure.entries
    if fronts[front, FIRST] == front:
        _clear(fronts, factor.stack, front)
    base, start = fronts[front, STACK_START], fronts[front, START]
    for rank in range(start, start + fronts[front, PIVOTS]):
        at = base + layout.row_start(rank - start) + 3 * TILE_ROWS * (rank - start)
        _add_block(factor, at, diagonal, np.int64(structure.order[rank]), np.int64(0), rank, rank)
    for entry in range(fronts[front, ENTRY_START], fronts[front, ENTRY_STOP]):
        code, row, column = np.int64(entries[entry, 0]), np.int64(entries[entry, 1]), np.int64(entries[entry, 2])
        at = base + layout.row_start(np.int64(entries[entry, 3])) + 3 * TILE_ROWS * (column - start)
        _add_block(factor, at, blocks, code >> 1, code & 1, row, column)
        if row == column:
            _add_block(factor, at, blocks, code >> 1, np.int64(1), row, column)


@lean_kernel
def store_panel(fronts: Array, factor: Factor, front: int) -> None:
    stack, panels = factor.stack, factor.panels
    base, to, nodes = (
        fronts[front, STACK_START],
        fronts[front, PANEL_START],
        fronts[front, PIVOTS] + fronts[front, BORDER],
    )
    for pivot in range(fronts[front, PIVOTS]):
        column = base + 3 * TILE_ROWS * pivot
        a, b, c, ba, ca, cb = load_diagonal(stack, column + layout.row_start(pivot))
        simd.store(panels, to, simd.convert(simd.pack((a, b, c, ba, ca, cb, 0.0, 0.0)), panels))
        to += layout.DIAGONAL
        first, last = layout.quads_of(pivot, nodes)
        tile, part = first // 3, first % 3
        is_below = simd.pack((0.0, 1.0, 2.0, 3.0)) >= 3 * pivot + 3 - 4 * first
        for _ in range(last - first):
            at = column + layout.tile_start(tile) + 4 * part
            for axis in range(3):
                rows = simd.select(is_below, simd.load(stack, at + TILE_ROWS * axis, 4), 0.0)
                simd.store(panels, to + 4 * axis, simd.convert(rows, panels))
            is_below = simd.pack((0.0, 1.0, 2.0, 3.0)) >= 0.0
            to, tile, part = to + layout.QUAD, tile + (part == 2), 0 if part == 2 else part + 1


@lean_kernel
def send_to_parent(structure: Structure, stack: Array, front: int) -> None:
    """Adds a front's Schur complement to its parent, if it has one: the extend-add."""
    fronts, places = structure.fronts, structure.places
    parent, pivots, first = fronts[front, PARENT], fronts[front, PIVOTS], fronts[front, BORDER_START]
    if parent < 0:
        return
    if fronts[front, FIRST] == fronts[parent, FIRST]:
        _clear(fronts, stack, parent)
    for i in range(fronts[front, BORDER]):
        source = fronts[front, STACK_START] + layout.row_start(pivots + i) + 3 * TILE_ROWS * pivots
        target = fronts[parent, STACK_START] + layout.row_start(np.int64(places[first + i]))
        for j in range(i + 1):
            at, to = source + 3 * TILE_ROWS * j, target + 3 * TILE_ROWS * simd.peek(places, first + j)
            for k in range(0, 3 * TILE_ROWS, TILE_ROWS):
                simd.store(stack, to + k, simd.load(stack, to + k, 2) + simd.load(stack, at + k, 2))
                simd.store(stack, to + k + 2, simd.load(stack, to + k + 2, 1) + simd.load(stack, at + k + 2, 1))


@lean_kernel
def factor_fronts(first: int, last: int, structure: Structure, factor: Factor, diagonal: Array, blocks: Array) -> None:
    """Factors these fronts in turn. The last is not sent to its parent, so a subtree writes to nothing outside it."""
    fronts, zero = structure.fronts, np.int64(0)
    for front in range(first, last):
        pivots, nodes = fronts[front, PIVOTS], fronts[front, PIVOTS] + fronts[front, BORDER]
        assemble(structure, factor, front, diagonal, blocks)
        eliminate(zero, layout.tile_count(nodes), factor.stack, fronts[front, STACK_START], pivots, zero, nodes)
        store_panel(fronts, factor, front)
        if front + 1 < last:
            send_to_parent(structure, factor.stack, front)


@lean_kernel
def factorise(structure: Structure, factor: Factor, diagonal: Array, blocks: Array) -> None:
    """The whole factorisation, for other kernels: (n, 3, 3) `diagonal`, and (p, 3, 3) `blocks` at the pairs."""
    set_scales(structure, factor.scales, diagonal, blocks)
    factor_fronts(np.int64(0), len(structure.fronts), structure, factor, diagonal, blocks)
