"""A liquid domain's foam, spray and bubbles: their settings, their points and their stock material."""

from typing import TYPE_CHECKING

import bpy
from bpy.props import BoolProperty, FloatProperty, IntProperty, PointerProperty
from bpy.types import Material

from ....solvers.core.checks import Array
from ....solvers.core.limits import MAX_PARTICLES
from ....solvers.fluid.liquid.whitewater import layout
from ...core import compat, modifier_stack
from ...core.rna import Settings, dynamic
from ...outputs import graph
from ...outputs.added_points import adds_points
from ...outputs.sequence import Geometry
from ..common.objects import object_of
from ..common.shading import find_node, offer_stock, set_inputs, stock_material

if TYPE_CHECKING:
    from ....solvers.fluid.liquid.whitewater.points import Whitewater

CONTROLS = ("amount", "lifetime", "size", "cap")
"""Attributes of the engine's whitewater. Each is the setting of that name after "whitewater_"."""
_NODE_PLACES = {
    "NewGeometry": (-700, 300),
    "VectorMath": (-500, 300),
    "BsdfDiffuse": (-300, 300),
    "BsdfTranslucent": (-300, 150),
    "AddShader": (-100, 300),
    "LightPath": (-100, 700),
    "BsdfTransparent": (-100, 150),
    "MixShader": (100, 300),
}


def set_stock(settings: Settings, *, is_wanted: bool) -> None:
    offer_stock(settings, "whitewater_material", lambda: stock_material("WHITEWATER", _shade), is_wanted=is_wanted)


def _switch(settings: Settings, _: object) -> None:
    set_stock(settings, is_wanted=settings.whitewater)


def _show_material(settings: Settings, _: object) -> None:
    obj = object_of(settings)
    if settings.whitewater and not modifier_stack.is_internal(obj):  # A bake keeps its look until it is freed.
        for group in filter(adds_points, modifier_stack.node_groups(obj, modifier_stack.RESULT)):
            set_inputs(group.nodes[graph.OWN_RESULT_NODE], {"Material": settings.whitewater_material})


class WhitewaterSettings:
    """A mix-in for a PropertyGroup."""

    whitewater: BoolProperty(
        name="Whitewater",
        description="Make foam, spray and bubbles where the liquid crashes or breaks. They do not change the liquid",
        update=_switch,
        options=set(),
    )
    whitewater_amount: FloatProperty(
        name="Amount", description="A factor on how much whitewater is made", default=1, min=0, soft_max=5, max=1000
    )
    whitewater_lifetime: FloatProperty(
        name="Lifetime (s)",
        description="How long foam lasts on average: 2.5 on fresh water, and 4 at sea",
        default=2.5,
        min=0.01,
        soft_max=20,
    )
    whitewater_size: FloatProperty(
        name="Size",
        description="A factor on the size of the points. At half the size, four times as many cover the same area",
        default=1,
        min=0.1,
        soft_max=4,
        max=20,
        options=set(),
    )
    whitewater_cap: IntProperty(
        name="Max Points",
        description="The most points at one time. To stay under it all are thinned evenly, and the bake says so",
        default=layout.DEFAULT_CAP,
        min=1,
        soft_min=10_000,
        max=MAX_PARTICLES,
    )
    whitewater_material: PointerProperty(
        name="Shading",
        description="The material that the whitewater is rendered with",
        type=bpy.types.Material,
        update=_show_material,
    )


def possible_bytes(settings: Settings) -> int:
    """The memory that it takes at its cap."""
    return layout.BYTES_PER_POINT * settings.whitewater_cap * settings.whitewater


def geometry(whitewater: "Whitewater", mesh: tuple[Array, Array] | None) -> Geometry:
    """The present points, with the foam on the liquid's `mesh` if that is shown."""
    frame = whitewater.frame(mesh)
    attributes = {"radius": frame.radii, "kind": frame.kinds, "age": frame.ages}
    return Geometry(frame.positions, frame.velocities, attributes=attributes)


def _shade(material: Material) -> None:
    """A point stands for many bubbles or drops, which scatter light every way and mostly onward.

    Shaded as plain balls they look like beads, and a cloud of them is grey within the few bounces that a render has.
    So their normals lean upward, and their shadows are faint.
    """
    tree = compat.shader_nodes(material)
    tree.nodes.remove(find_node(material))
    nodes = [dynamic(tree.nodes.new(f"ShaderNode{kind}")) for kind in _NODE_PLACES]
    shape, leaning, diffuse, through, both, path, clear, mix = nodes
    leaning.inputs[1].default_value = (0, 0, 1.5)
    for node, albedo in ((diffuse, 0.8), (through, 0.2), (clear, 0.75)):
        set_inputs(node, {"Color": (albedo, albedo, albedo, 1)})
    for source, target in (
        (shape.outputs["Normal"], leaning.inputs[0]),
        (leaning.outputs[0], diffuse.inputs["Normal"]),
        (diffuse.outputs[0], both.inputs[0]),
        (through.outputs[0], both.inputs[1]),
        (path.outputs["Is Shadow Ray"], mix.inputs[0]),
        (both.outputs[0], mix.inputs[1]),
        (clear.outputs[0], mix.inputs[2]),
        (mix.outputs[0], find_node(material, "OUTPUT_MATERIAL").inputs["Surface"]),
    ):
        tree.links.new(source, target)
    for node, place in zip(nodes, _NODE_PLACES.values(), strict=True):
        node.location = place
    dynamic(material).diffuse_color = (1, 1, 1, 1)
