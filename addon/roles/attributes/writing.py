"""The attributes that a bake puts on the points or the surface of particles."""

from typing import TYPE_CHECKING

import numpy as np

from ....solvers.core.checks import Array
from ....solvers.scene.attributes.carrier import AttributeCarrier
from ....solvers.scene.attributes.values import AGE, COLOR, PHYSICAL, SOURCE, SPEED, UV, VORTICITY
from ...core.rna import Settings
from ...outputs import columns

if TYPE_CHECKING:
    from ....solvers.geometry.surfacing.particle_surface import ParticleSurface

_TICKED = (COLOR, UV, AGE, SOURCE, SPEED, VORTICITY)


class AttributeWriter:
    """The names are those that the body has when it is first asked, since all of a bake's frames have the same."""

    def __init__(self, body: AttributeCarrier, settings: Settings) -> None:
        self._body = body
        self._ticks = {name: getattr(settings, f"write_{name}") for name in _TICKED}
        self._names: list[str] | None = None

    @property
    def names(self) -> list[str]:
        if self._names is None:
            given = [name for name in self._body.attribute_names if name not in PHYSICAL]
            self._names = [name for name in (*given, AGE, SOURCE, SPEED, VORTICITY) if self._ticks.get(name, True)]
        return self._names

    @property
    def has_color(self) -> bool:
        return COLOR in self.names

    def on_points(self) -> dict[str, Array]:
        """In the order of the body's `positions`."""
        return {_shown_name(name): _shown(name, self._body.attribute(name)) for name in self.names}

    def carried(self) -> dict[str, dict[str, Array]]:
        """The keywords that have `surfacing` carry them. Blending two sources' numbers would give a third's."""
        stored = {name: _shown(name, self._body.stored_attribute(name)) for name in self.names if name != SPEED}
        nearest = {SOURCE: stored.pop(SOURCE)} if SOURCE in stored else {}
        return {
            "blended": {name: each.astype(np.float32, copy=False) for name, each in stored.items()},
            "nearest": nearest,
        }

    def on_surface(self, surface: "ParticleSurface") -> dict[str, Array]:
        speeds = {SPEED: np.linalg.norm(surface.velocities, axis=1)} if SPEED in self.names else {}
        return {_shown_name(name): values for name, values in surface.values.items()} | speeds


def _shown_name(name: str) -> str:
    return {COLOR: columns.COLOR, UV: columns.UV_MAP}.get(name, name)


def _shown(name: str, values: Array) -> Array:
    """Blender's types have three numbers at most."""
    if name == VORTICITY:
        return np.sqrt(np.einsum("nd,nd->n", values, values))
    return values if values.ndim == 1 else values[:, 0] if values.shape[1] == 1 else values[:, :3]
