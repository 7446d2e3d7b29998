"""The panels of particle bodies, emitters and sinks."""

from bpy.types import Object, Scene, UILayout

from ...addon.core import registry
from ...addon.core.rna import Settings
from ...addon.roles import surface_controls, switching
from ...addon.roles.common import detail
from ...addon.roles.common.body_settings import BodySettings
from ...addon.roles.common.objects import object_of
from ...addon.roles.mpm import mpm_materials
from ...addon.roles.mpm.mpm_body import MpmBody
from ...addon.roles.mpm.mpm_emitter import MpmEmitter
from ...addon.roles.mpm.mpm_sink import MpmSink
from ...addon.roles.mpm.particle_role import ParticleRole
from ...operators.base import ActiveContext
from ...solvers.core.errors import PliantError
from ..base import MainRolePanel, RolePanel, draw_props, draw_vectors
from .models import draw_moduli


def draw_solver_switch(layout: UILayout, obj: Object) -> None:
    if switching.can_switch(obj):
        other = "Particles (MPM)" if registry.role_of(obj).has_tets else "Tets (FEM)"
        layout.operator("pliant.switch_solver", text=f"Switch to {other}", icon="ARROW_LEFTRIGHT")


def forecast_lines(obj: Object, scene: Scene) -> list[str]:
    """Empty if the settings are at fault, which the Simulation panel then explains."""
    role = registry.role_of(obj)
    assert role is not None and issubclass(role, ParticleRole)
    try:
        forecast = role.forecast(obj, scene)
    except PliantError:
        return []
    seconds = forecast.cost.seconds * (scene.frame_end - scene.frame_start)
    duration = next(
        f"{max(seconds / length, 1):,.0f} {unit}"
        for unit, length in (("h", 3600), ("min", 60), ("s", 1))
        if seconds > 2 * length or unit == "s"
    )
    return [
        f"{forecast.particles:,} particles, {float(f'{1000 * forecast.spacing:.3g}'):,g} mm apart",
        f"{max(sum(role.memory(obj, scene)) / 1e6, 1):,.0f} MB of memory",
        f"About {duration} to bake",
    ]


def draw_forecast(layout: UILayout, context: ActiveContext) -> None:
    layout.separator()
    box = layout.box().column(align=True)
    for line in forecast_lines(context.object, context.scene):
        box.label(text=line, translate=False)


def draw_resolution(layout: UILayout, settings: Settings, count: str) -> None:
    """The setting `count`, and the spacing that overrides it."""
    row = layout.row()
    row.active = not settings.spacing
    row.prop(settings, count)
    layout.prop(settings, "spacing")


def draw_output_setting(layout: UILayout, settings: Settings, output: str) -> None:
    if output == "SURFACE":
        draw_props(layout, settings, *surface_controls.NAMES, "cohesive")
    elif output == "POINTS" or detail.applies_to(object_of(settings)):
        layout.prop(settings, "grain_size" if output == "POINTS" else "detail")
    if output == "POINTS":
        layout.prop(settings, "fine_grains")
        row = layout.row()
        row.active = settings.fine_grains > 1
        row.prop(settings, "viewport_grains")
    if output != "MESH" and not settings.ready_shading:
        layout.prop(settings, "ready_material")


class PLIANT_PT_mpm_body(MainRolePanel):
    roles = (MpmBody,)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        draw_props(layout, settings, "preset", "output")
        draw_resolution(layout, settings, "target_particles")
        layout.prop_search(settings, "pin_group", settings.id_data, "vertex_groups")
        draw_forecast(layout, context)
        draw_solver_switch(layout, context.object)


class PLIANT_PT_mpm_emitter(MainRolePanel):
    roles = (MpmEmitter,)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        draw_props(layout, settings, "preset", "output")
        draw_resolution(layout, settings, "across")
        layout.prop(settings, "speed")
        draw_props(layout.column(align=True), settings, "pour_start", "pour_end")
        draw_forecast(layout, context)


class PLIANT_PT_mpm_material(RolePanel):
    bl_label = "Material"
    roles = (MpmBody, MpmEmitter)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        draw_props(layout, settings, "behaviour", *mpm_materials.BEHAVIOURS[settings.behaviour][1])
        layout.separator()
        draw_moduli(layout, settings)
        draw_props(layout, settings, "poisson", "density", "damping", "stiffness_damping")
        if settings.behaviour == "ELASTIC":
            layout.prop(settings, "model")
        layout.separator()
        layout.prop(settings, "friction")


class PLIANT_PT_mpm_motion(RolePanel):
    bl_label = "Motion"
    roles = (MpmBody, MpmEmitter)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        if isinstance(settings, BodySettings):
            draw_vectors(layout, settings, "velocity", "spin", "force")
        layout.prop(settings, "gravity_scale")


class PLIANT_PT_mpm_look(RolePanel):
    bl_label = "Surface"
    roles = (MpmBody, MpmEmitter)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        draw_output_setting(layout, settings, registry.role_of(context.object).output_kind(settings))


class PLIANT_PT_mpm_sink(MainRolePanel):
    roles = (MpmSink,)

    def draw_settings(self, layout: UILayout, settings: Settings, context: ActiveContext) -> None:
        draw_props(layout, settings, "enabled", "outside")


CLASSES = [
    PLIANT_PT_mpm_body,
    PLIANT_PT_mpm_emitter,
    PLIANT_PT_mpm_material,
    PLIANT_PT_mpm_motion,
    PLIANT_PT_mpm_look,
    PLIANT_PT_mpm_sink,
]
