"""Amount: how much of a body's motion away from its animation is shown. It acts on playback, after the bake.

Its value and its keyframes are those of a custom property of the body's object, which Blender animates without Pliant.
"""

from collections.abc import Callable
from dataclasses import replace

from bpy.types import NodeSocket, NodeTree, Object

from ...solvers.core.checks import Array
from ..cache import paths
from ..core import compat, modifier_stack
from ..core.references import Ref
from ..core.rna import dynamic, has_custom, present
from . import graph
from .base import Slot
from .deformation import Deformation

PROPERTY = "pliant_amount"
DATA_PATH = f'["{PROPERTY}"]'
MOST, SOFT_MOST = 10.0, 2.0
DESCRIPTION = "How much jiggle is shown, with no new bake: 0 is the animation, 1 the simulation, and 2 twice as much"
_ENDING, _ATTRIBUTE, _NODE = "_animation.pc2", "pliant_simulated", "Amount"


def of(body: Object) -> float:
    return float(body[PROPERTY]) if has_custom(body, PROPERTY) else 1.0


def assign(body: Object, value: float) -> None:
    is_new = not has_custom(body, PROPERTY)
    body[PROPERTY] = float(value)
    if is_new:
        limits = {"min": 0.0, "max": MOST, "soft_min": 0.0, "soft_max": SOFT_MOST}
        dynamic(body).id_properties_ui(PROPERTY).update(default=1.0, description=DESCRIPTION, **limits)
        body.property_overridable_library_set(DATA_PATH, True)
    body.update_tag()


def remove(body: Object) -> None:
    """Take the property off, with its keyframes and its driver."""
    if has_custom(body, PROPERTY):
        for curve in [curve for curve in compat.fcurves(body) if curve.data_path == DATA_PATH]:
            compat.remove_fcurve(body, curve)
        body.driver_remove(DATA_PATH)
        del body[PROPERTY]


def is_played(obj: Object) -> bool:
    """Whether the object plays a bake that Amount acts on."""
    return any(_NODE in group.nodes for group in modifier_stack.node_groups(obj, modifier_stack.RESULT))


class BlendedDeformation(Deformation):
    """Bakes (n, 3) `animated` positions beside the `simulated` ones, and plays them mixed by the Amount of `body`.

    The modifiers above Pliant's would not do for the animation: a skin, or a body with a Follow, has none there.
    """

    def __init__(
        self, obj: Object, simulated: Callable[[], Array], animated: Callable[[], Array], body: Object
    ) -> None:
        super().__init__(obj, simulated)
        self._animated, self._body = animated, Ref(body)
        self._has_animation = False

    def write(self, slot: Slot, index: int) -> None:
        super().write(slot, index)
        # A bake from before there was an Amount resumes without one.
        self._has_animation = self._has_animation or index == 0 or slot.path(_ENDING).is_file()
        if self._has_animation:
            self.keep(_ENDING, index, self._animated() / slot.scale)

    def attach(self, slot: Slot) -> None:
        obj, body = self.target.get(), self._body.get()
        self._has_animation = self._has_animation or slot.path(_ENDING).is_file()
        if not self._has_animation:
            super().attach(replace(slot, templates={}))
            return
        if body.library is None and not has_custom(body, PROPERTY):
            assign(body, 1.0)
        templates = slot.templates.setdefault(BlendedDeformation, {})
        super().attach(replace(slot, templates=templates))
        mixing = modifier_stack.with_purpose(obj, modifier_stack.RESULT)[-1]
        _drive(present(modifier_stack.node_group(mixing)).nodes[_NODE].outputs[0], body)
        if _ATTRIBUTE not in templates:
            templates[_ATTRIBUTE] = _storing_group()
        modifier_stack.add_nodes(obj, templates[_ATTRIBUTE])
        reader = modifier_stack.add_mesh_cache(obj)
        reader.cache_format, reader.frame_start = "PC2", slot.first_frame
        reader.filepath = paths.blender_path(slot.path(_ENDING))
        stack = modifier_stack.host(obj).modifiers
        stack.move(stack.find(mixing.name), stack.find(reader.name))

    def preview(self, scale: float) -> None:
        mixed = Deformation(self.target.get(), self._mixed)
        mixed.attributes = self.attributes
        mixed.preview(scale)

    def _mixed(self) -> Array:
        simulated, amount = self.positions(), of(self._body.get())
        return simulated if amount == 1 else simulated + (1 - amount) * (self._animated() - simulated)

    def _close(self, nodes: graph.Graph, position: NodeSocket, source: NodeSocket | None) -> NodeTree:
        if self._has_animation:
            stored = nodes.add("GeometryNodeInputNamedAttribute", _ATTRIBUTE, data_type="FLOAT_VECTOR")
            index, amount = nodes.add("GeometryNodeInputIndex"), nodes.add("ShaderNodeValue", name=_NODE)
            simulated = nodes.add("GeometryNodeSampleIndex", nodes.input, stored, index, data_type="FLOAT_VECTOR")
            position = nodes.add("ShaderNodeMix", amount, position, simulated, data_type="VECTOR", clamp_factor=False)
            nodes.input = nodes.add("GeometryNodeRemoveAttribute", nodes.input, named={"Name": _ATTRIBUTE})
        return super()._close(nodes, position, source)


def _storing_group() -> NodeTree:
    """Keeps what the first Mesh Cache has read, since the second overwrites it."""
    nodes = graph.Graph(modifier_stack.RESULT)
    return nodes.close(nodes.store(nodes.input, _ATTRIBUTE, nodes.add("GeometryNodeInputPosition"), "FLOAT_VECTOR"))


def _drive(socket: NodeSocket, body: Object) -> None:
    """A driver with no expression, which needs no permission to run scripts. A copied group has one already."""
    socket.driver_remove("default_value")
    driver = dynamic(socket).driver_add("default_value").driver
    driver.type = "SUM"
    target = present(driver.variables.new()).targets[0]
    target.id, target.data_path = body, DATA_PATH
    target.use_fallback_value, target.fallback_value = True, 1
