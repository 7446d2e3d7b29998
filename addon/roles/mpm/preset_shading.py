"""Ready shading materials for the presets. They are ordinary ones, for the user to edit."""

from collections.abc import Callable
from functools import partial

import numpy as np
from bpy.types import Material, NodeSocket, Object

from ...core import compat
from ...core.rna import Settings, Value, dynamic
from ..common import shading
from .fine_grains import RANDOM_ATTRIBUTE

_LEFT = -260.0  # The step between nodes in the editor.
_PRESET_OF = {"ELASTIC": "JELLY", "PLASTIC": "PLASTIC", "SNOW": "SNOW", "SAND": "SAND", "GOO": "GOO"}  # By behaviour.


def shown_material(obj: Object, settings: Settings) -> Material | None:
    """The object's first material. If it has none that was ever set up, the preset's, made if the file lacks it."""
    preset = settings.ready_shading or (_PRESET_OF[settings.behaviour] if settings.ready_material else "")
    if preset in _SHADERS and own_material(obj) is None:
        return shading.stock_material(preset, _SHADERS[preset])
    return next((slot.material for slot in obj.material_slots), None)


def remove_unused() -> None:
    shading.remove_unused_stock(_SHADERS)


def own_material(obj: Object) -> Material | None:
    """Its first material, if that was ever set up."""
    first = next((slot.material for slot in obj.material_slots), None)
    return None if first is None or _is_untouched(first) else first


def _is_untouched(material: Material) -> bool:
    """Whether it still has the name and the grey of the one on the cube that Blender starts with."""
    nodes = material.node_tree.nodes if material.node_tree else ()
    colours = [dynamic(node.inputs["Base Color"]).default_value[:3] for node in nodes if node.type == "BSDF_PRINCIPLED"]
    return material.name == "Material" and len(nodes) == 2 and len(colours) == 1 and np.allclose(colours[0], 0.8)


def _shade_mud(material: Material) -> None:
    """Wet and lumpy, with grit a few millimetres across."""
    shader = _surface(material, (0.075, 0.042, 0.02), {"Roughness": 0.3, "IOR": 1.33})
    place = _node(material, "ShaderNodeNewGeometry", 3, {})["Position"]
    grit = _node(material, "ShaderNodeTexNoise", 2, {"Vector": place, "Scale": 70, "Detail": 3, "Roughness": 0.6})[0]
    bump = _node(material, "ShaderNodeBump", 1, {"Height": grit, "Distance": 0.004, "Strength": 0.6})[0]
    compat.shader_nodes(material).links.new(bump, shader["Normal"])


def _shade_sand(material: Material, colour: tuple[float, float, float], roughness: float) -> None:
    """Each finer grain is a little lighter or darker."""
    shader = _surface(material, colour, {"Roughness": roughness, "IOR": 1.33})
    random = _node(material, "ShaderNodeAttribute", 3, {}, attribute_name=RANDOM_ATTRIBUTE)[2]
    lightness = _node(material, "ShaderNodeMath", 2, {0: random, 1: 0.4, 2: 1}, operation="MULTIPLY_ADD")[0]
    varied = _node(material, "ShaderNodeHueSaturation", 1, {"Color": (*colour, 1), "Value": lightness})[0]
    compat.shader_nodes(material).links.new(varied, shader["Base Color"])


def _shade_snow(material: Material) -> None:
    """Light passes through the grains as well as off them. Were they opaque, the gaps between would be grey."""
    colour = (0.95, 0.96, 0.98)
    _surface(material, colour, {"Roughness": 0.25, "IOR": 1.31})
    through = _node(material, "ShaderNodeBsdfTranslucent", 1, {"Color": (0.92, 0.96, 1, 1)})[0]
    mix = _node(material, "ShaderNodeMixShader", -1, {0: 0.5, 1: shading.find_node(material).outputs[0], 2: through})
    output = shading.find_node(material, "OUTPUT_MATERIAL")
    output.location = -2 * _LEFT, 0
    compat.shader_nodes(material).links.new(mix[0], output.inputs["Surface"])


def _surface(material: Material, colour: tuple[float, float, float], values: dict[str, float]) -> Value:
    """Sets the Principled shader, and gives its inputs."""
    dynamic(material).diffuse_color = (*colour, 1)
    shading.set_inputs(shader := shading.find_node(material), {"Base Color": (*colour, 1), **values})
    return shader.inputs


def _node(material: Material, kind: str, column: int, inputs: dict[Value, Value], **options: str) -> Value:
    """Adds a node, whose inputs are sockets or values, and gives its outputs."""
    tree = compat.shader_nodes(material)
    node = dynamic(tree.nodes.new(kind))
    node.location = column * _LEFT, 0
    for name, option in options.items():
        setattr(node, name, option)
    for name, value in inputs.items():
        if isinstance(value, NodeSocket):
            tree.links.new(value, node.inputs[name])
        else:
            node.inputs[name].default_value = value
    return node.outputs


_SHADERS: dict[str, Callable[[Material], None]] = {
    "MUD": _shade_mud,
    "WET_SAND": partial(_shade_sand, colour=(0.3, 0.19, 0.095), roughness=0.35),
    "SAND": partial(_shade_sand, colour=(0.6, 0.44, 0.24), roughness=0.8),
    "POWDER_SNOW": _shade_snow,
    "SNOW": _shade_snow,
    "JELLY": partial(_surface, colour=(0.8, 0.03, 0.05), values={"Roughness": 0.1, "Transmission Weight": 0.7}),
    "GOO": partial(_surface, colour=(0.15, 0.55, 0.05), values={"Roughness": 0.15}),
    "PLASTIC": partial(_surface, colour=(0.5, 0.17, 0.08), values={"Roughness": 0.6}),
}
