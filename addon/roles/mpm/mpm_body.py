"""A mesh that is filled with particles: jelly, snow, sand, goo or plastic."""

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

import bpy
import numpy as np
from bpy.props import IntProperty
from bpy.types import Object, Scene

from .... import solvers
from ....solvers.core import checks
from ....solvers.core.checks import Array
from ....solvers.core.limits import MAX_PARTICLES
from ...core import rna, units
from ...core.rna import Settings, props
from ...core.role import Diagnostic
from ...outputs.deformation import Deformation
from ...scene import inspection
from ..common import detail, shape_keys, solids
from ..common.body_settings import BodySettings, PinSettings, TargetSettings, copy_property, start_velocities
from ..common.capabilities import AnimatedTargets, Muscular, Pinnable
from . import particle_role

if TYPE_CHECKING:
    from ....solvers.mapping.particles import ParticleMapping
    from ....solvers.mpm import body as engine

_SLIVER = 1e-3  # The height of one, in particle spacings.


class MpmBodySettings(particle_role.ParticleSettings, BodySettings, bpy.types.PropertyGroup):
    target_particles: IntProperty(
        name="Particles",
        description="About how many particles fill the body. More show finer detail, and bake more slowly",
        default=30_000,
        min=1,
        soft_min=1000,
        soft_max=2_000_000,
        max=MAX_PARTICLES,
        options=set(),
    )
    output: particle_role.output_property(particle_role.OUTPUTS)
    detail: detail.levels_property()
    pin_group: copy_property(PinSettings, "pin_group")
    pin_strength: copy_property(TargetSettings, "pin_strength")
    goal_group: copy_property(TargetSettings, "goal_group")
    goal_strength: copy_property(TargetSettings, "goal_strength")
    follow: copy_property(TargetSettings, "follow")
    follow_bone: copy_property(TargetSettings, "follow_bone")


class FilledRole(particle_role.ParticleRole, Muscular):
    """Fills its mesh with particles. Its settings have `target_particles` and `detail`."""

    body: "engine.MpmBody"
    _keys: shape_keys.BodyShapeKeys | None = None

    @classmethod
    def is_elastic(cls, obj: Object) -> bool:
        return cls.settings_of(obj).behaviour == "ELASTIC"

    @classmethod
    def measure(cls, obj: Object) -> tuple[Array, float]:
        vertices, triangles = solids.initial_surface(obj)
        signed = abs(np.linalg.det((vertices - vertices.mean(axis=0))[triangles]).sum()) / 6
        return vertices, max(signed, 1e-4 * np.ptp(vertices, axis=0).prod())

    @classmethod
    def count_and_spacing(cls, obj: Object, scene: Scene) -> tuple[int, float]:
        options = cls.settings_of(obj)
        volume = max(options.suited_measure * cls.scale_since_added(obj) ** 3, 1e-60)
        spacing = options.spacing * units.metres_per_unit(scene) or (volume / options.target_particles) ** (1 / 3)
        return round(volume / spacing**3), spacing

    @classmethod
    def set_defaults(cls, obj: Object) -> None:
        super().set_defaults(obj)
        options = cls.settings_of(obj)
        if not options.detail:
            options.detail = detail.auto_levels(obj, *solids.initial_surface(obj))

    @classmethod
    def on_remove(cls, obj: Object) -> None:
        super().on_remove(obj)
        cls.settings_of(obj).detail = 0

    def adding_mesh_output(self, particles: Array, vertices: Array) -> Iterator[None]:
        """Show the body as the object's own mesh. Both are given at rest."""
        self.mapping: ParticleMapping = yield from solvers.ParticleMapping.binding(particles, vertices)
        if shape_keys.are_animated(self.obj):
            self._keys, self._rest = shape_keys.BodyShapeKeys(self, self.body.spacing), particles
            self._uncut_mapping = copy.copy(self.mapping)
        self.deformation = Deformation(self.obj, self._mapped_vertices)
        self.outputs.append(self.deformation)

    def _mapped_vertices(self) -> Array:
        self.mapping.refit(self.body.positions, ids=self.body.ids)
        vertices = self.mapping.apply(self.body.positions)
        offsets = self._keys.unsimulated(self._uncut_mapping.apply) if self._keys else None
        if offsets is not None and len(keyed := np.flatnonzero(offsets.any(axis=1))):
            mapping = solvers.ParticleMapping(self._rest, self.vertices[keyed] + offsets[keyed])
            mapping.refit(self.body.positions, ids=self.body.ids)
            vertices[keyed] = mapping.apply(self.body.positions)
        return vertices


class MpmBody(FilledRole, Pinnable):
    """An MPM solid. Shown as its own mesh, it has a `mapping` and a `deformation` output once built."""

    key = "mpm_body"
    label = "Particle Body"
    description = "Fill the selected meshes with snow, sand, goo, plastic, or jelly that can be cut (MPM)"
    icon = "OUTLINER_OB_POINTCLOUD"
    Settings = MpmBodySettings
    can_be_attached = True
    body: "engine.MpmBody"

    @classmethod
    def output_kind(cls, options: rna.Settings) -> str:
        solid = options.output == "AUTO" and options.behaviour in particle_role.SOLID_BEHAVIOURS
        return "MESH" if solid else super().output_kind(options)

    @classmethod
    def check(cls, obj: Object, scene: Scene) -> Iterator[Diagnostic]:
        yield from solids.has_faces(obj)
        if cls.output_kind(props(obj).mpm_body) == "MESH":
            yield from inspection.render_topology(obj, scene)
        yield from super().check(obj, scene)

    def build(self) -> Iterator[None]:
        from ....solvers.geometry.queries.interior import Interior
        from ....solvers.geometry.sampling.volume import sampling

        self.vertices, self.triangles = solids.solid_surface(self.stage, self.obj)
        yield
        interior = yield from Interior.finding(*checks.triangle_mesh(self.vertices, self.triangles, "The mesh"))
        spacing = self.settings.spacing * self.stage.scale
        # A mesh with no volume gets any spacing, so that it is the sampler that says what is wrong.
        spacing = spacing or np.cbrt(max(interior.signed_volume, 0) / self.settings.target_particles) or 1.0
        particles = yield from sampling(interior, float(spacing))
        yield
        self.add_body(particles, spacing, self.vertices)
        yield
        self.apply_pins()
        self.body.velocities = self._start_velocities()
        if self.output_kind(self.settings) == "MESH":
            yield
            yield from self.adding_mesh_output(self.particles, self.vertices)

    def update(self) -> None:
        super().update()
        self.assign_changed(self.body, {"force": tuple(self.settings.force)})
        self._last_dt = self.run.world.dt

    def rest_points(self) -> Array:
        return self.particles

    def points_to_pin(self, indices: Array) -> Array:
        from ....solvers.mapping.particle_pins import pinned_particles

        return pinned_particles(self.particles, self.body.spacing, self.vertices, self.triangles, indices)

    def point_weights(self, weights: Array) -> Array:
        from ....solvers.geometry.queries.mesh_queries import closest_points

        faces, barycentric, _ = closest_points(self.vertices, self.triangles, self.particles)
        return (weights[self.triangles[faces]] * barycentric).sum(axis=1)

    def deformed_points(self, vertices: Array) -> Array:
        return self._from_mesh.apply(self._with_inner_layer(vertices))

    def follow_targets(self, targets: AnimatedTargets) -> None:
        from ....solvers.scene.trajectory import Trajectory

        body = self.body
        if self._keys is not None:
            self._keys.follow(targets)
        if targets.moved and targets.held:
            body.set_targets(targets.points[body.ids], via=[pose[body.ids] for pose in targets.via])
        if targets.waiting and self.stage.frame > self.run.first_frame:
            # Until it starts it goes with its animation, and it leaves with that speed added to its own.
            body.positions = targets.points[body.ids]
            way = Trajectory([targets.previous, *targets.via, targets.points])
            animated = way.velocities_at(1) / (self._last_dt or np.inf)
            body.velocities = (self._start_velocities() + animated)[body.ids]

    @cached_property
    def _from_mesh(self) -> "ParticleMapping":
        return solvers.ParticleMapping(self._with_inner_layer(self.vertices), self.particles)

    def _with_inner_layer(self, vertices: Array) -> Array:
        """A second layer of points under the surface tells the particles beneath a flat face how it has turned."""
        from ....solvers.geometry.triangles import vertex_normals

        return np.vstack([vertices, vertices - 2 * self.body.spacing * vertex_normals(vertices, self._wide_triangles)])

    @cached_property
    def _wide_triangles(self) -> Array:
        """Without slivers, as at a NURBS sphere's poles, whose normals rounding would turn anywhere."""
        corners = self.vertices[self.triangles]
        edges = corners - np.roll(corners, 1, axis=1)
        double_areas = np.linalg.norm(np.cross(edges[:, 0], edges[:, 1]), axis=1)
        return self.triangles[double_areas > _SLIVER * self.body.spacing * np.linalg.norm(edges, axis=2).max(axis=1)]

    def _start_velocities(self) -> Array:
        """(n, 3) for `particles`, from the start velocity and spin."""
        velocity, spin = start_velocities(self.settings, self.stage.scale)
        velocities = velocity + np.cross(spin, self.particles - self.particles.mean(axis=0))
        velocities[self.body.ids[self.body.pinned]] = 0
        return velocities


ROLE = MpmBody


def add_mpm_body(obj: Object, **settings: object) -> Settings:
    """Fill a mesh with particles, and return its settings.

    Keywords set them: `preset` is SNOW, JELLY, SAND, GOO, PLASTIC, MUD, WET_SAND or POWDER_SNOW. `target_particles` or
    `spacing`, in Blender units, sets how fine it is, and `fine_grains` how many grains a particle is rendered as.
    """
    return MpmBody.assign(obj, settings)
