"""Throws a ball of water at a pool, and lays the foam on its surface."""

from ..... import solvers
from .....solvers.geometry.primitives import box, sphere


def warm() -> None:
    world = solvers.World(dt=1 / 24)
    tank = world.add(solvers.Liquid((0, 0, 0), (1, 1, 1), resolution=12, whitewater=True))
    tank.fill(*box((0, 0, 0), (1, 1, 0.3)))
    tank.fill(*sphere(0.2, centre=(0.5, 0.5, 0.55)), velocity=(0, 0, -6))
    tank.drain(*box((0, 0, 0), (0.3, 0.3, 0.6)))
    world.add(solvers.Collider(*sphere(0.1, centre=(0.8, 0.8, 0.3))))
    for _ in range(2):
        world.step()
    tank.whitewater.frame(tank.surface())
