import bpy
import numpy as np
import pliant
import pytest
from pliant.addon.bake import playback, summary
from pliant.addon.cache import cache_folder, paths
from pliant.addon.core import modifier_stack
from pliant.addon.run import jobs
from pliant.addon.scene import inspection


@pytest.fixture
def ram(add, scene):
    """ram(kind) bakes a 1 m cube that flies along x at 6 m/s, and returns it, with what is to be frozen."""
    scene.use_gravity, scene.frame_end = False, 4

    def ram(kind):
        cube = body = add("cube", size=1)
        speed = {"velocity": (6, 0, 0)}
        if kind == "soft":
            pliant.add_soft_body(cube, target_tets=20, **speed)
        elif kind == "skin":
            body = pliant.make_tets(cube, target_tets=40, **speed).id_data
            pliant.add_skin(cube, body)
        elif kind == "rigid":
            pliant.add_rigid_body(cube, **speed)
        elif kind == "robot":
            body = add("cube", size=1, location=(-2, 0, 0))
            cube.parent, cube.location = body, (2, 0, 0)
            pliant.add_robot(body, fixed=False, **speed)
        else:
            pliant.add_mpm_body(cube, preset="JELLY", target_particles=216, output=kind, **speed)
        pliant.bake()
        return cube, body

    return ram


@pytest.fixture
def skittle(add):
    def skittle():
        cube = add("cube", size=0.4, location=(0.9, 0, 0))
        pliant.add_rigid_body(cube, density=1e6)
        return cube

    return skittle


@pytest.mark.parametrize("kind", ["soft", "skin", "rigid", "robot", "MESH", "SURFACE", "POINTS"])
def test_a_frozen_body_keeps_its_motion_and_shoves_the_others(ram, skittle, scene, shown, grains, stored, kind):
    others = len(cache_folder.folders_in(paths.bakes_folder()))
    cube, body = ram(kind)
    look = (lambda: grains(cube, 4)["position"]) if kind == "POINTS" else lambda: shown(cube, 4)
    approved = look()
    pliant.freeze(body)
    heavy = skittle()
    pliant.bake()
    assert shown(heavy, 4)[:, 0].min() > 1.2 and (look() == approved).all()
    unbroken, scene.frame_end = stored(), 2
    pliant.bake()
    scene.frame_end = 4
    pliant.bake(resume=True)
    assert stored() == unbroken and (look() == approved).all()
    assert len(cache_folder.folders_in(paths.bakes_folder())) == others + 1


def test_it_survives_free_save_as_and_playing_with_no_pliant(ram, skittle, scene, save, attribute, tmp_path):
    cube, _ = ram("soft")
    bpy.context.view_layer.objects.active = cube
    assert bpy.ops.pliant.freeze() == {"FINISHED"}
    assert not summary.of_scene(scene).out_of_date
    with pytest.raises(pliant.PliantError, match=r"Every body.*is frozen"):
        pliant.bake()
    heavy = skittle()
    pliant.bake()
    pliant.free_bake()
    assert not heavy.constraints and playback.folder_of(scene).manifest.frames == 0
    blend = save(tmp_path / "shot.blend")
    pliant.unregister()
    bpy.ops.wm.open_mainfile(filepath=str(blend))
    assert attribute(bpy.data.objects["Cube"], "speed", 4) == pytest.approx(6, abs=1e-3)
    pliant.register()
    pliant.freeze(bpy.data.objects["Cube"], False)
    pliant.free_bake()
    save(save(blend))  # The second replaces the backup.
    assert not bpy.data.objects["Cube"].modifiers and not (tmp_path / "pliant_cache").exists()


@pytest.mark.parametrize("accident", ["undo", "a crash"])
def test_it_survives_going_back_past_a_later_bake(ram, skittle, save, shown, tmp_path, accident):
    cube, _ = ram("soft")
    approved = shown(cube, 4)
    pliant.freeze(cube)
    skittle()
    save(tmp_path / "shot.blend")
    bpy.ops.ed.undo_push(message="Frozen")
    pliant.bake()
    pliant.bake()
    bpy.ops.ed.undo_push(message="Baked")
    bpy.ops.ed.undo() if accident == "undo" else bpy.ops.wm.revert_mainfile()
    assert (shown(bpy.data.objects["Cube"], 4) == approved).all() and not inspection.problems(bpy.context.scene)


def test_a_frozen_muscle_goes_on_pulsing(jelly, skittle, scene, shown):
    scene.use_gravity = False
    pliant.add_muscle(jelly, actuation=0.5)
    pliant.bake()
    approved = shown(jelly, 6)
    pliant.freeze(jelly)
    skittle()
    pliant.bake()
    assert np.abs(approved - shown(jelly, 1)).max() > 0.01 and (shown(jelly, 6) == approved).all()


def test_a_frozen_body_can_be_keyed_after_free(ram, shown):
    cube, _ = ram("rigid")
    pliant.freeze(cube)
    pliant.free_bake()
    pliant.bake_to_keyframes(cube)
    assert not cube.pliant.frozen and shown(cube, 4)[:, 0].mean() == pytest.approx(0.75)


def test_an_emitter_that_starts_empty_can_be_frozen(add, skittle, scene, grains):
    scene.frame_end = 4
    tap = add("plane", size=0.5, location=(0, 0, 2))
    pliant.add_mpm_emitter(tap, preset="SAND", spacing=0.1, pour_start=2, speed=4)
    pliant.bake()
    approved = grains(tap, 4)["position"]
    pliant.freeze(tap)
    skittle()
    pliant.bake()
    assert len(approved) and np.array_equal(grains(tap, 4)["position"], approved)


def test_what_cannot_be_frozen_or_hangs_on_it_is_named(jelly, floor, add, scene):
    with pytest.raises(pliant.PliantError, match="has no bake to keep"):
        pliant.freeze(jelly)
    pliant.bake()
    with pytest.raises(pliant.PliantError, match="cannot be frozen"):
        pliant.freeze(floor)
    pliant.freeze(jelly)
    pliant.add_skin(add("ico_sphere"), jelly)
    with pytest.raises(pliant.PliantError, match='hangs on "Cube", which is frozen'):
        pliant.bake()
    bpy.ops.pliant.fix()
    pliant.bake()
    assert jobs.current() is None and modifier_stack.with_purpose(bpy.data.objects["Icosphere"], modifier_stack.RESULT)
