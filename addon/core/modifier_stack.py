"""Pliant's modifiers in an object's stack.

The modifiers above Pliant's shape the simulation's input, and those below it act on the result. Each of Pliant's has
a purpose: it plays the bake (RESULT), shows a live run (PREVIEW), adds detail (DETAIL) or colours by a measure (VIEW).
"""

from collections.abc import Iterable
from typing import Literal

import bpy
from bpy.types import ID, Mesh, MeshCacheModifier, Modifier, NodesModifier, NodeTree, Object

from .rna import dynamic, has_custom, present

MARK = "pliant_purpose"
"""The custom property that marks a data-block as Pliant's own, and holds its purpose."""
RESULT, PREVIEW, DETAIL, VIEW = "result", "preview", "detail", "view"
_CACHE_MODIFIER = "Pliant Cache"
# At the end of a stack these refine or use the finished shape, so they stay after the simulation.
_TRAILING = {"SUBSURF", "WEIGHTED_NORMAL", "EDGE_SPLIT", "COLLISION", "PARTICLE_SYSTEM"}


def is_internal(block: ID) -> bool:
    """Whether Pliant made the data-block for its own use."""
    return has_custom(block, MARK)


def node_group(modifier: Modifier) -> NodeTree | None:
    """That of a Geometry Nodes modifier; None for any other."""
    return modifier.node_group if isinstance(modifier, NodesModifier) else None


def purpose(modifier: Modifier) -> str | None:
    """RESULT, PREVIEW, DETAIL or VIEW for one of Pliant's modifiers, and None for the user's."""
    if modifier.type == "MESH_CACHE":
        return RESULT if modifier.name.startswith(_CACHE_MODIFIER) else None
    group = node_group(modifier)
    return group.get(MARK) if group else None


def with_purpose(obj: Object, wanted: str) -> list[Modifier]:
    """Pliant's modifiers of one purpose, in stack order."""
    return [modifier for modifier in obj.modifiers if purpose(modifier) == wanted]


def node_groups(obj: Object, wanted: str) -> list[NodeTree]:
    """The node groups of Pliant's modifiers of one purpose."""
    return [group for modifier in with_purpose(obj, wanted) if (group := node_group(modifier))]


def mesh_caches(obj: Object) -> list[MeshCacheModifier]:
    """The Mesh Cache modifiers that play the object's bake."""
    return [modifier for modifier in with_purpose(obj, RESULT) if isinstance(modifier, MeshCacheModifier)]


def boundary(obj: Object) -> int:
    """How many modifiers come before the simulation, and so shape its input."""
    modifiers = list(obj.modifiers)
    for index, modifier in enumerate(modifiers):
        if purpose(modifier) in (RESULT, PREVIEW):
            return index
    while modifiers and (modifiers[-1].type in _TRAILING or modifiers[-1].use_pin_to_last):
        modifiers.pop()
    return len(modifiers)


def triangle_estimate(obj: Object) -> int:
    """About how many triangles the simulation's input has, told without evaluating it. Only subdividing is foreseen."""
    if not isinstance(mesh := obj.data, Mesh):
        return 0
    before = obj.modifiers[: boundary(obj)] if obj.modifiers else []
    levels = sum(dynamic(each).levels for each in before if each.type in ("SUBSURF", "MULTIRES") and each.show_viewport)
    return int((len(mesh.loops) - 2 * len(mesh.polygons)) * 4**levels)


def _add(obj: Object, name: str, kind: Literal["MESH_CACHE", "NODES"], *, after_results: bool = True) -> Modifier:
    """A new modifier at the boundary, or below the modifiers that play the bake."""
    index = boundary(obj) + (len(with_purpose(obj, RESULT)) if after_results else 0)
    active = obj.modifiers.active
    modifier = present(obj.modifiers.new(name, kind))
    modifier.show_expanded = modifier.show_in_editmode = False
    obj.modifiers.move(obj.modifiers.find(modifier.name), index)
    if active is not None:
        obj.modifiers.active = active
    return modifier


def add_mesh_cache(obj: Object) -> MeshCacheModifier:
    modifier = _add(obj, _CACHE_MODIFIER, "MESH_CACHE")
    assert isinstance(modifier, MeshCacheModifier)
    return modifier


def add_nodes(obj: Object, group: NodeTree) -> NodesModifier:
    modifier = _add(obj, f"Pliant {group[MARK].title()}", "NODES", after_results=group[MARK] != DETAIL)
    assert isinstance(modifier, NodesModifier)
    modifier.node_group = group
    return modifier


def move_results(obj: Object, index: int) -> None:
    """Move the modifiers that play the bake to `index` in the stack."""
    names = [modifier.name for modifier in with_purpose(obj, RESULT)]
    places = list(enumerate(names, index))
    for place, name in reversed(places) if index > boundary(obj) else places:
        obj.modifiers.move(obj.modifiers.find(name), place)


def remove(obj: Object, wanted: str) -> None:
    """Remove Pliant's modifiers of one purpose, with the node groups and proxies that only they used."""
    remove_from_all([obj], wanted)


def remove_from_all(objects: Iterable[Object], wanted: str) -> None:
    """`remove` for many objects, in one pass over the file."""
    groups = set()
    for obj in objects:
        for modifier in with_purpose(obj, wanted):
            groups.add(node_group(modifier))
            obj.modifiers.remove(modifier)
    if unused := [group for group in groups if group is not None and not group.users]:
        nodes = [node for group in unused for node in group.nodes if node.type == "OBJECT_INFO"]
        sources = [dynamic(node.inputs["Object"]).default_value for node in nodes]
        proxies = [source for source in sources if source is not None and is_internal(source)]
        bpy.data.batch_remove([*unused, *proxies, *(proxy.data for proxy in proxies)])
