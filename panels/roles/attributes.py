"""The panels of the attributes that liquids and particles carry."""

from bpy.types import Mesh, UILayout

from ...addon.core import registry
from ...addon.core.rna import Settings
from ...addon.roles.attributes.settings import WRITTEN
from ...addon.roles.fluid.liquid import Liquid
from ...addon.roles.fluid.liquid_domain import LiquidDomain
from ...addon.roles.mpm.particle_role import ParticleRole
from ...operators.base import ActiveContext
from ..base import RolePanel, draw_props, paragraph


def _draw_name(layout: UILayout, settings: Settings, name: str, listing: str) -> None:
    """Any name can be typed, since modifiers may make the attribute."""
    if isinstance(mesh := settings.id_data.data, Mesh):
        layout.prop_search(settings, name, mesh, listing, results_are_suggestions=True)
    else:
        layout.prop(settings, name)


def _draw_given(layout: UILayout, settings: Settings, context: ActiveContext) -> None:
    layout.prop(settings, "color_from")
    if settings.color_from == "MESH":
        _draw_name(layout, settings, "color_attribute", "color_attributes")
    else:
        row = layout.row()
        row.active = settings.color_from == "ONE"
        row.prop(settings, "color")
    if settings.color_from != "NONE":
        paragraph(layout, context, "To see it in Solid view, set the viewport's Color to Attribute.")
    _draw_name(layout, settings, "carried_attribute", "attributes")
    layout.prop(settings, "source_number")


def _draw_written(layout: UILayout, settings: Settings, *, mixes: bool) -> None:
    if mixes:
        row = layout.row()
        row.active = settings.write_color
        row.prop(settings, "mixing")
    draw_props(layout.column(heading="Write"), settings, *WRITTEN)


class PLIANT_PT_liquid_source_attributes(RolePanel):
    bl_label = "Attributes"
    roles = (Liquid,)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        if settings.behaviour == "OUTFLOW":
            paragraph(layout, context, "An outflow gives no liquid.")
            return
        _draw_given(layout, settings, context)
        layout.separator()
        layout.label(text="At 0, these are the domain's:")
        draw_props(layout, settings, "own_density", "own_viscosity")


class PLIANT_PT_liquid_attributes(RolePanel):
    bl_label = "Attributes"
    roles = (LiquidDomain,)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        _draw_written(layout, settings, mixes=True)
        layout.prop(settings, "inner_color")
        if settings.inner_color:
            layout.prop(settings, "inner_material")


class PLIANT_PT_mpm_attributes(RolePanel):
    bl_label = "Attributes"
    roles = (ParticleRole,)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        if registry.role_of(context.object).output_kind(settings) == "MESH":
            paragraph(
                layout, context, "Its own mesh keeps its colours and UVs. For others, show it as points or a surface."
            )
            return
        _draw_given(layout, settings, context)
        layout.separator()
        _draw_written(layout, settings, mixes=settings.behaviour == "GOO")


CLASSES = [PLIANT_PT_liquid_source_attributes, PLIANT_PT_liquid_attributes, PLIANT_PT_mpm_attributes]
