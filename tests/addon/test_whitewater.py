import bpy
import numpy as np
import pliant
import pytest
from pliant.addon.core import compat
from pliant.addon.run.run import Run
from pliant.addon.scene import fingerprint, meshes


@pytest.fixture
def pool(add):
    pliant.add_liquid(add("cube", size=2, location=(0, 0, -0.7), scale=(1, 1, 0.3)))
    pliant.add_liquid(add("ico_sphere", radius=0.35), velocity=(0, 0, -6))
    tank = add("cube", size=2, rotation=(0, 0, np.pi / 2))
    tank.name = "Pool"
    pliant.add_liquid_domain(tank, resolution=12, whitewater=True)
    return tank


def cloud(frame=None):
    """The attributes of the whitewater that the scene shows, with world positions, and its material's name."""
    if frame is not None:
        bpy.context.scene.frame_set(int(frame), subframe=frame % 1)
    for each in bpy.context.evaluated_depsgraph_get().object_instances:
        if each.object.type == "POINTCLOUD" and "kind" in each.object.data.attributes:
            found = {}
            for name in ("position", "velocity", "kind", "age", "radius"):
                layer = each.object.data.attributes[name]
                is_vector, dtype = (
                    layer.data_type == "FLOAT_VECTOR",
                    np.int32 if layer.data_type == "INT" else np.float32,
                )
                found[name] = np.empty((len(layer.data), 3) if is_vector else len(layer.data), dtype)
                layer.data.foreach_get("vector" if is_vector else "value", found[name].ravel())
            found["position"] = meshes.transformed(found["position"], each.matrix_world)
            return found | {"material": [material.name for material in each.object.data.materials if material]}
    return None


@pytest.mark.parametrize(("output", "scale"), [("SURFACE", 1), ("PARTICLES", 2)])
def test_the_bake_shows_the_engines_points_beside_the_liquid(pool, scene, shown, output, scale):
    pool.pliant.liquid_domain.output, scene.unit_settings.scale_length = output, scale
    with pliant.simulate() as sim:
        sim.step(5)
        frame = sim[pool].whitewater.frame()
    assert pliant.bake() == [] and cloud(1) is None
    points, is_foam = cloud(6), frame.kinds == 0
    assert points["material"] == ["Pliant Whitewater"] and points["kind"].dtype.kind == "i" and is_foam.sum() > 100
    assert np.array_equal(points["kind"], frame.kinds) and np.array_equal(points["age"], frame.ages)
    assert points["radius"] == pytest.approx(frame.radii / scale, rel=1e-4)
    assert np.abs(points["position"] - frame.positions / scale)[~is_foam].max() < 1e-5
    assert np.abs(points["velocity"][:, 2] - frame.velocities[:, 2] / scale).max() < 1e-4
    assert output == "PARTICLES" or len(shown(pool)) > 500


def test_it_resumes_and_plays_without_pliant(pool, scene, tmp_path):
    pliant.bake()
    whole = cloud(6)
    pliant.free_bake()
    scene.frame_end = 4
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "pool.blend"))
    pliant.bake()
    scene.frame_end = 6
    pliant.bake(resume=True)
    bpy.ops.wm.save_mainfile()
    if compat.HAS_IMPORT_PLY:
        pliant.unregister()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "pool.blend"))
    assert all(np.array_equal(values, whole[name]) for name, values in cloud(6).items())


def test_retiming_moves_the_points_and_the_liquid_once_each(pool, attribute):
    pliant.bake()
    points, velocities = cloud(4), attribute(pool, "velocity", 4)
    pliant.retime(speed=0.5)
    assert np.allclose(attribute(pool, "velocity", 7), velocities / 2, atol=1e-5)
    assert np.allclose(cloud(7)["velocity"], points["velocity"] / 2, atol=1e-5)
    assert np.allclose(cloud(7.5)["position"][:, 2], (points["position"] + points["velocity"] / 96)[:, 2], atol=1e-4)
    pliant.retime()
    assert np.array_equal(cloud(4)["velocity"], points["velocity"])


def test_a_live_run_shows_both_and_free_leaves_nothing(pool, scene, shown, census):
    before = census()
    pliant.bake()
    run = Run(scene, live=True)
    for _ in run.starting():
        pass
    for _ in range(3):
        for _ in run.stepping():
            pass
        run.show()
    assert len(cloud()["kind"]) > 100 and len(shown(pool)) > 500
    run.close()
    pliant.free_bake()
    assert cloud() is None and census() == before


def test_keyed_controls_act_and_the_cap_is_reported(pool, key):
    settings = pool.pliant.liquid_domain
    key(settings, "whitewater_amount", {1: 0, 5: 1}, steps=True)
    settings.whitewater_cap = 150
    (notice,) = pliant.bake()
    assert '"Pool"' in notice and "150 points" in notice
    assert cloud(4) is None and 50 < len(cloud(6)["kind"]) <= 150


def test_each_material_keeps_to_its_own_and_the_tick_box_leaves_no_trace(pool, scene):
    settings = pool.pliant.liquid_domain
    settings.whitewater = False
    plain = fingerprint.of_scene(scene)
    assert "Pliant Whitewater" not in bpy.data.materials
    settings.whitewater = True
    assert fingerprint.of_scene(scene) != plain
    pliant.bake()
    settings.material = bpy.data.materials.new("Sea")
    assert cloud(6)["material"] == ["Pliant Whitewater"]
    settings.whitewater = False
    assert cloud(6)["material"] == ["Pliant Whitewater"] and fingerprint.of_scene(scene) == plain
    settings.whitewater, settings.whitewater_material = True, bpy.data.materials.new("Suds")
    assert cloud(6)["material"] == ["Suds"]
