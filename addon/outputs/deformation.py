"""Moves the vertices of the user's own mesh: a PC2 file through Mesh Cache."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bpy.types import NodeSocket, NodeTree, Object

from ...solvers.core.checks import Array
from ..cache import paths, ply
from ..core import compat, modifier_stack
from ..scene import geometry
from ..scene.staging import copies
from . import columns, fallback, graph
from .base import Output, Slot

_FITS_NODE = "Fits"
KEEP_COUNT_NODE = "Keep Vertices"
"""In a result whose vertices come and go: the node whose first input has it show one mesh with all of them."""
PIECE = "piece"
"""The attribute that numbers the bodies of such a result from 1. The object's own mesh has 0."""


class Deformation(Output):
    """`positions` gives (n, 3) in metres, one for each of `stage.vertices(obj)`.

    `attributes` may be added to until the first frame. Each gives (n,) or (n, 3), which becomes a named attribute.
    """

    moves_input = True
    """False for one that brings its own vertices, so that the object's may change."""

    def __init__(self, obj: Object, positions: Callable[[], Array]) -> None:
        super().__init__(obj)
        self.positions = positions
        self.attributes: dict[str, Callable[[], Array]] = {}

    def write(self, slot: Slot, index: int) -> None:
        points = self.positions() / slot.scale
        if self.attributes:
            ply.write(slot.frame_path(index, ".ply"), columns.split(points, self._values()))
        self.keep(".pc2", index, points)

    def attach(self, slot: Slot) -> None:
        obj = self.target.get()
        if copies.realizes(obj):
            modifier_stack.add_nodes(obj, geometry.realizing_nodes(modifier_stack.RESULT, mesh_only=True))
        reader = modifier_stack.add_mesh_cache(obj)
        reader.cache_format, reader.frame_start = "PC2", slot.first_frame
        reader.filepath = paths.blender_path(slot.path(".pc2"))
        modifier_stack.add_nodes(obj, self._result_group(slot))
        if self.attributes and not compat.HAS_IMPORT_PLY:
            fallback.prepare(obj.users_scene[0])

    def finish(self, slot: Slot) -> None:
        graph.hold_last_frame(self.target.get(), slot.frames)
        modifier_stack.host(self.target.get()).update_tag(refresh={"DATA"})

    def preview(self, scale: float) -> None:
        obj = self.target.get()
        proxy = graph.preview_proxy(obj)
        if proxy is None:
            nodes, proxy = graph.Graph(modifier_stack.PREVIEW), columns.new_proxy()
            source = nodes.proxy(proxy)
            position = sampled(nodes, source, nodes.add("GeometryNodeInputPosition"), "FLOAT_VECTOR")
            if copies.realizes(obj):
                real = nodes.add("GeometryNodeRealizeInstances", nodes.input)
                nodes.input = nodes.add("GeometryNodeSeparateComponents", real)
            modifier_stack.add_nodes(obj, self._close(nodes, position, source))
        columns.fill_proxy(proxy, columns.split(self.positions() / scale, self._values()))

    def _result_group(self, slot: Slot) -> NodeTree:
        """Each edit of a node group costs a pass over the file, so like outputs copy one."""
        kind = (Deformation, *columns.data_types(self._values()).items())
        if kind in slot.templates and compat.HAS_IMPORT_PLY:
            group: NodeTree = slot.templates[kind].copy()
            graph.input_of(group.nodes, _FITS_NODE, 1).default_value = len(self.positions())
            if self.attributes:
                graph.string_node(group.nodes, graph.STEM_NODE).string = slot.stem
            return group
        nodes = graph.Graph(modifier_stack.RESULT)
        source = nodes.files(slot, paths.blender_path(slot.folder)) if self.attributes else None
        group = slot.templates[kind] = self._close(nodes, nodes.add("GeometryNodeInputPosition"), source)
        return group

    def _values(self) -> dict[str, Array]:
        return {name: read() for name, read in self.attributes.items()}

    def _close(self, nodes: graph.Graph, position: NodeSocket, source: NodeSocket | None) -> NodeTree:
        """Finish the group: set the world-space `position` in object space, and store the attributes of `source`."""
        local = nodes.add("FunctionNodeTransformPoint", position, nodes.world_to_object())
        # On a mesh that has been edited since, Mesh Cache does nothing, and what is already local must stay put.
        count = nodes.add("GeometryNodeAttributeDomainSize", nodes.input)
        fits = nodes.add("ShaderNodeMath", count, len(self.positions()), 0.5, name=_FITS_NODE, operation="COMPARE")
        shaped = nodes.add("GeometryNodeSetPosition", nodes.input, fits, local)
        return nodes.close(self._with_attributes(nodes, shaped, source))

    def _with_attributes(self, nodes: graph.Graph, shaped: NodeSocket, source: NodeSocket | None) -> NodeSocket:
        for name, data_type in columns.data_types(self._values()).items():
            value = sampled(nodes, source, nodes.attribute(name, data_type), data_type)
            shaped = nodes.store(shaped, name, value, data_type)
        return shaped


def groups_with_pieces(obj: Object) -> list[NodeTree]:
    """The node groups of the object's result that show bodies which come and go."""
    return [group for group in modifier_stack.node_groups(obj, modifier_stack.RESULT) if KEEP_COUNT_NODE in group.nodes]


@contextmanager
def keeping_vertices(obj: Object) -> Iterator[None]:
    """Within it, the object's result has the same vertices at every frame."""
    switches = [graph.input_of(group.nodes, KEEP_COUNT_NODE, 0) for group in groups_with_pieces(obj)]
    for switch in switches:
        switch.default_value = True
    try:
        yield
    finally:
        for switch in switches:
            switch.default_value = False


def sampled(nodes: graph.Graph, source: NodeSocket | None, field: NodeSocket, data_type: str) -> NodeSocket:
    """The field of the value that `source` has at the same index."""
    index = nodes.add("GeometryNodeInputIndex")
    return nodes.add("GeometryNodeSampleIndex", source, field, index, data_type=data_type)
