"""A box that liquid is solved in, and whose geometry the liquid replaces."""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import bpy
import numpy as np
from bpy.props import BoolProperty, EnumProperty, FloatProperty, PointerProperty
from bpy.types import Context, Material, Object, Scene

from .... import solvers
from ....solvers.core.checks import Array
from ....solvers.core.limits import MAX_PARTICLES
from ....solvers.core.steps import Steps
from ....solvers.fluid.grid import estimate
from ...core import modifier_stack
from ...core.rna import Settings, props
from ...core.role import Diagnostic, MemoryNeed, Phase
from ...outputs import volume
from ...outputs.added_points import AddedPoints, adds_points
from ...outputs.base import Slot
from ...outputs.sequence import Geometry, Sequence
from ...scene import fingerprint, fluid_box
from .. import surface_controls
from ..attributes import color_shading
from ..attributes.settings import WrittenSettings
from ..attributes.writing import AttributeWriter
from ..collider.collider import Collider
from ..common import assignment
from ..common.objects import object_of
from ..common.shading import is_stock, set_inputs
from . import fluid_materials, fluids, inner_color, liquid_amounts, open_water, whitewater
from .fluids import open_side

if TYPE_CHECKING:
    from ....solvers.fluid.liquid import body as engine

PROPERTIES = ("density", "viscosity", "surface_tension", "yield_stress")
PRESETS = {
    "WATER": (1000.0, 0.001, 0.072, 0.0),
    "OIL": (915.0, 0.08, 0.032, 0.0),
    "HONEY": (1420.0, 50.0, 0.06, 0.0),
    "CHOCOLATE": (1250.0, 3.0, 0.03, 15.0),
    "CREAM": (1000.0, 0.4, 0.04, 2.0),
    "PAINT": (1300.0, 1.0, 0.035, 4.0),
}


def _apply_preset(settings: Settings, _: object) -> None:
    preset = settings.preset
    if preset in PRESETS:
        for name, value in zip(PROPERTIES, PRESETS[preset], strict=True):
            setattr(settings, name, value)
        if settings.material is None or is_stock(settings.material):
            fluid_materials.set_stock(settings, preset)


def _switch_to_custom(index: int) -> Callable[[Settings, Context], None]:
    def update(settings: Settings, _: object) -> None:
        values = PRESETS.get(settings.preset)
        if values and not math.isclose(getattr(settings, PROPERTIES[index]), values[index], rel_tol=1e-6):
            settings.preset = "CUSTOM"

    return update


def _show_material(settings: Settings, _: object) -> None:
    obj = object_of(settings)
    for group in () if modifier_stack.is_internal(obj) else modifier_stack.node_groups(obj, modifier_stack.RESULT):
        for node in group.nodes:
            if node.type == "SET_MATERIAL" and not adds_points(group):
                set_inputs(node, {"Material": color_shading.for_group(group, settings.material)})


def _may_be_thick_or_held(obj: Object) -> bool:
    keyed = {"pliant.liquid_domain.viscosity", "pliant.liquid_domain.yield_stress"} & fingerprint.animated_paths(obj)
    return (
        bool(keyed)
        or props(obj).liquid_domain.preset != "WATER"
        or any(
            props(each).collider.adhesion or "pliant.collider.adhesion" in fingerprint.animated_paths(each)
            for each in bpy.data.objects
            if props(each).role == Collider.key
        )
    )


class LiquidDomainSettings(
    fluids.DomainSettings,
    WrittenSettings,
    inner_color.InnerColorSettings,
    surface_controls.SurfaceSettings,
    whitewater.WhitewaterSettings,
    open_water.OpenWaterSettings,
    bpy.types.PropertyGroup,
):
    preset: EnumProperty(
        name="Preset",
        description="A real liquid's values and shading, the same at every size. Model at real size, or set Unit Scale",
        items=[
            ("WATER", "Water", "Splashes freely", 0),
            ("OIL", "Oil", "Olive oil, which pours smoothly", 1),
            ("HONEY", "Honey", "Cool honey, which folds and coils in a domain the size of a jar", 2),
            ("CHOCOLATE", "Chocolate", "Melted chocolate, which leaves a coat 1 to 3 mm thick", 4),
            ("CREAM", "Cream", "Double cream, which pours in a smooth rope and settles flat", 5),
            ("PAINT", "Paint", "Wall paint, which spreads slowly and runs in drips", 6),
            ("CUSTOM", "Custom", "The values that you typed", 3),
        ],
        update=_apply_preset,
        options=set(),
    )
    density: FloatProperty(
        name="Density", description="In kg/m³: water is 1000", default=1000, min=1e-3, update=_switch_to_custom(0)
    )
    viscosity: FloatProperty(
        name="Viscosity",
        description="In Pa·s: water is 0.001 and honey 50. A scene 10 times larger needs 30 times more to look alike",
        default=0.001,
        min=0,
        soft_max=1000,
        precision=3,
        update=_switch_to_custom(1),
    )
    surface_tension: FloatProperty(
        name="Tension (N/m)",
        description="Surface tension, which rounds drops. Water's 0.072 shows only where cells are a few millimetres",
        default=0.072,
        min=0,
        soft_max=10,
        precision=3,
        update=_switch_to_custom(2),
    )
    yield_stress: FloatProperty(
        name="Yield (Pa)",
        description="The shear that it bears without flowing. Each 10 Pa keeps about 1 mm of it on a wall",
        default=0,
        min=0,
        soft_max=500,
        step=100,
        precision=1,
        update=_switch_to_custom(3),
    )
    transfer: EnumProperty(
        name="Transfer",
        description="How particles take their velocities from the grid",
        items=[
            ("APIC", "APIC", "Lively and smooth", 0),
            ("FLIP", "FLIP", "The splashiest, and noisy", 1),
            ("POLYPIC", "PolyPIC", "Keeps more swirl than APIC, with more memory", 2),
            ("PIC", "PIC", "Calm and syrupy", 3),
        ],
        options=set(),
    )
    flip_blend: FloatProperty(
        name="FLIP Share", description="FLIP's share against PIC's", default=0.95, min=0, max=1, subtype="FACTOR"
    )
    kernel: EnumProperty(
        name="Kernel",
        description="How far a particle reaches on the grid",
        items=[("LINEAR", "Linear", "Sharp and fast", 0), ("QUADRATIC", "Quadratic", "Smoother, and slower", 1)],
        options=set(),
    )
    volume_control: FloatProperty(
        name="Keep Volume",
        description="The share of any crowding or thinning of the particles that each substep undoes",
        default=0.5,
        min=0,
        max=1,
        subtype="FACTOR",
    )
    output: EnumProperty(
        name="Show As",
        description="What takes the place of the box",
        items=[("SURFACE", "Surface", "A closed, smooth mesh", 0), ("PARTICLES", "Particles", "A point cloud", 1)],
        options=set(),
    )
    smoothing: FloatProperty(
        name="Smoothing", description="How widely lumps in the surface are evened out", default=1, min=0, max=10
    )
    material: PointerProperty(
        name="Shading",
        description="The material that the liquid is rendered with",
        type=bpy.types.Material,
        update=_show_material,
    )
    holds_bodies: BoolProperty(
        name="Hold Bodies",
        description="The closed sides and bottom stop the bodies that start within them, as a tank's would",
        default=True,
    )
    open_left: open_side("left")
    open_right: open_side("right")
    open_front: open_side("front")
    open_back: open_side("back")
    open_bottom: open_side("bottom")
    open_top: open_side("top")


class _Liquid(Sequence):
    def attach(self, slot: Slot) -> None:
        super().attach(slot)
        fluid_box.show_fluid(self.target.get(), True)

    def preview(self, scale: float) -> None:
        super().preview(scale)
        fluid_box.show_fluid(self.target.get(), True)


class LiquidDomain(fluids.DomainRole):
    key = "liquid_domain"
    label = "Liquid Domain"
    description = "Make the selected box the tank that liquid is solved in. The liquid takes its place"
    icon = "MOD_FLUIDSIM"
    Settings = LiquidDomainSettings
    body: "engine.Liquid"
    source_key = "liquid"
    bytes_per_cell = estimate.LIQUID_BYTES_PER_CELL
    is_rendered = True

    @classmethod
    def check(cls, obj: Object, scene: Scene) -> Iterator[Diagnostic]:
        yield from super().check(obj, scene)
        yield from open_water.check(obj, cls.settings_of(obj), scene)
        is_colored = any(props(each).liquid.color_from != "NONE" for each in cls.feeding_sources(scene))
        if is_colored and cls.settings_of(obj).write_color:
            yield from color_shading.check(obj, cls.settings_of(obj).material)
        yield from inner_color.check(obj, cls.settings_of(obj), cls.feeding_sources(scene))
        start, poured = cls._particle_counts(obj, scene)
        if cls.settings_of(obj).output == "SURFACE":
            yield from surface_controls.check(obj, cls.settings_of(obj), start)
        past = f"which is past the limit of {MAX_PARTICLES:,}. {estimate.COARSER}"
        if start > MAX_PARTICLES:
            yield Diagnostic(f'"{obj.name}" would start with about {round(start, -5):,.0f} particles, {past}')
        elif start + poured > MAX_PARTICLES:
            message = f'"{obj.name}" may come to hold about {round(start + poured, -5):,.0f} particles, {past}'
            yield Diagnostic(message, blocking=False)

    @classmethod
    def fills_itself(cls, obj: Object) -> bool:
        return bool(cls.settings_of(obj).open_water)

    @classmethod
    def memory(cls, obj: Object, scene: Scene) -> MemoryNeed:
        start, poured = (estimate.BYTES_PER_PARTICLE * count for count in cls._particle_counts(obj, scene))
        dry = super().memory(obj, scene).sure
        splash = dry * estimate.BYTES_PER_REACHED_CELL / cls.bytes_per_cell
        return MemoryNeed(dry + start, poured + splash + whitewater.possible_bytes(cls.settings_of(obj)))

    @classmethod
    def _particle_counts(cls, obj: Object, scene: Scene) -> liquid_amounts.ParticleCounts:
        if (box := fluid_box.static_box(obj, scene)) is None:
            return liquid_amounts.ParticleCounts(0, 0)
        settings = cls.settings_of(obj)
        depth = open_water.depth(settings, box, scene)
        return liquid_amounts.particle_counts(box, settings.resolution, cls.feeding_sources(scene), scene, depth=depth)

    @classmethod
    def phase(cls, obj: Object) -> Phase:
        return Phase.LIQUID

    @classmethod
    def kernels(cls, obj: Object) -> tuple[str, ...]:
        settings = props(obj).liquid_domain
        names = ("liquid", "liquid.separation") + ("liquid.quadratic",) * (settings.kernel == "QUADRATIC")
        names += ("liquid.thick",) * _may_be_thick_or_held(obj)
        names += ("liquid.open_water",) * settings.open_water
        return names + ("liquid.attributes",) * settings.write_vorticity + ("liquid.whitewater",) * settings.whitewater

    @classmethod
    def on_add(cls, obj: Object) -> None:
        super().on_add(obj)
        settings = props(obj).liquid_domain
        if settings.material is None:
            fluid_materials.set_stock(settings, settings.preset if settings.preset in PRESETS else "WATER")
        whitewater.set_stock(settings, is_wanted=settings.whitewater)
        inner_color.set_stock(settings, is_wanted=settings.inner_color)

    @classmethod
    def on_remove(cls, obj: Object) -> None:
        super().on_remove(obj)
        whitewater.set_stock(cls.settings_of(obj), is_wanted=False)
        inner_color.set_stock(cls.settings_of(obj), is_wanted=False)

    @classmethod
    def free(cls, obj: Object) -> None:
        super().free(obj)
        fluid_box.show_fluid(obj, False)
        volume.remove_volume(obj)

    def build(self) -> Iterator[None]:
        settings = self.settings
        transfer, read = settings.transfer.lower(), self._surface if settings.output == "SURFACE" else self._particles
        self.add_domain(solvers.Liquid, transfer=transfer, whitewater=settings.whitewater)
        self.body.set_default_color(color_shading.plain_color(self.settings_of(self.obj).material))
        self._writer = AttributeWriter(self.body, settings)
        self.outputs.append(_Liquid(self.obj, read, material=self._material))
        self._mesh: tuple[Array, Array] | None = None
        if settings.whitewater:
            self.outputs.append(
                AddedPoints(self.obj, self._whitewater, material=lambda: self.settings_of(self.obj).whitewater_material)
            )
        if inner_color.is_written(settings, self.feeding_sources(self.run.scene)):
            self.outputs.append(
                inner_color.InnerColor(self.obj, self.body, lambda: self.settings_of(self.obj).inner_material)
            )
        if settings.open_water:
            yield from self.body.flooding(**open_water.engine_values(settings, self.stage.scale))

    def side_kind(self, name: str) -> str:
        kind = super().side_kind(name)
        return "water" if self.body.open_water and open_water.is_water(self.settings, name) else kind

    def _material(self) -> Material:
        material = self.settings_of(self.obj).material
        return color_shading.ready(material) if self._writer.has_color else material

    def update(self) -> None:
        settings = self.settings
        controls = {name: getattr(settings, f"whitewater_{name}") for name in whitewater.CONTROLS}
        self.assign_changed(self.body.whitewater, controls)
        self._controls = surface_controls.read(settings)
        values = {
            name: getattr(settings, name)
            for name in (*PROPERTIES, "flip_blend", "volume_control", "holds_bodies", "mixing")
        }
        if self.body.open_water:
            self.assign_changed(self.body.open_water, open_water.engine_values(settings, self.stage.scale))
        self.update_domain(values | {"kernel": settings.kernel.lower()})

    def _surface(self) -> Steps[Geometry]:
        surface = yield from self.body.meshing(overlap=True, **self._controls, **self._writer.carried())
        self._mesh = (surface.vertices, surface.triangles) if self.body.whitewater.enabled else None
        return Geometry(surface.vertices, surface.velocities, surface.triangles, self._writer.on_surface(surface))

    def _whitewater(self) -> Geometry:
        """It is read after the surface, which its foam is laid on."""
        mesh, self._mesh = self._mesh, None
        return whitewater.geometry(self.body.whitewater, mesh)

    def _particles(self) -> Geometry:
        points, velocities = self.body.particles()
        radii = np.full(len(points), self.body.cell_size / 4, np.float32)
        return Geometry(points, velocities, attributes={"radius": radii} | self._writer.on_points())


ROLE = LiquidDomain


def add_liquid_domain(obj: Object, **settings: object) -> Settings:
    """Make a box the tank that liquid is solved in, and return its settings.

    Keywords set them: `resolution` counts the cells along its longest side, and `preset` is WATER, OIL, HONEY,
    CHOCOLATE, CREAM or PAINT.
    """
    return assignment.assign(obj, LiquidDomain, **settings)
