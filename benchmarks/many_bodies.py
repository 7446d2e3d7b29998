"""Hundreds of rigid cubes through Blender: how the costs grow with their number, and a pile against Blender's own."""

import gc
import tempfile
import time

import bpy
import numpy as np
import pliant
from _scenes import empty_file
from harness import figure, run_and_exit, seconds

FEW, MANY = 100, 1000
STAGES = ("adding", "starting", "a frame", "Free", "Free in a file just opened")
TIMED_FRAMES = 5
PILE_FRAMES = 72


def cubes_over_a_floor(side, centres, angles, frames):
    """The floor and the cubes, with no physics."""
    empty_file(frames + 1)
    bpy.ops.mesh.primitive_cube_add(size=200, location=(0, 0, -100))
    floor = bpy.context.object
    bpy.ops.mesh.primitive_cube_add(size=side)
    cubes = [bpy.context.object, *(bpy.context.object.copy() for _ in centres[1:])]
    for cube, centre, turn in zip(cubes, centres, angles, strict=True):
        cube.location, cube.rotation_euler = centre, turn
    for cube in cubes[1:]:
        bpy.context.collection.objects.link(cube)
    return floor, cubes


def resting_costs(count):
    """The seconds of each of STAGES, for cubes that lie apart."""
    row, column = np.divmod(np.arange(count), 32)
    centres = np.column_stack([2 * row, 2 * column, np.full(count, 0.5001)])
    floor, cubes = cubes_over_a_floor(1, centres, np.zeros((count, 3)), TIMED_FRAMES + 1)
    pliant.add_collider(floor)
    gc.collect()
    adding = seconds(lambda: [pliant.add_rigid_body(cube) for cube in cubes])
    start = time.perf_counter()
    with pliant.simulate() as sim:
        starting = time.perf_counter() - start
        sim.step()
        frame = seconds(lambda: sim.step(TIMED_FRAMES)) / TIMED_FRAMES
    with tempfile.TemporaryDirectory() as folder:
        bpy.ops.wm.save_as_mainfile(filepath=f"{folder}/cubes.blend", copy=True)
        freeing = seconds(pliant.free_bake)
        bpy.ops.wm.open_mainfile(filepath=f"{folder}/cubes.blend")
        return np.array([adding, starting, frame, freeing, seconds(pliant.free_bake)])


def pile():
    """Twenty layers of five by five, each cube turned at random."""
    centres = 0.36 * np.indices((5, 5, 20)).reshape(3, -1).T + (-0.72, -0.72, 0.3)
    return cubes_over_a_floor(0.2, centres, np.random.default_rng(0).uniform(0, np.pi, (500, 3)), PILE_FRAMES)


def mean_height(cubes):
    bpy.context.scene.frame_set(PILE_FRAMES + 1)
    return np.mean([cube.matrix_world.translation.z for cube in cubes])


def pile_in_blender():
    """Its heap is flatter: it multiplies the two frictions, which gives 0.25, and its ten iterations let cubes slip."""
    floor, cubes = pile()
    for objects, kind in (([floor], "PASSIVE"), (cubes, "ACTIVE")):
        bpy.ops.object.select_all(action="DESELECT")
        for obj in objects:
            obj.select_set(True)
        bpy.ops.rigidbody.objects_add(type=kind)
    assert floor.rigid_body.type == "PASSIVE" and all(cube.rigid_body.type == "ACTIVE" for cube in cubes)
    duration = seconds(lambda: [bpy.context.scene.frame_set(frame) for frame in range(1, PILE_FRAMES + 2)])
    return duration, mean_height(cubes)


def pile_in_pliant():
    floor, cubes = pile()
    pliant.add_collider(floor)
    for cube in cubes:
        pliant.add_rigid_body(cube)
    result = seconds(pliant.bake), mean_height(cubes)
    pliant.free_bake()
    return result


def main():
    resting_costs(FEW)  # Loads the kernels.
    few, many = (np.median([resting_costs(count) for _ in range(3)], axis=0) for count in (FEW, MANY))
    for stage, small, large in zip(STAGES, few, many, strict=True):
        figure(f"{MANY:,} resting cubes, {stage}", large, "s")
        figure(f"{MANY:,} resting cubes against {FEW}, {stage}", large / small, "times", at_most=12)
    (theirs, their_height), (ours, our_height) = pile_in_blender(), pile_in_pliant()
    figure("Pile of 500 cubes, whole bake", ours, "s")
    figure("Pile of 500 cubes, Blender's Rigid Body", theirs, "s")
    figure("Pile of 500 cubes, against Blender's Rigid Body", ours / theirs, "times", at_most=3)
    figure("Pile of 500 cubes, mean height at the end", our_height, "m")
    figure("Pile of 500 cubes, mean height with Blender's Rigid Body", their_height, "m")


if __name__ == "__main__":
    run_and_exit(main)
