"""Keeps an engine collider on the evaluated surface of an object, however that moves."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from bpy.types import Mesh, Object

from ... import solvers
from ...solvers.core.checks import Array
from ...solvers.core.errors import PliantError
from ..core.references import Ref
from ..core.rna import mesh_data, present
from . import meshes
from .stage import Move, Stage

# A component comes from the old surface if it is the nearest to some of it, and keeps this much area projected on it.
_KEPT_AREA = 0.5
_LIFT = 1e-3  # Of the way to its new place, so that no triangle starts with no area.


class AnimatedCollider:
    """Owns a `collider`, in m, and moves it with an evaluated surface.

    The surface is that of `obj` with all that it instances; or only its instances of `source`; or that of `pieces`.
    Those play a bake, which has nothing between its frames.
    """

    def __init__(
        self, stage: Stage, obj: Object, *, source: Object | None = None, pieces: Sequence[Object] = ()
    ) -> None:
        self._objects = [Ref(each) for each in pieces or [obj]]
        self._stage, self._ref, self._source = stage, Ref(obj), Ref(source) if source else None
        self._matrix = stage.matrix(obj)
        self._points, self._matrices, self._corners = self._read()
        self.collider = solvers.Collider(self._vertices(), self._triangles())
        self._is_baked = bool(pieces)
        self._is_fixed = not pieces and source is None and stage.never_changes(obj)

    def follow(self) -> None:
        """Have the collider move, over the next step, to where the surface is at the stage's frame."""
        if self._is_fixed:
            return
        before, matrix = (self._points, self._matrices, self._corners), self._matrix
        self._matrix = self._stage.matrix(self._ref.get())
        self._points, self._matrices, self._corners = self._read()
        # Corners, not triangles: a quad that deforms may be split along its other diagonal.
        if not _same(before[2], self._corners) or list(map(len, before[0])) != list(map(len, self._points)):
            vertices, triangles = self._vertices(), self._triangles()
            carried = meshes.transformed(vertices, matrix @ np.linalg.pinv(self._matrix))
            self.collider.replace(_previous_positions(self.collider.surface(), carried, triangles), triangles)
            self.collider.move_to(vertices)
        elif not (_same(before[0], self._points) and _same(before[1], self._matrices)):
            collider, vertices = self.collider, self._vertices()
            collider.move_to(vertices)
            if not self._is_baked:
                take_via = partial(collider.move_to, vertices)
                move = Move(self._ref.name, collider.vertices, vertices, self._pose, take_via, collider.loose_parts)
                self._stage.moves.append(move)

    def _pose(self) -> Array | None:
        """The vertices as the stage shows them, if the mesh is still the same."""
        points, matrices, corners = self._read()
        return self._in_world(points, matrices) if _same(corners, self._corners) else None

    def _read(self) -> tuple[list[Array], list[Array], list[Array]]:
        points, matrices, corners = [], [], []
        for mesh, matrix in self._meshes():
            points.append(meshes.positions(mesh))
            matrices.append(matrix)
            corners.append(meshes.corner_vertices(mesh))
        if not points:
            raise PliantError(
                f'The collider "{self._ref.name}" has no faces at frame {self._stage.frame}. '
                "Give it some, or remove its role."
            )
        return points, matrices, corners

    def _vertices(self) -> Array:
        return self._in_world(self._points, self._matrices)

    def _in_world(self, points: list[Array], matrices: list[Array]) -> Array:
        vertices = np.vstack(list(map(meshes.transformed, points, matrices))) * self._stage.scale
        if not np.isfinite(vertices).all():
            raise PliantError(
                f'The collider "{self._ref.name}" has a NaN or infinite vertex at frame {self._stage.frame}. Mend it.'
            )
        return vertices

    def _triangles(self) -> Array:
        parts, start = [], 0
        for mesh, matrix in self._meshes():
            parts.append(meshes.triangles(mesh)[:, :: -1 if np.linalg.det(matrix) < 0 else 1] + start)
            start += len(mesh.vertices)
        return np.vstack(parts)

    def _meshes(self) -> Iterator[tuple[Mesh, Array]]:
        """Each mesh that has faces, with its world matrix. A mesh is valid only until the next is asked for."""
        for part in self._objects:
            yield from self._meshes_of(part.get(), self._source.get() if self._source else None)

    def _meshes_of(self, obj: Object, source: Object | None) -> Iterator[tuple[Mesh, Array]]:
        evaluated = self._stage.evaluated(obj)
        if source is None and obj.type != "EMPTY":
            with meshes.mesh_of(evaluated) as mesh:
                if mesh.polygons:
                    yield mesh, np.array(evaluated.matrix_world)
        if obj.type == "EMPTY" or (obj.type == "MESH" and any(each.type == "NODES" for each in obj.modifiers)):
            for instance in self._stage.depsgraph.object_instances:
                is_own = instance.is_instance and present(instance.parent).original == evaluated.original
                shown = present(instance.object)
                if is_own and shown.type == "MESH" and source in (None, shown.original) and mesh_data(shown).polygons:
                    yield mesh_data(shown), np.array(instance.matrix_world)


def _same(first: list[Array], second: list[Array]) -> bool:
    return len(first) == len(second) and all(map(np.array_equal, first, second))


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
