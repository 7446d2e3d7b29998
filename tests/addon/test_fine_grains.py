import bpy
import numpy as np
import pliant
import pytest
from pliant.addon.core import compat, modifier_stack
from pliant.addon.outputs.graph import Graph
from pliant.addon.roles.common import assignment
from pliant.addon.roles.mpm import fine_grains
from pliant.addon.roles.mpm.mpm_body import MpmBody
from pliant.addon.run import jobs
from pliant.addon.run.run import Run
from pliant.addon.scene import fingerprint
from pliant.solvers.core.steps import finished

pytestmark = pytest.mark.skipif(not compat.HAS_IMPORT_PLY, reason="Python reads no evaluated points before Blender 4.5")
SPACING = 0.2


@pytest.fixture
def cube(add):
    """125 particles of snow in the air, in an object that is turned and scaled."""
    cube = add("cube", size=2, location=(0, 0, 2), rotation=(0.3, 0.2, 0.1))
    cube.scale = (0.5,) * 3
    pliant.add_mpm_body(cube, spacing=SPACING, velocity=(1, 0, 0))
    return cube


def show(settings, count):
    settings.fine_grains = settings.viewport_grains = count


def in_world(obj, found):
    matrix = np.array(obj.matrix_world)
    return found["position"] @ matrix[:3, :3].T + matrix[:3, 3]


@pytest.mark.parametrize("records_spacing", [True, False])
def test_a_finished_bake_takes_finer_grains_and_gives_them_up(scene, cube, grains, records_spacing):
    pliant.bake()
    (group,) = modifier_stack.node_groups(cube, modifier_stack.RESULT)
    if not records_spacing:  # As in a file of the first release.
        del group["pliant_spacing"]
    coarse, baked_for, nodes = grains(cube, 4), fingerprint.of_scene(scene), len(group.nodes)
    show(cube.pliant.mpm_body, 60)
    fine = grains(cube, 4)
    assert fingerprint.of_scene(scene) == baked_for
    for name in ("index", "velocity", "strain"):
        assert np.array_equal(fine[name], np.repeat(coarse[name], 60, axis=0))
    assert (fine["radius"] ** 3).sum() == pytest.approx((coarse["radius"] ** 3).sum(), rel=0.02)
    assert fine["radius"].max() > 2 * fine["radius"].min()
    offsets = (in_world(cube, fine) - np.repeat(in_world(cube, coarse), 60, axis=0)) / (0.9 * SPACING)
    assert np.linalg.norm(offsets, axis=1).max() == pytest.approx(1, abs=0.01)
    assert np.cov(offsets.T) == pytest.approx(np.eye(3) / 5, abs=0.01)  # That of an evenly filled ball.
    show(cube.pliant.mpm_body, 1)
    assert len(group.nodes) == nodes and np.array_equal(grains(cube, 4)["position"], coarse["position"])


def test_grains_keep_their_places_as_particles_come_and_go(scene, add, grains):
    scene.frame_end = 12
    spout = add("plane", size=0.4, location=(0, 0, 1))
    settings = pliant.add_mpm_emitter(spout, preset="SAND", spacing=0.1, speed=3)
    pliant.add_mpm_sink(add("plane"))
    pliant.bake()

    def by_particle(frame):
        show(settings, 1)
        coarse = grains(spout, frame)
        show(settings, 8)
        fine = grains(spout, frame)
        offsets = fine["position"].reshape(-1, 8, 3) - coarse["position"][:, None]
        return dict(zip(coarse["index"], np.dstack([offsets, fine["radius"].reshape(-1, 8)]), strict=True))

    early, late = by_particle(9), by_particle(12)
    assert early.keys() - late.keys() and late.keys() - early.keys() and early.keys() & late.keys()
    for index in early.keys() & late.keys():
        assert late[index] == pytest.approx(early[index], abs=1e-5)


@pytest.mark.parametrize("unit", [1.0, 0.1])
def test_no_grain_pokes_through_a_box_of_single_faces(scene, add, grains, unit):
    scene.unit_settings.scale_length, scene.frame_end = unit, 2
    turned = {"rotation": (0.1, 0.2, 0.5), "location": (1, 2, 3)}
    box, sand = add("cube", size=1, **turned), add("cube", size=1, **turned)
    pliant.add_collider(box)
    pliant.add_mpm_body(sand, preset="WET_SAND", spacing=0.125, viewport_grains=64, gravity_scale=0)
    pliant.bake()
    found = grains(sand, 2)
    assert len(found["radius"]) == 64 * 512
    assert 0.495 < (np.abs(found["position"]).max(axis=1) + found["radius"]).max() < 0.51
    assert np.abs(found["position"]).max() < 0.5


def test_the_render_has_more_grains_than_the_viewport_and_both_are_capped(cube, grains, silhouette, monkeypatch):
    settings, counts = cube.pliant.mpm_body, []
    settings.fine_grains, settings.viewport_grains = 20, 3
    pliant.bake()
    assert len(grains(cube, 2)["index"]) == 3 * 125

    def count_rendered(_, depsgraph):
        if depsgraph.mode == "RENDER":
            counts.append(len(cube.evaluated_get(depsgraph).data.vertices))

    assert silhouette().sum() > 20
    nodes, counter = Graph("counting"), cube.modifiers.new("Counter", "NODES")  # A render shows Python only meshes.
    counter.node_group = nodes.close(nodes.add("GeometryNodePointsToVertices", nodes.input))
    del counter.node_group[modifier_stack.MARK]
    bpy.context.view_layer.update()
    bpy.app.handlers.frame_change_post.append(count_rendered)
    try:
        silhouette()
    finally:
        bpy.app.handlers.frame_change_post.remove(count_rendered)
        cube.modifiers.remove(counter)
    assert counts[-1] == 20 * 125
    for most, each in ((1200, 9), (100, 1)):
        monkeypatch.setattr(fine_grains, "MOST_IN_VIEWPORT", most)
        show(settings, fine_grains.MOST_EACH)
        radii = grains(cube, 2)["radius"]
        assert len(radii) == each * 125
        assert 4 / 3 * np.pi * ((0.5 * radii) ** 3).sum() == pytest.approx(1, rel=0.05)


def test_grains_show_in_a_live_run_and_follow_a_retimed_bake(scene, cube, grains):
    show(cube.pliant.mpm_body, 5)
    run = Run(scene)
    jobs.drive(run.starting(), np.inf)
    run.show()
    assert len(grains(cube, 1)["index"]) == 5 * 125
    run.close()
    pliant.bake()
    plain = grains(cube, 3)
    scene.pliant.playback.speed = 0.5
    show(cube.pliant.mpm_body, 6)
    show(cube.pliant.mpm_body, 5)
    slow = grains(cube, 5)
    assert slow["position"] == pytest.approx(plain["position"], abs=1e-5)
    assert slow["velocity"] == pytest.approx(plain["velocity"] / 2, abs=1e-5)


def test_free_leaves_nothing_of_the_grains(cube, floor, census):
    show(cube.pliant.mpm_body, 5)
    before = census()
    pliant.bake()
    pliant.free_bake()
    assert census() == before


@pytest.mark.parametrize("preset", ["MUD", "WET_SAND", "POWDER_SNOW"])
def test_a_real_material_is_the_same_at_every_size_and_brings_its_look(scene, add, preset):
    scene.frame_end = 2
    bare, grey, painted = (add("cube", size=size, location=(3 * size, 0, 0)) for size in (0.5, 1, 2))
    grey.data.materials.append(bpy.data.materials.new("Material"))
    compat.shader_nodes(grey.active_material)
    painted.data.materials.append(own := bpy.data.materials.new("Mine"))
    for obj in (bare, grey, painted):
        settings = pliant.add_mpm_body(obj, preset=preset, spacing=0.25)
    painted.scale = (0.7,) * 3
    with pliant.simulate() as sim:
        assert sim[bare].material == sim[grey].material == sim[painted].material
    bare.pliant.mpm_body.density *= 1.1  # It turns Custom, and keeps its look.
    pliant.bake()

    def material_of(obj):
        (group,) = modifier_stack.node_groups(obj, modifier_stack.RESULT)
        return next(node for node in group.nodes if node.type == "SET_MATERIAL").inputs["Material"].default_value

    assert material_of(bare) == material_of(grey) and material_of(painted) == own
    assert material_of(bare).name == "Pliant " + preset.replace("_", " ").title() and not bare.data.materials
    assert (settings.fine_grains > 1) == (preset != "MUD") != settings.cohesive
    settings.preset = "SAND"
    assert settings.fine_grains == 1 and not settings.ready_shading


@pytest.mark.parametrize(("scale", "count"), [((3, 1, 0.2), 1), ((-0.3, 2, 1), 1), ((3, 1, 0.2), 30)])
def test_a_stretched_object_renders_as_if_its_transform_were_applied(scene, add, empty, silhouette, scale, count):
    """Its parent's scale shears it. The motion blur is a unit long, and the bake is retimed."""
    parent, cube = empty(), add("cube", size=2, rotation=(0.3, 0.6, 0.1))
    parent.scale, cube.parent, scene.frame_end = scale, parent, 4
    bpy.context.view_layer.update()
    cube.data.transform(cube.matrix_world.inverted())
    pliant.add_mpm_body(cube, spacing=0.7, velocity=(30, 0, 10), gravity_scale=0, fine_grains=count)
    scene.render.use_motion_blur, scene.render.motion_blur_shutter, scene.pliant.playback.speed = True, 1, 0.7
    pictures = []
    for _ in range(2):
        pliant.bake()
        scene.frame_set(2)
        pictures.append(silhouette(16))
        pliant.free_bake()
        cube.data.transform(cube.matrix_world)
        cube.parent, cube.rotation_euler = None, (0, 0, 0)
    assert pictures[1].sum() > 100 and np.abs(pictures[0] - pictures[1]).sum() < 0.03 * pictures[1].sum()


def test_a_script_reads_the_points_of_a_stretched_object(cube, grains):
    cube.scale = (1, 0.5, 0.25)
    pliant.bake()
    assert len(grains(cube, 2)["velocity"]) == 125
    (radii,) = (
        [point.radius for point in each.object.data.points]
        for each in bpy.context.evaluated_depsgraph_get().object_instances
        if each.object.type == "POINTCLOUD" and np.allclose(each.matrix_world, np.eye(4), atol=1e-5)
    )
    assert radii == pytest.approx([fine_grains.EQUAL_VOLUME_RADIUS * SPACING] * 125, rel=1e-4)


@pytest.mark.parametrize("preset", ["SNOW", "JELLY", "SAND", "GOO", "PLASTIC"])
def test_a_click_gives_any_preset_a_ready_material_and_a_script_gets_none(scene, add, preset):
    scene.frame_end = 2
    scripted, clicked = add("cube"), add("cube", location=(4, 0, 0))
    finished(assignment.assigning_by_click([clicked], MpmBody, scene))
    names = []
    for obj in (scripted, clicked):
        pliant.add_mpm_body(obj, preset=preset, spacing=0.5, output="POINTS")
    pliant.bake()
    for obj in (scripted, clicked):
        (group,) = modifier_stack.node_groups(obj, modifier_stack.RESULT)
        material = next(node for node in group.nodes if node.type == "SET_MATERIAL").inputs["Material"].default_value
        names.append(material and material.name)
    assert names == [None, f"Pliant {preset.title()}"]
