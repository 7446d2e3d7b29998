"""Which objects collide, by the collections that each one's Only and Never name."""

from collections.abc import Iterable
from dataclasses import dataclass

from bpy.types import Collection, Object, Scene

from ...core import registry
from ...core.rna import props


@dataclass(frozen=True)
class Filter:
    """The collections that a group of objects must touch `only` and `never`, and those of them that it is `within`."""

    only: frozenset[Collection]
    never: frozenset[Collection]
    within: frozenset[Collection]

    def allows(self, other: "Filter") -> bool:
        return self.only <= other.within and self.never.isdisjoint(other.within)


class CollisionGroups:
    """Objects that collide as one: each one's filter binds them all, and they are in a collection if any of them is.

    A body that another carries, such as a robot's skin, is in one group with its carrier.
    """

    def __init__(self, scene: Scene, others: Iterable[Object] = ()) -> None:
        """It knows of the filters of the scene's objects, and of `others`."""
        objects = [*(obj for obj in scene.objects if props(obj).role or obj.instance_collection), *others]
        named = {each for obj in objects for each in (props(obj).touching.only, props(obj).touching.never) if each}
        self._members = {collection: frozenset(collection.all_objects) for collection in named}
        self._families: dict[Object, set[Object]] = {}
        for obj in objects:
            if (role := registry.role_of(obj)) and role.collides and (carrier := role.carrier(obj)):
                self._families[obj] = self._families.setdefault(carrier, {carrier})
                self._families[obj].add(obj)

    @property
    def has_filters(self) -> bool:
        return bool(self._members)

    def group(self, *objects: Object) -> frozenset[Object]:
        return frozenset(member for obj in objects for member in self._families.get(obj, (obj,)))

    def filter(self, group: frozenset[Object]) -> Filter:
        settings = [props(obj).touching for obj in group]
        return Filter(
            frozenset(each.only for each in settings if each.only),
            frozenset(each.never for each in settings if each.never),
            frozenset(collection for collection, members in self._members.items() if not members.isdisjoint(group)),
        )

    def collide(self, first: Object, second: Object) -> bool:
        if not self.has_filters:
            return True
        groups = self.group(first), self.group(second)
        one, other = map(self.filter, groups)
        return groups[0] == groups[1] or (one.allows(other) and other.allows(one))
