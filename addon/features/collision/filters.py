"""The collision filter: passes each object's Only and Never on to the world, and reports one-way coupling."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations_with_replacement, product

import bpy
from bpy.props import PointerProperty
from bpy.types import Collection, Object, Scene

from ....solvers.core.errors import PliantError
from ....solvers.core.protocol import Thing
from ...core import registry, settings
from ...core.rna import Settings, props, require_object
from ...core.role import Diagnostic, Feature
from ...roles.common.capabilities import Enclosing
from ...roles.common.collision_groups import CollisionGroups, Filter
from ...run.run import Run
from ...scene.instances import InstancedColliders
from . import weak_pairs

_ThingsByFilter = dict[Filter, list[tuple[Thing, frozenset[Object]]]]
"""Each thing comes with the objects that collide as one with it."""


class TouchingSettings(bpy.types.PropertyGroup):
    only: PointerProperty(
        type=bpy.types.Collection,
        name="Only",
        description="Touch only the objects in this collection, and pass through the rest. Blank is everything",
    )
    never: PointerProperty(
        type=bpy.types.Collection, name="Never", description="Pass through the objects in this collection"
    )


def has_filter(obj: Object) -> bool:
    role = registry.role_of(obj)
    return role is not None and role.collides


class CollisionFilter(Feature):
    key = "touching"
    ObjectSettings = TouchingSettings

    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self._excluded: set[frozenset[Thing]] = set()
        self._alike: _ThingsByFilter | None = None

    @classmethod
    def check(cls, scene: Scene) -> Iterator[Diagnostic]:
        groups = cache(lambda: CollisionGroups(scene))
        roles = dict(registry.participants(scene))

        def meet(domain: Object, other: Object) -> bool:
            return groups().collide(domain, other) and weak_pairs.start_together(domain, other, roles[other], scene)

        for message in weak_pairs.notices(list(roles.items()), meet):
            yield Diagnostic(message, blocking=False)

    def stepped(self) -> None:
        """Name the weak pairs that have come together since the start."""
        run, groups = self.run, cache(lambda: CollisionGroups(self.run.scene))
        if not run.parts_of(Enclosing):
            return

        def meet(domain: Object, other: Object) -> bool:
            return weak_pairs.are_together(run.role_for(domain), run.role_for(other)) and groups().collide(
                domain, other
            )

        roles = [(role.obj, type(role)) for role in run.roles]
        run.world.notices.extend(list(weak_pairs.notices(roles, meet, said=run.world.notices)))

    def update(self) -> None:
        """Only changes reach the world, so that what a script has set there stays."""
        if self._alike is not None and not self.stage.is_live:
            return  # A filter cannot be animated.
        before, self._alike = self._alike, self._things_by_filter()
        if self._alike == before:
            return
        excluded = {
            frozenset((thing, other))
            for one, another in combinations_with_replacement(self._alike, 2)
            if not (one.allows(another) and another.allows(one))
            for (thing, group), (other, other_group) in product(self._alike[one], self._alike[another])
            if group != other_group
        }
        present = set(self.run.world.things())
        for pair in excluded ^ self._excluded:
            first, second = pair
            if pair <= present:
                self.run.world.set_touching(first, second, pair not in excluded)
        self._excluded = excluded

    def _things_by_filter(self) -> _ThingsByFilter:
        things: list[tuple[Thing, tuple[Object, ...]]] = [
            (role.body, (role.obj,)) for role in self.run.roles if role.body is not None and has_filter(role.obj)
        ]
        instanced = self.run.parts_of(InstancedColliders)[0].colliders
        things += [(collider, (empty.get(), source.get())) for empty, source, collider in instanced]
        groups = CollisionGroups(self.run.scene, [source.get() for _, source, _ in instanced])
        found: _ThingsByFilter = {}
        for thing, objects in things if groups.has_filters else ():
            group = groups.group(*objects)
            found.setdefault(groups.filter(group), []).append((thing, group))
        return found


FEATURE = CollisionFilter


def set_touching(obj: Object, *, only: Collection | None = None, never: Collection | None = None) -> Settings:
    """Have an object touch `only` the objects of one collection, and `never` those of another. None lifts a limit.

    Two objects act on each other only if both allow it. Returns the settings.
    """
    require_object(obj)
    if not has_filter(obj):
        raise PliantError(
            f'"{obj.name}" touches nothing by itself. Choose a body, a collider, a sink or the domain of a fluid.'
        )
    settings.checked(TouchingSettings, {"only": only, "never": never}, f'"{obj.name}"')
    props(obj).touching.only, props(obj).touching.never = only, never
    return props(obj).touching
