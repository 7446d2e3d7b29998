"""A mesh that gives off smoke, or clears it."""

from typing import TYPE_CHECKING

import bpy
from bpy.props import EnumProperty, FloatProperty
from bpy.types import Object

from ....solvers.core.checks import Array
from ...core.rna import Settings
from ..common import assignment
from . import fluids

if TYPE_CHECKING:
    from ....solvers.fluid.smoke import body as engine


class SmokeSettings(fluids.SourceSettings, bpy.types.PropertyGroup):
    behaviour: EnumProperty(
        name="Behaviour",
        description="What the mesh does to the air inside it",
        items=[
            ("INFLOW", "Inflow", "Stay full of smoke", 1),
            ("OUTFLOW", "Outflow", "Clear the smoke that enters", 2),
        ],
        default="INFLOW",
        options=set(),
    )
    density: FloatProperty(name="Density", description="How thick its smoke is", default=1, min=0, soft_max=5)
    temperature: FloatProperty(
        name="Heat (K)",
        description="How much warmer than the air its smoke is. Warm smoke rises, and cold smoke sinks",
        default=100,
        soft_min=-200,
        soft_max=1000,
        step=500,
    )


class Smoke(fluids.SourceRole):
    key = "smoke"
    label = "Smoke"
    description = "Make the selected meshes give off smoke, inside a Smoke Domain"
    icon = "OUTLINER_DATA_VOLUME"
    Settings = SmokeSettings
    domain_key = "smoke_domain"

    def add_fluid(self, domain: "engine.Smoke", vertices: Array, triangles: Array, name: str) -> None:
        self.flows.append(domain.emit(vertices, triangles, name=name, scattered=self.is_scattered))

    def inflow_values(self) -> dict[str, object]:
        settings = self.settings
        return {"density": settings.density, "temperature": settings.temperature} | super().inflow_values()


ROLE = Smoke


def add_smoke(obj: Object, **settings: object) -> Settings:
    """Make a mesh a source of smoke in a smoke domain, and return its settings.

    Keywords set them: `behaviour` is INFLOW or OUTFLOW, and `temperature` is in K above the air's.
    """
    return assignment.assign(obj, Smoke, **settings)
