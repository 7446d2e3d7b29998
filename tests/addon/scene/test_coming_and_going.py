"""Sources, emitters and sinks whose particles or instances are there at some frames only."""

import bpy
import numpy as np
import pliant
import pytest
from pliant import PliantError
from pliant.addon.bake.baking import Bake
from pliant.addon.core import modifier_stack
from pliant.addon.scene import fingerprint, inspection
from ways import geometries
from ways.geometries import SPOTS, block, linked, mesh

SPEED, CELL = 2.4, 0.125
SIDE = 2.5 * CELL  # A whole number of samples.


def particles(size=SIDE, *, shown=False, speed=0.0):
    """Two blocks, born at frames 3 and 5."""
    template = geometries.kit(linked(block((size,) * 3))).objects[0]
    obj = linked(geometries.tiles())
    obj.scale = 3, 3, 3
    options = geometries.add_particles(obj, template, "EMITTER")
    options.frame_start, options.frame_end, options.normal_factor = 2.5, 6.5, speed
    options.effector_weights.gravity, options.timestep = 0, 1 / 24
    obj.show_instancer_for_render = obj.show_instancer_for_viewport = shown
    return obj


def timed(operation, frame, data=None):
    """Node instances at each spot, while the frame is GREATER_THAN or LESS_THAN this one."""
    template = geometries.kit(linked(data or block((SIDE,) * 3))).objects[0]
    obj = geometries.scatter(linked(mesh(3 * np.array(SPOTS))), template)
    tree = obj.modifiers[0].node_group
    time, test = tree.nodes.new("GeometryNodeInputSceneTime"), tree.nodes.new("ShaderNodeMath")
    test.operation, test.inputs[1].default_value = operation, frame
    tree.links.new(time.outputs["Frame"], test.inputs[0])
    tree.links.new(test.outputs[0], tree.nodes["Instance on Points"].inputs["Selection"])
    return obj


def pour(fluid, obj, add, **settings):
    """Makes it an inflow, and returns a domain in which the fluid stays where it is put."""
    domain = add("cube")
    if fluid == "smoke":
        pliant.add_smoke_domain(domain, resolution=16, buoyancy=0, vorticity=0)
        pliant.add_smoke(obj, **settings)
    else:
        pliant.add_liquid_domain(domain, resolution=16, gravity_scale=0)
        pliant.add_liquid(obj, behaviour="INFLOW", **settings)
    return domain


def stepping(sim, steps):
    for _ in range(steps):
        yield sim.step()


def volume(body):
    return body.mass / (1000 if isinstance(body, pliant.solvers.Liquid) else 1)


def volumes(domain, steps=5):
    with pliant.simulate() as sim:
        return [volume(sim[domain]) for _ in stepping(sim, steps)]


CASES = {
    "particles": (particles, [0, 1, 1, 2, 2]),
    "emitter shown": (lambda: particles(shown=True), [0, 1, 1, 2, 2]),
    "appear": (lambda: timed("GREATER_THAN", 3), [0, 0, 2, 2, 2]),
    "vanish": (lambda: timed("LESS_THAN", 4), [2, 2, 2, 2, 2]),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("fluid", ["liquid", "smoke"])
def test_each_instance_gives_its_volume_from_the_frame_it_appears_on(fluid, case, add):
    make, counts = CASES[case]
    domain = pour(fluid, make(), add)
    assert volumes(domain) == pytest.approx(SIDE**3 * np.array(counts), rel=0.2)
    assert pliant.bake() == []


@pytest.mark.parametrize("size", [0.003, 0.05, 0.11])
@pytest.mark.parametrize("fluid", ["liquid", "smoke"])
def test_an_instance_smaller_than_a_cell_gives_one_cell(fluid, size, add):
    assert volumes(pour(fluid, particles(size), add)) == pytest.approx(CELL**3 * np.array([0, 1, 1, 2, 2]), rel=0.13)


@pytest.mark.parametrize(("drawn", "hidden"), [("HALO", False), ("NONE", False), ("HALO", True)])
def test_particles_that_are_only_points_are_balls_of_their_size(drawn, hidden, scene, add):
    options = (obj := particles(shown=True)).particle_systems[0].settings
    options.render_type, options.particle_size, obj.hide_viewport = drawn, 0.25, hidden
    domain = pour("smoke", obj, add)
    assert volumes(domain) == pytest.approx(4.19 * 0.25**3 * np.array([0, 1, 1, 2, 2]), rel=0.2)
    before, options.particle_size = fingerprint.of_scene(scene), 0.1
    assert fingerprint.of_scene(scene) != before
    obj.modifiers[0].use_pin_to_last = True
    assert volumes(domain)[-1] < 3 * CELL**3


def test_a_flat_instance_gives_a_sheet_half_a_cell_thick(add):
    leaf = mesh([(-0.25, -0.5, 0), (0.25, -0.5, 0), (0.25, 0.5, 0), (-0.25, 0.5, 0)], [[0, 1, 2, 3]])
    assert volumes(pour("smoke", timed("GREATER_THAN", 1, leaf), add), 1) == pytest.approx([CELL / 2], rel=0.25)


def test_a_fast_small_particle_leaves_an_unbroken_trail(add):
    domain = pour("smoke", particles(0.01, speed=7), add)
    with pliant.simulate() as sim:
        sim.step(4)
        trail = np.trim_zeros(sim[domain].density.sum(axis=(0, 1)))
    assert len(trail) >= 5 and trail[1:-1].min() >= 0.5


@pytest.mark.parametrize("inherit", [0, 0.5, 1])
def test_liquid_takes_each_instances_own_velocity(inherit, add):
    obj = particles(speed=SPEED)
    corners = obj.data.vertices[4:]
    corners[0].co, corners[2].co = corners[2].co.copy(), corners[0].co.copy()  # It faces down, and throws that way.
    obj.particle_systems[0].settings.frame_end = 2.6
    domain = pour("liquid", obj, add, inherit=inherit)
    with pliant.simulate() as sim:
        sim.step(4)
        x, rising = sim[domain].positions[:, 0], sim[domain].velocities[:, 2]
    found = np.median(rising[x < 0]), np.median(rising[x > 0])
    assert found == pytest.approx((inherit * SPEED, -inherit * SPEED), abs=0.1)


def test_smoke_is_carried_along_by_what_it_inherits(add):
    domain = pour("smoke", obj := particles(speed=SPEED), add)
    speeds = []
    for obj.pliant.smoke.inherit in (0, 1):
        with pliant.simulate() as sim:
            sim.step(5)
            speeds.append(sim[domain].momentum[2] / sim[domain].mass)
    assert speeds[0] == 0 and 0.3 * SPEED < speeds[1] < SPEED


@pytest.mark.parametrize("size", [0.02, SIDE])
def test_an_outflow_drains_once_its_particles_are_born(size, add):
    pliant.add_liquid_domain(domain := add("cube"), resolution=16, gravity_scale=0)
    pliant.add_liquid(add("cube", scale=(0.9, 0.4, 0.4)))
    pliant.add_liquid(particles(size), behaviour="OUTFLOW")
    full, *left = volumes(domain, 2)
    assert full - left[0] == pytest.approx(max(size, CELL) ** 3, rel=0.2)


def test_particles_born_in_a_closed_collider_fill_it(add):
    domain = pour("liquid", particles(), add)
    pliant.add_collider(add("cube", size=1.8))
    assert volumes(domain)[-1] == pytest.approx(2 * SIDE**3, rel=0.2)


def test_a_click_on_an_emitter_makes_an_inflow_that_a_domain_fits(scene):
    bpy.context.view_layer.objects.active = obj = particles(0.05)
    bpy.ops.pliant.add_liquid()
    bpy.ops.pliant.fix()
    domain = scene.objects["Liquid Domain"]
    domain.pliant.liquid_domain.resolution = 16
    assert obj.pliant.liquid.behaviour == "INFLOW" and volumes(domain)[-1] > 0
    obj.pliant.liquid.behaviour = "VOLUME"
    assert "Make it an Inflow" in inspection.problems(scene)[0].message
    with pytest.raises(PliantError, match="no volume at the first frame"):
        pliant.bake()


def test_what_never_has_any_volume_is_named(add):
    with pytest.raises(PliantError, match="no faces to pour through on any frame"):
        pliant.add_mpm_emitter(timed("GREATER_THAN", 99))
    pour("smoke", source := timed("GREATER_THAN", 99), add)
    pliant.add_mpm_sink(sink := timed("GREATER_THAN", 99))
    assert [notice.partition(" has no ")[0] for notice in pliant.bake()] == [
        f'The sink "{sink.name}"',
        f'"{source.name}"',
    ]


def test_a_sink_removes_particles_once_its_own_are_born(add):
    sand = add("cube", scale=(0.9, 0.2, 0.2))
    pliant.add_mpm_body(sand, preset="JELLY", young=100, spacing=0.07, gravity_scale=0, output="POINTS")
    pliant.add_mpm_sink(particles())
    with pliant.simulate() as sim:
        counts = np.array([sim[sand].particle_count for _ in stepping(sim, 5)])
    assert (counts[0] - counts) * 0.07**3 == pytest.approx(SIDE**3 * np.array([0, 1, 1, 2, 2]), rel=0.25)


SAND = {"preset": "JELLY", "young": 5000, "spacing": 0.03, "speed": 2, "gravity_scale": 0, "output": "POINTS"}


@pytest.mark.parametrize(
    ("case", "counts"), [("particles", [0, 0, 1, 2, 4]), ("appear", [0, 0, 0, 2, 4]), ("vanish", [2, 4, 4, 4, 4])]
)
def test_an_emitter_pours_from_each_instance_while_it_lasts(case, counts):
    pliant.add_mpm_emitter(obj := CASES[case][0](), **SAND)
    with pliant.simulate() as sim:
        found = np.array([sim[obj].particle_count for _ in stepping(sim, 5)])
    assert found * 0.03**3 == pytest.approx(1.15 * SIDE**2 * 2 / 24 * np.array(counts), rel=0.2)
    assert pliant.bake() == []
    bpy.context.scene.frame_set(6)
    shown = modifier_stack.host(obj)
    assert any(
        each.object.type == "POINTCLOUD" and len(each.object.data.points) == found[-1] and each.parent.original == shown
        for each in bpy.context.evaluated_depsgraph_get().object_instances
    )


def test_what_an_emitter_pours_has_its_instances_velocity():
    pliant.add_mpm_emitter(obj := particles(speed=SPEED), **SAND)
    with pliant.simulate() as sim:
        sim.step(3)
        assert sim[obj].velocities.mean(axis=0) == pytest.approx((0, 0, SPEED - 2), abs=0.01)


@pytest.mark.parametrize("stop", [2, 4])
@pytest.mark.parametrize("role", ["liquid", "emitter"])
def test_a_resumed_bake_is_the_unbroken_one(role, stop, scene, add):
    obj = particles(speed=SPEED)
    shown = pour(role, obj, add, inherit=1) if role == "liquid" else pliant.add_mpm_emitter(obj, **SAND).id_data
    ends = []
    for resume, scene.frame_end in ((False, 6), (False, stop), (True, 6)):
        job = Bake(scene, resume=resume)
        list(job.steps())
        ends.append(job.run.role_for(shown).body.positions.copy())
        job.close()
    assert len(ends[0]) and np.array_equal(ends[0], ends[2])
