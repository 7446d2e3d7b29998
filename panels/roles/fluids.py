"""The panels of liquid and smoke domains, and of their sources."""

import math

from bpy.types import UILayout

from ...addon.core import registry
from ...addon.core.rna import Settings
from ...addon.roles import surface_controls
from ...addon.roles.fluid import fluids, whitewater
from ...addon.roles.fluid.liquid_domain import LiquidDomain
from ...addon.roles.fluid.smoke import Smoke
from ...addon.roles.fluid.smoke_domain import SmokeDomain
from ...addon.scene import fluid_box
from ...operators.base import ActiveContext
from ...operators.fluids import SOURCES
from ..base import MainRolePanel, RolePanel, draw_props


def _draw_resolution(layout: UILayout, settings: Settings, context: ActiveContext) -> None:
    layout.prop(settings, "resolution")
    role = registry.role_of(context.object)
    assert role is not None and issubclass(role, fluids.DomainRole)
    if box := fluid_box.static_box(context.object, context.scene):
        counts, cell = box.counts(settings.resolution), box.cell(settings.resolution)
        column = layout.column(align=True)
        column.label(text=f"{' × '.join(map(str, counts))} cells of {1000 * cell:,.3g} mm", icon="MESH_GRID")
        megabytes = math.ceil(role.memory(context.object, context.scene).sure / 1e6)
        column.label(text=f"About {megabytes:,} MB of memory", icon="MEMORY")


class PLIANT_PT_liquid_domain(MainRolePanel):
    roles = (LiquidDomain,)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        layout.prop(settings, "preset")
        _draw_resolution(layout, settings, context)
        draw_props(layout, settings, "open_water", "whitewater")


class PLIANT_PT_smoke_domain(MainRolePanel):
    roles = (SmokeDomain,)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        draw_props(layout, settings, "vorticity", "dissipation", "material")
        _draw_resolution(layout, settings, context)


class PLIANT_PT_liquid_properties(RolePanel):
    bl_label = "Liquid"
    roles = (LiquidDomain,)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        draw_props(layout, settings, "density", "viscosity", "yield_stress", "surface_tension", "gravity_scale")


class PLIANT_PT_smoke_air(RolePanel):
    bl_label = "Air"
    roles = (SmokeDomain,)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        draw_props(layout, settings, "buoyancy", "weight", "cooling", "viscosity", "gravity_scale")


class PLIANT_PT_liquid_output(RolePanel):
    bl_label = "Output"
    roles = (LiquidDomain,)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        draw_props(layout, settings, "output", "material")
        if settings.output == "SURFACE":
            draw_props(layout, settings, *surface_controls.NAMES)


class PLIANT_PT_liquid_whitewater(RolePanel):
    bl_label = "Whitewater"
    roles = (LiquidDomain,)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        layout.active = settings.whitewater
        draw_props(layout, settings, *(f"whitewater_{name}" for name in (*whitewater.CONTROLS, "material")))


class PLIANT_PT_fluid_sides(RolePanel):
    bl_label = "Sides"
    roles = (fluids.DomainRole,)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        draw_props(layout.column(heading="Open"), settings, *(f"open_{name}" for name in fluids.SIDE_NAMES))
        if isinstance(settings, LiquidDomain.Settings):
            layout.prop(settings, "holds_bodies")


class PLIANT_PT_fluid_solver(RolePanel):
    bl_label = "Solver"
    roles = (fluids.DomainRole,)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        if isinstance(settings, SmokeDomain.Settings):
            layout.prop(settings, "advection")
        else:
            layout.prop(settings, "transfer")
            if settings.transfer == "FLIP":
                layout.prop(settings, "flip_blend")
            draw_props(layout, settings, "kernel", "volume_control")
        layout.prop(settings, "cfl")


class PLIANT_PT_fluid_source(MainRolePanel):
    roles = (fluids.SourceRole,)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        layout.prop(settings, "behaviour")
        if settings.behaviour != "VOLUME":
            layout.prop(settings, "enabled")
        if settings.behaviour != "OUTFLOW":
            draw_props(
                layout,
                settings,
                *(("density", "temperature") if isinstance(settings, Smoke.Settings) else ()),
                "velocity",
                *(("inherit",) if settings.behaviour == "INFLOW" else ()),
            )
        for fluid, source in SOURCES.items():
            if isinstance(settings, source.Settings) and not source.domains(context.scene):
                layout.operator("pliant.fit_domain", icon="CUBE").fluid = fluid


CLASSES = [
    PLIANT_PT_liquid_domain,
    PLIANT_PT_smoke_domain,
    PLIANT_PT_liquid_properties,
    PLIANT_PT_smoke_air,
    PLIANT_PT_liquid_output,
    PLIANT_PT_liquid_whitewater,
    PLIANT_PT_fluid_sides,
    PLIANT_PT_fluid_solver,
    PLIANT_PT_fluid_source,
]
