"""Measures how far each particle's own volume has drifted from the room that it takes among its neighbours.

A particle knows its volume only as the sum of the divergences that it has met. Along walls, and where streams join,
that sum drifts from the truth, and nothing in MPM would ever bring it back. `grid.transfer` works the error off as the
material flows, as shear takes a soil to its critical density. What lies still is left as it is.
"""

from collections.abc import Iterable

import numpy as np

from ...core.checks import Array
from ..contact.collider_bins import ColliderBins
from ..contact.obstacles import Obstacles
from ..grid.nodes import NodeGrid
from ..grid.particles import VOLUME_ERRORS
from . import density
from .capacity import NodeProbes, find_capacities

LEAST_PARTICLES_IN_CELL = 3  # With fewer, a node's count says little of the density.


def measure_volume_errors(
    grid: NodeGrid,
    obstacles: Obstacles,
    bins: ColliderBins | None,
    particle_volume: float,
    mixed_in: Iterable[tuple[Array, Array]],
) -> None:
    """`mixed_in` has what other bodies put on its nodes: node blocks, and (k, 64) volumes in m³."""
    particles, layout = grid.particles, grid.layout
    if particles.cell**3 < LEAST_PARTICLES_IN_CELL * particle_volume:
        return
    nodes = grid.centroid_offsets()
    capacities = np.ones((len(nodes), 64), np.float32)
    if bins is not None and not bins.empty:
        cut = grid.node_twins >= len(grid.node_twins)
        arenas = np.concatenate([layout.node_arenas, layout.node_arenas[cut]])
        probes = NodeProbes(
            arenas, nodes, obstacles.vertices, obstacles.triangles, np.ones_like(obstacles.occupied_sides)
        )
        find_capacities(*grid.live_nodes, probes, bins.facets, capacities)
    for node_blocks, volumes in mixed_in:
        nodes[node_blocks, 3::4] += volumes / particle_volume
    density.compare_with_capacities(*grid.live_nodes, capacities, particle_volume / particles.cell**3, nodes)
    particles.tiles(VOLUME_ERRORS, 2)
    density.find_volume_errors(*grid.awake, grid.arrays._replace(nodes=nodes), particles.tile_channels())
