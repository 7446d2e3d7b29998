"""Panels are drawn into a layout that only records, since there is no window."""

from types import SimpleNamespace

import bpy
import pliant
import pytest
from pliant.addon.run import compiling, jobs
from pliant.panels import sidebar
from pliant.panels.roles import air, fluids, rigid, soft_body


class Layout:
    """Keeps the labels, and the names of the properties and operators, which must exist."""

    def __init__(self):
        self.labels, self.controls = [], []

    def __getattr__(self, _container):
        return lambda *_, **__: self

    def label(self, *, text, **_):
        self.labels.append(text)

    def prop(self, owner, name, *_, **__):
        self.controls.append(owner.bl_rna.properties[name].identifier)

    prop_search = prop

    def operator(self, name, **_):
        self.controls.append(getattr(bpy.ops.pliant, name.removeprefix("pliant.")).get_rna_type().name)
        return SimpleNamespace()


@pytest.fixture
def draw(scene):
    def draw(panel):
        layout, region, system = Layout(), SimpleNamespace(width=1e5), SimpleNamespace(ui_scale=1)
        context = SimpleNamespace(scene=scene, object=bpy.context.object, mode="OBJECT", region=region)
        context.preferences = SimpleNamespace(system=system)
        own = SimpleNamespace(layout=layout, column=lambda: layout)
        own.draw_settings = lambda *arguments: panel.draw_settings(own, *arguments)
        panel.draw(own, context)
        return layout

    return draw


def test_like_notices_take_one_box_during_a_bake_and_after_it(jelly, draw):
    with pliant.simulate() as sim:
        for index in range(200):
            sim.world.notify(f'"Cube.{index}" was pinched', 0, ".")
        during = draw(sidebar.PLIANT_PT_bake).labels
    assert jobs.current() is None
    for labels in (during, draw(sidebar.PLIANT_PT_bake).labels):
        told = [text for text in labels if "pinched" in text]
        assert told == ['"Cube.0" was pinched on frame 1. There are 199 more like this.']


def test_a_fault_that_the_bake_met_too_is_told_once_on_any_frame(add, scene, draw):
    scene.frame_end = 2
    pliant.add_liquid_domain(add("cube"), resolution=8, open_water=True, wave_height=0.05, wave_length=1)
    pliant.bake()
    for frame in (1, 2):
        scene.frame_set(frame)
        assert sum("too short" in text for text in draw(sidebar.PLIANT_PT_bake).labels) == 1


def test_like_problems_take_one_box_and_one_fix(add, draw):
    for _ in range(3):
        cube = add("cube")
        cube.modifiers.new("Subdivision", "SUBSURF")
        cube.modifiers.new("Twist", "SIMPLE_DEFORM")
        pliant.add_soft_body(cube)
    layout = draw(sidebar.PLIANT_PT_bake)
    assert layout.controls.count("Fix") == 1
    (text,) = [text for text in layout.labels if text.endswith(" There are 2 more like this.")]
    bpy.ops.pliant.fix(message=text.removesuffix(" There are 2 more like this."))
    assert "Fix" not in draw(sidebar.PLIANT_PT_bake).controls


def test_the_controls_of_accuracy_and_contact_are_offered(add, draw):
    assert "tolerance" in draw(sidebar.PLIANT_PT_scene).controls
    pliant.add_soft_body(add("cube"))
    assert {"target_tets", "auto_resolution"} <= set(draw(soft_body.PLIANT_PT_soft_body).controls)
    base = add("cube")
    pliant.add_rigid_body(base)
    assert "restitution" in draw(rigid.PLIANT_PT_rigid_body).controls
    child = add("cube")
    child.parent = base
    pliant.add_robot(base)
    pliant.set_links_touching(base, child, False)
    assert draw(rigid.PLIANT_PT_excluded_links).controls == ["first", "second", "Remove Pair", "Exclude Selected"]
    bpy.context.view_layer.objects.active = base
    assert "restitution" in draw(rigid.PLIANT_PT_robot).controls


def test_a_hidden_instancer_and_its_result_name_each_other(add, draw):
    scatter = add("plane")
    add("cube", size=0.5).parent, scatter.instance_type = scatter, "VERTS"
    pliant.add_soft_body(scatter, target_tets=40)
    pliant.bake()
    for obj, other in ((scatter, "Plane Result"), (bpy.data.objects["Plane Result"], "Plane")):
        bpy.context.view_layer.objects.active = obj
        assert any(f'"{other}"' in text for text in draw(sidebar.PLIANT_PT_object).labels)


def test_a_failure_to_compile_in_the_background_is_shown(jelly, draw, monkeypatch):
    monkeypatch.setattr(compiling, "failure", "No second process.")
    assert "No second process." in draw(sidebar.PLIANT_PT_bake).labels


def test_a_rubber_offers_yield_only_to_take_it_back(add, draw):
    settings = pliant.add_soft_body(add("cube"), yield_stress=100, model="YEOH")
    assert "yield_stress" in draw(soft_body.PLIANT_PT_soft_material).controls
    settings.yield_stress = 0
    assert "yield_stress" not in draw(soft_body.PLIANT_PT_soft_material).controls
    settings.model = "COROTATED"
    assert "yield_stress" in draw(soft_body.PLIANT_PT_soft_material).controls


def test_the_air_panel_lists_the_cavities_of_its_body(add, draw):
    bubble, body = add("cube", size=0.5), add("cube")
    pliant.add_soft_body(body)
    assert any("holds no air" in text for text in draw(air.PLIANT_PT_air).labels)
    pliant.add_cavity(bubble, body, volume_factor=2)
    layout = draw(air.PLIANT_PT_air)
    assert (layout.controls, layout.labels) == (["name", "volume_factor", "Find Chambers"], [])


@pytest.mark.parametrize(("shape", "key"), [("cube", "cavity"), ("circle", "cable")])
def test_fix_finds_a_body_that_came_later(add, draw, shape, key):
    early = add(shape)
    getattr(bpy.ops.pliant, f"add_{key}")()
    assert "Fix" not in draw(sidebar.PLIANT_PT_bake).controls
    body = add("cube", size=4)
    pliant.add_soft_body(body)
    (text,) = [text for text in draw(sidebar.PLIANT_PT_bake).labels if "Choose one as its Body" in text]
    bpy.ops.pliant.fix(message=text)
    assert getattr(early.pliant, key).body == body


@pytest.mark.parametrize(
    ("switch", "panel"),
    [("open_water", fluids.PLIANT_PT_open_water), ("whitewater", fluids.PLIANT_PT_liquid_whitewater)],
)
def test_a_tick_box_brings_its_panel(add, switch, panel):
    settings = pliant.add_liquid_domain(add("cube"))
    assert not panel.poll(bpy.context)
    setattr(settings, switch, True)
    assert panel.poll(bpy.context)
    pliant.add_smoke_domain(bpy.context.object)
    assert not panel.poll(bpy.context)
