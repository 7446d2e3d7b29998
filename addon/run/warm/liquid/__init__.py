"""Pours thick liquid over a ball, in a tank small enough for one thread and in one large enough for many."""

from ..... import solvers
from .....solvers.geometry.primitives import box, sphere


def warm(kernel: str = "linear") -> None:
    for resolution in (8, 56):
        world = solvers.World(dt=1 / 200)
        options = {"viscosity": 100, "surface_tension": 0.1, "yield_stress": 1, "kernel": kernel}
        tank = world.add(solvers.Liquid((0, 0, 0), (1, 1, 1), resolution=resolution, **options))
        tank.fill(*box((0, 0, 0), (1, 1, 0.9)))
        tank.emit(*sphere(0.2, centre=(0.5, 0.5, 0.8)), velocity=(0, 0, -1))
        tank.drain(*box((0, 0, 0), (0.3, 0.3, 0.3)))
        world.add(solvers.Collider(*sphere(0.2, centre=(0.5, 0.5, 0.2)), adhesion=1e4))
        tank.fill(*box((0, 0, 0.96), (0.07, 0.07, 1)))
        world.step()
        world.step()
        tank.moving_surface(overlap=True)
        tank.particles()
