"""A mesh that pours particles down its own z axis, and shows them in its place."""

import math
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import bpy
import numpy as np
from bpy.props import FloatProperty, IntProperty
from bpy.types import Object, Scene

from ....solvers.core.checks import Array
from ....solvers.core.errors import PliantError
from ....solvers.core.protocol import State
from ...core import registry, units
from ...core.rna import Settings, props, scene_or_active
from ...core.role import Diagnostic, MemoryNeed
from ...scene import geometry, instancing, meshes
from ...scene.stage import Move, Stage
from ..attributes import reading
from ..common.body_settings import BodySettings, copy_property
from . import instance_nozzles, particle_role
from .mpm_sink import MpmSink

if TYPE_CHECKING:
    from ....solvers.mpm.flow.exchange import Births

_PILE_OVER_NOZZLE = 3  # Presets are scaled to the pile, which is about this much wider.
_CHORD_TURN = 0.02  # rad. A turning nozzle goes straight for this long.
_LOOKS = 8  # At frames spread over the shot, to find how large an opening instances come to have.


class MpmEmitterSettings(particle_role.ParticleSettings, bpy.types.PropertyGroup):
    across: IntProperty(
        name="Count Across",
        description="About how many particles span the stream. More show finer detail, and bake more slowly",
        default=8,
        min=1,
        soft_max=50,
        max=1000,
        options=set(),
    )
    speed: FloatProperty(
        name="Speed",
        description="How fast the stream leaves, down the object's own z axis. At 0 nothing is poured",
        default=2,
        min=0,
        soft_max=20,
        max=1e4,
        unit="VELOCITY",
    )
    pour_start: IntProperty(
        name="Pour Start", description="The frame at which pouring starts", default=1, options=set()
    )
    pour_end: IntProperty(name="End", description="The frame at which pouring stops", default=100, options=set())
    output: particle_role.output_property(particle_role.OUTPUTS[:3])
    friction: copy_property(BodySettings, "friction")
    gravity_scale: copy_property(BodySettings, "gravity_scale")


class MpmEmitter(particle_role.ParticleRole):
    key = "mpm_emitter"
    label = "Particle Emitter"
    description = "Pour snow, sand or goo from the selected meshes, which may be flat, like a circle or a plane"
    icon = "PARTICLES"
    Settings = MpmEmitterSettings
    keeps_shape = True

    @classmethod
    def measure(cls, obj: Object) -> tuple[Array, float]:
        with Stage(obj.users_scene[0] if obj.users_scene else scene_or_active()) as stage:
            if _opens_later(stage, obj):
                area = _widest_opening(stage, obj)
                vertices = _square(area)
            else:
                vertices, _, area = _nozzle_mesh(stage, obj)
        return _PILE_OVER_NOZZLE * vertices, area

    @classmethod
    def count_and_spacing(cls, obj: Object, scene: Scene) -> tuple[int, float]:
        options, scale = props(obj).mpm_emitter, units.metres_per_unit(scene)
        area = max(options.suited_measure * cls.scale_since_added(obj) ** 2, 1e-40)
        spacing = options.spacing * scale or math.sqrt(area) / options.across
        frames = max(
            min(options.pour_end, units.last_frame(scene)) - max(options.pour_start, units.first_frame(scene)), 0
        )
        return round(area * options.speed * scale * frames * units.frame_seconds(scene) / spacing**3), spacing

    @classmethod
    def check(cls, obj: Object, scene: Scene) -> Iterator[Diagnostic]:
        options = props(obj).mpm_emitter
        if min(options.pour_end, units.last_frame(scene)) <= max(options.pour_start, units.first_frame(scene)):
            message = f'"{obj.name}" pours in none of the scene\'s frames. Change its Pour Start and End.'
            yield Diagnostic(message, blocking=False)
        yield from super().check(obj, scene)

    @classmethod
    def memory(cls, obj: Object, scene: Scene) -> MemoryNeed:
        """A sink may take its particles away as fast as they come."""
        need = super().memory(obj, scene)
        is_drained = any(role is MpmSink for _, role in registry.participants(scene))
        return MemoryNeed(0, need.sure) if is_drained else need

    @classmethod
    def follows_animation(cls, obj: Object) -> bool:
        return True

    def build(self) -> None:
        from ....solvers.geometry.sampling.nozzle import Nozzle

        self._parts = self._earlier_parts = self.stage.parts(self.obj)
        self._by_instance, self._born = _opens_later(self.stage, self.obj), 0.0
        if self._by_instance:
            area = self.settings.suited_measure * self.scale_since_added(self.obj) ** 2
            vertices = _square(area)
        else:
            vertices, triangles, area = _nozzle_mesh(self.stage, self.obj)
        spacing = self.settings.spacing * self.stage.scale or math.sqrt(area) / self.settings.across
        if not self._by_instance:
            self._nozzle = Nozzle(vertices, triangles, spacing)
        self._height = float(vertices[:, 2].min())
        self._poured, self._pose = 0.0, _pose(self.stage, self.obj)
        self._next_pose = self._pose
        self._via: list[Array] = []
        self._markers = float(np.abs(vertices).max()) * np.vstack([np.eye(3), -np.eye(3)])
        self.add_body(np.zeros((0, 3)), spacing, _PILE_OVER_NOZZLE * vertices)
        self.body.exchange.stream = self._births

    def update(self) -> None:
        super().update()
        self._speed = self.switch(self.settings, "speed") * self.stage.scale
        self._next_pose, self._via = _pose(self.stage, self.obj), []
        if instancing.may_come_and_go(self.obj):
            self._earlier_parts, self._parts = self._parts, self.stage.parts(self.obj)
            self._by_instance |= not geometry.same_topology(self._earlier_parts, self._parts)
        if not np.array_equal(self._pose, self._next_pose):
            ends = self._marked(self._pose), self._marked(self._next_pose)
            self.stage.moves.append(Move(self.ref.name, *ends, self._marked, self._take_via))

    def follows_shape(self) -> bool:
        return self._by_instance

    def _marked(self, pose: Array | None = None) -> Array:
        """Six points on its axes, which stand for the nozzle: in this pose, or as the stage shows it."""
        return meshes.transformed(self._markers, _pose(self.stage, self.obj) if pose is None else pose)

    def _take_via(self, via: list[Array]) -> None:
        self._via = via

    def _poses(self) -> Array:
        """(k, 3, 4) poses at equal intervals through the frame, near enough for straight lines between them."""
        from ....solvers.scene.trajectory import Trajectory

        way = Trajectory([self._marked(self._pose), *self._via, self._marked(self._next_pose)])
        if way.is_straight:
            return np.stack([self._pose[:3], self._next_pose[:3]])
        count = way.chord_count * max(math.ceil(way.turn / way.chord_count / _CHORD_TURN), 1)
        markers = np.array([way.at(k / count) for k in range(count + 1)])
        axes = (markers[:, :3] - markers[:, 3:]) / (2 * self._markers[0, 0])
        return np.concatenate([axes, markers.mean(axis=1, keepdims=True)], axis=1).transpose(0, 2, 1)

    def _births(self) -> "Births | None":
        """Those of the coming step, which the engine adds as their times come."""
        from ....solvers.mpm.flow.exchange import Births

        options = self.settings
        if not (options.pour_start < self.stage.frame <= options.pour_end and self._speed > 0):
            return None
        births = Births(*(self._from_instances() if self._by_instance else self._from_nozzle()), self._speed)
        # The stage shows the mesh at the step's end, so the places are taken along with the nozzle to there.
        moves = (births.velocities + self._speed * births.upstream) * self.run.world.dt
        values = self.reader.at_points(births.places + (1 - births.fractions[:, None]) * moves)
        return births._replace(attributes=partial(reading.of_rows, values))

    def stepped(self) -> None:
        self._pose = self._next_pose
        is_idle = self._by_instance and not (self._born or self._poured)
        if is_idle and self.run.frame == units.last_frame(self.run.scene):
            self.run.world.notices.append(
                f'"{self.ref.name}" pours nothing. An instance must last two frames or more between Pour Start and End.'
            )

    def _from_instances(self) -> tuple[Array, Array, Array, Array]:
        """As `_from_nozzle`, for the parts that were there throughout the frame."""
        pairs = zip(self._parts, geometry.earlier_parts(self._parts, self._earlier_parts), strict=True)
        lasting, up, dt = [(old, part) for part, old in pairs if old], self._next_pose[:3, 2], self.run.world.dt
        start, end = (geometry.joined_vertices([pair[k] for pair in lasting], self.ref.name) for k in (0, 1))
        triangles, areas = instance_nozzles.openings([part for _, part in lasting], end, up)
        if not (count := float(areas.sum()) * self._speed * dt / self.body.spacing**3) > 0:
            return np.zeros(0), np.zeros((0, 3)), np.zeros((0, 3)), np.zeros((0, 3))
        rows, weights, fractions = instance_nozzles.births(areas, self._born, count)
        self._born += count
        first, last = (np.einsum("nk,nkd->nd", weights, each[triangles[rows]]) for each in (start, end))
        moves, upstream = last - first, np.tile(up, (len(rows), 1))
        return fractions, first + fractions[:, None] * moves, moves / dt - self._speed * up, upstream

    def _from_nozzle(self) -> tuple[Array, Array, Array, Array]:
        """When the frame's n particles leave, from 0 to 1, and their (n, 3) places, velocities and ways upstream."""
        speed, dt = self._speed, self.run.world.dt
        points, fractions = self._nozzle.between(self._poured, self._poured + speed * dt)
        self._poured += speed * dt
        local = np.column_stack([points, np.full(len(points), self._height), np.ones(len(points))])
        poses = self._poses()
        count = len(poses) - 1
        chords = np.clip((fractions * count).astype(np.int64), 0, count - 1)
        changes = np.diff(poses, axis=0)[chords]
        own_poses = poses[chords] + (fractions * count - chords)[:, None, None] * changes
        starts = np.einsum("nij,nj->ni", own_poses, local)
        velocities = np.einsum("nij,nj->ni", changes, local) * (count / dt) - speed * own_poses[:, :, 2]
        return fractions, starts, velocities, own_poses[:, :, 2]

    def state(self) -> State:
        state = {"poured": np.array(self._poured), "pose": self._pose.copy()}
        return state | {"born": np.array(self._born)} if self._by_instance else state

    def restore(self, state: State) -> None:
        self._poured, self._pose = float(state["poured"]), state["pose"].copy()
        self._by_instance, self._born = "born" in state, float(state.get("born", 0))


def _pose(stage: Stage, obj: Object) -> Array:
    """(4, 4), the object's matrix in metres without its scale or shear."""
    pose = stage.matrix(obj)
    left, _, right = np.linalg.svd(pose[:3, :3])
    pose[:3, :3] = left @ right
    return pose


def _opening(stage: Stage, obj: Object) -> float:
    """The area that all its parts pour through, in m²."""
    parts = stage.parts(obj)
    vertices = geometry.joined_vertices(parts, obj.name)
    return float(instance_nozzles.openings(parts, vertices, _pose(stage, obj)[:3, 2])[1].sum())


def _opens_later(stage: Stage, obj: Object) -> bool:
    """Whether its first frame does not tell what it will pour through."""
    return instancing.emits(obj) or (instancing.may_come_and_go(obj) and not _opening(stage, obj))


def _widest_opening(stage: Stage, obj: Object) -> float:
    """About the greatest `_opening` in the shot. It leaves the stage at a later frame."""
    first, last, widest = stage.frame, units.last_frame(stage.scene), 0.0
    for frame in range(first, last + 1):
        if not widest or (last - frame) % ((last - first) // _LOOKS + 1) == 0:
            stage.set_frame(frame)
            widest = max(widest, _opening(stage, obj))
    if not widest:
        raise PliantError(f'"{obj.name}" has no faces to pour through on any frame. Give it some, or instances.')
    return widest


def _square(area: float) -> Array:
    """The corners of one that stands for an opening of this area."""
    return math.sqrt(area) / 2 * np.array([(-1.0, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)])


def _nozzle_mesh(stage: Stage, obj: Object) -> tuple[Array, Array, float]:
    """The mesh in the frame of `_pose`, in m, and about its area projected along z, in m²."""
    (vertices, triangles), pose = stage.surface(obj), _pose(stage, obj)
    vertices = (vertices - pose[:3, 3]) @ pose[:3, :3]
    corners = vertices[triangles]
    areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])[:, 2] / 2
    area = float(max(areas[areas > 0].sum(), -areas[areas < 0].sum()))
    if not area or area < 1e-6 * np.ptp(vertices, axis=0).max() ** 2:
        raise PliantError(
            f'"{obj.name}" has no faces across its own z axis to pour through. Fill it, or turn its mesh.'
        )
    return vertices, triangles, area


ROLE = MpmEmitter


def add_mpm_emitter(obj: Object, **settings: object) -> Settings:
    """Make a mesh pour particles down its own z axis, and return its settings.

    Keywords set them, such as `speed` in Blender units a second, and the frames `pour_start` and `pour_end`. It
    takes the presets of `add_mpm_body`.
    """
    return MpmEmitter.assign(obj, settings)
