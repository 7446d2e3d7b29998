"""Ten soft tori of 2k tets each drop into a bowl, through Blender: the speed of the bake, and how they come to rest."""

from functools import partial
from itertools import permutations

import bpy
import numpy as np
import pliant
from _scenes import example
from harness import figure, load_kernels, print_notices, run_and_exit, seconds, seconds_by_threads
from pliant.addon.bake import playback
from pliant.addon.cache import pc2
from pliant.addon.features.analysis.measures import NODES, TOTALS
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
    """Looks at the bake: its render meshes on every frame, and its measurements."""
    scene, depth = bpy.context.scene, 0.0
    tori = [obj for obj in scene.objects if obj.name.startswith("Torus")]
    for frame in range(scene.frame_start, scene.frame_end + 1):
        scene.frame_set(frame)
        depth = max(depth, deepest_overlap([shown_surface(obj) for obj in tori]))
    folder = playback.folder_of(scene).path
    volumes = np.array([pc2.read_from(file, 0)[:, 0, 2] for file in folder.glob(f"*{TOTALS}")])
    velocities = np.vstack([np.split(pc2.read_from(file, 0)[-1], 2)[1] for file in folder.glob(f"*{NODES}")])
    change = np.abs(volumes / volumes[:, :1] - 1).max()
    figure("Tori, deepest overlap on any frame, of a diameter", 100 * depth / (2 * (MAJOR + MINOR)), "%", at_most=1)
    figure("Tori, largest change of volume on any frame", 100 * change, "%", at_most=5)
    figure("Tori, fastest node on the last frame", np.linalg.norm(velocities, axis=1).max(), "m/s")


def main():
    example("tori")
    load_kernels()
    both = seconds_by_threads(partial(example, "tori"))
    duration = both[1] if both else seconds(example("tori"))
    figure("Tori, whole bake", bpy.context.scene.frame_end / duration, "frames/s", at_least=15)
    if both:
        figure("Tori, gain of two threads over one", both[0] / both[1], "times", at_least=1.6)
    inspect()
    print_notices()
    pliant.free_bake()


if __name__ == "__main__":
    run_and_exit(main)
