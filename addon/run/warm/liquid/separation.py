"""Dips a ball in water: only a thin liquid parts from a moving wall."""

from ..... import solvers
from .....solvers.geometry.primitives import box, sphere


def warm() -> None:
    world, (vertices, triangles) = solvers.World(dt=1 / 200), sphere(0.2, centre=(0.5, 0.5, 0.6))
    world.add(solvers.Liquid((0, 0, 0), (1, 1, 1), resolution=8)).fill(*box((0, 0, 0), (1, 1, 0.5)))
    world.add(solvers.Collider(vertices, triangles)).move_to(vertices - (0, 0, 0.01))
    world.step()
