"""What rigid bodies and robots share: their results are poses of objects and bones."""

from collections.abc import Iterator

import bpy
from bpy.props import FloatProperty
from bpy.types import Object

from ...core import hierarchy, modifier_stack, registry
from ...core.rna import Settings, props
from ...core.role import Role
from ...outputs import poses
from ..common.body_settings import BodySettings
from . import keyframes, members
from .joint_settings import Owner


class RigidSettings(BodySettings):
    """A mix-in for a PropertyGroup."""

    density: FloatProperty(
        name="Density",
        description="In kg/m³: water is 1000, wood 600, steel 7800",
        default=1000,
        min=1e-3,
        soft_max=20_000,
        step=1000,
        options=set(),
    )
    restitution: FloatProperty(
        name="Bounce",
        description="The share of its speed that it bounces back with, from a collider or another rigid body. "
        "The larger Bounce of the two is used",
        min=0,
        max=1,
        subtype="FACTOR",
    )


class RigidRole(Role):
    can_be_attached = True
    realizes_instances = False
    keeps_shape = True

    @classmethod
    def kernels(cls, obj: Object) -> tuple[str, ...]:
        return ("rigid",)

    @classmethod
    def strip(cls, copy: Object) -> None:
        poses.strip(copy)

    @classmethod
    def free(cls, obj: Object) -> None:
        cls.free_all([obj])

    @classmethod
    def free_all(cls, objects: list[Object]) -> None:
        with hierarchy.unchanging():
            baked = [owner for obj in objects for owner in cls._baked_owners(obj)]
        poses.release([*baked, *_orphaned_links()], modifier_stack.RESULT)
        modifier_stack.remove_idle_doubles(objects)

    @classmethod
    def can_key(cls, obj: Object) -> bool:
        return bool(cls._baked_owners(obj))

    @classmethod
    def to_keyframes(cls, obj: Object, frames: list[int]) -> Object:
        """In place, as Blender's own rigid bodies do. The object leaves the simulation, but keeps its settings."""
        owners = cls._baked_owners(obj)
        tracks = keyframes.sample(owners, frames)
        cls.free(obj)
        keyframes.write(owners, frames, tracks)
        props(obj).role = ""
        return obj

    @classmethod
    def _baked_owners(cls, obj: Object) -> list[Owner]:
        candidates = poses.owners([obj, *members.descendants(obj)])
        return [owner for owner in candidates if poses.constraints(owner, modifier_stack.RESULT)]

    def update(self) -> None:
        self.assign_changed(self.body, body_values(self.settings))


def body_values(settings: Settings) -> dict[str, object]:
    """The attributes of the engine's body that settings may animate."""
    values = {name: getattr(settings, name) for name in ("friction", "restitution", "gravity_scale")}
    return values | {"force": tuple(settings.force)}


def _orphaned_links() -> Iterator[Object]:
    """Objects that still play a bake, though they have since been taken out of their robot."""
    objects = bpy.data.objects
    for obj in objects:
        if obj.constraints and obj.library is None and not modifier_stack.is_internal(obj):
            role = registry.role_of(members.robot_of(obj) or obj)
            if role is None or not issubclass(role, RigidRole):
                yield obj
