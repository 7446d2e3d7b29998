"""The surface mesh of a liquid. Ghost particles carry it into the bodies that it wets, so no film of air shows."""

from collections.abc import Mapping, Sequence

import numpy as np

from ...core.checks import Array
from ...core.steps import Steps
from ...geometry.queries.interior import CappedMesh
from ...geometry.surfacing.particle_surface import ParticleSurface, surfacing
from ...geometry.triangles import unit
from ..boundaries.walls import Walls
from ..grid.layout import PAD
from ..grid.mac_grid import MacGrid
from .particles import POSITION, VELOCITY, LiquidParticles

_REACH, _COVER = 0.9, 0.4  # In cells. A wall must hide an image by `_COVER`, or it would show on the other side.


def meshing_liquid(
    grid: MacGrid,
    walls: Walls,
    particles: LiquidParticles,
    bodies: Sequence[tuple[Array, Array]],
    smoothing: float,
    *,
    blended: Mapping[str, Array] | None = None,
    nearest: Mapping[str, Array] | None = None,
) -> Steps[ParticleSurface]:
    """The surface in world space, which reaches into the meshes of `bodies`.

    `blended` and `nearest` are as for `surfacing`, with their rows in the order in which the particles are stored.
    """
    blended, nearest = dict(blended or {}), dict(nearest or {})
    # It is made in cells, where the box is upright.
    points = particles.export_plane(POSITION, np.eye(3), np.float32, origin=np.zeros(3), in_birth_order=False)
    velocities = particles.export_plane(VELOCITY, grid.rotation.T, np.float32, origin=np.zeros(3), in_birth_order=False)
    for body_vertices, body_triangles in bodies:
        yield
        sources, ghosts = _ghost_particles(grid, walls, particles, grid.to_cells(body_vertices), body_triangles)
        points = np.vstack([points, ghosts.astype(np.float32)])
        velocities = np.vstack([velocities, velocities[sources]])
        for values in (blended, nearest):
            values |= {name: np.concatenate([rows, rows[sources]]) for name, rows in values.items()}
    bounds = np.full(3, PAD, np.int64), np.add(grid.counts, PAD)
    surface = yield from surfacing(
        points, 0.5, velocities, bounds=bounds, smoothing=smoothing, blended=blended, nearest=nearest
    )
    return surface._replace(vertices=grid.to_world(surface.vertices))


def _ghost_particles(
    grid: MacGrid, walls: Walls, particles: LiquidParticles, vertices: Array, triangles: Array
) -> tuple[Array, Array]:
    """The indices of the particles beside a body, and their mirror images inside it and inside the box, in cells."""
    near = particles.within(vertices.min(axis=0) - 1, vertices.max(axis=0) + 1)
    near = near[walls.tangent_planes[particles.positions[near].astype(np.int64) @ grid.strides].any(axis=1)]
    sources, images = _mirror_images(particles.positions[near], vertices, triangles)
    is_inside = ((images > PAD) & (images < np.add(grid.counts, PAD))).all(axis=1)
    return near[sources[is_inside]], images[is_inside]


def _mirror_images(points: Array, vertices: Array, triangles: Array) -> tuple[Array, Array]:
    """Which of the points are next to an outward mesh, and their images inside it. All are in cells."""
    shell = CappedMesh(vertices, triangles)
    found, weights, distances = shell.tree.closest(points)
    near = np.flatnonzero(distances < _REACH)
    feet = np.einsum("nk,nkd->nd", weights[near], shell.closed_vertices[shell.closed_triangles[found[near]]])
    images = 2 * feet - points[near]
    is_hidden = shell.contains(images) & shell.contains(images + _COVER * unit(images - feet))
    return near[is_hidden], images[is_hidden]
