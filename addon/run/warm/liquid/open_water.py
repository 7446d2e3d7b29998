"""Steps a little open water, over a shoal."""

from ..... import solvers


def warm() -> None:
    world = solvers.World(dt=1 / 200)
    world.add(solvers.Liquid((0, 0, 0), (1, 1, 1), resolution=8)).flood(0.5)
    world.add(solvers.Collider([(0, -1, 0), (2, 0.5, 0.6), (0, 2, 0)], [(0, 1, 2)]))
    world.step()
