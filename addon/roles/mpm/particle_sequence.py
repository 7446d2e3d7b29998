"""The output of particles that are shown as points or as a surface."""

from collections.abc import Callable

from bpy.types import Material, Object

from ....solvers.core.steps import Steps
from ...core import modifier_stack
from ...core.rna import Settings
from ...outputs.base import Slot
from ...outputs.sequence import Geometry, Sequence
from ..attributes import color_shading
from ..attributes.writing import AttributeWriter
from ..common.shading import is_stock
from . import fine_grains, preset_shading


class ParticleSequence(Sequence):
    """With the finer grains and the ready material that `settings_of` the object ask for. `spacing` is in m."""

    def __init__(
        self,
        obj: Object,
        read: Callable[[], Geometry | Steps[Geometry]],
        spacing: float,
        settings_of: Callable[[Object], Settings],
        writer: AttributeWriter,
    ) -> None:
        super().__init__(obj, read, material=self._shown_material)
        self._spacing, self._settings_of, self._writer = spacing, settings_of, writer

    def attach(self, slot: Slot) -> None:
        super().attach(slot)
        self._add_grains(modifier_stack.RESULT, slot.scale)

    def preview(self, scale: float) -> None:
        super().preview(scale)
        self._add_grains(modifier_stack.PREVIEW, scale)

    def _shown_material(self) -> Material | None:
        obj = self.target.get()
        material = preset_shading.shown_material(obj, self._settings_of(obj))
        if not self._writer.has_color:
            return material
        return color_shading.ready(material if material and is_stock(material) else preset_shading.own_material(obj))

    def _add_grains(self, purpose: str, scale: float) -> None:
        obj = self.target.get()
        for group in modifier_stack.node_groups(obj, purpose):
            fine_grains.add_to(group, self._spacing / scale, self._settings_of(obj))
