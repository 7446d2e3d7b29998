"""A ball that drops straight into the middle of a tank."""

import numpy as np
import pytest
from pliant import solvers as ps
from pliant.solvers.geometry.primitives import box, sphere

DEPTH, WIDTH = 0.3, 0.84


def crown(points, radius):
    """The heights and radii of its rim, in four sectors from the grid's axes to its diagonals."""
    radii = np.hypot(*points[:, :2].T)
    sectors = np.abs((np.degrees(np.arctan2(points[:, 1], points[:, 0])) + 45) % 90 - 45) // 11.251
    rims = [np.argsort(np.where((sectors == k) & (radii > radius), points[:, 2], 0))[-40:] for k in range(4)]
    return points[rims, 2].mean(axis=1) - DEPTH, radii[np.array(rims)].mean(axis=1)


@pytest.mark.parametrize(
    ("kind", "radius", "speed"), [("collider", 0.1, 4), ("rigid", 0.09, 4.5), ("liquid", 0.09, 3.5)]
)
def test_the_crown_is_round_and_the_jet_upright(kind, radius, speed, measured):
    world, half = ps.World(dt=1 / 24), WIDTH / 2
    tank = world.add(ps.Liquid((-half, -half, 0), (half, half, WIDTH), resolution=40))
    tank.fill(*box((-half, -half, 0), (half, half, DEPTH)))
    vertices, triangles = sphere(radius, centre=(0, 0, DEPTH + radius + 0.03))
    if kind == "liquid":
        tank.fill(vertices, triangles, velocity=(0, 0, -speed))
    elif kind == "rigid":
        world.add(ps.RigidBody(vertices, triangles, density=2500)).velocity = (0, 0, -speed)
    else:
        ball = world.add(ps.Collider(vertices, triangles))
    for frame in range(1, 13):
        if kind == "collider":
            ball.move_to(vertices - (0, 0, min(speed * frame / 24, DEPTH + 0.02)))
        world.step()
        if frame == 3:  # Later, the tank's square sides have a say.
            heights, radii = crown(tank.positions, radius)
    points = tank.positions
    jet = points[(np.hypot(*points[:, :2].T) < 0.15) & (points[:, 2] > DEPTH + tank.cell_size)]
    top = jet[jet[:, 2] > np.percentile(jet[:, 2], 70)].mean(axis=0) - (0, 0, DEPTH)
    assert heights.min() > 0.6 * radius and top[2] > radius
    for name, values, most in (("radius", radii, 6), ("height", heights, 12)):
        spread = 50 * np.ptp(values) / values.mean()
        measured(f"Crown of a {kind} ball, its {name} by angle, either way", spread, "%", at_most=most)
    measured(f"Jet of a {kind} ball, its lean", np.degrees(np.arctan2(np.hypot(*top[:2]), top[2])), "°", at_most=6)
