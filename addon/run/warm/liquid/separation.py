"""Dips a ball in water: only a thin liquid parts from a moving wall. It then finds where particles touch the ball."""

import numpy as np

from ..... import solvers
from .....solvers.fluid.coupling.touching import SolidMesh, contacts_with
from .....solvers.fluid.grid.mac_grid import MacGrid
from .....solvers.geometry.primitives import box, sphere


def warm() -> None:
    world, (vertices, triangles) = solvers.World(dt=1 / 200), sphere(0.2, centre=(0.5, 0.5, 0.6))
    world.add(solvers.Liquid((0, 0, 0), (1, 1, 1), resolution=8)).fill(*box((0, 0, 0), (1, 1, 0.5)))
    world.add(solvers.Collider(vertices, triangles)).move_to(vertices - (0, 0, 0.01))
    world.step()
    grid = MacGrid((0, 0, 0), (1, 1, 1), 8, None, "Tank")
    list(contacts_with(grid, np.full((1, 4), 8, np.float32), [SolidMesh(grid, vertices, triangles, is_body=True)]))
