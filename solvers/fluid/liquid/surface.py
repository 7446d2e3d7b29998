"""The surface mesh of a liquid. Ghost particles carry it into the solids that it wets, so no film of air shows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...core.checks import Array
from ...core.steps import Steps
from ...geometry.queries.interior import CappedMesh
from ...geometry.surfacing.bins import CHUNK, Ghosts
from ...geometry.surfacing.controls import MeshingControls
from ...geometry.surfacing.particle_surface import Carried, ParticleSurface, surfacing_in_place
from ...geometry.triangles import unit
from ...kernels import simd
from ...kernels.threads import even_edges, threaded
from ..boundaries.narrow_band import SAMPLES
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
    *,
    coats: bool = False,
    blended: Mapping[str, Array] | None = None,
    nearest: Mapping[str, Array] | None = None,
    **controls: Any,
) -> Steps[ParticleSurface]:
    """The surface in world space. It reaches into the meshes of `bodies`, and if it `coats`, into colliders.

    The other keywords are as for `surfacing`, with rows in the order in which the particles are stored.
    """
    checked, points = MeshingControls(**controls), particles.data[POSITION, : len(particles)]
    ghosts = []
    if (bodies or coats) and len(walls.band):
        near = _beside_walls(grid, walls, points)
        for vertices, triangles in bodies:
            yield
            ghosts.append(_ghosts_in_body(grid, points, near, grid.to_cells(vertices), triangles))
        if coats:
            left = np.setdiff1d(near, np.concatenate([near[:0], *(each.sources for each in ghosts)]))
            ghosts.append(_ghosts_in_walls(grid, walls, points, left))
    # It is made in cells, where the box is upright.
    carried = Carried(particles.data[VELOCITY, : len(particles)], blended or {}, nearest or {})
    bounds = np.full(3, PAD, np.int64), np.add(grid.counts, PAD)
    surface = yield from surfacing_in_place(points, 0.5, carried, bounds, checked, ghosts)
    matrices = np.zeros((2, 4, 4))
    matrices[0, :3, :3], matrices[1, :3, :3] = (grid.rotation * grid.spacing).T, grid.rotation.T
    matrices[0, 3, :3] = grid.to_world(np.zeros(3))
    _to_world(even_edges(len(surface.vertices), CHUNK), surface.vertices, surface.velocities, matrices)
    return surface


@threaded(least_chunks=1)
def _to_world(first: int, last: int, vertices: Array, velocities: Array, matrices: Array) -> float:
    for vertex in range(3 * first, 3 * last, 3):
        place, velocity = simd.load(matrices, 12, 4), simd.load(matrices, 28, 4)
        for axis in range(3):
            place += simd.load(matrices, 4 * axis, 4) * simd.peek(vertices, vertex + axis)
            velocity += simd.load(matrices, 16 + 4 * axis, 4) * simd.peek(velocities, vertex + axis)
        for axis in range(3):
            simd.poke(vertices, vertex + axis, simd.lane(place, axis))
            simd.poke(velocities, vertex + axis, simd.lane(velocity, axis))
    return 0.0


@threaded(least_chunks=1)
def _mark_beside_walls(first: int, last: int, points: Array, strides: Array, planes: Array, marks: Array) -> float:
    for index in range(first, last):
        cell = int(points[index, 0]) + int(points[index, 1]) * strides[1] + int(points[index, 2]) * strides[2]
        marks[index] = simd.any_lane(simd.absolute(simd.load(planes, 4 * cell, 4)) > 0)
    return 0.0


def _beside_walls(grid: MacGrid, walls: Walls, points: Array) -> Array:
    """The indices of the particles in the walls' band."""
    marks = np.empty(len(points), bool)
    _mark_beside_walls(even_edges(len(points), CHUNK), points, grid.strides, walls.tangent_planes, marks)
    return np.flatnonzero(marks)


def _as_ghosts(grid: MacGrid, sources: Array, images: Array) -> Ghosts:
    """Those that are inside the box."""
    is_inside = ((images > PAD) & (images < np.add(grid.counts, PAD))).all(axis=1)
    ones = np.ones(np.count_nonzero(is_inside), np.float32)
    return Ghosts(images[is_inside], sources[is_inside].astype(np.int32), ones, ones)


def _ghosts_in_body(grid: MacGrid, points: Array, near: Array, vertices: Array, triangles: Array) -> Ghosts:
    """The mirror images of those `near` particles that are next to an outward mesh, which is in cells."""
    places = points[near, :3]
    is_near = ((places >= vertices.min(axis=0) - 1) & (places < vertices.max(axis=0) + 1)).all(axis=1)
    near, places, shell = near[is_near], places[is_near], CappedMesh(vertices, triangles)
    found, weights, distances = shell.tree.closest(places)
    close = np.flatnonzero(distances < _REACH)
    feet = np.einsum("nk,nkd->nd", weights[close], shell.closed_vertices[shell.closed_triangles[found[close]]])
    images = 2 * feet - places[close]
    is_hidden = shell.contains(images) & shell.contains(images + _COVER * unit(images - feet))
    return _as_ghosts(grid, near[close[is_hidden]], images[is_hidden])


def _ghosts_in_walls(grid: MacGrid, walls: Walls, points: Array, near: Array) -> Ghosts:
    """The mirror images of the `near` particles in the walls' tangent planes, where a solid hides them."""

    def heights(places: Array) -> tuple[Array, Array]:
        planes = walls.tangent_planes[places.astype(np.int64) @ grid.strides]
        return np.einsum("nd,nd->n", places % 1 - 0.5, planes[:, :3]) + planes[:, 3], planes[:, :3]

    height, normals = heights(points[near, :3])
    close = np.flatnonzero((height > -_COVER) & (height < _REACH))
    near, normals = near[close], normals[close]
    images = points[near, :3] - 2 * np.maximum(height[close, None], 0) * normals
    behind = images - _COVER * normals
    samples = ((behind % 1 - 0.5) @ SAMPLES.T).argmax(axis=1)
    is_solid = walls.solid_samples[behind.astype(np.int64) @ grid.strides] >> samples & 1 > 0
    is_hidden = is_solid & (heights(behind)[0] <= 0)
    return _as_ghosts(grid, near[is_hidden], images[is_hidden])
