"""What is rendered while a Result mesh, or a fluid, stands for an object."""

import bpy
import numpy as np
import pliant
import pytest
from pliant.addon.bake import summary
from pliant.addon.core import modifier_stack
from pliant.addon.scene import inspection
from ways import geometries
from ways.geometries import block, linked

THROWN = {"velocity": (0, 0, -24), "gravity_scale": 0}


def balls():
    family = [geometries.metaball().obj for _ in range(2)]
    for ball, x in zip(family, (0, 0.6), strict=True):
        ball.location, ball.scale, ball.data.render_resolution = (x, 0, 2), (2, 2, 2), 0.17
    return family


def top_and_bottom(silhouette, frame):
    """Whether anything is rendered in the upper half of the picture, and in the lower."""
    bpy.context.scene.frame_set(frame)
    picture = silhouette() > 0.5
    return bool(picture[24:].any()), bool(picture[:24].any())


def switches(objects):
    return [(obj.hide_viewport, obj.hide_render, set(obj.keys()) - {"pliant", "cycles"}) for obj in objects]


@pytest.mark.parametrize("role", ["rigid_body", "soft_body"])
def test_no_ball_of_a_family_is_rendered_where_it_started(role, silhouette):
    first, second = balls()
    before = switches([second])
    getattr(pliant, f"add_{role}")(first, **THROWN, **{"target_tets": 20} if role == "soft_body" else {})
    pliant.bake()
    assert top_and_bottom(silhouette, 1) == (True, False) and top_and_bottom(silhouette, 5) == (False, True)
    pliant.bake()
    second.name = "Renamed"
    pliant.free_bake()
    assert switches([second]) == before and top_and_bottom(silhouette, 5) == (True, False)


@pytest.mark.parametrize("role", ["liquid", "smoke", "mpm_sink", "smoke_domain"])
def test_a_family_is_left_out_of_renders_whole(role, scene, silhouette, capfd):
    family = balls()
    before = switches(family)
    getattr(pliant, f"add_{role}")(family[0])
    assert top_and_bottom(silhouette, 1) == (False, False) and "Motherball" not in "".join(capfd.readouterr())
    if role != "smoke_domain":
        family.append(geometries.metaball().obj)
        (problem,) = [each for each in inspection.problems(scene) if "would be rendered" in each.message]
        problem.fix()
        assert top_and_bottom(silhouette, 1) == (False, False)
    pliant.remove(family[0])
    assert switches(family[:2]) == before and not family[-1].hide_render


@pytest.mark.parametrize("active", [0, 1])
def test_a_click_gives_a_selected_family_the_role(active):
    family = balls()
    for ball in family:
        ball.select_set(True)
    bpy.context.view_layer.objects.active = family[active]
    bpy.ops.pliant.add_rigid_body()
    assert [ball.pliant.role for ball in family] == ["rigid_body", ""] and bpy.context.object == family[0]


def toy(*others):
    obj = geometries.instance_of(geometries.kit(linked(block((1, 1, 1))), *others))
    obj.location.z = 2
    return obj


def hide_at_five(obj, how):
    for path in ("hide_viewport", "hide_render"):
        if how == "driver":
            obj.driver_add(path).driver.expression = "frame == 5"
        for frame, hidden in () if how == "driver" else ((5, True), (6, False), (1, False)):
            setattr(obj, path, hidden)
            obj.keyframe_insert(path, frame=frame)
    if how == "strip":
        obj.animation_data.nla_tracks.new().strips.new("Hide", 1, obj.animation_data.action)
        obj.animation_data.action = None


@pytest.mark.parametrize("how", ["keys", "strip", "driver", "keys after the bake"])
def test_the_result_follows_its_originals_visibility_also_without_pliant(how, scene, silhouette, tmp_path):
    pliant.add_soft_body(obj := toy(), target_tets=20, **THROWN)
    if how == "keys after the bake":
        pliant.bake()
        hide_at_five(obj, how)
    else:
        hide_at_five(obj, how)
        pliant.bake()
        pliant.bake()
        assert not summary.of_scene(scene).out_of_date
    name = obj.name
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    pliant.unregister()
    try:
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "shot.blend"))
        for frame, is_shown in ((4, True), (5, False), (6, True)):
            assert top_and_bottom(silhouette, frame) == (False, is_shown)
            points = np.vstack([each for each, _ in geometries.on_screen(bpy.context.scene.objects)])
            assert len(points) == 8 * is_shown
    finally:
        pliant.register()
    pliant.free_bake()
    assert [top_and_bottom(silhouette, frame) for frame in (5, 6)] == [(False, False), (True, False)]
    assert len(bpy.data.objects[name].animation_data.drivers) == 2 * (how == "driver")
    assert not [each for each in bpy.data.objects if "Visibility" in each.name or modifier_stack.is_internal(each)]


@pytest.mark.parametrize("by_nodes", [False, True])
@pytest.mark.parametrize("kind", ["light", "camera", "curve"])
def test_an_instanced_thing_with_no_faces_is_named(kind, by_nodes, scene):
    scene.frame_end = 2
    extra = linked(
        getattr(bpy.data, f"{kind}s").new("Extra", *{"light": ["POINT"], "curve": ["CURVE"]}.get(kind, [])), "Extra"
    )
    if kind == "curve":
        extra.data.splines.new("POLY").points.add(1)
    obj = toy(extra, geometries.text().obj)
    if by_nodes:
        obj = geometries.scatter(linked(geometries.mesh([(0, 0, 0)])), geometries.kit(obj).objects[0])
    pliant.add_soft_body(obj, target_tets=20)
    assert [notice for notice in pliant.bake() if 'what has no faces: "Extra". ' in notice]
    pliant.add_rigid_body(obj)
    assert not [notice for notice in pliant.bake() if "no faces" in notice]
