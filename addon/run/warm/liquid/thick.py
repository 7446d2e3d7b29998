"""Drops a liquid with a yield stress on a sticky ball."""

from ..... import solvers
from .....solvers.geometry.primitives import box, sphere


def warm() -> None:
    world = solvers.World(dt=1 / 200)
    tank = world.add(solvers.Liquid((0, 0, 0), (1, 1, 1), resolution=8, viscosity=100, yield_stress=1))
    tank.fill(*box((0, 0, 0), (1, 1, 0.375)))
    for height in (0.625, 0.875):
        tank.fill(*box((0.5, 0.5, height), (0.625, 0.625, height + 0.125)))
    world.add(solvers.Collider(*sphere(0.2, centre=(0.5, 0.5, 0.2)), adhesion=1e4))
    for _ in range(2):
        world.step()
    tank.moving_surface(overlap=True)
