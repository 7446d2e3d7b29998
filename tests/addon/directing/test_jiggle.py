"""Flesh on a rig, the largest distance from the animation, and the Amount after the bake."""

import bpy
import numpy as np
import pliant
import pytest
from hopping_figure import LANDING, NAVEL, TAKE_OFF, hopping_figure
from pliant.addon.bake import playback
from pliant.addon.outputs import amount
from pliant.addon.run import jobs
from pliant.addon.run.run import Run
from pliant.addon.scene import fingerprint

JERK = {1: (0, 0, 0), 3: (0.5, 0, 0)}


def distances(first, second):
    return np.linalg.norm(first - second, axis=-1)


@pytest.fixture
def settings(jelly, paint, key):
    """A loosely held cube that is jerked aside."""
    jelly.location = (0, 0, 0)
    key(jelly, "location", JERK)
    return pliant.add_soft_body(jelly, goal_group=paint(jelly, "Goal", lambda *_: 0.1))


def test_a_life_size_belly_of_fat_keeps_its_shape_and_swings_on_a_hop(scene, shown):
    figure, scene.frame_end = hopping_figure(), LANDING + 20
    frames = range(1, scene.frame_end + 1)
    animated = np.array([shown(figure, frame) for frame in frames])
    pliant.add_soft_body(figure, preset="FAT", goal_group="Goal")
    assert pliant.bake() == []
    offsets = np.array([shown(figure, frame) for frame in frames]) - animated
    strays, navel = np.linalg.norm(offsets, axis=2), offsets[:, distances(animated[0], NAVEL).argmin(), 2]
    assert strays[:TAKE_OFF].max() < 0.001
    assert -0.1 < navel[LANDING:].min() < -0.04 and 0.02 < navel[LANDING:].max() < 0.06
    assert 3 < np.count_nonzero(np.diff(np.sign(navel[LANDING:]))) / 2 * 24 / 20 < 6  # Hz
    assert strays.max() < 0.11 and strays[-4:].max() < 0.015
    assert strays[:, np.abs(animated[0, :, 2] - NAVEL[2]) > 0.4].max() < 0.003


@pytest.mark.parametrize("tets", [3000, 6000])
def test_flesh_on_its_side_sags_as_a_layer_on_bone(tets, scene, add, paint, key, shown):
    """Its weight no longer meets the stress that it was modelled with. A layer of depth h shears by ρ g h² / 2G."""
    slab, scene.frame_end = add("cube", size=1, scale=(0.5, 0.5, 0.16)), 16
    key(slab, "rotation_euler", {1: (0, 0, 0), 6: (np.pi / 2, 0, 0)})
    flesh = {"flesh": "ON", "flesh_depth": 0.04, "goal_group": paint(slab, "Goal", lambda *_: 0.05)}
    pliant.add_soft_body(slab, young=6000, poisson=0.2, stiffness_damping=0.05, target_tets=tets, detail=1, **flesh)
    animated = shown(slab, 16)
    pliant.bake()
    middle = distances(animated, (0, -0.08, 0)).argmin()
    assert (animated - shown(slab, 16))[middle, 2] == pytest.approx(1000 * 9.81 * 0.04**2 / 5000, rel=0.25)


@pytest.mark.parametrize(
    ("flesh", "is_rigged", "sags"), [("AUTO", True, 0), ("AUTO", False, 1), ("ON", False, 0), ("OFF", True, 1)]
)
def test_which_bodies_are_flesh(flesh, is_rigged, sags, jelly, paint, rigged, shown):
    pliant.add_soft_body(jelly, flesh=flesh, goal_group=paint(jelly, "Goal", lambda *_: 0.2))
    if is_rigged:
        rigged(jelly)
    pliant.bake()
    sag = distances(shown(jelly, 1), shown(jelly, 6)).max()
    assert sag > 0.1 if sags else sag < 1e-4


def test_flesh_that_is_let_go_falls_freely(jelly, paint):
    pliant.add_soft_body(jelly, flesh="ON", goal_group=paint(jelly, "Goal", lambda *_: 1), goal_strength=0)
    with pliant.simulate() as sim:
        sim.step(6)
        assert sim[jelly].momentum[2] / sim[jelly].mass == pytest.approx(-9.81 / 4, rel=1e-3)


@pytest.mark.parametrize("unit", [1, 0.1])
def test_the_solved_body_keeps_within_its_largest_distance(unit, scene, jelly, settings, shown):
    scene.unit_settings.scale_length, settings.max_distance = unit, 0.05
    animated = np.array([shown(jelly, frame) for frame in range(1, 7)])
    with pliant.simulate() as sim:
        rest, volume = sim[jelly].positions.copy(), sim[jelly].volume
        for travel in animated[1:, 0] - animated[0, 0]:
            sim.step()
            assert distances(sim[jelly].positions / unit - travel, rest / unit).max() < 0.0515
            assert sim[jelly].volume == pytest.approx(volume, rel=0.01)
    assert 0.03 < distances(np.array([shown(jelly, frame) for frame in range(1, 7)]), animated).max() < 0.0515


def test_a_keyed_largest_distance_holds_a_body_that_has_no_goal(scene, jelly, key, shown):
    scene.frame_end = 14
    key(jelly, "location", {1: (0, 0, 0), 14: (0.13, 0, 0)})
    key(jelly.pliant.soft_body, "max_distance", {1: 0, 3: 0.2, 11: 0.05}, steps=True)
    animated = {frame: shown(jelly, frame) for frame in (9, 14)}
    pliant.bake()
    assert 0.15 < distances(shown(jelly, 9), animated[9]).max() < 0.204
    assert distances(shown(jelly, 14), animated[14]).max() < 0.052


@pytest.mark.parametrize("preset", ["SILICONE", "CORK"])
def test_the_largest_distance_holds_however_stiff_the_body_is(preset, add, key, shown):
    block = add("cube", size=0.3)
    key(block, "scale", {1: (1, 1, 1), 5: (1.5, 0.8, 0.8)})
    animated = shown(block, 6)
    pliant.add_soft_body(block, preset=preset, max_distance=0.02, target_tets=300)
    assert pliant.bake() == []
    assert distances(shown(block, 6), animated).max() == pytest.approx(0.02, rel=0.1)


def test_contact_outranks_the_largest_distance(scene, floor, jelly, key, shown):
    scene.frame_end, jelly.pliant.soft_body.max_distance = 10, 0.03
    key(jelly, "location", {1: (0, 0, 0.6), 6: (0, 0, 0.4)})
    assert pliant.bake() == []
    heights = shown(jelly, 10)[:, 2]
    assert -1e-3 < heights.min() < 0.01 and heights.max() == pytest.approx(0.9, abs=0.031)


@pytest.mark.parametrize("follows", [False, True])
def test_amount_mixes_a_body_and_its_skin_after_the_bake(follows, scene, jelly, settings, add, empty, key, shown):
    if follows:
        jelly.animation_data_clear()
        jelly.location, settings.follow = (0, 0, 0), empty()
        key(settings.follow, "location", JERK)
    jelly.rotation_euler, jelly.scale = (0.3, 0, 1), (1, 2, 0.5)
    eye = pliant.add_skin(add("cube", size=0.1), jelly).id_data
    pliant.bake()
    before = fingerprint.of_scene(scene)
    for obj in (jelly, eye):
        settings.jiggle_amount = 1
        animated, simulated = shown(obj, 1) + JERK[3], shown(obj, 3.5)
        assert distances(animated, simulated).min() > 0.05
        for value in (0, 0.4, 2):
            settings.jiggle_amount = value
            assert shown(obj) == pytest.approx(animated + value * (simulated - animated), abs=1e-5)
        assert "pliant_simulated" not in obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.attributes
    assert fingerprint.of_scene(scene) == before


def test_a_keyed_amount_outlasts_a_new_bake_and_plays_without_pliant(scene, jelly, settings, shown, tmp_path):
    pliant.bake()
    animated, simulated, before = shown(jelly, 1) + JERK[3], shown(jelly, 6), fingerprint.of_scene(scene)
    for frame, value in ((4, 0), (6, 0.5)):
        jelly["pliant_amount"] = float(value)
        jelly.keyframe_insert('["pliant_amount"]', frame=frame)
    assert fingerprint.of_scene(scene) == before
    pliant.bake()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    pliant.unregister()
    bpy.ops.wm.revert_mainfile(use_scripts=False)
    jelly = bpy.data.objects["Cube"]
    assert shown(jelly, 4) == pytest.approx(animated, abs=1e-5)
    assert shown(jelly, 6) == pytest.approx((animated + simulated) / 2, abs=1e-5)
    pliant.register()
    pliant.remove(jelly)
    assert not jelly.modifiers and not jelly.keys() and not bpy.data.node_groups


def test_amount_shows_in_a_preview_and_in_keyframes(scene, jelly, settings, shown):
    animated, settings.jiggle_amount = shown(jelly, 6), 0
    run = Run(scene, live=True)
    try:
        jobs.drive(run.starting(), np.inf)
        for _ in range(5):
            jobs.drive(run.stepping(), np.inf)
        run.show()
        assert shown(jelly) == pytest.approx(animated, abs=1e-5)
    finally:
        run.close()
    pliant.bake()
    assert shown(pliant.bake_to_keyframes(jelly), 6) == pytest.approx(animated, abs=1e-5)


def test_a_frozen_body_keeps_its_amount(jelly, settings, add, shown):
    pliant.bake()
    pliant.freeze(jelly)
    settings.jiggle_amount = 0.5
    before = shown(jelly, 6)
    pliant.add_soft_body(add("cube", location=(0, 5, 0)), target_tets=40)
    pliant.bake()
    assert np.array_equal(shown(jelly, 6), before)


def test_each_body_has_its_own_amount(jelly, settings, add, paint, shown):
    other = add("cube", size=1, location=(0, 3, 0))
    pliant.add_soft_body(other, target_tets=40, goal_group=paint(other, "Goal", lambda *_: 0.1), jiggle_amount=0)
    pliant.bake()
    assert shown(other, 6) == pytest.approx(shown(other, 1), abs=1e-5)
    assert distances(shown(jelly, 6), shown(jelly, 1) + JERK[3]).min() > 0.05


@pytest.mark.parametrize("has_animation", [True, False])
def test_a_jiggle_resumes_to_the_bit_even_from_before_there_was_an_amount(has_animation, scene, jelly, settings, shown):
    settings.flesh, settings.flesh_depth, settings.max_distance = "ON", 0.3, 0.1
    pliant.bake()
    whole = shown(jelly, 6)
    with pliant.simulate() as sim:
        sim.step(2)
    if not has_animation:
        next(playback.folder_of(scene).path.glob("*_animation.pc2")).unlink()
    pliant.bake(resume=True)
    assert shown(jelly, 6) == pytest.approx(whole, abs=0 if has_animation else 1e-6)
    assert amount.is_played(jelly) or not has_animation
