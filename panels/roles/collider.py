"""The panel of a collider."""

from bpy.types import UILayout

from ...addon.core.rna import Settings
from ...addon.roles.collider.collider import Collider
from ...operators.base import ActiveContext
from ..base import MainRolePanel


class PLIANT_PT_collider(MainRolePanel):
    roles = (Collider,)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        layout.prop(settings, "friction")
        layout.prop(settings, "restitution")
        layout.prop(settings, "adhesion")


CLASSES = [PLIANT_PT_collider]
