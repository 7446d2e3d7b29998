"""The settings that shape a surface round particles, for liquids and for particle bodies."""

from collections.abc import Iterator
from typing import Any

from bpy.props import FloatProperty, IntProperty
from bpy.types import Object

from ...solvers.core import memory
from ...solvers.geometry.surfacing import controls
from ..core.rna import Settings
from ..core.role import Diagnostic

NAMES = ("smoothing", "particle_radius", "fineness", "smallest_piece")
"""In the sidebar's order."""


class SurfaceSettings:
    """A mix-in for a PropertyGroup that has `smoothing`."""

    particle_radius: FloatProperty(
        name="Radius",
        description="Scales the particles. Above 1 the surface is thicker, holes close and drops are larger",
        default=1,
        min=controls.LEAST_RADIUS,
        max=controls.MOST_RADIUS,
    )
    fineness: IntProperty(
        name="Fineness",
        description="Divides the surface's cells, for sharper edges and creases. 2 gives four times the faces",
        default=1,
        min=1,
        max=controls.MOST_FINENESS,
    )
    smallest_piece: IntProperty(
        name="Smallest Piece",
        description="In particles: drops and pieces with fewer are not shown, though they are still simulated",
        min=0,
        soft_max=1000,
    )


def read(settings: Settings) -> dict[str, Any]:
    """As the keywords of `surfacing`."""
    return {name.removeprefix("particle_"): getattr(settings, name) for name in NAMES}


def check(obj: Object, settings: Settings, particles: float) -> Iterator[Diagnostic]:
    """Refuses a finer surface that cannot fit. The mesher checks again at each frame, when it knows the area."""
    needed = controls.least_memory(particles, settings.fineness) if settings.fineness > 1 else 0
    if words := memory.shortage(needed, emptied=True):
        message = f'"{obj.name}" has a surface of Fineness {settings.fineness}, which would need {words}.'
        yield Diagnostic(f"{message} Lower its Fineness.")
