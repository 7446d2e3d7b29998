"""A scene of many bodies is recorded in bulk, and is otherwise as one of few."""

import bpy
import numpy as np
import pliant
import pytest
from mathutils import Matrix
from pliant.addon.bake import playback
from pliant.addon.bake.baking import Bake
from pliant.addon.cache import packing
from pliant.addon.core.references import Ref
from pliant.addon.core.role import Role
from pliant.addon.run.run import Run
from pliant.addon.scene import fingerprint, still
from pliant.addon.scene.stage import Stage


@pytest.fixture
def cubes(add, scene):
    """They fly and spin, each at its own rate, and never meet."""
    scene.use_gravity, scene.frame_end = False, 14
    cubes = [add("cube", size=1, location=(3 * index, 0, 0)) for index in range(24)]
    for index, cube in enumerate(cubes):
        pliant.add_rigid_body(cube, velocity=(0, 0, index), spin=(0, 0, index / 8))
    return cubes


def test_frames_that_were_gathered_play_and_resume_as_those_written_one_by_one(cubes, scene, shown, stored):
    with pliant.simulate() as sim:
        sim.step(13)
    frames = (1, 2, 6.5, 9, 13.5, 14)
    files, seen = stored(), [shown(cube, frame) for frame in frames for cube in cubes[::11]]
    assert shown(cubes[12], 13).mean(axis=0) == pytest.approx((36, 0, 6), abs=1e-4)
    job = Bake(scene)
    for _ in job.steps():
        if job.frame == 8:
            break
    job.close()
    assert playback.folder_of(scene).manifest.frames == 8
    pliant.bake(resume=True)
    assert stored() == files
    assert np.array_equal([shown(cube, frame) for frame in frames for cube in cubes[::11]], seen)


def test_totals_that_are_read_in_bulk_are_each_bodys_own(cubes, scene):
    scene.use_gravity, cubes[5].pliant.rigid_body.gravity_scale = True, 0.5
    run = Run(scene)
    for steps in (run.starting(), run.stepping(), run.stepping()):
        list(steps)
        for role in run.roles:
            np.testing.assert_allclose(role.totals(), Role.totals(role), rtol=1e-9, atol=1e-9)
    run.close()


def test_a_selection_is_frozen_freed_and_removed_at_once(cubes, scene, shown, census):
    scene.frame_end = 3
    pliant.bake()
    last = [shown(cube, 3) for cube in cubes]
    for index, cube in enumerate(cubes):
        cube.select_set(index >= 12)
    bpy.ops.pliant.freeze()
    pliant.free_bake()
    assert [np.array_equal(shown(cube, 3), seen) for cube, seen in zip(cubes, last, strict=True)][1:] == (
        [False] * 11 + [True] * 12
    )
    bpy.ops.object.select_all(action="SELECT")
    bpy.ops.pliant.remove()
    assert len(bpy.data.objects) == 24 and not bpy.data.actions


def test_deleting_a_body_that_is_never_read_again_stops_the_bake(cubes, scene):
    job = Bake(scene)
    with pytest.raises(pliant.PliantError, match="was deleted"):
        for _ in job.steps():
            if job.frame == 3 and len(cubes) == 24:
                bpy.data.objects.remove(cubes.pop())
    job.close()


def test_a_reference_follows_a_rename_and_an_undo_and_ends_with_its_object(add):
    bpy.ops.ed.undo_push()
    ref = Ref(add("cube"))
    bpy.ops.ed.undo_push()
    ref.get().name = "Renamed"
    assert (ref.get().name, ref.name) == ("Renamed", "Renamed")
    bpy.ops.ed.undo_push()
    bpy.ops.ed.undo()
    assert ref.get() == bpy.data.objects["Cube"]
    bpy.data.batch_remove([bpy.data.objects["Cube"]])
    assert ref.find() is None


@pytest.mark.parametrize("parented", [False, True])
def test_a_plain_object_is_read_as_blender_evaluates_it(add, empty, scene, parented):
    parent = empty(location=(1, 2, 3), rotation=(1, 0, 2))
    cube = add("monkey", location=(4, 0, 1), rotation=(0.3, 2, 0))
    cube.scale, cube.delta_location, cube.parent = (1, -2, 3), (0, 1, 0), parent if parented else None
    with Stage(scene) as stage:
        assert still.is_plain(cube)
        vertices, triangles = stage.surface(cube)
        assert len(bpy.data.scenes) == 1
        stage.add_objects([cube])
        assert np.allclose(stage.vertices(cube), vertices, rtol=0, atol=1e-5 * parented)
        assert np.array_equal(stage.surface(cube)[1], triangles)
    parent.keyframe_insert("location")
    assert still.is_still(cube) != parented


def test_the_fingerprint_sees_a_setting_of_the_last_of_many_alike(cubes, scene):
    before = fingerprint.of_scene(scene)
    assert cubes[-1].pliant.joint.mass == 0 and fingerprint.of_scene(scene) == before
    cubes[-2].pliant.shot.start_frame = 3
    assert fingerprint.of_scene(scene) != before


def test_a_checkpoint_of_many_arrays_is_packed_and_comes_back_bit_for_bit():
    random = np.random.default_rng(0)
    kinds, shapes = (np.float64, np.float32, np.int32, bool), ((), (0, 3), (7,), (3, 5), (2,))
    state = {f"world/{n}/x": np.array(9 * random.random(shapes[n % 5]), kinds[n % 4]).T for n in range(1200)}
    state |= {"frame": np.array(3), "world/kinds": np.array(["A", "Bc"]), "world/0/large": random.random(9000)}
    packed = packing.packed(state)
    back = packing.unpacked(packed)
    assert len(packed) == 5 and back.keys() == state.keys()
    assert all(back[name].dtype == value.dtype and np.array_equal(back[name], value) for name, value in state.items())


@pytest.mark.parametrize("user", [None, "child", "driver", "action", "reopened"])
def test_free_deletes_the_pose_empties_and_leaves_nothing_pointing_at_them(add, scene, tmp_path, user):
    scene.frame_end, other = 3, add("cube", location=(9, 0, 0))
    cubes = [add("cube", location=(3 * index, 0, 0)) for index in range(2)]
    cubes[1].data.transform(Matrix.Translation((0, 1, 0)))  # It follows a child of its empty.
    for cube in cubes:
        pliant.add_rigid_body(cube)
    names = set(bpy.data.objects.keys())
    pliant.bake()
    pose, name = cubes[0].constraints[0].target, other.name
    if user == "child":
        other.parent = pose
    elif user == "driver":
        other.driver_add("location", 0).driver.variables.new().targets[0].id = pose
    elif user == "action":
        other.animation_data_create().action = pose.animation_data.action
    elif user == "reopened":
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "cubes.blend"))
        bpy.ops.wm.revert_mainfile()
    pliant.free_bake()
    other = bpy.data.objects[name]
    assert set(bpy.data.objects.keys()) == names and len(bpy.data.actions) == (user == "action")
    assert other.parent is None
    assert user != "driver" or other.animation_data.drivers[0].driver.variables[0].targets[0].id is None
    bpy.context.scene.frame_set(2)
    assert pliant.bake() == []


def test_reading_a_plain_object_takes_no_look_at_the_whole_scene(cubes, scene):
    with Stage(scene) as stage:
        assert len(stage.surface(cubes[0])[1]) == 12
    assert "in_place" not in vars(stage)
