"""Mean time to put a surface on particles and to fill a mesh with them, and how far that surface is from the truth.

The mesher's last step offsets each piece to the volume of its particles, so the volume of the finished surface tells
nothing. The volume is measured with that step turned off. The dam break is that of `fluid.py`, and its memory is the
peak of the arrays that meshing makes.
"""

import tempfile
import time
import tracemalloc
from pathlib import Path
from unittest import mock

import numpy as np
from _scenes import FLUID_FRAMES, particle_pool
from harness import figure, run_and_exit
from pliant import solvers as ps
from pliant.addon.cache import ply
from pliant.addon.outputs import columns
from pliant.solvers.geometry import primitives
from pliant.solvers.geometry.queries.mesh_queries import closest_points
from pliant.solvers.geometry.surfacing import volumes
from pliant.solvers.geometry.triangles import cone_volumes

REPEATS = 3


def timed(work, *arguments, **options):
    """The result, and the mean time taken after a first call that loads the kernels."""
    result = work(*arguments, **options)
    start = time.perf_counter()
    for _ in range(REPEATS):
        work(*arguments, **options)
    return result, (time.perf_counter() - start) / REPEATS


def uncorrected_volume(points, spacing, bounds):
    def no_offsets(mesh, is_kept, targets, controls):
        return np.zeros(len(targets))

    with mock.patch.object(volumes, "volume_offsets", no_offsets):
        vertices, triangles, _ = ps.surface_particles(points, spacing, bounds=bounds)
    return cone_volumes(vertices, triangles, np.zeros(3)).sum()


def dam(resolution):
    tank = ps.Liquid((-1, -1, -1), (1, 1, 1), resolution=resolution, surface_tension=0.072)
    tank.fill(*primitives.box((-1, -1, -1), (-0.2, 1, 0.2)))
    return tank


def mesh_and_write(tank, path, fineness):
    vertices, triangles, velocities = tank.moving_surface(fineness=fineness)
    ply.write(path, columns.split(vertices, {"velocity": velocities}), triangles)


def measure_dam_break(resolution):
    world, seconds = ps.World(dt=1 / 24), {1: [], 2: []}
    tank = world.add(dam(resolution))
    with tempfile.TemporaryDirectory() as folder:
        for frame in range(1, FLUID_FRAMES):
            world.step()
            for fineness, times in seconds.items() if frame % 6 == 3 else ():
                times.append(timed(mesh_and_write, tank, Path(folder) / "frame.ply", fineness)[1])
    for fineness, times in seconds.items():
        figure(f"Dam break at {resolution}³, meshing and writing a frame, Fineness {fineness}", np.mean(times), "s")
    large = dam(4 * resolution)
    tracemalloc.start()
    large.moving_surface()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    figure(f"Dam break at {4 * resolution}³, memory to mesh its first frame", peak / 1e6, "MB", at_most=300)


def main(side=200):
    """The pool is `side` particles long and wide and an eighth of that deep. The ball has as many particles."""
    depth = side // 8
    count = side * side * depth
    size = f"{count / 1e6:g}M particles"
    ball = primitives.sphere(segments=128)
    spacing = np.cbrt(cone_volumes(*ball, np.zeros(3)).sum() / count)
    points, seconds = timed(ps.sample_volume, *ball, spacing)
    figure(f"Filling a ball with {size}", seconds, "s")

    random = np.random.default_rng(0)
    splash = points.copy()
    splash[::50] = random.uniform(-4, 4, splash[::50].shape)
    pool, tank = particle_pool(spacing, side)

    def from_ball(vertices):
        return closest_points(*ball, vertices)[2] / spacing

    def from_level(vertices):
        x, y, z = vertices.T / spacing
        off_the_walls = (np.minimum(x, y) > 0.1) & (np.maximum(x, y) < side - 0.1) & (z > 0.1)
        return z[off_the_walls] - depth

    scenes = {
        "a ball": (points, None, from_ball),
        "a ball, shuffled, with 2% of it as drops": (random.permutation(splash), None, None),
        "a pool in its tank": (pool, tank, from_level),
    }
    for name, (cloud, bounds, distances) in scenes.items():
        (vertices, _, _), seconds = timed(ps.surface_particles, cloud, spacing, cloud, bounds=bounds)
        figure(f"Surfacing {size}, {name}", seconds, "s", at_most=1.5)
        error = uncorrected_volume(cloud, spacing, bounds) / (len(cloud) * spacing**3) - 1
        figure(f"Volume error before the mesher's correction, {name}", 100 * abs(error), "%", at_most=2)
        if distances:
            rms = np.sqrt(np.mean(distances(vertices) ** 2))
            figure(f"Distance from the true surface, root mean square, {name}", rms, "particle spacings")
            fine = ps.surface_particles(cloud, spacing, bounds=bounds, fineness=2)[0]
            figure(f"The same at Fineness 2, {name}", np.sqrt(np.mean(distances(fine) ** 2)), "particle spacings")
    measure_dam_break(max(side * 8 // 25, 8))


if __name__ == "__main__":
    run_and_exit(main)
