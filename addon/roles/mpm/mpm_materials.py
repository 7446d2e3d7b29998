"""The settings of MPM materials, and their presets, some of which scale with the object's size."""

import math

from bpy.props import BoolProperty, EnumProperty, FloatProperty, StringProperty
from bpy.types import Context

from ....assets.particle_presets import PRESETS, REAL, SIZE_POWERS
from ....solvers.core.checks import Array
from ....solvers.mpm.estimate import MOST_POISSON
from ....solvers.scene import materials
from ...core import compat
from ...core.rna import Settings, Value, has_custom
from ..common import elastic, rubber
from ..common.body_settings import copy_property
from .fine_grains import count_property

BEHAVIOURS: dict[str, tuple[type[materials.Elastic], tuple[str, ...]]] = {
    "ELASTIC": (materials.Elastic, ()),
    "PLASTIC": (materials.Plastic, ("yield_stress",)),
    "SNOW": (materials.Snow, ("critical_compression", "critical_stretch", "hardening")),
    "SAND": (materials.Sand, ("friction_angle", "cohesion", "packing_pressure")),
    "GOO": (materials.Goo, ("viscosity", "yield_stress", "tearing_stress")),
}
"""Each one's material, and the settings that it has beyond an elastic solid's."""
_ELASTIC_FIELDS = ("young", "poisson", "density", "damping", "stiffness_damping")


def relative_size(vertices: Array) -> float:
    """1 for Blender's cube. Soft bodies use the same measure, so a jelly is the same under either solver."""
    return elastic.auto_young(vertices, 1000) / elastic.DEFAULT_YOUNG


def _preset_values(settings: Settings) -> dict[str, Value]:
    values = PRESETS[settings.preset][1] if settings.preset in PRESETS else {}
    size = 1 if settings.preset in REAL else settings.suited_size
    sized = {name: values[name] * size**power for name, power in SIZE_POWERS.items() if name in values}
    model = rubber.preset_values("", settings) if values else {}
    return values | model | {name: float(f"{value:.2g}") for name, value in sized.items()}


def apply_preset(settings: Settings, _context: Context | None = None) -> None:
    settings["taking_preset"] = True
    for name, value in _preset_values(settings).items():
        setattr(settings, name, value)
    del settings["taking_preset"]
    shading = settings.preset if settings.preset in REAL else ""
    if settings.preset != "CUSTOM" and shading != settings.ready_shading:
        settings.ready_shading, settings.fine_grains = shading, REAL.get(settings.preset, 1)
        settings.cohesive = settings.preset == "MUD"  # It is flung in strings, which would show as beads.


def _switch_to_custom(settings: Settings, _context: Context) -> None:
    if not has_custom(settings, "taking_preset") and rubber.differs(settings, _preset_values(settings)):
        settings.preset = "CUSTOM"


def _elastic_property(name: str, **changes: Value) -> object:
    return copy_property(elastic.ElasticSettings, name, update=_switch_to_custom, **changes)


def _setting(name: str, description: str, default: float, **options: Value) -> object:
    return FloatProperty(
        name=name, description=description, default=default, min=0, update=_switch_to_custom, **options
    )


class MaterialSettings(rubber.RubberSettings):
    """A mix-in for a PropertyGroup."""

    suited_size: FloatProperty(name="Suited Size", default=1, options={"HIDDEN"})
    preset: EnumProperty(
        name="Preset",
        description="What the particles are made of. Mud, Wet Sand and Powder Snow are real materials, the same at "
        "every size. The rest are suited to the object's size",
        items=[
            *((key, key.replace("_", " ").title(), PRESETS[key][0], number) for number, key in enumerate(PRESETS, 1)),
            ("CUSTOM", "Custom", "The values under Material", 0),
        ],
        default="SNOW",
        update=apply_preset,
        options=set(),
    )
    # The real material that was last chosen, whose shading outlasts a change to Custom.
    ready_shading: StringProperty(name="Ready Shading", options={"HIDDEN"})
    ready_material: BoolProperty(
        name="Auto Shading",
        description="If the object has no material, bake with one that suits its Behaviour. Mud, Wet Sand and Powder "
        "Snow always do",
        options=set(),
    )
    fine_grains: count_property(
        "Finer Grains", "How many grains each particle is rendered as. Changing it needs no new bake", 1
    )
    viewport_grains: count_property("In Viewport", "The most grains that each particle shows in the viewport", 4)
    behaviour: EnumProperty(
        name="Behaviour",
        description="How the material gives way",
        items=[
            ("ELASTIC", "Elastic", "Always springs back", 0),
            ("PLASTIC", "Plastic", "Keeps the dents made past its yield stress", 1),
            ("SNOW", "Snow", "Packs and hardens when pressed, and breaks when stretched", 2),
            ("SAND", "Sand", "Slides when shear outweighs the friction between grains", 3),
            ("GOO", "Goo", "Flows, as slowly as its viscosity says", 4),
        ],
        update=_switch_to_custom,
        options=set(),
    )
    young: _elastic_property("young")
    poisson: _elastic_property(
        "poisson",
        max=MOST_POISSON,
        description="How much it bulges when squeezed: not at all at 0. Particles stop at 0.49, past which they would "
        "lock and crawl. A Soft Body goes higher",
    )
    density: _elastic_property("density")
    damping: _elastic_property("damping")
    stiffness_damping: _elastic_property("stiffness_damping")
    model: copy_property(elastic.ElasticSettings, "model")
    yield_stress: _setting(
        "Yield (Pa)", "The stress past which it changes shape for good", 3e4, step=10000, precision=0
    )
    viscosity: _setting("Viscosity", "In Pa·s: how slowly it flows. Honey is about 10", 10, step=1000, precision=1)
    friction_angle: _setting(
        "Pile Slope (°)", "The friction angle, which is about the slope of its piles", 35, max=75, step=100, precision=1
    )
    cohesion: _setting("Cohesion (Pa)", "How the grains cling, as when wet. 0 is dry", 0, step=1000, precision=0)
    packing_pressure: _setting(
        "Packs Under",
        "In Pa: the pressure past which the grains pack for good, as powder does. At 0 they never do",
        0,
        step=1000,
        precision=0,
    )
    tearing_stress: _setting(
        "Tears At (Pa)",
        "The pull that tears it. Below the Yield it breaks off short, and above it draws out first. At 0 it tears only "
        "when stretched by a tenth of its volume",
        0,
        step=1000,
        precision=0,
    )
    critical_compression: _setting(
        "Packs At", "The share by which it can be squeezed before it packs", 0.025, max=0.9, step=0.1, precision=4
    )
    critical_stretch: _setting(
        "Breaks At", "The share by which it can be stretched before it breaks", 0.0075, step=0.1, precision=4
    )
    hardening: _setting("Hardening", "How much packing stiffens it. High is icy, and low is slushy", 10, soft_max=30)


def size_factors(settings: Settings, size: float) -> dict[str, float]:
    """Factors on a preset's values for an object that now has this `relative_size`, but for animated ones.

    Pass the original's settings.
    """
    if settings.preset in ("CUSTOM", *REAL) or math.isclose(size, settings.suited_size, rel_tol=1e-6):
        return {}
    animation = settings.id_data.animation_data
    curves = [*compat.fcurves(settings.id_data), *(animation.drivers if animation else ())]
    free = (name for name in SIZE_POWERS if all(curve.data_path != settings.path_from_id(name) for curve in curves))
    return {name: (size / settings.suited_size) ** SIZE_POWERS[name] for name in free}


def material(settings: Settings, factors: dict[str, float]) -> materials.Elastic:
    kind, fields = BEHAVIOURS[settings.behaviour]
    values = {name: getattr(settings, name) * factors.get(name, 1) for name in (*_ELASTIC_FIELDS, *fields)}
    if rubber.is_rubber(settings):
        del values["young"]
        return rubber.material(settings, **values)
    return kind(**values, model="stable_neohookean" if settings.model in rubber.CONSTANTS else settings.model.lower())
