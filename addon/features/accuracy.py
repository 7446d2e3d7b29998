"""The scene's time-stepping settings."""

import bpy
from bpy.props import EnumProperty, FloatProperty, IntProperty

from ..core.rna import props
from ..core.role import Feature


class AccuracySettings(bpy.types.PropertyGroup):
    substeps: IntProperty(
        name="Min Substeps",
        description="The fewest steps in a frame. More are taken wherever stability or accuracy needs them",
        default=1,
        min=1,
        soft_max=20,
        max=1000,
    )
    integrator: EnumProperty(
        name="Integrator",
        description="How soft bodies are advanced in time",
        items=[
            ("BDF2", "BDF2", "Second order, and keeps wobbles and spins alive", 0),
            ("BACKWARD_EULER", "Backward Euler", "First order. Quicker, but wobbles die within a few frames", 1),
        ],
        options=set(),
    )
    tolerance: FloatProperty(
        name="Tolerance",
        description="A factor on how far out of balance the solvers may leave forces. Lower is more exact, and slower",
        default=1,
        min=1e-4,
        soft_min=0.01,
        soft_max=10,
        max=100,
        precision=3,
    )


class Accuracy(Feature):
    key = "accuracy"
    SceneSettings = AccuracySettings

    def update(self) -> None:
        settings = props(self.stage.scene).accuracy
        values = {"substeps": settings.substeps, "tolerance": settings.tolerance}
        self.assign_changed(self.run.world, values | {"integrator": settings.integrator.lower()})


FEATURE = Accuracy
