"""Ten soft tori of 2k tets each drop into a bowl, through Blender: the speed of the bake, and how they come to rest."""

from functools import partial
from itertools import permutations

import bpy
import numpy as np
import pliant
from _scenes import example
from harness import figure, run_and_exit, seconds, seconds_by_threads
from pliant import solvers as ps
from pliant.assets.examples.tori import MAJOR, MINOR
from pliant.solvers.geometry.queries.mesh_queries import closest_points, inside


def shown_surface(obj):
    mesh = obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    vertices, triangles = np.empty((len(mesh.vertices), 3)), np.empty((len(mesh.loop_triangles), 3), np.int32)
    mesh.vertices.foreach_get("co", vertices.ravel())
    mesh.loop_triangles.foreach_get("vertices", triangles.ravel())
    matrix = np.array(obj.matrix_world)
    return vertices @ matrix[:3, :3].T + matrix[:3, 3], triangles


def deepest_overlap(surfaces):
    depths = [0.0]
    for (vertices, _), other in permutations(surfaces, 2):
        near = vertices[((vertices > other[0].min(axis=0)) & (vertices < other[0].max(axis=0))).all(axis=1)]
        if len(near) and (sunk := inside(*other, near)).any():
            depths.append(closest_points(*other, near[sunk])[2].max())
    return max(depths)


def inspect():
    """Looks at the render meshes on every frame. It also loads the kernels, before the clock starts."""
    example("tori")
    tori = [obj for obj in bpy.context.scene.objects if obj.name.startswith("Torus")]
    depth = change = 0.0
    with pliant.simulate() as sim:
        bodies = sim.world.things(ps.FemBody)
        while sim.frame < bpy.context.scene.frame_end:
            sim.step()
            depth = max(depth, deepest_overlap([shown_surface(obj) for obj in tori]))
            change = max(change, *(abs(body.volume / body.mesh.volume - 1) for body in bodies))
    figure("Tori, deepest overlap on any frame, of a diameter", 100 * depth / (2 * (MAJOR + MINOR)), "%", at_most=1)
    figure("Tori, largest change of volume on any frame", 100 * change, "%", at_most=5)
    figure("Tori, fastest node on the last frame", max(np.abs(body.velocities).max() for body in bodies), "m/s")


def main():
    inspect()
    both = seconds_by_threads(partial(example, "tori"))
    duration = both[1] if both else seconds(example("tori"))
    figure("Tori, whole bake", bpy.context.scene.frame_end / duration, "frames/s", at_least=15)
    if both:
        figure("Tori, gain of two threads over one", both[0] / both[1], "times", at_least=1.6)
    pliant.free_bake()


if __name__ == "__main__":
    run_and_exit(main)
