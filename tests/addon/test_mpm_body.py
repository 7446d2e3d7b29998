import sys

import bpy
import numpy as np
import pliant
import pytest
from numba.core.dispatcher import Dispatcher
from pliant import solvers as ps
from pliant.addon.bake import playback
from pliant.addon.core import compat
from pliant.addon.roles.mpm.mpm_body import MpmBody
from pliant.addon.run import jobs
from pliant.addon.run.run import Run
from pliant.addon.run.warm import mpm
from pliant.addon.scene import inspection
from pliant.panels.roles.mpm import forecast_lines

FEW = {"target_particles": 1000}


def group_of(obj, chosen, name="Pins"):
    obj.vertex_groups.new(name=name).add([v.index for v in obj.data.vertices if chosen(v.co)], 1, "REPLACE")
    return name


def test_warming_compiles_all_that_a_bake_needs(add, floor):
    def compiled():
        modules = [module for name, module in sys.modules.items() if name.startswith("pliant.solvers")]
        kernels = [value for module in modules for value in vars(module).values() if isinstance(value, Dispatcher)]
        return {(kernel.__name__, signature) for kernel in kernels for signature in kernel.signatures}

    mpm.warm()
    before = compiled()
    pliant.add_mpm_body(add("monkey", location=(0, 0, 1)), preset="PLASTIC", **FEW)
    pliant.add_mpm_emitter(add("plane", size=1, location=(0, 0, 2)), preset="GOO")
    pliant.add_mpm_sink(add("plane", location=(1, 0, 1.8)))
    pliant.bake()
    assert compiled() == before


@pytest.mark.parametrize(
    ("preset", "kind", "lowest", "highest"),
    [
        ("JELLY", ps.Elastic, 1.7, 2.0),
        ("PLASTIC", ps.Plastic, 1.9, 2.0),
        ("SNOW", ps.Snow, 1.5, 2.0),
        ("SAND", ps.Sand, 0.5, 1.4),
        ("GOO", ps.Goo, 0.3, 1.4),
    ],
)
def test_each_preset_stands_or_slumps_on_the_floor(add, floor, preset, kind, lowest, highest):
    cube = add("cube", location=(0, 0, 1))
    pliant.add_mpm_body(cube, preset=preset, **FEW)
    with pliant.simulate() as sim:
        sim.step(24)
        body = sim[cube]
        assert type(body.material) is kind
        assert body.particle_count == 1000
        assert body.mass == pytest.approx(8 * body.material.density)
        assert body.positions[:, 2].min() > 0
        assert lowest < 2 * body.centre_of_mass[2] < highest + 0.02


@pytest.mark.parametrize(("height", "count"), [(1, 1000), (0.8, 900), (0, 1000)])
def test_a_slight_overlap_with_the_floor_is_trimmed_and_a_cut_is_not(add, floor, height, count):
    cube = add("cube", location=(0, 0, height))
    pliant.add_mpm_body(cube, preset="JELLY", **FEW)
    with pliant.simulate() as sim:
        sim.step(12)
        assert sim[cube].particle_count == pytest.approx(count, abs=30 * (count < 1000))
        assert (sim[cube].positions[:, 2].min() > 0) == (height > 0)
        assert any("left out" in notice for notice in sim.world.notices) == (count < 1000)


@pytest.mark.parametrize("switched", [False, True])
def test_damping_costs_a_small_jelly_no_more_than_a_large_one(add, switched):
    costs = []
    for size in (2, 0.02):
        cube = add("cube", size=size)
        if switched:
            pliant.add_soft_body(cube)
        settings = pliant.switch_solver(cube) if switched else pliant.add_mpm_body(cube, preset="JELLY")
        damped = MpmBody.forecast(cube, bpy.context.scene).cost.substeps
        settings.stiffness_damping = 0
        costs.append(damped / MpmBody.forecast(cube, bpy.context.scene).cost.substeps)
        pliant.remove(cube)
    assert costs[1] == pytest.approx(costs[0], rel=0.1)


def test_presets_suit_the_size_until_they_are_edited(add):
    cube = add("cube", size=0.2)
    settings = pliant.add_mpm_body(cube, preset="JELLY", **FEW)
    assert (settings.preset, settings.young) == ("JELLY", 2.4e4)
    cube.scale = (10, 10, 10)
    with pliant.simulate() as sim:
        assert sim[cube].material.young == pytest.approx(2.4e5)
    settings = pliant.add_mpm_body(add("cube", size=0.2), preset="SAND", friction_angle=20, young=5e4)
    assert (settings.preset, settings.behaviour, settings.young, settings.density) == ("CUSTOM", "SAND", 5e4, 1600)


def test_the_original_mesh_is_carried_with_its_uvs(add, shown, scene):
    monkey = add("monkey", rotation=(0.3, 0.2, 0.1))
    monkey.scale = (-1, 2, 1)
    rest, uvs = shown(monkey), [tuple(corner.vector) for corner in monkey.data.uv_layers[0].uv]
    pliant.add_mpm_body(monkey, preset="JELLY", velocity=(24, 0, 0), gravity_scale=0, **FEW)
    pliant.bake()
    np.testing.assert_allclose(shown(monkey, 1), rest, atol=1e-5)
    np.testing.assert_allclose(shown(monkey, 3.5), rest + np.array([2.5, 0, 0]), atol=2e-3)
    mesh = monkey.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    assert [tuple(corner.vector) for corner in mesh.uv_layers[0].uv] == uvs


def test_points_have_their_attributes_at_any_unit_scale(add, grains, scene):
    scene.unit_settings.scale_length = 0.5
    cube = add("cube", size=2)
    pliant.add_mpm_body(cube, preset="SAND", spacing=0.2, spin=(0, 0, 0.1), gravity_scale=0)
    pliant.bake()
    points = grains(cube, 1)
    assert points["index"].tolist() == list(range(1000)) == grains(cube, 6)["index"].tolist()
    assert (4 / 3 * np.pi * points["radius"] ** 3).sum() == pytest.approx(8, rel=1e-4)
    np.testing.assert_allclose(points["velocity"], np.cross((0, 0, 0.2 * np.pi), points["position"]), atol=0.01)
    assert points["strain"].max() < 1e-6 < grains(cube, 6)["strain"].max()


@pytest.mark.parametrize("output", ["MESH", "POINTS", "SURFACE"])
def test_each_output_renders_with_blur_and_no_pliant(add, silhouette, tmp_path, output):
    cube = add("cube", location=(-2, 0, 0))
    pliant.add_mpm_body(cube, preset="JELLY", output=output, velocity=(24, 0, 0), gravity_scale=0, **FEW)
    pliant.bake()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    pliant.unregister()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    scene = bpy.context.scene
    scene.frame_set(4)
    sharp = silhouette(8)
    assert sharp.sum() / 36 == pytest.approx(4, rel=0.1)
    assert np.average(np.arange(48) + 0.5, weights=sharp.sum(axis=0)) / 6 - 4 == pytest.approx(1, abs=0.1)
    scene.render.use_motion_blur, scene.render.motion_blur_shutter = True, 1
    blurred = silhouette(8)
    assert blurred.any(axis=0).sum() >= sharp.any(axis=0).sum() + 3
    assert blurred.any(axis=1).sum() <= sharp.any(axis=1).sum() + 1


def test_pins_hold_follow_the_object_and_let_go(add, shown, scene):
    cube = add("cube")
    settings = pliant.add_mpm_body(cube, preset="JELLY", pin_group=group_of(cube, lambda co: co.z > 0), **FEW)
    for frame, x, strength in ((1, 0, 1), (9, 0.5, 1), (10, 0.5, 0)):
        cube.location.x, settings.pin_strength = x, strength
        cube.keyframe_insert("location", frame=frame)
        settings.keyframe_insert("pin_strength", frame=frame)
    rest, scene.frame_end = shown(cube, 1), 18
    pliant.bake()
    top = rest[:, 2] > 0
    np.testing.assert_allclose(shown(cube, 9)[top], rest[top] + (0.5, 0, 0), atol=0.05)
    assert shown(cube, 5)[~top, 2].mean() < -1.02
    assert shown(cube, 18)[top, 2].mean() < 0.6


@pytest.mark.parametrize("held_by", ["pin_group", "goal_group"])
def test_pins_and_goals_follow_a_deforming_mesh(add, shown, held_by):
    cube = add("cube")
    cube.shape_key_add()
    lifted = cube.shape_key_add()
    for point in lifted.data:
        point.co.z += 0.4 + 0.1 * point.co.x
    for frame, value in ((1, 0), (4, 1)):
        lifted.value = value
        lifted.keyframe_insert("value", frame=frame)
    wanted = shown(cube, 6)
    pliant.add_mpm_body(cube, preset="JELLY", **{held_by: group_of(cube, lambda co: True)}, **FEW)
    pliant.bake()
    np.testing.assert_allclose(shown(cube, 6), wanted, atol=0.06)


def test_a_late_body_goes_with_its_animation_and_keeps_the_speed(add, shown):
    cube = add("cube")
    pliant.add_mpm_body(cube, preset="JELLY", gravity_scale=0, **FEW)
    compat.set_linear_keys(compat.ensure_fcurve(cube, "location", 0), [1, 3], [0, 1])
    cube.pliant.shot.start_frame = 3
    pliant.bake()
    assert [shown(cube, frame)[:, 0].mean() for frame in (1, 2, 3, 6)] == pytest.approx([0, 0.5, 1, 2.5], abs=0.01)


def test_wind_moves_it(add, shown):
    cube = add("cube")
    pliant.add_mpm_body(cube, preset="JELLY", gravity_scale=0, **FEW)
    bpy.ops.object.effector_add(type="WIND", location=(0, 0, -5))
    bpy.context.object.field.strength, bpy.context.object.field.flow = 10, 0
    pliant.bake()
    assert shown(cube, 6)[:, 2].mean() == pytest.approx(5 * (5 / 24) ** 2, rel=0.05)


def test_a_live_run_can_be_dragged(add, shown, scene, census):
    cube = add("cube")
    pliant.add_mpm_body(cube, preset="JELLY", gravity_scale=0, **FEW)
    before, run = census(), Run(scene, live=True)
    jobs.drive(run.starting(), np.inf)
    body = run.role_for(cube).body
    body.grab((1, 0, 0))
    body.drag_to((1.5, 0, 0))
    for _ in range(12):
        jobs.drive(run.stepping(), np.inf)
    run.show()
    assert shown(cube)[:, 0].mean() == pytest.approx(0.5, abs=0.25)
    run.close()
    assert census() == before


def test_a_nan_stops_the_bake_and_keeps_the_good_frames(add, shown, scene):
    cube = add("cube")
    pliant.add_mpm_body(cube, preset="JELLY", **FEW)
    sim = pliant.simulate()
    sim.step(2)
    good = shown(cube)
    sim[cube]._particles.channels["deformation"][0, 0, 0] = np.nan
    with pytest.raises(pliant.PliantError, match='"Cube"'):
        sim.bake()
    assert playback.folder_of(scene).manifest.frames == 3
    np.testing.assert_array_equal(shown(cube, 3), good)
    np.testing.assert_array_equal(shown(cube, 6), good)


def test_the_switch_keeps_settings_and_keyframes(add):
    cube = add("cube")
    pins = group_of(cube, lambda co: co.z > 0)
    given = {"young": 5e4, "poisson": 0.25, "density": 700, "damping": 2, "friction": 0.125, "detail": 2}
    given |= {"model": "COROTATED", "pin_group": pins, "pin_strength": 0.5, "gravity_scale": 0.5}
    pliant.add_soft_body(cube, velocity=(1, 2, 3), target_tets=321, **given).keyframe_insert("young", frame=1)
    for role in ("mpm_body", "soft_body"):
        assert bpy.ops.pliant.switch_solver() == {"FINISHED"}
        settings = getattr(cube.pliant, role)
        assert cube.pliant.role == role
        assert {name: getattr(settings, name) for name in given} == given
        assert tuple(settings.velocity) == (1, 2, 3)
        assert [curve.data_path for curve in compat.fcurves(cube)] == [f"pliant.{role}.young"]
        assert len(cube.modifiers) == 1
    assert (cube.pliant.mpm_body.behaviour, settings.yield_stress, settings.target_tets) == ("ELASTIC", 0, 321)


def test_the_switch_keeps_presets_and_plasticity(add):
    cube = add("cube", size=0.5)
    young = pliant.add_soft_body(cube).young
    settings = pliant.switch_solver(cube)
    assert (settings.preset, settings.young) == ("JELLY", young)
    assert pliant.switch_solver(cube).preset == "AUTO"
    cube.pliant.soft_body.yield_stress = 1234
    settings = pliant.switch_solver(cube)
    assert (settings.behaviour, settings.yield_stress) == ("PLASTIC", 1234)
    settings.preset = "SAND"
    with pytest.raises(pliant.PliantError, match="cannot change solver"):
        pliant.switch_solver(cube)


def test_the_forecast_matches_the_run(add, scene):
    ball = add("ico_sphere")
    pliant.add_mpm_body(ball, preset="JELLY", spacing=0.2)
    ball.scale = (1, 2, 1.5)
    count, memory, time = forecast_lines(ball, scene)
    with pliant.simulate() as sim:
        assert count == f"{sim[ball].particle_count:,} particles, 200 mm apart"
    assert (memory, time) == ("1 MB of memory", "About 1 s to bake")


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"young": 1e12, "density": 1}, "substeps.*Lower"),
        ({"spacing": 1e-4}, "past the limit"),
        ({"spacing": 50}, "too small"),
        ({"pin_group": "Absent"}, "no vertex group"),
    ],
)
def test_what_cannot_run_is_named_and_nothing_changes(add, census, settings, words):
    pliant.add_mpm_body(add("cube"), **settings)
    before = census()
    with pytest.raises(pliant.PliantError, match=f'"Cube".*{words}'):
        pliant.bake()
    assert census() == before


def test_a_plane_and_an_unknown_preset_are_refused(add, census):
    plane, cube = add("plane"), add("cube")
    before = census()
    with pytest.raises(pliant.PliantError, match="encloses no volume"):
        pliant.add_mpm_body(plane)
    with pytest.raises(pliant.PliantError, match="Choose from"):
        pliant.add_mpm_body(cube, preset="LAVA")
    assert census() == before


def test_unlike_spacings_are_pointed_out(add, scene):
    pliant.add_mpm_body(add("cube"))
    pliant.add_mpm_body(add("cube", size=0.2, location=(5, 0, 0)))
    (problem,) = inspection.problems(scene)
    assert "Cube.001" in problem.message
    assert not problem.blocking


def test_a_click_and_a_removal_leave_the_object_as_it_was(add, census):
    cube = add("cube")
    before = census()
    bpy.ops.pliant.add_mpm_body()
    assert (cube.pliant.mpm_body.preset, cube.pliant.mpm_body.behaviour) == ("SNOW", "SNOW")
    cube.pliant.mpm_body.target_particles = 200
    pliant.bake()
    pliant.free_bake()
    pliant.remove(cube)
    assert census() == before
