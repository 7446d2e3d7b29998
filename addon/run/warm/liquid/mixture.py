"""Lays oil on water, with each kernel of the transfers."""

from ..... import solvers
from .....solvers.geometry.primitives import box


def warm() -> None:
    for kernel in ("linear", "quadratic"):
        world = solvers.World(dt=1 / 200)
        tank = world.add(solvers.Liquid((0, 0, 0), (1, 1, 1), resolution=8, surface_tension=0.1, kernel=kernel))
        tank.fill(*box((0, 0, 0), (1, 1, 0.3)))
        tank.fill(*box((0, 0, 0.3), (1, 1, 0.6)), attributes={"density": 900, "viscosity": 100})
        world.step()
