"""Thirty soft letters, all at their defaults, fall into a box, through Blender: the speed, and how they keep shape."""

import bpy
import numpy as np
import pliant
from _scenes import empty_file
from harness import figure, load_kernels, print_notices, run_and_exit, seconds, seconds_by_threads
from pliant.addon.scene import meshes

TEXT = "SOFTLETTERSPILEUPINASTURDYCASE"
FRAMES = 60
BOX = np.array([0.5, 0.3, 1.2])


def letters_in_a_box(frames=FRAMES):
    """Five layers of three by two upright letters, 12 cm tall and each a little askew."""
    empty_file(frames + 1)
    bpy.ops.mesh.primitive_cube_add(size=1, location=(0, 0, BOX[2] / 2), scale=BOX)
    mesh = bpy.context.object.data
    walls = [face.vertices[:] for face in mesh.polygons if face.normal.z < 0.5]
    meshes.fill(mesh, meshes.positions(mesh), np.array(walls))
    pliant.add_collider(bpy.context.object)
    places = np.indices((3, 2, 5)).reshape(3, -1).T * (0.155, 0.13, 0.19) + (-0.155, -0.065, 0.15)
    angles = np.random.default_rng(0).uniform(-1, 1, (len(TEXT), 3)) * (0.2, 0.3, 0.2) + (np.pi / 2, 0, 0)
    for letter, place, turn in zip(TEXT, places, angles, strict=True):
        bpy.ops.object.text_add(location=place, rotation=turn)
        font = bpy.context.object.data
        font.body, font.size, font.align_x, font.align_y = letter, 0.17, "CENTER", "CENTER"
        font.extrude, font.bevel_depth, font.bevel_resolution, font.resolution_u = 0.02, 0.007, 2, 4
    bpy.ops.object.select_by_type(type="FONT")
    bpy.ops.object.convert(target="MESH")
    bpy.ops.pliant.add_soft_body()
    return pliant.bake


def shown(frame):
    """The world vertices of every letter."""
    bpy.context.scene.frame_set(frame)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    letters = [obj.evaluated_get(depsgraph) for obj in bpy.context.scene.objects if obj.pliant.role == "soft_body"]
    return [meshes.transformed(meshes.positions(letter.data), letter.matrix_world) for letter in letters]


def distortion(rest, now):
    """The RMS distance from the nearest rigid placing of `rest` (Kabsch), over the letter's width across."""
    rest, now = rest - rest.mean(axis=0), now - now.mean(axis=0)
    left, _, right = np.linalg.svd(rest.T @ now)
    left[:, 2] *= np.linalg.det(left @ right)
    return np.sqrt(((rest @ left @ right - now) ** 2).sum(axis=1).mean()) / (2 * np.linalg.norm(rest, axis=1).max())


def main():
    letters_in_a_box()
    load_kernels()
    both = seconds_by_threads(letters_in_a_box)
    duration = both[1] if both else seconds(letters_in_a_box())
    figure("Letters, whole bake, for each frame", duration / FRAMES, "s", at_most=1)
    if both:
        figure("Letters, gain of two threads over one", both[0] / both[1], "times", at_least=1.6)
    last = shown(FRAMES + 1)
    distortions = 100 * np.array(list(map(distortion, shown(1), last)))
    figure("Letters, median change of shape in the pile, of a letter's size", np.median(distortions), "%")
    figure("Letters, largest change of shape in the pile, of a letter's size", distortions.max(), "%", at_most=10)
    beyond = np.abs(np.vstack(last) - (0, 0, BOX[2] / 2)) - BOX / 2
    figure("Letters, farthest outside the box", 1000 * max(beyond.max(), 0), "mm")
    print_notices()
    pliant.free_bake()


if __name__ == "__main__":
    run_and_exit(main)
