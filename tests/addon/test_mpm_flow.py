"""Emitters and sinks."""

import bpy
import numpy as np
import pliant
import pytest
from pliant.addon.bake.baking import Bake
from scipy.spatial import cKDTree


@pytest.fixture
def spout(add):
    """A metre square at height 3, that pours sand at 2.4 m/s."""
    plane = add("plane", size=1, location=(0, 0, 3))
    pliant.add_mpm_emitter(plane, preset="SAND", speed=2.4, across=10)
    return plane


@pytest.mark.parametrize("gravity_scale", [0, 1])
def test_it_pours_area_times_speed_in_an_unbroken_stream(spout, gravity_scale):
    pliant.add_mpm_emitter(spout, gravity_scale=gravity_scale, pour_start=2, pour_end=14)
    with pliant.simulate() as sim:
        sim.step()
        assert sim[spout].particle_count == 0
        sim.step(12)
        count, points = sim[spout].particle_count, sim[spout].positions
        assert count * sim[spout].particle_volume == pytest.approx(1.2, rel=0.03)
        assert 3 - points[:, 2].min() == pytest.approx(1.2 + gravity_scale * 9.81 / 8, rel=0.05)
        assert np.diff(np.sort(points[:, 2])).max() < 0.5 * sim[spout].spacing
        assert cKDTree(points).query(points, 2)[0][:, 1].min() > 0.05
        sim.step(2)
        assert sim[spout].particle_count == count


def test_it_pours_through_its_outline_down_its_own_axis(add):
    ring = add("torus", rotation=(0, np.pi / 2, 0))
    ring.scale = (1, -1, 3)
    pliant.add_mpm_emitter(ring, preset="GOO", gravity_scale=0, across=15)
    with pliant.simulate() as sim:
        sim.step(4)
        points = sim[ring].positions
        assert np.abs(np.hypot(points[:, 1], points[:, 2]) - 1).max() < 0.26
        assert points[:, 0].max() < -0.749
        np.testing.assert_allclose(sim[ring].velocities, np.tile((-2, 0, 0), (len(points), 1)), atol=1e-3)


def test_a_moving_emitter_throws_what_it_pours(spout):
    spout.driver_add("location", 0).driver.expression = "frame / 8"
    with pliant.simulate() as sim:
        sim.step(3)
        assert sim[spout].velocities[:, 0] == pytest.approx(3, abs=0.01)


def test_nothing_is_poured_through_a_collider_or_into_a_full_space(spout, add):
    pliant.add_collider(add("cube", size=1.2, location=(0, 0, 2.75)))
    with pliant.simulate() as sim:
        sim.step(40)
        assert sim[spout].positions[:, 2].min() > 2.15
        assert sim[spout].particle_count * sim[spout].particle_volume < 1.2 * 1.2**3
        assert sim.world.notices[0].startswith('"Plane" pours less than its speed gives on frame')


@pytest.mark.parametrize("output", ["POINTS", "SURFACE"])
def test_it_plays_from_an_empty_first_frame(spout, silhouette, scene, output):
    spout.pliant.mpm_emitter.output = output
    pliant.bake()
    scene.frame_set(1)
    assert not silhouette().any()
    scene.frame_set(6)
    assert silhouette(4).sum() / 36 == pytest.approx(0.7, abs=0.2)


def test_a_resumed_bake_equals_an_unbroken_one(spout, add, grains, scene):
    pliant.add_mpm_sink(add("plane", size=0.6, location=(0, 0, 2.7)))
    scene.frame_end = 4
    pliant.bake()
    scene.frame_end = 8
    pliant.bake(resume=True)
    resumed = grains(spout, 8)
    pliant.bake()
    for name, values in grains(spout, 8).items():
        np.testing.assert_array_equal(values, resumed[name])


@pytest.mark.parametrize(("shape", "height"), [("plane", 2), ("cube", 0)])
def test_a_sink_removes_all_that_reaches_it(spout, add, grains, scene, shape, height):
    pliant.add_mpm_sink(add(shape, size=4, location=(0, 0, height)))
    spout.pliant.mpm_emitter.pour_end, scene.frame_end = 8, 20
    pliant.bake()
    early, late = grains(spout, 7), grains(spout, 12)
    assert len(late["index"]) > 100
    assert late["position"][:, 2].min() + 3 > 2
    stayed = np.isin(early["index"], late["index"])
    assert 0 < stayed.sum() < len(stayed)
    same = late["position"][np.isin(late["index"], early["index"])]
    np.testing.assert_allclose(same[:, :2], early["position"][stayed, :2], atol=0.02)
    assert not len(grains(spout, 20).get("index", ()))


def test_a_sink_can_keep_only_its_inside_and_the_mesh_follows(add, shown):
    jelly, sink = add("cube"), add("cube", size=4, location=(0, 0, 2))
    pliant.add_mpm_body(jelly, preset="JELLY", target_particles=1000, gravity_scale=0)
    pliant.add_mpm_sink(sink, outside=True)
    pliant.bake()
    assert np.sort(shown(jelly, 6)[:, 2])[[0, -1]] == pytest.approx([0, 1], abs=0.25)


def test_a_sink_is_wire_until_it_is_removed(add):
    cube = add("cube")
    bpy.ops.pliant.add_mpm_sink()
    assert (cube.display_type, cube.hide_render) == ("WIRE", True)
    pliant.remove(cube)
    assert (cube.display_type, cube.hide_render) == ("TEXTURED", False)


def test_an_emitter_with_no_opening_is_refused(add):
    with pytest.raises(pliant.PliantError, match=r'"Circle".*no faces'):
        pliant.add_mpm_emitter(add("circle"))


def goo_nozzle(add, radius, speed, **settings):
    nozzle = add("circle", radius=radius, fill_type="NGON")
    pliant.add_mpm_emitter(nozzle, preset="GOO", speed=speed, across=5, **settings)
    return nozzle


@pytest.mark.parametrize(("radius", "speed"), [(0.005, 0.3), (0.03, 1.0)])
def test_goo_hangs_from_its_nozzle_in_one_thread_that_thins(add, radius, speed):
    nozzle = goo_nozzle(add, radius, speed)
    with pliant.simulate() as sim:
        sim.step(3)
        body = sim[nozzle]
        depths, speeds = -body.positions[:, 2], -body.velocities[:, 2]
        assert np.diff(np.sort([0, *depths])).max() < body.spacing
        assert body.particle_count * body.particle_volume == pytest.approx(np.pi * radius**2 * speed / 8, rel=0.1)
        assert speeds[depths < body.spacing] == pytest.approx(speed, rel=0.15)
        assert speeds[depths.argmax()] > 1.2 * speed


def test_a_fast_stream_near_a_floor_spreads_and_loses_nothing(spout, add):
    """The stream goes half a metre in a frame, and the floor is nearer than that."""
    pliant.add_mpm_emitter(spout, speed=12, spacing=0.06)
    spout.scale = (0.3,) * 3
    pliant.add_collider(add("plane", size=9, location=(0, 0, 2.53)), friction=0)
    with pliant.simulate() as sim:
        sim.step(2)
        assert sim[spout].particle_count * 0.06**3 == pytest.approx(0.3**2 * 12 / 12, rel=0.05)
        assert sim[spout].positions[:, 2].min() > 2.53


def test_a_held_thread_resumes_bit_for_bit(add, scene):
    nozzle = goo_nozzle(add, 0.05, 0.3, output="POINTS")
    ends = []
    for resume, scene.frame_end in ((False, 5), (False, 3), (True, 5)):
        job = Bake(scene, resume=resume)
        list(job.steps())
        ends.append(job.run.role_for(nozzle).body.positions.copy())
        job.close()
    assert len(ends[0]) and np.array_equal(ends[0], ends[2])


def still_sand(add, **options):
    sand = add("cube", size=0.5)
    pliant.add_mpm_body(sand, **{"preset": "JELLY", "young": 2000, "target_particles": 300} | options, output="POINTS")
    return sand


@pytest.mark.parametrize("shape", ["plane", "cube"])
@pytest.mark.parametrize(
    ("path", "keys"), [("location", [(1, 0, -3), (1, 0, 3)]), ("rotation_euler", [(0, -1.2, 0), (0, 1.2, 0)])]
)
def test_a_fast_sink_takes_all_that_it_passes(add, shape, path, keys):
    passed, beside = still_sand(add, gravity_scale=0), still_sand(add, gravity_scale=0)
    passed.location.x, beside.location.y = 1, 3
    sink = add(shape, size=4)
    sink.scale.z = 0.001
    pliant.add_mpm_sink(sink)
    for frame, value in enumerate(keys, 1):
        setattr(sink, path, value)
        sink.keyframe_insert(path, frame=frame)
    with pliant.simulate() as sim:
        count = sim[beside].particle_count
        sim.step()
        assert (sim[passed].particle_count, sim[beside].particle_count) == (0, count)


def test_a_sink_that_lies_on_the_floor_takes_what_lands(add):
    sand = still_sand(add)
    pliant.add_collider(add("plane", size=4, location=(0, 0, -0.3)))
    pliant.add_mpm_sink(add("plane", size=4, location=(0, 0, -0.3)))
    with pliant.simulate() as sim:
        sim.step(14)
        assert sim[sand].particle_count == 0


def test_a_sink_spares_what_stops_short_of_it_and_takes_what_dips_in_and_bounces_out(add):
    ball = still_sand(add, young=3e7, gravity_scale=0, target_particles=60)
    pliant.add_collider(add("plane", size=4, location=(0, 0, -0.5)))
    pliant.add_mpm_sink(sink := add("cube", size=1))
    sink.scale, left = (4, 4, 0.01), []
    for sink.location.z in (-0.7, -0.3):
        with pliant.simulate() as sim:
            count, sim[ball].velocities = sim[ball].particle_count, (0, 0, -20)
            sim.step()
            left.append(sim[ball].particle_count / count)
    assert left[0] == 1 and left[1] < 0.8
