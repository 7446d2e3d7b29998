"""Fits a fluid domain round the selection."""

from bpy.props import EnumProperty
from bpy.types import Context, Object

from ..addon.core import registry
from ..addon.core.rna import props
from ..addon.roles.common import assignment
from ..addon.roles.fluid import fluids
from ..addon.roles.fluid.fitting.new_domain import fit_domain
from ..addon.roles.fluid.liquid import Liquid
from ..addon.roles.fluid.smoke import Smoke
from .base import ActiveContext, PliantOperator
from .roles import selection

SOURCES: dict[str, type[fluids.SourceRole]] = {"LIQUID": Liquid, "SMOKE": Smoke}


def _meshes(context: Context) -> list[Object]:
    return [obj for obj in selection(context) if Liquid.takes(obj)]


class PLIANT_OT_fit_domain(PliantOperator):
    """Add a domain round the selected meshes. If none of them is a source yet, the active one becomes it"""

    bl_idname = "pliant.fit_domain"
    bl_label = "Domain Round Selection"

    fluid: EnumProperty(
        name="Fluid",
        description="What the domain holds",
        items=[
            ("LIQUID", "Liquid", "A closed tank, or open sides round a spill", 0),
            ("SMOKE", "Smoke", "Open air over a floor", 1),
        ],
    )

    @classmethod
    def poll(cls, context: Context) -> bool:
        return super().poll(context) and bool(_meshes(context))

    def act(self, context: ActiveContext) -> None:
        objects, source = _meshes(context), SOURCES[self.fluid]
        if not props(objects[0]).role and not any(registry.role_of(obj) is source for obj in objects):
            assignment.assign(objects[0], source)
        domain, warning, note = fit_domain(objects, source.domain_role(), source.key)
        if note:
            self.report({"INFO"}, note)
        if warning:
            self.report({"WARNING"}, warning)
        for obj in context.selected_objects:
            obj.select_set(False)
        domain.select_set(True)
        context.view_layer.objects.active = domain


CLASSES = [PLIANT_OT_fit_domain]
