"""Makes finished playback of any kind follow a `clock`, or the scene's own time again.

It works on what the outputs left in the file, so it needs no run, and serves the bakes of every release.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Literal

from bpy.types import ID, MeshCacheModifier, NodesModifier, NodeSocket, NodeTree, Object

from ..core import modifier_stack
from ..core.rna import dynamic, present
from . import clock as clocks
from . import columns, graph, poses, volume

_PREFIX = "Retime "
_CLOCK_NODE, _AXES_NODE, _FIRST_NODE, _LAST_NODE = (_PREFIX + name for name in ("Clock", "Axes", "In", "Out"))
_ROW = 600.0, 200.0  # Its height in the node editor, and the width of each node in it.


def follow(wanted: Mapping[Object, Object | None]) -> None:
    """Have each object's playback follow its clock. What objects with different clocks share is copied first."""
    decided: dict[ID, Object | None] = {}
    for obj, clock in wanted.items():
        readers = modifier_stack.mesh_caches(obj)
        _follow_with_mesh_caches(obj, [reader for reader in readers if reader.id_data == obj], clock)
        for modifier in modifier_stack.with_purpose(obj, modifier_stack.RESULT):
            if isinstance(modifier, NodesModifier) and _reads_time(group := present(modifier.node_group)):
                if decided.setdefault(group, clock) != clock:
                    group = own_group(modifier)
                _follow_with_nodes(group, clock, advances=not readers)
        if (smoke := volume.volume_of(obj)) is not None:
            if decided.setdefault(volume.volume_data(smoke), clock) != clock:
                smoke.data = volume.volume_data(smoke).copy()
            volume.follow(volume.volume_data(smoke), clock)
    poses.follow(wanted)


def own_group(modifier: NodesModifier) -> NodeTree:
    """The modifier's node group, made single-user: a duplicate, perhaps in another scene, shares it."""
    group = present(modifier.node_group)
    if group.users > 1:
        group = modifier.node_group = present(group.copy())
        if graph.PROXY_NODE in group.nodes and graph.FOLDER_NODE in group.nodes:
            graph.input_of(group.nodes, graph.PROXY_NODE, "Object").default_value = columns.new_proxy()
    return group


def clock_of(group: NodeTree) -> Object | None:
    """The clock that a group of playback nodes follows."""
    return graph.input_of(group.nodes, _CLOCK_NODE, "Object").default_value if _CLOCK_NODE in group.nodes else None


def shows_velocity(obj: Object) -> bool:
    """Whether its playback has a `velocity`, which renderers blur by: that of points, a liquid or smoke."""
    groups = modifier_stack.node_groups(obj, modifier_stack.RESULT)
    return volume.volume_of(obj) is not None or any(map(_stores_velocity, groups))


def _stores_velocity(group: NodeTree) -> bool:
    names = (dynamic(node.inputs["Name"]).default_value for node in group.nodes if node.type == "STORE_NAMED_ATTRIBUTE")
    return graph.RANGE_NODE in group.nodes and "velocity" in names


def _follow_with_mesh_caches(obj: Object, readers: list[MeshCacheModifier], clock: Object | None) -> None:
    starts = {reader.path_from_id("eval_frame"): reader.frame_start for reader in readers}
    mode: Literal["SCENE", "CUSTOM"] = "SCENE" if clock is None else "CUSTOM"
    for reader in readers:
        if reader.play_mode != mode:
            reader.play_mode = mode
    clocks.key_in_strip(obj, clock if obj.override_library else None, starts)
    # In older Blenders a driver outlives its modifier.
    driven = [curve.data_path for curve in obj.animation_data.drivers] if obj.animation_data else []
    for path in driven:
        if clock is None or path not in starts:
            clocks.release(obj, path)
    for path, start in starts.items() if clock is not None and not obj.override_library else ():
        if clocks.followed_by(obj, path) != clock:
            clocks.drive(obj, path, present(clock), f"bake_frame - {start}")


def _reads_time(group: NodeTree) -> bool:
    return group.library is None and any(node.type == "INPUT_SCENE_TIME" for node in group.nodes)


def _follow_with_nodes(group: NodeTree, clock: Object | None, *, advances: bool) -> None:
    if _CLOCK_NODE not in group.nodes:
        if clock is not None:
            _Retiming(group).connect_clock(clock, advances=advances)
    elif clock is None:
        _Retiming(group).remove_clock()
    elif clock_of(group) != clock:
        graph.input_of(group.nodes, _CLOCK_NODE, "Object").default_value = clock


class _Retiming(graph.Graph):
    """Adds nodes to a finished group, and takes them out again."""

    def __init__(self, group: NodeTree) -> None:
        self.group, self._depths = group, defaultdict(int)
        self._frames = [node.outputs["Frame"] for node in group.nodes if node.type == "INPUT_SCENE_TIME"]
        output = next(node for node in group.nodes if node.type == "GROUP_OUTPUT")
        last = group.nodes.get(graph.OWN_RESULT_NODE) or group.nodes.get(graph.ROUNDING_NODE) or output
        self._result = last.inputs[0]

    def connect_clock(self, clock: Object, *, advances: bool) -> None:
        nodes, before = self.group.nodes, set(self.group.nodes.keys())
        location = self.node("GeometryNodeObjectInfo", clock, name=_CLOCK_NODE).outputs["Location"]
        frame, speed, seconds = self.node("ShaderNodeSeparateXYZ", location, name=_AXES_NODE).outputs
        for socket in self._frames:
            self._move_links(socket, frame)
        if _stores_velocity(self.group):
            self._retime_velocity(speed, seconds if advances else None)
        for place, node in enumerate([node for node in nodes if node.name not in before]):
            node.name, node.location = _PREFIX + node.name.removeprefix(_PREFIX), (place * _ROW[1], _ROW[0])

    def remove_clock(self) -> None:
        nodes = self.group.nodes
        self._move_links(nodes[_AXES_NODE].outputs[0], self._frames[0])
        if _LAST_NODE in nodes:
            self._move_links(nodes[_LAST_NODE].outputs[0], _source_of(nodes[_FIRST_NODE].inputs[0]))
        for node in [node for node in nodes if node.name.startswith(_PREFIX)]:
            nodes.remove(node)

    def _retime_velocity(self, speed: NodeSocket, seconds: NodeSocket | None) -> None:
        """Carry points from the nearest sample along their velocity, and scale that for motion blur.

        Two samples cannot be blended, since their points differ. Under a steady force this meets the next halfway.
        """
        nodes = self.group.nodes
        wanted, sample = nodes[graph.SAMPLE_NODE].outputs[0], nodes[graph.RANGE_NODE].outputs[0]
        velocity, shift = self.add("GeometryNodeInputNamedAttribute", "velocity", data_type="FLOAT_VECTOR"), None
        if seconds is not None:
            nearest = self.add("ShaderNodeMath", sample, operation="ROUND")
            frames = self.add("ShaderNodeMath", sample, nearest, operation="SUBTRACT")
            shift = self._scaled(velocity, self.add("ShaderNodeMath", frames, seconds, operation="MULTIPLY"))
        moved = self.add("GeometryNodeSetPosition", _source_of(self._result), named={"Offset": shift}, name=_FIRST_NODE)
        is_running = self.add("ShaderNodeMath", wanted, sample, 1e-3, operation="COMPARE")
        factor = self.add("ShaderNodeMath", speed, is_running, operation="MULTIPLY")
        stored = self.store(moved, "velocity", self._scaled(velocity, factor), "FLOAT_VECTOR")
        self.connect(self._result, stored)
        present(stored.node).name = _LAST_NODE

    def _scaled(self, vector: NodeSocket, factor: NodeSocket) -> NodeSocket:
        return self.add("ShaderNodeVectorMath", vector, factor, operation="SCALE")

    def _move_links(self, old: NodeSocket, new: NodeSocket) -> None:
        for target in [present(link.to_socket) for link in old.links or ()]:
            self.group.links.new(new, target)


def _source_of(socket: NodeSocket) -> NodeSocket:
    return present(present(socket.links)[0].from_socket)
