"""Evens out, for the surface alone, a film on a collider that is thinner than a cell.

The solver cannot level such a film, so its rim and its holes are where the grid or chance left its particles. The wet
part of the wall is blurred along the wall. Within the smooth outline that gives, ghosts patch what the film lacks, and
the particles just beyond it are shown drawn in. All is in cells.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from ....core.checks import Array
from ...boundaries.narrow_band import SAMPLES
from ...coupling.touching import Contacts, SolidMesh, is_round
from ...grid.layout import PAD
from ...grid.mac_grid import MacGrid

_LAYER = 0.5  # The thickness of one layer of particles.
_LIFT = 0.55  # Neighbours are found at this height, which keeps the two sides of a sheet apart.
_SPOT = 0.75  # The radius of wall that a particle wets.
_FULL_SPOT = np.pi * _SPOT**2 / 3 / _LAYER**2  # The sum of a whole layer's weights there.
_SPARSEST = 1 / 3  # Of a layer: with this much, the wall is wholly wet.
_THINNEST = 0.85  # Of a layer: where there is less, it is patched.
_WHOLE = 0.98  # The blurred wetness from which no outline is near.
_ROUNDS = 2  # A tooth makes the first outline bulge.
_BLURS = 14  # Each is over a cell's radius. Together they have a deviation of about 1.8.
_OUTLINE = (0.42, 0.62)  # The blurred wetness over which patches fade in.
_TOOTH, _STREAK = 2.0, 5.0  # Particles up to the first beyond the outline are drawn in, and from the second not at all.
_SLACK = 0.3  # Any place on the wall may be this far from a sample.
_DEEP = (0.7, 1.1)  # The heights over which the liquid becomes too deep to be a film.


def even_out_film(grid: MacGrid, solid: SolidMesh, contacts: Contacts) -> tuple[Contacts, Contacts]:
    """The particles' contacts as they are to be shown, and those of the patches."""
    none = contacts.where(np.zeros(0, np.int64))
    if not len(contacts.sources) or not len((wall := _wall_samples(grid, solid, contacts)).sources):
        return contacts, none
    lifted = wall.at_height(_LIFT)
    cover, blur = _cover(lifted, contacts), _blur(lifted)
    wetness = blur(np.minimum(cover / _SPARSEST, 1))
    # Where the wall is well covered all round, or nowhere is, there is nothing to do.
    edge = np.flatnonzero((wetness < _WHOLE) | (cover < _THINNEST))
    if not len(edge) or wetness.max() <= _OUTLINE[1]:
        return contacts, none
    rows = np.flatnonzero(_tree(lifted[edge]).query(contacts.at_height(_LIFT), distance_upper_bound=_SPOT)[0] < _SPOT)
    if not len(rows):
        return contacts, none
    for _ in range(_ROUNDS):
        rim = _drawn_in(solid, contacts.where(rows), wall.where(wetness > _OUTLINE[1]))
        cover[edge] = _cover(lifted[edge], rim)
        wetness = blur(np.minimum(cover / _SPARSEST, 1))
    feet, normals = contacts.feet.copy(), contacts.normals.copy()
    feet[rows], normals[rows] = rim.feet, rim.normals
    weights = np.interp(wetness[edge], _OUTLINE, (0, 1)) * np.maximum(1 - cover[edge] / _THINNEST, 0)
    edge, weights = edge[weights > 0], weights[weights > 0].astype(np.float32)
    sources = rim.sources[_tree(rim.at_height(_LIFT)).query(lifted[edge])[1]]
    return contacts._replace(feet=feet, normals=normals), wall.where(edge)._replace(sources=sources, weights=weights)


def _tree(places: Array) -> cKDTree:
    return cKDTree(places, balanced_tree=False, compact_nodes=False)


def _wall_samples(grid: MacGrid, solid: SolidMesh, contacts: Contacts) -> Contacts:
    """A layer of points, as dense as particles are, on the wall at and round the contacts."""
    centres = grid.centres(solid.cells)
    centres = centres[is_round(centres, contacts.feet, _STREAK)]
    centres = centres[_tree(contacts.feet).query(centres, distance_upper_bound=_STREAK)[0] < _STREAK]
    _, normals, distances = solid.nearest(centres)
    rows, corners = np.nonzero(np.abs(heights := distances[:, None] + normals @ SAMPLES.T) < _LAYER)
    normals, heights = normals[rows] * np.sign(heights[rows, corners, None]), np.abs(heights[rows, corners, None])
    places = centres[rows] + SAMPLES[corners]
    count = len(places)
    columns = places - normals * heights, normals, np.full(count, _LAYER / 2), np.ones(count, np.float32)
    wall = Contacts(np.zeros(count, np.int32), *columns)
    is_in_box = ((wall.places > PAD) & (wall.places < np.add(grid.counts, PAD))).all(axis=1)
    is_filled = solid.contains(contacts.places).mean() > 0.5  # A closed vessel, with the liquid inside its mesh.
    return wall.where(is_in_box & (solid.contains(places) == is_filled))


def _cover(lifted: Array, contacts: Contacts) -> Array:
    """How many layers of particles lie over each place on the wall, up to about one."""
    distances = _tree(contacts.at_height(_LIFT)).query(lifted, 6, distance_upper_bound=_SPOT)[0]
    return np.maximum(1 - distances / _SPOT, 0).sum(axis=1) / _FULL_SPOT


def _blur(lifted: Array) -> Callable[[Array], Array]:
    first, second = _tree(lifted).query_pairs(1.0, output_type="ndarray").T
    links = sparse.coo_matrix((np.ones(len(first)), (first, second)), (len(lifted),) * 2)
    back, counts = links.T, 1 + np.bincount(np.append(first, second), minlength=len(lifted))

    def blur(values: Array) -> Array:
        for _ in range(_BLURS):
            values = (values + links @ values + back @ values) / counts
        return values

    return blur


def _drawn_in(solid: SolidMesh, contacts: Contacts, inner: Contacts) -> Contacts:
    """Those that stand out as teeth move toward the `inner` wall. A longer streak is only stretched, and stays on."""
    lifted = contacts.at_height(_LIFT)
    gaps, targets = _tree(inner.at_height(_LIFT)).query(lifted, distance_upper_bound=_STREAK)
    rows = np.flatnonzero((gaps > _SLACK) & (gaps < _STREAK))
    gaps, goals = gaps[rows], inner.where(targets[rows])
    distances, around = _tree(lifted).query(lifted[rows], 12, distance_upper_bound=_SPOT)
    depths = np.where(distances < _SPOT, contacts.heights.take(around, mode="clip"), 0).max(axis=1)
    shares = np.interp(gaps, (_SLACK, _TOOTH, _STREAK), (0, _TOOTH - _SLACK, 0)) / gaps
    shares *= np.interp(depths, _DEEP, (1, 0)) * (np.einsum("nd,nd->n", goals.normals, contacts.normals[rows]) > 0.5)
    feet, normals = contacts.feet.copy(), contacts.normals.copy()
    moved = lifted[rows] + (goals.at_height(_LIFT) - lifted[rows]) * shares[:, None]
    rows, moved = rows[shares > 0], moved[shares > 0]
    feet[rows], normals[rows], _ = solid.nearest(moved)
    return contacts._replace(feet=feet, normals=normals)
