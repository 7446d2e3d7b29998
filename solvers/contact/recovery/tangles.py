"""Finds where two surfaces are tangled, and the constraints that part them, from their positions alone."""

from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...geometry import triangles as tri
from . import contours
from .bodies import body_regions
from .colliders import collider_regions
from .contours import FACING, Pair, Segments
from .insides import engulfed_regions
from .rows import Region, Rows, joined, region_rows
from .sheet import Sheet
from .touching import Touches, find_touches, touching_rows

__all__ = ["Sheet", "Tangle", "find_tangle"]

# In touching distances. They differ, so that faces in one plane part; and together they are under one, so that any
# crossing that they undo counts as touching.
_FIRST_INSET, _SECOND_INSET = 0.15, 0.6


class Tangle(NamedTuple):
    """What contact must let go of, and k rows whose gap, normal · Σ coefficient · position, is to become positive.

    For a body and itself, both sides list everything. A vertex whose coefficient is zero may be of either side.
    """

    sunk: tuple[Array, Array]  # for each side, the vertices on the wrong side of the other, or touching it
    crossing: tuple[Array, Array]  # for each side, (e, 2) edges that pass through the other, or touch its edges
    vertices: Array  # (k, 4), each numbered within its own side
    coefficients: Array  # (k, 4) barycentric weights: positive on the first side, and negative on the second
    normals: Array  # (k, 3) unit: the way to push the first side
    depth: float  # the greatest, in m; zero if they only touch


def find_tangle(
    first: Sheet, second: Sheet, touching: float, *, disregard: tuple[Array, Array] | None = None
) -> Tangle | None:
    """The tangle of a body with a collider, another body or itself. None if they are apart by over `touching` m.

    `disregard` is for a body and itself: (n,) vertices and (e, 2) edges, such as a tangle's `sunk[0]` and `crossing[0]`
    at rest. Touches of these are left out, and so are contours that are mostly of these.
    """
    is_self = first is second
    sides = first.inset(_FIRST_INSET * touching), second.inset((_FIRST_INSET if is_self else _SECOND_INSET) * touching)
    pairs = contours.near_pairs(sides, (1 + _FIRST_INSET + _SECOND_INSET) * touching)
    segments, touches = contours.intersect(sides, pairs), find_touches(sides, pairs, float(touching))
    if is_self and segments is not None:
        segments = contours.concatenated([segments, segments.mirrored()])
    crossed = [_corners(sides, segments, side) for side in range(2)]
    if disregard is not None:
        segments, touches = _without(first, disregard, segments, touches)
        crossed[0] = np.concatenate([crossed[0], disregard[0]])
    regions = [] if segments is None else (body_regions if second.is_body else collider_regions)(sides, segments)
    crossed = [np.concatenate([crossed[side], *(region.sunk[side] for region in regions)]) for side in range(2)]
    regions += engulfed_regions(sides, (crossed[0], crossed[1]))
    if not regions and not len(touches.splits):
        return None

    parts = [region_rows(sides, region) for region in regions]
    if len(touches.splits):
        parts.append(_agreeing(sides, touching_rows(sides, touches), regions))
    rows = joined(parts)
    sunk = [[touches.points(side), *(region.sunk[side] for region in regions)] for side in range(2)]
    crossing = [[touches.edges(side), *([segments.crossing_edges(side)] if segments else [])] for side in range(2)]
    if is_self:
        sunk, crossing = [sunk[0] + sunk[1]] * 2, [crossing[0] + crossing[1]] * 2
    vertices = [np.unique(np.concatenate(each)) for each in sunk]
    edges = [np.column_stack(tri.edge_ends(np.unique(contours.pack(np.vstack(each))))) for each in crossing]
    depth = -float(rows.gaps(first.vertices, second.vertices).min(initial=0.0))
    return Tangle((vertices[0], vertices[1]), (edges[0], edges[1]), *rows, max(0.0, depth))


def _corners(sides: Pair, segments: Segments | None, side: int) -> Array:
    """A corner of each crossing triangle of one side."""
    return np.empty(0, np.int64) if segments is None else sides[side].triangles[segments.faces[:, side], 0]


def _without(
    sheet: Sheet, disregard: tuple[Array, Array], segments: Segments | None, touches: Touches
) -> tuple[Segments | None, Touches]:
    ignored = np.zeros(len(sheet.vertices), bool)
    ignored[disregard[0]] = True
    keys = contours.pack(np.asarray(disregard[1], np.int64).reshape(-1, 2))

    def ignores(edges: Array) -> Array:
        return ignored[edges].any(axis=1) | np.isin(contours.pack(edges), keys)

    if segments is not None:
        # Shells that overlap slide a little, which brings new edges into their contours.
        labels = contours.link(segments).labels
        shares = np.bincount(labels, ignores(segments.edges.reshape(-1, 2)).reshape(-1, 2).mean(axis=1))
        kept = (shares < 0.5 * np.bincount(labels))[labels]
        segments = segments.chosen(kept) if kept.any() else None
    if len(touches.splits):
        names, splits = touches.vertices, touches.splits
        points = ignored[np.where(splits == 1, names[:, 0], names[:, 3])]
        touches = touches.chosen(~np.where(splits == 2, ignores(names[:, :2]) | ignores(names[:, 2:]), points))
    return segments, touches


def _agreeing(sides: Pair, rows: Rows, regions: list[Region]) -> Rows:
    """Leaves out the touches within a region that oppose its way out, as those just behind the other surface do."""
    for region in regions:
        cosines = np.einsum("kd,d->k", rows.normals, region.direction)
        opposed = np.zeros(len(cosines), bool)
        for side, sign in enumerate((1, -1)):
            within = np.concatenate([region.sunk[side], sides[side].triangles[region.faces[side]].ravel()])
            involved = np.isin(rows.vertices, within)
            opposed |= (involved & (sign * rows.coefficients > 0)).any(axis=1) & (cosines < FACING)
            if sides[0] is sides[1]:
                opposed |= (involved & (sign * rows.coefficients < 0)).any(axis=1) & (-cosines < FACING)
        rows = rows.chosen(~opposed)
    return rows
