"""Colours, UVs and other attributes, from sources to what a bake shows."""

import bpy
import numpy as np
import pliant
import pytest
from pliant.addon.cli.contact_sheet import render_pixels
from pliant.addon.core import compat, registry
from pliant.addon.features.shot import settling
from pliant.addon.live.play import Play
from pliant.addon.roles.common.shading import find_node, set_inputs
from pliant.addon.scene import attributes, fingerprint, meshes

RED, BLUE = (1, 0, 0), (0, 0, 1)


@pytest.fixture
def played(scene):
    """played(obj, frame) gives the world positions of its surface or points, and its attributes there by name."""

    def played(obj, frame):
        scene.frame_set(frame)
        geometry = obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).evaluated_geometry()
        data = geometry.pointcloud or geometry.mesh
        found = {}
        for name, (domain, _, values) in attributes.read_attributes(data).items():
            if domain == "CORNER":
                values, by_corner = np.zeros((len(data.vertices), *values.shape[1:])), values
                values[meshes.corner_vertices(data)] = by_corner
            found[name] = values
        return meshes.transformed(found["position"], obj.matrix_world), found

    return played


@pytest.fixture
def tank(add, scene):
    """A domain of 2 m, whose lower half has a source on either side."""
    scene.frame_end = 3
    domain = add("cube", size=2)
    pliant.add_liquid_domain(domain, resolution=12)
    halves = [add("cube", size=1, location=(x, 0, -0.5)) for x in (-0.5, 0.5)]
    for half in halves:
        half.scale.y = 2
        pliant.add_liquid(half)
    return domain, *halves


def paint_by_height(obj, domain="CORNER"):
    """Blue below and red above."""
    mesh = obj.data
    rows = meshes.corner_vertices(mesh) if domain == "CORNER" else slice(None)
    layer = mesh.color_attributes.new("Paint", "FLOAT_COLOR", domain)
    colours = np.where(meshes.positions(mesh)[rows, 2:] > 0, (*RED, 1), (*BLUE, 1))
    layer.data.foreach_set("color", colours.astype(np.float32).ravel())


def messages(obj):
    return list(registry.role_of(obj).check(obj, bpy.context.scene))


def front_view(scene):
    """The colours at the middles of the picture's lower left and lower right quarters."""
    bpy.ops.object.camera_add(location=(0, -20, 0), rotation=(np.pi / 2, 0, 0))
    scene.camera = bpy.context.object
    scene.camera.data.type, scene.camera.data.ortho_scale = "ORTHO", 2
    scene.world = bpy.data.worlds.new("Sky")
    scene.view_settings.view_transform = "Standard"
    set_inputs(find_node(scene.world, "BACKGROUND"), {"Color": (1, 1, 1, 1)})
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 8, False
    scene.render.resolution_x = scene.render.resolution_y = 24
    pixels = render_pixels(scene)[3:9, :, :3]
    return pixels[:, 3:9].mean(axis=(0, 1)), pixels[:, 15:21].mean(axis=(0, 1))


@pytest.mark.parametrize("output", ["SURFACE", "PARTICLES"])
def test_a_liquid_shows_what_is_ticked_without_pliant(tank, played, scene, output):
    domain, left, right = tank
    scene.unit_settings.scale_length = 0.5
    left.pliant.liquid.color, right.pliant.liquid.color, right.pliant.liquid.source_number = RED, BLUE, 5
    left.pliant.liquid.velocity = (0, 0.5, 0)
    ticks = {f"write_{name}": True for name in ("uv", "age", "source", "speed", "vorticity")}
    pliant.add_liquid_domain(domain, output=output, mixing=10, **ticks)
    pliant.bake()
    if bpy.app.version >= (4, 5):
        pliant.unregister()
    points, found = played(domain, 3)
    outer, is_left = np.abs(points[:, 0]) > 0.6, points[:, :1] < 0
    assert found["Col"][outer, :3] == pytest.approx(np.where(is_left, RED, BLUE)[outer], abs=0.01)
    assert np.abs(found["Col"][:, 0] - 0.5).min() < 0.4
    assert set(found["source"]) == {1, 5} and (found["source"][outer] == np.where(is_left[:, 0], 1, 5)[outer]).all()
    assert found["age"] == pytest.approx(2 / 24, rel=1e-4)
    assert found["speed"] == pytest.approx(np.linalg.norm(found["velocity"], axis=1), abs=1e-4)
    assert found["vorticity"].max() > 0.01 and 0.3 < np.ptp(found["UVMap"][:, 0]) < 1
    assert not {"red", "uv_x"} & found.keys()


def test_nothing_more_is_written_by_default(tank, played):
    nodes = len(tank[0].pliant.liquid_domain.material.node_tree.nodes)
    pliant.bake()
    assert not {"Col", "UVMap", "age", "source", "speed", "vorticity"} & played(tank[0], 2)[1].keys()
    assert len(tank[0].pliant.liquid_domain.material.node_tree.nodes) == nodes


@pytest.mark.parametrize("preset", ["WATER", "HONEY"])
def test_the_ready_material_shows_the_colour_and_a_plain_source_keeps_its_look(tank, scene, preset):
    domain, left, _ = tank
    left.pliant.liquid.color = (0, 1, 0)
    pliant.bake()
    domain.pliant.liquid_domain.preset = preset
    if preset != "WATER":
        pliant.bake()
    green, plain = front_view(scene)
    assert green[1] > 0.7 and max(green[0], green[2]) < 0.4
    assert plain.argmax() == (2 if preset == "WATER" else 0) and plain.max() > 0.7


@pytest.mark.parametrize("output", ["SURFACE", "PARTICLES"])
def test_cycles_reads_every_attribute(tank, scene, output):
    domain, left, _ = tank
    left.pliant.liquid.velocity, names = (0, 1, 0), ("age", "source", "speed", "vorticity", "UVMap")
    ticks = {f"write_{name}": True for name in (*names[:-1], "uv")}
    material = pliant.add_liquid_domain(domain, output=output, **ticks).material
    pliant.bake()
    scene.frame_set(3)
    tree = material.node_tree
    reader, glow = tree.nodes.new("ShaderNodeAttribute"), tree.nodes.new("ShaderNodeEmission")
    tree.links.new(reader.outputs["Fac"], glow.inputs["Strength"])
    tree.links.new(glow.outputs[0], find_node(material, "OUTPUT_MATERIAL").inputs["Surface"])
    reader.attribute_name = "absent"
    dark = front_view(scene)[0][0]
    for reader.attribute_name in names:
        assert front_view(scene)[0][0] > dark + 0.03, reader.attribute_name


def test_a_user_s_material_is_changed_only_by_the_button(tank):
    domain, left, _ = tank
    material = domain.pliant.liquid_domain.material = bpy.data.materials.new("Mine")
    left.pliant.liquid.color, material.use_nodes = RED, True
    pliant.bake()
    (advice,) = messages(domain)
    assert not advice.blocking and '"Mine"' in advice.message and len(material.node_tree.nodes) == 2
    advice.fix()
    assert not messages(domain)


def test_an_inflow_pours_its_keyed_colour_and_density_and_resumes(add, scene, key, played):
    domain = add("cube", size=2)
    pliant.add_liquid_domain(domain, resolution=12, output="PARTICLES", mixing=0, write_age=True)
    tap = pliant.add_liquid(add("cube", size=0.5, location=(0, 0, 0.7)), behaviour="INFLOW", velocity=(0, 0, -4))
    key(tap, "color", {1: RED, 4: BLUE}, steps=True)
    key(tap, "own_density", {1: 0, 4: 1400}, steps=True)
    pliant.bake()
    _, whole = played(domain, 6)
    is_late = whole["age"] < 3.01 / 24
    assert 0 < is_late.mean() < 1 and np.allclose(whole["Col"][:, :3], np.where(is_late[:, None], BLUE, RED))
    with pliant.simulate() as simulation:
        simulation.step(5)
        assert ((simulation[domain].attribute("density") == 1400) == is_late).all()
    scene.frame_end = 4
    pliant.bake()
    scene.frame_end = 6
    pliant.bake(resume=True)
    assert np.array_equal(played(domain, 6)[1]["Col"], whole["Col"])


@pytest.mark.parametrize(("domain", "mirror"), [("CORNER", -1), ("POINT", 1)])
def test_a_liquid_takes_its_mesh_s_paint_and_repainting_outdates_it(tank, played, scene, domain, mirror):
    box, left, _ = tank
    paint_by_height(left, domain)
    left.scale.x, box.pliant.liquid_domain.output = mirror, "PARTICLES"
    before = fingerprint.of_scene(scene)
    left.data.color_attributes[0].data[0].color = (0, 0, 0.99, 1)
    assert fingerprint.of_scene(scene) == before
    left.pliant.liquid.color_from = "MESH"
    pliant.bake()
    points, found = played(box, 1)
    skin = points[:, 0] < -0.9
    assert found["Col"][skin, 0] == pytest.approx(points[skin, 2] + 1, abs=0.05)
    before = fingerprint.of_scene(scene)
    left.data.color_attributes[0].data[0].color = (0, 1, 0, 1)
    assert fingerprint.of_scene(scene) != before


@pytest.mark.parametrize("name", ["heat", "x", "red", "color_x", 'ü {0} "\nend_header\n../'])
def test_any_name_is_carried_as_text(add, played, scene, name):
    scene.frame_end, cube = 2, add("cube", size=1)
    meshes.set_attribute(cube.data, name, meshes.positions(cube.data)[:, 1])
    pliant.add_mpm_body(cube, preset="SAND", target_particles=200, carried_attribute=name, color=RED)
    pliant.bake()
    points, found = played(cube, 1)
    assert np.abs(found[name] - points[:, 1]).mean() < 0.1 and np.ptp(found[name]) > 0.8
    assert np.allclose(found["Col"][:, :3], RED)


def test_what_cannot_be_read_is_named(tank):
    _, left, _ = tank
    settings = left.pliant.liquid
    for name, value, words in (
        ("color_attribute", "Gone", 'no colour attribute "Gone"'),
        ("carried_attribute", "Gone", 'no attribute "Gone"'),
        ("carried_attribute", "velocity", 'cannot carry "velocity"'),
    ):
        settings.color_from = "NONE"
        setattr(settings, name, value)
        with pytest.raises(pliant.PliantError, match=f"{left.name}.*{words}"):
            pliant.bake()


@pytest.mark.parametrize("preset", ["SAND", "GOO"])
def test_particle_bodies_show_their_colours_with_no_material(add, scene, preset):
    scene.frame_end = 2
    for x, colour in ((-0.5, RED), (0.5, BLUE)):
        pliant.add_mpm_body(
            add("cube", size=0.9, location=(x, 0, -0.5)), preset=preset, target_particles=300, color=colour
        )
    pliant.bake()
    left, right = front_view(scene)
    assert left[0] > 0.6 and left[2] < 0.4 and right[2] > 0.6 and right[0] < 0.4


def test_an_emitter_pours_its_keyed_colour_and_its_uvs(add, key, played):
    nozzle = add("plane", size=1, location=(0, 0, 3))
    settings = pliant.add_mpm_emitter(nozzle, preset="SAND", across=5, speed=6, write_uv=True, write_age=True)
    key(settings, "color", {1: RED, 4: BLUE}, steps=True)
    key(nozzle, "location", {1: (0, 0, 3), 6: (1, 0, 3)})
    pliant.bake()
    points, found = played(nozzle, 6)
    is_blue = found["Col"][:, 2] > 0.99
    assert 0.4 < is_blue.mean() < 0.8 and found["age"][is_blue].max() <= found["age"][~is_blue].min()
    assert found["UVMap"] == pytest.approx(points[:, :2] - (0.5, -0.5), abs=0.05)


def test_each_instance_of_an_inflow_pours_the_paint_of_its_mesh(add, played, scene):
    domain, carrier, drop = add("cube", size=2), add("plane", size=1), add("cube", size=0.5)
    paint_by_height(drop)
    drop.parent, carrier.instance_type, scene.frame_end = carrier, "VERTS", 2
    pliant.add_liquid_domain(domain, resolution=12, output="PARTICLES", mixing=0, gravity_scale=0)
    pliant.add_liquid(carrier, behaviour="INFLOW", color_from="MESH")
    pliant.bake()
    points, found = played(domain, 2)
    assert len(points) > 500 and np.abs(found["Col"][:, 0] - (0.5 + 2 * points[:, 2])).mean() < 0.12


def test_a_settled_liquid_keeps_its_colours_and_says_when_they_have_changed(tank, monkeypatch):
    monkeypatch.setattr(settling, "MAX_SECONDS", 0.1)
    domain, left, _ = tank
    left.pliant.liquid.color, domain.pliant.liquid_domain.output = RED, "PARTICLES"
    pliant.use_settled_state()
    with pliant.simulate() as simulation:
        body = simulation[domain]
        assert not simulation.world.notices and not body.attribute("age").any()
        assert (body.attribute("color")[body.positions[:, 0] < -0.5, 1] < 1e-3).all()
    left.pliant.liquid.color = BLUE
    with pliant.simulate() as simulation:
        assert "Settle it again" in simulation.world.notices[0]


@pytest.mark.parametrize("has_importer", [True, False])
def test_the_colour_comes_back_as_it_was_given_and_solid_view_finds_it(tank, scene, monkeypatch, has_importer):
    monkeypatch.setattr(compat, "HAS_IMPORT_PLY", has_importer and compat.HAS_IMPORT_PLY)
    domain, *sources = tank
    for source in sources:
        source.pliant.liquid.color = (0.002, 0.3, 4)
    pliant.bake()
    scene.frame_set(2)
    mesh = domain.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    assert mesh.attributes.active_color_name == mesh.attributes.default_color_name == "Col"
    assert np.allclose(attributes.read_attributes(mesh)["Col"].values, (0.002, 0.3, 4, 1), rtol=1e-3)


def test_live_play_shows_colours(tank, scene):
    domain, left, _ = tank
    left.pliant.liquid.color = RED
    play = Play(scene)
    play.toggle_pause()
    play.advance(np.inf)
    found = attributes.read_attributes(domain.evaluated_get(bpy.context.evaluated_depsgraph_get()).data)
    play.close()
    assert found["Col"].values[:, 1].min() == 0
