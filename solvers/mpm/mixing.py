"""Mixes the attributes of particle bodies, within each and between those that meet."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ..core.checks import Array
from ..geometry.block_table import number_blocks
from ..geometry.primitives import CELL_CORNERS
from ..kernels.jit import inlined, lean_kernel

if TYPE_CHECKING:
    from .body import MpmBody


def age_and_mix(bodies: Sequence["MpmBody"], cell: float, dt: float) -> None:
    """End a step of `dt` s: move each value toward the mean at the nodes round it, on a lattice of `cell` m.

    A particle weighs in by its volume times the share that it takes, so the sum over the volume is kept.
    """
    groups: dict[tuple[str, int], list[tuple[MpmBody, Array]]] = {}
    for body in bodies:
        body._attribute_table.clock += dt
        for name, values in body.mixing_columns().items():
            groups.setdefault((name, values.shape[1]), []).append((body, values))
    for (_, width), group in groups.items():
        places = np.vstack([body.positions for body, _ in group]) / cell
        cells, corners = number_blocks(np.floor(places).astype(np.int64), 0)
        nodes, unique = number_blocks((corners[:, None] + CELL_CORNERS).reshape(-1, 3), 0)
        sums, cuts = np.zeros((len(unique), width + 1)), np.cumsum([len(each) for _, each in group], dtype=np.int64)
        stencils = list(zip(np.split(places % 1, cuts[:-1]), np.split(cells, cuts[:-1]), strict=True))
        for (body, values), (fractions, own_cells) in zip(group, stencils, strict=True):
            _scatter(fractions, own_cells, nodes, values, body.mixed_share(dt) * body.particle_volume / cell**3, sums)
        means = sums[:, :-1] / np.maximum(sums[:, -1:], 1e-300)
        for (body, values), (fractions, own_cells) in zip(group, stencils, strict=True):
            _blend(fractions, own_cells, nodes, means, body.mixed_share(dt), values)


@inlined
def _weight(fractions: Array, index: int, corner: int) -> float:
    weight = 1.0
    for axis in range(3):
        weight *= fractions[index, axis] if CELL_CORNERS[corner, axis] else 1 - fractions[index, axis]
    return weight


@lean_kernel
def _scatter(fractions: Array, cells: Array, nodes: Array, values: Array, scale: float, sums: Array) -> None:
    width = values.shape[1]
    for index in range(len(values)):
        for corner in range(8):
            node, weight = nodes[8 * cells[index] + corner], scale * _weight(fractions, index, corner)
            sums[node, width] += weight
            for k in range(width):
                sums[node, k] += weight * values[index, k]


@lean_kernel
def _blend(fractions: Array, cells: Array, nodes: Array, means: Array, share: float, values: Array) -> None:
    for index in range(len(values)):
        for k in range(values.shape[1]):
            mean = 0.0
            for corner in range(8):
                mean += _weight(fractions, index, corner) * means[nodes[8 * cells[index] + corner], k]
            values[index, k] += share * (mean - values[index, k])
