"""The constraints that lead out of a region of overlap, or that open a gap between features that touch."""

from typing import NamedTuple

import numpy as np

from ...core.checks import Array
from ...geometry import triangles as tri
from ...geometry.queries.bvh import TriangleBvh
from . import mesh_kernels
from .contours import FACING, Pair, Segments
from .sheet import Inset

_SQUEEZED_SHARE = 0.8
_GRAZE = 1e-9  # Of a region's depth: a ray starts beyond the triangles at its own vertex.


class Rows(NamedTuple):
    """As in `Tangle`."""

    vertices: Array
    coefficients: Array
    normals: Array

    def chosen(self, which: Array) -> "Rows":
        return Rows(*(column[which] for column in self))

    def gaps(self, first: Array, second: Array) -> Array:
        """(k,) in m, with the two sides' vertices at these positions."""
        own = self.coefficients > 0
        points = np.where(own[:, :, None], first[self.vertices * own], second[self.vertices * (self.coefficients < 0)])
        return np.einsum("kc,kcd,kd->k", self.coefficients, points, self.normals)


class Region(NamedTuple):
    """A connected overlap, and the one way in which the first side leaves it."""

    sunk: tuple[Array, Array]  # for each side, the vertices on the wrong side
    faces: tuple[Array, Array]  # for each side, the triangles that have such a vertex or that cross
    segments: Segments | None  # None for a shell that is wholly inside the other side
    direction: Array  # (3,) unit
    limit: float  # in m: what is farther along the direction is no part of the overlap
    is_band: bool = False  # whether it is a ring, as round a peg in a hole


def joined(parts: list[Rows]) -> Rows:
    empty = Rows(np.empty((0, 4), np.int64), np.empty((0, 4)), np.empty((0, 3)))
    return Rows(*(np.concatenate(columns) for columns in zip(empty, *parts, strict=True)))


def region_rows(sides: Pair, region: Region) -> Rows:
    """Pairs each sunk vertex and each crossing triangle's edge with what it must pass on the way out."""
    if region.segments is not None and (region.is_band or region.segments.wrap_round()):
        rows = _squeezing_rows(sides, region, region.segments.alignment() < -FACING)
        if len(rows.vertices):
            return rows
    parts = [_ray_rows(sides, region, side) for side in range(2) if len(region.sunk[side])]
    if region.segments is not None:
        parts += _edge_rows(sides, region, region.segments)
        if not any(len(part.vertices) for part in parts):
            parts = _corner_rows(sides, region, region.segments)
    return joined(parts)


def _point_rows(side: int, points: Array, corners: Array, weights: Array, normals: Array) -> Rows:
    """Vertices of one side against points in the other's triangles."""
    weights = np.maximum(weights, 0)
    coefficients = np.column_stack([np.ones(len(points)), -weights / weights.sum(axis=1, keepdims=True)])
    normals = np.broadcast_to(normals, (len(points), 3))
    return Rows(np.column_stack([points, corners]), -coefficients if side else coefficients, normals)


def _ray_rows(sides: Pair, region: Region, side: int) -> Rows:
    own, other, vertices = sides[side], sides[1 - side], region.sunk[side]
    direction, span = region.direction, (_GRAZE * region.limit, region.limit)
    faces, weights, _ = other.exits(own.points[vertices], (1 - 2 * side) * direction, span, region.faces[1 - side])
    hit = faces >= 0
    normals = direction
    if not other.sheet.is_body:
        # In a corner, the floor bears the weight and the wall does not.
        normals = other.face_normals(faces[hit])
        cosines = np.einsum("kd,d->k", normals, direction)[:, None]
        normals = np.where(np.abs(cosines) > FACING, np.sign(cosines) * normals, direction)
    return _point_rows(side, vertices[hit], other.triangles[faces[hit]], weights[hit], normals)


def basis(direction: Array) -> Array:
    """(3, 3) orthonormal rows, the last of which is the unit `direction`."""
    x, y, z = direction
    sign = 1.0 if z >= 0 else -1.0
    a = -1 / (sign + z)
    return np.array([[1 + sign * x * x * a, sign * x * y * a, -sign * x], [x * y * a, sign + y * y * a, -y], direction])


def _edge_rows(sides: Pair, region: Region, segments: Segments) -> list[Rows]:
    axes, edges, ends = basis(region.direction), [], []
    for side, surface in enumerate(sides):
        keys = np.unique(tri.edge_keys(surface.triangles[segments.faces[:, side]]))
        edges.append(np.column_stack(tri.edge_ends(keys)))
        ends.append(np.einsum("ekd,ad->eka", surface.points[edges[side]] - segments.ends[0, 0], axes))
    parts, chosen = [], np.empty(0, np.int64)
    for side, sign in enumerate((1.0, -1.0)):
        hits, found = np.full(len(edges[side]), -1, np.int64), np.empty((len(edges[side]), 2))
        own, others = (np.ascontiguousarray(sign * ends[k]) for k in (side, 1 - side))
        mesh_kernels.find_edges_ahead(own, others, float(region.limit), hits, found)
        if side:  # A pair that both edges chose is listed once.
            hits[chosen[hits] == np.arange(len(hits), dtype=np.int64)] = -1
        chosen, hit = hits, hits >= 0
        s, t = found[hit].T
        vertices = np.hstack([edges[side][hit], edges[1 - side][hits[hit]]])
        coefficients = sign * np.column_stack([1 - s, s, t - 1, -t])
        parts.append(Rows(vertices, coefficients, np.broadcast_to(region.direction, (len(s), 3))))
    if sides[0] is sides[1]:
        parts = [part.chosen((part.vertices[:, :2, None] != part.vertices[:, None, 2:]).all((1, 2))) for part in parts]
    return parts


def _closest(other: Inset, faces: Array, points: Array) -> tuple[Array, Array, Array]:
    """The corners (p, 3) of the closest of `faces`, the weights there, and the offsets from `points` to there."""
    corners = other.triangles[faces]
    nearest, weights, _ = TriangleBvh(other.points, corners).closest(points)
    return corners[nearest], weights, np.einsum("pk,pkd->pd", weights, other.points[corners[nearest]]) - points


def _corner_rows(sides: Pair, region: Region, segments: Segments) -> list[Rows]:
    """For triangles with nothing straight ahead of them: the corners that lag behind the other side."""
    parts = []
    for side in range(2):
        own, other = sides[side], sides[1 - side]
        vertices = np.unique(own.triangles[segments.faces[:, side]])
        corners, weights, offsets = _closest(other, np.unique(segments.faces[:, 1 - side]), own.points[vertices])
        lags = (1 - 2 * side) * np.einsum("pd,d->p", offsets, region.direction)
        rows = _point_rows(side, vertices, corners, weights, region.direction)
        parts.append(rows.chosen((lags > 0) & (own.sheet.is_body | (lags < region.limit))))
    return parts


def _squeezing_rows(sides: Pair, region: Region, is_shallow: bool) -> Rows:
    """Each sunk vertex against its closest point, where that leads into a body's own material.

    There are none unless the surfaces meet at a shallow angle, or that holds for nearly all of the first's vertices.
    """
    parts = []
    for side, (own, vertices) in enumerate(zip(sides, region.sunk, strict=True)):
        corners, weights, offsets = _closest(sides[1 - side], region.faces[1 - side], own.points[vertices])
        ways = tri.unit(offsets)
        normals = own.sheet.normals[vertices] if own.sheet.is_body else -tri.area_vectors(sides[0].points, corners)
        inward = np.einsum("pd,pd->p", ways, tri.unit(normals)) < -FACING
        if side == 0 and not is_shallow and inward.sum() <= _SQUEEZED_SHARE * len(inward):
            break
        parts.append(_point_rows(side, vertices, corners, weights, (1 - 2 * side) * ways).chosen(inward))
    return joined(parts)
