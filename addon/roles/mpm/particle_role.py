"""What bodies and emitters of particles share: their settings, their outputs, and the forecast of their cost."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from bpy.props import BoolProperty, EnumProperty, FloatProperty
from bpy.types import Mesh, Object, Scene

from .... import solvers
from ....solvers.core.checks import Array
from ....solvers.core.errors import PliantError
from ....solvers.core.steps import Steps
from ....solvers.mpm.estimate import BYTES_PER_PARTICLE, PARTICLES_ACROSS_CELL, Estimate, estimate
from ....solvers.scene.materials import Elastic
from ...core import hierarchy, registry, rna, settings, units
from ...core.rna import props, require_object
from ...core.role import Diagnostic, MemoryNeed, Phase
from ...outputs.sequence import Geometry
from ...scene import meshes
from .. import surface_controls
from ..attributes import color_shading, reading
from ..attributes.settings import GivenSettings, WrittenSettings
from ..attributes.writing import AttributeWriter
from ..common import assignment, detail
from ..common.capabilities import ParticleBased
from . import mpm_materials, preset_shading
from .fine_grains import EQUAL_VOLUME_RADIUS, LOOSENESS_ATTRIBUTE
from .particle_sequence import ParticleSequence

OUTPUTS = [
    ("AUTO", "Suit Material", "Points for snow and sand, a surface for goo, and a solid's own mesh", 0),
    ("POINTS", "Points", "A grain for each particle, with velocity, index, radius and strain attributes", 1),
    ("SURFACE", "Surface", "A closed, smooth mesh made afresh each frame, for what tears or flows", 2),
    ("MESH", "Original Mesh", "The object's own mesh, with its UVs and materials, carried by the particles", 3),
]
SOLID_BEHAVIOURS = ("ELASTIC", "PLASTIC")
_UNEVEN_SPACING = 2.5
_OUTPUT_BYTES_PER_PARTICLE = 60  # To make each frame's geometry, and a checkpoint.


def output_property(items: list[tuple[str, str, str, int]]) -> object:
    return EnumProperty(name="Show As", description="What the bake puts on the object", items=items, options=set())


class ParticleSettings(
    mpm_materials.MaterialSettings, GivenSettings, WrittenSettings, surface_controls.SurfaceSettings
):
    """A mix-in for a PropertyGroup, which adds `output`."""

    spacing: FloatProperty(
        name="Spacing",
        description="The distance between particles. At 0 it follows from the count above",
        min=0,
        step=0.1,
        precision=4,
        unit="LENGTH",
        options=set(),
    )
    grain_size: FloatProperty(
        name="Grain Size",
        description="At 1 the grains have the volume of the material",
        default=1,
        min=0.01,
        soft_max=2,
    )
    smoothing: FloatProperty(
        name="Smoothing", description="How widely lumps in the surface are evened out", default=1, min=0, max=10
    )
    cohesive: BoolProperty(
        name="Join Threads", description="Keeps threads and films whole where they are one particle thick, or sparser"
    )
    # As they were when the role was given, in SI, so that the panel can forecast without evaluating the modifiers.
    suited_extents: FloatProperty(name="Suited Extents", default=1, options={"HIDDEN"})
    suited_measure: FloatProperty(name="Suited Measure", default=1, options={"HIDDEN"})


@dataclass(frozen=True)
class Forecast:
    """`spacing` is in m, and `cost` is that of one frame."""

    particles: int
    spacing: float
    cost: Estimate


class ParticleRole(ParticleBased):
    """A subclass says how its shape is measured and how many particles that gives."""

    body_type: ClassVar[str] = "MpmBody"
    """Its name in `solvers`."""
    to_save_memory = "Give it fewer particles."

    @classmethod
    def on_remove(cls, obj: Object) -> None:
        preset_shading.remove_unused()

    @classmethod
    def measure(cls, obj: Object) -> tuple[Array, float]:
        """The vertices, in m, whose size scales the presets, and the volume (m³) or area (m²) that particles fill."""
        raise NotImplementedError

    @classmethod
    def count_and_spacing(cls, obj: Object, scene: Scene) -> tuple[int, float]:
        """About how many particles there will be, and their spacing in m. It must be quick."""
        raise NotImplementedError

    @classmethod
    def validate(cls, obj: Object) -> None:
        cls.measure(obj)

    @classmethod
    def on_add(cls, obj: Object) -> None:
        options = cls.settings_of(obj)
        vertices, options.suited_measure = cls.measure(obj)
        options.suited_size, options.suited_extents = mpm_materials.relative_size(vertices), _extents(obj)
        mpm_materials.apply_preset(options)

    @classmethod
    def set_defaults(cls, obj: Object) -> None:
        cls.settings_of(obj).ready_material = True

    @classmethod
    def assign(cls, obj: Object, values: dict[str, object]) -> rna.Settings:
        """As `assignment.assign`. The preset is scaled to the object before the other values override it."""
        require_object(obj)
        clean = settings.checked(cls.Settings, values, f'"{obj.name}"')
        options = assignment.assign(obj, cls, preset=clean.pop("preset", None))
        for name, value in clean.items():
            setattr(options, name, value)
        return options

    @classmethod
    def scale_since_added(cls, obj: Object) -> float:
        """About how many times longer the object is than when it was given the role."""
        extents = hierarchy.remembered(("extents", obj), lambda: _extents(obj))
        return extents / max(cls.settings_of(obj).suited_extents, 1e-30)

    @classmethod
    def forecast(cls, obj: Object, scene: Scene) -> Forecast:
        options = cls.settings_of(obj)
        count, spacing = cls.count_and_spacing(obj, scene)
        factors = mpm_materials.size_factors(options, options.suited_size * cls.scale_since_added(obj))
        material, cell = (
            mpm_materials.material(options, factors),
            PARTICLES_ACROSS_CELL * _largest_spacing(scene, spacing),
        )
        cost = estimate(material, count, spacing**3, units.frame_seconds(scene), cell_size=cell)
        return Forecast(count, spacing, cost)

    @classmethod
    def check(cls, obj: Object, scene: Scene) -> Iterator[Diagnostic]:
        try:
            forecast = cls.forecast(obj, scene)
        except PliantError as error:
            yield Diagnostic(f'"{obj.name}": {error}')
            return
        if forecast.cost.refusal:
            yield Diagnostic(f'"{obj.name}" cannot be solved. {forecast.cost.refusal}')
        elif forecast.cost.warning:
            yield Diagnostic(f'"{obj.name}": {forecast.cost.warning}', blocking=False)
        if (ratio := _largest_spacing(scene, 0.0) / forecast.spacing) > _UNEVEN_SPACING:
            message = f'"{obj.name}" has particles {ratio:.1f} times closer than the coarsest, which set the detail.'
            yield Diagnostic(f"{message} Give all particle bodies a like Spacing.", blocking=False)
        if cls.output_kind(cls.settings_of(obj)) == "SURFACE":
            yield from surface_controls.check(obj, cls.settings_of(obj), forecast.particles)
        yield from cls._check_attributes(obj)

    @classmethod
    def _check_attributes(cls, obj: Object) -> Iterator[Diagnostic]:
        options = cls.settings_of(obj)
        is_colored = options.color_from != "NONE" and options.write_color
        if cls.output_kind(options) != "MESH":
            yield from reading.check(obj, options)
            yield from color_shading.check(obj, preset_shading.own_material(obj) if is_colored else None)
        elif options.color_from == "ONE":
            message = f'"{obj.name}" shows as its own mesh, which does not take its Colour. Show it as a Surface.'
            yield Diagnostic(message, blocking=False, fix=partial(setattr, options, "output", "SURFACE"))

    @classmethod
    def reads_attributes(cls, obj: Object) -> bool:
        options = cls.settings_of(obj)
        return cls.output_kind(options) != "MESH" and reading.reads_mesh(options, wants_uv=options.write_uv)

    @classmethod
    def memory(cls, obj: Object, scene: Scene) -> MemoryNeed:
        each = BYTES_PER_PARTICLE + _OUTPUT_BYTES_PER_PARTICLE
        for_mesh = super().memory(obj, scene).sure * 4 ** detail.levels(cls.settings_of(obj))
        return MemoryNeed(for_mesh + each * cls.count_and_spacing(obj, scene)[0])

    @classmethod
    def kernels(cls, obj: Object) -> tuple[str, ...]:
        return ("mpm",)

    @classmethod
    def phase(cls, obj: Object) -> Phase:
        return Phase.SOLID if cls.settings_of(obj).behaviour in SOLID_BEHAVIOURS else Phase.GRANULAR

    @classmethod
    def output_kind(cls, options: rna.Settings) -> str:
        if options.output != "AUTO":
            return options.output
        return "POINTS" if options.behaviour in ("SNOW", "SAND") else "SURFACE"

    def add_body(self, points: Array, spacing: float, vertices: Array) -> None:
        """Add the body, and its output unless that is the original mesh. `vertices` are as `measure` gives them."""
        options = getattr(props(self.obj), self.key)
        self._factors = mpm_materials.size_factors(options, mpm_materials.relative_size(vertices))
        self.particles, self._is_powder = points, options.behaviour == "SAND" and options.packing_pressure > 0
        kind, self.reader = self.output_kind(options), reading.SourceReader(self, [options])
        attributes = None if kind == "MESH" else self.reader.at_points(points)
        self.add(getattr(solvers, self.body_type)(points, spacing**3, self._material(), attributes=attributes))
        if kind != "MESH":
            self._writer = AttributeWriter(self.body, options)
            read = self._point_cloud if kind == "POINTS" else self._surface
            self.outputs.append(ParticleSequence(self.obj, read, float(spacing), self.settings_of, self._writer))

    def update(self) -> None:
        options = self.settings
        self._grain_size = options.grain_size
        self._controls = surface_controls.read(options) | {"cohesive": options.cohesive}
        values = {"friction": options.friction, "gravity_scale": options.gravity_scale, "material": self._material()}
        self.assign_changed(self.body, values | {"mixing": options.mixing * (options.behaviour == "GOO")})

    def _material(self) -> Elastic:
        options = self.settings
        return self.run.material(
            self, mpm_materials.material(options, {} if options.preset == "CUSTOM" else self._factors)
        )

    def _point_cloud(self) -> Geometry:
        body = self.body
        radii = np.full(body.particle_count, EQUAL_VOLUME_RADIUS * body.spacing * self._grain_size)
        attributes = {"index": body.ids, "radius": radii, "strain": body.strain} | self._writer.on_points()
        if self._is_powder:
            attributes[LOOSENESS_ATTRIBUTE] = body.plastic_growth
        return Geometry(body.positions, body.velocities, attributes=attributes)

    def _surface(self) -> Steps[Geometry]:
        from ....solvers.geometry.queries.confinement import CLEARANCE, NEAREST_PARTICLE, confine
        from ....solvers.geometry.surfacing.particle_surface import surfacing

        body, world, carried = self.body, self.run.world, self._writer.carried()
        carried["nearest"][NEAREST_PARTICLE] = np.arange(body.particle_count, dtype=np.int32)
        points = body.positions
        surface = yield from surfacing(points, body.spacing, body.velocities, bounds=None, **self._controls, **carried)
        yield
        walls = [each.surface() for each in world.things(solvers.Collider) if world.touching(body, each)]
        confine(surface.vertices, points[surface.values.pop(NEAREST_PARTICLE)], walls, CLEARANCE * body.spacing)
        return Geometry(surface.vertices, surface.velocities, surface.triangles, self._writer.on_surface(surface))


def _largest_spacing(scene: Scene, spacing: float) -> float:
    """The grid follows the most widely spaced particles in the scene."""

    def find() -> float:
        filled = ((obj, role) for obj, role in registry.participants(scene) if issubclass(role, ParticleRole))
        return max((role.count_and_spacing(obj, scene)[1] for obj, role in filled), default=0.0)

    return max(spacing, hierarchy.remembered(("largest spacing", scene), find))


def _extents(obj: Object) -> float:
    """The geometric mean of the sides of the unmodified mesh's box, in m, leaving out any that it is flat along."""
    points = meshes.positions(obj.data) if isinstance(obj.data, Mesh) else np.zeros((0, 3))
    sides = np.nan_to_num(np.ptp(points[:: len(points) // 10_000 + 1], axis=0)) if len(points) else np.ones(3)
    sides = sides if sides.any() else np.ones(3)  # A lone vertex may carry instances.
    scale = units.metres_per_unit(obj.users_scene[0]) if obj.users_scene else 1.0
    level: Object | None = obj
    while level is not None:  # From the scales themselves: `matrix_world` may not have been updated yet.
        sides, level = sides * np.abs(np.array(level.scale)), level.parent
    sides = sides[sides > 1e-6 * sides.max()]
    return scale * float(np.exp(np.log(sides).mean())) if len(sides) else 1.0
