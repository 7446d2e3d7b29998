"""Freezing: a body keeps its bake, and acts as a collider, while the others are baked again."""

from collections.abc import Iterator
from functools import partial

import bpy
from bpy.types import Object, Scene

from ...solvers.core.errors import PliantError
from ..cache import cache_folder, paths
from ..core import registry
from ..core.rna import props, require_object
from ..core.role import Diagnostic, Feature
from ..run import jobs
from . import ownership, playback


def freeze(obj: Object, frozen: bool = True) -> None:
    """Keep a baked body's motion as it is. In later bakes it is a collider that the other bodies meet.

    `obj` is a soft, particle or rigid body, a robot, a Mapped Mesh or a Robot Skin; those two freeze with their bodies.
    With `frozen=False` it is simulated again. Raises PliantError if it has no bake, or is a fluid.
    """
    require_object(obj)
    freeze_all([obj], frozen)


def freeze_all(objects: list[Object], frozen: bool) -> None:
    """`freeze` for many objects. Nothing changes if one is refused."""
    jobs.stop()
    heads = {carrier(obj) or obj for obj in objects}
    scenes = [scene for scene in bpy.data.scenes if not heads.isdisjoint(scene.objects)]
    carried = {obj for scene in scenes for obj, _ in registry.participants(scene) if carrier(obj) in heads}
    family = sorted(heads | carried, key=lambda obj: (obj in carried, obj.name_full))
    if not frozen:
        for member in family:
            props(member).frozen = ""
        return
    for obj in objects:
        if not can_freeze(obj):
            raise PliantError(f'"{obj.name}" cannot be frozen. Choose a soft, particle or rigid body, or a robot.')
    folders = [playback.folder_of(scene) for scene in scenes]
    for member in family:
        if not any(ownership.plays_from(member, folder) for folder in folders):
            raise PliantError(f'"{member.name}" has no bake to keep. Bake it, or use Relink Cache, then freeze it.')
    for member in family:
        props(member).frozen = props(member).frozen or props(member).cache_bake


class Freezing(Feature):
    """Checks that what is frozen still has its bake, and that nothing simulated depends on it."""

    key = "freezing"

    @classmethod
    def check(cls, scene: Scene) -> Iterator[Diagnostic]:
        objects = dict(registry.participants(scene))
        folder = playback.folder_of(scene) if any(props(obj).frozen for obj in objects) else None
        for obj in objects:
            head, role = carrier(obj), registry.role_of(obj)
            if not props(obj).frozen:
                for other in (head, props(obj).attachment.to):
                    if other and props(other).frozen:
                        yield _offer_unfreeze(
                            other, f'"{obj.name}" hangs on "{other.name}", which is frozen. Unfreeze that.'
                        )
            elif not ownership.plays_from(obj, folder):
                yield _offer_unfreeze(
                    obj, f'"{obj.name}" is frozen, but its bake is missing. Relink it, or unfreeze it.'
                )
            elif role and role.carrier_setting and not (head and head in objects and props(head).frozen):
                yield _offer_unfreeze(obj, f'"{obj.name}" is frozen, but its body is not. Unfreeze it.')


FEATURE = Freezing


def _offer_unfreeze(obj: Object, message: str) -> Diagnostic:
    return Diagnostic(message, fix=partial(freeze, obj, False))


def can_freeze(obj: Object) -> bool:
    """Whether the object has a role that can be frozen."""
    role = registry.role_of(obj)
    return role is not None and role.takes_results and role.can_be_frozen and obj.library is None


def carrier(obj: Object) -> Object | None:
    """The object whose body carries this one, such as a skin's; None for any other."""
    role = registry.role_of(obj)
    return role.carrier(obj) if role else None


def frozen_in(scene: Scene, bake: str) -> list[Object]:
    """The scene's frozen objects that play the bake of that name."""
    return [obj for obj in playback.baked_objects(scene) if props(obj).frozen and props(obj).cache_bake == bake]


def free_unfrozen(scene: Scene, source: cache_folder.Folder | None) -> None:
    """Take all results off the scene's objects, except frozen ones whose files are in `source`."""
    kept = frozen_in(scene, source.path.name) if source else []
    folder = None
    if kept and source:
        manifest = cache_folder.Manifest(first_frame=source.manifest.first_frame)
        folder = cache_folder.Folder.create(paths.bakes_folder(), manifest)
        ownership.transfer(kept, source, folder)
    for obj in set(playback.baked_objects(scene)).difference(kept):
        props(obj).frozen = ""
    playback.detach(scene)
    if folder is not None:
        props(scene).cache_folder = paths.blender_path(folder.path)


def recover_frozen(scene: Scene) -> bool:
    """Find the frozen bodies of a bake that has been replaced in the bake that adopted their files. True if found.

    An undo step or a saved file can name such a bake.
    """
    name = playback.name_of(scene)
    objects = frozen_in(scene, name)
    for successor in cache_folder.folders_in(paths.bakes_folder()) if objects else ():
        stems = {stem: successor.kept_as(name, stem) for obj in objects for stem in ownership.stems_of(obj)}
        if all(stems.values()):
            ownership.repoint(objects, successor, stems)
            free_unfrozen(scene, successor)
            return True
    return False
