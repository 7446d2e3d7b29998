"""Tells when the real scene has to be stepped, since something moves objects there alone, and steps it."""

import bpy
from bpy.types import ID, Driver, Modifier, NodeTree, Object, ParticleSystemModifier, PointCache, Scene

from ...core import modifier_stack, registry, units
from ...core.references import Ref
from ...core.rna import dynamic
from .. import instancing
from .handlers import drivers, frame_handlers, runs_python

_STEPPED_MODIFIERS = {"CLOTH", "SOFT_BODY", "DYNAMIC_PAINT", "FLUID"}


def needs_the_real_scene(scene: Scene) -> bool:
    """Handlers, Blender's own simulations, drivers that read the scene, and instanced metaballs all do."""
    if scene.rigidbody_world is not None or frame_handlers():
        return True
    if any(_reads_the_scene(driver, scene) for driver in drivers()):
        return True
    if any(obj.type == "META" and instancers_of_family(obj, scene) for obj, _ in registry.participants(scene)):
        return True
    return has_simulations(scene) and any(map(_is_stepped, inputs(scene)))


def has_simulations(scene: Scene) -> bool:
    """Whether Blender simulates anything but rigid bodies, which a step back in time would upset."""
    members = [member for obj in scene.objects for member in (obj, *instancing.collection_members(obj))]
    return any(_is_stepped(block) for block in (*bpy.data.node_groups, *members) if block.users)


def instancers_of_family(ball: Object, scene: Scene) -> list[Object]:
    """The objects that instance a metaball or its kin. Those instances melt into its surface."""
    kin = set(instancing.family(ball))
    return [obj for obj in scene.objects if not modifier_stack.is_internal(obj) and kin & set(instancing.sources(obj))]


class Playhead:
    """Moves the real scene through the animation's frames, and puts it back."""

    def __init__(self, scene: Scene) -> None:
        self._scene = Ref(scene)
        self._home = scene.frame_current, scene.frame_subframe
        self._frame: float | None = None
        self._runs_up = False

    def is_at(self, frame: float) -> bool:
        """False also if the user has moved it since."""
        scene = self._scene.get()
        return self._frame == frame and scene.frame_current == units.timeline_frame(scene, frame)[0]

    def go_to(self, frame: float) -> None:
        """Blender's simulations go on only from the frame before, so they are taken through those on the way."""
        scene = self._scene.get()
        if self._frame is None:
            _activate(scene)
            self._runs_up = scene.rigidbody_world is not None or has_simulations(scene)
        if self._runs_up:
            start = _simulations_start(scene) if self._frame is None else int(self._frame) + 1
            for earlier in range(start, int(frame)):
                units.show_frame(scene, earlier)
        self._frame = frame
        units.show_frame(scene, frame)

    def go_home(self) -> None:
        if self._frame is not None and (scene := self._scene.find()):
            scene.frame_set(self._home[0], subframe=self._home[1])
        self._frame = None


def _activate(scene: Scene) -> None:
    """Blender simulates only in a depsgraph that has been some context's."""
    with dynamic(bpy.context).temp_override(scene=scene, view_layer=scene.view_layers[0]):
        bpy.context.evaluated_depsgraph_get()


def _simulations_start(scene: Scene) -> int:
    """The earliest frame that one of them has to be run from."""
    caches: list[PointCache] = [scene.rigidbody_world.point_cache] if scene.rigidbody_world else []
    for modifier in (each for obj in scene.objects for each in obj.modifiers if _is_stepped_modifier(each)):
        owner = modifier.particle_system if isinstance(modifier, ParticleSystemModifier) else modifier
        caches += [cache] if (cache := getattr(owner, "point_cache", None)) else []
    return min([units.first_frame(scene), *(cache.frame_start for cache in caches if not cache.is_baked)])


def _reads_the_scene(driver: Driver, scene: Scene) -> bool:
    """A function of the user's may read anything, and a path that starts at the context may lead to any object."""
    if runs_python(driver):
        return True
    variables = driver.variables
    return any(each.type == "CONTEXT_PROP" or target.id == scene for each in variables for target in each.targets)


def _is_stepped(block: ID) -> bool:
    if isinstance(block, NodeTree):
        return any(node.type == "SIMULATION_OUTPUT" for node in block.nodes)
    return isinstance(block, Object) and any(map(_is_stepped_modifier, block.modifiers))


def _is_stepped_modifier(modifier: Modifier) -> bool:
    if isinstance(modifier, ParticleSystemModifier):
        system = modifier.particle_system
        return bool(system.settings.type == "EMITTER" or system.use_hair_dynamics)
    return modifier.type in _STEPPED_MODIFIERS


def inputs(scene: Scene) -> list[ID]:
    """The objects that a run reads, and all that they depend on."""
    uses: dict[ID, list[ID]] = {}
    for block, users in bpy.data.user_map().items():
        for user in () if isinstance(block, Scene) else users:
            uses.setdefault(user, []).append(block)
    roots = [each for obj, role in registry.participants(scene) for each in (obj, *role.members(obj))]
    roots += [obj for obj in scene.objects if obj.instance_collection or (obj.field and obj.field.type != "NONE")]
    found: list[ID] = list(dict.fromkeys(roots))
    seen = set(found)
    for block in found:
        more = [*instancing.instanced_children(block), *instancing.family(block)] if isinstance(block, Object) else []
        found += (new := [each for each in dict.fromkeys([*uses.get(block, []), *more]) if each not in seen])
        seen.update(new)
    return found
