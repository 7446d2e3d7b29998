"""Frame handlers, Time Stretching, Blender's own simulations, and keys on the first frame."""

import bpy
import numpy as np
import pliant
import pytest
from pliant import solvers
from pliant.addon.bake import summary
from pliant.addon.bake.background import Background
from pliant.addon.bake.baking import Bake
from pliant.addon.core import units
from pliant.addon.scene import fingerprint
from pliant.addon.scene.stage import Stage
from ways import geometries, motions


@pytest.fixture
def crate(add):
    crate = add("cube", size=0.3, location=(0, 0, 0.151))
    pliant.add_rigid_body(crate)
    return crate


def lift(floor):
    def lift(scene, *_):
        floor.location.z = 0.05 * (scene.frame_current - 1)

    bpy.app.handlers.frame_change_pre.append(lift)


def test_a_bake_with_a_handler_is_current_at_any_frame_and_resumes(scene, floor, crate, shown):
    lift(floor)
    assert pliant.bake() == []
    assert scene.frame_current == 1 and shown(crate, 6)[:, 2].min() == pytest.approx(0.25, abs=0.01)
    assert not summary.of_scene(scene).out_of_date
    scene.frame_end = 8
    pliant.bake(resume=True)
    assert shown(crate, 8)[:, 2].min() == pytest.approx(0.35, abs=0.01)
    before, floor.scale.x = fingerprint.of_scene(scene), 2
    assert fingerprint.of_scene(scene) != before


@pytest.mark.parametrize("hidden", [False, True])
def test_a_handler_may_set_a_colliders_modifier_or_its_settings(hidden, floor, crate):
    floor.hide_viewport, push = hidden, floor.modifiers.new("Push", "DISPLACE")

    def drive(scene, *_):
        push.strength, floor.pliant.collider.friction = 0.02 * (scene.frame_current - 1), scene.frame_current / 10

    bpy.app.handlers.frame_change_post.append(drive)
    with pliant.simulate() as sim:
        sim.step(3)
        assert sim[floor].vertices[:, 2] == pytest.approx(0.03) and sim[floor].friction == pytest.approx(0.4)


def test_a_handler_that_counts_its_calls_is_named(floor, crate):
    bpy.app.handlers.frame_change_pre.append(lambda *_: setattr(floor.location, "x", floor.location.x + 0.01))
    assert [notice for notice in pliant.bake() if 'moves "Plane" each time' in notice]


def test_a_bake_in_the_background_names_the_handler_that_it_lacks(scene, floor, crate):
    lift(floor)
    job = Background(scene)
    try:
        list(job.steps())
    finally:
        job.close()
    assert [notice for notice in job.notices if 'without the Python of "lift"' in notice]


@pytest.mark.parametrize("rigid_world", [False, True])
@pytest.mark.parametrize(("start", "new", "first"), [(1, 50, 2), (101, 200, 50), (1, 300, 1), (7, 70, 10)])
def test_a_body_falls_through_the_whole_of_a_stretched_shot(start, new, first, rigid_world, scene, crate, shown):
    scene.frame_end, scene.frame_start, scene.render.frame_map_new = start + 8, start, new
    if rigid_world:
        bpy.ops.rigidbody.world_add()
    assert pliant.bake() == []
    seconds = ((start + 8) * 100 / new - first) / 24
    assert shown(crate, start + 8)[:, 2].mean() == pytest.approx(0.151 - 9.81 / 2 * seconds**2, abs=0.02)
    described = summary.of_scene(scene)
    assert not described.out_of_date and not described.resumable


def test_the_stage_lands_on_each_key_however_time_is_stretched(scene, floor, key):
    bpy.ops.rigidbody.world_add()
    key(floor, "location", {frame: (frame, 0, 0) for frame in range(1, 40)}, steps=True)
    for old, new in np.random.default_rng(0).integers(20, 900, (12, 2)).tolist():
        scene.render.frame_map_old, scene.render.frame_map_new = old, new
        with Stage(scene) as stage:
            for frame in range(1, 40):
                stage.set_frame(frame)
                assert stage.matrix(floor)[0, 3] == frame and round(units.frame_shown(scene)) == frame


def test_a_resumed_bake_runs_blenders_own_simulation_up_to_its_frame(scene, crate, tmp_path):
    pliant.add_collider(moving := geometries.linked(geometries.block(at=(5, 0, 0))))
    motions.simulation_zone(moving)
    pliant.bake()
    name = moving.name
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
    bpy.context.scene.frame_end = 8
    job = Bake(bpy.context.scene, resume=True)
    list(job.starting())
    assert job.frame == 6
    list(job.steps())
    centre = job.run.role_for(bpy.data.objects[name]).body.vertices.mean(axis=0)
    job.close()
    assert centre == pytest.approx(np.add((5, 0, 0), motions.shift(8)), abs=1e-4)


def _inflow(add):
    pliant.add_liquid_domain(tank := add("cube"), resolution=8, gravity_scale=0)
    return pliant.add_liquid(add("cube", size=0.6), behaviour="INFLOW"), "enabled", lambda sim: sim[tank].particle_count


def _outflow(add):
    pliant.add_liquid_domain(tank := add("cube"), resolution=8, gravity_scale=0)
    pliant.add_liquid(add("cube", size=1))
    drain = pliant.add_liquid(add("cube", size=0.6), behaviour="OUTFLOW")
    return drain, "enabled", lambda sim: sim[tank].particle_count


def _open_side(add):
    settings = pliant.add_liquid_domain(tank := add("cube"), resolution=8)
    pliant.add_liquid(add("cube", size=1, location=(0, 0, -0.5)), velocity=(0, 0, -3))
    return settings, "open_bottom", lambda sim: sim[tank].particle_count


def _smoke(add):
    pliant.add_smoke_domain(air := add("cube"), resolution=8)
    return pliant.add_smoke(add("cube", size=0.6)), "enabled", lambda sim: sim[air].density.sum()


def _sink(add):
    pliant.add_mpm_body(sand := add("cube", size=1), preset="SAND", target_particles=200)
    return pliant.add_mpm_sink(add("cube", size=0.6)), "enabled", lambda sim: sim[sand].particle_count


def _emitter(add):
    settings = pliant.add_mpm_emitter(nozzle := add("plane", size=0.1), preset="SAND", across=3)
    return settings, "speed", lambda sim: sim[nozzle].particle_count


def _animated(add):
    settings = pliant.add_rigid_body(thrown := add("cube"))
    motions.keys([thrown])
    return settings, "animated", lambda sim: sim[thrown].velocity[1]


def _attachment(add):
    pliant.add_rigid_body(hook := add("cube", size=1, location=(0, 0, 1)), animated=True)
    pliant.add_rigid_body(load := add("cube", size=1))
    return pliant.attach(load, hook), "holds", lambda sim: sim[load].velocity[2]


@pytest.mark.parametrize("make", [_inflow, _outflow, _open_side, _smoke, _sink, _emitter, _animated, _attachment])
def test_a_switch_that_is_on_for_the_first_frame_only_acts_for_one_step(make, add, key):
    settings, name, measure = make(add)
    found = []
    for on in ([1], [1, 2], []):
        key(settings, name, {frame: type(getattr(settings, name))(frame in on) for frame in (1, 2, 3)}, steps=True)
        with pliant.simulate() as sim:
            sim.step(2)
            found.append(measure(sim))
    assert found[0] == pytest.approx(found[1]) and found[0] != pytest.approx(found[2], rel=0.05)


def test_a_sink_that_takes_the_outside_on_the_first_frame_only_does_so_for_one_step(add, key):
    pliant.add_mpm_body(sand := add("cube", size=1), preset="SAND", target_particles=512, gravity_scale=0)
    key(pliant.add_mpm_sink(add("cube", size=0.5)), "outside", {1: True, 2: False}, steps=True)
    with pliant.simulate() as sim:
        count = sim[sand].particle_count
        sim.step()
        assert sim[sand].particle_count == pytest.approx(count / 8, rel=0.3)
        sim.step()
        assert sim[sand].particle_count == 0


def _soft_self_collision(add):
    settings = pliant.add_soft_body(cube := add("cube"), target_tets=20)
    return settings, "self_collision", lambda sim: sim[cube].self_collision


def _pieces_self_collision(add):
    settings = pliant.add_soft_body(cube := add("cube"), target_tets=20, bodies="LOOSE_PARTS")
    return settings, "self_collision", lambda sim: all(body.self_collision for body in sim[cube])


def _robot_self_collision(add):
    link, root = add("cube"), geometries.linked(None)
    link.parent = root
    settings = pliant.add_robot(root)
    pliant.set_joint(link, kind="FIXED")
    return settings, "self_collision", lambda sim: sim[root].self_collision


def _collide(add):
    return _attachment(add)[0], "collide", lambda sim: sim.world.things(solvers.Attachment)[0].collide


@pytest.mark.parametrize("make", [_soft_self_collision, _pieces_self_collision, _robot_self_collision, _collide])
def test_collisions_that_are_on_for_the_first_frame_only_last_one_step(make, add, key):
    settings, name, is_on = make(add)
    for first in (True, False):
        key(settings, name, {1: first, 2: False, 4: True}, steps=True)
        with pliant.simulate() as sim:
            assert [[sim.step(), is_on(sim)][1] for _ in range(3)] == [first, False, True]


def test_a_script_may_switch_a_source_off_before_the_first_step(add):
    settings, name, measure = _inflow(add)
    with pliant.simulate() as sim:
        setattr(settings, name, False)
        sim.step()
        assert measure(sim) == 0
