"""Shows each particle as many finer grains. Nodes make them as the bake plays, so the cache holds none of them.

A grain's place in its particle and its size follow from the particle's `index` alone, so they never change. Those of
neighbouring particles mingle, or each would still show as a bead, and so they have to be held back from colliders.
"""

import math
from collections import defaultdict

from bpy.props import IntProperty
from bpy.types import Context, NodesModifier, NodeSocket, NodeTree, Object

from ...core import modifier_stack, registry
from ...core.rna import Settings, Value, has_custom, present
from ...outputs import graph, rewiring
from ...outputs.sequence import radius_scale
from ...scene import instances
from ..common.objects import object_of

EQUAL_VOLUME_RADIUS = (3 / 4 / math.pi) ** (1 / 3)
"""That of a ball with a particle's volume, in spacings."""
MOST_EACH = 1000
MOST_IN_RENDER, MOST_IN_VIEWPORT = 10_000_000, 1_000_000
"""For one object. Past these each particle shows fewer, down to one."""
RANDOM_ATTRIBUTE = "grain_random"
LOOSENESS_ATTRIBUTE = "looseness"
"""A powder's grains spread wider by this share: torn powder would show as equal puffs, and a print's floor as fuzz."""

_SPREAD = 0.9  # In spacings: how far a grain may lie from its particle.
_FULL_SPREAD_FROM = 50  # Fewer grains than this are large, and stay closer.
_MOST_COLLIDERS, _SAFE_SPREAD = 200, 0.4  # Among more, grains stay so close that none need be held back.
_RAY_LENGTH = 3.0  # In spreads. A grain can graze a surface that its ray meets only further on.
_SIZE_RANGE = 0.4  # Radii differ from the mean by up to this share.
# Steps that spread any number of points evenly over a cube: inverse powers of the root of x⁴ = x + 1 (Roberts 2018).
_EVEN_STEPS = tuple(1.2207440846**-power for power in (1, 2, 3))
_PREFIX, _SPACING = "Grains ", "pliant_spacing"
_LAST_NODE = _PREFIX + "Out"
_ROW = -1200.0, 200.0  # Its height in the node editor, and the width of each node in it.


def _on_change(settings: Settings, _context: Context) -> None:
    obj = object_of(settings)
    if not modifier_stack.is_internal(obj):
        for purpose in (modifier_stack.RESULT, modifier_stack.PREVIEW):
            for modifier in modifier_stack.with_purpose(obj, purpose):
                group = modifier_stack.node_group(modifier)
                if isinstance(modifier, NodesModifier) and group and group.library is None and _points_of(group):
                    _Grains(rewiring.own_group(modifier)).follow(settings)


def count_property(name: str, description: str, default: int) -> object:
    limits: dict[str, Value] = {"min": 1, "soft_max": 200, "max": MOST_EACH}
    return IntProperty(name=name, description=description, default=default, update=_on_change, options=set(), **limits)


def add_to(group: NodeTree, spacing: float, settings: Settings) -> None:
    """Give them to a new group that shows points `spacing` Blender units apart. Any other group is left alone."""
    if not has_custom(group, _SPACING) and _points_of(group):
        group[_SPACING] = spacing
        _Grains(group).follow(settings)


def _points_of(group: NodeTree) -> NodeSocket | None:
    return next((node.outputs[0] for node in group.nodes if node.type == "MESH_TO_POINTS"), None)


def _colliders_beside(obj: Object) -> list[Object]:
    found = []
    for scene in obj.users_scene:
        found += [each for each, role in registry.participants(scene) if role.is_collider]
        found += [empty for empty, _ in instances.instanced_colliders(scene)]
    return list(dict.fromkeys(found))


class _Grains(graph.Graph):
    """Adds nodes to a finished group that shows points, and takes them out again."""

    def __init__(self, group: NodeTree) -> None:
        self.group, self._depths = group, defaultdict(int)

    def follow(self, settings: Settings) -> None:
        nodes, points = self.group.nodes, present(_points_of(self.group))
        shown = nodes[_LAST_NODE].outputs[0] if _LAST_NODE in nodes else points
        if shown == points and settings.fine_grains == 1:
            return
        readers = [present(link.to_socket) for link in shown.links or ()]
        for link in shown.links or ():
            self.group.links.remove(link)
        for node in [node for node in nodes if node.name.startswith(_PREFIX)]:
            nodes.remove(node)
        before = set(nodes.keys())
        if settings.fine_grains > 1:
            count = self._count(points, settings.fine_grains, settings.viewport_grains)
            points = self._split(points, count, _colliders_beside(object_of(settings)))
        for reader in readers:
            self.group.links.new(points, reader)
        for place, node in enumerate([node for node in nodes if node.name not in before]):
            node.name, node.location = _PREFIX + node.name.removeprefix(_PREFIX), (place * _ROW[1], _ROW[0])

    def _count(self, points: NodeSocket, in_render: int, in_viewport: int) -> NodeSocket:
        """Of each particle's grains. Under the cap it is a fraction, so that it falls smoothly as an emitter pours."""
        is_viewport = self.add("GeometryNodeIsViewport")
        wanted, most = (
            self.add("GeometryNodeSwitch", is_viewport, *choices, input_type="FLOAT")
            for choices in ((in_render, min(in_viewport, in_render)), (MOST_IN_RENDER, MOST_IN_VIEWPORT))
        )
        particles = self.add("GeometryNodeAttributeDomainSize", points, component="POINTCLOUD")
        return self.add("ShaderNodeClamp", self._math("SUBTRACT", self._math("DIVIDE", most, particles), 1), 1, wanted)

    def _split(self, points: NodeSocket, count: NodeSocket, colliders: list[Object]) -> NodeSocket:
        named: dict[str, Value] = {"Amount": self._math("CEIL", count)}
        grains, number = self.node("GeometryNodeDuplicateElements", points, named=named, domain="POINT").outputs
        particle = self.add("GeometryNodeInputNamedAttribute", "index", data_type="INT")
        named = {"Min": -1, "Max": 1, "ID": particle, "Seed": self._math("ADD", number, 1)}
        grains = self.store(grains, RANDOM_ATTRIBUTE, self.add("FunctionNodeRandomValue", named=named), "FLOAT")
        radius = self._math("MULTIPLY", self.attribute("radius"), self._size(count, number))

        direction, depth = self._place_in_ball(particle, number)
        inverse, is_held_back = self.world_to_object(), len(colliders) <= _MOST_COLLIDERS
        room = self._math("SUBTRACT", 1, self._math("POWER", count, -1 / 3))  # A lone grain is the particle itself.
        loosened = self._math("MULTIPLY_ADD", self.attribute(LOOSENESS_ATTRIBUTE), _SPREAD, _SPREAD)
        widest = loosened if is_held_back else _SAFE_SPREAD
        spread = self.add("ShaderNodeMapRange", room, 0, 1 - _FULL_SPREAD_FROM ** (-1 / 3), 0, widest)
        farthest = self._vector("SCALE", direction, self._math("MULTIPLY", spread, self._spacing(inverse)))
        farthest = self.add("FunctionNodeTransformDirection", farthest, inverse)
        if colliders and is_held_back:
            depth = self._math("MULTIPLY", depth, self._clear_share(farthest, radius, inverse, colliders))
        grains = self.add("GeometryNodeSetPosition", grains, named={"Offset": self._vector("SCALE", farthest, depth)})
        return self.add("GeometryNodeSetPointRadius", grains, named={"Radius": radius}, name=_LAST_NODE)

    def _size(self, count: NodeSocket, number: NodeSocket) -> NodeSocket:
        """Over the particle's, whose volume its grains keep. The last of a fractional count has part of a share."""
        variety = self.add("ShaderNodeMapRange", count, 1, 2, 0, _SIZE_RANGE)
        mean_cube = self._math("MULTIPLY_ADD", variety, variety, 1)
        share = self._math("MINIMUM", self._math("SUBTRACT", count, number), 1)
        size = self._math("POWER", self._math("DIVIDE", share, self._math("MULTIPLY", count, mean_cube)), 1 / 3)
        return self._math("MULTIPLY", size, self._math("MULTIPLY_ADD", self.attribute(RANDOM_ATTRIBUTE), variety, 1))

    def _place_in_ball(self, particle: NodeSocket, number: NodeSocket) -> tuple[NodeSocket, NodeSocket]:
        """The direction from a particle to its grain of this number, and how far out that lies, from 0 to 1."""
        start = self.add("FunctionNodeRandomValue", named={"ID": particle}, data_type="FLOAT_VECTOR")
        in_cube = self._vector("FRACTION", self._vector("MULTIPLY_ADD", number, _EVEN_STEPS, start))
        around, up, out = self.node("ShaderNodeSeparateXYZ", in_cube).outputs
        tilt = self._math("ARCCOSINE", self._math("MULTIPLY_ADD", up, 2, -1))
        angles = self.add("ShaderNodeCombineXYZ", tilt, 0, self._math("MULTIPLY", around, math.tau))
        direction = self.add("FunctionNodeRotateVector", (0, 0, 1), self.add("FunctionNodeEulerToRotation", angles))
        return direction, self._math("POWER", out, 1 / 3)

    def _clear_share(
        self, offset: NodeSocket, radius: NodeSocket, inverse: NodeSocket, colliders: list[Object]
    ) -> NodeSocket:
        """Of an offset from the particle, that along which a grain of this radius stays clear of the colliders."""
        join = self.node("GeometryNodeJoinGeometry")
        for collider in colliders:
            info = self.node("GeometryNodeObjectInfo", collider, transform_space="RELATIVE")
            self.connect(join.inputs[0], info.outputs["Geometry"])
        length, direction = self._vector("LENGTH", offset), self._vector("NORMALIZE", offset)
        named = {"Ray Direction": direction, "Ray Length": self._math("MULTIPLY", length, _RAY_LENGTH)}
        surfaces = self.add("GeometryNodeRealizeInstances", join.outputs[0])
        hit = self.node("GeometryNodeRaycast", surfaces, named=named).outputs
        cosine = self._math("ABSOLUTE", self._vector("DOT_PRODUCT", hit["Hit Normal"], direction))
        # In the object's space a round grain is an ellipsoid, which reaches this far along the normal.
        normal = self.add(
            "FunctionNodeTransformDirection", hit["Hit Normal"], self.add("FunctionNodeTransposeMatrix", inverse)
        )
        in_world = self._math("DIVIDE", radius, radius_scale(self, inverse))
        reach = self._math("MULTIPLY", in_world, self._vector("LENGTH", normal))
        clear = self._math("SUBTRACT", hit["Hit Distance"], self._math("DIVIDE", reach, cosine))
        share = self.add("ShaderNodeClamp", self._math("DIVIDE", clear, length), 0, 1)
        return self.add("GeometryNodeSwitch", hit["Is Hit"], 1, share, input_type="FLOAT")

    def _spacing(self, inverse: NodeSocket) -> Value:
        """In the world's units. A bake that does not record it has the radius, which is in the object's."""
        if has_custom(self.group, _SPACING):
            return self.group[_SPACING]
        unit = self.add("FunctionNodeTransformDirection", (EQUAL_VOLUME_RADIUS / math.sqrt(3),) * 3, inverse)
        return self._math("DIVIDE", self.attribute("radius"), self._vector("LENGTH", unit))

    def _math(self, operation: str, *inputs: Value) -> NodeSocket:
        return self.add("ShaderNodeMath", *inputs, operation=operation)

    def _vector(self, operation: str, *inputs: Value) -> NodeSocket:
        return self.add("ShaderNodeVectorMath", *inputs, operation=operation)
