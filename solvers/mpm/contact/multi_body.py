"""Multi-field contact between MPM bodies. Each has its own nodes, and two merge only if neither is cohesive."""

import math
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np

from ...core.checks import Array
from ...geometry.block_table import number_blocks
from ..grid.nodes import NodeGrid
from .multi_body_kernels import SharedNodes, resolve_nodes
from .tallies import NodeTallies

if TYPE_CHECKING:
    from ..stepper import BodyStepper

RECOVERY = 10.0  # The rate (1/s) at which bodies back out of each other.
_NO_OFFSETS = np.zeros((0, 256), np.float32)


def _with_twins(grid: NodeGrid, blocks: Array, other: NodeGrid, other_blocks: Array) -> tuple[Array, Array, Array]:
    """Two grids' shared node blocks, followed by the twins that both have; and the places of those that have them."""
    twins, other_twins = grid.node_twins[blocks], other.node_twins[other_blocks]
    cut = np.flatnonzero((twins != blocks) & (other_twins != other_blocks))
    return np.concatenate([blocks, twins[cut]]), np.concatenate([other_blocks, other_twins[cut]]), cut


class MultiBodyContact:
    def __init__(self) -> None:
        self._layouts: list[object] = []
        self._pairs: list[tuple[int, int, Array, Array]] = []
        self.begin_tallies()

    def begin_tallies(self) -> None:
        """Call as a step begins."""
        self._open: dict[tuple[int, int], NodeTallies] = {}
        self._closed: list[Array] = []

    def tallies(self) -> list[Array]:
        """Of what the bodies have given each other in this step."""
        return [*self._closed, *(each.tallies for each in self._open.values())]

    def resolve(self, steppers: list["BodyStepper"]) -> None:
        if len(steppers) < 2:
            return
        grids = [stepper.grid for stepper in steppers]
        self._find_pairs(grids)
        pairs = [pair for pair in self._pairs if steppers[pair[0]].touches(steppers[pair[1]].body)]
        apart = [steppers[a].body.material.is_cohesive or steppers[b].body.material.is_cohesive for a, b, *_ in pairs]
        touched: dict[int, list[Array]] = {}
        for (first, second, blocks, other_blocks), separate in zip(pairs, apart, strict=True):
            if separate:
                touched.setdefault(first, []).append(blocks)
                touched.setdefault(second, []).append(other_blocks)
        offsets = {index: grids[index].centroid_offsets(np.concatenate(blocks)) for index, blocks in touched.items()}

        for (first, second, blocks, other_blocks), separate in zip(pairs, apart, strict=True):
            body, other = steppers[first].body, steppers[second].body
            shared, other_shared, cut = _with_twins(grids[first], blocks, grids[second], other_blocks)
            own, others = (offsets[first], offsets[second]) if separate else (_NO_OFFSETS, _NO_OFFSETS)
            if (tallies := self._open.get((first, second))) is None:
                numbers, keys = (steppers[first].number, steppers[second].number), grids[first].layout.node_keys[blocks]
                tallies = NodeTallies(numbers, keys, grids[first].particles.cell, body.particle_mass)
                self._open[first, second] = tallies
            resolve_nodes(
                SharedNodes(shared, grids[first].nodes, own),
                SharedNodes(other_shared, grids[second].nodes, others),
                other.particle_mass / body.particle_mass,
                other.particle_volume / body.particle_volume,
                math.sqrt(body.friction * other.friction),
                RECOVERY * grids[first].particles.cell,
                tallies.sums,
                cut,
            )

    def blocks_in_touch(self, steppers: list["BodyStepper"]) -> list[list[Array]]:
        """For each body, arrays of those of its blocks that share nodes with a body that it touches."""
        blocks: list[list[Array]] = [[] for _ in steppers]
        if len(steppers) > 1 and any(stepper.may_sleep for stepper in steppers):
            self._find_pairs([stepper.grid for stepper in steppers])
            for first, second, *shared in self._pairs:
                if steppers[first].touches(steppers[second].body):
                    for index, node_blocks in zip((first, second), shared, strict=True):
                        over = steppers[index].grid.layout.node_arenas[node_blocks]
                        blocks[index].append(over[over >= 0])
        return blocks

    def mixed_in(self, steppers: list["BodyStepper"], index: int) -> list[tuple[Array, Array]]:
        """For each body that merges with this one: the node blocks that they share, and its (k, 64) volumes there."""
        own, shares = steppers[index], []
        for first, second, blocks, other_blocks in self._pairs if len(steppers) > 1 else ():
            if index == second:
                first, second, blocks, other_blocks = second, first, other_blocks, blocks
            other = steppers[second]
            if index == first and not other.body.material.is_cohesive and own.touches(other.body):
                blocks, other_blocks, _ = _with_twins(own.grid, blocks, other.grid, other_blocks)
                shares.append((blocks, other.body.particle_volume * other.grid.nodes[other_blocks, 3::4]))
        return shares

    def _find_pairs(self, grids: list[NodeGrid]) -> None:
        """Lists the node blocks that each two bodies share."""
        layouts = [grid.layout for grid in grids]
        if layouts == self._layouts:
            return
        self._layouts, self._pairs, self._closed, self._open = list(layouts), [], self.tallies(), {}
        numbers, _ = number_blocks(np.concatenate([layout.node_keys for layout in layouts]), 0)
        shared = np.bincount(numbers) > 1
        owned = np.split(numbers, np.cumsum([len(layout.node_keys) for layout in layouts], dtype=np.int64)[:-1])
        candidates = [np.flatnonzero(shared[own]) for own in owned]
        sets = [set(own[blocks].tolist()) for own, blocks in zip(owned, candidates, strict=True)]
        for a, b in combinations(range(len(grids)), 2):
            if not sets[a].isdisjoint(sets[b]):
                _, in_a, in_b = np.intersect1d(owned[a][candidates[a]], owned[b][candidates[b]], True, True)
                self._pairs.append((a, b, candidates[a][in_a], candidates[b][in_b]))
