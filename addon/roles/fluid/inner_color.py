"""The colour inside a clear liquid, as a volume that absorbs light: its settings, its output and its stock material."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import bpy
import numpy as np
from bpy.props import BoolProperty, PointerProperty
from bpy.types import Material, Object

from ....solvers.scene.attributes.values import COLOR
from ...core import compat
from ...core.rna import Settings, dynamic, props
from ...core.role import Diagnostic
from ...outputs import volume
from ...scene import fingerprint
from ..common import shading
from ..common.objects import object_of

if TYPE_CHECKING:
    from ....solvers.fluid.liquid.body import Liquid

_DEPTH = 1 / 3  # Of the domain's longest side: light that goes this far through the liquid takes on its colour.
_DARKEST = 0.002  # A colour's channel counts as no less, since its logarithm is taken.
_CLEAR_SHADERS = ("BSDF_GLASS", "BSDF_REFRACTION")


def set_stock(settings: Settings, *, is_wanted: bool) -> None:
    shading.offer_stock(settings, "inner_material", lambda: shading.stock_material("DYE", _shade), is_wanted=is_wanted)


def _switch(settings: Settings, _: object) -> None:
    set_stock(settings, is_wanted=settings.inner_color)


def _show_material(settings: Settings, _: object) -> None:
    if settings.inner_color:  # A bake keeps its look until it is freed.
        volume.set_material(object_of(settings), settings.inner_material)


class InnerColorSettings:
    """A mix-in for a PropertyGroup."""

    inner_color: BoolProperty(
        name="Inner Colour",
        description="Also bake the colour as a volume, so that layers and plumes show inside a clear liquid in Cycles",
        update=_switch,
        options=set(),
    )
    inner_material: PointerProperty(
        name="Shading",
        description="The material that the colour inside the liquid is rendered with",
        type=bpy.types.Material,
        update=_show_material,
    )


def _why_unwritten(settings: Settings, sources: Sequence[Object]) -> str | None:
    if not any(props(each).liquid.color_from != "NONE" for each in sources):
        return "no source has a colour. Give one a Colour, under Attributes."
    if not settings.write_color:
        return "it writes no colour. Tick Colour, under Attributes."
    return None if volume.openvdb() else "this Blender has no openvdb module. Use a Blender from blender.org."


def is_written(settings: Settings, sources: Sequence[Object]) -> bool:
    return bool(settings.inner_color) and not _why_unwritten(settings, sources)


def check(obj: Object, settings: Settings, sources: Sequence[Object]) -> Iterator[Diagnostic]:
    if settings.inner_color and (why := _why_unwritten(settings, sources)):
        yield Diagnostic(f'"{obj.name}" will have no Inner Colour, since {why}', blocking=False)
    elif settings.inner_color:
        yield from (Diagnostic(message, blocking=False) for message in volume.why_unreadable("Inner Colour"))
    elif settings.output == "SURFACE" and settings.write_color and _is_clear(settings.material) and _differ(sources):
        yield Diagnostic(
            f'"{obj.name}" is clear, and shows its colours only where they reach its surface. To see layers and '
            "plumes inside it, tick Inner Colour, under Attributes.",
            blocking=False,
            fix=partial(setattr, settings, "inner_color", True),
        )


def _is_clear(material: Material | None) -> bool:
    return any(
        node.type in _CLEAR_SHADERS
        or (node.type == "BSDF_PRINCIPLED" and dynamic(node.inputs["Transmission Weight"]).default_value > 0.5)
        for node in (material.node_tree.nodes if material and material.node_tree else ())
    )


def _differ(sources: Sequence[Object]) -> bool:
    """Whether they may give more than one colour."""
    settings = [props(each).liquid for each in sources]
    return (
        len({tuple(each.color) if each.color_from == "ONE" else None for each in settings}) > 1
        or any(each.color_from == "MESH" for each in settings)
        or any("pliant.liquid.color" in fingerprint.animated_paths(each) for each in sources)
    )


class InnerColor(volume.VolumeSequence):
    """Its grids are "color", and "density", which in the liquid is one over the depth that gives that colour."""

    label = "Colour"
    display_density = 0.0  # Solid view would draw it as grey smoke.

    def __init__(self, obj: Object, liquid: "Liquid", material: Callable[[], Material]) -> None:
        super().__init__(obj, material)
        self._liquid = liquid

    def grids(self, scale: float) -> volume.Grids:
        liquid = self._liquid
        first, colors, fullness = liquid.cell_means(COLOR)
        colors[fullness <= 0] = 1
        depth = _DEPTH * max(liquid.shape) * liquid.cell_size / scale
        # It starts at the surface, where cells are half full, so that no haze lies in the air.
        fields = {"density": np.clip(2 * fullness - 1, 0, 1) / depth, "color": colors}
        return volume.Grids(fields, first.tolist(), liquid.cell_transform, {"color": (1.0, 1.0, 1.0)})


def _shade(material: Material) -> None:
    """Beer's law: each channel is absorbed by the logarithm of its colour. The shader absorbs one less its Color."""
    tree = compat.shader_nodes(material)
    tree.nodes.remove(shading.find_node(material))

    def add(kind: str, place: tuple[int, int], *inputs: object, **settings: object) -> bpy.types.Node:
        node = tree.nodes.new(f"ShaderNode{kind}")
        for name, value in (settings | {"location": place}).items():
            setattr(node, name, value)
        for socket, given in zip(node.inputs, inputs, strict=False):
            if isinstance(given, bpy.types.NodeSocket):
                tree.links.new(given, socket)
            else:
                dynamic(socket).default_value = given
        return node

    color, channels = add("Attribute", (-1100, 400), attribute_name="color").outputs["Vector"], []
    for row, channel in enumerate(add("SeparateXYZ", (-900, 400), color).outputs):
        floored = add("Math", (-700, 600 - 180 * row), channel, _DARKEST, operation="MAXIMUM")
        power = add("Math", (-500, 600 - 180 * row), floored.outputs[0], 1 / _DARKEST, operation="LOGARITHM")
        channels.append(power.outputs[0])
    powers = add("CombineXYZ", (-300, 400), *channels).outputs[0]
    passed = add("VectorMath", (-100, 400), powers, (1, 1, 1), operation="ADD").outputs[0]
    strength = add("Value", (-500, -150), label="Strength").outputs[0]
    dynamic(strength).default_value = 1
    density = add("Attribute", (-500, 50), attribute_name="density").outputs[2]
    scaled = add("Math", (-300, 50), density, strength, operation="MULTIPLY").outputs[0]
    full = add("Math", (-100, 50), scaled, -math.log(_DARKEST), operation="MULTIPLY").outputs[0]
    shader = add("VolumeAbsorption", (100, 300), passed, full)
    tree.links.new(shader.outputs[0], shading.find_node(material, "OUTPUT_MATERIAL").inputs["Volume"])
