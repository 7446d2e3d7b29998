import bpy
import pliant
import pytest
from pliant.addon.core import registry

SPACING = 2 / 48


def liquid(add):
    pliant.add_liquid(add("cube", size=0.5))
    pliant.add_liquid(add("cube", size=0.2, location=(0.7, 0, 0)))
    domain = add("cube", size=2)
    return domain, pliant.add_liquid_domain(domain, resolution=24)


def goo(add):
    body, crumb = add("cube", size=0.5), add("cube", size=0.2, location=(0.7, 0, 0))
    join(body, crumb)
    return body, pliant.add_mpm_body(body, preset="GOO", spacing=SPACING)


def join(body, other):
    with bpy.context.temp_override(active_object=body, selected_editable_objects=[body, other]):
        bpy.ops.object.join()


@pytest.mark.parametrize("build", [liquid, goo])
def test_each_control_takes_keyframes(scene, add, key, shown, build):
    obj, settings = build(add)
    scene.gravity, scene.frame_end = (0, 0, 0), 4
    key(settings, "fineness", {1: 1, 2: 2, 3: 1}, steps=True)
    key(settings, "particle_radius", {1: 1, 3: 2, 4: 1}, steps=True)
    key(settings, "smallest_piece", {1: 0, 4: 400}, steps=True)
    pliant.bake()
    plain, finer, thicker, tidy = (shown(obj, frame) for frame in (1, 2, 3, 4))
    assert 3 < len(finer) / len(plain) < 5
    assert 0.5 < (thicker[:, 2].max() - plain[:, 2].max()) / SPACING < 1
    assert tidy[:, 0].max() < 0.3 < 0.75 < plain[:, 0].max()


def test_join_threads_makes_one_piece_of_a_file_of_particles(scene, add, key, shown):
    wire = add("cube", size=1, scale=(0.4, 0.01, 0.01))
    settings = pliant.add_mpm_body(wire, preset="GOO", spacing=0.01)
    scene.gravity, scene.frame_end = (0, 0, 0), 2
    key(settings, "cohesive", {1: False, 2: True}, steps=True)
    pliant.bake()
    pieces = []
    for frame in (1, 2):
        vertices = shown(wire, frame)
        pieces.append(
            (len(vertices) - len(wire.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.polygons) / 2) / 2
        )
    assert pieces[1] == 1 < pieces[0]


def test_a_finer_surface_that_cannot_fit_is_refused_before_the_bake(scene, add, monkeypatch):
    pliant.add_liquid(add("cube", size=1.9))
    domain = add("cube", size=2)
    settings = pliant.add_liquid_domain(domain, resolution=160, fineness=3)
    monkeypatch.setenv("PLIANT_MEMORY_GB", "2")
    with pytest.raises(pliant.PliantError, match=r"Fineness 3, which would need about .* Lower its Fineness"):
        pliant.bake()
    settings.fineness = 1
    assert not any("Fineness" in each.message for each in registry.role_of(domain).check(domain, scene))
