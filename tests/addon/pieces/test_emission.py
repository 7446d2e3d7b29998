"""Instances that come and go."""

from contextlib import closing

import bpy
import numpy as np
import pliant
import pytest
from pliant import solvers as ps
from pliant.addon.bake import playback
from pliant.addon.run.run import Run
from pliant.addon.scene import fingerprint


def math(nodes, operation, *inputs):
    return nodes.add("ShaderNodeMath", *inputs, operation=operation)


def one_a_frame(_, frame, __):
    return frame


def files(scene):
    return {
        file.name: file.read_bytes() for file in playback.folder_of(scene).files() if file.suffix in (".pc2", ".ply")
    }


@pytest.fixture
def fountain(add, brick):
    """A plane that throws a brick upwards at 3 m/s on frames 3, 4 and 5, each of which lives for 5 frames."""
    plane = add("plane", size=4, location=(0, 0, 1))
    options = plane.modifiers.new("Particles", "PARTICLE_SYSTEM").particle_system.settings
    options.count, options.frame_start, options.frame_end, options.lifetime = 3, 3, 6, 5
    options.render_type, options.instance_object, options.particle_size = "OBJECT", brick, 1
    options.normal_factor, options.timestep, plane.show_instancer_for_render = 3, 1 / 24, False
    bpy.context.scene.frame_end = 10
    return plane


def test_a_piece_is_neither_seen_nor_solved_before_it_is_born(scatter, split, centres):
    obj = scatter(lambda nodes, frame, _: math(nodes, "SUBTRACT", frame, 2))
    split(obj)
    with pliant.simulate() as sim:
        counts = [(sim.step(), len(sim.world.things(ps.FemBody | ps.RigidBody)))[1] for _ in range(5)]
    assert counts == [0, 0, 1, 2, 3]
    assert [len(centres(obj, frame)) for frame in (1, 2, 2.4, 2.6, 3, 4, 6)] == [0, 0, 0, 1, 1, 2, 4]
    ages = np.array([3, 2, 1, 0]) / 24
    assert centres(obj, 6) == pytest.approx(np.c_[range(4), np.zeros(4), 2 - 9.81 / 2 * ages**2], abs=0.01)


def test_a_click_on_an_emitter_makes_its_instances_the_bodies(fountain, scatter, row):
    late = scatter(lambda nodes, frame, _: math(nodes, "SUBTRACT", frame, 3))
    for operator, name in ((bpy.ops.pliant.add_soft_body, "soft_body"), (bpy.ops.pliant.add_rigid_body, "rigid_body")):
        for obj in bpy.data.objects:
            pliant.remove(obj)
            obj.select_set(obj in (fountain, late, row))
        assert operator() == {"FINISHED"}
        assert [getattr(obj.pliant, name).bodies for obj in (fountain, late, row)] == ["INSTANCES", "INSTANCES", "ONE"]


def test_a_piece_takes_the_motion_of_its_instance(scatter, split, key, scene):
    scene.use_gravity = False
    obj = scatter(
        one_a_frame,
        rotation=lambda nodes, frame, _: nodes.add("ShaderNodeCombineXYZ", 0, 0, math(nodes, "DIVIDE", frame, 12)),
    )
    key(obj, "location", {1: (0, 0, 2), 25: (0, 3, 2)})
    split(obj, velocity=(0, 0, 1))
    with pliant.simulate() as sim:
        sim.step(5)
        for body in sim[obj]:
            assert body.momentum / body.mass == pytest.approx([0, 3, 1], abs=0.01)
            assert body.angular_momentum[2] == pytest.approx(2 * 6 * (0.2**2 + 0.3**2) / 12, rel=0.05)


def test_a_still_instance_is_thrown_by_its_velocity_attribute(scatter, centres, scene):
    def thrown(nodes, instances):
        named = {"Name": "velocity", "Value": (2.4, 0, 0)}
        return nodes.add(
            "GeometryNodeStoreNamedAttribute", instances, named=named, domain="INSTANCE", data_type="FLOAT_VECTOR"
        )

    scene.use_gravity, obj = False, scatter(1, after=thrown)
    obj.rotation_euler.z = np.pi / 2
    pliant.add_rigid_body(obj, bodies="INSTANCES")
    pliant.bake()
    assert centres(obj, 6)[0] == pytest.approx([0, 0.5, 2], abs=1e-4)


def test_an_instance_that_pops_up_becomes_a_body_when_it_has_grown(scatter, split, seen):
    obj = scatter(
        1, scale=lambda nodes, frame, _: nodes.add("ShaderNodeClamp", math(nodes, "MULTIPLY_ADD", frame, 1 / 3, -1 / 3))
    )
    split(obj)
    pliant.bake()
    assert [np.ptp(seen(obj, frame)[:, 1]) for frame in (2, 3, 4, 6)] == pytest.approx([0.1, 0.2, 0.3, 0.3], abs=1e-3)
    assert not len(seen(obj, 1))
    assert [seen(obj, frame)[:, 2].mean() for frame in (4, 6)] == pytest.approx([2, 2 - 9.81 / 2 / 144], abs=0.005)


def test_a_piece_that_vanishes_lets_what_lay_on_it_fall_and_one_that_returns_is_new(
    scatter, split, centres, floor, scene
):
    obj = scatter(
        2,
        place=lambda nodes, _, index: nodes.add("ShaderNodeCombineXYZ", 0, 0, math(nodes, "MULTIPLY", index, 0.101)),
        chosen=lambda nodes, frame, index: math(nodes, "MAXIMUM", index, math(nodes, "LESS_THAN", frame, 3.5)),
    )
    obj.location.z, scene.frame_end = 0.051, 9
    blinking = scatter(
        1, chosen=lambda nodes, frame, _: math(nodes, "SUBTRACT", 1, math(nodes, "COMPARE", frame, 5, 0.5))
    )
    blinking.location.x = 3
    split(obj), split(blinking)
    pliant.bake()
    assert centres(obj, 3)[:, 2] == pytest.approx([0.05, 0.15], abs=0.015)
    assert centres(obj, 9)[:, 2] == pytest.approx([0.05], abs=0.015)
    assert not len(centres(blinking, 5))
    assert centres(blinking, 6)[:, 2] == pytest.approx([2], abs=1e-4)


@pytest.mark.parametrize("animated", [False, True])
def test_still_instances_with_no_ids_are_told_apart_by_their_places(scatter, centres, key, animated):
    """A selection sweeps from the last to the first, and shows each for three frames."""

    def swept(nodes, frame, index):
        return math(nodes, "COMPARE", math(nodes, "ADD", index, frame), 7, 1.5)

    obj = scatter(6, chosen=swept, ids=False)
    key(obj, "location", {1: (0, 0, 2), 25: (0, 24, 2)})
    pliant.add_rigid_body(obj, bodies="INSTANCES", animated=animated)
    assert pliant.bake() == []
    falls = 9.81 / 2 * (np.array([2, 1, 0]) / 24) ** 2 * (not animated)
    assert centres(obj, 6) == pytest.approx(np.c_[[2, 1, 0], [5, 5, 5], 2 - falls], abs=0.005)


def test_a_stream_with_no_ids_goes_by_its_order_and_says_so(scatter, centres):
    obj = scatter(
        one_a_frame,
        place=lambda nodes, frame, index: nodes.add("ShaderNodeCombineXYZ", math(nodes, "SUBTRACT", frame, index)),
    )
    pliant.add_rigid_body(obj, bodies="INSTANCES")
    assert any('"Scatter" have no IDs' in notice for notice in pliant.bake())
    assert centres(obj, 6)[:, 0] == pytest.approx([6, 5, 4, 3, 2, 1], abs=1e-3)


@pytest.mark.parametrize("stop", [1, 4, 7])
def test_a_resumed_bake_is_the_same_bit_for_bit(scatter, floor, scene, stop):
    """Soft and rigid pieces of two objects land on each other, and some have gone by then."""

    def rain(x):
        obj = scatter(
            lambda nodes, frame, _: math(nodes, "MINIMUM", math(nodes, "DIVIDE", frame, 2), 3),
            place=lambda nodes, _, index: nodes.add("ShaderNodeCombineXYZ", x, 0, math(nodes, "MULTIPLY", index, 0.25)),
            chosen=lambda nodes, frame, index: math(nodes, "MAXIMUM", index, math(nodes, "LESS_THAN", frame, 5.5)),
        )
        obj.location.z = 0.06 + x
        return obj

    scene.frame_end = 10
    pliant.add_soft_body(rain(0), bodies="INSTANCES", target_tets=30, velocity=(0, 0, -1))
    pliant.add_rigid_body(rain(0.12), bodies="INSTANCES", velocity=(0, 0, -1))
    pliant.bake()
    whole = files(scene)
    with pliant.simulate() as sim:
        sim.step(stop)
    pliant.bake(resume=True)
    assert [name for name, data in files(scene).items() if whole[name] != data] == []


def test_resume_goes_further_unless_that_brings_more_pieces(scatter, split, scene, centres):
    obj = scatter(lambda nodes, frame, _: math(nodes, "MINIMUM", frame, 5))
    split(obj)
    scene.frame_end = 3
    pliant.bake()
    scene.frame_end = 5
    with pytest.raises(ps.PliantError, match='"Scatter" has 5 pieces in the frame range, and had 3'):
        pliant.bake(resume=True)
    pliant.bake()
    scene.frame_end = 6
    pliant.bake(resume=True)
    assert centres(obj, 6)[0, 2] == pytest.approx(2 - 9.81 / 2 * (5 / 24) ** 2, abs=0.01)


def test_a_script_that_steps_past_the_last_frame_hears_that_nothing_more_is_emitted(scatter, scene):
    scene.frame_end = 2
    pliant.add_rigid_body(scatter(one_a_frame), bodies="INSTANCES")
    with pliant.simulate() as sim:
        sim.step(3)
        assert "only up to the scene's last frame" in sim.world.notices[0]


def test_a_burst_is_built_a_little_at_a_time(scatter, scene):
    obj = scatter(lambda nodes, frame, _: math(nodes, "MULTIPLY_ADD", frame, 40, -40))
    pliant.add_rigid_body(obj, bodies="INSTANCES")
    with closing(Run(scene)) as run:
        list(run.starting())
        counts = [0, *(len(run.role_for(obj).body) for _ in run.stepping())]
    assert counts[-1] == 40 and np.diff(counts).max() == 1


def test_a_retimed_bake_shows_pieces_from_their_retimed_births(scatter, split, centres):
    split(obj := scatter(one_a_frame))
    pliant.bake()
    third = centres(obj, 3)
    pliant.retime(offset=10, speed=0.5)
    assert len(centres(obj, 11)) == 1
    assert centres(obj, 15) == pytest.approx(third, abs=1e-4)


def test_a_render_blurs_each_piece_by_its_own_motion(scatter, split, silhouette, scene, key):
    """Two bricks fly along x from an emitter that goes the other way. The second is born on the frame that is shown."""
    scene.use_gravity, scene.render.use_motion_blur, scene.render.motion_blur_shutter = False, True, 0.5
    obj = scatter(
        lambda nodes, frame, _: math(nodes, "MULTIPLY_ADD", frame, 0.5, 0.5),
        place=lambda nodes, _, index: nodes.add("ShaderNodeCombineXYZ", 0, 0, math(nodes, "MULTIPLY", index, -2)),
        scale=(2.5, 2.5, 5),
    )
    key(obj, "location", {1: (-2, 0, 2), 25: (-26, 0, 2)})
    split(obj, velocity=(72, 0, 0))
    pliant.bake()

    def widths(frame):
        scene.frame_set(frame)
        alpha = silhouette(samples=32)
        return [np.count_nonzero(alpha[row] > 0.02) / 6 for row in (36, 24, 12)]

    assert widths(2) == pytest.approx([1.5, 0, 0], abs=0.3)
    scene.camera.location.x = -1
    assert widths(3) == pytest.approx([1.5, 1.5, 0], abs=0.3)
    scene.render.motion_blur_position = "START"
    assert widths(2)[0] == pytest.approx(1.5, abs=0.3)


def test_particles_are_thrown_as_blender_throws_them_and_vanish_when_they_die(fountain, split, centres, scene):
    def flying(frame):
        scene.frame_set(frame)
        instances = bpy.context.evaluated_depsgraph_get().object_instances
        return np.array([each.matrix_world.translation[:] for each in instances if each.is_instance]).reshape(-1, 3)

    expected = [flying(frame) for frame in range(1, 11)]
    assert [len(each) for each in expected] == [0, 0, 1, 2, 3, 3, 3, 2, 1, 0]
    scene.frame_set(1)
    split(fountain)
    assert pliant.bake() == []
    for frame, places in enumerate(expected, 1):
        assert centres(fountain, frame) == pytest.approx(places, abs=0.012)


def test_a_bake_is_out_of_date_when_what_is_emitted_changes(fountain, scatter, brick, add, scene):
    shapes = bpy.data.collections.new("Shapes")
    shapes.objects.link(ball := add("ico_sphere", radius=0.1, subdivisions=1))
    obj = scatter(lambda nodes, *_: nodes.add("FunctionNodeInputInt", integer=2, name="Count"), source=shapes)
    for each in (obj, fountain):
        pliant.add_rigid_body(each, bodies="INSTANCES")
    pliant.bake()
    edits = [
        lambda: None,
        lambda: setattr(obj.pliant.rigid_body, "bodies", "LOOSE_PARTS"),
        lambda: setattr(obj.modifiers[0].node_group.nodes["Count"], "integer", 3),
        lambda: setattr(ball.data.vertices[0].co, "z", -0.2),
        lambda: shapes.objects.link(brick),
        lambda: setattr(brick.data.vertices[0].co, "x", -0.2),
        lambda: setattr(fountain.particle_systems[0].settings, "normal_factor", 1),
        lambda: setattr(fountain.particle_systems[0], "seed", 1),
    ]
    prints = [(edit(), fingerprint.of_scene(scene))[1] for edit in edits]
    assert prints[0] == playback.folder_of(scene).manifest.fingerprint
    assert len(set(prints)) == len(edits)
