"""Replaces an object's geometry with points or a mesh that changes: one PLY file a frame."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import bpy
import numpy as np
from bpy.types import Depsgraph, Material, NodeSocket, Object

from ...solvers.core.checks import Array
from ...solvers.core.steps import Steps, finished
from ..cache import paths, ply
from ..core import compat, modifier_stack
from ..core.rna import present
from . import columns, fallback, graph
from .base import Output, Slot

_PLACEHOLDER = "placeholder"
_NO_VERTICES_NODE = "No Vertices"
_NO_STAND_INS_NODE = "No Stand-ins"
_UNIT_DIAGONAL = (3**-0.5,) * 3
_ASKEW = (0.48, 0.6, 0.64)  # A unit vector along which nobody stretches an object.
_LEAST_STRETCH = 1e-3


@dataclass(frozen=True)
class Geometry:
    """(n, 3) points in m and velocities in m/s, where n may be 0; (t, 3) outward triangles, or None for points.

    `attributes` have up to three numbers each, and the same names at every frame. "radius" is in m, and "speed" in m/s.
    """

    points: Array
    velocities: Array
    triangles: Array | None = None
    attributes: dict[str, Array] = field(default_factory=dict)


class Sequence(Output):
    """`read` gives the present frame's geometry, at once or in steps.

    `material` is called when the nodes are made. By default the geometry has the object's first material.
    """

    def __init__(
        self,
        obj: Object,
        read: Callable[[], Geometry | Steps[Geometry]],
        *,
        material: Callable[[], Material | None] | None = None,
    ) -> None:
        super().__init__(obj)
        self.read = read
        self._ahead: Geometry | None = None
        self._material = material
        self._layout: tuple[bool, dict[str, str]] | None = None

    def reading(self) -> Iterator[None]:
        self._ahead = yield from self._geometry()
        yield

    def _geometry(self) -> Steps[Geometry]:
        geometry = self.read()
        return geometry if isinstance(geometry, Geometry) else (yield from geometry)

    def write(self, slot: Slot, index: int) -> None:
        table, triangles = self._sample(slot.scale)
        if not len(table["x"]):  # Blender logs an error for every file with no vertices.
            table = dict.fromkeys((*columns.POSITION, _PLACEHOLDER), np.ones(1))
        ply.write(slot.frame_path(index, ".ply"), table, triangles)

    def attach(self, slot: Slot) -> None:
        nodes = graph.Graph(modifier_stack.RESULT)
        files = nodes.files(slot, paths.blender_path(slot.folder))
        self._add(nodes, nodes.add("GeometryNodeDeleteGeometry", files, nodes.attribute(_PLACEHOLDER)))
        if not compat.HAS_IMPORT_PLY:
            fallback.prepare(self.target.get().users_scene[0])

    def finish(self, slot: Slot) -> None:
        graph.hold_last_frame(self.target.get(), slot.frames)

    def preview(self, scale: float) -> None:
        sample = self._sample(scale)
        proxy = self._preview_proxy()
        if proxy is None:
            nodes, proxy = graph.Graph(modifier_stack.PREVIEW), columns.new_proxy()
            self._add(nodes, nodes.proxy(proxy))
        columns.fill_proxy(proxy, *sample)

    def _preview_proxy(self) -> Object | None:
        return graph.preview_proxy(self.target.get())

    def _sample(self, scale: float) -> tuple[dict[str, Array], Array | None]:
        geometry, self._ahead = self._ahead or finished(self._geometry()), None
        points, attributes = geometry.points, {"velocity": geometry.velocities} | geometry.attributes
        if scale != 1:
            points = points / scale
            attributes |= {
                name: attributes[name] / scale for name in ("velocity", "radius", "speed") if name in attributes
            }
        self._layout = geometry.triangles is not None, columns.data_types(attributes)
        return columns.split(
            points, {columns.stem(name): each for name, each in attributes.items()}
        ), geometry.triangles

    def _add(self, nodes: graph.Graph, geometry: NodeSocket) -> None:
        if self._layout is None:
            self._sample(1.0)
        is_mesh, data_types = self._layout or (False, {})
        inverse = nodes.world_to_object()
        local = nodes.add("FunctionNodeTransformPoint", nodes.add("GeometryNodeInputPosition"), inverse)
        geometry = nodes.add("GeometryNodeSetPosition", geometry, None, local)
        for name, data_type in data_types.items():
            if name == "velocity":
                value = nodes.add("FunctionNodeTransformDirection", nodes.attribute(name, data_type), inverse)
                geometry = nodes.store(geometry, name, value, data_type)
            else:
                geometry = _from_columns(nodes, geometry, name, data_type, is_mesh=is_mesh)
        self._show(nodes, geometry, inverse, is_mesh=is_mesh)

    def _show(self, nodes: graph.Graph, geometry: NodeSocket, inverse: NodeSocket, *, is_mesh: bool) -> None:
        """Finish the nodes, and put them on the object. `geometry` is a mesh in its space, which `inverse` leads to."""
        obj = self.target.get()
        geometry = _as_surface(nodes, geometry, obj) if is_mesh else _as_points(nodes, geometry, inverse)
        material = self._material() if self._material else next((slot.material for slot in obj.material_slots), None)
        geometry = nodes.add("GeometryNodeSetMaterial", geometry, None, material)
        if not is_mesh:
            geometry = _kept_round(nodes, geometry, inverse)
        modifier_stack.add_nodes(obj, nodes.close(geometry))


def _from_columns(nodes: graph.Graph, geometry: NodeSocket, name: str, data_type: str, *, is_mesh: bool) -> NodeSocket:
    """Put an attribute in the place of its columns."""
    if data_type == "FLOAT_COLOR":  # Importing has made it.
        return nodes.store(geometry, columns.HAS_COLOR, 1.0, "FLOAT")
    stem = columns.stem(name)
    if data_type != "FLOAT" or stem != name:
        domain = "CORNER" if is_mesh and name == columns.UV_MAP else "POINT"  # Only there is it a UV map.
        geometry = nodes.store(geometry, name, nodes.attribute(stem, data_type), data_type, domain)
    for column in columns.names_of_type(stem, data_type):
        if column != name:
            geometry = nodes.add("GeometryNodeRemoveAttribute", geometry, named={"Name": column})
    return geometry


def _as_surface(nodes: graph.Graph, mesh: NodeSocket, obj: Object) -> NodeSocket:
    obj.users_scene[0].view_layers[0].update()
    if obj.matrix_world.is_negative:
        mesh = nodes.add("GeometryNodeFlipFaces", mesh)
    return nodes.add("GeometryNodeSetShadeSmooth", mesh)


def as_cloud(nodes: graph.Graph, mesh: NodeSocket, inverse: NodeSocket) -> NodeSocket:
    """A point cloud of the vertices, whose "radius" is in world space."""
    length = radius_scale(nodes, inverse)
    radius = nodes.add("ShaderNodeMath", nodes.attribute("radius"), length, operation="MULTIPLY")
    return nodes.add("GeometryNodeMeshToPoints", mesh, named={"Radius": radius})


def _as_points(nodes: graph.Graph, mesh: NodeSocket, inverse: NodeSocket) -> NodeSocket:
    points = as_cloud(nodes, mesh, inverse)
    # Alembic and USD export drop a mesh object's point cloud, but keep loose vertices, which no renderer shows.
    viewport = nodes.add("GeometryNodeIsViewport")
    hidden = nodes.add("FunctionNodeBooleanMath", viewport, False, operation="OR", name=_NO_VERTICES_NODE)
    vertices = nodes.add("GeometryNodeSwitch", hidden, mesh, input_type="GEOMETRY")
    join = nodes.node("GeometryNodeJoinGeometry", points)
    nodes.connect(join.inputs[0], vertices)
    return join.outputs[0]


def radius_scale(nodes: graph.Graph, inverse: NodeSocket) -> NodeSocket:
    """A point's radius in the object's space, over that in the world."""
    unit = nodes.add("FunctionNodeTransformDirection", _UNIT_DIAGONAL, inverse)
    return nodes.add("ShaderNodeVectorMath", unit, operation="LENGTH")


def is_stretched(nodes: graph.Graph, inverse: NodeSocket) -> NodeSocket:
    """Whether the object turns balls into ellipsoids. If it does not, Mᵀ M turns no vector."""
    there = nodes.add("FunctionNodeTransformDirection", _ASKEW, inverse)
    back = nodes.add("FunctionNodeTransformDirection", there, nodes.add("FunctionNodeTransposeMatrix", inverse))
    direction = nodes.add("ShaderNodeVectorMath", back, operation="NORMALIZE")
    turn = nodes.add("ShaderNodeVectorMath", direction, _ASKEW, operation="DISTANCE")
    return nodes.add("ShaderNodeMath", turn, _LEAST_STRETCH, operation="GREATER_THAN")


def as_instance(nodes: graph.Graph, cloud: NodeSocket, inverse: NodeSocket) -> NodeSocket:
    """An instance of a cloud that is in the object's space. It undoes that, so its values are the world's."""
    matrix = nodes.add("FunctionNodeInvertMatrix", inverse)
    position = nodes.add("FunctionNodeTransformPoint", nodes.add("GeometryNodeInputPosition"), matrix)
    cloud = nodes.add("GeometryNodeSetPosition", cloud, None, position)
    velocity = nodes.add("GeometryNodeInputNamedAttribute", "velocity", data_type="FLOAT_VECTOR")
    cloud = nodes.store(
        cloud, "velocity", nodes.add("FunctionNodeTransformDirection", velocity, matrix), "FLOAT_VECTOR"
    )
    radius = nodes.add("ShaderNodeMath", nodes.attribute("radius"), radius_scale(nodes, inverse), operation="DIVIDE")
    cloud = nodes.add("GeometryNodeSetPointRadius", cloud, named={"Radius": radius})
    instance = nodes.add("GeometryNodeGeometryToInstance", cloud)
    return nodes.add("GeometryNodeSetInstanceTransform", instance, named={"Transform": inverse})


def _kept_round(nodes: graph.Graph, geometry: NodeSocket, inverse: NodeSocket) -> NodeSocket:
    """A point cloud and a mesh, with the cloud `as_instance` if the object would stretch its points.

    Scripts read the object's own cloud, so outside a render its points stay as stand-ins of no size.
    """
    parts = nodes.node("GeometryNodeSeparateComponents", geometry, name=graph.ROUNDING_NODE).outputs
    cloud, in_render = (
        parts["Point Cloud"],
        nodes.add("FunctionNodeBooleanMath", nodes.add("GeometryNodeIsViewport"), operation="NOT"),
    )
    hidden = nodes.add("FunctionNodeBooleanMath", in_render, False, operation="OR", name=_NO_STAND_INS_NODE)
    stand_ins = nodes.add("GeometryNodeSetPointRadius", cloud, named={"Radius": 0})
    rounded = nodes.node("GeometryNodeJoinGeometry", as_instance(nodes, cloud, inverse))
    nodes.connect(rounded.inputs[0], nodes.add("GeometryNodeSwitch", hidden, stand_ins, input_type="GEOMETRY"))
    shown = nodes.add(
        "GeometryNodeSwitch", is_stretched(nodes, inverse), cloud, rounded.outputs[0], input_type="GEOMETRY"
    )
    join = nodes.node("GeometryNodeJoinGeometry", shown)
    nodes.connect(join.inputs[0], parts["Mesh"])
    return join.outputs[0]


def _guard_later_nodes(_: object, depsgraph: Depsgraph) -> None:
    """The user's own nodes would instance on loose vertices and stand-ins as well as points, so those are left out."""
    for update in depsgraph.updates:
        obj = present(update.id).original
        if isinstance(obj, bpy.types.Object) and obj.library is None and update.is_updated_geometry:
            later = [each for each in obj.modifiers[modifier_stack.boundary(obj) :] if each.type == "NODES"]
            groups = modifier_stack.node_groups(obj, modifier_stack.RESULT)
            wanted = not all(map(modifier_stack.purpose, later))
            names = _NO_VERTICES_NODE, _NO_STAND_INS_NODE
            for switch in [
                graph.input_of(each.nodes, name, 1) for each in groups for name in names if name in each.nodes
            ]:
                if switch.default_value != wanted and (wanted or switch.id_data.users == 1):  # A duplicate shares it.
                    switch.default_value = wanted


HANDLERS = {"depsgraph_update_post": _guard_later_nodes}
