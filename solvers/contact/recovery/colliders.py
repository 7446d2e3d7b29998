"""The regions in which a body is through a collider, which has no inside.

Each connected piece of the collider within the body is a cut. Flood fill from its contours finds the body's parts on
its two sides (Baraff, Witkin and Kass 2003), and the part that has less far to go goes back.
"""

from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...geometry import triangles as tri
from ...geometry.queries.bvh import TriangleBvh
from ...geometry.queries.interior import orient_patches
from ...geometry.union_find import label_components
from . import contours, ways_out
from .contours import Contours, Pair, Segments
from .insides import inner_faces
from .rows import Region

_ALIGNED = 0.7  # The cosine within which cuts are faces of one plate.


class _Way(NamedTuple):
    """One way for the body to leave a cut."""

    direction: Array
    depth: float
    seeds: Array  # the body's vertices next to the contours that would be sunk
    part: Array  # (v,) whether a vertex is on their side of this cut


class _Cut(NamedTuple):
    segments: Segments
    faces: Array  # of the collider
    inner: Array  # the collider's vertices
    ways: tuple[_Way, _Way]  # to the collider's front, and to its back
    curves: Contours
    is_tube: bool
    has_rim: bool


def collider_regions(sides: Pair, segments: Segments) -> list[Region]:
    """Cuts that the body leaves the same way, with the same sunk part, make one region."""
    first = sides[0]
    bridges = _unbroken_bridges(sides)
    cuts = [_cut(sides, bridges, *piece) for piece in _pieces(sides, segments)]
    choices = _choices(cuts)
    ways = [cut.ways[choice] for cut, choice in zip(cuts, choices, strict=True)]
    edges = np.vstack([contours.uncut_edges(first, segments.crossing_edges(0)), bridges])
    patches = label_components(len(first.points), edges)
    sunk = [contours.flooded(patches, way.seeds) & way.part for way in ways]
    directions = np.array([way.direction for way in ways])
    seeds = [np.concatenate([way.seeds for way in cut.ways]) for cut in cuts]
    aligned = np.argwhere(np.einsum("ad,bd->ab", directions, directions) > _ALIGNED)
    links = [(i, j) for i, j in aligned if i != j and not cuts[i].is_tube and sunk[i][seeds[j]].any()]
    groups = label_components(len(cuts), np.array(links, np.int64).reshape(-1, 2))
    regions = []
    for group in range(groups.max() + 1):
        members = np.flatnonzero(groups == group)
        vertices = np.flatnonzero(np.any([sunk[k] for k in members], axis=0))
        regions.append(_region(sides, [cuts[k] for k in members], choices[members], vertices))
    return regions


def _unbroken_bridges(sides: Pair) -> Array:
    """(b, 2) the links between the body's shells that do not pass through the collider."""
    bridges = sides[0].sheet.bridges
    if not len(bridges):
        return bridges
    starts, ends = (sides[0].points[both.ravel()] for both in (bridges, bridges[:, ::-1]))
    faces = sides[1].exits(starts, tri.unit(ends - starts), (0.0, tri.lengths(ends - starts)))[0]
    return bridges[(faces.reshape(-1, 2) < 0).all(axis=1)]


def _pieces(sides: Pair, segments: Segments) -> list[tuple[Segments, Segments, Array, Array]]:
    """For each cut: its segments, those with welded edges, its triangles and its vertices, wound all the same way."""
    second = sides[1]
    faces, inner = inner_faces(sides, 1, segments.faces[:, 1])
    names, corners = np.unique(second.triangles[faces], return_inverse=True)
    points = second.points[names]
    welded = _first_equal(points)
    corners = welded[corners.reshape(-1, 3)]
    twins = _first_equal(np.sort(corners, axis=1))
    single = np.flatnonzero(twins == np.arange(len(faces), dtype=np.int64))
    oriented, sheets, _ = orient_patches(points, corners[single])
    sheet_starts = len(names) * sheets.astype(np.int64)
    patches = contours.pieces(corners[single] + sheet_starts[:, None], inner[single])
    rows = tri.position_in(faces[single], segments.faces[:, 1])
    segments, rows = segments.chosen(rows >= 0), rows[rows >= 0]
    segments = segments.turned((oriented != corners[single]).any(axis=1)[rows])
    # Ends are linked by the welded edge, and only within a sheet that has one winding.
    edges, own = segments.edges.copy(), segments.owners == 1
    edges[own] = welded[np.searchsorted(names, edges[own])] + sheet_starts[rows[np.nonzero(own)[0]], None]
    linked = segments._replace(edges=edges)
    groups = contours.merged(contours.link(linked).labels, patches[rows])
    pieces = []
    for group in range(groups.max() + 1):
        members = groups == group
        within = np.isin(patches, patches[rows[members]])[np.searchsorted(single, twins)]
        vertices = np.unique(second.triangles[faces[within]][inner[within]])
        pieces.append((segments.chosen(members), linked.chosen(members), faces[within], vertices))
    return pieces


def _first_equal(rows: Array) -> Array:
    """(n,) the first of the (n, 3) rows that equals each."""
    order = np.lexsort(rows.T)
    starts = np.r_[True, (np.diff(rows[order], axis=0) != 0).any(axis=1)]
    result = np.empty(len(rows), np.int64)
    result[order] = order[starts][np.cumsum(starts, dtype=np.int64) - 1]
    return result


def _cut(sides: Pair, bridges: Array, segments: Segments, linked: Segments, faces: Array, inner: Array) -> _Cut:
    first, second = sides
    curves, lengths = contours.link(linked), segments.lengths()
    has_rim = bool(curves.loose.any())
    is_tube = curves.cancel and not has_rim
    axis = np.einsum("s,sd->d", lengths, segments.normals[:, 1]) if has_rim else curves.areas.sum(axis=0)
    axis = tri.unit(axis[None])[0] if axis.any() else segments.normals[0, 1]
    seeds = contours.nearest_sides(first, segments)
    edges = np.vstack([contours.uncut_edges(first, segments.crossing_edges(0)), bridges])
    labels = label_components(len(first.points), edges)
    if np.isin(labels[seeds[0]], labels[seeds[1]]).any():
        # The fill goes round a handle or a rim, so it also stops at the cut's level.
        above = np.einsum("vd,d->v", first.points - segments.centre(), axis) > 0
        above[seeds[0]], above[seeds[1]] = False, True
        labels = label_components(len(first.points), edges[above[edges[:, 0]] == above[edges[:, 1]]])
    parts = [contours.flooded(labels, each) for each in seeds]
    if not len(seeds[0]) + len(seeds[1]):
        # Contours within single triangles: what they enclose is the smaller part.
        outward = np.einsum("sd,sd->", curves.areas[curves.labels], segments.normals[:, 0]) > 0
        parts[0 if outward else 1] = contours.flooded(labels, first.triangles[segments.faces[:, 0], 0])
    ways, is_round = [], is_tube or segments.wrap_round()
    for sign, part, own_seeds in zip((1, -1), parts, seeds, strict=True):
        vertices = np.flatnonzero(part)
        if is_round:
            tree = TriangleBvh(second.points, second.triangles[faces])
            depth = float(tree.closest(first.points[ways_out.spread(vertices)])[2].max(initial=0.0))
        else:
            depth = ways_out.extent(sides, (vertices, inner), segments, sign * axis)
        ways.append(_Way(sign * axis, depth, own_seeds, part))
    return _Cut(segments, faces, inner, (ways[0], ways[1]), curves, is_tube, has_rim)


def _choices(cuts: list[_Cut]) -> Array:
    """(c,) the way out of each cut. Parallel cuts closer than they are deep are one plate, which is left one way."""
    depths = np.array([[way.depth for way in cut.ways] for cut in cuts])
    if len(cuts) == 1:
        return depths.argmin(axis=1)
    axes = np.array([cut.ways[0].direction * (not cut.is_tube) for cut in cuts])
    centres = np.array([cut.segments.centre() for cut in cuts])
    cosines, least = np.einsum("ad,bd->ab", axes, axes), depths.min(axis=1)
    apart = np.abs(np.einsum("abd,ad->ab", centres[:, None] - centres, axes))
    plates = label_components(len(cuts), np.argwhere((np.abs(cosines) > _ALIGNED) & (apart < least[:, None])))
    choices = np.empty(len(cuts), np.int64)
    for plate in range(plates.max() + 1):
        members = np.flatnonzero(plates == plate)
        turned = (cosines[members[0], members] < 0).astype(np.int64)
        choices[members] = turned if depths[members, turned].max() <= depths[members, 1 - turned].max() else 1 - turned
    return choices


def _poking_out(sides: Pair, segments: Segments, direction: Array, depth: float) -> Array:
    """The collider's vertices that the body has yet to pass, like the tip of a spike that goes right through it."""
    first, second = sides
    ends = segments.ends.reshape(-1, 3)
    swept = np.vstack([ends, ends + depth * direction])
    vertices = np.unique(second.triangles[second.faces_in(np.r_[swept.min(axis=0), swept.max(axis=0)])])
    return vertices[first.exits(second.points[vertices], -direction, (0.0, ways_out.MARGIN * depth))[0] >= 0]


def _region(sides: Pair, cuts: list[_Cut], choices: Array, sunk: Array) -> Region:
    first, second = sides
    turned = [
        cut.segments.turned(np.full(len(cut.segments.faces), choice == 1))
        for cut, choice in zip(cuts, choices, strict=True)
    ]
    segments = contours.concatenated(turned)
    faces, inner = np.concatenate([cut.faces for cut in cuts]), np.concatenate([cut.inner for cut in cuts])
    pushes = [each.lengths().sum() * cut.ways[k].direction for each, cut, k in zip(turned, cuts, choices, strict=True)]
    direction, depth = tri.unit(np.sum(pushes, axis=0)[None])[0], 0.0
    if cuts[0].is_tube:
        direction, depth = ways_out.out_of_piercing(sides, segments, cuts[0].curves)
        inner = np.union1d(inner, _poking_out(sides, segments, direction, depth))
    depth = max(depth, ways_out.extent(sides, (sunk, inner), segments, direction))
    if any(cut.has_rim for cut in cuts):
        # A rim may be nearer than either side.
        outward = np.einsum("s,sd->d", segments.lengths(), segments.normals[:, 0])
        sideways = tri.unit((direction * np.sum(outward * direction) - outward)[None])[0]
        contour = segments.ends.mean(axis=1) - 1e-6 * depth * segments.normals[:, 0]
        origins = np.vstack([ways_out.spread(contour), second.points[inner]])
        across = ways_out.reaches(sides, (0,), origins, sideways[None])[0] if sideways.any() else 0.0
        across = max(across, ways_out.extent(sides, (sunk[:0], inner), segments, sideways))
        if sideways.any() and across < depth:
            direction, depth, sunk = sideways, across, sunk[:0]
        # What hangs past the rim is not behind anything.
        sunk = sunk[second.exits(first.points[sunk], direction, (0.0, ways_out.MARGIN * depth))[0] >= 0]
    mask = np.zeros(len(first.points), bool)
    mask[sunk] = True
    own_faces = np.union1d(np.flatnonzero(mask[first.triangles].any(axis=1)), segments.faces[:, 0])
    return Region((sunk, inner), (own_faces, faces), segments, direction, ways_out.MARGIN * depth, cuts[0].is_tube)
