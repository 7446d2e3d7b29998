"""A mesh that starts as liquid, pours it, or drains it."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, cast

import bpy
import numpy as np
from bpy.props import EnumProperty
from bpy.types import Object, Scene

from ....solvers.core.checks import Array
from ....solvers.core.errors import PliantError
from ...core import units
from ...core.rna import Settings
from ...core.role import Diagnostic
from ...scene import fluid_box
from ..attributes import reading
from ..common import assignment, solids
from . import fluids, liquid_attributes, source_parts

if TYPE_CHECKING:
    from ....solvers.fluid.boundaries.sources import Inflow
    from ....solvers.fluid.liquid import body as engine


class LiquidSettings(fluids.SourceSettings, liquid_attributes.LiquidGivenSettings, bpy.types.PropertyGroup):
    behaviour: EnumProperty(
        name="Behaviour",
        description="What the mesh does to the liquid inside it",
        items=[
            ("VOLUME", "Start Volume", "Turn into liquid at the first frame", 0),
            ("INFLOW", "Inflow", "Stay full, and so pour. It may be a flat face", 1),
            ("OUTFLOW", "Outflow", "Remove the liquid that enters or crosses it", 2),
        ],
        options=set(),
    )


class Liquid(fluids.SourceRole):
    key = "liquid"
    label = "Liquid"
    description = "Make the selected meshes liquid, or taps or drains, inside a Liquid Domain"
    icon = "MATFLUID"
    Settings = LiquidSettings
    domain_key = "liquid_domain"

    @classmethod
    def check(cls, obj: Object, scene: Scene) -> Iterator[Diagnostic]:
        yield from super().check(obj, scene)
        yield from reading.check(obj, cls.settings_of(obj))
        shape = fluid_box.plain_shape(obj, scene) if cls.settings_of(obj).behaviour == "VOLUME" else None
        if shape and obj.instance_type == "NONE" and source_parts.is_face(shape[0]):
            yield Diagnostic(
                fluids.flat_volume(obj.name), fix=partial(setattr, cls.settings_of(obj), "behaviour", "INFLOW")
            )
        last_births = (each.particle_system.settings.frame_end for each in source_parts.emitters(obj))
        is_late = any(frame > units.first_frame(scene) for frame in last_births)
        if is_late and cls.settings_of(obj).behaviour == "VOLUME":
            message = f'The particles that "{obj.name}" emits after the first frame give no liquid. Make it an Inflow.'
            yield Diagnostic(message, blocking=False, fix=partial(setattr, cls.settings_of(obj), "behaviour", "INFLOW"))

    @classmethod
    def kernels(cls, obj: Object) -> tuple[str, ...]:
        return liquid_attributes.kernels(obj, cls.settings_of(obj))

    @classmethod
    def reads_attributes(cls, obj: Object) -> bool:
        return liquid_attributes.reads_mesh(obj, cls.settings_of(obj))

    @classmethod
    def on_add(cls, obj: Object) -> None:
        """What is flat, or has its volume only later, can be nothing but an inflow."""
        super().on_add(obj)
        if not cls.settings_of(obj).is_property_set("behaviour"):
            try:
                solids.initial_surface(obj)
            except PliantError:
                cls.settings_of(obj).behaviour = "INFLOW"

    @classmethod
    def set_defaults(cls, obj: Object) -> None:
        if source_parts.emitters(obj):
            cls.settings_of(obj).behaviour = "INFLOW"

    def add_fluid(self, domain: "engine.Liquid", vertices: Array, triangles: Array, name: str) -> Iterator[None]:
        attributes = self._reader.on_corners(self._parts)
        if self.settings.behaviour == "VOLUME":
            velocity = np.array(self.settings.velocity) * self.stage.scale
            yield from domain.filling(
                vertices, triangles, velocity=velocity, attributes=attributes, name=name, scattered=self.is_scattered
            )
        else:
            self.flows.append(
                domain.emit(vertices, triangles, attributes=attributes, name=name, scattered=self.is_scattered)
            )

    @cached_property
    def _reader(self) -> liquid_attributes.LiquidReader:
        return liquid_attributes.LiquidReader(self)

    def update(self) -> None:
        super().update()
        if self.flows and self.flows[0].feeds:
            attributes = self._reader.on_corners(self._parts)
            changes = [self.changed(f"attribute {name}", values) for name, values in attributes.items()]
            if self.changed("attributes", "/".join(attributes)) or any(changes):
                for flow in self.flows:
                    cast("Inflow", flow).attributes = attributes


ROLE = Liquid


def add_liquid(obj: Object, **settings: object) -> Settings:
    """Make a mesh a source of liquid in a liquid domain, and return its settings.

    Keywords set them: `behaviour` is VOLUME, INFLOW or OUTFLOW, and `velocity` is in Blender units a second.
    `color` is red, green and blue. `own_density` in kg/m³ and `own_viscosity` in Pa·s replace the domain's.
    """
    return assignment.assign(obj, Liquid, **settings)
