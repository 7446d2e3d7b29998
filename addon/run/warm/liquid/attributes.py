"""Mixes two colours, and measures their vorticity."""

from ..... import solvers
from .....solvers.geometry.primitives import box


def warm() -> None:
    world = solvers.World(dt=1 / 200)
    tank = world.add(solvers.Liquid((0, 0, 0), (1, 1, 1), resolution=8))
    vertices, triangles = box((0, 0, 0), (1, 1, 0.5))
    tank.fill(vertices, triangles, attributes={"color": vertices})
    world.step()
    tank.attribute("vorticity")
