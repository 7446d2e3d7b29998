"""Pours slightly viscous liquid over a ball, in one tank for one thread and in a larger one for many."""

from ..... import solvers
from .....solvers.geometry.primitives import box, sphere
from .....solvers.geometry.queries.confinement import confine


def warm(kernel: str = "linear") -> None:
    for resolution in (8, 56):
        world = solvers.World(dt=1 / 200)
        options = {"viscosity": 1000 / resolution**2, "surface_tension": 0.1, "kernel": kernel}
        tank = world.add(solvers.Liquid((0, 0, 0), (1, 1, 1), resolution=resolution, **options))
        tank.fill(*box((0, 0, 0), (1, 1, 0.9)), velocity=(0.1, 0, 0))
        tank.set_side("+z", "open")
        tank.emit(*sphere(0.2, centre=(0.5, 0.5, 0.8)), velocity=(0, 0, -1))
        tank.drain(*box((0, 0, 0), (0.3, 0.3, 0.3)))
        ball = world.add(solvers.Collider(*sphere(0.2, centre=(0.5, 0.5, 0.2))))
        ball.move_to(ball.vertices + 0.001)
        world.step()
        tank.viscosity = 0
        tank.moving_surface(overlap=True)
        points = tank.particles()[0]
    confine(points - 1, points, [box((0, 0, 0), (1, 1, 1))], 0.01)
