"""Typed access to what Blender's type stubs do not describe: `obj.pliant`, `scene.pliant` and custom properties."""

from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, overload

import bpy
from bpy.types import Mesh, Object, PropertyGroup, Scene, bpy_struct

from ...solvers.core.errors import PliantError

Value: TypeAlias = Any
"""The value of a property whose type is known only when it is read."""
T = TypeVar("T")

if TYPE_CHECKING:

    class Settings(PropertyGroup):
        """A property group whose fields are those of some role or feature."""

        def __getattr__(self, name: str) -> Value: ...
        def __setattr__(self, name: str, value: Value) -> None: ...

    class ObjectProps(Settings):
        """`obj.pliant`, as `properties` builds it. Each role and feature has a group in it under its key."""

        version: int
        role: str
        frozen: str
        cache_bake: str
        cache_stems: str
        cache_name: str

    class SceneProps(Settings):
        """`scene.pliant`. Each feature has a group in it under its key."""

        version: int
        cache_folder: str
        cache_scene: str

else:
    Settings = ObjectProps = SceneProps = PropertyGroup


@overload
def props(block: Object) -> ObjectProps: ...
@overload
def props(block: Scene) -> SceneProps: ...
def props(block: Value) -> Settings:
    """`block.pliant`."""
    return block.pliant


def has_custom(block: bpy_struct, name: str) -> bool:
    """`name in block`: whether it has that custom property."""
    return name in block.keys()  # noqa: SIM118


def present(value: T | None) -> T:
    """For what Blender's stubs call optional, where it is known to be there."""
    assert value is not None
    return value


def dynamic(struct: bpy_struct | None) -> Value:
    """For members that Blender adds by subtype or by add-on, such as a socket's `default_value` or `scene.cycles`."""
    return struct


def mesh_data(obj: Object) -> Mesh:
    """`obj.data`, for an object that is known to be a mesh."""
    assert isinstance(obj.data, Mesh)
    return obj.data


def scene_or_active(scene: Scene | None = None) -> Scene:
    """For a public function's `scene` argument."""
    require_registered()
    return scene or present(bpy.context.scene)


def require_registered() -> None:
    if not hasattr(Object, "pliant"):
        raise PliantError("Pliant is not enabled. Enable the extension, or call pliant.register() first.")


def require_object(obj: object) -> None:
    require_registered()
    if not isinstance(obj, Object):
        raise PliantError(f"{obj!r} is not a Blender object. Pass one, such as bpy.context.object.")
