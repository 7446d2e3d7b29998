"""Sets up the nodes of shading materials."""

from collections.abc import Callable, Collection, Mapping

import bpy
from bpy.types import Material, Node, World

from ...core import compat
from ...core.rna import Settings, dynamic, has_custom

_STOCK_KIND = "pliant_material"


def find_node(owner: Material | World, kind: str = "BSDF_PRINCIPLED") -> Node:
    """The first shader node of a type."""
    return next(node for node in compat.shader_nodes(owner).nodes if node.type == kind)


def set_inputs(node: Node, values: Mapping[str, object]) -> None:
    for name, value in values.items():
        dynamic(node.inputs[name]).default_value = value


def stock_material(kind: str, shade: Callable[[Material], None]) -> Material:
    """The file's material of this kind. If it has none yet, one is made, and `shade` sets it up."""
    for material in bpy.data.materials:
        if material.get(_STOCK_KIND) == kind and material.library is None:
            return material
    material = bpy.data.materials.new(f"Pliant {kind.replace('_', ' ').title()}")
    material[_STOCK_KIND] = kind
    shade(material)
    return material


def offer_stock(settings: Settings, name: str, make: Callable[[], Material], *, is_wanted: bool) -> None:
    """Give a setting a stock material if it has none, or take that away. One of the user's own stays."""
    old = getattr(settings, name)
    if is_wanted and old is None:
        setattr(settings, name, make())
    elif not is_wanted and old is not None and is_stock(old):
        setattr(settings, name, None)
        if not old.users:
            bpy.data.materials.remove(old)


def remove_unused_stock(kinds: Collection[str]) -> None:
    for material in list(bpy.data.materials):
        if material.get(_STOCK_KIND) in kinds and not material.users:
            bpy.data.materials.remove(material)


def is_stock(material: Material) -> bool:
    return has_custom(material, _STOCK_KIND)
