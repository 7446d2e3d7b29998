"""Colliders inside instanced collections collide wherever they are instanced."""

from bpy.types import Object, Scene

from ... import solvers
from ..core import modifier_stack, registry
from ..core.references import Ref
from ..core.rna import props
from ..core.role import Feature
from .animated_collider import AnimatedCollider
from .instancing import collection_members


def instanced_colliders(scene: Scene) -> list[tuple[Object, Object]]:
    """Each empty that has no role of its own, with each collider that it shows."""
    empties = [obj for obj in scene.objects if obj.instance_collection and not props(obj).role]
    pairs = {
        (empty, source)
        for empty in empties
        if not modifier_stack.is_internal(empty)
        for source in collection_members(empty)
    }
    colliders = [(empty, source) for empty, source in pairs if (role := registry.role_of(source)) and role.is_collider]
    return sorted(colliders, key=lambda pair: (pair[0].name_full, pair[1].name_full))


def is_only_a_template(obj: Object, scene: Scene) -> bool:
    """Whether it is excluded from the view layer and seen through instances alone."""
    excluded = obj.name not in scene.view_layers[0].objects
    return excluded and any(obj in collection_members(other) for other in scene.objects)


class InstancedColliders(Feature):
    """Once built, `colliders` has each empty, the object that it shows, and the engine's collider for that."""

    key = "instanced_colliders"

    def build(self) -> None:
        self._obstacles = []
        self.colliders: list[tuple[Ref[Object], Ref[Object], solvers.Collider]] = []
        for empty, source in instanced_colliders(self.run.scene):
            obstacle = AnimatedCollider(self.stage, empty, source=None if source.type == "EMPTY" else source)
            obstacle.collider.name = f'"{source.name}" in "{empty.name}"'
            self.run.world.add(obstacle.collider)
            self._obstacles.append((obstacle, Ref(source)))
            self.colliders.append((Ref(empty), Ref(source), obstacle.collider))

    def update(self) -> None:
        for obstacle, source in self._obstacles:
            obstacle.follow()
            settings = self.stage.settings(source.get())
            options = getattr(settings, settings.role)
            obstacle.collider.friction, obstacle.collider.restitution = options.friction, options.restitution


FEATURE = InstancedColliders
