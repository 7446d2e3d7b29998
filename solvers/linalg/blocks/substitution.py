"""Forward and back substitution. The panels are float32 and the arithmetic float64, so a solve is linear."""

from typing import Any, NamedTuple

import numpy as np

from ...core.checks import Array
from ...kernels import simd
from ...kernels.jit import lean, lean_inlined, lean_kernel
from ...kernels.simd import peek, poke
from .layout import BORDER, BORDER_START, DIAGONAL, PANEL_START, PIVOTS, QUAD, START, Factor, Structure, quads_of


@lean_inlined
def _four(factor: Factor, at: int) -> Any:
    return simd.convert(simd.load(factor.panels, at, 4), factor.local)


@lean_inlined
def _node(values: Array, node: int) -> Any:
    return peek(values, 3 * node), peek(values, 3 * node + 1), peek(values, 3 * node + 2)


@lean_inlined
def _set_node(values: Array, node: int, x: float, y: float, z: float) -> None:
    poke(values, 3 * node, x)
    poke(values, 3 * node + 1, y)
    poke(values, 3 * node + 2, z)


@lean_inlined
def _gather(structure: Structure, factor: Factor, front: int) -> None:
    fronts, local = structure.fronts, factor.local
    start, pivots, first = fronts[front, START], fronts[front, PIVOTS], fronts[front, BORDER_START]
    nodes = pivots + fronts[front, BORDER]
    for place in range(nodes):
        rank = start + place if place < pivots else peek(structure.borders, first + place - pivots) + 0
        x, y, z = _node(factor.vector, rank)
        _set_node(local, place, x, y, z)
    _set_node(local, nodes, 0.0, 0.0, 0.0)


@lean_inlined
def _forward(structure: Structure, factor: Factor, front: int) -> None:
    fronts, panels, local = structure.fronts, factor.panels, factor.local
    at, pivots, border = fronts[front, PANEL_START], fronts[front, PIVOTS], fronts[front, BORDER]
    for pivot in range(pivots):
        x, y, z = _node(local, pivot)
        x *= peek(panels, at)
        y = (y - peek(panels, at + 3) * x) * peek(panels, at + 1)
        z = (z - peek(panels, at + 4) * x - peek(panels, at + 5) * y) * peek(panels, at + 2)
        _set_node(factor.vector, fronts[front, START] + pivot, x, y, z)
        at += DIAGONAL
        first, last = quads_of(pivot, pivots + border)
        for quad in range(first, last):
            rows = simd.load(local, 4 * quad, 4) - _four(factor, at) * x
            simd.store(local, 4 * quad, rows - _four(factor, at + 4) * y - _four(factor, at + 8) * z)
            at += QUAD
    for k in range(border):
        x, y, z = _node(local, pivots + k)
        _set_node(factor.vector, peek(structure.borders, fronts[front, BORDER_START] + k) + 0, x, y, z)


@lean_inlined
def _backward(fronts: Array, factor: Factor, front: int, at: int) -> None:
    """`at` is the end of the front's panel."""
    panels, local, pivots = factor.panels, factor.local, fronts[front, PIVOTS]
    for pivot in range(pivots - 1, -1, -1):
        xs = ys = zs = simd.pack((0.0, 0.0, 0.0, 0.0))
        first, last = quads_of(pivot, pivots + fronts[front, BORDER])
        for quad in range(last - 1, first - 1, -1):
            at -= QUAD
            rows = simd.load(local, 4 * quad, 4)
            xs += _four(factor, at) * rows
            ys += _four(factor, at + 4) * rows
            zs += _four(factor, at + 8) * rows
        at -= DIAGONAL
        x, y, z = _node(local, pivot)
        z = (z - simd.total(zs)) * peek(panels, at + 2)
        y = (y - simd.total(ys) - peek(panels, at + 5) * z) * peek(panels, at + 1)
        x = (x - simd.total(xs) - peek(panels, at + 3) * y - peek(panels, at + 4) * z) * peek(panels, at)
        _set_node(local, pivot, x, y, z)
        _set_node(factor.vector, fronts[front, START] + pivot, x, y, z)


@lean
def _sweep(structure: Structure, factor: Factor, first: int, last: int, forward: bool, values: Array) -> None:
    """Through a range of fronts. The (n, 3) `values` are added on the way forward, and written on the way back."""
    order, fronts = structure.order, structure.fronts
    ranks = range(fronts[first, START], fronts[last - 1, START] + fronts[last - 1, PIVOTS])
    if forward:
        for rank in ranks:
            for axis in range(3):
                factor.vector[3 * rank + axis] += values[order[rank], axis] * factor.scales[3 * rank + axis]
        for front in range(first, last):
            _gather(structure, factor, front)
            _forward(structure, factor, front)
        return
    for front in range(last - 1, first - 1, -1):
        _gather(structure, factor, front)
        _backward(
            fronts, factor, front, fronts[front + 1, PANEL_START] if front + 1 < len(fronts) else structure.panel_size
        )
    for rank in ranks:
        for axis in range(3):
            values[order[rank], axis] = factor.vector[3 * rank + axis] * factor.scales[3 * rank + axis]


@lean_kernel
def solve(structure: Structure, factor: Factor, right: Array, out: Array) -> None:
    """Both are (n, 3), and `out` may be `right`."""
    for row in range(len(factor.vector)):
        factor.vector[row] = 0.0
    for turn in range(2 if len(structure.fronts) else 0):
        _sweep(structure, factor, np.int64(0), len(structure.fronts), turn == 0, out if turn else right)


class Shares(NamedTuple):
    """A solve in g groups of ranges of fronts. The last is the trunk; the others are subtrees, and meet only there."""

    ranges: Array  # (r, 2), by group
    starts: Array  # (g + 1,), into them
    trunk_rows: Array  # of a vector
    vectors: Array  # (g, 3 n), a `Factor.vector` for each group
    locals: Array


@lean_kernel
def sweep_groups(
    first: int, last: int, structure: Structure, factor: Factor, shares: Shares, forward: bool, values: Array
) -> float:
    """Subtrees go forward first, then the trunk goes both ways, and then they go back."""
    trunk, fronts = len(shares.vectors) - 1, structure.fronts
    for group in range(first, last):
        vector, ranges = shares.vectors[group], shares.ranges[shares.starts[group] : shares.starts[group + 1]]
        for row in shares.trunk_rows:
            if forward:
                vector[row] = 0.0
                for other in range(trunk if group == trunk else 0):
                    vector[row] += shares.vectors[other, row]
            else:
                vector[row] = shares.vectors[trunk, row]
        own = Factor(factor.panels, factor.stack, factor.scales, vector, shares.locals[group])
        for index in range(len(ranges)):
            start, stop = ranges[index if forward else -1 - index]
            if forward and group != trunk:
                for row in range(3 * fronts[start, START], 3 * (fronts[stop - 1, START] + fronts[stop - 1, PIVOTS])):
                    vector[row] = 0.0
            _sweep(structure, own, start, stop, forward, values)
    return 0.0
