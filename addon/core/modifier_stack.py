"""Pliant's modifiers in an object's stack.

The modifiers above Pliant's shape the simulation's input, and those below it act on the result. Each of Pliant's has
a purpose: it plays the bake (RESULT), shows a live run (PREVIEW), adds detail (DETAIL) or colours by a measure (VIEW).
Those that show results go on the object's `host`, which is its double if it has one (see `outputs/doubles.py`).
"""

from collections.abc import Iterable
from typing import Literal

import bpy
from bpy.types import ID, Mesh, MeshCacheModifier, Modifier, NodesModifier, NodeTree, Object

from . import hiding
from .rna import dynamic, has_custom, present

MARK = "pliant_purpose"
"""The custom property that marks a data-block as Pliant's own, and holds its purpose."""
RESULT, PREVIEW, DETAIL, VIEW = "result", "preview", "detail", "view"
_CACHE_MODIFIER = "Pliant Cache"
_DOUBLE = "double"
_ITS_DOUBLE, _HIDDEN_BEFORE, _ITS_VIEW = "pliant_double", "pliant_hidden", "pliant_view"  # Custom properties.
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


def takes_modifiers(obj: Object) -> bool:
    """Whether it can take Pliant's. A NURBS surface takes others, but no Geometry Nodes."""
    return obj.type not in ("META", "EMPTY", "SURFACE")


def host(obj: Object) -> Object:
    """The object that shows this one's results: its double, or else itself. A duplicate names a double not its own."""
    double: Object | None = obj.get(_ITS_DOUBLE)
    return double if double is not None and original_of(double) == obj else obj


def original_of(obj: Object) -> Object | None:
    """The object that this one is the double of, if any."""
    return getattr(obj.constraints[0], "target", None) if obj.get(MARK) == _DOUBLE and obj.constraints else None


def hand_over(obj: Object, double: Object) -> None:
    """Hide an object, and make `double`, whose first constraint follows it, its host."""
    if not has_custom(obj, _HIDDEN_BEFORE):
        obj[_HIDDEN_BEFORE] = {"viewport": obj.hide_viewport, "render": obj.hide_render}
    view = next(iter(node_groups(obj, VIEW)), obj.get(_ITS_VIEW))
    double[MARK], double.hide_render, obj[_ITS_DOUBLE] = _DOUBLE, bool(obj[_HIDDEN_BEFORE]["render"]), double
    hiding.hide(obj, double=double)
    if view is not None:
        add_view(double, view)


def forget_double(obj: Object) -> None:
    for name in (_ITS_DOUBLE, _HIDDEN_BEFORE):
        obj.pop(name, None)


def remove_idle_doubles(objects: Iterable[Object]) -> None:
    """Delete those doubles of the objects that show no results any more, and show the objects again."""
    idle = []
    for obj in objects:
        if has_custom(obj, _HIDDEN_BEFORE) and obj.library is None:
            is_posed = any(each.name.startswith(("Pliant Result", "Pliant Preview")) for each in obj.constraints)
            if not (is_posed or with_purpose(obj, RESULT) or with_purpose(obj, PREVIEW)):
                if (double := host(obj)) != obj:
                    hiding.drop_cue(double)
                    idle += [double, double.data]
                before = obj[_HIDDEN_BEFORE]
                hiding.show(obj, hide_viewport=bool(before["viewport"]), hide_render=bool(before["render"]))
                hiding.show_kin(obj, in_viewports=True)
                forget_double(obj)
    if idle:
        bpy.data.batch_remove(idle)


def with_purpose(obj: Object, wanted: str) -> list[Modifier]:
    """Pliant's modifiers of one purpose, in stack order: the object's own, and then its double's."""
    owners = dict.fromkeys([obj, host(obj)])
    return [modifier for owner in owners for modifier in owner.modifiers if purpose(modifier) == wanted]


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
    modifier = _add(host(obj), _CACHE_MODIFIER, "MESH_CACHE")
    assert isinstance(modifier, MeshCacheModifier)
    return modifier


def add_nodes(obj: Object, group: NodeTree) -> NodesModifier:
    is_input = group[MARK] == DETAIL
    modifier = _add(
        obj if is_input else host(obj), f"Pliant {group[MARK].title()}", "NODES", after_results=not is_input
    )
    assert isinstance(modifier, NodesModifier)
    modifier.node_group = group
    return modifier


def add_view(obj: Object, group: NodeTree) -> None:
    """Put a VIEW modifier last on the object, and on its double, which takes it from the object when it is made."""
    if takes_modifiers(obj):
        modifier = dynamic(obj.modifiers.new("Pliant Colours", "NODES"))
        modifier.node_group, modifier.show_expanded, modifier.use_pin_to_last = group, False, True
    else:
        obj[_ITS_VIEW] = group
    if host(obj) != obj:
        add_view(host(obj), group)


def move_results(obj: Object, index: int) -> None:
    """Move the modifiers that play the bake to `index` in the stack."""
    names = [modifier.name for modifier in obj.modifiers if purpose(modifier) == RESULT]
    places = list(enumerate(names, index))
    for place, name in reversed(places) if index > boundary(obj) else places:
        obj.modifiers.move(obj.modifiers.find(name), place)


def remove(obj: Object, wanted: str) -> None:
    """Remove Pliant's modifiers of one purpose, with the node groups and proxies that only they used."""
    remove_from_all([obj], wanted)


def remove_from_all(objects: Iterable[Object], wanted: str) -> None:
    """`remove` for many objects, in one pass over the file."""
    groups, objects = set(), list(objects)
    for obj in objects:
        if wanted == VIEW and has_custom(obj, _ITS_VIEW):
            groups.add(obj.pop(_ITS_VIEW))
        for modifier in with_purpose(obj, wanted):
            groups.add(node_group(modifier))
            dynamic(modifier.id_data).modifiers.remove(modifier)
    remove_idle_doubles(objects)
    if unused := [group for group in groups if group is not None and not group.users]:
        nodes = [node for group in unused for node in group.nodes if node.type == "OBJECT_INFO"]
        sources = [dynamic(node.inputs["Object"]).default_value for node in nodes]
        proxies = [source for source in sources if source is not None and is_internal(source)]
        unused += [group for proxy in proxies for group in node_groups(proxy, wanted)]
        bpy.data.batch_remove([*unused, *proxies, *(proxy.data for proxy in proxies)])
