import bpy
import numpy as np
import pliant
import pytest
from pliant.addon.roles.fluid.liquid_domain import PRESETS, PROPERTIES


def cube(size, location):
    bpy.ops.mesh.primitive_cube_add(size=1, location=location)
    bpy.context.object.scale = size
    return bpy.context.object


def heights(domain, frame):
    bpy.context.scene.frame_set(frame)
    shown = domain.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return np.array([(shown.matrix_world @ vertex.co).z for vertex in shown.data.vertices])


@pytest.mark.parametrize("preset", ["CHOCOLATE", "CREAM", "PAINT"])
def test_a_preset_sets_its_values_and_an_opaque_material(preset):
    settings = pliant.add_liquid_domain(cube((1, 1, 1), (0, 0, 0)), preset=preset)
    assert [getattr(settings, name) for name in PROPERTIES] == pytest.approx(PRESETS[preset])
    assert settings.preset == preset and settings.material.name == f"Pliant {preset.title()}"
    assert settings.material.node_tree.nodes["Principled BSDF"].inputs["Transmission Weight"].default_value == 0
    settings.yield_stress += 1
    assert settings.preset == "CUSTOM"
    settings.preset = "HONEY"
    assert settings.yield_stress == 0


@pytest.mark.parametrize("unit", [1, 0.01])
def test_a_coat_hangs_under_a_ceiling_until_its_keyed_adhesion_ends(unit):
    scene = bpy.context.scene
    scene.frame_end, scene.unit_settings.scale_length = 18, unit
    ceiling = pliant.add_collider(cube(np.array([0.1, 0.1, 0.01]) / unit, (0, 0, 0.035 / unit)))
    for frame, adhesion in ((8, 40), (9, 0)):
        ceiling.adhesion = adhesion
        ceiling.keyframe_insert("adhesion", frame=frame)
    pliant.add_liquid(cube(np.array([0.016, 0.016, 0.003]) / unit, (0, 0, 0.0285 / unit)))
    domain = cube(np.full(3, 0.04 / unit), (0, 0, 0.02 / unit))
    pliant.add_liquid_domain(domain, resolution=20, viscosity=0.02, surface_tension=0)
    pliant.bake()
    assert heights(domain, 8).min() * unit > 0.026 and heights(domain, 18).min() * unit < 0.002


def test_a_heap_stands_until_its_keyed_yield_stress_ends():
    bpy.context.scene.frame_end = 14
    pliant.add_liquid(cube((0.016, 0.016, 0.012), (0, 0, 0.006)))
    domain = cube((0.04, 0.04, 0.04), (0, 0, 0.02))
    settings = pliant.add_liquid_domain(domain, resolution=16, preset="CREAM")
    for frame, stress in ((7, 300), (8, 0)):
        settings.yield_stress = stress
        settings.keyframe_insert("yield_stress", frame=frame)
    pliant.bake()
    assert heights(domain, 7).max() > 0.011 and heights(domain, 14).max() < 0.007
