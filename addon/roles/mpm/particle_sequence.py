"""The output of particles that are shown as points or as a surface."""

from collections.abc import Callable

from bpy.types import Material, Object

from ....solvers.core.steps import Steps
from ...core import modifier_stack
from ...core.rna import Settings
from ...outputs.base import Slot
from ...outputs.sequence import Geometry, Sequence
from . import fine_grains, preset_shading


class ParticleSequence(Sequence):
    """With the finer grains and the ready material that `settings_of` the object ask for. `spacing` is in m."""

    def __init__(
        self,
        obj: Object,
        read: Callable[[], Geometry | Steps[Geometry]],
        spacing: float,
        settings_of: Callable[[Object], Settings],
    ) -> None:
        super().__init__(obj, read, material=self._shown_material)
        self._spacing, self._settings_of = spacing, settings_of

    def attach(self, slot: Slot) -> None:
        super().attach(slot)
        self._add_grains(modifier_stack.RESULT, slot.scale)

    def preview(self, scale: float) -> None:
        super().preview(scale)
        self._add_grains(modifier_stack.PREVIEW, scale)

    def _shown_material(self) -> Material | None:
        obj = self.target.get()
        return preset_shading.shown_material(obj, self._settings_of(obj).ready_shading)

    def _add_grains(self, purpose: str, scale: float) -> None:
        obj = self.target.get()
        for group in modifier_stack.node_groups(obj, purpose):
            fine_grains.add_to(group, self._spacing / scale, self._settings_of(obj))
