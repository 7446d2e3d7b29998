"""The regions in which a body overlaps another or itself. Both have an inside, so winding numbers say what is sunk.

The way out of a region is the vector area of its contours, along which the shared volume shrinks fastest. Where one
side goes right through the other those areas cancel, and it goes back or sideways, whichever is shorter.
"""

import numpy as np

from ...core.checks import Array
from ...geometry import triangles as tri
from ...geometry.union_find import label_components
from . import contours, ways_out
from .colliders import collider_regions
from .contours import FACING, Contours, Pair, Segments
from .insides import inner_faces
from .rows import Region

_SPREADING = 0.01  # The weight of the surfaces' normals against the area of an open contour, which may have none.
_FLANK = 0.3  # A difference of cosines.


def body_regions(sides: Pair, segments: Segments) -> list[Region]:
    """Joins contours that bound the same sunk patch. A body's crossings with itself come with their mirror images."""
    is_self = sides[0] is sides[1]
    found = [inner_faces(sides, side, segments.faces[:, side]) for side in range(1 if is_self else 2)]
    patches = [contours.pieces(sides[side].triangles[faces], inner) for side, (faces, inner) in enumerate(found)]
    if is_self:
        found, patches = 2 * found, 2 * patches
    bounded = [patches[side][np.searchsorted(found[side][0], segments.faces[:, side])] for side in range(2)]
    curves = contours.link(segments).labels
    groups = contours.merged(curves, *bounded)
    if is_self:
        groups = _without_mirror_images(segments, curves, groups)
    regions = []
    for group in np.unique(groups[groups >= 0]):
        members, sunk, faces = groups == group, [], []
        for side, (candidates, inner) in enumerate(found):
            within = np.isin(patches[side], bounded[side][members])
            faces.append(candidates[within])
            sunk.append(np.unique(sides[side].triangles[faces[side]][inner[within]]))
        own = segments.chosen(members)
        loops, depth = contours.link(own), 0.0
        is_band = loops.cancel and not any(np.ptp(labels[members]) for labels in bounded)
        if not loops.cancel:
            direction = _shrinking(own, loops)
        elif is_self:
            direction, depth, sunk = _out_of_itself(sides, own, loops, sunk)
        else:
            direction, depth = ways_out.out_of_piercing(sides, own, loops)
            if not is_band and abs(np.sum(direction * loops.axis)) > FACING:
                return _through_thin_body(sides, segments, _piercing_side(own, loops))
        limit = ways_out.MARGIN * max(depth, ways_out.extent(sides, (sunk[0], sunk[1]), own, direction))
        regions.append(Region((sunk[0], sunk[1]), (faces[0], faces[1]), own, direction, limit, is_band))
    return regions


def _without_mirror_images(segments: Segments, curves: Array, groups: Array) -> Array:
    """(s,) the `groups` of a body's crossings with itself, with -1 for one of each mirrored pair."""
    half = len(groups) // 2
    # In a fold the two sunk patches run into one, so each contour finds its own way. Those on its flanks would push
    # it sideways, and wait for those where the layers meet face to face.
    folded = groups == np.roll(groups, half)
    cosines = np.einsum("sd,sd->s", segments.normals[:, 0], segments.normals[:, 1])
    cosines = (np.bincount(curves, segments.lengths() * cosines) / np.bincount(curves, segments.lengths()))[curves]
    waits = folded & (cosines > cosines[tri.argmax_by(groups, -cosines)][groups] + _FLANK)
    groups = np.where(folded, groups.max() + 1 + curves, groups)
    return np.where(waits | (groups > np.roll(groups, half)), -1, groups)


def _shrinking(segments: Segments, loops: Contours) -> Array:
    area, lengths = loops.areas.sum(axis=0), segments.lengths()
    if loops.loose.any():
        spreading = np.einsum("s,sd->d", lengths, segments.normals[:, 1] - segments.normals[:, 0])
        area = area + _SPREADING * lengths.sum() * spreading
    return tri.unit(area[None])[0] if area.any() else segments.normals[0, 1]


def _piercing_side(segments: Segments, loops: Contours) -> int:
    """The side that runs along the contours' axis; the other lies across it."""
    across = np.abs(np.einsum("skd,d->sk", segments.normals, loops.axis))
    return int(np.einsum("s,sk->k", segments.lengths(), across).argmin())


def _through_thin_body(sides: Pair, segments: Segments, piercing: int) -> list[Region]:
    """A body that is pierced has no useful inside, for the wrong side goes on beyond it. It serves as a collider."""
    if piercing == 0:
        return collider_regions(sides, segments)
    return [
        Region(r.sunk[::-1], r.faces[::-1], r.segments and r.segments.mirrored(), -r.direction, r.limit, r.is_band)
        for r in collider_regions(sides[::-1], segments.mirrored())
    ]


def _out_of_itself(
    sides: Pair, segments: Segments, loops: Contours, sunk: list[Array]
) -> tuple[Array, float, list[Array]]:
    """The direction, the depth and the sunk vertices of a limb that goes right through its trunk.

    A free end beyond the trunk is found by flood fill (Baraff, Witkin and Kass 2003), and may be drawn back.
    """
    body, limb = sides[0], _piercing_side(segments, loops)
    seen = segments.mirrored() if limb else segments
    direction, depth = ways_out.sideways_within(body, seen, loops)
    crossing = np.vstack([seen.crossing_edges(0), seen.crossing_edges(1)])
    patches = label_components(len(body.points), contours.uncut_edges(body, crossing))
    trunk, vertices = body.triangles[seen.faces[:, 1]].ravel(), sunk[limb]
    for way in loops.axis, -loops.axis:
        facing = seen.lengths() * np.einsum("sd,d->s", seen.normals[:, 1], way)
        exits = (np.bincount(loops.labels, facing) < 0)[loops.labels]
        beyond, before = (contours.nearest_sides(body, seen.chosen(which))[1] for which in (exits, ~exits))
        end = contours.flooded(patches, beyond)
        if len(beyond) and not end[before].any() and not end[trunk].any():
            drawn = np.union1d(sunk[limb], np.flatnonzero(end))
            if (length := ways_out.extent(sides, (drawn, sunk[1 - limb]), seen, way)) < depth:
                direction, depth, vertices = way, length, drawn
    return (-direction, depth, [sunk[0], vertices]) if limb else (direction, depth, [vertices, sunk[1]])
