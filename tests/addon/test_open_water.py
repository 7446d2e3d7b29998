"""Open water from the sidebar's settings."""

import math

import bpy
import numpy as np
import pliant
import pytest
from pliant.addon.scene import fingerprint, inspection


@pytest.fixture
def sea(add):
    box = add("cube", size=1, scale=(4, 3, 2), location=(0, 0, 3))
    box.name = "Sea"
    return box, pliant.add_liquid_domain(box, resolution=16, open_water=True)


def test_one_tick_fills_a_box_with_no_source(sea, scene, shown):
    box, settings = sea
    assert (settings.water_level, settings.wave_length) == (3, 2) and not inspection.problems(scene)
    assert pliant.bake() == []
    for frame in (1, 6):
        points = shown(box, frame)
        assert [*points.min(axis=0), *points.max(axis=0)] == pytest.approx([-2, -1.5, 2, 2, 1.5, 3], abs=0.04)


@pytest.mark.parametrize(("unit", "mirror"), [(1, 1), (0.1, -1)])
def test_a_keyed_tide_comes_in_by_the_boxs_own_side(sea, scene, unit, mirror):
    box, settings = sea
    scene.unit_settings.scale_length, box.scale.x, box.rotation_euler.z = unit, mirror, math.pi / 2
    scene.render.fps, scene.frame_end = round(6 / math.sqrt(unit)), 40
    settings.water_left = settings.water_front = settings.water_back = False
    for frame, level in ((1, 3), (8, 3.4)):
        settings.water_level = level
        settings.keyframe_insert("water_level", frame=frame)
    sim = pliant.simulate()
    for frame in range(2, 40):
        sim.step()
        if frame == 5:
            assert (mirror * sim[box].positions[sim[box].attribute("age") < 0.5 * unit**0.5, 1] > unit).all()
    assert sim[box].mass / (1000 * 12 * unit**3) == pytest.approx(1.4, abs=0.04)


def test_waves_and_a_current_reach_the_engine_in_metres(sea, scene):
    box = sea[0]
    scene.unit_settings.scale_length = 2
    pliant.add_liquid_domain(box, wave_height=0.2, wave_length=4, current_speed=0.5, current_direction=math.pi / 2)
    sim = pliant.simulate()
    sim.step()
    assert np.ptp(sim[box].positions[sim[box].positions[:, 2] > 5.85, 0]) < 6
    assert sim[box].velocities.mean(axis=0) == pytest.approx([0, 1, 0], abs=0.05)
    assert sim[box].velocities[:, 2].max() == pytest.approx(0.2 * math.sqrt(9.81 * math.pi / 4), rel=0.2)


def test_a_resumed_sea_ends_as_an_unbroken_one(sea, scene, shown):
    box, settings = sea
    pliant.add_liquid_domain(box, wave_length=4, wave_irregularity=0.5, current_speed=0.7, current_direction=1)
    for frame, height in ((1, 0.2), (3, 0.3), (5, 0.2)):
        settings.wave_height = height
        settings.keyframe_insert("wave_height", frame=frame)
    pliant.bake()
    whole = shown(box, 6)
    scene.frame_end = 3
    pliant.bake()
    scene.frame_end = 6
    pliant.bake(resume=True)
    assert np.array_equal(shown(box, 6), whole)


@pytest.mark.parametrize("animated", [False, True])
def test_waves_that_are_too_short_are_named_once(sea, scene, animated):
    box, settings = sea
    settings.wave_height, scene.frame_end = 0.1, 2
    if animated:
        box.keyframe_insert("location", frame=1)
    assert len(inspection.problems(scene)) == (not animated)
    (notice,) = pliant.bake()
    assert 'The waves of "Sea" are too short' in notice and "resolution to 40" in notice


def test_a_tilted_or_dry_sea_is_named(sea, scene):
    box, settings = sea
    settings.water_level = 0
    assert "under its bottom" in inspection.problems(scene)[0].message
    bpy.ops.pliant.fix()
    assert settings.water_level == 3
    box.rotation_euler.x = 0.1
    with pytest.raises(pliant.PliantError, match='"Sea" is tilted'):
        pliant.bake()


def test_a_change_of_the_sea_outdates_a_bake(sea, scene):
    hashes = {fingerprint.of_scene(scene)}
    changes = {"wave_height": 1, "current_speed": 1, "water_back": False, "wave_direction": 1, "open_water": False}
    for name, value in changes.items():
        setattr(sea[1], name, value)
        hashes.add(fingerprint.of_scene(scene))
    assert len(hashes) == len(changes) + 1


def test_the_boat_sails_in_and_makes_foam(scene):
    pliant.add_example("boat")
    box = bpy.data.objects["Sea"]
    assert not inspection.problems(scene)
    box.pliant.liquid_domain.resolution, box.pliant.liquid_domain.wave_height = 44, 0
    sim = pliant.simulate()
    for _ in range(20):
        sim.step()
        assert np.abs(sim[box].velocities).max() < 9  # No jet, as its tapered hull crosses the side.
    foam = sim[box].whitewater.positions
    assert len(foam) > 20 and foam[:, 0].max() < -4 and np.abs(foam[:, 1]).max() < 3
