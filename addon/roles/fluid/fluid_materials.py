"""Stock shading materials for liquids and smoke. They are ordinary materials, for the user to edit or replace."""

from functools import partial

import bpy
from bpy.types import Material

from ...core import compat, units
from ...core.rna import Settings, dynamic, present
from ..common import shading
from ..common.shading import find_node, is_stock, set_inputs

# Colour, index of refraction and roughness.
_LIQUIDS = {
    "WATER": ((0.8, 0.92, 1.0), 1.333, 0.0),
    "OIL": ((0.95, 0.85, 0.35), 1.47, 0.0),
    "HONEY": ((0.95, 0.5, 0.05), 1.49, 0.08),
    "GLASS": ((1.0, 1.0, 1.0), 1.5, 0.0),
}
# Colour, roughness, and how far in m light spreads under the surface.
_OPAQUE_LIQUIDS = {
    "CHOCOLATE": ((0.05, 0.015, 0.006), 0.16, 0.0),
    "CREAM": ((0.9, 0.84, 0.68), 0.2, 0.0015),
    "PAINT": ((0.8, 0.8, 0.78), 0.14, 0.0),
}
_GLASS_ALPHA = 0.15  # In the solid viewport, where opaque glass would hide what it holds.
_LIGHT_NODES = ("ShaderNodeLightPath", "ShaderNodeMath", "ShaderNodeBsdfTransparent", "ShaderNodeMixShader")
_LIGHT_PLACES = ((-200, 700), (50, 550), (300, 100), (500, 300), (700, 300))


def stock_material(kind: str) -> Material:
    """The file's material for "SMOKE", "GLASS" or a liquid's preset, made if there is none yet."""
    shade = _shade_smoke if kind == "SMOKE" else _shade_opaque_liquid if kind in _OPAQUE_LIQUIDS else _shade_liquid
    return shading.stock_material(kind, partial(shade, kind=kind))


def set_stock(settings: Settings, kind: str | None) -> None:
    """Give a domain's settings a stock material, or none. A stock one that is left unused is removed."""
    old, settings.material = settings.material, kind and stock_material(kind)
    if old is not None and is_stock(old) and not old.users:
        bpy.data.materials.remove(old)


def _shade_liquid(material: Material, kind: str) -> None:
    colour, refraction, roughness = _LIQUIDS[kind]
    tree = compat.shader_nodes(material)
    shader = find_node(material)
    values = {"Base Color": (*colour, 1), "IOR": refraction, "Roughness": roughness, "Transmission Weight": 1}
    set_inputs(shader, values)
    dynamic(material).diffuse_color = (*(channel**6 for channel in colour), _GLASS_ALPHA if kind == "GLASS" else 1)
    material.use_raytrace_refraction = True
    # Light passes straight through, tinted. Left to caustics, whatever is under the surface stays dark and noisy.
    path, either, clear, mix = map(tree.nodes.new, _LIGHT_NODES)
    dynamic(either).operation = "MAXIMUM"
    set_inputs(clear, {"Color": (*(0.9 * channel for channel in colour), 1)})
    output = find_node(material, "OUTPUT_MATERIAL")
    for source, target in (
        (path.outputs["Is Shadow Ray"], either.inputs[0]),
        (path.outputs["Diffuse Depth"], either.inputs[1]),
        (either.outputs[0], mix.inputs[0]),
        (shader.outputs[0], mix.inputs[1]),
        (clear.outputs[0], mix.inputs[2]),
        (mix.outputs[0], output.inputs["Surface"]),
    ):
        tree.links.new(source, target)
    for node, place in zip((path, either, clear, mix, output), _LIGHT_PLACES, strict=True):
        node.location = place


def _shade_opaque_liquid(material: Material, kind: str) -> None:
    colour, roughness, spread = _OPAQUE_LIQUIDS[kind]
    shader = find_node(material)
    set_inputs(shader, {"Base Color": (*colour, 1), "Roughness": roughness, "IOR": 1.45})
    if spread:
        scale = spread / units.metres_per_unit(present(bpy.context.scene))
        set_inputs(shader, {"Subsurface Weight": 1, "Subsurface Radius": (1, 1, 1), "Subsurface Scale": scale})
    dynamic(material).diffuse_color, material.roughness = (*colour, 1), roughness


def _shade_smoke(material: Material, kind: str) -> None:
    tree = compat.shader_nodes(material)
    tree.nodes.remove(find_node(material))
    shader = tree.nodes.new("ShaderNodeVolumePrincipled")
    set_inputs(shader, {"Color": (0.95, 0.95, 0.95, 1), "Density": 12})
    tree.links.new(shader.outputs[0], find_node(material, "OUTPUT_MATERIAL").inputs["Volume"])
