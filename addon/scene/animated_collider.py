"""Keeps an engine collider on the evaluated surface of an object, however that moves."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from bpy.types import Object

from ... import solvers
from ...solvers.core.checks import Array
from ...solvers.core.errors import PliantError
from ..core.references import Ref
from ..core.rna import dynamic
from . import geometry, instancing, meshes
from .geometry import Instance
from .stage import Move, Stage

# A component comes from the old surface if it is the nearest to some of it, and keeps this much area projected on it.
_KEPT_AREA = 0.5
_LIFT = 1e-3  # Of the way to its new place, so that no triangle starts with no area.
DISTANT_TRIANGLE = np.array([[0.0, 0, -1e4], [1, 0, -1e4], [0, 1, -1e4]]), np.array([[0, 1, 2]], np.int32)
"""A collider needs a face, even at frames when there is nothing to meet."""


class AnimatedCollider:
    """Owns a `collider`, in m, and moves it with an evaluated surface.

    The surface is that of `obj` with all that it instances; or only its instances of `source`; or that of `pieces`.
    Those play a bake, which has nothing between its frames. One of many bodies has a `label`: the integer
    attribute that numbers them from 1 in its mesh, whose other vertices are left out.
    """

    def __init__(
        self, stage: Stage, obj: Object, *, source: Object | None = None, pieces: Sequence[Object] = (), label: str = ""
    ) -> None:
        self._label = label
        self._objects = [Ref(each) for each in pieces or [obj]]
        self._stage, self._ref, self._source = stage, Ref(obj), source.session_uid if source else None
        self._matrix = stage.matrix(obj)
        self._may_be_empty = any(map(instancing.may_instance, pieces or [obj]))
        self._parts = self._read()
        self.collider = solvers.Collider(*self._surface())
        self.has_had_faces = bool(self._parts)
        self._is_baked = bool(pieces)
        self._is_fixed = not pieces and source is None and stage.never_changes(obj)

    def follow(self) -> None:
        """Have the collider move, over the next step, to where the surface is at the stage's frame."""
        if self._is_fixed:
            return
        before, matrix = self._parts, self._matrix
        self._matrix, self._parts = self._stage.matrix(self._ref.get()), self._read()
        self.has_had_faces |= bool(self._parts)
        if not geometry.same_topology(self._parts, before):
            vertices, triangles = self._surface()
            self.collider.replace(self._starts(before, matrix, vertices, triangles), triangles)
            self.collider.move_to(vertices)
        elif not all(map(_is_unmoved, before, self._parts)):
            collider, vertices = self.collider, self._vertices(self._parts)
            collider.move_to(vertices)
            if not self._is_baked:
                take_via = partial(collider.move_to, vertices)
                move = Move(self._ref.name, collider.vertices, vertices, self._pose, take_via, collider.loose_parts)
                self._stage.moves.append(move)

    def _starts(self, before: list[Instance], matrix: Array, vertices: Array, triangles: Array) -> Array:
        """Where the vertices of a changed surface were a frame ago. Instances that last are known by their ids."""
        if not (before and self._parts):
            return vertices
        earlier = {part.id: part for part in before}
        starts = [earlier.get(part.id, part) for part in self._parts]
        if (self._label or not self._is_baked) and geometry.same_topology(starts, self._parts):
            return self._vertices(starts)
        carried = meshes.transformed(vertices, matrix @ np.linalg.pinv(self._matrix))
        return _previous_positions(self.collider.surface(), carried, triangles)

    def _pose(self) -> Array | None:
        """The vertices as the stage shows them, if the mesh is still the same."""
        parts = self._read()
        return self._vertices(parts) if geometry.same_topology(parts, self._parts) else None

    def _read(self) -> list[Instance]:
        parts = [part for ref in self._objects for part in self._stage.parts(ref.get()) if len(part.shape.triangles)]
        parts = [part for part in parts if self._source in (None, part.source)]
        if self._label and parts and not parts[0].id:
            parts[:1] = self._labelled(parts[0])
        if not (parts or self._may_be_empty):
            raise PliantError(
                f'The collider "{self._ref.name}" has no faces at frame {self._stage.frame}. '
                "Give it some, or remove its role."
            )
        return parts

    def _labelled(self, whole: Instance) -> Iterator[Instance]:
        """A part for each label, so that a body is known again when others come and go."""
        points, triangles = whole.shape.points, whole.shape.triangles
        labels = np.zeros(len(points), np.int32)
        with meshes.mesh_of(self._stage.evaluated(self._objects[0].get())) as mesh:
            if (layer := dynamic(mesh.attributes.get(self._label))) and layer.data_type == "INT":
                layer.data.foreach_get("value", labels)
        numbers, labels = np.unique(labels, return_inverse=True)
        groups = (meshes.grouped(each, len(numbers)) for each in (labels, labels[triangles[:, 0]]))
        for number, rows, faces in zip(numbers.tolist(), *groups, strict=True):
            if number > 0 and len(faces):
                own = np.searchsorted(rows, triangles[faces]).astype(np.int32)
                shape = geometry.Shape(points[rows].tobytes(), points[rows], own[:0, 0], own)
                yield whole._replace(id=(number,), shape=shape)

    def _surface(self) -> tuple[Array, Array]:
        return (
            (self._vertices(self._parts), geometry.joined_triangles(self._parts)) if self._parts else DISTANT_TRIANGLE
        )

    def _vertices(self, parts: list[Instance]) -> Array:
        vertices = geometry.joined_vertices(parts, self._ref.name)
        if not np.isfinite(vertices).all():
            raise PliantError(
                f'The collider "{self._ref.name}" has a NaN or infinite vertex at frame {self._stage.frame}. Mend it.'
            )
        return vertices


def _is_unmoved(part: Instance, other: Instance) -> bool:
    return part.shape.key == other.shape.key and np.array_equal(part.matrix, other.matrix)


def _previous_positions(old: tuple[Array, Array], vertices: Array, triangles: Array) -> Array:
    """Estimate where a remeshed surface's vertices were a frame ago, by closest points on the `old` surface.

    Connected components that have only just appeared stay where they are.
    """
    from ...solvers.geometry import triangles as tri
    from ...solvers.geometry.queries.mesh_queries import closest_points

    if not (tri.has_area(*old).any() and tri.has_area(vertices, triangles).any()):
        return vertices
    faces, weights, _ = closest_points(*old, vertices)
    projected = np.einsum("nk,nkd->nd", weights, old[0][old[1][faces]])
    projected += _LIFT * (vertices - projected)
    piece = tri.components(len(vertices), triangles[:, :2].ravel(), triangles[:, 1:].ravel())
    kept, whole = (
        np.bincount(piece[triangles[:, 0]], tri.lengths(tri.area_vectors(points, triangles)), len(vertices))
        for points in (projected, vertices)
    )
    successors = piece[triangles[closest_points(vertices, triangles, old[0])[0], 0]]
    return np.where(((kept > _KEPT_AREA * whole)[piece] & np.isin(piece, successors))[:, None], projected, vertices)
