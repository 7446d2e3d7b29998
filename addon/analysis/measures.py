"""Measures bodies at every frame, for the attributes on their meshes and for export."""

from functools import cached_property, partial
from typing import Any

import bpy
import numpy as np
from bpy.props import BoolProperty, EnumProperty, FloatProperty

from ...solvers.checks import Array
from ...solvers.protocol import Solid
from .. import cache
from ..directing import shot
from ..outputs import pc2
from ..outputs.base import Output, Slot
from ..parts import Feature, Role
from ..roles.skin import Skin
from ..roles.soft_body import SoftBody
from . import colour_view

# PC2 holds any table of three columns. These are the endings of the files, and the rows of the first.
TOTALS, NODES, CELLS, TETS = "_totals.pc2", "_motion.pc2", "_cells.pc2", "_corners.npy"
TOTAL_NAMES = (
    ("time", "mass", "volume"),
    ("kinetic_energy", "elastic_energy", "potential_energy"),
    ("centre_x", "centre_y", "centre_z"),
    ("momentum_x", "momentum_y", "momentum_z"),
    ("contact_force_x", "contact_force_y", "contact_force_z"),
)


class AnalysisSettings(bpy.types.PropertyGroup):
    measure: BoolProperty(
        name="Measure",
        description="Bake stress, strain and speed as attributes, and keep what export needs. Off makes a smaller bake",
        default=True,
        options=set(),
    )
    show_field: EnumProperty(name="Colour", items=colour_view.ITEMS, options={"HIDDEN"})
    show_range: FloatProperty(
        name="Top of Scale",
        description="The value that gets the brightest colour",
        default=1,
        min=1e-9,
        update=lambda self, _: colour_view.refresh(self.id_data),
        options=set(),
    )


class _Fields:
    """One soft body's at one frame, each worked out once."""

    def __init__(self, body: Any) -> None:
        self._body = body

    @cached_property
    def cells(self) -> Array:
        """(m, 3): von Mises stress in Pa, strain, and the share of the tet that is material."""
        return np.column_stack([self._body.stress, self._body.strain, self._body.mesh.fill])

    @cached_property
    def speed(self) -> Array:
        return np.linalg.norm(self._body.velocities, axis=1)


class _Log(Output):
    def __init__(self, role: Role, measures: "Measures") -> None:
        super().__init__(role.obj)
        self._role, self._measures = role, measures

    def write(self, slot: Slot, index: int) -> None:
        body, world = self._role.body, self._role.run.world
        potential = -body.gravity_scale * body.mass * (world.gravity @ body.centre_of_mass)
        totals = [
            (world.time, body.mass, getattr(body, "volume", np.nan)),
            (body.kinetic_energy, getattr(body, "elastic_energy", np.nan), potential),
            *(body.centre_of_mass, body.momentum, body.contact_force),
        ]
        pc2.write(slot.path(TOTALS), index, np.array(totals))
        if isinstance(self._role, SoftBody):
            if index == 0:
                with cache.replacing(slot.path(TETS)) as file:
                    np.save(file, body.mesh.tets)
            pc2.write(slot.path(NODES), index, np.vstack([body.positions, body.velocities]))
            pc2.write(slot.path(CELLS), index, self._measures.fields(body).cells)

    def attach(self, slot: Slot) -> None:
        """Only export reads these files."""


class Measures(Feature):
    key = "analysis"
    SceneSettings = AnalysisSettings

    def link(self) -> None:
        self._fields: dict[Any, _Fields] = {}
        if not self.run.scene.pliant.analysis.measure:
            return
        for role in self.run.roles:
            if isinstance(role, SoftBody | Skin):
                role.deformation.attributes |= {
                    name: partial(self._on_vertices, role, name) for name in ("stress", "strain", "speed")
                }
            if shot.has_start(role) and isinstance(role.body, Solid):
                self.outputs.append(_Log(role, self))

    def stepped(self) -> None:
        self._fields.clear()

    def fields(self, body: Any) -> _Fields:
        return self._fields.setdefault(body, _Fields(body))

    def _on_vertices(self, role: SoftBody | Skin, name: str) -> Array:
        fields = self.fields(role.body)
        if name == "speed":
            return role.mapping.node_values(fields.speed)
        return role.mapping.tet_values(fields.cells[:, 0 if name == "stress" else 1])


FEATURE = Measures
