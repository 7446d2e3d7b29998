"""Turns a collider."""

from .... import solvers
from ....solvers.geometry import primitives


def warm() -> None:
    vertices, triangles = primitives.box()
    collider = solvers.Collider(vertices, triangles)
    collider.move_to(vertices[:, [1, 2, 0]])
    collider.vertices_at(0.5)
