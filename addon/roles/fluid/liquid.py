"""A mesh that starts as liquid, pours it, or drains it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import bpy
import numpy as np
from bpy.props import EnumProperty
from bpy.types import Object

from ....solvers.core.checks import Array
from ...core.rna import Settings
from ..common import assignment
from . import fluids

if TYPE_CHECKING:
    from ....solvers.fluid.liquid import body as engine


class LiquidSettings(fluids.SourceSettings, bpy.types.PropertyGroup):
    behaviour: EnumProperty(
        name="Behaviour",
        description="What the mesh does to the liquid inside it",
        items=[
            ("VOLUME", "Start Volume", "Turn into liquid at the first frame", 0),
            ("INFLOW", "Inflow", "Stay full, and so pour", 1),
            ("OUTFLOW", "Outflow", "Remove the liquid that enters", 2),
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

    def add_fluid(self, domain: "engine.Liquid", vertices: Array, triangles: Array, name: str) -> Iterator[None]:
        if self.settings.behaviour == "VOLUME":
            velocity = np.array(self.settings.velocity) * self.stage.scale
            yield from domain.filling(vertices, triangles, velocity=velocity, name=name)
        else:
            self.flows.append(domain.emit(vertices, triangles, name=name))


ROLE = Liquid


def add_liquid(obj: Object, **settings: object) -> Settings:
    """Make a mesh a source of liquid in a liquid domain, and return its settings.

    Keywords set them: `behaviour` is VOLUME, INFLOW or OUTFLOW, and `velocity` is in Blender units a second.
    """
    return assignment.assign(obj, Liquid, **settings)
