"""The surface mesh of a liquid. Ghost particles carry it into the solids that it wets, so no film of air shows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.spatial import cKDTree

from ...core.checks import Array
from ...core.steps import Steps
from ...geometry.queries.confinement import CLEARANCE, NEAREST_PARTICLE, confine
from ...geometry.surfacing.bins import CHUNK, Ghosts
from ...geometry.surfacing.controls import MeshingControls
from ...geometry.surfacing.particle_surface import Carried, ParticleSurface, surfacing_in_place
from ...kernels import simd
from ...kernels.threads import even_edges, threaded
from ..coupling.touching import Contacts, SolidMesh, contacts_with, is_round
from ..grid.layout import PAD
from ..grid.mac_grid import MacGrid
from .particles import POSITION, VELOCITY, LiquidParticles
from .thick.films import even_out_film

_REACH, _COVER = 0.9, 0.4  # In cells. A wall must hide an image by `_COVER`, or it would show on the other side.
_DEEPEST = 0.1  # In cells, that the surface ends up inside a collider.


def meshing_liquid(
    grid: MacGrid,
    particles: LiquidParticles,
    bodies: Sequence[SolidMesh],
    colliders: Sequence[SolidMesh],
    *,
    coats: bool,
    blended: Mapping[str, Array] | None = None,
    nearest: Mapping[str, Array] | None = None,
    **controls: Any,
) -> Steps[ParticleSurface]:
    """The surface in world space. It reaches into `bodies`, never through `colliders`, and if it `coats`, into those.

    The reach into a body stays deep, since the mesh that a body touches with may lie outside the one that it shows.
    The other keywords are as for `surfacing`, with rows in the order in which the particles are stored.
    """
    checked, points = MeshingControls(**controls), particles.data[POSITION, : len(particles)]
    ghosts, coatings, coated = [], [], colliders if coats else []
    for body, contacts in zip(bodies, contacts_with(grid, points, bodies), strict=True):
        yield
        ghosts.append(_mirrored(grid, body, contacts)[0])
    points = points.copy() if coated else points
    for collider, contacts in zip(coated, contacts_with(grid, points, coated), strict=True):
        yield
        shown, patches = even_out_film(grid, collider, contacts)
        points[shown.sources, :3] = shown.places
        ghosts.append(Ghosts(patches.places, patches.sources, patches.weights, np.zeros_like(patches.weights)))
        images, mirrors = _mirrored(grid, collider, shown.joined(patches))
        ghosts.append(images)
        coatings += [(collider, mirrors)] if len(mirrors.sources) else []
    # It is made in cells, where the box is upright.
    numbers = {NEAREST_PARTICLE: np.arange(len(points), dtype=np.int32)} if colliders else {}
    carried = Carried(particles.data[VELOCITY, : len(particles)], blended or {}, {**(nearest or {}), **numbers})
    bounds = np.full(3, PAD, np.int64), np.add(grid.counts, PAD)
    surface = yield from surfacing_in_place(points, 0.5, carried, bounds, checked, ghosts)
    for collider, mirrors in coatings:
        yield
        _flatten_inside(surface.vertices, collider, mirrors)
    if colliders:
        yield
        sheets = [(each.vertices, each.triangles) for each in colliders if not each.interior]
        solids = [(shell.closed_vertices, shell.closed_triangles) for each in colliders if (shell := each.interior)]
        homes = points[surface.values.pop(NEAREST_PARTICLE), :3].astype(np.float64)
        confine(surface.vertices, homes, sheets, 0.5 * CLEARANCE, solids)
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


def _mirrored(grid: MacGrid, solid: SolidMesh, contacts: Contacts) -> tuple[Ghosts, Contacts]:
    """The mirror images that the solid hides within the box, and the contacts that they are of."""
    close = contacts.where(contacts.heights < _REACH)
    images = close.at_height(-close.heights)
    is_hidden = ((images > PAD) & (images < np.add(grid.counts, PAD))).all(axis=1)
    is_hidden &= solid.contains(images) & solid.contains(images - _COVER * close.normals)
    kept = close.where(is_hidden)
    return Ghosts(images[is_hidden], kept.sources, kept.weights, kept.weights), kept


def _flatten_inside(vertices: Array, solid: SolidMesh, mirrors: Contacts) -> None:
    """Press what lies inside a collider toward the face that it came in by. Depths keep their order, so none folds."""
    reach = _REACH + 2 * _COVER + 1
    near = np.flatnonzero(is_round(vertices, mirrors.feet, reach))
    near = near[solid.contains(vertices[near])]
    distances, rows = cKDTree(mirrors.feet, balanced_tree=False).query(vertices[near], distance_upper_bound=reach)
    near, entries = near[distances < reach], mirrors.where(rows[distances < reach])
    depths = np.einsum("nd,nd->n", entries.feet - vertices[near], entries.normals)
    # From near that face, the nearest point is on it, and not on the far side of a thin wall.
    rises = np.maximum(depths - 2 * _DEEPEST, 0)
    places = vertices[near] + entries.normals * rises[:, None]
    feet, inward, heights = solid.nearest(places)
    depths, is_inside = rises + heights, solid.contains(places)
    flattened = feet + inward * (_DEEPEST * depths / np.hypot(depths, _DEEPEST))[:, None]
    vertices[near[is_inside]] = flattened[is_inside]
