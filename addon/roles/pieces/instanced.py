"""The output of pieces that are instances, which Mesh Cache cannot move and which may come and go.

Each shape is stored once in the .blend, beside a table of the pieces. Nodes put those in place of the instances, Mesh
Cache gives their motion, and more nodes apply it and hide the pieces that are not there at the frame.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from bpy.types import NodeSocket, NodeTree, Object

from ....solvers.core.checks import Array
from ...cache import paths
from ...core import modifier_stack
from ...core.rna import Value, mesh_data
from ...outputs import columns, graph
from ...outputs.base import Slot
from ...outputs.deformation import KEEP_COUNT_NODE, PIECE, Deformation, sampled
from ...scene import instancing, meshes
from ...scene.attributes import Attribute, joined_attributes, write_attributes
from .census import Census
from .mesh_copy import MeshCopy

BIRTH, DEATH, REST = "birth", "death", "rest_position"
"""Attributes of the result, beside PIECE."""
_SHAPE, _MIRRORED, _FRAME = "pliant_shape", "pliant_mirrored", "pliant_frame"
_NEVER = 2.0**21  # Past Blender's last frame.


class Instanced(Deformation):
    """`positions` gives the vertices of each piece in turn, in m.

    If the pieces are `rigid`, it gives the four columns of each one's matrix instead, and they stay instances.
    """

    moves_input = False

    def __init__(
        self, obj: Object, positions: Callable[[], Array], census: Census, frame: Callable[[], int], *, rigid: bool
    ) -> None:
        super().__init__(obj, positions)
        self._census, self._frame, self._is_rigid = census, frame, rigid

    def attach(self, slot: Slot) -> None:
        nodes = graph.Graph(modifier_stack.RESULT)
        modifier_stack.add_nodes(self.target.get(), nodes.close(self._at_rest(nodes, modifier_stack.RESULT)))
        super().attach(slot)

    def preview(self, scale: float) -> None:
        obj, points = self.target.get(), self.positions() / scale
        if (proxy := graph.preview_proxy(obj)) is None:
            nodes, proxy = graph.Graph(modifier_stack.PREVIEW), columns.new_proxy()
            source = nodes.proxy(proxy)
            position = sampled(nodes, source, nodes.add("GeometryNodeInputPosition"), "FLOAT_VECTOR")
            moved = nodes.add("GeometryNodeSetPosition", self._at_rest(nodes, modifier_stack.PREVIEW), None, position)
            frame = nodes.add("GeometryNodeSampleIndex", source, nodes.attribute(_FRAME), 0, data_type="FLOAT")
            modifier_stack.add_nodes(obj, nodes.close(self._shown(nodes, moved, frame, source)))
        values = self._values() | {_FRAME: np.full(len(points), self._frame(), np.float32)}
        columns.fill_proxy(proxy, columns.split(points, values))

    def _result_group(self, slot: Slot) -> NodeTree:
        nodes = graph.Graph(modifier_stack.RESULT)
        source = nodes.files(slot, paths.blender_path(slot.folder)) if self.attributes else None
        frame = nodes.add("ShaderNodeMath", nodes.sample(slot), slot.first_frame, operation="ADD")
        return nodes.close(self._shown(nodes, nodes.input, frame, source))

    def _at_rest(self, nodes: graph.Graph, purpose: str) -> NodeSocket:
        """A mesh with a vertex for each of `positions`. All else is in instances, which Mesh Cache leaves alone."""
        shapes, table = (nodes.node("GeometryNodeObjectInfo", each) for each in self._stored(purpose))
        picking = {"Instance": shapes.outputs["Geometry"], "Pick Instance": True, "Instance Index": _int(nodes, _SHAPE)}
        pieces = nodes.add("GeometryNodeInstanceOnPoints", table.outputs["Geometry"], named=picking)
        if self._is_rigid:
            parts = [nodes.add("GeometryNodeMeshLine", 4 * len(self._census.pieces)), pieces]
        else:
            parts = [_realized(nodes, pieces)]
        if self._census.own_mesh is None:
            parts.append(nodes.add("GeometryNodeGeometryToInstance", self._own_geometry(nodes)))
        return _joined(nodes, *parts)

    def _own_geometry(self, nodes: graph.Graph) -> NodeSocket:
        """What stays as it is, such as an emitter. The input of a preview may hold the pieces of an earlier bake."""
        own = nodes.add("GeometryNodeDeleteGeometry", nodes.input, domain="INSTANCE")
        own = nodes.add("GeometryNodeDeleteGeometry", own, _is_piece(nodes))
        if not instancing.needs_double(self.target.get()):
            return own
        index, count = nodes.add("GeometryNodeInputIndex"), self._census.own_vertices  # A double's instances follow it.
        return nodes.add(
            "GeometryNodeDeleteGeometry", own, nodes.add("ShaderNodeMath", index, count - 0.5, operation="GREATER_THAN")
        )

    def _stored(self, purpose: str) -> tuple[Object, Object]:
        """Two objects in no scene: one shows each shape as an instance, and one has a vertex for each piece."""
        census, shapes, table = self._census, columns.new_proxy(), columns.new_proxy()
        labels = {shape.source: np.zeros(len(shape.source.positions), np.int32) for shape in census.shapes}
        for number, shape in enumerate(census.shapes):
            labels[shape.source][shape.rows] = number
        mesh = MeshCopy.joined(list(labels))
        added = {_SHAPE: Attribute("POINT", "INT", np.concatenate(list(labels.values())))}
        added |= {} if REST in mesh.attributes else {REST: mesh.attributes["position"]}
        replace(mesh, attributes=mesh.attributes | added).fill(mesh_data(shapes))
        nodes = graph.Graph(purpose)  # On the stored object it is evaluated once, and not at every frame.
        split = nodes.add("GeometryNodeSplitToInstances", nodes.input, None, _int(nodes, _SHAPE))
        modifier_stack.add_nodes(shapes, nodes.close(split))
        meshes.fill(mesh_data(table), np.zeros((len(census.pieces), 3)))
        write_attributes(mesh_data(table), self._table())
        return shapes, table

    def _table(self) -> dict[str, Attribute]:
        census, pieces = self._census, self._census.pieces
        numbers = {shape: number for number, shape in enumerate(census.shapes)}
        own = {
            "id": ("INT", range(len(pieces))),  # Motion blur finds an instance again by this.
            PIECE: ("INT", range(1, len(pieces) + 1)),
            BIRTH: ("FLOAT", [piece.shown for piece in pieces]),
            DEATH: ("FLOAT", [min(piece.gone, _NEVER) for piece in pieces]),
            _SHAPE: ("INT", [numbers[piece.shape] for piece in pieces]),
            _MIRRORED: ("BOOLEAN", [(np.linalg.det(piece.matrix) < 0) != census.is_mirrored for piece in pieces]),
        }
        table = joined_attributes([piece.attributes for piece in pieces], [{"POINT": 1}] * len(pieces))
        return table | {name: Attribute("POINT", kind, np.array(values)) for name, (kind, values) in own.items()}

    def _shown(self, nodes: graph.Graph, moved: NodeSocket, frame: NodeSocket, source: NodeSocket | None) -> NodeSocket:
        """`moved` is `_at_rest` with its vertices at `positions`, and `source` has their attributes."""
        components = nodes.node("GeometryNodeSeparateComponents", moved)
        mesh, instances = components.outputs["Mesh"], components.outputs["Instances"]
        sorting = nodes.node("GeometryNodeSeparateGeometry", instances, _is_piece(nodes), domain="INSTANCE")
        # A piece comes and goes halfway between frames, where the shutter is closed.
        early, late = (
            nodes.add(
                "ShaderNodeMath", nodes.add("ShaderNodeMath", frame, 0.5), nodes.attribute(name), operation="LESS_THAN"
            )
            for name in (BIRTH, DEATH)
        )
        absent = nodes.add("FunctionNodeBooleanMath", late, early, operation="IMPLY")
        is_rendered: Value = False
        if self._is_rigid:
            pieces = nodes.add("GeometryNodeSetInstanceTransform", sorting.outputs[0], None, _matrix(nodes, mesh))
            present = nodes.add("GeometryNodeDeleteGeometry", pieces, absent, domain="INSTANCE")
            whole = _realized(nodes, pieces)
        else:
            whole = self._placed(nodes, mesh, source)
            present = nodes.add("GeometryNodeDeleteGeometry", whole, absent)
            # A renderer cannot blur a mesh whose vertex count changes while the shutter is open.
            is_rendered = nodes.add("FunctionNodeBooleanMath", nodes.add("GeometryNodeIsViewport"), operation="NOT")
        keeps_count = nodes.add("FunctionNodeBooleanMath", False, is_rendered, operation="OR", name=KEEP_COUNT_NODE)
        collapsed = nodes.add("GeometryNodeSetPosition", whole, absent, _centre(nodes))
        shown = nodes.add("GeometryNodeSwitch", keeps_count, present, collapsed, input_type="GEOMETRY")
        for name in (_SHAPE, _MIRRORED):
            shown = nodes.add("GeometryNodeRemoveAttribute", shown, named={"Name": name})
        return _joined(nodes, shown, nodes.add("GeometryNodeRealizeInstances", sorting.outputs[1]))

    def _placed(self, nodes: graph.Graph, mesh: NodeSocket, source: NodeSocket | None) -> NodeSocket:
        local = nodes.add("FunctionNodeTransformPoint", nodes.add("GeometryNodeInputPosition"), nodes.world_to_object())
        return self._with_attributes(nodes, nodes.add("GeometryNodeSetPosition", mesh, None, local), source)


def _int(nodes: graph.Graph, name: str) -> NodeSocket:
    return nodes.add("GeometryNodeInputNamedAttribute", name, data_type="INT")


def _is_piece(nodes: graph.Graph) -> NodeSocket:
    return nodes.add("ShaderNodeMath", _int(nodes, PIECE), 0.5, operation="GREATER_THAN")


def _joined(nodes: graph.Graph, *parts: NodeSocket) -> NodeSocket:
    join = nodes.node("GeometryNodeJoinGeometry")
    for part in reversed(parts):  # The last link is the first.
        nodes.connect(join.inputs[0], part)
    return join.outputs[0]


def _realized(nodes: graph.Graph, pieces: NodeSocket) -> NodeSocket:
    mesh = nodes.add("GeometryNodeRealizeInstances", pieces)
    return nodes.add("GeometryNodeFlipFaces", mesh, nodes.attribute(_MIRRORED))


def _matrix(nodes: graph.Graph, mesh: NodeSocket) -> NodeSocket:
    """The field of each piece's matrix in the object's space, from four vertices of `mesh` for each."""
    entries: list[Value] = []
    position, piece = nodes.add("GeometryNodeInputPosition"), _int(nodes, PIECE)
    for column in range(4):
        row = nodes.add("ShaderNodeMath", piece, 4, column - 4, operation="MULTIPLY_ADD")
        vector = nodes.add("GeometryNodeSampleIndex", mesh, position, row, data_type="FLOAT_VECTOR")
        entries += [*nodes.node("ShaderNodeSeparateXYZ", vector).outputs, float(column == 3)]
    in_world = nodes.add("FunctionNodeCombineMatrix", *entries)
    return nodes.add("FunctionNodeMatrixMultiply", nodes.world_to_object(), in_world)


def _centre(nodes: graph.Graph) -> NodeSocket:
    """The field of the mean of each piece's vertices."""
    total, count = (
        nodes.node("GeometryNodeAccumulateField", value, _int(nodes, PIECE), data_type="FLOAT_VECTOR").outputs["Total"]
        for value in (nodes.add("GeometryNodeInputPosition"), (1, 1, 1))
    )
    return nodes.add("ShaderNodeVectorMath", total, count, operation="DIVIDE")
