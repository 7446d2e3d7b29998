"""Has shading materials show the colour that particles carry."""

from collections.abc import Iterator
from functools import partial

from bpy.types import Material, NodeSocket, NodeTree, Object

from ...core import compat
from ...core.rna import dynamic
from ...core.role import Diagnostic
from ...outputs import columns
from ...outputs.columns import COLOR
from ..common import shading

_TINTED = {"BSDF_PRINCIPLED": "Base Color", "BSDF_TRANSPARENT": "Color", "BSDF_TRANSLUCENT": "Color"}
_WHITE = (1.0, 1.0, 1.0)


def ready(material: Material | None) -> Material:
    """What coloured particles are rendered with in this one's place. A user's own material is left as it is."""
    material = material or shading.stock_material("COLOUR", lambda _: None)
    if shading.is_stock(material):
        show_color(material)
    return material


def for_group(group: NodeTree, material: Material | None) -> Material | None:
    """The material, made `ready` if the bake that these nodes play has colours."""
    stores = (dynamic(node.inputs["Name"]) for node in group.nodes if node.type == "STORE_NAMED_ATTRIBUTE")
    return ready(material) if any(each.default_value == columns.HAS_COLOR for each in stores) else material


def check(obj: Object, material: Material | None) -> Iterator[Diagnostic]:
    """For an object whose particles have colours."""
    if material is not None and not shading.is_stock(material) and not _may_show_color(material):
        message = f'"{obj.name}" has colours that its material "{material.name}" does not show.'
        fix = partial(show_color, material) if _tinted_inputs(material) and material.library is None else None
        yield Diagnostic(f'{message} Give that an Attribute node named "{COLOR}".', blocking=False, fix=fix)


def plain_color(material: Material | None) -> tuple[float, ...]:
    """What it looks like where no colour is carried."""
    for socket in _tinted_inputs(material):
        mix = dynamic(socket.links[0].from_node) if socket.links else None
        if socket.name == "Base Color" and (mix is None or mix.type == "MIX_RGB"):
            return tuple(dynamic(socket if mix is None else mix.inputs[1]).default_value[:3])
    return _WHITE


def show_color(material: Material) -> None:
    """Mix the attribute in, wherever the geometry has it. The material looks as it did on all else."""
    tree = compat.shader_nodes(material)
    if material.library is not None or any(_reads(node, COLOR) for node in tree.nodes):
        return
    inputs = _tinted_inputs(material)
    left = min(node.location.x for node in tree.nodes) - 500
    color, has_color = (dynamic(tree.nodes.new("ShaderNodeAttribute")) for _ in range(2))
    color.attribute_name, has_color.attribute_name = COLOR, columns.HAS_COLOR
    color.location, has_color.location = (left, 100), (left, 300)
    for row, socket in enumerate(inputs):
        mix = dynamic(tree.nodes.new("ShaderNodeMixRGB"))
        mix.location, mix.inputs[1].default_value = (left + 250, 300 - 220 * row), dynamic(socket).default_value
        if socket.links:
            tree.links.new(dynamic(socket.links[0]).from_socket, mix.inputs[1])
        tree.links.new(has_color.outputs[2], mix.inputs[0])
        tree.links.new(color.outputs[0], mix.inputs[2])
        tree.links.new(mix.outputs[0], socket)


def _tinted_inputs(material: Material | None) -> list[NodeSocket]:
    nodes = material.node_tree.nodes if material and material.node_tree else ()
    return [node.inputs[_TINTED[node.type]] for node in nodes if node.type in _TINTED]


def _reads(node: object, name: str) -> bool:
    return getattr(node, "attribute_name", None) == name or getattr(node, "layer_name", None) in (name, "")


def _may_show_color(material: Material) -> bool:
    nodes = material.node_tree.nodes if material.node_tree else ()
    return any(_reads(node, COLOR) or node.type == "GROUP" for node in nodes)
