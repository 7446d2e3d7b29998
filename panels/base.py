"""What panels share."""

import textwrap
from typing import TYPE_CHECKING, ClassVar

import bpy
from bpy.types import Context, UILayout, bpy_struct

from ..addon.core import registry
from ..addon.core.rna import Settings, props
from ..addon.core.role import Role
from ..addon.roles.pieces.setting import ONE
from ..operators.base import ActiveContext

if TYPE_CHECKING:
    from bpy.stub_internal.rna_enums import IconItems

OBJECT_PANEL, BAKE_PANEL = "PLIANT_PT_object", "PLIANT_PT_bake"
_PIXELS_A_LETTER = 6.2
_MARGIN_PIXELS = 95


class SidebarPanel(bpy.types.Panel):
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Pliant"

    if TYPE_CHECKING:
        layout: UILayout

    def column(self) -> UILayout:
        """Laid out as Blender's own property panels are."""
        self.layout.use_property_split = True
        return self.layout.column()


class RolePanel(SidebarPanel):
    """A closed subpanel for the roles that it `applies_to`. `draw_settings` gets `obj.pliant.<the role's key>`."""

    bl_parent_id = OBJECT_PANEL
    bl_options = {"DEFAULT_CLOSED"}  # noqa: RUF012
    roles: ClassVar[tuple[type[Role], ...]] = ()

    @classmethod
    def applies_to(cls, role: type[Role]) -> bool:
        """By default, to `roles` and their subclasses, so a capability's mix-in may be among them."""
        return issubclass(role, cls.roles)

    @classmethod
    def poll(cls, context: Context) -> bool:
        role = registry.role_of(context.object)
        return role is not None and cls.applies_to(role)

    def draw(self, context: ActiveContext) -> None:
        obj = context.object
        self.layout.active = not props(obj).frozen
        self.draw_settings(self.column(), getattr(props(obj), props(obj).role), context)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        raise NotImplementedError


class MainRolePanel(RolePanel):
    """A role's common controls, always open and with no header."""

    bl_label = ""
    bl_options = {"HIDE_HEADER"}  # noqa: RUF012


class ScenePanel(SidebarPanel):
    """A closed subpanel under Bake."""

    bl_parent_id = BAKE_PANEL
    bl_options = {"DEFAULT_CLOSED"}  # noqa: RUF012


def draw_props(layout: UILayout, settings: bpy_struct, *names: str) -> None:
    for name in names:
        layout.prop(settings, name)


def group_field(layout: UILayout, settings: Settings, group: str) -> None:
    """Pieces may be made of other objects' meshes, so for those any name can be typed."""
    takes_any = getattr(settings, "bodies", ONE) != ONE
    layout.prop_search(settings, group, settings.id_data, "vertex_groups", results_are_suggestions=takes_any)


def weighted_group(layout: UILayout, settings: Settings, group: str, amount: str) -> None:
    """A vertex group's field, and a number that is greyed out while that is blank."""
    group_field(layout, settings, group)
    row = layout.row()
    row.active = bool(getattr(settings, group))
    row.prop(settings, amount)


def paragraph(layout: UILayout, context: ActiveContext, text: str, *, icon: "IconItems" = "INFO") -> None:
    """A label that wraps to the sidebar's width."""
    pixels = context.region.width / context.preferences.system.ui_scale - _MARGIN_PIXELS
    column = layout.column(align=True)
    column.scale_y = 0.8
    for index, line in enumerate(textwrap.wrap(text, max(16, int(pixels / _PIXELS_A_LETTER)))):
        column.label(text=line, icon="BLANK1" if index else icon, translate=False)
