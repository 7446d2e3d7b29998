"""The intersection contours of two surfaces: segments in which triangles cross, linked end to end."""

from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...geometry import triangles as tri
from ...geometry.queries.bvh_kernels import STACK_SIZE
from ...geometry.union_find import label_components
from . import pair_kernels
from .sheet import Inset, cross_rows

Pair = tuple[Inset, Inset]
NEITHER = 2
"""The owner of a segment's end at a vertex that both triangles share, where a fold starts."""
FACING = 0.5
"""The cosine within which two directions agree."""
_CANCELLED = 0.5  # Of the summed lengths of some vectors.


class Segments(NamedTuple):
    """Each runs along the cross product of the normals, so the first surface dips behind the second on its left."""

    faces: Array  # (s, 2) the triangle of each side
    normals: Array  # (s, 2, 3) of those triangles
    ends: Array  # (s, 2, 3) where it starts and ends
    owners: Array  # (s, 2) at each end, the side whose edge passes through the other's triangle
    edges: Array  # (s, 2, 2) the vertices of that edge

    def chosen(self, which: Array) -> "Segments":
        return Segments(*(column[which] for column in self))

    def turned(self, which: Array) -> "Segments":
        """As if the second side's triangle faced the other way, in `which` (s,) segments."""
        normals, ends, owners, edges = (column.copy() for column in self[1:])
        normals[which, 1] *= -1
        for column in ends, owners, edges:
            column[which] = column[which, ::-1]
        return Segments(self.faces, normals, ends, owners, edges)

    def mirrored(self) -> "Segments":
        """With the sides exchanged."""
        owners = np.where(self.owners == NEITHER, NEITHER, 1 - self.owners)
        return Segments(*(column[:, ::-1] for column in self._replace(owners=owners)))

    def crossing_edges(self, side: int) -> Array:
        """(e, 2) the edges of one side, with repeats."""
        return self.edges[self.owners == side]

    def lengths(self) -> Array:
        """(s,) in m, and never quite zero."""
        return tri.lengths(self.ends[:, 1] - self.ends[:, 0]) + 1e-150

    def alignment(self) -> float:
        """The mean cosine between the two normals: near -1 where the surfaces meet face to face at a shallow angle."""
        return float(np.average(np.einsum("sd,sd->s", *self.normals.transpose(1, 0, 2)), weights=self.lengths()))

    def wrap_round(self) -> bool:
        """Whether one surface lies close round the other, as a hole does round a peg."""
        resultant = np.average(self.normals[:, 1], axis=0, weights=self.lengths())
        return bool(np.linalg.norm(resultant) < _CANCELLED and abs(self.alignment()) > FACING)

    def centre(self) -> Array:
        return np.average(self.ends.mean(axis=1), axis=0, weights=self.lengths())


class Contours(NamedTuple):
    labels: Array  # (s,) the contour of each segment
    loose: Array  # (s,) whether a segment has an end that joins no other
    areas: Array  # (c, 3) vector areas: out of the second surface, and so the way to push the first
    facings: Array  # (c, 2) each side's normal along that area, integrated round the contour

    @property
    def axis(self) -> Array:
        """(3,) the direction of the largest area."""
        return tri.unit(self.areas)[tri.lengths(self.areas).argmax()]

    @property
    def cancel(self) -> bool:
        """Whether they disagree, as those where a rod enters and leaves do.

        The inner contour of a ring on a floor also opposes the outer one, but only because it is a hole. Its area runs
        the other way against the surface that lies across them.
        """
        signs = np.sign(self.facings[:, np.abs(self.facings).sum(axis=0).argmax()])
        return bool(np.linalg.norm(self.areas.sum(axis=0)) < _CANCELLED * abs(np.sum(signs * tri.lengths(self.areas))))


def concatenated(parts: list[Segments]) -> Segments:
    return Segments(*(np.concatenate(columns) for columns in zip(*parts, strict=True)))


def near_pairs(sides: Pair, reach: float) -> Array:
    """(p, 2) the triangles that may be within `reach` m of each other."""
    first, second = sides
    stack, room = np.empty((4 * STACK_SIZE, 2), np.int64), 8 * len(first.triangles) + 1024
    for _ in range(2):
        pairs = np.empty((room, 2), np.int64)
        room = pair_kernels.find_near_pairs(first.arrays, second.arrays, first is second, reach, stack, pairs)
        if room <= len(pairs):
            break
    return pairs[:room]


def intersect(sides: Pair, pairs: Array) -> Segments | None:
    """The segments of those `pairs` that cross, in an order that does not depend on the trees."""
    first, second = sides
    codes, ends = np.full((len(pairs), 2), -1, np.int64), np.empty((len(pairs), 2, 3))
    pair_kernels.intersect_pairs(first.arrays, second.arrays, first is second, pairs, codes, ends)
    rows = np.flatnonzero(codes[:, 0] >= 0)
    if not len(rows):
        return None
    rows = rows[np.lexsort(pairs[rows].T)]
    faces, codes = pairs[rows], codes[rows]
    corners = np.hstack([first.triangles[faces[:, 0]], second.triangles[faces[:, 1]]])
    columns = np.array([[0, 1], [1, 2], [2, 0], [3, 4], [4, 5], [5, 3], [0, 0]], np.int64)[codes]
    edges = np.sort(corners[np.arange(len(rows), dtype=np.int64)[:, None, None], columns], axis=2)
    normals = np.stack([first.face_normals(faces[:, 0]), second.face_normals(faces[:, 1])], axis=1)
    return Segments(faces, normals, ends[rows], codes // 3, edges)


def link(segments: Segments) -> Contours:
    """Joins the segments that end where the same edge passes through the same triangle."""
    count, owners = len(segments.faces), segments.owners
    pierced = np.where(owners == 0, 2 * segments.faces[:, 1:], 2 * segments.faces[:, :1] + 1).ravel()
    keys = pack(segments.edges)
    order = np.lexsort((keys, pierced))
    joined = np.flatnonzero(
        (np.diff(keys[order]) == 0) & (np.diff(pierced[order]) == 0) & (owners.ravel()[order[1:]] != NEITHER)
    )
    joints = np.column_stack([order[joined], order[joined + 1]]) // 2
    labels = label_components(count, joints)
    # About its own centre, which closes a contour that is open.
    lengths = segments.lengths()
    centres = tri.sum_by(labels, lengths[:, None] * segments.ends.mean(axis=1), 0)
    arms = segments.ends - (centres / np.bincount(labels, lengths)[:, None])[labels, None]
    areas = tri.sum_by(labels, cross_rows(arms[:, 1], arms[:, 0]) / 2, 0)
    facings = tri.sum_by(labels, np.einsum("s,skd,sd->sk", lengths, segments.normals, tri.unit(areas)[labels]), 0)
    return Contours(labels, np.bincount(joints.ravel(), minlength=count) < 2, areas, facings)


def pack(edges: Array) -> Array:
    """(e,) the keys of `triangles.edge_keys` for edges (..., 2), in either direction."""
    return (edges.min(axis=-1) << 32 | edges.max(axis=-1)).ravel()


def pieces(corners: Array, inner: Array) -> Array:
    """(t,) labels of (t, 3) triangles, which are joined through those of their corners that are `inner` (t, 3)."""
    faces = np.nonzero(inner)[0]
    names, vertices = np.unique(corners[inner], return_inverse=True)
    count = len(corners)
    return label_components(count + len(names), np.column_stack([faces, count + vertices]))[:count]


def merged(*labellings: Array) -> Array:
    """(n,) labels from 0 of items that are joined if they share a label in any of the (n,) `labellings`."""
    count = len(labellings[0])
    starts = count + np.cumsum([0, *(labels.max() + 1 for labels in labellings)], dtype=np.int64)
    groups = np.concatenate([start + labels for start, labels in zip(starts, labellings, strict=False)])
    items = np.tile(np.arange(count, dtype=np.int64), len(labellings))
    return label_components(starts[-1], np.column_stack([items, groups]))[:count]


def nearest_sides(first: Inset, segments: Segments) -> tuple[Array, Array]:
    """The ends of the first side's crossing edges: those behind their nearest crossing, and those in front of it."""
    rows, ends = np.nonzero(segments.owners == 0)
    edges = segments.edges[rows, ends]
    points = first.points[edges]
    rises = np.einsum("ed,ed->e", points[:, 1] - points[:, 0], segments.normals[rows, 1]) > 0
    distances = tri.lengths((points - segments.ends[rows, ends][:, None]).reshape(-1, 3))
    nearest = tri.argmax_by(edges.ravel(), -distances)
    vertices, behind = edges.ravel()[nearest], np.column_stack([rises, ~rises]).ravel()[nearest]
    return vertices[behind], vertices[~behind]


def uncut_edges(side: Inset, crossing: Array) -> Array:
    """(e, 2) a side's edges but for the `crossing` ones."""
    keep = np.ones(len(side.sheet.edges), bool)
    keep[np.searchsorted(side.sheet.edge_keys, pack(crossing))] = False
    return side.sheet.edges.compress(keep, axis=0)


def flooded(labels: Array, seeds: Array) -> Array:
    """(v,) whether each vertex has the label of one of the `seeds`."""
    wanted = np.zeros(len(labels), bool)
    wanted[labels[seeds]] = True
    return wanted[labels]
