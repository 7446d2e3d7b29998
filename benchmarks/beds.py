"""Beds of particles: the level that goo settles at, and what sleep saves when a boot treads on a wide bed."""

import math
import time

import numpy as np
from harness import figure, run_and_exit
from pliant import solvers as ps
from pliant.solvers.geometry import primitives
from pliant.solvers.mpm import sleep
from scipy.spatial.transform import Rotation

SPACING = 0.01


def level_error(width: float, depth: float, turn: tuple[float, float, float]) -> float:
    """In percent, after a column of twice that depth has collapsed in a square vessel, and lain for five seconds."""
    rotation = Rotation.from_rotvec(turn).as_matrix()
    world = ps.World(dt=0.05, gravity=rotation @ (0, 0, -9.81))
    vertices, triangles = primitives.box((0, 0, 0), (width, width, 2))
    world.add(ps.Collider(vertices @ rotation.T, triangles, friction=0.3))
    points = ps.sample_volume(*primitives.box((0, 0, 0), (width / 2, width, 2 * depth)), SPACING)
    goo = world.add(ps.MpmBody(points @ rotation.T, SPACING**3, ps.Goo(viscosity=2)))
    for _ in range(100):
        world.step()
    level = SPACING**3 * np.linalg.det(goo.deformation_gradients).sum() / width**2
    return 100 * abs(2 * (goo.positions @ rotation[:, 2]).mean() / level - 1)


def tread(material: ps.Elastic) -> tuple[float, np.ndarray]:
    """The seconds that a boot's half second takes, on a bed that has lain for a second; and the particles after it."""
    world = ps.World(dt=1 / 24)
    world.add(ps.Collider(*primitives.box((-0.6, -0.6, 0), (0.6, 0.6, 1)), friction=0.6))
    points = ps.sample_volume(*primitives.box((-0.6, -0.6, 0), (0.6, 0.6, 0.05)), SPACING)
    bed = world.add(ps.MpmBody(points, SPACING**3, material))
    boot = world.add(ps.Collider(*primitives.box((-0.06, -0.03, 0.08), (0.06, 0.03, 0.2))))
    for _ in range(24):
        world.step()
    start = time.perf_counter()
    for _ in range(12):
        boot.move_to(boot.vertices - (0, 0, 0.004))
        world.step()
    return time.perf_counter() - start, bed.positions


def main() -> None:
    for width, depth in ((0.12, 0.08), (0.2, 0.16), (0.24, 0.32)):
        for label, turn in (("upright", (0, 0, 0)), ("tilted", (0.3, 0.5, 0.2))):
            scene = f"Goo {round(depth / SPACING / 2)} cells deep in a vessel, {label} to the grid"
            figure(f"{scene}: error of its level", level_error(width, depth, turn), "%", at_most=1)
    for material in (ps.Snow(), ps.Sand()):
        seconds, positions = tread(material)
        usual, sleep.QUIET_FALL = sleep.QUIET_FALL, math.inf
        awake_seconds, awake_positions = tread(material)
        sleep.QUIET_FALL = usual
        scene = f"A boot on 72,000 particles of {type(material).__name__.lower()}"
        figure(f"{scene}: gain from sleep", awake_seconds / seconds, "times")
        difference = np.linalg.norm(positions - awake_positions, axis=1).max() / SPACING
        figure(f"{scene}: greatest difference that it makes, of a spacing", 100 * difference, "%")


if __name__ == "__main__":
    run_and_exit(main)
