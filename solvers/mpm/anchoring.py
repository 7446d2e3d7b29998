"""Writes points as weighted sums of four vertices of a solid's surface, which is how ties follow it."""

import numpy as np

from ..core.checks import Array
from ..core.errors import PliantError
from ..core.protocol import Solid
from ..geometry.queries.mesh_queries import closest_points
from ..geometry.triangles import area_vectors, has_area, lengths, unit

_CANDIDATES = 200


def anchors_near(solid: Solid, points: Array) -> tuple[Array, Array]:
    """(p, 4) vertices and weights, for the part of the solid that is nearest to each point."""
    vertices, triangles = solid.surface()
    triangles = triangles[has_area(vertices, triangles)] if len(triangles) else triangles
    if not len(triangles):
        raise PliantError(f"{solid.name} has no surface to attach to. Give it a collision shape.")
    faces = closest_points(vertices, triangles, points)[0]
    if (rigid := solid.surface_links()) is not None:
        return anchors_on_links(solid, rigid.links[triangles[faces, 0]], points)
    used, faces = np.unique(faces, return_inverse=True)
    anchors = np.column_stack([triangles[used], _opposite_vertices(vertices, triangles[used])])[faces]
    return anchors, _weights(vertices[anchors], points, solid.name)


def anchors_on_links(solid: Solid, links: Array, points: Array) -> tuple[Array, Array]:
    """As `anchors_near`, for a rigid body or a robot, with the index of each point's link given."""
    vertices, rigid, anchors = solid.surface()[0], solid.surface_links(), np.zeros((len(points), 4), np.int32)
    assert rigid is not None
    for link in np.unique(links):
        own = np.flatnonzero(rigid.links == link)
        owner = f'The link "{rigid.names[link]}" of {solid.name}'
        anchors[links == link] = own[_largest_tet(vertices[own], owner)]
    return anchors, _weights(vertices[anchors], points, solid.name)


def _opposite_vertices(vertices: Array, triangles: Array) -> Array:
    """For each triangle, a vertex that lies along its normal, so that a point off its plane needs small weights."""
    candidates = np.arange(0, len(vertices), len(vertices) // _CANDIDATES + 1, dtype=np.int64)
    offsets = vertices[candidates] - vertices[triangles].mean(axis=1)[:, None]
    heights = np.abs(np.einsum("tcd,td->tc", offsets, unit(area_vectors(vertices, triangles))))
    return candidates[(heights / np.maximum(np.linalg.norm(offsets, axis=2), 1e-300)).argmax(axis=1)]


def _weights(corners: Array, points: Array, owner: str) -> Array:
    edges = corners[:, 1:] - corners[:, :1]
    if (np.abs(np.linalg.det(edges)) <= 1e-12 * np.linalg.norm(edges, axis=2).prod(axis=1)).any():
        raise PliantError(f"{owner} is flat, so particles cannot hold on to it. Give it some thickness.")
    barycentric = np.einsum("pd,pdk->pk", points - corners[:, 0], np.linalg.inv(edges))
    return np.column_stack([1 - barycentric.sum(axis=1), barycentric])


def _largest_tet(vertices: Array, owner: str) -> list[int]:
    """Four vertices, each the farthest from the span of those before it."""
    if len(vertices) < 4:
        raise PliantError(f"{owner} has no surface for particles to hold on to. Give it a solid shape that touches.")
    corners = [int(lengths(vertices - vertices.mean(axis=0)).argmax())]
    offsets = vertices - vertices[corners[0]]
    least = 1e-5 * lengths(offsets).max()
    for _ in range(3):
        corners.append(int(lengths(offsets).argmax()))
        farthest = offsets[corners[-1]]
        if np.linalg.norm(farthest) <= least:
            raise PliantError(f"{owner} is flat, so particles cannot hold on to it. Give it some thickness.")
        offsets = offsets - np.outer(offsets @ farthest, farthest) / (farthest @ farthest)
    return corners
