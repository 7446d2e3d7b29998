"""The panels of liquid and smoke domains, and of their sources."""

import math
from typing import ClassVar

from bpy.types import Context, UILayout

from ...addon.core import registry
from ...addon.core.rna import Settings, props
from ...addon.roles import surface_controls
from ...addon.roles.fluid import fluids, open_water, whitewater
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


class _TickedPanel(RolePanel):
    """Shows while the liquid domain's tick box `switch` is on."""

    roles = (LiquidDomain,)
    switch: ClassVar[str]

    @classmethod
    def poll(cls, context: Context) -> bool:
        obj = context.object
        return obj is not None and super().poll(context) and bool(getattr(props(obj).liquid_domain, cls.switch))


class PLIANT_PT_open_water(_TickedPanel):
    bl_label = "Open Water"
    switch = "open_water"

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        layout.prop(settings, "water_level")
        draw_props(layout.column(heading="Water"), settings, *(f"water_{name}" for name in open_water.WATER_SIDES))
        layout.separator()
        layout.prop(settings, "wave_height")
        waves = layout.column()
        waves.active = settings.wave_height > 0
        draw_props(waves, settings, "wave_length", "wave_direction", "wave_irregularity")
        box = fluid_box.static_box(context.object, context.scene)
        if box and (period := open_water.wave_period(settings, box, context.scene)):
            waves.label(text=f"A wave every {period:.3g} s", icon="TIME")
        layout.separator()
        layout.prop(settings, "current_speed")
        row = layout.row()
        row.active = settings.current_speed != 0
        row.prop(settings, "current_direction")


class PLIANT_PT_liquid_whitewater(_TickedPanel):
    bl_label = "Whitewater"
    switch = "whitewater"

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        draw_props(layout, settings, *(f"whitewater_{name}" for name in (*whitewater.CONTROLS, "material")))
        megabytes = math.ceil(whitewater.possible_bytes(settings) / 1e6)
        layout.label(text=f"Up to {megabytes:,} MB more memory", icon="MEMORY")


class PLIANT_PT_fluid_sides(RolePanel):
    bl_label = "Sides"
    roles = (fluids.DomainRole,)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        is_liquid, sides = isinstance(settings, LiquidDomain.Settings), layout.column(heading="Open")
        for name in fluids.SIDE_NAMES:
            row = sides.row()
            row.active = not (is_liquid and open_water.is_water(settings, name))
            row.prop(settings, f"open_{name}")
        if is_liquid:
            layout.separator()
            layout.prop(settings, "holds_bodies")


class PLIANT_PT_fluid_solver(RolePanel):
    bl_label = "Solver"
    bl_order = 1  # Last, since it is seldom needed.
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
    PLIANT_PT_open_water,
    PLIANT_PT_liquid_whitewater,
    PLIANT_PT_fluid_sides,
    PLIANT_PT_liquid_output,
    PLIANT_PT_fluid_solver,
    PLIANT_PT_fluid_source,
]
