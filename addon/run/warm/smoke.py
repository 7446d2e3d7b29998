"""Blows smoke at a moving ball, in a box small enough for one thread and in one large enough for many."""

from .... import solvers
from ....solvers.geometry.primitives import sphere


def warm() -> None:
    for resolution in (12, 48):
        world = solvers.World(dt=1 / 24)
        gas = world.add(solvers.Smoke((0, 0, 0), (1, 1, 1), resolution=resolution, viscosity=0.001))
        vent = gas.emit(*sphere(0.2, centre=(0.5, 0.5, 0.2)))
        vent.move_to(vent.vertices + 0.01)
        ball = world.add(solvers.Collider(*sphere(0.2, centre=(0.5, 0.5, 0.7))))
        ball.move_to(ball.vertices + 0.01)
        world.step()
        gas.surface()
