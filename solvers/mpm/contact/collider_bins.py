"""The broad phase of particles against obstacles: the triangles near each block of one body's grid."""

from functools import cached_property

import numpy as np

from ...core.checks import Array
from ...core.limits import refuse_past
from ...core.protocol import Thing
from ...kernels.threads import even_edges
from ..grid.dimensions import CHUNKS, NODE_BLOCK
from ..grid.layout import balanced_edges
from ..grid.nodes import NodeGrid
from . import cpic, detection
from .facets import FACET, Facets, bin_triangles, flag_blocks, tabulate
from .obstacles import LIST_MARGIN, Obstacles
from .rows import ROW, ROW_IDS, ParticleRows

MAX_FACETS = 20_000_000
ROWS_PER_BLOCK = 100  # A first guess: a flat layer is 64.
_MASKED_BLOCKS_IN_CHUNK = 4
_COUNT_ONLY = np.zeros(0, np.int32)
_EACH_CHUNK = np.arange(CHUNKS + 1, dtype=np.int64)


class ColliderBins:
    """It lasts as long as the grid, and the obstacles' revision."""

    def __init__(self, grid: NodeGrid, obstacles: Obstacles, friction: float, ignored: list[Thing], owner: str) -> None:
        self._grid, self._obstacles = grid, obstacles
        keys = grid.layout.keys
        margin = LIST_MARGIN if obstacles.in_motion else 0.0
        search = (obstacles.vertices, obstacles.triangles, obstacles.belonging_to(ignored), keys, grid.particles.cell)
        counts = np.zeros(len(keys), np.int64)
        bin_triangles(*search, margin, counts, _COUNT_ONLY)
        groups = np.concatenate([[0], np.cumsum((counts + 15) // 16, dtype=np.int64)])
        size = 16 * int(groups[-1])
        refuse_past(MAX_FACETS, size, f"triangles next to the blocks of {owner}", "Decimate the colliders.")
        self.facets = Facets(groups, np.full(size, -1, np.int32), np.zeros(size * FACET, np.float32))
        if size:
            bin_triangles(*search, margin, 16 * groups[:-1], self.facets.triangles)
        self._frictions = obstacles.frictions(friction)
        self._stale: Array | None = np.ones(len(obstacles.triangles), bool)
        edges = balanced_edges(grid.layout.counts * np.diff(groups))
        near_blocks = np.diff(np.concatenate([[0], np.cumsum(counts > 0, dtype=np.int64)])[edges])
        self._buffer = _row_buffer(edges, near_blocks * ROWS_PER_BLOCK, grid.is_asleep)
        self._cut_blocks: Array | None = None
        self._cutting_triangles = np.zeros(len(obstacles.triangles), bool)
        self._cut_node_blocks = np.zeros(len(grid.layout.node_keys), bool)
        if len(grid.twinned):
            grid.cut(self._cut_node_blocks)

    @property
    def empty(self) -> bool:
        return not len(self.facets.triangles)

    def contacts(self, dt: float, radius: float, reach: float) -> ParticleRows:
        """For the particles of this radius that are within reach of a surface, both in cells."""
        obstacles, layout, particles = self._obstacles, self._grid.layout, self._grid.particles
        if self._stale is not None:
            tabulate(obstacles.vertices, obstacles.triangles, self._stale, layout.keys, particles.cell, self.facets)
            self._stale = obstacles.moving if obstacles.in_motion else None
        mesh, search = obstacles.mesh(self._frictions), detection.ContactQuery(particles.cell, dt, radius, reach)
        while True:
            positions, buffer = particles.channels["positions"], self._buffer
            detection.find_contacts(_EACH_CHUNK, layout.tiling, positions, self.facets, mesh, search, buffer)
            if (count := detection.compact.call(buffer)) >= 0:
                return buffer.rows.select(slice(count))
            self._buffer = _row_buffer(buffer.edges, 2 * buffer.counts + buffer.counts.max() // 2, buffer.skipped)

    def cut_grid(self, two_sided: Array | None) -> None:
        """Cut the grid at the triangles that have material on both sides, and mask the nodes that they hide."""
        grid, layout, facets = self._grid, self._grid.layout, self.facets
        if two_sided is None and self._cut_blocks is None:
            return
        blocks, cutting = np.zeros(len(layout.keys), bool), self._cutting_triangles
        if two_sided is not None:
            blocks, cutting = self.blocks_near(two_sided), self._obstacles.spread_to_meshes(two_sided)
        before = self._cut_node_blocks
        if self._cut_blocks is None:
            self._planes = np.zeros((len(before), NODE_BLOCK), np.float32)
        same = self._cut_blocks is not None and (blocks == self._cut_blocks).all()
        if self._obstacles.in_motion or not (same and (cutting == self._cutting_triangles).all()):
            chosen, used = np.zeros_like(before), np.zeros_like(before)
            chosen[layout.arena_nodes[blocks]] = True
            self._planes[before] = 0
            cpic.find_planes(np.flatnonzero(chosen), layout.node_arenas, facets, cutting, self._planes, used)
            if (used != before).any():
                grid.cut(used)
            self._cut_blocks, self._cutting_triangles, self._cut_node_blocks = blocks, cutting, used
        edges, positions = even_edges(len(grid.twinned), _MASKED_BLOCKS_IN_CHUNK), grid.particles.channels["positions"]
        cpic.find_masks(edges, grid.twinned, grid.arrays, positions, self._planes)

    @cached_property
    def near_motion(self) -> Array:
        """The blocks that list a triangle which moves, or may."""
        return np.flatnonzero(self.blocks_near(self._obstacles.moving))

    def blocks_near(self, triangles: Array) -> Array:
        """(B,) true for the blocks that list any of the flagged triangles."""
        blocks = np.zeros(len(self._grid.layout.keys), bool)
        flag_blocks(self.facets, triangles, blocks)
        return blocks


def _row_buffer(edges: Array, capacities: Array, skipped: Array) -> detection.RowBuffer:
    starts = np.concatenate([[0], np.cumsum(capacities, dtype=np.int64)])
    rows = ParticleRows(np.empty((starts[-1], ROW), np.float32), np.empty((starts[-1], ROW_IDS), np.int32))
    return detection.RowBuffer(edges, starts, np.zeros(CHUNKS, np.int64), rows, skipped)
