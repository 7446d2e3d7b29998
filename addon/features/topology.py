"""Refuses a mesh whose own modifiers change its vertex count over time: a PC2 file would silently stop playing."""

from collections.abc import Iterator

from bpy.types import Object

from ...solvers.core.errors import PliantError
from ..core import compat, modifier_stack, units
from ..core.references import Ref
from ..core.role import Feature
from ..outputs.deformation import Deformation
from ..scene import inspection, instancing

_CONSTANT_TOPOLOGY = {"SUBSURF", "MULTIRES", "TRIANGULATE", "WEIGHTED_NORMAL"}


class ConstantTopology(Feature):
    key = "topology"

    def link(self) -> Iterator[None]:
        targets = [
            output.target for output in self.run.outputs if isinstance(output, Deformation) and output.moves_input
        ]
        counts = {target: self._count(target) for target in targets if _may_change(target.get())}
        counts |= {target: self._count(target) for target in targets if _has_keyed_outline(target.get())}
        if not counts:
            return
        for frame in range(self.run.first_frame + 1, units.last_frame(self.run.scene) + 1):
            self.stage.set_frame(frame)
            for target, count in counts.items():
                if self._count(target) != count:
                    names = " or ".join(f'"{name}"' for name in _topology_modifiers(target.get()))
                    cause = f"its modifier {names}. Apply that, or move it above the modifiers that deform"
                    cause = cause if names else "the keys on its shape. Remove those, or convert it to a mesh"
                    raise PliantError(
                        f'"{target.name}" goes from {count} vertices to {self._count(target)} at frame {frame}, '
                        f"because of {cause}."
                    )
            yield
        self.stage.set_frame(self.run.first_frame)

    def _count(self, target: Ref) -> int:
        return len(self.stage.local_vertices(target.get()))


def _may_change(obj: Object) -> bool:
    """A double keeps the mesh of the first frame, whatever becomes of its original."""
    return bool(_topology_modifiers(obj)) and not instancing.needs_double(obj)


def _topology_modifiers(obj: Object) -> list[str]:
    inputs = [
        modifier for modifier in obj.modifiers[: modifier_stack.boundary(obj)] if not modifier_stack.purpose(modifier)
    ]
    return [each.name for each in inputs if each.type not in _CONSTANT_TOPOLOGY and not inspection.only_deforms(each)]


def _has_keyed_outline(obj: Object) -> bool:
    return obj.type in ("CURVE", "SURFACE", "FONT") and compat.animation_data(obj.data) is not None


FEATURE = ConstantTopology
