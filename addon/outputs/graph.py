"""Builds the geometry node groups that play and preview results."""

from pathlib import Path

import bpy
from bpy.types import FunctionNodeInputString, Node, Nodes, NodeSocket, NodeTree, Object

from ..core import compat, modifier_stack
from ..core.rna import Value, dynamic, present
from . import columns
from .base import Slot

FOLDER_NODE, STEM_NODE, SAMPLE_NODE, RANGE_NODE, PROXY_NODE = "Pliant Folder", "Stem", "Sample", "Range", "Proxy"
OWN_RESULT_NODE = "Own Result"
"""In a group that adds to its input, the node that all of its own geometry enters, and no other."""
ROUNDING_NODE = "Rounding"
"""In a group that shows points, the node that they enter while they are still in the object's space."""
_COLUMN_WIDTH, _ROW_HEIGHT = 200, 240


class Graph:
    """Builds one node group. Values are kept in nodes, since each Blender sets a modifier's inputs in its own way."""

    def __init__(self, purpose: str) -> None:
        self.group = present(bpy.data.node_groups.new(f".Pliant {purpose}", "GeometryNodeTree"))
        self.group[modifier_stack.MARK] = purpose
        for side in ("INPUT", "OUTPUT"):
            dynamic(self.group.interface).new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
        self._depths: dict[str, int] = {}
        self.input = self.add("NodeGroupInput")

    def node(self, kind: str, *inputs: Value, named: dict[str, Value] | None = None, **options: Value) -> Node:
        """`inputs` fill the sockets in order (None skips one), and `named` by name. Each is a socket or a value."""
        node = present(self.group.nodes.new(kind))
        self._depths[options.get("name", node.name)] = 0
        for option, value in options.items():
            setattr(node, option, value)
        sockets = [socket for socket in node.inputs if socket.enabled]
        for socket, value in zip(sockets, inputs, strict=False):
            self.connect(socket, value)
        for name, value in (named or {}).items():
            self.connect(next(socket for socket in sockets if socket.name == name), value)
        return node

    def add(self, kind: str, *inputs: Value, **keywords: Value) -> NodeSocket:
        """The first output of a new `node`."""
        return next(socket for socket in self.node(kind, *inputs, **keywords).outputs if socket.enabled)

    def connect(self, socket: NodeSocket, value: Value) -> None:
        """Link a socket to an input, or set the input's value. None leaves it alone."""
        if isinstance(value, bpy.types.NodeSocket):
            self.group.links.new(value, socket)
            name = present(socket.node).name
            self._depths[name] = max(self._depths[name], self._depths[present(value.node).name] + 1)
        elif value is not None:
            dynamic(socket).default_value = value

    def close(self, geometry: NodeSocket) -> NodeTree:
        """Connect the result, lay the nodes out, and return the group."""
        self.node("NodeGroupOutput", geometry)
        placed: list[int] = []
        for name, depth in self._depths.items():
            self.group.nodes[name].location = depth * _COLUMN_WIDTH, -placed.count(depth) * _ROW_HEIGHT
            placed.append(depth)
        return self.group

    def world_to_object(self) -> NodeSocket:
        """The matrix into object space. Caches hold world space, or a turning object would be wrong between frames."""
        info = self.node("GeometryNodeObjectInfo", self.add("GeometryNodeSelfObject"))
        return self.add("FunctionNodeInvertMatrix", info.outputs["Transform"])

    def attribute(self, name: str, data_type: str = "FLOAT") -> NodeSocket:
        """The field of an attribute that `columns.split` stored."""
        if len(parts := columns.names_of_type(name, data_type)) > 1:
            return self.add("ShaderNodeCombineXYZ", *map(self.attribute, parts))
        return self.add("GeometryNodeInputNamedAttribute", name, data_type="FLOAT")

    def store(self, geometry: NodeSocket, name: str, value: Value, data_type: str, domain: str = "POINT") -> NodeSocket:
        named = {"Name": name, "Value": value}
        return self.add("GeometryNodeStoreNamedAttribute", geometry, named=named, data_type=data_type, domain=domain)

    def proxy(self, proxy: Object) -> NodeSocket:
        return self.node("GeometryNodeObjectInfo", proxy, name=PROXY_NODE).outputs["Geometry"]

    def sample(self, slot: Slot) -> NodeSocket:
        """The number of the sample to show: a float, from 0 to the last that is written. It follows any retiming."""
        if RANGE_NODE not in self.group.nodes:
            frame = self.node("GeometryNodeInputSceneTime").outputs["Frame"]
            sample = self.add("ShaderNodeMath", frame, slot.first_frame, name=SAMPLE_NODE, operation="SUBTRACT")
            self.node("ShaderNodeClamp", sample, 0, slot.frames - 1, name=RANGE_NODE)
        return self.group.nodes[RANGE_NODE].outputs[0]

    def files(self, slot: Slot, folder: str) -> NodeSocket:
        """The geometry of this frame's PLY file. Without the Import PLY node, `fallback` feeds a proxy with it."""
        directory = self.add("FunctionNodeInputString", name=FOLDER_NODE, string=folder)
        stem = self.add("FunctionNodeInputString", name=STEM_NODE, string=slot.stem)
        clamped = self.sample(slot)
        if not compat.HAS_IMPORT_PLY:
            return self.proxy(columns.new_proxy())
        index = self.add("FunctionNodeFloatToInt", clamped, rounding_mode="ROUND")
        path = self.node("FunctionNodeFormatString", "{folder}/{stem}_{index:06}.ply")
        for kind, name, value in (("STRING", "folder", directory), ("STRING", "stem", stem), ("INT", "index", index)):
            dynamic(path).format_items.new(kind, name)
            self.connect(path.inputs[name], value)
        return self.add("GeometryNodeImportPLY", path.outputs[0])


def hold_last_frame(obj: Object, frames: int) -> None:
    """Clamp the object's PLY sequence to that many frames. Past its last file it would go empty."""
    for group in modifier_stack.node_groups(obj, modifier_stack.RESULT):
        if RANGE_NODE in group.nodes and (last := input_of(group.nodes, RANGE_NODE, "Max")).default_value != frames - 1:
            last.default_value = frames - 1


def file_at(nodes: Nodes, frame: int) -> Path:
    """The PLY file that the nodes of `Graph.files` play at a frame."""
    first, last = input_of(nodes, SAMPLE_NODE, 1).default_value, input_of(nodes, RANGE_NODE, "Max").default_value
    folder = Path(bpy.path.abspath(string_node(nodes, FOLDER_NODE).string))
    slot = Slot(folder, string_node(nodes, STEM_NODE).string, round(first), round(last) + 1, 1.0)
    return slot.frame_path(max(0, min(frame - slot.first_frame, slot.frames - 1)), ".ply")


def preview_proxy(obj: Object) -> Object | None:
    """The proxy that an object's preview modifier reads, if it has one."""
    for group in modifier_stack.node_groups(obj, modifier_stack.PREVIEW):
        return input_of(group.nodes, PROXY_NODE, "Object").default_value
    return None


def input_of(nodes: Nodes, node: str, socket: str | int) -> Value:
    """An input socket of a named node, whose `default_value` has the socket's own type."""
    return nodes[node].inputs[socket]


def string_node(nodes: Nodes, name: str) -> FunctionNodeInputString:
    node = nodes[name]
    assert isinstance(node, FunctionNodeInputString)
    return node
