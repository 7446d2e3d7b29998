"""Checks that a mesh encloses a volume, for the roles that fill one with material."""

from collections.abc import Iterator
from contextlib import contextmanager

import bpy
import numpy as np
from bpy.types import Object, Scene

from ....solvers.core.checks import Array
from ....solvers.core.errors import PliantError
from ...core.rna import scene_or_active
from ...core.role import Diagnostic
from ...scene import still
from ...scene.stage import Stage

_FLAT = 1e-6  # Thickness over length, below which a shape is a sheet.

_stages: dict[Object, Stage] = {}


@contextmanager
def reading_together(objects: list[Object], scene: Scene) -> Iterator[Stage]:
    """Within it, `initial_surface` evaluates these objects of a scene all at once, as they were when it began."""
    with Stage(scene) as stage:
        stage.add_objects(obj for obj in objects if not still.is_plain(obj))
        _stages.update(dict.fromkeys(objects, stage))
        try:
            yield stage
        finally:
            _stages.clear()


def initial_surface(obj: Object) -> tuple[Array, Array]:
    """The object's surface at the first frame, in metres, outside any run. Raises unless it has three dimensions."""
    if obj in _stages:
        return solid_surface(_stages[obj], obj)
    with Stage(home_scene(obj)) as stage:
        return solid_surface(stage, obj)


def home_scene(obj: Object) -> Scene:
    """The active scene, unless the object is only in others."""
    scene = scene_or_active()
    return homes[0] if len(bpy.data.scenes) > 1 and (homes := obj.users_scene) and scene not in homes else scene


def solid_surface(stage: Stage, obj: Object) -> tuple[Array, Array]:
    """`stage.surface`, refusing what is plainly not a solid."""
    vertices, triangles = stage.surface(obj)
    if not len(triangles):
        raise PliantError(_no_faces(obj))
    if np.linalg.matrix_rank(stage.matrix(obj)[:3, :3]) < 3:
        raise PliantError(f'"{obj.name}" has zero scale, so it encloses no volume. Scale it up on all three axes.')
    if is_flat(vertices):
        raise PliantError(
            f'"{obj.name}" is flat and encloses no volume. Give it thickness with {_thickener(obj)}, '
            "or make it a Collider."
        )
    return vertices, triangles


def is_flat(vertices: Array) -> bool:
    """Whether three or more points lie in one plane."""
    spread = np.linalg.svd(vertices - vertices.mean(axis=0), compute_uv=False)
    return bool(spread[2] <= _FLAT * spread[0])


def is_plainly_faceless(obj: Object) -> bool:
    """Whether it has no faces, and nothing that could make some."""
    return obj.type == "MESH" and not obj.data.polygons and not obj.modifiers and obj.instance_type == "NONE"


def has_faces(obj: Object) -> Iterator[Diagnostic]:
    if is_plainly_faceless(obj):
        yield Diagnostic(_no_faces(obj))


def _thickener(obj: Object) -> str:
    return "Extrude or Bevel, under Geometry" if obj.type in ("CURVE", "FONT") else "a Solidify modifier"


def _no_faces(obj: Object) -> str:
    way_out = f"Give it thickness with {_thickener(obj)}." if obj.type == "CURVE" else "Give it some geometry."
    return f'"{obj.name}" has no faces and encloses no volume. {way_out}'
