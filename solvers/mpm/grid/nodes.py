"""One body's grid nodes, and the transfers between them and its particles."""

from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ..constitutive.parameters import OFFSETS, Parameters
from . import transfer
from .dimensions import ARENA, CHUNKS, NODE_BLOCK
from .layout import BlockLayout, aligned
from .particles import MpmParticles
from .scattering import refuse_large_grid
from .stencils import STENCIL, Stencils

_NO_ACTUATION = np.zeros(0, np.float32)
_OFFSETS = Parameters(OFFSETS).packed()


class Chunked(NamedTuple):
    """Blocks or node blocks, and the edges of the chunks of them that threads share."""

    edges: Array
    items: Array


def _chunked(layout: BlockLayout, blocks: Array) -> Chunked:
    return Chunked(layout.chunk_edges(blocks), blocks)


class NodeGrid:
    """Serves one layout. `arrays.nodes` is (node blocks, 256): 4³ nodes of velocity and mass.

    Where material lies on both sides of an obstacle, node blocks are *cut*: each gains a twin, numbered after the
    others, for the particles that the obstacle hides from its nodes (after CPIC, Hu et al. 2018). `node_twins` gives
    each node block's twin, or else itself, and `twinned` lists the blocks that reach a cut one.

    Only the `awake` blocks are moved, and only their node blocks, `live_nodes`, are worked out, from the blocks
    `feeding` them. `speeds` has each block's top speed in m/s when it was last moved.
    """

    def __init__(self, particles: MpmParticles, layout: BlockLayout, owner: str) -> None:
        refuse_large_grid(len(layout.keys), len(layout.node_keys), owner)
        self.particles, self.layout = particles, layout
        self._masks = np.zeros((0, 16), np.int32)
        self._arenas = self._node_memory = aligned(0)
        self._stencils = _room_for_stencils(0)
        self._escaped = np.zeros(1, bool)
        self.speeds, self.is_asleep = np.zeros(len(layout.keys)), np.zeros(len(layout.keys), bool)
        self.cut(np.zeros(len(layout.node_keys), bool))

    def cut(self, node_blocks: Array) -> None:
        """Give twins to the flagged node blocks, and to no others."""
        layout = self.layout
        twins, arena_nodes, node_arenas = layout.blocks.copy(), layout.arena_nodes, layout.node_arenas
        self.node_twins = np.arange(len(node_blocks), dtype=np.int64)
        self.twinned = np.flatnonzero(node_blocks[arena_nodes].any(axis=1))
        if len(self.twinned):
            twins[self.twinned] = len(twins) + np.arange(len(self.twinned), dtype=np.int64)
            self.node_twins[node_blocks] = len(node_blocks) + np.arange(node_blocks.sum(), dtype=np.int64)
            over = node_arenas[node_blocks]
            node_arenas = np.concatenate([node_arenas, np.where(over >= 0, twins[over], -1)])
            arena_nodes = np.concatenate([arena_nodes, self.node_twins[arena_nodes[self.twinned]]])
            if not len(self._masks):
                self._masks = np.zeros((layout.tile_count, 16), np.int32)
        if len(self._arenas) < len(arena_nodes) * ARENA:
            self._arenas = aligned(len(arena_nodes) * ARENA)
        if len(self._node_memory) < len(node_arenas):
            self._node_memory = aligned(len(node_arenas), NODE_BLOCK)
            self.node_scratch = np.zeros(64 * len(node_arenas), np.float32)
        self.nodes = self._node_memory[: len(node_arenas)]
        self.arrays = transfer.GridArrays(
            layout.tiling, twins, self._masks, arena_nodes, node_arenas, self._arenas, self.nodes
        )
        self.set_asleep(self.is_asleep)

    def set_asleep(self, flags: Array) -> None:
        """Leave these blocks where they are. Those that share nodes with others still lend their mass and stress."""
        layout, self.is_asleep[:] = self.layout, flags
        self.awake = self.feeding = _chunked(layout, layout.blocks[~flags])
        live = np.arange(len(self.nodes), dtype=np.int64)
        if flags.any():
            own = np.unique(layout.arena_nodes[self.awake.items])
            live, self.feeding = np.union1d(own, self.node_twins[own]), self._blocks_over(own)
        self.live_nodes = Chunked(np.arange(CHUNKS + 1, dtype=np.int64) * len(live) // CHUNKS, live)

    def _blocks_over(self, node_blocks: Array) -> Chunked:
        blocks = np.unique(self.layout.node_arenas[node_blocks])
        return _chunked(self.layout, blocks[blocks >= 0])

    def stencils(self, count: int) -> Stencils:
        """Room for those of `count` particles. It is kept, as fresh memory is slow to touch."""
        if len(self._stencils.weights) < count:
            self._stencils = _room_for_stencils(count + count // 4)
        return self._stencils

    def particles_to_grid(self, material: Array, actuation: Array | None, kick: Array, dt: float) -> float:
        """Give the nodes their velocities at the end of the substep. Returns the greatest stiffness, in m²/s²."""
        stiffest = self._fill_arenas(self.feeding, material, actuation, dt)
        transfer.arenas_to_nodes(*self.live_nodes, self.arrays.node_arenas, self._arenas, self.nodes, kick)
        return stiffest

    def centroid_offsets(self, node_blocks: Array | None = None) -> Array:
        """Like `nodes`, with the particles' mean offset in cells for a velocity.

        It is right in `node_blocks` only, or else in all that are live.
        """
        self._fill_arenas(self.feeding if node_blocks is None else self._blocks_over(node_blocks), _OFFSETS, None, 0.0)
        offsets = np.empty_like(self.nodes)
        transfer.arenas_to_nodes(*self.live_nodes, self.arrays.node_arenas, self._arenas, offsets, np.zeros(3))
        return offsets

    def _fill_arenas(self, blocks: Chunked, material: Array, actuation: Array | None, dt: float) -> float:
        tiles, step = self.particles.tile_channels(), (dt, self.particles.cell)
        tensions = _NO_ACTUATION if actuation is None else actuation.astype(np.float32)
        return max(transfer.particles_to_arenas(*blocks, self.arrays, tiles, material, tensions, step))

    def grid_to_particles(self, dt: float, max_travel: float) -> None:
        """Move the particles, by at most `max_travel` cells."""
        particles, escaped = self.particles, self._escaped
        tiles, step, escaped[0] = particles.tile_channels(), (dt, particles.cell, max_travel), False
        speeds = transfer.grid_to_particles(*self.awake, self.arrays, tiles, step, self.speeds, escaped)
        particles.speed, particles.needs_sorting = max(speeds), bool(escaped[0])
        particles.substeps += 1


def _room_for_stencils(count: int) -> Stencils:
    addresses, weights, weights_over_mass = aligned(3, count, STENCIL)
    return Stencils(addresses.view(np.uint32), weights, weights_over_mass)
