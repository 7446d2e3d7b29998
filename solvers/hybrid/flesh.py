"""Signed distances to a robot's links, and the offset surface that a skin grows to."""

import math
from collections.abc import Sequence

import numpy as np

from ..core.checks import Array
from ..core.errors import PliantError
from ..geometry.primitives import join
from ..geometry.queries.bvh import TriangleBvh
from ..geometry.queries.interior import Interior
from ..geometry.surfacing.particle_surface import surface_particles
from ..geometry.triangles import sum_at_corners, unit
from ..rigid.multibody import Multibody
from ..scene.robot_description import Link

_STEPS_THROUGH_SKIN = 3
_MOST_NODES = 300_000
_ROUNDS = 6
_LEAST_COVER = 2.0  # In spacings: the flesh that stays where a link pokes out of it.


class Bones:
    """The collision shapes of links, at (L, 4, 4) poses in the world. `owner` names the robot in errors."""

    def __init__(self, links: Sequence[Link], poses: Array, owner: str) -> None:
        self._solids = [
            (index, Interior(shape.vertices @ pose[:3, :3].T + pose[:3, 3], shape.triangles))
            for index, (link, pose) in enumerate(zip(links, poses, strict=True))
            for shape in link.shapes
        ]
        self._solids = [(index, solid) for index, solid in self._solids if len(solid.triangles)]
        if not self._solids:
            raise PliantError(f"{owner} has no shapes for a skin to hold on to. Give its links collision shapes.")

    @classmethod
    def of(cls, robot: Multibody) -> "Bones":
        return cls(robot.links, robot.link_poses(), robot.name)

    @property
    def size(self) -> float:
        """The longest side of the box round them all."""
        return float(np.ptp(np.vstack([solid.vertices for _, solid in self._solids]), axis=0).max())

    def nearest(self, points: Array, *, among: Array | None = None) -> tuple[Array, Array]:
        """Each point's nearest link, and its signed distance in m. `among` prescribes each point's link."""
        links, distances = np.full(len(points), -1, np.int64), np.full(len(points), np.inf)
        for index, solid in self._solids:
            outside = np.maximum(solid.vertices.min(axis=0) - points, points - solid.vertices.max(axis=0)).max(axis=1)
            rows = np.flatnonzero((outside < np.maximum(distances, 0)) & (among is None or among == index))
            found = solid.tree.closest(points[rows])[2] * np.where(solid.contains(points[rows]), -1.0, 1.0)
            closer = found < distances[rows]
            links[rows[closer]], distances[rows[closer]] = index, found[closer]
        return links, distances

    def displaced(self, points: Array, spacing: float, vertices: Array, triangles: Array) -> Array:
        """A mask of the particles, which fill a mesh, whose room a link takes."""
        inside = self.nearest(points)[1] < 0
        inside[inside] = TriangleBvh(vertices, triangles).closest(points[inside])[2] > _LEAST_COVER * spacing
        return inside

    def padded(self, thickness: float) -> tuple[Array, Array]:
        """The vertices and triangles of the closed offset surface, `thickness` m from the links."""
        vertices, triangles = join(*((solid.closed_vertices, solid.closed_triangles) for _, solid in self._solids))
        sides = np.ptp(vertices, axis=0) + 2 * thickness
        step = max(thickness / _STEPS_THROUGH_SKIN, float(np.cbrt(sides.prod() / _MOST_NODES)))
        shape = [math.ceil(side / step) + 4 for side in sides]
        middle = (vertices.min(axis=0) + vertices.max(axis=0)) / 2
        nodes = middle + step * (np.indices(shape, np.int64).reshape(3, -1).T - (np.array(shape, np.int64) - 1) / 2)
        hull, faces, _ = surface_particles(nodes[self.nearest(nodes)[1] < max(thickness, 2 * step)], step)

        tree, valences = TriangleBvh(vertices, triangles), np.bincount(faces.ravel())[:, None]
        for _ in range(_ROUNDS):
            hull = sum_at_corners(faces, hull[faces].mean(axis=1), len(hull)) / valences
            found, weights, _ = tree.closest(hull)
            closest = np.einsum("nk,nkd->nd", weights, vertices[triangles[found]])
            hull = closest + thickness * unit(hull - closest)
        return hull, faces
