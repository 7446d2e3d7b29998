"""A box that smoke is solved in. The smoke appears as a Volume object."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import bpy
from bpy.props import EnumProperty, FloatProperty, PointerProperty
from bpy.types import Object, Scene

from .... import solvers
from ....solvers.fluid.grid import estimate
from ...core.rna import Settings, props
from ...core.role import Diagnostic, Phase
from ...outputs import volume
from ..common import assignment
from ..common.objects import object_of
from . import fluid_materials, fluids
from .fluids import open_side

if TYPE_CHECKING:
    from ....solvers.fluid.smoke import body as engine

PROPERTIES = ("buoyancy", "weight", "vorticity", "dissipation", "cooling", "viscosity")


def _show_material(settings: Settings, _: object) -> None:
    volume.set_material(object_of(settings), settings.material)


class SmokeDomainSettings(fluids.DomainSettings, bpy.types.PropertyGroup):
    buoyancy: FloatProperty(
        name="Buoyancy", description="How strongly warm air rises; 1 is as in nature", default=1, soft_min=0, soft_max=5
    )
    weight: FloatProperty(
        name="Heaviness",
        description="The share of gravity with which smoke of density 1 sinks",
        soft_min=-1,
        soft_max=1,
    )
    vorticity: FloatProperty(
        name="Vorticity (1/s)", description="Feeds small swirls in the smoke", default=2, min=0, soft_max=10, max=20
    )
    dissipation: FloatProperty(name="Dissipation", description="In 1/s: how fast the smoke fades", min=0, soft_max=5)
    cooling: FloatProperty(name="Cooling (1/s)", description="How fast it loses its heat", min=0, soft_max=5)
    viscosity: FloatProperty(
        name="Viscosity",
        description="In m²/s: makes the air thick, and its flow smooth",
        min=0,
        soft_max=0.1,
        precision=4,
    )
    advection: EnumProperty(
        name="Advection",
        description="How the air carries things along",
        items=[
            ("MACCORMACK", "MacCormack", "Keeps edges and swirls sharp", 0),
            ("SEMI_LAGRANGIAN", "Semi-Lagrangian", "Softer, and a little faster", 1),
        ],
        options=set(),
    )
    material: PointerProperty(
        name="Shading",
        description="The material that the smoke is rendered with",
        type=bpy.types.Material,
        update=_show_material,
    )
    open_left: open_side("left", default=True)
    open_right: open_side("right", default=True)
    open_front: open_side("front", default=True)
    open_back: open_side("back", default=True)
    open_bottom: open_side("bottom")
    open_top: open_side("top", default=True)


class SmokeDomain(fluids.DomainRole):
    key = "smoke_domain"
    label = "Smoke Domain"
    description = "Make the selected box the air that smoke is solved in"
    icon = "OUTLINER_OB_VOLUME"
    Settings = SmokeDomainSettings
    body: "engine.Smoke"
    source_key = "smoke"
    bytes_per_cell = estimate.SMOKE_BYTES_PER_CELL
    is_rendered = False

    @classmethod
    def check(cls, obj: Object, scene: Scene) -> Iterator[Diagnostic]:
        yield from super().check(obj, scene)
        if volume.openvdb() is None:
            yield Diagnostic(volume.NO_OPENVDB, blocking=False)
        else:
            yield from (Diagnostic(message, blocking=False) for message in volume.why_unreadable("Smoke"))

    @classmethod
    def phase(cls, obj: Object) -> Phase:
        return Phase.GAS

    @classmethod
    def kernels(cls, obj: Object) -> tuple[str, ...]:
        return ("smoke",)

    @classmethod
    def on_add(cls, obj: Object) -> None:
        super().on_add(obj)
        if props(obj).smoke_domain.material is None:
            fluid_materials.set_stock(props(obj).smoke_domain, "SMOKE")

    @classmethod
    def free(cls, obj: Object) -> None:
        volume.remove_volume(obj)

    def build(self) -> None:
        self.add_domain(solvers.Smoke)
        matrix = self.stage.matrix(self.obj)
        self.outputs.append(volume.Volume(self.obj, self.body, matrix, lambda: props(self.obj).smoke_domain.material))

    def update(self) -> None:
        settings = self.settings
        self.update_domain(
            {name: getattr(settings, name) for name in PROPERTIES} | {"advection": settings.advection.lower()}
        )


ROLE = SmokeDomain


def add_smoke_domain(obj: Object, **settings: object) -> Settings:
    """Make a box the air that smoke is solved in, and return its settings.

    Keywords set them: `resolution` counts the cells along its longest side, and `vorticity` is in 1/s.
    """
    return assignment.assign(obj, SmokeDomain, **settings)
