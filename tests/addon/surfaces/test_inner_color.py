import bpy
import numpy as np
import pliant
import pytest
from pliant.addon.outputs import volume
from pliant.addon.roles.fluid.liquid_domain import LiquidDomain
from pliant.addon.run.run import Run
from pliant.addon.scene import fingerprint

pytestmark = pytest.mark.skipif(volume.openvdb() is None, reason="This Blender has no openvdb")


@pytest.fixture
def drink(add):
    """A red core, which is nowhere at the surface, in a block of colourless liquid."""
    core, block = add("cube", size=0.6, location=(0.3, 0, -0.4)), add("cube", size=2, scale=(1, 1, 0.7))
    core.name, block.name, block.location.z = "A Core", "Block", -0.3
    pliant.add_liquid(core, color=(1, 0.01, 0.01))
    pliant.add_liquid(block, color=(1, 1, 1))
    tank = add("cube", size=2, rotation=(0, 0, np.pi / 2))
    pliant.add_liquid_domain(tank, resolution=12, mixing=0)
    return tank


def notes(tank):
    return list(LiquidDomain.check(tank, bpy.context.scene))


def rendered(tmp_path):
    """From the front, against white: the colours through the core, and beside it."""
    scene = bpy.context.scene
    scene.camera = camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    camera.location, camera.rotation_euler = (0, -5, -0.4), (np.pi / 2, 0, 0)
    camera.data.type, camera.data.ortho_scale = "ORTHO", 1.2
    scene.collection.objects.link(camera)
    scene.world = bpy.data.worlds.new("White")
    scene.world.color = (1, 1, 1)
    render = scene.render
    render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 16, False
    render.resolution_x, render.resolution_y, render.resolution_percentage = 12, 4, 100
    render.image_settings.file_format, render.filepath = "OPEN_EXR", str(tmp_path / "drink.exr")
    bpy.ops.render.render(write_still=True)
    pixels = np.array(bpy.data.images.load(render.filepath).pixels).reshape(4, 12, 4)[1:3, :, :3]
    return pixels[:, 8:10].mean(axis=(0, 1)), pixels[:, 1:3].mean(axis=(0, 1))


@pytest.mark.parametrize("scale", [1, 0.5])
def test_a_buried_colour_shows_in_cycles_after_a_resume_and_without_pliant(drink, scene, tmp_path, scale):
    drink.pliant.liquid_domain.inner_color, scene.frame_end, scene.unit_settings.scale_length = True, 2, scale
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "drink.blend"))
    pliant.bake()
    scene.frame_end = 3
    assert pliant.bake(resume=True) == [] and volume.volume_of(drink).data.frame_duration == 3
    scene.frame_set(3)
    bpy.ops.wm.save_mainfile()
    pliant.unregister()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "drink.blend"))
    through, beside = rendered(tmp_path)
    assert beside[1] / beside[0] > 0.95
    assert through[1] / through[0] < 0.25 and through[0] == pytest.approx(beside[0], rel=0.2)


def test_the_note_comes_only_for_several_colours_in_a_clear_liquid(drink):
    settings = drink.pliant.liquid_domain
    (note,) = notes(drink)
    assert "tick Inner Colour" in note.message and not note.blocking
    note.fix()
    assert settings.inner_color and settings.inner_material.name == "Pliant Dye" and not notes(drink)
    settings.write_color = False
    assert "will have no Inner Colour" in notes(drink)[0].message
    settings.inner_color, settings.write_color, settings.preset = False, True, "PAINT"
    assert not notes(drink) and "Pliant Dye" not in bpy.data.materials
    settings.preset, bpy.data.objects["A Core"].pliant.liquid.color = "WATER", (1, 1, 1)
    assert not notes(drink)


def test_it_is_hidden_in_live_play_outdates_a_bake_and_is_freed(drink, scene, census):
    without = fingerprint.of_scene(scene)
    drink.pliant.liquid_domain.inner_color, scene.frame_end = True, 2
    assert fingerprint.of_scene(scene) != without
    before = census()
    pliant.bake()
    run = Run(scene, live=True)
    list(run.starting())
    run.show()
    assert volume.volume_of(drink).hide_viewport
    run.close()
    assert not volume.volume_of(drink).hide_viewport
    pliant.free_bake()
    assert census() == before and not bpy.data.volumes
