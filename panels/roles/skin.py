"""The panel of a mapped mesh."""

from bpy.types import UILayout

from ...addon.core.rna import Settings
from ...addon.roles.soft import tets
from ...addon.roles.soft.skin import MappedSkin
from ...operators.base import ActiveContext
from ..base import MainRolePanel, draw_props


class PLIANT_PT_skin(MainRolePanel):
    roles = (MappedSkin,)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        draw_props(layout, settings, "body", "mapping")
        if settings.body is not None and tets.holds_tets(settings.body):
            layout.prop(settings, "touches")


CLASSES = [PLIANT_PT_skin]
