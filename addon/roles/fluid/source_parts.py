"""The geometry that a source of fluid acts with: what holds some volume, and particles that are only points."""

from functools import cache

import numpy as np
from bpy.types import Object, ParticleSystemModifier

from ....solvers.core.checks import Array
from ...core import units
from ...core.rna import has_custom, props
from ...scene import fingerprint, geometry, instancing
from ...scene.geometry import Instance, Shape
from ...scene.stage import Stage
from ..common import solids

_ONE_WAY = 0.4  # The length of the mean normal. A hemisphere's is a half.


def at_frame(stage: Stage, obj: Object) -> list[Instance]:
    """Its parts that have faces, then its points. The sheet that they may come from is left out: it holds nothing."""
    parts = [part for part in stage.parts(obj) if len(part.shape.triangles)]
    if parts and not parts[0].id and instancing.may_come_and_go(obj):
        own = parts[0].shape
        if not np.isfinite(own.points).all():
            stage.vertices(obj)  # It names the vertex.
        is_emitter = bool(instancing.sources(obj) or _point_modifiers(obj))
        is_hidden = is_emitter and not (obj.show_instancer_for_viewport or obj.show_instancer_for_render)
        if is_hidden or solids.is_flat(own.points) or (is_emitter and _faces_one_way(own)):
            del parts[0]
    return parts + _points(stage, obj)


def first_vertices(obj: Object) -> Array:
    """(n, 3), in m, at the first frame at which it has some size. They are none if it never has."""
    with Stage(scene := solids.home_scene(obj)) as stage:
        for frame in range(units.first_frame(scene), units.last_frame(scene) + 1):
            stage.set_frame(frame)
            vertices = geometry.joined_vertices(at_frame(stage, obj), obj.name)
            if len(vertices) and np.ptp(vertices, axis=0).any():
                return vertices
    return np.zeros((0, 3))


def is_face(vertices: Array) -> bool:
    """Whether (n, 3) vertices lie in one plane, and are not all in one place."""
    return len(vertices) >= 3 and bool(np.ptp(vertices, axis=0).any()) and solids.is_flat(vertices)


def emitters(obj: Object) -> list[ParticleSystemModifier]:
    """Its particle systems whose particles are born and fly, however they are drawn."""
    drawn = [each for each in instancing.particle_modifiers(obj) if each.particle_system.settings.type == "EMITTER"]
    return drawn + _point_modifiers(obj)


def _point_modifiers(obj: Object) -> list[ParticleSystemModifier]:
    """None for a source that the first release made, whose bakes were without them."""
    is_old = props(obj).role and not has_custom(props(obj), fingerprint.READS_SHAPES)
    return [] if is_old else instancing.point_modifiers(obj)


def _points(stage: Stage, obj: Object) -> list[Instance]:
    """A ball for each living particle, with its Size as the radius."""
    found = []
    for number, modifier in enumerate(_point_modifiers(obj)):
        particles = stage.evaluated(obj).particle_systems[modifier.particle_system.name].particles
        for index, particle in enumerate(particles):
            if particle.alive_state == "ALIVE" and particle.is_exist:
                matrix = np.diag([*[stage.scale * particle.size] * 3, 1.0])
                matrix[:3, 3] = stage.scale * np.array(particle.location)
                found.append(Instance((index, -1 - number), matrix, _ball(), obj.session_uid))
    return found


@cache
def _ball() -> Shape:
    """Few faces, with the volume of a sphere of radius 1."""
    from ....solvers.geometry.primitives import sphere

    points, triangles = sphere(segments=6)
    points = points * np.cbrt(8 * np.pi / np.linalg.det(points[triangles]).sum())
    return Shape(b"ball", points.astype(np.float32), triangles.ravel(), triangles)


def _faces_one_way(shape: Shape) -> bool:
    """As a ground or a dome does. The normals of a mesh that is closed, or nearly, cancel."""
    a, b, c = shape.points[shape.triangles.T]
    normals = np.cross(b - a, c - a)
    return bool(np.linalg.norm(normals.sum(axis=0)) > _ONE_WAY * np.linalg.norm(normals, axis=1).sum())
