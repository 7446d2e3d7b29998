"""The panel of a liquid domain's open water."""

from bpy.types import UILayout

from ...addon.core.rna import Settings
from ...addon.roles.fluid import open_water
from ...addon.roles.fluid.liquid_domain import LiquidDomain
from ...addon.scene import fluid_box
from ...operators.base import ActiveContext
from ..base import RolePanel, draw_props


class PLIANT_PT_open_water(RolePanel):
    bl_label = "Open Water"
    roles = (LiquidDomain,)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        layout.active = settings.open_water
        layout.prop(settings, "water_level")
        draw_props(layout.column(heading="Water"), settings, *(f"water_{name}" for name in open_water.WATER_SIDES))
        layout.prop(settings, "wave_height")
        waves = layout.column()
        waves.active = settings.wave_height > 0
        draw_props(waves, settings, "wave_length", "wave_direction", "wave_irregularity")
        box = fluid_box.static_box(context.object, context.scene)
        if box and (period := open_water.wave_period(settings, box, context.scene)):
            waves.label(text=f"A wave every {period:.3g} s", icon="TIME")
        draw_props(layout, settings, "current_speed", "current_direction")


CLASSES = [PLIANT_PT_open_water]
