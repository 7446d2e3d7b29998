"""The regions in which a body overlaps another or itself. Both have an inside, so winding numbers say what is sunk.

The way out of a region is the vector area of its contours, along which the shared volume shrinks fastest.
"""

import numpy as np

from ...core.checks import Array
from ...geometry import triangles as tri
from ...geometry.union_find import label_components
from . import contours, ways_out
from .contours import Pair, Segments
from .rows import Region


def inside_other(sides: Pair, side: int, vertices: Array) -> Array:
    """Whether each of one side's vertices is in the other side, or in another part of itself, or turned inside out."""
    own, other = sides[side], sides[1 - side]
    if own is other:
        return own.winding_numbers(own.sheet.vertices[vertices]) != 0
    return other.winding_numbers(own.points[vertices]) > 0


def inner_faces(sides: Pair, side: int, crossing: Array) -> tuple[Array, Array]:
    """One side's triangles that are `crossing` or have a corner inside the other side, and which corners (f, 3) are."""
    own = sides[side]
    near, inner = own.faces_in(sides[1 - side].tree.boxes[0]), np.zeros(len(own.points), bool)
    corners = own.triangles[near]
    inner[corners] = True
    vertices = np.flatnonzero(inner)
    inner[vertices] = inside_other(sides, side, vertices)
    faces = np.union1d(near[inner[corners].any(axis=1)], crossing)
    return faces, inner[own.triangles[faces]]


def engulfed_regions(sides: Pair, crossed: tuple[Array, Array]) -> list[Region]:
    """One for the shells of each side that are wholly inside a body, and have none of the `crossed` vertices."""
    regions, nothing = [], np.empty(0, np.int64)
    is_self = sides[0] is sides[1]
    for side in range(1 if is_self else 2):
        sheet = sides[side].sheet
        if not sides[1 - side].sheet.is_body or (is_self and len(sheet.shell_vertices) == 1):
            continue
        seeds = sheet.shell_vertices[inside_other(sides, side, sheet.shell_vertices)]
        if len(seeds):
            seeds = seeds[~np.isin(sheet.shells[seeds], sheet.shells[crossed[side]])]
        if not len(seeds):
            continue
        vertices = np.flatnonzero(contours.flooded(sheet.shells, seeds))
        shells = sheet.shells[vertices]
        vertices = vertices[~np.isin(shells, shells[~inside_other(sides, side, vertices)])]
        if len(vertices):
            direction, _ = ways_out.out_of_host(sides, 1 - side, sides[side].points[vertices])
            host = np.flatnonzero(~np.isin(sheet.triangles[:, 0], vertices)) if is_self else nothing
            size = float(np.linalg.norm(np.ptp(sides[1 - side].tree.boxes[0].reshape(2, 3), axis=0)))
            sunk, faces = ((nothing, vertices), (host, nothing)) if side else ((vertices, nothing), (nothing, host))
            regions.append(Region(sunk, faces, None, direction, size))
    return regions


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
        # Where the two sunk patches run into one, as in a crumple, each contour finds its own way.
        groups = np.where(groups == np.roll(groups, len(groups) // 2), groups.max() + 1 + curves, groups)
        groups[groups > np.roll(groups, len(groups) // 2)] = -1
    regions = []
    for group in np.unique(groups[groups >= 0]):
        members, sunk, faces = groups == group, [], []
        for side, (candidates, inner) in enumerate(found):
            within = np.isin(patches[side], bounded[side][members])
            faces.append(candidates[within])
            sunk.append(np.unique(sides[side].triangles[faces[side]][inner[within]]))
        regions.append(_region(sides, segments.chosen(members), (sunk[0], sunk[1]), (faces[0], faces[1])))
    return regions


def _region(sides: Pair, segments: Segments, sunk: tuple[Array, Array], faces: tuple[Array, Array]) -> Region:
    curves = contours.link(segments)
    area, lengths = curves.areas.sum(axis=0), segments.lengths()
    if curves.cancel:
        direction, depth = ways_out.out_of_piercing(sides, segments, curves)
        exits = np.einsum("cd,d->c", tri.unit(curves.areas), direction)[curves.labels] < -0.5
        sunk = _with_far_side(sides, segments, exits, sunk)
    else:
        if curves.loose.any():  # An open contour may be straight, and have no area.
            spreading = np.einsum("s,sd->d", lengths, segments.normals[:, 1] - segments.normals[:, 0])
            area = area + 0.01 * lengths.sum() * spreading
        direction, depth = (tri.unit(area[None])[0] if area.any() else segments.normals[0, 1]), 0.0
    depth = max(depth, ways_out.extent(sides, sunk, segments, direction))
    return Region(sunk, faces, segments, direction, ways_out.MARGIN * depth, curves.cancel)


def _with_far_side(sides: Pair, segments: Segments, exits: Array, sunk: tuple[Array, Array]) -> tuple[Array, Array]:
    """Adds what has come out again through the `exits` (s,), by flood fill (Baraff, Witkin and Kass 2003)."""
    if not exits.any() or exits.all():
        return sunk
    both, result = segments.with_mirror_images(), []
    for side, own in enumerate(sides):
        seen = both.chosen(np.arange(len(exits)) + side * len(exits))
        crossing = (both if sides[0] is sides[1] else seen).crossing_edges(0)
        patches = label_components(len(own.points), contours.uncut_edges(own, crossing))
        beyond, home = (contours.nearest_sides(own, seen.chosen(which))[1] for which in (exits, ~exits))
        # The pierced side's outside runs round from the exit to the entry, however coarse it is.
        pierced = not len(home) or np.isin(patches[beyond], patches[home]).any()
        result.append(
            sunk[side] if pierced else np.union1d(sunk[side], np.flatnonzero(contours.flooded(patches, beyond)))
        )
    return result[0], result[1]
