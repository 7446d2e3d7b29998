"""What an object shows besides its own mesh. Nothing here evaluates the scene, so panels may ask."""

import re

import bpy
from bpy.types import Collection, Object, ParticleSystemModifier

from ..core import hierarchy, modifier_stack

_NUMBERED = re.compile(r"\.\d+$")


def collection_members(obj: Object, *, within: frozenset[Collection] = frozenset()) -> list[Object]:
    """The objects in the collection that an empty instances, at any depth. `within` guards against cycles."""
    collection = obj.instance_collection if obj.instance_type == "COLLECTION" else None
    if collection is None or collection in within:
        return []
    members = list(collection.all_objects)
    return members + [inner for each in members for inner in collection_members(each, within=within | {collection})]


def instanced_children(obj: Object) -> list[Object]:
    """The objects that a mesh repeats on its vertices or faces: its descendants, parents first."""
    if obj.instance_type not in ("VERTS", "FACES"):
        return []
    below, found = hierarchy.children(), [obj]
    for parent in found:
        found += [
            each for each in below.get(parent, []) if not (each.hide_viewport or modifier_stack.is_internal(each))
        ]
    return found[1:]


def particle_modifiers(obj: Object) -> list[ParticleSystemModifier]:
    """Those that instance objects. One that is pinned to last is no geometry, and rides on the result."""
    found = [each for each in obj.modifiers if isinstance(each, ParticleSystemModifier) and not each.use_pin_to_last]
    return [each for each in found if each.show_viewport and particle_sources(each)]


def point_modifiers(obj: Object) -> list[ParticleSystemModifier]:
    """The emitters whose particles are not drawn as objects, but as halos or not at all."""
    found = [each for each in obj.modifiers if isinstance(each, ParticleSystemModifier) and not each.use_pin_to_last]
    found = [each for each in found if each.particle_system.settings.type == "EMITTER"]
    return [each for each in found if each.show_viewport and not particle_sources(each)]


def emits(obj: Object) -> bool:
    """Whether it shows particles that are born, fly and die, and not only hair."""
    return any(each.particle_system.settings.type == "EMITTER" for each in particle_modifiers(obj))


def particle_sources(modifier: ParticleSystemModifier) -> list[Object]:
    """The objects that its particles are drawn as."""
    options = modifier.particle_system.settings
    if options.render_type == "OBJECT" and options.instance_object:
        return [options.instance_object]
    collection = options.instance_collection if options.render_type == "COLLECTION" else None
    return list(collection.all_objects) if collection else []


def sources(obj: Object) -> list[Object]:
    """The objects that it instances without nodes."""
    drawn = [source for modifier in particle_modifiers(obj) for source in particle_sources(modifier)]
    return [*collection_members(obj), *instanced_children(obj), *drawn]


def family(obj: Object) -> list[Object]:
    """A metaball and those that it melts into, which Blender tells by name. The first has their whole surface."""
    if obj.type != "META":
        return []
    name, scenes = _NUMBERED.sub("", obj.name), obj.users_scene
    balls = [each for each in bpy.data.objects if each.type == "META" and _NUMBERED.sub("", each.name) == name]
    balls = [each for each in balls if each == obj or any(each.name in scene.objects for scene in scenes)]
    return sorted(balls, key=lambda each: int(each.name[len(name) + 1 :] or 0))


def not_the_first_ball(obj: Object) -> str:
    first = family(obj)[0].name
    return (
        f'The metaball "{obj.name}" melts into "{first}", which has their surface. Give that the role, or rename one.'
    )


def has_nodes(obj: Object) -> bool:
    """Whether the user's own Geometry Nodes come before the simulation."""
    inputs = obj.modifiers[: modifier_stack.boundary(obj)]
    return any(each.type == "NODES" and not modifier_stack.purpose(each) for each in inputs)


def may_instance(obj: Object) -> bool:
    return obj.instance_type != "NONE" or any(each.type in ("NODES", "PARTICLE_SYSTEM") for each in obj.modifiers)


def may_come_and_go(obj: Object) -> bool:
    """Whether it may have geometry at some frames only: instances, or a mesh that is being built."""
    return may_instance(obj) or any(each.type == "BUILD" for each in obj.modifiers)


def needs_double(obj: Object) -> bool:
    """Whether no modifier of its own could reshape what it shows, so that a double has to play its results."""
    return not modifier_stack.takes_modifiers(obj) or bool(instanced_children(obj) or particle_modifiers(obj))


def moves_as_one(obj: Object) -> bool:
    """Whether all that it shows goes along with its transform. Emitted particles and other metaballs stay behind."""
    return not emits(obj) and len(family(obj)) < 2
