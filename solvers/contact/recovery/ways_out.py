"""Chooses a direction where the contours give none, by how far the overlap reaches along each of several."""

import itertools

import numpy as np

from ...core.checks import Array
from ...geometry import triangles as tri
from .contours import Contours, Pair, Segments
from .rows import basis
from .sheet import Inset

_COMPASS = tri.unit(np.array([way for way in itertools.product((0.0, 1.0, -1.0), repeat=3) if any(way)]))
_ANGLES = np.linspace(0, 2 * np.pi, 12, endpoint=False)
_ORIGINS = 12
_BELOW_CONTOUR = 1e-6  # Of its size: rays start just inside both surfaces.
MARGIN = 1.5
"""How far beyond the depth that a few rays found a region may reach."""


def spread(rows: Array) -> Array:
    """A few of the rows, evenly through them."""
    return rows[:: len(rows) // _ORIGINS + 1]


def reaches(sides: Pair, hosts: tuple[int, ...], origins: Array, directions: Array) -> Array:
    """(d,) how far the first side must go along each direction before the `hosts` have let go of all `origins`."""
    starts, ways = np.tile(origins, (len(directions), 1)), np.repeat(directions, len(origins), axis=0)
    total = np.zeros(len(starts))
    for side in hosts:
        faces, _, distances = sides[side].exits(starts, (2 * side - 1) * ways, (0.0, np.inf))
        # A body's ray may leave by a hole, but one that never meets a collider never gets past it.
        total += np.where(faces >= 0, distances, 0.0 if sides[side].sheet.is_body else np.inf)
    return total.reshape(len(directions), -1).max(axis=1)


def out_of_host(sides: Pair, host: int, points: Array) -> tuple[Array, float]:
    """The direction and the depth for `points` of one side that are all inside the other, the `host`."""
    extremes = points[np.unique(np.einsum("pd,wd->wp", points, _COMPASS).argmax(axis=1))]
    depths = reaches(sides, (host,), extremes, _COMPASS)
    return _COMPASS[depths.argmin()], float(depths.min())


def _across(axis: Array) -> Array:
    """Directions all round a unit axis."""
    axes = basis(axis)
    return np.outer(np.cos(_ANGLES), axes[0]) + np.outer(np.sin(_ANGLES), axes[1])


def _origins(segments: Segments) -> Array:
    """A few points by the contours, inside both surfaces."""
    middles = segments.ends.mean(axis=1)
    return spread(middles - _BELOW_CONTOUR * np.ptp(middles, axis=0).max() * segments.normals.sum(axis=1))


def out_of_piercing(sides: Pair, segments: Segments, contours: Contours) -> tuple[Array, float]:
    """The direction and the depth where one side goes right through the other: back along it, or sideways."""
    directions, origins = np.vstack([contours.axis, -contours.axis, _across(contours.axis)]), _origins(segments)
    centre = segments.centre()[None]
    if all(side.winding_numbers(centre)[0] > 0 for side in sides if side.sheet.is_body):
        origins = np.vstack([origins, centre])
    depths = reaches(sides, (0, 1), origins, directions)
    if not np.isfinite(depths).any():
        depths[2:] = reaches(sides, (0,), origins, directions[2:])
    return directions[depths.argmin()], float(depths.min())


def sideways_within(body: Inset, segments: Segments, contours: Contours) -> tuple[Array, float]:
    """The direction and the depth for a limb, the first side, to leave its own trunk sideways."""
    directions = _across(contours.axis)
    origins = np.vstack([_origins(segments), segments.centre()])
    starts, ways = np.tile(origins, (len(directions), 1)), np.repeat(directions, len(origins), axis=0)
    behind, ahead = (np.maximum(body.exits(starts, way, (0.0, np.inf))[2], 0) for way in (-ways, ways))
    # A ray ahead leaves the limb and then the trunk.
    ahead = np.maximum(ahead, body.exits(starts, ways, (ahead * (1 + _BELOW_CONTOUR), np.inf))[2])
    depths = (behind + ahead).reshape(len(directions), -1).max(axis=1)
    return directions[depths.argmin()], float(depths.min())


def extent(sides: Pair, sunk: tuple[Array, Array], segments: Segments, direction: Array) -> float:
    """The depth of an overlap along a direction, were it convex: from the first side's last point to the second's."""
    contour = np.einsum("skd,d->sk", segments.ends, direction)
    first, second = (np.einsum("pd,d->p", sides[k].points[sunk[k]], direction) for k in range(2))
    return float(second.max(initial=contour.max()) - first.min(initial=contour.min()))
