import bpy
import numpy as np
import pliant
import pytest


@pytest.fixture
def field(scene, jelly):
    scene.use_gravity, jelly.location = False, (0, 0, 0)

    def field(kind, *, location=(0, 0, 0), rotation=(0, 0, 0), **settings):
        bpy.ops.object.effector_add(type=kind, location=location, rotation=rotation)
        for name, value in ({"flow": 0} | settings).items():
            setattr(bpy.context.object.field, name, value)
        return bpy.context.object

    return field


def velocity_after(frames, obj):
    with pliant.simulate() as sim:
        sim.step(frames)
        return sim[obj].momentum / sim[obj].mass


def test_wind_blows_along_its_axis_and_takes_keys(field, jelly, key):
    wind = field("WIND", rotation=(0, np.pi / 2, 0))
    key(wind.field, "strength", {1: 8, 8: 0}, steps=True)
    assert velocity_after(6, jelly) == pytest.approx((2, 0, 0), abs=1e-3)
    assert velocity_after(12, jelly) == pytest.approx((2, 0, 0), abs=0.06)


def test_a_force_pushes_away_within_its_reach(field, jelly):
    force = field("FORCE", location=(0, -50, 0), strength=4)
    assert velocity_after(3, jelly) == pytest.approx((0, 0.5, 0), abs=1e-3)
    force.field.use_max_distance, force.field.distance_max = True, 10
    assert velocity_after(3, jelly) == pytest.approx((0, 0, 0), abs=1e-6)


def test_a_vortex_spins_and_turbulence_stirs(field, jelly):
    source = field("VORTEX", strength=5)
    with pliant.simulate() as sim:
        sim.step(3)
        assert abs(sim[jelly].angular_momentum[2]) > 20
    source.field.type, source.field.strength = "TURBULENCE", 50
    assert np.linalg.norm(velocity_after(3, jelly)) > 0.01


def test_drag_slows_as_it_does_blenders_particles(field, jelly):
    jelly.pliant.soft_body.velocity = (3, 0, 0)
    field("DRAG", linear_drag=0, quadratic_drag=1)
    assert velocity_after(6, jelly)[0] == pytest.approx(3 * np.exp(-0.25), rel=0.01)


def test_fields_can_be_limited_or_switched_off(scene, field, jelly):
    field("WIND", strength=8)
    scene.pliant.force_fields.collection = bpy.data.collections.new("Fields")
    assert velocity_after(1, jelly)[2] == pytest.approx(0, abs=1e-6)
    scene.pliant.force_fields.collection, scene.pliant.force_fields.enabled = None, False
    assert velocity_after(1, jelly)[2] == pytest.approx(0, abs=1e-6)


def test_other_kinds_get_a_notice(field):
    magnet = field("MAGNET")
    assert f'"{magnet.name}" is ignored' in pliant.bake()[0]
