"""A piece, which becomes one body, and its shape, which its copies share."""

import math
from dataclasses import dataclass, field

import numpy as np

from ....solvers.core.checks import Array
from ...scene import meshes
from ...scene.attributes import Attribute
from .loose_parts import Part
from .mesh_copy import MeshCopy

Key = tuple[int, ...]
"""Tells an instance from the others of its object, at every frame: its number at each depth, from the outside in."""
_TRIED_MODELS = 4  # Of those with the same faces, so that the search stays linear.
_FIT = 1e-5  # Of a shape's size.
_ROUNDING = 4e-7  # Of its distance from the origin, in single precision.
_STRETCH_BITS = 17


class Shape:
    """A solid `part` of a `source` mesh, in that mesh's space. `vertices` are all of its own, and (v, 3).

    Its `model` is itself, or the first shape that it is an affine image of, under the (4, 4) `from_model`.
    """

    def __init__(self, source: MeshCopy, part: Part) -> None:
        self.source, self.rows, self.triangles = source, part.rows, part.triangles
        self.vertices = source.positions[part.rows].astype(np.float64)
        self.model, self.from_model = self, np.eye(4)

    def fit(self, vertices: Array) -> Array:
        """The (4, 4) affine matrix that takes its vertices nearest to these."""
        own, other, matrix = self.vertices.mean(axis=0), vertices.mean(axis=0), np.eye(4)
        matrix[:3, :3] = np.linalg.lstsq(self.vertices - own, vertices - other, rcond=None)[0].T
        matrix[:3, 3] = other - matrix[:3, :3] @ own
        return matrix

    def stretched(self, stretch: Array) -> tuple[Array, Array]:
        """Its vertices under a (3, 3) matrix, and triangles that keep their facing."""
        return self.vertices @ stretch.T, self.triangles[:, :: -1 if np.linalg.det(stretch) < 0 else 1].copy()


def share_models(shapes: list[Shape]) -> None:
    """Find the shapes that are copies of others, as those of an Array modifier are."""
    from ....solvers.geometry.triangles import edge_keys

    models: dict[tuple[int, int], list[Shape]] = {}
    for shape in shapes:
        # Copies may split a flat quad along either diagonal, so only most of their edges are the same.
        edges = np.unique(edge_keys(shape.triangles))
        alike = models.setdefault((len(shape.rows), len(shape.triangles)), [])
        slack = _FIT * np.ptp(shape.vertices, axis=0).max() + _ROUNDING * np.abs(shape.vertices).max()
        for model in alike[-_TRIED_MODELS:]:
            matrix = model.fit(shape.vertices)
            fits = np.abs(meshes.transformed(model.vertices, matrix) - shape.vertices).max() <= slack
            if fits and np.isin(edges, edge_keys(model.triangles)).mean() > 0.5:
                shape.model, shape.from_model = model, matrix
                break
        else:
            alike.append(shape)


@dataclass(eq=False)
class Piece:
    """It is seen from the frame `shown` until before `gone`, and is a body from `start`, when it has stopped growing.

    Matrices are (4, 4), from the shape's space to the world in m.
    """

    shape: Shape
    matrix: Array
    """At `start`."""
    shown: int
    start: float
    gone: float = math.inf
    key: Key | None = None
    """Of its instance; None for a part of the object's own mesh."""
    later_keys: dict[int, Key] = field(default_factory=dict)
    """By the rising frames from which its instance has another."""
    growing: list[Array] = field(default_factory=list)
    """Its matrix at each frame from `shown` until before `start`."""
    velocity: Array = field(default_factory=lambda: np.zeros(3))
    """Of the matrix's origin at `start`, in m/s."""
    spin: Array = field(default_factory=lambda: np.zeros(3))
    """In rad/s."""
    attributes: dict[str, Attribute] = field(default_factory=dict)
    """Its instance's, with one row each."""

    def key_at(self, frame: int) -> Key | None:
        return next((key for since, key in reversed(self.later_keys.items()) if since <= frame), self.key)

    def weights(self, name: str) -> Array:
        """(v,) of the vertex group or attribute of that name, on its mesh or else on its instance; or zeros."""
        own, whole = self.shape.source.attributes.get(name), self.attributes.get(name)
        if own is not None and own.domain == "POINT" and own.values.ndim == 1:
            return own.values[self.shape.rows].astype(np.float64)
        return np.full(len(self.shape.rows), float(whole.values[0]) if whole and whole.values.ndim == 1 else 0.0)

    def placement(self) -> tuple[Array, Array]:
        """A (3, 3) stretch of its shape's model, and the (4, 4) rigid pose that then puts that where the piece starts.

        The stretch is rounded, so that copies of one size have the same bits and can share all work.
        """
        matrix = self.matrix @ self.shape.from_model
        pose = meshes.rigid_part(matrix)
        stretch = pose[:3, :3].T @ matrix[:3, :3]
        step = math.ldexp(1, math.frexp(0.77 * np.abs(stretch).max())[1] - _STRETCH_BITS)
        rounded = np.rint(stretch / step) * step + 0.0
        pose[:3, 3] += pose[:3, :3] @ (stretch - rounded) @ self.shape.model.vertices.mean(axis=0)
        return rounded, pose
