"""A life-size, rigged figure with a belly, which hops on the spot."""

import bpy
import numpy as np
from pliant.addon.scene import meshes
from pliant.solvers.geometry import primitives

NAVEL = np.array([0, -0.25, 1.02])
TAKE_OFF, LANDING = 13, 25
# The centre and the radii of each lump on its right side or in its middle, in m. It faces -y.
_LUMPS = [
    ((0, 0, 1.22), (0.2, 0.13, 0.3)),
    ((0, -0.05, 1.04), (0.21, 0.2, 0.19)),
    ((0, 0.01, 0.9), (0.19, 0.13, 0.13)),
    ((0, 0, 1.52), (0.06, 0.06, 0.1)),
    ((0, -0.01, 1.68), (0.085, 0.1, 0.12)),
    ((0.17, 0, 1.42), (0.12, 0.07, 0.06)),
    ((0.28, 0, 1.13), (0.05, 0.05, 0.33)),
    ((0.1, 0, 0.68), (0.085, 0.09, 0.3)),
    ((0.1, 0, 0.27), (0.06, 0.06, 0.26)),
    ((0.1, -0.05, 0.04), (0.05, 0.12, 0.04)),
]


def hopping_figure(belly_weight=0.2, height=0.3):
    """It is 1.8 m tall, and its group "Goal" is 1 but for the belly. It flies freely, and lands on stiff legs."""
    ball, triangles = primitives.sphere(segments=16)
    lumps = [(ball * radii + (x, *centre[1:]), triangles) for centre, radii in _LUMPS for x in {centre[0], -centre[0]}]
    figure = bpy.data.objects.new("Figure", bpy.data.meshes.new("Figure"))
    bpy.context.scene.collection.objects.link(figure)
    meshes.fill(figure.data, *primitives.join(*lumps))
    figure.modifiers.new("Fuse", "REMESH").voxel_size = 0.022
    figure.modifiers.new("Soften", "SMOOTH").iterations = 3
    figure.data = bpy.data.meshes.new_from_object(figure.evaluated_get(bpy.context.evaluated_depsgraph_get()))
    figure.modifiers.clear()

    bpy.ops.object.armature_add()
    rig = figure.modifiers.new("Armature", "ARMATURE").object = figure.parent = bpy.context.object
    points = meshes.positions(figure.data)
    belly = np.clip((1.25 - np.linalg.norm((points - NAVEL) / (0.27, 0.22, 0.22), axis=1)) / 0.3, 0, 1)
    figure.vertex_groups.new(name=rig.pose.bones[0].name).add(range(len(points)), 1, "REPLACE")
    goal = figure.vertex_groups.new(name="Goal")
    for index, weight in enumerate(1 - (1 - belly_weight) * belly):
        goal.add([index], weight, "REPLACE")
    for frame in range(1, LANDING + 2):
        phase = np.clip((frame - TAKE_OFF) / (LANDING - TAKE_OFF), 0, 1)
        rig.pose.bones[0].location.y = 4 * height * phase * (1 - phase)  # A bone's y is up.
        rig.pose.bones[0].keyframe_insert("location", frame=frame)
    return figure
