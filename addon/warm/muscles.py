"""Lays fibres through a box. The solvers' kernels are the same with muscles as without."""

from ...solvers import fibre_fields
from ...solvers.geometry import primitives, queries


def warm() -> None:
    vertices, triangles = primitives.box()
    queries.closest_points(vertices, triangles, vertices)
    fibre_fields.between_ends(vertices, triangles[1:], vertices[:, 2] < 0, vertices[:, 2] > 0, vertices)
