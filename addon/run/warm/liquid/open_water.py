"""Steps a little open water."""

from ..... import solvers


def warm() -> None:
    world = solvers.World(dt=1 / 200)
    world.add(solvers.Liquid((0, 0, 0), (1, 1, 1), resolution=8)).flood(0.5)
    world.step()
