"""The roles and features that `addon` lists, and which objects of a scene have a role."""

from collections.abc import Iterable
from functools import cache
from importlib import import_module
from operator import itemgetter

from bpy.types import Object, Scene

from .. import FEATURES, ROLES
from . import hierarchy, modifier_stack
from .rna import props
from .role import Feature, Role

_frozen_role: type[Role] | None = None


def set_frozen_role(role: type[Role] | None) -> None:
    """Name the role that replaces a frozen object's own in a run."""
    global _frozen_role
    _frozen_role = role


@cache
def roles() -> dict[str, type[Role]]:
    """Every role by its key, in the order of the sidebar's buttons."""
    classes = [import_module(f"..roles.{name}", __package__).ROLE for name in ROLES]
    return {role.key: role for role in classes}


@cache
def features() -> list[type[Feature]]:
    """Every feature, in the order that they act."""
    return [import_module(f"..{name}", __package__).FEATURE for name in FEATURES]


def role_of(obj: Object | None) -> type[Role] | None:
    """The role that the user gave the object, if any."""
    return None if obj is None else roles().get(props(obj).role)


def effective_role(obj: Object) -> type[Role] | None:
    """The role that it has in a run: its own, unless it is frozen or many bodies."""
    role = role_of(obj)
    return _frozen_role if role and props(obj).frozen else role and role.played_as(obj)


def participants(scene: Scene) -> list[tuple[Object, type[Role]]]:
    """The objects that take part in a run, with their effective roles, in an order that renaming does not change."""
    return list(hierarchy.remembered(("participants", scene), lambda: _participants(scene)))


def _participants(scene: Scene) -> list[tuple[Object, type[Role]]]:
    found, known = [], roles()
    for obj in scene.objects:
        own = props(obj)
        if (role := known.get(own.role)) and not modifier_stack.is_internal(obj):
            name = obj.name_full
            played = _frozen_role if own.frozen and _frozen_role else role.played_as(obj)
            found.append(((own.cache_name or name, name), obj, played))
    return [(obj, role) for _, obj, role in sorted(found, key=itemgetter(0))]


def grouped_by_role(objects: Iterable[Object]) -> dict[type[Role], list[Object]]:
    """Those that have a role, under the one that the user gave them."""
    found: dict[type[Role], list[Object]] = {}
    for obj in objects:
        if role := role_of(obj):
            found.setdefault(role, []).append(obj)
    return found


def objects_by_role(scene: Scene) -> dict[type[Role], list[Object]]:
    """The participants, frozen or not, under the roles that the user gave them."""
    return grouped_by_role(obj for obj, _ in participants(scene))
