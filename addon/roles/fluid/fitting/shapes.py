"""Reads what a domain is fitted round: the selection over all its frames, and what lies under it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from bpy.types import Object, Scene
from mathutils.bvhtree import BVHTree

from .....solvers.core.checks import Array
from ....core import modifier_stack, registry, units
from ....core.rna import mesh_data, props
from ....scene import instancing, meshes
from ....scene.stage import Stage
from .. import source_parts

_MOST_FRAMES = 250  # A longer shot is sampled.
_LEVEL_SHARE = 0.4  # Of the box's footprint. A square table that is turned by 45° covers half.


@dataclass
class Shape:
    """An object in m: its mesh where it first is, and the (2, 3) `bounds` of all the places that it comes to."""

    name: str
    vertices: Array
    triangles: Array
    bounds: Array
    feeds: bool = False
    """Whether it is a source, and no outflow."""
    pours: bool = False
    """Whether it goes on feeding."""
    seconds: float = 0.0
    """For how long it pours."""
    drains: bool = False
    is_scattered: bool = False
    is_cold: bool = False
    velocity: Array = field(default_factory=lambda: np.zeros(3))

    @property
    def size(self) -> float:
        """Its longest side."""
        return float(np.ptp(self.vertices, axis=0).max())

    @property
    def breadth(self) -> float:
        """The longer side of its footprint."""
        return float(np.ptp(self.vertices[:, :2], axis=0).max())

    @cached_property
    def has_level_top(self) -> bool:
        """As a table has, or a plane, but no bowl."""
        corners, top = self.vertices[self.triangles], self.bounds[1, 2]
        a, b, c = corners[corners[:, :, 2].min(axis=1) > top - 1e-3 * self.breadth].transpose(1, 0, 2)
        area = np.abs(np.cross(b - a, c - a)[:, 2]).sum() / 2
        return bool(area > _LEVEL_SHARE * np.ptp(self.bounds[:, :2], axis=0).prod())

    def is_under(self, point: Array) -> bool:
        """Whether its footprint's box is."""
        return bool((point >= self.bounds[0]).all() and (point[:2] <= self.bounds[1, :2]).all())

    def catches(self, point: Array) -> bool:
        """Whether what falls from a point comes down inside it, and not on top of it."""
        height = self.height_under(point)
        return self.is_under(point) and (height is None or height < self.bounds[:, 2].mean())

    def height_under(self, point: Array) -> float | None:
        """Of its highest surface straight under a point, if it has one there."""
        hit = self._tree.ray_cast(point.tolist(), (0, 0, -1))[0] if self.is_under(point) else None
        return None if hit is None else float(hit.z)

    @cached_property
    def _tree(self) -> BVHTree:
        return BVHTree.FromPolygons(self.vertices.tolist(), self.triangles.tolist())


def bounds_of(points: Array) -> Array:
    return np.array([points.min(axis=0), points.max(axis=0)])


def selected(objects: list[Object], scene: Scene, source_key: str) -> list[Shape]:
    """Those that have any vertices. A source's path counts only while it is enabled."""
    scattered = {obj: source_parts.first_vertices(obj) for obj in objects if instancing.may_come_and_go(obj)}
    with Stage(scene) as stage:
        shapes = {obj: shape for obj in objects if (shape := _first_shape(stage, obj, source_key, scattered.get(obj)))}
        # Particles fall for ever, and a start volume is liquid from the first frame on.
        moving = [obj for obj, shape in shapes.items() if shape.pours or not shape.feeds]
        moving = [obj for obj in moving if not (source_parts.emitters(obj) or stage.never_changes(obj))]
        paths: dict[Object, list[Array]] = {obj: [] for obj in moving}
        first, last = units.first_frame(scene), units.last_frame(scene)
        frames = np.unique(np.linspace(first, last, _MOST_FRAMES).round())
        for frame in frames if moving else ():
            stage.set_frame(int(frame))
            for obj, path in paths.items():
                is_on = not shapes[obj].pours or getattr(stage.settings(obj), source_key).enabled
                if is_on and len(vertices := stage.vertices(obj)):
                    path.append(bounds_of(vertices))
    duration = (last - first) * units.frame_seconds(scene) * props(scene).shot.time_scale
    for obj, shape in shapes.items():
        shape.seconds = duration * (len(paths[obj]) / len(frames) if obj in paths else 1) * shape.pours
    for obj, path in paths.items():
        if path:
            shapes[obj].bounds = bounds_of(np.vstack(path + [shapes[obj].bounds] * (obj in scattered)))
    return list(shapes.values())


def _first_shape(stage: Stage, obj: Object, source_key: str, scattered: Array | None) -> Shape | None:
    vertices, triangles = stage.surface(obj)
    if source_parts.emitters(obj):
        vertices = np.vstack([vertices, meshes.transformed(meshes.positions(mesh_data(obj)), stage.matrix(obj))])
    if scattered is not None:
        vertices = np.vstack([vertices, scattered])
    if not len(vertices):
        return None
    shape = Shape(obj.name, vertices, triangles, bounds_of(vertices), is_scattered=scattered is not None)
    settings = getattr(stage.settings(obj), source_key)
    shape.drains = props(obj).role == source_key and settings.behaviour == "OUTFLOW"
    if props(obj).role == source_key and not shape.drains:
        shape.feeds, shape.pours = True, settings.behaviour == "INFLOW"
        shape.velocity = np.array(settings.velocity) * stage.scale
        shape.is_cold = getattr(settings, "temperature", 0) < 0
    return shape


def underneath(points: Array, scene: Scene, known: list[Object]) -> list[tuple[Shape, bool]]:
    """The other meshes that may lie under any of the (n, 3) points, in m, each with whether it is a collider."""
    found = []
    with Stage(scene) as stage:
        for obj in scene.objects:
            role = registry.role_of(obj)
            is_collider = role is not None and role.is_collider
            is_scenery = role is None and obj.type == "MESH" and not obj.hide_render
            if obj in known or modifier_stack.is_internal(obj) or not (is_collider or is_scenery):
                continue
            box = meshes.transformed(np.array(obj.bound_box), np.array(obj.matrix_world)) * stage.scale
            is_over = (points >= box.min(axis=0)).all(axis=1) & (points[:, :2] <= box.max(axis=0)[:2]).all(axis=1)
            if is_over.any() and len((surface := stage.surface(obj))[1]):
                found.append((Shape(obj.name, *surface, bounds_of(surface[0])), is_collider))
    return found
