"""Adds points to what another output shows on the same object: one PLY file a frame."""

from bpy.types import NodeSocket, NodeTree, Object

from ..core import modifier_stack
from ..core.rna import dynamic
from . import graph
from .sequence import Sequence, as_cloud, as_instance, is_stretched


class AddedPoints(Sequence):
    """Its nodes come after the other output's. The points are an instance, and so keep a material of their own."""

    def _preview_proxy(self) -> Object | None:
        groups = filter(adds_points, modifier_stack.node_groups(self.target.get(), modifier_stack.PREVIEW))
        return next((graph.input_of(each.nodes, graph.PROXY_NODE, "Object").default_value for each in groups), None)

    def _show(self, nodes: graph.Graph, geometry: NodeSocket, inverse: NodeSocket, *, is_mesh: bool) -> None:
        obj, material = self.target.get(), self._material() if self._material else None
        cloud = as_cloud(nodes, geometry, inverse)
        shaded = nodes.add("GeometryNodeSetMaterial", cloud, None, material, name=graph.OWN_RESULT_NODE)
        choices = nodes.add("GeometryNodeGeometryToInstance", shaded), as_instance(nodes, shaded, inverse)
        shown = nodes.add("GeometryNodeSwitch", is_stretched(nodes, inverse), *choices, input_type="GEOMETRY")
        join = nodes.node("GeometryNodeJoinGeometry", shown)
        nodes.connect(join.inputs[0], nodes.input)
        added = modifier_stack.add_nodes(obj, nodes.close(join.outputs[0]))
        stack = dynamic(added.id_data).modifiers
        alike = modifier_stack.with_purpose(obj, nodes.group[modifier_stack.MARK])
        stack.move(stack.find(added.name), stack.find(alike[-1].name))


def adds_points(group: NodeTree) -> bool:
    """Whether a group of Pliant's is that of `AddedPoints`."""
    return graph.OWN_RESULT_NODE in group.nodes
