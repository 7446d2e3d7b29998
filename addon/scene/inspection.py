"""Finds what would spoil a bake, before it starts."""

from collections.abc import Iterator
from functools import partial

from bpy.types import Curve, GeometryNodeGroup, Modifier, NodeTree, Object, RenderSettings, Scene

from ..core import hierarchy, modifier_stack, registry
from ..core.properties import FORMAT_VERSION
from ..core.rna import dynamic, props
from ..core.role import Diagnostic, Role
from . import capacity, instancing

_VIEWPORT_AND_RENDER = {
    "SUBSURF": ("levels", "render_levels"),
    "MULTIRES": ("levels", "render_levels"),
    "SCREW": ("steps", "render_steps"),
    "OCEAN": ("viewport_resolution", "resolution"),
}
_FLAT_SCALE = 1e-9


def problems(scene: Scene) -> list[Diagnostic]:
    """The diagnostics of every role and feature. Quick enough for each redraw of the sidebar."""
    with hierarchy.unchanging():
        members = registry.participants(scene)
        found = [problem for obj, role in members for problem in _object_problems(obj, role, scene)]
        found += [problem for feature in registry.features() for problem in feature.check(scene)]
        found += capacity.problems(scene, members)
    versions = [(scene.name, props(scene).version), *((obj.name, props(obj).version) for obj in scene.objects)]
    for name, version in versions:
        if version > FORMAT_VERSION:
            found.insert(0, Diagnostic(f'"{name}" was set up by a newer Pliant. Update Pliant.'))
    return found


def _object_problems(obj: Object, role: type[Role], scene: Scene) -> Iterator[Diagnostic]:
    if obj.mode == "EDIT":
        yield Diagnostic(f'"{obj.name}" is in Edit Mode. Switch to Object Mode.')
    if role.takes_results and obj.library is not None:
        yield Diagnostic(
            f'"{obj.name}" is linked from another file, so it cannot take a bake. Make a library override.'
        )
    if role.takes_results and _has_zero_scale(obj):
        yield Diagnostic(f'"{obj.name}" has zero scale, so it encloses no volume. Scale it up on all three axes.')
    yield from role.check(obj, scene)


def _has_zero_scale(obj: Object) -> bool:
    """From the scales themselves: `matrix_world` may not have been updated yet."""
    return min(map(abs, obj.scale[:])) < _FLAT_SCALE or (obj.parent is not None and _has_zero_scale(obj.parent))


def vertex_group(obj: Object, name: str, use: str) -> Iterator[Diagnostic]:
    """A diagnostic if the object lacks the vertex group `name`, which may be blank. `use` is what it is for."""
    if name and name not in obj.vertex_groups:
        yield Diagnostic(
            f'"{obj.name}" has no vertex group "{name}" for its {use}. Choose another, or clear the field.'
        )


def render_topology(obj: Object, scene: Scene) -> Iterator[Diagnostic]:
    """Diagnostics for modifiers that give another vertex count in the render than in the viewport.

    Mesh Cache then renders the rest pose, without a warning. A double has one mesh for both.
    """
    if instancing.needs_double(obj):
        return
    if isinstance(curve := obj.data, Curve) and curve.render_resolution_u not in (0, curve.resolution_u):
        message = (
            f'"{obj.name}" would render without its bake, because its resolution is {curve.resolution_u} in the '
            f"viewport and {curve.render_resolution_u} in the render. Make them equal."
        )
        yield Diagnostic(message, fix=partial(setattr, curve, "resolution_u", curve.render_resolution_u))
    for modifier in obj.modifiers[: modifier_stack.boundary(obj)]:
        start = f'"{obj.name}" would render without its bake, because its modifier "{modifier.name}"'
        if modifier.show_viewport != modifier.show_render and not only_deforms(modifier):
            message = f"{start} is on in only one of the viewport and the render. Switch it alike for both."
            yield Diagnostic(message, fix=partial(setattr, modifier, "show_viewport", modifier.show_render))
        elif not modifier.show_render:
            continue
        elif modifier.type in _VIEWPORT_AND_RENDER:
            yield from _resolution_problems(modifier, scene.render, start)
        elif (group := modifier_stack.node_group(modifier)) and _uses_is_viewport(group):
            message = f'"{obj.name}" has an Is Viewport node in "{modifier.name}". Keep its vertex count the same.'
            yield Diagnostic(message, blocking=False)


def _resolution_problems(modifier: Modifier, render: RenderSettings, start: str) -> Iterator[Diagnostic]:
    viewport, final = _VIEWPORT_AND_RENDER[modifier.type]
    shown, rendered = getattr(modifier, viewport), getattr(modifier, final)
    limits = render.simplify_subdivision, render.simplify_subdivision_render
    if shown != rendered:
        message = f"{start} is set to {shown} in the viewport and {rendered} in the render. Make them equal."
        yield Diagnostic(message, fix=partial(setattr, modifier, viewport, rendered))
    elif render.use_simplify and viewport == "levels" and min(shown, limits[0]) != min(shown, limits[1]):
        message = f"{start} is limited differently by Simplify in the viewport and the render. Make them equal."
        yield Diagnostic(message, fix=partial(setattr, render, "simplify_subdivision", limits[1]))


def only_deforms(modifier: Modifier) -> bool:
    """Whether a modifier keeps the topology.

    Blender lists its deforming modifiers together, from Armature on, before the physics that start with Cloth.
    """
    kinds = dynamic(modifier.bl_rna.properties["type"]).enum_items.keys()
    return kinds.index("ARMATURE") <= kinds.index(modifier.type) <= kinds.index("CLOTH") + 1


def _uses_is_viewport(group: NodeTree) -> bool:
    inner = (node.node_tree for node in group.nodes if isinstance(node, GeometryNodeGroup) and node.node_tree)
    return any(node.type == "IS_VIEWPORT" for node in group.nodes) or any(map(_uses_is_viewport, inner))
