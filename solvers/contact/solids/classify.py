"""Finds the simplest shape that a mesh is.

A mesh is convex if it covers its convex hull and has no dent deeper than 0.2% of its size. It is then round if all
its corners lie within 0.5% of the radius from a sphere, a capsule or a cylinder, and its facets are fine: none sinks
more than 8% of the radius, or 3.5% for a cylinder. That takes a sphere of 12 × 6 quads or 80 triangles and a cylinder
of 12 sides, and leaves dice, nuts and pencils their facets. The round shape holds the whole mesh, which so never sinks
into a floor. Any other mesh is concave.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import ConvexHull, QhullError

from ...core.checks import Array
from ...core.errors import PliantError
from ...core.steps import Steps, finished
from ...geometry import triangles as tri
from ...geometry.queries.bvh import TriangleBvh
from ...geometry.queries.interior import Interior
from ...geometry.surfacing.remesh import resampling
from .arrays import BOX, CAPSULE, CONCAVE, CYLINDER, HULL, SPHERE, Hulls, Meshes
from .meshes import build_mesh

_PRECISION = 1e-4  # Of the size: how nearly a mesh must be a box, or flat.
_COPLANAR = 1e-5  # Of the size.
_DEEPEST_DENT = 2e-3  # Of the size.
_OFF_ROUND = 5e-3  # Of the radius.
_DEEPEST_FACET = {SPHERE: 0.08, CAPSULE: 0.08, CYLINDER: 0.035}  # Of the radius.
_SHEET = 1e-3  # Of the size: half the thickness that a flat mesh is given.
_BUDGETS = (4000, 16000)  # Triangles that a heavy mesh is cut down to: the first that stays within `_LOST_DETAIL`.
_LOST_DETAIL = 5e-4  # Of the size.


class Fit(NamedTuple):
    """A shape, as a row of `Solids.geometry` describes it. The tables are in its own frame."""

    kind: int
    centre: Array
    axes: Array
    half: Array
    radius: float
    bound: float
    thickness: float
    """Of its thinnest way through, or of its walls."""
    hull: Hulls | None = None
    mesh: Meshes | None = None


def classify(vertices: Array, triangles: Array) -> Fit:
    """The shape of (v, 3) float64 vertices and (t, 3) triangles."""
    return finished(classifying(vertices, triangles))


def classifying(vertices: Array, triangles: Array) -> Steps[Fit]:
    """`classify`, in steps."""
    if len(triangles) == 12 and len(vertices) == 8 and (box := _as_box(vertices, triangles)):
        return box
    vertices, triangles, _ = tri.compact(vertices, triangles)
    middle = vertices.mean(axis=0)
    if ball := _as_sphere(vertices - middle, triangles):
        return ball._replace(centre=middle + ball.centre)
    axes = np.linalg.eigh((vertices - middle).T @ (vertices - middle))[1]
    axes[:, 0] *= np.sign(np.linalg.det(axes))
    local = (vertices - middle) @ axes
    extents = np.ptp(local, axis=0)
    size = float(extents.max())
    area = float(tri.lengths(tri.area_vectors(local, triangles)).sum())
    if not area > 1e-12 * size**2:
        raise PliantError("The surface has no area and encloses no volume. Give it some faces.")
    if extents[0] < _PRECISION * size:
        return (yield from classifying(*_thickened(vertices, triangles, _SHEET * size * axes[:, 0])))
    yield
    fit = _as_convex(local, triangles, area) or (yield from _as_concave(local, triangles))
    return fit._replace(centre=middle + axes @ fit.centre, axes=axes @ fit.axes)


def _thickened(vertices: Array, triangles: Array, offset: Array) -> tuple[Array, Array]:
    vertices, triangles, _ = tri.weld(vertices, triangles)
    count = len(vertices)
    rim = tri.next_around_edges(triangles) == np.arange(triangles.size, dtype=np.int64)
    a, b = triangles.ravel()[rim], triangles[:, [1, 2, 0]].ravel()[rim]
    walls = np.column_stack([b, a, a + count, b, a + count, b + count]).reshape(-1, 3)
    return np.vstack([vertices + offset, vertices - offset]), np.vstack([triangles, triangles[:, ::-1] + count, walls])


def _as_box(corners: Array, triangles: Array | None = None) -> Fit | None:
    """Eight corners as a box, if they are one and any `triangles` close it."""
    centre = corners.sum(axis=0) / 8
    offsets = corners[1:] - corners[0]
    squares = np.einsum("nd,nd->n", offsets, offsets)
    # The shortest offset is an edge, and so is the next; the third may be longer than their diagonal.
    first, second = offsets[np.argsort(squares)[:2]].tolist()
    axes = tri.unit(np.array([first, _cross(_cross(first, second), first), _cross(first, second)])).T
    local = (corners - centre) @ axes
    half = np.abs(local).max(axis=0)
    codes = (local > 0) @ (1, 2, 4)
    if (half - np.abs(local)).max() > _PRECISION * half.max() or len(set(codes.tolist())) < 8:
        return None
    if triangles is not None:
        a, b, c = codes[triangles].T
        sides = (a & b & c) | (~(a | b | c) & 7) << 3
        if sorted(sides.tolist()) != [1, 1, 2, 2, 4, 4, 8, 8, 16, 16, 32, 32]:
            return None
    if half.min() < _PRECISION * half.max():
        return None
    return Fit(BOX, centre, axes, half, 0.0, float(half @ half) ** 0.5, 2 * float(half.min()))


def _cross(a: list[float], b: list[float]) -> list[float]:
    """Many times quicker than NumPy's, for one pair."""
    return [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]


def _as_sphere(points: Array, triangles: Array) -> Fit | None:
    """Needs no hull, so that hundreds of balls are quick."""
    centre = np.linalg.lstsq(2 * points, (points**2).sum(axis=1), rcond=None)[0]
    points = points - centre
    distances = tri.lengths(points)
    radius = float(distances.max())
    if len(points) < 24 or not distances.min() > (1 - _OFF_ROUND) * radius:
        return None
    triangles = tri.without_collapsed(tri.same_places(points)[triangles])
    offsets = np.einsum("td,td->t", tri.unit(tri.area_vectors(points, triangles)), points[triangles[:, 0]])
    is_open = (tri.next_around_edges(triangles) == np.arange(triangles.size, dtype=np.int64)).any()
    if is_open or np.abs(offsets).min() < (1 - _DEEPEST_FACET[SPHERE]) * radius:
        return None
    return Fit(SPHERE, centre, np.eye(3), np.zeros(3), radius, radius, 2 * radius)


def _as_convex(points: Array, triangles: Array, area: float) -> Fit | None:
    extents = np.ptp(points, axis=0)
    size = float(extents.max())
    hull = ConvexHull(points / size)
    if area < (1 - 1e-3) * hull.area * size**2:
        return None
    middles = tri.centroids(points, triangles)
    tree, deepest = TriangleBvh(points, hull.simplices), min(_DEEPEST_DENT * size, 0.05 * extents.min())
    if any(tree.closest(some)[2].max() > deepest for some in (middles[:: len(middles) // 50 + 1], middles, points)):
        return None
    points = points[hull.vertices]
    try:
        hull = ConvexHull(points / size, qhull_options=f"Qt C-{_COPLANAR}")
    except QhullError:
        hull = ConvexHull(points / size)
    corners = points[hull.vertices]
    if len(corners) == 8 and (box := _as_box(corners)):
        return box
    # The centre must lie well inside, since it tells which side of a triangle the shape is on.
    a, b, c = tri.corners(points, hull.simplices)
    inner = corners.mean(axis=0)
    volumes = np.abs(tri.cone_volumes(points, hull.simplices, inner))
    centre = volumes @ (a + b + c + inner) / (4 * volumes.sum())
    tables = _hull_tables(points - centre, hull.simplices, hull.equations)
    if fit := _as_round(tables):
        return fit._replace(centre=centre + fit.centre)
    half, bound = np.abs(tables.vertices).max(axis=0), float(tri.lengths(tables.vertices).max())
    return Fit(HULL, centre, np.eye(3), half, 0.0, bound, float(extents.min()), hull=tables)


def _hull_tables(points: Array, triangles: Array, planes: Array) -> Hulls:
    """From triangles that are wound either way, and that have the very same plane where they make one face."""
    points, triangles, _ = tri.compact(points, triangles)
    # A fixed shuffle spreads the first few vertices, from which every climb starts.
    order = np.argsort(np.arange(len(points), dtype=np.int64) * 0.6180339887498949 % 1, kind="stable")
    points, triangles = points[order], np.argsort(order)[triangles].astype(np.int64)
    planes, faces = np.unique(planes, axis=0, return_inverse=True)
    by_area = np.argsort(-np.bincount(faces.ravel(), tri.lengths(tri.area_vectors(points, triangles))), kind="stable")
    normals, faces = planes[by_area, :3], np.repeat(np.argsort(by_area)[faces.ravel()].astype(np.int64), 3)

    starts, ends = triangles.ravel(), triangles[:, [1, 2, 0]].ravel()
    rings = np.column_stack([np.r_[starts, ends], np.r_[ends, starts], np.r_[faces, faces]])
    rings = rings[np.argsort(rings[:, 0], kind="stable")]

    face, vertex = tri.edge_ends(np.unique(faces << 32 | starts))
    counts = np.bincount(face)
    loop_starts = np.r_[0, np.cumsum(counts, dtype=np.int64)]
    spokes = points[vertex] - (tri.sum_by(face, points[vertex], len(counts)) / counts[:, None])[face]
    across = spokes[loop_starts[face]]
    angles = np.arctan2(np.einsum("nd,nd->n", np.cross(across, spokes), normals[face]), (across * spokes).sum(axis=1))
    return Hulls(
        points,
        np.r_[0, np.cumsum(np.bincount(rings[:, 0]), dtype=np.int64)].astype(np.int32),
        rings[:, 1:].astype(np.int32),
        normals,
        loop_starts.astype(np.int32),
        vertex[np.lexsort((angles, face))].astype(np.int32),
    )


def _as_round(hull: Hulls) -> Fit | None:
    """A cylinder or a capsule, for a hull about its centroid."""
    points = hull.vertices
    if len(points) < 24:
        return None
    offsets = np.einsum("fd,fd->f", hull.normals, points[hull.loops[hull.loop_starts[:-1]]])
    principal = np.linalg.eigh(points.T @ points)[1]
    cap = hull.normals[np.diff(hull.loop_starts).argmax()]
    for kind, axis in ((CYLINDER, cap), (CAPSULE, principal[:, 2])):
        heights = points @ axis
        radii = tri.lengths(points - np.outer(heights, axis))
        tops, tilts = np.abs(heights), np.abs(hull.normals @ axis)
        if kind == CYLINDER:
            radius, length = radii.max(), tops.max()
            inside = np.minimum(radius - radii, length - tops)
            reaches = length * tilts + radius * np.sqrt(np.maximum(1 - tilts**2, 0))
            if (reaches - offsets)[tilts > 0.1].max() > _OFF_ROUND * min(radius, length):
                continue
        else:
            length = max(tops.max() - radii.max(), 0.0)
            distances = np.hypot(radii, np.maximum(tops - length, 0))
            radius = distances.max()
            inside, reaches = radius - distances, length * tilts + radius
        if inside.max() <= _OFF_ROUND * radius and (reaches - offsets).max() <= _DEEPEST_FACET[kind] * radius:
            side = tri.unit(np.cross(axis, np.eye(3)[np.abs(axis).argmin()])[None])[0]
            axes = np.column_stack([side, np.cross(axis, side), axis])
            if kind == CYLINDER:
                half, bound = np.array([radius, radius, length]), np.hypot(radius, length)
                return Fit(kind, np.zeros(3), axes, half, 0.0, bound, 2 * min(radius, length))
            return Fit(kind, np.zeros(3), axes, np.array([0.0, 0.0, length]), radius, length + radius, 2 * radius)
    return None


def _as_concave(points: Array, triangles: Array) -> Steps[Fit]:
    yield
    solid = yield from Interior.finding(points, triangles)
    points, triangles, closed = solid.vertices, solid.triangles, len(solid.caps) == 0
    lower, upper = points.min(axis=0), points.max(axis=0)
    thickness = float((upper - lower).min())
    if closed:
        area = tri.lengths(tri.area_vectors(points, triangles)).sum()
        thickness = min(thickness, 4 * abs(solid.signed_volume) / area)
    for budget in _BUDGETS:
        if len(solid.triangles) <= 1.5 * budget:
            points, triangles = solid.vertices, solid.triangles
            break
        points, triangles = yield from resampling(
            solid.vertices, solid.triangles, longest=1e100, budget=budget, keep_vertices=False
        )
        lost = TriangleBvh(points, triangles).closest(solid.vertices[:: len(solid.vertices) // 5000 + 1])[2]
        if np.quantile(lost, 0.99) <= _LOST_DETAIL * (upper - lower).max():
            break
    centre = (lower + upper) / 2
    points = points - centre
    mesh = build_mesh(points, triangles, rigid=True, closed=closed)
    return Fit(CONCAVE, centre, np.eye(3), upper - centre, 0.0, float(tri.lengths(points).max()), thickness, mesh=mesh)
