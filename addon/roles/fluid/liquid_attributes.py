"""What each source of liquid has of its own: its attributes, its density and its viscosity."""

from collections.abc import Sequence

import numpy as np
from bpy.props import FloatProperty
from bpy.types import Object, Scene

from ....solvers.core.checks import Array
from ....solvers.scene.attributes.values import DENSITY, VISCOSITY
from ...core import registry
from ...core.rna import Settings
from ...core.role import Role
from ...scene import fingerprint
from ...scene.geometry import Instance
from ..attributes import reading
from ..attributes.settings import GivenSettings


class LiquidGivenSettings(GivenSettings):
    """A mix-in for a PropertyGroup."""

    own_density: FloatProperty(
        name="Density",
        description="In kg/m³: oil has 915 and floats on water, syrup has 1400 and sinks. At 0 it is the domain's",
        min=0,
        soft_max=14_000,
        max=1e6,
        step=1000,
        precision=0,
    )
    own_viscosity: FloatProperty(
        name="Viscosity",
        description="In Pa·s: water has 0.001, oil 0.08 and syrup about 5. At 0 it is the domain's",
        min=0,
        soft_max=1000,
        max=1e12,
        precision=3,
    )


def domain_settings(scene: Scene) -> list[Settings]:
    return [role.settings_of(obj) for obj, role in registry.participants(scene) if role.key == "liquid_domain"]


def reads_mesh(obj: Object, settings: Settings) -> bool:
    wants_uv = any(each.write_uv for scene in obj.users_scene for each in domain_settings(scene))
    return settings.behaviour != "OUTFLOW" and reading.reads_mesh(settings, wants_uv=wants_uv)


def kernels(obj: Object, settings: Settings) -> tuple[str, ...]:
    is_painted = settings.color_from != "NONE" or reads_mesh(obj, settings)
    is_keyed = any(path.startswith("pliant.liquid.own_") for path in fingerprint.animated_paths(obj))
    return ("liquid.attributes",) * is_painted + ("liquid.thick", "liquid.mixture") * bool(
        is_keyed or settings.own_density or settings.own_viscosity
    )


class LiquidReader(reading.SourceReader):
    def __init__(self, role: Role) -> None:
        super().__init__(role, domain_settings(role.run.scene))

    def on_corners(self, parts: Sequence[Instance]) -> dict[str, Array]:
        own = {name: getattr(self._role.settings, f"own_{name}") for name in (DENSITY, VISCOSITY)}
        return super().on_corners(parts) | {name: np.array(value) for name, value in own.items() if value}
