"""Drops rigid bodies on a small driven robot, and enough of them on a floor to use threads."""

import numpy as np

from .... import solvers
from ....solvers.geometry import primitives
from ....solvers.rigid.islands.ensemble import Ensemble


def warm() -> None:
    vertices, triangles = primitives.sphere(0.1, centre=(0, 0, 0.205), segments=80)
    world = solvers.World(dt=1 / 24)
    ball = world.add(solvers.RigidBody(vertices, triangles[1:]))  # An open, fine mesh takes paths of its own.
    links = [
        solvers.Link("base"),
        solvers.Link("arm", shapes=[solvers.Shape(*primitives.box((-1, -1, 0), (1, 1, 0.1)))]),
    ]
    robot = world.add(solvers.Robot(links, [solvers.Joint("hinge", "revolute", "base", "arm", lower=-1, upper=1)]))
    robot.control_dofs_velocity([0.1])
    world.add(solvers.Collider(*primitives.box((-2, -2, -1), (300, 2, 0))))
    world.add(solvers.RigidBody(*primitives.torus(0.2, 0.05, centre=(0, 1.5, 0.05), segments=12)))
    for x in range(2, 262, 2):
        world.add(solvers.RigidBody(*primitives.box((x, 0, 0), (x + 1, 1, 1))))
    ball.grab((0, 0, 1))
    world.step()
    ball.apply_impulses(np.zeros_like(ball.surface_velocities()))
    ensemble = Ensemble([ball, robot])
    _ = ensemble.link_poses(), ensemble.totals(), robot.gains, robot.totals(), robot.link_twists()
    _ = robot.longest_substep(world), robot.respond(np.zeros_like(robot.surface_velocities()))
